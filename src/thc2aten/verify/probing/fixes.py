"""Which fixes the probes' faults ask for, and whether one has helped."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from thc2aten.verify.probing.faults import FAULTS
from thc2aten.verify.verdict import Fix, Operator, Result, Verdict


class OperatorId(NamedTuple):
    """The same in each run."""

    script: Path
    extension: str
    name: str
    functions: tuple[str, ...]


class Remedy(NamedTuple):
    """One rule's fix for one operator."""

    operator: OperatorId
    rule: str


def remedies(verdicts: Sequence[Verdict]) -> list[Remedy]:
    found = (
        Remedy(operator, rule)
        for (operator, probe), result in _results(verdicts).items()
        if result == "fault"
        for rule in FAULTS[probe].rules
    )
    return list(dict.fromkeys(found))


def judge(remedy: Remedy, before: Sequence[Verdict], after: Sequence[Verdict]) -> Fix:
    now = _results(after)
    faults = [
        probe
        for (operator, probe), result in _results(before).items()
        if operator == remedy.operator and result == "fault" and remedy.rule in FAULTS[probe].rules
    ]
    cured = [probe for probe in faults if now.get((remedy.operator, probe)) in ("passed", "refused")]
    if harm := next(_harms(before, after), None):
        return Fix(remedy.rule, tuple(faults), kept=False, reason=harm)
    if not cured:
        return Fix(remedy.rule, tuple(faults), kept=False, reason="it does not cure the fault")
    return Fix(remedy.rule, tuple(cured), kept=True)


def with_fixes(verdicts: Iterable[Verdict], tried: Sequence[tuple[Remedy, Fix]]) -> list[Verdict]:
    def noted(verdict: Verdict, operator: Operator) -> Operator:
        own = (fix for remedy, fix in tried if remedy.operator == _id(verdict, operator))
        return replace(operator, fixes=tuple(own))

    return [
        replace(verdict, operators=tuple(noted(verdict, each) for each in verdict.operators))
        for verdict in verdicts
    ]


def _harms(before: Sequence[Verdict], after: Sequence[Verdict]) -> Iterator[str]:
    built = {(verdict.script, verdict.name) for verdict in after if verdict.ok}
    for verdict in before:
        if verdict.ok and (verdict.script, verdict.name) not in built:
            yield f"with it {verdict.name} does not build or import"
    if _command_succeeded(before) and not _command_succeeded(after):
        yield "with it the command fails"
    now = _results(after)
    for (operator, probe), result in _results(before).items():
        if result == "passed" and now.get((operator, probe)) != "passed":
            yield f"with it {operator.name} no longer passes {probe}"
        elif result != "fault" and now.get((operator, probe)) == "fault":
            yield f"with it {operator.name} has a fault in {probe}"


def _command_succeeded(verdicts: Sequence[Verdict]) -> bool:
    return any(verdict.run and verdict.run.exit_status == 0 for verdict in verdicts)


def _results(verdicts: Sequence[Verdict]) -> dict[tuple[OperatorId, str], Result]:
    return {
        (_id(verdict, operator), probe.name): probe.result
        for verdict in verdicts
        for operator in verdict.operators
        for probe in operator.probes
    }


def _id(verdict: Verdict, operator: Operator) -> OperatorId:
    return OperatorId(verdict.script, verdict.name, operator.name, operator.functions)
