"""The steps that run a Makefile, a CMake project or a shell script."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.project.builds import flow, following, programs
from thc2aten.project.builds.builds import setup_arguments
from thc2aten.project.builds.following import Invocation
from thc2aten.project.builds.jobs import Job, jobs, jobs_reading, python_script
from thc2aten.project.project import Project
from thc2aten.project.routes import guides, wrapping
from thc2aten.project.routes.steps import AS_DEVELOP_WAS, PIP_INSTALL, Printed, Step
from thc2aten.syntax.build.model import Command

_FIRST_ARGUMENT = re.compile(r"\$\{?1\b")
_PLAIN = re.compile(r"[\w.=-]+")
_SWITCH = re.compile(r"(?i)(?!.*(?:test|example|cpu))\w*(?:cuda|gpu|torch|python)")
_NO_ISOLATION = re.compile(r"(?i)no.build.isolation")
_FETCHES = re.compile(r"conda|mamba|apt.*|yum|brew|wget|curl|gdown|docker|git|twine|.*download.*")
_FROM_AN_INDEX = re.compile(r"-r|--requirement.*|.*://.*|(?!.*\.whl$)\w[^/]*")
_TORCH_FOLDER = "import os, torch; print(os.path.dirname(torch.__file__))"
_PYTHON_HEADERS = 'import sysconfig; print(sysconfig.get_path("include"))'
_PYTHON_LIBRARY = 'import sysconfig; print(sysconfig.get_config_var("LIBDIR"))'
# The CMake variables that a user has to give, with the Python that prints each value.
_FOR_PACKAGES = {
    "Torch": {"CMAKE_PREFIX_PATH": "import torch; print(torch.utils.cmake_prefix_path)"},
    "PythonLibs": {"PYTHON_INCLUDE_DIR": _PYTHON_HEADERS, "PYTHON_LIBRARY": _PYTHON_LIBRARY},
}
_FOR_UNSET = {r"(?i)\w*torch_(?:root|home|path)\w*": _TORCH_FOLDER, r"(?i)python_inc\w*": _PYTHON_HEADERS}


def usable_jobs(project: Project) -> list[Job]:
    """The jobs that build for torch and do no more. A goal that a README names goes before a wider one."""
    named = [job for job in _named_goals(project) if job.is_torch and _runs_only_build_scripts(job)]
    others = [job for job in jobs(project) if job.is_torch and _is_called_a_build(job)]
    usable = [
        job
        for job in (*named, *others)
        if job.language == "cmake" or (not fetches(job) and wrapping.is_fit(job))
    ]
    return [job for job in usable if not any(_is_enough(goal, job) for goal in named if goal in usable)]


def fetches(job: Job) -> bool:
    """Whether it downloads, installs dependencies, or publishes."""
    return any(map(_fetches, job.commands))


def _fetches(command: Command) -> bool:
    script, texts = python_script(command), command.texts
    if not programs.PIP.fullmatch(command.program) and texts[:2] != ["-m", "pip"]:
        return "download" in script.name if script else bool(_FETCHES.fullmatch(command.program))
    operands = texts[texts.index("install") + 1 :] if "install" in texts else []
    own = script.parent.name if script else None  # as in `-e ops`
    return any(text != own and _FROM_AN_INDEX.fullmatch(text) for text in operands)


def steps_of(job: Job) -> list[Step]:
    settings = job.path.with_name("pyproject.toml")
    text = job.project.text(settings) if job.language == "cmake" and job.project.holds(settings) else None
    if text and text.may_contain("scikit_build_core.build"):  # that backend gives CMake its variables
        return [Step("install", settings, job.folder, ((*PIP_INSTALL, "--no-build-isolation", "."),))]
    return [step_of(job), *_wheel_installs(job)]


def step_of(job: Job) -> Step:
    variables = AS_DEVELOP_WAS if _hides_torch(job) else ()
    step = Step(job.language, job.path, job.folder, (), variables, tuple(job.scripts), job)
    if job.language == "make":
        return step._replace(commands=(("make", *job.goal.split(), *_switches(job)),))
    if job.language == "shell":
        return step._replace(
            commands=(("bash", job.path.relative_to(job.folder).as_posix(), *_arguments(job)),)
        )
    settings: list[str | Printed] = [f"-D{switch}" for switch in _switches(job)]
    settings += (Printed(f"-D{name}=", code) for name, code in _settings(job).items())
    return step._replace(
        commands=(("cmake", "-S", ".", "-B", "build", *settings), ("cmake", "--build", "build"))
    )


def _switches(job: Job) -> list[str]:
    """Those that it reads and that a README turns on, to build for the GPU or for torch."""
    tool = "Makefile" if job.language == "make" else guides.CMAKE_LISTS
    given = (each for each in guides.mentions(job.project) if each.name == tool and not each.is_optional)
    return [
        f"{name}={value}"
        for name, value in guides.turned_on(given).items()
        if _SWITCH.match(name) and any(file.has(name) for file in job.files.values())
    ]


def _hides_torch(job: Job) -> bool:
    """Whether pip would still isolate a torch build, as where `build-isolation` has no safe fix."""
    if any(file.matches(_NO_ISOLATION) for file in job.files.values()):
        return False
    for command in job.commands:
        script = python_script(command)
        if script and script in job.scripts and not job.project.holds(script.with_name("pyproject.toml")):
            if "develop" in command.texts or not any(text.endswith(".py") for text in command.texts):
                return True
    return False


def _arguments(script: Job) -> tuple[str, ...]:
    """Of a shell script that reads its own: those that a README gives it, or else another script."""
    file, project = script.files.get(script.path), script.project
    if not file or not file.matches(_FIRST_ARGUMENT):
        return ()
    given = [each.arguments for each in guides.mentions(project) if each.file == script.path]
    for job in jobs_reading(project, script.path):
        for command in job.commands:
            if (called := job.called(command)) and called.path == script.path:
                given.append(tuple(command.texts[command.program in programs.SHELLS :]))
    # More words are likely to be prose.
    return next((words for words in given if len(words) == 1 and _PLAIN.fullmatch(words[0])), ())


def _named_goals(project: Project) -> Iterator[Job]:
    asked: dict[Invocation, None] = {}
    for mention in guides.mentions(project):
        goals = tuple(word for word in mention.arguments if not word.startswith("-") and "=" not in word)
        if mention.file and mention.name == "Makefile" and len(goals) == 1 and _PLAIN.fullmatch(goals[0]):
            asked[Invocation(mention.file, "make", mention.file.parent, goals)] = None
    return (Job(project, following.trails(project, invocation)[0]) for invocation in asked)


def _runs_only_build_scripts(job: Job) -> bool:
    """A goal such as `test` builds as well."""
    run = {script for script in map(python_script, job.commands) if script and job.project.holds(script)}
    is_test = any(
        "test" in word for command in job.commands for word in (command.program, *command.texts[:2])
    )
    return bool(job.scripts) and run <= set(job.scripts) and not is_test


def _is_enough(goal: Job, other: Job) -> bool:
    """`make` alone may build for other frameworks too."""
    is_alike = (goal.path, goal.scripts) == (other.path, other.scripts)
    return is_alike and len(goal.commands) < len(other.commands) and not _installs(other) > _installs(goal)


def _installs(job: Job) -> bool:
    return any(python_script(c) and not {"install", "develop"}.isdisjoint(c.texts) for c in job.commands)


def _is_called_a_build(job: Job) -> bool:
    """Not a goal or a script for CI or for training."""
    if job.language == "cmake":
        return True
    if job.language == "make":
        return not job.scripts or not job.goal or bool(programs.BUILD_NAME.match(job.goal))
    return bool(programs.BUILD_NAME.search(job.path.stem)) and all(
        s.is_relative_to(job.folder) for s in job.scripts
    )


def _wheel_installs(job: Job) -> Iterator[Step]:
    """A job that only packs a wheel leaves it to the user to install that."""
    packers = [command for command in job.commands if "bdist_wheel" in command.texts]
    if len(packers) != 1 or len(job.scripts) != 1 or _installs(job):
        return
    folder: Path = packers[0].folder / "dist"
    for command in job.commands:
        if command.program in ("cp", "mv") and any(text.endswith(".whl") for text in command.texts[:-1]):
            folder = command.path(command.arguments[-1])
    scripts = job.project.sources(job.scripts)
    names = [text for s in scripts for name in setup_arguments(s, "name") for text in flow.strings(name)]
    stem = re.sub(r"[-.]", "_", names[0]) if len(names) == 1 and flow.UNKNOWN not in names[0] else "*"
    wheel = Path(os.path.relpath(folder / f"{stem}-*.whl", job.folder)).as_posix()
    yield Step("install", job.path, job.folder, ((*PIP_INSTALL, wheel),))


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
