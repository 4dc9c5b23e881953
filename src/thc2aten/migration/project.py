"""Migrates a project: the fixes that span files first, then each file on its own."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.changes import Change
from thc2aten.core.model import Finding, Site, Skip
from thc2aten.engine import Settings
from thc2aten.engine.draft import Draft, Note
from thc2aten.engine.settings import SettingsOf
from thc2aten.engine.stages import ProjectStage
from thc2aten.fixers import cleanup
from thc2aten.fixers.native import helper_places
from thc2aten.fixers.native.includes import LEGACY
from thc2aten.migration import set_aside
from thc2aten.migration.file import migrate_file
from thc2aten.migration.python2_summary import sum_up_python2
from thc2aten.migration.result import FileResult
from thc2aten.migration.workers import Progress, migrate_files
from thc2aten.project import Project
from thc2aten.project.age.written_for import dated_with
from thc2aten.project.files.text import language_of
from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.layout import first_line_start, line_end


class ProjectResult(NamedTuple):
    findings: list[Finding]
    changes: list[Change]
    skipped: list[Skip]


def migrate_project(
    project: Project,
    paths: Sequence[Path],
    settings_of: SettingsOf,
    jobs: int | None,
    progress: Progress | None,
) -> ProjectResult:
    cythons = set_aside.cythons_output(project, paths)
    stage = _stage(project, [path for path in paths if path not in cythons], settings_of)
    draft, skipped = stage.draft, _fix(stage, jobs, progress)
    skipped += set_aside.name_generated(draft, cythons.values(), settings_of)
    _restore_old_defaults(stage, jobs)
    for change in draft.changes():
        if change.old_path:
            with suppress(TooLarge):  # the fixes are whole without their clean-up
                draft.settle(partial(_cleanup, draft, change.new_path), until_quiet=True)
    for path in draft.notes:
        sum_up_python2(draft, path, settings_of(path))
    return ProjectResult(
        [
            finding
            for path in sorted(draft.notes, key=lambda path: (_turn_to_fail(draft, path), path))
            for finding in _findings(path, *draft.notes[path], settings_of(path))
        ],
        sorted(draft.changes(), key=lambda change: change.old_path or change.new_path),
        skipped,
    )


def _turn_to_fail(draft: Draft, path: Path) -> int:
    """Files with errors come last, in the order in which they fail: scripts, sources, wrappers, tests."""
    if not any(note.severity == "error" and not note.fixed for note in draft.notes[path][1]):
        return 0
    # Imported here, since a run that leaves no error may never need the operator's path.
    from thc2aten.project.operator import needs
    from thc2aten.project.operator.operator_path import is_build_script

    source = draft.project.original.source(path)
    if not source or source.language in ("c++", "cython"):
        return 2
    with suppress(TooLarge):
        if source.language != "python" or is_build_script(source):
            return 1
        if path not in needs.of_wrappers(source.project):
            return 4
    return 3


def _stage(project: Project, paths: Sequence[Path], settings_of: SettingsOf) -> ProjectStage:
    draft = Draft(project, Settings(frozenset()))  # the stage puts each file's settings in force
    return ProjectStage(draft, paths, settings_of)


def _fix(stage: ProjectStage, jobs: int | None, progress: Progress | None) -> list[Skip]:
    draft, settings_of = stage.draft, stage.settings_of
    stage.run()
    project = draft.project
    sources = (path for path in stage.selected if language_of(path) != "build")
    work = {path: settings_of(path) for path in sources if path not in stage.frozen}
    results = dict(zip(work, migrate_files(project, work, jobs, progress), strict=True))
    for path in work:
        results[path] = set_aside.if_needless(draft, project, path, results[path], work[path])
    for path in _neighbours_of_lost_headers(project, results):
        result = migrate_file(project, path, settings_of(path), named=False)
        if not (result.edits and set_aside.is_left_unedited(project, path, settings_of(path))):
            results[path] = result
    for path, result in results.items():
        if result.edits or result.notes:
            draft.adopt(path, result.edits, result.notes)

    @cache
    def helpers_of(path: Path) -> Sequence[str]:
        if path in work:
            return results[path].helpers
        helpers = migrate_file(project, path, settings_of(path)).helpers
        return () if helpers and set_aside.is_left_unedited(project, path, settings_of(path)) else helpers

    for path in (path for path in work if results[path].helpers):
        helper_places.write(draft, project, path, helpers_of)
    failed = [Skip(path, result.failure, failed=True) for path, result in results.items() if result.failure]
    return [*stage.skipped, *failed]


def _neighbours_of_lost_headers(project: Project, results: Mapping[Path, FileResult]) -> list[Path]:
    """The files that were not named, and may have leaned on a legacy header that another has lost."""
    losers = [
        path
        for path, result in results.items()
        if any(note.rule == LEGACY and note.fixed for note in result.notes)
    ]
    neighbours = project.includes.around(losers) - results.keys()
    if not neighbours:
        return []
    natives = sorted(neighbours.intersection(project.files("c++")))
    return [path for path in natives if not project.finder.reason_to_leave(path)]


def _restore_old_defaults(stage: ProjectStage, jobs: int | None) -> None:
    """The names that date the code are going, so files that were not named get the dated fixes now."""

    @cache
    def only_dated(settings: Settings) -> Settings:
        dated = frozenset(rule for rule in settings.active if settings.catalog.rules[rule].dated)
        return settings._replace(active=dated, unsafe=False)

    draft, project, handled = stage.draft, stage.draft.project, {*stage.selected, *stage.frozen}
    edited = [change.old_path for change in draft.changes() if change.old_path]
    others = [p for p in dated_with(project.original, edited) if p not in handled and project.holds(p)]
    rest = _stage(project, others, lambda path: only_dated(stage.settings_of(path)))
    _fix(rest, jobs, None)
    for _, path, revision in rest.draft.changes():
        if set_aside.is_left_unedited(project, path, stage.settings_of(path)):
            continue
        _, notes = rest.draft.notes.get(path, ("", []))
        draft.adopt(path, revision.edits, [note for note in notes if note.fixed])


def _cleanup(draft: Draft, path: Path) -> list[Site]:
    return cleanup.sites(draft.alone(path), draft.files[path].revision)


def _findings(path: Path, text: str, notes: Sequence[Note], settings: Settings) -> Iterator[Finding]:
    # As bytes, only CR and LF end a line.
    lines = (text + " ").encode("latin-1").splitlines(keepends=True)
    starts = [first_line_start(text), *accumulate(map(len, lines[:-1]))]
    ordered = sorted(set(notes), key=lambda note: note[:4])
    for line, group in groupby(ordered, key=lambda note: max(bisect_right(starts, note.offset), 1)):
        position, column = starts[line - 1], 1
        shown = _readable(text[position : line_end(text, position).start])
        for offset, rule, severity, message, fix, fixed, notice in group:
            column += len(_readable(text[position:offset]))
            position = max(position, offset)
            advice = settings.catalog.rules[rule].advice
            message = _readable(message)
            yield Finding(path, line, column, rule, severity, message, fix, fixed, advice, shown, notice)


def _readable(text: str) -> str:
    return text.encode("latin-1", "replace").decode("utf-8", "replace")
