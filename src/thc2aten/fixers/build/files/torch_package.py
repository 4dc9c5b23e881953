"""Where a CMake build finds torch's own package, and whether it can do without."""

import re
from pathlib import Path

from thc2aten.fixers.build.files.common import matches, remembered
from thc2aten.project import Project
from thc2aten.project.builds.jobs import Job
from thc2aten.syntax.build.model import Command, Statement

_TESTS_FOR_TORCH = re.compile(r"(?i:torch_found)|TARGET torch")
_OPENS_A_SCOPE = re.compile(r"(?i)function|block")


def is_required(job: Job, package: Statement) -> bool:
    """Whether there is no build without torch."""
    return not package.conditions and ("REQUIRED" in package.text or not matches(job, _TESTS_FOR_TORCH))


def package_above(job: Job, target: Command) -> Statement | None:
    """The `find_package(Torch)` that comes before a CMake target, in its scope, and is torch's own."""
    if not _packages(job):
        return None
    order, first = first_runs(job), _first_in_each_folder(job)
    seen = [first[folder] for folder in (target.folder, *target.folder.parents) if folder in first]
    if not seen:
        return None
    position, package = min(seen, key=lambda found: found[0])
    return package if position < order[target.statement] and not _is_in_a_function(package) else None


def optional_package_below(job: Job, target: Command) -> Statement | None:
    """A later `find_package(Torch)` of its file, which a build of the target may skip."""
    own = target.statement
    for package in (command.statement for _, command in _packages(job)):
        if package.file is own.file and package.start > own.start:
            is_optional = not is_required(job, package)
            return package if is_optional and not _is_in_a_function(package) else None
    return None


@remembered
def first_runs(job: Job) -> dict[Statement, int]:
    """Where each statement first stands among the job's commands."""
    found: dict[Statement, int] = {}
    for position, command in enumerate(job.commands):
        found.setdefault(command.statement, position)
    return found


@remembered
def _packages(job: Job) -> list[tuple[int, Command]]:
    """Each `find_package(Torch)`, with its position among the job's commands."""
    found = [(position, command) for position, command in enumerate(job.commands) if _finds_torch(command)]
    return [] if found and _finds_torch_its_own_way(job.project) else found


@remembered
def _first_in_each_folder(job: Job) -> dict[Path, tuple[int, Statement]]:
    return {command.folder: (position, command.statement) for position, command in reversed(_packages(job))}


def _finds_torch(command: Command) -> bool:
    return command.program == "find_package" and command.texts[:1] == ["Torch"]


@remembered
def _finds_torch_its_own_way(project: Project) -> bool:
    return any(path.name == "FindTorch.cmake" for path in project.files("build"))


def _is_in_a_function(statement: Statement) -> bool:
    return any(_OPENS_A_SCOPE.match(statement.file.text, block.start) for block in statement.blocks)
