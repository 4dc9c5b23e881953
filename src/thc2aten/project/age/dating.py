"""What dates code: marks, each a line that only some releases of torch accept."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from thc2aten.core.toml_files import RULES_FOLDER, read_toml
from thc2aten.project.project import Source

Release = tuple[int, int]

EARLIEST, NEVER = (0, 0), (99, 0)
INSTANCES_GONE = (1, 5)
_FUNCTION_CLASS = re.compile(r"^[ \t]*class\s+(\w+)\s*\([^:]*Function\b[^:]*:", re.MULTILINE)
_FORWARD = re.compile(r"^((?:[ \t]*[@#].*\n)*)[ \t]*def[ \t]+forward\b", re.MULTILINE)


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


def function_heads(source: Source) -> Iterator[re.Match[str]]:
    """By the text alone, each `class X(Function)`."""
    if "Function" in source.text and "forward" in source.text:
        yield from _FUNCTION_CLASS.finditer(
            source.text if "\n" in source.text else source.text.replace("\r", "\n")
        )


def bound_forwards(source: Source) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """Those of them whose `forward` is not static."""
    for head in function_heads(source):
        forward = _FORWARD.search(head.string, head.end())
        if forward and not re.search(r"@(?:static|class)method", forward[1]):
            yield head, forward
