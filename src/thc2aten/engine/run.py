"""Migrates a project: the fixes that span files first, then each file on its own."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from thc2aten.catalog import Rule
from thc2aten.changes import Change, EditSet, Revision
from thc2aten.engine import rules
from thc2aten.engine.file import FileResult, migrate_file
from thc2aten.engine.rules import MAX_PASSES, Note, Settings
from thc2aten.engine.suppressions import Suppressions
from thc2aten.engine.workers import Progress, in_background, migrate_files, worker_count
from thc2aten.fixers.includes import LEGACY
from thc2aten.model import Edit, Finding, Site, Skip
from thc2aten.project.project import Project
from thc2aten.project.source import language_of
from thc2aten.syntax.layout import line_end, newline
from thc2aten.syntax.mask import BOM

_HEADERS = Path(__file__).parents[1] / "headers"


class Outcome(NamedTuple):
    findings: list[Finding]
    changes: list[Change]
    skipped: list[Skip]


def migrate_project(
    project: Project, paths: Sequence[Path], settings: Settings, jobs: int | None, progress: Progress | None
) -> Outcome:
    run = _Run(project, paths, settings)
    run.fix_across_files("any")
    # No other rule works on both languages, so the two can go side by side.
    python = run.split_off_python()
    finish_python = partial(python.finish, "python", 1, None)
    is_apart = worker_count(project, len(python.selected), jobs) > 1
    with in_background(finish_python) if is_apart else nullcontext(finish_python) as python_outcome:
        first = run.finish("c++", jobs, progress)
        for source in () if is_apart else run.project.sources(run.selected):
            source.release()  # Python's parses come next, in this same process
        second = python_outcome()
    return Outcome(
        sorted(first.findings + second.findings, key=lambda finding: finding.path),
        sorted(first.changes + second.changes, key=lambda change: change.old_path or change.new_path or ""),
        first.skipped + second.skipped,
    )


class _Run:
    def __init__(self, project: Project, paths: Sequence[Path], settings: Settings) -> None:
        self.project = project
        self.settings = settings
        self.selected = dict.fromkeys(paths)
        self.frozen: set[Path] = set()
        self.skipped: list[Skip] = []
        # By a file's current path: its path when it was read (None if created), and what became of it.
        self.files: dict[Path, tuple[Path | None, Revision]] = {}
        self.notes: dict[Path, tuple[str, list[Note]]] = {}

    def split_off_python(self) -> "_Run":
        """A run that takes over the Python files, as they now stand."""
        python = _Run(self.project, [p for p in self.selected if language_of(p) == "python"], self.settings)
        python.frozen = self.frozen
        python.files = {p: self.files.pop(p) for p in list(self.files) if language_of(p) == "python"}
        python.notes = {p: self.notes.pop(p) for p in list(self.notes) if language_of(p) == "python"}
        self.selected = {path: None for path in self.selected if language_of(path) != "python"}
        return python

    def finish(self, language: str, jobs: int | None, progress: Progress | None) -> Outcome:
        self.fix_across_files(language)
        self.fix_each_file(jobs, progress)
        return Outcome(list(self.findings()), self.changes(), self.skipped)

    def fix_across_files(self, language: str) -> None:
        candidates = [
            r
            for r in self.settings.catalog.rules.values()
            if (r.stage, r.language) == ("project", language) and r.id in self.settings.active
        ]
        for rule in candidates:
            for _ in range(MAX_PASSES):
                if not self._is_woken(rule) or not self._project_pass(rule):
                    break

    def _is_woken(self, rule: Rule) -> bool:
        sources = self.project.sources(self.selected)
        return any(word in source.text for source in sources for word in rule.triggers)

    def _project_pass(self, rule: Rule) -> bool:
        """Take the fixes that fit together. True if another pass is needed."""
        taken: dict[Path, EditSet] = {}
        fixed: list[Site] = []
        left: list[Site] = []
        for site in rules.fixer(rule.fixer)(self.project, list(self.selected)):
            assert site.path
            edits: dict[Path, list[Edit]] = {}
            for edit in site.edits:
                edits.setdefault(edit.path or site.path, []).append(edit)
            source = self.project.source(site.path)
            if not source or self.selected.keys().isdisjoint([site.path, *site.related, *edits]):
                continue
            if Suppressions(source).cover(rule.id, site.offset):
                self.frozen.update(site.freezes)
                continue
            site = self._without_forbidden_fix(rule, site, [*edits, *(old for old, _ in site.renames)])
            if self.settings.allows(site) and all(
                taken.setdefault(p, EditSet()).accepts(e) for p, e in edits.items()
            ):
                for path, group in edits.items():
                    taken[path].add(group)
                fixed.append(site)
            else:
                left.append(site)
        again = bool(fixed) and any(map(self.settings.allows, left))
        for site in fixed if again else fixed + left:
            assert site.path
            self._record(site.path, [rules.note(rule, site, site.offset, site in fixed)])
            if site not in fixed:
                self.frozen.update(site.freezes)
        if fixed:
            self._commit(taken, fixed)
        return again

    def _without_forbidden_fix(self, rule: Rule, site: Site, touched: list[Path]) -> Site:
        for path in touched:
            reason = "belongs to an extension that cannot be ported" if path in self.frozen else None
            if (
                reason := reason
                or (path not in self.selected and self.project.finder.reason_to_leave(path))
                or None
            ):
                message = (
                    f"{site.message or rule.summary} (the fix must also edit {path.name}, which {reason})"
                )
                return Site(
                    site.offset, message=message, severity=site.severity, path=site.path, freezes=site.freezes
                )
        return site

    def _commit(self, taken: dict[Path, EditSet], fixed: list[Site]) -> None:
        overlay: dict[Path, str | None] = {
            path: self._edit(path, edits.edits) for path, edits in taken.items()
        }
        for site in fixed:
            self.selected.update(dict.fromkeys(site.related))
        for site in fixed:
            for old, new in site.renames:
                if overlay.get(old, "") is not None:
                    self.files[new] = self._file(old)
                    overlay[old], overlay[new] = None, self.files.pop(old)[1].text
                    self.selected[new] = self.selected.pop(old, None)
            for path, text in site.creates:
                overlay[path] = self._create(path, text)
        self.project = self.project.changed(overlay)

    def _file(self, path: Path) -> tuple[Path | None, Revision]:
        if path not in self.files:
            source = self.project.source(path)
            self.files[path] = (path, Revision(source.text)) if source else (None, Revision(""))
        return self.files[path]

    def _edit(self, path: Path, edits: Sequence[Edit]) -> str:
        origin, revision = self._file(path)
        self.files[path] = (origin, revision.edited(edits))
        return self.files[path][1].text

    def _create(self, path: Path, text: str) -> str:
        return self._edit(path, [Edit(0, len(self._file(path)[1].text), text)])

    def _record(self, path: Path, notes: Sequence[Note]) -> None:
        """`notes` are placed in the project's current text of the file."""
        if notes:
            origin, revision = self._file(path)
            placed = [note._replace(offset=revision.original_offset(note.offset)) for note in notes]
            self.notes.setdefault(origin or path, (revision.original, []))[1].extend(placed)

    def fix_each_file(self, jobs: int | None, progress: Progress | None) -> None:
        paths = [path for path in self.selected if path not in self.frozen]
        lost_a_header = []
        results = migrate_files(self.project, paths, self.settings, jobs, progress)
        for path, result in zip(paths, results, strict=True):
            self._take(path, result)
            if any(note.rule == LEGACY and note.fixed for note in result.notes):
                lost_a_header.append(path)
        if lost_a_header and not self.selected.keys() >= set(self.project.files("c++")):
            graph = self.project.includes
            affected = {
                other for path in lost_a_header for other in (*graph.below(path), *graph.beside(path))
            }
            for path in sorted(affected - self.selected.keys() - self.frozen):
                if not self.project.finder.reason_to_leave(path):
                    self._take(path, migrate_file(self.project, path, self.settings, named=False))

    def _take(self, path: Path, result: FileResult) -> None:
        if result.failure:
            self.skipped.append(Skip(path, result.failure, failed=True))
        self._record(path, result.notes)
        if result.edits:
            self._edit(path, result.edits)
        for helper in result.helpers:
            # A compiler looks beside the name that it was given, which may be a link.
            links = [link for link, target in self.project.links.items() if target == path]
            text = (
                (_HEADERS / helper).read_text("latin-1").replace("\n", newline(self.files[path][1].original))
            )
            for header in (place.with_name(helper) for place in (path, *links)):
                if header not in self.files and not os.path.lexists(header):
                    self._create(header, text)

    def changes(self) -> list[Change]:
        return [
            Change(origin, path, revision)
            for path, (origin, revision) in self.files.items()
            if revision.text != revision.original or origin not in (path, None)
        ]

    def findings(self) -> Iterator[Finding]:
        catalog = self.settings.catalog
        for path, (text, notes) in self.notes.items():
            starts = _line_starts(text)
            for note in sorted(set(notes), key=lambda note: note[:4]):
                line = max(bisect_right(starts, note.offset), 1)
                start = starts[line - 1]
                column = len(_readable(text[start : note.offset])) + 1
                shown = _readable(text[start : line_end(text, start).start])
                advice = catalog.rules[note.rule].advice
                yield Finding(
                    path,
                    line,
                    column,
                    note.rule,
                    note.severity,
                    _readable(note.message),
                    note.fix,
                    note.fixed,
                    advice,
                    shown,
                    note.notice,
                )


def _line_starts(text: str) -> list[int]:
    # As bytes, only CR and LF end a line.
    lines = (text + " ").encode("latin-1").splitlines(keepends=True)
    return [3 * text.startswith(BOM), *accumulate(map(len, lines[:-1]))]


def _readable(text: str) -> str:
    return text if text.isascii() else text.encode("latin-1", "replace").decode("utf-8", "replace")
