"""Runs this working tree's `migrate` over a folder of checkouts, on copies and with no compiler.

    python -m tools.ecosystem ~/checkouts --baseline main > report.txt

It reports the broken laws, the modules that import before and after, and the edits that differ from the
baseline's. The exit status is 1 if a law is broken, or if a module that imported no longer does.
The import check runs the checkouts' code, with no network: it is no sandbox for code that you distrust.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from . import report
from .check import Check, Outcome
from .importing import Importer
from .versions import CheckError, Version


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tools.ecosystem", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("checkouts", type=Path, help="a folder that holds one folder for each project")
    add("--baseline", metavar="COMMIT", help="compare with this commit's edits; without it, show every edit")
    add("--baseline-python", default=sys.executable, help="an interpreter with that commit's dependencies")
    add("--python", default=sys.executable, help="an interpreter with today's torch, for the import check")
    add("--no-imports", action="store_true", help="leave the import check out")
    add("--only", nargs="+", default=["*"], metavar="GLOB", help="check the projects with these names")
    add("--one-file-runs", type=int, default=3, metavar="N", help="files to run alone in each project (3)")
    add("--timeout", type=float, default=300, metavar="SECONDS", help="for one run of migrate (300)")
    add("--cache", type=Path, help="keep results in this folder, and reuse those whose inputs are unchanged")
    add("--jobs", type=int, default=os.cpu_count(), help="projects to check at once")
    return parser.parse_args()


def _check_all(options: argparse.Namespace) -> list[Outcome]:
    found = {path for pattern in options.only for path in options.checkouts.resolve().glob(pattern)}
    checkouts = sorted(path for path in found if path.is_dir())
    if not checkouts:
        raise CheckError(f"{options.checkouts}: holds no folder that matches {' '.join(options.only)}")
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ecosystem-"))).resolve()
        baseline = None
        if options.baseline:
            baseline = Version.of_commit(options.baseline, work / "baseline", options.baseline_python)
        check = Check(
            current=Version.of_working_tree(work / "current"),
            baseline=baseline,
            importer=None if options.no_imports else stack.enter_context(Importer(options.python)),
            copies=work / "copies",
            cache=options.cache or work / "cache",
            one_file_runs=options.one_file_runs,
            timeout=options.timeout,
        )
        pool = ThreadPoolExecutor(options.jobs)
        stack.callback(pool.shutdown, cancel_futures=True)
        outcomes = []
        for outcome in pool.map(check.run, checkouts):
            outcomes.append(outcome)
            print(f"{len(outcomes)} of {len(checkouts)}: {outcome.project}", file=sys.stderr)
        return outcomes


def main() -> int:
    try:
        outcomes = _check_all(_options())
    except CheckError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    sys.stdout.reconfigure(errors="backslashreplace")
    print(*report.lines(outcomes), sep="\n")
    return int(any(outcome.broken_laws or outcome.regressions for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
