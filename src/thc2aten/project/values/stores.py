"""What a file writes into a tensor or a list after it is made."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.values import variables
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, left_of, owner_of, parent_of, right_of

ADDING = ("+=", "add_", "scatter_add_", "index_add_")

_VIEWS = ("view", "view_as", "narrow", "select", "squeeze", "unsqueeze", "t", "transpose", "permute")
_COLLECTING = ("append", "extend", "insert")


class Store(NamedTuple):
    how: str  # an operator such as `=` or `|=`, or a method
    value: Node


def stores(module: Module, node: Node) -> list[Store]:
    """The writes into what a variable or a member holds."""
    if variables.is_own_member(module, node):
        name = module.field(node, "attribute")
        return module.remember(("stores", name), lambda: _among(module, variables.members(module, name)))
    if node.type != "identifier":
        return []
    found = []
    for binder in names.bindings(module, node):
        uses = names.uses(module, binder, module[node])
        found += module.remember(("stores", binder, module[node]), partial(_among, module, uses))
    return found


def _among(module: Module, uses: Iterable[Node]) -> list[Store]:
    return [store for use in uses if (store := _store(module, use))]


def _store(module: Module, use: Node) -> Store | None:
    target = use
    while outer := parent_of(target):
        if outer.type == "augmented_assignment" and left_of(outer) == target:
            return Store(module.field(outer, "operator"), right_of(outer))
        if outer.type == "assignment" and left_of(outer) == target and target != use:
            return Store("=", right_of(outer))
        if outer.type not in ("attribute", "subscript") or owner_of(outer) != target:
            return None
        member, call = module.field(outer, "attribute"), edits.call_of(outer)
        if call and (member.endswith("_") or member in _COLLECTING):
            return stored_by(module, call, member)
        if call and member in _VIEWS:
            target = call
        elif outer.type == "subscript" or member == "data":
            target = outer
        else:
            return None
    return None


def stored_by(module: Module, call: Node, method: str) -> Store | None:
    """What a method such as `fill_` or `append` writes, which is its last argument."""
    positional, keywords = module.arguments(call)
    values = [*positional, *(keywords[key] for key in ("value", "fill_value", "src") if key in keywords)]
    return Store(method, values[-1]) if values else None
