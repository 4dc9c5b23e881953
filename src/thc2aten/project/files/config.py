"""Reads `thc2aten.toml`, or `[tool.thc2aten]` in `pyproject.toml`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from thc2aten.core.errors import Thc2atenError
from thc2aten.core.toml_files import check_keys, read_toml
from thc2aten.project.known.toolkit import Toolkit, parse_toolkit

_KEYS: dict[str, type] = {
    **dict.fromkeys(("select", "ignore", "exclude", "rules"), list),
    **dict.fromkeys(("unsafe-fixes", "hints"), bool),
    "cuda": str,
}


class Config(NamedTuple):
    path: Path | None = None
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    exclude: Sequence[str] = ()
    rules: Sequence[str] = ()
    unsafe_fixes: bool = False
    hints: bool = False
    cuda: Toolkit = Toolkit()


def find_config(start: Path) -> Config:
    """The nearest configuration at or above the folder `start`, up to the top of its repository."""
    return next(iter(Configs(start).at(start)), Config())


class Configs:
    """The configuration files of a project, and those above it in the same repository."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[Path, list[Config]] = {}

    def at(self, folder: Path) -> list[Config]:
        """The configurations at or above a folder, the nearest first."""
        if folder not in self._known:
            is_top = self._root.is_relative_to(folder) and os.path.exists(folder / ".git")
            above = [] if is_top or folder.parent == folder else self.at(folder.parent)
            own = _config_in(folder)
            self._known[folder] = [own, *above] if own else above
        return self._known[folder]


def _config_in(folder: Path) -> Config | None:
    own, shared = folder / "thc2aten.toml", folder / "pyproject.toml"
    if os.path.isfile(own):
        document = read_toml(own)
        return _checked(own, _tool_table(document) if "tool" in document else document)
    if os.path.isfile(shared) and b"thc2aten" in shared.read_bytes().replace(b"\0", b""):
        table = _tool_table(read_toml(shared))
        return None if table is None else _checked(shared, table)
    return None


def _tool_table(document: dict[str, Any]) -> object:
    tools = document.get("tool")
    return tools.get("thc2aten") if isinstance(tools, dict) else None


def _checked(path: Path, table: object) -> Config:
    if not isinstance(table, dict):
        raise Thc2atenError(f"{path}: [tool.thc2aten] must be a table")
    others = {key: value for key, value in table.items() if key != "cuda"}  # which may be a number too
    check_keys(others, _KEYS, str(path))
    config = Config(path, **{key.replace("-", "_"): value for key, value in others.items()})
    if "cuda" in table:
        return config._replace(cuda=parse_toolkit(table["cuda"], f"{path}: 'cuda'"))
    return config
