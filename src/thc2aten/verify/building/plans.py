"""Asks a script which extensions it builds, and with which commands."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from thc2aten.verify.finding.scripts import Runnable
from thc2aten.verify.finding.selection import Selection
from thc2aten.verify.workplace.environment import BuildEnvironment
from thc2aten.verify.workplace.workshop import Workshop


@dataclass(frozen=True)
class BuildStep:
    command: str
    folder: Path
    output: Path
    source: Path | None
    """None for a link step."""

    @property
    def name(self) -> str:
        return (self.source or self.output).name

    @property
    def is_cuda(self) -> bool:
        return self.source is not None and self.source.suffix == ".cu"


@dataclass(frozen=True)
class PlannedExtension:
    name: str
    sources: tuple[Path, ...]
    steps: tuple[BuildStep, ...]
    folder: Path
    variables: dict[str, str]
    binary: Path | None
    package_folder: Path | None
    """Where `build_ext --inplace` would put the binary. None for an extension of load()."""
    package_roots: dict[str, Path]
    """The folder of each top-level package that `package_dir` names; under "", that of all others."""
    python_module: bool
    error: str | None
    """The traceback, if torch or setuptools refused to work out the commands."""

    @property
    def has_cuda(self) -> bool:
        return any(source.suffix == ".cu" for source in self.sources) or any(
            step.is_cuda for step in self.steps
        )


@dataclass(frozen=True)
class Plan:
    script: Runnable
    log: Path | None = None
    extensions: list[PlannedExtension] = field(default_factory=list)
    unreached_lines: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    output: str = ""
    module_names: list[str] = field(default_factory=list)
    """The name of every compiled module that the script declares, even those that do not use torch."""


Chosen = list[tuple[Plan, PlannedExtension]]


def choose(plans: list[Plan], selection: Selection) -> Chosen:
    """The extensions that the user asked for, each once."""
    chosen: dict[object, tuple[Plan, PlannedExtension]] = {}
    for plan in plans:
        for extension in plan.extensions:
            files = (plan.script.path, *extension.sources, *(path.resolve() for path in extension.sources))
            if selection.wants(extension.name) and any(map(selection.covers, files)):
                # A setup.py that imports a build.py asks for the same extension again.
                chosen.setdefault((extension.name, frozenset(extension.sources)), (plan, extension))
    return list(chosen.values())


def make_plan(script: Runnable, workshop: Workshop) -> Plan:
    scratch, environment = workshop.scratch, workshop.environment
    if script.ffi_call:
        return Plan(script)
    key = hashlib.sha256(os.fsencode(script.path)).hexdigest()[:8]
    log = scratch.logs / f"{script.path.name}-{key}.log"
    answer_file = log.with_suffix(".json")
    answer_file.unlink(missing_ok=True)
    request = {
        "script": script.path,
        "load_calls": script.load_calls,
        "tree": scratch.tree,
        "build_root": scratch.builds,
        "pretend_gpu": environment.pretend_gpu,
        "answer": answer_file,
    }
    _, output = workshop.processes.run_driver("plan", request, script.folder, environment.variables)
    if answer_file.exists():
        answer = json.loads(answer_file.read_text(encoding="utf-8"))
        answer_file.unlink()
    else:
        answer = {
            "extensions": [],
            "load_lines": [],
            "notes": [],
            "module_names": [],
            "error": output or "the script ended early",
        }
    log.write_text(scratch.in_users_terms(output + (answer["error"] or "")), "utf-8", "replace")
    extensions = [_extension(recorded, environment) for recorded in answer["extensions"]]
    reached = set(answer["load_lines"])
    unreached = [first for first, last in script.load_calls if not reached & set(range(first, last + 1))]
    return Plan(
        script, log, extensions, unreached, answer["notes"], answer["error"], output, answer["module_names"]
    )


def _extension(recorded: dict[str, Any], environment: BuildEnvironment) -> PlannedExtension:
    def optional(path: str | None) -> Path | None:
        return Path(path) if path else None

    return PlannedExtension(
        name=recorded["name"],
        sources=tuple(map(Path, recorded["sources"])),
        steps=tuple(
            BuildStep(step["command"], Path(step["folder"]), Path(step["output"]), optional(step["source"]))
            for step in recorded["steps"]
        ),
        folder=Path(recorded["folder"]),
        variables=environment.variables | recorded["environment"],
        binary=optional(recorded.get("binary")),
        package_folder=optional(recorded.get("package_folder")),
        package_roots={name: Path(folder) for name, folder in recorded.get("package_roots", {}).items()},
        python_module=recorded.get("python_module", True),
        error=recorded.get("error"),
    )
