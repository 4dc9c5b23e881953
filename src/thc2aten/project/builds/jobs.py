"""The ways that a project's Makefiles, CMake files and shell scripts can be run, and which are torch's."""

import glob
import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from thc2aten.project.builds import builders, following, inventory, linking, programs
from thc2aten.project.builds.following import Invocation, Trail
from thc2aten.project.files.text import MAKEFILES, SHELL_SUFFIXES, TRANSLATION_UNITS
from thc2aten.project.known import legacy
from thc2aten.project.project import Project, Source
from thc2aten.syntax.build import cmake
from thc2aten.syntax.build.comments import without_comments
from thc2aten.syntax.build.model import BuildFile, Command, Language, Statement, as_pattern, resolve

LUA_TORCH = re.compile(r"(?i)\blua|add_torch_")  # Lua's Torch had headers of the same names
_TORCH_FLAG = re.compile(r"-l\0\{TORCH_LIBRARIES|-DTORCH_(?:EXTENSION_NAME|API_INCLUDE)")
_LOCAL_PACKAGE = re.compile(r"(?!.*(?::|\.(?:txt|whl|gz|zip)$))(?:\.|[^-].*/).*")
_EDITABLE = ("-e", "--editable")
_RUN_FROM_ABOVE = ("scripts", "script", "tools", "bin")  # the folders of such scripts
_SOURCE_ENDINGS = (*TRANSLATION_UNITS, ".c*")
_FILE_NAME = re.compile(r"[\w.+-]+")


def is_compiler(command: Command) -> bool:
    statement = command.statement
    if statement.file.language == "cmake" and command.head.start == statement.start:
        return command.program == cmake.COMPILER  # CMake's own commands may have nvcc in their names
    return bool(programs.COMPILER.fullmatch(command.program))


def compiled(project: Project, command: Command) -> list[Path]:
    """The sources that a compiler is given."""
    if not is_compiler(command):
        return []
    known: dict[tuple[Path, BuildFile, str], list[Path]] = project.remember("compiled sources", dict)
    found: list[Path] = []
    for word in command.arguments:
        if word.text.endswith(_SOURCE_ENDINGS):
            key = (command.folder, word.statement.file, word.text)
            if key not in known:
                matching = _matching(resolve(word, command.folder), project.root)
                known[key] = [path for path in matching if project.holds(path)]
            found += known[key]
    return list(dict.fromkeys(found))


def _matching(pattern: Path, root: Path) -> list[Path]:
    """The part of a pattern that exists is taken as it stands, since a name may hold brackets."""
    if not pattern.is_relative_to(root):
        return []
    if os.path.isfile(pattern):
        return [pattern]
    folder, rest = root, pattern.parts[len(root.parts) :]
    while len(rest) > 1 and os.path.isdir(folder / rest[0]):
        folder, rest = folder / rest[0], rest[1:]
    if not rest or not linking.is_pattern(rest[0]):
        return []
    names = glob.glob("/".join(rest), root_dir=folder, recursive=True)
    return [folder / name for name in sorted(names)]


def outputs(command: Command) -> list[Path]:
    """A CMake library is placed among its sources, as its build folder is the user's choice."""
    texts = command.texts
    if command.program == cmake.COMPILER:
        names = [text.partition("=")[2] for text in texts if text.startswith("--output-name=")]
        return [command.folder / as_pattern(file) for name in names for file in linking.library_files(name)]
    if command.program == programs.ARCHIVER:
        return [command.path(word) for word in command.arguments if word.text.endswith(".a")][:1]
    if is_compiler(command) and (output := command.value_of("-o")):
        return [command.path(output)]
    if "-c" not in texts:
        return []
    return [command.folder / as_pattern(f"{Path(text).stem}.o") for text in texts if text.endswith(".cu")]


def uses_torch(project: Project, command: Command) -> bool:
    """Whether it compiles against torch: by its sources or, if only the build knows those, its flags."""
    if not is_compiler(command) or command.statement.file.matches(LUA_TORCH):
        return False
    if sources := list(project.sources(compiled(project, command))):
        return any(source.sees_header(legacy.is_torch_header) for source in sources)
    compiles = command.program == cmake.COMPILER or "-c" in command.texts
    return compiles and any(map(_TORCH_FLAG.match, command.texts))


def python_script(command: Command) -> Path | None:
    """The script that the command runs, through pip too."""
    texts = command.texts
    if "install" in texts and (command.program.startswith("pip") or "pip" in texts[:2]):
        for before, word in pairwise(command.arguments):
            # With no slash, only what follows -e is a path.
            if _LOCAL_PACKAGE.fullmatch(f"{word.text}/" if before.text in _EDITABLE else word.text):
                return command.path(
                    word._replace(text=f"{word.text.partition('[')[0]}/{programs.SETUP_SCRIPT}")
                )
    elif command.program.startswith("python"):
        for word in command.arguments:
            if word.text.endswith(".py"):
                return command.path(word)
    return None


class Job:
    """One run of a build file, with all that it includes and calls.

    A job that met a limit has no files and no commands, and `unread` says why.
    """

    def __init__(self, project: Project, trail: Trail) -> None:
        self.project = project
        self.path, self.language, self.folder, goals = trail.invocation
        self.goal = " ".join(goals)
        self.files, self.unread, self.commands = trail.files, trail.unread, trail.commands
        self.abandoned = trail.abandoned
        self._repeated = trail.repeated

    def load(self, path: Path, language: Language) -> BuildFile | None:
        """One of its files."""
        file = self.files.get(self.project.finder.real(path))
        return file if file and file.language == language else None

    def called(self, command: Command) -> Invocation | None:
        return following.called(self.project, command)

    @cached_property
    def repeated_commands(self) -> list[Command]:
        """A build file that is called again in the same way is followed once. These are its commands."""
        return [self.commands[index] for index in sorted(set().union(*self._repeated))]

    @cached_property
    def compilers(self) -> list[Command]:
        return list(filter(is_compiler, self.commands))

    @cached_property
    def by_statement(self) -> dict[Statement, list[Command]]:
        """A loop or a pattern rule gives one statement several commands."""
        found: dict[Statement, list[Command]] = {}
        for command in self.commands:
            found.setdefault(command.statement, []).append(command)
        return found

    @cached_property
    def _python(self) -> list[Source]:
        paths = list(filter(None, map(python_script, self.commands)))
        if any(path.name == programs.SETUP_SCRIPT and not self.project.holds(path) for path in paths):
            # It puts its setup.py together from other files.
            copies = (command for command in self.commands if command.program in ("cat", "cp", "ln"))
            paths += (c.path(word) for c in copies for word in c.arguments if word.text.endswith(".py"))
        return list(self.project.sources(filter(self.project.holds, dict.fromkeys(paths))))

    @cached_property
    def scripts(self) -> list[Path]:
        """The torch build scripts that it runs."""
        return [source.path for source in self._python if _builds_with_torch(source)]

    @cached_property
    def users(self) -> list[Path]:
        """The torch build scripts that link what it makes."""
        made = {path for command in self.commands for path in outputs(command)}
        return sorted({script for path in made for script in linking.linkers(self.project, path)})

    @cached_property
    def against_torch(self) -> list[Command]:
        return [command for command in self.compilers if uses_torch(self.project, command)]

    @cached_property
    def is_torch(self) -> bool:
        return bool(self.scripts or self.against_torch or self.users) and not self._serves_ffi()

    def _serves_ffi(self) -> bool:
        """An ffi extension that has yet to be ported is left as it is, and so is its build."""
        scripts, folders = self.project.remember("ffi scripts", lambda: _ffi_scripts(self.project))
        if not scripts:
            return False
        sources = {path for command in self.against_torch for path in compiled(self.project, command)}
        return not scripts.isdisjoint(self._python) or any(not folders.isdisjoint(p.parents) for p in sources)


def _builds_with_torch(source: Source) -> bool:
    if builders.uses_cpp_extension(source):
        return True
    script = inventory.script_at(source)  # it may import its extensions
    return script is not None and any(map(builders.uses_cpp_extension, script.modules))


def _ffi_scripts(project: Project) -> tuple[set[Source], set[Path]]:
    """The scripts, and their folders."""
    scripts = map(inventory.script_at, project.containing("create_extension"))
    sources = {script.source for script in scripts if script and script.kind == "ffi"}
    return sources, {source.path.parent for source in sources}


def jobs(project: Project) -> list[Job]:
    """One for each shell script, top CMakeLists.txt and goal of a Makefile that may build something."""
    return project.remember("jobs", lambda: list(_jobs(project)))


def commands(project: Project) -> list[Command]:
    """The commands of every job."""
    return project.remember("commands", lambda: [c for job in jobs(project) for c in job.commands])


def jobs_reading(project: Project, path: Path) -> list[Job]:
    """The jobs that have a file among theirs."""

    def index() -> dict[Path, list[Job]]:
        found: dict[Path, list[Job]] = {}
        for job in jobs(project):
            for each in job.files:
                found.setdefault(each, []).append(job)
        return found

    return project.remember("jobs by file", index).get(path, [])


def goals_of(job: Job) -> list[Job]:
    """All the jobs that start in the same file as this one."""

    def index() -> dict[Path, list[Job]]:
        found: dict[Path, list[Job]] = {}
        for other in jobs(job.project):
            found.setdefault(other.path, []).append(other)
        return found

    return job.project.remember("jobs by start", index)[job.path]


def partly_followed(project: Project) -> set[Path]:
    """The files that a job past a limit read, or may have gone on to. Nothing in them is safe to edit."""

    def find() -> set[Path]:
        found = {path for job in jobs(project) for path in job.abandoned}
        pending = list(found)
        unnamed: dict[str, list[Path]] = {}
        for path in {path for job in jobs(project) for path in job.files}:
            for name in (path.name, path.stem, path.parent.name):  # as `include`, `make -C` or CMake name it
                unnamed.setdefault(name, []).append(path)
        while pending:
            text = project.text(pending.pop())
            code = without_comments(text.text) if text else ""
            named = {path for name in _FILE_NAME.findall(code) for path in unnamed.pop(name, ())}
            pending += named - found
            found |= named
        return found

    return project.remember("partly followed", find)


def _jobs(project: Project) -> Iterator[Job]:
    def started(path: Path, language: Language, folder: Path) -> list[Job]:
        return [
            Job(project, trail) for trail in following.trails(project, Invocation(path, language, folder))
        ]

    subdirectories: set[Path] = set()
    for path in sorted(project.files("build"), key=lambda path: (len(path.parts), path)):
        if path.name == "CMakeLists.txt" and path not in subdirectories:
            [job] = started(path, "cmake", path.parent)
            subdirectories.update(job.files, job.abandoned)
            yield job
        elif path.name in MAKEFILES:
            yield from started(path, "make", path.parent)
        elif path.suffix in SHELL_SUFFIXES and _takes_part_in_a_build(project, path):
            [job] = started(path, "shell", path.parent)
            yield job
            if path.parent.name in _RUN_FROM_ABOVE and not job.abandoned and not job.is_torch:
                yield from started(path, "shell", path.parent.parent)


def _takes_part_in_a_build(project: Project, script: Path) -> bool:
    text = project.text(script)
    if not text or text.language != "build" or not programs.may_start_a_job(project, text):
        return False
    code = without_comments(text.text)
    if programs.TAKES_PART.search(code):
        return True
    named = programs.python_files_named(project, code)
    return any(builders.uses_cpp_extension(source) or inventory.script_at(source) for source in named)
