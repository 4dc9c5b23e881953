"""Lets the next run finish a write that was killed between two renames.

Half of a fix that spans files cannot always be told from code that needs none, so the renames are
written down before the first is made.
"""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.changes import Change
from thc2aten.core.errors import Thc2atenError
from thc2aten.output import JOURNAL

STAGED_PREFIX = ".thc2aten-"


class _Rename(NamedTuple):
    staged: Path
    old: Path | None
    new: Path
    old_digest: str
    new_digest: str

    @property
    def is_waiting(self) -> bool:
        is_free = self.new == self.old or not os.path.lexists(self.new)
        is_unedited = self.old is None or _holds(self.old, self.old_digest)
        return is_free and is_unedited and _holds(self.staged, self.new_digest)

    @property
    def is_made(self) -> bool:
        return _holds(self.new, self.new_digest)


def journal_of(root: Path, changes: Sequence[Change], staged: Mapping[Path, Path]) -> bytes:
    entries = [
        {
            "staged": staged[new].name,
            "old": old and os.path.relpath(old, root),
            "new": os.path.relpath(new, root),
            "old_digest": _digest(revision.original.encode("latin-1")),
            "new_digest": _digest(revision.text.encode("latin-1")),
        }
        for old, new, revision in changes
    ]
    return json.dumps(entries, indent=2).encode()


def finish(root: Path) -> dict[Path, Path]:
    """Makes the renames that the journal in `root` still lists. Gives the new path of each file that moved.

    If a file was edited or put back meanwhile, the rest no longer fits it, and is dropped.
    """
    journal = root / JOURNAL
    moved = {}
    try:
        renames = [_read_entry(root, entry) for entry in json.loads(journal.read_bytes())]
        if all(rename.is_made or rename.is_waiting for rename in renames):
            for rename in renames:
                if not rename.is_made:
                    os.replace(rename.staged, rename.new)
                if rename.old and rename.old != rename.new:
                    moved[rename.old] = rename.new
                    if _holds(rename.old, rename.old_digest):
                        rename.old.unlink()
        for rename in renames:
            rename.staged.unlink(missing_ok=True)
        journal.unlink()
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Thc2atenError(f"{journal}: cannot finish the run that left this: {error}") from error
    return moved


def _read_entry(root: Path, entry: Mapping[str, str]) -> _Rename:
    new = _inside(root, entry["new"])
    old = _inside(root, entry["old"]) if entry["old"] else None
    staged = new.with_name(entry["staged"])
    if not staged.name.startswith(STAGED_PREFIX) or staged.is_symlink():
        raise ValueError(f"{staged.name} is no staged file")
    return _Rename(staged, old, new, entry["old_digest"], entry["new_digest"])


def _inside(root: Path, name: str) -> Path:
    """A journal can come with a clone, so it is believed no more than any other file."""
    path = Path(os.path.realpath(root / name))
    if not path.is_relative_to(root) or ".git" in map(str.lower, path.relative_to(root).parts):
        raise ValueError(f"{name} is not one of the project's files")
    return path


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _holds(path: Path, digest: str) -> bool:
    return path.is_file() and _digest(path.read_bytes()) == digest
