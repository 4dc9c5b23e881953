"""One run of `verify`: finds the projects that the paths lie in, and checks a copy of each."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from thc2aten.core.errors import Thc2atenError
from thc2aten.project import Project
from thc2aten.project.files.discovery import Finder
from thc2aten.toolchain.python import Interpreter, find_interpreter
from thc2aten.verify.finding.project_root import project_root
from thc2aten.verify.finding.selection import Selection, is_named
from thc2aten.verify.options import Options
from thc2aten.verify.stages import Stages
from thc2aten.verify.verdict import Verdict
from thc2aten.verify.workplace.environment import build_environment
from thc2aten.verify.workplace.installation import Installation
from thc2aten.verify.workplace.processes import Processes
from thc2aten.verify.workplace.progress import Progress
from thc2aten.verify.workplace.scratch import Scratch
from thc2aten.verify.workplace.workshop import Workshop

# nvcc needs about this much for one source that includes torch/extension.h.
_MEMORY_PER_JOB = 3 << 30


def verify(
    paths: Sequence[Path],
    *,
    overlay: Mapping[Path, bytes | None] | None = None,
    python: str | Path | None = None,
    extensions: Sequence[str] = (),
    jobs: int | None = None,
    real_flags: bool = False,
    run: str | None = None,
    timeout: float | None = None,
    probe: bool = False,
    on_verdict: Callable[[Verdict], None] = lambda _: None,
) -> list[Verdict]:
    """Build and import, on a copy, each extension that has a source under `paths`. This runs their scripts.

    `overlay` maps absolute paths to the content that they have in the copy; None deletes one.
    `on_verdict` gets a verdict as soon as it is known. The one that is returned may say more.
    """
    options = Options(extensions, jobs, real_flags, run, timeout, probe)
    if sys.platform != "linux":
        raise Thc2atenError("verify needs Linux; on Windows, run it under WSL")
    for path in paths:
        if not os.path.exists(path):
            raise Thc2atenError(f"{path}: no such file or folder")
    patched = {path.parent.resolve() / path.name: content for path, content in (overlay or {}).items()}
    interpreter = find_interpreter(python)
    interpreter.require_torch()
    verdicts: list[Verdict] = []
    for root, inside in _by_project([path.resolve() for path in paths], patched).items():
        own = {path: content for path, content in patched.items() if path.is_relative_to(root)}
        try:
            verdicts += _verify_project(root, inside, own, interpreter, options, on_verdict)
        except OSError as error:
            raise Thc2atenError(f"cannot verify {root}: {error}") from error
    unmatched = [name for name in extensions if not any(is_named(v.name, [name]) for v in verdicts)]
    places = ", ".join(map(str, paths))
    if unmatched and not any(not verdict.ok and not verdict.sources for verdict in verdicts):
        raise Thc2atenError(f"no extension named {', '.join(unmatched)} has a source under {places}")
    if not verdicts:
        raise Thc2atenError(
            f"no setup script or load() call, nor CMake or Make, builds a torch extension from {places}"
        )
    return verdicts


def _by_project(paths: list[Path], patched: Iterable[Path]) -> dict[Path, list[Path]]:
    roots = {path: project_root(path) for path in paths}
    strays = [path.parent for path in patched if not any(map(path.is_relative_to, roots.values()))]
    if strays:
        # A fix that spans files reached beyond PATH, so the copy must too.
        return {Path(os.path.commonpath([*roots.values(), *strays])): paths}
    projects: dict[Path, list[Path]] = {}
    for path in paths:
        outermost = min((root for root in roots.values() if path.is_relative_to(root)), key=str)
        projects.setdefault(outermost, []).append(path)
    return projects


def _verify_project(
    root: Path,
    paths: list[Path],
    overlay: Mapping[Path, bytes | None],
    interpreter: Interpreter,
    options: Options,
    on_verdict: Callable[[Verdict], None],
) -> list[Verdict]:
    scratch = Scratch(root, interpreter.executable)
    selection = Selection([scratch.copy_of(path) for path in paths], options.extensions)
    processes = Processes(scratch.environment / "bin/python")
    jobs = options.jobs or _default_jobs()
    with scratch.locked(), Progress() as progress, ThreadPoolExecutor(jobs) as pool:
        try:
            files = scratch.fill(overlay)
            environment = build_environment(interpreter, scratch)
            project = Project(Finder(scratch.tree, selection.paths))
            installation = Installation(interpreter, scratch, environment.variables)
            workshop = Workshop(
                scratch, files, project, environment, installation, processes, pool, jobs, progress
            )
            verdicts = Stages(workshop, selection, options, on_verdict).check()
            return sorted(verdicts, key=lambda verdict: verdict.script)
        finally:
            processes.stop()
            pool.shutdown(cancel_futures=True)


def _default_jobs() -> int:
    if os.environ.get("MAX_JOBS", "").isdecimal() and int(os.environ["MAX_JOBS"]) > 0:
        return int(os.environ["MAX_JOBS"])
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(1, min(cores, memory // _MEMORY_PER_JOB))
