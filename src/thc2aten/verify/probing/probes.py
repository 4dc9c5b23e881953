"""Has the calls that the command made replayed, and adds what that shows to the verdicts."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from thc2aten.verify.probing.faults import FAULTS
from thc2aten.verify.verdict import Operator, Probe, Verdict
from thc2aten.verify.workplace.processes import json_lines
from thc2aten.verify.workplace.scratch import Scratch
from thc2aten.verify.workplace.workshop import Workshop


@dataclass
class _Watched:
    """What was seen of one operator while the command ran."""

    functions: set[tuple[str, str]] = field(default_factory=set)
    """Pairs of an extension and a function of it."""
    lines: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, Any] = field(default_factory=dict)

    @property
    def is_probed(self) -> bool:
        return bool(self.kept and self.functions)

    @property
    def name(self) -> str:
        return str(self.kept["operator"].partition(" ")[0])

    @property
    def is_function(self) -> bool:
        """An `autograd.Function`, whose module follows its name."""
        return bool(self.name != self.kept["operator"])

    @property
    def answers(self) -> Path:
        return Path(self.kept["call"]).with_suffix(".answers")


def with_probes(
    verdicts: list[Verdict],
    functions: Mapping[str, list[str]],
    workshop: Workshop,
) -> list[Verdict]:
    """`functions` lists what each extension exports."""
    events = workshop.scratch.probes / "events"
    watched = _read_events(events)
    called = {pair for each in watched for pair in each.functions}
    failure = _replay([each for each in watched if each.is_probed and not each.kept["error"]], workshop)
    # A replay runs backward, which the command may not have, and so reaches more functions.
    kept = [each for each in _read_events(events) if each.is_probed]

    def probed(verdict: Verdict) -> Verdict:
        # An operator that calls two extensions is listed once.
        own = [each for each in kept if min(each.functions)[0] == verdict.name]
        return replace(
            verdict,
            operators=tuple(_operator(each, failure, workshop.scratch) for each in own),
            never_called=tuple(
                name for name in functions.get(verdict.name, ()) if (verdict.name, name) not in called
            ),
        )

    return [probed(verdict) for verdict in verdicts]


def _read_events(path: Path) -> list[_Watched]:
    watched: dict[str, _Watched] = {}
    for event in json_lines(path):
        operator = watched.setdefault(event["operator"], _Watched())
        if "call" in event:
            operator.kept = operator.kept or event
        else:
            operator.functions.add((event["extension"], event["function"]))
            operator.lines = event["lines"] | operator.lines
    return list(watched.values())


def _replay(operators: list[_Watched], workshop: Workshop) -> str:
    """The last line that the replay printed, which explains any answer that is missing."""
    if not operators:
        return ""
    folder = workshop.scratch.probes
    entries = []
    for index, each in enumerate(operators, 1):
        each.answers.touch()
        saved = folder / re.sub(r"\W", "_", f"{index}_{each.name}")
        entries.append({**each.kept, "answers": str(each.answers), "saved": str(saved)})
    listing = folder / "operators.json"
    listing.write_text(json.dumps(entries), encoding="utf-8")
    variables = workshop.installation.variables | {"THC2ATEN_CALLS": str(folder), "THC2ATEN_REPLAY": "1"}
    request = {"operators": listing}
    _, output = workshop.processes.run_driver("probe.replay", request, folder, variables, 2 * len(entries))
    for call in folder.glob("*.call"):
        call.unlink()
    return output.strip().rpartition("\n")[2]


def _operator(watched: _Watched, failure: str, scratch: Scratch) -> Operator:
    lines = watched.kept["lines"] | watched.lines
    probes = []
    for answer in json_lines(watched.answers):
        probe = Probe(
            answer["probe"], answer["result"], scratch.in_users_terms(answer["detail"]), answer["difference"]
        )
        fault = FAULTS[probe.name]
        if probe.result == "fault":
            path, line = lines[answer["method"]]
            original = scratch.original_of(Path(watched.kept["folder"], path).resolve())
            saved = answer["saved"] and Path(answer["saved"])
            probe = replace(probe, path=original, line=line, cause=fault.cause, saved=saved, rule=fault.rule)
        elif (probe.name, probe.result) == ("autocast", "refused") and watched.is_function:
            probe = replace(probe, rule=fault.rule)
        probes.append(probe)
    excuse = f"the call could not be replayed: {watched.kept['error'] or failure}"
    probes += [Probe(name, "inconclusive", excuse) for name in list(FAULTS)[len(probes) :]]
    return Operator(watched.name, tuple(sorted(function for _, function in watched.functions)), tuple(probes))
