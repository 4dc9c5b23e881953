"""Replaces words and removes statements, with the variables and blocks that this leaves unused."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping

from thc2aten.core.model import Edit
from thc2aten.syntax import layout
from thc2aten.syntax.build import removal, uses
from thc2aten.syntax.build.grammar import blank
from thc2aten.syntax.build.model import Block, BuildFile, Statement, Word
from thc2aten.syntax.build.removal import Span

_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#.*")
_READ_BY_TOOLS = re.compile(r"\w*PATH|CUDA_HOME|TORCH_\w+|C(?:XX|PP)?FLAGS|LD\w+|CC|CXX")
# Substituted commands that only tell where something is.
_ASKS_FOR_A_PLACE = re.compile(
    r"""\$\((?:pwd(?: -P)?|python\d? -c (["'])(?:import [\w, ]+; *)+print\([\w.(]*__file__\)+\1)\)"""
)
_ENDS_IN_A_BLANK = re.compile(r"""\s["']\s*\)?\Z""")
_ADDS_NO_BLANK = re.compile(r"""(?i)(?:(?:export +)?\w+\+=|string\s*\(\s*APPEND\s+\w+\s+)["']?[^\s"'(]""")


class _Spans:
    """Some spans of a text, joined where they overlap."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._joined: list[Span] = []
        for start, end in sorted(spans):
            if self._joined and start < self._joined[-1][1]:
                start, earlier_end = self._joined.pop()
                end = max(end, earlier_end)
            self._joined.append((start, end))

    def around(self, offset: int) -> Span | None:
        index = bisect_right(self._joined, offset, key=lambda span: span[0]) - 1
        return self._joined[index] if index >= 0 and offset < self._joined[index][1] else None


def edit(word: Word, text: str) -> Edit:
    return Edit(word.start, word.end, text, word.statement.file.path)


def insert_above(statement: Statement, *lines: str) -> Edit:
    """Outside every block, so that all that follows sees the new lines."""
    file, whole = statement.file, statement.rule or statement
    start = layout.line_start(file.text, whole.blocks[0].start if whole.blocks else whole.start)
    start = file.remember(("start of the whole", start), lambda: _start_of_the_whole(file, start))
    end = layout.newline(file.text, start)
    return Edit(start, start, "".join(line + end for line in lines), file.path)


def _start_of_the_whole(file: BuildFile, start: int) -> int:
    """The nearest start of a line, at or above one, that continues no command and lies in no block."""
    code = file.remember("without comment lines", lambda: _COMMENT_LINE.sub(blank, file.text))
    blocks = file.remember("outer blocks", lambda: _outer_blocks(file))
    while True:
        above = start
        while above and code[above - 1].isspace():
            above -= 1
        if code.endswith(("\\", "&&", "|"), 0, above):
            start = layout.line_start(code, above - 1)
        elif (around := blocks.around(start)) and around[0] < start:  # `fi; make`
            start = layout.line_start(code, around[0])
        else:
            return start


def _outer_blocks(file: BuildFile) -> _Spans:
    return _Spans({(s.blocks[0].start, s.blocks[0].end) for s in file.statements if s.blocks})


def insert_below(statement: Statement, *lines: str) -> Edit:
    text = statement.file.text
    line_break = layout.newline(text, statement.start) + layout.indentation(text, statement.start)
    end = layout.line_end(text, statement.end).start
    return Edit(end, end, "".join(line_break + line for line in lines), statement.file.path)


def rewrite(
    files: Collection[BuildFile], words: Mapping[Word, str], statements: Iterable[Statement] = ()
) -> list[Edit]:
    """An empty text removes its word. `files` are all that may read a variable of the edited ones."""
    doomed = list(statements)
    edits = []
    for file in dict.fromkeys(statement.file for statement in (*doomed, *(word.statement for word in words))):
        own = {(word.start, word.end): text for word, text in words.items() if word.statement.file is file}
        touched = {statement for start, _ in own for statement in file.statements_at(start)}
        gone = {s for s in doomed if s.file is file} | {s for s in touched if _is_emptied(s, own)}
        spans = _dead_spans(file, gone, own, files)
        dead = _Spans(spans)
        changed = {span: text for span, text in own.items() if not dead.around(span[0])}
        found = [Edit(*span, text) for span, text in changed.items() if text]
        removed = [span for span, text in changed.items() if not text]
        found += removal.of_words(file, removed)
        found += removal.of_statements(file, spans)
        edits += [each._replace(path=file.path) for each in found]
    return edits


def with_orphans(
    file: BuildFile, gone: Collection[Statement], files: Collection[BuildFile]
) -> set[Statement]:
    """The statements of a file that `rewrite` would remove, if it were given these."""
    own = {statement for statement in gone if statement.file is file}
    _dead_spans(file, own, (), files)
    return own


def _is_emptied(statement: Statement, changes: Mapping[Span, str]) -> bool:
    """Whether it would be left with nothing to add."""
    left = [word for word in statement.words if changes.get((word.start, word.end)) != ""]
    if len(left) == len(statement.words):
        return False
    if statement.kind == "command":
        return statement.file.language == "cmake" and len(left) == 1
    if not _only_sets(statement) or any(word.variable != statement.variable for word in left):
        return False
    return (bool(left) or statement.operator == "+=") and not _parts_its_neighbours(statement)


def _parts_its_neighbours(assignment: Statement) -> bool:
    """Whether it ends in a blank that a later addition to its string does not bring itself."""
    file = assignment.file
    if file.language == "make" or not _ENDS_IN_A_BLANK.search(assignment.text):
        return False
    name = assignment.variable

    def last_without_a_blank() -> int:
        return max((s.start for s in file.setters[name] if _ADDS_NO_BLANK.match(s.text)), default=-1)

    return file.remember(("adds no blank", name), last_without_a_blank) > assignment.start


def _only_sets(assignment: Statement) -> bool:
    """Whether it leaves the variable's scope alone: no `export`, `local`, `CACHE` or target."""
    if assignment.file.language == "cmake":
        return not re.search(r"\b(?:CACHE|PARENT_SCOPE)\b", assignment.text)
    return assignment.text.startswith(assignment.variable) and not assignment.is_exported


def _private_variables(file: BuildFile) -> dict[str, list[str]]:
    """The variables that have no effect other than where they are read, by the first word of their name."""
    found: dict[str, list[str]] = {}
    for name, setters in file.setters.items():
        assignments = [statement for statement in setters if statement.kind == "assignment"]
        if assignments and not any(map(_has_effects, assignments)) and not _READ_BY_TOOLS.fullmatch(name):
            found.setdefault(uses.first_word(name), []).append(name)
    return found


def _has_effects(assignment: Statement) -> bool:
    only_asks = _ASKS_FOR_A_PLACE.fullmatch(assignment.text.partition("=")[2])
    return assignment.is_exported or (runs_a_command(assignment) and not only_asks)


def runs_a_command(statement: Statement) -> bool:
    if statement.file.language == "make" and not statement.rule:
        return statement.operator == "!=" or bool(re.search(r"\$[({](?:shell|eval|file)\s", statement.text))
    opening = "$$(" if statement.rule else "$("
    return opening in statement.text or "`" in statement.text


def _dead_spans(
    file: BuildFile, gone: set[Statement], words: Collection[Span], files: Collection[BuildFile]
) -> list[Span]:
    """The statements that go, with the blocks that they empty and the variables that only they read.

    The assignments are added to `gone`.
    """
    takes_variables = file.language != "cmake" and _is_every_reading_seen(files)
    while True:
        spans = [(statement.start, statement.end) for statement in gone]
        spans += ((block.start, block.end) for block in _emptied_blocks(file, gone))
        if not takes_variables:
            return spans
        orphans = _orphans(file, [*spans, *words], files)
        if orphans <= gone:
            return spans
        gone |= orphans


def _is_every_reading_seen(files: Collection[BuildFile]) -> bool:
    return not uses.may_be_missed(files) and not any(map(uses.exports_all, files))


def _orphans(file: BuildFile, spans: list[Span], files: Collection[BuildFile]) -> set[Statement]:
    """The assignments of the variables that are read in the spans, and elsewhere only by messages."""
    private = file.remember("private variables", lambda: _private_variables(file))
    read = {word for span in spans for word in uses.words_read_in(file, *span)}
    dead = _Spans(spans)
    orphans: set[Statement] = set()
    for name in (name for word in read for name in private.get(word, ())):
        found = uses.of(files, name)
        left = ((other, at) for other, at in found if other is not file or not dead.around(at))
        messages = []
        for other, at in left:
            if other is not file or not (message := _message_at(file, at)):
                break
            messages.append(message)
        else:
            if len(messages) < len(found):
                orphans.update(messages, (s for s in file.setters[name] if s.kind == "assignment"))
    return orphans


def is_message(statement: Statement) -> bool:
    """An `echo` on a line of its own, whose output goes to the user and not to a file or a caller."""
    text = statement.file.text
    line = text[layout.line_start(text, statement.start) : layout.line_end(text, statement.end).start]
    is_in_function = not all(block.is_removable or block.condition for block in statement.blocks)
    if is_in_function or runs_a_command(statement):
        return False
    return bool(re.fullmatch(r"[\s@]*echo [^>|;&]*", line))


def _message_at(file: BuildFile, offset: int) -> Statement | None:
    return next(filter(is_message, file.statements_at(offset)), None)


def _emptied_blocks(file: BuildFile, gone: Collection[Statement]) -> set[Block]:
    contents = file.remember("contents of blocks", lambda: _contents(file))
    blocks = {block for statement in gone for block in statement.blocks if block.is_removable}
    return {block for block in blocks if all(statement in gone for statement in contents.get(block, ()))}


def _contents(file: BuildFile) -> dict[Block, list[Statement]]:
    found: dict[Block, list[Statement]] = {}
    for statement in file.statements:
        if statement.kind != "loop":
            for block in statement.blocks:
                found.setdefault(block, []).append(statement)
    return found
