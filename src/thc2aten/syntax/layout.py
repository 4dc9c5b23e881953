"""Edits that respect the lines around them: line ends and indentation."""

import re

from thc2aten.core.model import Edit, Span

BOM = "\xef\xbb\xbf"

_LINE_END = re.compile(r"\r\n|\r|\n|\Z")
_BLANK_LINE = re.compile(r"[ \t]*(?:\r\n|\r|\n)")
_BLANK_REST = re.compile(r"[ \t]*(?:(?://|#)[^\r\n\\]*|/\*[^\r\n*]*\*/[ \t]*)?(\\[ \t]*)?(?:\r\n|\r|\n|\Z)")


def first_line_start(text: str) -> int:
    """A byte-order mark is no part of the first line."""
    return len(BOM) if text.startswith(BOM) else 0


def line_start(text: str, position: int) -> int:
    start = text.rfind("\n", 0, position) + 1
    start = text.rfind("\r", start, position) + 1 or start
    return first_line_start(text) if not start and position >= len(BOM) else start


def line_end(text: str, position: int) -> Span:
    """The line break that ends the line of `position`; empty at the end of the file."""
    match = _LINE_END.search(text, position)
    return Span(*match.span()) if match else Span(position, position)


def newline(text: str, position: int = 0) -> str:
    """The line break in use at `position`."""
    for start in (line_start(text, position), 0):
        end = line_end(text, start)
        if end.start < end.end:
            return text[end.start : end.end]
    return "\n"


def indentation(text: str, position: int) -> str:
    line = text[line_start(text, position) : line_end(text, position).start]
    return line[: len(line) - len(line.lstrip(" \t"))]


def remove_lines(text: str, start: int, end: int) -> Edit:
    """Delete a span and, if nothing else is on its lines, those lines with a trailing comment."""
    first = line_start(text, start)
    rest = _BLANK_REST.match(text, end)
    ends_macro = rest and not rest[1] and text[max(0, first - 3) : first].rstrip("\r\n").endswith("\\")
    if not rest or ends_macro or text[first:start].strip():
        return Edit(start, end + (text[end : end + 1] == " " and text[start - 1 : start] == " "), "")
    blank_above = first <= 3 or not text[line_start(text, _previous_line_end(text, first)) : first].strip()
    blank_below = _BLANK_LINE.match(text, rest.end())
    return Edit(first, blank_below.end() if blank_above and blank_below else rest.end(), "")


def _previous_line_end(text: str, start: int) -> int:
    return start - (2 if text.startswith("\r\n", start - 2) else 1)
