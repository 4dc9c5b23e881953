"""Whether a Makefile, CMake file or shell script uses a word only with another toolkit."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import pairwise

from thc2aten.fixers.build.files.common import remembered
from thc2aten.project.builds.jobs import Job
from thc2aten.project.guards import passage, toolkit_numbers
from thc2aten.project.guards.passage import Passage
from thc2aten.project.guards.toolkit_numbers import release_in
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.build.model import BuildFile, Statement, Word

_TOKEN = re.compile(r"&&|\|\||[<>=!]=?|[\w.*?-]+|\|")
_NUMBER = re.compile(r"\d[\d.]*\*?")
_OR = ("OR", "||", "-o")
_AND = ("AND", "&&", "-a")
_SIGNS = {
    "<": ("-lt", "LESS", "VERSION_LESS"),
    "<=": ("-le", "LESS_EQUAL", "VERSION_LESS_EQUAL"),
    "==": ("=", "-eq", "EQUAL", "VERSION_EQUAL", "STREQUAL"),
    "!=": ("-ne",),
    ">=": ("-ge", "GREATER_EQUAL", "VERSION_GREATER_EQUAL"),
    ">": ("-gt", "GREATER", "VERSION_GREATER"),
}
_SIGN_OF = {spelling: sign for sign, spellings in _SIGNS.items() for spelling in (sign, *spellings)}
# What names suggest only ever withholds a fix.
_TOOLKIT_VERSION = re.compile(
    r"(?i)(?:cuda|nvcc|toolkit|ctk)\w*(?:ver|major|release)|nvcc\S* +(?:--version|-V|--help)|version\.cuda"
)
_OLD_TOOLKIT = re.compile(r"(?i)cu(?:da)?_?\d|legacy|(?<![a-z])old|(?:sm|compute)_\d")

_Tests = tuple[tuple[str, bool], ...]


def reach(job: Job, word: Word, cuda: Toolkit) -> Passage:
    """Whether the toolkit is given a word, going by where it stands and where its variable is read."""
    return _build_of(job, cuda).reach(word.statement)


@remembered
def _build_of(job: Job, cuda: Toolkit) -> "_Build":
    files = tuple(job.files.values())  # the goals of a Makefile have the same
    return job.project.remember(("reach", files, cuda), lambda: _Build(list(files), cuda))


class _Build:
    def __init__(self, files: list[BuildFile], cuda: Toolkit) -> None:
        self.files, self.cuda = files, cuda
        self.assignments: dict[str, list[Statement]] = {}
        self.readers: dict[str, list[Statement]] = {}
        for statement in (statement for file in files for statement in file.statements):
            if statement.variable:
                self.assignments.setdefault(statement.variable, []).append(statement)
            for name in set(_names_read(statement.words)) - {statement.variable}:
                self.readers.setdefault(name, []).append(statement)
        self._walk = Walk()
        self._toolkit_overrides: dict[str, dict[_Tests, int]] = {}
        self._found: dict[Statement, Passage] = {}
        self._answers: dict[tuple[str, bool], Passage] = {}

    def reach(self, statement: Statement) -> Passage:
        if statement not in self._found:
            self._found[statement] = self._on_the_way(statement)
        found = self._found[statement]
        return min(found, Passage.UNSURE) if self._provides_for_toolkit else found

    def _on_the_way(self, statement: Statement) -> Passage:
        found = min((self._passes(*test) for test in _tests(statement)), default=Passage.TAKEN)
        name = statement.variable
        if not name:
            return found
        if self._is_overridden(statement):
            found = min(found, Passage.UNSURE)
        return min(found, self._walk.ask(name, lambda: self._of_readers(name), Passage.UNSURE))

    def _of_readers(self, name: str) -> Passage:
        best = Passage.BARRED if name in self.readers else Passage.TAKEN
        for reader in self.readers.get(name, ()):
            best = max(best, self._on_the_way(reader))
            if best is Passage.TAKEN:
                break
        return best

    def _is_overridden(self, statement: Statement) -> bool:
        """Whether a later assignment gives its variable another value, with certain toolkits."""
        name = statement.variable
        if statement.start >= self._last_overrides.get((statement.file, name), -1):
            return False
        if name not in self._toolkit_overrides:
            self._toolkit_overrides[name] = self._overrides_by_toolkit(name)
        return statement.start < self._toolkit_overrides[name].get(tuple(_tests(statement)), -1)

    @cached_property
    def _last_overrides(self) -> dict[tuple[BuildFile, str], int]:
        """Where each variable is last given a new value under some test."""
        found = {}
        for name, statements in self.assignments.items():
            for statement in statements:
                if _tests(statement) and not adds(statement):
                    found[statement.file, name] = statement.start
        return found

    def _overrides_by_toolkit(self, name: str) -> dict[_Tests, int]:
        """Within each branch, where a further test of the toolkit last gives a variable a new value."""
        found: dict[_Tests, int] = {}
        for statement in self.assignments[name]:
            if adds(statement):
                continue
            tests = tuple(_tests(statement))
            about_toolkit = (depth for depth, (test, _) in enumerate(tests) if self._is_about_toolkit(test))
            for depth in range(max(about_toolkit, default=-1) + 1):
                found[tests[:depth]] = max(statement.start, found.get(tests[:depth], -1))
        return found

    def _is_about_toolkit(self, test: str) -> bool:
        return min(self._passes(test, True), self._passes(test, False)) < Passage.TAKEN

    @cached_property
    def _provides_for_toolkit(self) -> bool:
        """Whether the build knows of this toolkit, and so may well keep its dead entries away from it."""
        if any(file.has(question) for file in self.files for question in toolkit_numbers.ASKS_THE_COMPILER):
            return True
        tests = {test for file in self.files for s in file.statements for test, _ in _tests(s)}
        for tokens in map(_TOKEN.findall, tests):
            for sign, number in pairwise(tokens):
                if sign in _SIGN_OF and _NUMBER.fullmatch(number) and (release := release_in(number)):
                    if self._names_version(tokens) and toolkit_numbers.provides_for(
                        self.cuda, _SIGN_OF[sign], release
                    ):
                        return True
        return False

    def _passes(self, test: str, answer: bool) -> Passage:
        if (test, answer) not in self._answers:
            self._answers[test, answer] = self._evaluate(test, answer)
        return self._answers[test, answer]

    def _evaluate(self, test: str, answer: bool) -> Passage:
        tokens = _TOKEN.findall(test)
        if tokens[:1] in (["ifeq"], ["ifneq"]):
            return self._compared(_as_comparison(tokens[1:]), answer == (tokens[0] == "ifeq"), test)
        for joiners in (_OR, _AND):
            if _is_flat(test, tokens) and len(parts := _split(tokens, joiners)) > 1:
                passing = [partial(self._passes, " ".join(part)) for part in parts]
                return passage.joined(passing, answer, is_and=joiners is _AND)
        if tokens[:1] in (["NOT"], ["!"]):
            return self._compared(tokens[1:], not answer, test)
        return self._compared(tokens[1:] if tokens[:1] == ["test"] else tokens, answer, test)

    def _compared(self, tokens: list[str], answer: bool, test: str) -> Passage:
        """Only `VARIABLE SIGN NUMBER` is evaluated."""
        is_version = self._names_version(tokens) or bool(_TOOLKIT_VERSION.search(test))
        if is_version and len(tokens) == 3 and tokens[1] in _SIGN_OF and "minor" not in tokens[0].lower():
            if _NUMBER.fullmatch(tokens[2]) and (release := release_in(tokens[2])):
                return passage.of_answer(
                    toolkit_numbers.compare(self.cuda, _SIGN_OF[tokens[1]], release), answer
                )
        numbers = filter(_NUMBER.fullmatch, _TOKEN.findall(test))
        if is_version or _OLD_TOOLKIT.search(test) or any(map(toolkit_numbers.may_choose, numbers)):
            return Passage.UNSURE
        return Passage.TAKEN

    def _names_version(self, tokens: Iterable[str]) -> bool:
        """Whether a token, or a variable that it comes from, may hold the toolkit's version."""
        return any(token in self._version_holders or _TOOLKIT_VERSION.search(token) for token in tokens)

    @cached_property
    def _version_holders(self) -> set[str]:
        pending: list[str] = []
        takers: dict[str, list[str]] = {}
        for name, statements in self.assignments.items():
            for statement in statements:
                texts = [name, statement.text, *(test for test, _ in _tests(statement))]
                if any(map(_TOOLKIT_VERSION.search, texts)):
                    pending.append(name)
                for token in _TOKEN.findall(statement.text):
                    takers.setdefault(token, []).append(name)
        found = set()
        while pending:
            found.add(name := pending.pop())
            pending += takers.pop(name, ())
        return found


def adds(statement: Statement) -> bool:
    """Whether an assignment keeps what its variable held."""
    return statement.operator == "+=" or any(word.variable == statement.variable for word in statement.words)


def _tests(statement: Statement) -> list[tuple[str, bool]]:
    return [test for block in statement.blocks for test in block.tests]


def _names_read(words: Iterable[Word]) -> Iterator[str]:
    for reference in (reference for word in words for reference in word.references):
        yield reference.name
        yield from _names_read(reference.fallback or ())
        if reference.loop:
            yield from _names_read(reference.loop[1])


def _is_flat(test: str, tokens: list[str]) -> bool:
    """Whether its brackets, if it has any, change nothing."""
    if "(" not in test.replace("((", "").replace("$(", ""):
        return True
    words = set(tokens)
    return words.isdisjoint(("NOT", "!")) and (words.isdisjoint(_OR) or words.isdisjoint(_AND))


def _split(tokens: list[str], joiners: tuple[str, ...]) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token in joiners:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _as_comparison(operands: list[str]) -> list[str]:
    """Make's `ifeq ($(V),11)` or `ifeq ($(shell expr $(V) \\>= 11),1)`, as `V == 11` or `V >= 11`."""
    match operands:
        case [variable, number]:
            return [variable, "==", number]
        case ["shell", "expr", variable, sign, number, "1"] | [
            "shell",
            "test",
            variable,
            sign,
            number,
            "echo",
            "?",
            "0",
        ]:
            return [variable, sign, number]
    return operands
