"""What `verify` concludes about one extension."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from thc2aten.toolchain.advice import Fault

Status = Literal["ok", "script-failed", "build-failed", "import-failed", "not-reached"]
Cuda = Literal["built", "failed", "not-built", "none"]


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

    @property
    def ok(self) -> bool:
        return self.status == "ok"
