"""The folder of an old CUDA toolkit. It changes only where a build is all that reads it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from thc2aten.core.model import Site
from thc2aten.fixers.build.files.common import site_at
from thc2aten.project.jobs import Job, is_compiler, python_script
from thc2aten.project.toolkit import Toolkit
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import BuildFile, Command, Statement, Word

_OLDEST = (11, 8)  # that the migrated code is written for
_TOOLKIT = re.compile(
    r"""(?:^|[:=,]|:-|-[IL])["']?(?P<path>(?P<parent>(?:/[\w.-]+)*)/cuda-(?P<version>\d+\.\d+))(?![\w.-])"""
)
_USUAL_PARENTS = ("/usr/local", "/opt", "/opt/nvidia")
_NAMES_THE_TOOLKIT = re.compile(r"CUDA_(?:HOME|PATH|ROOT|TOOLKIT_ROOT_DIR)|CUDAToolkit_ROOT")
_READ_BY_BUILDS = re.compile(
    rf"{_NAMES_THE_TOOLKIT.pattern}|C?PATH|(?:LD_)?LIBRARY_PATH|C(?:PLUS)?_INCLUDE_PATH|(?:C|CXX|CPP|LD)FLAGS"
    r"|CUDACXX|CUDA_BIN_PATH|CUDA_NVCC_\w+|CMAKE_CUDA_COMPILER|CMAKE_\w+_FLAGS|CMAKE_PREFIX_PATH"
)
_CMAKE_READERS = re.compile(r"(?:target_|cuda_)?(?:include_directories|link_directories|link_libraries)")
_MESSAGES = ("echo", "message")


class _Mention(NamedTuple):
    word: Word  # the toolkit's folder and no more
    version: tuple[int, ...]
    is_toolkit: bool  # and not, say, the folder of a cuDNN for it


def toolkit_paths(job: Job, cuda: Toolkit) -> Iterator[Site]:
    mentions = list(_mentions(job))
    if not mentions:
        return
    readers = _Readers(job)
    for mention in mentions:
        word = mention.word
        suits = mention.version >= _OLDEST and mention.version[0] >= cuda.major
        if suits or not readers.is_read(word.statement):
            continue
        conditions = word.statement.conditions
        has_rival = any(other.version != mention.version for other in mentions)
        if conditions and (has_rival or any("/cuda" in test for test in conditions)):
            continue
        # A script that also installs, links or looks for the toolkit means this very one.
        same = [other.word for other in mentions if other.word.text == word.text]
        is_whole = len(same) == _times_written(job, word.text) and all(map(readers.alone_read, same))
        message = f"this path is that of CUDA {'.'.join(map(str, mention.version))}"
        site = site_at(word, message, [edits.edit(word, "/usr/local/cuda")])
        if mention.version >= _OLDEST or conditions:
            yield site._replace(safe=False, severity="warning")
        else:
            is_toolkit = any(other.is_toolkit for other in mentions if other.word.text == word.text)
            yield site._replace(safe=is_whole and is_toolkit and not has_rival)


def _mentions(job: Job) -> Iterator[_Mention]:
    for file in job.files.values():
        if "/cuda-" not in file.text:
            continue
        for statement in file.statements:
            for word in statement.words:
                for found in _TOOLKIT.finditer(word.written):
                    start, end = word.start + found.start("path"), word.start + found.end("path")
                    is_named = _NAMES_THE_TOOLKIT.search(statement.variable + word.written[: found.end()])
                    has_nvcc = word.written.startswith("/bin/nvcc", found.end())
                    yield _Mention(
                        Word(statement, start, end, found["path"]),
                        tuple(map(int, found["version"].split("."))),
                        bool(is_named) or has_nvcc or found["parent"] in _USUAL_PARENTS,
                    )


def _times_written(job: Job, path: str) -> int:
    """Outside comment lines. Tests, redirections and here-documents hold no words, but count here."""
    lines = (line for file in job.files.values() for line in file.text.splitlines())
    return sum(line.count(path) for line in lines if not line.lstrip().startswith("#"))


def _reads(job: Job, command: Command) -> bool:
    if is_compiler(command) or _CMAKE_READERS.fullmatch(command.program):
        return True
    if command.program == "cmake":
        return "-E" not in command.texts
    if command.program == "make":
        return "install" not in command.texts
    return python_script(command) in job.scripts


class _Readers:
    """Who takes the value that a statement holds, through any variables."""

    def __init__(self, job: Job) -> None:
        self.files = job.files.values()
        self.builds = {command.statement for command in job.commands if _reads(job, command)}
        self.messages = {c.statement for c in job.commands if c.program in _MESSAGES and _only_prints(c)}
        self._ends: dict[Statement, set[Statement | None]] = {}

    def is_read(self, statement: Statement) -> bool:
        return any(self._is_build(end) for end in self._ends_of(statement))

    def alone_read(self, word: Word) -> bool:
        """Whether nothing but builds and messages takes it."""
        if _is_computed_from(word.statement, word.start):
            return False
        return all(self._is_build(end) or end in self.messages for end in self._ends_of(word.statement))

    def _is_build(self, end: Statement | None) -> bool:
        return end is not None and (end in self.builds or bool(_READ_BY_BUILDS.fullmatch(end.variable)))

    def _ends_of(self, statement: Statement) -> set[Statement | None]:
        """The commands that get it, and the variables that tools read. None stands for any other text."""
        if statement not in self._ends:
            self._ends[statement] = set(self._follow(statement))
        return self._ends[statement]

    def _follow(self, first: Statement) -> Iterator[Statement | None]:
        pending, seen = [first], set()
        for statement in pending:
            if statement.kind != "assignment" or _READ_BY_BUILDS.fullmatch(statement.variable):
                yield statement
            if statement.kind != "assignment" or statement.variable in seen:
                continue
            seen.add(statement.variable)
            for file, offset in edits.uses(self.files, statement.variable):
                if file.text[offset] != "$":  # `export NAME` or `ifdef NAME`
                    continue
                if reader := _statement_at(file, offset):
                    pending.append(reader)
                else:
                    yield None


def _only_prints(command: Command) -> bool:
    return command.statement.file.language == "cmake" or edits.is_message(command.statement)


def _statement_at(file: BuildFile, offset: int) -> Statement | None:
    """The one that has a plain word there."""
    for statement in file.statements:
        if any(word.start <= offset < word.end for word in statement.words):
            return None if _is_computed_from(statement, offset) else statement
    return None


def _is_computed_from(statement: Statement, offset: int) -> bool:
    """Whether the place is inside `$(shell ...)` or the like."""
    references = (reference for word in statement.words for reference in word.references)
    return any(not each.name and each.start <= offset < each.end for each in references)
