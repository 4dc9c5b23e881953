"""The variables of a build, and the expansion of words by them. No condition is evaluated."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from math import prod

from thc2aten.syntax.build.limits import MAX_ALTERNATIVES, MAX_NESTING, MAX_WORD_LENGTH, Budget
from thc2aten.syntax.build.model import UNKNOWN, Reference, Statement, Word, unquoted

Given = Mapping[str, Sequence[Word]]

_Words = dict[tuple[Statement, int, int, str], Word]


def _distinct(words: Iterable[Word]) -> _Words:
    return {(word.statement, word.start, word.end, word.text): word for word in words}


@dataclass
class _Value:
    words: _Words
    is_lazy: bool  # some of the words have yet to be expanded


class Variables:
    """One scope. A variable holds every word that any branch gives it.

    While `version` stays, running statements again would change nothing: no variable that they read
    or replaced has changed. So a file that is included many times need not be read many times.
    """

    def __init__(self, given: Given, budget: Budget, outer: Variables | None = None) -> None:
        self.budget = budget
        self.version = 0
        self._outer = outer
        self._own: dict[str, _Value] = {}
        self._relied_on: set[str] = set()
        for name, words in given.items():
            self.bind(name, words)

    def inner(self, given: Given) -> Variables:
        """A scope that sees this one, and keeps its assignments to itself."""
        return Variables(given, self.budget, self)

    def get(self, name: str) -> list[Word] | None:
        self._relied_on.add(name)
        value = self._find(name)
        return list(value.words.values()) if value else None

    def bind(self, name: str, words: Sequence[Word]) -> None:
        """Gives a value that follows from where the build is, and so is no change of `version`."""
        self._own[name] = _Value(_distinct(words), any(word.references for word in words))

    def replace(self, name: str, words: Sequence[Word]) -> None:
        old = self._find(name)
        self.bind(name, words)
        if old is None:
            self._note_change(name)
        elif list(old.words) != list(self._own[name].words):
            self._start_version()
        self._relied_on.add(name)

    def assign(self, statement: Statement) -> None:
        name, words = statement.variable, statement.words
        is_in_a_branch = any(block.condition for block in statement.blocks)
        keeps_old = statement.appends or (is_in_a_branch and statement.kind != "loop")
        if not statement.is_lazy:
            old = self._find(name)
            if words and words[0].variable == name and old and not old.is_lazy:  # A="$A more"
                words, keeps_old = words[1:], True
            words = self.expand(words)
        self.budget.spend(1 + len(words))
        if keeps_old:
            self._append(name, words)
        else:
            self.replace(name, words)

    def expand(self, words: Iterable[Word]) -> list[Word]:
        return _Expansion(self, ChainMap()).of(words)

    def expand_each(self, words: Iterable[Word]) -> list[tuple[Word, Word]]:
        """As `expand`, with the written word before each that it gives."""
        expansion = _Expansion(self, ChainMap())
        return [(written, word) for written in words for word in expansion.of([written])]

    def _find(self, name: str) -> _Value | None:
        scope: Variables | None = self
        while scope:
            if name in scope._own:
                return scope._own[name]
            scope = scope._outer
        return None

    def _append(self, name: str, words: Sequence[Word]) -> None:
        if name not in self._own:
            inherited = self._find(name)
            if inherited is None:
                self._note_change(name)
            self.bind(name, list(inherited.words.values()) if inherited else [])
            self.budget.spend(len(self._own[name].words))
        value = self._own[name]
        count = len(value.words)
        value.words.update(_distinct(words))
        value.is_lazy = value.is_lazy or any(word.references for word in words)
        if len(value.words) > count:
            self._note_change(name)

    def _note_change(self, name: str) -> None:
        if name in self._relied_on:
            self._start_version()

    def _start_version(self) -> None:
        self.version += 1
        self._relied_on.clear()


class _Expansion:
    """Expands each variable once."""

    def __init__(self, variables: Variables, done: ChainMap[str, list[Word] | None]) -> None:
        self.variables, self.budget = variables, variables.budget
        self.done = done  # None while it is under way, since a variable may lead to itself

    def of(self, words: Iterable[Word]) -> list[Word]:
        found = []
        for word in words:
            expanded = self._word(word) if word.references else [word]
            self.budget.spend(sum(each.weight for each in expanded) or 1)
            found += expanded
        return found

    def _word(self, word: Word) -> list[Word]:
        first = word.references[0]
        if (first.start, first.end) == (word.start, word.end):
            return self._value(word, first)
        nothing = word._replace(end=word.start, text="", references=())
        values = {r.name or r.start: self._value(word, r) or [nothing] for r in word.references}
        found = []
        for choice in islice(product(*values.values()), MAX_ALTERNATIVES):
            chosen = dict(zip(values, choice, strict=True))
            self.budget.spend(len(word.references))
            found.append(_filled(word, tuple(chosen[r.name or r.start] for r in word.references)))
        if prod(map(len, values.values())) > MAX_ALTERNATIVES:
            found.append(_unknown(word))
        return found

    def _value(self, word: Word, reference: Reference) -> list[Word]:
        name = reference.name
        if name not in self.done and (words := self.variables.get(name)) is not None:
            self.done[name] = None
            with self.budget.nested():
                self.done[name] = list(_distinct(self.of(words)).values())
        if (value := self.done.get(name)) is not None:
            return value
        if reference.fallback is None:
            return [Word(word.statement, reference.start, reference.end, f"{UNKNOWN}{{{name}}}")]
        with self.budget.nested():
            if not reference.loop:
                return self.of(reference.fallback)
            variable, listed = reference.loop
            body = _Expansion(self.variables, self.done.new_child({variable: self.of(listed)}))
            return body.of(reference.fallback)


def _filled(word: Word, parts: tuple[Word, ...]) -> Word:
    """A word with a value in the place of each reference. A variable that doubles ends up unknown."""
    weight = 1 + sum(part.weight for part in parts)
    if weight > MAX_NESTING or sum(len(part.text) for part in parts) > MAX_WORD_LENGTH:
        return _unknown(word)
    text, position, pieces = word.statement.file.text, word.start, []
    for reference, part in zip(word.references, parts, strict=True):
        pieces += [unquoted(text[position : reference.start]), part.text]
        position = reference.end
    pieces.append(unquoted(text[position : word.end]))
    return word._replace(text="".join(pieces), references=(), parts=parts, weight=weight)


def _unknown(word: Word) -> Word:
    return Word(word.statement, word.start, word.end, f"{UNKNOWN}{{}}")
