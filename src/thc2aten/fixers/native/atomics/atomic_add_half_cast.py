"""A pointer that may be float or double is taken for half, so the add scrambles its low bits."""

import re
from collections.abc import Iterable, Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.native.atomics.home_made import forwarding
from thc2aten.fixers.native.atomics.overloads import HEADER, HELPER, atomic_adds, half_test
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.project.native.instantiation import UNKNOWN, possible_types
from thc2aten.syntax.cpp import (
    Call,
    Declaration,
    Node,
    as_call,
    bare,
    declared_by,
    function_at,
    nodes,
    replace,
    scopes,
    words_of,
)

_ANY_HALF = re.compile(r"(?:(?:at|c10|torch)::)?Half|(?:__)?half")
_CONVERSIONS = ("__float2half", "__float2half_rn", "__double2half", "__half", "half")
_CHOICES = ("if_statement", "switch_statement", "conditional_expression")


@on_file("atomicAdd")
def atomic_add_half_cast(source: Source, settings: Settings) -> Iterator[Site]:
    if "half" not in source.code.mask.lower():
        return
    repaired = set()
    for call in atomic_adds(source.code):
        cast, function = nodes.as_cast(scopes.value_of(call.arguments[0])), function_at(call.node)
        target = types.named_type(source, cast[0]) if cast else None
        if not (cast and target and target.pointers == 1 and _ANY_HALF.fullmatch(target.name)):
            continue
        if not function or not function.body or function.body in repaired or _is_half_only(call, function):
            continue
        pointer = bare(cast[1])
        kind = types.type_of(source, pointer)
        kinds, is_generic = possible_types(source, kind, call.node), bool(kind and kind.is_parameter)
        names = [each.name for each in function.parameters]
        is_wrapper = len(names) == 2 and pointer.text == names[0] and _only_adds(function.body, names[1])
        if not kinds & {"float", "double"} and not (kinds == {UNKNOWN} and is_wrapper and is_generic):
            continue
        if any(each.endswith(("int16_t", "short")) for each in kinds):
            continue  # such integers hold the bits of halves
        if not is_wrapper and _adds_in_other_types(source, function):
            continue
        # A buffer declared float may really hold halves; a template that is also half's cannot.
        is_sure = is_generic and source.uses_torch  # the helper needs c10
        if is_wrapper and function.name != "atomicAdd":
            repaired.add(function.body)
            is_safe = is_sure and not _passes_cudas_half(source, function)
            yield Site(call.start, [forwarding(function, function.body)], safe=is_safe, includes=[HEADER])
        else:
            edit = replace(call.node, f"{HELPER}({pointer.text}, {_unconverted(call.arguments[1]).text})")
            is_safe = is_sure and call.node.holds(pointer) and _does_without_half(source, call)
            is_safe = is_safe and _is_taken_for_every_type(source, function.body, kinds)
            yield Site(call.start, [edit], safe=is_safe, includes=[HEADER])


def _is_taken_for_every_type(source: Source, body: Node, kinds: Iterable[str]) -> bool:
    """Whether half meets the cast too, and no flag or reader shows that the memory holds halves."""
    if not any(map(_ANY_HALF.fullmatch, kinds)) or any(body.walk(*_CHOICES)):
        return False
    adds = [call.node for call in atomic_adds(source.code, body.span)]
    mentions = (body.code.at(at) for name in ("half", "__half") for at in body.code.find(name, body.span))
    return all(any(add.holds(mention) for add in adds) for mention in mentions)


def _passes_cudas_half(source: Source, function: Declaration) -> bool:
    """Whether it takes or returns a `__half`, which torch's flags let nothing convert."""
    kinds = (types.named_type(source, each.type) for each in (function, *function.parameters))
    return any(kind and kind.name in ("__half", "half") for kind in kinds)


def _adds_in_other_types(source: Source, function: Declaration) -> bool:
    """Whether a function chooses between half and another type, so that its cast is meant."""
    for call in atomic_adds(source.code, function.node.span):
        cast = nodes.as_cast(scopes.value_of(call.arguments[0]))
        target = types.named_type(source, cast[0]) if cast else None
        if not target or not _ANY_HALF.fullmatch(target.name):
            return True
    return False


def _does_without_half(source: Source, call: Call) -> bool:
    """Whether neither the value nor the result is a `__half`, which torch's flags let nothing convert."""
    if not nodes.statement_of(call.node):
        return False
    value = _unconverted(call.arguments[1])
    kind = types.type_of(source, value)
    return kind.name not in ("__half", "half") if kind else value is not bare(call.arguments[1])


def _is_half_only(call: Call, function: Declaration) -> bool:
    """Whether a test of the type, around the call or ahead of it, may keep other types away."""
    tests = function.whole.walk("condition_clause", "static_assert_declaration")
    heads = (*function.whole.children, *function.node.children)
    for test in (each for each in (*tests, *heads) if each.end <= call.start):
        branch = test.parent.child("consequence") if test.parent else None
        asks, words = half_test(test), words_of(test.spelling)
        if asks is False or (asks and (not branch or branch.holds(call.node))):
            return True
        if branch and words & {"is_same", "is_same_v"} and words & {"float", "double"}:
            return True
    return False


def _only_adds(body: Node, value: str) -> bool:
    """Whether a body does nothing but convert its arguments and add once, whichever type it is given."""
    if body.kind in ("compound_statement", "else_clause"):
        adding = [each for each in body.children if any(atomic_adds(body.code, each.span))]
        return len(adding) <= 1 and all(_only_adds(each, value) for each in body.children)
    if body.kind == "if_statement":
        condition, *branches = body.children
        is_type_test = words_of(condition.spelling) & {"is_same", "is_same_v", "sizeof"}
        return bool(is_type_test) and all(_only_adds(branch, value) for branch in branches)
    if body.kind == "declaration":
        values = [each.initializer for each in declared_by(body)]
        return all(each and _unconverted(each).kind == "identifier" for each in values)
    call = as_call(body.first) if body.kind in ("expression_statement", "return_statement") else None
    if not call or call not in atomic_adds(body.code, body.span):
        return False
    is_plain = _unconverted(call.arguments[0]).kind == "identifier"
    return is_plain and _unconverted(scopes.value_of(_unconverted(call.arguments[1]))).text == value


def _unconverted(node: Node) -> Node:
    """An expression without its casts, and its conversions to half."""
    node = bare(node)
    if (cast := nodes.as_cast(node)) and re.search("(?i)half|float", cast[0].spelling):
        return _unconverted(cast[1])
    call = as_call(node)
    is_conversion = call and call.name in _CONVERSIONS and len(call.arguments) == 1
    return _unconverted(call.arguments[0]) if call and is_conversion else node
