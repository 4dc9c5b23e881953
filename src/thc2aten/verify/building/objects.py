"""Remembers each compilation, so that a source whose content and headers are unchanged is skipped.

ninja goes by file times, which a fresh copy resets, and forgets the warnings of the files that it skips.
"""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from thc2aten.verify.building.plans import BuildStep, PlannedExtension
from thc2aten.verify.workplace.scratch import Scratch

_COMPILER_VARIABLES = (
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "NVCC_APPEND_FLAGS",
    "NVCC_PREPEND_FLAGS",
    "NVCC_CCBIN",
)


@dataclass(frozen=True)
class Objects:
    scratch: Scratch
    compilers: str

    def recall(self, extension: PlannedExtension, step: BuildStep) -> str | None:
        """What the compiler printed, if the step's object is what its command would give."""
        try:
            known = json.loads(Path(f"{step.output}.json").read_text(encoding="utf-8"))
            if step.output.exists() and known["state"] == self._state(extension, step, known["inputs"]):
                return str(known["output"])
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return None

    def forget(self, step: BuildStep) -> None:
        Path(f"{step.output}.json").unlink(missing_ok=True)
        Path(f"{step.output}.d").unlink(missing_ok=True)

    def remember(self, extension: PlannedExtension, step: BuildStep, output: str) -> None:
        dependencies = Path(f"{step.output}.d")
        if dependencies.exists():
            listed = _read_dependencies(dependencies, step.folder)
            inputs = [name for name in listed if not name.startswith(str(self.scratch.precompiled))]
            known = {"inputs": inputs, "state": self._state(extension, step, inputs), "output": output}
            Path(f"{step.output}.json").write_text(json.dumps(known), encoding="utf-8")

    def _state(self, extension: PlannedExtension, step: BuildStep, inputs: list[str]) -> str:
        settings = [self.compilers, step.command, *map(extension.variables.get, _COMPILER_VARIABLES)]
        digest = hashlib.sha256(json.dumps(settings).encode())
        for name in inputs:
            if name.startswith(str(self.scratch.folder)):
                digest.update(hashlib.sha256(Path(name).read_bytes()).digest())
            else:
                # Thousands of torch and system headers: reading them all would take longer than a link.
                status = os.stat(name)
                digest.update(f"{status.st_size} {status.st_mtime_ns};".encode())
        return digest.hexdigest()


def _read_dependencies(makefile: Path, folder: Path) -> list[str]:
    rule = os.fsdecode(makefile.read_bytes()).replace("\\\n", " ").partition(": ")[2]
    names = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in re.findall(r"(?:\\ |\S)+", rule))
    return sorted({path for name in names if os.path.exists(path := os.path.join(folder, name))})
