"""Whether a Makefile or shell script is fit to run, or the Python scripts in it are better run directly."""

import os
import re
from collections.abc import Iterator

from thc2aten.project.builds import inventory, programs
from thc2aten.project.builds.jobs import Job, is_compiler, python_script
from thc2aten.project.routes import guides, script_steps
from thc2aten.syntax.build.model import Command

# What a build may rely on, besides the compilers. An empty name is that of a line that could not be read.
_PREPARES = re.compile(r"|ar|cmake3?|configure|cp|mv|ln|cat|sed|patch|touch|tar|swig|cython\w*|protoc")
_IDLE = re.compile(
    r"cd|pushd|popd|pwd|echo|printf|set|export|unset|exit|true|:|\[+|test|which|type|dirname|mkdir|source|\."
)
_BUILD_OUTPUT = re.compile(r"build.*|dist|_ext|__pycache__|.*\.(?:egg-info|so|o|a)")
_NAMES_A_TOOL = re.compile(r"CC|CXX|CUDA_\w+|PATH|LD_LIBRARY_PATH|TORCH_CUDA_ARCH_LIST|PIP_\w+")
_OF_ANOTHER_MACHINE = re.compile(r"\b(?:CC|CXX)\s*=\S*-\d|(?:^|\s)[/~]\S*/python|\bpython(?:2|3\.\d)")


def is_fit(job: Job) -> bool:
    """One that adds nothing to its Python scripts has to build, do no more, and be the README's way."""
    if _develops_in_vain(job) or any(map(_is_run_as_root, job.commands)):
        return False
    if not job.scripts or _prepares(job):
        return True
    is_plain = all(_is_idle(job, command) for command in job.commands)
    return is_plain and _builds(job) and not _is_for_another_machine(job) and not _is_bypassed(job)


def _is_run_as_root(command: Command) -> bool:
    return any(word.text == "sudo" and word.start < command.head.start for word in command.statement.words)


def _develops_in_vain(job: Job) -> bool:
    """`develop` now calls pip, which knows no script but setup.py."""
    return any("develop" in c.texts and s.path.name != programs.SETUP_SCRIPT for c, s in _runs(job))


def _runs(job: Job) -> Iterator[tuple[Command, inventory.Script]]:
    for command in job.commands:
        path = python_script(command)
        source = job.project.source(path) if path and path in job.scripts else None
        if source and (script := inventory.script_at(source)):
            yield command, script


def _prepares(job: Job) -> bool:
    """Whether it does something that its scripts, or those who import their modules, may rely on."""
    builds = (index for index, command in enumerate(job.commands) if python_script(command) in job.scripts)
    last = max(builds, default=len(job.commands))
    for index, command in enumerate(job.commands):
        if script := python_script(command):
            if script not in job.scripts and (index < last or script_steps.kind_of(command.texts)):
                return True
        elif is_compiler(command) or _PREPARES.fullmatch(command.program) or "\0" in command.head.text:
            return True
    statements = (statement for file in job.files.values() for statement in file.statements)
    settings = (each.variable for each in statements if each.is_exported or each.shares_its_command)
    return not all(map(_NAMES_A_TOOL.fullmatch, settings))


def _is_idle(job: Job, command: Command) -> bool:
    if command.program == "rm":
        paths = (command.path(word) for word in command.arguments)
        return all(_BUILD_OUTPUT.fullmatch(path.name) or not os.path.exists(path) for path in paths)
    if command.program.startswith("python") and "-c" in command.texts:
        return True
    return bool(
        python_script(command) in job.scripts or job.called(command) or _IDLE.fullmatch(command.program)
    )


def _builds(job: Job) -> bool:
    """`clean`, `sdist` or `build` leaves nothing to import."""
    return any(
        not script.takes_commands or (script_steps.kind_of(run.texts) and "--uninstall" not in run.texts)
        for run, script in _runs(job)
    )


def _is_for_another_machine(job: Job) -> bool:
    return any(file.matches(_OF_ANOTHER_MACHINE) or "\r\n" in file.text for file in job.files.values())


def _is_bypassed(job: Job) -> bool:
    """The READMEs never name it, and say how to run each of its scripts."""
    mentions = guides.mentions(job.project)
    told = {each.file for each in mentions if script_steps.kind_of(each.arguments)}
    return told.issuperset(job.scripts) and not any(each.file in job.files for each in mentions)
