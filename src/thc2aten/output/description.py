"""A migration as the description of a pull request."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from thc2aten import __version__
from thc2aten.core.changes import Change
from thc2aten.core.model import Finding, Skip
from thc2aten.engine.catalog import Rule
from thc2aten.output.report import lines_by_file, next_step, plural
from thc2aten.output.review import sort_fixes
from thc2aten.output.text import inert

# A code span, which stays, or a character that Markdown would take for markup.
_MARKUP = re.compile(r"(`[^`]+`)|[\\`*<\[|&$~]|(?<![^\W_])_")
_FEW = 3


class Description(NamedTuple):
    findings: Sequence[Finding]
    skipped: Sequence[Skip]
    changes: Sequence[Change]
    rules: Mapping[str, Rule]
    base: Path
    build: Sequence[str]  # commands
    verified: Sequence[str]  # the lines of verify's report

    def lines(self) -> Iterator[str]:
        made = plural(sum(finding.fixed for finding in self.findings), "fix")
        outcome = f"{made} in {plural(len(self.changes), 'file')}" if self.changes else "no change"
        yield f"Migration to today's PyTorch and CUDA: thc2aten {__version__} made {outcome}."
        sections = {
            "What was broken": self._broken(),
            "Edits to review": self._to_review(),
            "Mechanical edits": self._mechanical(),
            "New files": self._new_files(),
            "What is left": self._left(),
            "Verification": self._verification(),
            "How to build": _block(self.build, "sh"),
        }
        for title, section in sections.items():
            if body := list(section):
                yield from ("", f"## {title}", "", *body)

    def _broken(self) -> Iterator[str]:
        faults: dict[str, list[str]] = {}
        for finding in self.findings:
            if finding.fixed and finding.severity == "error":
                faults.setdefault(finding.rule, []).append(
                    finding.message.removesuffix(f". {finding.notice}")
                )
        rules = sorted((self.rules[rule] for rule in faults), key=_by_release)
        rows = [(_first_few(faults[rule.id]), rule.broke, f"`{rule.id}`") for rule in rules]
        return _table(("Fault", "Since", "Rule"), rows)

    def _to_review(self) -> Iterator[str]:
        fixes = sort_fixes(self.findings, self.rules)
        for (rule, reason), findings in fixes.to_review.items():
            yield _prose(f"- `{rule}`: {self.rules[rule].summary}. {reason}")
            yield from (f"  - {place}" for place in self._places(findings))
        if fixes.mechanical and not fixes.to_review:
            yield "None: all edits are mechanical."

    def _mechanical(self) -> Iterator[str]:
        counts = sort_fixes(self.findings, self.rules).mechanical
        rows = [(str(count), self.rules[rule].summary, f"`{rule}`") for rule, count in counts]
        return _table(("Edits", "Cause", "Rule"), rows)

    def _new_files(self) -> Iterator[str]:
        for old, new, _ in self.changes:
            if old != new:
                yield f"- {self._name(new)}" + (f", which was {self._name(old)}" if old else "")

    def _left(self) -> Iterator[str]:
        alike: dict[tuple[str, str, str], list[Finding]] = {}
        for finding in self.findings:
            if not finding.fixed:
                alike.setdefault((finding.severity, finding.rule, next_step(finding)), []).append(finding)
        for (severity, rule, advice), findings in sorted(alike.items()):
            yield f"- **{severity}** " + _prose(f"`{rule}`: {advice}")
            by_message: dict[str, list[Finding]] = {}
            for finding in findings:
                by_message.setdefault(finding.message, []).append(finding)
            for message, same in by_message.items():
                yield f"  - {'; '.join(self._places(same))}: {_prose(message)}"
        for skip in self.skipped:
            yield f"- Passed over: {self._name(skip.path)} {_prose(skip.reason)}"

    def _verification(self) -> Iterator[str]:
        if self.verified:
            yield from (*_block(self.verified, "text"), "")
            yield "Nothing else was checked, and no result was compared with that of the old torch."
        else:
            yield "Nothing was built or run. `thc2aten verify` builds and imports the extensions."

    def _places(self, findings: Iterable[Finding]) -> Iterator[str]:
        return (f"{self._name(path)} line {lines}" for path, lines in lines_by_file(findings))

    def _name(self, path: Path) -> str:
        name = inert(Path(os.path.relpath(path, self.base)).as_posix()).replace("`", r"\x60")
        return f"`{name}`"


def _by_release(rule: Rule) -> tuple[str, list[int], str]:
    numbers = [int(number) for number in re.findall(r"\d+", rule.broke)]
    return rule.broke.partition(" ")[0].lower() or "~", numbers, rule.id


def _first_few(messages: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(messages))
    if len(distinct) > _FEW:
        distinct[_FEW:] = [f"and {len(distinct) - _FEW} more"]
    return "; ".join(distinct)


def _prose(text: str) -> str:
    return _MARKUP.sub(lambda match: match[1] or "\\" + match[0], _one_line(text))


def _one_line(text: str) -> str:
    return inert(text.replace("\n", " "))


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if not rows:
        return
    for row in (head, ["---"] * len(head), *rows):
        yield f"| {' | '.join(map(_cell, row))} |"


def _cell(text: str) -> str:
    """A bar ends a cell even inside a code span."""
    return _MARKUP.sub(lambda match: (match[1] or "").replace("|", r"\|") or "\\" + match[0], _one_line(text))


def _block(lines: Sequence[str], language: str) -> list[str]:
    fence = "```" + max(re.findall(r"`{3,}", "\n".join(lines)), key=len, default="")
    return [fence + language, *lines, fence] if lines else []
