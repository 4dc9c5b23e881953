"""Replaces words and removes statements, with the variables and blocks that this leaves unused."""

import re
from collections.abc import Collection, Iterable, Mapping

from thc2aten.core.model import Edit
from thc2aten.syntax import layout
from thc2aten.syntax.build import removal
from thc2aten.syntax.build.grammar import blank
from thc2aten.syntax.build.model import Block, BuildFile, Statement, Word
from thc2aten.syntax.build.removal import Span

_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#.*")
_READ_BY_TOOLS = re.compile(r"\w*PATH|CUDA_HOME|TORCH_\w+|C(?:XX|PP)?FLAGS|LD\w+|CC|CXX")
_BEFORE_A_READING = (
    r"\$(?:\(|\{[#!]?)?"
    r"|(?:\bifn?def|\$[({](?:call|value|origin|flavor))[ \t]+"
    r"|\b(?:export|LISTS)[ \t]+(?:\S+[ \t]+)*?"
    r"|(?:\(\(|\b(?i:if|elseif|while)[ \t]*\()[^)\n]*?(?<![\w${])"  # arithmetic, and CMake's tests
)
# After these, any variable may be read where its name does not stand.
_EXPORTS_ALL = re.compile(
    r"(?m)^[ \t]*(?:set +(?:-\w*a|-o +allexport)|export[ \t]*\r?$|\.EXPORT_ALL_VARIABLES)"
)
_COMPUTES_NAMES = re.compile(r"\$[({]\w*\$|\$\{!|\beval\b")
_ENDS_IN_A_BLANK = re.compile(r"""\s["']\s*\)?\Z""")
_ADDS_NO_BLANK = re.compile(r"""(?i)(?:(?:export +)?\w+\+=|string\s*\(\s*APPEND\s+\w+\s+)["']?[^\s"'(]""")


def edit(word: Word, text: str) -> Edit:
    return Edit(word.start, word.end, text, word.statement.file.path)


def insert_above(statement: Statement, *lines: str) -> Edit:
    """Outside every block, so that all that follows sees the new lines."""
    text, whole = statement.file.text, statement.rule or statement
    start = layout.line_start(text, whole.blocks[0].start if whole.blocks else whole.start)
    code = _COMMENT_LINE.sub(blank, text)
    blocks = {other.blocks[0] for other in statement.file.statements if other.blocks}
    while True:
        if (above := code[:start].rstrip()).endswith(("\\", "&&", "|")):
            start = layout.line_start(text, len(above) - 1)
        elif around := [block.start for block in blocks if block.start < start < block.end]:  # `fi; make`
            start = layout.line_start(text, min(around))
        else:
            break
    end = layout.newline(text, start)
    return Edit(start, start, "".join(line + end for line in lines), statement.file.path)


def insert_below(statement: Statement, *lines: str) -> Edit:
    text = statement.file.text
    line_break = layout.newline(text, statement.start) + layout.indentation(text, statement.start)
    end = layout.line_end(text, statement.end).start
    return Edit(end, end, "".join(line_break + line for line in lines), statement.file.path)


def uses(files: Iterable[BuildFile], name: str) -> list[tuple[BuildFile, int]]:
    """Where a variable is read, other than to add to itself. Text that is not understood counts too."""
    reading = re.compile(rf"(?:{_BEFORE_A_READING}){re.escape(name)}\b")
    found = []
    for file in files:
        own = [(s.start, s.end) for s in file.statements if s.variable == name and s.kind == "assignment"]
        own += (comment.span() for comment in _COMMENT_LINE.finditer(file.text))
        found += [(file, m.start()) for m in reading.finditer(file.text) if not _within(m.start(), own)]
    return found


def computes_names(files: Iterable[BuildFile]) -> bool:
    """Whether `uses` may miss a reading, as in `$(ARCH_$(GPU))`."""
    return any(_COMPUTES_NAMES.search(file.text) for file in files)


def _within(offset: int, spans: Iterable[Span]) -> bool:
    return any(start <= offset < end for start, end in spans)


def rewrite(
    files: Collection[BuildFile], words: Mapping[Word, str], statements: Iterable[Statement] = ()
) -> list[Edit]:
    """An empty text removes its word. `files` are all that may read a variable of the edited ones."""
    doomed = list(statements)
    edits = []
    for file in dict.fromkeys(statement.file for statement in (*doomed, *(word.statement for word in words))):
        own = {(word.start, word.end): text for word, text in words.items() if word.statement.file is file}
        gone = {s for s in file.statements if s in doomed or _is_emptied(s, own)}
        spans = _dead_spans(file, gone, own, files)
        changed = {span: text for span, text in own.items() if not _within(span[0], spans)}
        found = [Edit(*span, text) for span, text in changed.items() if text]
        removed = [span for span, text in changed.items() if not text]
        found += removal.of_words(file, removed)
        found += removal.of_statements(file, spans)
        edits += [each._replace(path=file.path) for each in found]
    return edits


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
    later = (s for s in file.statements if s.variable == assignment.variable and s.start > assignment.start)
    return any(_ADDS_NO_BLANK.match(statement.text) for statement in later)


def _only_sets(assignment: Statement) -> bool:
    """Whether it leaves the variable's scope alone: no `export`, `local`, `CACHE` or target."""
    if assignment.file.language == "cmake":
        return not re.search(r"\b(?:CACHE|PARENT_SCOPE)\b", assignment.text)
    return assignment.text.startswith(assignment.variable) and not assignment.is_exported


def _private_variables(file: BuildFile, files: Collection[BuildFile]) -> set[str]:
    """Those that have no effect, other than where `uses` finds them."""
    if file.language == "cmake" or computes_names(files) or any(_EXPORTS_ALL.search(f.text) for f in files):
        return set()
    assignments = [statement for statement in file.statements if statement.kind == "assignment"]
    names = {statement.variable for statement in assignments}
    for statement in assignments:
        if statement.is_exported or _READ_BY_TOOLS.fullmatch(statement.variable) or runs_a_command(statement):
            names.discard(statement.variable)
    return names


def runs_a_command(statement: Statement) -> bool:
    if statement.file.language == "make" and not statement.rule:
        return statement.operator == "!=" or bool(re.search(r"\$[({](?:shell|eval|file)\s", statement.text))
    opening = "$$(" if statement.rule else "$("
    return opening in statement.text or "`" in statement.text


def _dead_spans(
    file: BuildFile, gone: set[Statement], words: Collection[Span], files: Collection[BuildFile]
) -> list[Span]:
    names = _private_variables(file, files)
    readers = {name: found for name in names if (found := uses(files, name))}
    while True:
        spans = [(statement.start, statement.end) for statement in gone]
        spans += ((block.start, block.end) for block in _emptied_blocks(file, gone))
        dead = [*spans, *words]
        orphans: set[Statement] = set()
        for name, found in readers.items():
            left = [(other, at) for other, at in found if other is not file or not _within(at, dead)]
            showing = [_message_at(*use) for use in left if use[0] is file]
            if len(found) > len(left) == len(showing) and all(showing):
                orphans.update(s for s in file.statements if s.variable == name and s.kind == "assignment")
                orphans.update(filter(None, showing))
        if orphans <= gone:
            return spans
        gone |= orphans


def is_message(statement: Statement) -> bool:
    """An `echo` on a line of its own, whose output goes to the user and not to a file or a caller."""
    text = statement.file.text
    line = text[layout.line_start(text, statement.start) : layout.line_end(text, statement.end).start]
    is_in_function = not all(block.is_removable or block.condition for block in statement.blocks)
    if is_in_function or runs_a_command(statement):
        return False
    return bool(re.fullmatch(r"[\s@]*echo [^>|;&]*", line))


def _message_at(file: BuildFile, offset: int) -> Statement | None:
    return next((s for s in file.statements if s.start <= offset < s.end and is_message(s)), None)


def _emptied_blocks(file: BuildFile, gone: Collection[Statement]) -> set[Block]:
    live = {b for s in file.statements if s not in gone and s.kind != "loop" for b in s.blocks}
    return {block for statement in gone for block in statement.blocks if block.is_removable} - live
