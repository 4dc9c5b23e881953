"""A tensor descriptor whose strides make elements overlap, which cuDNN no longer takes."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source
from thc2aten.project.native.instantiation import enclosing_calls
from thc2aten.syntax.cpp import (
    Call,
    Declaration,
    Node,
    as_operand,
    can_repeat,
    editing,
    nodes,
    replace,
    scopes,
)

_OVERLAP = (
    "these strides make a tensor's elements overlap. cuDNN accepts the descriptor, "
    "then fails every query with NOT_SUPPORTED or BAD_PARAM"
)
_READERS = ("cudnnSet", "packed_strides")


@on_call("cudnnSetTensorNdDescriptor", "cudnnSetTensor4dDescriptorEx")
def cudnn_overlapping_strides(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    arguments = call.arguments
    if _has_wrong_strides(call):
        _, _, rank, sizes, given = arguments
        packed = f"thc2aten::packed_strides({rank.text}, {sizes.text}).data()"
        edits = (
            [replace(given, packed), *_orphan(given)]
            if can_repeat(rank) and not source.is_read_as_c(call.start)
            else []
        )
        yield Site(given.start, edits, _OVERLAP, safe=False, includes=["thc2aten_cudnn.h"])
    elif len(arguments) == 10 and _overlap([*map(_number, arguments[2:6])], [*map(_number, arguments[6:])]):
        c, h, w = map(as_operand, arguments[3:6])
        edit = Edit(arguments[6].start, arguments[9].end, f"{c} * {h} * {w}, {h} * {w}, {w}, 1")
        yield Site(edit.start, [edit], _OVERLAP, safe=False)


def _has_wrong_strides(call: Call) -> bool:
    is_descriptor = call.name == "cudnnSetTensorNdDescriptor" and len(call.arguments) == 5
    return is_descriptor and _overlap(_numbers(call, 3), _numbers(call, 4))


def _overlap(sizes: list[int | None] | None, steps: list[int | None] | None) -> bool:
    if not steps or len(steps) < 2:
        return False
    spanning = [
        (step, size) for step, size in zip(steps, sizes or [None] * len(steps), strict=False) if size != 1
    ]
    if all(step == 1 for step in steps):
        return len(spanning) > 1
    known = sorted((step, size) for step, size in spanning if step and size)
    # Two dimensions meet if the longer step is a whole number of the shorter one's, within its extent.
    return any(
        far % near == 0 and far < near * size
        for i, (near, size) in enumerate(known)
        for far, _ in known[i + 1 :]
    )


def _array(argument: Node) -> Declaration | None:
    """The `a` of `a`, `a.data()` or `&a[0]`."""
    start = argument.start + 1 if argument.text.startswith("&") else argument.start
    name = argument.code.at(argument.code.after(start).start)
    is_whole = argument.spelling.lstrip("&").removeprefix(name.text) in ("", ".data()", "[0]")
    return scopes.variable(name) if is_whole else None


def _numbers(call: Call, index: int) -> list[int | None] | None:
    """The elements of an array argument, as far as the source tells them."""
    array, rank = _array(call.arguments[index]), _number(call.arguments[2])
    if not array or array.kind == "parameter":
        return None
    assigned = []
    for use in scopes.uses(array):
        element, reader = use.inside("subscript_expression"), next(enclosing_calls(use), None)
        if value := element and nodes.assigned_value(element):
            assigned.append(_number(value))
        elif "const" not in array.specifiers and not (reader and reader.name.startswith(_READERS)):
            return None
    if assigned:
        return [1] * (rank or len(assigned) + 1) if set(assigned) == {1} and not array.initializer else None
    if not array.initializer:
        return None
    values = list(map(_number, array.initializer.children))
    if array.initializer.kind == "initializer_list":
        return values[:rank]
    is_filled = "vector" in array.type_name and len(values) == 2
    return [values[1]] * min(rank or values[0] or 2, 8) if is_filled else None


def _number(node: Node) -> int | None:
    declared = scopes.variable(node)
    is_constant = declared and declared.specifiers & {"const", "constexpr"}
    text = (scopes.value_of(node) if is_constant else node).spelling
    if len(macros := node.code.macros_named.get(text, [])) == 1:
        text = node.code.body_spelling(macros[0])
    return int(text) if text.isascii() and text.isdigit() else None


def _orphan(argument: Node) -> list[Edit]:
    """Removes the array if only fixed calls read it, and its declaration holds nothing else."""
    array = _array(argument)
    if not array or scopes.is_global(array) or not array.is_alone:
        return []
    readers = [(use, next(enclosing_calls(use), None)) for use in scopes.uses(array)]
    is_unused = all(c and _has_wrong_strides(c) and c.arguments[4].holds(use) for use, c in readers)
    return [editing.remove_declaration(array)] if is_unused else []
