"""The options of `migrate` that say what to do with a result."""

from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple


class MigrateFormat(str, Enum):
    text = "text"
    json = "json"
    sarif = "sarif"
    github = "github"
    markdown = "markdown"


class Mode(NamedTuple):
    diff: bool = False
    output: Path | None = None
    check: bool = False
    format: str = "text"
    verify: bool = False
    extensions: Sequence[str] = ()
    clang: bool = False
    python: str | None = None
    run: str | None = None
    timeout: float | None = None
    probe: bool = False

    @property
    def writes(self) -> bool:
        return not self.diff and not self.check


def comma_separated(values: Sequence[str] | None) -> list[str]:
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]
