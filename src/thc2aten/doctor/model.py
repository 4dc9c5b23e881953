"""What `doctor` reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Cause = Literal[
    "stale",
    "abi",
    "other-python",
    "other-platform",
    "other-cuda",
    "cpu-torch",
    "own-symbol",
    "not-linked",
    "not-exported",
    "library-missing",
    "old-runtime",
    "shadowed",
    "no-gpu-code",
    "unreadable",
    "build-error",
    "environment",
]


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    message: str
    details: tuple[str, ...] = ()
    command: str | None = None
    """A shell command that cures it, once any edit in `details` is made."""
    rule: str | None = None
    path: Path | None = None
    line: int | None = None


@dataclass(frozen=True)
class Check:
    """One fact about the machine. A warning stops only some builds."""

    name: str
    status: Literal["ok", "warning", "error"]
    message: str
    command: str | None = None


@dataclass(frozen=True)
class Report:
    machine: list[Check]
    examined: list[Path]
    findings: list[Diagnosis]

    @property
    def exit_status(self) -> int:
        if any(finding.cause == "unreadable" for finding in self.findings):
            return 2
        return int(bool(self.findings) or any(check.status == "error" for check in self.machine))
