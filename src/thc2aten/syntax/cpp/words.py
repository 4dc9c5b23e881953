"""What can be said of live code without parsing it: where a word stands, and what stands beside it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from thc2aten.core.model import Span
from thc2aten.syntax.cpp.conditions import Environment
from thc2aten.syntax.cpp.preprocess import (
    MACRO_END,
    MACRO_START,
    Directive,
    Macro,
    blank_comments_and_literals,
    mask,
)

_WORD_BYTES = bytes(c if chr(c).isascii() and (chr(c).isalnum() or c == 95) else 32 for c in range(256))
_WORD_CHARACTERS = frozenset(_WORD_BYTES.decode()) - {" "}
_NEXT = re.compile(r"\s*(?:\x01[^\x02]*\x02\s*)*(\w+|::|->|[=!]=|\S)", re.ASCII)
_PREVIOUS = re.compile(r"\s*(?:\x02[^\x01]*\x01\s*)*(\w+|::|>-|\S)", re.ASCII)
_OPENED_NAMESPACE = re.compile(r"namespace\s+(?:::)?([\w:]+)\s*[;{]")
_NEEDLESS_SPACE = re.compile(r" (?:(?!\w)|(?<!\w ))")
_SEARCHES_PER_INDEX = 200  # indexing every word costs about as much as this many searches of the file
_start = attrgetter("start")
_BEFORE_AN_EXPRESSION = frozenset(
    {"return", "else", "case", "new", "delete", "throw", "goto", "sizeof", "do"}
)
# After one of these, `::` is the global scope.
_NO_SCOPE = _BEFORE_AN_EXPRESSION | frozenset(
    """using namespace typedef typename const volatile static extern inline constexpr mutable thread_local
    friend virtual public protected private struct class union enum operator template and or not
    __host__ __device__ __shared__ __constant__ __forceinline__""".split()  # noqa: SIM905
)


class Token(NamedTuple):
    """A word or a sign. Its text is empty at the edge of a file or of a macro body."""

    start: int
    end: int
    text: str


def words_of(text: str) -> set[str]:
    return set(text.encode("latin-1").translate(_WORD_BYTES).decode().split())


class Words:
    def __init__(self, text: str, environments: Sequence[Environment] = ({},)) -> None:
        self.text = text
        self.mask, self.includes, self.macros, self.directives = mask(text, environments)
        self._searched = 0  # bytes, in all searches so far
        self._bodies: dict[Macro, str] = {}

    def spelling(self, start: int, end: int) -> str:
        """The code with no comments, and no spaces but those between words."""
        pieces = self.mask[start:end].split()
        return pieces[0] if len(pieces) == 1 else _NEEDLESS_SPACE.sub("", " ".join(pieces))

    def body_spelling(self, macro: Macro) -> str:
        if macro not in self._bodies:
            self._bodies[macro] = self.spelling(macro.body_start, macro.end)
        return self._bodies[macro]

    def free_words(self, macro: Macro) -> set[str]:
        """The words of a macro's body, less its parameters."""
        return words_of(self.body_spelling(macro)).difference(macro.parameters or ())

    def find(self, name: str, within: Span | None = None) -> Iterator[int]:
        """Where the word `name` stands in live code."""
        mask = self.mask
        position, end = within or (0, len(mask))
        self._searched += max(end - position, 0)
        if self._searched > _SEARCHES_PER_INDEX * len(mask) and name.isidentifier():
            offsets = self._index.get(name, [])
            for index in range(bisect_left(offsets, position), bisect_right(offsets, end - len(name))):
                yield offsets[index]
            return
        while name and (start := mask.find(name, position, end)) >= 0:
            position = start + len(name)
            if mask[start - 1] not in _WORD_CHARACTERS and mask[position] not in _WORD_CHARACTERS:
                yield start

    def mentions(self, name: str, within: Span | None = None) -> bool:
        """Whether the word stands in live code."""
        return next(self.find(name, within), None) is not None

    def writes(self, name: str) -> bool:
        """Whether the word stands outside comments and literals. Directives and dead branches count."""
        return name in self.text and (self.mentions(name) or name in self.written_words)

    @cached_property
    def written_words(self) -> set[str]:
        """Every word that the file `writes`."""
        return words_of(blank_comments_and_literals(self.text))

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for word in re.finditer(r"\w+", self.mask, re.ASCII):
            index.setdefault(word[0], []).append(word.start())
        return index

    def is_mentioned_unread(self, name: str, within: Span | None = None) -> bool:
        """Whether the word stands in a directive, or in a branch that only other toolchains compile."""
        if any(self.mask[at].isspace() for at in self._for_any_toolchain.find(name, within)):
            return True
        directives = self.directives_in(within) if within else self.directives
        tested = (each.argument for each in directives if each.keyword not in ("include", "define"))
        return name in self.macros_named or any(name in words_of(argument) for argument in tested)

    def directives_in(self, span: Span) -> list[Directive]:
        """The directives that start in a span."""
        first, last = (bisect_left(self.directives, edge, key=_start) for edge in span)
        return self.directives[first:last]

    @cached_property
    def first_token(self) -> Token:
        """The first one outside directives."""
        return self.after(0)

    @cached_property
    def _for_any_toolchain(self) -> "Words":
        return Words(self.text)

    def after(self, position: int) -> Token:
        match = _NEXT.match(self.mask, position)
        if not match or match[1] in (MACRO_END, MACRO_START):
            return Token(position, position, "")
        return Token(*match.span(1), match[1])

    def before(self, position: int) -> Token:
        match = _PREVIOUS.match(self._reversed, len(self.mask) - position)
        if not match or match[1] in (MACRO_END, MACRO_START):
            return Token(position, position, "")
        start = len(self.mask) - match.end()
        return Token(start, start + len(match[1]), match[1][::-1])

    @cached_property
    def _reversed(self) -> str:
        return self.mask[::-1]

    def end_of(self, tokens: Sequence[str], position: int) -> int | None:
        """Where the tokens end, if they are what follows `position`."""
        for expected in tokens:
            _, position, found = self.after(position)
            if found != expected:
                return None
        return position

    def qualified_start(self, start: int) -> int:
        """Where the name at `start` begins, its `a::b::` included."""
        while (scope := self.before(start)).text == "::":
            start, name = scope.start, self.before(scope.start)
            if name.text in _NO_SCOPE or not name.text.isidentifier():
                break
            start = name.start
        return start

    def qualifier(self, start: int) -> str:
        """`a::b` for the name `c` in `::a::b::c`. A template's arguments, as in `A<T>::c`, count as `>`."""
        first = self.qualified_start(start)
        if first == start:
            return ""
        if self.mask[first - 1 : first + 1] == ">:":
            first -= 1
        return self.spelling(first, start).strip(":")

    def is_member(self, start: int) -> bool:
        token = self.before(start)
        return (self.before(token.start) if token.text == "template" else token).text in (".", "->")

    def is_imported(self, start: int) -> bool:
        """Whether the name is that of `using a::name;`."""
        is_last = self.after(self.after(start).end).text == ";"
        return is_last and self.before(self.qualified_start(start)).text == "using"

    def may_declare(self, start: int) -> bool:
        """False if the neighbours of a word rule out that it is declared there, which spares a parse."""
        previous, following = self.before(start), self.after(self.after(start).end).text
        while previous.text in ("const", "volatile"):
            previous = self.before(previous.start)
        if previous.text == "::":
            return self.is_imported(start)
        if previous.text in ("{", ",", "}", "[", ")"):
            return following in (",", "=", "}", ";", "]")
        after_type = previous.text.isidentifier() or previous.text in ("*", "&", ">")
        closes = following in ("=", ",", ";", ")", "(", "[", "{", ":", "final", "")
        return after_type and closes and previous.text not in _BEFORE_AN_EXPRESSION

    @cached_property
    def namespaces(self) -> list[str]:
        """The namespaces that `using namespace` or `namespace name {` opens."""
        return _OPENED_NAMESPACE.findall(self.mask)

    @cached_property
    def macros_named(self) -> dict[str, list[Macro]]:
        found: dict[str, list[Macro]] = {}
        for macro in self.macros:
            found.setdefault(macro.name, []).append(macro)
        return found

    def macro_at(self, position: int) -> Macro | None:
        index = bisect_right(self.macros, position, key=_start) - 1
        return self.macros[index] if index >= 0 and position <= self.macros[index].end else None

    def conditions_at(self, position: int) -> tuple[str, ...]:
        """The undecided `#if` conditions that hold at `position`."""
        index = bisect_right(self.directives, position, key=_start) - 1
        return self.directives[index].conditions if index >= 0 else ()
