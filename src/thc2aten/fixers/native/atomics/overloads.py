"""The calls of `atomicAdd`, and the overloads that the project and THC's forwarder give them."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Span
from thc2aten.project import Source
from thc2aten.project.known import legacy
from thc2aten.project.native import types
from thc2aten.project.native.facts import visible_passing
from thc2aten.project.native.instantiation import UNKNOWN
from thc2aten.syntax.cpp import Call, Code, Declaration, Node, declarations_of, function_at, nodes, scopes

HELPER, HEADER = "thc2aten::atomic_add", "thc2aten_atomics.cuh"

TORCH_HALF = re.compile(r"(?:(?:at|c10|torch)::)?(Half|BFloat16)")
ODD_INTEGER = re.compile(
    r"(?:std::)?(?:u?int(?:8|16)_t|int64_t|long(?: long)?(?: int)?|(?:unsigned |signed )?(?:char|short)|bool)"
)


def atomic_adds(code: Code, within: Span | None = None) -> Iterator[Call]:
    found = nodes.calls(code, "atomicAdd", within)
    return (call for call in found if len(call.arguments) == 2 and not call.receiver and not call.qualifier)


def own_overloads(source: Source) -> Iterator[tuple[Declaration, str]]:
    """A file's own `atomicAdd` definitions, each with the type that it adds to."""
    if not source.may_name("atomicAdd"):
        return
    for function in declarations_of(source.code, "atomicAdd"):
        kind = types.named_type(source, function.parameters[0].type) if function.parameters else None
        if function.body and kind:
            yield function, UNKNOWN if kind.is_parameter else family(kind.name)


def overloading(source: Source) -> Iterator[Source]:
    """The files in sight that have an overload of their own."""
    return visible_passing(source, _has_overload)


def _has_overload(source: Source) -> bool:
    return any(own_overloads(source))


def family(name: str) -> str:
    half = TORCH_HALF.fullmatch(name)
    return half[1] if half else "int64_t" if name in ("long", "long int", "std::int64_t") else name


def _is_forwarder(header: str) -> bool:
    return header == "THC/THCAtomics.cuh"


def _is_gone(header: str) -> bool:
    return legacy.is_th_header(header) and header not in ("THC/THCAtomics.cuh", "THC/THCDeviceUtils.cuh")


def is_served_by_forwarder(source: Source) -> bool:
    """Whether the calls build today, through the header of THC's atomics that torch still has."""
    if not source.sees_header(_is_forwarder) or sees_gone_header(source):
        return False
    return not has_rival_overload(source)


def has_rival_overload(source: Source) -> bool:
    return any(visible_passing(source, _rivals_torchs))


def sees_gone_header(source: Source) -> bool:
    return source.sees_header(_is_gone)


def _rivals_torchs(source: Source) -> bool:
    """Whether a file has an overload that ATen's atomics have too."""
    for function, kind in own_overloads(source):
        is_torchs = kind == "double" or TORCH_HALF.fullmatch(kind) or ODD_INTEGER.fullmatch(kind)
        if is_torchs and scopes.is_at_top(function):
            return True
    return False


def is_in_overload(call: Call) -> bool:
    function = function_at(call.node)
    return bool(function and function.name == "atomicAdd")


def half_test(condition: Node) -> bool | None:
    """True if a part of the condition asks whether a type is half, False if it asks for anything but."""
    for part in condition.walk("identifier", "type_identifier", "namespace_identifier", "sizeof_expression"):
        size = nodes.other_operand(part, "==", "!=") if part.kind == "sizeof_expression" else None
        if size and part.parent:
            if size.spelling == "2" or size.spelling.lower().endswith("half)"):
                return part.parent.operator == "=="
        elif part.spelling.startswith("is_same"):
            if any(each.spelling.lower().endswith("half") for each in nodes.template_arguments(part)):
                return part.code.before(part.code.qualified_start(part.start)).text != "!"
    return None
