"""The lines of a text, indexed, since clean-up asks about them once for each edit."""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property

from thc2aten.core.changes import Revision
from thc2aten.syntax.layout import BOM

_LINE_END = re.compile(r"\r\n|\r|\n")
_BLANKS = re.compile(r"[ \t]*")


class Lines:
    def __init__(self, text: str) -> None:
        self.text = text
        breaks = list(_LINE_END.finditer(text))
        self._starts = [len(BOM) if text.startswith(BOM) else 0, *(each.end() for each in breaks)]
        self._ends = [*(each.start() for each in breaks), len(text)]

    def start(self, position: int) -> int:
        index = bisect_right(self._starts, position)
        return self._starts[index - 1] if index else 0

    def end(self, position: int) -> int:
        """Where the line's break starts."""
        return self._ends[bisect_left(self._ends, min(position, len(self.text)))]

    def following(self, position: int) -> int:
        """Where the next line starts, or the text ends."""
        index = bisect_right(self._starts, position)
        return self._starts[index] if index < len(self._starts) else len(self.text)

    def indentation(self, position: int) -> str:
        blanks = _BLANKS.match(self.text, self.start(position))
        return blanks[0] if blanks else ""

    @cached_property
    def longest(self) -> int:
        return max(end - start for start, end in zip(self._starts, self._ends, strict=True))


class Versions:
    """The lines of a file as it was read, and as it is now."""

    def __init__(self, revision: Revision) -> None:
        self.revision = revision

    @cached_property
    def old(self) -> Lines:
        return Lines(self.revision.original)

    @cached_property
    def new(self) -> Lines:
        return Lines(self.revision.text)

    def columns(self, opener: int) -> tuple[int, int]:
        """Where the inside of a bracket began, and where it begins now."""
        column, near = opener + 1 - self.new.start(opener), self.revision.original_offset(opener)
        was_at = self.old.text.find(self.new.text[opener], near, self.old.end(near))
        return column if was_at < 0 else was_at + 1 - self.old.start(was_at), column
