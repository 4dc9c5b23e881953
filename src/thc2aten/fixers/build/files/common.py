"""What the checks share."""

import re
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from thc2aten.core.model import Edit, Site
from thc2aten.project import Project
from thc2aten.project.builds.jobs import Job, jobs_reading
from thc2aten.syntax.build.model import BuildFile, Command, Statement, Word

_LIBTORCH_RELEASE = re.compile(r"libtorch-[\w-]*with-deps-\d")

_Owner = TypeVar("_Owner", bound=Job | Project | BuildFile)
_Rest = ParamSpec("_Rest")
_T = TypeVar("_T")


def remembered(
    work_out: Callable[Concatenate[_Owner, _Rest], _T],
) -> Callable[Concatenate[_Owner, _Rest], _T]:
    """For a fact about a whole job, project or file that a check asks for at each command."""

    @wraps(work_out)
    def recall(owner: _Owner, /, *rest: _Rest.args, **named: _Rest.kwargs) -> _T:
        key = (work_out, owner, *rest, *named.items())
        if isinstance(owner, Job):
            return owner.project.remember(key, lambda: work_out(owner, *rest, **named))
        return owner.remember(key, lambda: work_out(owner, *rest, **named))

    return recall


def site_at(place: Word | Statement, message: str, edits: Iterable[Edit] = ()) -> Site:
    file = (place.statement if isinstance(place, Word) else place).file
    return Site(place.start, list(dict.fromkeys(edits)), message, path=file.path)


@remembered
def has(job: Job, part: str) -> bool:
    """Whether the code of any of its files holds some text."""
    return any(file.has(part) for file in job.files.values())


@remembered
def matches(job: Job, pattern: re.Pattern[str]) -> bool:
    """Whether a pattern is found in the code of any of its files."""
    return any(file.matches(pattern) for file in job.files.values())


def downloads_libtorch(job: Job) -> bool:
    return matches(job, _LIBTORCH_RELEASE)


def assignments(job: Job) -> list[Statement]:
    return _assignments(job.project, tuple(job.files.values()))


@remembered
def _assignments(_: Project, files: tuple[BuildFile, ...]) -> list[Statement]:
    return [statement for file in files for statement in file.statements if statement.variable]


@remembered
def readers(project: Project, file: BuildFile) -> tuple[Job, ...]:
    """The jobs that read a file. The files of one CMake project share them, and so what follows from them."""
    return tuple(jobs_reading(project, file.path))


@remembered
def _vendored_folders(job: Job) -> set[Path]:
    return {c.folder for c in job.commands if c.program == "project" and c.folder != job.folder}


def is_vendored(job: Job, command: Command) -> bool:
    """Whether it lies in or below a subdirectory that is a CMake project of its own."""
    folders = _vendored_folders(job)
    return bool(folders) and not folders.isdisjoint([command.folder, *command.folder.parents])


def is_top_of_vendored(job: Job, command: Command) -> bool:
    return command.folder in _vendored_folders(job)
