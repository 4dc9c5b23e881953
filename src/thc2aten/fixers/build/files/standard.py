"""The C++ standard and ABI of code that is compiled beside torch. The build learns both from torch."""

import re
from collections.abc import Iterable, Iterator, Sequence

from thc2aten.core.model import Edit, Site
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.files import other_uses
from thc2aten.fixers.build.files.apart import apart_from_torch
from thc2aten.fixers.build.files.asking_torch import (
    ABI,
    STANDARD,
    defined_for,
    definition,
    in_place_of,
    value,
)
from thc2aten.fixers.build.files.common import compilers, site_at
from thc2aten.project import legacy
from thc2aten.project.jobs import Job, compiled
from thc2aten.project.toolkit import Toolkit
from thc2aten.syntax.build import cmake, edits
from thc2aten.syntax.build.model import BuildFile, Command, Statement, Word

_PIN = re.compile(r"(?:-Xcompiler=)?-(-cuda)?-?std=(?:c|gnu)\+\+(.*)")
_BELOW_17 = "98|03|0x|1[14y]"
_BELOW_20 = f"{_BELOW_17}|1[7z]"
_AHEAD_OF_PROPERTIES = re.compile(r"CMAKE_(?:CXX|CUDA)_(?:STANDARD|FLAGS\w*)")
_BEYOND_TORCH = re.compile(r"-std=c\+\+2[3-9]")
_READS_A_FILE = re.compile(r"^@|^--options-file|\b(?:cat|file <) ")
_SHARED = "the flag may have other uses than in torch's build"
_REFUSED = "today's torch refuses a standard below C++20"


def standards(job: Job, cuda: Toolkit) -> Iterator[Site]:
    is_pinned = any(STANDARD.mark.search(file.text) for file in job.files.values())
    for command in compilers(job):
        sources = job.project.sources(compiled(job.project, command))
        has_kernels = _has_kernels(job, command)
        if command in job.against_torch:
            pins = _old_pins(command, _BELOW_20, has_kernels)
            if pins or (not is_pinned and _lacks_pin(command)):
                yield _follow_torch(job, command, pins)
        elif cuda.major >= 13 and any(source.sees_header(legacy.is_thrust_header) for source in sources):
            if pins := _old_pins(command, _BELOW_17, has_kernels):
                yield _for_thrust(job, command, pins)


def _for_thrust(job: Job, command: Command, pins: list[Word]) -> Site:
    message = "the Thrust and CUB of CUDA 13 refuse a standard below C++17"
    site = site_at(pins[0], message, (edits.edit(number, "17") for number in _numbers(pins)))
    apart = apart_from_torch(job, also_dependents=False)
    others = _places(other for other in apart if other.statement is not command.statement)
    if others.isdisjoint(number.place for number in _numbers(pins)):
        if not _have_other_uses(job, _numbers(pins)):
            return site
    return site._replace(safe=False, message=f"{message}; {_SHARED}")


def _have_other_uses(job: Job, numbers: list[Word], is_removed: bool = False) -> bool:
    """Whether the number of a standard or an ABI may go anywhere but to the compilers that are seen."""
    for number in numbers:
        whole = next(
            (word for word in number.statement.words if word.start <= number.start < word.end), number
        )
        is_value = whole.written == number.written
        change = other_uses.Change(whole, is_value, is_for_torch=True, is_removed=is_removed and not is_value)
        if not other_uses.are_understood(job.project, change):
            return True
    return False


def _lacks_pin(command: Command) -> bool:
    """A command that names no folder of headers never found torch's, whatever its sources include."""
    finds_torch = any(text.startswith(("-I", "-isystem", flags.UNKNOWN)) for text in command.texts)
    return (finds_torch or command.program == cmake.COMPILER) and not any(map(_PIN.match, command.texts))


def _has_kernels(job: Job, command: Command) -> bool:
    """Those that need a new standard. Others keep theirs, since C++20 refuses some older code."""
    kernels = job.project.sources(path for path in compiled(job.project, command) if path.suffix == ".cu")
    return any(kernel.sees_header(flags.needs_new_standard) for kernel in kernels)


def _old_pins(command: Command, old: str, has_kernels: bool) -> list[Word]:
    """None if a newer one comes last, or if the build chooses between old and new."""
    found = []
    for kind in (None, "-cuda") if has_kernels else (None,):
        pins = {w: pin[2] for w in command.arguments if (pin := _PIN.fullmatch(w.text)) and pin[1] == kind}
        stale = [word for word, number in pins.items() if re.fullmatch(old, number)]
        if stale and (
            len(stale) == len(pins) or (stale[-1] == [*pins][-1] and not stale[-1].statement.conditions)
        ):
            found += stale
    return found


def _numbers(pins: Sequence[Word]) -> list[Word]:
    return list(filter(None, (pin.find(rf"(?:^|(?<=\+\+))(?:{_BELOW_20})$") for pin in pins)))


def _follow_torch(job: Job, command: Command, pins: list[Word]) -> Site:
    apart = apart_from_torch(job, also_dependents=True)
    package = _torch_package(job, command)
    has_other_uses = _have_other_uses(job, _numbers(pins), is_removed=package is not None)
    is_shared = has_other_uses or not _places(apart).isdisjoint(number.place for number in _numbers(pins))
    is_safe = True
    if command.program != cmake.COMPILER:
        fix = (
            _one_more_flag(job, command.statement)
            if is_shared or not pins
            else in_place_of(STANDARD, _numbers(pins))
        )
    elif package and not apart and not has_other_uses and _is_required(job, package):
        fix = _from_package(job, package, pins)
        if any(_BEYOND_TORCH.fullmatch(text) for text in command.texts):
            message = f"{_REFUSED}; torch's would replace a newer one too"
            return site_at(pins[0] if pins else command.statement, message, fix)._replace(safe=False)
    elif not package and pins and not is_shared:
        fix = in_place_of(STANDARD, _numbers(pins))
    elif not package and not pins and not apart:
        fix = _first_cmake_pin(job, command.statement)
    elif not (fix := _for_one_target(job, command, package, pins)):
        fix = _from_package(job, package, pins) if package else in_place_of(STANDARD, _numbers(pins))
        is_safe = False
    message = _REFUSED if pins else f"{_REFUSED}, such as the compiler's own"
    site = site_at(pins[0] if pins else command.statement, message, fix)
    if not pins and _may_have_unseen_pin(job, command):
        return site._replace(
            safe=False, severity="warning", message=f"{message}; another file may give it one"
        )
    if command.program != cmake.COMPILER and (is_shared or not pins) and _has_c_source(command):
        return site._replace(safe=False, message=f"{message}; the command compiles C too")
    return site if is_safe else site._replace(safe=False, message=f"{message}; {_SHARED}")


def _may_have_unseen_pin(job: Job, command: Command) -> bool:
    """From CMake's presets, or from a file of flags."""
    if command.program == cmake.COMPILER:
        path = job.folder / "CMakePresets.json"
        presets = job.project.text(path) if job.project.holds(path) else None
        return presets is not None and "CXX_STANDARD" in presets.text
    return any(_READS_A_FILE.search(word.written) for word in command.arguments)


def _has_c_source(command: Command) -> bool:
    """Only the drivers for C take a `.c` file for C, and may refuse a standard of C++ for it."""
    return command.program in ("cc", "gcc", "clang") and any(text.endswith(".c") for text in command.texts)


def _places(commands: Iterable[Command]) -> set[tuple[Statement, int, int]]:
    """Where the numbers of their standards are written."""
    pins = [word for command in commands for word in command.arguments if _PIN.fullmatch(word.text)]
    return {number.place for number in _numbers(pins)}


def _first_with_torch(job: Job, file: BuildFile) -> Statement:
    return min((c.statement for c in job.against_torch if c.statement.file is file), key=lambda s: s.start)


def _one_more_flag(job: Job, statement: Statement) -> list[Edit]:
    """The last standard of a command counts."""
    file = statement.file
    flag = Edit(statement.end, statement.end, f" -std=c++{value(STANDARD.variable, file)}", file.path)
    return [*defined_for(STANDARD, _first_with_torch(job, file)), flag]


def _first_cmake_pin(job: Job, statement: Statement) -> list[Edit]:
    first = _first_with_torch(job, statement.file)
    pin = f"set(CMAKE_CXX_STANDARD {value(STANDARD.variable, first.file)})"
    return [edits.insert_above(first, *definition(STANDARD, first), pin)]


def _is_required(job: Job, package: Statement) -> bool:
    """Whether there is no build without torch."""
    is_tested = any(
        "torch_found" in file.text.lower() or "TARGET torch" in file.text for file in job.files.values()
    )
    return not package.conditions and ("REQUIRED" in package.text or not is_tested)


def _for_one_target(job: Job, target: Command, package: Statement | None, pins: list[Word]) -> list[Edit]:
    """Sets the target's own properties, which outweigh CMake's variables and leave them to other builds."""
    statement, kernels = target.statement, _has_kernels(job, target)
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
    if not package:
        lines = [*definition(STANDARD, statement), *setting]
    else:
        lines = [f"get_target_property({STANDARD.variable} torch CXX_STANDARD)", *setting]
        tests = [test for block in statement.blocks for test in block.tests]
        is_found = "REQUIRED" in package.text and all(
            t in tests for block in package.blocks for t in block.tests
        )
        if not is_found and own:
            return []
        if not is_found:
            lines = ["if(TARGET torch)", *(f"  {line}" for line in lines), "endif()"]
    return [
        edits.insert_below(statement, *lines),
        *(edits.edit(number, standard) for number in _numbers(own)),
    ]


def _is_outweighed(pin: Word, target: Command) -> bool:
    """Whether a pin comes ahead of the target's property on the command line, or is the target's alone."""
    if _is_only_for(pin.statement, target.statement):
        return all(number.statement is pin.statement for number in _numbers([pin]))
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


def _torch_package(job: Job, target: Command) -> Statement | None:
    """The `find_package(Torch)` that comes before a CMake target, in its scope, and is torch's own."""
    if any(path.name == "FindTorch.cmake" for path in job.project.files("build")):
        return None
    for command in job.commands:
        if command.statement is target.statement:
            break
        is_seen = target.folder.is_relative_to(command.folder)
        if (command.program, command.texts[:1]) == ("find_package", ["Torch"]) and is_seen:
            return None if _is_in_a_function(command.statement) else command.statement
    return None


def _is_in_a_function(statement: Statement) -> bool:
    openings = (statement.file.text[block.start : block.end].lower() for block in statement.blocks)
    return any(opening.startswith(("function", "block")) for opening in openings)


def _from_package(job: Job, package: Statement, pins: list[Word]) -> list[Edit]:
    """Torch's CMake package tells its standard, also where there is no Python."""
    order = [command.statement for command in job.commands]
    earlier = set(order[: order.index(package)])
    # What is set earlier is overridden. It stays if a target or a build without torch may still want it.
    is_for_torch_alone = _is_required(job, package) and earlier.isdisjoint(
        c.statement for c in compilers(job)
    )
    changes: dict[Word, str] = {}
    removed, numbers_ahead = [], []
    for pin in pins:
        statement = pin.statement
        if statement in earlier and not (is_for_torch_alone and statement.file is package.file):
            continue
        readings = [at for _, at in edits.uses([statement.file], statement.variable)]
        if statement.variable in ("CMAKE_CXX_STANDARD", "CMAKE_CUDA_STANDARD"):
            if statement not in earlier or not any(statement.end <= at < package.start for at in readings):
                removed.append(statement)
        elif statement in earlier and statement.variable and pin.written.isdecimal():
            if len(job.files) > 1 or any(at > package.start for at in readings):
                numbers_ahead.append(pin)
        elif statement in earlier:
            changes.update(dict.fromkeys(_with_its_option(pin), ""))
        else:
            numbers = _numbers([pin])
            if numbers and numbers[0].statement not in earlier:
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


def _with_its_option(pin: Word) -> list[Word]:
    """Left alone, `-Xcompiler` would take the next flag."""
    before = [word for word in pin.statement.words if word.end <= pin.start][-1:]
    return [*(word for word in before if word.text in flags.PASS_ON), pin]


def _package_lines(job: Job, package: Statement) -> list[str]:
    kernels = [target for target in job.against_torch if _has_kernels(job, target)]
    lines = ["get_target_property(CMAKE_CXX_STANDARD torch CXX_STANDARD)"]
    if kernels:
        lines.append("set(CMAKE_CUDA_STANDARD ${CMAKE_CXX_STANDARD})")
    if any(target.head.text.lower().startswith("cuda_") for target in kernels):
        lines.append("list(APPEND CUDA_NVCC_FLAGS -std=c++${CMAKE_CXX_STANDARD})")
    lines = [line for line in lines if line not in package.file.text[package.end :]]
    is_optional = lines and "REQUIRED" not in package.text
    return ["if(TARGET torch)", *(f"  {line}" for line in lines), "endif()"] if is_optional else lines


def abi(job: Job) -> Iterator[Site]:
    apart = apart_from_torch(job, also_dependents=False)
    shared = {number.place for command in apart for number in _zeros(_forced_abi(command))}
    statements_apart = {command.statement for command in apart} - {c.statement for c in job.against_torch}
    for command in compilers(job) if job.users else job.against_torch:
        forced = _forced_abi(command)
        if not forced or any(word.text.endswith("=1") for word in forced):
            continue
        if command.statement in statements_apart and any(c.texts == command.texts for c in apart):
            continue
        package = _torch_package(job, command)
        if package and _is_required(job, package):  # whose targets bring the flag, where it is needed
            fix = edits.rewrite(job.files.values(), dict.fromkeys(forced, ""))
        else:
            fix = in_place_of(ABI, _zeros(forced))
        site = site_at(forced[0], flags.WRONG_ABI, fix)
        is_for_others = package and not _is_required(job, package) and not forced[0].statement.conditions
        has_other_uses = _have_other_uses(job, _zeros(forced), is_removed=package is not None)
        if (
            is_for_others
            or has_other_uses
            or not shared.isdisjoint(number.place for number in _zeros(forced))
        ):
            site = site._replace(safe=False, message=f"{site.message}; {_SHARED}")
        yield site


def _forced_abi(command: Command) -> list[Word]:
    mend = flags.mend_abi(command.texts)
    return [command.arguments[index] for index in mend.changes] if mend else []


def _zeros(forced: Sequence[Word]) -> list[Word]:
    return list(filter(None, (word.find(r"(?:^|(?<=ABI=))0$") for word in forced)))
