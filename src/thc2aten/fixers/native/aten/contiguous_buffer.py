"""Buffers from `zeros_like` or `clone` were contiguous before torch 1.5; now they keep their model's strides.

A kernel that reads the model's raw memory beside the buffer's needs the two to match, so that is left alone.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.known.legacy import TORCH_NAMESPACES
from thc2aten.project.native import types
from thc2aten.syntax.cpp import (
    Call,
    Node,
    argument_of,
    function_at,
    insert,
    member_call_on,
    nodes,
    scopes,
    words_of,
)

_REORDERS = {name + end for name in ("transpose", "permute", "t", "movedim", "swapaxes") for end in ("", "_")}
_MAKES_CONTIGUOUS = {"contiguous", "Contiguous", "zeros", "ones", "empty"}
_FLATTENED = "it is transposed, so the view that merges its dimensions throws"
_SHARED = "the result is then viewed; a helper that reads both as raw memory needs a contiguous model too"
_RAW = {"data", "data_ptr"}
_OPTIONS = {"options", "type", "dtype", "device", "scalar_type", "TensorOptions", "ScalarType"}
_FORMATS = {"MemoryFormat", "suggest_memory_format", "LEGACY_CONTIGUOUS_MEMORY_FORMAT"}


class _History(NamedTuple):
    """What a function does with a tensor: the first offset of each."""

    members: dict[str, int]
    made_by: dict[str, int]  # the words of the values that it is given
    passed_to: dict[str, int]


@on_call("at::zeros_like", "at::empty_like", "at::ones_like", "at::full_like", ".clone")
def contiguous_buffer(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    model, function = call.receiver or next(iter(call.arguments), None), function_at(call.node)
    if (
        not model
        or not function
        or _may_name_a_format(call)
        or (call.receiver and not types.is_tensor(source, model))
    ):
        return
    reason = _needs_contiguity(source, call, model, function.node)
    if not reason:
        return
    is_harmless = reason == _FLATTENED and _stays_in_aten(call)
    is_safe = is_harmless or is_older(source, (1, 5))
    if is_safe is False:
        return  # the code was written for the strides that it gets
    is_safe = is_safe and reason != _SHARED
    end = call.arguments[-1].end if call.arguments else call.end - 1
    edit = insert(end, (", " if call.arguments else "") + "at::MemoryFormat::Contiguous")
    message = f"{call.name} keeps its model's strides since torch 1.5, and {reason}"
    yield Site(call.start, [edit], message, safe=bool(is_safe), severity=None if is_safe else "warning")


def _stays_in_aten(call: Call) -> bool:
    """Whether only operators see the buffer, so that its strides cannot change a value in any torch."""
    for use in scopes.later_mentions(call.node):
        is_assigned = nodes.assigned_value(use) is not None
        if not (is_assigned or member_call_on(use) or use.inside("subscript_expression")):
            return False
    return True


def _may_name_a_format(call: Call) -> bool:
    further = call.arguments[0 if call.receiver else 2 if call.name == "full_like" else 1 :]
    if not further or call.receiver or len(further) > 1:
        return bool(further)
    words = words_of(scopes.value_of(further[0]).spelling)
    return bool(words & _FORMATS) or not (words & _OPTIONS or nodes.name_of(further[0]).text.startswith("k"))


def _members(mentions: Iterable[Node]) -> set[str]:
    return {call.name for call in map(member_call_on, mentions) if call}


def _helpers_given(mentions: Iterable[Node]) -> set[str]:
    """The functions and macros that get a tensor whole, and that may ignore its strides."""
    calls = (call for call, _ in map(argument_of, mentions) if call and not call.receiver)
    return {call.name for call in calls if call.qualifier not in (*TORCH_NAMESPACES, "std")}


def _history(model: Node, function: Node) -> _History:
    code, history, spelling = model.code, _History({}, {}, {}), model.spelling
    for position in reversed(list(code.find(code.after(model.start).text, function.span))):
        node = code.at(position)
        while node.parent and node.parent.start == position and len(node.spelling) < len(spelling):
            node = node.parent
        if node.spelling == spelling and node.parent and not code.is_member(position):
            if node.role in ("left", "declarator") and (value := node.parent.last):
                history.made_by.update(dict.fromkeys(words_of(value.spelling), value.end))
            history.members.update(dict.fromkeys(_members([node]), position))
            if call := argument_of(node)[0]:
                history.passed_to[call.name] = position
    return history


def _needs_contiguity(source: Source, call: Call, model: Node, function: Node) -> str | None:
    mentions = list(scopes.later_mentions(call.node))
    members = _members(mentions)
    if not members & {"view", *_RAW} or model.spelling.endswith("contiguous()"):
        return None
    history = source.code.remember((_history, function, model.spelling), lambda: _history(model, function))
    called, made_by, checks = (
        {name for name, at in seen.items() if at < call.node.start} for seen in history
    )
    if made_by & _FORMATS:
        return None  # the author knew of memory formats
    reordered = _REORDERS & (made_by | _members(model.walk())) or called & {"transpose_", "t_"}
    if not reordered and (
        made_by & _MAKES_CONTIGUOUS or "is_contiguous" in called | source.expansion(checks)
    ):
        return None
    if reordered and members.isdisjoint({*_RAW, "reshape", "contiguous"}) and _loses_a_dimension(mentions):
        return _FLATTENED
    reads_model = history.members.keys() & _RAW
    if "view" in members and (reordered or not reads_model or not members & _RAW):
        helpers = _helpers_given(mentions)
        is_shared = helpers & history.passed_to.keys() or (helpers and reads_model)
        return _SHARED if is_shared and not reordered else "the result is then viewed"
    if members & {"stride", "strides"} or not members & _RAW or reads_model:
        return None
    return (
        "a kernel takes the result for contiguous" if reordered or "contiguous" in history.members else None
    )


def _loses_a_dimension(mentions: Iterable[Node]) -> bool:
    views = (call for call in map(member_call_on, mentions) if call and call.name == "view")
    shapes = (shape for view in views for shape in view.arguments if shape.kind == "initializer_list")
    return any(len(later.children) < len(earlier.children) for earlier, later in pairwise(shapes))
