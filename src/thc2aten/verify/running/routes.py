"""Runs a project's own CMake, Make and shell steps on the copy, where its extensions need them."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from thc2aten.project import Project
from thc2aten.project.builds.builders import binds
from thc2aten.project.builds.jobs import Job, compiled, is_compiler, jobs, outputs, python_script
from thc2aten.project.builds.routes import Route, Step, fetches, routes
from thc2aten.verify.building.plans import Plan, PlannedExtension
from thc2aten.verify.finding.scripts import Runnable
from thc2aten.verify.finding.selection import Selection
from thc2aten.verify.running.installation import install
from thc2aten.verify.workplace.workshop import Workshop

# No client knows this scheme, so each gives up before it connects.
DOWNLOADS_ARE_OFF = "thc2aten-downloads"
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy")
_OFFLINE = {
    **{spelling: f"{DOWNLOADS_ARE_OFF}://off" for name in _PROXIES for spelling in (name, name.upper())},
    "no_proxy": "",
    "NO_PROXY": "",
    "GIT_ALLOW_PROTOCOL": "file",
}


@dataclass(frozen=True)
class FailedStep:
    """A step that failed, or built no extension."""

    step: Step
    output: str
    log: Path


@dataclass
class Routed:
    plans: list[Plan] = field(default_factory=list)
    """One for each step that ran, with the extensions that it built."""
    failures: list[FailedStep] = field(default_factory=list)
    not_run: list[Path] = field(default_factory=list)
    """The build files that download, which may explain why nothing was built."""
    done: set[Path] = field(default_factory=set)
    """The scripts that need not be asked: a step has run them, or has failed before it could."""


def follow_routes(workshop: Workshop, selection: Selection) -> Routed:
    project, routed = workshop.project, Routed()
    ran: dict[Step, bool] = {}
    for route in routes(project, project.root):
        if not any(map(selection.is_near, (route.steps[-1].file, *route.scripts))):
            continue
        for step, job in _needed(route, project):
            if step not in ran:
                ran[step] = _run(step, job, workshop, routed)
            routed.done.update(_really_run(job) if ran[step] else route.scripts)
            if not ran[step]:
                break
    for job in jobs(project):
        downloads = job.is_torch and not job.scripts and job.language != "cmake" and fetches(job)
        if downloads and any(map(selection.is_near, (job.path, *job.users))):
            routed.not_run.append(job.path)
    return routed


def _needed(route: Route, project: Project) -> list[tuple[Step, Job]]:
    """A step that does no more than run a setup script is left out: asking the script tells more."""
    needed = []
    for step in route.steps:
        candidates = (job for job in jobs(project) if (job.path, job.folder) == (step.file, step.folder))
        job = next((job for job in candidates if job.is_torch and step.command.endswith(job.goal)), None)
        if job and (step is not route.steps[-1] or _does_more_than_scripts(job)):
            needed.append((step, job))
    return needed


def _does_more_than_scripts(job: Job) -> bool:
    if job.scripts:
        return any(is_compiler(command) or command.program in ("cp", "mv", "ln") for command in job.commands)
    # Otherwise it may be a program that links libtorch.
    return any(map(binds, job.project.sources(_sources(job))))


def _really_run(job: Job) -> list[Path]:
    """A script that is told to install is not run here."""
    building = (command for command in job.commands if not {"install", "develop"} & set(command.texts))
    return [script for script in map(python_script, building) if script]


def _sources(job: Job) -> list[Path]:
    return list(dict.fromkeys(path for command in job.commands for path in compiled(job.project, command)))


def _run(step: Step, job: Job, workshop: Workshop, routed: Routed) -> bool:
    scratch = workshop.scratch
    _remove_old_products(job, scratch.tree)
    before = _libraries(scratch.tree)
    variables = install([], workshop).variables | _OFFLINE
    variables["THC2ATEN_BUILD_STEP"] = str(workshop.environment.pretend_gpu or "")
    variables["DESTDIR"] = str(scratch.builds / "installed")
    variables.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(workshop.jobs))
    workshop.progress.start(f"Running {step.file.name}", 1)
    ok, output = workshop.processes.run(["/bin/sh", "-c", step.command], step.folder, variables)
    key = hashlib.sha256(os.fsencode(f"{step.file} {step.command}")).hexdigest()[:8]
    log = scratch.logs / f"{step.file.name}-{key}.log"
    log.write_text(scratch.in_users_terms(f"$ {step.command}\n{output}"), "utf-8", "replace")
    made = [path for path, _ in sorted(_libraries(scratch.tree) - before)]
    extensions = _extensions(made, job, workshop)
    # A shell script goes on past a compiler that fails.
    is_library = bool(job.users or (job.scripts and not _really_run(job)))
    if not ok or not (extensions or is_library):
        routed.failures.append(FailedStep(step, output, log))
        return False
    note = f"Built by `{re.sub(r' -D.* &&', ' ... &&', step.command)}`, with the project's own flags."
    script = Runnable(step.file, step.folder)
    routed.plans.append(Plan(script, log, extensions, notes=[note]))
    return True


def _remove_old_products(job: Job, tree: Path) -> None:
    """make would take them for new, and a CMake cache leads back into the user's own tree."""
    for path in (path for command in job.commands for path in outputs(command)):
        if path.is_file() and path.parent.resolve().is_relative_to(tree):
            path.unlink()
    for folder in {file.parent / "build" for file in job.files if file.name == "CMakeLists.txt"}:
        if folder.is_symlink():
            folder.unlink()
        elif (folder / "CMakeFiles").exists():
            shutil.rmtree(folder)


def _libraries(tree: Path) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_ctime_ns) for path in tree.rglob("*.so") if path.is_file()}


def _extensions(binaries: list[Path], job: Job, workshop: Workshop) -> list[PlannedExtension]:
    extensions = {}
    can_build_cuda = not workshop.environment.no_cuda_reason
    sources = tuple(path for path in _sources(job) if can_build_cuda or path.suffix != ".cu")
    # Of a binary and its copy, the one outside setuptools' folder is the one that is used.
    for binary in sorted(binaries, key=lambda path: "build/lib." not in str(path)):
        name, content = binary.name.partition(".")[0], binary.read_bytes()
        is_module = f"PyInit_{name}".encode() in content
        links_torch = re.search(rb"libtorch|libc10|N3c10|N2at", content)
        if (is_module and links_torch) or b"N5torch7Library" in content:
            folder = workshop.scratch.builds / f"{name}-{hashlib.sha256(bytes(binary)).hexdigest()[:8]}"
            folder.mkdir(parents=True, exist_ok=True)
            extensions[name] = PlannedExtension(
                name=name,
                sources=sources,
                steps=(),
                folder=folder,
                variables=workshop.environment.variables,
                binary=binary,
                package_folder=binary.parent,
                package_roots={"": binary.parent},
                python_module=is_module,
                error=None,
            )
    return list(extensions.values())
