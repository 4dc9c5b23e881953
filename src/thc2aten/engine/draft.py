"""The one edit loop: takes the fixes that fit together and leave the syntax whole, until none is left."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.changes import Change, EditSet, Insertions, Revision
from thc2aten.core.errors import Unreadable
from thc2aten.core.model import Edit, Safety, Severity, Site
from thc2aten.engine.settings import Settings
from thc2aten.project import Project, Source, Text
from thc2aten.project.files.discovery import OUTSIDE
from thc2aten.project.known import targets
from thc2aten.syntax.python import validity

_MAX_PASSES = 12
_BREAKS = "the fix would break the syntax here"
_SEEN = "a probe found the fault"


class Note(NamedTuple):
    """A finding that has no line and column yet."""

    offset: int
    rule: str
    severity: Severity
    message: str
    fix: Safety | None
    fixed: bool
    notice: str


class Draft:
    """The files of a project as the fixes taken so far have left them."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self.settings = settings
        self.files: dict[Path, Change] = {}  # by current path
        self.notes: dict[Path, tuple[str, list[Note]]] = {}  # by first path, with the text as it was read
        self.taken: list[Site] = []
        self._base = self._project = project
        self._texts: dict[Path, Text | None] = {}
        self._is_stale = False

    @property
    def project(self) -> Project:
        if self._is_stale:
            self._project, self._is_stale = self._base.changed(self._texts), False
        return self._project

    def alone(self, path: Path) -> Source:
        """One file as it now stands, among the others as they were."""
        text, unchanged = self._texts.get(path), self._base.source(path)
        source = Source(self._base, text, self.files[path].revision.original_offset) if text else unchanged
        if not source:
            raise Unreadable(self._base.unreadable.get(path, "cannot be read"))
        return source

    def settle(self, find: Callable[[], Iterable[Site]], until_quiet: bool = False) -> list[Site]:
        """Gives the sites that stay. Asks again while fixes wait or, `until_quiet`, while any was taken."""
        for _ in range(_MAX_PASSES):
            fitting, left = self._fitting(find(), can_nest=until_quiet)
            taken, breaking, changes = self._guarded(fitting)
            left += (self.refused(site, _BREAKS) for site in breaking)
            again = bool(taken) and (until_quiet or any(map(self.settings.allows, left)))
            for site in taken:
                self.note(site, fixed=True)
            if not again:
                for site in left:
                    self.note(site, fixed=False)
            self._commit(taken, changes)
            if not again:
                return left
        raise Unreadable("keeps changing: two rules undo each other, or one rewrites its own result")

    def _fitting(self, sites: Iterable[Site], can_nest: bool) -> tuple[list[Site], list[Site]]:
        """The fixes that are allowed and collide with no earlier one, and the other sites."""
        claimed: dict[Path, EditSet] = defaultdict(EditSet)
        insertions: dict[Path, Insertions] = defaultdict(Insertions)
        fitting, left = [], []
        for site in map(self._within_project, sites):
            edits = site.edits_by_file().items()
            if not all(EditSet(group).is_disjoint() for _, group in edits):
                left.append(self.refused(site, _BREAKS))
                continue
            overlaps = not all(claimed[path].accepts(group) for path, group in edits)
            nests = can_nest and not all(insertions[path].accepts(group) for path, group in edits)
            if overlaps or nests or not self.settings.allows(site):
                left.append(site)
                continue
            for path, group in edits:
                claimed[path].add(group)
                insertions[path].add(group)
            fitting.append(site)
        return fitting, left

    def _within_project(self, site: Site) -> Site:
        """The site with real paths, and without its fix if that would leave the project or break a link."""
        finder = self._base.finder
        site = site.with_paths(finder.real)
        for path in site.touched:
            if not path.is_relative_to(finder.root):
                return self.refused(site, f"the fix must also edit {path.name}, which {OUTSIDE}")
        for old, _ in site.renames:
            for link, target in self._base.links.items():
                if target == old:
                    return self.refused(site, f"the fix renames {old.name}, to which {link.name} is a link")
        return site

    def _guarded(self, sites: list[Site]) -> tuple[list[Site], list[Site], list[tuple[Change, Text]]]:
        """The fixes that add no parse error, those that do, and the files with the former applied."""
        changes = self._tried(sites)
        if changes is not None:
            return sites, [], changes
        if len(sites) == 1:
            return [], sites, []
        sound, breaking = [], []
        for half in (sites[: len(sites) // 2], sites[len(sites) // 2 :]):
            good, bad, _ = self._guarded(half)
            sound += good
            breaking += bad
        changes = self._tried(sound)
        return ([], sites, []) if changes is None else (sound, breaking, changes)

    def _tried(self, sites: Sequence[Site]) -> list[tuple[Change, Text]] | None:
        merged: dict[Path, EditSet] = {}
        for site in sites:
            for path, edits in site.edits_by_file().items():
                merged.setdefault(path, EditSet()).add(edits)
        changes = []
        for path, taken in merged.items():
            change, before = self._file(path), self._text(path)
            revision = change.revision.edited(taken.edits)
            after = self._base.as_text(path, revision.text)
            if before and _is_harmed(before, after):
                return None
            changes.append((change._replace(revision=revision), after))
        return changes

    def refused(self, site: Site, reason: str) -> Site:
        summary = site.message or (site.rule and self.settings.catalog.rules[site.rule].summary)
        return site.without_fix(f"{summary} ({reason})")

    def _commit(self, taken: Sequence[Site], changes: Iterable[tuple[Change, Text]]) -> None:
        self.taken += taken
        for change, text in changes:
            self._store(change, text)
        for old, new in dict(names for site in taken for names in site.renames).items():
            change = self._file(old)
            self.files.pop(old, None)
            self._texts[old] = None
            self._store(change._replace(new_path=new), self._base.as_text(new, change.revision.text))
        for path, content in dict(file for site in taken for file in site.creates).items():
            self.create(path, content)

    def _store(self, change: Change, text: Text) -> None:
        self.files[text.path], self._texts[text.path], self._is_stale = change, text, True

    def _text(self, path: Path) -> Text | None:
        return self._texts[path] if path in self._texts else self._base.text(path)

    def _file(self, path: Path) -> Change:
        if path in self.files:
            return self.files[path]
        text = self._text(path)
        return Change(path if text else None, path, Revision(text.text if text else ""))

    def first_offset(self, path: Path, offset: int) -> int:
        """Where a position in a file's current text came from."""
        return self._file(path).revision.original_offset(offset)

    def create(self, path: Path, content: str) -> None:
        self.adopt(path, [Edit(0, len(self._file(path).revision.text), content)])

    def adopt(self, path: Path, edits: Sequence[Edit], notes: Iterable[Note] = ()) -> None:
        """Takes over what another draft has settled, placed in this one's current text."""
        self._record(path, notes)
        if edits:
            change = self._file(path)
            revision = change.revision.edited(edits)
            self._store(change._replace(revision=revision), self._base.as_text(path, revision.text))

    def note(self, site: Site, fixed: bool) -> None:
        """Makes a finding of a site. One with no rule only follows from other fixes, and is none."""
        if fixed and not site.safe and self.settings.was_seen(site):
            site = site._replace(safe=True, notice=", as ".join(filter(None, (site.notice, _SEEN))))
        if site.rule and site.path:
            rule = self.settings.catalog.rules[site.rule]
            fix: Safety | None = ("safe" if site.safe else "unsafe") if site.has_fix else None
            message = ". ".join(filter(None, (site.message or rule.summary, site.notice)))
            severity = site.severity or rule.severity
            self._record(site.path, [Note(site.offset, rule.id, severity, message, fix, fixed, site.notice)])

    def _record(self, path: Path, notes: Iterable[Note]) -> None:
        origin, _, revision = self._file(path)
        for note in notes:
            placed = note._replace(offset=revision.original_offset(note.offset))
            self.notes.setdefault(origin or path, (revision.original, []))[1].append(placed)

    def changes(self) -> list[Change]:
        moved = {path for path, change in self.files.items() if change.old_path not in (path, None)}
        return [
            c for path, c in self.files.items() if path in moved or c.revision.text != c.revision.original
        ]


def _is_harmed(before: Text, after: Text) -> bool:
    if after.parses_worse_than(before):
        return True
    return after.language == "python" and validity.is_harmed(
        before.module, after.module, targets.OLDEST_PYTHON
    )
