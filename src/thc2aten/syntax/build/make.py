"""Follows a Makefile from a goal to the commands that make it."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from thc2aten.syntax.build import shell
from thc2aten.syntax.build.limits import Budget
from thc2aten.syntax.build.model import (
    UNKNOWN,
    BuildFile,
    Command,
    Loader,
    Statement,
    Word,
    as_pattern,
    resolve,
)
from thc2aten.syntax.build.variables import Given, Variables

_SUFFIX_RULE = re.compile(r"(?P<source>\.(?:c|cc|cpp|cxx|cu))(?P<product>\.\w+)")
_NO_GOAL = re.compile(r"%|^\.[A-Za-z]")
_WILDCARD = re.compile(r"[%*\0]")


@dataclass(eq=False)
class _Reading:
    """A rule's head, which Make expands where it reads it. An included one may be read in several ways."""

    rule: Statement
    targets: list[Word]
    prerequisites: list[Word]


class _Target(NamedTuple):
    order: int
    reading: _Reading
    word: Word


class _Need(NamedTuple):
    """A file or a goal that is to be made."""

    name: str
    chain: tuple[Statement, ...] = ()  # the pattern rules that led to the name
    has_grown: bool = False  # one of them asked for a longer name of its own pattern


class _Recipe(NamedTuple):
    """A rule whose prerequisites have been made."""

    rule: Statement
    made: Word
    needed: list[Word]


class Makefile:
    """A Makefile with the files that it includes."""

    def __init__(
        self, file: BuildFile, folder: Path, given: Given, load: Loader, budget: Budget | None = None
    ) -> None:
        self.folder, self.budget = folder, budget or Budget()
        self.variables = Variables(given, self.budget)
        self.recipes: dict[Statement, list[Statement]] = {}
        self.made: set[str] = set()  # the targets whose recipes `commands` has run so far
        self.targets: dict[Statement, list[Word]] = {}
        self._readings: dict[Hashable, _Reading] = {}
        self._has_run: set[_Reading] = set()
        self._given = given
        self._open: set[BuildFile] = set()
        self._versions: dict[BuildFile, int] = {}  # of the variables, when each file was last read
        self._read(file, load)
        pairs = ((reading, word) for reading in self._readings.values() for word in reading.targets)
        self._all_targets = [_Target(order, reading, word) for order, (reading, word) in enumerate(pairs)]
        self._by_file_name: dict[str, list[_Target]] = {}
        for target in self._all_targets:
            self._by_file_name.setdefault(_file_name(target.word.text), []).append(target)
        self._matches: dict[str, list[tuple[_Target, str]]] = {}

    def _read(self, file: BuildFile, load: Loader) -> None:
        if file in self._open or self._versions.get(file) == self.variables.version:
            return
        self._open.add(file)
        self._versions[file] = self.variables.version
        self.budget.spend(len(file.statements))
        for statement in file.statements:
            if statement.kind == "rule":
                self._read_rule(statement)
            elif statement.rule:
                self.recipes[statement.rule].append(statement)
            elif statement.kind == "include":
                for word in self.variables.expand(statement.words):
                    if included := load(resolve(word, self.folder), "make"):
                        with self.budget.nested():
                            self._read(included, load)
            elif statement.variable and statement.variable not in self._given:
                self.variables.assign(statement)
        self._open.remove(file)

    def _read_rule(self, rule: Statement) -> None:
        self.recipes[rule] = []
        targets, prerequisites = map(self.variables.expand, (rule.words, rule.prerequisites))
        # `.cu.o:` is the old spelling of `%.o: %.cu`.
        if len(targets) == 1 and (suffixes := _SUFFIX_RULE.fullmatch(targets[0].text)):
            prerequisites.insert(0, targets[0]._replace(text=f"%{suffixes['source']}"))
            targets[0] = targets[0]._replace(text=f"%{suffixes['product']}")
        key = rule, tuple(word.text for word in targets), tuple(word.text for word in prerequisites)
        if key not in self._readings:
            self._readings[key] = _Reading(rule, targets, prerequisites)
            self.targets.setdefault(rule, []).extend(targets)

    def goals_left(self) -> Iterator[str]:
        """The goals besides the default. Each is given only if `commands` has not come to it by then."""
        asked = {name for _, name in self.goals[:1]}
        for _, reading, word in self._all_targets:
            name = word.text
            is_made = reading in self._has_run or (name in self.made and not self.recipes[reading.rule])
            if not is_made and name not in asked and not _NO_GOAL.search(name):
                asked.add(name)
                yield name

    @cached_property
    def goals(self) -> list[tuple[Statement, str]]:
        """The targets that can be asked for by name, with their rules. The first is the default."""
        chosen = self.variables.expand(self.variables.get(".DEFAULT_GOAL") or [])
        named = [(word.statement, word.text) for word in chosen]
        named += [(target.reading.rule, target.word.text) for target in self._all_targets]
        return [(rule, name) for rule, name in named if not _NO_GOAL.search(name)]

    def commands(self, goals: Sequence[str], load: Loader) -> list[Command]:
        """What one run of `make` does: each rule once for a stem, after its prerequisites."""
        names = goals or [name for _, name in self.goals[:1]]
        seen: set[tuple[_Reading, str]] = set()
        found: list[Command] = []
        stack: list[Iterator[_Need | _Recipe]] = [map(_Need, names)]
        while stack:
            step = next(stack[-1], None)
            if step is None:
                stack.pop()
            elif isinstance(step, _Need):
                stack.append(self._steps(step, seen))
            else:
                found += self._run(step, load)
        return found

    def _steps(self, need: _Need, seen: set[tuple[_Reading, str]]) -> Iterator[_Need | _Recipe]:
        for (_, reading, target), stem in self._matching(need.name):
            rule, written = reading.rule, reading.prerequisites
            self.budget.spend(1)
            # Like Make, we use no pattern rule twice in one chain.
            if (reading, stem) in seen or rule in need.chain:
                continue
            self.budget.spend(len(written))
            grows = any(_is_longer_instance(word.text, target.text) for word in written)
            if grows and need.has_grown:
                continue
            seen.add((reading, stem))
            made, *needed = (word._replace(text=word.text.replace("%", stem)) for word in (target, *written))
            for pattern, word in zip(written, needed, strict=True):
                if "%" in pattern.text:
                    yield _Need(word.text, (*need.chain, rule), grows or need.has_grown)
                else:
                    yield _Need(word.text)
            if self.recipes[rule]:
                self.made.add(need.name)
                self._has_run.add(reading)
                yield _Recipe(rule, made, needed)

    def _matching(self, name: str) -> list[tuple[_Target, str]]:
        """The targets that may make a file, each with its stem. Those that spell it out come first."""
        if name not in self._matches:
            candidates = self._all_targets
            if file_name := _file_name(name):
                candidates = [*self._by_file_name.get(file_name, ()), *self._by_file_name.get("", ())]
            self.budget.spend(len(candidates))
            stems = ((target, _stem(target.word.text, name)) for target in candidates)
            found = [(target, stem) for target, stem in stems if stem is not None]
            self._matches[name] = sorted(found, key=lambda match: _precedence(match[0]))
        return self._matches[name]

    def _run(self, recipe: _Recipe, load: Loader) -> list[Command]:
        rule, made, needed = recipe
        automatic = {"@": [made], "<": needed[:1], "^": needed, "?": needed}
        return shell.run(self.recipes[rule], self.folder, self.variables.inner(automatic), load)


def _precedence(target: _Target) -> tuple[bool, int]:
    return bool(_WILDCARD.search(target.word.text)), target.order


def _file_name(path: str) -> str:
    """The last part of a path. Empty if it may stand for several."""
    name = path.rpartition("/")[2]
    return "" if _WILDCARD.search(name) else name


def _is_longer_instance(prerequisite: str, target: str) -> bool:
    """Whether a pattern rule could make its own prerequisite, as `data/%: data/%.zip` could."""
    head, percent, tail = target.partition("%")
    if not percent or "%" not in prerequisite or len(prerequisite) <= len(target):
        return False
    return prerequisite.startswith(head) and prerequisite.endswith(tail)


def _stem(target: str, name: str) -> str | None:
    """If a target makes the file, what its `%` stands for. A computed name may be any file, but no goal."""
    target, name = target.removeprefix("./"), name.removeprefix("./")
    if target == name or target == "%":
        return "" if target == name else None
    if UNKNOWN in name + target or "*" in name:
        patterns = [as_pattern(text).replace("%", "*") for text in (name, target)]
        are_files = all(re.search(r"[*.]", pattern) and pattern[0] != "." for pattern in patterns)
        return "*" if are_files and (fnmatchcase(*patterns) or fnmatchcase(*patterns[::-1])) else None
    head, percent, tail = target.partition("%")
    fits = percent and name.startswith(head) and name.endswith(tail)
    return name[len(head) : len(name) - len(tail)] if fits else None
