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
        lines += [f"{'':18} $ {check.command}"] if check.command else []
    for finding in report.findings:
        lines += ["", *_finding(finding)]
    faults = len(report.findings)
    read = [f"{len(report.examined)} built extension{'s' * (len(report.examined) != 1)}"]
    if read_log:
        read = [*(read if report.examined else []), "the log"]
    lines += ["", f"Found {faults or 'no'} fault{'s' * (faults > 1)} in {' and '.join(read)}."]
    return "\n".join(map(inert, lines))


def _finding(finding: Diagnosis) -> Iterator[str]:
    place = "".join(f"{part}:" for part in (finding.path and _shown(finding.path), finding.line) if part)
    yield f"{place} {finding.message} [{finding.rule or finding.cause}]".lstrip()
    yield from (f"  {detail}" for detail in finding.details)
    if finding.command:
        yield f"  $ {finding.command}"


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
