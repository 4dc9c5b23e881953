"""Runs one command, and sees to it that nothing it started outlives thc2aten. Started as a script.

Standard input is a pipe from thc2aten, which closes however that process ends, even by SIGKILL.
A signal to a process group would not do: ninja and daemons start groups of their own.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

_PR_SET_CHILD_SUBREAPER = 36


def main(leftovers: str, *command: str) -> int:
    # Orphans become our children, so that they can be found.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    abandoned = threading.Event()

    def watch() -> None:
        os.read(0, 1)
        abandoned.set()
        process.kill()

    threading.Thread(target=watch, daemon=True).start()
    status = process.wait()
    while (abandoned.is_set() or leftovers == "kill") and (children := _children()):
        for child in children:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    return status if status >= 0 else 128 - status


def _children() -> list[int]:
    children = []
    for process in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{process}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(process))
    return children


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
