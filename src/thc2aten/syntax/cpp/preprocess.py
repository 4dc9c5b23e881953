"""Turns C, C++ or CUDA text into a mask: the live code alone, at the same offsets.

Comments, the insides of literals, continuations, directives and dead `#if` branches become spaces.
The body of a `#define` stays, fenced by two marks, so it reads like any other code.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from thc2aten.core.model import Span
from thc2aten.syntax.cpp.conditions import Environment, evaluate, value_of
from thc2aten.syntax.layout import BOM

MACRO_START, MACRO_END = "\x01", "\x02"

_OPAQUE = re.compile(
    r"""//[^\n\\]*(?:\\[ \t]*\n?[^\n\\]*)*
      | /\*[^*]*(?:\*(?!/)[^*]*)*(?:\*/)?
      | "(?<=R")([^\s()\\"]{0,16})\(.*?\)\1"
      | "[^"\\\n]*(?:\\(?:[ \t]*\n|.)[^"\\\n]*)*"
      | '(?<![0-9]')(?:[^'\\\n]|\\.){1,10}'
      | \\[ \t]*\n""",
    re.DOTALL | re.VERBOSE,
)
_DIRECTIVE = re.compile(r"#[ \t]*(\w*)([^\n]*)")
_MACRO_HEAD = re.compile(r"\s+(\w+)(?:\(([^)]*)\))?")
_HEADER = re.compile(r"""\s*(<[^>]+>|"[^"]+")""")


class Include(NamedTuple):
    header: str
    quoted: bool
    start: int  # of the `#`
    name_start: int  # of the opening quote or bracket
    end: int  # after the closing one
    line_end: int
    conditions: tuple[str, ...]


class Macro(NamedTuple):
    name: str
    parameters: tuple[str, ...] | None
    start: int
    name_start: int
    body_start: int
    end: int

    @property
    def body(self) -> Span:
        return Span(self.body_start, self.end)


class Directive(NamedTuple):
    keyword: str
    argument: str
    start: int
    end: int
    conditions: tuple[str, ...]  # of the code that follows it


class Masked(NamedTuple):
    mask: str
    includes: list[Include]
    macros: list[Macro]
    directives: list[Directive]


class _Branch(NamedTuple):
    live: bool
    settled: bool  # this branch or an earlier one is surely taken
    condition: str  # empty when it does not restrict anything


def blank_comments_and_literals(text: str) -> str:
    """One logical line is one line of the result, which ends with an extra line feed."""
    if "\r" in text:
        text = text.replace("\r\n", " \n").replace("\r", "\n")
    if text.startswith(BOM):
        text = "   " + text[3:]
    text = text.replace(MACRO_START, " ").replace(MACRO_END, " ")
    return _OPAQUE.sub(_blank, text) + "\n"


def comments(text: str, within: Span) -> list[re.Match[str]]:
    """The span must not start inside a literal or a comment."""
    return [match for match in _OPAQUE.finditer(text, *within) if match[0].startswith("/")]


def _blank(match: re.Match[str]) -> str:
    found = match[0]
    if found[0] in "\"'":
        return found[0] + " " * (len(found) - 2) + found[0]
    return " " * len(found)


def mask(text: str, environments: Sequence[Environment]) -> Masked:
    plain = blank_comments_and_literals(text)
    result = Masked("", [], [], [])
    pieces: list[str] = []
    branches: list[_Branch] = []
    conditions: tuple[str, ...] = ()
    position, live = 0, True
    for match in _DIRECTIVE.finditer(plain):
        start, end = match.span()
        if plain[plain.rfind("\n", 0, start) + 1 : start].strip():
            continue
        pieces.append(plain[position:start] if live else " " * (start - position))
        keyword, argument = match[1], " ".join(match[2].split())
        head = _MACRO_HEAD.match(plain, match.start(2), end) if live and keyword == "define" else None
        if head:
            parameters = None if head[2] is None else tuple(re.findall(r"\w+|\.\.\.", head[2]))
            result.macros.append(Macro(head[1], parameters, start, head.start(1), head.end(), end))
            pieces.append(MACRO_START.ljust(head.end() - start) + plain[head.end() : end] + MACRO_END)
            if branches and _is_include_guard(result.directives, head[1], plain[head.end() : end]):
                branches[-1] = branches[-1]._replace(condition="")
            if parameters is None and not conditions:
                environments = [
                    _with_derived(each, head[1], plain[head.end() : end]) for each in environments
                ]
        else:
            pieces.append(" " * (end - start) + "\n")
            if live and keyword == "include" and (name := _HEADER.match(plain, match.start(2), end)):
                header = re.sub(r"\\+", "/", text[name.start(1) + 1 : name.end() - 1])  # as MSVC allows
                quoted = name[1][0] == '"'
                result.includes.append(Include(header, quoted, start, *name.span(1), end, conditions))
            if live and keyword == "undef":
                environments = [{k: v for k, v in each.items() if k != argument} for each in environments]
            _follow_branch(branches, keyword, argument, environments)
        live = not branches or branches[-1].live
        conditions = tuple(branch.condition for branch in branches if branch.condition)
        result.directives.append(Directive(keyword, argument, start, end, conditions))
        position = end + 1
    pieces.append(plain[position:] if live else " " * (len(plain) - position))
    return result._replace(mask="".join(pieces))


def _with_derived(environment: Environment, name: str, body: str) -> Environment:
    """A macro that is computed from known ones, such as a version from its parts, is known too."""
    if name in environment or not any(known in body for known in environment):
        return environment
    value = value_of(body, environment)
    return environment if value is None else {**environment, name: value}


def _is_include_guard(earlier: list[Directive], name: str, body: str) -> bool:
    guards = (("ifndef", name), ("if", f"!defined({name})"))
    return earlier[-1][:2] in guards and body.strip() in ("", "1")


def _follow_branch(
    branches: list[_Branch], keyword: str, argument: str, environments: Sequence[Environment]
) -> None:
    if keyword in ("if", "ifdef", "ifndef"):
        previous = _Branch(True, False, "")
        test = {"if": argument, "ifdef": f"defined({argument})", "ifndef": f"!defined({argument})"}[keyword]
    elif keyword in ("elif", "else", "endif") and branches:
        previous = branches.pop()
        if keyword == "endif":
            return
        test = argument if keyword == "elif" else "1"
    else:
        return
    truth = evaluate(test, environments)
    live = (not branches or branches[-1].live) and not previous.settled and truth is not False
    parts = [f"!({previous.condition})"] if previous.condition else []
    if truth is None:
        parts.append(f"({test})" if parts else test)
    condition = " && ".join(parts) if len(previous.condition) < 500 else previous.condition
    branches.append(_Branch(live, previous.settled or truth is True, condition))
