"""The ways that a project's Makefiles, CMake files and shell scripts can be run, and which are torch's."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from thc2aten.project.builds import flow
from thc2aten.project.builds.builds import builds
from thc2aten.project.files.text import MAKEFILES, SHELL_SUFFIXES, TRANSLATION_UNITS, may_build
from thc2aten.project.known import legacy
from thc2aten.project.project import Project, Source
from thc2aten.syntax.build import cmake, make, reading, shell
from thc2aten.syntax.build.model import BuildFile, Command, Language, NotUnderstood, Word, as_pattern, split

_COMPILER = re.compile(r".*nvcc.*|.*\+\+[\d.-]*|g?cc[\d.-]*|g?cxx|gpp|clang|\w*compiler?|ld")
_TORCH_FLAG = re.compile(r"-l\0\{TORCH_LIBRARIES|-DTORCH_(?:EXTENSION_NAME|API_INCLUDE)")
_LOCAL_PACKAGE = re.compile(r"(?!.*(?::|\.(?:txt|whl|gz|zip)$))(?:\.|[^-].*/).*")
_LUA_TORCH = re.compile(r"(?i)\blua|add_torch_")
_RUN_FROM_ABOVE = ("scripts", "script", "tools", "bin")  # the folders of such scripts
_MOST_GOALS = 100  # each costs a reading of the Makefile, and only a generated one has more
_DEEPEST_CALL = 8

Given = Mapping[str, list[Word]]


def is_compiler(command: Command) -> bool:
    statement = command.statement
    if statement.file.language == "cmake" and command.head.start == statement.start:
        return command.program == cmake.COMPILER  # CMake's own commands may have nvcc in their names
    return bool(_COMPILER.fullmatch(command.program))


def compiled(project: Project, command: Command) -> list[Path]:
    """The sources that a compiler is given."""
    if not is_compiler(command):
        return []
    found: list[Path] = []
    for word in command.arguments:
        if word.text.endswith((*TRANSLATION_UNITS, ".c*")):
            found += _matching(command.path(word), project.root)
    return [path for path in dict.fromkeys(found) if project.holds(path)]


def _matching(pattern: Path, root: Path) -> list[Path]:
    """The part of a pattern that exists is taken as it stands, since a name may hold brackets."""
    if not pattern.is_relative_to(root):
        return []
    if os.path.isfile(pattern):
        return [pattern]
    folder = next(filter(os.path.isdir, pattern.parents))
    names = glob.glob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True)
    return [folder / name for name in sorted(names)]


def outputs(command: Command) -> list[Path]:
    """A CMake library is placed among its sources, as its build folder is the user's choice."""
    if command.program == cmake.COMPILER:
        names = [text.partition("=")[2] for text in command.texts if text.startswith("--output-name=")]
        return [
            command.folder / as_pattern(f"lib{name}.{suffix}") for name in names for suffix in ("a", "so")
        ]
    if command.program == "ar":
        return [command.path(word) for word in command.arguments if word.text.endswith(".a")][:1]
    if is_compiler(command) and (output := command.value_of("-o")):
        return [command.path(output)]
    kernels = [word.text for word in command.arguments if word.text.endswith(".cu") and "-c" in command.texts]
    return [command.folder / as_pattern(f"{Path(text).stem}.o") for text in kernels]


def is_for_lua(text: str) -> bool:
    """Whether a build file is that of Lua's Torch, whose headers had the same names."""
    return bool(_LUA_TORCH.search(text))


def uses_torch(project: Project, command: Command) -> bool:
    """By its sources or, where only the build can list those, by its flags."""
    if not is_compiler(command) or is_for_lua(command.statement.file.text):
        return False
    if sources := list(project.sources(compiled(project, command))):
        return any(source.sees_header(legacy.is_torch_header) for source in sources)
    compiles = command.program == cmake.COMPILER or "-c" in command.texts
    return compiles and any(map(_TORCH_FLAG.match, command.texts))


def python_script(command: Command) -> Path | None:
    """The script that the command runs, through pip too."""
    if "install" in command.texts and (command.program.startswith("pip") or "pip" in command.texts[:2]):
        folders = (word for word in command.arguments if _LOCAL_PACKAGE.fullmatch(word.text))
        scripts = [word._replace(text=word.text.partition("[")[0] + "/setup.py") for word in folders]
    else:
        scripts = [
            w for w in command.arguments if command.program.startswith("python") and w.text.endswith(".py")
        ]
    return next(map(command.path, scripts), None)


class Job:
    """One run of a build file, with all that it includes and calls."""

    def __init__(
        self, project: Project, path: Path, language: Language, folder: Path, goal: str = ""
    ) -> None:
        self.project, self.path, self.language, self.folder, self.goal = project, path, language, folder, goal
        self.files: dict[Path, BuildFile] = {}
        self.unread: dict[Path, NotUnderstood] = {}
        self.commands: list[Command] = []
        try:
            self.commands = list(self._run(path, language, folder, [goal] if goal else [], {}, ()))
        except RecursionError:
            self.files.clear()
            self.unread[path] = NotUnderstood(0, "its variables or rules nest too deeply")

    def load(self, path: Path, language: Language) -> BuildFile | None:
        path = Path(os.path.realpath(path))
        source = self.project.source(path) if self.project.holds(path) else None
        if not source:
            return None
        file = self.project.remember(
            ("read", path, language), lambda: reading.read(path, source.text, language)
        )
        if isinstance(file, NotUnderstood):
            self.unread[path] = file
            return None
        return self.files.setdefault(path, file)

    def _run(
        self,
        path: Path,
        language: Language,
        folder: Path,
        goals: Sequence[str],
        given: Given,
        callers: tuple[object, ...],
    ) -> Iterator[Command]:
        call = (path, *goals)
        file = call not in callers and len(callers) < _DEEPEST_CALL and self.load(path, language)
        if not file:
            return
        if language == "make":
            commands = make.Makefile(file, folder, given, self.load).commands(goals)
        elif language == "cmake":
            commands = cmake.commands(file, given, self.load)
        else:
            commands = shell.commands(file, folder, given, self.load)
        for command in commands:
            yield command
            if called := self.called(command):
                yield from self._run(*called, _given(command), (*callers, call))

    def called(self, command: Command) -> tuple[Path, Language, Path, list[str]] | None:
        """The build file that a command runs, with its language, folder and goals."""
        plain = [word for word in command.arguments if not re.search(r"^-|=|^\d+$|^\0\{\w*\}$", word.text)]
        if command.program in ("make", "gmake"):
            directory, named = command.value_of("-C"), command.value_of("-f")
            folder = command.path(directory) if directory else command.folder
            paths = [folder / as_pattern(name) for name in ([named.text] if named else MAKEFILES)]
            goals = [word.text for word in plain if word not in (directory, named)]
            return next(filter(self.project.holds, paths), paths[0]), "make", folder, goals
        if command.program in ("cmake", "cmake3") and not {"-E", "--build"} & set(command.texts):
            paths = [command.path(word) / "CMakeLists.txt" for word in plain]
            return next(
                ((path, "cmake", path.parent, []) for path in paths if self.project.holds(path)), None
            )
        if command.program in ("sh", "bash") and plain:
            return command.path(plain[0]), "shell", command.folder, []
        if command.program.endswith(".sh"):
            return command.path(command.head), "shell", command.folder, []
        return None

    @cached_property
    def _python(self) -> list[Source]:
        paths = dict.fromkeys(filter(None, map(python_script, self.commands)))
        return list(self.project.sources(filter(self.project.holds, paths)))

    @property
    def scripts(self) -> list[Path]:
        """The torch build scripts that it runs."""
        return [source.path for source in self._python if "cpp_extension" in source.text]

    @cached_property
    def users(self) -> list[Path]:
        """The torch build scripts that link what it makes."""
        made = [path for command in self.commands for path in outputs(command)]
        scripts = self.project.containing("cpp_extension") if made else []
        return [script.path for script in scripts if any(_links(script, path) for path in made)]

    @cached_property
    def against_torch(self) -> list[Command]:
        return [command for command in self.commands if uses_torch(self.project, command)]

    @cached_property
    def is_torch(self) -> bool:
        return bool(self.scripts or self.against_torch or self.users) and not self._serves_ffi()

    def _serves_ffi(self) -> bool:
        """An ffi extension that has yet to be ported is left as it is, and so is its build."""
        sources = [path for command in self.against_torch for path in compiled(self.project, command)]
        for script in self.project.containing("torch.utils.ffi"):
            if "cpp_extension" not in script.text and script.may_name("create_extension"):
                if script in self._python or any(path.is_relative_to(script.path.parent) for path in sources):
                    return True
        return False


def _given(command: Command) -> Given:
    """The variables that a command line sets: `make NAME=value`, `cmake -DNAME=value`."""
    given: dict[str, list[Word]] = {}
    for word in command.arguments:
        if setting := re.match(r"(?:-D)?(\w+)(?::\w+)?=", word.written):
            given[setting[1]] = [*word.parts] or split(
                word.statement, word.start + setting.end(), word.end, ()
            )
    return given


def linked_names(script: Source) -> list[str]:
    """Patterns for the names of the libraries and objects that a script's extensions link."""

    def find() -> Iterator[str]:
        for build in (build for build in builds(script) if build.is_torch):
            for keyword in ("libraries", "extra_objects", "extra_link_args", "extra_ldflags"):
                for text in (text for value in build.argument(keyword) for text in flow.strings(value)):
                    if keyword == "libraries" or text.startswith("-l"):
                        yield from (f"lib{text.removeprefix('-l')}.{suffix}" for suffix in ("a", "so"))
                    else:
                        yield re.split(r"[/\0]", text)[-1]

    return script.project.remember(("linked", script.path), lambda: list(find()))


def _links(script: Source, output: Path) -> bool:
    is_near = output.name.startswith("lib") or output.is_relative_to(script.path.parent)
    is_named = output.stem.removeprefix("lib") != "*" or output.suffix == ".o"
    return is_near and is_named and any(fnmatchcase(name, output.name) for name in linked_names(script))


def jobs(project: Project) -> list[Job]:
    """One for each shell script, top CMakeLists.txt and goal of a Makefile that may build something."""
    return project.remember("jobs", lambda: list(_jobs(project)))


def commands(project: Project) -> list[Command]:
    """Those of every job."""
    return project.remember("commands", lambda: [c for job in jobs(project) for c in job.commands])


def _jobs(project: Project) -> Iterator[Job]:
    subdirectories: set[Path] = set()
    for path in sorted(project.files("build"), key=lambda path: (len(path.parts), path)):
        if path.name == "CMakeLists.txt" and path not in subdirectories:
            yield (job := Job(project, path, "cmake", path.parent))
            subdirectories.update(job.files)
        elif path.name in MAKEFILES:
            yield from _goals(project, path)
        elif path.suffix in SHELL_SUFFIXES and may_build(project.text(path)):
            yield (job := Job(project, path, "shell", path.parent))
            if not job.is_torch and path.parent.name in _RUN_FROM_ABOVE:
                yield Job(project, path, "shell", path.parent.parent)


def _goals(project: Project, path: Path) -> Iterator[Job]:
    """The default goal, and each that an earlier one does not reach."""
    yield (job := Job(project, path, "make", path.parent))
    if file := job.files.get(path):
        reached = {command.statement.rule for command in job.commands}
        for rule, goal in make.Makefile(file, path.parent, {}, job.load).goals[1:_MOST_GOALS]:
            if rule not in reached:
                yield (job := Job(project, path, "make", path.parent, goal))
                reached.update(command.statement.rule for command in job.commands)
