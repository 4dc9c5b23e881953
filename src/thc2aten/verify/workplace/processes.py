"""Starts the scripts, compilers and imports of a run, each under a keeper that ends it with the run."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# The driver is loaded under a name of its own, without putting anything of ours on the import path.
_START_DRIVER = """
import sys
sys.path = [entry for entry in sys.path if entry]
import faulthandler, gc, importlib, json, types
faulthandler.enable()
sys.stdout.reconfigure(line_buffering=True)
package = sys.modules["thc2aten_driver"] = types.ModuleType("thc2aten_driver")
package.__path__ = [sys.argv[1]]
gc.disable()  # torch's objects all stay, so collecting among them is wasted, now and later
import torch
gc.freeze()
gc.enable()
importlib.import_module("thc2aten_driver." + sys.argv[2]).main(json.loads(sys.argv[3]))
"""
_DRIVER_SECONDS = 600
_MOST_OUTPUT = 64 << 20
_END_OF_OUTPUT = 1 << 16
DRIVER = Path(__file__).parents[1] / "driver"


class Processes:
    def __init__(self, python: Path) -> None:
        self._python = python
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False

    def status_of(
        self,
        command: list[str],
        folder: Path,
        variables: Mapping[str, str],
        output: int,
        seconds: float | None = None,
        keep_daemons: bool = False,
        writable: Sequence[Path] = (),
        most_output: int | None = None,
    ) -> int | None:
        """The exit status as a shell gives it; None if the command had to be stopped.

        If some folders are named as `writable`, no others are.
        """
        start = time.monotonic()
        keeper = [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py"))]
        with subprocess.Popen(
            [*keeper, "keep" if keep_daemons else "kill", "\n".join(map(str, writable)), *command],
            cwd=folder,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process:
            self._running.add(process)
            try:
                while not self._stopped and (seconds is None or time.monotonic() - start < seconds):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        return process.wait(0.1)
                    if most_output and os.fstat(output).st_size > most_output:
                        break
                return None
            finally:
                self._running.discard(process)

    def run(
        self,
        command: list[str],
        folder: Path,
        variables: Mapping[str, str],
        seconds: int | None = None,
        keep_daemons: bool = False,
        writable: Sequence[Path] = (),
    ) -> tuple[bool, str]:
        """Whether the command succeeded, and what it printed."""
        # A file, not a pipe: a daemon that the command leaves behind would hold a pipe open.
        with tempfile.TemporaryFile() as output:
            status = self.status_of(
                command, folder, variables, output.fileno(), seconds, keep_daemons, writable, _MOST_OUTPUT
            )
            size = os.fstat(output.fileno()).st_size
            output.seek(size - _END_OF_OUTPUT if size > _MOST_OUTPUT else 0)
            text = output.read().decode(errors="replace")
        if status is None and size > _MOST_OUTPUT:
            text += "\nTimeoutError: it prints without end, as a prompt does that gets no input\n"
        elif status is None:
            text += f"\nTimeoutError: no end after {seconds} seconds\n"
        elif cause := signal_name(status):
            text += f"\nRuntimeError: killed: {cause}\n"
        return status == 0, text

    def run_driver(
        self,
        entry: str,
        request: Mapping[str, object],
        folder: Path,
        variables: Mapping[str, str],
        parts: int = 1,
        writable: Sequence[Path] = (),
    ) -> tuple[bool, str]:
        command = [
            str(self._python),
            "-c",
            _START_DRIVER,
            str(DRIVER),
            entry,
            json.dumps(request, default=str),
        ]
        return self.run(command, folder, variables, _DRIVER_SECONDS * parts, writable=writable)

    def stop(self) -> None:
        self._stopped = True
        for process in list(self._running):
            if process.stdin:
                process.stdin.close()


def json_lines(path: Path) -> list[dict[str, Any]]:
    """What the driver appended to a file, if it got that far."""
    if not path.exists():
        return []
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def signal_name(status: int) -> str | None:
    return signal.strsignal(status - 128) if 128 < status < 128 + signal.SIGRTMIN else None
