"""The fields that CUDA removed from `cudaDeviceProp` and `cudaPointerAttributes`."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site, Span
from thc2aten.engine import Settings, on_file
from thc2aten.project import Project, Source, wording
from thc2aten.project.native import reach, types
from thc2aten.syntax.cpp import (
    Call,
    Declaration,
    Node,
    can_repeat,
    function_at,
    nodes,
    replace,
    scopes,
    words_of,
)
from thc2aten.syntax.cpp.declarations import declaration_at

_ATTRIBUTES = {
    "clockRate": "ClockRate",
    "memoryClockRate": "MemoryClockRate",
    "computeMode": "ComputeMode",
    "kernelExecTimeoutEnabled": "KernelExecTimeout",
    "deviceOverlap": "GpuOverlap",
    "maxTexture1DLinear": "MaxTexture1DLinearWidth",
    "singleToDoublePrecisionPerfRatio": "SingleToDoublePrecisionPerfRatio",
}
_MANAGED = ("cudaMallocManaged", "cuMemAllocManaged", "__managed__", "isManaged")
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
_FIELDS = (*_ATTRIBUTES, "cooperativeMultiDeviceLaunch", "memoryType", "isManaged")


@on_file(*_FIELDS)
def cuda_property(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    for name in (code.at(at) for field in _FIELDS for at in code.find(field) if code.is_member(at)):
        if not (owner := nodes.receiver_of(name)):
            continue
        kind = types.type_of(source, owner)
        is_torchs = owner.spelling.endswith("getCurrentDeviceProperties()")
        if not is_torchs and not (kind and kind.name in ("cudaDeviceProp", "cudaPointerAttributes")):
            continue
        message = f"the field {name.text} is gone"
        if name.text == "memoryType":  # it told host from device for managed memory too
            is_safe = _only_asks_for_device(nodes.whole_name(name)) and not _may_manage_memory(source.project)
            yield Site(name.start, [replace(name, "type")], message, is_safe)
        elif name.text in _ATTRIBUTES and _takes_cpp(source) and not nodes.is_written(nodes.whole_name(name)):
            device = "" if is_torchs else _queried_device(source, owner)
            arguments = ", ".join(filter(None, (f"cudaDevAttr{_ATTRIBUTES[name.text]}", device)))
            edit = Edit(owner.start, name.end, f"thc2aten::device_attribute({arguments})")
            yield Site(name.start, [edit], message, safe=device is not None, includes=["thc2aten_cuda.h"])
        else:
            yield Site(name.start, message=message)


def _may_manage_memory(project: Project) -> bool:
    """Strings count, since `dlsym` may fetch the allocator."""

    def find() -> bool:
        return any(wording.has_word(source, word) for word in _MANAGED for source in project.mentioning(word))

    return project.remember("manages memory", find)


def _only_asks_for_device(field: Node) -> bool:
    """Whether a failed query and pinned memory get one answer. Pageable memory no longer fails the query."""
    other, function = nodes.other_operand(field, "=="), function_at(field)
    if not other or other.spelling != "cudaMemoryTypeDevice" or not other.parent or not function:
        return False
    test = nodes.with_parentheses(other.parent)
    if beside := nodes.other_operand(test, "&&"):
        sides = nodes.bare(beside)
        return sides.operator == "==" and any(each.spelling == "cudaSuccess" for each in sides.children)
    others = (each for each in function.node.walk("return_statement") if not each.holds(test))
    values = {value.spelling for each in others for value in each.children}
    return bool(test.inside("return_statement")) and values <= {"false", "0"}


def _takes_cpp(source: Source) -> bool:
    return not source.is_c and not reach.c_includer(source)


def _queried_device(source: Source, properties: Node) -> str | None:
    """The device that the structure was once filled for, if its number is still at hand."""
    code, function = properties.code, function_at(properties)
    if not function:
        return None
    uses = map(code.at, code.find(properties.spelling, function.node.span))
    fills = list(filter(nodes.is_written, uses))
    address = fills[0].parent if len(fills) == 1 and fills[0].start < properties.start else None
    call = nodes.argument_of(address)[0] if address else None
    if not call or call.name != "cudaGetDeviceProperties" or len(call.arguments) != 2:
        return None
    if not _still_names_it(call, properties) or _may_stay_unfilled(call, properties):
        return None
    loops = [outer for outer in properties.enclosing() if outer.kind in _LOOPS and not outer.holds(call.node)]
    device, between = call.arguments[1], Span(call.end, loops[-1].end if loops else properties.start)
    numbers = [code.at(at) for word in words_of(device.spelling) for at in code.find(word, between)]
    if any(declaration_at(code, number.start) for number in numbers):
        return None
    closures = (outer for outer in properties.enclosing() if outer.kind == "lambda_expression")
    if device.kind != "number_literal" and not all(closure.holds(call.node) for closure in closures):
        return None  # the lambda may not capture it
    block = next(outer for outer in call.node.enclosing() if outer.kind == "compound_statement")
    is_kept = block.holds(properties) and not any(_may_change(source, number) for number in numbers)
    return device.text if is_kept and can_repeat(device) and not _has_alias(device) else None


def _may_change(source: Source, number: Node) -> bool:
    """Whether this mention is written, read into from a stream, or taken by reference."""
    if nodes.is_written(number) or (number.role == "right" and nodes.other_operand(number, ">>")):
        return True
    call, index = nodes.argument_of(number)
    if not call:
        return False
    taken = (each for _, one in source.declarations(call.name) for each in one.parameters[index : index + 1])
    return call.name in ("swap", "exchange", "tie") or any(map(_is_writable_reference, taken))


def _has_alias(device: Node) -> bool:
    if not (declared := scopes.variable(device)):
        return False
    bound = map(scopes.assigned_variable, scopes.uses(declared))
    return any(variable and _is_writable_reference(variable) for variable in bound)


def _is_writable_reference(declared: Declaration) -> bool:
    return declared.declarator.spelling.startswith("&") and "const" not in declared.specifiers


def _may_stay_unfilled(query: Call, use: Node) -> bool:
    """Whether the query may be skipped, or may fail and leave values that the code counts on."""
    block = query.node.statement.parent
    if not block or block.kind != "compound_statement":
        return not query.node.statement.holds(use)
    declared = scopes.variable(use)
    return bool(declared and declared.initializer) and not nodes.argument_of(query.node)[0]


def _still_names_it(query: Call, use: Node) -> bool:
    """Whether the query's device is a constant or a local variable that the use still sees."""
    code, device = use.code, query.arguments[1]
    if device.kind == "number_literal":
        return True
    if any(outer.kind in _LOOPS and not outer.holds(use) for outer in query.node.enclosing()):
        return False
    if not set(code.conditions_at(query.start)) <= set(code.conditions_at(use.start)):
        return False
    declared = scopes.variable(device)
    if not declared or declared != scopes.lookup(use, declared.name):
        return False
    return declared.is_const or not (declared.owner or scopes.is_global(declared))
