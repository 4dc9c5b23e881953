"""Whether a command is known to run where the reading of its build file puts it."""

import re

from thc2aten.project.jobs import Job
from thc2aten.syntax.build.model import UNKNOWN, Command, Word

# The ways in which a build file asks where it is.
_OWN_FOLDER = re.compile(
    r"\$\{?0|BASH_SOURCE|\b(?:dirname|pwd|PWD|CURDIR|MAKEFILE_LIST)\b|--show-toplevel"
    r"|\b(?:CMAKE|PROJECT)_\w*(?:SOURCE|LIST)_DIR"
)
_FUNCTION = re.compile(r"function +([\w-]+)|([\w-]+) *\( *\)")


def is_guessed(job: Job, command: Command) -> bool:
    """A path with a computed start is read as the file's own folder, but `$APEX_DIR` may be any."""
    statement = command.statement
    paths = [word for word in command.arguments if "/" in word.text]
    for other in job.commands:
        move = other.statement
        if other.program in ("cd", "pushd") and move.file is statement.file and move.start < statement.start:
            if all(block in statement.blocks for block in move.blocks if block.is_subshell):
                paths += other.arguments
    return any(map(_may_be_anywhere, paths)) or _is_called_from_elsewhere(job, command)


def _may_be_anywhere(path: Word) -> bool:
    if not path.text.startswith(UNKNOWN):
        return False
    while path.parts:
        path = next(part for part in path.parts if part.text)
    return not _OWN_FOLDER.search(path.written)


def _is_called_from_elsewhere(job: Job, command: Command) -> bool:
    """A shell function is read where it is defined, and runs in the folder of its caller."""
    file = command.statement.file
    commands = [other for other in job.commands if other.statement.file is file]
    for block in command.statement.blocks if file.language == "shell" else ():
        if header := _FUNCTION.match(file.text, block.start):
            name = (header[1] or header[2]).lower()
            followed = {other.folder for other in commands if block in other.statement.blocks}
            if any(other.program == name and other.folder not in followed for other in commands):
                return True
    return False
