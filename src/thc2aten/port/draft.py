"""A fix made in steps, each reading the text that the one before it left."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from thc2aten.changes import Revision
from thc2aten.model import Edit
from thc2aten.project.project import Project
from thc2aten.project.source import Source


class Blocker(NamedTuple):
    """Something whose meaning the port cannot keep."""

    path: Path
    offset: int
    message: str


class Blocked(Exception):
    def __init__(self, path: Path, offset: int, message: str) -> None:
        super().__init__(message)
        self.blocker = Blocker(path, offset, message)


Step = Callable[[Source], Iterable[Edit | Blocker]]


class Draft:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.blockers: list[Blocker] = []  # placed in the text as it was before the first step
        self.renames: dict[Path, Path] = {}
        self.creates: dict[Path, str] = {}
        self._revisions: dict[Path, Revision] = {}

    def run(self, step: Step, paths: Iterable[Path]) -> None:
        results = [(source, list(step(source))) for source in self.project.sources(paths)]
        overlay = {}
        for _, found in results:
            for blocker in found:
                if isinstance(blocker, Blocker):
                    self.block(blocker)
        for source, found in results:
            if edits := list(dict.fromkeys(edit for edit in found if isinstance(edit, Edit))):
                revision = self._revisions.get(source.path, Revision(source.text)).edited(edits)
                self._revisions[source.path] = revision
                overlay[source.path] = revision.text
        if overlay:
            self.project = self.project.changed(overlay)

    def block(self, blocker: Blocker) -> None:
        """`blocker` is placed in the draft's current text."""
        revision = self._revisions.get(blocker.path)
        offset = revision.original_offset(blocker.offset) if revision else blocker.offset
        self.blockers.append(blocker._replace(offset=offset))

    def edits(self) -> list[Edit]:
        return [edit._replace(path=path) for path, made in self._revisions.items() for edit in made.edits]

    def result(self) -> Project:
        """The project with the files renamed and created as well."""
        overlay: dict[Path, str | None] = dict.fromkeys(self.renames)
        overlay.update(
            {self.renames[source.path]: source.text for source in self.project.sources(self.renames)}
        )
        return self.project.changed({**overlay, **self.creates})
