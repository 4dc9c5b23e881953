"""The lists that became iterators or views, and the methods that dictionaries lost."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.python import code_search
from thc2aten.fixers.python.python2.difference import (
    Difference,
    builtin_calls,
    enclosed,
    method_calls,
    receiving_call,
)
from thc2aten.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, arguments_of, callee_of, items, left_of, member_of, owner_of

_READ_ALL = {
    *(f"builtins.{name}" for name in ("list", "tuple", "set", "frozenset", "dict", "sorted", "sum")),
    *("builtins.min", "builtins.max", "collections.OrderedDict"),
}
_PASS_ON = {f"builtins.{name}" for name in ("enumerate", "zip", "map", "filter")}
_WANT_AN_ITERATOR = {"builtins.iter", "builtins.next"}
_DICTIONARIES = {"builtins.dict", "collections.OrderedDict", "collections.defaultdict"}
_LOOPS = ("for_statement", "for_in_clause")


def differences(source: Source) -> Iterator[Difference]:
    module = source.module
    for name in ("map", "filter", "zip", "range"):
        for call in builtin_calls(module, name):
            yield from _builtin(source, call, name)
    for name in ("keys", "values", "items"):
        for call, receiver in method_calls(module, name):
            if not items(arguments_of(call)) and not _is_read_at_once(source, call, receiver):
                yield _view(source, call, receiver, name)
        yield from _iterator_methods(source, name)
    yield from _has_key(source)
    for call, _ in method_calls(module, "next"):
        if not items(arguments_of(call)) and not code_search.is_defined(source.project, "next"):
            yield Difference(call.start_byte, "iterators have no .next(): call next()", is_quiet=False)


def _builtin(source: Source, call: Node, name: str) -> Iterator[Difference]:
    module = source.module
    arguments = module.arguments(call)[0]
    if name == "map" and (len(arguments) != 2 or arguments[0].type == "none"):
        yield Difference(call.start_byte, "Python 2's map padded the shorter sequences with None")
        return
    if name == "range" and _is_only_iterated(source, call):
        return
    if _is_read_at_once(source, call, arguments_of(call)):
        return
    if name == "filter" and not (arguments and _is_list(source, arguments[-1])):
        yield Difference(
            call.start_byte, "Python 2's filter gave a list, a tuple or a string, as it was given"
        )
    else:
        yield _as_list(module, call, name)


def _view(source: Source, call: Node, receiver: Node, name: str) -> Difference:
    # A sparse tensor has values() too.
    if name == "values" and not _is_dictionary(source, receiver):
        return Difference(call.start_byte, "if this is a dictionary, Python 2's values() gave a list")
    return _as_list(source.module, call, name)


def _as_list(module: Module, call: Node, name: str) -> Difference:
    message = f"Python 2's {name}() gave a list"
    if names.bindings(module, call, "list"):
        return Difference(call.start_byte, message)
    # Python 3 code may step an iterator, or take a view for a set. It can index neither.
    may_be_meant = name != "range" and not _is_indexed(module, call)
    return Difference(call.start_byte, message, enclosed(call, "list"), changes_python_3=may_be_meant)


def _is_indexed(module: Module, node: Node) -> bool:
    return any(consumer.type == "subscript" for consumer in names.consumers(module, node))


def _is_only_iterated(source: Source, node: Node) -> bool:
    parent, call = edits.wrapped(node).parent, receiving_call(node)
    if call:
        return meanings.callee(source, call) in (*_PASS_ON, "builtins.reversed", "builtins.len")
    return parent is not None and parent.type in _LOOPS


def _is_read_at_once(source: Source, node: Node, origin: Node) -> bool:
    """Whether a sequence is read to its end before anything can change the `origin` that it is made from."""
    module = source.module
    node = edits.wrapped(node)
    parent = node.parent
    if not parent:
        return False
    if parent.type == "list_splat":
        return True
    if parent.type == "assignment":
        is_chained = parent.parent is not None and parent.parent.type == "assignment"
        return not is_chained and left_of(parent).type in ("pattern_list", "tuple_pattern", "list_pattern")
    if parent.type == "for_statement":
        return not _calls_for_each(module, node) and not _may_change(module, origin, items(parent)[-1])
    if parent.type == "for_in_clause":
        if parent.parent and parent.parent.type == "generator_expression" and _is_kept(parent.parent):
            return False
        return not _calls_for_each(module, node) and not _is_changed_by(module, origin, parent)
    is_view = node.type == "call" and callee_of(node).type == "attribute"
    if parent.type == "comparison_operator":
        return is_view and module.field(parent, "operators") in ("in", "not in") and items(parent)[-1] == node
    call = receiving_call(node)
    if not call:
        return False
    callee = meanings.callee(source, call)
    if callee in ("builtins.zip", "builtins.enumerate"):
        return not _calls_for_each(module, node) and _is_read_at_once(source, call, origin)
    if callee in _READ_ALL:
        return module.arguments(call)[0] == [node]
    if callee in _PASS_ON:
        # Calls that ran one function after the other would now take turns.
        function = items(arguments_of(node))[:1] if _calls_for_each(module, node) else []
        return all(
            each.type == "none" or meanings.of(source, each).startswith("builtins.") for each in function
        )
    if callee in _WANT_AN_ITERATOR:
        return is_view or callee == "builtins.next" or not _is_kept(call)
    if callee == "builtins.len":
        return is_view
    method = callee_of(call)
    return module.field(method, "attribute") == "join" and owner_of(method).type == "string"


def _is_kept(iterator: Node) -> bool:
    return (edits.wrapped(iterator).parent or iterator).type in ("assignment", "return_statement")


def _calls_for_each(module: Module, node: Node) -> bool:
    return module.field(node, "function") in ("map", "filter")


def _is_changed_by(module: Module, origin: Node, clause: Node) -> bool:
    others = (each for each in items(clause.parent) if each != clause)
    return any(_may_change(module, origin, each) for each in others)


def _may_change(module: Module, origin: Node, body: Node, follows_names: bool = True) -> bool:
    """Whether a loop does more with what it runs over than read an item."""
    parts = items(origin) if origin.type == "argument_list" else [origin]
    named_slices = [
        value
        for each in parts
        for value in names.values(module, each)
        if value != each and value.type == "subscript" and any(module.nodes("slice", within=value))
    ]
    # The slice of an array is a view, also when it has a name of its own.
    if follows_names:
        parts += map(owner_of, named_slices)
    for each in parts:
        if each.type == "subscript" and any(module.nodes("slice", within=each)):
            if _may_change(module, owner_of(each), body, follows_names=False):
                return True
        elif each.type == "subscript":
            same = (node for node in module.nodes("subscript", within=body) if module[node] == module[each])
            if not all(map(_reads_an_item, same)):
                return True
        if each.type not in ("identifier", "attribute"):
            continue
        if owner := module.field(each, "object"):
            methods = (callee_of(call) for call in module.nodes("call", within=body))
            if any(module.field(method, "object") == owner for method in methods):
                return True
        for name in module.identifiers(module[each].rpartition(".")[2], body):
            mention = name.parent if each.type == "attribute" else name
            if mention and module[mention] == module[each] and not _reads_an_item(mention):
                return True
    return False


def _reads_an_item(node: Node) -> bool:
    item = node.parent
    if not item or item.type != "subscript" or not item.parent:
        return False
    is_target = item.parent.child_by_field_name("left") == item and "assignment" in item.parent.type
    return not is_target and item.parent.type not in ("delete_statement", "pattern_list")


def _sole_values(module: Module, node: Node) -> list[Node | None]:
    if node.type != "identifier":
        return [node]
    return [names.assigned(module, binder, module[node]) for binder in names.bindings(module, node)] or [None]


def _is_made_by(source: Source, node: Node, displays: tuple[str, ...], functions: set[str]) -> bool:
    for value in _sole_values(source.module, node):
        if not value:
            return False
        if value.type not in displays and not (
            value.type == "call" and meanings.callee(source, value) in functions
        ):
            return False
    return True


def _is_list(source: Source, node: Node) -> bool:
    functions = {
        "os.listdir",
        "glob.glob",
        *(f"builtins.{n}" for n in ("list", "sorted", "range", "zip", "map")),
    }
    return _is_made_by(source, node, ("list", "list_comprehension"), functions)


def _is_dictionary(source: Source, node: Node) -> bool:
    return _is_made_by(source, node, ("dictionary", "dictionary_comprehension"), _DICTIONARIES)


def _iterator_methods(source: Source, name: str) -> Iterator[Difference]:
    module, old = source.module, f"iter{name}"
    for call, receiver in method_calls(module, old):
        # With an argument it is the function in `six`.
        if items(arguments_of(call)):
            continue
        fix = [edits.replace(member_of(callee_of(call)), name)]
        if not _is_only_iterated(source, call) and not _is_read_at_once(source, call, receiver):
            fix += enclosed(call, "iter")
        outer = receiving_call(call)
        if outer and meanings.callee(source, outer) == "builtins.next":
            fix += enclosed(call, "iter")
        if code_search.is_defined(source.project, old) or names.bindings(module, call, "iter"):
            fix = []
        yield Difference(call.start_byte, f"dictionaries have no {old}(): call {name}()", fix, is_quiet=False)


def _has_key(source: Source) -> Iterator[Difference]:
    module = source.module
    for call, receiver in method_calls(module, "has_key"):
        keys, fix = items(arguments_of(call)), []
        is_plain = len(keys) == 1 and keys[0].type in ("identifier", "string", "integer", "attribute")
        if is_plain and not code_search.is_defined(source.project, "has_key") and call.parent:
            is_test = call.parent.type in ("if_statement", "elif_clause", "not_operator", "boolean_operator")
            opener, closer = ("", "") if is_test else ("(", ")")
            fix = [
                Edit(call.start_byte, call.start_byte, f"{opener}{module[keys[0]]} in "),
                Edit(receiver.end_byte, call.end_byte, closer),
            ]
        yield Difference(call.start_byte, "dictionaries have no has_key(): use `in`", fix, is_quiet=False)
