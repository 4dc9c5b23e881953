"""What the three build languages have in common: statements, words, variables and commands."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from pathlib import Path
from typing import Literal, NamedTuple

Language = Literal["make", "cmake", "shell"]

UNKNOWN = "\0"  # followed by `{NAME}`, it stands for text that only running the build would tell
_UNKNOWN_PART = re.compile(r"\0\{[^}]*\}")
_MOST_ALTERNATIVES = 64
_LONGEST_WORD = 4096
_QUOTED_SETTING = re.compile(r"""\w+=(?:"[^"]*"|'[^']*')""")
_LOCATED = re.compile(r"(?:\$\((?:shell )?|`)(?:which|command -v) ([\w+.-]+)[)`]")
_WRAPPERS = {"sudo", "time", "env", "exec", "nice", "ccache", "q"}  # $(Q) silences a recipe


class NotUnderstood(Exception):
    def __init__(self, offset: int, reason: str) -> None:
        super().__init__(reason)
        self.offset = offset


@dataclass(eq=False)
class BuildFile:
    path: Path
    text: str
    language: Language
    statements: list[Statement] = field(default_factory=list)


Loader = Callable[[Path, Language], BuildFile | None]


class Block(NamedTuple):
    """A branch, a loop, a function or a subshell. The span is that of the whole construct."""

    start: int
    end: int
    condition: str = ""  # as written; that of an `else` starts with "not "
    is_removable: bool = False  # once it is empty: it has no other branch, and nothing calls it
    is_subshell: bool = False
    tests: tuple[tuple[str, bool], ...] = ()  # each as written, with the answer that leads into this branch

    @classmethod
    def first_branch(cls, start: int, end: int, test: str, is_removable: bool) -> Block:
        return cls(start, end, test, is_removable, tests=((test, True),))

    def next_branch(self, offset: int, test: str) -> Block:
        """The branch that follows this one, at `offset`. A plain `else` has no test."""
        tests = [(earlier, False) for earlier, _ in self.tests]
        if test:
            tests.append((test, True))
        return Block(self.start, self.end, f"not {self.tests[0][0]} {offset}", tests=tuple(tests))


@dataclass(eq=False)
class Statement:
    """A command, an assignment or a Make rule, as it is written.

    An opaque one is not followed, and only its bare words are known: a `define`, a line that calls one of
    Make's functions, a recipe that the shell's grammar cannot read, or a here-document that is run or saved.
    """

    file: BuildFile
    start: int
    end: int
    blocks: tuple[Block, ...]  # from the outermost
    kind: Literal["command", "assignment", "loop", "include", "rule", "opaque"] = "command"
    words: list[Word] = field(default_factory=list)  # of an assignment or a loop, the values
    variable: str = ""
    operator: str = ""  # of an assignment: `=`, `+=`, or Make's `:=`, `?=` and `!=`
    appends: bool = False  # the variable may keep the words that it had
    is_lazy: bool = False  # Make expands the value where it is used
    is_exported: bool = False
    shares_its_command: bool = False  # as the assignments of `A=1 make` and of `export A=1 B=2` do
    prerequisites: list[Word] = field(default_factory=list)
    rule: Statement | None = None  # whose recipe holds it

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    @property
    def conditions(self) -> list[str]:
        return [block.condition for block in self.blocks if block.condition]


class Reference(NamedTuple):
    """`$NAME`, or with no name a function or a substituted command."""

    start: int
    end: int
    name: str = ""
    fallback: tuple[Word, ...] | None = None  # its value, if no variable gives one
    loop: tuple[str, tuple[Word, ...]] | None = None  # a variable that `fallback` sees, with its values


class Word(NamedTuple):
    """Quoted text is split into words as well, since that is how flags are kept in variables."""

    statement: Statement
    start: int
    end: int
    text: str  # without quotes. It is complete once the word has been expanded
    references: tuple[Reference, ...] = ()
    parts: tuple[Word, ...] = ()  # the values that expansion has put into it

    @property
    def written(self) -> str:
        return self.statement.file.text[self.start : self.end]

    @property
    def place(self) -> tuple[Statement, int, int]:
        """The same for all that one written word expands to."""
        return self.statement, self.start, self.end

    @property
    def variable(self) -> str:
        """The variable that is the whole of this word."""
        return next((r.name for r in self.references if r[:2] == (self.start, self.end)), "")

    def find(self, pattern: str) -> Word | None:
        """Where a piece of the expanded word is written: in it, or in one of its variables."""
        if match := re.search(pattern, self.written):
            return Word(self.statement, self.start + match.start(), self.start + match.end(), match[0])
        return next(filter(None, (part.find(pattern) for part in self.parts)), None)


def split(statement: Statement, start: int, end: int, references: Iterable[Reference]) -> list[Word]:
    """The words of a span. Blanks and semicolons part them, except inside a reference."""
    inside = sorted((r for r in references if start <= r.start < end), key=lambda r: r.start)
    text = statement.file.text
    masked = list(re.sub(r"\\\r?\n", lambda join: " " * len(join[0]), text[start:end]))
    for reference in inside:
        masked[reference.start - start : reference.end - start] = "x" * (reference.end - reference.start)
    words = []
    for token in re.finditer(r"[^ \t\r\n;]+", "".join(masked)):
        opens, closes = _outer_quotes(token[0])
        first, last = start + token.start() + opens, start + token.end() - closes
        if first < last:
            own = tuple(reference for reference in inside if first <= reference.start < last)
            words.append(Word(statement, first, last, _unquoted(text[first:last]), own))
    return words


def opaque(file: BuildFile, start: int, end: int, blocks: tuple[Block, ...]) -> Statement:
    statement = Statement(file, start, end, blocks, "opaque")
    for code in re.finditer(r"(?m)^(?:[^#\n]|(?<=\S)#)+", file.text[start:end]):
        statement.words += split(statement, start + code.start(), start + code.end(), ())
    return statement


def _outer_quotes(token: str) -> tuple[bool, bool]:
    """Whether the first and the last character are quotes that belong to no part of the word."""
    first, last = token[0], token[-1]
    if first in "\"'" and first == last and token.count(first) == 2:
        return True, True
    return (
        first in "\"'" and token.count(first) % 2 == 1,
        last in "\"'" and token.count(last) % 2 == 1 and not token.endswith("\\" + last),
    )


def _unquoted(text: str) -> str:
    return re.sub(r"""\\?["']""", "", text)


class Variables:
    """A variable holds every word that any branch gives it, since no condition is evaluated."""

    def __init__(self, values: Mapping[str, Sequence[Word]] | None = None) -> None:
        self.values = dict(values or {})

    def assign(self, statement: Statement) -> None:
        name = statement.variable
        old = self.values.get(name, [])
        words = statement.words if statement.is_lazy else self.expand(statement.words)
        keeps_old = statement.appends or (statement.conditions and statement.kind != "loop")
        self.values[name] = _distinct([*old, *words] if keeps_old else words)

    def expand(self, words: Iterable[Word]) -> list[Word]:
        return _Expansion(self.values, {}).of(words)


class _Expansion(NamedTuple):
    values: Mapping[str, Sequence[Word]]
    done: dict[str, list[Word] | None]  # None while it is under way, since a variable may lead to itself

    def of(self, words: Iterable[Word]) -> list[Word]:
        return [expanded for word in words for expanded in self._word(word)]

    def _word(self, word: Word) -> Iterator[Word]:
        values = {r.name or r.start: self._value(word, r) for r in word.references}
        if not values:
            yield word
        elif word.references[0][:2] == (word.start, word.end):
            yield from values.popitem()[1]
        else:
            nothing = word._replace(end=word.start, text="", references=())
            choices = product(*(value or [nothing] for value in values.values()))
            for choice in islice(choices, _MOST_ALTERNATIVES):
                chosen = dict(zip(values, choice, strict=True))
                parts = tuple(chosen[r.name or r.start] for r in word.references)
                yield word._replace(text=_filled(word, parts)[:_LONGEST_WORD], references=(), parts=parts)

    def _value(self, word: Word, reference: Reference) -> list[Word]:
        name = reference.name
        if name in self.values and name not in self.done:
            self.done[name] = None
            self.done[name] = _distinct(self.of(self.values[name]))
        if (value := self.done.get(name)) is not None:
            return value
        if reference.fallback is None:
            return [Word(word.statement, reference.start, reference.end, f"{UNKNOWN}{{{name}}}")]
        loop = {reference.loop[0]: self.of(reference.loop[1])} if reference.loop else {}
        return _Expansion(self.values, {**self.done, **loop}).of(reference.fallback)


def _distinct(words: Iterable[Word]) -> list[Word]:
    return list({(word.place, word.text): word for word in words}.values())


def _filled(word: Word, parts: Sequence[Word]) -> str:
    text, position, filled = word.statement.file.text, word.start, ""
    for reference, part in zip(word.references, parts, strict=True):
        filled += _unquoted(text[position : reference.start]) + part.text
        position = reference.end
    return filled + _unquoted(text[position : word.end])


def as_pattern(text: str) -> str:
    """With a wildcard for whatever is unknown."""
    return _UNKNOWN_PART.sub("*", text)


def resolve(word: Word, folder: Path) -> Path:
    """The path that a word names. A computed start is taken for the folder of its file."""
    text = word.text
    if computed := _UNKNOWN_PART.match(text):
        if text[computed.end() :][:1] in ("", "/"):
            folder, text = word.statement.file.path.parent, "." + text[computed.end() :]
    return Path(os.path.normpath(folder / os.fsdecode(as_pattern(text).encode("latin-1"))))


class Command(NamedTuple):
    """What a statement runs, with its variables expanded. A CMake target reads as one compiler command."""

    statement: Statement
    head: Word
    program: str  # in lower case, without its folder; if it is unknown, the name of its variable
    arguments: list[Word]
    folder: Path

    @classmethod
    def of(cls, statement: Statement, words: Sequence[Word], folder: Path) -> Iterator[Command]:
        value_end = 0  # of the last setting, which may have several words: env NAME="a b" make
        for index, word in enumerate(words):
            if word.statement is statement and word.start < value_end:
                continue
            if word.statement is statement and (
                setting := _QUOTED_SETTING.match(statement.file.text, word.start)
            ):
                value_end = setting.end()
            name = re.split(r"[/{}@]", word.text.rstrip("}").lower())[-1]
            if not name and (located := _LOCATED.fullmatch(word.written)):
                name = located[1]
            if name and name not in _WRAPPERS and "=" not in word.text:
                yield cls(statement, word, name, list(words[index + 1 :]), folder)
                return

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.arguments]

    def path(self, word: Word) -> Path:
        return resolve(word, self.folder)

    def value_of(self, *options: str) -> Word | None:
        """The word after an option."""
        pairs = zip(self.arguments, self.arguments[1:], strict=False)
        return next((value for option, value in pairs if option.text in options), None)
