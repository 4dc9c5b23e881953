"""Follows a CMake project to its commands. Each target reads as one compiler command."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from thc2aten.syntax.build.limits import Budget
from thc2aten.syntax.build.model import UNKNOWN, Block, BuildFile, Command, Loader, Statement, Word, resolve
from thc2aten.syntax.build.variables import Given, Variables

COMPILER = "cmake-target"  # the program of such a command
ARCHITECTURE = "--cmake-architecture="  # starts each entry of its CUDA_ARCHITECTURES
SELECTS_ARCHITECTURES = "cuda_select_nvcc_arch_flags"  # FindCUDA's, which takes a list like torch's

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
_UNLESS_ADDED = re.compile(r"(?i)\s*NOT\s+TARGET\s+[^\s()]+\s*")


def commands(file: BuildFile, given: Given, load: Loader, budget: Budget) -> list[Command]:
    project = _Project(file.path.parent, load, budget)
    flag_variables = dict.fromkeys(filter(_FLAG_VARIABLE.fullmatch, given))
    project.add(file, _Directory(file.path.parent, Variables(given, budget), [], flag_variables))
    return [*project.commands, *project.targets.values()]


def selected_architectures(command: Command) -> list[Word]:
    """The list that FindCUDA is given. Empty if it has an entry such as `5.2(5.0)`, which is not one word."""
    is_plain = command.program == SELECTS_ARCHITECTURES and command.statement.text.count("(") == 1
    return command.arguments[1:] if is_plain else []


_TargetKey = tuple[str, Statement, "_Directory"]
_Branches = frozenset[tuple[BuildFile, Block]]


@dataclass(eq=False)
class _Directory:
    folder: Path
    variables: Variables
    flags: list[Word]  # of `add_definitions` and the like
    flag_variables: dict[str, None]  # the names of those that are set, in order
    branches: _Branches = frozenset()  # those that lead to it
    last_setting: int = 0  # the number of the last command that may change what a subdirectory inherits
    targets: dict[_TargetKey, None] = field(default_factory=dict)
    versions: dict[BuildFile, int] = field(default_factory=dict)  # of the variables, at each file's reading

    def inner(self, folder: Path, branches: _Branches) -> "_Directory":
        self.variables.budget.spend(len(self.flags) + len(self.flag_variables))
        inherited = self.variables.inner({}), list(self.flags), dict(self.flag_variables)
        return _Directory(folder, *inherited, branches, self.last_setting)


class _Project:
    def __init__(self, top: Path, load: Loader, budget: Budget) -> None:
        self.top, self.load, self.budget = top, load, budget
        self.commands: list[Command] = []
        self.targets: dict[_TargetKey, Command] = {}
        self._by_name: dict[str, dict[_TargetKey, None]] = {}
        self._open: set[BuildFile] = set()
        self._added: set[tuple[BuildFile, int]] = set()  # each subdirectory, with what it inherited
        self._added_under: dict[BuildFile, set[_Branches]] = {}

    def add(self, file: BuildFile, directory: _Directory) -> None:
        """Flags count for all the targets of a directory, wherever they are set."""
        self._run(file, directory)
        named = (directory.variables.get(name) or [] for name in directory.flag_variables)
        shared = [*(word for words in named for word in words), *directory.flags]
        for key in directory.targets:
            if (target := self.targets[key]).folder == directory.folder:
                self.budget.spend(len(shared))
                target.arguments[:0] = shared

    def _run(self, file: BuildFile, directory: _Directory) -> None:
        if file in self._open or directory.versions.get(file) == directory.variables.version:
            return
        self._open.add(file)
        directory.versions[file] = directory.variables.version
        with self.budget.nested():
            for statement in file.statements:
                self._run_statement(statement, directory)
        self._open.remove(file)

    def _run_statement(self, statement: Statement, directory: _Directory) -> None:
        if any(word.references for word in statement.words):
            self._set_folders(statement, directory)
        if statement.variable:
            _assign(statement, directory)
            directory.last_setting = len(self.commands) + 1
            self.commands.append(
                Command(statement, Word(statement, 0, 0, "set"), "set", [], directory.folder)
            )
            return
        name, *words = directory.variables.expand(statement.words)
        command = Command(statement, name, name.text.lower(), words, directory.folder)
        self.commands.append(command)
        if command.program != "add_subdirectory":
            directory.last_setting = len(self.commands)
        if words:
            self._follow(command, directory)
            self.commands += _custom_commands(command)
            self._configure(command, directory)

    def _set_folders(self, statement: Statement, directory: _Directory) -> None:
        folders = {
            "CMAKE_SOURCE_DIR": self.top,
            "PROJECT_SOURCE_DIR": self.top,
            "CMAKE_CURRENT_SOURCE_DIR": directory.folder,
            "CMAKE_CURRENT_LIST_DIR": statement.file.path.parent,
        }
        for name, path in folders.items():
            directory.variables.bind(name, [Word(statement, 0, 0, bytes(path).decode("latin-1"))])

    def _follow(self, command: Command, directory: _Directory) -> None:
        first = command.arguments[0]
        if command.program == "add_subdirectory":
            if file := self.load(command.path(first) / "CMakeLists.txt", "cmake"):
                self._add_subdirectory(file, command.statement, directory)
        elif command.program == "include":
            modules = directory.variables.get("CMAKE_MODULE_PATH") or []
            self.budget.spend(len(modules))
            paths = [command.path(first), *(command.path(word) / f"{first.text}.cmake" for word in modules)]
            outer = directory.branches
            directory.branches = outer | _branches(command.statement)
            for path in paths:
                if file := self.load(path, "cmake"):
                    self._run(file, directory)
            directory.branches = outer

    def _add_subdirectory(self, file: BuildFile, statement: Statement, parent: _Directory) -> None:
        """It is followed again for each parent that may hand it other settings."""
        is_guarded = any(map(_UNLESS_ADDED.fullmatch, statement.conditions))
        branches = parent.branches | _branches(statement)
        earlier = self._added_under.setdefault(file, set())
        self.budget.spend(len(branches) + len(earlier))
        is_kept_out = is_guarded and any(each <= branches for each in earlier)
        if not is_kept_out and (file, parent.last_setting) not in self._added:
            self._added.add((file, parent.last_setting))
            earlier.add(branches)
            self.add(file, parent.inner(file.path.parent, branches))

    def _configure(self, command: Command, directory: _Directory) -> None:
        program, first, variables = command.program, command.arguments[0], directory.variables
        if program == "project":
            variables.replace("PROJECT_NAME", [first])
        elif program == "get_target_property":
            variables.replace(first.text, [first._replace(text=f"{UNKNOWN}{{{first.text}}}")])
        elif program == "aux_source_directory":
            variables.replace(command.texts[-1], [first._replace(text=f"{first.text}/*.c*")])
        elif _TARGET.fullmatch(program):
            self._add_target(command, directory)
        elif program in _COMMANDS and not program.startswith("target_"):
            directory.flags += _flags(_COMMANDS[program], command.arguments)
        elif flags := list(_own_flags(command)):
            self._give(flags, [first.text] if program in _COMMANDS else command.texts)

    def _add_target(self, command: Command, directory: _Directory) -> None:
        name, *words = command.arguments
        words += _flags(_PROPERTIES["OUTPUT_NAME"], [name])
        for variable, prefix in _PROPERTIES.items():
            words += _flags(prefix, directory.variables.get(f"CMAKE_{variable}") or [])
        self.budget.spend(len(words))
        key = name.text, command.statement, directory
        self.targets[key] = command._replace(program=COMPILER, arguments=words)
        self._by_name.setdefault(name.text, {})[key] = directory.targets[key] = None

    def _give(self, flags: list[Word], names: Sequence[str]) -> None:
        for name in set(names):
            for key in self._by_name.get(name, ()):
                self.budget.spend(len(flags))
                self.targets[key].arguments.extend(flags)


def _branches(statement: Statement) -> _Branches:
    """The blocks around a statement, but for `if(NOT TARGET x)`, which fails only where x was added."""
    blocks = (block for block in statement.blocks if not _UNLESS_ADDED.fullmatch(block.condition))
    return frozenset((statement.file, block) for block in blocks)


def _assign(statement: Statement, directory: _Directory) -> None:
    name, variables = statement.variable, directory.variables
    variables.assign(statement)
    if _FLAG_VARIABLE.fullmatch(name):
        directory.flag_variables[name] = None
    if "GLOB_RECURSE" in statement.text:
        patterns = variables.get(name) or []
        variables.budget.spend(len(patterns))
        variables.replace(name, [word._replace(text=_recursive(word.text)) for word in patterns])


def _recursive(pattern: str) -> str:
    folder, slash, name = pattern.rpartition("/")
    if "*" not in name or folder.endswith("**"):
        return pattern
    return f"{folder}{slash}**/{name}"


def _custom_commands(command: Command) -> Iterator[Command]:
    """What follows each `COMMAND` of `execute_process`, `add_custom_command` and the like."""
    if "COMMAND" not in command.texts:
        return
    given = command.value_of("WORKING_DIRECTORY")
    folder = resolve(given, command.folder) if given else command.folder
    for keyword, words in _sections(command):
        if keyword == "COMMAND":
            yield from Command.of(command.statement, words, folder)


def _sections(command: Command) -> Iterator[tuple[str, list[Word]]]:
    """Each keyword among the arguments, with the words up to the next."""
    words = command.arguments
    keywords = [index for index, word in enumerate(words) if _KEYWORD.fullmatch(word.text)]
    for start, end in pairwise([*keywords, len(words)]):
        yield words[start].text, words[start + 1 : end]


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
        for keyword, words in _sections(command):
            if keyword in _PROPERTIES:
                yield from _flags(_PROPERTIES[keyword], words)


def _flags(prefix: str, words: Iterable[Word]) -> Iterator[Word]:
    for word in words:
        inner = re.sub(r"^\$<\$<.*?>:", "", word.text)  # $<$<COMPILE_LANGUAGE:CUDA>:flag>
        text = inner.rstrip(">")
        start, end = word.start + len(word.text) - len(inner), word.end - len(inner) + len(text)
        if not _KEYWORD.fullmatch(text):
            yield word._replace(start=start, end=end, text=text if text.startswith("-") else prefix + text)
