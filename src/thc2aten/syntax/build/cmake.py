"""CMake. Each target reads as the one compiler command that would build it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise, takewhile
from pathlib import Path

from thc2aten.syntax.build.model import (
    UNKNOWN,
    BuildFile,
    Command,
    Loader,
    Statement,
    Variables,
    Word,
    resolve,
)

COMPILER = "cmake-target"  # the program of such a command
ARCHITECTURE = "--cmake-architecture="  # starts each entry of its CUDA_ARCHITECTURES

_TARGET = re.compile(
    r"(?:cuda_|python3?_)?add_(?:library|executable)|(?:pybind11|nanobind)_add_module|cuda_compile"
)
_FLAG_VARIABLE = re.compile(r"CMAKE_(?:CXX|CUDA|\w+_LINKER)_FLAGS\w*|CUDA_NVCC_FLAGS\w*")
# What goes in front of a command's or a property's value, to spell it as a flag.
_COMMANDS = {
    "add_definitions": "",
    "add_compile_options": "",
    "add_compile_definitions": "-D",
    "link_libraries": "-l",
    "target_sources": "",
    "target_compile_options": "",
    "target_compile_definitions": "-D",
    "target_link_options": "",
    "target_link_libraries": "-l",
}
_PROPERTIES = {
    "COMPILE_FLAGS": "",
    "COMPILE_OPTIONS": "",
    "LINK_FLAGS": "",
    "COMPILE_DEFINITIONS": "-D",
    "CUDA_ARCHITECTURES": ARCHITECTURE,
    "CUDA_STANDARD": "--cuda-std=c++",
    "CXX_STANDARD": "-std=c++",
    "OUTPUT_NAME": "--output-name=",
}
_KEYWORD = re.compile(r"[A-Z_]{4,}")


def commands(file: BuildFile, given: Mapping[str, list[Word]], load: Loader) -> Iterator[Command]:
    project = _Project(file.path.parent, load)
    yield from project.directory(file, Variables(given), [])
    yield from project.targets.values()


class _Project:
    def __init__(self, top: Path, load: Loader) -> None:
        self.top, self.load = top, load
        self.targets: dict[tuple[str, Statement], Command] = {}
        self._open: list[Path] = []

    def directory(self, file: BuildFile, variables: Variables, flags: list[Word]) -> Iterator[Command]:
        """Flags count for all the targets of a directory, wherever they are set."""
        folder = file.path.parent
        yield from self._run(file, folder, variables, flags)
        named = (words for name, words in variables.values.items() if _FLAG_VARIABLE.fullmatch(name))
        shared = [*(word for words in named for word in words), *flags]
        for target in self.targets.values():
            if target.folder == folder:
                target.arguments[:0] = shared

    def _run(
        self, file: BuildFile, folder: Path, variables: Variables, flags: list[Word]
    ) -> Iterator[Command]:
        if file.path in self._open:
            return
        self._open.append(file.path)
        for statement in file.statements:
            self._set_folders(statement, folder, variables)
            if statement.variable:
                _assign(statement, variables)
                yield Command(statement, Word(statement, 0, 0, "set"), "set", [], folder)
                continue
            name, *words = variables.expand(statement.words)
            command = Command(statement, name, name.text.lower(), words, folder)
            yield command
            if words:
                yield from self._follow(command, variables, flags)
                self._configure(command, variables, flags)
        self._open.pop()

    def _set_folders(self, statement: Statement, folder: Path, variables: Variables) -> None:
        folders = {
            "CMAKE_SOURCE_DIR": self.top,
            "PROJECT_SOURCE_DIR": self.top,
            "CMAKE_CURRENT_SOURCE_DIR": folder,
            "CMAKE_CURRENT_LIST_DIR": statement.file.path.parent,
        }
        for name, path in folders.items():
            variables.values[name] = [Word(statement, 0, 0, bytes(path).decode("latin-1"))]

    def _follow(self, command: Command, variables: Variables, flags: list[Word]) -> Iterator[Command]:
        first = command.arguments[0]
        if command.program == "add_subdirectory":
            if file := self.load(command.path(first) / "CMakeLists.txt", "cmake"):
                yield from self.directory(file, Variables(variables.values), list(flags))
        elif command.program == "include":
            modules = variables.values.get("CMAKE_MODULE_PATH", [])
            paths = [command.path(first), *(command.path(word) / f"{first.text}.cmake" for word in modules)]
            for file in filter(None, (self.load(path, "cmake") for path in paths)):
                yield from self._run(file, command.folder, variables, flags)
        given = command.value_of("WORKING_DIRECTORY")
        for index in (index for index, text in enumerate(command.texts) if text == "COMMAND"):
            words = takewhile(lambda word: not _KEYWORD.fullmatch(word.text), command.arguments[index + 1 :])
            yield from Command.of(
                command.statement, list(words), resolve(given, command.folder) if given else command.folder
            )

    def _configure(self, command: Command, variables: Variables, flags: list[Word]) -> None:
        program, first = command.program, command.arguments[0]
        if program == "project":
            variables.values["PROJECT_NAME"] = [first]
        elif program == "get_target_property":
            variables.values[first.text] = [first._replace(text=f"{UNKNOWN}{{{first.text}}}")]
        elif program == "aux_source_directory":
            variables.values[command.texts[-1]] = [first._replace(text=f"{first.text}/*.c*")]
        elif _TARGET.fullmatch(program):
            words = [*command.arguments[1:], *_flags(_PROPERTIES["OUTPUT_NAME"], [first])]
            for name, prefix in _PROPERTIES.items():
                words += _flags(prefix, variables.values.get(f"CMAKE_{name}", []))
            self.targets[first.text, command.statement] = command._replace(program=COMPILER, arguments=words)
        elif program in _COMMANDS and not program.startswith("target_"):
            flags += _flags(_COMMANDS[program], command.arguments)
        else:
            names = command.texts[:1] if program in _COMMANDS else command.texts
            for (name, _), target in self.targets.items():
                target.arguments.extend(_own_flags(command) if name in names else ())


def _assign(statement: Statement, variables: Variables) -> None:
    variables.assign(statement)
    if "GLOB_RECURSE" in statement.text:
        patterns = variables.values[statement.variable]
        variables.values[statement.variable] = [
            word._replace(text=re.sub(r"(?=[^/*]*\*[^/]*$)(?<![^/])", "**/", word.text)) for word in patterns
        ]


def _own_flags(command: Command) -> Iterator[Word]:
    if command.program in _COMMANDS:
        yield from _flags(_COMMANDS[command.program], command.arguments[1:])
    elif command.program == "target_compile_features":
        # An older one pins nothing: it is the least that the target needs.
        for word in command.arguments:
            language, _, number = word.text.partition("_std_")
            if language in ("cxx", "cuda") and number.startswith(("2", UNKNOWN)):
                yield word._replace(text=_PROPERTIES[f"{language.upper()}_STANDARD"] + number)
    elif command.program in ("set_target_properties", "set_property"):
        names = [index for index, text in enumerate(command.texts) if _KEYWORD.fullmatch(text)]
        for start, end in pairwise([*names, len(command.arguments)]):
            if (prefix := _PROPERTIES.get(command.texts[start])) is not None:
                yield from _flags(prefix, command.arguments[start + 1 : end])


def _flags(prefix: str, words: Iterable[Word]) -> Iterator[Word]:
    for word in words:
        inner = re.sub(r"^\$<\$<.*?>:", "", word.text)  # $<$<COMPILE_LANGUAGE:CUDA>:flag>
        text = inner.rstrip(">")
        start, end = word.start + len(word.text) - len(inner), word.end - len(inner) + len(text)
        if not _KEYWORD.fullmatch(text):
            yield word._replace(start=start, end=end, text=text if text.startswith("-") else prefix + text)
