"""One state of a project, and one version of a file in it: the two things that fixers ask questions of."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

from thc2aten.project.files.discovery import Finder
from thc2aten.project.files.includes import IncludeGraph
from thc2aten.project.files.store import Files, Overlay
from thc2aten.project.files.text import Text
from thc2aten.project.known import legacy
from thc2aten.syntax.cpp import Code, Declaration, Node, declarations_of, nodes, scopes
from thc2aten.syntax.cpp.conditions import evaluate
from thc2aten.syntax.cpp.declarations import defines
from thc2aten.syntax.cpp.preprocess import Macro
from thc2aten.syntax.python.tree import Module

# Given a file and the offsets of member names in it, says which receivers are tensors.
SecondOpinion = Callable[["Source", Sequence[int]], Mapping[int, bool]]

_T = TypeVar("_T")
_IN_C: dict[str, int | None] = {"__cplusplus": None, "__CUDACC__": None}


class Project(Files):
    def __init__(
        self,
        finder: Finder,
        second_opinion: SecondOpinion | None = None,
        overlay: Overlay | None = None,
        original: Project | None = None,
        from_torch: tuple[int, int] | None = None,
    ) -> None:
        super().__init__(finder, overlay or {}, original._read if original else {})
        self.original = original or self  # as it was read, before any fix
        self.from_torch = from_torch  # what the user says that the original was written for
        self.second_opinion = second_opinion
        self.includes = IncludeGraph(self)
        self._facts: dict[Hashable, object] = {}
        self._sources: dict[Path, Source | None] = {}

    def __reduce__(self) -> tuple[type[Project], tuple[object, ...]]:
        """A worker that is not forked reads the files again."""
        original = None if self.original is self else self.original
        return Project, (self.finder, None, self.overlay, original, self.from_torch)

    def changed(self, overlay: Overlay) -> Project:
        return Project(self.finder, self.second_opinion, {**self.overlay, **overlay}, self.original)

    def source(self, path: Path) -> Source | None:
        if path not in self._sources:
            text = self.text(path)
            self._sources[path] = Source(self, text) if text else None
        return self._sources[path]

    def sources(self, paths: Iterable[Path]) -> Iterator[Source]:
        return filter(None, map(self.source, paths))

    def folders_above(self, path: Path) -> list[Path]:
        """The project's folders that hold a path, the nearest first."""
        return [folder for folder in path.parents if folder.is_relative_to(self.root)]

    def remember(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """A fact that holds for as long as the project's text does."""
        if key not in self._facts:
            self._facts[key] = compute()
        return cast(_T, self._facts[key])

    def remembers(self, key: Hashable) -> bool:
        return key in self._facts

    def mentioning(self, word: str) -> list[Source]:
        """Every native file that has the word."""
        natives = self.remember("natives", lambda: list(self.sources(self.files("c++"))))
        return self.remember(("mentioning", word), lambda: [s for s in natives if s.may_name(word)])

    def containing(self, part: str) -> list[Source]:
        """Every Python file that has the text."""
        modules = self.remember("modules", lambda: list(self.sources(self.files("python"))))
        return self.remember(("containing", part), lambda: [s for s in modules if s.may_contain(part)])


class Source:
    def __init__(self, project: Project, content: Text, origin: Callable[[int], int] | None = None) -> None:
        """`origin` maps an offset of an edited text back to the project's version of the file."""
        self.project, self.content = project, content
        self.path, self.text, self.language = content.path, content.text, content.language
        self.may_name = content.may_name
        self.may_contain = content.may_contain
        self.may_match = content.may_match
        self._origin = origin
        self._seen: dict[Hashable, bool] = {}
        self._expansions: dict[str, set[str]] = {}

    @property
    def words(self) -> set[str]:
        return self.content.words

    @property
    def code(self) -> Code:
        return self.content.code

    @property
    def module(self) -> Module:
        return self.content.module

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

    def sees(self, key: Hashable, test: Callable[[Text], bool]) -> bool:
        """Whether the test, which `key` names, holds for any file of this one's translation units."""
        if key not in self._seen:
            self._seen[key] = test(self.content) or any(self.project.includes.matching(self.path, key, test))
        return self._seen[key]

    def visible_where(self, key: Hashable, test: Callable[[Text], bool]) -> Iterator[Source]:
        """This file, what it includes, then what its includers bring. Lazy: the last part is dear."""
        graph = self.project.includes
        if (key, self) not in self._seen:
            self._seen[key, self] = test(self.content)
        if self._seen[key, self]:
            yield self
        for group in graph.matching(self.path, key, test):
            yield from self.project.sources(graph.paths(group))

    def visible(self) -> Iterator[Source]:
        return self.visible_where("all", lambda _: True)

    def mentioning(self, name: str) -> Iterator[Source]:
        return self.visible_where(("word", name), lambda text: name in text.words)

    def with_includers(self) -> Iterator[Source]:
        """This file and all that can use what it defines."""
        yield self
        yield from self.project.sources(self.project.includes.above(self.path))

    def defines(self, name: str) -> bool:
        """Whether `name`, as this file sees it, is the project's own."""
        return self.sees(("defines", name), lambda text: name in text.words and defines(text.code, name))

    def macros(self, name: str) -> Iterator[tuple[Source, Macro]]:
        """Each definition of a macro that this file can see."""
        owners = self.visible_where(
            ("macro", name), lambda t: name in t.words and name in t.code.macros_named
        )
        return ((owner, macro) for owner in owners for macro in owner.code.macros_named[name])

    def expansion(self, names: Iterable[str]) -> set[str]:
        """The words that some words come to once the project's macros are expanded."""
        words: set[str] = set()
        for name in names:
            words |= self._expansion_of(name)
        return words

    def _expansion_of(self, name: str) -> set[str]:
        if name not in self._expansions:
            pending, seen, words = [name], {name}, set()
            for each in pending:
                if each in self._expansions:
                    words |= self._expansions[each]
                    continue
                bodies = [owner.code.free_words(macro) for owner, macro in self.macros(each)]
                if not bodies:
                    words.add(each)
                pending += set().union(*bodies) - seen
                seen.update(*bodies)
            self._expansions[name] = words
        return self._expansions[name]

    def declarations(self, name: str) -> Iterator[tuple[Source, Declaration]]:
        """The declarations of a name, in the namespaces and classes that this file can see."""

        def declares(text: Text) -> bool:
            return name in text.words and any(map(text.code.may_declare, text.code.find(name)))

        for owner in self.visible_where(("declares", name), declares):
            yield from ((owner, each) for each in scopes.outside_functions(owner.code).get(name, ()))

    def classes(self, name: str) -> Iterator[Declaration]:
        return (declared for _, declared in self.declarations(name) if declared.kind == "class")

    def owning(self, node: Node) -> Source:
        """The visible file that a node is from."""
        return next(source for source in self.visible() if source.code is node.code)

    def sees_header(self, test: Callable[[str], bool]) -> bool:
        """Whether the test holds for a header from outside the project that this file can see."""
        return self.sees(test, lambda text: any(map(test, self.project.includes.external(text.path))))

    def opens(self, namespace: str) -> bool:
        """By `using namespace` or `namespace name {`, in what this file can see."""

        def test(text: Text) -> bool:
            return "namespace" in text.words and namespace in map(_canonical, text.code.namespaces)

        return self.sees(("opens", namespace), test)

    @cached_property
    def uses_torch(self) -> bool:
        if any(name in self.words and _qualifies(self.code, name) for name in legacy.TORCH_NAMESPACES):
            return True
        return self.sees_header(legacy.is_torch_header)

    @cached_property
    def is_c(self) -> bool:
        """A `.c` file that is really C."""
        return self.path.suffix == ".c" and "::" not in self.code.mask

    def is_read_as_c(self, offset: int) -> bool:
        """Whether a C compiler reads the code at `offset`, in a `.c` file or in a header of one."""
        if self.is_c:
            return True
        if not self._has_c_includer:
            return False
        return all(evaluate(each, [_IN_C]) is not False for each in self.code.conditions_at(offset))

    @cached_property
    def _has_c_includer(self) -> bool:
        # A `.c` file whose header is plainly C++ is given to a C++ compiler.
        graph = self.project.includes
        if not graph.gather("included by C", self.path, graph.includers, self._is_c_file):
            return False
        return "::" not in self.code.mask or any(map(self.code.writes, _IN_C))

    def _is_c_file(self, path: Path) -> bool:
        source = self.project.source(path) if path.suffix == ".c" else None
        return bool(source and source.is_c)

    def is_written_as(self, offset: int, qualifier: str) -> bool:
        """Whether the name at `offset` is the library's `qualifier::name`, and not a look-alike."""
        code = self.code
        if code.is_member(offset):
            return False
        written = _canonical(code.qualifier(offset))
        qualifier = _canonical(qualifier)
        name = code.after(offset).text
        if written and written == qualifier:
            return not self._declares_in(qualifier, name)
        if written != qualifier:
            missing = qualifier.removesuffix("::" + written) if written else qualifier
            if (written and missing == qualifier) or not self.opens(missing):
                return False
        if self.defines(name) or (qualifier and self._has_prototype(name)):
            return False
        if (
            name.startswith(("TH", "cudnn"))
            and self._has_prototype(name)
            and self._is_defined_elsewhere(name)
        ):
            return False
        found = qualifier and any(declarations_of(code, name)) and scopes.lookup(code.at(offset), name)
        return not found or found.kind == "import"

    def _declares_in(self, namespace: str, name: str) -> bool:
        """As a shim for a name that the library dropped does, or the project's copy of the library."""
        if namespace == "std" or not self.opens(namespace):
            return False
        inner = namespace.rpartition("::")[2]
        spellings = legacy.TORCH_NAMESPACES if inner == "at" else [inner]
        found = [each for _, each in self.declarations(name) if each.kind != "function" or each.body]
        return any(scopes.is_reached_by(each, spelling) for each in found for spelling in spellings)

    def _has_prototype(self, name: str) -> bool:
        return any(each.kind == "function" and not each.owner for _, each in self.declarations(name))

    def _is_defined_elsewhere(self, name: str) -> bool:
        """As the project's own copy of a function that a library dropped is."""

        def compute() -> bool:
            return any(defines(other.code, name) for other in self.project.mentioning(name))

        return self.project.remember(("defined", name), compute)

    def callees(self, *names: str) -> Iterator[int]:
        """Where the library's `at::name` or any `.member` seems called. `name<` has template arguments."""
        code = self.code
        for name in names:
            qualifier, _, word = name.strip(".<").rpartition("::")
            if word not in self.words:
                continue
            for offset in code.find(word):
                if code.after(offset + len(word)).text in ("<", "<" if name[-1] == "<" else "("):
                    if code.is_member(offset) if name[0] == "." else self.is_written_as(offset, qualifier):
                        yield offset

    def calls(self, *names: str) -> Iterator[nodes.Call]:
        return filter(None, (nodes.call_at(self.code, offset) for offset in self.callees(*names)))

    def callers(self, name: str) -> Iterator[tuple[Source, nodes.Call]]:
        """The calls of a function or macro of this file, in any file of its translation units."""
        return ((user, call) for user in self.mentioning(name) for call in nodes.calls(user.code, name))


def _qualifies(code: Code, name: str) -> bool:
    return any(code.after(offset + len(name)).text == "::" for offset in code.find(name))


def _canonical(qualifier: str) -> str:
    """`torch::` and `c10::` reach the same names as `at::`."""
    first, separator, rest = qualifier.partition("::")
    return "at" + separator + rest if first in legacy.TORCH_NAMESPACES else qualifier
