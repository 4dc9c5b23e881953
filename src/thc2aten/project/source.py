"""One version of one file, and the questions that fixers ask about it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from thc2aten import legacy
from thc2aten.syntax import declarations
from thc2aten.syntax.code import Code, words_of
from thc2aten.syntax.mask import Macro

if TYPE_CHECKING:
    from thc2aten.project.project import Project
    from thc2aten.syntax.python import Module

NATIVE_SUFFIXES = frozenset({".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".hh", ".hxx", ".inl"})

TRANSLATION_UNITS = (".cu", ".cpp", ".cc", ".cxx", ".c")


def language_of(name: Path | str) -> str | None:
    suffix = "." + str(name).rpartition(".")[2].lower()
    return "c++" if suffix in NATIVE_SUFFIXES else "python" if suffix == ".py" else None


class Text:
    """A file's content and what has been parsed of it, which outlasts changes to other files."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.defined: dict[str, bool] = {}

    @cached_property
    def words(self) -> set[str]:
        return words_of(self.text)

    @cached_property
    def code(self) -> Code:
        return Code(self.text, legacy.TOOLCHAINS)

    @cached_property
    def module(self) -> Module:
        from thc2aten.syntax.python import Module

        return Module(self.text)


class Source:
    def __init__(
        self, project: Project, path: Path, text: Text | str, origin: Callable[[int], int] | None = None
    ) -> None:
        """`origin` maps an offset of an edited text back to the project's version of the file."""
        self._parsed = Text(text) if isinstance(text, str) else text
        self._origin = origin
        self._defined: dict[str, bool] = {}
        self.project = project
        self.path = path
        self.text = self._parsed.text
        self.language = language_of(path)

    @cached_property
    def words(self) -> set[str]:
        """Every word, comments included: enough to rule a file out without reading it as code."""
        return self._parsed.words

    def has_word(self, word: str) -> bool:
        """The same as asking `words`, but cheap for a file that nothing else will look at."""
        return ("words" in vars(self._parsed) or word in self.text) and word in self.words

    @cached_property
    def code(self) -> Code:
        return self._parsed.code

    @property
    def module(self) -> Module:
        return self._parsed.module

    def release(self) -> None:
        """Frees what was parsed of the file."""
        for name in ("words", "code", "module"):
            vars(self._parsed).pop(name, None)
            vars(self).pop(name, None)

    def second_opinion(self, member: int) -> bool | None:
        """Whether a compiler, if the user allowed one, takes this member's receiver for a tensor."""
        first = self.project.source(self.path)
        if not self.project.second_opinion or not first:
            return None
        return first._opinions.get(self._origin(member) if self._origin else member)

    @cached_property
    def _opinions(self) -> Mapping[int, bool]:
        members = re.finditer(r"(?:\.|->)\s*(?:template\s+)?(\w+)\s*[(<]", self.code.mask)
        ask = self.project.second_opinion
        return ask(self, [member.start(1) for member in members]) if ask else {}

    def visible(self) -> Iterator[Source]:
        """This file, what it includes, then what its includers bring. Lazy: the last part is dear."""
        yield self
        yield from self._below
        yield from self._beside

    @cached_property
    def _below(self) -> list[Source]:
        return list(self.project.sources(self.project.includes.below(self.path)))

    @cached_property
    def _beside(self) -> list[Source]:
        return list(self.project.sources(self.project.includes.beside(self.path)))

    def with_includers(self) -> Iterator[Source]:
        """This file and all that can use what it defines."""
        yield self
        yield from self.project.sources(self.project.includes.above(self.path))

    def mentioning(self, name: str) -> Iterator[Source]:
        return (source for source in self.visible() if name in source.words)

    def defines(self, name: str) -> bool:
        """Whether `name`, as this file sees it, is the project's own."""
        if name not in self._defined:
            self._defined[name] = any(source.defines_here(name) for source in self.mentioning(name))
        return self._defined[name]

    def defines_here(self, name: str) -> bool:
        known = self._parsed.defined
        if name not in known:
            known[name] = declarations.defines(self.code, name)
        return known[name]

    def macro(self, name: str) -> tuple[Source, Macro] | None:
        found = ((s, m) for s in self.mentioning(name) for m in s.code.macros if m.name == name)
        return next(found, None)

    def external_headers(self) -> Iterator[str]:
        """The headers from outside the project that this file can see."""
        for source in self.visible():
            yield from self.project.includes.external(source.path)

    @cached_property
    def uses_torch(self) -> bool:
        if any(name in self.words and _qualifies(self.code, name) for name in legacy.TORCH_NAMESPACES):
            return True
        return any(map(legacy.is_torch_header, self.external_headers()))

    @cached_property
    def is_c(self) -> bool:
        """A `.c` file that is really C."""
        return self.path.suffix == ".c" and "::" not in self.code.mask

    @cached_property
    def open_namespaces(self) -> set[str]:
        """Those opened by `using namespace` or `namespace name {` in what this file can see."""
        return {name for source in self.mentioning("namespace") for name in source.code.namespaces}

    def is_written_as(self, offset: int, qualifier: str) -> bool:
        """Whether the name at `offset` is the library's `qualifier::name`, and not a look-alike."""
        code = self.code
        if code.member_access(offset):
            return False
        written = _canonical(code.qualifier(offset))
        qualifier = _canonical(qualifier)
        if written and written == qualifier:
            return True
        if written != qualifier:
            missing = qualifier.removesuffix("::" + written) if written else qualifier
            if (written and missing == qualifier) or missing not in map(_canonical, self.open_namespaces):
                return False
        name = code.after(offset).text
        return not self.defines(name) and not (qualifier and declarations.lookup(code, name, offset))


def _qualifies(code: Code, name: str) -> bool:
    return any(code.after(offset + len(name)).text == "::" for offset in code.find(name))


def _canonical(qualifier: str) -> str:
    """`torch::` and `c10::` reach the same names as `at::`."""
    first, separator, rest = qualifier.partition("::")
    return "at" + separator + rest if first in legacy.TORCH_NAMESPACES else qualifier
