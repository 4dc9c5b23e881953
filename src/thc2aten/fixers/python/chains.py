"""Gates on the chains of attributes, such as `.linalg.inv`, that start from what a file imports."""

import re
from typing import NamedTuple

from thc2aten.project import Source
from thc2aten.project.python import exports, imports
from thc2aten.syntax.python.outline import Import

_CHAIN = re.compile(r"(?:[\s\\]*\.[\s\\]*\w+)+\(?")
_WORD = re.compile(r"\w+")


class Chain(NamedTuple):
    words: list[str]
    is_called: bool


def after(source: Source, name: str) -> list[Chain]:
    """Each chain that may start from a name. Comments count, and imports do not."""
    text, found = source.text, set()
    start = text.find(name)
    while start >= 0:
        end = start + len(name)
        if (chain := _CHAIN.match(text, end)) and not text.endswith(("import ", "from "), 0, start):
            found.add(chain[0])
        start = text.find(name, end)
    return [Chain(_WORD.findall(chain), chain.endswith("(")) for chain in found]


def _has_own_star(source: Source) -> bool:
    """Whether a file imports all of a module of the project, and so may have any word from there."""
    return any(each.is_star and exports.own_module(source, each.module) for each in imports.of(source))


def taken_from_project(source: Source) -> set[str]:
    """The words that a file may have from the project's other modules."""
    if _has_own_star(source):
        return source.words
    return {each.member for each in imports.of(source) if each.member} | _reached_in_project(source)


def _reached_in_project(source: Source) -> set[str]:
    """The words of the chains that start from what a file imports of the project."""

    def find() -> set[str]:
        found: set[str] = set()
        for each in imports.of(source):
            if not each.is_star and _may_be_own(source, each):
                found.update(*(chain.words for chain in after(source, each.bound)))
        return found

    return source.project.original.remember(("reached in project", source.path, source.text), find)


def _may_be_own(source: Source, imported: Import) -> bool:
    if imported.module.startswith("."):
        return True
    return any(exports.own_module(source, path) for path in (imported.module, imported.path))
