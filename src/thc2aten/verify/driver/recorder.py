"""Lets torch and setuptools work out an extension's commands, and records them instead of running them."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shlex
import subprocess
import traceback
from collections.abc import Iterator
from typing import Any


class Recorded(BaseException):
    """Ends a recording early, with no error."""


class Recorder:
    def __init__(self, script: str, build_root: str) -> None:
        self.extensions: list[dict[str, Any]] = []
        self._script = script
        self._build_root = build_root
        self._steps: list[dict[str, Any]] = []

    @contextlib.contextmanager
    def extension(self, name: str, sources: list[Any]) -> Iterator[dict[str, Any]]:
        """Its folder is the same in every run, so that its objects are found again."""
        key = hashlib.sha256(os.fsencode(f"{self._script}\0{name}")).hexdigest()[:8]
        self._steps = []
        extension: dict[str, Any] = {
            "name": name,
            "sources": [os.path.abspath(source) for source in sources],
            "folder": os.path.join(self._build_root, f"{name.replace(os.sep, '_')}-{key}"),
            "steps": self._steps,
            "environment": dict(os.environ),
        }
        if any(known["name"] == name for known in self.extensions):
            extension["folder"] += f"-{len(self.extensions)}"
        os.makedirs(extension["folder"], exist_ok=True)
        self.extensions.append(extension)
        try:
            yield extension
        except Recorded:
            pass
        except Exception:
            extension["error"] = traceback.format_exc()

    def read_ninja_file(self, folder: str, *_: Any, **__: Any) -> None:
        for rules in (["compile", "cuda_compile"], ["cuda_devlink"], ["link"]):
            query = ["ninja", "-t", "compdb", *rules]
            result = subprocess.run(query, cwd=folder, capture_output=True, text=True)
            if result.returncode:
                raise RuntimeError(result.stderr.strip() or result.stdout.strip())
            for entry in json.loads(result.stdout):
                source = entry["file"] if "compile" in rules else None
                self._add_step(entry["command"], folder, entry["output"], source)

    def record_command(self, command: list[Any], **_: Any) -> None:
        words = [os.fspath(word) for word in command]
        at = words.index("-o")
        output, source = words[at + 1], words[at - 1] if "-c" in words else None
        if source:
            words += ["-MMD", "-MF", output + ".d"]
        quoted = [shlex.quote(word) for word in words]
        if os.path.basename(words[0]) == "nvcc":
            quoted[0] = os.environ.get("PYTORCH_NVCC", quoted[0])
        self._add_step(" ".join(quoted), os.getcwd(), output, source)

    def _add_step(self, command: str, folder: str, output: str, source: str | None) -> None:
        source = source and os.path.abspath(os.path.join(folder, source))
        output = os.path.abspath(os.path.join(folder, output))
        self._steps.append({"command": command, "folder": folder, "output": output, "source": source})
