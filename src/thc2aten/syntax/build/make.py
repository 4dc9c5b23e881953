"""Follows a Makefile from a goal to the commands that make it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from thc2aten.syntax.build import shell
from thc2aten.syntax.build.model import (
    UNKNOWN,
    BuildFile,
    Command,
    Loader,
    Statement,
    Variables,
    Word,
    as_pattern,
    resolve,
)

_LONGEST_STEM = 200  # a pattern rule may ask for ever longer names
_SUFFIX_RULE = re.compile(r"(?P<source>\.(?:c|cc|cpp|cxx|cu))(?P<product>\.\w+)")


class Makefile:
    """With the files that it includes."""

    def __init__(self, file: BuildFile, folder: Path, given: Mapping[str, list[Word]], load: Loader) -> None:
        self.folder, self.load = folder, load
        self.variables = Variables(given)
        self.recipes: dict[Statement, list[Statement]] = {}
        self._read(file, {file.path}, given)
        self.targets = {rule: self.variables.expand(rule.words) for rule in self.recipes}
        self._implied: dict[Statement, list[Word]] = {}  # `.cu.o:` is the old spelling of `%.o: %.cu`
        for rule, targets in self.targets.items():
            if len(targets) == 1 and (suffixes := _SUFFIX_RULE.fullmatch(targets[0].text)):
                self._implied[rule] = [targets[0]._replace(text=f"%{suffixes['source']}")]
                targets[0] = targets[0]._replace(text=f"%{suffixes['product']}")
        self._by_name: dict[str, list[tuple[Statement, Word]]] = {}  # patterns are under ""
        for rule, targets in self.targets.items():
            for target in targets:
                self._by_name.setdefault(_plain_name(target.text), []).append((rule, target))

    def _read(self, file: BuildFile, seen: set[Path], given: Mapping[str, list[Word]]) -> None:
        for statement in file.statements:
            if statement.kind == "rule":
                self.recipes[statement] = []
            elif statement.rule:
                self.recipes[statement.rule].append(statement)
            elif statement.kind == "include":
                for path in (resolve(word, self.folder) for word in self.variables.expand(statement.words)):
                    if path not in seen and (included := self.load(path, "make")):
                        self._read(included, seen | {path}, given)
            elif statement.variable and statement.variable not in given:
                self.variables.assign(statement)

    @property
    def goals(self) -> list[tuple[Statement, str]]:
        """The targets that can be asked for by name, with their rules. The first is the default."""
        chosen = self.variables.expand(self.variables.values.get(".DEFAULT_GOAL", []))
        named = [(word.statement, word.text) for word in chosen]
        named += [(rule, word.text) for rule, words in self.targets.items() for word in words]
        return [(rule, name) for rule, name in named if not re.search(r"%|^\.[A-Za-z]", name)]

    def commands(self, goals: Sequence[str]) -> Iterator[Command]:
        seen: set[tuple[Statement, str]] = set()
        for goal in goals or [name for _, name in self.goals[:1]]:
            yield from self._make(goal, seen)

    def _make(self, name: str, seen: set[tuple[Statement, str]]) -> Iterator[Command]:
        keys = (_plain_name(name), "") if _plain_name(name) else self._by_name
        for rule, target in (entry for key in keys for entry in self._by_name.get(key, ())):
            stem = _stem(target.text, name)
            if stem is None or (rule, stem) in seen or len(stem) > _LONGEST_STEM:
                continue
            seen.add((rule, stem))
            written = [target, *self._implied.get(rule, ()), *self.variables.expand(rule.prerequisites)]
            made, *needed = (word._replace(text=word.text.replace("%", stem)) for word in written)
            for word in needed:
                yield from self._make(word.text, seen)
            automatic = {"@": [made], "<": needed[:1], "^": needed, "?": needed}
            variables = Variables({**self.variables.values, **automatic})
            yield from shell.Shell(self.folder, variables, self.load).run(self.recipes[rule])


def _plain_name(text: str) -> str:
    """Empty for what may stand for several files."""
    return "" if re.search(r"[%*\0]", text) else text.removeprefix("./")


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
