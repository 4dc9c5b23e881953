"""A report as text and as JSON."""

import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path

from thc2aten.doctor.model import Diagnosis, Report
from thc2aten.output.text import inert


def render_json(report: Report) -> str:
    return json.dumps({"version": 1, **dataclasses.asdict(report)}, default=str, indent=2)


def render_text(report: Report, read_log: bool) -> str:
    lines = ["This machine"]
    for check in report.machine:
        lines.append(f"  {check.status:<7} {check.name:<8} {check.message}")
        if check.command:
            lines.append(f"{'':18} $ {check.command}")
    for finding in report.findings:
        lines += ["", *_finding(finding)]
    read = []
    if report.examined or not read_log:
        read.append(_count(len(report.examined), "built extension"))
    if read_log:
        read.append("the log")
    faults = _count(len(report.findings), "fault") if report.findings else "no fault"
    lines += ["", f"Found {faults} in {' and '.join(read)}."]
    return "\n".join(map(inert, lines))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def _finding(finding: Diagnosis) -> Iterator[str]:
    place = "".join(f"{part}:" for part in (finding.path and _shown(finding.path), finding.line) if part)
    yield f"{place} {finding.message} [{finding.rule or finding.cause}]".lstrip()
    yield from (f"  {detail}" for detail in finding.details)
    if finding.command:
        yield f"  $ {finding.command}"


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
