"""Reads a source file, within the stated limits."""

import os
import re
import stat
from pathlib import Path

from thc2aten.core.errors import Unreadable

MAX_BYTES = 16 * 2**20

_WIDE_TEXT = re.compile(rb"\0?(?:[\t\r\n -~]\0){8}")


def read_text(path: Path) -> str:
    try:
        # Opening a pipe would otherwise wait for a writer.
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable("is not a regular file")
            if status.st_size > MAX_BYTES:
                raise Unreadable(f"is larger than the limit of {MAX_BYTES // 2**20} MiB")
            with open(descriptor, "rb", buffering=0, closefd=False) as file:
                data = file.read()
        finally:
            os.close(descriptor)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error
    if data[:2] in (b"\xff\xfe", b"\xfe\xff") or _WIDE_TEXT.match(data):
        raise Unreadable("is UTF-16 or UTF-32 text; save it as UTF-8")
    if b"\0" in data:
        raise Unreadable("is a binary file")
    return data.decode("latin-1")
