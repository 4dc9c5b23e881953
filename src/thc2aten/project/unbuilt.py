"""The native files that are proven to be no part of the operator. In doubt, a file is needed."""

import re
from pathlib import Path

from thc2aten.project import wording
from thc2aten.project.builds import inventory, jobs, naming, source_lists
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.project import Project, Source
from thc2aten.project.routes import planning

_UNCOMPILED = "no build compiles it"
_PROGRAM = "it is part of a program of its own, which the extension's build does not compile"
_LUA = "Lua's Torch"
# By their headers, and by what their builds name.
_FRAMEWORKS = {
    "TensorFlow": (("tensorflow/",), re.compile(r"(?i)tensorflow")),
    "Caffe": (("caffe/",), re.compile(r"(?i)caffe(?!2)")),
    "MXNet": (("mxnet/",), re.compile(r"(?i)mxnet")),
    "MATLAB": (("mex.h",), re.compile(r"(?i)\bmex\b")),
    _LUA: (("luaT.h", "lua.h"), jobs.LUA_TORCH),
}
_MAY_SERVE_TORCH = re.compile(r"(?i)torch|\.py\b")
_MAY_SERVE_PYTHON = re.compile(r"(?i)python|\.py\b")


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
    own = _framework_by_headers(source)
    frameworks = [_framework_of_build(each) or (naming.is_build(each) and own) for each in builds]
    if (framework := next(iter(frameworks), own)) and all(frameworks):
        return f"it is for {framework}"
    if builds:
        return _PROGRAM if _is_program_apart(source, builds) else None
    return _UNCOMPILED if _is_under_a_build(source) else None


def _framework_by_headers(source: Source) -> str | None:
    graph = source.project.includes
    headers = [header for path in (source.path, *graph.below(source.path)) for header in graph.external(path)]
    if any(header.startswith(("ATen/", "torch/", "c10/")) for header in headers):
        return None
    found = (name for name, (starts, _) in _FRAMEWORKS.items() if any(h.startswith(starts) for h in headers))
    return next(found, None)


def _framework_of_build(build: Source) -> str | None:
    if not naming.is_build(build) and not (build.path.name == "setup.py" and not inventory.script_at(build)):
        return None
    for name, (_, sign) in _FRAMEWORKS.items():
        ours = _MAY_SERVE_PYTHON if name == _LUA else _MAY_SERVE_TORCH
        if wording.has_match(build, sign) and not wording.has_match(build, ours):
            return name
    return None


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
    compiled = (path for job in run for command in job.compilers for path in jobs.compiled(project, command))
    return not any(job.unread for job in run) and source.path not in compiled
