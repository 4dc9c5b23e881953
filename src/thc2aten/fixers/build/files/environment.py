"""The compilations that may take a flag from the environment, which is not handed on to a called build."""

from collections.abc import Iterable, Iterator

from thc2aten.fixers.build.files.apart import apart_from_torch
from thc2aten.fixers.build.files.common import readers, remembered
from thc2aten.project import Project
from thc2aten.project.builds.jobs import Job, uses_torch
from thc2aten.project.builds.programs import MAKES
from thc2aten.syntax.build import cmake, settings, uses
from thc2aten.syntax.build.model import BuildFile, Command, Statement, Word

_READ_BY_CMAKE = ("CXX", "CXXFLAGS", "CUDAFLAGS")


def reaches_another_build(project: Project, word: Word) -> bool:
    return any(_is_anothers(job, command) for job, command in _takers(project, word))


def reaches_torchs_build(project: Project, word: Word) -> bool:
    return any(torchs_takers(project, word))


def torchs_takers(project: Project, word: Word) -> Iterator[Command]:
    return (command for _, command in _takers(project, word) if uses_torch(project, command))


def _is_anothers(job: Job, command: Command) -> bool:
    with_torch, apart = _sides(job)
    return command.statement.file not in with_torch or command.statement in apart


@remembered
def _sides(job: Job) -> tuple[set[BuildFile], set[Statement]]:
    """The files that compile against torch, and the lines that make a product without it."""
    apart = apart_from_torch(job, also_dependents=True)
    return {c.statement.file for c in job.against_torch}, {c.statement for c in apart}


def _takers(project: Project, word: Word) -> Iterator[tuple[Job, Command]]:
    """A command that is seen to be given the word is left out."""
    if name := word.statement.variable:
        for job, command in _takers_of(project, readers(project, word.statement.file), name):
            if not any(_holds(argument, word) for argument in command.arguments):
                yield job, command


def _holds(argument: Word, word: Word) -> bool:
    if argument.statement is word.statement and argument.start <= word.start < argument.end:
        return True
    return any(_holds(part, word) for part in argument.parts)


@remembered
def _takers_of(project: Project, jobs: tuple[Job, ...], name: str) -> list[tuple[Job, Command]]:
    files = list({file: None for job in jobs for file in job.files.values()})
    exporting = [file for file in files if uses.exports_any(file)]
    if not exporting:
        return []
    holders = {name} | _followed(files, uses.of(files, name))[0]
    exported = [holder for holder in holders if uses.is_exported(exporting, holder)]
    outranks = any(c.program in MAKES and "-e" in c.texts for job in jobs for c in job.commands)
    readings = [
        (file, offset)
        for holder in exported
        for file, offset in uses.of(files, holder)
        if outranks or not _has_its_own(file, holder, offset)
    ]
    reading = _followed(files, readings)[1]
    reaches_cmake = any(
        holder in _READ_BY_CMAKE or any(file.has(f"ENV{{{holder}}}") for file in files) for holder in exported
    )
    return [
        (job, command)
        for job in jobs
        for command in job.compilers
        if command.statement in reading or (reaches_cmake and command.program == cmake.COMPILER)
    ]


def _followed(
    files: list[BuildFile], readings: Iterable[tuple[BuildFile, int]]
) -> tuple[set[str], set[Statement]]:
    """The variables and the statements that get what is read in some places."""
    names: set[str] = set()
    statements: set[Statement] = set()
    pending = list(readings)
    while pending:
        file, offset = pending.pop()
        for statement in file.statements_at(offset):
            statements.add(statement)
            word = statement.word_at(offset)
            name = statement.variable or (settings.name_around(word) if word else "")
            if name and name not in names:
                names.add(name)
                pending += uses.of(files, name)
    return names, statements


def _has_its_own(file: BuildFile, name: str, offset: int) -> bool:
    """Whether the file has surely replaced the environment's value by then."""
    if name not in file.setters:
        return False
    first = file.setters[name][0]
    if first.end > offset or first.blocks or first.appends or first.shares_its_command:
        return False
    value_start = first.words[0].start if first.words else first.end
    return name not in uses.words_read_in(file, value_start, first.end)
