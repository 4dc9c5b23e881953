"""The edits that give torch's standard to a CMake project, or to one of its targets."""

import re
from collections.abc import Sequence

from thc2aten.core.model import Edit
from thc2aten.fixers.build.files.asking_torch import STANDARD, definition, in_place_of, value
from thc2aten.fixers.build.files.common import has, remembered
from thc2aten.fixers.build.files.pinned_flags import (
    STANDARD_VARIABLES,
    first_with_torch,
    has_torch_kernels,
    old_numbers,
    removal,
)
from thc2aten.fixers.build.files.torch_package import first_runs, is_required
from thc2aten.project.builds.jobs import Job
from thc2aten.syntax.build import edits, uses
from thc2aten.syntax.build.model import Command, Statement, Word

_AHEAD_OF_PROPERTIES = re.compile(r"CMAKE_(?:CXX|CUDA)_(?:STANDARD|FLAGS\w*)")


def first_cmake_pin(job: Job, statement: Statement) -> list[Edit]:
    first = first_with_torch(job, statement.file)
    return [edits.insert_above(first, *definition(STANDARD, first), *_raising(job, "CMAKE_CXX_STANDARD"))]


def _raising(job: Job, variable: str) -> list[str]:
    """The lines that give CMake's variable torch's standard, unless it holds a newer one."""
    test = f"NOT {variable} GREATER {STANDARD.variable}"
    if has(job, "STANDARD 98"):
        test += f" OR {variable} EQUAL 98"
    return [f"if({test})", f"  set({variable} ${{{STANDARD.variable}}})", "endif()"]


def for_one_target(job: Job, target: Command, package: Statement | None, pins: list[Word]) -> list[Edit]:
    """Leaves CMake's variables to other builds. A feature yields to a newer standard, unlike a property."""
    statement, kernels = target.statement, has_torch_kernels(job, target)
    by_find_cuda = target.head.text.lower().startswith("cuda_")
    if by_find_cuda or any(not _is_outweighed(pin, target) for pin in pins):
        return []
    standard = value(STANDARD.variable, statement.file)
    own = [pin for pin in pins if _is_only_for(pin.statement, statement)]
    names = ["CXX_STANDARD", "CUDA_STANDARD"] if kernels else ["CXX_STANDARD"]
    unset = [name for name in names if not any(name in pin.statement.text for pin in own)]
    properties = " ".join(f"{name} {standard}" for name in unset)
    setting = (
        [f"set_target_properties({statement.words[1].written} PROPERTIES {properties})"] if unset else []
    )
    is_compiled = {"INTERFACE", "IMPORTED", "ALIAS"}.isdisjoint(word.text for word in statement.words)
    if is_compiled and all(pin.statement.variable in STANDARD_VARIABLES for pin in pins):
        features = f"cxx_std_{standard}" + (f" cuda_std_{standard}" if kernels else "")
        setting = [f"target_compile_features({statement.words[1].written} PRIVATE {features})"]
    place = statement
    if not package:
        lines = [*definition(STANDARD, statement), *setting]
    else:
        lines = [f"get_target_property({STANDARD.variable} torch CXX_STANDARD)", *setting]
        tests = [test for block in statement.blocks for test in block.tests]
        is_found = "REQUIRED" in package.text and all(
            t in tests for block in package.blocks for t in block.tests
        )
        if package.file is statement.file and package.start > statement.start:
            if own or not all(block in package.blocks for block in statement.blocks):
                return []
            place, is_found = package, "REQUIRED" in package.text
        if not is_found and own:
            return []
        if not is_found:
            lines = ["if(TARGET torch)", *(f"  {line}" for line in lines), "endif()"]
    return [
        edits.insert_below(place, *lines),
        *(edits.edit(number, standard) for number in old_numbers(own)),
    ]


def _is_outweighed(pin: Word, target: Command) -> bool:
    """Whether a pin comes ahead of the target's property on the command line, or is the target's alone."""
    if _is_only_for(pin.statement, target.statement):
        return all(number.statement is pin.statement for number in old_numbers([pin]))
    return bool(_AHEAD_OF_PROPERTIES.fullmatch(pin.statement.variable))


def _is_only_for(statement: Statement, target: Statement) -> bool:
    """Whether it gives options or properties to that one target, in the same file."""
    if statement.variable or statement.file is not target.file:
        return False
    match [word.written for word in statement.words]:
        case ["target_compile_options", name, *_] | ["set_target_properties", name, "PROPERTIES", *_]:
            return name == target.words[1].written
        case ["set_property", "TARGET", name, "PROPERTY", *_]:
            return name == target.words[1].written
    return False


@remembered
def from_package(job: Job, package: Statement, pins: Sequence[Word]) -> list[Edit]:
    """Torch's CMake package tells its standard, also where there is no Python."""
    order = first_runs(job)

    def is_earlier(statement: Statement) -> bool:
        return statement in order and order[statement] < order[package]

    # What is set earlier is overridden. It stays if a target or a build without torch may still want it.
    is_for_torch_alone = is_required(job, package) and _first_compilation(job) >= order[package]
    changes: dict[Word, str] = {}
    removed, numbers_ahead = [], []
    for pin in pins:
        statement = pin.statement
        if is_earlier(statement) and not (is_for_torch_alone and statement.file is package.file):
            continue
        readings = [at for _, at in uses.of([statement.file], statement.variable)]
        if statement.variable in STANDARD_VARIABLES:
            if is_earlier(statement) and pin.text.endswith("17"):  # which torch 1.13 must not lower
                continue
            if not is_earlier(statement) or not any(statement.end <= at < package.start for at in readings):
                removed.append(statement)
        elif is_earlier(statement) and statement.variable and pin.written.isdecimal():
            if len(job.files) > 1 or any(at > package.start for at in readings):
                numbers_ahead.append(pin)
        elif is_earlier(statement):
            if gone := removal(job, [pin]):
                changes.update(gone)
            else:
                numbers_ahead += old_numbers([pin])
        else:
            numbers = old_numbers([pin])
            if numbers and not is_earlier(numbers[0].statement):
                changes[numbers[0]] = "${CMAKE_CXX_STANDARD}"
            elif pin.written.startswith("-"):  # it reads a variable from before torch was found
                changes[pin] = "-std=c++${CMAKE_CXX_STANDARD}"
            else:
                changes[pin] = "${CMAKE_CXX_STANDARD}"
    return [
        edits.insert_below(package, *_package_lines(job, package)),
        *edits.rewrite(job.files.values(), changes, removed),
        *in_place_of(STANDARD, numbers_ahead),
    ]


@remembered
def _first_compilation(job: Job) -> int:
    """The position of a job's first compiler among its commands."""
    return min(first_runs(job)[command.statement] for command in job.compilers)


@remembered
def _package_lines(job: Job, package: Statement) -> list[str]:
    kernels = [target for target in job.against_torch if has_torch_kernels(job, target)]
    parts = [
        [f"get_target_property({STANDARD.variable} torch CXX_STANDARD)"],
        _raising(job, "CMAKE_CXX_STANDARD"),
    ]
    if kernels:
        parts.append(_raising(job, "CMAKE_CUDA_STANDARD"))
    if any(target.head.text.lower().startswith("cuda_") for target in kernels):
        parts.append(["list(APPEND CUDA_NVCC_FLAGS -std=c++${CMAKE_CUDA_STANDARD})"])
    lines = [line for part in parts if part[0] not in package.file.code[package.end :] for line in part]
    is_optional = lines and "REQUIRED" not in package.text
    return ["if(TARGET torch)", *(f"  {line}" for line in lines), "endif()"] if is_optional else lines
