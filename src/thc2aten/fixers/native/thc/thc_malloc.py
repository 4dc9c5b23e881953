"""THC's allocation calls returned a status. Those of the caching allocator throw."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_call
from thc2aten.fixers.native.thc import states
from thc2aten.fixers.native.thc.status_checks import STATUS_CHECKS, is_macros_value
from thc2aten.project import Source
from thc2aten.syntax.cpp import (
    Call,
    Node,
    argument_of,
    as_operand,
    bare,
    function_at,
    insert,
    nodes,
    replace,
    scopes,
    words_of,
)

_ALLOCATOR = "c10::cuda::CUDACachingAllocator"
# These do nothing but throw on a failure. A project's own check may do more.
_TORCHS_CHECKS = {"THCudaCheck", "C10_CUDA_CHECK", "AT_CUDA_CHECK"}
_FATAL = _TORCHS_CHECKS | {"exit", "abort", "throw", "assert", "TORCH_CHECK", "AT_ERROR", "THError"}
_JUMPS = {"return", "goto", "break", "continue"}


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
    sets_up = call.name == "THCudaMalloc" and states.sets_up_allocator(source, arguments[0])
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
    if check.name in STATUS_CHECKS:
        return True
    is_statement = nodes.statement_of(check.node) and not is_macros_value(source, check.node)
    words = source.expansion([check.name])
    bodies = (each.body for word in sorted(words) for _, each in source.declarations(word) if each.body)
    is_fatal = words & _FATAL or any(words_of(body.spelling) & _FATAL for body in bodies)
    return bool(is_statement and is_fatal) and not words & _JUMPS


def _is_status_read(source: Source, whole: Node, is_tested: bool) -> bool:
    if nodes.statement_of(whole):
        return not is_tested and is_macros_value(source, whole)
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
