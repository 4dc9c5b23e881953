"""The files of one project, read on demand, with any changes made so far laid over them."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

from thc2aten.project.discovery import Finder, Listing
from thc2aten.project.includes import IncludeGraph
from thc2aten.project.reading import Unreadable, read_text
from thc2aten.project.source import Source, language_of

# Given a file and the offsets of member names in it, says which receivers are tensors.
SecondOpinion = Callable[[Source, Sequence[int]], Mapping[int, bool]]

_T = TypeVar("_T")


class Project:
    def __init__(
        self,
        finder: Finder,
        overlay: Mapping[Path, str | None] | None = None,
        second_opinion: SecondOpinion | None = None,
    ) -> None:
        self.finder = finder
        self.root = finder.root
        self.overlay = dict(overlay or {})
        self.second_opinion = second_opinion
        self.includes = IncludeGraph(self)
        self._facts: dict[Hashable, object] = {}
        self.unreadable: dict[Path, str] = {}
        self._sources: dict[Path, Source | None] = {}

    def source(self, path: Path) -> Source | None:
        """Any text file of the project, or None if it is absent or cannot be read."""
        if path not in self._sources:
            try:
                text = self.overlay[path] if path in self.overlay else read_text(path)
            except Unreadable as error:
                self.unreadable[path], text = str(error), None
            self._sources[path] = None if text is None else Source(self, path, text)
        return self._sources[path]

    def sources(self, paths: Iterable[Path]) -> Iterator[Source]:
        return filter(None, map(self.source, paths))

    def remember(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """A fact that holds for as long as the project's text does."""
        if key not in self._facts:
            self._facts[key] = compute()
        return cast(_T, self._facts[key])

    def holds(self, path: Path) -> bool:
        if path in self.overlay:
            return self.overlay[path] is not None
        return os.path.isfile(path) and path.is_relative_to(self.root)

    @cached_property
    def _listing(self) -> Listing:
        return self.finder.listing(self.root)

    @property
    def links(self) -> dict[Path, Path]:
        """Each symbolic link to a source, with its target."""
        return self._listing.links

    @cached_property
    def _files(self) -> dict[str | None, list[Path]]:
        files: dict[str | None, list[Path]] = {}
        for path in dict.fromkeys([*self._listing.files, *self.overlay]):
            if self.overlay.get(path, "") is not None:
                files.setdefault(language_of(path), []).append(path)
        return files

    def files(self, language: str) -> list[Path]:
        """Every "c++" or "python" file, whether or not it was named."""
        return self._files.get(language, [])

    def changed(self, overlay: Mapping[Path, str | None]) -> "Project":
        """The project after some changes. None stands for a deleted file."""
        project = Project(self.finder, {**self.overlay, **overlay}, self.second_opinion)
        for path, source in self._sources.items():
            if source and path not in overlay:
                project._sources[path] = source.moved_to(project)
        return project
