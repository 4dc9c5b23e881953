"""Times `thc2aten migrate --diff` on made-up projects, each at one size and at ten times that size.

    python benchmarks/growth.py [AXIS...]

Time that is linear has a ratio near ten. Start-up, measured on the bare extension, is taken off both times.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from growth_axes import AXES, extension

COMMAND = [sys.executable, "-m", "thc2aten", "migrate", ".", "--diff", "--jobs", "1", "--from-torch", "1.0"]


def measure(files: dict[str, str], runs: int) -> tuple[float, float, bool]:
    """The least CPU seconds of some runs, peak memory in MB, and whether a file was refused."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        seconds = []
        for _ in range(runs):
            process = subprocess.Popen(COMMAND, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            report = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
            if b"Traceback" in report or b"hit a bug" in report:
                sys.exit(report.decode())
            seconds.append(usage.ru_utime + usage.ru_stime)
    is_refused = os.waitstatus_to_exitcode(status) == 2 or b"build-unread" in report
    return min(seconds), usage.ru_maxrss / 1024, is_refused


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("axes", nargs="*", metavar="AXIS", help="\n".join(AXES))
    names = parser.parse_args().axes or list(AXES)
    start_up = measure(extension(), runs=5)[0]
    print("| Axis | Sizes | Seconds | Ratio | Peak MB |\n|---|---|---|---|---|")
    for name in names:
        generate, size = AXES[name]
        small = measure(generate(size), runs=3)[0] - start_up
        large, peak, is_refused = measure(generate(10 * size), runs=1)
        large -= start_up
        ratio = "refused" if is_refused else f"{large / small:.0f}"
        sizes = f"{size:,} and {10 * size:,}"
        print(f"| {name} | {sizes} | {small:.2f} and {large:.2f} | {ratio} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
