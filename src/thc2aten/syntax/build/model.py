"""What the three build languages have in common: statements, words and commands."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar, cast

from thc2aten.syntax.build.comments import without_comments
from thc2aten.syntax.build.limits import MAX_NESTING, too_deep

Language = Literal["make", "cmake", "shell"]

UNKNOWN = "\0"  # followed by `{NAME}`, it stands for text that only running the build would tell
_UNKNOWN_PART = re.compile(r"\0\{[^}]*\}")
_CONTINUATION = re.compile(r"\\\r?\n")
_TOKEN = re.compile(r"[^ \t\r\n;]+")
_QUOTE = re.compile(r"""\\?["']""")
_BEFORE_A_NAME = re.compile(r"[/{}@]")
_QUOTED_SETTING = re.compile(r"""\w+=(?:"[^"]*"|'[^']*')""")
_LOCATED = re.compile(r"(?:\$\((?:shell )?|`)(?:which|command -v) ([\w+.-]+)[)`]")
_WRAPPERS = {"sudo", "time", "env", "exec", "nice", "ccache", "q"}  # $(Q) silences a recipe

_T = TypeVar("_T")


@dataclass(eq=False)
class BuildFile:
    path: Path
    text: str
    language: Language
    statements: list[Statement] = field(default_factory=list)
    _facts: dict[Hashable, object] = field(default_factory=dict, repr=False)

    def remember(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """A fact that follows from this file alone."""
        if key not in self._facts:
            self._facts[key] = compute()
        return cast(_T, self._facts[key])

    @cached_property
    def code(self) -> str:
        """The text, with blanks for its comments."""
        return without_comments(self.text, self.language == "cmake")

    def has(self, part: str) -> bool:
        """Whether the code holds some text."""
        return self.remember(("has", part), lambda: part in self.text and part in self.code)

    def matches(self, pattern: re.Pattern[str]) -> bool:
        """Whether a pattern is found in the code."""
        return self.remember(pattern, lambda: pattern.search(self.code) is not None)

    @cached_property
    def setters(self) -> dict[str, list[Statement]]:
        """The assignments and loops, by their variable."""
        found: dict[str, list[Statement]] = {}
        for statement in self.statements:
            if statement.variable:
                found.setdefault(statement.variable, []).append(statement)
        return found

    def statements_at(self, offset: int) -> list[Statement]:
        """The statements whose span holds an offset, from the outermost."""
        ordered, starts, furthest = self._by_start
        found = []
        index = bisect_right(starts, offset) - 1
        while index >= 0 and furthest[index] > offset:
            if offset < ordered[index].end:
                found.append(ordered[index])
            index -= 1
        return found[::-1]

    def statements_within(self, start: int, end: int) -> list[Statement]:
        ordered, starts, _ = self._by_start
        starting = ordered[bisect_right(starts, start - 1) : bisect_right(starts, end)]
        return [statement for statement in starting if statement.end <= end]

    @cached_property
    def _by_start(self) -> tuple[list[Statement], list[int], list[int]]:
        """The statements in order, their starts, and the furthest end up to each."""
        ordered = sorted(self.statements, key=lambda statement: statement.start)
        return ordered, [s.start for s in ordered], list(accumulate((s.end for s in ordered), max))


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
        if len(self.tests) > MAX_NESTING:
            raise too_deep(offset)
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

    def word_at(self, offset: int) -> Word | None:
        index = bisect_right(self.words, offset, key=lambda word: word.start) - 1
        return self.words[index] if index >= 0 and offset < self.words[index].end else None

    def words_within(self, start: int, end: int) -> list[Word]:
        """The words that start in a span."""
        first, last = (bisect_right(self.words, at - 1, key=lambda word: word.start) for at in (start, end))
        return self.words[first:last]


Place = tuple[Statement, int, int]  # where a word is written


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
    weight: int = 1  # how many words it is made of, counting itself and the parts of its parts

    @property
    def written(self) -> str:
        return self.statement.file.text[self.start : self.end]

    @property
    def place(self) -> Place:
        """Where it is written, which is one place for all that a written word expands to."""
        return self.statement, self.start, self.end

    @property
    def variable(self) -> str:
        """The variable that is the whole of this word."""
        for reference in self.references:
            if (reference.start, reference.end) == (self.start, self.end):
                return reference.name
        return ""

    def find(self, pattern: str) -> Word | None:
        """Where a piece of the expanded word is written: in it, or in one of its variables."""
        if match := re.search(pattern, self.written):
            return Word(self.statement, self.start + match.start(), self.start + match.end(), match[0])
        return next(filter(None, (part.find(pattern) for part in self.parts)), None)


def split(statement: Statement, start: int, end: int, references: Iterable[Reference]) -> list[Word]:
    """The words of a span. Blanks and semicolons part them, except inside a reference."""
    inside = sorted((r for r in references if start <= r.start < end), key=lambda r: r.start)
    text = statement.file.text
    masked = _CONTINUATION.sub(lambda join: " " * len(join[0]), text[start:end])
    if inside:
        letters = list(masked)
        for reference in inside:
            letters[reference.start - start : reference.end - start] = "x" * (reference.end - reference.start)
        masked = "".join(letters)
    starts = [reference.start for reference in inside]
    words = []
    for token in _TOKEN.finditer(masked):
        opens, closes = _outer_quotes(token[0])
        first, last = start + token.start() + opens, start + token.end() - closes
        if first < last:
            own = inside[bisect_right(starts, first - 1) : bisect_right(starts, last - 1)]
            words.append(Word(statement, first, last, unquoted(text[first:last]), tuple(own)))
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


def unquoted(text: str) -> str:
    return _QUOTE.sub("", text)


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
    origins: Sequence[Word] = ()  # in a shell, the written word that each argument is expanded from

    @classmethod
    def of(
        cls, statement: Statement, words: Sequence[Word], folder: Path, origins: Sequence[Word] = ()
    ) -> Iterator[Command]:
        value_end = 0  # of the last setting, which may have several words: env NAME="a b" make
        for index, word in enumerate(words):
            if word.statement is statement and word.start < value_end:
                continue
            if word.statement is statement and (
                setting := _QUOTED_SETTING.match(statement.file.text, word.start)
            ):
                value_end = setting.end()
            name = _BEFORE_A_NAME.split(word.text.rstrip("}").lower())[-1]
            if not name and (located := _LOCATED.fullmatch(word.written)):
                name = located[1]
            if name and name not in _WRAPPERS and "=" not in word.text:
                yield cls(statement, word, name, list(words[index + 1 :]), folder, origins[index + 1 :])
                return

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.arguments]

    def path(self, word: Word) -> Path:
        return resolve(word, self.folder)

    def value_of(self, *options: str) -> Word | None:
        """The word after an option."""
        return next((value for option, value in pairwise(self.arguments) if option.text in options), None)
