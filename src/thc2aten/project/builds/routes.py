"""The commands that build a project today, by its own route."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from thc2aten.project.builds.jobs import Job, jobs, python_script
from thc2aten.project.project import Project, Source

INSTALL = "python -m pip install --no-build-isolation"
# `setup.py develop` and `pip install -e` call one another, and only the environment reaches the inner one.
# It keeps torch in sight (pip reads this 0 as "no isolation") and the project's folder on `sys.path`.
# Tools from before either change ignore it, while they would refuse the flags.
AS_DEVELOP_WAS = "PIP_NO_BUILD_ISOLATION=0 PIP_CONFIG_SETTINGS=editable_mode=compat"

_BUILD_NAME = re.compile(r"(?i)make|build|compile|install|setup|init")
_RUNS_SCRIPT = r"run_path\(.*?(\w+\.py)"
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
    """Together they build each extension at or under `path` once."""
    usable = [job for job in jobs(project) if job.is_torch and _only_builds(job)]
    tops = {job.path.parent for job in usable if job.language == "cmake"}
    scripts = [
        script
        for script in project.containing("ext_modules")
        if "cpp_extension" in script.text or (script.path.parent in tops and "cmake" in script.text.lower())
    ]
    reached = {s.path.with_name(name) for s in scripts for name in re.findall(_RUNS_SCRIPT, s.text)}
    found = []
    for job in sorted(usable, key=lambda job: (-len(job.scripts), -len(job.files))):  # the outermost first
        # Below a build script, a build that does not run it makes a library, a test or an example.
        is_whole = job.scripts or not (
            job.users or any(job.path.is_relative_to(s.path.parent) for s in scripts)
        )
        if is_whole and job.path.is_relative_to(path) and reached.isdisjoint([job.path, *job.scripts]):
            reached.update(job.files, job.scripts)
            libraries = dict.fromkeys(step for script in job.scripts for step in _libraries(usable, script))
            found.append(Route([*(s for s in libraries if s.file not in job.files), _step(job)], job.scripts))
    for script in scripts:
        if script.path.is_relative_to(path) and script.path not in reached:
            found.append(Route([*_libraries(usable, script.path), _python_step(script)], [script.path]))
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


def _libraries(usable: list[Job], script: Path) -> list[Step]:
    makers = [job for job in usable if script in job.users and not job.scripts]
    outer = [
        job for job in makers if not any(job.path in other.files.keys() - {other.path} for other in makers)
    ]
    return list({job.path: _step(job) for job in reversed(outer)}.values())


def _step(job: Job) -> Step:
    if job.language == "make":
        return Step(job.path, job.folder, shlex.join(["make", *filter(None, [job.goal])]))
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


def _python_step(script: Source) -> Step:
    """The nearest README that names a way to build tells which the project expects."""
    project, name = script.project, script.path.name
    folders = [folder for folder in script.path.parents if folder.is_relative_to(project.root)]
    beside = (path for folder in folders for path in sorted(folder.glob("*")))
    documents = project.sources(path for path in beside if path.name.startswith(("README", "INSTALL")))
    ways = re.compile(
        rf"{re.escape(name)} (?:build )?(?:develop|install|build_ext)|pip3? install(?:[^\n]* -e)? \."
    )
    asked = next((found for document in documents if (found := ways.findall(document.text))), [])
    run = f"python {shlex.quote(name)}"
    if script.may_name("script_args"):
        command = run
    elif any(way.endswith("build_ext") for way in asked):
        command = f"{run} build_ext --inplace"
    elif name != "setup.py" or len(re.findall(r"(?m)^setup\(", script.text)) > 1:  # pip can run neither
        command = f"{run} install"
    elif asked and all(way.endswith(("install", "install .")) for way in asked):
        command = f"{INSTALL} ."
    else:
        command = f"{AS_DEVELOP_WAS} {run} develop"
    return Step(script.path, script.path.parent, command)
