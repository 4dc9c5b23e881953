"""Native files that are generated, or that the operator does not need: each gets one line, in place of many.

What reads the builds is imported late, since a run on a file with no finding never asks.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from thc2aten.core.model import Site, Skip
from thc2aten.engine import Settings
from thc2aten.engine.draft import Draft, Note
from thc2aten.engine.settings import SettingsOf, applies
from thc2aten.migration.file import migrate_file
from thc2aten.migration.result import FileResult
from thc2aten.project import Project, Source
from thc2aten.project.builds import generated
from thc2aten.project.builds.generated import Generated
from thc2aten.syntax.bounds import TooLarge

_UNBUILT, _GENERATED = "unbuilt-source", "generated-source"


def cythons_output(project: Project, paths: Sequence[Path]) -> dict[Path, Generated]:
    """The files that no rule reads, since their source is at hand and no edit would last."""
    found = (generated.at(project, path) for path in paths if path.suffix in (".c", ".cpp", ".cc", ".cxx"))
    return {each.path: each for each in found if each and each.tool == generated.CYTHON and each.origin}


def name_generated(draft: Draft, files: Iterable[Generated], settings_of: SettingsOf) -> Iterator[Skip]:
    """Warns of a stale file that no script is seen to deal with. The others are passed over."""
    project = draft.project.original
    for file in files:
        source, settings = project.source(file.path), settings_of(file.path)
        if not source or not file.origin:
            continue
        if file.stale_version and applies(_GENERATED, source, 0, settings) and not _has_script(source, file):
            message = f"Cython {file.stale_version} generated it; {file.advice}"
            draft.settings = settings
            draft.note(Site(0, message=message, rule=_GENERATED, path=file.path), fixed=False)
        else:
            yield Skip(file.path, f"is generated from {file.origin.name}")


def _has_script(source: Source, file: Generated) -> bool:
    """A script that names the Cython file generates the C anew, and one that lists the C gets the finding."""
    from thc2aten.project.builds import naming

    with suppress(TooLarge):
        namers = naming.namers(source.project, file.origin) if file.origin else []
        if any(each.language in ("python", "build") for each in namers):
            return True
        scripts = (each for each in naming.namers(source.project, file.path) if each.language == "python")
        return any(path == file.path for script in scripts for _, path in naming.listed_files(script))
    return False


def if_needless(
    draft: Draft, project: Project, path: Path, result: FileResult, settings: Settings
) -> FileResult:
    """One warning for all that is left in a native file which stops nothing."""
    _, earlier = draft.notes.get(path, ("", []))  # of the fixes that span files, placed in an older text
    unfixed = [note._replace(offset=0) for note in earlier if not note.fixed]
    if brief := _brief(project, path, result, settings, unfixed):
        earlier[:] = [note for note in earlier if note.fixed]
    return brief or result


def is_left_unedited(project: Project, path: Path, settings: Settings) -> bool:
    """Whether a run that named the file would withhold its fixes. Then no other run may make one."""
    if project.finder.language(path) != "c++":
        return False
    if cythons_output(project, [path]):
        return True
    brief = _brief(project, path, migrate_file(project, path, settings), settings)
    return brief is not None and not brief.edits


def _brief(
    project: Project, path: Path, result: FileResult, settings: Settings, earlier: Sequence[Note] = ()
) -> FileResult | None:
    source = project.source(path)
    if not source or source.language != "c++":
        return None
    notes = result.notes
    if settings.active == {_UNBUILT}:  # it has nothing to sum up unless the other rules are asked
        every = frozenset(rule.id for rule in settings.catalog.rules.values() if rule.severity != "hint")
        notes = migrate_file(project, path, settings._replace(active=every)).notes
    if notes := [*sorted(notes, key=lambda note: note.offset), *earlier]:
        with suppress(TooLarge):
            return _from_swig(source, notes[0], settings) or _unbuilt(source, result, notes, settings)
    return None


def _from_swig(source: Source, first: Note, settings: Settings) -> FileResult | None:
    """A wrapper that a build compiles as it stands is edited: its users need not have SWIG."""
    file = generated.at(source.project, source.path)
    if not file or not file.origin or not applies(_GENERATED, source, first.offset, settings):
        return None
    from thc2aten.project.builds import naming

    if naming.namers(source.project, source.path):
        return None
    return FileResult(notes=[_warning(first, _GENERATED, f"{file.tool} generated it; {file.advice}")])


def _unbuilt(
    source: Source, result: FileResult, notes: Sequence[Note], settings: Settings
) -> FileResult | None:
    """A file that can be mended whole still is, for a build that we may not see. Half a cure serves none."""
    left = [note for note in notes if not note.fixed and note.severity != "hint"]
    errors = [note for note in left if note.severity == "error"]
    if not errors and len(left) < 2:
        return None
    first = (errors or left)[0]
    if not applies(_UNBUILT, source, first.offset, settings):
        return None
    from thc2aten.project.unbuilt import why_needless

    if not (reason := why_needless(source.project, source.path)):
        return None
    more = f", and {len(left) - 1} more" if len(left) > 1 else ""
    warning = _warning(first, _UNBUILT, f"{reason}, so this stops nothing: {first.message}{more}")
    if errors:
        return FileResult(notes=[warning])
    return result._replace(notes=[*(note for note in result.notes if note.fixed), warning])


def _warning(at: Note, rule: str, message: str) -> Note:
    return Note(at.offset, rule, "warning", message, None, False, "")
