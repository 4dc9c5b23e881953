"""Starts the scripts, compilers and imports of a run, and stops them all if the run is interrupted."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

# The driver is loaded under a name of its own, without putting anything of ours on the import path.
_START_DRIVER = """
import sys
sys.path = [entry for entry in sys.path if entry]
import faulthandler, importlib, json, types
faulthandler.enable()
sys.stdout.reconfigure(line_buffering=True)
package = sys.modules["thc2aten_driver"] = types.ModuleType("thc2aten_driver")
package.__path__ = [sys.argv[1]]
import torch
importlib.import_module("thc2aten_driver." + sys.argv[2]).main(json.loads(sys.argv[3]))
"""
_DRIVER_SECONDS = 600


class Processes:
    def __init__(self, python: Path) -> None:
        self._python = python
        self._running: set[int] = set()
        self._stopped = False

    def run(
        self, command: list[str], folder: Path, variables: Mapping[str, str], seconds: int | None = None
    ) -> tuple[bool, str]:
        """Whether the command succeeded, and what it printed."""
        if self._stopped:
            return False, "interrupted"
        # A file, not a pipe: a daemon that the command leaves behind would hold a pipe open.
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # A script may have to be stopped with all its children. A compiler stays in our process
                # group, so that a signal to the group reaches it.
                start_new_session=seconds is not None,
            )
            self._running.add(process.pid)
            try:
                status = process.wait(seconds)
                ending = f"\nRuntimeError: killed: {signal.strsignal(-status)}\n" if status < 0 else ""
            except subprocess.TimeoutExpired:
                _kill(process.pid)
                status, ending = process.wait(), f"\nTimeoutError: no end after {seconds} seconds\n"
            finally:
                self._running.discard(process.pid)
            output.seek(0)
            return status == 0, output.read().decode(errors="replace") + ending

    def run_driver(
        self, entry: str, request: Mapping[str, object], folder: Path, variables: Mapping[str, str]
    ) -> tuple[bool, str]:
        driver = str(Path(__file__).with_name("driver"))
        command = [str(self._python), "-c", _START_DRIVER, driver, entry, json.dumps(request, default=str)]
        return self.run(command, folder, variables, _DRIVER_SECONDS)

    def stop(self) -> None:
        self._stopped = True
        for process in list(self._running):
            _kill(process)


def _kill(process: int) -> None:
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError):
            kill(process, signal.SIGKILL)
