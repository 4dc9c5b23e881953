"""Findings and the summary, as text for a person."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from thc2aten.core.changes import Change
from thc2aten.core.model import Finding, Skip
from thc2aten.engine.catalog import Rule
from thc2aten.output.review import sort_fixes
from thc2aten.output.text import as_argument, command_line, inert
from thc2aten.project.age.dating import Mark
from thc2aten.project.files import ignoring
from thc2aten.project.files.discovery import is_worktree, repository_root

_COLOURS = {"error": "31", "warning": "33", "hint": "36", "+": "32", "-": "31", "@": "36"}
_LINE_WIDTH = 160


def shown(path: Path) -> str:
    """Relative to the current folder, if it lies there."""
    here = os.getcwd().rstrip(os.sep) + os.sep
    return str(path).removeprefix(here).replace(os.sep, "/")


def _paint(text: str, kind: str, colour: bool) -> str:
    return f"\x1b[{_COLOURS[kind]}m{text}\x1b[0m" if colour else text


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}es" if noun.endswith("x") else f"{count} {noun}s"


def finding_lines(findings: Sequence[Finding], colour: bool) -> Iterator[str]:
    """Each finding with its source and what to do. One that a line repeats is shown once."""
    seen = set()
    for finding in findings:
        content = finding.path, finding.line, finding.rule, finding.message, finding.fixed
        if content in seen:
            continue
        seen.add(content)
        place = inert(f"{shown(finding.path)}:{finding.line}:{finding.column}:")
        yield f"{place} {_paint(finding.rule, finding.severity, colour)} {inert(finding.message)}"
        start = max(0, finding.column - _LINE_WIDTH // 2) if len(finding.source_line) > _LINE_WIDTH else 0
        line = finding.source_line[start : start + _LINE_WIDTH].replace("\t", " ")
        margin = " " * len(str(finding.line))
        yield f"  {finding.line} | {inert(line)}"
        indent = " " * len(inert(line[: finding.column - 1 - start]))
        yield f"  {margin} | {indent}{_paint('^', finding.severity, colour)}"
        yield f"  {margin} = {finding.severity}: {inert(next_step(finding))}"


def next_step(finding: Finding) -> str:
    if finding.fixed:
        return "`thc2aten migrate` fixes this."
    advice = finding.advice or f"See `thc2aten explain {finding.rule}`."
    return f"{advice} --unsafe-fixes applies the likely fix." if finding.fix == "unsafe" else advice


def skip_lines(skipped: Sequence[Skip]) -> Iterator[str]:
    for skip in skipped:
        yield inert(f"{'error' if skip.failed else 'passed over'}: {shown(skip.path)} {skip.reason}")


def age_lines(ages: Sequence[tuple[Path, Mark]]) -> Iterator[str]:
    by_age: dict[str, list[tuple[Path, Mark]]] = {}
    for folder, mark in ages:
        which = (
            "torch {}.{}".format(*mark.since)
            if any(mark.since)
            else "a torch before {}.{}".format(*mark.before)
        )
        by_age.setdefault(which, []).append((folder, mark))
    for which, ((folder, mark), *others) in by_age.items():
        more = f" and {plural(len(others), 'more folder')} were" if others else " was"
        subject = f"{shown(folder / '_')[:-1] or './'}{more} written" if len(ages) > 1 else "Written"
        evidence = f"{mark.text} at {shown(mark.source.path)}:{mark.line}"
        if any(other.source.path != mark.source.path for _, other in others):
            evidence += " and the like"
        yield inert(f"{subject} for {which}, going by {evidence}.")


def lines_by_file(findings: Iterable[Finding]) -> Iterator[tuple[Path, str]]:
    found: dict[Path, set[int]] = {}
    for finding in findings:
        found.setdefault(finding.path, set()).add(finding.line)
    return ((path, ", ".join(map(str, sorted(lines)))) for path, lines in found.items())


def _fix_lines(findings: Sequence[Finding], rules: Mapping[str, Rule]) -> Iterator[str]:
    fixes = sort_fixes(findings, rules)
    yield from (f"- {rule}: {count}" for rule, count in fixes.mechanical)
    if fixes.to_review:
        yield f"Review {sum(map(len, fixes.to_review.values()))} of them, which could change behaviour:"
    for (rule, reason), group in fixes.to_review.items():
        yield inert(f"- {rule}: {len(group)}. {reason}")
        yield from (inert(f"    {shown(path)}:{lines}") for path, lines in lines_by_file(group))


def summary_lines(
    findings: Sequence[Finding],
    changes: Sequence[Change],
    rules: Mapping[str, Rule],
    files: int,
    written: bool,
) -> Iterator[str]:
    fixes = sum(finding.fixed for finding in findings)
    left = Counter(finding.severity for finding in findings if not finding.fixed)
    if changes:
        verb = "Made" if written else "Would make"
        yield f"{verb} {plural(fixes, 'fix')} in {plural(len(changes), 'file')}:"
        yield from _fix_lines(findings, rules)
    else:
        yield f"Nothing to change in {plural(files, 'file')}." if files else "No source was read."
    if left:
        yield "Left for you: " + ", ".join(plural(left[kind], kind) for kind in sorted(left)) + "."
    yield from _submodule_lines(changes)
    new = [c.new_path for c in changes if c.new_path and c.new_path != c.old_path]
    gone = [shown(c.old_path) for c in changes if c.old_path and c.new_path != c.old_path]
    if gone:
        yield inert(f"{'Removed or renamed' if written else 'Would remove or rename'}: {', '.join(gone)}")
    if new:
        yield f"{'New files' if written else 'New files, once applied'}: {_how_to_add(new)}"


def _submodule_lines(changes: Sequence[Change]) -> Iterator[str]:
    """A commit of the project does not hold those edits, and its next clone would lack them."""
    here = Path(os.path.realpath(os.getcwd()))
    root_of = cache(repository_root)
    for root, count in Counter(root_of(change.new_path.parent) for change in changes).items():
        outer = root and not here.is_relative_to(root) and repository_root(root.parent)
        if root and outer and os.path.isfile(outer / ".gitmodules") and not is_worktree(root):
            yield inert(
                f"In the submodule {shown(root)}: {plural(count, 'file')}. "
                "Commit there too, and point .gitmodules at a fork that has the commit."
            )


def _how_to_add(paths: Sequence[Path]) -> str:
    """A `git add` for each repository, or only the names if there is none."""
    by_root: dict[Path | None, list[Path]] = {}
    for path in paths:
        by_root.setdefault(repository_root(path), []).append(path)
    commands = [_git_add(root, members) for root, members in by_root.items() if root]
    return " && ".join(commands) or inert(", ".join(map(shown, paths)))


def _git_add(root: Path, paths: Sequence[Path]) -> str:
    here = Path(os.path.realpath(os.getcwd()))
    is_elsewhere = repository_root(here) != root
    names = [as_argument(Path(os.path.relpath(p, root if is_elsewhere else here)).as_posix()) for p in paths]
    words = ["git", "-C", shown(root)] if is_elsewhere else ["git"]
    if any(mark in name for name in names for mark in "*?[\\"):
        words.append("--literal-pathspecs")
    words.append("add")
    is_ignored = ignoring.by_files(root)
    # Projects that use Cython often ignore every .cpp file.
    if any(is_ignored(path, False) for path in paths):
        words.append("--force")
    return command_line([*words, *names])


def patch_for_terminal(patch: bytes, colour: bool) -> str:
    """Control characters are made visible."""
    lines = (inert(line.removesuffix("\r")) for line in patch.decode("utf-8", "replace").split("\n")[:-1])
    return "".join(
        (_paint(line, line[0], colour) if line[:1] in ("+", "-", "@") else line) + "\n" for line in lines
    )
