"""The folders that torch's builds take other projects' code from, and the submodules that are still empty."""

import configparser
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from thc2aten.project.builds import flow, inventory, toolkit_guards
from thc2aten.project.builds.builds import builds
from thc2aten.project.builds.jobs import Job, is_compiler, jobs
from thc2aten.project.project import Project, Source
from thc2aten.syntax.build.model import Command, Statement
from thc2aten.syntax.python.edits import literal_strings, statement_of

_TAKE_PATHS = (
    *("add_subdirectory", "include", "cd", "pushd", "make", "cmake"),
    *("include_directories", "target_include_directories", "cuda_include_directories"),
)


class Naming(NamedTuple):
    """A build names a path, at an offset of one of its files."""

    target: Path
    file: Path
    offset: int
    program: str = ""  # of a build file's command
    is_sure: bool = True  # false if the build may well take another way


def by_job(job: Job) -> Iterator[Naming]:
    """The paths that a job builds in, compiles, or searches for headers."""
    for command in job.commands:
        if command.program in _TAKE_PATHS or is_compiler(command):
            yield from _by_command(command, is_sure(job, command.statement))


def is_sure(job: Job, statement: Statement) -> bool:
    """Whether it is neither a fallback for pybind11, nor for some versions, nor under an unused option."""
    tests = [test for block in statement.blocks for test in block.tests]
    if any("PYBIND11_FOUND" in test.upper() or "VERSION" in test for test, _ in tests):
        return False
    return not any(is_met and _stays_off(job, test.strip()) for test, is_met in tests)


def _stays_off(job: Job, name: str) -> bool:
    """Whether it is an option of CMake that is off by default, and that the project never sets."""
    options = (each for each in job.commands if each.program == "option" and each.texts[:1] == [name])
    if not any(option.texts[-1] == "OFF" for option in options):
        return False
    files = (file for each in jobs(job.project) for file in each.files.values())
    if any(name in file.setters or file.has(f"-D{name}") for file in files):
        return False
    return not any(script.may_contain(name) for script in job.project.sources(job.project.files("python")))


def _by_command(command: Command, is_taken: bool) -> Iterator[Naming]:
    statement = command.statement
    for word in command.arguments:
        text = word.text.removeprefix("-I").removeprefix("$<BUILD_INTERFACE:").rstrip(">")
        if text and not text.startswith("-"):
            target = command.path(word._replace(text=text))
            yield Naming(target, statement.file.path, statement.start, command.program, is_taken)


def by_script(script: Source) -> Iterator[Naming]:
    """The folders that a script's extensions search for headers. A computed start is its own folder."""
    for build in builds(script):
        given = [(value, "") for value in build.argument("include_dirs", "extra_include_paths")]
        for value, option in (*given, *((flag, "-I") for flag in build.flags())):
            for text in _paths(value):
                # BuildExtension's ninja runs in the build folder, where a relative path leads nowhere.
                is_found = flow.UNKNOWN in text or build.is_jit or not build.is_torch
                if is_found and text.startswith(option):
                    path = text.removeprefix(option).rpartition(f"{flow.UNKNOWN}/")[2]
                    target = Path(os.path.normpath(script.path.parent / path.replace(flow.UNKNOWN, "*")))
                    is_taken = not toolkit_guards.is_tested_for(value, "(?i)vers")
                    yield Naming(target, value.source.path, value.node.start_byte, is_sure=is_taken)


def _paths(value: flow.Value) -> list[str]:
    """Where `abspath` or pathlib hides a path, its plain parts are taken for its end."""
    texts = flow.strings(value)
    if texts != [flow.UNKNOWN]:
        return texts
    parts = [*filter(None, (leaf.source.module.string_value(leaf.node) for leaf in flow.leaves(value)))]
    return ["/".join([flow.UNKNOWN, *parts])]


def missing_submodules(project: Project) -> dict[Path, Naming]:
    """The empty submodules that a torch build needs, each with a place that names it."""

    def find() -> Iterator[tuple[Path, Naming]]:
        for folder in _empty_submodules(project):
            if naming := next(_namings_of(project, folder), None):
                yield folder, naming

    return project.remember("missing submodules", lambda: dict(find()))


def _empty_submodules(project: Project) -> list[Path]:
    listing = project.root / ".gitmodules"
    text = project.text(listing) if project.holds(listing) else None
    modules = configparser.RawConfigParser(strict=False, allow_no_value=True)
    try:
        modules.read_string("\n".join(map(str.strip, text.text.splitlines())) if text else "")
    except configparser.Error:
        return []
    paths = filter(None, (modules[section].get("path") for section in modules.sections()))
    folders = (Path(os.path.normpath(project.root / path.strip('"'))) for path in paths)
    return [folder for folder in folders if folder.is_relative_to(project.root) and not any(folder.glob("*"))]


def _namings_of(project: Project, folder: Path) -> Iterator[Naming]:
    for job in jobs(project):
        if job.is_torch:
            yield from (naming for naming in by_job(job) if naming.target.is_relative_to(folder))
    # A script puts its paths together in too many ways, so the folder's name is enough.
    for source in (file for script in inventory.scripts(project) for file in script.files):
        for node, text in literal_strings(source.module, source.module.root):
            # An `if` that names it looks whether it is there, and the build may do without.
            if (
                folder.name in text.removeprefix("-I").split("/")
                and statement_of(node).type != "if_statement"
            ):
                yield Naming(folder, source.path, node.start_byte)
