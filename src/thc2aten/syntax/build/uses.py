"""Where the variables of build files are read. Text that is not understood counts too."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from thc2aten.syntax.build.model import UNKNOWN, BuildFile

_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#.*")
_NAME = re.compile(r"[\w.]\w*")
_BEFORE_ONE_NAME = re.compile(r"(?:\$(?:\(|\{[#!]?)?|\bifn?def[ \t]+)(?=[\w.])")
_BEFORE_A_LIST = re.compile(r"\b(?:export|LISTS)(?P<names>[ \t].*)")
_LISTED_NAME = re.compile(rf"(?<=[ \t]){_NAME.pattern}")
_BEFORE_A_TEST = re.compile(r"(?:\(\(|\b(?i:if|elseif|while)[ \t]*\()(?P<names>[^)\n]*)")  # or arithmetic
_TESTED_NAME = re.compile(r"(?<![\w${])\w+")
_CALLS_A_NAME = re.compile(r"\$[({](?:call|value|origin|flavor)[ \t]+")
# `eval "$command"` reads the names that its text holds, unless a `$` was kept from the shell to be joined.
_COMPUTES_NAMES = re.compile(r"""(?m)\$[({]\w*\$|\$\{!|\\\$\$|\$['"]+\$|\beval\b(?! +"?\$\{?\w+\}?"?\s*$)""")
# After these, any variable may be read where its name does not stand.
_EXPORTS_ALL = re.compile(
    r"(?m)^[ \t]*(?:set +(?:-\w*a|-o +allexport)|export[ \t]*\r?$|\.EXPORT_ALL_VARIABLES)"
)
_EXPORTS_BY_NAME = re.compile(
    r"\b(?:export|(?:declare|typeset) +-\w*x\w*)[ \t](?P<names>(?:\\\r?\n|[^\n;&|])*)"
)
_FROM_A_VALUE_ON = re.compile(r"(?s)[+?!:]{0,3}=.*")
_BOUNDARY = re.compile(r"\b")


class _Reading(NamedTuple):
    start: int  # of the `$` or the keyword
    name_start: int


class _Index:
    """The readings of one file, by the first word of the name."""

    def __init__(self, file: BuildFile) -> None:
        self.file = file
        self.text = _COMMENT_LINE.sub(lambda found: " " * len(found[0]), file.text)
        self.in_order = sorted(set(self._readings()))
        self.by_word: dict[str, list[_Reading]] = {}
        for reading in self.in_order:
            self.by_word.setdefault(first_word(self.text, reading.name_start), []).append(reading)
        self._offsets: dict[str, list[int]] = {}

    def _readings(self) -> Iterator[_Reading]:
        for opening in (_BEFORE_ONE_NAME, _CALLS_A_NAME):
            yield from (_Reading(*found.span()) for found in opening.finditer(self.text))
        for opening, name in ((_BEFORE_A_LIST, _LISTED_NAME), (_BEFORE_A_TEST, _TESTED_NAME)):
            for found in opening.finditer(self.text):
                for each in name.finditer(self.text, *found.span("names")):
                    yield _Reading(found.start(), each.start())

    def offsets(self, name: str) -> list[int]:
        if name not in self._offsets:
            readings = self.by_word.get(first_word(name), ())
            starts = (each.start for each in readings if self._reads(each, name))
            self._offsets[name] = list(dict.fromkeys(starts))
        return self._offsets[name]

    def _reads(self, reading: _Reading, name: str) -> bool:
        if not self.text.startswith(name, reading.name_start):
            return False
        if not _BOUNDARY.match(self.text, reading.name_start + len(name)):
            return False
        around = self.file.statements_at(reading.start)
        return not any(s.variable == name and s.kind == "assignment" for s in around)


def _index(file: BuildFile) -> _Index:
    return file.remember("readings", lambda: _Index(file))


def first_word(text: str, start: int = 0) -> str:
    """Make's names may hold any sign, so a name is looked up by the word that it starts with."""
    found = _NAME.match(text, start)
    return found[0] if found else ""


def of(files: Iterable[BuildFile], name: str) -> list[tuple[BuildFile, int]]:
    """Where a variable is read, other than to add to itself."""
    return [(file, offset) for file in files for offset in _index(file).offsets(name)]


def words_read_in(file: BuildFile, start: int, end: int) -> set[str]:
    """The first word of each name that is read within a span."""
    index = _index(file)
    first, last = (bisect_left(index.in_order, (offset, 0)) for offset in (start, end))
    return {first_word(index.text, reading.name_start) for reading in index.in_order[first:last]}


def may_be_missed(files: Iterable[BuildFile]) -> bool:
    """Whether a variable may be read where its name does not stand, as in `$(ARCH_$(GPU))`."""
    return any(file.matches(_COMPUTES_NAMES) for file in files)


def exports_all(file: BuildFile) -> bool:
    return file.matches(_EXPORTS_ALL)


def exports_any(file: BuildFile) -> bool:
    return exports_all(file) or bool(_exported(file))


def is_exported(files: Iterable[BuildFile], name: str) -> bool:
    """Whether some file may put a variable into the environment."""
    return any(exports_all(file) or not _exported(file).isdisjoint((name, UNKNOWN)) for file in files)


def _exported(file: BuildFile) -> set[str]:
    """The names that a file exports, with UNKNOWN for one that is computed."""

    def find() -> set[str]:
        names = {statement.variable for statement in file.statements if statement.is_exported}
        for listed in _EXPORTS_BY_NAME.finditer(file.code):
            words = _FROM_A_VALUE_ON.sub("", listed["names"]).split()
            names.update(UNKNOWN if "$" in word else word for word in words)
        return names

    return file.remember("exported", find)
