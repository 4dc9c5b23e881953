"""Which of a project's scripts and extensions the user asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from thc2aten.verify.building.plans import Extension, Plan
from thc2aten.verify.judge import Judge
from thc2aten.verify.verdict import Verdict


def is_named(name: str, wanted: Sequence[str]) -> bool:
    return any(f".{each}." in f".{name}." for each in wanted)


@dataclass(frozen=True)
class Selection:
    paths: list[Path]
    names: Sequence[str]

    def covers(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.paths))

    def is_near(self, script: Path) -> bool:
        return self.covers(script) or any(path.is_relative_to(script.parent) for path in self.paths)

    def wants(self, name: str) -> bool:
        return not self.names or is_named(name, self.names)


def choose(plans: list[Plan], selection: Selection) -> list[tuple[Plan, Extension]]:
    chosen: dict[object, tuple[Plan, Extension]] = {}
    for plan in plans:
        for extension in plan.extensions:
            files = (plan.script.path, *extension.sources, *(path.resolve() for path in extension.sources))
            if selection.wants(extension.name) and any(map(selection.covers, files)):
                # A setup.py that imports a build.py asks for the same extension again.
                chosen.setdefault((extension.name, frozenset(extension.sources)), (plan, extension))
    return list(chosen.values())


def script_verdicts(
    plans: list[Plan], chosen: list[tuple[Plan, Extension]], selection: Selection, judge: Judge
) -> list[Verdict]:
    """A script that failed counts if it lies under PATH, or may have held what was asked for."""
    verdicts = [(plan, verdict) for plan in plans if (verdict := judge.script_verdict(plan))]
    unported = [verdict.name for plan, verdict in verdicts if plan.script.ffi_call]
    found = [extension.name for _, extension in chosen] + unported
    all_found = all(any(is_named(name, [wanted]) for name in found) for wanted in selection.names)
    kept = [
        (plan, verdict)
        for plan, verdict in verdicts
        if (selection.wants(verdict.name) if plan.script.ffi_call else not (selection.names and all_found))
    ]
    inside = [verdict for plan, verdict in kept if selection.covers(plan.script.path)]
    return inside if all_found and (inside or chosen) else [verdict for _, verdict in kept]
