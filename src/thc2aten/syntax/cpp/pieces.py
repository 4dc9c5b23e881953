"""Cuts a file into the pieces that are parsed apart.

Those are the readings of `#if` branches that are each only part of a statement, and the bodies of functions.
A body that nothing asks about is never parsed, and an error in one cannot spread to the next.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from thc2aten.core.model import Span
from thc2aten.syntax.cpp.words import Words

# Which branch to read at each depth of such conditionals; the first wherever it does not say.
Choice = tuple[int, ...]

_BODY_START = re.compile(r"\)\s*(?:(?:const|noexcept|override|final)\s*)*\{")
_BRACE = re.compile(r"[{}]")


class Reading(NamedTuple):
    outline: str  # the file with its function bodies emptied
    bodies: dict[int, str]  # with their braces, by offset


class Alternatives(NamedTuple):
    branches: list[Span]
    depth: int


def alternatives(code: Words, plain: str) -> list[Alternatives]:
    """Outer ones first. `plain` is the mask less its macros."""
    found: list[Alternatives] = []
    around: list[int] = []
    for branches in sorted(_conditionals(code)):
        live = [span for span in branches if plain[span.start : span.end].strip()]
        if len(live) > 1 and not _are_whole(code, plain, live):
            around = [end for end in around if end > live[0].start]
            found.append(Alternatives(live, len(around)))
            around.append(live[-1].end)
    return found


def _conditionals(code: Words) -> Iterator[list[Span]]:
    stack: list[list[int]] = []
    for directive in code.directives:
        if directive.keyword in ("if", "ifdef", "ifndef"):
            stack.append([directive.start])
        elif directive.keyword in ("elif", "else", "endif") and stack:
            stack[-1].append(directive.start)
            if directive.keyword == "endif" and len(edges := stack.pop()) > 2:
                yield [Span(*pair) for pair in pairwise(edges)]


def _are_whole(code: Words, plain: str, branches: Sequence[Span]) -> bool:
    ahead, behind = code.before(branches[0].start).text, code.after(branches[-1].end).text
    if ahead in (")", "else", "=", "return") or behind == "else":
        return False
    texts = [plain[start:end].strip() for start, end in branches]
    are_balanced = all(text.count("{") == text.count("}") for text in texts)
    return are_balanced and all(text[-1] in ";}" and not text.startswith(("else", "{")) for text in texts)


def choices(found: Sequence[Alternatives]) -> list[tuple[int, Choice]]:
    """Each offset from which on another reading holds the live code, with that reading. In order."""
    changes: list[tuple[int, Choice]] = [(0, ())]
    ends: list[int] = []  # of the branches that are open
    taken: list[int] = []

    def note(position: int) -> None:
        choice = list(taken)
        while choice and not choice[-1]:
            choice.pop()
        changes.append((position, tuple(choice)))

    def close_until(position: float) -> None:
        while ends and ends[-1] <= position:
            taken.pop()
            note(ends.pop())

    for (start, end), number in sorted((span, n) for each in found for n, span in enumerate(each.branches)):
        close_until(start)
        ends.append(end)
        taken.append(number)
        note(start)
    close_until(math.inf)
    return changes


def reading(plain: str, found: Sequence[Alternatives], choice: Choice) -> Reading:
    result = bytearray(plain, "latin-1")
    for branches, depth in found:
        kept = branches[min(choice[depth], len(branches) - 1) if depth < len(choice) else 0]
        for start, end in (span for span in branches if span != kept):
            result[start:end] = b" " * (end - start)
    text = result.decode("latin-1")
    bodies = {start: text[start:end] for start, end in _bodies(text)}
    for start, body in bodies.items():
        # With nothing inside, `void f(T x) {};` would read as a variable and its initializer.
        filling = b";" if ";" in body else b""
        result[start + 1 : start + len(body) - 1] = filling.ljust(len(body) - 2)
    return Reading(result.decode("latin-1"), bodies)


def _bodies(text: str) -> Iterator[Span]:
    end = 0
    while head := _BODY_START.search(text, end):
        start, depth = head.end() - 1, 0
        for brace in _BRACE.finditer(text, start):
            end, depth = brace.end(), depth + (1 if brace[0] == "{" else -1)
            if not depth:
                break
        if depth:
            return
        yield Span(start, end)
