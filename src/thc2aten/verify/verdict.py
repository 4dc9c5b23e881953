"""What `verify` concludes about one extension."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from thc2aten.toolchain.advice import Fault

Status = Literal["ok", "script-failed", "build-failed", "import-failed", "not-reached", "not-checked"]
Cuda = Literal["built", "failed", "not-built", "none"]
Result = Literal["passed", "refused", "skipped", "inconclusive", "fault"]


@dataclass(frozen=True)
class Problem:
    message: str
    path: Path | None = None
    line: int | None = None
    column: int | None = None
    fault: Fault = "code"
    rule: str | None = None
    advice: str | None = None


@dataclass(frozen=True)
class Probe:
    name: str
    result: Result
    detail: str = ""
    difference: float | None = None
    """The largest difference, over the largest value."""
    path: Path | None = None
    line: int | None = None
    cause: str | None = None
    saved: Path | None = None
    rule: str | None = None
    """The rule that mends this fault, or the hint that lifts this refusal."""


@dataclass(frozen=True)
class Fix:
    """A fix that `migrate` tried because of the faults that these probes found."""

    rule: str
    probes: tuple[str, ...]
    kept: bool
    reason: str | None = None
    """Why it was taken back."""


@dataclass(frozen=True)
class Operator:
    name: str
    functions: tuple[str, ...]
    """The functions of the extension that it was seen to call."""
    probes: tuple[Probe, ...]
    fixes: tuple[Fix, ...] = ()


@dataclass(frozen=True)
class Run:
    command: str
    exit_status: int | None
    """None if it was stopped at the time limit."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    name: str
    """The extension's name; the script's if that failed before naming any."""
    script: Path
    status: Status
    cuda: Cuda = "none"
    """`not-built`: the script has a CUDA half, but left it out."""
    sources: tuple[Path, ...] = ()
    problems: tuple[Problem, ...] = ()
    deprecations: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    log: Path | None = None
    binary: Path | None = None
    compiled: int = 0
    """How many sources this run compiled; the others had not changed."""
    wrappers: tuple[Path, ...] = ()
    """The project's modules that use the extension, and were imported."""
    run: Run | None = None
    operators: tuple[Operator, ...] = ()
    never_called: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def passed(self) -> bool:
        """Nothing that was checked went wrong: not the build, not the command, not a probe."""
        faulty = any(probe.result == "fault" for operator in self.operators for probe in operator.probes)
        ran = self.run is None or self.run.exit_status == 0
        return self.status in ("ok", "not-checked") and ran and not faulty
