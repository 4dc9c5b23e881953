"""Writes changes as a unified diff that `git apply` and `patch -p1` both turn into the same bytes."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.changes import Change, Revision, apply
from thc2aten.core.model import Edit

_CONTEXT = 3


class _Block(NamedTuple):
    """Old lines `[start, end)` become `lines`."""

    start: int
    end: int
    lines: list[str]


def unified_diff(changes: Sequence[Change], base: Path, git_renames: bool) -> bytes:
    """Without `git_renames`, which git skips in a sub-folder, a rename is a deletion and a creation."""
    plain, renames = [], []
    for old, new, revision in changes:
        if old and new and old != new and git_renames:
            head = f"diff --git {_name(old, base, 'a/')} {_name(new, base, 'b/')}\n"
            head += f"rename from {_name(old, base)}\nrename to {_name(new, base)}\n"
            renames.append(head + _section(old, new, revision, base))
        elif old and new and old != new:
            removal = Revision(revision.original).edited([Edit(0, len(revision.original), "")])
            plain.append(_section(old, None, removal, base))
            plain.append(_section(None, new, Revision("").edited([Edit(0, 0, revision.text)]), base))
        else:
            plain.append(_section(old, new, revision, base))
    return "".join(plain + renames).encode("latin-1")


def _name(path: Path, base: Path, prefix: str = "") -> str:
    name = prefix + os.fsencode(path.relative_to(base).as_posix()).decode("latin-1")
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda match: f"\\{ord(match[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'


def _section(old: Path | None, new: Path | None, revision: Revision, base: Path) -> str:
    if revision.text == revision.original:
        return ""
    head = ""
    for marker, path, prefix in (("---", old, "a/"), ("+++", new, "b/")):
        name = _name(path, base, prefix) if path else "/dev/null"
        head += f"{marker} {name}" + ("\t\n" if " " in name else "\n")
    lines = _lines(revision.original)
    return head + "".join(_hunks(lines, list(_blocks(revision, lines))))


def _lines(text: str) -> list[str]:
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def _blocks(revision: Revision, lines: list[str]) -> Iterator[_Block]:
    text = revision.original
    groups: list[tuple[int, int, list[Edit]]] = []
    for edit in revision.edits:
        if groups and edit.end < groups[-1][1]:  # a long line is searched only once
            groups[-1][2].append(edit)
            continue
        start, end = text.rfind("\n", 0, edit.start) + 1, text.find("\n", edit.end) + 1 or len(text)
        if groups and start <= groups[-1][1]:
            groups[-1][2].append(edit)
            groups[-1] = (groups[-1][0], end, groups[-1][2])
        else:
            groups.append((start, end, [edit]))
    line, counted = 0, 0
    for start, end, edits in groups:
        line, counted = line + text.count("\n", counted, start), start
        old = _lines(text[start:end])
        new = _lines(apply(text[start:end], (Edit(e.start - start, e.end - start, e.text) for e in edits)))
        for first, last, replacement in _differences(old, new):
            yield _Block(line + first, line + last, replacement)


def _differences(old: list[str], new: list[str]) -> Iterator[_Block]:
    if len(old) == len(new) and (
        len(old) == 1 or set(old).isdisjoint(n for o, n in zip(old, new, strict=True) if o != n)
    ):
        for differs, run in groupby(range(len(old)), key=lambda index: old[index] != new[index]):
            if differs:
                indices = list(run)
                yield _Block(indices[0], indices[-1] + 1, new[indices[0] : indices[-1] + 1])
        return
    from difflib import SequenceMatcher

    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield _Block(start, end, new[new_start:new_end])


def _hunks(lines: list[str], blocks: list[_Block]) -> Iterator[str]:
    groups: list[list[_Block]] = []
    for block in blocks:
        if groups and block.start - groups[-1][-1].end <= 2 * _CONTEXT:
            groups[-1].append(block)
        else:
            groups.append([block])
    shift = 0
    for group in groups:
        start, end = max(group[0].start - _CONTEXT, 0), min(group[-1].end + _CONTEXT, len(lines))
        body, position = [], start
        for block in group:
            body += [" " + line for line in lines[position : block.start]]
            body += ["-" + line for line in lines[block.start : block.end]]
            body += ["+" + line for line in block.lines]
            position = block.end
        body += [" " + line for line in lines[position:end]]
        growth = sum(len(block.lines) - (block.end - block.start) for block in group)
        yield f"@@ -{_range(start, end - start)} +{_range(start + shift, end - start + growth)} @@\n"
        yield from (
            line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in body
        )
        shift += growth


def _range(start: int, length: int) -> str:
    """An empty range is named by the line ahead of it."""
    return f"{start + 1 if length else start},{length}"
