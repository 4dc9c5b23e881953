"""The rule cmake-minimum: the versions and policies that CMake 4 refuses."""

import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.fixers.build.files.common import remembered, site_at
from thc2aten.project.builds.jobs import Job
from thc2aten.project.known.targets import OLDEST_CMAKE_POLICY, dotted
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import BuildFile, Command, Statement

_CHANGED_QUIETLY = (3, 0)  # CMP0043 and CMP0048
_SETS_PROPERTIES = (
    "set_property",
    "set_target_properties",
    "set_source_files_properties",
    "set_directory_properties",
)
_LAST_REMOVED_POLICY = "CMP0065"
# Only CMake 4 reads it. A higher minimum would also change the policies of CMake 3, where the project works.
_FLOOR = "CMAKE_POLICY_VERSION_MINIMUM"
_SETS_THE_FLOOR = f"set({_FLOOR} {dotted(OLDEST_CMAKE_POLICY)})"


def cmake_minimum(job: Job) -> Iterator[Site]:
    first: dict[BuildFile, Statement] = {}
    for command in job.commands:
        if command.program not in ("cmake_minimum_required", "cmake_policy"):
            continue
        file = command.statement.file
        version = command.value_of("VERSION")
        if version and _is_before(version.text, OLDEST_CMAKE_POLICY) and not has_floor(job, file):
            place = _added_by(job, file) or command.statement
            line = edits.insert_above(first.setdefault(place.file, place), _SETS_THE_FLOOR)
            message = f"CMake 4 refuses a project that is written for CMake {version.text}"
            site = site_at(place, message, [line])
            if _is_before(version.text, _CHANGED_QUIETLY):
                if name := _emptied_by_project(job, file):
                    site = site._replace(safe=False, message=f"{message}; set {name} after project()")
                elif name := _ignored_properties(job).get(file.path.parent, ""):
                    site = site._replace(safe=False, message=f"{message}; it also ignores {name}")
            yield site
        policy = command.value_of("SET")
        if policy and policy.text <= _LAST_REMOVED_POLICY and command.texts[-1] == "OLD":
            if policy.text.startswith("CMP"):
                fix = edits.rewrite(job.files.values(), {}, [command.statement])
                message = f"CMake 4 has dropped the old behaviour of {policy.text}"
                yield site_at(policy, message, fix)._replace(safe=False)


def _added_by(job: Job, file: BuildFile) -> Statement | None:
    """For a vendored file that is never edited, the project's own statement that adds its folder."""
    reason_to_leave = job.project.finder.reason_to_leave
    if not reason_to_leave(file.path):
        return None
    for command in job.commands:
        if command.program != "add_subdirectory" or not command.arguments:
            continue
        folder = command.path(command.arguments[0])
        is_own = not reason_to_leave(command.statement.file.path)
        if is_own and reason_to_leave(folder / "CMakeLists.txt") and file.path.is_relative_to(folder):
            return command.statement
    return None


def _is_before(version: str, release: tuple[int, int]) -> bool:
    newest = version.rpartition("...")[2]
    if not re.fullmatch(r"\d+(?:\.\d+)+", newest):
        return False
    return tuple(map(int, newest.split("."))) < release


@remembered
def _projects(job: Job) -> dict[BuildFile, list[Command]]:
    found: dict[BuildFile, list[Command]] = {}
    for command in job.commands:
        if command.program == "project":
            found.setdefault(command.statement.file, []).append(command)
    return found


@remembered
def _emptied_by_project(job: Job, file: BuildFile) -> str:
    """A variable that is set ahead of a `project()` with no VERSION, which would now clear it."""
    for command in _projects(job).get(file, ()):
        if "VERSION" in command.texts:
            continue
        owners = "|".join(map(re.escape, ["PROJECT", *command.texts[:1]]))
        for earlier in (each for each in file.statements if each.start < command.statement.start):
            if re.fullmatch(rf"(?:{owners})_VERSION(?:_MAJOR|_MINOR|_PATCH|_TWEAK)?", earlier.variable):
                return earlier.variable
    return ""


@remembered
def _ignored_properties(job: Job) -> dict[Path, str]:
    """By folder, a property in or below it that holds the macros of a build type. They would be lost."""
    found: dict[Path, str] = {}
    for command in job.commands:
        if command.program in _SETS_PROPERTIES:
            for word in command.statement.words:
                if word.written.startswith("COMPILE_DEFINITIONS_"):
                    for folder in command.statement.file.path.parents:
                        found.setdefault(folder, word.written)
    return found


def has_floor(job: Job, file: BuildFile) -> bool:
    """Whether the file sets it, or one above it, or the script that calls CMake."""
    return not _folders_with_a_floor(job).isdisjoint([None, *file.path.parents])


@remembered
def _folders_with_a_floor(job: Job) -> set[Path | None]:
    """None stands for all of them."""
    setting = (file for file in job.files.values() if file.has(_FLOOR))
    return {file.path.parent if file.language == "cmake" else None for file in setting}
