"""Hand patches that circulate in forums, compile, and do harm."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Edit, Site, Span
from thc2aten.engine import Settings, of_a_tensor, on_call, on_file
from thc2aten.fixers.native.type_uses import use_of
from thc2aten.project import Source, Type
from thc2aten.project.native import types
from thc2aten.project.native.instantiation import possible_types
from thc2aten.syntax.cpp import Call, as_call, function_at, member_call_on, nodes, replace, scopes, words_of

_STATUS = {"CUDNN_STATUS_SUCCESS", "CUBLAS_STATUS_SUCCESS", "cudaSuccess", "CUDA_SUCCESS"}
_STATUS |= {"cudaGetErrorString", "cudnnGetErrorString"}
_WRITES = {"copy_", "add_", "addmm_", "zero_", "fill_"}
_COMMENTED_ADD = re.compile(r"^[ \t]*//[ \t]*(atomicAdd)\s*\(", re.MULTILINE)
_OF_A_TYPE = {"is_cuda": "is_cuda", "scalarType": "scalar_type"}  # members, and the tensor's own
_OWN_RESOURCES = {
    "cudaStreamCreate": "a new stream is not ordered with torch's work",
    "cublasCreate": "a handle made for each call leaks memory and ignores torch's stream",
    "cudaMalloc": "cudaMalloc in place of THCudaMalloc synchronises, and competes with torch's cache",
}


@on_file(*_STATUS)
def check_evaluates_twice(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    for macro in (macro for macro in code.macros if words_of(code.spelling(*macro.body)) & _STATUS):
        for index, parameter in enumerate(macro.parameters or ()):
            mentions = map(code.at, code.find(parameter, macro.body))
            evaluated = [use for use in mentions if use.kind == "identifier" and not use.inside("decltype")]
            given = (a for _, call in source.callers(macro.name) for a in call.arguments[index : index + 1])
            calls = filter(None, map(as_call, given))
            is_cudas = (call.name.startswith("cu") or call.qualifier == "thc2aten" for call in calls)
            if len(evaluated) > 1 and any(is_cudas):
                message = f"{macro.name} evaluates `{parameter}` twice, so a failing call is repeated"
                yield Site(evaluated[1].start, message=message)


@on_file("atomicAdd")
def atomic_add_commented_out(source: Source, settings: Settings) -> Iterator[Site]:
    for match in _COMMENTED_ADD.finditer(source.text):
        function = function_at(source.code.at(match.start(1)))
        if function and "atomic" not in function.node.spelling.lower():
            if not any(node.operator == "+=" for node in function.node.walk("assignment_expression")):
                yield Site(match.start(1))


@on_call("atomicCAS")
def half_swap_unaligned(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    function = function_at(call.node)
    address = function.parameters[0] if function and function.parameters else None
    if function and address and address.pointers and address.type_name.lower().endswith("half"):
        casts = filter(None, map(nodes.as_cast, function.node.walk()))
        kinds = filter(None, (types.named_type(source, written) for written, _ in casts))
        targets = {kind.name for kind in kinds if kind.pointers}
        masks = (node.children[-1].spelling for node in function.node.walk() if node.operator in ("&", "%"))
        aligns = any(mask.strip("~()").removeprefix("0x") in ("2", "3", "4") for mask in masks)
        is_narrow = any(name.endswith(("short", "short int", "16_t")) for name in targets)
        if targets & {"unsigned", "unsigned int", "uint32_t", "int"} and not aligns and not is_narrow:
            yield Site(call.start)


@on_file("cudaStreamCreate", "cublasCreate", "THCudaMalloc")
def own_cuda_resource(source: Source, settings: Settings) -> Iterator[Site]:
    for call in source.calls("cudaStreamCreate", "cublasCreate"):
        function = function_at(call.node)
        made = nodes.unary(call.arguments[0], "&") if call.arguments else None
        variable = scopes.variable(made) if made else None
        if function and function.body and variable and function.body.holds(variable.node):
            takes_tensors = "Tensor" in source.text[function.start : function.body.start]
            if takes_tensors and "static" not in variable.specifiers:
                yield Site(call.start, message=_OWN_RESOURCES[call.name])
    was_replaced = "THCudaMalloc" in source.words and not any(source.code.find("THCudaMalloc"))
    if was_replaced and "raw_alloc" not in source.words:
        for call in source.calls("cudaMalloc"):
            yield Site(call.start, message=_OWN_RESOURCES[call.name])


@on_file("THCCeilDiv", "CeilDiv", "CEIL_DIV", "CEILDIV", "ceil_div", "floorf", "ceilf")
def lossy_arithmetic(source: Source, settings: Settings) -> Iterator[Site]:
    for macro in (macro for macro in source.code.macros if len(macro.parameters or ()) == 2):
        for division in source.code.body(macro).walk("binary_expression"):
            dividend, divisor = division.children[0], division.children[-1]
            is_bare = divisor.text in (macro.parameters or ())
            if division.operator == "/" and is_bare and "-1" in dividend.spelling:
                message = f"{macro.name} divides by its argument without parentheses"
                yield Site(macro.name_start, message=message)
    for call in source.calls("at::ceil_div", "floorf", "ceilf"):
        argument = next(iter(call.arguments), None)
        kind = types.type_of(source, argument) if argument else None
        if argument and call.name == "ceil_div":
            if nodes.as_cast(argument) and kind == Type("int") and "numel" in words_of(argument.spelling):
                yield Site(call.start, message="casting the element count to int overflows on huge tensors")
        elif kind and kind.is_parameter and "double" in possible_types(source, kind, call.node):
            yield Site(call.start, message=f"{call.name} rounds a double through float")


@on_file("reshape")
def reshape_loses_write(source: Source, settings: Settings) -> Iterator[Site]:
    """`reshape` copies what `view` would refuse, so a write to the result may never reach the caller."""
    for call in source.calls(".reshape") if not source.words.isdisjoint(_WRITES) else ():
        variable = scopes.assigned_variable(call.node)
        is_itself = variable and call.receiver and call.receiver.text == variable.name
        if variable and is_itself and variable.kind == "parameter":
            later = [use for use in scopes.uses(variable) if use.start > call.end]
            members = {member.name for member in map(member_call_on, later) if member}
            is_returned = any(use.statement.kind == "return_statement" for use in later)
            if not is_returned and members & _WRITES:
                yield Site(call.start)


@on_file("is_cuda", "scalarType", "dtype", "options")
def type_replaced_blindly(source: Source, settings: Settings) -> Iterator[Site]:
    """What replacing every `.type()` by one successor leaves behind."""
    code = source.code
    for offset in source.callees(".scalar_type", ".options", ".dtype"):
        name, end = code.after(offset).text, code.end_of("()", code.after(offset).end)
        has_member = end and name != "dtype" and any(code.end_of((".", each), end) for each in _OF_A_TYPE)
        is_listed = end and name != "scalar_type" and code.end_of(",", end) and "AT_DISPATCH_" in code.mask
        if not (call := nodes.call_at(code, offset) if has_member or is_listed else None):
            continue
        member = member_call_on(call.node)
        if member:
            edit = Edit(offset, member.identifier.end, _OF_A_TYPE[member.name])
            site = Site(offset, [edit], f"{name}() has no {member.name}()")
        elif use_of(source, call.node) == "dispatch":
            site = Site(
                offset, [replace(call.identifier, "scalar_type")], f"a dispatch does not take {name}()"
            )
        else:
            continue
        yield from of_a_tensor(source, call, site)


@on_call(
    *(f"cudnnGetConvolution{kind}Algorithm_v7" for kind in ("Forward", "BackwardData", "BackwardFilter"))
)
def cudnn_first_algorithm(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if function := function_at(call.node):
        later = Span(call.end, function.node.end)
        mentions = (at for name in ("memory", "status") for at in source.code.find(name, later))
        if not any(map(source.code.is_member, mentions)):
            yield Site(call.start)
