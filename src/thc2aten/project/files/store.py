"""The files of one project, read on demand, with any changes made so far laid over them."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from thc2aten.core.errors import Unreadable
from thc2aten.project.files.discovery import Finder
from thc2aten.project.files.reading import read_text
from thc2aten.project.files.text import Text, language_of

Overlay = Mapping[Path, Text | None]  # None stands for a file that was renamed away

_FEW_FILES = 50


class Files:
    def __init__(self, finder: Finder, overlay: Overlay, read: dict[Path, Text]) -> None:
        """`read` holds what came from disk, and is shared by all states of a project."""
        self.finder = finder
        self.root = finder.root
        self.overlay = overlay
        self.unreadable: dict[Path, str] = {}
        self._read = read

    def text(self, path: Path) -> Text | None:
        """Any text file, known by its real path. None if it is absent or cannot be read."""
        path = self.finder.real(path)
        if path in self.overlay:
            return self.overlay[path]
        if path not in self._read:
            try:
                self._read[path] = self.as_text(path, read_text(path))
            except Unreadable as error:
                self.unreadable[path] = str(error)
                return None
        return self._read[path]

    def as_text(self, path: Path, content: str) -> Text:
        return Text(path, content, self.finder.language(path))

    def path_of(self, content: str) -> Path | None:
        """The first file that has been read with this content."""
        texts = (*self.overlay.values(), *self._read.values())
        return next((each.path for each in texts if content and each and each.text == content), None)

    def holds(self, path: Path) -> bool:
        if (target := self.finder.real(path)) in self.overlay:
            return self.overlay[target] is not None
        return os.path.isfile(path) and path.is_relative_to(self.root)

    @property
    def links(self) -> dict[Path, Path]:
        """Each symbolic link to a source, with its target."""
        return self.finder.whole.links

    def files(self, language: str) -> list[Path]:
        """Every "c++" or "python" file, whether or not it was named."""
        return self._natives if language == "c++" else self.by_ending.get(language, [])

    @cached_property
    def _natives(self) -> list[Path]:
        return list(dict.fromkeys([*self.by_ending.get("c++", []), *self.finder.included.files]))

    @cached_property
    def by_ending(self) -> dict[str | None, list[Path]]:
        index = {language: list(paths) for language, paths in self.finder.by_language.items()}
        listed = self.finder.listed
        for path, text in self.overlay.items():
            if text and path not in listed:
                index.setdefault(text.language, []).append(path)
            elif not text and path in listed:
                index[language_of(path)].remove(path)
        return index

    def is_all(self, selected: Sequence[Path], language: str) -> bool:
        """Whether a large selection is every file of its language. A hook's few must not cost a listing."""
        return len(selected) > _FEW_FILES and len(selected) >= len(self.files(language))
