"""The changes of folder that led only to compilations which go."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from thc2aten.syntax.build.model import Command, Statement, Word

_MAY_READ_FOLDER = re.compile(r"\$\(|`|PWD")
PLAIN_PATH = re.compile(r"[\w.][\w./-]*")
_SEPARATOR = re.compile(r"[\s;&()\\]|#.*")


def detours(
    commands: Sequence[Command], gone: Collection[Statement], words: dict[Word, str], is_last: bool
) -> Iterator[Statement]:
    """Each `cd` that led only to compilations, and the one that led back, or part of the way."""
    if any("OLDPWD" in command.statement.text for command in commands):
        return
    live = [(index, command) for index, command in enumerate(commands) if command.statement not in gone]
    walk: list[Command] = []  # each `cd` since the last other command that stays
    settled = None
    for (start, there), (end, back) in pairwise(live):
        is_walking = there.program == back.program == "cd" and there.statement.blocks == back.statement.blocks
        is_walking = is_walking and _ignores_folder(there.statement, back.statement.start, gone)
        walk = [*walk, there] if is_walking and there.statement is not settled else []
        if not walk or end == start + 1 or len(back.arguments) != 1:
            continue
        onward = [command.texts for index, command in live if index > end and command.program == "cd"]
        if onward[:1] == [["-"]]:
            continue
        way = "/".join(word.written for word in (*there.arguments, *back.arguments))
        if undone := _undone(walk, back):
            yield from (step.statement for step in undone)
        elif re.fullmatch(r"[\w./]+[\w./-]*/\.\./?", way) and "cd -" not in there.statement.file.text:
            words[there.arguments[0]] = posixpath.normpath(way)
        else:
            continue
        yield (settled := back.statement)
    for index, command in live:
        line = command.statement.blocks
        rest = [
            other.statement for other in commands[index + 1 :] if other.statement.blocks[: len(line)] == line
        ]
        ends_its_shell = line[-1].is_subshell if line else is_last
        if command.program == "cd" and ends_its_shell and rest and all(other in gone for other in rest):
            shell_end = line[-1].end if line else len(command.statement.file.text)
            if _ignores_folder(command.statement, shell_end, gone):
                yield command.statement


def _undone(walk: Sequence[Command], back: Command) -> Sequence[Command]:
    """The steps that `back` takes back, wherever the script was started. `cd $ROOT` may lead elsewhere."""
    if back.texts == ["-"]:
        return walk[-1:]
    returns = [index for index, step in enumerate(walk) if step.folder == back.path(back.arguments[0])]
    steps = walk[returns[-1] :] if returns else []
    words = (word for step in (*steps, back) for word in step.arguments)
    return steps if all(PLAIN_PATH.fullmatch(word.written) for word in words) else []


def _ignores_folder(cd: Statement, end: int, gone: Collection[Statement]) -> bool:
    """Whether only plain assignments stay from a `cd` to `end`. Tests and redirections see the folder too."""
    text = cd.file.text
    between = [statement for statement in cd.file.statements if cd.end <= statement.start < end]
    staying = [statement for statement in between if statement not in gone and statement.kind != "loop"]
    if any(s.kind != "assignment" or _MAY_READ_FOLDER.search(s.text) for s in staying):
        return False
    blocks = {block for s in between for block in s.blocks if block.is_removable and block.start >= cd.end}
    emptied = blocks.difference(*(statement.blocks for statement in staying))
    position, rest = cd.end, ""
    known = [(s.start, s.end) for s in between if s.kind != "loop"] + [(b.start, b.end) for b in emptied]
    for start, stop in sorted(known):
        position, rest = max(position, stop), rest + text[position:start]
    return not _SEPARATOR.sub("", rest + text[position:end])
