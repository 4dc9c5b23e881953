"""Which of a project's scripts and extensions the user asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


def is_named(name: str, wanted: Sequence[str]) -> bool:
    return any(f".{each}." in f".{name}." for each in wanted)


@dataclass(frozen=True)
class Selection:
    paths: list[Path]
    names: Sequence[str]

    def covers(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.paths))

    def is_near(self, script: Path) -> bool:
        return self.covers(script) or any(path.is_relative_to(script.parent) for path in self.paths)

    def wants(self, name: str) -> bool:
        return not self.names or is_named(name, self.names)
