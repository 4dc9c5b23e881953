"""A port made in steps, each reading the text that the one before it left."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.model import Edit, Site
from thc2aten.engine.draft import Draft
from thc2aten.project import Source


class Blocker(NamedTuple):
    """Something whose meaning the port cannot keep."""

    path: Path
    offset: int
    message: str


class Blocked(Exception):
    def __init__(self, path: Path, offset: int, message: str) -> None:
        super().__init__(message)
        self.blocker = Blocker(path, offset, message)


Rewriter = Callable[[Source], Iterable[Edit | Blocker]]
PORT = "ffi-port"


class Port(Draft):
    @property
    def blockers(self) -> list[Blocker]:
        """Placed in the text as it was before the first step."""
        notes = ((path, note) for path, (_, found) in self.notes.items() for note in found)
        return [Blocker(path, note.offset, note.message) for path, note in notes if not note.fixed]

    def block(self, *blockers: Blocker) -> None:
        for path, offset, message in blockers:
            self.note(Site(offset, message=message, path=path, rule=PORT), fixed=False)

    def run(self, step: Rewriter, paths: Iterable[Path]) -> None:
        sites = []
        for source in self.project.sources(paths):
            found = list(step(source))
            self.block(*(blocker for blocker in found if isinstance(blocker, Blocker)))
            if edits := [edit for edit in found if isinstance(edit, Edit)]:
                sites.append(Site(edits[0].start, edits, path=source.path, rule=PORT))
        self.settle(lambda: sites)

    def as_site(self) -> Site:
        """The whole port as one fix."""
        changes = self.changes()
        return Site(
            0,
            [edit._replace(path=old) for old, _, revision in changes if old for edit in revision.edits],
            creates=[(new, revision.text) for old, new, revision in changes if not old],
            renames=[(old, new) for old, new, _ in changes if old not in (new, None) and old],
        )
