"""Which project file includes which."""

import os
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

from thc2aten.project.files.included import headers_named, tail_of
from thc2aten.project.files.store import Files
from thc2aten.project.files.text import Text, language_of
from thc2aten.project.known import legacy

_LIBRARY_FOLDERS = ("torch/", "ATen/", "c10/", "thrust/", "cub/", "sys/", "pybind11/")


_Step = Callable[[Path], list[Path]]
_U = TypeVar("_U", bound="_Joinable")


class _Joinable(Protocol):
    def __or__(self: _U, other: _U, /) -> _U: ...


class IncludeGraph:
    """A group of files is a number with one bit for each, so deep chains of includes stay cheap."""

    def __init__(self, project: Files) -> None:
        self._project = project
        self._direct: dict[str, dict[str, Path | None]] = {}
        self._resolved: dict[tuple[str, str, bool], Path | None] = {}
        self._includers: dict[Path, list[Path]] = {}
        self._target_sets: dict[Path, set[Path]] = {}
        self._gathered: dict[Hashable, dict[Path, Any]] = {}
        self._bits: dict[Path, int] = {}
        self._numbered: list[Path] = []
        self._tests: dict[Hashable, tuple[int, int]] = {}  # the files tried, and those that passed

    def resolve(self, includer: Path, header: str, quoted: bool) -> Path | None:
        """The project file that an `#include` names: beside the includer, else the nearest that fits."""
        key = (str(includer).rpartition(os.sep)[0], header, quoted)
        if key not in self._resolved:
            self._resolved[key] = self._resolve(includer.parent, header, quoted)
        return self._resolved[key]

    def _resolve(self, folder: Path, header: str, quoted: bool) -> Path | None:
        is_library = header in legacy.header_table().brings or header.startswith(_LIBRARY_FOLDERS)
        if quoted:
            beside = self._project.finder.real(folder / os.fsdecode(header.encode("latin-1", "replace")))
            if self._project.holds(beside):
                return beside
        if is_library or "." not in header:
            return None
        tail = tail_of(header)
        name = tail.rpartition("/")[2]
        named = self._by_name.get(name, ()) if language_of(name) else self._project.finder.included.files
        fitting = [path for path in named if path.as_posix().endswith(tail)]
        if len(fitting) > 1:
            fitting = [max(fitting, key=lambda path: len(os.path.commonpath((path, folder))))]
        return self._project.finder.real(fitting[0]) if fitting else None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index: dict[str, list[Path]] = {}
        for path in (*self._project.by_ending.get("c++", ()), *self._project.links):
            index.setdefault(path.name, []).append(path)
        return index

    def direct(self, path: Path) -> dict[str, Path | None]:
        """Each header that a file's live code includes, with the project file that it is."""
        key = str(path)
        if key not in self._direct:
            source = self._project.text(path)
            includes = source.code.includes if source else []
            self._direct[key] = {i.header: self.resolve(path, i.header, i.quoted) for i in includes}
        return self._direct[key]

    def external(self, path: Path) -> list[str]:
        return [header for header, target in self.direct(path).items() if target is None]

    @cached_property
    def _by_header(self) -> dict[str, list[Path]]:
        """The files whose text seems to include each header. Reading them as code can wait."""
        index: dict[str, list[Path]] = {}
        for source in filter(None, map(self._project.text, self._project.files("c++"))):
            for header in headers_named(source.text):
                index.setdefault(header, []).append(source.path)
        return index

    @cached_property
    def _mentions(self) -> dict[str, dict[Path, None]]:
        """The files that seem to include a header of each name, in whatever folder."""
        index: dict[str, dict[Path, None]] = {}
        for header, paths in self._by_header.items():
            index.setdefault(header.rpartition("/")[2], {}).update(dict.fromkeys(paths))
        return index

    @cached_property
    def near_legacy(self) -> set[Path]:
        """Every file that may share a translation unit with a legacy header."""
        headers = filter(legacy.is_legacy_header, self._by_header)
        return self.around(path for header in headers for path in self._by_header[header])

    def includers(self, path: Path) -> list[Path]:
        if path not in self._includers:
            candidates = self._mentions.get(path.name, ())
            self._includers[path] = [each for each in candidates if path in self._target_set(each)]
        return self._includers[path]

    def _target_set(self, path: Path) -> set[Path]:
        if path not in self._target_sets:
            self._target_sets[path] = set(self.targets(path))
        return self._target_sets[path]

    def targets(self, path: Path) -> list[Path]:
        return [target for target in self.direct(path).values() if target]

    def below(self, path: Path) -> list[Path]:
        """All that a file includes, directly or not."""
        return self.paths(self._below(path) & ~self._bit(path))

    def above(self, path: Path) -> list[Path]:
        """All that include a file, directly or not."""
        return self.paths(self.gather("above", path, self.includers, self._bit) & ~self._bit(path))

    def around(self, paths: Iterable[Path]) -> set[Path]:
        """Every file of every translation unit that one of these is part of."""
        group = 0
        for path in paths:
            group |= self._units(path)
        return set(self.paths(group))

    def matching(self, path: Path, key: Hashable, test: Callable[[Text], bool]) -> Iterator[int]:
        """The files that pass a test: the group below a file, then the rest of its translation units."""
        below = self._below(path)
        yield self._passing(below & ~self._bit(path), key, test)
        yield self._passing(self._units(path) & ~below, key, test)

    def _passing(self, group: int, key: Hashable, test: Callable[[Text], bool]) -> int:
        tried, passed = self._tests.get(key, (0, 0))
        if group & ~tried:
            for text in map(self._project.text, self._members(group & ~tried)):
                passed |= self._bit(text.path) if text and test(text) else 0
            self._tests[key] = tried | group, passed
        return passed & group

    def paths(self, group: int) -> list[Path]:
        return sorted(self._members(group), key=str)

    def _members(self, group: int) -> Iterator[Path]:
        while group:
            index = group.bit_length() - 1
            group ^= 1 << index
            yield self._numbered[index]

    def _bit(self, path: Path) -> int:
        if path not in self._bits:
            self._bits[path] = 1 << len(self._numbered)
            self._numbered.append(path)
        return self._bits[path]

    def _below(self, path: Path) -> int:
        return self.gather("below", path, self.targets, self._bit)

    def _units(self, path: Path) -> int:
        return self.gather("units", path, self.includers, self._below)

    def gather(self, key: Hashable, start: Path, step: _Step, own: Callable[[Path], _U]) -> _U:
        """The union of `own` over all that `step` leads to from a file, that file included."""
        known: dict[Path, _U] = self._gathered.setdefault(key, {})
        for path in _deepest_first(start, step, known):
            total, pending, seen = own(path), [path], {path}
            for following in (p for waiting in pending for p in step(waiting) if p not in seen):
                seen.add(following)
                total |= known[following] if following in known else own(following)
                if following not in known:  # only in a circle of includes
                    pending.append(following)
            known[path] = total
        return known[start]


def _deepest_first(start: Path, step: _Step, known: Container[Path]) -> Iterator[Path]:
    stack, seen = [] if start in known else [(start, iter(step(start)))], {start}
    while stack:
        if following := next((p for p in stack[-1][1] if p not in seen and p not in known), None):
            seen.add(following)
            stack.append((following, iter(step(following))))
        else:
            yield stack.pop()[0]
