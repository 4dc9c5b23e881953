"""The native files that are proven to be no part of the operator. In doubt, a file is needed."""

from pathlib import Path

from thc2aten.project import wording
from thc2aten.project.builds import inventory, jobs, naming, source_lists
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.known import legacy
from thc2aten.project.project import Project, Source
from thc2aten.project.routes import planning

_UNCOMPILED = "no build compiles it"
_PROGRAM = "it is part of a program of its own, which the extension's build does not compile"
_LUA = "Lua's Torch"
_FRAMEWORKS = {
    "TensorFlow": ("tensorflow/",),
    "Caffe": ("caffe/",),
    "MXNet": ("mxnet/",),
    "MATLAB": ("mex.h",),
    _LUA: ("luaT.h", "lua.h"),
}


def why_needless(project: Project, path: Path) -> str | None:
    """None if it, or any file that may include it, may be compiled for the operator."""
    reasons = []
    reached = list(project.sources([path]))
    for source in reached:
        namers = naming.namers(project, source.path)
        includers = [each for each in namers if each.language == "c++"]
        reached += (each for each in includers if each not in reached)
        builds = [each for each in namers if each.language != "c++"]
        if _is_linked(source):
            return None
        if builds or not includers or source.path.suffix in TRANSLATION_UNITS:
            if not (reason := _reason(source, builds)):
                return None
            reasons.append(reason)
    return next((each for each in reasons if each != _UNCOMPILED), _UNCOMPILED) if reasons else None


def _is_linked(source: Source) -> bool:
    """A build may know it by another name."""
    return any(source.path.is_relative_to(target) for target in source.project.links.values())


def _reason(source: Source, builds: list[Source]) -> str | None:
    framework = _framework(source, builds)
    if framework and all(map(_is_not_torchs, builds)):
        return f"it is for {framework}"
    if builds:
        return _PROGRAM if _is_program_apart(source, builds) else None
    return _UNCOMPILED if _is_under_a_build(source) else None


def _framework(source: Source, builds: list[Source]) -> str | None:
    """By its headers. A kernel that has none may be linked by any framework, whatever its build says."""
    graph = source.project.includes
    headers = [header for path in (source.path, *graph.below(source.path)) for header in graph.external(path)]
    if any(header.startswith(("ATen/", "torch/", "c10/")) for header in headers):
        return None
    for name, starts in _FRAMEWORKS.items():
        if any(header.startswith(starts) for header in headers):
            return name
    is_luas = builds and all(wording.has_match(each, jobs.LUA_TORCH) for each in builds)
    return _LUA if is_luas and any(map(legacy.is_torch_header, headers)) else None


def _is_not_torchs(build: Source) -> bool:
    if build.path.name == "setup.py":
        return not inventory.script_at(build)
    return naming.is_build(build) and not any(
        j.is_torch for j in jobs.jobs_reading(build.project, build.path)
    )


def _is_under_a_build(source: Source) -> bool:
    """With no build around it, somebody else compiles it. So may they a header in a folder of headers."""
    project, path = source.project, source.path
    if all(unit.parent != path.parent for unit in source_lists.units_under(project, path.parent)):
        return False
    if any(path.is_relative_to(each.declarer.path.parent) for each in inventory.declared(project)):
        return True
    return any(path.is_relative_to(job.folder) and job.against_torch for job in jobs.jobs(project))


def _is_program_apart(source: Source, builds: list[Source]) -> bool:
    """A benchmark or an example, for which the Makefile that builds the extension has another goal."""
    project = source.project
    if not any(each.kind == "function" and each.body for _, each in source.declarations("main")):
        return False
    steps = [step for route in planning.routes(project, project.root) for step in route.steps]
    drivers = {step.file for step in steps if step.kind == "make" and step.scripts}
    if any(build.path not in drivers for build in builds):
        return False
    run = [step.job for step in steps if step.job]
    goals = (goal for job in run for goal in jobs.goals_of(job))
    return any(_compiles(goal, source) for goal in goals) and not any(
        job.unread or _compiles(job, source) for job in run
    )


def _compiles(job: jobs.Job, source: Source) -> bool:
    return any(source.path in jobs.compiled(job.project, command) for command in job.compilers)
