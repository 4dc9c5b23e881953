"""Which types a template parameter can take: follows calls up to a dispatch macro or a written type."""

import re
from collections.abc import Iterator
from functools import partial

from thc2aten.project.known.library import Type
from thc2aten.project.native import types
from thc2aten.project.native.facts import kept, walk_of
from thc2aten.project.project import Source
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import Declaration, Node, function_at, nodes, scopes, words_of

UNKNOWN = "?"
# By the names of torch's own macros, and by the types and tags that a project's macro expands to.
_DISPATCHED = (
    (r"AT_\w*(?:HALF|REDUCED)\w*|k?Half|kFloat16|(?:__)?half", {"at::Half"}),
    (r"AT_\w*REDUCED\w*|k?BFloat16", {"at::BFloat16"}),
    (r"AT_\w*(?:(?<!REDUCED_)FLOATING|ALL_TYPES)\w*|float|k?Float", {"float", "double"}),
    (r"AT_\w*(?:ALL_TYPES|INTEGRAL|INDEX_TYPES)\w*|k?Long|int64_t", {"int64_t", "int"}),
    (r"k?(?:Byte|Char|Short|Bool)|kU?Int(?:8|16)|u?int(?:8|16)_t", {"uint8_t"}),  # stands for the narrow ones
)


def possible_types(source: Source, kind: Type | None, node: Node) -> set[str]:
    """The concrete types behind `kind` at a node, with UNKNOWN wherever the trail ends."""
    return _possible(source, kind, node, walk_of(source, "instantiation"))


def _possible(source: Source, kind: Type | None, node: Node, walk: Walk) -> set[str]:
    if not kind:
        return {UNKNOWN}
    if not kind.is_parameter:
        return {kind.name}
    parameter, function = scopes.lookup(node, kind.name), function_at(node)
    if not parameter or parameter.kind != "template":
        return _dispatched(source, node) or {UNKNOWN}
    if not function or not function.whole.holds(parameter.node):
        return {UNKNOWN}
    passed = partial(_passed, source, function, parameter, walk)
    return walk.ask(parameter.node, passed, set()) or {UNKNOWN}


def _passed(source: Source, function: Declaration, parameter: Declaration, walk: Walk) -> set[str]:
    """What the calls of a function template give for one of its parameters."""
    index = parameter.node.index
    deduced = [n for n, each in enumerate(function.parameters) if parameter.name in words_of(each.type_name)]
    found: set[str] = set()
    for user, name, arguments in _uses(source, function.name):
        if index < len(given := nodes.template_arguments(name)):
            passed = types.named_type(user, given[index])
        else:
            kinds = (types.type_of(user, arguments[n]) for n in deduced if n < len(arguments))
            passed = next(filter(None, kinds), None)
            passed = passed.arguments[0] if passed and passed.is_accessor else passed
        found |= (not passed and _dispatched(user, name)) or _possible(user, passed, name, walk)
    return found


def _uses(source: Source, name: str) -> Iterator[tuple[Source, Node, list[Node]]]:
    """Each call, explicit instantiation and address taken: its file, its name and its arguments."""
    for user in source.with_includers():
        if not user.may_name(name):
            continue
        for position in user.code.find(name):
            node = user.code.at(position)
            if call := nodes.call_at(user.code, position):
                yield user, node, call.arguments
            elif node.statement.kind == "template_instantiation" or nodes.template_arguments(node):
                yield user, node, []


def enclosing_calls(node: Node) -> Iterator[nodes.Call]:
    """The calls that take the code around a node as an argument."""
    for outer in node.enclosing():
        head = outer.first if outer.kind == "macro_statement" else None
        owner = outer.parent if outer.kind == "argument_list" else head
        if call := nodes.as_call(owner):
            yield call


@kept
def is_dispatch(source: Source, name: str) -> bool:
    """Whether a macro comes to one of torch's, or switches on a scalar type as those do."""
    words = source.expansion([name])
    names_the_type = "scalar_t" in words and not words.isdisjoint(("using", "typedef"))
    return names_the_type or any(word.startswith(("AT_DISPATCH_", "AT_PRIVATE_CASE_")) for word in words)


def _dispatched(source: Source, node: Node) -> set[str]:
    """The types of the dispatch macros whose lambda holds a node."""
    found: set[str] = set()
    for call in (call for call in enclosing_calls(node) if is_dispatch(source, call.name)):
        tags = words_of(" ".join(each.spelling for each in call.arguments if not each.holds(node)))
        for word in source.expansion([call.name, *tags]):
            found.update(*(names for pattern, names in _DISPATCHED if re.fullmatch(pattern, word)))
    return found
