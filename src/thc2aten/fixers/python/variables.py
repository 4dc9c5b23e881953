"""The values that a variable is sure to have, and those that a name, a member or a call may have."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, items

_PLAIN_DECORATORS = ("@staticmethod", "@torch.no_grad()")
_UNFOLLOWED = ("global_statement", "nonlocal_statement", "case_pattern", "as_pattern")
_VIEWS = ("view", "view_as", "narrow", "select", "squeeze", "unsqueeze", "t", "transpose", "permute")
_COLLECTING = ("append", "extend", "insert")


class Store(NamedTuple):
    how: str  # an operator such as `=` or `|=`, or a method
    value: Node


def sure_binders(module: Module, use: Node) -> list[Node]:
    """All that may have bound a variable. Empty if code out of sight may have, too."""
    name = module[use]
    if module.remember(("rebound unseen", name), lambda: _is_rebound_unseen(module, name)):
        return []
    binders = names.bindings(module, use)
    if binders and _function_around(binders[0]) is None and _function_around(use) is not None:
        return []  # any module can set a global before the function runs
    if any(names.scope_of(binder).type == "class_definition" for binder in binders):
        return []
    return binders


def _is_rebound_unseen(module: Module, name: str) -> bool:
    for node in module.identifiers(name):
        outer = node.parent
        while outer and outer.type in ("dotted_name", "splat_pattern"):
            outer = outer.parent
        if outer and outer.type in _UNFOLLOWED:
            return True
    return False


def _function_around(node: Node) -> Node | None:
    return next((n for n in ancestors(node) if n.type in ("function_definition", "lambda")), None)


def assigned(module: Module, binder: Node, name: str) -> Node | None:
    """What a binder gives to the name, unless a star hides which value goes where."""
    if binder.type != "assignment":
        return None
    sides = [*items(binder.children[0]), *items(binder.children[-1])]
    if any(part.type in ("list_splat", "list_splat_pattern") for part in sides):
        return None
    return names.assigned(module, binder, name)


def sure_values(module: Module, node: Node) -> list[Node]:
    """Every value that a variable can have, or none if one is unknown. Anything else is its own value."""
    node = edits.unwrapped(node)
    if node.type != "identifier":
        return [node]
    values = []
    for binder in sure_binders(module, node):
        value = assigned(module, binder, module[node])
        if value is None:
            return []
        values.append(edits.unwrapped(value))
    return values


def unpacked_from(module: Module, binder: Node, name: str) -> tuple[Node, int] | None:
    """The `value` of `a, name, b = value`, and the place of the name."""
    if binder.type != "assignment" or not binder.children[0].type.endswith(("pattern_list", "_pattern")):
        return None
    targets = items(binder.children[0])
    written = [module[target] for target in targets]
    if written.count(name) != 1 or any(target.type == "list_splat_pattern" for target in targets):
        return None
    return edits.unwrapped(binder.children[-1]), written.index(name)


def all_lead_on(start: Node, step: Callable[[Node], list[Node] | None]) -> bool:
    """Whether every chain of steps ends well. A step gives the next nodes, or None for a bad end."""
    pending, seen = [start], {start}
    for node in pending:
        following = step(node)
        if following is None:
            return False
        pending += (each for each in following if each not in seen)
        seen.update(following)
    return True


def possible_values(module: Module, node: Node) -> list[Node]:
    """What this file gives to a variable or a member, or returns from a call. There may be more."""
    if node.type == "call":
        return _returned(module, node.children[0])
    if node.type == "conditional_expression":
        return items(node)[::2]
    if node.type == "identifier":
        return names.values(module, node)
    if node.type == "attribute" and module.field(node, "object") in ("self", "ctx"):
        return [*names.values(module, node), *_registered(module, node)]
    return []


def _returned(module: Module, callee: Node) -> list[Node]:
    """What a function of this module, or a method called through `self`, may return."""
    name = module.field(callee, "attribute") if module.field(callee, "object") == "self" else module[callee]
    if not name.isidentifier():
        return []
    definitions = [binder for scope in names.binders(module, name).values() for binder in scope]
    if len(definitions) != 1 or definitions[0].children[0].type != "def":
        return []
    function = definitions[0]
    is_method = names.scope_of(function).type == "class_definition"
    if is_method != (callee.type == "attribute"):
        return []
    if any(module[decorator] not in _PLAIN_DECORATORS for decorator in decorators(function)):
        return []
    return results(module, function)


def decorators(function: Node) -> list[Node]:
    outer = function.parent
    return items(outer)[:-1] if outer and outer.type == "decorated_definition" else []


def results(module: Module, function: Node) -> list[Node]:
    """The expressions that a function returns."""
    exits = module.nodes("return_statement", within=function)
    return [value for each in exits if names.scope_of(each) == function for value in items(each)]


def _registered(module: Module, member: Node) -> Iterator[Node]:
    """What `register_buffer` gave to the member."""
    for call in names.calls(module, "register_buffer"):
        arguments = module.arguments(call)[0]
        if len(arguments) > 1 and module.string_value(arguments[0]) == module.field(member, "attribute"):
            yield arguments[1]


def stores(module: Module, node: Node) -> list[Store]:
    """What this file writes into the tensor or the list that a variable or a member holds."""

    def among(uses: Iterable[Node | None]) -> list[Store]:
        return [store for use in uses if use and (store := _store(module, use))]

    if node.type == "attribute" and module.field(node, "object") in ("self", "ctx"):
        members = (name.parent for name in module.identifiers(module.field(node, "attribute")))
        return module.remember(("stores", module[node]), lambda: among(members))
    if node.type != "identifier":
        return []
    found = []
    for binder in names.bindings(module, node):
        uses = names.uses(module, binder, module[node])
        found += module.remember(("stores", binder, module[node]), partial(among, uses))
    return found


def _store(module: Module, use: Node) -> Store | None:
    target = use
    while (outer := target.parent) and outer.children[0] == target:
        if outer.type == "augmented_assignment" or (outer.type == "assignment" and target != use):
            return Store(module[outer.children[1]], outer.children[-1])
        member = module.field(outer, "attribute")
        if (member.endswith("_") or member in _COLLECTING) and (call := edits.call_of(outer)):
            return stored_by(module, call, member)
        if member in _VIEWS and (call := edits.call_of(outer)):
            target = call
        elif outer.type == "subscript" or member == "data":
            target = outer
        else:
            break
    return None


def stored_by(module: Module, call: Node, method: str) -> Store | None:
    """What a method such as `fill_` or `append` writes, which is its last argument."""
    positional, keywords = module.arguments(call)
    values = [*positional, *(keywords[key] for key in ("value", "fill_value", "src") if key in keywords)]
    return Store(method, values[-1]) if values else None


def is_stepped(module: Module, use: Node) -> bool:
    """Whether `name += ...` or its kin may have changed a variable."""
    name = module[use]

    def scopes() -> set[Node]:
        steps = (n.parent for n in edits.references(module, name) if n.parent and n.parent.children[0] == n)
        return {names.scope_of(step) for step in steps if step and step.type == "augmented_assignment"}

    stepped = module.remember(("stepped", name), scopes)
    return any(names.scope_of(binder) in stepped for binder in names.bindings(module, use))
