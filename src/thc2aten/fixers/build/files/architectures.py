"""Finds where build files write the architectures that their compilers are given."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from thc2aten.core.model import Edit, Site
from thc2aten.fixers.build.dead_words import refused_in
from thc2aten.fixers.build.files import other_uses
from thc2aten.fixers.build.files.common import assignments, compilers, site_at
from thc2aten.fixers.build.files.reach import adds, reach
from thc2aten.fixers.build.gpus import script_uses, targets
from thc2aten.fixers.build.gpus.lists import Entry, Listing, Mender
from thc2aten.fixers.build.gpus.targets import Flag, Target
from thc2aten.fixers.build.toolkit_tests import Reach
from thc2aten.project import Project
from thc2aten.project.builds import arch_variable
from thc2aten.project.builds.jobs import Job, jobs
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.build import cmake, edits
from thc2aten.syntax.build.model import UNKNOWN, BuildFile, Statement, Variables, Word, split

_CMAKE_DEFINITION = re.compile(
    r"""-D ?(?P<name>CMAKE_CUDA_ARCHITECTURES|TORCH_CUDA_ARCH_LIST)(?::\w+)?="""
    r"""(?P<list>"[^"]*"|'[^']*'|[\w.+;-]+(?![\w.+;-]|\\;))"""
)
# After these, a word in brackets that matches no file vanishes or stops the script.
_STRICT_GLOBS = re.compile(r"shopt +-s .*(?:null|fail)glob|(?m:\A#!|^SHELL\b).*[zc]sh\b")


def sites(job: Job, cuda: Toolkit) -> Iterator[Site]:
    """All of torch's jobs are judged together, since they may use one list in different ways."""
    found = job.project.remember(("architectures", cuda), lambda: _all_sites(job, cuda))
    for path in job.files:
        yield from found.get(job.files[path], ())


def _all_sites(any_job: Job, cuda: Toolkit) -> dict[BuildFile, list[Site]]:
    finders = [_Finder(job, cuda) for job in jobs(any_job.project) if job.is_torch]
    files = list({file: None for finder in finders for file in finder.job.files.values()})
    found: dict[BuildFile, list[Site]] = {}
    mender: Mender[Word] = Mender(cuda, lambda word: word.written)
    lists = [entries for finder in finders for entries in finder.lists()]
    for mend in mender.mends([*lists, *_cubins_of_other_jobs(any_job, cuda)]):
        file = mend.place.statement.file
        site = mend.site(mend.place.start, _edits(files, mend.changes))
        if doubt := _doubt(any_job.project, file, mend.changes):
            site = site._replace(safe=False, message=f"{site.message}; {doubt}")
        found.setdefault(file, []).append(site._replace(path=file.path))
    for finder in finders:
        for word, site in finder.inside_functions():
            found.setdefault(word.statement.file, []).append(site)
    return found


def _cubins_of_other_jobs(any_job: Job, cuda: Toolkit) -> Iterator[list[Entry[Word]]]:
    """They are not mended, but a flag that they share must stay without PTX."""
    for job in jobs(any_job.project):
        if not job.is_torch and any("-cubin" in file.text for file in job.files.values()):
            for entries in _Finder(job, cuda).lists():
                yield [replace(e, reach=Reach.OTHER_TOOLKIT) for e in entries if e.target.is_cubin]


def _doubt(project: Project, file: BuildFile, changes: Mapping[Word, str]) -> str:
    files = {other for job in jobs(project) if file.path in job.files for other in job.files.values()}
    for word, text in changes.items():
        is_value, gains_ptx = targets.is_value(word.written), targets.gains_torchs_ptx(word.written, text)
        change = other_uses.Change(word, is_value, gains_ptx=gains_ptx, is_removed=not text)
        is_parsed = gains_ptx and other_uses.parse_torchs_list(project)
        if is_parsed or not other_uses.are_understood(project, change):
            return f"the build has other uses for the {'number' if is_value else 'flag'}"
        if targets.gains_ptx(word.written, text) and any("cubin" in other.text.lower() for other in files):
            return targets.MAY_BE_FOR_A_CUBIN
        if text.count(",") > word.written.count(",") and _is_in_a_choice(word):
            return "Make would take one more comma for the end of an argument"
    if any(text.count("[") > word.written.count("[") for word, text in changes.items()):
        if any(_STRICT_GLOBS.search(other.text) for other in files):
            return "this shell takes brackets outside quotes for a pattern"
    return ""


def _is_in_a_choice(word: Word) -> bool:
    return any(w.start <= word.start < w.end and "$(if " in w.written for w in word.statement.words)


class _Finder:
    def __init__(self, job: Job, cuda: Toolkit) -> None:
        self.job, self.cuda = job, cuda

    def lists(self) -> Iterator[list[Entry[Word]]]:
        for command in compilers(self.job):
            words = command.arguments
            yield [entry for flag in targets.nvcc_flags(command.texts) for entry in self._nvcc(flag, words)]
            yield self._values([w for w in words if w.text.startswith(cmake.ARCHITECTURE)], _cmake_target)
        torchs: list[Entry[Word]] = []
        for statement in (statement for file in self.job.files.values() for statement in file.statements):
            if _sets_torchs_list(statement):
                own = self._values(self._expanded(statement), self._torch_target)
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

    def _expanded(self, statement: Statement) -> list[Word]:
        """The words of an assignment, with every value that the file's other variables are given."""
        values: dict[str, list[Word]] = {}
        for other in statement.file.statements:
            if other.variable and other.variable != statement.variable:
                values.setdefault(other.variable, []).extend(other.words)
        return Variables(values).expand(statement.words)

    def _values(self, words: Sequence[Word], read: Callable[[str], Target]) -> list[Entry[Word]]:
        found = []
        for word in words:
            target, holders = read(word.text), list(_holders(word))
            if len(holders) == 1 and tuple(targets.written_numbers(holders[0].written)) == target.numbers:
                is_listed = holders == [word] or all(map(_is_bare, _siblings(holders[0])))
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
            is_listed = len(distinct) == 1 and all(map(_is_bare, _siblings(holder)))
            own = target._replace(numbers=tuple(targets.written_numbers(holder.written)))
            yield self._entry(own, holder, template, [holder] if is_listed else [])

    def _entry(self, target: Target, word: Word, flag: Word, removal: Sequence[Word]) -> Entry[Word]:
        word, flag = _as_written(word), _as_written(flag)
        own = tuple(map(_as_written, removal))
        siblings, statement = _siblings(word), word.statement
        if not _are_neighbours(own, siblings):
            own = ()
        found = min(reach(self.job, word, self.cuda), reach(self.job, flag, self.cuda))
        # Torch refuses the empty entry that a shell would leave of `A=""; A="$A;8.0"`.
        is_joined = target.spelling != "nvcc" and statement.file.language == "shell"
        if is_joined or not _is_direct(word) or statement.kind != "assignment":
            return Entry(target, word, flag, Listing(siblings[0] if siblings else word), own, found)
        first = self.job.project.remember(
            ("first values", statement.file), lambda: _first_values(statement.file)
        )
        listing = Listing(first[statement], statement.blocks)
        return Entry(target, word, flag, listing, own, found, first[statement] is not statement)

    def inside_functions(self) -> Iterator[tuple[Word, Site]]:
        """A target that stands inside a function or a command, whose result only the build knows."""
        for command in compilers(self.job):
            for word in (word for word in command.arguments if word.text.startswith(UNKNOWN)):
                refused = refused_in(word.written, self.cuda)
                if refused and reach(self.job, word, self.cuda) > Reach.OTHER_TOOLKIT:
                    message = f"{self.cuda} refuses the architecture sm_{refused[0]}, if this flag reaches it"
                    yield word, site_at(word, message)._replace(severity="warning")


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
    """The same for all that one written word expands to."""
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


def _siblings(word: Word) -> list[Word]:
    """The words of the list in which one is written: a statement's, a default's or a loop's."""
    pending: list[Sequence[Word]] = [word.statement.words]
    pending += (words for _, words in _given_to_cmake(word.statement))
    while pending:
        words = pending.pop()
        for other in words:
            if other.place == word.place:
                return [_as_written(each) if not each.variable else each for each in words]
            if (
                other.start <= word.start < other.end and "$(if " not in other.written
            ):  # which holds two lists
                pending += (reference.fallback or () for reference in other.references)
                pending += (reference.loop[1] for reference in other.references if reference.loop)
    return []


def _are_neighbours(words: Sequence[Word], siblings: list[Word]) -> bool:
    """Whether an option and its value are written one after the other, so that both can go."""
    places = [sibling.place for sibling in siblings]
    if not words or words[0].place not in places:
        return False
    first = places.index(words[0].place)
    return places[first : first + len(words)] == [word.place for word in words]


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
    if _is_direct(gone[0]):
        return found + edits.rewrite(files, dict.fromkeys(gone, ""))
    return [*found, *_cut(_siblings(gone[0]), gone)]


def _is_direct(word: Word) -> bool:
    """Whether it is a word of its statement, and not one inside a default, a function or an option."""
    if any(other.place == word.place for _, words in _given_to_cmake(word.statement) for other in words):
        return False
    return any(other.place == word.place for other in word.statement.words)


def _cut(words: list[Word], gone: list[Word]) -> Iterator[Edit]:
    """Takes words out of a list that keeps others, each run with the separator on one side."""
    path = words[0].statement.file.path
    for is_gone, group in groupby(range(len(words)), key=lambda index: words[index] in gone):
        run = list(group)
        if is_gone and run[0]:
            yield Edit(words[run[0] - 1].end, words[run[-1]].end, "", path)
        elif is_gone:
            yield Edit(words[0].start, words[run[-1] + 1].start, "", path)
