"""The variables that a command line sets: `make NAME=value`, `cmake -DNAME="a b"`."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from thc2aten.syntax.build.model import Command, Statement, Word, split

_SETTING = re.compile(r"(?:-D)?(\w+)(?::\w+)?=")
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'""", re.DOTALL)
_ONE_REFERENCE = re.compile(r"\$+\w+|\$+[({].*[)}]", re.DOTALL)


class CommandLine(NamedTuple):
    given: dict[str, list[Word]]
    others: list[Word]  # the arguments that are no part of a setting


class _Setting(NamedTuple):
    """As it is written. The readers split a quoted value at its blanks, so `word` only starts it."""

    word: Word
    name: str
    value_start: int
    end: int

    def holds(self, word: Word) -> bool:
        return word.statement is self.word.statement and self.word.start <= word.start < self.end

    def first_words(self) -> list[Word]:
        return split(self.word.statement, self.value_start, self.word.end, self.word.references)


def of(command: Command) -> CommandLine:
    line = CommandLine({}, [])
    setting = None
    for word, origin in zip(command.arguments, command.origins or command.arguments, strict=True):
        if setting and word.place == setting.word.place:  # `F="$A"` is here once for each word of A
            line.given[setting.name] += _value_in(word, setting)
        elif setting and (setting.holds(word) or setting.holds(origin)):
            line.given[setting.name].append(word)
        elif setting := _setting_at(word):
            line.given[setting.name] = _value_in(word, setting)
        else:
            line.others.append(word)
    return line


def name_around(word: Word) -> str:
    """The variable in whose value a word of a command is written. Empty if there is none."""
    written = _written_in(word.statement)
    index = bisect_right(written, word.start, key=lambda setting: setting.word.start) - 1
    return written[index].name if index >= 0 and written[index].holds(word) else ""


def quoted_lists(statement: Statement) -> Iterator[list[Word]]:
    """The words of each value that is in quotes, and has none inside."""
    for setting in _written_in(statement):
        inside = statement.file.text[setting.value_start + 1 : setting.end - 1]
        if setting.end > setting.word.end and not re.search("[\"']", inside):
            yield [*setting.first_words(), *statement.words_within(setting.word.end, setting.end)]


def _written_in(statement: Statement) -> list[_Setting]:
    def find() -> list[_Setting]:
        found: list[_Setting] = []
        for word in statement.words:
            if not (found and found[-1].holds(word)) and (setting := _setting_at(word)):
                found.append(setting)
        return found

    return statement.file.remember(("settings", statement), find)


def _setting_at(word: Word) -> _Setting | None:
    found = _SETTING.match(word.written)
    if not found:
        return None
    text, limit, start = word.statement.file.text, word.statement.end, word.start + found.end()
    quoted = _QUOTED.match(text, start, limit) or _QUOTED.match(text, max(word.start - 1, 0), limit)
    return _Setting(word, found[1], start, max(word.end, quoted.end()) if quoted else word.end)


def _value_in(word: Word, setting: _Setting) -> list[Word]:
    """What the first word of a setting has after the name."""
    written = setting.first_words()
    if not word.parts:
        return written
    if len(written) != 1 or (len(word.parts) == 1 and _ONE_REFERENCE.fullmatch(written[0].written)):
        return list(word.parts)
    return [word._replace(start=written[0].start, end=written[0].end, text=word.text.partition("=")[2])]
