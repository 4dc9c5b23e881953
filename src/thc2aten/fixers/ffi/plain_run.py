"""What a plain run of the build passes to nvcc. A followed command holds the words of every other run too."""

import re
from collections.abc import Callable, Iterator

from thc2aten.fixers.ffi.draft import Blocked
from thc2aten.project import Project
from thc2aten.project.builds import jobs
from thc2aten.syntax.build.model import UNKNOWN, Command, Statement, Word, as_pattern

_DEBUG_TEST = re.compile(r"(?:not )?(?:ifdef +DEBUG|ifeq *\(\$[({]DEBUG[)}], *1\))[ \d]*")
_CHOICE = re.compile(r"\$[({]if\s")
_PLAINLY_QUOTED = re.compile(r"""(["'])[^"'\\]*\1""")
_MAKES_FLAGS = re.compile(r"(?<![\w-])-[DU]|\bcat\s|\$\((?:<|file\s)")


def is_passed(project: Project, word: Word, command: Command) -> bool:
    if UNKNOWN in word.text:
        raise unknown(word)
    tests = []
    for origin in _origins(word):
        statement = origin.statement
        if _needs_its_quotes(origin):
            message = "this flag's quotes have no automatic port; define the macro in a header"
            raise Blocked(statement.file.path, origin.start, message)
        is_chosen = _CHOICE.search(statement.file.text, statement.start, origin.start)
        if is_chosen or _is_for_targets(statement) or _is_overridden(project, statement, command):
            raise unknown(word)
        tests += [test for test in statement.conditions if test not in command.statement.conditions]
    if not all(_DEBUG_TEST.fullmatch(test) and not _may_debug(project, test, command) for test in tests):
        raise unknown(word)
    return all(test.startswith("not ") for test in tests)


def check_unfollowed(project: Project, command: Command, matters: Callable[[str], bool]) -> None:
    """A word that cannot be followed may bring flags: those it makes, or one that reaches no compiler."""
    for word in (word for word in command.arguments if as_pattern(word.text) == "*" != word.text):
        compilers = filter(jobs.is_compiler, jobs.commands(project))
        followed = {argument.place for compiler in compilers for argument in compiler.arguments}
        written = (each for statement in _statements_around(project, command) for each in statement.words)
        strays = (each for each in written if each.place not in followed and matters(each.text))
        if _MAKES_FLAGS.search(word.written) or any(strays):
            raise unknown(word)


def unknown(word: Word) -> Blocked:
    return Blocked(word.statement.file.path, word.start, f"{word.written} is known only by running the build")


def _origins(word: Word) -> Iterator[Word]:
    yield word
    for part in word.parts:
        yield from _origins(part)


def _needs_its_quotes(word: Word) -> bool:
    """Words are read without quotes and end at a blank, which would change a string or `unsigned char`."""
    text = word.statement.file.text
    before, after = text[word.start - 1 : word.start], text[word.end : word.end + 1]
    is_cut = word.statement.kind == "command" and before in ('"', "'") and after != before
    return is_cut or not {'"', "'", "\\"}.isdisjoint(_PLAINLY_QUOTED.sub("", word.written))


def _statements_around(project: Project, command: Command) -> Iterator[Statement]:
    """The statements of the files that take part in a run that reaches the command."""
    for job in jobs.jobs(project):
        if any(other.statement is command.statement for other in job.commands):
            yield from (statement for file in job.files.values() for statement in file.statements)


def _is_for_targets(statement: Statement) -> bool:
    """Whether a setting is only for some targets, as in `debug: FLAGS += -DCHECKS`."""
    is_setting = statement.kind == "assignment" and statement.file.language == "make"
    return is_setting and ":" in statement.text.partition("=")[0].rstrip(":")


def _is_overridden(project: Project, default: Statement, command: Command) -> bool:
    return default.operator == "?=" and any(
        other.variable == default.variable and other.file is not default.file
        for other in _statements_around(project, command)
    )


def _may_debug(project: Project, test: str, command: Command) -> bool:
    return any(
        "ifdef" in test or word.text != "0"
        for setting in _statements_around(project, command)
        if setting.variable == "DEBUG" and not _is_for_targets(setting)
        for word in setting.words
    )
