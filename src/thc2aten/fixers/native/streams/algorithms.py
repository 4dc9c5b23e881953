"""The algorithms of thrust and cub."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Span
from thc2aten.fixers.native.streams import arguments
from thc2aten.fixers.native.streams.model import Work, unknown
from thc2aten.project import Source, Text
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Call, Node, as_call, insert, nodes, replace, scopes, words_of

POLICY = "thrust::cuda::par"
CUB_CLASS = re.compile(
    r"Device(?:Scan|Reduce|Select|Partition|Histogram|RunLengthEncode|AdjacentDifference|Spmv|Transform"
    r"|For|Copy|Memcpy|Merge|\w+Sort|Segmented\w+)|CachingDeviceAllocator"
)

# All the iterators of one of these are in the same memory, which is not so for a copy.
_ALGORITHM = re.compile(
    r"(?:stable_)?(?:sort|partition)(?:_by_key)?|(?:transform_)?(?:(?:in|ex)clusive_scan|reduce)(?:_by_key)?"
    r"|(?:transform|count|find|remove|replace|gather|scatter)(?:_if)?|(?:for_each|fill|generate)(?:_n)?"
    r"|(?:unique|merge|set_(?:union|intersection|difference))(?:_by_key)?|(?:min|max|minmax)_element"
    r"|(?:lower|upper)_bound|binary_search|sequence|tabulate|reverse|inner_product|adjacent_difference"
)
_NO_WORK = re.compile(
    r"make_\w+|\w+_iterator|\w+_pointer_cast|device_ptr|get|tie|tuple|pair|complex|distance"
    r"|plus|minus|multiplies|divides|negate|m(?:in|ax)(?:imum)?|(?:greater|less)(?:_equal)?|(?:not_)?equal_to"
    r"|identity|placeholders|cuda|device|host|seq"
)
_GIVES_AN_ITERATOR = re.compile(r"m(?:in|ax)_element|(?:lower|upper)_bound|find(?:_if)?")
_DEVICE_POINTERS = ("device_ptr", "device_pointer_cast")
# The index of the stream, in the overload that has the most arguments.
_CUB_STREAM_AT = {
    **dict.fromkeys(("InclusiveSum", "ExclusiveSum"), ("DeviceScan", 5)),
    **dict.fromkeys(("Sum", "Min", "Max"), ("DeviceReduce", 5)),
    **dict.fromkeys(("SortKeys", "SortKeysDescending"), ("DeviceRadixSort", 7)),
    **dict.fromkeys(("SortPairs", "SortPairsDescending"), ("DeviceRadixSort", 9)),
    "Flagged": ("DeviceSelect", 7),
    "Encode": ("DeviceRunLengthEncode", 7),
}


def of_thrust(source: Source, offset: int) -> Iterator[Work]:
    """`offset` is that of the name after `thrust::`."""
    name, call = source.code.after(offset).text, nodes.call_at(source.code, offset)
    if _NO_WORK.fullmatch(name):
        return
    if name == "device_vector":
        yield Work(offset, obstacle="thrust::device_vector")
    elif call and call.arguments and not call.node.is_damaged:
        yield from _under_policy(source, call)
    else:
        yield unknown(offset, f"thrust::{name}")


def _under_policy(source: Source, call: Call) -> Iterator[Work]:
    first = call.arguments[0]
    policy = scopes.value_of(first)
    made, stream = as_call(policy), arguments.current_at(source, policy)
    if made and made.name == "on" and len(made.arguments) == 1:
        yield from arguments.given_as(source, made.arguments[0])
    elif policy.spelling in ("thrust::device", POLICY):
        yield Work(call.start, [replace(policy, f"{POLICY}.on({stream})")])
    elif made and made.callee.spelling == POLICY:
        yield Work(call.start, [insert(policy.end, f".on({stream})")])
    elif policy.spelling not in ("thrust::host", "thrust::seq"):
        is_default = _is_device_pointer(first)
        if is_default and _ALGORITHM.fullmatch(call.name):
            stream = arguments.current_at(source, first)
            yield Work(call.start, [insert(first.start, f"{POLICY}.on({stream}), ")])
        else:
            yield Work(call.start, obstacle=f"thrust::{call.name}", is_default=is_default)


def dereferences(source: Source, span: Span) -> Iterator[Work]:
    """On the host, `pointer[i]` is a copy on the default stream, and `sort(pointer, end)` is thrust's."""
    code = source.code
    if any(map(code.mentions, _DEVICE_POINTERS)):
        for node in code.nodes("subscript_expression", "pointer_expression"):
            pointer = node.child("argument") if span.start <= node.start < span.end else None
            if pointer and node.operator != "&" and _is_device_pointer(pointer):
                yield Work(node.start, obstacle=f"the copy behind `{node.spelling}`")
        for name in filter(_ALGORITHM.fullmatch, words_of(code.mask[span.start : span.end])):
            for call in nodes.calls(code, name, span):
                if not call.qualifier and any(map(_is_device_pointer, call.arguments)):
                    yield Work(call.start, obstacle=f"thrust::{name}")


def is_renamed(text: Text) -> bool:
    """Whether a file lets code work through thrust with no `thrust::`."""
    code = text.code
    for offset in code.find("thrust") if "thrust" in text.words else ():
        statement = code.at(offset).statement
        is_alias = statement.kind in ("type_definition", "alias_declaration")
        if is_alias and code.mentions("device_ptr", statement.span):
            return True
        if (
            code.before(offset).text in ("using", "namespace")
            or statement.kind == "namespace_alias_definition"
        ):
            return True
    return False


def _is_device_pointer(node: Node) -> bool:
    declared = scopes.variable(node := _without_offset(node))
    if declared and declared.type and declared.type_name != "auto":
        return not declared.pointers and nodes.name_of(declared.type).spelling in _DEVICE_POINTERS
    call = as_call(_without_offset(scopes.value_of(node)))
    if call and _GIVES_AN_ITERATOR.fullmatch(call.name):
        return any(_is_device_pointer(each) for each in call.arguments if not each.holds(node))
    return call is not None and call.name in _DEVICE_POINTERS


def _without_offset(node: Node) -> Node:
    while sides := nodes.operands(node := nodes.bare(node), "+", "-"):
        node, _ = sides
    return node


def of_cub(source: Source, offset: int) -> Iterator[Work]:
    """`offset` is that of the class in `cub::DeviceScan::InclusiveSum`."""
    code = source.code
    owner = code.after(offset)
    call = nodes.call_at(code, code.after(code.after(owner.end).end).start)
    if not call or not call.arguments:
        yield unknown(offset, f"cub::{owner.text}")
    elif not (_only_asks_for_size(call) or arguments.is_current(source, call.arguments[-1])):
        expected, index = _CUB_STREAM_AT.get(call.name, ("", 0))
        # A shorter overload has its stream where the longest has its last number.
        last = types.type_of(source, call.arguments[-1])
        ends_with_number = last is not None and not last.name.endswith(arguments.STREAM_TYPES)
        if expected == owner.text and len(call.arguments) >= index + (not ends_with_number):
            yield from arguments.at_index(source, call.argument_list, index)
        else:
            yield Work(offset, obstacle=f"cub::{owner.text}::{call.name}", is_default=ends_with_number)


def _only_asks_for_size(call: Call) -> bool:
    """With no scratch memory, an algorithm of cub's says how much it needs."""
    return call.arguments[0].spelling in nodes.NULLS
