"""Verdicts as text and as JSON."""

import dataclasses
import io
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from thc2aten.output.text import inert
from thc2aten.verify.verdict import Operator, Probe, Problem, Run, Verdict
from thc2aten.verify.workplace.processes import signal_name

_MARKS = {"ok": "ok  ", "not-checked": "skip"}
_WORDS = {
    "ok": "builds and imports",
    "script-failed": "the build script fails",
    "build-failed": "does not build",
    "import-failed": "builds, but does not import",
    "not-reached": "not built",
    "not-checked": "could not be checked here: it uses the GPU as it is imported",
}


class TextReport:
    """Prints each verdict as it comes. It has no colour and no markup, and is safe to print as it is."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._shown: dict[tuple[str, Path], set[str]] = {}
        self._notes: set[str] = set()

    def show(self, verdict: Verdict) -> None:
        """Of a verdict that was shown before, only what is new. A note is given once."""
        shown = self._shown.setdefault((verdict.name, verdict.script), set())
        heading, *details = _lines(verdict)
        details = [line for line in details if line not in shown and line not in self._notes]
        if details or heading not in shown:
            self._print([heading, *details])
        shown.update([heading, *details])
        self._notes.update(line for line in details if line.startswith("  note: "))

    def close(self, verdicts: Sequence[Verdict]) -> None:
        for verdict in verdicts:
            self.show(verdict)
        self._print(["", *_summary(verdicts)])

    def _print(self, lines: list[str]) -> None:
        print(*map(inert, lines), sep="\n", file=self._stream, flush=True)


def render_text(verdicts: Sequence[Verdict]) -> str:
    """The whole report at once."""
    text = io.StringIO()
    TextReport(text).close(verdicts)
    return text.getvalue()


def to_json(verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    """One object for each verdict, with the fields of `Verdict`, `ok` and `passed`."""
    objects = [
        {"ok": verdict.ok, "passed": verdict.passed, **dataclasses.asdict(verdict)} for verdict in verdicts
    ]
    plain: list[dict[str, Any]] = json.loads(json.dumps(objects, default=_shown))
    return plain


def _lines(verdict: Verdict) -> Iterator[str]:
    words = _WORDS[verdict.status]
    if verdict.ok and verdict.cuda == "not-built":
        words += ", WITHOUT its CUDA half"
    if (
        not verdict.passed
        and verdict.problems
        and all(problem.fault == "environment" for problem in verdict.problems)
    ):
        words += " here (the cause is outside the code)"
    details = [_shown(verdict.script)]
    if verdict.sources:
        kernels = sum(source.suffix == ".cu" for source in verdict.sources)
        details.append(_count(len(verdict.sources), "source") + (f", {kernels} CUDA" if kernels else ""))
    if verdict.wrappers:
        details.append(_count(len(verdict.wrappers), "wrapper"))
    if verdict.deprecations:
        details.append(_count(len(verdict.deprecations), "deprecation warning"))
    yield f"{_MARKS.get(verdict.status, 'FAIL')} {verdict.name}: {words} ({'; '.join(details)})"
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
    for operator in verdict.operators:
        yield from _operator_lines(operator)
    if verdict.never_called:
        yield f"  never called: {', '.join(verdict.never_called)}"


def _operator_lines(operator: Operator) -> Iterator[str]:
    def names(result: str) -> str:
        return ", ".join(probe.name for probe in operator.probes if probe.result == result)

    parts = [f"FAULT in {names('fault')}"] if names("fault") else []
    if passed := [probe.difference or 0 for probe in operator.probes if probe.result == "passed"]:
        parts.append(f"passed {names('passed')} (largest difference {max(passed):.1e})")
    parts += [f"{result} {names(result)}" for result in ("refused", "inconclusive") if names(result)]
    yield f"  {operator.name}: {'; '.join(parts)}"
    doubts: dict[str, list[str]] = {}
    for probe in operator.probes:
        detail = probe.detail + (f" (difference {probe.difference:.2g})" if probe.difference else "")
        if probe.result == "fault":
            yield f"    {_place(probe)}: {detail}"
            yield f"      {probe.cause}" + (f" [{probe.rule}]" if probe.rule else "")
            if probe.saved:
                yield f"      saved: {probe.saved}"
        elif probe.rule:
            yield f"    refused under {probe.name}. To run there: thc2aten migrate --select {probe.rule}"
        elif probe.result == "inconclusive":
            doubts.setdefault(detail, []).append(probe.name)
    yield from (f"    {', '.join(probes)}: {detail}" for detail, probes in doubts.items())
    for fix in operator.fixes:
        outcome = "cured by the fix" if fix.kept else f"the fix was taken back, since {fix.reason}"
        yield f"    {', '.join(fix.probes)}: {outcome} [{fix.rule}]"


def _summary(verdicts: Sequence[Verdict]) -> Iterator[str]:
    passed = [verdict for verdict in verdicts if verdict.ok]
    summary = f"Built and imported {len(passed)} of {_count(len(verdicts), 'extension')}"
    if halves := sum(verdict.cuda == "not-built" for verdict in passed):
        summary += f", {halves} without the CUDA half"
    if unchecked := sum(verdict.status == "not-checked" for verdict in verdicts):
        summary += f"; {unchecked} could not be checked without a GPU"
    runs = dict.fromkeys(verdict.run for verdict in verdicts if verdict.run)
    yield summary + (
        "." if runs or not passed else ". No operator was run: for that, add --run COMMAND --probe."
    )
    for run in runs:
        yield f"{'' if run.exit_status == 0 else 'FAIL '}`{run.command}` {_ending(run)}."
        yield from (f"note: {note}" for note in run.notes)
    results = [
        {probe.result for probe in operator.probes} for each in verdicts for operator in each.operators
    ]
    if results:
        faulty = sum("fault" in each for each in results)
        unsure = sum("inconclusive" in each and "fault" not in each for each in results)
        counts = f"{faulty} with a fault, {unsure} inconclusive in part"
        yield f"{'FAIL ' if faulty else ''}Probed {_count(len(results), 'operator')}: {counts}."
    elif any(verdict.never_called for verdict in verdicts):
        yield "Nothing was probed: the command gave no tensor to a function of these extensions."


def _ending(run: Run) -> str:
    if run.exit_status is None:
        return "was stopped at the time limit"
    if cause := signal_name(run.exit_status):
        return f"was killed: {cause}"
    return f"exited with status {run.exit_status}" if run.exit_status else "succeeded"


def _place(at: Problem | Probe) -> str:
    parts = (at.path and _shown(at.path), at.line, at.column if isinstance(at, Problem) else None)
    return ":".join(str(part) for part in parts if part)


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
