"""The objects of ported kernels that another step still needs, so that their commands stay."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.project.builds import jobs
from thc2aten.project.file_patterns import may_fit
from thc2aten.syntax.build.model import Command, Statement
from thc2aten.syntax.python.edits import literal_strings

_NEED_NO_FILES = ("echo", "printf", "find", "make")


def linked(commands: Sequence[Command], gone: Collection[Statement]) -> set[Path]:
    """What a compiler or an archiver that stays is given, as when a test program links a kernel."""
    linkers = (c for c in commands if c.statement not in gone and (jobs.is_compiler(c) or c.program == "ar"))
    return {
        command.path(word)
        for command in linkers
        for word in command.arguments
        if command.path(word) not in jobs.outputs(command)
    }


def is_awaited(compilation: Command, ported: Sequence[FfiExtension]) -> bool:
    """Whether a later step would fail without the object: it handles it, or looks whether it is there."""
    statement, made = compilation.statement, jobs.outputs(compilation)
    later = (
        command
        for command in jobs.commands(ported[0].project)
        if command.statement.file is statement.file and command.statement.start > statement.start
    )
    for command in filter(_needs_its_files, later):
        if any(may_fit(path, command.path(word)) for word in command.arguments for path in made):
            return not only_removes(command, made)
    names = tuple(path.name for path in made)
    tested = re.findall(r"(?:\[|test|!) +-[efs] +\"?([^\s\";]+)", statement.file.text[statement.end :])
    return any(text.endswith(names) for text in (*tested, *_other_strings(ported)))


def _needs_its_files(command: Command) -> bool:
    if command.program in ("mv", "cp"):
        return True
    if command.statement.file.language != "shell" or jobs.is_compiler(command) or jobs.python_script(command):
        return False
    if command.program == "rm":
        return not any(text.startswith("-") and "f" in text for text in command.texts)
    return command.program not in _NEED_NO_FILES and any(text.endswith(".o") for text in command.texts)


def _other_strings(ported: Sequence[FfiExtension]) -> Iterator[str]:
    """The strings of the build scripts that do not become the names of kernels."""
    replaced = [kernel.object.node for extension in ported for kernel in extension.kernels]
    for module in (extension.script.module for extension in ported):
        yield from (text for node, text in literal_strings(module, module.root) if node not in replaced)


def only_removes(command: Command, objects: Collection[Path]) -> bool:
    named = {Path(text).name for text in command.texts if not text.startswith("-")}
    return command.program == "rm" and bool(named) and named <= {path.name for path in objects}
