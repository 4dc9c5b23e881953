"""Spreads files over processes when there is enough work to pay for them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from thc2aten.engine.file import FileResult, migrate_file
from thc2aten.engine.rules import Settings
from thc2aten.errors import Thc2atenError
from thc2aten.project.discovery import Finder
from thc2aten.project.project import Project

_FILES_PER_WORKER = 60
_BATCH = 24

_state: tuple[Project, Settings] | None = None


def migrate_files(
    project: Project, paths: Sequence[Path], settings: Settings, jobs: int | None
) -> Iterator[FileResult]:
    """One result for each path, in order."""
    native = sum(path.suffix != ".py" for path in paths)
    workers = min(jobs or _cores(), native // _FILES_PER_WORKER)
    if workers < 2 or project.second_opinion:
        yield from (migrate_file(project, path, settings) for path in paths)
        return
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    global _state
    _state = (project, settings)  # a forked worker inherits what has been read
    try:
        with ProcessPoolExecutor(
            workers, initializer=_start, initargs=(project.finder, project.overlay, settings)
        ) as pool:
            yield from pool.map(_migrate, paths, chunksize=_BATCH)
    except BrokenExecutor as error:
        raise Thc2atenError(
            "a worker died, perhaps out of memory; nothing was changed. Try --jobs 1"
        ) from error
    finally:
        _state = None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start(finder: Finder, overlay: Mapping[Path, str | None], settings: Settings) -> None:
    global _state
    _state = _state or (Project(finder, overlay), settings)


def _migrate(path: Path) -> FileResult:
    assert _state
    return migrate_file(_state[0], path, _state[1])
