"""Follows a shell script, or one of Make's recipes, to its commands."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from thc2aten.syntax.build.limits import MAX_ALTERNATIVES, MAX_WORD_LENGTH, WORDS_FOR_A_FILE, Budget
from thc2aten.syntax.build.model import Block, BuildFile, Command, Loader, Statement, Word, resolve
from thc2aten.syntax.build.variables import Given, Variables

_MOVES = ("cd", "pushd")
_SOURCES = ("source", ".")
_OPERATORS = frozenset(";&|<>")


def commands(file: BuildFile, folder: Path, given: Given, load: Loader, budget: Budget) -> list[Command]:
    return run(file.statements, folder, Variables(given, budget), load)


def run(statements: Iterable[Statement], folder: Path, variables: Variables, load: Loader) -> list[Command]:
    shell = _Shell(folder, variables, load)
    shell.run(statements)
    return shell.commands


def _is_plain_eval(expanded: Sequence[tuple[Word, Word]]) -> bool:
    """Whether it is an `eval` of one command, which then runs as it would without."""
    if len(expanded) < 2 or expanded[0][1].text != "eval":
        return False
    return all(_OPERATORS.isdisjoint(each.text) for each in {word.statement for _, word in expanded})


class _Place(NamedTuple):
    folders: list[Path]  # a loop may leave the shell in several at once
    previous: _Place | None


class _Shell:
    """Follows variables and `cd`, and reads a sourced file again if either has changed."""

    def __init__(self, folder: Path, variables: Variables, load: Loader) -> None:
        self.variables, self.budget, self.load = variables, variables.budget, load
        self.commands: list[Command] = []
        self._places: dict[tuple[Block, ...], _Place] = {(): _Place([folder], None)}  # by subshell
        self._open: set[BuildFile] = set()
        self._sourced: set[tuple[BuildFile, int, Path]] = set()  # with the variables' version and the folder

    def run(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            if statement.variable:
                self.variables.assign(statement)
                continue
            subshells = tuple(block for block in statement.blocks if block.is_subshell)
            folders = self._place(subshells).folders
            if statement.kind == "opaque":
                head = Word(statement, statement.start, statement.start, "")
                self.budget.spend(1)
                self.commands.append(Command(statement, head, "", [], folders[0]))
                continue
            expanded = self.variables.expand_each(statement.words)
            if _is_plain_eval(expanded):
                expanded = expanded[1:]
            origins, words = [origin for origin, _ in expanded], [word for _, word in expanded]
            self.budget.spend(len(words) * (len(folders) - 1))
            for command in Command.of(statement, words, folders[0], origins):
                self.commands += (command._replace(folder=folder) for folder in folders)
                self._follow(command, subshells)

    def _place(self, subshells: tuple[Block, ...]) -> _Place:
        if subshells not in self._places:
            self._places[subshells] = self._place(subshells[:-1])
        return self._places[subshells]

    def _follow(self, command: Command, subshells: tuple[Block, ...]) -> None:
        place = self._places[subshells]
        if command.program == "popd" or (command.program == "cd" and command.texts == ["-"]):
            self._places[subshells] = place.previous or place
        elif command.program in _MOVES and command.arguments:
            self._places[subshells] = _Place(self._moved(place.folders, command), place)
        elif command.program in _SOURCES and command.arguments:
            self.budget.spend(WORDS_FOR_A_FILE)
            if file := self.load(command.path(command.arguments[0]), "shell"):
                self._source(file, command.folder)

    def _source(self, file: BuildFile, folder: Path) -> None:
        state = file, self.variables.version, folder
        if file in self._open or state in self._sourced:
            return
        before = self._places[()].folders
        self._open.add(file)
        with self.budget.nested():
            self.run(file.statements)
        self._open.remove(file)
        if self._places[()].folders == before:  # one that moves the shell does so each time
            self._sourced.add(state)

    def _moved(self, folders: list[Path], move: Command) -> list[Path]:
        """Where a `cd` may lead. A wildcard stands for the folders that are too many or too long."""
        unknown = move.statement.file.path.parent / "*"
        found: dict[Path, None] = {}
        for folder in folders:
            for word in move.arguments:
                path = resolve(word, folder)
                self.budget.spend(max(1, len(path.parts) - len(unknown.parts)))  # deep paths are dear
                found[path if len(str(path)) <= MAX_WORD_LENGTH else unknown] = None
                if len(found) > MAX_ALTERNATIVES:
                    return [*list(found)[:MAX_ALTERNATIVES], unknown]
        return list(found)
