"""C, C++ and CUDA as tree-sitter reads them, with the offsets of the file.

A file has a tree for each reading of its `#if` branches and for each macro, all made on demand.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, wraps
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from tree_sitter import Language, Parser
from tree_sitter import Node as Raw

from thc2aten.core.model import Span
from thc2aten.syntax.cpp import pieces, respell
from thc2aten.syntax.cpp.conditions import Environment
from thc2aten.syntax.cpp.preprocess import Macro
from thc2aten.syntax.cpp.words import Words
from thc2aten.syntax.grammar import AS_ASCII, count_errors

_T = TypeVar("_T")
_Piece = tuple[str, tuple[tuple[str, str], ...]]  # a text, and the surroundings to try
_MACRO = re.compile(r"\x01[^\x02]*\x02")
# What to put around a macro's body, in the order tried.
_TYPE = ("using _=", ";")
_AS_IT_IS = ("", "")
_ARGUMENTS = ("_(", ");")
_SURROUNDINGS = (("{", ";}"), _ARGUMENTS, ("struct _{", ";};"), _TYPE, ("{", ";}}"), ("{{", ";}"))
# Chains of these can be as deep as they are long, so the way outward passes over them.
_CHAINED = frozenset(
    {"binary_expression", "field_expression", "call_expression", "subscript_expression", "comma_expression"}
)
# What `) {` may open, and what to put around it to parse it apart.
_BRACED = {
    "compound_statement": _AS_IT_IS,
    "initializer_list": ("_ _=", ";"),
    "field_declaration_list": ("struct", ";"),
}
_DOUBTFUL = frozenset({"declaration", "function_definition", "while_statement", "if_statement"})
_BODIES = frozenset({"compound_statement", "field_declaration_list", "declaration_list", "translation_unit"})
_UNITS = ("for_range_loop", "declaration", "function_definition")
_start = attrgetter("start")


@cache
def _parser(is_cuda: bool) -> Parser:
    if is_cuda:
        import tree_sitter_cuda

        return Parser(Language(tree_sitter_cuda.language()))
    import tree_sitter_cpp

    return Parser(Language(tree_sitter_cpp.language()))


def _parse(text: str, is_cuda: bool) -> Raw:
    def read(code: str) -> Raw:
        return _parser(is_cuda or "<<<" in code).parse(code.encode("latin-1").translate(AS_ASCII)).root_node

    text = respell.for_grammar(text)
    root = read(text)
    if root.has_error and (repaired := respell.repaired(text)) != text:
        return min(read(repaired), root, key=count_errors)
    return root


@lru_cache(maxsize=1024)
def _fragment(text: str, is_cuda: bool, *surroundings: tuple[str, str]) -> tuple[Raw, int]:
    """The best reading of a piece of code, and the length of what was put in front of it."""
    tried = []
    for before, after in surroundings:
        tried.append((_parse(f"{before}{text} {after}", is_cuda), len(before)))
        if not tried[-1][0].has_error:
            break
    return min(tried, key=lambda reading: count_errors(reading[0]))


class _Place(NamedTuple):
    """Of a piece that was parsed apart."""

    shift: int  # what to add to its offsets
    bodies: Mapping[int, str] = {}  # those that were left out of it


class Node:
    """Unlike tree-sitter's own, it keeps its parent and children, so walking costs no search."""

    __slots__ = ("_children", "_place", "_raw", "code", "end", "kind", "outer", "parent", "role", "start")

    def __init__(
        self, code: Code, raw: Raw, place: _Place, parent: Node | None = None, role: str | None = None
    ):
        self.code, self._raw, self._place = code, raw, place
        self.kind, self.role, self.parent = raw.type, role, parent
        self.start, self.end = raw.start_byte + place.shift, raw.end_byte + place.shift
        self.outer: Node | None = parent.outer if parent and parent.kind in _CHAINED else parent
        self._children: list[Node] | None = None
        if self.kind in _DOUBTFUL:
            self._reconsider()

    def __repr__(self) -> str:
        return f"<{self.kind} {self.text!r}>"

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def text(self) -> str:
        return self.code.text[self.start : self.end]

    @property
    def spelling(self) -> str:
        return self.code.spelling(self.start, self.end)

    @property
    def operator(self) -> str:
        found = self._raw.child_by_field_name("operator")
        return found.type if found else ""

    @property
    def children(self) -> list[Node]:
        """The named ones: no keywords and no punctuation."""
        if self._children is None:
            self._children = []
            if self.kind in _BRACED and self.start in self._place.bodies:
                self._fill_in(self._place.bodies[self.start])
            cursor = self._raw.walk()
            more = cursor.goto_first_child()
            while more:
                if (raw := cursor.node) and raw.is_named:
                    self._children.append(Node(self.code, raw, self._place, self, cursor.field_name))
                more = cursor.goto_next_sibling()
        return self._children

    def _fill_in(self, body: str) -> None:
        root, lead = _fragment(body, self.code.is_cuda, _BRACED[self.kind])
        self._raw = root.descendant_for_byte_range(lead, lead + len(body)) or root
        self._place = _Place(self.start - lead)

    def _reconsider(self) -> None:
        """In a block, `LOOP(i, n) {}` is neither a function nor a loop, and `T a(b);` is no prototype."""
        is_local = self.inside("compound_statement", "case_statement")
        if self.kind == "declaration":
            is_ambiguous = is_local and any(raw.type == "function_declarator" for raw in self._raw.children)
            for declarator in self.children if is_ambiguous and self.children[0].text != "void" else ():
                declarator._as_initialised()
        elif self.kind == "function_definition":
            if is_local and not self.child("type"):
                self._as_macro()
        elif not self.code.mask.startswith(self.kind.removesuffix("_statement"), self.start):
            self._as_macro()

    def _as_macro(self) -> None:
        self.kind = "macro_statement"
        self.children[0] = self._reread(self.start, self.children[0].end) or self.children[0]

    def _as_initialised(self) -> None:
        if self.kind == "function_declarator" and self.children[-1].children:
            if self.children[0].kind == "identifier" and (call := self._reread(self.start, self.end)):
                self.kind = "init_declarator"
                self.children[1:] = [Node(self.code, call.children[-1]._raw, call._place, self, "value")]

    def _reread(self, start: int, end: int) -> Node | None:
        """As a call, whose closing parenthesis may stand for a comma."""
        text = respell.without_operators(self.code.mask[start : end - 1]) + ")"
        root, lead = _fragment(text, self.code.is_cuda, ("_=", ";"))
        call = root.descendant_for_byte_range(lead, lead + end - start)
        is_call = call and call.type == "call_expression" and not root.has_error
        return Node(self.code, call, _Place(start - lead), self, "call") if call and is_call else None

    def child(self, role: str) -> Node | None:
        for child in self.children:
            if child.role == role:
                return child
        return None

    def inside(self, *kinds: str) -> Node | None:
        """The parent, if it is of one of these kinds."""
        return self.parent if self.parent and self.parent.kind in kinds else None

    def holds(self, other: Node) -> bool:
        return self.start <= other.start and other.end <= self.end

    def enclosing(self) -> Iterator[Node]:
        """The ancestors from the inside out, less the links of operator and call chains."""
        node = self.outer
        while node:
            yield node
            node = node.outer

    def walk(self, *kinds: str) -> Iterator[Node]:
        """This node and all below it, or those of some kinds, in source order."""
        pending = [self]
        while pending:
            node = pending.pop()
            pending += reversed(node.children)
            if not kinds or node.kind in kinds:
                yield node

    @property
    def is_statement(self) -> bool:
        """Or a declaration, or whatever else stands directly in a body."""
        is_in_body = not self.parent or self.parent.kind in _BODIES
        return is_in_body or self.kind in _UNITS or self.kind.endswith("_statement")

    @property
    def statement(self) -> Node:
        """The innermost one."""
        return self if self.is_statement else next(node for node in self.enclosing() if node.is_statement)

    @property
    def is_damaged(self) -> bool:
        """Whether its own statement holds a parse error. Errors in nested statements do not count."""
        statement = self.statement
        return statement._raw.has_error and _has_own_error(statement)


def remembered(compute: Callable[[Node], _T]) -> Callable[[Node], _T]:
    """For a fact about a node that is dear to work out."""

    @wraps(compute)
    def recall(node: Node) -> _T:
        known: dict[Node, _T] = node.code.facts.setdefault(compute, {})
        if node not in known:
            known[node] = compute(node)
        return known[node]

    return recall


@remembered
def _has_own_error(statement: Node) -> bool:
    pending = [statement]
    for node in pending:
        if node.kind == "ERROR" or any(raw.is_missing and raw.type != ";" for raw in node._raw.children):
            return True
        pending += (child for child in node.children if child._raw.has_error and not child.is_statement)
    return False


class Code(Words):
    def __init__(self, text: str, environments: Sequence[Environment] = ({},), is_cuda: bool = False) -> None:
        super().__init__(text, environments)
        self.is_cuda = is_cuda
        self.facts: dict[object, Any] = {}
        self._roots: dict[Macro | pieces.Choice, Node] = {}
        self._last: dict[Node, Node] = {}  # in each tree, where the last search ended

    @cached_property
    def _plain(self) -> str:
        return _MACRO.sub(lambda match: " " * len(match[0]), self.mask)

    @cached_property
    def _alternatives(self) -> list[pieces.Alternatives]:
        return pieces.alternatives(self, self._plain)

    @cached_property
    def _readings(self) -> dict[pieces.Choice, pieces.Reading]:
        starts = (start for found in self._alternatives for start, _ in found.branches)
        choices = sorted({(), *(pieces.choice_at(self._alternatives, start) for start in starts)})
        return {choice: pieces.reading(self._plain, self._alternatives, choice) for choice in choices}

    def _root(self, choice: pieces.Choice) -> Node:
        if choice not in self._roots:
            outline, bodies = self._readings[choice]
            raw, _ = _fragment(outline, self.is_cuda, _AS_IT_IS)
            self._roots[choice] = Node(self, raw, _Place(0, bodies))
        return self._roots[choice]

    @property
    def roots(self) -> list[Node]:
        """The trees of the code outside macros. Nearly every file has one."""
        return list(map(self._root, self._readings))

    def body(self, macro: Macro, *surroundings: tuple[str, str]) -> Node:
        """The tree of a macro. Its outermost nodes are made up, and reach beyond the body."""
        if surroundings or macro not in self._roots:
            raw, lead = _fragment(self._body_text(macro), self.is_cuda, *surroundings or _SURROUNDINGS)
            root = Node(self, raw, _Place(macro.body_start - lead))
            if surroundings:
                return root
            self._roots[macro] = root
        return self._roots[macro]

    def _body_text(self, macro: Macro) -> str:
        return respell.without_operators(self.mask[macro.body_start : macro.end])

    def as_type(self, macro: Macro) -> Node | None:
        """What `#define real float` stands for, if that can be a type."""
        root = self.body(macro, _TYPE)
        return None if root._raw.has_error else root.children[0].child("type")

    def as_value(self, macro: Macro) -> Node | None:
        """What a macro stands for, if that is one expression."""
        root = self.body(macro, _ARGUMENTS)
        listed = None if root._raw.has_error else next(root.walk("argument_list"), None)
        return listed.children[0] if listed and len(listed.children) == 1 else None

    def at(self, position: int) -> Node:
        """The smallest node that holds a position."""
        macro = self.macro_at(position)
        root = self.body(macro) if macro else self._root(pieces.choice_at(self._alternatives, position))
        node = self._last.get(root, root)
        while node.parent and not node.start <= position < node.end:
            node = node.parent
        while index := bisect_right(node.children, position, key=_start):
            if node.children[index - 1].end <= position:
                break
            node = node.children[index - 1]
        self._last[root] = node
        return node

    def nodes(self, *kinds: str) -> Iterator[Node]:
        """Those of every tree, each once."""
        trees = (*self.roots, *map(self.body, self.macros))
        return iter({node.span: node for root in reversed(trees) for node in root.walk(*kinds)}.values())

    def parses_worse_than(self, before: Code) -> bool:
        """Only the pieces that differ are parsed."""

        def errors(texts: Counter[_Piece]) -> int:
            return sum(count_errors(_fragment(t, self.is_cuda, *around)[0]) for t, around in texts.elements())

        if self._unpaired_conditionals() > before._unpaired_conditionals():
            return True  # the grammar never sees directives
        if self.mask.split() == before.mask.split():
            return False  # only directives changed
        new, old = self._pieces(), before._pieces()
        added = errors(new - old)
        return added > 0 and added > errors(old - new)

    def _unpaired_conditionals(self) -> int:
        found = Counter(directive.keyword for directive in self.directives)
        return abs(found["if"] + found["ifdef"] + found["ifndef"] - found["endif"])

    def _pieces(self) -> Counter[_Piece]:
        texts = (text for outline, bodies in self._readings.values() for text in (outline, *bodies.values()))
        macros: Iterator[_Piece] = ((self._body_text(macro), _SURROUNDINGS) for macro in self.macros)
        return Counter([*((text, (_AS_IT_IS,)) for text in texts), *macros])
