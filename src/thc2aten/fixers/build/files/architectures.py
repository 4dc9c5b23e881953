"""Finds where build files write the architectures that their compilers are given."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from thc2aten.core.model import Edit, Site
from thc2aten.fixers.build.dead_words import refused_in
from thc2aten.fixers.build.files import other_uses
from thc2aten.fixers.build.files.common import assignments, has, readers, remembered, site_at
from thc2aten.fixers.build.files.reach import adds, reach
from thc2aten.fixers.build.gpus import script_uses, targets
from thc2aten.fixers.build.gpus.lists import Entry, EntryGroup, Mender
from thc2aten.fixers.build.gpus.targets import Flag, Target
from thc2aten.project import Project
from thc2aten.project.builds import arch_variable
from thc2aten.project.builds.jobs import Job, jobs
from thc2aten.project.guards.passage import Passage
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.build import cmake, edits, settings
from thc2aten.syntax.build.limits import Budget, PastLimit
from thc2aten.syntax.build.model import UNKNOWN, BuildFile, Place, Statement, Word, split
from thc2aten.syntax.build.variables import Variables

_CMAKE_DEFINITION = re.compile(
    r"""-D ?(?P<name>CMAKE_CUDA_ARCHITECTURES|TORCH_CUDA_ARCH_LIST)(?::\w+)?="""
    r"""(?P<list>"[^"]*"|'[^']*'|[\w.+;-]+(?![\w.+;-]|\\;))"""
)
# After these, a word in brackets that matches no file vanishes or stops the script.
_STRICT_GLOBS = re.compile(r"shopt +-s .*(?:null|fail)glob|(?m:\A#!|^SHELL\b).*[zc]sh\b")
_CUBIN = re.compile(r"(?i)cubin")


def sites(job: Job, cuda: Toolkit) -> Iterator[Site]:
    """All of torch's jobs are judged together, since they may use one list in different ways."""
    yield from _all_sites(job.project, cuda).get(job, ())


@remembered
def _all_sites(project: Project, cuda: Toolkit) -> dict[Job, list[Site]]:
    """Each site goes to the first of torch's jobs that reads its file."""
    finders = [_Finder(job, cuda) for job in jobs(project) if job.is_torch]
    first = {file: finder.job for finder in reversed(finders) for file in finder.job.files.values()}
    found: dict[Job, list[Site]] = {}
    mender: Mender[Word] = Mender(cuda, lambda word: word.written)
    lists = [entries for finder in finders for entries in finder.of_compilers()]
    for finder in {tuple(finder.job.files): finder for finder in finders}.values():  # goals share their files
        lists += finder.of_statements()
    for mend in mender.mends([*lists, *_cubins_of_other_jobs(project, cuda)]):
        file = mend.place.statement.file
        company = _company(project, readers(project, file))
        site = mend.site(mend.place.start, _edits(company.files, mend.changes))
        if doubt := _doubt(project, company, mend.changes):
            site = site._replace(safe=False, message=f"{site.message}; {doubt}")
        found.setdefault(first[file], []).append(site._replace(path=file.path))
    for finder in finders:
        for word, site in finder.inside_functions():
            found.setdefault(first[word.statement.file], []).append(site)
    return found


def _cubins_of_other_jobs(project: Project, cuda: Toolkit) -> Iterator[list[Entry[Word]]]:
    """They are not mended, but a flag that they share must stay without PTX."""
    for job in jobs(project):
        if not job.is_torch and has(job, "-cubin"):
            for entries in _Finder(job, cuda).of_compilers():
                yield [replace(e, reach=Passage.BARRED) for e in entries if e.target.is_cubin]


class _Company(NamedTuple):
    """The files of all the jobs that read one file."""

    files: list[BuildFile]
    names_cubins: bool
    has_strict_globs: bool


@remembered
def _company(_: Project, reading: tuple[Job, ...]) -> _Company:
    files = list(dict.fromkeys(file for job in reading for file in job.files.values()))
    return _Company(
        files, any(file.matches(_CUBIN) for file in files), any(file.matches(_STRICT_GLOBS) for file in files)
    )


def _doubt(project: Project, company: _Company, changes: Mapping[Word, str]) -> str:
    for word, text in changes.items():
        is_value, gains_ptx = targets.is_value(word.written), targets.gains_torchs_ptx(word.written, text)
        change = other_uses.FlagChange(word, is_value, gains_ptx=gains_ptx, is_removed=not text)
        is_parsed = gains_ptx and other_uses.parse_torchs_list(project)
        if is_parsed or not other_uses.are_understood(project, change):
            return f"the build has other uses for the {'number' if is_value else 'flag'}"
        if targets.gains_ptx(word.written, text) and company.names_cubins:
            return targets.MAY_BE_FOR_A_CUBIN
        if text.count(",") > word.written.count(",") and _is_in_a_choice(word):
            return "Make would take one more comma for the end of an argument"
    if company.has_strict_globs:
        if any(text.count("[") > word.written.count("[") for word, text in changes.items()):
            return "this shell takes brackets outside quotes for a pattern"
    return ""


def _is_in_a_choice(word: Word) -> bool:
    whole = word.statement.word_at(word.start)
    return whole is not None and "$(if " in whole.written


class _Finder:
    def __init__(self, job: Job, cuda: Toolkit) -> None:
        self.job, self.cuda = job, cuda

    def of_compilers(self) -> Iterator[list[Entry[Word]]]:
        """The entries that each compiler is given."""
        for command in self.job.compilers:
            words = command.arguments
            yield [entry for flag in targets.nvcc_flags(command.texts) for entry in self._nvcc(flag, words)]
            yield self._values([w for w in words if w.text.startswith(cmake.ARCHITECTURE)], _cmake_target)
        for selected in filter(None, map(cmake.selected_architectures, self.job.commands)):
            yield self._values(selected, targets.find_cuda_target)

    def of_statements(self) -> Iterator[list[Entry[Word]]]:
        """The entries of each list that is handed to torch or to a run of CMake."""
        torchs: list[Entry[Word]] = []
        for statement in (statement for file in self.job.files.values() for statement in file.statements):
            if _sets_torchs_list(statement):
                own = self._values(_expanded(self.job.project, statement), self._torch_target)
                extends = any(r.name == arch_variable.NAME for w in statement.words for r in w.references)
                torchs = [*torchs, *own] if extends else own  # the newest of them all needs the PTX
                yield torchs
            for name, words in _given_to_cmake(statement):
                yield self._values(words, self._torch_target if name == arch_variable.NAME else _cmake_target)

    def _torch_target(self, text: str) -> Target:
        target = targets.torch_target(text)
        return target._replace(has_ptx=True) if self._appends_ptx else target

    @cached_property
    def _appends_ptx(self) -> bool:
        """Whether the build itself puts `+PTX` after a list."""
        words = (word for statement in assignments(self.job) for word in statement.words)
        if any(word.text == "+PTX" or (word.references and word.text.endswith("+PTX")) for word in words):
            return True
        return script_uses.append_ptx(self.job.project)

    def _values(self, words: Sequence[Word], read: Callable[[str], Target]) -> list[Entry[Word]]:
        found = []
        for word in words:
            target, holders = read(word.text), list(_holders(word))
            if len(holders) == 1 and tuple(targets.written_numbers(holders[0].written)) == target.numbers:
                is_listed = holders == [word] or _siblings(holders[0]).are_bare
                found.append(self._entry(target, holders[0], word, holders if is_listed else []))
            else:
                found.append(self._entry(target, word, word, [] if word.parts else [word]))
        return found

    def _nvcc(self, flag: Flag, words: Sequence[Word]) -> Iterator[Entry[Word]]:
        word, target = words[flag.position], flag.target
        holders = list(_holders(word))
        written = {number for holder in holders for number in targets.written_numbers(holder.written)}
        if holders == [word] or written != set(target.numbers) or not holders:
            yield self._entry(target, word, word, [] if word.parts else [words[i] for i in flag.own_words])
            return
        template = _template(word) or word
        distinct = list(dict.fromkeys(map(_as_written, holders)))
        for holder in distinct:
            is_listed = len(distinct) == 1 and _siblings(holder).are_bare
            own = target._replace(numbers=tuple(targets.written_numbers(holder.written)))
            yield self._entry(own, holder, template, [holder] if is_listed else [])

    def _entry(self, target: Target, word: Word, flag: Word, removal: Sequence[Word]) -> Entry[Word]:
        word, flag = _as_written(word), _as_written(flag)
        own = tuple(map(_as_written, removal))
        siblings, statement = _siblings(word), word.statement
        if not siblings.are_neighbours(own):
            own = ()
        found = min(reach(self.job, word, self.cuda), reach(self.job, flag, self.cuda))
        # Torch refuses the empty entry that a shell would leave of `A=""; A="$A;8.0"`.
        is_joined = target.spelling != "nvcc" and statement.file.language == "shell"
        if is_joined or not siblings.is_direct or statement.kind != "assignment":
            return Entry(
                target, word, flag, EntryGroup(siblings.words[0] if siblings.words else word), own, found
            )
        first = _first_values(statement.file)
        group = EntryGroup(first[statement], tuple((statement.file, block) for block in statement.blocks))
        return Entry(target, word, flag, group, own, found, first[statement] is not statement)

    def inside_functions(self) -> Iterator[tuple[Word, Site]]:
        """A target that stands inside a function or a command, whose result only the build knows."""
        for command in self.job.compilers:
            for word in (word for word in command.arguments if word.text.startswith(UNKNOWN)):
                refused = refused_in(word.written, self.cuda)
                if refused and reach(self.job, word, self.cuda) > Passage.BARRED:
                    message = f"{self.cuda} refuses the architecture sm_{refused[0]}, if this flag reaches it"
                    yield word, site_at(word, message)._replace(severity="warning")


def _expanded(project: Project, statement: Statement) -> list[Word]:
    """The words of an assignment, with every value that the file's other variables are given."""
    try:
        return _every_value(project, statement.file, statement.variable).expand(statement.words)
    except PastLimit:
        return [Word(statement, word.start, word.end, f"{UNKNOWN}{{}}") for word in statement.words]


@remembered
def _every_value(_: Project, file: BuildFile, left_out: str) -> Variables:
    values = {name: [w for setter in setters for w in setter.words] for name, setters in file.setters.items()}
    values.pop(left_out, None)
    return Variables(values, Budget())


def _cmake_target(text: str) -> Target:
    return targets.cmake_target(text.removeprefix(cmake.ARCHITECTURE))


def _sets_torchs_list(statement: Statement) -> bool:
    if statement.text.startswith(":"):  # the shell's way to give a default: `: ${NAME:=value}`
        return any(word.variable == arch_variable.NAME for word in statement.words)
    return statement.variable in (arch_variable.NAME, f"ENV{{{arch_variable.NAME}}}")


def _given_to_cmake(statement: Statement) -> Iterator[tuple[str, list[Word]]]:
    """The lists of `cmake -DNAME="60;70"`, whose first entry shares a word with the name."""
    if statement.kind == "command" and statement.file.language != "cmake":
        for given in _CMAKE_DEFINITION.finditer(statement.file.text, statement.start, statement.end):
            yield given["name"], split(statement, *given.span("list"), ())


def _as_written(word: Word) -> Word:
    """The word before its expansion, which is one for all that it expands to."""
    return Word(word.statement, word.start, word.end, word.written)


def _holders(word: Word) -> Iterator[Word]:
    """The words that spell the numbers of a flag: itself, or the values of its variables."""
    if targets.written_numbers(word.written):
        yield word
    for part in word.parts:
        yield from _holders(part)


def _template(word: Word) -> Word | None:
    """The word in which a flag's `code=` is written."""
    return word if "code=" in word.written else next(filter(None, map(_template, word.parts)), None)


def _is_bare(word: Word) -> bool:
    return targets.is_bare(word.text) or bool(word.variable)


class _Siblings:
    """The words of one list as they are written: a statement's, a default's, a loop's or an option's."""

    def __init__(self, words: Sequence[Word], is_direct: bool = False) -> None:
        self.words = [word if word.variable else _as_written(word) for word in words]
        self.is_direct = is_direct  # they are the words of their statement
        self.are_bare = all(map(_is_bare, self.words))
        self.positions = {word.place: position for position, word in enumerate(self.words)}

    def are_neighbours(self, words: Sequence[Word]) -> bool:
        """Whether an option and its value are written one after the other, so that both can go."""
        if not words or (first := self.positions.get(words[0].place)) is None:
            return False
        return all(self.positions.get(word.place) == position for position, word in enumerate(words, first))


def _siblings(word: Word) -> _Siblings:
    return _lists_in(word.statement.file, word.statement).get(word.place) or _Siblings([])


@remembered
def _lists_in(_: BuildFile, statement: Statement) -> dict[Place, _Siblings]:
    """The list that each word of a statement stands in."""
    lists = [_Siblings(words) for _, words in _given_to_cmake(statement)]
    if statement.kind == "command" and statement.file.language != "cmake":
        lists += map(_Siblings, settings.quoted_lists(statement))
    lists.append(_Siblings(statement.words, is_direct=True))
    pending = list(statement.words)
    while pending:
        word = pending.pop()
        if "$(if " in word.written:  # which holds two lists
            continue
        for reference in word.references:
            inner = [reference.fallback or ()]
            if reference.loop:
                inner.append(reference.loop[1])
            for words in inner:
                lists.append(_Siblings(words))
                pending += words
    return {place: each for each in reversed(lists) for place in each.positions}


@remembered
def _first_values(file: BuildFile) -> dict[Statement, Statement]:
    """For each assignment, the one that last gave its variable a value of its own."""
    latest: dict[str, Statement] = {}
    found = {}
    for statement in file.statements:
        if statement.kind != "assignment":
            continue
        is_for_one_target = ":" in statement.text.partition(statement.variable)[0]
        if is_for_one_target:
            found[statement] = statement
        elif adds(statement):
            found[statement] = latest.setdefault(statement.variable, statement)
        else:
            found[statement] = latest[statement.variable] = statement
    return found


def _edits(files: Sequence[BuildFile], changes: Mapping[Word, str]) -> list[Edit]:
    found = [edits.edit(word, text) for word, text in changes.items() if text]
    gone = [word for word, text in changes.items() if not text]
    if not gone:
        return found
    siblings = _siblings(gone[0])
    if siblings.is_direct:
        return found + edits.rewrite(files, dict.fromkeys(gone, ""))
    return [*found, *_cut(siblings.words, set(gone))]


def _cut(words: list[Word], gone: set[Word]) -> Iterator[Edit]:
    """Takes words out of a list that keeps others, each run with the separator on one side."""
    path = words[0].statement.file.path
    for is_gone, group in groupby(range(len(words)), key=lambda index: words[index] in gone):
        run = list(group)
        if is_gone and run[0]:
            yield Edit(words[run[0] - 1].end, words[run[-1]].end, "", path)
        elif is_gone:
            yield Edit(words[0].start, words[run[-1] + 1].start, "", path)
