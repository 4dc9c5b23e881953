"""The way from a piece of Python out to its module, by the constructs that may guard it."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.syntax.python.tree import below, enclosing


def through(node: Node, *types: str) -> Iterator[tuple[Node, Node]]:
    """Each ancestor of these types, after its child that holds the node. What lies between is skipped."""
    while (inner := below(node, types)) and (outer := enclosing(node, *types)):
        yield inner, outer
        node = outer
