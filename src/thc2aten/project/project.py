"""The files of one project, read on demand, with any changes made so far laid over them."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

from thc2aten.project.discovery import Finder, Listing
from thc2aten.project.includes import IncludeGraph
from thc2aten.project.reading import Unreadable, read_text
from thc2aten.project.source import Source, Text, language_of

# Given a file and the offsets of member names in it, says which receivers are tensors.
SecondOpinion = Callable[[Source, Sequence[int]], Mapping[int, bool]]

_FEW_FILES = 50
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
        # Shared with later states of the project: by path and overlaid text, and by the set of files.
        self._parsed: dict[tuple[str, str | None], Text] = {}
        self._index: dict[str | None, list[Path]] = {}
        self._sources: dict[str, Source | None] = {}

    def __reduce__(self) -> tuple[type["Project"], tuple[Finder, dict[Path, str | None]]]:
        """A worker that is not forked reads the files again."""
        return Project, (self.finder, self.overlay)

    def source(self, path: Path) -> Source | None:
        """Any text file of the project, or None if it is absent or cannot be read."""
        key = str(path)  # which hashes and compares several times faster
        if key not in self._sources:
            parsed = self._parsed_text(path)
            self._sources[key] = Source(self, path, parsed) if parsed else None
        return self._sources[key]

    def _parsed_text(self, path: Path) -> Text | None:
        text = self.overlay.get(path) if self.overlay else None
        if text is None and self.overlay and path in self.overlay:
            return None
        key = (str(path), text)
        if key not in self._parsed:
            try:
                self._parsed[key] = Text(read_text(path) if text is None else text)
            except Unreadable as error:
                self.unreadable[path] = str(error)
                return None
        return self._parsed[key]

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

    def files(self, language: str) -> list[Path]:
        """Every "c++" or "python" file, whether or not it was named."""
        if not self._index:
            for path in dict.fromkeys([*self._listing.files, *self.overlay]):
                if self.overlay.get(path, "") is not None:
                    self._index.setdefault(language_of(path), []).append(path)
        return self._index.get(language, [])

    def is_all(self, selected: Sequence[Path], language: str) -> bool:
        """Whether a large selection is every file of its language. A hook's few must not cost a listing."""
        return len(selected) > _FEW_FILES and len(selected) >= len(self.files(language))

    def mentioning(self, word: str) -> list[Source]:
        """Every native file that has the word."""
        natives = self.remember("natives", lambda: list(self.sources(self.files("c++"))))
        return self.remember(("mentioning", word), lambda: [s for s in natives if s.has_word(word)])

    def containing(self, part: str) -> list[Source]:
        """Every Python file that has the text."""
        modules = self.remember("modules", lambda: list(self.sources(self.files("python"))))
        return self.remember(("containing", part), lambda: [s for s in modules if part in s.text])

    def changed(self, overlay: Mapping[Path, str | None]) -> "Project":
        """The project after some changes. None stands for a deleted file."""
        project = Project(self.finder, {**self.overlay, **overlay}, self.second_opinion)
        project._parsed = self._parsed
        if all(self.holds(path) == (text is not None) for path, text in overlay.items()):
            project._index = self._index
        return project
