"""The lines of a text, indexed, since clean-up asks about them once for each edit."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from thc2aten.core.changes import Revision
from thc2aten.syntax.layout import first_line_start

_BLANKS = re.compile(r"[ \t]*")


class Lines:
    def __init__(self, text: str) -> None:
        self.text = text
        lines = (text + " ").encode("latin-1").splitlines(keepends=True)  # as bytes, only CR and LF end one
        self._starts = [first_line_start(text), *accumulate(map(len, lines[:-1]))]

    def start(self, position: int) -> int:
        index = bisect_right(self._starts, position)
        return self._starts[index - 1] if index else 0

    def end(self, position: int) -> int:
        """Where the line's break starts."""
        following = self.following(position)
        for line_break in ("\r\n", "\n", "\r"):
            if self.text.endswith(line_break, self.start(position), following):
                return following - len(line_break)
        return following

    def following(self, position: int) -> int:
        """Where the next line starts, or the text ends."""
        index = bisect_right(self._starts, position)
        return self._starts[index] if index < len(self._starts) else len(self.text)

    def indentation(self, position: int) -> str:
        blanks = _BLANKS.match(self.text, self.start(position))
        return blanks[0] if blanks else ""

    @cached_property
    def longest(self) -> int:
        return max(self.end(start) - start for start in self._starts)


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
