"""Python 2 ran over a dictionary or a set in another order, so what is run over must be a proven sequence."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.fixers.python.python2.difference import Difference, method_calls, receiving_call, word_set
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items

_VIEWS = ("keys", "values", "items", "iterkeys", "itervalues", "iteritems")
_DICTIONARY_DISPLAYS = ("dictionary", "dictionary_comprehension")
_PATTERNS = ("pattern_list", "tuple_pattern", "list_pattern")
_KEEP_ORDER = word_set("enumerate filter iter list map tuple zip OrderedDict")
_GIVE_SEQUENCES = {f"builtins.{name}" for name in (*_KEEP_ORDER, "sorted", "reversed", "range", "xrange")}
_SEQUENCE_DISPLAYS = word_set("expression_list generator_expression list list_comprehension string tuple")
_SEQUENCE_LIBRARIES = ("os", "glob", "itertools", "numpy", "torch")
_SEQUENCE_METHODS = word_set(
    """children chunk modules named_children named_modules named_parameters numpy parameters readlines size
    split splitlines strip tolist unbind"""
)
_SEQUENCE_ATTRIBUTES = word_set("needs_input_grad param_groups saved_tensors saved_variables shape")
_NOT_OF_DICTIONARIES = _SEQUENCE_METHODS | _SEQUENCE_ATTRIBUTES | word_set("append extend sort")


def differences(module: Module) -> Iterator[Difference]:
    for name in _VIEWS:
        for call, receiver in method_calls(module, name):
            makers = [module.field(value, "function") for value in names.values(module, receiver)]
            is_ordered = makers and all(_keeps_order(module, maker) for maker in makers)
            if not is_ordered and not _is_order_ignored(module, call):
                yield Difference(call.start_byte, "Python 2 gave a dictionary's items in another order")
    for node in _iterated(module):
        if not _is_sequence(module, node):
            message = "if this is a dictionary or a set, Python 2 gave its items in another order"
            yield Difference(node.start_byte, message)


def _keeps_order(module: Module, maker: str) -> bool:
    """torch's `state_dict()` gives an OrderedDict. One that is written here may not."""
    if maker.endswith("state_dict"):
        functions = module.nodes("function_definition")
        return all(module.field(each, "name") != maker.rpartition(".")[2] for each in functions)
    return maker.endswith("OrderedDict")


def _iterated(module: Module) -> Iterator[Node]:
    loops = module.nodes("for_statement", "for_in_clause")
    yield from filter(None, (loop.child_by_field_name("right") for loop in loops))
    unpackings = (node for node in module.nodes("assignment") if node.children[0].type in _PATTERNS)
    for unpacking in (*module.nodes("list_splat"), *unpackings):
        values = names.values(module, unpacking.children[-1])
        if any(v.type in _DICTIONARY_DISPLAYS or module.field(v, "function") == "dict" for v in values):
            yield unpacking.children[-1]
    for step in module.nodes("augmented_assignment"):
        if any(value.type == "list" for value in names.values(module, step.children[0])):
            yield step.children[-1]
    for call, receiver in method_calls(module, "update"):
        if any(module.field(v, "function").endswith("OrderedDict") for v in names.values(module, receiver)):
            yield from items(call.children[-1])
    for call in module.nodes("call"):
        callee, (positional, keywords) = names.callee(module, call), module.arguments(call)
        name = callee.rpartition(".")[2] or module.field(call.children[0], "attribute")
        if name in ("map", "filter", "imap", "ifilter", "ifilterfalse"):
            yield from positional[1:]
        elif name == "OrderedDict":
            yield from (*positional, *([call.children[-1]] if len(keywords) > 1 else ()))
        elif name == "reduce":
            yield from positional[1:2]
        elif name in ("zip", "izip", "izip_longest"):
            yield from positional
        elif name in _KEEP_ORDER or "key" in keywords or (name in ("join", "extend") and not callee):
            yield from positional[:1]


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
    is_variadic = binder.type == "parameters" and any(module[each] == f"*{name}" for each in items(binder))
    if is_variadic or (value and _makes_sequence(module, value)):
        return True
    takers = filter(None, (use.parent for use in names.uses(module, binder, name)))
    return any(
        module.field(taker, "attribute") in _NOT_OF_DICTIONARIES
        or (taker.type == "subscript" and _makes_sequence(module, taker))
        for taker in takers
    )


def _makes_sequence(module: Module, node: Node) -> bool:
    """A view counts too, since it is judged on its own."""
    match node.type:
        case "attribute":
            return module.field(node, "attribute") in _SEQUENCE_ATTRIBUTES
        case "subscript":
            return items(node)[-1].type == "slice"
        case "binary_operator":
            return module.field(node, "operator") in ("+", "*")
        case "call":
            callee, method = names.callee(module, node), module.field(node.children[0], "attribute")
            if callee in _GIVE_SEQUENCES or _keeps_order(module, module.field(node, "function")):
                return True
            if callee.partition(".")[0] in _SEQUENCE_LIBRARIES:
                return not callee.endswith(".load")
            return method in _SEQUENCE_METHODS or method in _VIEWS
    return node.type in _SEQUENCE_DISPLAYS


def _is_order_ignored(module: Module, view: Node) -> bool:
    if call := receiving_call(view):
        is_alone = len(items(call.children[-1])) == 1  # a `key` leaves ties to the order
        return is_alone and names.callee(module, call) in ("builtins.sorted", "builtins.len", "builtins.dict")
    return module.field(view.parent or view, "operators") in ("in", "not in")
