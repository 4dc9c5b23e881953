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
    *("builtins.vars", "json.load", "json.loads", "yaml.load", "yaml.safe_load"),
}
_ORDERED = ("OrderedDict", "state_dict")
_KEEP_ORDER = {f"builtins.{name}" for name in ("list", "tuple", "enumerate", "zip", "map", "filter", "iter")}
_IGNORE_ORDER = {
    f"builtins.{name}" for name in ("sorted", "len", "set", "dict", "sum", "min", "max", "any", "all")
}
_SEQUENCE_DISPLAYS = (
    *("list", "list_comprehension", "tuple", "expression_list", "generator_expression", "string"),
)
_GIVE_SEQUENCES = {
    *_KEEP_ORDER,
    *(f"builtins.{name}" for name in ("sorted", "reversed", "range", "xrange", "open", "str")),
}
_SEQUENCE_LIBRARIES = ("os", "glob", "itertools", "numpy", "torch")
_SEQUENCE_METHODS = {
    *("split", "splitlines", "readlines", "strip", "size", "tolist", "numpy", "chunk", "unbind"),
    *("parameters", "named_parameters", "modules", "named_modules", "children", "named_children"),
}
_SEQUENCE_MEMBERS = {*_SEQUENCE_METHODS, "append", "extend", "sort", "shape", "saved_tensors", "param_groups"}
_RANDOM = ("random.", "numpy.random.", "torch.rand")
_HARMLESS_CALLS = {"builtins.print", "builtins.setattr", "builtins.isinstance"}
_LOOPS = ("for_statement", "for_in_clause")


def differences(module: Module) -> Iterator[Difference]:
    message = "Python 2 gave the items of a dictionary or a set in another order: sort them"
    for node in (*_views(module), *_taken_apart(module)):
        if not _is_order_ignored(module, node):
            yield Difference(node.start_byte, message)
    for node in _iterated(module):
        if not _is_sequence(module, node) and not _is_order_ignored(module, node):
            doubt = "if this is a dictionary or a set, Python 2 gave its items in another order"
            # Nearly every file loops over something unknown, so that alone is only reported.
            yield Difference(node.start_byte, doubt, is_quiet=_has_sign_of_disorder(module, node))
    for call in names.calls(module, "OrderedDict"):
        if len(module.arguments(call)[1]) > 1:
            yield Difference(call.start_byte, "Python 2 did not keep the order of keyword arguments")


def _views(module: Module) -> Iterator[Node]:
    for name in _VIEWS:
        for call, receiver in method_calls(module, name):
            makers = [module.field(value, "function") for value in names.values(module, receiver)]
            is_ordered = makers and all(maker.endswith(_ORDERED) for maker in makers)
            if not items(call.children[-1]) and not is_ordered:
                yield call


def _iterated(module: Module) -> Iterator[Node]:
    """The values that are run over as they are."""
    yield from filter(None, (loop.child_by_field_name("right") for loop in module.nodes(*_LOOPS)))
    for call in module.nodes("call"):
        function, positional = module.field(call, "function"), module.arguments(call)[0]
        is_join = function.endswith(".join") and call.children[0].children[0].type == "string"
        if function in ("enumerate", "list", "tuple", "iter") or function.endswith("OrderedDict") or is_join:
            yield from positional[:1]


def _taken_apart(module: Module) -> Iterator[Node]:
    """The dictionaries and sets in sight that are used in a way that is far more common for a sequence."""
    found = [splat.children[-1] for splat in module.nodes("list_splat")]
    for call in module.nodes("call"):
        function, (positional, keywords) = module.field(call, "function"), module.arguments(call)
        if function in ("zip", "map", "filter") or function.endswith(".extend") or "key" in keywords:
            found += positional
    found += (receiver for call, receiver in method_calls(module, "pop") if not items(call.children[-1]))
    for assignment in module.nodes("assignment"):
        if assignment.children[0].type in ("pattern_list", "tuple_pattern", "list_pattern"):
            found.append(assignment.children[-1])
    return (node for node in found if any(_is_unordered(module, v) for v in names.values(module, node)))


def _is_unordered(module: Module, node: Node) -> bool:
    if node.type == "binary_operator" and module.field(node, "operator") in ("-", "&", "|", "^"):
        return any(_is_unordered(module, value) for value in names.values(module, node.children[0]))
    return node.type in _DISPLAYS or (node.type == "call" and names.callee(module, node) in _UNORDERED)


def _has_sign_of_disorder(module: Module, node: Node) -> bool:
    """Whether it is made or used as a dictionary or a set, or the file passes a dictionary around."""
    if any(_is_unordered(module, value) for value in names.values(module, node)):
        return True
    if node.type == "identifier":
        if any(_declares(module, binder, f"**{module[node]}") for binder in names.bindings(module, node)):
            return True
    if node.parent and node.parent.type in _LOOPS:
        item = f"{module[node]}[{module.field(node.parent, 'left')}]"
        if any(module[each] == item for each in module.nodes("subscript", within=node.parent.parent)):
            return True
    return module.remember("passes a dictionary", lambda: _passes_dictionary(module))


def _passes_dictionary(module: Module) -> bool:
    passed = (part for outer in module.nodes("return_statement", "argument_list") for part in items(outer))
    values = (value for part in passed for value in names.values(module, part))
    return any(value.type in ("dictionary", "dictionary_comprehension") for value in values)


def _is_sequence(module: Module, node: Node) -> bool:
    """Whether a value is shown to be neither a dictionary nor a set, by how it is made or used."""
    node = edits.unwrapped(node)
    if node.type == "identifier":
        binders = names.bindings(module, node)
        return bool(binders) and all(_binds_sequence(module, binder, module[node]) for binder in binders)
    values = names.values(module, node)
    return _makes_sequence(module, node) or (bool(values) and all(_makes_sequence(module, v) for v in values))


def _binds_sequence(module: Module, binder: Node, name: str) -> bool:
    value = names.assigned(module, binder, name)
    if _declares(module, binder, f"*{name}") or (value and _makes_sequence(module, value)):
        return True
    takers = filter(None, (use.parent for use in names.uses(module, binder, name)))
    return any(
        taker.type in ("attribute", "subscript") and _makes_sequence(module, taker) for taker in takers
    )


def _declares(module: Module, binder: Node, parameter: str) -> bool:
    return binder.type == "parameters" and any(module[each] == parameter for each in items(binder))


def _makes_sequence(module: Module, node: Node) -> bool:
    """A view counts too, since it is judged on its own."""
    match node.type:
        case "attribute":
            return module.field(node, "attribute") in _SEQUENCE_MEMBERS
        case "subscript":
            return items(node)[-1].type == "slice"
        case "binary_operator":
            return module.field(node, "operator") in ("+", "*")
        case "call":
            callee, method = names.callee(module, node), module.field(node.children[0], "attribute")
            if callee in _GIVE_SEQUENCES or module.field(node, "function").endswith(_ORDERED):
                return True
            if callee.partition(".")[0] in _SEQUENCE_LIBRARIES:
                return method != "load"
            return method in _SEQUENCE_METHODS or method in _VIEWS
    return node.type in _SEQUENCE_DISPLAYS


def _is_order_ignored(module: Module, node: Node) -> bool:
    parent = edits.wrapped(node).parent
    if not parent:
        return False
    if call := receiving_call(node):
        callee = names.callee(module, call)
        if callee in ("builtins.list", "builtins.tuple"):
            return _is_order_ignored(module, call)
        return _ignores_order(module, call)
    if parent.type == "comparison_operator":
        return module.field(parent, "operators") in ("in", "not in")
    if parent.type == "for_statement":
        return _treats_each_alone(module, parent)
    made = parent.parent if parent.type == "for_in_clause" else None
    if made and made.parent and made.parent.type == "call":
        return _ignores_order(module, made.parent)
    if not made or any(
        names.callee(module, c).startswith(_RANDOM) for c in module.nodes("call", within=made)
    ):
        return False
    if made.type == "dictionary_comprehension":
        return _is_own_key(module, parent, items(made)[0].children[0])
    return made.type in _DISPLAYS or _is_order_ignored(module, made)


def _ignores_order(module: Module, call: Node) -> bool:
    """A `key` leaves ties to the order, and a sum with a start may join lists."""
    positional, keywords = module.arguments(call)
    is_alone = len(positional) < 2 or call.children[-1].type == "generator_expression"
    return is_alone and "key" not in keywords and names.callee(module, call) in _IGNORE_ORDER


def _is_own_key(module: Module, loop: Node, key: Node | None) -> bool:
    """Whether a key is made of the loop's first variable, so that no round overwrites another's item."""
    first = next(iter(module.nodes("identifier", within=loop.child_by_field_name("left"))), None)
    return key is not None and any(module.identifiers(module[first], key))


def _treats_each_alone(module: Module, loop: Node) -> bool:
    """Whether a loop only prints, and sets or deletes items, so that no round leaves a trace for the next."""
    body = loop.child_by_field_name("body")
    if any(module.nodes("augmented_assignment", "break_statement", "return_statement", "yield", within=body)):
        return False
    targets = (assignment.children[0] for assignment in module.nodes("assignment", within=body))
    callees = (names.callee(module, call) for call in module.nodes("call", within=body))
    keys = (target.child_by_field_name("subscript") for target in targets)
    return all(_is_own_key(module, loop, key) for key in keys) and _HARMLESS_CALLS.issuperset(callees)
