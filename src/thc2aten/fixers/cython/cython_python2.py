"""Cython read a file as Python 2 unless told otherwise. Since its release 3, it reads it as Python 3."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.cython import age, directives, operands
from thc2aten.fixers.cython.includes import governed, together
from thc2aten.fixers.cython.severity import weighed
from thc2aten.project import Source, instructions
from thc2aten.project.wording import has_match
from thc2aten.syntax import cython
from thc2aten.syntax.cython import Cython, Lexeme, text_at

_LEVEL_FLAG = re.compile(r"(?i)cython.* (?:-[a-z]*[23][a-z]*|--3str|\S*language_level\S*)(?![\w.])")
_Signs = Iterator[tuple[Lexeme, str]]


@on_file(language="cython")
def cython_python2(source: Source, settings: Settings) -> Iterator[Site]:
    return weighed(source, settings, (*_encodings(source), *_level(source)))


def _level(source: Source) -> Iterator[Site]:
    signs = [
        directives.sign(source, code, token, f"Cython 3 {does} only at language_level 2")
        for code in governed(source)
        for token, does in (*_builtins(code), *_siblings(source, code), *_quotients(source, code))
    ]
    if signs and not _is_python_3(cython.read(source.text)) and not _is_given_a_level(source):
        yield from directives.restored(source, f"{age.LEVEL}=2", signs)


def _builtins(code: Cython) -> _Signs:
    yield from ((token, f"has the {token.text} statement") for token in age.print_statements(code))
    for statement, bracket, row in code.rows():
        for index, token in enumerate(row):
            if token.text == "long":
                is_called = text_at(row, index + 1) == "(" and text_at(row[index + 1].inner, 0) != "*"
                is_tested = bracket and bracket.kind != "cast" and "isinstance" in statement.words
                if (is_called or is_tested) and text_at(row, index - 1) != ".":
                    yield token, "has Python's long"


def _siblings(source: Source, code: Cython) -> _Signs:
    folder, holds = source.path.parent, source.project.holds
    if not holds(folder / "__init__.py") or _has_future(code, "absolute_import"):
        return
    for place, verb, path, _ in code.imports():
        name = path.partition(".")[0]
        endings = (".pxd",) if verb == "cimport" else (".py", ".pyx")
        if name and any(holds(folder / f"{name}{ending}") for ending in endings):
            yield place, f"looks for {name} beside this file"


def _quotients(source: Source, code: Cython) -> _Signs:
    places = list(operands.places(code, "/", "/="))
    if not places or _has_future(code, "division"):
        return
    known = operands.Operands(cython.read(each.text) for each in together(source))
    truncated = {row[at + 1].inner for row, at in operands.places(code, "int") if text_at(row, at + 1) == "("}
    for row, index in places:
        left, right = operands.left(row, index), operands.right(row, index)
        expects_float = row in truncated and row == (*left, row[index], *right)
        if known.kind(left) == known.kind(right) == "integer" and not expects_float:
            yield row[index], "floors a quotient of C integers"


def _has_future(code: Cython, feature: str) -> bool:
    return any(path == f"__future__.{feature}" for _, _, path, _ in code.imports())


def _is_python_3(code: Cython) -> bool:
    """Level 2 refuses `print(x, end="")`."""
    calls = (
        row[index + 1] for row, index in operands.places(code, "print") if text_at(row, index + 1) == "("
    )
    has_keyword = any(token.text == "=" for call in calls for token in call.inner)
    return has_keyword and not _has_future(code, "print_function")


def _is_given_a_level(source: Source) -> bool:
    """Whether a command in a build file or in the instructions sets the language level."""
    files = source.project.sources(instructions.everywhere(source.project))
    return any(has_match(file, _LEVEL_FLAG) for file in files if file.language != "python")


def _encodings(source: Source) -> Iterator[Site]:
    """`str(x)` gave bytes, and gave back bytes as they were."""
    for *_, function, argument in age.texts_as_bytes(cython.read(source.text)):
        value = source.text[argument.start + 1 : argument.end - 1].strip()
        is_plain = all(token.kind == "name" or token.text in (".", "[") for token in argument.inner)
        new = f"{value} if isinstance({value}, bytes) else str({value}).encode()"
        can_repeat = is_plain and value and {"(", "\n", "\r"}.isdisjoint(value)
        fix = [Edit(function.start, argument.end, new)] if can_repeat else []
        yield Site(function.start, fix, "str() no longer gives bytes")
