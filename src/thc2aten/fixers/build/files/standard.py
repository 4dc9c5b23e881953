"""The C++ standard and ABI of code that is compiled beside torch. The build learns both from torch."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.files import other_uses
from thc2aten.fixers.build.files.apart import apart_from_torch, bound_to_an_old_standard
from thc2aten.fixers.build.files.asking_torch import (
    ABI,
    STANDARD,
    defined_for,
    definition,
    goes_to_another_python,
    in_place_of,
    value,
)
from thc2aten.fixers.build.files.common import assignments, compilers, downloads_libtorch, site_at
from thc2aten.project import legacy
from thc2aten.project.jobs import Job, compiled, uses_torch
from thc2aten.project.toolkit import Toolkit
from thc2aten.syntax.build import cmake, edits
from thc2aten.syntax.build.model import BuildFile, Command, Statement, Word

_PIN = re.compile(r"(?:-Xcompiler=)?-(-cuda)?-?std=(?:c|gnu)\+\+(.*)")
_TAKE_A_VALUE = (*flags.PASS_ON, "-std", "--std", "-D")
# A word that is no option, or one that is known to leave the next word alone.
_IS_COMPLETE = re.compile(
    r"(?!-).*|.*=.*|-[DILUl].+|-[OWf].*|-g\d?|-m\w+|-[cvw]|-dc|--?(?:shared|pthread|pipe|lineinfo|use_fast_math)"
    r"|--expt-.*"
)
_GNU_WORDS = ("typeof", "linux", "unix")
_BELOW_17 = "98|03|0x|1[14y]"
_BELOW_20 = f"{_BELOW_17}|1[7z]"
_AHEAD_OF_PROPERTIES = re.compile(r"CMAKE_(?:CXX|CUDA)_(?:STANDARD|FLAGS\w*)")
_BEYOND_TORCH = re.compile(r"-std=c\+\+2[3-9]")
_READS_A_FILE = re.compile(r"^@|^--options-file|\b(?:cat|file <) ")
_WRAPS_A_TARGET = re.compile(r"\w+_add_(?:executable|library|g?test)")
_IN_LIBTORCH = re.compile(r"(?i)libtorch[^/]*/include\b")
_IN_AN_ENVIRONMENT = re.compile(r"(?:venv|envs)/.*/torch/include\b")
_CHOOSES_TORCH = re.compile(
    r"(?:source|\.|conda|\w*mamba)\s.*\bactivate\b|(?:export )?PATH=.*(?:conda|env).*/bin"
    r"|.*\b(?:pip3?|conda|\w*mamba) install\b.*\s[\"']?(?:py)?torch(?![\w-])"
)
_SWITCHES_TORCH = re.compile(r"(?i)(?:with|use|enable|build)[_-]?(?:lib|py)?torch\b")
_STANDARD_VARIABLES = ("CMAKE_CXX_STANDARD", "CMAKE_CUDA_STANDARD")
_OLD_TORCH = "Torch 1.13 would give C++14 in place of C++17"
_SHARED = "the flag may have other uses than in torch's build"
_REFUSED = "today's torch refuses a standard below C++20"


def standards(job: Job, cuda: Toolkit) -> Iterator[Site]:
    """Commands that share an old standard are reported once, and each gains a setting of its own."""
    found: dict[tuple[Path | None, int], Site] = {}
    for site in _of_each_command(job, cuda):
        first = found.setdefault((site.path, site.offset), site)
        if _only_adds(first) and _only_adds(site):
            joined = list(dict.fromkeys([*first.edits, *site.edits]))
            found[site.path, site.offset] = (site if first.safe else first)._replace(edits=joined)
    return iter(found.values())


def _only_adds(site: Site) -> bool:
    return bool(site.edits) and all(edit.start == edit.end for edit in site.edits)


def _of_each_command(job: Job, cuda: Toolkit) -> Iterator[Site]:
    is_pinned = any(STANDARD.mark.search(file.text) for file in job.files.values())
    for command in compilers(job):
        sources = job.project.sources(compiled(job.project, command))
        has_kernels = _has_kernels(job, command)
        if command in job.against_torch and cuda.major < 12 and not _torch_package(job, command):
            if pins := _old_pins(command, _BELOW_17, has_kernels):  # this nvcc has no C++20
                yield _to_17(job, command, pins, f"the last torch for {cuda} refuses a standard below C++17")
        elif command in job.against_torch:
            pins = _old_pins(command, _BELOW_20, has_kernels)
            if pins or (not is_pinned and _lacks_pin(command)):
                yield _unless_another_torch_answers(job, command, _follow_torch(job, command, pins))
        elif cuda.major >= 13 and any(source.sees_header(legacy.is_thrust_header) for source in sources):
            if pins := _old_pins(command, _BELOW_17, has_kernels):
                yield _to_17(
                    job, command, pins, "the Thrust and CUB of CUDA 13 refuse a standard below C++17"
                )


def _unless_another_torch_answers(job: Job, command: Command, site: Site) -> Site:
    """The torch that Python finds where the question stands must be the one that is compiled against."""
    question = next((edit for edit in site.edits if "import torch" in edit.text), None)
    if not question:
        return site
    words = [text for other in job.commands for text in other.texts]
    if downloads_libtorch(job) or any(map(_IN_LIBTORCH.search, words)):
        message = f"{site.message}; the build names a libtorch of its own"
        return site._replace(safe=False, severity="warning", message=message)
    if any(map(_IN_AN_ENVIRONMENT.search, words)) or goes_to_another_python(question, job.files.values()):
        return site._replace(safe=False, message=f"{site.message}; the build names a Python of its own")
    earlier = [other.statement for other in takewhile(lambda other: other is not command, job.commands)]
    for statement in (*earlier, *(s for s in assignments(job) if s.start < command.statement.start)):
        is_below = statement.file.path == question.path and statement.start >= question.start
        if is_below and _CHOOSES_TORCH.match(statement.text):
            return site._replace(safe=False, message=f"{site.message}; the script chooses its Python later")
    return site


def _to_17(job: Job, command: Command, pins: list[Word], message: str) -> Site:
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
    return (finds_torch or command.program == cmake.COMPILER) and not _pins(command)


def _pins(command: Command) -> dict[Word, re.Match[str]]:
    """The words that name a standard, also as the second of two: `--std c++14`."""
    found = {}
    for previous, word in pairwise([command.head, *command.arguments]):
        if pin := _PIN.fullmatch(f"-std={word.text}" if previous.text in ("-std", "--std") else word.text):
            found[word] = pin
    return found


def _has_kernels(job: Job, command: Command) -> bool:
    """Those that need a new standard. Others keep theirs, since C++20 refuses some older code."""
    kernels = job.project.sources(path for path in compiled(job.project, command) if path.suffix == ".cu")
    return any(kernel.sees_header(flags.needs_new_standard) for kernel in kernels)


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


def _numbers(pins: Sequence[Word]) -> list[Word]:
    return list(filter(None, (pin.find(rf"(?:^|(?<=\+\+))(?:{_BELOW_20})$") for pin in pins)))


def _follow_torch(job: Job, command: Command, pins: list[Word]) -> Site:
    apart = [*apart_from_torch(job, also_dependents=True), *bound_to_an_old_standard(job)]
    package = _torch_package(job, command)
    has_other_uses = _have_other_uses(job, _numbers(pins), is_removed=package is not None)
    is_shared = has_other_uses or not _places(apart).isdisjoint(number.place for number in _numbers(pins))
    is_safe = True
    if command.program != cmake.COMPILER:
        fix = (
            _one_more_flag(job, command, pins)
            if is_shared or not pins
            else in_place_of(STANDARD, _numbers(pins))
        )
    elif not package and (optional := _optional_package_below(job, command)):
        fix = _for_one_target(job, command, optional, pins)
        if not fix:
            fix, is_safe = in_place_of(STANDARD, _numbers(pins)), False
    elif _builds_a_vendored_library(job) and (own := _for_one_target(job, command, package, pins)):
        fix = own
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
    if any(number.text == "17" and not _only_gets_raised(number, fix) for number in _numbers(pins)):
        site = site._replace(notice=_OLD_TORCH)
    if not pins and _may_have_unseen_pin(job, command):
        return site._replace(
            safe=False, severity="warning", message=f"{message}; another file may give it one"
        )
    if _also_compiles_for_others(job, command, apart) or _loops_over_a_plain_program(job, command):
        return site._replace(safe=False, message=f"{message}; the same line compiles a program without torch")
    if command.program != cmake.COMPILER and (doubt := _doubt(job, command, pins, is_shared)):
        return site._replace(safe=False, message=f"{message}; {doubt}")
    return site if is_safe else site._replace(safe=False, message=f"{message}; {_SHARED}")


def _also_compiles_for_others(job: Job, command: Command, apart: list[Command]) -> bool:
    """As a pattern rule does. No edit of it can give the new standard to torch's sources alone."""
    own = {path for other in job.against_torch for path in compiled(job.project, other)}
    return any(
        other.statement is command.statement
        and not own.issuperset(compiled(job.project, other))
        and not uses_torch(job.project, other)
        for other in apart
    )


def _loops_over_a_plain_program(job: Job, command: Command) -> bool:
    """All the turns of a loop read as one command, though each may make a program of its own."""
    statement = command.statement
    if command.program == cmake.COMPILER:
        if any("TORCH_LIBRARIES" in statement.file.text[b.start : b.end] for b in statement.blocks):
            return False  # every turn links torch
    loops = {s.variable for s in statement.file.statements if s.kind == "loop"}
    if not statement.blocks or not any(r.name in loops for w in statement.words for r in w.references):
        return False
    sources = job.project.sources(compiled(job.project, command))
    plain = (source for source in sources if not source.sees_header(legacy.is_torch_header))
    return any(source.has_word("main") for source in plain)


def _only_gets_raised(number: Word, fix: list[Edit]) -> bool:
    """Whether it stays as the value of CMake's variable, which an older torch then leaves alone."""
    is_edited = any(edit.start <= number.start < edit.end for edit in fix)
    return number.statement.variable in _STANDARD_VARIABLES and not is_edited


def _doubt(job: Job, command: Command, pins: list[Word], is_shared: bool) -> str:
    """About a command of Make or the shell."""
    if _has_a_switch_for_torch(command, pins):
        return "the same line serves a build without torch"
    if pins and not is_shared:
        passed = {word for before, word in pairwise(command.arguments) if before.text in flags.PASS_ON}
        is_for_the_host = all(pin in passed or pin.text.startswith("-Xcompiler") for pin in pins)
        return "nvcc needs a -std of its own" if is_for_the_host and _has_kernels(job, command) else ""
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


def _builds_a_vendored_library(job: Job) -> bool:
    """It may not compile by torch's standard, which it would inherit from CMake's variable."""
    vendored = [c.folder for c in job.commands if c.program == "project" and c.folder != job.folder]
    for command in job.commands:
        if command.program == "add_subdirectory" and command.arguments:
            folder = command.path(command.arguments[0])  # the file's own, if the whole name is computed
            if folder == command.folder or folder / "CMakeLists.txt" not in job.files:
                return True  # such as a submodule or a download that is not fetched yet
        elif command.head.text.lower() == "add_library" and command not in job.against_torch:
            if any(map(command.folder.is_relative_to, vendored)) and compiled(job.project, command):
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
    is_seen = any(other.statement is command.statement for other in compilers(job))
    return not is_seen and bool(compiled(job.project, target)) and not uses_torch(job.project, target)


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
    pins = [word for command in commands for word in _pins(command)]
    return {number.place for number in _numbers(pins)}


def _first_with_torch(job: Job, file: BuildFile) -> Statement:
    return min((c.statement for c in job.against_torch if c.statement.file is file), key=lambda s: s.start)


def _after_the_compiler(command: Command) -> int | None:
    """Where its statement can take a first option. None if the compiler's word cannot be told."""
    statement, head = command.statement, command.head
    if head.statement.variable and not _IS_COMPLETE.fullmatch(head.statement.words[-1].text):
        return None  # the option's value may come next, as after `nvcc -c -o`
    for word in statement.words:
        if head.statement is statement:
            is_compiler = word.start <= head.start < word.end
        else:
            is_compiler = bool(word.variable) and word.variable == head.statement.variable
        if is_compiler:
            is_quoted = statement.file.text.count('"', statement.start, word.end) % 2
            return word.end + is_quoted
    return None


def _one_more_flag(job: Job, command: Command, pins: list[Word]) -> list[Edit]:
    """The last standard counts. So it follows an old one, and otherwise yields to any that a run gives."""
    statement, file = command.statement, command.statement.file
    at = statement.end if pins else _after_the_compiler(command) or statement.end
    dialect = "gnu" if _needs_gnu(job, command, pins) else "c"
    flag = Edit(at, at, f" -std={dialect}++{value(STANDARD.variable, file)}", file.path)
    return [*defined_for(STANDARD, _first_with_torch(job, file)), flag]


def _needs_gnu(job: Job, command: Command, pins: list[Word]) -> bool:
    """GCC's default dialect has words that its strict one lacks. nvcc knows only the strict one's name."""
    if "nvcc" in command.program or (pins and not any("gnu++" in pin.text for pin in pins)):
        return False
    alike = (other for other in compilers(job) if other.statement is command.statement)
    sources = job.project.sources(path for other in alike for path in compiled(job.project, other))
    return any(source.has_word(word) for source in sources for word in _GNU_WORDS)


def _first_cmake_pin(job: Job, statement: Statement) -> list[Edit]:
    first = _first_with_torch(job, statement.file)
    return [edits.insert_above(first, *definition(STANDARD, first), *_raising(job, "CMAKE_CXX_STANDARD"))]


def _raising(job: Job, variable: str) -> list[str]:
    """The lines that give CMake's variable torch's standard, unless it holds a newer one."""
    test = f"NOT {variable} GREATER {STANDARD.variable}"
    if any("STANDARD 98" in file.text for file in job.files.values()):
        test += f" OR {variable} EQUAL 98"
    return [f"if({test})", f"  set({variable} ${{{STANDARD.variable}}})", "endif()"]


def _is_required(job: Job, package: Statement) -> bool:
    """Whether there is no build without torch."""
    is_tested = any(
        "torch_found" in file.text.lower() or "TARGET torch" in file.text for file in job.files.values()
    )
    return not package.conditions and ("REQUIRED" in package.text or not is_tested)


def _for_one_target(job: Job, target: Command, package: Statement | None, pins: list[Word]) -> list[Edit]:
    """Leaves CMake's variables to other builds. A feature yields to a newer standard, unlike a property."""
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
    is_compiled = {"INTERFACE", "IMPORTED", "ALIAS"}.isdisjoint(word.text for word in statement.words)
    if is_compiled and all(pin.statement.variable in _STANDARD_VARIABLES for pin in pins):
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
    if _finds_torch_its_own_way(job):
        return None
    for command in job.commands:
        if command.statement is target.statement:
            break
        is_seen = target.folder.is_relative_to(command.folder)
        if _finds_torch(command) and is_seen:
            return None if _is_in_a_function(command.statement) else command.statement
    return None


def _optional_package_below(job: Job, target: Command) -> Statement | None:
    """A later `find_package(Torch)` of its file, which a build of the target may skip."""
    own = target.statement
    if _finds_torch_its_own_way(job):
        return None
    for command in job.commands:
        package = command.statement
        if _finds_torch(command) and package.file is own.file and package.start > own.start:
            is_optional = not _is_required(job, package)
            return package if is_optional and not _is_in_a_function(package) else None
    return None


def _finds_torch(command: Command) -> bool:
    return (command.program, command.texts[:1]) == ("find_package", ["Torch"])


def _finds_torch_its_own_way(job: Job) -> bool:
    return any(path.name == "FindTorch.cmake" for path in job.project.files("build"))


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
        if statement.variable in _STANDARD_VARIABLES:
            if statement in earlier and pin.text.endswith("17"):  # which torch 1.13 must not lower
                continue
            if statement not in earlier or not any(statement.end <= at < package.start for at in readings):
                removed.append(statement)
        elif statement in earlier and statement.variable and pin.written.isdecimal():
            if len(job.files) > 1 or any(at > package.start for at in readings):
                numbers_ahead.append(pin)
        elif statement in earlier:
            if gone := _removal(job, [pin]):
                changes.update(gone)
            else:
                numbers_ahead += _numbers([pin])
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


def _removal(job: Job, doomed: list[Word]) -> dict[Word, str]:
    """With the options that would otherwise take the next flag. Empty unless all can go cleanly."""
    if any(quote in word.written for word in doomed for quote in "\"'"):
        return {}
    found = dict.fromkeys(doomed, "")
    for option, word in (pair for command in compilers(job) for pair in pairwise(command.arguments)):
        if word in doomed and option.text.removeprefix("SHELL:") in _TAKE_A_VALUE:
            if option.text.startswith("SHELL:") or not _is_whole_value(word, option):
                return {}
            found[option] = ""
    return found


def _is_whole_value(word: Word, option: Word) -> bool:
    """Whether it is written beside its option, and is not the first of several in quotes."""
    text = word.statement.file.text
    opening = text[word.start - 1]
    return word.statement is option.statement and (opening not in "\"'" or text[word.end] == opening)


def _package_lines(job: Job, package: Statement) -> list[str]:
    kernels = [target for target in job.against_torch if _has_kernels(job, target)]
    parts = [
        [f"get_target_property({STANDARD.variable} torch CXX_STANDARD)"],
        _raising(job, "CMAKE_CXX_STANDARD"),
    ]
    if kernels:
        parts.append(_raising(job, "CMAKE_CUDA_STANDARD"))
    if any(target.head.text.lower().startswith("cuda_") for target in kernels):
        parts.append(["list(APPEND CUDA_NVCC_FLAGS -std=c++${CMAKE_CUDA_STANDARD})"])
    lines = [line for part in parts if part[0] not in package.file.text[package.end :] for line in part]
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
        # The package's targets bring the flag, but only to those that link them.
        is_brought = package and _is_required(job, package) and not _serves_a_helper(job, forced)
        if is_brought and (gone := _removal(job, forced)):
            fix = edits.rewrite(job.files.values(), gone)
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
        yield _unless_another_torch_answers(job, command, site)


def _serves_a_helper(job: Job, forced: list[Word]) -> bool:
    """Whether a target without torch's headers takes its ABI from these words too."""
    places = {word.place for word in forced}
    helpers = (c for c in compilers(job) if c not in job.against_torch and compiled(job.project, c))
    return any(word.place in places for helper in helpers for word in _forced_abi(helper))


def _forced_abi(command: Command) -> list[Word]:
    mend = flags.mend_abi(command.texts)
    return [command.arguments[index] for index in mend.changes] if mend else []


def _zeros(forced: Sequence[Word]) -> list[Word]:
    return list(filter(None, (word.find(r"(?:^|(?<=ABI=))0$") for word in forced)))
