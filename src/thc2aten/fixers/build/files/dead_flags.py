"""The dead flags among the bare words of one statement, whatever the build does with them."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from thc2aten.fixers.build import flags
from thc2aten.fixers.build.dead_words import refused_in
from thc2aten.fixers.build.dropped import is_dropped
from thc2aten.fixers.build.gpus import targets
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax import layout
from thc2aten.syntax.build.model import Statement, Word

_PIECE = re.compile(r"""[^\s;,"'`(){}\\]+""")
_LIST_NAME = re.compile(r"(?:-D)?(?:CMAKE_)?(CUDA_ARCHITECTURES|TORCH_CUDA_ARCH_LIST)(?::\w*)?(?:=(.*))?")
_READERS = {
    "CUDA_ARCHITECTURES": targets.cmake_target,
    "TORCH_CUDA_ARCH_LIST": targets.torch_target,
    "CUDA_ARCH_BIN": targets.torch_target,
}
_IN_A_PATH = re.compile(r"[/.](?:sm|compute)_|(?:sm|compute)_\d+[/.]")
_GPU_NUMBER = re.compile(r"[1-7]\d")
# What stands before a flag that is only shown, looked for or taken out.
_ONLY_MENTIONS = re.compile(
    r"""(?ix) [\s@]* (?:
        (?:echo|printf) \s (?! \s*["']?-(?:gencode|arch) | .*(?:\||>(?!&)) )
      | (?:[ef]?grep|sed|awk|test|\[|rm) \s
      | (?:message|option|check_\w+) \s*\(
      | (?:string|list) \s*\(\s* (?:REPLACE|REGEX|FIND|FILTER|REMOVE_ITEM)
      | \$\((?:info|warning|error) \s
    )"""
)
_LOOKS_FOR = re.compile(r"\$[({](?:filter|filter-out|findstring|subst|patsubst) [^,]*\Z")
_FILTERS = re.compile(r"\$[({](?:filter|filter-out|findstring|subst|patsubst) ([^,]*)")

Kind = Literal["architecture", "standard", "abi", "library"]


class DeadFlag(NamedTuple):
    piece: Word
    kind: Kind
    fault: str


def pieces(statement: Statement) -> Iterator[Word]:
    """A statement's words, with those inside functions and substituted commands."""
    for word in statement.words:
        for found in _PIECE.finditer(statement.file.text, word.start, word.end):
            yield Word(statement, found.start(), found.end(), found[0])


def sought(statement: Statement) -> list[str]:
    """The words and patterns that it looks for among flags."""
    match [word.text for word in statement.words]:
        case [command, "REMOVE_ITEM", _, *listed] if command.lower() == "list":
            return list(filter(None, listed))
    return [pattern for found in _FILTERS.finditer(statement.text) for pattern in found[1].split()]


def in_statement(statement: Statement, cuda: Toolkit, holds_gpu_numbers: bool) -> Iterator[DeadFlag]:
    """With `holds_gpu_numbers`, a bare 35 goes into an `sm_` somewhere else."""
    for piece, numbers in _architectures(statement, cuda, holds_gpu_numbers):
        if refused := [number for number in numbers if cuda.refuses(number)]:
            if not _is_only_mentioned(piece):
                yield DeadFlag(piece, "architecture", f"{cuda} refuses the architecture sm_{refused[0]}")
    for piece in pieces(statement):
        if (flag := _other_flag(piece, cuda)) and not _is_only_mentioned(piece):
            yield flag


def _architectures(
    statement: Statement, cuda: Toolkit, holds_gpu_numbers: bool
) -> Iterator[tuple[Word, list[int]]]:
    read = _READERS.get(statement.variable.removeprefix("CMAKE_"))  # while the entries of a list follow
    if statement.variable == "TORCH_CUDA_ARCH_LIST":
        read = None  # a check judges every assignment of it
    selects = statement.text.lower().startswith("cuda_select_nvcc_arch_flags")
    for piece in pieces(statement):
        entry = piece.text
        if (named := _LIST_NAME.fullmatch(entry)) and named[1] != statement.variable:
            read, entry = _READERS[named[1]], named[2]
            if not entry:
                continue
        if read and (numbers := read(entry).numbers):
            yield piece, list(numbers)
            continue
        read = targets.torch_target if selects else None
        if holds_gpu_numbers and _GPU_NUMBER.fullmatch(entry):
            yield piece, [int(entry)]
        elif not _IN_A_PATH.search(entry):
            yield piece, refused_in(entry, cuda)


def _other_flag(piece: Word, cuda: Toolkit) -> DeadFlag | None:
    option = piece.text[piece.text.find("-") :]  # it may follow `FLAGS=`
    if not option.startswith("-"):
        return None
    if mend := flags.mend_standards([option]):
        return DeadFlag(piece, "standard", mend.fault)
    if (mend := flags.mend_abi([option])) and mend.stops_the_build:
        return DeadFlag(piece, "abi", mend.fault)
    if option.startswith("-l") and is_dropped(option[2:], cuda):
        return DeadFlag(piece, "library", f"the library {option[2:]} is gone")
    return None


def _is_only_mentioned(piece: Word) -> bool:
    statement, text = piece.statement, piece.statement.file.text
    line = layout.line_start(text, piece.start)
    start = max(statement.start, line) if statement.kind == "opaque" else statement.start
    return bool(
        _ONLY_MENTIONS.match(text, start, statement.end) or _LOOKS_FOR.search(text, line, piece.start)
    )
