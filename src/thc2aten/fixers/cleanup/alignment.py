"""What stood in a column stays there: arguments under their bracket, and the backslashes of a macro."""

import re
from collections.abc import Iterator
from statistics import mode

from thc2aten.core.changes import Revision
from thc2aten.core.model import Edit
from thc2aten.project import Source
from thc2aten.syntax import layout

_BRACKET = re.compile(r"[][(){}]")
_INDENTATION = re.compile(r"(?<=\n) *(?=\S)")
_PADDING = re.compile(r" +(?=\\\r?\n)")
_CONTINUED_LINES = re.compile(r"(?:.*\\\r?\n)+")
_WIDEST_MACRO = 100


def realigned(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    text = source.text
    shifts: dict[int, int] = {}  # by the start of a line; an inner bracket overrules an outer one
    for line in sorted({layout.line_start(text, offset) for span in revision.written for offset in span}):
        end = layout.line_end(text, line)
        following = len(layout.indentation(text, end.end))
        for opener in (m.start() for m in _BRACKET.finditer(text, line, end.start) if m[0] in "(["):
            old, new = columns(revision, opener)
            if old != new and following >= old:
                shifts |= dict.fromkeys(
                    _lines_under(source, opener, old, new), new - old + shifts.get(line, 0)
                )
    yield [_shifted(text, line, by) for line, by in sorted(shifts.items()) if by]


def _shifted(text: str, line: int, by: int) -> Edit:
    if by > 0:
        return Edit(line, line, " " * by)
    return Edit(line, line + min(-by, len(layout.indentation(text, line))), "")


def columns(revision: Revision, opener: int) -> tuple[int, int]:
    """Where the inside of a bracket began, and where it begins now."""
    new = opener + 1 - layout.line_start(revision.text, opener)
    original, near = revision.original, revision.original_offset(opener)
    old = original.find(revision.text[opener], near, layout.line_end(original, near).start)
    return new if old < 0 else old + 1 - layout.line_start(original, old), new


def _lines_under(source: Source, opener: int, column: int, new: int) -> list[int]:
    code = source.code.mask if source.language == "c++" else source.module.mask
    line = code[layout.line_start(source.text, opener) : opener]
    if code[opener] == " " or "\t" in line or not line.isascii():
        return []
    # Inside a comment or a string, the indentation is content.
    lines = _INDENTATION.finditer(source.text, opener, closer(code, opener))
    if source.language == "c++":  # its mask keeps the quote that ends a continued string
        lines = (found for found in lines if code.count('"', opener, found.end()) % 2 == 0)
    widths = {found.start(): len(found[0]) for found in lines if code[found.end()] != " "}
    has_moved = new < column and new in widths.values()  # a deeper line may now stand in the old column
    is_aligned = column in widths.values() and not has_moved
    return [start for start, width in widths.items() if is_aligned and width >= column]


def closer(code: str, opener: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(code, opener):
        depth += 1 if bracket[0] in "([{" else -1
        if not depth:
            return bracket.start()
    return opener


def backslashes(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    text = source.text
    for macro in source.code.macros if " \\" in text else ():
        first = layout.line_start(revision.original, revision.original_offset(macro.start))
        old = _CONTINUED_LINES.match(revision.original, first)
        widths = [len(line.rstrip("\r")) - 1 for line in old[0].split("\n")[:-1]] if old else []
        if not old or "\t" in old[0] or widths.count(column := mode(widths)) < 2 or "  \\" not in old[0]:
            continue
        gaps = {  # each with the width of the code before it
            gap: gap.start() - layout.line_start(text, gap.start())
            for gap in _PADDING.finditer(text, macro.start, macro.end)
            if source.code.mask.count('"', macro.start, gap.start()) % 2 == 0
        }
        edited = [gap for gap, width in gaps.items() if revision.wrote(gap.start() - width, gap.end())]
        needed = max((gaps[gap] + 1 for gap in edited), default=0)
        if column < needed < _WIDEST_MACRO and set(widths) == {column}:
            column, edited = needed, list(gaps)
        wanted = ((gap, " " * max(column - gaps[gap], 1)) for gap in edited)
        yield [Edit(*gap.span(), padding) for gap, padding in wanted if padding != gap[0]]
