"""Whether every use that build files make of a flag is understood to lead to a compiler or a message."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from glob import escape
from os.path import splitext
from typing import NamedTuple, TypeVar

from thc2aten.fixers.build.files import dead_flags
from thc2aten.fixers.build.files.common import readers, remembered
from thc2aten.fixers.build.gpus import script_uses
from thc2aten.project import Project
from thc2aten.project.builds import arch_variable
from thc2aten.project.builds.jobs import Job, compiled, jobs, python_script
from thc2aten.syntax import layout
from thc2aten.syntax.build import cmake, settings, uses
from thc2aten.syntax.build.model import Command, Reference, Statement, Word

_TAKES_A_VALUE = re.compile(
    r"(?:-arch|-code|--gpu-architecture|--gpu-code|-gencode|CUDA_ARCHITECTURES|(?:CXX|CUDA)_STANDARD)\Z"
)
_IN_A_FLAG = re.compile(r"(?:arch|architecture|code)=|(?:\+\+|cxx_std_|ABI=)\Z")
_AROUND_A_VALUE = re.compile(r"(?:sm_|compute_)?(?:\+PTX|-real|-virtual)?")
_SETTING = re.compile(r"""\A(?:-D)?(?!arch=|code=)\w+(?::\w+)?=["']?""")
_SHOWS = re.compile(
    r"(?is)[@\s]*(?:(?:echo|printf)\s(?!.*(?:\||>(?!&)))|message\s*\(|\$\((?:info|warning|error)\s)"
)
_NUMBER = re.compile(r"(?<![A-Za-z\d])\d")
_HANDS_ON = re.compile(r"\$[({](?:filter-out|addprefix) [^,]*, *\Z")
_CMAKE_OPTIONS = re.compile(r"(?:add|target)_(?:(?:compile|link)_\w+|definitions)|set_property")
_CMAKE_PROPERTIES = re.compile(r"set_\w+_properties")
_CMAKE_KEEPS = re.compile(
    r"(?i)(?:mark_as_advanced|unset|separate_arguments|get_target_property|list\s*\(\s*REMOVE_(?:ITEM|DUP))"
)
_CMAKE_REPLACES = re.compile(r'(?i)string\s*\(\s*REPLACE\s+"([ ;]|[-/][OWgM]\w*)"\s+"[^"]*"\s+(\w+)\s')
_BUILD_TOOLS = ("make", "gmake", "cmake", "cmake3", "configure", "meson", "ninja")
_OF_BUILT_IN_RULES = ("CXX", "CXXFLAGS", "CPPFLAGS")
_WORD = re.compile(r"\w+")

_T = TypeVar("_T")


class _Holder(NamedTuple):
    name: str
    is_value: bool  # such as the 61 or the 14 of a flag


class FlagChange(NamedTuple):
    word: Word
    is_value: bool = False
    is_for_torch: bool = False  # no other build may see it, as with a standard
    gains_ptx: bool = False  # as an entry of torch's list, which no flag can then be made of
    is_removed: bool = False


class _UnknownUse(Exception):
    pass


def are_understood(project: Project, change: FlagChange) -> bool:
    """Whether the uses of the variable that holds a word, and of all that it is handed on to, are."""
    statement = change.word.statement
    earlier = bisect_right(statement.words, change.word.start, key=lambda word: word.end)
    follows_its_option = earlier > 0 and _TAKES_A_VALUE.match(statement.words[earlier - 1].text)
    is_value = change.is_value and not follows_its_option
    names = [*_loops_over(change.word)] or [statement.variable or _given_as(project, change.word)]
    is_emptied = change.is_removed and all(
        w.place == change.word.place or w.variable for w in statement.words
    )
    holders = [_Holder(name, is_value) for name in names if name]
    return _can_follow(project, holders, change._replace(is_removed=is_emptied))


@remembered
def parse_torchs_list(project: Project) -> bool:
    """Whether a build file or a script that knows nothing of `+PTX` takes TORCH_CUDA_ARCH_LIST apart."""
    name = arch_variable.NAME
    for file in {file for job in jobs(project) for file in job.files.values()}:
        if file.has(name) and not file.has("PTX"):
            reading = (w for s in file.statements for w in s.words if name in w.written)
            sets_it = file.has(f"{name}:=") or name in file.setters
            if (word := next(reading, None)) and not sets_it:
                if not _can_follow(project, [_Holder(name, is_value=True)], FlagChange(word, gains_ptx=True)):
                    return True
    return script_uses.parse_torchs_list(project)


def _can_follow(project: Project, holders: list[_Holder], change: FlagChange) -> bool:
    if not holders:
        return True
    build = _build_of(project, readers(project, change.word.statement.file))
    return all(build.can_follow(holder, change) for holder in holders)


@remembered
def _build_of(project: Project, reading: tuple[Job, ...]) -> "_Build":
    return _Build(project, reading)


def _given_as(project: Project, word: Word) -> str:
    """The variable that a build tool's command line puts a word in."""
    name = settings.name_around(word)
    if name and word.statement in _build_of(project, readers(project, word.statement.file)).build_steps:
        return name
    return ""


def _loops_over(value: Word) -> Iterator[str]:
    """The variable of a `$(foreach)` in whose own list the value is written."""
    whole = value.statement.word_at(value.start)
    if not whole:
        return
    for reference in whole.references:
        if reference.loop and any(word.place == value.place for word in reference.loop[1]):
            yield reference.loop[0]


def _by_word(texts: Iterable[tuple[str, _T]]) -> dict[str, list[_T]]:
    found: dict[str, list[_T]] = {}
    for text, owner in texts:
        for word in set(_WORD.findall(text)):
            found.setdefault(word, []).append(owner)
    return found


class _Build:
    """All the jobs that read one file."""

    def __init__(self, project: Project, reading: Sequence[Job]) -> None:
        self.project, self.jobs = project, reading
        self._followed: dict[tuple[bool, bool, bool], dict[_Holder, bool]] = {}
        self.files = list({other: None for job in self.jobs for other in job.files.values()})
        self.statements = [statement for other in self.files for statement in other.statements]
        tests = {test for s in self.statements for block in s.blocks for test, _ in block.tests}
        self.numeric_tests = _by_word((test, test) for test in tests if _NUMBER.search(test))
        self.mentions = _by_word((statement.text, statement) for statement in self.statements)
        self.compiling = {command.statement for job in self.jobs for command in job.compilers}
        with_torch = {job.path for job in self.jobs if job.is_torch}
        self.for_others = {
            command.statement for job in self.jobs if job.path not in with_torch for command in job.compilers
        } - {command.statement for job in self.jobs if job.is_torch for command in job.compilers}
        steps = [(job, c) for job in self.jobs for c in job.commands if c.program in _BUILD_TOOLS]
        self.build_steps = {command.statement for _, command in steps}
        self.unfollowed = {command.statement for job, command in steps if _is_unfollowed(job, command)}
        self.unfollowed |= {
            c.statement for job in self.jobs for c in job.commands if _builds_another_package(job, c)
        }

    def can_follow(self, start: _Holder, change: FlagChange) -> bool:
        known = self._followed.setdefault((change.is_for_torch, change.gains_ptx, change.is_removed), {})
        givers: dict[_Holder, _Holder | None] = {start: None}
        pending = [start]
        for holder in pending:
            if known.get(holder):
                continue
            receivers = None if holder in known else self._all_receivers(holder, change)
            if receivers is None:
                failed: _Holder | None = holder
                while failed:  # and so do all that led to it
                    known[failed] = False
                    failed = givers[failed]
                return False
            for receiver in receivers:
                if receiver.name and receiver not in givers:
                    givers[receiver] = holder
                    pending.append(receiver)
        known.update(dict.fromkeys(pending, True))
        return True

    def _all_receivers(self, holder: _Holder, change: FlagChange) -> list[_Holder] | None:
        """The variables that take a variable's value. None if it has a use that is not understood."""
        try:
            return list(self._receivers(holder, change))
        except _UnknownUse:
            return None

    def _receivers(self, holder: _Holder, change: FlagChange) -> Iterator[_Holder]:
        name = re.escape(holder.name)
        key = next(iter(_WORD.findall(holder.name)), "")
        if not key or any(
            re.search(rf"(?<![\w-]){name}\b", test) for test in self.numeric_tests.get(key, ())
        ):
            raise _UnknownUse
        if change.is_for_torch and self._is_read_unseen(holder.name):
            raise _UnknownUse
        reading = re.compile(rf"\$(?:ENV)?[({{]?[#!]?{name}\b")
        for statement in self.mentions.get(key, ()):
            if holder.name not in statement.text or _is_shown(statement):
                continue
            plain = list(_plain_readings(statement.words, statement.variable, holder.name))
            starts = {each.reference.start for each in plain}
            for word in (*statement.words, *statement.prerequisites):
                if word.written == holder.name and _takes_names(statement):
                    raise _UnknownUse
                for found in reading.finditer(statement.file.text, word.start, word.end):
                    if found.start() not in starts:
                        yield self._from_function(statement, found, holder)
            for each in plain:
                yield self._receiver(each, holder, change)

    def _from_function(self, statement: Statement, reading: re.Match[str], holder: _Holder) -> _Holder:
        text = statement.file.text
        if reading[0].startswith("$ENV") and statement.variable == holder.name:
            return holder
        is_whole = text.startswith(("))", "}}", "})"), reading.end())
        if is_whole and not holder.is_value and _HANDS_ON.search(text, statement.start, reading.start()):
            if statement.variable or statement in self.compiling:
                return holder._replace(name=statement.variable)
        raise _UnknownUse

    def _receiver(self, reading: "_Reading", holder: _Holder, change: FlagChange) -> _Holder:
        word, reference, previous, receiver = reading
        statement, text = word.statement, word.statement.file.text
        before, after = text[word.start : reference.start], text[reference.end : word.end]
        if statement in self.build_steps and (given_as := settings.name_around(word)):
            if change.is_for_torch and statement in self.unfollowed:
                raise _UnknownUse
            receiver, before, after = given_as, _SETTING.sub("", before), after.rstrip("\"'")
            if not before and not after:
                return holder._replace(name=receiver)
        if statement.words and statement.words[0].text.lower() == cmake.SELECTS_ARCHITECTURES:
            return _Holder("", is_value=False)
        if holder.is_value:
            is_in_a_flag = _IN_A_FLAG.search(before) or _TAKES_A_VALUE.match(previous)
            if not is_in_a_flag and receiver and _AROUND_A_VALUE.fullmatch(before + after):
                return holder._replace(name=receiver)
            if change.gains_ptx or not is_in_a_flag:
                raise _UnknownUse
        if receiver:
            return _Holder(receiver, is_value=False)
        if statement.file.language == "cmake":
            command = statement.words[0].text.lower()
            keeps_its_place = not change.is_removed or text.count('"', statement.start, word.start) % 2
            if _CMAKE_OPTIONS.fullmatch(command) or (
                _CMAKE_PROPERTIES.fullmatch(command) and keeps_its_place
            ):
                return _Holder("", is_value=False)
            if (replaces := _CMAKE_REPLACES.match(statement.text)) and keeps_its_place:
                return holder._replace(name=replaces[2])
        if not self._compiles(statement, change):
            raise _UnknownUse
        return _Holder("", is_value=False)

    def _compiles(self, statement: Statement, change: FlagChange) -> bool:
        if change.is_for_torch:
            return statement in self.compiling and statement not in self.for_others
        is_nvcc = statement.kind == "command" and any("nvcc" in w.text.lower() for w in statement.words[:2])
        return is_nvcc or statement in self.compiling

    def _is_read_unseen(self, name: str) -> bool:
        """Through the environment, by a project that CMake fetches, or by a built-in rule of Make."""
        if name.startswith("CMAKE_"):
            return self._fetches_a_project
        if self.unfollowed and uses.is_exported(self.files, name):
            return True
        return name in _OF_BUILT_IN_RULES and self._leaves_a_source_to_make

    @cached_property
    def _fetches_a_project(self) -> bool:
        return any(s.text.lower().startswith("fetchcontent_make") for s in self.statements)

    @cached_property
    def _leaves_a_source_to_make(self) -> bool:
        """Whether a Makefile names a source, or its product, that no recipe is seen to compile."""
        seen = {path for job in self.jobs for c in job.commands for path in compiled(self.project, c)}
        sources = (path for path in self.project.files("c++") if path.suffix in (".cpp", ".cc"))
        unseen = {path.with_suffix("") for path in sources if path not in seen}
        for statement in self.statements:
            if statement.file.language == "make" and not statement.rule:
                folder = statement.file.path.parent
                for word in (*dead_flags.pieces(statement), *statement.prerequisites):
                    stem = splitext(word.text)[0]
                    if folder / stem in unseen:
                        return True
                    if "*" in stem and any(path.match(f"{escape(str(folder))}/{stem}") for path in unseen):
                        return True
        return False


def _is_unfollowed(job: Job, command: Command) -> bool:
    called = job.called(command)
    return command.program == "configure" or (called is not None and called.path not in job.files)


def _builds_another_package(job: Job, command: Command) -> bool:
    """Setuptools takes its flags from the environment too."""
    script = python_script(command)
    return script is not None and script.name == "setup.py" and script not in job.scripts


def _is_shown(statement: Statement) -> bool:
    text = statement.file.text
    is_piped = text[statement.end : layout.line_end(text, statement.end).start].lstrip().startswith("|")
    return bool(_SHOWS.match(statement.text)) and not is_piped


def _takes_names(statement: Statement) -> bool:
    """Whether it is a command of CMake that may do anything with a variable that it is given by name."""
    if statement.file.language != "cmake" or statement.variable:
        return False
    return not _CMAKE_KEEPS.match(statement.text) and not _CMAKE_REPLACES.match(statement.text)


class _Reading(NamedTuple):
    word: Word
    reference: Reference
    previous: str  # the word before
    receiver: str  # the variable that is given the word


def _plain_readings(words: Sequence[Word], receiver: str, name: str) -> Iterator[_Reading]:
    """The readings of a variable that take its value as it is."""
    for index, word in enumerate(words):
        for reference in word.references:
            yield from _plain_readings(reference.fallback or (), receiver, name)
            if reference.loop:
                yield from _plain_readings(reference.loop[1], reference.loop[0], name)
            if reference.name == name:
                yield _Reading(word, reference, words[index - 1].text if index else "", receiver)
