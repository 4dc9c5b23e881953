"""Runs an extension's commands, skipping the sources whose content and headers have not changed.

ninja goes by file times, which a fresh copy resets, and forgets the warnings of the files that it skips.
"""

import hashlib
import json
import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from thc2aten.verify.plans import Extension, Step
from thc2aten.verify.processes import Processes

_COMPILER_VARIABLES = (
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "NVCC_APPEND_FLAGS",
    "NVCC_PREPEND_FLAGS",
    "NVCC_CCBIN",
)


@dataclass(frozen=True)
class Outcome:
    step: Step | None
    """None for the import."""
    ok: bool
    output: str
    reused: bool = False


@dataclass(frozen=True)
class Builder:
    processes: Processes
    scratch_folder: Path
    compilers: str

    def compile(self, extension: Extension, step: Step) -> Outcome:
        record = Path(f"{step.output}.json")
        try:
            known = json.loads(record.read_text(encoding="utf-8"))
            if step.output.exists() and known["state"] == self._state(extension, step, known["inputs"]):
                return Outcome(step, True, known["output"], reused=True)
        except (OSError, ValueError, KeyError, TypeError):
            pass
        dependencies = Path(f"{step.output}.d")
        record.unlink(missing_ok=True)
        dependencies.unlink(missing_ok=True)
        # With a wrong -std, GCC spends minutes on thousands of errors. nvcc and clang stop by themselves.
        is_gcc = "Free Software Foundation" in self.compilers and step.source and step.source.suffix != ".cu"
        outcome = self._run(
            extension, replace(step, command=f"{step.command} -fmax-errors=20") if is_gcc else step
        )
        if outcome.ok and dependencies.exists():
            inputs = _read_dependencies(dependencies, step.folder)
            known = {
                "inputs": inputs,
                "state": self._state(extension, step, inputs),
                "output": outcome.output,
            }
            record.write_text(json.dumps(known), encoding="utf-8")
        return outcome

    def link_and_import(self, extension: Extension) -> list[Outcome]:
        outcomes = []
        for step in extension.steps:
            if step.source is None:
                outcomes.append(self._run(extension, step))
                if not outcomes[-1].ok:
                    return outcomes
        return [*outcomes, self._import(extension, extension.binary)] if extension.binary else outcomes

    def _run(self, extension: Extension, step: Step) -> Outcome:
        step.output.parent.mkdir(parents=True, exist_ok=True)
        return Outcome(
            step, *self.processes.run(["/bin/sh", "-c", step.command], step.folder, extension.variables)
        )

    def _import(self, extension: Extension, binary: Path) -> Outcome:
        request: dict[str, object] = {
            "name": extension.name,
            "binary": binary,
            "python_module": extension.python_module,
            "wrapper": None,
        }
        *packages, module = extension.name.split(".")
        folder = extension.package_folder
        if "_ext" in packages and folder and folder.resolve().is_relative_to(self.scratch_folder):
            # A port from torch.utils.ffi is imported through `_ext/NAME/__init__.py`, which may be stale.
            wrapper = packages[packages.index("_ext") :]
            folder.mkdir(parents=True, exist_ok=True)
            (folder / binary.name).unlink(missing_ok=True)
            request["binary"] = shutil.copy(binary, folder / binary.name)
            request["wrapper"] = ".".join(wrapper if len(wrapper) > 1 else [*wrapper, module])
            request["wrapper_root"] = folder.parents[len(wrapper) - 1]
        return Outcome(
            None, *self.processes.run_driver("import_binary", request, extension.folder, extension.variables)
        )

    def _state(self, extension: Extension, step: Step, inputs: list[str]) -> str:
        settings = [self.compilers, step.command, *map(extension.variables.get, _COMPILER_VARIABLES)]
        digest = hashlib.sha256(json.dumps(settings).encode())
        for name in inputs:
            if name.startswith(str(self.scratch_folder)):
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
