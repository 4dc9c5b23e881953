"""Runs one command, and sees to it that nothing it started outlives thc2aten. Started as a script.

Standard input is a pipe from thc2aten, which closes however that process ends, even by SIGKILL.
A signal to a process group would not do: ninja and daemons start groups of their own.
"""

import contextlib
import ctypes
import os
import signal
import struct
import subprocess
import sys
import threading

_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # Landlock's system calls
_WRITING = 0x3FF2  # to write a file, and to make, remove or move an entry of any kind


def main(leftovers: str, writable: str, *command: str) -> int:
    if writable:
        _write_only_under(writable.split("\n"))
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


def _write_only_under(folders: list[str]) -> None:
    """Where the kernel can: Linux 5.19 or later, with Landlock."""
    libc = ctypes.CDLL(None)
    rules = libc.syscall(_CREATE_RULESET, struct.pack("=Q", _WRITING), 8, 0)
    if rules < 0:
        return
    for folder in filter(os.path.isdir, folders):
        libc.syscall(_ADD_RULE, rules, 1, struct.pack("=Qi", _WRITING, os.open(folder, os.O_PATH)), 0)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    libc.syscall(_RESTRICT_SELF, rules, 0)


def _children() -> list[int]:
    children = []
    for process in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{process}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(process))
    return children


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
