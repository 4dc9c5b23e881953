"""Migrates one file. The result depends on the project as it was, never on other files' results."""

from functools import partial
from pathlib import Path

from thc2aten.core.errors import Unreadable
from thc2aten.engine import Settings, stages
from thc2aten.engine.draft import Draft
from thc2aten.fixers.native import includes
from thc2aten.fixers.native.leftovers import leftovers
from thc2aten.migration.inline import migrate_strings
from thc2aten.migration.result import FileResult
from thc2aten.project import Project
from thc2aten.project.known.legacy import HELPER_PREFIX
from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.cpp import limits


def migrate_file(project: Project, path: Path, settings: Settings, named: bool = True) -> FileResult:
    """A file that was not `named` only gains the includes that other files' edits took from it."""
    try:
        return _migrate(Draft(project, settings), path, named)
    except TooLarge as error:
        other = project.path_of(error.text)
        is_own = other is None or other == path
        return FileResult(failure=str(error) if is_own else f"depends on {other}, which {error}")
    except Unreadable as error:
        return FileResult(failure=str(error))
    except (RecursionError, MemoryError):
        return FileResult(failure="is too deeply nested or too large to analyse")
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        return FileResult(failure=f"hit a bug in thc2aten, please report it: {error!r}")


def _migrate(draft: Draft, path: Path, named: bool) -> FileResult:
    settings, source = draft.settings, draft.alone(path)
    if source.language == "c++":
        limits.check(source.text)
    left = stages.rewrite_file(draft, path) if named else []
    rules = settings.catalog.rules
    wanted = {header for site in draft.taken for header in (*site.includes, *rules[site.rule].includes)}
    if source.language == "c++":
        source = draft.alone(path)
        if named:
            for site in leftovers(source, settings, left):
                draft.note(site, fixed=False)
        own = settings if named else settings._replace(active=settings.active - {includes.LEGACY})
        draft.settle(lambda: includes.sites(source, own, wanted))
    elif source.language == "python":
        migrate_strings(draft, path, partial(migrate_file, settings=settings))
    return FileResult(
        draft.files[path].revision.edits if path in draft.files else (),
        draft.notes[path][1] if path in draft.notes else (),
        sorted(header for header in wanted if header.startswith(HELPER_PREFIX)),
    )
