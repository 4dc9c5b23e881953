"""Cython 3 changed some defaults. A directive brings each back, and the compiler knows where it matters."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.fixers.cython.age import expects_old_default
from thc2aten.project import Source
from thc2aten.project.wording import has_text, scripts_with
from thc2aten.syntax import cython, layout
from thc2aten.syntax.cython import Cython, Lexeme


def restored(source: Source, directive: str, signs: list[Site]) -> Iterator[Site]:
    """One site for the first sign, unless the file or its build has made its own choice."""
    name = directive.partition("=")[0]
    if not signs or any(name in each.text for each in cython.read(source.text).header):
        return
    if (is_old := expects_old_default(source, name)) is False:
        return
    setting = [script for script in scripts_with(source.project, name) if _may_build(script, source)]
    others = (script for script in scripts_with(source.project, source.path.name) if script not in setting)
    is_built_apart = any(_may_build(script, source) for script in others)
    if setting and (not is_built_apart or any(has_text(script, source.path.name) for script in setting)):
        return
    site = signs[0]._replace(edits=[_line(source, directive)])
    yield site if is_old and not setting else site._replace(safe=False, severity="warning")


def _may_build(script: Source, source: Source) -> bool:
    return source.path.is_relative_to(script.path.parent) or has_text(script, "pyximport")


def _line(source: Source, directive: str) -> Edit:
    """A directive goes below the lines that must come first."""
    text = source.text
    start = layout.first_line_start(text)
    for comment in cython.read(text).header[:2]:
        if comment.text.startswith("#!") or "coding" in comment.text:
            start = layout.line_end(text, comment.start).end
    return Edit(start, start, f"# cython: {directive}{layout.newline(text)}")


def sign(source: Source, code: Cython, token: Lexeme, message: str) -> Site:
    """What stands in an included file is reported at the top of its includer."""
    return Site(token.start if code == cython.read(source.text) else 0, message=message)
