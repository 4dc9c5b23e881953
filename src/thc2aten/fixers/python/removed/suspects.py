"""A gate, made from a table of dotted names: which of them a file may use. It parses nothing."""

import keyword
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from thc2aten.fixers.python import chains
from thc2aten.project import Source
from thc2aten.project.python import exports, imports
from thc2aten.syntax.python.outline import Import, without_prose

_BINDING = {"as", "class", "def", "global", "import", "nonlocal"}
_BEFORE_A_VALUE = {*keyword.kwlist, "case", "match", "print", "exec"} - _BINDING
_AFTER_A_VALUE = ("and", "as", "async", "else", "for", "from", "if", "in", "is", "not", "or")


class Suspects:
    def __init__(self, dotted_names: Iterable[str]) -> None:
        self._members: dict[str, set[str]] = {}  # by module
        for dotted in dotted_names:
            owner, _, word = dotted.rpartition(".")
            if owner:
                self._members.setdefault(owner, set()).add(word)
        self._below: dict[str, set[str]] = {}  # the members of a package and of all the modules in it
        for owner, members in self._members.items():
            while owner:
                self._below.setdefault(owner, set()).update(members)
                owner = owner.rpartition(".")[0]
        self._by_last_part: dict[str, list[str]] = {}
        for owner in self._below:
            self._by_last_part.setdefault(owner.rpartition(".")[2], []).append(owner)
        self._last_words: set[str] = set().union(*self._members.values())

    def builtins(self, source: Source) -> set[str]:
        """The built-in names that the file may read."""
        present = source.words & self._members.get("builtins", set())
        found = {word for word in present if source.may_match(_as_variable(word))}
        if found:
            found -= {each.bound for each in imports.at_once(source)}
        code = without_prose(source.text) if found else ""
        return {word for word in found if _as_variable(word).search(code)}

    def imported(self, source: Source) -> set[str]:
        """The last words of the names that the file may have as variables, by its imports."""
        taken = {each.member for each in imports.of(source)}
        return (source.words if "*" in taken else taken) & self._last_words

    def attributes(self, source: Source) -> set[str]:
        """The last words of the names that the file may take from their modules, as in `np.float`."""
        present = source.words & self._last_words
        if not present:
            return set()
        found: set[str] = set()
        imported = {(each.bound, _meant_by(each)) for each in imports.of(source)}
        for variable, path in imported.union(self._borrowed(source)):
            if path in self._below and (below := present & self._below[path]):
                found |= below & self._reached(source, variable, path)
        return found

    def _reached(self, source: Source, variable: str, path: str) -> set[str]:
        """The members that a file may reach from the variable that holds a module."""
        if variable == "*" or _may_be_assigned(source, variable):
            return self._below[path]
        found: set[str] = set()
        for chain in chains.after(source, variable):
            owner = path
            for word in chain.words:
                if word in self._members.get(owner, ()):
                    found.add(word)
                owner = f"{owner}.{word}"
            if not chain.is_called:
                found.update(self._below.get(owner, ()))  # a module, which may get another name
        return found

    def _borrowed(self, source: Source) -> Iterator[tuple[str, str]]:
        """The words under which a file may have a library from a module of the project, with its path."""
        aliases = exports.borrowed(source)
        lent = source.words | aliases.keys() if "*" in aliases else aliases.keys()
        for word in lent & self._by_last_part.keys():
            for spelling in _spellings(source, word, aliases):
                yield from ((spelling, path) for path in self._by_last_part[word])


def _meant_by(imported: Import) -> str:
    """The path that an import's variable stands for: `a`, after `import a.b`."""
    return imported.path if imported.member or imported.alias else imported.bound


def _spellings(source: Source, word: str, aliases: Mapping[str, set[str]]) -> list[str]:
    """A word, its aliases in the modules that a file imports, and the aliases of those."""
    found = [word]
    for name in found:
        renamed = {each.alias for each in imports.of(source) if each.member == name and each.alias}
        found += sorted(renamed.union(aliases.get(name, ())).difference(found))
    return found


def _may_be_assigned(source: Source, variable: str) -> bool:
    """Whether a variable or an attribute may be the value of an assignment, alone or in a tuple."""
    return all(map(source.may_match, _as_value(variable)))


@lru_cache(maxsize=1024)
def _as_value(variable: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The first pattern starts with plain text, which is searched for much faster."""
    name = re.escape(variable)
    value = rf"{name}(?<!\w{name})(?<!import {name})(?<!as {name})[ \t]*(?:[,;)#\r\n]|\Z)"
    return re.compile(value), re.compile(rf"=(?:[\w., \t]*|[ \t]*[(\\][\w.,\s]*){value}")


@lru_cache(maxsize=1024)
def _as_variable(word: str) -> re.Pattern[str]:
    """Most are English words too. But in code, only a keyword stands next to a name that is read."""
    keyword_ends = "|".join(sorted({each[-2:] for each in _BEFORE_A_VALUE}))
    return re.compile(
        rf"{word}(?<![\w.'\"]{word})(?<!(?!{keyword_ends})\w\w {word})"
        rf"(?![\w'\"]|[ \t]*=(?!=)|[ \t]+(?!(?:{'|'.join(_AFTER_A_VALUE)})\b)\w)"
    )
