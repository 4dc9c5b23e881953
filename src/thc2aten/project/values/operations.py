"""Reads `torch.name(subject, ...)` and `subject.name(...)` as the same thing."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.project import Project, Source
from thc2aten.project.python import meanings
from thc2aten.project.values.facts import kept
from thc2aten.project.values.vocabulary import NAMESPACES, TOTALS
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, callee_of, owner_of


class Operation(NamedTuple):
    name: str
    subject: Node | None
    arguments: list[Node]
    keywords: dict[str, Node]
    is_torch: bool  # a function of torch's, as against a method of what may be anything

    @property
    def operands(self) -> list[Node]:
        """The subject, and the arguments that are given by position."""
        return [self.subject, *self.arguments] if self.subject else self.arguments

    @property
    def is_unpacked(self) -> bool:
        return any(node.type.endswith("splat") for node in self.operands)

    @property
    def has_arguments(self) -> bool:
        return bool(self.arguments or self.keywords) or self.is_unpacked

    @property
    def targets(self) -> list[Node]:
        """The arguments of `to`, `type` or `view` that may name a dtype."""
        return [*self.arguments, *(self.keywords[key] for key in ("dtype", "other") if key in self.keywords)]


def operation(source: Source, node: Node) -> Operation | None:
    """None for what is no call, and for a call of a plain function or of another library's."""
    return _read(source, node) if node.type == "call" else None


@kept
def _read(source: Source, call: Node) -> Operation | None:
    module, callee = source.module, callee_of(call)
    dotted = meanings.of(source, callee)
    namespace, _, name = dotted.rpartition(".")
    if namespace in NAMESPACES:
        positional, keywords = module.arguments(call)
        subject = positional[0] if positional else keywords.get("input")
        return Operation(name, subject, positional[1:], keywords, True)
    if callee.type == "attribute" and not dotted:
        return Operation(module.field(callee, "attribute"), owner_of(callee), *module.arguments(call), False)
    return None


def by_position(module: Module, call: Node) -> list[Node]:
    """The arguments of a call whose place is known."""
    positional, _ = module.arguments(call)
    return list(takewhile(lambda node: not node.type.endswith("splat"), positional))


def argument_at(source: Source, call: Node | None, place: int) -> Node | None:
    given = by_position(source.module, call) if call else []
    return given[place] if place < len(given) else None


def lacks(module: Module, call: Node, position: int, keyword: str) -> bool:
    """Whether a call surely leaves out an argument."""
    positional, keywords = module.arguments(call)
    is_unpacked = any(node.type.endswith("splat") for node in positional)
    return not is_unpacked and len(positional) <= position and keyword not in keywords


def is_total(source: Source, node: Node) -> bool:
    """Whether an expression looks like a reduction over every dimension."""
    found = operation(source, edits.unwrapped(node))
    return found is not None and found.name in TOTALS and not found.has_arguments


def call_around(node: Node) -> Node:
    """The call that a keyword, a list of arguments or a method belongs to. Anything else is given back."""
    if node.type == "keyword_argument" and node.parent:
        node = node.parent
    if node.type == "argument_list" and node.parent:
        return node.parent
    return edits.call_of(node) or node


def calls_named(source: Source, *words: str) -> list[Node]:
    """The calls of any function or method by one of these last names, or by an alias of one."""
    return [call for node in meanings.mentions(source, *words) if (call := edits.call_of(node))]


def namesakes(project: Project, name: str) -> Iterator[tuple[Source, Node]]:
    """The project's own functions and methods of a name."""
    head = re.compile(rf"def[\s\\]+{re.escape(name)}\b")
    for source in project.containing(name):
        if source.may_match(head):
            for binders in names.binders(source.module, name).values():
                yield from ((source, binder) for binder in binders if binder.type == "function_definition")


def has_namesake(project: Project, name: str) -> bool:
    return project.remember(("has namesake", name), lambda: any(namesakes(project, name)))
