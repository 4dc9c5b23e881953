"""Verdicts as text and as JSON."""

import dataclasses
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from thc2aten.output.text import inert
from thc2aten.verify.verdict import Problem, Verdict

_WORDS = {
    "ok": "builds and imports",
    "script-failed": "the build script fails",
    "build-failed": "does not build",
    "import-failed": "builds, but does not import",
    "not-reached": "not built",
}


def render_text(verdicts: Sequence[Verdict]) -> str:
    """The report, safe to print as it is. It has no colour and no markup."""
    lines = [line for verdict in verdicts for line in _lines(verdict)]
    notes = dict.fromkeys(
        note for verdict in verdicts for note in verdict.notes if _is_shared(note, verdicts)
    )
    lines = [line for line in lines if line.removeprefix("  note: ") not in notes]
    lines += ["", *(f"note: {note}" for note in notes), _summary(verdicts)]
    return "\n".join(map(inert, lines)) + "\n"


def to_json(verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    """One object for each verdict, with the fields of `Verdict` and `ok`."""
    objects = [{"ok": verdict.ok, **dataclasses.asdict(verdict)} for verdict in verdicts]
    plain: list[dict[str, Any]] = json.loads(json.dumps(objects, default=_shown))
    return plain


def _is_shared(note: str, verdicts: Sequence[Verdict]) -> bool:
    return sum(note in verdict.notes for verdict in verdicts) > 1


def _lines(verdict: Verdict) -> Iterator[str]:
    words = _WORDS[verdict.status]
    if verdict.ok and verdict.cuda == "not-built":
        words += ", WITHOUT its CUDA half"
    if verdict.problems and all(problem.fault == "environment" for problem in verdict.problems):
        words += " here (the cause is outside the code)"
    details = [_shown(verdict.script)]
    if verdict.sources:
        kernels = sum(source.suffix == ".cu" for source in verdict.sources)
        details.append(_count(len(verdict.sources), "source") + (f", {kernels} CUDA" if kernels else ""))
    if verdict.deprecations:
        details.append(_count(len(verdict.deprecations), "deprecation warning"))
    yield f"{'ok  ' if verdict.ok else 'FAIL'} {verdict.name}: {words} ({'; '.join(details)})"
    alike: dict[tuple[str, str | None], list[Problem]] = {}
    for problem in verdict.problems:
        alike.setdefault((problem.message, problem.advice), []).append(problem)
    for first, *others in alike.values():
        yield f"  {_place(first)}: {first.message}" if first.path else f"  {first.message}"
        yield from (f"  {_place(other)}: the same" for other in others)
        if first.advice:
            yield f"    {first.advice}" + (f" [{first.rule}]" if first.rule else "")
    yield from (f"  note: {note}" for note in verdict.notes)
    if verdict.log and not verdict.ok:
        yield f"  full log: {verdict.log}"


def _summary(verdicts: Sequence[Verdict]) -> str:
    passed = [verdict for verdict in verdicts if verdict.ok]
    summary = f"Built and imported {len(passed)} of {_count(len(verdicts), 'extension')}"
    if halves := sum(verdict.cuda == "not-built" for verdict in passed):
        summary += f", {halves} without the CUDA half"
    return summary + (". No operator was run: that is for your tests." if passed else ".")


def _place(problem: Problem) -> str:
    parts = (problem.path and _shown(problem.path), problem.line, problem.column)
    return ":".join(str(part) for part in parts if part)


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
