"""The plain values that flow from fixers to reports.

Text is held as Latin-1, so an offset counts bytes and every encoding survives untouched.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "hint"]
Safety = Literal["safe", "unsafe"]


class Span(NamedTuple):
    start: int
    end: int


class Edit(NamedTuple):
    """Replace `[start, end)` with `text`, in `path` or else in the file of the site."""

    start: int
    end: int
    text: str
    path: Path | None = None


class Site(NamedTuple):
    """What a fixer yields: a place that needs attention and, if it has one, the whole fix."""

    offset: int
    edits: Sequence[Edit] = ()
    message: str = ""
    safe: bool = True
    severity: Severity | None = None
    includes: Sequence[str] = ()
    notice: str = ""  # a consequence of the fix that the summary must mention
    rule: str = ""  # the fixer's own, unless given
    operators: Sequence[str] = ()  # the exported functions that the fix mends, by which a probe asks for it
    # The rest is for fixers that see the whole project.
    path: Path | None = None
    creates: Sequence[tuple[Path, str]] = ()
    renames: Sequence[tuple[Path, Path]] = ()
    related: Sequence[Path] = ()  # naming one of these also selects the site
    freezes: Sequence[Path] = ()  # files that no other rule may edit while the site stands

    @property
    def has_fix(self) -> bool:
        return bool(self.edits or self.creates or self.renames)

    @property
    def touched(self) -> list[Path]:
        """The files that the fix writes or removes."""
        renamed = (path for names in self.renames for path in names)
        return [*self.edits_by_file(), *renamed, *(path for path, _ in self.creates)]

    def with_paths(self, change: Callable[[Path], Path]) -> "Site":
        return self._replace(
            path=self.path and change(self.path),
            edits=[edit._replace(path=change(edit.path)) if edit.path else edit for edit in self.edits],
            creates=[(change(path), text) for path, text in self.creates],
            renames=[(change(old), change(new)) for old, new in self.renames],
            related=list(map(change, self.related)),
            freezes=list(map(change, self.freezes)),
        )

    def without_fix(self, message: str) -> "Site":
        return self._replace(edits=(), creates=(), renames=(), notice="", message=message)

    def edits_by_file(self) -> dict[Path, list[Edit]]:
        found: dict[Path, list[Edit]] = {}
        for edit in self.edits:
            if path := edit.path or self.path:
                found.setdefault(path, []).append(edit)
        return found


class Finding(NamedTuple):
    """One legacy use, placed in the file as it was read. Lines and columns count from 1."""

    path: Path
    line: int
    column: int
    rule: str
    severity: Severity
    message: str
    fix: Safety | None
    fixed: bool
    advice: str
    source_line: str
    notice: str


class Skip(NamedTuple):
    """A file or folder that was passed over. `failed` means that it should have been migrated."""

    path: Path
    reason: str
    failed: bool = False
