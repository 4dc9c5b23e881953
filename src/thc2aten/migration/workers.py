"""Spreads files over processes when there are enough of them to pay for that."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from thc2aten.core.errors import Thc2atenError
from thc2aten.engine import Settings
from thc2aten.migration.file import migrate_file
from thc2aten.migration.result import FileResult
from thc2aten.project import Project
from thc2aten.project.files.text import language_of
from thc2aten.syntax.bounds import TooLarge

Progress = Callable[[int, int], None]

_FILES_PER_WORKER = 60
_NEIGHBOURS = 24  # files that go to one worker together, since they share headers
_project: Project  # of a worker process


def migrate_files(
    project: Project, paths: Mapping[Path, Settings], jobs: int | None, progress: Progress | None
) -> Iterator[FileResult]:
    """One result for each path, in order."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(jobs or cores, len(paths) // _FILES_PER_WORKER)
    if workers > 1 and not project.second_opinion:
        results = _in_workers(project, paths, workers)
    else:
        results = (migrate_file(project, path, settings) for path, settings in paths.items())
    for done, result in enumerate(results, 1):
        if progress:
            progress(done, len(paths))
        yield result


def _in_workers(project: Project, paths: Mapping[Path, Settings], workers: int) -> Iterator[FileResult]:
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    default = "fork" if sys.platform == "linux" else "spawn"
    context = multiprocessing.get_context(multiprocessing.get_start_method(allow_none=True) or default)
    if context.get_start_method() == "fork" and any(language_of(path) == "python" for path in paths):
        _work_out_shared_facts(project)
    try:
        with ProcessPoolExecutor(workers, context, _start, (project,)) as pool:
            yield from pool.map(_migrate, paths, paths.values(), chunksize=_NEIGHBOURS)
    except BrokenProcessPool as error:
        raise Thc2atenError(
            "a worker died, perhaps out of memory; nothing was changed. Try --jobs 1"
        ) from error


def _work_out_shared_facts(project: Project) -> None:
    """A forked worker inherits them, so that not each has to work them out."""
    from thc2aten.project.age import written_for
    from thc2aten.project.operator import operator_path

    with suppress(TooLarge):  # each file that needs them meets the limit again, and reports it
        operator_path.modules(project)
        written_for.work_out(project)


def _start(project: Project) -> None:
    import multiprocessing
    import signal
    import threading

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _project
    _project = project
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=follow_parent, daemon=True).start()  # a killed parent would leave us waiting


def _migrate(path: Path, settings: Settings) -> FileResult:
    return migrate_file(_project, path, settings)
