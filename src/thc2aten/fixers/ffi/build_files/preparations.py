"""The messages and settings that served only a compilation which goes."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.project.builds import jobs
from thc2aten.project.builds.jobs import Job
from thc2aten.syntax.build import edits, uses
from thc2aten.syntax.build.model import BuildFile, Command, Statement

_CLEARS_THE_WAY = ("cd", "echo", "mkdir", "rm", "type", "which", "command", "exit")
_TELLS_OF_KERNELS = re.compile(r"(?i)nvcc|compil(?!ed)|architect")
_READ_ENVIRONMENT = ("make", "cmake", "configure")


def announcements(commands: Sequence[Command], gone: Collection[Statement]) -> Iterator[Statement]:
    """An `echo` ahead of a compilation, with no other work between, that tells of it or of its flags."""
    compilation = None
    for command in reversed(commands):
        if command.statement in gone and jobs.is_compiler(command):
            compilation = command
        elif command.program not in _CLEARS_THE_WAY:
            compilation = None
        elif compilation and command.program == "echo" and ">" not in command.statement.text:
            shows_flags = not set(command.arguments).isdisjoint(compilation.arguments)
            blocks = command.statement.blocks
            if command.statement.rule and command.statement.rule is compilation.statement.rule:
                blocks = blocks[:-1]  # each line of a recipe has a shell of its own
            leads_there = compilation.statement.blocks[: len(blocks)] == blocks
            leads_there = leads_there and not _answers_a_test(command.statement)
            if shows_flags or (leads_there and _TELLS_OF_KERNELS.search(command.statement.text)):
                yield command.statement


def _answers_a_test(statement: Statement) -> bool:
    """Whether a command answers a test, as in `which nvcc || echo ...`, and ends its chain."""
    text = statement.file.text
    is_chained = text[: statement.start].rstrip(" \t\r\n\\").endswith(("||", "&&"))
    return is_chained and not text[statement.end :].lstrip(" \t\r\n\\").startswith("&&")


def overwritten(file: BuildFile, gone: Collection[Statement]) -> Iterator[Statement]:
    """Each `command="nvcc ..."` of a script that goes on to keep its next command in the same variable."""
    if file.language != "shell":
        return
    for name, setters in file.setters.items():
        for first, second in pairwise(setters):
            between = file.statements_within(first.end, second.start)
            is_unread = between and all(s in gone and not s.blocks for s in between)
            if is_unread and _only_sets(first, name) and _only_sets(second, name):
                yield first


def _only_sets(statement: Statement, name: str) -> bool:
    """Whether it is a `name=text` of its own, which always runs and does not read the earlier value."""
    if statement.blocks or statement.shares_its_command or edits.runs_a_command(statement):
        return False
    reads_it = name in uses.words_read_in(statement.file, statement.start, statement.end)
    return statement.text.startswith(f"{name}=") and not reads_it


def spare_standards(
    concerned: Sequence[Job], ported: Sequence[FfiExtension], gone: Collection[Statement]
) -> list[Statement]:
    """The settings of a standard that no compiler and no other build takes any more."""
    commands = (command for job in concerned for command in job.commands if command.statement not in gone)
    needed = {word.statement for command in filter(jobs.is_compiler, commands) for word in command.arguments}
    files = {file.path: file for job in concerned for file in job.files.values()}
    pins = (each for file in files.values() for each in file.statements if _pins_standard(each))
    return [pin for pin in pins if pin not in needed and not _reaches_another_build(pin, concerned, ported)]


def _pins_standard(statement: Statement) -> bool:
    """Whether a variable sets only the standard, which setuptools would pass on in the place of torch's."""
    is_read = statement.variable in ("CFLAGS", "CXXFLAGS") and statement.file.language == "shell"
    return is_read and [word.text[:5] for word in statement.words] == ["-std="]


def _reaches_another_build(
    setting: Statement, concerned: Sequence[Job], ported: Sequence[FfiExtension]
) -> bool:
    """Whether a later build tool, which makes no ported kernel, finds the setting in its environment."""
    if not setting.is_exported:
        return False
    own = {path for extension in ported for path in extension.build_files}
    for job in concerned:
        for command in job.commands:
            is_later = command.statement.file is setting.file and command.statement.end > setting.start
            if is_later and command.program in _READ_ENVIRONMENT:
                called = job.called(command)
                if not called or called[0] not in own:
                    return True
    return False
