"""Finds the `.cu` file behind each prebuilt object, and the nvcc flags that still matter."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from thc2aten.fixers.ffi import plain_run
from thc2aten.fixers.ffi.draft import Blocked
from thc2aten.fixers.ffi.script import FfiScript, Named
from thc2aten.project import Project, Source
from thc2aten.project.builds import jobs
from thc2aten.project.file_patterns import may_fit, name_fits
from thc2aten.syntax.build.model import UNKNOWN, Command, Word
from thc2aten.syntax.cpp import words_of

_OBJECT = re.compile(r"(?:[._]cu)?\.(?:o|obj|so|a|lib)$")
_GIVEN = re.compile(r"\.o$|\0")  # an argument that may be an object
_KEPT_FLAG = re.compile(
    r"--?(?:use_fast_math|fmad|ftz|prec-|maxrregcount|expt-|extended-lambda|default-stream)"
)
_NUMERIC_FLAG = re.compile(r"--?(?:use_fast_math|fmad|ftz|prec-)")
_LINKS_ON_DEVICE = re.compile(r"--?(?:dc|dlink|device-c|device-link|rdc|relocatable-device-code)(?:=true)?")
# Options that reach the preprocessor in a spelling that the port does not carry over.
_UNPORTED_FLAG = re.compile(
    r"--?(?:include|pre-include|define-macro|undefine-macro|options-file|optf)(?:=.*)?|-.*[,= ]-[DU]\w.*"
)
_VALUE_APART = re.compile(r"-[DUI]|--?(?:fmad|ftz|prec-\w+|maxrregcount|default-stream)")
# The build now finds these headers itself, and those of an old installation would shadow them.
_SUPPLIED_HEADERS = re.compile(r"(?i)cuda|torch|python|conda|/THC?\b|^/usr(?:/local)?/include/?$")
_IN_TOOLKIT = ("cub", "thrust")
_HALF_SWITCHES = ("HALF_OPERATORS", "HALF_CONVERSIONS", "HALF2_OPERATORS")


class Kernel(NamedTuple):
    object: Named  # its paths are the kernel's sources
    commands: list[Command]


def kernels(script: FfiScript) -> list[Kernel]:
    """One for each string of `extra_objects` that is compiled from a `.cu` file of the project."""
    project = script.source.project
    compiles = [command for command in jobs.commands(project) if "nvcc" in command.program]
    found = []
    for node, text in script.strings("extra_objects"):
        if _OBJECT.search(text):
            place = script.place(node, text)
            commands = [command for command in compiles if place in jobs.outputs(command)]
            paths = [path for c in commands[:1] for path in jobs.compiled(project, c) if path.suffix == ".cu"]
            paths = paths or _by_name(script, place, compiles)
            commands += [c for c in compiles if c not in commands and _compiles(c, paths, script)]
            if paths:
                found.append(Kernel(Named(node, text, paths), commands))
    return found


def _named(command: Command) -> list[Path]:
    return [command.path(word) for word in command.arguments if word.text.endswith(".cu")]


def _by_name(script: FfiScript, place: Path, compiles: Sequence[Command]) -> list[Path]:
    """The kernels that an object is named for, where no command is seen to make it."""
    stem = _OBJECT.sub("", place.name)
    if "*" in stem:
        return sorted(place.parent.glob(stem + ".cu"))
    makers = (c for c in compiles if any(output.name == place.name for output in jobs.outputs(c)))
    for name in (*(path.name for c in makers for path in _named(c)), f"{stem}.cu", f"{stem}_kernel.cu"):
        if script.source.project.holds(place.with_name(name)):
            return [place.with_name(name)]
        if found := script.only_file_ending(name):
            return found
    return []


def _compiles(command: Command, paths: Sequence[Path], script: FfiScript) -> bool:
    def is_ours(named: Path) -> bool:
        is_lost = not named.exists() and command.statement.file.path.is_relative_to(script.folder)
        return any(may_fit(path, named) or (is_lost and named.name == path.name) for path in paths)

    return bool(_named(command)) and "-c" in command.texts and all(map(is_ours, _named(command)))


def uncompiled(kernel: Kernel) -> list[Path]:
    """The files that a pattern of objects would name as sources, though the build passes them over."""
    if "*" not in kernel.object.text or not kernel.commands:
        return []
    compiled = [named.name for command in kernel.commands for named in _named(command)]
    return [path for path in kernel.object.paths if not any(name_fits(path.name, n) for n in compiled)]


def built_elsewhere(script: FfiScript) -> list[Path]:
    """The kernels that reach the script in a library, or as objects on its command line."""
    project = script.source.project
    names = {Path(text).name for _, text in script.strings("extra_objects")}
    names |= {f"lib{text}.{suffix}" for _, text in script.strings("libraries") for suffix in ("a", "so")}
    found: list[Path] = []
    for job in jobs.jobs(project):
        for command in job.commands:
            is_linked = any(p.name in names and p.name.startswith("lib") for p in jobs.outputs(command))
            is_given = jobs.python_script(command) == script.path and any(
                map(_GIVEN.search, command.texts[1:])
            )
            if is_linked or is_given:
                steps = [command] if jobs.is_compiler(command) else job.commands
                found += (path for step in steps for path in jobs.compiled(project, step))
    return [path for path in dict.fromkeys(found) if path.suffix == ".cu"]


def _joined(words: Sequence[Word]) -> Iterator[Word]:
    """The words, with each option that matters joined to its value."""
    remaining = iter(words)
    for word in remaining:
        if word.text == "-isystem":
            word = word._replace(text="-I")
        if _VALUE_APART.fullmatch(word.text) and (value := next(remaining, None)):
            joint = "" if word.text in ("-D", "-U", "-I") else "="
            word = value._replace(text=word.text + joint + value.text)
        yield word


def _finds_nothing_more(folder: Path, sources: Sequence[Source]) -> bool:
    """Whether an include folder only repeats the search that a quoted include starts with."""
    angled = (include.header for source in sources for include in source.code.includes if not include.quoted)
    is_home = all(source.path.parent == folder for source in sources)
    return is_home and not any((folder / header).exists() for header in angled)


def _names_a_library(folder: Word, sources: Sequence[Source]) -> bool:
    """Whether an include folder is named for a library from outside, as `$EIGEN_DIR` for `<Eigen/Dense>`."""
    libraries = {
        include.header.partition("/")[0]
        for source in sources
        for include in source.code.includes
        if re.match(r"\w+/", include.header)
        and not _SUPPLIED_HEADERS.search("/" + include.header)
        and not source.project.includes.resolve(source.path, include.header, include.quoted)
    }
    return any(
        folder.find(rf"(?i)(?:(?<![a-z])|(?<=-I)){name}(?![a-z])")
        for name in libraries.difference(_IN_TOOLKIT)
    )


def changes_results(flag: str, words: set[str]) -> bool:
    return bool(_NUMERIC_FLAG.match(flag)) or (flag[:2] in ("-D", "-U") and flag[2:].split("=")[0] in words)


def may_give_flags(code: str) -> bool:
    """By words alone: whether the text of a build file may hold, or bring in, a flag that the port keeps."""
    patterns = (_KEPT_FLAG, _LINKS_ON_DEVICE, _UNPORTED_FLAG, _VALUE_APART)
    words = re.split(r"""[\s"']+""", code)
    return "$" in code or "`" in code or any(each.match(word) for each in patterns for word in words)


def words_reaching(project: Project, units: Sequence[Path]) -> set[str]:
    """The words of some kernels, and of the project's headers that they include."""
    paths = [each for path in units for each in (path, *project.includes.below(path))]
    return _words_in(project.sources(paths))


def _words_in(sources: Iterable[Source]) -> set[str]:
    """The words of the code, in whichever branch, and of the headers' names."""
    found: set[str] = set()
    for source in sources:
        found.update(source.code.written_words, *(words_of(each.header) for each in source.code.includes))
    return found


def hidden_macros(script: FfiScript, found: Sequence[Kernel]) -> list[str]:
    """`define_macros` reached only the C files, and would now reach the kernels too."""
    words = words_reaching(script.source.project, [path for kernel in found for path in kernel.object.paths])
    commands = (command for kernel in found for command in kernel.commands)
    given = {word.text.partition("=")[0] for command in commands for word in _joined(command.arguments)}
    return [f"-U{m.text}" for m in script.macros if m.text in words and f"-D{m.text}" not in given]


def _check_agreement(found: Sequence[Kernel], project: Project) -> None:
    """An extension has one list of flags, where each kernel had a command of its own."""
    given = {
        command.statement: {word.text for word in _joined(command.arguments)}
        for kernel in found
        for command in kernel.commands
    }
    everywhere = set().union(*given.values())
    for kernel in found:
        words = words_reaching(project, kernel.object.paths)
        for statement in (command.statement for command in kernel.commands):
            for flag in sorted(everywhere - given[statement]):
                if changes_results(flag, words):
                    message = (
                        f"another command compiles a kernel of this extension with {flag}; make them agree"
                    )
                    raise Blocked(statement.file.path, statement.start, message)


def _check_one_way(kernel: Kernel, project: Project) -> None:
    """Branches, loops and callers may each make the object from another source, or with another value."""
    matters = partial(changes_results, words=words_reaching(project, kernel.object.paths))
    values: dict[str, str] = {}
    for command in kernel.commands:
        others = [p for p in jobs.compiled(project, command) if p.suffix == ".cu"]
        if others and set(others).isdisjoint(kernel.object.paths):
            message = f"this makes the object from {others[0].name}, and another command does not; keep one"
            raise Blocked(command.statement.file.path, command.statement.start, message)
        plain_run.check_unfollowed(project, command, matters)
        for word in _joined(command.arguments):
            if matters(word.text) and plain_run.is_passed(project, word, command):
                if values.setdefault(word.text.partition("=")[0], word.text) != word.text:
                    raise plain_run.unknown(word)


def flags(found: Sequence[Kernel], sources: Sequence[Source]) -> Iterator[str | Path]:
    """The flags that the kernels keep. A path is an include folder."""
    words = _words_in(sources)
    project = sources[0].project
    _check_agreement(found, project)
    for kernel in found:
        _check_one_way(kernel, project)
    for command in (command for kernel in found for command in kernel.commands):
        for word in _joined(command.arguments):
            flag = word.text
            if _LINKS_ON_DEVICE.fullmatch(flag):
                statement = command.statement
                raise Blocked(statement.file.path, statement.start, "device linking has no automatic port")
            if _UNPORTED_FLAG.fullmatch(flag):
                message = f"{word.written} has no automatic port; give each macro as a plain -D"
                raise Blocked(word.statement.file.path, word.start, message)
            if flag.startswith("-I") and UNKNOWN in flag and _names_a_library(word, sources):
                raise plain_run.unknown(word)
            if flag.startswith("-I") and UNKNOWN not in flag:
                folder = command.path(word._replace(text=flag[2:]))
                is_ours = folder.is_dir() and folder.is_relative_to(project.root)
                if is_ours and not _finds_nothing_more(folder, sources):
                    yield folder
                elif flag.startswith("-I/") and not folder.is_relative_to(project.root):
                    if not _SUPPLIED_HEADERS.search(flag[2:]):
                        yield flag
            elif (
                _KEPT_FLAG.match(flag)
                or flag == "-DNDEBUG"
                or (flag[:2] in ("-D", "-U") and flag[2:].split("=")[0] in words)
            ) and plain_run.is_passed(project, word, command):
                yield flag
    if {"__half", "__half2", "cuda_fp16"} & words:  # torch turns these operators off
        yield from (f"-U__CUDA_NO_{switch}__" for switch in _HALF_SWITCHES)
