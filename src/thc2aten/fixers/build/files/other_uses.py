"""Whether a build file counts on a flag or an architecture in some way other than to compile with it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from thc2aten.core.model import Edit
from thc2aten.fixers.build.files import dead_flags
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import BuildFile, Reference, Statement, Word

_TARGET_OPTION = re.compile(r"(?:-arch|-code|--gpu-architecture|--gpu-code|-gencode|CUDA_ARCHITECTURES)\Z")
_IN_A_TARGET = re.compile(r"(?:arch|architecture|code)=")
_AROUND_A_VALUE = re.compile(r"(?:sm_|compute_)?(?:\+PTX|-real|-virtual)?")
_SETTING = re.compile(r"""(?:-D)?(\w+)(?::\w+)?=["']?""")
_TAKES_SETTINGS = re.compile(r"(?i)\bc?make\b")
_SHOWS = re.compile(r"(?i)[@\s]*(?:echo\s|printf\s|message\s*\(|\$\((?:info|warning|error)\s)")
_BY_POSITION = ("GET", "REMOVE_AT", "SUBLIST", "POP_FRONT", "POP_BACK")
_ARCHITECTURE = re.compile(r"(?<![\d.])\d\d?\.?\d(?![\d.])")


def is_read_otherwise(files: Sequence[BuildFile], value: Word) -> bool:
    """Whether a value such as `61` also names a file, keys a table, is tested, or is taken by its place."""
    before = [word.text for word in value.statement.words if word.end <= value.start]
    if before and _TARGET_OPTION.match(before[-1]):  # it is half of a whole flag
        return False
    pending, seen = [*_loops_over(value)] or [value.statement.variable], {""}
    while pending:
        name = pending.pop()
        if name in seen:
            continue
        seen.add(name)
        for file in files:
            if _is_tested_or_indexed(file, name):
                return True
            plain = [reading for s in file.statements for reading in _plain_readings(s, name)]
            pending += (receiver for _, receiver in plain)
            for _, offset in edits.uses([file], name):
                is_plain = any(reference.start <= offset < reference.end for reference, _ in plain)
                if not is_plain and file.text[offset] == "$" and _is_in_a_step(file, offset):
                    return True
    return False


def _loops_over(value: Word) -> Iterator[str]:
    """The variable of a `$(foreach)` in whose own list the value is written."""
    for reference in (reference for word in value.statement.words for reference in word.references):
        if reference.loop and any(word.place == value.place for word in reference.loop[1]):
            yield reference.loop[0]


def _is_tested_or_indexed(file: BuildFile, name: str) -> bool:
    named = re.compile(rf"(?<![\w-]){re.escape(name)}\b")
    tests = {test for statement in file.statements for block in statement.blocks for test, _ in block.tests}
    if any(named.search(test) and _ARCHITECTURE.search(test) for test in tests):
        return True
    for statement in file.statements:
        match [word.text for word in statement.words[:3]]:
            case [command, mode, listed] if command.lower() == "list" and listed == name:
                if mode in _BY_POSITION:
                    return True
    return False


def _is_in_a_step(file: BuildFile, offset: int) -> bool:
    """In a word of a statement that does more than show it."""
    for statement in file.statements:
        if any(word.start <= offset < word.end for word in (*statement.words, *statement.prerequisites)):
            return not _SHOWS.match(statement.text)
    return False


def _plain_readings(statement: Statement, name: str) -> Iterator[tuple[Reference, str]]:
    """Those that put the value into a target or hand it on whole, each with the variable that receives it."""
    text = statement.file.text
    pending: list[tuple[Sequence[Word], str]] = [(statement.words, statement.variable)]
    while pending:
        words, receiver = pending.pop()
        for index, word in enumerate(words):
            previous = words[index - 1].text if index else ""
            for reference in word.references:
                pending.append((reference.fallback or (), receiver))
                if reference.loop:
                    pending.append((reference.loop[1], reference.loop[0]))
                if reference.name != name:
                    continue
                before, after = text[word.start : reference.start], text[reference.end : word.end]
                setting = _SETTING.fullmatch(before)
                if _IN_A_TARGET.search(before) or _TARGET_OPTION.match(previous):
                    yield reference, ""
                elif receiver and _AROUND_A_VALUE.fullmatch(before + after):
                    yield reference, receiver
                elif setting and _TAKES_SETTINGS.search(statement.text):
                    yield reference, setting[1]


def changes_what_is_sought(files: Iterable[BuildFile], changes: Sequence[Edit]) -> bool:
    """Whether an edit respells a flag that a `$(filter-out)` or the like would then no longer find."""
    flags, sought = [], []
    for file in files:
        own = [edit for edit in changes if edit.path == file.path and edit.text and edit.start < edit.end]
        for statement in file.statements:
            sought += dead_flags.sought(statement)
            for word in statement.words:
                if any(word.start <= edit.start and edit.end <= word.end for edit in own):
                    flags.append(word.text)
    patterns = [pattern.replace("%", "*") for pattern in sought]
    # A pattern that ends in a wildcard, such as `-std=%`, finds the new spelling too.
    return any(fnmatchcase(flag, pattern) for flag in flags for pattern in patterns if pattern[-1] != "*")
