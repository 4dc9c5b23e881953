"""Whether every use that a Python script makes of a flag is understood to lead to a compiler or a message."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project import Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import Value
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import references
from thc2aten.syntax.python.tree import Module, ancestors, items

_LIST, _TABLE, _JOINED = "l", "t", "j"
_DEEPEST = 6
_LISTS = ("list", "tuple", "set", "expression_list", "list_comprehension", "generator_expression")
_KEEP_IT = ("parenthesized_expression", "boolean_operator", "binary_operator", "concatenated_string")
_TAKE_NO_VALUE = (
    *("expression_statement", "global_statement", "function_definition", "dotted_name", "aliased_import"),
    *("parameters", "typed_parameter", "list_splat_pattern", "dictionary_splat_pattern", "pattern_list"),
    "tuple_pattern",
)
_COPIERS = ("list", "tuple", "set", "sorted", "dict", "copy", "deepcopy", "get", "getenv")
_ONLY_ASK = ("print", "info", "debug", "warn", "warning", "isinstance")
_OF_THESE_FLAGS = re.compile(r"std|\+\+|ABI|arch|code|sm_|compute|\d\d|^-X|^\W+$")


class _Place(NamedTuple):
    value: Value
    shape: str = ""  # the lists and tables around the flag, from the innermost


class _UnknownUse(Exception):
    pass


def followed(flags: Iterable[Value], is_compiler: Callable[[Value], bool]) -> set[Source] | None:
    """The scripts that the flags pass through. None if one of their uses is not understood."""
    pending = [_Place(flag.at(flag.node)) for flag in flags]
    seen = set(pending)
    try:
        for place in pending:
            for step in _steps(place, is_compiler):
                # A joined list may become an empty argument, which is not the same as none.
                if len(step.shape) > _DEEPEST or step.shape.startswith(_JOINED + _LIST):
                    return None
                if step not in seen:
                    seen.add(step)
                    pending.append(step)
    except _UnknownUse:
        return None
    return {place.value.source for place in seen}


def _steps(place: _Place, is_compiler: Callable[[Value], bool]) -> Iterable[_Place]:
    value, shape = place
    module, node, parent = value.source.module, value.node, value.node.parent
    if not parent or parent.type in _TAKE_NO_VALUE:
        return []
    outer = value.at(parent)
    if parent.type in _LISTS:
        return [_Place(outer, shape + _LIST)]
    if parent.type == "boolean_operator" and shape.endswith((_LIST, _JOINED)):
        right = outer.child("right")
        if right.node != node and right.text not in ("[]", "()"):  # a list that is emptied turns false
            raise _UnknownUse
    if parent.type in _KEEP_IT or parent.type == "dictionary":
        return [_Place(outer, shape)]
    match parent.type:
        case "conditional_expression" if items(parent)[1] != node:
            return [_Place(outer, shape)]
        case "interpolation" if parent.parent:
            return [_Place(value.at(parent.parent), _JOINED if shape else "")]
        case "pair" if outer.child("value").node == node:
            return [_Place(outer, shape + _TABLE)]
        case "list_splat":
            return [_Place(outer, shape[:-1])]
        case "dictionary_splat" | "keyword_argument":
            return [_Place(outer, shape)]
        case "subscript" if outer.child("value").node == node:
            is_keyed = module.string_value(outer.child("subscript").node) is not None
            if is_keyed or shape.endswith(_TABLE) or len(shape) > 1:
                return [_Place(outer, shape if items(parent)[-1].type == "slice" else shape[:-1])]
        case "assignment" | "augmented_assignment":
            left = outer.child("left")
            return [] if left.node == node else [_Place(outer, shape), *_stored(left, shape)]
        case "default_parameter" | "typed_default_parameter":
            name = outer.child("name")
            return [] if name.node == node else _parameter_readers(name, shape)
        case "for_statement" | "for_in_clause" if parent.parent:
            if outer.child("left").node == node:
                return []
            loop = parent if parent.type == "for_statement" else parent.parent
            return _stored(outer.child("left"), shape[:-1], loop)
        case "return_statement":
            return _readers(value.at(names.scope_of(node)).child("name"), shape)
        case "call":  # of the function that returns it
            return [_Place(outer, shape)]
        case "attribute" if parent.parent and parent.parent.type == "call":
            return _through_method(value.at(parent.parent), shape)
        case "argument_list" if parent.parent:
            return _through_call(value.at(parent.parent), place, is_compiler)
        case "comparison_operator":
            if all(part == node or _is_another_matter(module, part) for part in items(parent)):
                return []
    raise _UnknownUse


def _is_another_matter(module: Module, sought: Node) -> bool:
    text = module.string_value(sought)
    return sought.type == "none" or (text is not None and not _OF_THESE_FLAGS.search(text))


def _through_method(call: Value, shape: str) -> list[_Place]:
    module = call.source.module
    given = module.arguments(call.node)[0]
    first = module[given[0]] if given else ""
    match call.child("function").child("attribute").text:
        case "append" | "extend" | "update":
            return []
        case "insert" if first == "0":
            return []
        case "copy" | "format" | "strip":
            return [_Place(call, shape)]
        case "split" if not first.strip("\"' "):
            return [_Place(call, _LIST)]
        case "get" | "setdefault":
            return [_Place(call, shape[:-1])]
        case "values":
            return [_Place(call, shape)]
        case "items":
            return [_Place(call, shape + _LIST)]
        case "remove" | "startswith" if given and _is_another_matter(module, given[0]):
            return []
    raise _UnknownUse


def _through_call(call: Value, argument: _Place, is_compiler: Callable[[Value], bool]) -> list[_Place]:
    module, function, shape = call.source.module, call.child("function"), argument.shape
    name = function.text.rpartition(".")[2]
    if is_compiler(call):  # an extension keeps its flags, where the script can still reach them
        return list(_attributes(call.source, "extra_compile_args", shape))
    own = [node for node in module.nodes("function_definition") if module.field(node, "name") == name]
    if own:
        return [place for node in own for place in _passed(call.at(node), call, argument)]
    if name in _ONLY_ASK:
        stream = module.arguments(call.node)[1].get("file")
        if not stream or module[stream].startswith("sys."):
            return []
    elif name in ("append", "insert"):
        return _stored(function.child("object"), shape + _LIST)
    elif name in ("extend", "update", "dict"):
        shape += _TABLE if argument.value.node.type == "keyword_argument" else ""
        return [_Place(call, shape)] if name == "dict" else _stored(function.child("object"), shape)
    elif name in _COPIERS:
        return [_Place(call, shape)]
    elif name in ("join", "format", "str"):
        return [_Place(call, _JOINED if shape else "")]
    elif name == "sum":
        return [_Place(call, shape[:-1])]
    elif function.text == "shlex.split":
        return [_Place(call, _LIST)]
    raise _UnknownUse


def _passed(function: Value, call: Value, argument: _Place) -> list[_Place]:
    module, node = function.source.module, argument.value.node
    parameters = [p for p in items(function.child("parameters").node) if module[p] not in ("self", "cls")]
    if node.type == "keyword_argument":
        keyword = module.field(node, "name")
        named = [p for p in parameters if module[_name_of(p)] == keyword]
        taking = named or [p for p in parameters if p.type == "dictionary_splat_pattern"]
    elif node.type.endswith("splat"):
        taking = []
    else:
        taking = parameters[module.arguments(call.node)[0].index(node) :]
    if not taking:
        raise _UnknownUse
    around = {"dictionary_splat_pattern": _TABLE, "list_splat_pattern": _LIST}.get(taking[0].type, "")
    return _parameter_readers(function.at(_name_of(taking[0])), argument.shape + around)


def _name_of(parameter: Node) -> Node:
    while parameter.type != "identifier" and parameter.named_children:
        parameter = parameter.named_children[0]
    return parameter


def _parameter_readers(name: Value, shape: str) -> list[_Place]:
    function = next(
        outer for outer in ancestors(name.node) if outer.type in ("function_definition", "lambda")
    )
    return _stored(name, shape, function)


def _stored(target: Value, shape: str, scope: Node | None = None) -> list[_Place]:
    """What may read a value once it is in a variable, an attribute or an entry of a table."""
    module, node = target.source.module, target.node
    if node.type == "identifier" and scope:
        return [_Place(target.at(found), shape) for found in references(module, target.text, scope)]
    if node.type in ("pattern_list", "tuple_pattern") and len(shape) > 1:
        return [place for part in items(node) for place in _stored(target.at(part), shape[:-1], scope)]
    if node.type == "subscript":
        owner = target.child("value")
        if not owner.text.endswith("environ"):
            return _stored(owner, shape + _TABLE)
    elif node.type == "attribute":
        return _readers(target.child("attribute"), shape)
    elif node.type == "identifier":
        return _readers(target, shape)
    raise _UnknownUse


def _readers(name: Value, shape: str) -> list[_Place]:
    source, module = name.source, name.source.module
    is_member = name.node.parent is not None and name.node.parent.type == "attribute"
    owners = names.binders(module, name.text)
    scope = next((outer for outer in ancestors(name.node) if outer in owners), module.root)
    nodes = [] if is_member else list(references(module, name.text, scope))
    found = [_Place(name.at(node), shape) for node in nodes if not flow.are_exclusive(name.node, node)]
    if is_member or scope.type != "function_definition":
        found += _attributes(source, name.text, shape)
        for other in source.project.containing(name.text):
            if other is not source:
                found += _imported(other, name, shape)
    return found


def _attributes(source: Source, name: str, shape: str) -> Iterator[_Place]:
    for node in source.module.identifiers(name):
        if node.parent and node.parent.child_by_field_name("attribute") == node:
            yield _Place(Value(source, node.parent), shape)


def _imported(importer: Source, name: Value, shape: str) -> Iterator[_Place]:
    if not importer.may_name(name.text):
        return
    for bound, path, _ in importer.module.imports():
        package, _, member = path.rpartition(".")
        if member != "*" and flow.find_module(importer, path) is name.source:
            yield from _attributes(importer, name.text, shape)
        elif member in (name.text, "*") and flow.find_module(importer, package or ".") is name.source:
            for node in references(importer.module, name.text if bound == "*" else bound):
                yield _Place(Value(importer, node), shape)
