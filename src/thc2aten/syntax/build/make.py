"""Follows a Makefile from a goal to the commands that make it."""

import re
from collections.abc import Iterator, Sequence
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


class _Target(NamedTuple):
    order: int
    rule: Statement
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
        self._given = given
        self._open: set[BuildFile] = set()
        self._versions: dict[BuildFile, int] = {}  # of the variables, when each file was last read
        self._read(file, load)
        self.targets = {rule: self.variables.expand(rule.words) for rule in self.recipes}
        self._implied: dict[Statement, list[Word]] = {}  # `.cu.o:` is the old spelling of `%.o: %.cu`
        for rule, targets in self.targets.items():
            if len(targets) == 1 and (suffixes := _SUFFIX_RULE.fullmatch(targets[0].text)):
                self._implied[rule] = [targets[0]._replace(text=f"%{suffixes['source']}")]
                targets[0] = targets[0]._replace(text=f"%{suffixes['product']}")
        pairs = ((rule, word) for rule, words in self.targets.items() for word in words)
        self._all_targets = [_Target(order, rule, word) for order, (rule, word) in enumerate(pairs)]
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
                self.recipes[statement] = []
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

    @cached_property
    def goals(self) -> list[tuple[Statement, str]]:
        """The targets that can be asked for by name, with their rules. The first is the default."""
        chosen = self.variables.expand(self.variables.get(".DEFAULT_GOAL") or [])
        named = [(word.statement, word.text) for word in chosen]
        named += [(target.rule, target.word.text) for target in self._all_targets]
        return [(rule, name) for rule, name in named if not _NO_GOAL.search(name)]

    def commands(self, goals: Sequence[str], load: Loader) -> list[Command]:
        """What one run of `make` does: each rule once for a stem, after its prerequisites."""
        names = goals or [name for _, name in self.goals[:1]]
        seen: set[tuple[Statement, str]] = set()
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

    def _steps(self, need: _Need, seen: set[tuple[Statement, str]]) -> Iterator[_Need | _Recipe]:
        for (_, rule, target), stem in self._matching(need.name):
            self.budget.spend(1)
            # Like Make, we use no pattern rule twice in one chain.
            if (rule, stem) in seen or rule in need.chain:
                continue
            written = [*self._implied.get(rule, ()), *self.variables.expand(rule.prerequisites)]
            grows = any(_is_longer_instance(word.text, target.text) for word in written)
            if grows and need.has_grown:
                continue
            seen.add((rule, stem))
            made, *needed = (word._replace(text=word.text.replace("%", stem)) for word in (target, *written))
            for pattern, word in zip(written, needed, strict=True):
                if "%" in pattern.text:
                    yield _Need(word.text, (*need.chain, rule), grows or need.has_grown)
                else:
                    yield _Need(word.text)
            if self.recipes[rule]:
                self.made.add(need.name)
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
