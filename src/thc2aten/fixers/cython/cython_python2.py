"""Cython read a file as Python 2 unless told otherwise. Since its release 3, it reads it as Python 3."""

import re
from collections.abc import Iterator
from itertools import pairwise

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.cython import division
from thc2aten.fixers.cython.declared import Declared, Type
from thc2aten.fixers.cython.severity import weighed
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.wording import has_match, scripts_with
from thc2aten.syntax import cython, layout
from thc2aten.syntax.cython import Cython, text_at

_LEVEL = "language_level"
_LEVEL_FLAG = re.compile(r"(?i)cython.* (?:-[23]|--3str)\b")
_LAST_BEFORE_CYTHON_3 = (2, 0)  # of torch
_GONE_BEFORE_CYTHON_3 = ("int", "float", "object", "str")  # from NumPy


@on_file(language="cython")
def cython_python2(source: Source, settings: Settings) -> Iterator[Site]:
    return weighed(source, settings, _sites(source))


def _sites(source: Source) -> Iterator[Site]:
    code = cython.read(source.text)
    yield from _texts_as_bytes(source, code)
    statement = next(_statements_of_python_2(code), None)
    lookup = next(_lookups_of_python_2(source, code), None)
    quotients = list(_quotients(code)) if source.may_contain("/") else []
    if not (statement or lookup or quotients) or _has_level(source, code):
        return
    is_old = bool(statement) or _is_old(source)
    if is_old is False:
        return
    sites = quotients
    if sign := statement or lookup:
        # An included file is read at the level of its includer.
        sites = [sign._replace(edits=[] if source.path.suffix == ".pxi" else [_directive(source, code)])]
    yield from (site if is_old else site._replace(safe=False, severity="warning") for site in sites)


def _quotients(code: Cython) -> Iterator[Site]:
    if all(path != "__future__.division" for _, _, path, _ in code.imports()):
        for slash in division.of_integers(code):
            fix = [Edit(slash.start, slash.start, "/")]
            yield Site(slash.start, fix, "Cython 3 no longer floors a quotient of C integers")


def _has_level(source: Source, code: Cython) -> bool:
    if any(_LEVEL in comment.text for comment in code.header):
        return True
    project = source.project
    scripts = scripts_with(project, _LEVEL)
    if any(source.path.is_relative_to(script.path.parent) for script in scripts):
        return True
    if any(has_match(file, _LEVEL_FLAG) for file in project.sources(project.files("build"))):
        return True
    if source.path.suffix != ".pxi":
        return False
    modules = (each for each in project.sources(project.files("cython")) if each is not source)
    includers = (cython.read(each.text) for each in modules if each.may_contain(source.path.name))
    return any(_LEVEL in comment.text for includer in includers for comment in includer.header)


def _directive(source: Source, code: Cython) -> Edit:
    """It goes below the lines that must come first."""
    text = source.text
    start = layout.line_start(text, len(layout.BOM)) if text.startswith(layout.BOM) else 0
    for comment in code.header[:2]:
        if comment.text.startswith("#!") or "coding" in comment.text:
            start = layout.line_end(text, comment.start).end
    return Edit(start, start, f"# cython: {_LEVEL}=2{layout.newline(text)}")


def _statements_of_python_2(code: Cython) -> Iterator[Site]:
    for row, _ in code.statements:
        for index, (token, following) in enumerate(pairwise(row)):
            has_operand = following.kind in ("name", "number", "string") or following.text == ">>"
            if token.text in ("print", "exec") and text_at(row, index - 1) in ("", ":") and has_operand:
                yield Site(token.start, message=f"Cython 3 has the {token.text} statement only at {_LEVEL} 2")


def _lookups_of_python_2(source: Source, code: Cython) -> Iterator[Site]:
    """These prove no age: Cython 3.0 still had `long`, and the folder may be on the include path."""
    for _, _, row in code.rows():
        for index, token in enumerate(row):
            is_called = text_at(row, index + 1) == "(" and text_at(row, index - 1) in ("=", "return")
            if token.text == "long" and is_called:
                yield Site(token.start, message=f"Cython 3 has long() only at {_LEVEL} 2")
    folder, holds = source.path.parent, source.project.holds
    for place, verb, path, _ in code.imports():
        name = path.partition(".")[0]
        is_sibling = verb == "cimport" and name and holds(folder / f"{name}.pxd")
        if is_sibling and holds(folder / "__init__.py"):
            message = f"Cython 3 looks for {name}.pxd beside this file only at {_LEVEL} 2"
            yield Site(place.start, message=message)


def _texts_as_bytes(source: Source, code: Cython) -> Iterator[Site]:
    """`str(x)` gave bytes, and gave back bytes as they were."""
    declared = None
    for statement in code.statements:
        tokens, words = statement.tokens, statement.words
        if words[-3:] != ["=", "str", "("] or not (len(words) == 4 or words[0] == "cdef"):
            continue
        declared = declared or Declared(code)
        if declared.type_of(words[-4], statement) == Type("bytes"):
            function, argument = tokens[-2:]
            value = source.text[argument.start + 1 : argument.end - 1].strip()
            is_plain = all(token.kind == "name" or token.text in (".", "[") for token in argument.inner)
            new = f"{value} if isinstance({value}, bytes) else str({value}).encode()"
            can_repeat = is_plain and value and {"(", "\n", "\r"}.isdisjoint(value)
            fix = [Edit(function.start, argument.end, new)] if can_repeat else []
            yield Site(function.start, fix, "str() no longer gives bytes")


def _is_old(source: Source) -> bool | None:
    """Whether the file was written before Cython 3, going by how it stood before any fix."""
    original = source.project.original.source(source.path) or source
    code = cython.read(original.text)
    if any(_texts_as_bytes(original, code)):
        return True
    numpy = {bound for _, verb, path, bound in code.imports() if (verb, path) == ("import", "numpy")}
    for _, _, row in code.rows():
        for index, token in enumerate(row):
            is_value = text_at(row, index - 1) == "=" and text_at(row, index + 1) == "."
            if token.text in numpy and is_value and text_at(row, index + 2) in _GONE_BEFORE_CYTHON_3:
                return True
    return is_older(source, _LAST_BEFORE_CYTHON_3)
