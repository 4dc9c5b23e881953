"""Whether every use that a Python script makes of a flag is understood to lead to a compiler or a message."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project import Source
from thc2aten.project.builds import flow, takers
from thc2aten.project.builds.flow import Value
from thc2aten.project.files.text import module_name
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import references
from thc2aten.syntax.python.tree import Module, condition_of, enclosing, items

_LIST, _TABLE, _JOINED = "l", "t", "j"
_MAX_NESTING = 6  # of lists and tables, which a loop could deepen for ever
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


class _Store(NamedTuple):
    """The flag goes into a variable or an attribute, or is the result of a function."""

    name: Value
    shape: str


_Step = _Place | _Store


class _UnknownUse(Exception):
    pass


def followed(flags: Iterable[Value], is_compiler: Callable[[Value], bool]) -> set[Source] | None:
    """The scripts that the flags pass through. None if one of their uses is not understood."""
    starts = [_Place(flag.at(flag.node)) for flag in flags]
    stores: dict[Hashable, _Store] = {}

    def hold_back(store: _Store) -> list[_Place]:
        stores.setdefault(_question(store), store)
        return []

    def follow_stores() -> set[Source] | None:
        readers = _Readers()
        return _spread(
            [place for each in stores.values() for place in readers.of(each)], is_compiler, readers.of
        )

    near = _spread(starts, is_compiler, hold_back)
    if not near or not stores:
        return near
    # Many flags go into the same few variables, whose readers are followed once.
    source = starts[0].value.source
    far = source.module.remember(("followed", is_compiler, frozenset(stores)), follow_stores)
    return None if far is None else near | far


def _spread(
    starts: list[_Place], is_compiler: Callable[[Value], bool], readers_of: Callable[[_Store], list[_Place]]
) -> set[Source] | None:
    pending: list[_Place] = []
    seen: set[_Place] = set()

    def reach(places: Iterable[_Place]) -> None:
        for place in places:
            # A joined list may become an empty argument, which is not the same as none.
            if len(place.shape) > _MAX_NESTING or place.shape.startswith(_JOINED + _LIST):
                raise _UnknownUse
            if place not in seen:
                seen.add(place)
                pending.append(place)

    try:
        reach(starts)
        for place in pending:
            for step in _steps(place, is_compiler):
                reach(readers_of(step) if isinstance(step, _Store) else [step])
    except _UnknownUse:
        return None
    return {place.value.source for place in seen}


def _steps(place: _Place, is_compiler: Callable[[Value], bool]) -> Sequence[_Step]:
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
        case "conditional_expression" if condition_of(parent) != node:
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
            return [_Store(value.at(names.scope_of(node)).child("name"), shape)]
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


def _through_call(call: Value, argument: _Place, is_compiler: Callable[[Value], bool]) -> Sequence[_Step]:
    module, function, shape = call.source.module, call.child("function"), argument.shape
    name = function.text.rpartition(".")[2]
    if is_compiler(call):  # an extension keeps its flags, where the script can still reach them
        return list(_attributes(call.source, "extra_compile_args", shape))
    if own := list(map(call.at, flow.functions_named(module, name))) or flow.functions_called(call):
        return [place for function in own for place in _passed(function, call, argument)]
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
    elif meanings.callee(call.source, call.node) == "shlex.split":
        return [_Place(call, _LIST)]
    raise _UnknownUse


def _passed(function: Value, call: Value, argument: _Place) -> Sequence[_Step]:
    module, node = function.source.module, argument.value.node
    parameters = flow.parameters(module, function.node)
    if node.type == "keyword_argument":
        keyword = call.source.module.field(node, "name")
        named = [p for p in parameters if module[flow.name_of(p)] == keyword]
        taking = named or [p for p in parameters if p.type == "dictionary_splat_pattern"]
    elif node.type.endswith("splat"):
        taking = []
    else:
        taking = parameters[call.source.module.arguments(call.node)[0].index(node) :]
    if not taking:
        raise _UnknownUse
    around = {"dictionary_splat_pattern": _TABLE, "list_splat_pattern": _LIST}.get(taking[0].type, "")
    return _parameter_readers(function.at(flow.name_of(taking[0])), argument.shape + around)


def _parameter_readers(name: Value, shape: str) -> Sequence[_Step]:
    return _stored(name, shape, enclosing(name.node, "function_definition", "lambda"))


def _stored(target: Value, shape: str, scope: Node | None = None) -> Sequence[_Step]:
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
        return [_Store(target.child("attribute"), shape)]
    elif node.type == "identifier":
        return [_Store(target, shape)]
    raise _UnknownUse


class _Variable(NamedTuple):
    source: Source
    name: str
    scope: Node
    is_member: bool
    shape: str


def _variable(store: _Store) -> _Variable:
    name, shape = store
    module = name.source.module
    is_member = name.node.parent is not None and name.node.parent.type == "attribute"
    scope = module.root if is_member else names.owner(module, name.text, name.node)
    return _Variable(name.source, name.text, scope, is_member, shape)


def _question(store: _Store) -> Hashable:
    """A key that is equal for stores with the same readers. An `if` with one branch hides none."""
    around = flow.branches_around(store.name.node).items()
    hiding = (branch for statement, branch in around if statement.child_by_field_name("alternative"))
    return _variable(store), frozenset(hiding)


class _Readers:
    """Hands out each reader of a variable once, however often the variable is written."""

    def __init__(self) -> None:
        self._unread: dict[_Variable, list[Node]] = {}
        self._asked: set[Hashable] = set()

    def of(self, store: _Store) -> list[_Place]:
        question = _question(store)
        if question in self._asked:
            return []
        self._asked.add(question)
        name, shape = store
        module, variable = name.source.module, _variable(store)
        scope, is_member = variable.scope, variable.is_member
        found: list[_Place] = []
        if variable not in self._unread:
            self._unread[variable] = [] if is_member else list(references(module, name.text, scope))
            if scope.type != "function_definition":
                found += _attributes(name.source, name.text, shape)
                found += _in_other_modules(name.source, name.text, shape)
        unread = []
        for node in self._unread[variable]:
            if flow.are_exclusive(name.node, node):
                unread.append(node)
            else:
                found.append(_Place(name.at(node), shape))
        self._unread[variable] = unread
        return found


def _in_other_modules(source: Source, name: str, shape: str) -> Iterator[_Place]:
    """What reads a global by way of an import, also of a module that only hands it on."""
    for holder, known_as in takers.holders(source, name):
        if (holder, known_as) != (source, name):
            yield from (_Place(Value(holder, node), shape) for node in references(holder.module, known_as))
        for importer in takers.candidates(holder, known_as):
            if importer.may_name(known_as):
                yield from _members(importer, holder, known_as, shape)


def _members(importer: Source, holder: Source, name: str, shape: str) -> Iterator[_Place]:
    """The attributes that may be a global of another module, which may have been handed around."""
    is_imported = any(imports.find_module(importer, path) is holder for path in imports.paths(importer))
    if is_imported or importer.may_name(module_name(holder.path)):
        for place in _attributes(importer, name, shape):
            if is_imported or flow.module_named(place.value.child("object")) is holder:
                yield place


def _attributes(source: Source, name: str, shape: str) -> list[_Place]:
    return [_Place(attribute, shape) for attribute in flow.attributes_named(source, name)]
