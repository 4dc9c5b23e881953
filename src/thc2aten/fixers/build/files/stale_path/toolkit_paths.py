"""The folder of an old CUDA toolkit. It changes only where a build is all that reads it."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from thc2aten.core.model import Site
from thc2aten.fixers.build.files.common import assignments, remembered, site_at
from thc2aten.project import Source
from thc2aten.project.builds.jobs import Job, is_compiler, python_script
from thc2aten.project.known.targets import OLDEST_CUDA, dotted
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.project.python import imports
from thc2aten.syntax.build import edits, uses
from thc2aten.syntax.build.model import BuildFile, Command, Word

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


class _Fate(NamedTuple):
    reaches_a_build: bool
    is_for_builds_alone: bool
    is_only_searched: bool


def toolkit_paths(job: Job, cuda: Toolkit) -> Iterator[Site]:
    mentions = [mention for file in job.files.values() for mention in _mentions(file)]
    by_path: dict[str, list[_Mention]] = {}
    for mention in mentions:
        if mention.version < OLDEST_CUDA or mention.version[0] < cuda.major:
            by_path.setdefault(mention.word.text, []).append(mention)
    if not by_path:
        return
    readers = _Readers(job)
    has_rival = len({mention.version for mention in mentions}) > 1
    for same in by_path.values():
        yield from _sites_of_one_path(job, readers, same, has_rival)


def _sites_of_one_path(
    job: Job, readers: "_Readers", same: list[_Mention], has_rival: bool
) -> Iterator[Site]:
    """`same` are all the mentions of one folder. With `has_rival`, the job names another release too."""
    reported = [m.word for m in same if readers.is_read(m.word) and not _is_chosen(m.word, has_rival)]
    if not reported:
        return
    version = same[0].version
    may_work = version >= OLDEST_CUDA or _may_be_passed_over(job, readers, [m.word for m in same])
    is_safe = not may_work and not has_rival and _can_be_replaced(job, readers, same)
    for word in reported:
        fix = [edits.edit(word, "/usr/local/cuda")] if readers.alone_read(word) else []
        site = site_at(word, f"this path is that of CUDA {dotted(version)}", fix)
        if may_work or word.statement.conditions:
            yield site._replace(safe=False, severity="warning")
        else:
            yield site._replace(safe=is_safe)


def _is_chosen(path: Word, has_rival: bool) -> bool:
    conditions = path.statement.conditions
    return bool(conditions) and (has_rival or any("/cuda" in test for test in conditions))


def _can_be_replaced(job: Job, readers: "_Readers", same: list[_Mention]) -> bool:
    """A script that also installs, links or looks for the toolkit means this very one."""
    path = same[0].word.text
    if len(same) != _times_written(job, path) or not all(readers.alone_read(m.word) for m in same):
        return False
    if not any(mention.is_toolkit for mention in same) or _takes_its_own_files(job, path):
        return False
    return not (_serves_another_program(job) or _is_asked_for(job, same[0]) or _installs_a_torch(job))


def _is_asked_for(job: Job, mention: _Mention) -> bool:
    """Whether a command names the release, as in `cuda-toolkit-11-7`, `+cu117` or `module load cuda/11.7`."""
    number = r"{}[._-]?{}(?!\d)".format(*mention.version)
    for command in (command for command in job.commands if not _only_prints(command)):
        name = "" if "EXACT" in command.texts else r"cu(?:da\D*)?"  # find_package(CUDA 11.7 EXACT)
        texts = (text.replace(mention.word.text, "") for text in (command.head.text, *command.texts))
        if any(re.search(name + number, text, re.IGNORECASE) for text in texts):
            return True
    return False


def _installs_a_torch(job: Job) -> bool:
    """Whether it pins torch, on the line or in a file of requirements. That torch needs its own toolkit."""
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
    users = [command for command in job.compilers if any(path in text for text in command.texts)]
    for command in users:
        if not all(text.startswith(("-I", "-L")) for text in command.texts if path in text):
            return False
        if "nvcc" not in command.program and not any("conda" in text.lower() for text in command.texts):
            return False
    return bool(users)


def _variable_of(path: Word) -> str:
    """The variable that a path is given to, in a statement or ahead of a command."""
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
    sources = (job.project.source(path) if job.project.holds(path) else None for path in scripts)
    return not all(source and _imports_torch(source) for source in sources)


def _imports_torch(script: Source) -> bool:
    return any("torch" in path for path in imports.paths(script))


@remembered
def _mentions(file: BuildFile) -> list[_Mention]:
    if not file.has("/cuda-"):
        return []
    mentions = []
    for statement in file.statements:
        for word in statement.words:
            for found in _TOOLKIT.finditer(word.written):
                start, end = word.start + found.start("path"), word.start + found.end("path")
                is_named = _NAMES_THE_TOOLKIT.search(statement.variable + word.written[: found.end()])
                has_nvcc = word.written.startswith("/bin/nvcc", found.end())
                is_toolkit = bool(is_named) or has_nvcc or found["parent"] in _USUAL_PARENTS
                version = tuple(map(int, found["version"].split(".")))
                mentions.append(_Mention(Word(statement, start, end, found["path"]), version, is_toolkit))
    return mentions


def _times_written(job: Job, path: str) -> int:
    """Tests, redirections and here-documents hold no words, but count here."""
    return sum(file.code.count(path) for file in job.files.values())


class _Readers:
    """Who takes the text of a word, through any variables."""

    def __init__(self, job: Job) -> None:
        self.files = job.files.values()
        self.compilers = {command.statement for command in job.commands if _compiles(command)}
        self.drivers = {command.statement for command in job.commands if _starts_a_build(job, command)}
        self.messages = {command.statement for command in job.commands if _only_prints(command)}
        compiling = (command for command in job.commands if _compiles(command))
        self.arguments = "\n".join({word.text for command in compiling for word in command.arguments})
        self._fates: dict[str | Word | None, _Fate] = {}

    def is_read(self, path: Word) -> bool:
        """Whether a build gets it, also through one of Make's functions."""
        return self._fate(path).reaches_a_build or (
            bool(path.statement.variable) and path.text in self.arguments
        )

    def alone_read(self, path: Word) -> bool:
        """Whether nothing but builds and messages gets it."""
        return self._fate(path).is_for_builds_alone

    def only_search(self, path: Word) -> bool:
        """Whether all that gets it is a search path, or flags that only the environment hands on."""
        return self._fate(path).is_only_searched

    def _fate(self, path: Word) -> _Fate:
        word = _word_at(path.statement.file, path.start)
        key = word.statement.variable if word and word.statement.kind == "assignment" else word
        if key not in self._fates:
            ends = list(self._ends(word))
            unshown = [end for end in ends if not end or end.statement not in self.messages]
            variables = (end.statement.variable if end else "" for end in unshown)
            self._fates[key] = _Fate(
                any(end and self._is_build(end) for end in ends),
                all(end and self._is_build(end) for end in unshown),
                all(_SEARCH_PATH.fullmatch(name) or _FOLDER_FLAGS.fullmatch(name) for name in variables),
            )
        return self._fates[key]

    def _is_build(self, word: Word) -> bool:
        statement = word.statement
        if statement in self.compilers:
            return not any(
                option.text == "-o" and value == word for option, value in pairwise(statement.words)
            )
        if statement in self.drivers:
            return bool(_SETTING.match(word.text))
        return bool(_READ_BY_BUILDS.fullmatch(statement.variable))

    def _ends(self, start: Word | None) -> Iterator[Word | None]:
        """The words of commands, and of variables that tools read. None stands for any other text."""
        pending, seen = [start], set()
        for word in pending:
            if not word or word.statement.kind != "assignment":
                yield word
                continue
            variable = word.statement.variable
            if _READ_BY_BUILDS.fullmatch(variable):
                yield word
            if variable not in seen:
                seen.add(variable)
                found = uses.of(self.files, variable)
                # Without a `$` it is `export NAME` or `ifdef NAME`.
                pending += [_word_at(file, offset) for file, offset in found if file.text[offset] == "$"]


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
    word = next(filter(None, (statement.word_at(offset) for statement in file.statements_at(offset))), None)
    if not word or any(not each.name and each.start <= offset < each.end for each in word.references):
        return None
    return word
