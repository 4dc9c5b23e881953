"""C, C++ and CUDA as tree-sitter reads them, with the offsets of the file.

A file has a tree for each reading of its `#if` branches and for each macro, all made on demand.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property, wraps
from operator import attrgetter, itemgetter
from sys import intern
from typing import NamedTuple, TypeVar, cast

from tree_sitter import Node as Raw

from thc2aten.core.model import Span
from thc2aten.syntax.cpp import pieces, respell
from thc2aten.syntax.cpp.conditions import Environment
from thc2aten.syntax.cpp.parsing import Surrounding, fragment
from thc2aten.syntax.cpp.preprocess import Macro
from thc2aten.syntax.cpp.words import Words
from thc2aten.syntax.grammar import count_errors

_T = TypeVar("_T")
_Piece = tuple[str, tuple[Surrounding, ...]]  # a text, and the surroundings to try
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


class _Place(NamedTuple):
    """Where a piece that was parsed apart lies in its file."""

    shift: int  # what to add to its offsets
    bodies: Mapping[int, str] = {}  # those that were left out of it


class Node:
    """Unlike tree-sitter's own, it keeps its parent and children, so walking costs no search."""

    __slots__ = ("_children", "_place", "_raw", "code", "end", "kind", "outer", "parent", "role", "start")

    def __init__(
        self, code: Code, raw: Raw, place: _Place, parent: Node | None = None, role: str | None = None
    ):
        self.code, self._raw, self._place = code, raw, place
        self.kind, self.role, self.parent = intern(raw.type), role and intern(role), parent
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
        """The named children: no keywords and no punctuation."""
        if self._children is None:
            self._children = []
            if self.kind in _BRACED and self.start in self._place.bodies:
                self._fill_in(self._place.bodies[self.start])
            if not self._raw.named_child_count:
                return self._children
            cursor = self._raw.walk()
            more = cursor.goto_first_child()
            while more:
                if (raw := cursor.node) and raw.is_named:
                    self._children.append(Node(self.code, raw, self._place, self, cursor.field_name))
                more = cursor.goto_next_sibling()
        return self._children

    @property
    def first(self) -> Node | None:
        """The first child: the expression of a statement, the head of a macro's block."""
        children = self.children
        return children[0] if children else None

    @property
    def last(self) -> Node | None:
        children = self.children
        return children[-1] if children else None

    @property
    def index(self) -> int:
        """The node's place among its parent's children."""
        siblings = self.parent.children if self.parent else [self]
        return siblings.index(self, bisect_left(siblings, self.start, key=_start))

    def _fill_in(self, body: str) -> None:
        root, lead = fragment(body, self.code.is_cuda, _BRACED[self.kind])
        self._raw = root.descendant_for_byte_range(lead, lead + len(body)) or root
        self._place = _Place(self.start - lead)

    def _reconsider(self) -> None:
        """In a block, `LOOP(i, n) {}` is neither a function nor a loop, and `T a(b);` is no prototype."""
        is_local = self.inside("compound_statement", "case_statement")
        if self.kind == "declaration":
            is_ambiguous = is_local and any(raw.type == "function_declarator" for raw in self._raw.children)
            if is_ambiguous and self.first and self.first.text != "void":
                for declarator in self.children:
                    declarator._as_initialised()
        elif self.kind == "function_definition":
            if is_local and not self.child("type"):
                self._as_macro()
        elif not self.code.mask.startswith(self.kind.removesuffix("_statement"), self.start):
            self._as_macro()

    def _as_macro(self) -> None:
        self.kind = "macro_statement"
        head, *rest = self.children
        self._children = [self._reread(self.start, head.end) or head, *rest]

    def _as_initialised(self) -> None:
        if self.kind != "function_declarator":
            return
        name, parameters = self.first, self.last
        if name and name.kind == "identifier" and parameters and parameters.children:
            if (call := self._reread(self.start, self.end)) and (arguments := call.last):
                self.kind = "init_declarator"
                self._children = [name, Node(self.code, arguments._raw, call._place, self, "value")]

    def _reread(self, start: int, end: int) -> Node | None:
        """A part of the node, read as a call. Its closing parenthesis may stand for a comma."""
        text = respell.without_operators(self.code.mask[start : end - 1]) + ")"
        root, lead = fragment(text, self.code.is_cuda, ("_=", ";"))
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
        """Whether it is a statement, a declaration, or whatever else stands directly in a body."""
        is_in_body = not self.parent or self.parent.kind in _BODIES
        return is_in_body or self.kind in _UNITS or self.kind.endswith("_statement")

    @property
    def statement(self) -> Node:
        """The innermost statement that holds it."""
        node = self
        while not node.is_statement and node.outer:
            node = node.outer
        return node

    @property
    def is_damaged(self) -> bool:
        """Whether its own statement holds a parse error. Errors in nested statements do not count."""
        statement = self.statement
        return statement._raw.has_error and _has_own_error(statement)


def remembered(compute: Callable[[Node], _T]) -> Callable[[Node], _T]:
    """Keeps a fact about a node that is dear to work out."""

    @wraps(compute)
    def recall(node: Node) -> _T:
        known: dict[Node, _T] = node.code.remember(compute, dict)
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
        self._facts: dict[Hashable, object] = {}
        self._roots: dict[Macro | pieces.Choice, Node] = {}
        self._last: dict[Node, Node] = {}  # in each tree, where the last search ended

    def remember(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """A fact that is freed along with the trees."""
        if key not in self._facts:
            self._facts[key] = compute()
        return cast(_T, self._facts[key])

    def _without_macros(self) -> str:
        return _MACRO.sub(lambda match: " " * len(match[0]), self.mask) if self.macros else self.mask

    @cached_property
    def _alternatives(self) -> list[pieces.Alternatives]:
        return pieces.alternatives(self, self._without_macros())

    @cached_property
    def _choices(self) -> list[tuple[int, pieces.Choice]]:
        return pieces.choices(self._alternatives)

    @cached_property
    def _readings(self) -> dict[pieces.Choice, pieces.Reading]:
        plain, choices = self._without_macros(), sorted({choice for _, choice in self._choices})
        return {choice: pieces.reading(plain, self._alternatives, choice) for choice in choices}

    def _choice_at(self, position: int) -> pieces.Choice:
        """The reading in which a position is live."""
        _, choice = self._choices[bisect_right(self._choices, position, key=itemgetter(0)) - 1]
        return choice

    def _root(self, choice: pieces.Choice) -> Node:
        if choice not in self._roots:
            outline, bodies = self._readings[choice]
            raw, _ = fragment(outline, self.is_cuda, _AS_IT_IS)
            self._roots[choice] = Node(self, raw, _Place(0, bodies))
        return self._roots[choice]

    @property
    def roots(self) -> list[Node]:
        """The trees of the code outside macros. Nearly every file has one."""
        return list(map(self._root, self._readings))

    @property
    def function_bodies(self) -> list[Span]:
        """Each outermost `) { ... }` outside macros, found without a parse."""
        bodies = (each for reading in self._readings.values() for each in reading.bodies.items())
        return sorted({Span(start, start + len(text)) for start, text in bodies})

    def body(self, macro: Macro) -> Node:
        """The tree of a macro. Its outermost nodes are made up, and reach beyond the body."""
        if macro not in self._roots:
            self._roots[macro] = self._read_body(macro, *_SURROUNDINGS)
        return self._roots[macro]

    def block(self, macro: Macro) -> Node:
        """The made-up node that holds the statements of a macro."""
        root = self.body(macro)
        return root.first or root

    def _read_body(self, macro: Macro, *surroundings: Surrounding) -> Node:
        raw, lead = fragment(self._body_text(macro), self.is_cuda, *surroundings)
        return Node(self, raw, _Place(macro.body_start - lead))

    def _body_text(self, macro: Macro) -> str:
        return respell.without_operators(self.mask[macro.body_start : macro.end])

    def as_type(self, macro: Macro) -> Node | None:
        """What `#define real float` stands for, if that can be a type."""
        root = self.remember((_TYPE, macro), lambda: self._read_body(macro, _TYPE))
        return root.first.child("type") if root.first and not root._raw.has_error else None

    def as_value(self, macro: Macro) -> Node | None:
        """What a macro stands for, if that is one expression."""
        root = self.remember((_ARGUMENTS, macro), lambda: self._read_body(macro, _ARGUMENTS))
        listed = None if root._raw.has_error else next(root.walk("argument_list"), None)
        return listed.first if listed and len(listed.children) == 1 else None

    def at(self, position: int) -> Node:
        """The smallest node that holds a position."""
        macro = self.macro_at(position)
        root = self.body(macro) if macro else self._root(self._choice_at(position))
        node = self._last.get(root, root)
        while node.parent and not node.start <= position < node.end:
            node = node.parent
        while index := bisect_right(children := node.children, position, key=_start):
            if children[index - 1].end <= position:
                break
            node = children[index - 1]
        self._last[root] = node
        return node

    def nodes(self, *kinds: str) -> Iterator[Node]:
        """The nodes of some kinds in every tree, each once."""
        trees = (*self.roots, *map(self.body, self.macros))
        return iter({node.span: node for root in reversed(trees) for node in root.walk(*kinds)}.values())

    def parses_worse_than(self, before: Code) -> bool:
        """Whether an edit added parse errors. Only the pieces that differ are parsed."""

        def errors(texts: Counter[_Piece]) -> int:
            return sum(
                count_errors(fragment(t, self.is_cuda, *around).root) for t, around in texts.elements()
            )

        if self._unpaired_conditionals() > before._unpaired_conditionals():
            return True  # the grammar never sees directives
        if self.mask.split() == before.mask.split():
            return False  # only directives changed
        new, old = self._pieces(), before._pieces()
        if self._outline_words() != before._outline_words():  # an edit in a body only moves what follows it
            new += self._outlines()
            old += before._outlines()
        added = errors(new - old)
        return added > 0 and added > errors(old - new)

    def _unpaired_conditionals(self) -> int:
        found = Counter(directive.keyword for directive in self.directives)
        return abs(found["if"] + found["ifdef"] + found["ifndef"] - found["endif"])

    def _pieces(self) -> Counter[_Piece]:
        """The bodies of the functions and of the macros."""
        bodies = (body for reading in self._readings.values() for body in reading.bodies.values())
        macros: Iterator[_Piece] = ((self._body_text(macro), _SURROUNDINGS) for macro in self.macros)
        return Counter([*((body, (_AS_IT_IS,)) for body in bodies), *macros])

    def _outlines(self) -> Counter[_Piece]:
        return Counter((reading.outline, (_AS_IT_IS,)) for reading in self._readings.values())

    def _outline_words(self) -> list[list[str]]:
        return [reading.outline.split() for reading in self._readings.values()]
