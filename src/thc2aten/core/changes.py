"""Accumulates edits to a file, always remembering them against the text as it was read."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.model import Edit, Span


def apply(text: str, edits: Iterable[Edit]) -> str:
    """`edits` are in order and do not overlap."""
    pieces: list[str] = []
    position = 0
    for edit in edits:
        pieces += (text[position : edit.start], edit.text)
        position = edit.end
    return "".join([*pieces, text[position:]])


class Revision:
    def __init__(self, original: str, text: str | None = None, edits: Sequence[Edit] = ()) -> None:
        self.original = original
        self.text = original if text is None else text
        self.edits = edits
        self._starts: list[int] = []  # of each edit's text in `self.text`
        shift = 0
        for edit in edits:
            self._starts.append(edit.start + shift)
            shift += len(edit.text) - (edit.end - edit.start)

    def original_offset(self, offset: int) -> int:
        """Where a position of the current text came from."""
        index = bisect_right(self._starts, offset) - 1
        if index < 0:
            return offset
        edit = self.edits[index]
        beyond = offset - self._starts[index] - len(edit.text)
        return edit.end + beyond if beyond >= 0 else edit.start

    @property
    def written(self) -> list[Span]:
        """Where the edits stand in the current text."""
        return [Span(start, start + len(e.text)) for start, e in zip(self._starts, self.edits, strict=True)]

    def wrote(self, start: int, end: int) -> bool:
        """Whether an edit lies in or borders on this part of the current text."""
        index = bisect_right(self._starts, end) - 1
        return index >= 0 and self._starts[index] + len(self.edits[index].text) >= start

    def replaced(self, edit: Edit) -> str:
        return self.original[edit.start : edit.end]

    def edited(self, edits: Sequence[Edit]) -> "Revision":
        """This revision after more edits, which are placed in its current text."""
        if not edits:
            return self
        edits = sorted(edits, key=lambda edit: edit[:2])
        text = apply(self.text, edits)
        # Regions of the current text, each with how much it grew earlier and how much it grows now.
        regions = [(e.start, e.end, 0, len(e.text) - (e.end - e.start)) for e in edits]
        for start, edit in zip(self._starts, self.edits, strict=True):
            regions.append((start, start + len(edit.text), len(edit.text) - (edit.end - edit.start), 0))
        merged: list[list[int]] = []
        for start, end, earlier, now in sorted(regions):
            if merged and start <= merged[-1][1]:
                last = merged[-1]
                last[1:] = max(last[1], end), last[2] + earlier, last[3] + now
            else:
                merged.append([start, end, earlier, now])
        combined, behind, ahead = [], 0, 0
        for start, end, earlier, now in merged:
            combined.append(
                Edit(start - behind, end - behind - earlier, text[start + ahead : end + ahead + now])
            )
            behind, ahead = behind + earlier, ahead + now
        return Revision(self.original, text, combined)


class Change(NamedTuple):
    """One file's part of the result. A created file has no old path."""

    old_path: Path | None
    new_path: Path
    revision: Revision


class EditSet:
    """The edits taken for one file in one pass. Equal edits merge; overlapping ones are refused."""

    def __init__(self, edits: Iterable[Edit] = ()) -> None:
        self.edits: list[Edit] = []
        self.add(edits)

    def is_disjoint(self) -> bool:
        return all(first.end <= second.start for first, second in pairwise(self.edits))

    def accepts(self, edits: Iterable[Edit]) -> bool:
        for edit in edits:
            index = bisect_right(self.edits, edit[:2], key=lambda taken: taken[:2])
            for taken in self.edits[max(0, index - 1) : index + 1]:
                if taken[:3] != edit[:3] and taken.start < edit.end and edit.start < taken.end:
                    return False
        return True

    def add(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            index = bisect_right(self.edits, edit[:2], key=lambda taken: taken[:2])
            if all(taken[:3] != edit[:3] for taken in self.edits[max(0, index - 4) : index]):
                self.edits.insert(index, Edit(*edit[:3]))


class Insertions:
    """Where the fixes of one pass insert within a line.

    Two fixes that insert at one place, such as two wrappers, do not tell which is the outer one. Whole
    lines may stand in any order.
    """

    def __init__(self) -> None:
        self._fix_at: dict[int, Sequence[Edit]] = {}

    def accepts(self, fix: Sequence[Edit]) -> bool:
        met = next((self._fix_at[offset] for offset in self._offsets(fix) if offset in self._fix_at), None)
        return met is None or met == fix

    def add(self, fix: Sequence[Edit]) -> None:
        self._fix_at.update(dict.fromkeys(self._offsets(fix), fix))

    @staticmethod
    def _offsets(fix: Sequence[Edit]) -> list[int]:
        return [edit.start for edit in fix if edit.start == edit.end and "\n" not in edit.text]
