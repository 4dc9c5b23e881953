"""What stood in a column stays there: arguments under their bracket, and the backslashes of a macro."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from thc2aten.core.changes import Revision
from thc2aten.core.model import Edit, Span
from thc2aten.fixers.cleanup.lines import Lines, Versions
from thc2aten.project import Source
from thc2aten.syntax import layout

_BRACKET = re.compile(r"[][(){}]")
_OPENER = re.compile(r"[(\[]")
_INDENTATION = re.compile(r"(?<=\n) *(?=\S)")
_PADDING = re.compile(r" +(?=\\\r?\n)")
_CONTINUED_LINES = re.compile(r"(?:.*\\\r?\n)+")
_WIDEST_MACRO = 100


def realigned(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    versions = Versions(revision)
    lines = versions.new
    shifts: dict[int, int] = {}  # by the start of a line; an inner bracket overrules an outer one
    for line in sorted({lines.start(offset) for span in revision.written for offset in span}):
        following = len(lines.indentation(lines.following(line)))
        for opener in _OPENER.finditer(source.text, line, lines.end(line)):
            old, new = versions.columns(opener.start())
            if old != new and following >= old:
                under = _lines_under(source, Span(line, opener.start()), old, new)
                shifts |= dict.fromkeys(under, new - old + shifts.get(line, 0))
    yield [_shifted(lines, line, by) for line, by in sorted(shifts.items()) if by]


def _shifted(lines: Lines, line: int, by: int) -> Edit:
    if by > 0:
        return Edit(line, line, " " * by)
    return Edit(line, line + min(-by, len(lines.indentation(line))), "")


def _outside_strings(mask: str, start: int, matches: Iterable[re.Match[str]]) -> Iterator[re.Match[str]]:
    """The matches that are in no continued string of C++, whose quotes the mask keeps."""
    quotes = 0
    for match in matches:
        quotes += mask.count('"', start, match.end())
        start = match.end()
        if quotes % 2 == 0:
            yield match


def _lines_under(source: Source, head: Span, column: int, new: int) -> list[int]:
    """The lines that stand under a bracket. `head` is the part of its line ahead of it."""
    code = source.code.mask if source.language == "c++" else source.module.mask
    line, opener = code[head.start : head.end], head.end
    if code[opener] == " " or "\t" in line or not line.isascii():
        return []
    # Inside a comment or a string, the indentation is content.
    lines = _INDENTATION.finditer(source.text, opener, closer(code, opener))
    if source.language == "c++":
        lines = _outside_strings(code, opener, lines)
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
    if not source.may_contain(" \\"):
        return
    text = source.text
    for macro in source.code.macros:
        first = layout.line_start(revision.original, revision.original_offset(macro.start))
        old = _CONTINUED_LINES.match(revision.original, first)
        if not old or "\t" in old[0] or "  \\" not in old[0]:
            continue
        widths = Counter(len(line.rstrip("\r")) - 1 for line in old[0].split("\n")[:-1])
        [(column, lines_in_column)] = widths.most_common(1)
        if lines_in_column < 2:
            continue
        paddings = _outside_strings(
            source.code.mask, macro.start, _PADDING.finditer(text, macro.start, macro.end)
        )
        # Each with the width of the code before it.
        gaps = {gap: gap.start() - layout.line_start(text, gap.start()) for gap in paddings}
        edited = [gap for gap, width in gaps.items() if revision.wrote(gap.start() - width, gap.end())]
        needed = max((gaps[gap] + 1 for gap in edited), default=0)
        if column < needed < _WIDEST_MACRO and len(widths) == 1:
            column, edited = needed, list(gaps)
        wanted = ((gap, " " * max(column - gaps[gap], 1)) for gap in edited)
        yield [Edit(*gap.span(), padding) for gap, padding in wanted if padding != gap[0]]
