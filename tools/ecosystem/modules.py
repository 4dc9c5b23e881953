"""Which of a project's modules to import, under what name, and what to stand in for."""

import ast
import re
import warnings
from pathlib import Path
from typing import Any

from thc2aten.verify.running.wrappers import NOT_A_LIBRARY, only_defines, starts_work

from .versions import ROOT

_BUILDS = re.compile(rb"setup\(|Extension\(|create_extension|cythonize|cpp_extension")
_QUOTED_NAME = re.compile(rb"""["']([\w./]+)["']""")
_NATIVE_NAME = re.compile(rb"(?:PYBIND11_MODULE|pybind11_add_module|add_library|OUTPUT_NAME)[\s(\"]+(\w+)")


def import_plan(root: Path) -> dict[str, Any]:
    """The request that `import_server.py` takes."""
    files = sorted(path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    sources = [path for path in files if path.suffix == ".py" and not path.is_symlink()]
    modules, scripts = [], []
    for path in sources:
        tree = _parsed(path)
        if tree and starts_work(tree, path):
            scripts.append(str(path))
        elif _is_library(path, root, tree):
            base = _import_root(path, root, tree)
            parts = path.relative_to(base).with_suffix("").parts
            name = ".".join(parts).removesuffix(".__init__")
            if not any("." in part for part in parts):
                modules.append({"path": path.relative_to(root).as_posix(), "name": name, "base": str(base)})
    return {
        "root": str(root),
        "modules": modules,
        "scripts": scripts,
        "folders": sorted({str(_import_root(path, root, None)) for path in sources}),
        "built": sorted(_built_names(files)),
        "removed": _removed_modules(),
    }


def _parsed(path: Path) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return None


def _is_library(path: Path, root: Path, tree: ast.Module | None) -> bool:
    if NOT_A_LIBRARY.search(path.relative_to(root).as_posix()) or path.stem == "__main__":
        return False
    # Importing a file that does not parse runs none of it.
    return tree is None or only_defines(tree, path)


def _import_root(path: Path, root: Path, tree: ast.Module | None) -> Path:
    """The folder above the module's outermost package, or higher if its relative imports reach further."""
    levels = [node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)] if tree else []
    base = path.parents[min(max(levels, default=0), len(path.relative_to(root).parts))]
    for folder in (base, *base.parents):
        if folder != root and folder.is_relative_to(root) and (folder / "__init__.py").exists():
            base = folder.parent
    return root.parent if path == root / "__init__.py" else base


def _built_names(files: list[Path]) -> set[str]:
    """Every word that may name what a build makes. A module that exists is never stood in for."""
    names = {path.stem for path in files if path.suffix == ".pyx"}
    for path in files:
        if path.suffix == ".py" and _BUILDS.search(text := path.read_bytes()):
            for quoted in _QUOTED_NAME.findall(text):
                names.update(re.findall(r"\w+", quoted.decode()))
        elif path.suffix in (".cpp", ".cc", ".cu") or path.name == "CMakeLists.txt":
            names.update(name.decode() for name in _NATIVE_NAME.findall(path.read_bytes()))
    return names | {f"_{name}" for name in names}  # cffi and SWIG put an underscore first


def _removed_modules() -> list[str]:
    """Modules that Python once had. They are no absent third-party packages."""
    rows = (ROOT / "rules/data/removed-python.tsv").read_text().splitlines()
    return [name for name, _, _ in (row.partition("\t") for row in rows) if name.isidentifier()]
