"""What dates code: marks, each a line that only some releases of torch accept."""

import re
from functools import cache
from typing import NamedTuple

from thc2aten.core.toml_files import RULES_FOLDER, read_toml
from thc2aten.project.project import Source

Release = tuple[int, int]

EARLIEST, NEVER = (0, 0), (99, 0)
INSTANCES_GONE = (1, 5)


class Mark(NamedTuple):
    """A line that fits the releases from `since` up to, and not including, `before`."""

    since: Release
    before: Release
    text: str
    source: Source
    offset: int

    @property
    def line(self) -> int:
        return len((self.source.text[: self.offset] + " ").encode("latin-1").splitlines())


@cache
def table(name: str) -> dict[str, str]:
    """A section of releases.toml."""
    return dict(read_toml(RULES_FOLDER / "data/releases.toml")[name])


@cache
def releases(name: str) -> dict[str, Release]:
    """The release of each entry in a section."""
    return {entry: parse_release(key) for key, entries in table(name).items() for entry in entries.split()}


@cache
def parse_release(text: str) -> Release:
    """Raises ValueError unless it is X.Y or X.Y.Z."""
    if not (match := re.fullmatch(r"(\d+)\.(\d+)(?:\.\d+)?", text)):
        raise ValueError(text)
    return int(match[1]), int(match[2])
