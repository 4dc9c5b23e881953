"""The commands that build a project today, by its own route."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from thc2aten.project.builds import builders, inventory
from thc2aten.project.builds.inventory import Script
from thc2aten.project.builds.jobs import Job, jobs, python_script
from thc2aten.project.project import Project
from thc2aten.syntax.python import edits

INSTALL = "python -m pip install --no-build-isolation"
# `setup.py develop` and `pip install -e` call one another, and only the environment reaches the inner one.
# It keeps torch in sight (pip reads this 0 as "no isolation") and the project's folder on `sys.path`.
# Tools from before either change ignore it, while they would refuse the flags.
AS_DEVELOP_WAS = "PIP_NO_BUILD_ISOLATION=0 PIP_CONFIG_SETTINGS=editable_mode=compat"

_BUILD_NAME = re.compile(r"(?i)make|build|compile|install|setup|init")
_FETCHES = re.compile(r"conda|mamba|apt.*|yum|wget|curl|docker|git|pip[\d.]*")
_TORCH_FOLDER = "import os, torch; print(os.path.dirname(torch.__file__))"
_PYTHON_HEADERS = 'import sysconfig; print(sysconfig.get_path("include"))'
_PYTHON_LIBRARY = 'import sysconfig; print(sysconfig.get_config_var("LIBDIR"))'
# The CMake variables that a user has to give, with the Python that prints each value.
_FOR_PACKAGES = {
    "Torch": {"CMAKE_PREFIX_PATH": "import torch; print(torch.utils.cmake_prefix_path)"},
    "PythonLibs": {"PYTHON_INCLUDE_DIR": _PYTHON_HEADERS, "PYTHON_LIBRARY": _PYTHON_LIBRARY},
}
_FOR_UNSET = {r"(?i)\w*torch_(?:root|home|path)\w*": _TORCH_FOLDER, r"(?i)python_inc\w*": _PYTHON_HEADERS}


class Step(NamedTuple):
    file: Path  # the Makefile, CMakeLists.txt, shell script or Python script that it runs
    folder: Path  # to run it in
    command: str  # for `sh -c`, with the `python` that has torch on PATH


class Route(NamedTuple):
    steps: list[Step]  # the last one builds the extensions, and those before it the libraries that they link
    scripts: list[Path]  # the torch build scripts that the last step runs; none if it compiles all by itself


def routes(project: Project, path: Path) -> list[Route]:
    """The routes that together build each extension at or under `path` once.

    An extension of load() needs none, and one of torch.utils.ffi has none.
    """
    usable = _usable_jobs(project)
    scripts = [script for script in inventory.scripts(project) if script.kind == "setuptools"]
    folders = {script.path.parent for script in scripts}
    reached = _run_by_others(scripts)
    found = []
    for job in sorted(usable, key=lambda job: (-len(job.scripts), -len(job.files))):  # the outermost first
        # Below a build script, a build that does not run it makes a library, a test or an example.
        is_whole = job.scripts or (not job.users and folders.isdisjoint(job.path.parents))
        if is_whole and job.path.is_relative_to(path) and reached.isdisjoint([job.path, *job.scripts]):
            reached.update(job.files, job.scripts)
            libraries = [step for step in _libraries(usable, job.scripts) if step.file not in job.files]
            found.append(Route([*libraries, _step(job)], job.scripts))
    for script in scripts:
        if script.path.is_relative_to(path) and script.path not in reached:
            libraries = _libraries(usable, [file.path for file in script.files])
            found.append(Route([*libraries, _python_step(script)], [script.path]))
    return found


def _usable_jobs(project: Project) -> list[Job]:
    return [job for job in jobs(project) if job.is_torch and _only_builds(job)]


def _run_by_others(scripts: list[Script]) -> set[Path]:
    """The scripts whose extensions another script builds. Of two that import each other, one is left."""
    found: set[Path] = set()
    for script in sorted(scripts, key=lambda script: -len(script.modules)):
        if script.path not in found:
            others = filter(None, map(inventory.script_at, script.modules))
            found.update(other.path for other in others if script.builds_all_of(other))
    return found


def fetches(job: Job) -> bool:
    return any(_FETCHES.fullmatch(c.program) and not python_script(c) for c in job.commands)


def _only_builds(job: Job) -> bool:
    """Not a goal or a script for CI or for training, nor one that installs dependencies."""
    if job.language == "cmake":
        return True
    if fetches(job):
        return False
    if job.language == "make":
        return not job.scripts or not job.goal or bool(_BUILD_NAME.match(job.goal))
    return bool(_BUILD_NAME.search(job.path.stem)) and all(s.is_relative_to(job.folder) for s in job.scripts)


def _libraries(usable: list[Job], scripts: list[Path]) -> list[Step]:
    """The steps that make what some scripts link."""
    steps: dict[Step, None] = {}
    for script in scripts:
        makers = [job for job in usable if script in job.users and not job.scripts]
        inner = {path for job in makers for path in job.files if path != job.path}
        by_file = {job.path: job for job in reversed(makers) if job.path not in inner}
        steps.update(dict.fromkeys(map(_step, by_file.values())))
    return list(steps)


def _step(job: Job) -> Step:
    if job.language == "make":
        return Step(job.path, job.folder, shlex.join(["make", job.goal]) if job.goal else "make")
    if job.language == "shell":
        return Step(job.path, job.folder, shlex.join(["bash", job.path.relative_to(job.folder).as_posix()]))
    settings = "".join(
        f' -D{name}="$(python -c {shlex.quote(code)})"' for name, code in _settings(job).items()
    )
    return Step(job.path, job.folder, f"cmake -S . -B build{settings} && cmake --build build")


def _settings(job: Job) -> dict[str, str]:
    found: dict[str, str] = {}
    packages = [
        command.texts[0] for command in job.commands if command.program == "find_package" and command.texts
    ]
    for package in packages:
        found |= _FOR_PACKAGES.get(package, {})
    words = " ".join(text for command in job.commands for text in command.texts)
    for name in re.findall(r"\0\{(\w+)\}", words):
        if not any(name.lower().startswith(package.lower()[:5]) for package in packages):
            found.update((name, code) for pattern, code in _FOR_UNSET.items() if re.fullmatch(pattern, name))
    return found


def _python_step(script: Script) -> Step:
    source, name = script.source, script.path.name
    asked = _documented_ways(script)
    statements = (edits.statement_of(call.node) for call in builders.setup_calls(source))
    runs_setup_twice = sum(statement.parent == source.module.root for statement in statements) > 1
    run = f"python {shlex.quote(name)}"
    if not script.takes_commands:
        command = run
    elif any(way.endswith("build_ext") for way in asked):
        command = f"{run} build_ext --inplace"
    elif name != "setup.py" or runs_setup_twice:  # pip can run neither
        command = f"{run} install"
    elif asked and all(way.endswith(("install", "install .")) for way in asked):
        command = f"{INSTALL} ."
    else:
        command = f"{AS_DEVELOP_WAS} {run} develop"
    return Step(script.path, script.path.parent, command)


def _documented_ways(script: Script) -> list[str]:
    """The commands for a script in the nearest README that has any."""
    project, name = script.source.project, re.escape(script.path.name)
    ways = re.compile(rf"{name} (?:build )?(?:develop|install|build_ext)|pip3? install(?:[^\n]* -e)? \.")
    for folder in script.path.parents:
        if not folder.is_relative_to(project.root):
            break
        documents = [path for path in folder.glob("*") if path.name.startswith(("README", "INSTALL"))]
        for document in project.sources(sorted(documents)):
            if found := ways.findall(document.text):
                return found
    return []
