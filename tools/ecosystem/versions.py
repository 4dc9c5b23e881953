"""A version of thc2aten, run through its command line, which every commit keeps."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from .copies import Copy, Files

ROOT = Path(__file__).resolve().parents[2]
_PARTS = ("src", "rules")
_BUG = "hit a bug in thc2aten"


class CheckError(Exception):
    """The check cannot be carried out."""


class Run(NamedTuple):
    changes: Files
    findings: list[dict[str, Any]]
    status: int | None = None
    failure: str = ""  # a crash or a time-out


class Version:
    def __init__(self, folder: Path, python: str) -> None:
        self._command = [python, "-m", "thc2aten"]
        self._environment = {**os.environ, "PYTHONPATH": str(folder / "src")}
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        self.fingerprint = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()

    @classmethod
    def of_working_tree(cls, folder: Path) -> "Version":
        """A snapshot, so that the maintainer can go on editing during the check."""
        for part in _PARTS:
            shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
        return cls(folder, sys.executable)

    @classmethod
    def of_commit(cls, commit: str, folder: Path, python: str) -> "Version":
        archive = subprocess.run(["git", "archive", commit, *_PARTS], cwd=ROOT, capture_output=True)
        if archive.returncode:
            raise CheckError(f"--baseline {commit}: {_last_line(archive.stderr)}")
        folder.mkdir()
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        return cls(folder, python)

    def migrate(self, copy: Copy, path: str, timeout: float) -> Run:
        """Migrates the copy in place. The changes are against the checkout."""
        command = [*self._command, "migrate", "--format", "json", "--jobs", "1", "--", path]
        try:
            done = subprocess.run(
                command, cwd=copy.root, env=self._environment, capture_output=True, timeout=timeout
            )
        except subprocess.TimeoutExpired:
            return Run({}, [], failure=f"time-out: no result after {timeout:g} s")
        if not done.stdout:
            return Run({}, [], done.returncode, f"crash: {_last_line(done.stderr)}")
        document = json.loads(done.stdout)
        bugs = [
            f"crash: {skip['path']} {skip['reason']}"
            for skip in document["skipped"]
            if _BUG in skip["reason"]
        ]
        return Run(copy.changes(), document["findings"], done.returncode, "; ".join(bugs))


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]
