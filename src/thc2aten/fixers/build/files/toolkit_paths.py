"""The folder of an old CUDA toolkit. It changes only where a build is all that reads it."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from thc2aten.core.model import Site
from thc2aten.fixers.build.files.common import assignments, compilers, site_at
from thc2aten.project.builds.jobs import Job, is_compiler, python_script
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import BuildFile, Command, Word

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
_SEARCH_PATH = re.compile(r"C?PATH|(?:LD_)?LIBRARY_PATH|C(?:PLUS)?_INCLUDE_PATH|CMAKE_PREFIX_PATH")
_FOLDER_FLAGS = re.compile(r"(?:C|CXX|CPP|LD)FLAGS")
_TORCH_PIN = re.compile(r"(?m)^[^#\n]*?(?<![\w-])(?:py)?torch *(?:==?|~=|<=?) *\d")
_SETTING = re.compile(rf"(?:-D)?(?:{_READ_BY_BUILDS.pattern}|NVCC)(?::\w+)?=|-[IL]")
# What every toolkit has below its folder. `samples` is gone, and `libcudart.so.10.1` is that of one release.
_IN_EVERY_TOOLKIT = re.compile(r"/*(?:(?:bin|include|lib|lib64|nvvm|targets|extras)(?:/(?!.*\.so\.\d).*)?)?")
_CMAKE_READERS = re.compile(r"(?:target_|cuda_)?(?:include_directories|link_directories|link_libraries)")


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
        if suits or not readers.is_read(word):
            continue
        conditions = word.statement.conditions
        has_rival = any(other.version != mention.version for other in mentions)
        if conditions and (has_rival or any("/cuda" in test for test in conditions)):
            continue
        # A script that also installs, links or looks for the toolkit means this very one.
        same = [other.word for other in mentions if other.word.text == word.text]
        is_whole = len(same) == _times_written(job, word.text) and all(map(readers.alone_read, same))
        message = f"this path is that of CUDA {'.'.join(map(str, mention.version))}"
        fix = [edits.edit(word, "/usr/local/cuda")] if readers.alone_read(word) else []
        site = site_at(word, message, fix)
        if mention.version >= _OLDEST or conditions or _may_be_passed_over(job, readers, same):
            yield site._replace(safe=False, severity="warning")
        else:
            is_toolkit = any(other.is_toolkit for other in mentions if other.word.text == word.text)
            needs_this_one = _takes_its_own_files(job, word.text) or _serves_another_program(job)
            needs_this_one = needs_this_one or _is_asked_for(job, mention) or _installs_a_torch(job)
            yield site._replace(safe=is_whole and is_toolkit and not has_rival and not needs_this_one)


def _is_asked_for(job: Job, mention: _Mention) -> bool:
    """By its number, as in `cuda-toolkit-11-7`, `torch==1.13.1+cu117` or `module load cuda/11.7`."""
    number = r"{}[._-]?{}(?!\d)".format(*mention.version)
    for command in (command for command in job.commands if not _only_prints(command)):
        name = "" if "EXACT" in command.texts else r"cu(?:da\D*)?"  # find_package(CUDA 11.7 EXACT)
        texts = (text.replace(mention.word.text, "") for text in (command.head.text, *command.texts))
        if any(re.search(name + number, text, re.IGNORECASE) for text in texts):
            return True
    return False


def _installs_a_torch(job: Job) -> bool:
    """Of one release, named on the line or in a file of requirements. That torch needs its own toolkit."""
    for command in (command for command in job.commands if not _only_prints(command)):
        paths = (
            command.path(word) for word in command.arguments if word.text.endswith((".txt", ".yml", ".yaml"))
        )
        listed = (source.text for source in job.project.sources(filter(job.project.holds, paths)))
        if any(map(_TORCH_PIN.search, (*command.texts, *listed))):
            return True
    return False


def _may_be_passed_over(job: Job, readers: "_Readers", mentions: list[Word]) -> bool:
    """A search skips a folder that is gone. A live one in its place would hide the toolkit that serves."""
    if all(_SEARCH_PATH.fullmatch(_variable_of(word)) or readers.only_search(word) for word in mentions):
        return True
    if _only_adds_folders(job, mentions):
        return True
    for statement in assignments(job):
        if _NAMES_THE_TOOLKIT.fullmatch(statement.variable):
            value = " ".join(word.written for word in statement.words)
            if value and "/cuda" not in value and not _NAMES_THE_TOOLKIT.search(value):
                return True
    return False


def _only_adds_folders(job: Job, mentions: list[Word]) -> bool:
    """Whether it is no more than the `-I` or `-L` of compilers that have another toolkit."""
    path = mentions[0].text
    if any(_READ_BY_BUILDS.fullmatch(_variable_of(word).removeprefix("-D")) for word in mentions):
        return False
    if _takes_its_own_files(job, path) or any(path in command.head.text for command in job.commands):
        return False
    users = [command for command in compilers(job) if any(path in text for text in command.texts)]
    for command in users:
        if not all(text.startswith(("-I", "-L")) for text in command.texts if path in text):
            return False
        if "nvcc" not in command.program and not any("conda" in text.lower() for text in command.texts):
            return False
    return bool(users)


def _variable_of(path: Word) -> str:
    """The one that is set, in a statement or ahead of a command."""
    word = _word_at(path.statement.file, path.start)
    return path.statement.variable or (word.written.partition("=")[0] if word else "")


def _takes_its_own_files(job: Job, path: str) -> bool:
    words = [word for command in job.commands if _compiles(command) for word in command.arguments]
    words += (word for statement in assignments(job) for word in statement.words)
    below = (rest for word in words for rest in re.findall(rf"{re.escape(path)}(/[^:,]*)", word.text))
    return not all(map(_IN_EVERY_TOOLKIT.fullmatch, below))


def _serves_another_program(job: Job) -> bool:
    """A script that does without torch, such as one for TensorFlow 1, may load that toolkit's libraries."""
    if not any(statement.variable == "LD_LIBRARY_PATH" for statement in assignments(job)):
        return False
    scripts = set(filter(None, map(python_script, job.commands)))
    with_torch = (source.path for source in job.project.containing("torch"))
    return not scripts.issubset(with_torch)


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


class _Readers:
    """Who takes the text of a word, through any variables."""

    def __init__(self, job: Job) -> None:
        self.files = job.files.values()
        self.compilers = {command.statement for command in job.commands if _compiles(command)}
        self.drivers = {command.statement for command in job.commands if _starts_a_build(job, command)}
        self.messages = {command.statement for command in job.commands if _only_prints(command)}
        self.arguments = [
            word for command in job.commands if _compiles(command) for word in command.arguments
        ]

    def is_read(self, path: Word) -> bool:
        """Whether a build gets it, also through one of Make's functions."""
        if any(end and self._is_build(end) for end in self._ends(path)):
            return True
        return bool(path.statement.variable) and any(path.text in word.text for word in self.arguments)

    def alone_read(self, path: Word) -> bool:
        """Whether nothing but builds and messages gets it."""
        ends = self._ends(path)
        return all(end and (self._is_build(end) or end.statement in self.messages) for end in ends)

    def only_search(self, path: Word) -> bool:
        """Whether all that gets it is a search path, or flags that only the environment hands on."""
        ends = (end for end in self._ends(path) if not end or end.statement not in self.messages)
        variables = (end.statement.variable if end else "" for end in ends)
        return all(_SEARCH_PATH.fullmatch(name) or _FOLDER_FLAGS.fullmatch(name) for name in variables)

    def _is_build(self, word: Word) -> bool:
        statement = word.statement
        if statement in self.compilers:
            return not any(
                option.text == "-o" and value == word for option, value in pairwise(statement.words)
            )
        if statement in self.drivers:
            return bool(_SETTING.match(word.text))
        return bool(_READ_BY_BUILDS.fullmatch(statement.variable))

    def _ends(self, path: Word) -> Iterator[Word | None]:
        """The words of commands, and of variables that tools read. None stands for any other text."""
        pending, seen = [_word_at(path.statement.file, path.start)], set()
        for word in pending:
            if not word or word.statement.kind != "assignment":
                yield word
                continue
            variable = word.statement.variable
            if _READ_BY_BUILDS.fullmatch(variable):
                yield word
            if variable not in seen:
                seen.add(variable)
                uses = edits.uses(self.files, variable)
                # Without a `$` it is `export NAME` or `ifdef NAME`.
                pending += [_word_at(file, offset) for file, offset in uses if file.text[offset] == "$"]


def _compiles(command: Command) -> bool:
    return is_compiler(command) or bool(_CMAKE_READERS.fullmatch(command.program))


def _starts_a_build(job: Job, command: Command) -> bool:
    return command.program in ("cmake", "make") or python_script(command) in job.scripts


def _only_prints(command: Command) -> bool:
    if command.statement.file.language == "cmake":
        return command.program == "message"
    return command.program == "echo" and edits.is_message(command.statement)


def _word_at(file: BuildFile, offset: int) -> Word | None:
    """None inside `$(shell ...)` or the like, and in text that holds no words, such as a test."""
    words = (word for statement in file.statements for word in statement.words)
    word = next((word for word in words if word.start <= offset < word.end), None)
    if not word or any(not each.name and each.start <= offset < each.end for each in word.references):
        return None
    return word
