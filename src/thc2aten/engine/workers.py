"""Spreads work over processes when there is enough of it to pay for them."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from thc2aten.engine.file import FileResult, migrate_file
from thc2aten.engine.rules import Settings
from thc2aten.errors import Thc2atenError
from thc2aten.project.project import Project

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Progress = Callable[[int, int], None]

_FILES_PER_WORKER = 60
_T = TypeVar("_T")


def worker_count(project: Project, files: int, jobs: int | None) -> int:
    """How many processes are worth having, this one included."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return 1 if project.second_opinion else max(1, min(jobs or cores, files // _FILES_PER_WORKER))


def migrate_files(
    project: Project, paths: Sequence[Path], settings: Settings, jobs: int | None, progress: Progress | None
) -> list[FileResult]:
    """One result for each path, in order."""
    workers = worker_count(project, len(paths), jobs)
    claimed = _context().RawArray("b", len(paths)) if workers > 1 else bytearray(len(paths))
    share = partial(_migrate_unclaimed, project, paths, settings, claimed)
    with ExitStack() as stack:
        others = [
            stack.enter_context(in_background(partial(share, number * len(paths) // workers, None)))
            for number in range(1, workers)
        ]
        results = share(0, progress)
        for wait in others:
            results.update(wait())
    return [results[index] for index in range(len(paths))]


def _migrate_unclaimed(
    project: Project,
    paths: Sequence[Path],
    settings: Settings,
    claimed: MutableSequence[int],
    first: int,
    progress: Progress | None,
) -> dict[int, FileResult]:
    """Each worker starts in its own part of the tree, since neighbours share headers.

    There is no lock: two workers that claim one file get the same result.
    """
    results = {}
    for done, index in enumerate([*range(first, len(paths)), *range(first)], 1):
        if not claimed[index]:
            claimed[index] = 1
            results[index] = migrate_file(project, paths[index], settings)
        if progress:
            progress(done, len(paths))
    return results


@contextmanager
def in_background(job: Callable[[], _T]) -> Iterator[Callable[[], _T]]:
    """Starts a job in another process, and gives the function that waits for its result."""
    receiver, sender = _context().Pipe(duplex=False)
    process = _context().Process(target=_serve, args=(job, receiver, sender), daemon=True)

    def wait() -> _T:
        try:
            outcome: _T | Exception = receiver.recv()
        except (EOFError, OSError) as error:
            raise Thc2atenError(
                "a worker died, perhaps out of memory; nothing was changed. Try --jobs 1"
            ) from error
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    with receiver:
        with sender:
            process.start()
        try:
            yield wait
        finally:
            process.kill()
            process.join()


def _serve(job: Callable[[], object], receiver: Connection, sender: Connection) -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    receiver.close()  # or a killed parent would leave this process waiting for a reader
    try:
        outcome = job()
    except Exception as error:
        outcome = error
    with suppress(BrokenPipeError):
        sender.send(outcome)


def _context() -> Any:
    """A forked worker inherits what has been read, so fork is preferred wherever it is safe."""
    import multiprocessing
    import threading

    can_fork = sys.platform == "linux" and threading.active_count() == 1
    chosen = multiprocessing.get_start_method(allow_none=True)
    return multiprocessing.get_context(chosen or ("fork" if can_fork else "spawn"))
