"""What .gitignore and --exclude keep out."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Given a path and whether it is a folder: True if ignored, False if taken back by `!`, else None.
Matcher = Callable[[Path, bool], bool | None]

_NOT_PLAIN = re.compile(r"\[.*\]|\\.|[*?/!\s]")


def matcher(base: Path, lines: Iterable[str]) -> Matcher:
    """For patterns in .gitignore form that start from `base`."""
    patterns = [line for line in lines if line.strip() and not line.startswith("#")]
    # A pattern is compiled and tried only for a name that holds its longest plain part.
    parts = [max(_NOT_PLAIN.split(pattern), key=len) for pattern in patterns]
    prefix = os.path.join(base, "")

    def matches(path: Path, is_folder: bool) -> bool | None:
        name = str(path).removeprefix(prefix).replace(os.sep, "/")
        likely = tuple(compress(patterns, map(name.__contains__, parts)))
        if not likely:
            return None
        return _compiled(likely).check_file(f"{name}/" if is_folder else name).include

    return matches


@cache
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    specs = []
    for pattern in patterns:
        try:
            specs.append(GitIgnoreSpec.from_lines([pattern]))
        except ValueError:
            continue  # git passes over a malformed pattern too
    return GitIgnoreSpec([compiled for one in specs for compiled in one.patterns])


def by_files(*tops: Path) -> Matcher:
    """Asks the .gitignore files above a path, the nearest first, as far as any of `tops`."""

    @cache
    def in_force(folder: str) -> list[Matcher]:
        file = Path(folder, ".gitignore")
        lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
        own = [matcher(file.parent, lines)] if lines else []
        above = os.path.dirname(folder)
        return own if file.parent in tops or above == folder else own + in_force(above)

    def matches(path: Path, is_folder: bool) -> bool | None:
        for nearest in in_force(os.path.dirname(path)):
            if (verdict := nearest(path, is_folder)) is not None:
                return verdict
        return None

    return matches


def by_git(root: Path) -> set[str] | None:
    """Only git knows that a tracked file is not ignored, whatever the patterns say."""
    if not os.path.exists(root / ".git"):
        return None
    names = _listed(root, "--others", "--ignored", "--exclude-standard", "--directory")
    return None if names is None else {str(root / name) for name in names}


def is_untracked(root: Path, path: Path) -> bool:
    return bool(_listed(root, "--others", "--", str(path)))


def tracked(folder: Path) -> list[str]:
    """The names under a folder that git tracks."""
    in_git = any(os.path.exists(above / ".git") for above in folder.parents)
    return (_listed(folder, "--cached") or []) if in_git else []


def _listed(root: Path, *options: str) -> list[str] | None:
    import subprocess

    command = ["git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-z", *options]
    try:
        listed = subprocess.run(command, cwd=root, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    return [os.fsdecode(name) for name in listed.split(b"\0") if name]
