"""Which places in a script never run together."""

from itertools import pairwise

from tree_sitter import Node

from thc2aten.syntax.python.tree import ancestors

Branches = dict[Node, Node]  # for an `if` statement, the branch that is taken


def are_exclusive(one: Node, other: Node) -> bool:
    """Whether two places are in different branches of an `if` that runs only once."""
    taken = branches_around(one)
    return bool(taken) and conflict(taken, branches_around(other))


def conflict(one: Branches, other: Branches) -> bool:
    return any(one.get(statement, branch) != branch for statement, branch in other.items())


def branches_around(node: Node) -> Branches:
    """The branches that hold a node, of each `if` that is in no loop."""
    found: Branches = {}
    for inner, outer in pairwise([node, *ancestors(node)]):
        if outer.type in ("for_statement", "while_statement"):
            found.clear()
        elif outer.type == "if_statement" and inner.type in ("block", "elif_clause", "else_clause"):
            found[outer] = inner
    return found
