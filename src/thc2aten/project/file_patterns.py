"""Whether a path fits a pattern of the kind that a shell, Make or `glob` expands."""

from fnmatch import fnmatchcase
from pathlib import Path


def fits(path: Path, pattern: Path) -> bool:
    """Whether a shell would expand the pattern to the path: a `*` stays within one name."""
    return len(path.parts) == len(pattern.parts) and all(map(name_fits, path.parts, pattern.parts))


def may_fit(path: Path, pattern: Path | str) -> bool:
    """Whether the path fits if a `*` may stand for several folders, as Make's `%` or an unknown part does."""
    return name_fits(str(path), str(pattern))


def name_fits(name: str, pattern: str) -> bool:
    """A bracket may open a class of characters, or be part of the name."""
    return fnmatchcase(name, pattern) or ("[" in pattern and fnmatchcase(name, pattern.replace("[", "[[]")))
