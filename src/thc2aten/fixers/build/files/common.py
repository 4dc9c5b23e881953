"""What the checks share."""

import re
from collections.abc import Iterable, Sequence

from thc2aten.core.model import Edit, Site
from thc2aten.project.builds.jobs import Job, is_compiler
from thc2aten.syntax.build.model import Command, Statement, Word

_LIBTORCH_RELEASE = re.compile(r"libtorch-[\w-]*with-deps-\d")


def site_at(place: Word | Statement, message: str, edits: Iterable[Edit] = ()) -> Site:
    file = (place.statement if isinstance(place, Word) else place).file
    return Site(place.start, list(dict.fromkeys(edits)), message, path=file.path)


def compilers(job: Job) -> Sequence[Command]:
    return [command for command in job.commands if is_compiler(command)]


def downloads_libtorch(job: Job) -> bool:
    return any(_LIBTORCH_RELEASE.search(file.text) for file in job.files.values())


def assignments(job: Job) -> list[Statement]:
    return [statement for file in job.files.values() for statement in file.statements if statement.variable]
