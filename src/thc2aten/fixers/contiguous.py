"""Buffers from `zeros_like` or `clone` were contiguous before torch 1.5; now they keep their model's strides.

A kernel that reads the model's raw memory beside the buffer's needs the two to match, so that is left alone.
"""

import re
from collections.abc import Iterator

from thc2aten.fixers.common import assigned_variable, library_calls, member_after, member_calls, whole
from thc2aten.model import Edit, Site
from thc2aten.project import types
from thc2aten.project.source import Source
from thc2aten.syntax import declarations
from thc2aten.syntax.code import Call, Code, Span

_LIKE = ("at::zeros_like", "at::empty_like", "at::ones_like", "at::full_like")
_RAW = r"(?:template\s+)?data(?:_ptr)?\s*[<(]"
_REORDERS = r"(?:transpose|permute|t|movedim|swapaxes)_?\s*\("


def buffers(source: Source) -> Iterator[Site]:
    code = source.code
    made = [(call, call.arguments[0]) for call in library_calls(source, *_LIKE) if call.arguments]
    for call in member_calls(source, "clone"):
        if not call.arguments and (model := code.receiver(call.start)) and types.is_tensor(source, model):
            made.append((call, model))
    for call, model in made:
        if "MemoryFormat" not in code.mask[call.open : call.end].replace("MEMORY_FORMAT", "MemoryFormat"):
            if reason := _needs_contiguity(code, call, model):
                end = call.arguments[-1].end if call.arguments else call.end - 1
                edit = Edit(end, end, (", " if call.arguments else "") + "at::MemoryFormat::Contiguous")
                yield Site(call.start, [edit], f"{call.name} keeps its model's strides, and {reason}")


def _needs_contiguity(code: Code, call: Call, model: Span) -> str | None:
    function = declarations.function_at(code, call.start)
    name = code.squeezed(model)
    if not function or name.endswith("contiguous()"):
        return None
    before, body = (
        code.mask[function.body.start : call.start],
        code.mask[function.body.start : function.body.end],
    )
    word = rf"(?<![\w.>]){re.escape(name)}(?!\w)"
    reordered = re.search(_REORDERS, name) or re.search(
        rf"{word}\s*(?:\.\s*(?:transpose|t)_\s*\(|=[^;]*\.\s*{_REORDERS})", before
    )
    made_contiguous = (
        rf"{word}\s*(?:\.\s*is_contiguous|=[^;]*(?:contiguous|Contiguous|::(?:zeros|ones|empty)\s*\())"
    )
    if not reordered and re.search(
        rf"{made_contiguous}|CHECK_\w*(?:INPUT|CONTIGUOUS)\w*\s*\(\s*{word}", before
    ):
        return None
    variable = assigned_variable(code, whole(code, call))
    uses = (
        [call.end]
        if not variable
        else [use.end for use in declarations.uses(code, variable) if use.start > call.end]
    )
    members = {member.name for end in uses if (member := member_after(code, end))}
    reads_model = re.search(rf"{word}\s*\.\s*{_RAW}", body)
    if "view" in members and (reordered or not reads_model or not members & {"data", "data_ptr"}):
        return "the result is then viewed"
    if members & {"stride", "strides"} or not members & {"data", "data_ptr"}:
        return None
    reads_copy = re.search(rf"{word}\s*\.\s*contiguous\s*\(", body)
    return (
        "a kernel takes the result for contiguous" if (reads_copy or reordered) and not reads_model else None
    )
