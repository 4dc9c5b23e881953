"""Findings for machines: JSON, SARIF and GitHub annotations."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from thc2aten import __version__
from thc2aten.core.model import Finding, Skip
from thc2aten.engine.catalog import Rule
from thc2aten.output.reference import explanation
from thc2aten.output.report import next_step, shown
from thc2aten.output.text import inert
from thc2aten.project.files.discovery import repository_root

JSON_VERSION = 1


def as_json(findings: Sequence[Finding], skipped: Sequence[Skip]) -> dict[str, Any]:
    fields = ("rule", "line", "column", "severity", "message", "fix", "fixed", "advice")
    return {
        "version": JSON_VERSION,
        "findings": [
            {"path": shown(f.path), **{name: getattr(f, name) for name in fields}} for f in findings
        ],
        "skipped": [{"path": shown(s.path), "reason": s.reason, "failed": s.failed} for s in skipped],
    }


def as_sarif(
    findings: Sequence[Finding], skipped: Sequence[Skip], rules: Mapping[str, Rule]
) -> dict[str, Any]:
    ids = sorted({finding.rule for finding in findings})
    descriptors = [_descriptor(rules[rule]) for rule in ids]
    results = [
        {
            "ruleId": finding.rule,
            "ruleIndex": ids.index(finding.rule),
            "level": "note" if finding.severity == "hint" else finding.severity,
            "message": {"text": f"{finding.message}. {next_step(finding)}"},
            "locations": [
                _location(finding.path, region={"startLine": finding.line, "startColumn": finding.column})
            ],
        }
        for finding in findings
    ]
    notifications = [
        {
            "level": "error" if s.failed else "note",
            "message": {"text": s.reason},
            "locations": [_location(s.path)],
        }
        for s in skipped
    ]
    run = {
        "tool": {"driver": {"name": "thc2aten", "version": __version__, "rules": descriptors}},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {
                "executionSuccessful": not any(s.failed for s in skipped),
                "toolExecutionNotifications": notifications,
            }
        ],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _descriptor(rule: Rule) -> dict[str, Any]:
    page = "\n".join(explanation(rule))
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(f"{rule.summary}. {rule.reason}".split())},
        "help": {"text": page.removeprefix("## "), "markdown": page},
    }


def _in_repository(path: Path) -> str:
    """GitHub reads a path from the top of the repository, wherever in it the command ran."""
    root = repository_root(Path.cwd())
    return path.relative_to(root).as_posix() if root and path.is_relative_to(root) else shown(path)


def _location(path: Path, **region: dict[str, int]) -> dict[str, Any]:
    name = _in_repository(path)
    uri = path.as_uri() if Path(name).is_absolute() else quote(name, errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}


def github_lines(findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings:
        level = "notice" if finding.severity == "hint" else finding.severity
        file = inert(_in_repository(finding.path)).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
        message = inert(f"{finding.message}. {next_step(finding)}").replace("%", "%25")
        place = f"file={file},line={finding.line},col={finding.column}"
        yield f"::{level} {place},title={finding.rule}::{message}"
