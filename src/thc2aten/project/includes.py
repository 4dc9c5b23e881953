"""Which project file includes which."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from thc2aten import legacy

if TYPE_CHECKING:
    from thc2aten.project.project import Project

_INCLUDE = re.compile(r"""#[ \t]*include[ \t]*[<"]([^>"\r\n\0]+)""")


class IncludeGraph:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._direct: dict[str, dict[str, Path | None]] = {}
        self._resolved: dict[tuple[str, str, bool], Path | None] = {}
        self._real_folders: dict[str, Path] = {}
        self._memo: dict[tuple[str, Path], list[Path]] = {}

    def resolve(self, includer: Path, header: str, quoted: bool) -> Path | None:
        """The project file that an `#include` names: beside the includer, else the nearest that fits."""
        key = (str(includer).rpartition(os.sep)[0], header, quoted)
        if key not in self._resolved:
            self._resolved[key] = self._resolve(includer.parent, header.replace("\\", "/"), quoted)
        return self._resolved[key]

    def _resolve(self, folder: Path, header: str, quoted: bool) -> Path | None:
        is_library = header in legacy.header_table().brings or header.startswith(_LIBRARY_FOLDERS)
        if quoted:
            beside = self._real(os.path.join(folder, os.fsdecode(header.encode("latin-1", "replace"))))
            if self._project.holds(beside):
                return beside
        if is_library or "." not in header:
            return None
        tail = "/" + re.sub(r"^(?:\.\.?/)+", "", header)
        fitting = [p for p in self._by_name.get(tail.rpartition("/")[2], ()) if p.as_posix().endswith(tail)]
        if len(fitting) > 1:
            fitting = [max(fitting, key=lambda path: len(os.path.commonpath((path, folder))))]
        return self._real(str(fitting[0])) if fitting else None

    def _real(self, path: str) -> Path:
        """Like realpath, but each folder is resolved once."""
        folder, name = os.path.split(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = Path(os.path.realpath(folder))
        is_plain = name not in ("", ".", "..") and not os.path.islink(path)
        return self._real_folders[folder] / name if is_plain else Path(os.path.realpath(path))

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index: dict[str, list[Path]] = {}
        for path in (*self._project.files("c++"), *self._project.links):
            index.setdefault(path.name, []).append(path)
        return index

    def direct(self, path: Path) -> dict[str, Path | None]:
        """Each header that a file's live code includes, with the project file that it is."""
        key = str(path)
        if key not in self._direct:
            source = self._project.source(path)
            includes = source.code.includes if source else []
            self._direct[key] = {i.header: self.resolve(path, i.header, i.quoted) for i in includes}
        return self._direct[key]

    def external(self, path: Path) -> list[str]:
        return [header for header, target in self.direct(path).items() if target is None]

    @cached_property
    def _by_header(self) -> dict[str, list[Path]]:
        """The files whose text seems to include each header. Reading them as code can wait."""
        index: dict[str, list[Path]] = {}
        for source in self._project.sources(self._project.files("c++")):
            for header in _INCLUDE.findall(source.text):
                index.setdefault(header, []).append(source.path)
        return index

    @cached_property
    def _mentions(self) -> dict[str, dict[Path, None]]:
        """The same, by the header's file name alone."""
        index: dict[str, dict[Path, None]] = {}
        for header, paths in self._by_header.items():
            index.setdefault(header.replace("\\", "/").rpartition("/")[2], {}).update(dict.fromkeys(paths))
        return index

    @cached_property
    def near_legacy(self) -> set[Path]:
        """Every file that may share a translation unit with a legacy header."""
        holders = {
            p for header, paths in self._by_header.items() if legacy.is_legacy_header(header) for p in paths
        }
        return {other for path in holders for other in (path, *self.below(path), *self.beside(path))}

    def includers(self, path: Path) -> list[Path]:
        if ("includers", path) not in self._memo:
            found = [p for p in self._mentions.get(path.name, ()) if path in self._targets(p)]
            self._memo["includers", path] = found
        return self._memo["includers", path]

    def _targets(self, path: Path) -> list[Path]:
        return [target for target in self.direct(path).values() if target]

    def below(self, path: Path) -> list[Path]:
        """All that a file includes, directly or not."""
        return self._reach("below", path, self._targets)

    def above(self, path: Path) -> list[Path]:
        """All that include a file, directly or not."""
        return self._reach("above", path, self.includers)

    def beside(self, path: Path) -> list[Path]:
        """The rest of every translation unit that a file is part of."""
        if ("beside", path) not in self._memo:
            above = self.above(path)
            known = {path, *self.below(path)}
            found = dict.fromkeys([*above, *(p for includer in above for p in self.below(includer))])
            self._memo["beside", path] = [p for p in found if p not in known]
        return self._memo["beside", path]

    def _reach(self, direction: str, start: Path, step: Callable[[Path], Iterable[Path]]) -> list[Path]:
        if (direction, start) not in self._memo:
            found, seen = [start], {start}
            for path in found:
                fresh = [p for p in dict.fromkeys(step(path)) if p not in seen]
                seen.update(fresh)
                found += fresh
            self._memo[direction, start] = found[1:]
        return self._memo[direction, start]


_LIBRARY_FOLDERS = ("torch/", "ATen/", "c10/", "thrust/", "cub/", "sys/", "pybind11/")
