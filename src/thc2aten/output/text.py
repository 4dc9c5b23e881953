"""Keeps text that came from a user's files inert in a terminal or a CI log."""

import os
import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub's runner obeys `::name::` at the start of a line and `##[name]` anywhere in it.
_WORKFLOW_COMMAND = re.compile(r"^(\s*):(?=:)|#(?=#\[)")
_PLAIN_FOR_CMD = re.compile(r"[\w.:/\\*+@-]+")


def inert(text: str) -> str:
    """Return `text` as one printable line that no terminal or CI runner takes for a command."""
    text = _CONTROL.sub(lambda match: match.group().encode("unicode_escape").decode(), text)
    return _WORKFLOW_COMMAND.sub(lambda match: match.group() + "\\", text)


def command_line(words: Iterable[str]) -> str:
    """One inert line that a shell reads back as these words."""
    if is_windows():
        return inert(" ".join(word if _PLAIN_FOR_CMD.fullmatch(word) else f'"{word}"' for word in words))
    return " ".join(shlex.quote(word) if inert(word) == word else _escaped(word) for word in words)


def is_windows() -> bool:
    return sys.platform == "win32"


def way_to(path: Path, start: Path) -> str:
    """On Windows, no relative path leads to another drive."""
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return str(path)


def _escaped(word: str) -> str:
    plain = re.sub(rb"[^\w./-]", lambda match: b"\\%03o" % ord(match[0]), os.fsencode(word))
    return f"$'{plain.decode()}'"


def as_argument(path: str) -> str:
    """Keeps a path from being read as an option, or as git's `:magic`."""
    return "./" + path if path.startswith(("-", ":")) else path
