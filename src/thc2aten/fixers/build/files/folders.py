"""Whether a command is known to run where the reading of its build file puts it."""

import re
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

from thc2aten.fixers.build.files.common import remembered
from thc2aten.project.builds.jobs import Job
from thc2aten.syntax.build.model import UNKNOWN, Block, BuildFile, Command, Statement, Word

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
    if any(_may_be_anywhere(job, word) for word in command.arguments if "/" in word.text):
        return True
    for move in _guessed_moves(job, statement.file):
        subshells = (block for block in move.blocks if block.is_subshell)
        if move.start < statement.start and all(block in statement.blocks for block in subshells):
            return True
    return not _called_from_elsewhere(job, statement.file).isdisjoint(statement.blocks)


@remembered
def _commands_in(job: Job, file: BuildFile) -> list[Command]:
    return [command for command in job.commands if command.statement.file is file]


@remembered
def _furthest_ends(job: Job, file: BuildFile) -> list[int]:
    """How far into the file the job has got with each of those commands."""
    return list(accumulate((command.statement.end for command in _commands_in(job, file)), max))


@remembered
def _guessed_moves(job: Job, file: BuildFile) -> list[Statement]:
    """With no argument, a move leads to the home folder, or back along the stack."""
    moves = (command for command in _commands_in(job, file) if command.program in ("cd", "pushd"))
    return [
        move.statement
        for move in moves
        if not move.arguments or any(_may_be_anywhere(job, word) for word in move.arguments)
    ]


def _may_be_anywhere(job: Job, path: Word) -> bool:
    if not path.text.startswith(UNKNOWN):
        return False
    while path.parts:
        path = next(part for part in path.parts if part.text)
    file = path.statement.file
    if _WORKING_FOLDER.fullmatch(path.written):
        commands = _commands_in(job, file)
        following = bisect_right(_furthest_ends(job, file), path.start)
        return following < len(commands) and commands[following].folder != file.path.parent
    # One step back covers SELF=$(readlink -f "$0") with $(dirname "$SELF").
    names = re.findall(r"\$[({]?(\w+)", path.written)
    setters = [statement.text for name in names for statement in file.setters.get(name, ())]
    return not any(map(_OWN_PLACE.search, [path.written, *setters])) or bool(_LEADS_ON.search(path.written))


@remembered
def _called_from_elsewhere(job: Job, file: BuildFile) -> set[Block]:
    """A shell function is read where it is defined, and runs in the folder of its caller."""
    if file.language != "shell":
        return set()
    callers: dict[str, set[Path]] = {}
    followed: dict[Block, set[Path]] = {}
    for command in _commands_in(job, file):
        callers.setdefault(command.program, set()).add(command.folder)
        for block in command.statement.blocks:
            followed.setdefault(block, set()).add(command.folder)
    found = set()
    for block, folders in followed.items():
        if header := _FUNCTION.match(file.text, block.start):
            if not folders.issuperset(callers.get((header[1] or header[2]).lower(), ())):
                found.add(block)
    return found
