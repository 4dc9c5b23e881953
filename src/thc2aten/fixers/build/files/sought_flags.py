"""The flags that a build file looks for by their spelling."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from thc2aten.core.model import Edit
from thc2aten.fixers.build.files import dead_flags
from thc2aten.fixers.build.files.common import remembered
from thc2aten.project.builds.jobs import Job
from thc2aten.syntax.build.model import BuildFile


def changes_what_is_sought(job: Job, changes: Sequence[Edit]) -> bool:
    """Whether an edit respells a flag that a `$(filter-out)` or the like would then no longer find."""
    flags = []
    for edit in changes:
        if edit.text and edit.start < edit.end and edit.path in job.files:
            for statement in job.files[edit.path].statements_at(edit.start):
                if (word := statement.word_at(edit.start)) and edit.end <= word.end:
                    flags.append(word.text)
    return any(fnmatchcase(flag, pattern) for flag in flags for pattern in _sought_in_job(job))


@remembered
def _sought_in_job(job: Job) -> set[str]:
    return {pattern for file in job.files.values() for pattern in _sought_in(file)}


@remembered
def _sought_in(file: BuildFile) -> set[str]:
    patterns = (each.replace("%", "*") for s in file.statements for each in dead_flags.sought(s))
    # A pattern that ends in a wildcard, such as `-std=%`, finds the new spelling too.
    return {pattern for pattern in patterns if not pattern.endswith("*")}
