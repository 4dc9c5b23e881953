"""Python 2 ran over a dictionary or a set in another order, so what is run over must be a proven sequence."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.fixers.python.python2.difference import Difference, method_calls, receiving_call, word_set
from thc2aten.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, arguments_of, callee_of, inner_of, items, left_of, right_of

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


def differences(source: Source) -> Iterator[Difference]:
    module = source.module
    for name in _VIEWS:
        for call, receiver in method_calls(module, name):
            makers = [module.field(value, "function") for value in names.values(module, receiver)]
            is_ordered = makers and all(_keeps_order(module, maker) for maker in makers)
            if not is_ordered and not _is_order_ignored(source, call):
                yield Difference(call.start_byte, "Python 2 gave a dictionary's items in another order")
    for node in _iterated(source):
        if not _is_sequence(source, node):
            message = "if this is a dictionary or a set, Python 2 gave its items in another order"
            yield Difference(node.start_byte, message)


def _keeps_order(module: Module, maker: str) -> bool:
    """torch's `state_dict()` gives an OrderedDict. One that is written here may not."""
    if maker.endswith("state_dict"):
        functions = module.nodes("function_definition")
        return all(module.field(each, "name") != maker.rpartition(".")[2] for each in functions)
    return maker.endswith("OrderedDict")


def _iterated(source: Source) -> Iterator[Node]:
    module = source.module
    yield from map(right_of, module.nodes("for_statement", "for_in_clause"))
    unpackings = (node for node in module.nodes("assignment") if left_of(node).type in _PATTERNS)
    for unpacked in (*map(inner_of, module.nodes("list_splat")), *map(right_of, unpackings)):
        values = names.values(module, unpacked)
        if any(v.type in _DICTIONARY_DISPLAYS or module.field(v, "function") == "dict" for v in values):
            yield unpacked
    for step in module.nodes("augmented_assignment"):
        if any(value.type == "list" for value in names.values(module, left_of(step))):
            yield right_of(step)
    for call, receiver in method_calls(module, "update"):
        if any(module.field(v, "function").endswith("OrderedDict") for v in names.values(module, receiver)):
            yield from items(arguments_of(call))
    for call in module.nodes("call"):
        callee, (positional, keywords) = meanings.callee(source, call), module.arguments(call)
        name = callee.rpartition(".")[2] or module.field(callee_of(call), "attribute")
        if name in ("map", "filter", "imap", "ifilter", "ifilterfalse"):
            yield from positional[1:]
        elif name == "OrderedDict":
            yield from positional
            if len(keywords) > 1:
                yield arguments_of(call)
        elif name == "reduce":
            yield from positional[1:2]
        elif name in ("zip", "izip", "izip_longest"):
            yield from positional
        elif name in _KEEP_ORDER or "key" in keywords or (name in ("join", "extend") and not callee):
            yield from positional[:1]


def _is_sequence(source: Source, node: Node) -> bool:
    """Whether a value is shown to be neither a dictionary nor a set, by how it is made or used."""
    module = source.module
    node = edits.unwrapped(node)
    if node.type == "identifier":
        binders = names.bindings(module, node)
        return bool(binders) and all(_binds_sequence(source, binder, module[node]) for binder in binders)
    values = names.values(module, node)
    return _makes_sequence(source, node) or (bool(values) and all(_makes_sequence(source, v) for v in values))


def _binds_sequence(source: Source, binder: Node, name: str) -> bool:
    module = source.module
    value = names.assigned(module, binder, name)
    is_variadic = binder.type == "parameters" and any(module[each] == f"*{name}" for each in items(binder))
    if is_variadic or (value and _makes_sequence(source, value)):
        return True
    takers = (use.parent for use in names.uses(module, binder, name) if use.parent)
    return any(
        module.field(taker, "attribute") in _NOT_OF_DICTIONARIES
        or (taker.type == "subscript" and _makes_sequence(source, taker))
        for taker in takers
    )


def _makes_sequence(source: Source, node: Node) -> bool:
    """A view counts too, since it is judged on its own."""
    module = source.module
    match node.type:
        case "attribute":
            return module.field(node, "attribute") in _SEQUENCE_ATTRIBUTES
        case "subscript":
            return items(node)[-1].type == "slice"
        case "binary_operator":
            return module.field(node, "operator") in ("+", "*")
        case "call":
            callee, method = meanings.callee(source, node), module.field(callee_of(node), "attribute")
            if callee in _GIVE_SEQUENCES or _keeps_order(module, module.field(node, "function")):
                return True
            if callee.partition(".")[0] in _SEQUENCE_LIBRARIES:
                return not callee.endswith(".load")
            return method in _SEQUENCE_METHODS or method in _VIEWS
    return node.type in _SEQUENCE_DISPLAYS


def _is_order_ignored(source: Source, view: Node) -> bool:
    if call := receiving_call(view):
        is_alone = len(items(arguments_of(call))) == 1  # a `key` leaves ties to the order
        return is_alone and meanings.callee(source, call) in (
            "builtins.sorted",
            "builtins.len",
            "builtins.dict",
        )
    return source.module.field(view.parent or view, "operators") in ("in", "not in")
