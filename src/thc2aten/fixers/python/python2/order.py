"""Dictionaries and sets, whose items Python 2 gave in another order."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.fixers.python.python2.difference import Difference, method_calls, receiving_call
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items

_VIEWS = ("keys", "values", "items", "iterkeys", "itervalues", "iteritems")
_DISPLAYS = ("dictionary", "dictionary_comprehension", "set", "set_comprehension")
_UNORDERED = {
    *("builtins.dict", "builtins.set", "builtins.frozenset", "collections.defaultdict"),
    *("json.load", "json.loads"),
}
_ORDERED = ("OrderedDict", "state_dict")
_KEEP_ORDER = {f"builtins.{name}" for name in ("list", "tuple", "enumerate", "zip", "map", "filter", "iter")}
_IGNORE_ORDER = {
    f"builtins.{name}" for name in ("sorted", "len", "set", "dict", "sum", "min", "max", "any", "all")
}
_HARMLESS_CALLS = {"builtins.print", "builtins.setattr", "builtins.isinstance"}
_LOOPS = ("for_statement", "for_in_clause")


def differences(module: Module) -> Iterator[Difference]:
    message = "Python 2 gave the items of a dictionary or a set in another order: sort them"
    for node in (*_views(module), *_iterated(module)):
        if not _is_order_ignored(module, node):
            yield Difference(node.start_byte, message)


def _views(module: Module) -> Iterator[Node]:
    for name in _VIEWS:
        for call, receiver in method_calls(module, name):
            makers = [module.field(value, "function") for value in names.values(module, receiver)]
            is_ordered = makers and all(maker.endswith(_ORDERED) for maker in makers)
            if not items(call.children[-1]) and not is_ordered:
                yield call


def _iterated(module: Module) -> Iterator[Node]:
    """Those that are run over as they are."""
    found = [loop.child_by_field_name("right") for loop in module.nodes(*_LOOPS)]
    for call in module.nodes("call"):
        if f"builtins.{module.field(call, 'function')}" in _KEEP_ORDER or _is_join(module, call):
            found += module.arguments(call)[0]
    for node in filter(None, found):
        for value in names.values(module, node):
            if value.type in _DISPLAYS or (
                value.type == "call" and names.callee(module, value) in _UNORDERED
            ):
                yield node


def _is_join(module: Module, call: Node) -> bool:
    return module.field(call.children[0], "attribute") == "join"


def _is_order_ignored(module: Module, node: Node) -> bool:
    parent = edits.wrapped(node).parent
    if not parent:
        return False
    if call := receiving_call(node):
        callee = names.callee(module, call)
        if callee in ("builtins.list", "builtins.tuple"):
            return _is_order_ignored(module, call)
        return callee in _IGNORE_ORDER
    if parent.type == "comparison_operator":
        return module.field(parent, "operators") in ("in", "not in")
    if parent.type == "for_statement":
        return _treats_each_alone(module, parent)
    made = parent.parent if parent.type == "for_in_clause" else None
    if made and made.parent and made.parent.type == "call":
        return names.callee(module, made.parent) in _IGNORE_ORDER
    return made is not None and (made.type in _DISPLAYS or _is_order_ignored(module, made))


def _treats_each_alone(module: Module, loop: Node) -> bool:
    """Whether a loop only prints, and sets or deletes items, so that no round leaves a trace for the next."""
    body = loop.child_by_field_name("body")
    if any(module.nodes("augmented_assignment", "break_statement", "return_statement", "yield", within=body)):
        return False
    targets = (assignment.children[0] for assignment in module.nodes("assignment", within=body))
    callees = (names.callee(module, call) for call in module.nodes("call", within=body))
    return all(target.type == "subscript" for target in targets) and _HARMLESS_CALLS.issuperset(callees)
