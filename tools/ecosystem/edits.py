"""Where two migrations of a project differ, and which rules made the edits there."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import NamedTuple

from .copies import Copy
from .versions import Run

NO_RULE = "(follows from other edits)"
_NEAR = 3  # lines between a finding and an edit that it may have caused


class Difference(NamedTuple):
    rules: str
    path: str
    line: int
    original: tuple[str, ...]
    baseline: tuple[str, ...]
    current: tuple[str, ...]


class _Hunk(NamedTuple):
    start: int  # in the original's lines
    end: int
    lines: list[str]


def differences(copy: Copy, baseline: Run, current: Run) -> Iterator[Difference]:
    names = {*baseline.changes, *current.changes}
    renamed = {_renamed_from(copy, name, baseline, current): name for name in sorted(names)}
    for name in sorted(names - (renamed.keys() - set(renamed.values()))):
        origin = _renamed_from(copy, name, baseline, current)
        original = copy.original(origin)
        old, new = (run.changes.get(name, original) for run in (baseline, current))
        if old != new:
            fixed = [f for f in (*baseline.findings, *current.findings) if f["fixed"] and f["path"] == origin]
            for start, end, *texts in _differing(_lines(original), _lines(old), _lines(new)):
                yield Difference(_rules_at(fixed, start, end), name, start + 1, *texts)


def _renamed_from(copy: Copy, name: str, *runs: Run) -> str:
    """A port gives a source another suffix. Any other file stands for itself."""
    if copy.original(name) is None:
        for run in runs:
            for other, content in run.changes.items():
                if content is None and PurePosixPath(other).with_suffix("") == PurePosixPath(
                    name
                ).with_suffix(""):
                    return other
    return name


def _lines(content: bytes | None) -> list[str]:
    return [line.decode(errors="replace") for line in (content or b"").splitlines(keepends=True)]


def _hunks(original: list[str], edited: list[str]) -> list[_Hunk]:
    steps = SequenceMatcher(None, original, edited).get_opcodes()
    return [
        _Hunk(start, end, edited[first:last]) for kind, start, end, first, last in steps if kind != "equal"
    ]


def _differing(
    original: list[str], old: list[str], new: list[str]
) -> Iterator[tuple[int, int, tuple[str, ...], tuple[str, ...], tuple[str, ...]]]:
    """Each range of the original that the two results rewrite differently, with its three texts."""
    old_hunks, new_hunks = _hunks(original, old), _hunks(original, new)
    ranges: list[tuple[int, int]] = []
    for hunk in sorted(old_hunks + new_hunks):
        if ranges and hunk.start <= ranges[-1][1]:
            ranges[-1] = (ranges[-1][0], max(ranges[-1][1], hunk.end))
        else:
            ranges.append((hunk.start, hunk.end))
    for start, end in ranges:
        before, after = (_rewritten(original, start, end, hunks) for hunks in (old_hunks, new_hunks))
        if before != after:
            yield start, end, tuple(original[start:end]), before, after


def _rewritten(original: list[str], start: int, end: int, hunks: list[_Hunk]) -> tuple[str, ...]:
    lines: list[str] = []
    position = start
    for hunk in hunks:
        if start <= hunk.start and hunk.end <= end:
            lines += original[position : hunk.start] + hunk.lines
            position = hunk.end
    return (*lines, *original[position:end])


def _rules_at(fixed: list[dict], start: int, end: int) -> str:
    for reach in (0, _NEAR):
        if rules := {finding["rule"] for finding in fixed if start - reach < finding["line"] <= end + reach}:
            return ", ".join(sorted(rules))
    return NO_RULE
