"""Finds the modules that wrap an extension, as against scripts that would start work if imported."""

import ast
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from thc2aten.project.files.text import module_name
from thc2aten.verify.building.plans import Extension
from thc2aten.verify.scripts import Script, parse

_WORK = r"(tests?|demos?|examples?|bench(marks?)?|setup|train|eval|(grad_?)?check)"
NOT_A_LIBRARY = re.compile(rf"(^|/){_WORK}(/|_\w+\.py$)|(^|[/_]){_WORK}\.py$")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def find_wrappers(extension: Extension, script: Script, texts: Mapping[Path, str], tree: Path) -> list[Path]:
    """`texts` holds the project's Python files."""
    name = _imported_as(extension, script)
    found = []
    for path, text in texts.items():
        is_loader = path == script.path and bool(script.load_calls)
        in_reach = path.is_relative_to(script.path.parent) if script.load_calls else path != script.path
        if not (is_loader or (in_reach and name.rpartition(".")[2] in text)):
            continue
        if NOT_A_LIBRARY.search(str(path.relative_to(tree))):
            continue
        if (module := parse(text)) is None:
            # Importing it does no more than show the line that Python cannot read.
            found += (
                [path] if re.search(rf"^(from|import) .*\b{re.escape(name)}\b", text, re.MULTILINE) else []
            )
        elif is_loader or any(f".{name}." in f".{each}." for each in _imports(module)):
            if only_defines(module, path):
                found.append(path)
    return found


def _imported_as(extension: Extension, script: Script) -> str:
    if script.load_calls:
        return module_name(script.path)
    ported = re.search(r"\b_ext\.\w+", extension.name)
    return ported[0] if ported else extension.name.rpartition(".")[2]


def _imports(module: ast.Module) -> Iterator[str]:
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = getattr(node, "module", None) or ""
            names = (f"{package}.{alias.name}".lstrip(".") for alias in node.names)
            yield from (name for name in names if not name.startswith(("torch.", "torchvision.")))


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
