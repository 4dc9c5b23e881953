"""Follows a build file through all that it includes and calls, within the limits of `syntax/build/limits`.

What is followed depends on build files alone, so it is kept from one state of the project to the next.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from thc2aten.project.builds.programs import CMAKES, MAKES, SHELLS
from thc2aten.project.files.text import MAKEFILES, Text
from thc2aten.project.project import Project
from thc2aten.syntax.build import cmake, make, reading, settings, shell
from thc2aten.syntax.build.limits import (
    MAX_GOALS,
    MAX_WORDS,
    MAX_WORDS_IN_PROJECT,
    WORDS_FOR_A_FILE,
    Budget,
    NotUnderstood,
    PastLimit,
    too_deep,
)
from thc2aten.syntax.build.model import BuildFile, Command, Language, Word, as_pattern
from thc2aten.syntax.build.variables import Given

_CALLERS = (*MAKES, *CMAKES, *SHELLS)
_NO_OPERAND = re.compile(r"^-|=|^\d+$|^\0\{\w*\}$")


class Invocation(NamedTuple):
    """A way to run a build file."""

    path: Path
    language: Language
    folder: Path
    goals: tuple[str, ...] = ()


@dataclass
class Trail:
    """What one invocation comes to."""

    invocation: Invocation
    files: dict[Path, BuildFile] = field(default_factory=dict)
    unread: dict[Path, NotUnderstood] = field(default_factory=dict)
    commands: list[Command] = field(default_factory=list)
    repeated: set[range] = field(default_factory=set)  # the commands of calls that are made again, by index
    abandoned: list[Path] = field(default_factory=list)  # the files that it had come to when it met a limit


def trails(project: Project, start: Invocation) -> list[Trail]:
    """The trail of a script or of CMake. A Makefile has one for each goal that no earlier one makes."""
    return project.remember("trail book", lambda: _book_for(project)).trails(project, start)


def read(project: Project, text: Text, language: Language) -> BuildFile | NotUnderstood:
    """Each version of a file is read once."""
    key = ("build file", text, language)
    return project.original.remember(key, lambda: reading.read(text.path, text.text, language))


def called(project: Project, command: Command) -> Invocation | None:
    """The build file that a command runs."""
    return _choose(project, _may_call(command))


def _may_call(command: Command) -> list[Invocation]:
    program = command.program
    if program.endswith(".sh"):
        return [Invocation(command.path(command.head), "shell", command.folder)]
    if program not in _CALLERS:
        return []
    command = command._replace(arguments=settings.of(command).others, origins=())
    operands = [word for word in command.arguments if not _NO_OPERAND.search(word.text)]
    if program in SHELLS:
        return [Invocation(command.path(word), "shell", command.folder) for word in operands[:1]]
    if program in CMAKES:
        if not {"-E", "--build"}.isdisjoint(command.texts):
            return []
        return [Invocation(path / "CMakeLists.txt", "cmake", path) for path in map(command.path, operands)]
    directory, named = command.value_of("-C"), command.value_of("-f")
    folder = command.path(directory) if directory else command.folder
    goals = tuple(word.text for word in operands if word not in (directory, named))
    names = [named.text] if named else MAKEFILES
    return [Invocation(folder / as_pattern(name), "make", folder, goals) for name in names]


def _choose(project: Project, candidates: list[Invocation]) -> Invocation | None:
    """The first that exists. Failing that, a missing Makefile or script is still named."""
    for candidate in candidates:
        if project.holds(candidate.path):
            return candidate
    return next((candidate for candidate in candidates if candidate.language != "cmake"), None)


def _given(command: Command, callee: Invocation, caller: Invocation, inherited: Given) -> Given:
    """Make hands the variables of its own command line on to every make that it runs."""
    own = settings.of(command).given
    return {**inherited, **own} if callee.language == caller.language == "make" else own


class _Book:
    """The trails that have been followed. It serves every state in which the same texts would be read."""

    def __init__(self) -> None:
        self.consulted: dict[Path, Text | None] = {}
        # For each command that may call a build file: how many files it looks for, and which it runs.
        self.callees: dict[Hashable, tuple[int, Invocation | None]] = {}
        self._trails: dict[Invocation, list[Trail]] = {}
        self._spent = 0

    def holds_for(self, project: Project) -> bool:
        return all(_text(project, path) is text for path, text in self.consulted.items())

    def trails(self, project: Project, start: Invocation) -> list[Trail]:
        if start not in self._trails:
            budget = Budget(MAX_WORDS if self._spent < MAX_WORDS_IN_PROJECT else MAX_WORDS // 100)
            self._trails[start] = _Follower(project, self, budget).trails(start)
            self._spent += budget.spent
        return self._trails[start]


def _book_for(project: Project) -> _Book:
    books: list[_Book] = project.original.remember("trail books", list)
    for book in books:
        if book.holds_for(project):
            return book
    books.append(_Book())
    return books[-1]


def _text(project: Project, path: Path) -> Text | None:
    real = project.finder.real(path)
    return project.text(real) if project.holds(real) else None


class _Follower:
    """Follows one build file. Each Makefile is read once for a folder and the variables that it is given."""

    def __init__(self, project: Project, book: _Book, budget: Budget) -> None:
        self.project, self.budget = project, budget
        self.consulted, self._callees = book.consulted, book.callees
        self._loaded: dict[tuple[Path, Language], tuple[Path, BuildFile | NotUnderstood] | None] = {}
        self._makefiles: dict[Hashable, tuple[make.Makefile, Trail]] = {}
        self._calls: dict[Hashable, range] = {}  # of the present trail, with the commands of each
        self._open: set[tuple[Path, tuple[str, ...]]] = set()

    def trails(self, start: Invocation) -> list[Trail]:
        try:
            found = [self._trail(start)]
            if start.language == "make" and (file := found[0].files.get(start.path)):
                self._add_goals(found, self._makefile(found[0], file, start.folder, {}))
            return found
        except PastLimit as problem:
            return [self._refusal(start, problem)]
        except RecursionError:  # the caller's own stack was deep
            return [self._refusal(start, too_deep())]

    def _refusal(self, start: Invocation, problem: PastLimit) -> Trail:
        files = dict(filter(None, self._loaded.values()))
        culprit = next((path for path, file in files.items() if file is problem), start.path)
        return Trail(start, unread={culprit: problem.with_traceback(None)}, abandoned=list(files))

    def _add_goals(self, found: list[Trail], makefile: make.Makefile) -> None:
        """A sub-make that is given variables is another `Makefile`, so it uses up no goal of this one."""
        start = found[0].invocation
        for goal in makefile.goals_left():
            if len(found) >= MAX_GOALS:
                raise PastLimit(0, f"it has more than the limit of {MAX_GOALS:,} separate goals")
            found.append(self._trail(start._replace(goals=(goal,))))

    def _trail(self, start: Invocation) -> Trail:
        trail = Trail(start)
        self._calls = {}
        self._call(trail, start, {})
        return trail

    def _call(self, trail: Trail, invocation: Invocation, given: Given) -> None:
        key, call = (invocation, _key(given)), (invocation.path, invocation.goals)
        if key in self._calls:
            trail.repeated.add(self._calls[key])
            return
        if call in self._open or not (file := self._load(trail, invocation.path, invocation.language)):
            return
        first = len(trail.commands)
        self._open.add(call)
        with self.budget.nested():
            for command in self._commands(trail, file, invocation, given):
                trail.commands.append(command)
                if inner := self._called(command):
                    self._call(trail, inner, _given(command, inner, invocation, given))
        self._open.remove(call)
        self._calls[key] = range(first, len(trail.commands))

    def _called(self, command: Command) -> Invocation | None:
        if command.program not in _CALLERS and not command.program.endswith(".sh"):
            return None
        others = settings.of(command).others
        words = tuple((word.statement.file, word.text) for word in (command.head, *others))
        key = (command.program, command.folder, words)
        if key not in self._callees:
            candidates = _may_call(command)
            for candidate in candidates:
                self._consult(candidate.path)
            self._callees[key] = len(candidates), _choose(self.project, candidates)
        looked_for, chosen = self._callees[key]
        self.budget.spend(WORDS_FOR_A_FILE * looked_for)
        return chosen

    def _commands(self, trail: Trail, file: BuildFile, invocation: Invocation, given: Given) -> list[Command]:
        load = partial(self._load, trail)
        if invocation.language == "cmake":
            return cmake.commands(file, given, load, self.budget)
        if invocation.language == "shell":
            return shell.commands(file, invocation.folder, given, load, self.budget)
        return self._makefile(trail, file, invocation.folder, given).commands(invocation.goals, load)

    def _makefile(self, trail: Trail, file: BuildFile, folder: Path, given: Given) -> make.Makefile:
        key = (file, folder, _key(given))
        if key not in self._makefiles:
            includes = Trail(trail.invocation)
            makefile = make.Makefile(file, folder, given, partial(self._load, includes), self.budget)
            self._makefiles[key] = makefile, includes
        makefile, includes = self._makefiles[key]
        self.budget.spend(len(includes.files))
        trail.files.update(includes.files)
        trail.unread.update(includes.unread)
        return makefile

    def _consult(self, path: Path) -> Text | None:
        if path not in self.consulted:
            self.consulted[path] = _text(self.project, path)
        return self.consulted[path]

    def _load(self, trail: Trail, path: Path, language: Language) -> BuildFile | None:
        self.budget.spend(WORDS_FOR_A_FILE)
        if (path, language) not in self._loaded:
            text = self._consult(path)
            self._loaded[path, language] = (text.path, read(self.project, text, language)) if text else None
        loaded = self._loaded[path, language]
        if loaded is None:
            return None
        real, file = loaded
        if isinstance(file, PastLimit):
            raise file
        if isinstance(file, NotUnderstood):
            trail.unread[real] = file
            return None
        return trail.files.setdefault(real, file)


def _key(given: Given) -> Hashable:
    return tuple((name, _places(words)) for name, words in given.items())


def _places(words: Sequence[Word]) -> Hashable:
    return tuple((word.place, word.text) for word in words)
