"""Finds the Python files that build torch extensions, by reading them."""

import ast
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from thc2aten.project.files.text import module_name

_LOADERS = ("load", "load_inline")
_LONGEST_SCRIPT = 2 << 20


@dataclass(frozen=True)
class Script:
    path: Path
    mentions_cuda: bool
    load_calls: tuple[tuple[int, int], ...] = ()
    """The first and last line of each load() call; empty for a script that calls setup()."""
    ffi_call: tuple[str, int] | None = None
    """The extension's name and the line, if this script still calls torch.utils.ffi."""

    @property
    def name(self) -> str:
        return self.path.name


def find_scripts(files: list[Path]) -> list[Script]:
    texts = {path: text for path in files if path.suffix == ".py" and (text := read_python(path))}
    # A setup script may leave the making of its extensions to a module of the project.
    helpers = {
        module_name(path) for path, text in texts.items() if re.search(r"\b(Cpp|CUDA)Extension\b", text)
    }
    return [script for path, text in sorted(texts.items()) if (script := _classify(path, text, helpers))]


def read_python(path: Path) -> str:
    try:
        if path.is_file() and path.stat().st_size <= _LONGEST_SCRIPT:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        pass
    return ""


def parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _classify(path: Path, text: str, helpers: set[str]) -> Script | None:
    if not re.search(r"cpp_extension|create_extension|ext_modules", text):
        return None
    mentions_cuda = bool(re.search(r"\.cu['\"]|CUDAExtension\s*\(|=\s*CUDAExtension", text))
    ffi = re.search(r"^[^#\n]*\bcreate_extension\(\s*(?:(?:name\s*=\s*)?['\"]([\w.]+))?", text, re.MULTILINE)
    # A script that has both ways chooses between them when it runs.
    if ffi and re.search(r"torch\.utils(\.| import )ffi", text) and "cpp_extension" not in text:
        line = text.count("\n", 0, ffi.start()) + 1
        return Script(path, mentions_cuda, ffi_call=(ffi[1] or path.name, line))
    if (module := parse(text)) is None:
        # Running it gives the verdict, with the line that Python cannot read.
        return Script(path, mentions_cuda) if "cpp_extension" in text and "setup(" in text else None
    nodes = list(ast.walk(module))
    imported = _imported_names(nodes)
    calls = [(node, _full_name(node.func, imported)) for node in nodes if isinstance(node, ast.Call)]
    if any(re.fullmatch(r"(setuptools|distutils\.core)\.setup", name) for _, name in calls):
        modules = {part for name in imported.values() for part in name.split(".")} - {"setup"}
        return Script(path, mentions_cuda) if "torch" in modules or modules & helpers else None
    loaders = {f"torch.utils.cpp_extension.{loader}" for loader in _LOADERS}
    loads = sorted((call.lineno, call.end_lineno or call.lineno) for call, name in calls if name in loaders)
    return Script(path, mentions_cuda, load_calls=tuple(loads)) if loads else None


def _imported_names(nodes: list[ast.AST]) -> dict[str, str]:
    names: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if alias.name != "*":
                    names[alias.asname or alias.name] = f"{node.module}.{alias.name}"
                elif node.module in ("setuptools", "distutils.core"):
                    names["setup"] = f"{node.module}.setup"
                elif node.module == "torch.utils.cpp_extension":
                    names |= {loader: f"{node.module}.{loader}" for loader in _LOADERS}
    return names


def _full_name(node: ast.expr, imported: dict[str, str]) -> str:
    attributes = ""
    while isinstance(node, ast.Attribute):
        attributes = f".{node.attr}{attributes}"
        node = node.value
    return imported.get(node.id, node.id) + attributes if isinstance(node, ast.Name) else ""
