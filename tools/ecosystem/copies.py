"""A copy of a checkout, which can be changed, asked what changed, and put back."""

import hashlib
import os
import shutil
from pathlib import Path

Files = dict[str, bytes | None]  # by path in the project; None is a file that is gone


def _stamps(root: Path) -> dict[str, tuple[int, int]]:
    stamps = {}
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        for path in (Path(parent, name) for name in names):
            status = path.lstat()
            stamps[path.relative_to(root).as_posix()] = (status.st_size, status.st_mtime_ns)
    return stamps


class Copy:
    def __init__(self, checkout: Path, root: Path) -> None:
        self.checkout, self.root = checkout, root
        shutil.copytree(checkout, root, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
        self._first = _stamps(root)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(ascii(sorted(self._first.items())).encode()).hexdigest()

    def original(self, name: str) -> bytes | None:
        path = self.checkout / name
        return path.read_bytes() if path.is_file() else None

    def changes(self) -> Files:
        now = _stamps(self.root)
        names = sorted(name for name in {*now, *self._first} if now.get(name) != self._first.get(name))
        return {name: (self.root / name).read_bytes() if name in now else None for name in names}

    def reset(self, changes: Files | None = None) -> None:
        """Makes the copy equal to the checkout, and then writes `changes` into it."""
        for name in self.changes():
            (self.root / name).unlink(missing_ok=True)
            if name in self._first:
                shutil.copy2(self.checkout / name, self.root / name, follow_symlinks=False)
        for folder in list(self.root.rglob("__pycache__")):
            shutil.rmtree(folder)
        for name, content in (changes or {}).items():
            path = self.root / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
