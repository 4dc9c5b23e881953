"""One place where Python 3 does something else than Python 2 did."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, owner_of


class Difference(NamedTuple):
    offset: int
    message: str
    edits: Sequence[Edit] = ()  # these keep the old meaning exactly
    is_quiet: bool = True  # as it stands, Python 3 may give another result instead of an exception
    changes_python_3: bool = False  # the edits would be wrong in code that was meant for Python 3

    @classmethod
    def unproven(cls, node: Node, what: str) -> "Difference":
        return cls(node.start_byte, f"{what} is not proven to mean in Python 3 what it did in Python 2")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def enclosed(node: Node, function: str) -> list[Edit]:
    start, end = node.byte_range
    return [Edit(start, start, f"{function}("), Edit(end, end, ")")]


def builtin_calls(module: Module, name: str) -> Iterator[Node]:
    for reference in edits.references(module, name):
        call = edits.call_of(reference)
        if call and not names.bindings(module, reference):
            yield call


def method_calls(module: Module, name: str) -> Iterator[tuple[Node, Node]]:
    """Each `receiver.name(...)`, with its receiver."""
    for identifier in module.identifiers(name):
        member = identifier.parent
        if member and member.child_by_field_name("attribute") == identifier:
            if call := edits.call_of(member):
                yield call, owner_of(member)


def receiving_call(node: Node) -> Node | None:
    """The call that takes a node as a positional argument."""
    parent = edits.wrapped(node).parent
    if parent and parent.type == "argument_list" and parent.parent and parent.parent.type == "call":
        return parent.parent
    return None


def has_future(module: Module, feature: str) -> bool:
    statements = (s for s in module.root.children if s.type == "future_import_statement")
    return any(any(module.identifiers(feature, statement)) for statement in statements)
