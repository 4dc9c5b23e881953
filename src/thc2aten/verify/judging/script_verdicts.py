"""Which verdicts about scripts a run reports."""

from thc2aten.verify.building.plans import Chosen, Plan
from thc2aten.verify.finding.selection import Selection, is_named
from thc2aten.verify.judging.judge import Judge
from thc2aten.verify.verdict import Verdict


def script_verdicts(plans: list[Plan], chosen: Chosen, selection: Selection, judge: Judge) -> list[Verdict]:
    """A script that failed counts if it lies under PATH, or may have held what was asked for."""
    verdicts = [(plan, verdict) for plan in plans if (verdict := judge.script_verdict(plan))]
    unported = [verdict.name for plan, verdict in verdicts if plan.script.ffi_call]
    found = [extension.name for _, extension in chosen] + unported
    all_found = all(any(is_named(name, [wanted]) for name in found) for wanted in selection.names)
    may_hold_one = not selection.names or not all_found
    kept, inside = [], []
    for plan, verdict in verdicts:
        is_wanted = selection.wants(verdict.name) if plan.script.ffi_call else may_hold_one
        if is_wanted:
            kept.append(verdict)
            if selection.covers(plan.script.path):
                inside.append(verdict)
    return inside if all_found and (inside or chosen) else kept
