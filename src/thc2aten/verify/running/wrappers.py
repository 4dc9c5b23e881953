"""Finds the modules that wrap an extension, as against scripts that would start work if imported."""

import ast
import re
import warnings
from pathlib import Path

from thc2aten.project import Source
from thc2aten.project.files.text import module_name
from thc2aten.project.python import imports
from thc2aten.verify.building.plans import PlannedExtension
from thc2aten.verify.finding.scripts import Runnable
from thc2aten.verify.workplace.workshop import Workshop

_WORK = r"(tests?|demos?|examples?|bench(marks?)?|setup|train|eval|(grad_?)?check)"
NOT_A_LIBRARY = re.compile(rf"(^|/){_WORK}(/|_\w+\.py$)|(^|[/_]){_WORK}\.py$")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def find_wrappers(extension: PlannedExtension, script: Runnable, workshop: Workshop) -> list[Path]:
    name = _module_to_import(extension, script)
    found = []
    for path in workshop.files:
        source = workshop.project.source(path) if path.suffix == ".py" else None
        if not source or NOT_A_LIBRARY.search(str(path.relative_to(workshop.scratch.tree))):
            continue
        if path == script.path:
            wraps = bool(script.load_calls)
        else:
            is_in_reach = not script.load_calls or path.is_relative_to(script.path.parent)
            wraps = is_in_reach and _imports(
                source, name, is_binary=not script.load_calls and "." not in name
            )
        if wraps and _is_safe_to_import(source, path):
            found.append(path)
    return found


def _module_to_import(extension: PlannedExtension, script: Runnable) -> str:
    if script.load_calls:
        return module_name(script.path)
    ported = re.search(r"\b_ext\.\w+", extension.name)
    return ported[0] if ported else extension.name.rpartition(".")[2]


def _imports(source: Source, name: str, is_binary: bool) -> bool:
    if not source.may_contain(name.rpartition(".")[2]):
        return False
    own = (path for path in imports.paths(source) if not path.startswith(("torch.", "torchvision.")))
    found = (path for path in own if f".{name}." in f".{path}.")
    return any(not (is_binary and _is_a_namesake(source, path, name)) for path in found)


def _is_a_namesake(source: Source, path: str, name: str) -> bool:
    """Whether `name` is here a Python module within a package of the project's."""
    above, is_inner, _ = f"{path}.".partition(f".{name}.")
    return bool(is_inner) and imports.find_module(source, f"{above}.{name}") is not None


def is_run_as_a_script(source: Source) -> bool:
    """Other than to build."""
    if source.may_contain("ext_modules") or source.path.name in ("setup.py", "__init__.py"):
        return False
    if source.may_contain("__main__") or NOT_A_LIBRARY.search(source.path.name):
        return True
    return not _is_safe_to_import(source, source.path)


def _is_safe_to_import(source: Source, path: Path) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(source.text.encode("latin-1"))
    except (SyntaxError, ValueError):
        return True  # importing it does no more than show the line that Python cannot read
    except (RecursionError, MemoryError):
        return False
    calls_nothing = not any(isinstance(node, ast.Call) for node in ast.walk(module))
    return only_defines(module, path) or (calls_nothing and not starts_work(module, path))


def only_defines(module: ast.Module, path: Path) -> bool:
    defines = path.stem == "__init__" or any(isinstance(node, _DEFINITIONS) for node in module.body)
    return defines and not starts_work(module, path)


def starts_work(module: ast.Module, path: Path) -> bool:
    """Whether importing the module would run it as a script."""
    statements = [
        node for node in module.body if not (isinstance(node, ast.If) and "__main__" in ast.dump(node.test))
    ]
    own = {node.name for node in statements if isinstance(node, ast.FunctionDef)}
    for statement in statements:
        if isinstance(statement, ast.For | ast.While | ast.With) and path.stem != "__init__":
            return True
        if not isinstance(statement, _DEFINITIONS) and "parse_args" in ast.dump(statement):
            return True
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            if ast.unparse(statement.value.func) in {"print", *own}:
                return True
    return False
