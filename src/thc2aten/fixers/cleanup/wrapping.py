"""Lines that an edit made too long are broken."""

import re
from collections.abc import Iterator

from thc2aten.core.changes import Revision
from thc2aten.core.model import Edit
from thc2aten.fixers.cleanup.alignment import closer
from thc2aten.fixers.cleanup.lines import Lines, Versions
from thc2aten.project import Source
from thc2aten.syntax import layout

_PARENTHESIS = re.compile(r"[()]")
_WIDTH = 80
_TOLERATED = 100  # a line up to this long is left as it is
_LONGEST = 120  # a longer name alone may stretch a line this far


def rewrapped(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    """Breaks the arguments that an edit took from several lines."""
    versions = Versions(revision)
    joined = [
        (edit, span)
        for edit, span in zip(revision.edits, revision.written, strict=True)
        if revision.replaced(edit).count("\n") > edit.text.count("\n") and ", " in edit.text
    ]
    if not joined:
        return
    openers = _openers(source.code.mask, [span.start for _, span in joined])
    for (edit, (start, end)), opener in zip(joined, openers, strict=True):
        indentation = versions.old.indentation(edit.end)
        old, new = versions.columns(opener)
        if indentation == " " * old:
            indentation = " " * new
        yield list(_breaks(source, versions.new, start, end, indentation))


def opened(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    """The arguments of a call go on a line of their own, if its new name made the file's longest line."""
    text, versions = source.text, Versions(revision)
    breaks: dict[int, Edit] = {}  # one for each line
    for start, end in revision.written:
        first, last = versions.new.start(start), versions.new.end(start)
        if last - first <= _LONGEST or last - first <= versions.old.longest:
            continue
        mask = source.code.mask
        if (opener := mask.find("(", start, min(end + 1, last))) < 0:
            continue
        indentation = versions.new.indentation(start)
        indentation += "\t" if indentation.endswith("\t") else "    "
        if max(opener - first, len(indentation) + last - opener) > _TOLERATED:
            continue
        ends_line = mask[closer(mask, opener) : last].strip().lstrip(")") == ";"
        if ends_line and text[opener + 1] not in " )" and not source.code.macro_at(start):
            breaks[first] = Edit(opener + 1, opener + 1, layout.newline(text, start) + indentation)
    yield list(breaks.values())


def _openers(mask: str, positions: list[int]) -> Iterator[int]:
    """The parenthesis around each of some ascending positions, or 0."""
    unclosed: list[int] = []
    read = 0
    for position in positions:
        for found in _PARENTHESIS.finditer(mask, read, position):
            if found[0] == "(":
                unclosed.append(found.start())
            elif unclosed:
                unclosed.pop()
        read = position
        yield unclosed[-1] if unclosed else 0


def _breaks(source: Source, lines: Lines, start: int, end: int, indentation: str) -> Iterator[Edit]:
    text = source.text
    continuation = layout.newline(text, start) + indentation
    if source.code.macro_at(start):
        continuation = " \\" + continuation
    commas = list(_outer_commas(source.code.mask, start, end))
    margin = 0  # where the present line would start, were it not for the breaks so far
    for comma, following in zip(commas, [*commas[1:], end], strict=False):
        first, last = lines.start(comma), lines.end(comma)
        margin = max(margin, first)
        is_too_long = last - first > _TOLERATED and min(following, last) - margin >= _WIDTH
        if is_too_long and text[comma + 1] == " " and text[comma + 2] not in " \\/\r\n":
            margin = comma + 2 - len(indentation)
            yield Edit(comma + 1, comma + 2, continuation)


def _outer_commas(mask: str, start: int, end: int) -> Iterator[int]:
    depth = 0
    for symbol in re.compile(r"[][(){},]").finditer(mask, start, end):
        if symbol[0] != ",":
            depth += 1 if symbol[0] in "([{" else -1
        elif not depth:
            yield symbol.start()
