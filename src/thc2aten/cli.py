"""The `thc2aten` command."""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import NoReturn, TextIO

from thc2aten.core.errors import Thc2atenError
from thc2aten.output.text import inert


def _dispatch(arguments: list[str]) -> None:
    if arguments[:1] == ["migrate"]:
        gc.disable()  # a run frees its trees itself, so looking for other garbage is pure cost
        from thc2aten.commands.migrate_steps import run_migration
        from thc2aten.commands.quick_start import read_call

        if call := read_call(arguments[1:]):
            sys.exit(run_migration(*call))
    from thc2aten.commands.app import app

    app(arguments, prog_name="thc2aten")


def _dependable(stream: TextIO | None, mode: int) -> TextIO:
    """A stream that writes all or raises. A closed one becomes the null device, opened with `mode`."""
    if stream is None:
        stream = open(os.open(os.devnull, mode), "w")  # noqa: SIM115
    if isinstance(stream, io.TextIOWrapper):
        if isinstance(stream.buffer, io.RawIOBase):  # under PYTHONUNBUFFERED, a short write loses the rest
            stream = io.TextIOWrapper(io.BufferedWriter(stream.buffer), stream.encoding, line_buffering=True)
        stream.reconfigure(errors="backslashreplace")
    return stream


def _fail(*lines: str) -> NoReturn:
    with suppress(OSError):
        for line in lines:
            print(inert(line), file=sys.stderr, flush=True)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would report the unwritten output again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(2)


def main() -> None:
    # With no standard error only the summary is lost; with no standard output, the result.
    sys.stdout, sys.stderr = _dependable(sys.stdout, os.O_RDONLY), _dependable(sys.stderr, os.O_WRONLY)
    try:
        try:
            _dispatch(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except Thc2atenError as error:
        _fail(*f"error: {error}".split("\n"))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        _fail()
    except OSError as error:
        _fail(f"error: {error.filename or 'standard output'}: {error.strerror}")
