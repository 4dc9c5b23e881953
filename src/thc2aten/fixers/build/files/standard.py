"""The C++ standard of code that is compiled beside torch. The build learns it from torch."""

import re
from collections.abc import Iterator
from itertools import pairwise

from thc2aten.core.model import Edit, Site
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.files import environment
from thc2aten.fixers.build.files.apart import apart_from_torch, bound_to_an_old_standard
from thc2aten.fixers.build.files.asking_torch import STANDARD, defined_for, in_place_of, value
from thc2aten.fixers.build.files.cmake_standard import first_cmake_pin, for_one_target, from_package
from thc2aten.fixers.build.files.common import is_vendored, matches, remembered, site_at
from thc2aten.fixers.build.files.exported_standard import exported_pins
from thc2aten.fixers.build.files.pinned_flags import (
    BELOW_17,
    BELOW_20,
    CARRIED,
    REFUSED,
    SHARED,
    STANDARD_FLAG,
    STANDARD_VARIABLES,
    first_with_torch,
    has_torch_kernels,
    have_other_uses,
    old_numbers,
    unless_another_torch_answers,
)
from thc2aten.fixers.build.files.torch_package import is_required, optional_package_below, package_above
from thc2aten.project import Source
from thc2aten.project.builds.jobs import Job, compiled, is_compiler, uses_torch
from thc2aten.project.known import legacy, targets
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.build import cmake, edits
from thc2aten.syntax.build.model import BuildFile, Command, Place, Statement, Word

# A word that is no option, or one that is known to leave the next word alone.
_IS_COMPLETE = re.compile(
    r"(?!-).*|.*=.*|-[DILUl].+|-[OWf].*|-g\d?|-m\w+|-[cvw]|-dc|--?(?:shared|pthread|pipe|lineinfo|use_fast_math)"
    r"|--expt-.*"
)
_GNU_WORDS = ("typeof", "linux", "unix")
_BEYOND_TORCH = re.compile(r"-std=c\+\+2[3-9]")
_READS_A_FILE = re.compile(r"^@|^--options-file|\b(?:cat|file <) ")
_WRAPS_A_TARGET = re.compile(r"\w+_add_(?:executable|library|g?test)")
_SWITCHES_TORCH = re.compile(r"(?i)(?:with|use|enable|build)[_-]?(?:lib|py)?torch\b")
_OLD_TORCH = (
    f"Torch {targets.dotted(targets.OLDEST_TORCH)} would give C++{targets.OLDEST_STANDARD} in place of C++17"
)


def standards(job: Job, cuda: Toolkit) -> Iterator[Site]:
    if cuda.major >= 12:
        yield from exported_pins(job)
    is_pinned = matches(job, STANDARD.mark)
    for command in job.compilers:
        sources = job.project.sources(compiled(job.project, command))
        has_kernels = has_torch_kernels(job, command)
        is_against_torch = uses_torch(job.project, command)
        if is_against_torch and cuda.major < 12 and not package_above(job, command):
            if pins := _old_pins(command, BELOW_17, has_kernels):  # this nvcc has no C++20
                yield _to_17(job, command, pins, f"the last torch for {cuda} refuses a standard below C++17")
        elif is_against_torch:
            pins = _old_pins(command, BELOW_20, has_kernels)
            if pins or (not is_pinned and _lacks_pin(command)):
                yield unless_another_torch_answers(job, command, _follow_torch(job, command, pins))
        elif cuda.major >= 13 and any(source.sees_header(legacy.is_thrust_header) for source in sources):
            if pins := _old_pins(command, BELOW_17, has_kernels):
                yield _to_17(
                    job, command, pins, "the Thrust and CUB of CUDA 13 refuse a standard below C++17"
                )


def _to_17(job: Job, command: Command, pins: list[Word], message: str) -> Site:
    site = site_at(pins[0], message, (edits.edit(number, "17") for number in old_numbers(pins)))
    takers = _takers_apart(job, also_dependents=False)
    if all(takers.get(number.place, set()) <= {command.statement} for number in old_numbers(pins)):
        if not have_other_uses(job, old_numbers(pins)):
            return site
    return site._replace(safe=False, message=f"{message}; {SHARED}")


def _lacks_pin(command: Command) -> bool:
    """A command that names no folder of headers never found torch's, whatever its sources include."""
    finds_torch = any(text.startswith(("-I", "-isystem", flags.UNKNOWN)) for text in command.texts)
    return (finds_torch or command.program == cmake.COMPILER) and not _pins(command)


def _pins(command: Command) -> dict[Word, re.Match[str]]:
    """The words that name a standard, also as the second of two: `--std c++14`."""
    found = {}
    for previous, word in pairwise([command.head, *command.arguments]):
        if pin := STANDARD_FLAG.fullmatch(
            f"-std={word.text}" if previous.text in ("-std", "--std") else word.text
        ):
            found[word] = pin
    return found


def _old_pins(command: Command, old: str, has_kernels: bool) -> list[Word]:
    """None if a newer one comes last, or if the build chooses between old and new."""
    found = []
    for kind in (None, "-cuda") if has_kernels else (None,):
        pins = {word: pin[2] for word, pin in _pins(command).items() if pin[1] == kind}
        stale = [word for word, number in pins.items() if re.fullmatch(old, number)]
        if stale and (
            len(stale) == len(pins) or (stale[-1] == [*pins][-1] and not stale[-1].statement.conditions)
        ):
            found += stale
    return found


def _follow_torch(job: Job, command: Command, pins: list[Word]) -> Site:
    apart = _apart(job, also_dependents=True)
    takers = _takers_apart(job, also_dependents=True)
    package = package_above(job, command)
    has_other_uses = have_other_uses(job, old_numbers(pins), is_removed=package is not None)
    is_shared = has_other_uses or any(number.place in takers for number in old_numbers(pins))
    is_safe = True
    if command.program != cmake.COMPILER:
        fix = (
            _one_more_flag(job, command, pins)
            if is_shared or not pins
            else in_place_of(STANDARD, old_numbers(pins))
        )
    elif not package and (optional := optional_package_below(job, command)):
        fix = for_one_target(job, command, optional, pins)
        if not fix:
            fix, is_safe = in_place_of(STANDARD, old_numbers(pins)), False
    elif _builds_a_vendored_library(job) and (own := for_one_target(job, command, package, pins)):
        fix = own
    elif package and not apart and not has_other_uses and is_required(job, package):
        fix = from_package(job, package, tuple(pins))
        if any(_BEYOND_TORCH.fullmatch(text) for text in command.texts):
            message = f"{REFUSED}; torch's would replace a newer one too"
            return site_at(pins[0] if pins else command.statement, message, fix)._replace(safe=False)
    elif not package and pins and not is_shared:
        fix = in_place_of(STANDARD, old_numbers(pins))
    elif not package and not pins and not apart:
        fix = first_cmake_pin(job, command.statement)
    elif not (fix := for_one_target(job, command, package, pins)):
        fix = from_package(job, package, tuple(pins)) if package else in_place_of(STANDARD, old_numbers(pins))
        is_safe = False
    message = REFUSED if pins else f"{REFUSED}, such as the compiler's own"
    site = site_at(pins[0] if pins else command.statement, message, fix)
    if any(number.text == "17" and not _only_gets_raised(number, fix) for number in old_numbers(pins)):
        site = site._replace(notice=_OLD_TORCH)
    if not pins and _may_have_unseen_pin(job, command):
        return site._replace(
            safe=False, severity="warning", message=f"{message}; another file may give it one"
        )
    if command.statement in _also_compiling_for_others(job) or _loops_over_a_plain_program(job, command):
        return site._replace(safe=False, message=f"{message}; the same line compiles a program without torch")
    if is_shared and any(environment.reaches_torchs_build(job.project, n) for n in old_numbers(pins)):
        return site._replace(safe=False, message=f"{message}; {CARRIED}")
    if command.program != cmake.COMPILER and (doubt := _doubt(job, command, pins, is_shared)):
        return site._replace(safe=False, message=f"{message}; {doubt}")
    return site if is_safe else site._replace(safe=False, message=f"{message}; {SHARED}")


@remembered
def _apart(job: Job, also_dependents: bool) -> list[Command]:
    """The compilations that must keep their standard."""
    apart = apart_from_torch(job, also_dependents)
    bound = bound_to_an_old_standard(job) if also_dependents else []
    return [*apart, *bound] if bound else apart


def _takers_apart(job: Job, also_dependents: bool) -> dict[Place, set[Statement]]:
    """Where the number of each old standard of those compilations is written, with the lines that take it."""

    def find() -> dict[Place, set[Statement]]:
        found: dict[Place, set[Statement]] = {}
        for command in apart:
            for number in old_numbers(list(_pins(command))):
                found.setdefault(number.place, set()).add(command.statement)
        return found

    apart = _apart(job, also_dependents)
    owner = job if also_dependents and bound_to_an_old_standard(job) else job.path  # else all goals share it
    return job.project.remember(("takers apart", owner, also_dependents), find)


@remembered
def _also_compiling_for_others(job: Job) -> set[Statement]:
    """Lines like a pattern rule's. No edit of one gives the new standard to torch's sources alone."""
    own = {path for command in job.against_torch for path in compiled(job.project, command)}
    return {
        other.statement
        for other in _apart(job, also_dependents=True)
        if other.statement in job.by_statement
        and not own.issuperset(compiled(job.project, other))
        and not uses_torch(job.project, other)
    }


@remembered
def _loop_variables(file: BuildFile) -> set[str]:
    return {statement.variable for statement in file.statements if statement.kind == "loop"}


def _loops_over_a_plain_program(job: Job, command: Command) -> bool:
    """All the turns of a loop read as one command, though each may make a program of its own."""
    statement = command.statement
    loops = _loop_variables(statement.file)
    if not statement.blocks or not any(r.name in loops for w in statement.words for r in w.references):
        return False
    outermost = statement.blocks[0]
    if command.program == cmake.COMPILER:
        if statement.file.code.find("TORCH_LIBRARIES", outermost.start, outermost.end) >= 0:
            return False  # every turn links torch
    sources = job.project.sources(compiled(job.project, command))
    plain = (source for source in sources if not source.sees_header(legacy.is_torch_header))
    return any(_names(source, "main") for source in plain)


def _names(source: Source, word: str) -> bool:
    return source.may_name(word) and source.code.writes(word)


def _only_gets_raised(number: Word, fix: list[Edit]) -> bool:
    """Whether it stays as the value of CMake's variable, which an older torch then leaves alone."""
    is_edited = any(edit.start <= number.start < edit.end for edit in fix)
    return number.statement.variable in STANDARD_VARIABLES and not is_edited


def _doubt(job: Job, command: Command, pins: list[Word], is_shared: bool) -> str:
    """Why the fix of a command of Make or the shell is not safe, or nothing."""
    if _has_a_switch_for_torch(command, pins):
        return "the same line serves a build without torch"
    if pins and not is_shared:
        passed = {word for before, word in pairwise(command.arguments) if before.text in flags.PASS_ON}
        is_for_the_host = all(pin in passed or pin.text.startswith("-Xcompiler") for pin in pins)
        return "nvcc needs a -std of its own" if is_for_the_host and has_torch_kernels(job, command) else ""
    if _has_c_source(command):
        return "the command compiles C too"
    if pins:
        takes_arguments = command.statement.file.language == "shell" and "$@" in command.statement.text
        may_be_given = takes_arguments or any(pin.statement.operator == "?=" for pin in pins)
    else:
        may_be_given = _after_the_compiler(command) is None
    return "a newer one may be given when the build is run" if may_be_given else ""


def _has_a_switch_for_torch(command: Command, pins: list[Word]) -> bool:
    """Whether a test such as `WITH_TORCH` decides on some of its words, but not on it or its standard."""

    def is_switched(statement: Statement) -> bool:
        return any(map(_SWITCHES_TORCH.search, statement.conditions))

    if is_switched(command.statement) or (pins and all(is_switched(pin.statement) for pin in pins)):
        return False
    return any(is_switched(part.statement) for word in command.arguments for part in (word, *word.parts))


@remembered
def _builds_a_vendored_library(job: Job) -> bool:
    """It may not compile by torch's standard, which it would inherit from CMake's variable."""
    for command in job.commands:
        if command.program == "add_subdirectory" and command.arguments:
            folder = command.path(command.arguments[0])  # the file's own, if the whole name is computed
            if folder == command.folder or folder / "CMakeLists.txt" not in job.files:
                return True  # such as a submodule or a download that is not fetched yet
        elif command.head.text.lower() == "add_library" and not uses_torch(job.project, command):
            if is_vendored(job, command) and compiled(job.project, command):
                return True
        elif _makes_an_unseen_target_without_torch(job, command):
            return True
    return False


def _makes_an_unseen_target_without_torch(job: Job, command: Command) -> bool:
    """A package manager's command, or a wrapper such as `catkin_add_gtest`."""
    if command.program == "cpmaddpackage":
        return True
    if not _WRAPS_A_TARGET.fullmatch(command.program):
        return False
    target = command._replace(program=cmake.COMPILER)
    is_seen = any(map(is_compiler, job.by_statement[command.statement]))
    return not is_seen and bool(compiled(job.project, target)) and not uses_torch(job.project, target)


def _may_have_unseen_pin(job: Job, command: Command) -> bool:
    """Whether a standard may come from CMake's presets, or from a file of flags."""
    if command.program == cmake.COMPILER:
        path = job.folder / "CMakePresets.json"
        presets = job.project.text(path) if job.project.holds(path) else None
        return presets is not None and "CXX_STANDARD" in presets.text
    return any(_READS_A_FILE.search(word.written) for word in command.arguments)


def _has_c_source(command: Command) -> bool:
    """Only the drivers for C take a `.c` file for C, and may refuse a standard of C++ for it."""
    return command.program in ("cc", "gcc", "clang") and any(text.endswith(".c") for text in command.texts)


def _after_the_compiler(command: Command) -> int | None:
    """Where its statement can take a first option. None if the compiler's word cannot be told."""
    statement, head = command.statement, command.head
    if head.statement.variable and not _IS_COMPLETE.fullmatch(head.statement.words[-1].text):
        return None  # the option's value may come next, as after `nvcc -c -o`
    for word in statement.words:
        if head.statement is statement:
            holds_it = word.start <= head.start < word.end
        else:
            holds_it = bool(word.variable) and word.variable == head.statement.variable
        if holds_it:
            is_quoted = statement.file.text.count('"', statement.start, word.end) % 2 == 1
            return word.end + 1 if is_quoted else word.end
    return None


def _one_more_flag(job: Job, command: Command, pins: list[Word]) -> list[Edit]:
    """The last standard counts. So it follows an old one, and otherwise yields to any that a run gives."""
    statement, file = command.statement, command.statement.file
    at = statement.end if pins else _after_the_compiler(command) or statement.end
    dialect = "gnu" if _needs_gnu(job, command, pins) else "c"
    flag = Edit(at, at, f" -std={dialect}++{value(STANDARD.variable, file)}", file.path)
    return [*defined_for(STANDARD, first_with_torch(job, file)), flag]


def _needs_gnu(job: Job, command: Command, pins: list[Word]) -> bool:
    """GCC's default dialect has words that its strict one lacks. nvcc knows only the strict one's name."""
    if "nvcc" in command.program or (pins and not any("gnu++" in pin.text for pin in pins)):
        return False
    return _compiles_gnu_words(job, command.statement)


@remembered
def _compiles_gnu_words(job: Job, statement: Statement) -> bool:
    paths = {path for command in job.by_statement[statement] for path in compiled(job.project, command)}
    return any(_names(source, word) for source in job.project.sources(paths) for word in _GNU_WORDS)
