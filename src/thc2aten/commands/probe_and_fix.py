"""`migrate --probe`: tries the fix for each fault that a probe finds, and keeps those that cure it."""

import sys
from collections.abc import Callable

from thc2aten.migration.run import Migration, Request, run
from thc2aten.output.text import inert
from thc2aten.verify import Verdict
from thc2aten.verify.probing.fixes import Remedy, judge, remedies, with_fixes
from thc2aten.verify.verdict import Fix


def probe_and_fix(
    request: Request, result: Migration, verdicts: list[Verdict], verify: Callable[[Migration], list[Verdict]]
) -> tuple[Migration, list[Verdict]]:
    """`result` is that of `request`, not yet written, and `verdicts` are about it.

    Fixes are tried one by one, each on top of those that were kept, so that none is blamed for another.
    """
    tried: list[tuple[Remedy, Fix]] = []
    is_stale = False
    for remedy in remedies(verdicts):
        if remedy not in remedies(verdicts):  # an earlier fix has cured this fault too
            continue
        wider = request._replace(
            seen=request.seen | {(remedy.rule, name) for name in remedy.operator.functions}
        )
        trial = run(wider)
        if trial.contents == result.contents:
            continue
        print(inert(f"Trying the fix of {remedy.rule} for {remedy.operator.name}."), file=sys.stderr)
        after = verify(trial)
        fix = judge(remedy, verdicts, after)
        tried.append((remedy, fix))
        is_stale = not fix.kept
        if fix.kept:
            request, result, verdicts = wider, trial, after
    if is_stale:  # the build and the saved files that the verdicts name are those of the last try
        verdicts = verify(result)
    return result, with_fixes(verdicts, tried)
