"""THC's stream, memory, error and rounding helpers, where their successors differ in more than name."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Edit, Site, Span
from thc2aten.engine import Settings, on_call, on_file
from thc2aten.fixers.native import thc_state
from thc2aten.project import Source, Type
from thc2aten.project.known import legacy, library
from thc2aten.project.native import types
from thc2aten.project.native.macro_scopes import is_expanded
from thc2aten.syntax.cpp import (
    Call,
    Node,
    argument_of,
    as_call,
    as_operand,
    bare,
    can_repeat,
    declared_by,
    function_at,
    insert,
    nodes,
    replace,
    scopes,
    words_of,
)

_ALLOCATOR = "c10::cuda::CUDACachingAllocator"
_FLOATING = (Type("float"), Type("double"), Type("long double"), Type("half"), Type("__half"))
_STATUS_CHECKS = {
    "THCudaCheck": "C10_CUDA_CHECK",
    "THCudaCheckWarn": "C10_CUDA_CHECK_WARN",
    "THCublasCheck": "TORCH_CUDABLAS_CHECK",
    "THCusparseCheck": "TORCH_CUDASPARSE_CHECK",
}

# These do nothing but throw on a failure. A project's own check may do more.
_TORCHS_CHECKS = {"THCudaCheck", "C10_CUDA_CHECK", "AT_CUDA_CHECK"}
_FATAL = _TORCHS_CHECKS | {"exit", "abort", "throw", "assert", "TORCH_CHECK", "AT_ERROR", "THError"}
_JUMPS = {"return", "goto", "break", "continue"}
# The successor of each getter, and how the names of its library's functions start.
_HANDLES = {
    "THCState_getCurrentBlasHandle": ("getCurrentCUDABlasHandle", "cublas"),
    "THCState_getCurrentSparseHandle": ("getCurrentCUDASparseHandle", "cusparse"),
}
_CURRENT_STREAM = {"THCState_getCurrentStream", "getCurrentCUDAStream"}


@on_call(*_STATUS_CHECKS)
def thc_cuda_check(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    inner = as_call(call.arguments[0]) if call.arguments else None
    if source.is_read_as_c(call.start) or (inner and inner.name in ("THCudaMalloc", "THCudaFree")):
        return  # the check goes with the call
    successor = _STATUS_CHECKS[call.name]
    if "__err" in words_of(call.argument_list.spelling):
        yield Site(call.start, (), f"rename __err, which {successor} would hide with its own")
    elif nodes.statement_of(call.node) and not _is_macros_value(source, call.node):
        header = legacy.header_table().needs[successor][""]
        edit = replace(call.identifier, successor)
        yield Site(call.start, [edit], f"{call.name} becomes {successor}", includes=[header])
    else:
        yield Site(call.start, (), f"{call.name} is used as an expression, and {successor} is a statement")


def _is_macros_value(source: Source, node: Node) -> bool:
    """Whether it is the whole of a macro that is used as an expression."""
    macro = source.code.macro_at(node.start)
    if not macro or source.code.spelling(*macro.body) != node.spelling:
        return False
    return not all(nodes.statement_of(use.node) for _, use in source.callers(macro.name))


@on_call("THCState_getCurrentStream", "THCState_getCurrentStreamOnDevice", *thc_state.STREAM_GETTERS)
def thc_stream(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if call.name.startswith("THC"):
        if not source.is_read_as_c(call.start):
            device = call.arguments[1].text if len(call.arguments) > 1 else ""
            member = "" if _converts_to_stream(source, call.node) else ".stream()"
            yield Site(call.start, [replace(call.node, f"at::cuda::getCurrentCUDAStream({device}){member}")])
    elif len(call.arguments) == 1 and thc_state.is_state(source, state := call.arguments[0]):
        edits = [replace(state, "")] if thc_state.has_no_effect(state) else []
        yield Site(call.start, edits, f"{call.name} takes a device's number, not a THCState")


def _converts_to_stream(source: Source, node: Node) -> bool:
    """The new result is a class, which is only as good as the old where a cudaStream_t is asked for."""
    if variable := scopes.assigned_variable(node):
        return variable.type_name == "cudaStream_t"
    call, index = argument_of(node)
    if not call:
        return bool(node.inside("kernel_call_syntax"))
    functions = (function for _, function in source.declarations(call.name))
    taken = [each.type_name for function in functions for each in function.parameters[index : index + 1]]
    return set(taken) == {"cudaStream_t"} if taken else bool(re.match(r"cu(da|blas|dnn)[A-Z]", call.name))


@on_call(*_HANDLES)
def thc_handle(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if len(call.arguments) != 1 or source.is_read_as_c(call.start):
        return
    edits = [replace(call.node, f"at::cuda::{_HANDLES[call.name][0]}()")]
    if _is_on_another_stream(source, call):
        message = "torch's getter would undo the stream that was set: keep the handle in a variable"
        yield Site(call.start, edits, message, safe=False)
    else:
        yield Site(call.start, edits)


def _is_on_another_stream(source: Source, getter: Call) -> bool:
    """Whether the handle may have been given a stream of its own, which THC's getter left in place."""
    library_name, function = _HANDLES[getter.name][1], function_at(getter.node)
    settings = list(_stream_settings(source, library_name))
    taker, _ = argument_of(getter.node)
    if not function or any(taker and taker.node is each.node for each in settings):
        return False
    ahead = Span(function.node.start, getter.start)
    if earlier := [each for each in settings if each.start < getter.start and function.node.holds(each.node)]:
        return _leaves_current_stream(max(earlier, key=lambda each: each.start))
    others = filter(None, (function_at(each.node) for each in settings if _leaves_current_stream(each)))
    return any(
        any(nodes.calls(source.code, other.name, ahead))
        or any(nodes.calls(source.code, function.name, other.node.span))
        for other in others
    )


def _stream_settings(source: Source, library_name: str) -> Iterator[Call]:
    """The calls that give a stream to any handle but one that this file creates."""

    def calls(name: str) -> Iterator[Call]:
        for suffix in ("", "_v2"):
            yield from nodes.calls(source.code, library_name + name + suffix)

    created = {address.spelling for each in calls("Create") for address in each.arguments}
    for setting in calls("SetStream"):
        if len(setting.arguments) == 2 and f"&{setting.arguments[0].spelling}" not in created:
            yield setting


def _leaves_current_stream(setting: Call) -> bool:
    return _CURRENT_STREAM.isdisjoint(words_of(scopes.value_of(setting.arguments[1]).spelling))


@on_call("THCudaMalloc", "THCudaFree")
def thc_malloc(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    arguments, form = call.arguments, (call.name, len(call.arguments))
    if source.is_read_as_c(call.start) or form not in (
        ("THCudaMalloc", 2),
        ("THCudaMalloc", 3),
        ("THCudaFree", 2),
    ):
        return
    # The state goes, but the call that gave it may be what sets the allocator up.
    sets_up = call.name == "THCudaMalloc" and thc_state.sets_up_allocator(source, arguments[0])
    opening, closing = (f"({arguments[0].text}, ", ")") if sets_up else ("", "")
    if form == ("THCudaMalloc", 2):
        edit = Edit(call.start, arguments[1].start, f"{opening}{_ALLOCATOR}::raw_alloc(")
        yield Site(call.start, [edit, insert(call.end, closing)] if closing else [edit])
        return
    # These returned a status, and now throw instead.
    check, _ = argument_of(call.node)
    gives_up = bool(check and _gives_up_on_failure(source, check))
    is_tested = check and gives_up and source.expansion([check.name]) <= _TORCHS_CHECKS
    whole = check.node if check and is_tested else call.node
    if call.name == "THCudaFree":
        text = f"{_ALLOCATOR}::raw_delete({arguments[1].text})"
    else:
        text = _assignment(arguments[1], f"{opening}{_ALLOCATOR}::raw_alloc({arguments[2].text}){closing}")
    is_read = _is_status_read(source, whole, bool(is_tested))
    edits = [replace(whole, f"({text}, cudaSuccess)" if is_read else text)]
    if call.name == "THCudaMalloc" and is_read and not gives_up:
        message = "this code may recover from a failed THCudaMalloc, whose successor throws"
        yield Site(call.start, edits, message, safe=False)
    else:
        yield Site(call.start, edits)


def _gives_up_on_failure(source: Source, check: Call) -> bool:
    """Whether what takes a status stops on a failure, and steers its caller by neither result nor jump."""
    if check.name in _STATUS_CHECKS:
        return True
    is_statement = nodes.statement_of(check.node) and not _is_macros_value(source, check.node)
    words = source.expansion([check.name])
    bodies = (each.body for word in sorted(words) for _, each in source.declarations(word) if each.body)
    is_fatal = words & _FATAL or any(words_of(body.spelling) & _FATAL for body in bodies)
    return bool(is_statement and is_fatal) and not words & _JUMPS


def _is_status_read(source: Source, whole: Node, is_tested: bool) -> bool:
    if nodes.statement_of(whole):
        return not is_tested and _is_macros_value(source, whole)
    function = function_at(whole) if whole.inside("return_statement") else None
    if not is_tested and any(outer.kind == "lambda_expression" for outer in whole.enclosing()):
        return True
    return not (function and function.type_name == "void" and not function.pointers)


def _assignment(address: Node, allocation: str) -> str:
    cast = nodes.as_cast(address)
    target = nodes.unary(bare(cast[1] if cast else address), "&")
    declared = scopes.variable(target) if target else None
    if not declared or declared.type_name == "auto" or declared.pointers != 1:
        return f"*{as_operand(address)} = {allocation}"
    pointee = declared.type_name
    value = allocation if pointee == "void" else f"static_cast<{pointee}*>({allocation})"
    return f"{declared.name} = {value}"


@on_call("THCCeilDiv", "THCRoundUp")
def thc_ceil_div(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if source.is_read_as_c(call.start):
        return
    given = call.template_arguments
    found = [types.type_of(source, argument) for argument in call.arguments]
    found = [types.named_type(source, given[0])] if given else found
    is_integer = any(library.is_number(kind) and kind not in _FLOATING for kind in found)
    if not is_integer and len(call.arguments) == 2 and can_repeat(call.arguments[1]):
        # The successors take integers only, so the old formula is written out.
        a, b = (_operand(source, call, argument) for argument in call.arguments)
        text = f"(({a} + {b} - 1) / {b}{f' * {b}' if call.name == 'THCRoundUp' else ''})"
        yield Site(
            call.start, [replace(call.node, text)], f"the successor of {call.name} takes only integers"
        )
    elif not any(kind in _FLOATING for kind in found):
        successor = "at::ceil_div" if call.name == "THCCeilDiv" else "at::round_up"
        edits, message = [replace(call.identifier, successor)], f"{call.name} becomes {successor}"
        yield Site(call.start, edits, message, safe=is_integer, includes=["ATen/ceil_div.h"])


def _operand(source: Source, call: Call, argument: Node) -> str:
    if call.template_arguments:
        return f"static_cast<{call.template_arguments[0].text}>({argument.text})"
    return f"({argument.text})" if is_expanded(source, argument) else as_operand(argument)


@on_file("THCThrustAllocator")
def thc_thrust_allocator(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    for name in () if source.defines("THCThrustAllocator") else map(code.at, code.find("THCThrustAllocator")):
        if _is_given_state_elsewhere(name):
            message = "write at::cuda::ThrustAllocator, and construct it with no argument"
            yield Site(name.start, message=message)
            continue
        edits = [replace(name, "at::cuda::ThrustAllocator")]
        if name.role == "type" and name.parent:  # `allocator()` would declare a function
            for each in declared_by(name.parent):
                if each.initializer and each.initializer.kind.endswith("_list") and not each.pointers:
                    edits.append(Edit(each.identifier.end, each.initializer.end, ""))
        if name.parent and (listed := name.parent.children[-1]).kind in ("argument_list", "initializer_list"):
            edits.append(Edit(listed.start + 1, listed.end - 1, ""))
        yield Site(name.start, edits, includes=["ATen/cuda/ThrustAllocator.h"])


def _is_given_state_elsewhere(name: Node) -> bool:
    """Whether the type is that of a member, an alias, a base or a template's argument."""
    if name.inside("type_descriptor") or name.inside("base_class_clause"):
        return True
    declared = declared_by(name.parent) if name.role == "type" and name.parent else ()
    for each in declared:
        is_member = each.owner and each.kind == "variable" and not each.pointers and not each.initializer
        if is_member or each.kind == "alias":
            return True
    return False
