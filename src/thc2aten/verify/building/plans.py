"""What a script builds, and with which commands. A module that calls load() is asked."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from thc2aten.verify.finding.scripts import Runnable
from thc2aten.verify.finding.selection import Selection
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
    python_module: bool
    error: str | None
    """The traceback, if torch or setuptools refused to work out the commands."""
    lost_source: Path | None = None
    """One that did not exist when it was asked for. A step may remove others later."""
    copies: tuple[Path, ...] = ()
    """Every place where the project's steps have left the binary."""

    @property
    def has_cuda(self) -> bool:
        return any(source.suffix == ".cu" for source in self.sources) or any(
            step.is_cuda for step in self.steps
        )


@dataclass
class Plan:
    script: Runnable
    home: Path
    """Where a user stands who imports its extensions."""
    log: Path | None = None
    extensions: list[PlannedExtension] = field(default_factory=list)
    unreached_lines: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    output: str = ""
    is_cut_short: bool = False
    """Whether a step of its route failed."""


Chosen = list[tuple[Plan, PlannedExtension]]


def is_wanted(plan: Plan, extension: PlannedExtension, selection: Selection) -> bool:
    files = (plan.script.path, *extension.sources, *(path.resolve() for path in extension.sources))
    return selection.wants(extension.name) and any(map(selection.covers, files))


def choose(plans: list[Plan], selection: Selection) -> Chosen:
    """The extensions that the user asked for, each once."""
    chosen: dict[object, tuple[Plan, PlannedExtension]] = {}
    for plan in plans:
        for extension in plan.extensions:
            if is_wanted(plan, extension, selection):
                # A module that imports another loader asks for the same extension again.
                chosen.setdefault((extension.name, frozenset(extension.sources)), (plan, extension))
    return list(chosen.values())


def ask_loader(script: Runnable, variables: Mapping[str, str], workshop: Workshop) -> Plan:
    scratch = workshop.scratch
    log = scratch.log_of(script.path)
    answer_file = log.with_suffix(".json")
    answer_file.unlink(missing_ok=True)
    request = {
        "script": script.path,
        "load_calls": script.load_calls,
        "tree": scratch.tree,
        "build_root": scratch.builds,
        "pretend_gpu": workshop.environment.pretend_gpu,
        "answer": answer_file,
    }
    _, output = workshop.processes.run_driver(
        "plan", request, script.folder, variables, writable=scratch.writable
    )
    answer: dict[str, Any] = {"extensions": [], "load_lines": [], "error": output or "the script ended early"}
    if answer_file.exists():
        answer = json.loads(answer_file.read_text(encoding="utf-8"))
        answer_file.unlink()
    log.write_text(scratch.in_users_terms(output + (answer["error"] or "")), "utf-8", "replace")
    extensions = list(map(planned, answer["extensions"]))
    reached = set(answer["load_lines"])
    unreached = [first for first, last in script.load_calls if not reached & set(range(first, last + 1))]
    return Plan(script, scratch.tree, log, extensions, unreached, error=answer["error"], output=output)


def planned(recorded: dict[str, Any]) -> PlannedExtension:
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
        variables=recorded["environment"],
        binary=optional(recorded.get("binary")),
        python_module=recorded.get("python_module", True),
        error=recorded.get("error"),
        lost_source=next((Path(each) for each in recorded["sources"] if not os.path.exists(each)), None),
    )
