"""Lines that an edit made too long are broken."""

import re
from collections.abc import Iterator

from thc2aten.core.changes import Revision
from thc2aten.core.model import Edit
from thc2aten.fixers.cleanup.alignment import closer, columns
from thc2aten.project import Source
from thc2aten.syntax import layout

_WIDTH = 80
_TOLERATED = 100  # a line up to this long is left as it is
_LONGEST = 120  # a longer name alone may stretch a line this far


def rewrapped(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    """Arguments that an edit took from several lines."""
    for edit, (start, end) in zip(revision.edits, revision.written, strict=True):
        if revision.replaced(edit).count("\n") > edit.text.count("\n") and ", " in edit.text:
            indentation = layout.indentation(revision.original, edit.end)
            old, new = columns(revision, _opener(source.code.mask, start))
            yield list(_breaks(source, start, end, " " * new if indentation == " " * old else indentation))


def opened(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    """The arguments of a call go on a line of their own, if its new name made the file's longest line."""
    text = source.text
    breaks: dict[int, Edit] = {}  # one for each line
    for start, end in revision.written:
        first, last = layout.line_start(text, start), layout.line_end(text, start).start
        if last - first <= _LONGEST:
            continue
        mask = source.code.mask
        if (opener := mask.find("(", start, min(end + 1, last))) < 0:
            continue
        indentation = layout.indentation(text, start)
        indentation += "\t" if indentation.endswith("\t") else "    "
        fits = max(opener - first, len(indentation) + last - opener) <= _TOLERATED
        ends_line = mask[closer(mask, opener) : last].strip().lstrip(")") == ";"
        if fits and ends_line and text[opener + 1] not in " )" and not source.code.macro_at(start):
            if last - first > max(map(len, revision.original.splitlines())):
                breaks[first] = Edit(opener + 1, opener + 1, layout.newline(text, start) + indentation)
    yield list(breaks.values())


def _opener(mask: str, position: int) -> int:
    """The parenthesis around a position."""
    depth = 0
    while position and depth >= 0:
        position -= 1
        depth += (mask[position] == ")") - (mask[position] == "(")
    return position


def _breaks(source: Source, start: int, end: int, indentation: str) -> Iterator[Edit]:
    text = source.text
    continuation = layout.newline(text, start) + indentation
    if source.code.macro_at(start):
        continuation = " \\" + continuation
    commas = list(_outer_commas(source.code.mask, start, end))
    margin = 0  # where the present line would start, were it not for the breaks so far
    for comma, following in zip(commas, [*commas[1:], end], strict=False):
        first, last = layout.line_start(text, comma), layout.line_end(text, comma).start
        margin = max(margin, first)
        is_too_long = last - first > _TOLERATED and min(following, last) - margin >= _WIDTH
        if is_too_long and text[comma + 1] == " " and text[comma + 2] not in " \\/\r\n":
            margin = comma + 2 - len(indentation)
            yield Edit(comma + 1, comma + 2, continuation)


def _outer_commas(mask: str, start: int, end: int) -> Iterator[int]:
    depth = 0
    for symbol in re.compile(r"[][(){},]").finditer(mask, start, end):
        depth += (symbol[0] in "([{") - (symbol[0] in ")]}")
        if symbol[0] == "," and not depth:
            yield symbol.start()
