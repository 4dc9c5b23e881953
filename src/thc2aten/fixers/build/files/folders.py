"""Whether a command is known to run where the reading of its build file puts it."""

import re
from itertools import islice

from thc2aten.project.builds.jobs import Job
from thc2aten.syntax.build.model import UNKNOWN, Command, Word

# The ways in which a build file asks where it is, and where it runs.
_OWN_PLACE = re.compile(
    r"\$\{?0|BASH_SOURCE|MAKEFILE_LIST|CURDIR|--show-toplevel|\b(?:CMAKE|PROJECT)_\w*(?:SOURCE|LIST)_DIR"
)
_WORKING_FOLDER = re.compile(r"[$({`]+(?:shell +)?(?:pwd(?: -[LP])?|PWD)[)}`]?")
_LEADS_ON = re.compile(r"""[)}`"']/[\w.]""")  # as in $(cd "$(dirname "$0")/../apex" && pwd)
_FUNCTION = re.compile(r"function +([\w-]+)|([\w-]+) *\( *\)")


def is_guessed(job: Job, command: Command) -> bool:
    """A path with a computed start is read as the file's own folder, but `$APEX_DIR` may be any."""
    statement = command.statement
    paths = [word for word in command.arguments if "/" in word.text]
    for other in job.commands:
        move = other.statement
        if other.program in ("cd", "pushd") and move.file is statement.file and move.start < statement.start:
            if all(block in statement.blocks for block in move.blocks if block.is_subshell):
                if not other.arguments:  # to the home folder, or back along the stack
                    return True
                paths += other.arguments
    return any(_may_be_anywhere(job, path) for path in paths) or _is_called_from_elsewhere(job, command)


def _may_be_anywhere(job: Job, path: Word) -> bool:
    if not path.text.startswith(UNKNOWN):
        return False
    while path.parts:
        path = next(part for part in path.parts if part.text)
    file = path.statement.file
    if _WORKING_FOLDER.fullmatch(path.written):
        there = (c for c in job.commands if c.statement.file is file and c.statement.end > path.start)
        return any(command.folder != file.path.parent for command in islice(there, 1))
    # One step back covers SELF=$(readlink -f "$0") with $(dirname "$SELF").
    names = re.findall(r"\$[({]?(\w+)", path.written)
    setters = [statement.text for statement in file.statements if statement.variable in names]
    return not any(map(_OWN_PLACE.search, [path.written, *setters])) or bool(_LEADS_ON.search(path.written))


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
