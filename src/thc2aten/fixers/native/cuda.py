"""What CUDA 12 and 13 removed from device code, the runtime and thrust."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site, Span
from thc2aten.engine import Settings, on_call, on_file
from thc2aten.project import Source, Type
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.native import reach, types
from thc2aten.project.native.macro_scopes import has_hidden_uses
from thc2aten.syntax.cpp import (
    Call,
    Declaration,
    Node,
    as_call,
    can_repeat,
    declared_by,
    function_at,
    insert,
    nodes,
    replace,
    scopes,
    words_of,
)
from thc2aten.syntax.cpp.declarations import declaration_at

_INTRINSICS = {
    "saturate": "__saturatef",
    "mul24": "__mul24",
    "umul24": "__umul24",
    "float_as_int": "__float_as_int",
    "int_as_float": "__int_as_float",
    "float_as_uint": "__float_as_uint",
    "uint_as_float": "__uint_as_float",
    "float2int": "__float2int_rz",
    "int2float": "__int2float_rn",
    "syncthreads": "__syncthreads",
}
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
_FUNCTOR_TYPES = ("result_type", "argument_type", "first_argument_type", "second_argument_type")
# These read the argument types that a functor inherits.
_ADAPTERS = ("not1", "not2", "unary_negate", "binary_negate", "bind1st", "bind2nd")
# These of thrust's algorithms never asked a functor for its result's type.
_ONLY_CALLING = frozenset(
    {"transform", "transform_if", "transform_reduce", "for_each", "for_each_n", "tabulate"}
    | {"count_if", "copy_if", "remove_if", "remove_copy_if", "replace_if", "find_if"}
    | {"all_of", "any_of", "none_of", "partition", "stable_partition", "unique", "unique_by_key"}
    | {"sort", "sort_by_key", "stable_sort", "stable_sort_by_key", "min_element", "max_element"}
)
_FIELDS = (*_ATTRIBUTES, "cooperativeMultiDeviceLaunch", "memoryType", "isManaged")


def is_device_code(source: Source, node: Node) -> bool:
    function = function_at(node)
    return bool(function and source.expansion(function.specifiers) & {"__global__", "__device__"})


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
            has_managed = any(map(source.project.mentioning, _MANAGED))
            is_safe = _only_asks_for_device(nodes.whole_name(name)) and not has_managed
            yield Site(name.start, [replace(name, "type")], message, is_safe)
        elif name.text in _ATTRIBUTES and _takes_cpp(source) and not nodes.is_written(nodes.whole_name(name)):
            device = "" if is_torchs else _queried_device(source, owner)
            arguments = ", ".join(filter(None, (f"cudaDevAttr{_ATTRIBUTES[name.text]}", device)))
            edit = Edit(owner.start, name.end, f"thc2aten::device_attribute({arguments})")
            yield Site(name.start, [edit], message, safe=device is not None, includes=["thc2aten_cuda.h"])
        else:
            yield Site(name.start, message=message)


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
    mentions = map(code.at, code.find(properties.spelling, function.node.span))
    fills = list(filter(nodes.is_written, mentions))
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
    declared = scopes.variable(device)
    bound = map(scopes.assigned_variable, scopes.uses(declared)) if declared else ()
    return any(map(_is_writable_reference, filter(None, bound)))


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


@on_file("texture", "surface")
def cuda_texture(source: Source, settings: Settings) -> Iterator[Site]:
    for offset in source.callees("texture<", "surface<"):
        name = source.code.at(offset)
        if nodes.whole_name(name).role == "type" and name.statement.kind == "declaration":
            yield Site(offset, message=f"{name.text} references are gone")


@on_call("cudaMemPrefetchAsync", "cudaMemAdvise")
def cuda_removed_call(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    kinds = [types.type_of(source, argument) for argument in call.arguments[2:]]
    is_located = any(call.argument_list.walk("initializer_list")) or Type("cudaMemLocation") in kinds
    if len(call.arguments) < 5 and not is_located:
        yield Site(call.start, message=f"{call.name} now takes a cudaMemLocation in place of a device number")


@on_file("unary_function", "binary_function")
def thrust_functor_base(source: Source, settings: Settings) -> Iterator[Site]:
    """thrust's empty base classes only named argument types, which nothing reads any more."""
    code = source.code
    if any(_reads_inherited(user, name) for name in _FUNCTOR_TYPES for user in source.mentioning(name)):
        return
    adapter = next((name for name in _ADAPTERS if any(source.mentioning(name))), None)
    for name in map(code.at, source.callees("thrust::unary_function<", "thrust::binary_function<")):
        clause = nodes.whole_name(name).inside("base_class_clause")
        if clause and clause.parent and len(scopes.base_names(clause.parent)) == 1:
            if len(list(code.find(name.text, clause.parent.span))) > 1:
                continue  # the class names its base again
            if any(clause.start < directive.start < clause.end for directive in code.directives):
                continue
            start = code.before(clause.start).end
            if code.text[start : clause.start].strip():
                start = clause.start  # a comment or a directive stays
            message = f"thrust::{name.text} is gone"
            is_safe = _keeps_result_type(source, name, clause.parent)
            if not is_safe:
                message += ", and results now have the type that operator() returns"
            elif adapter:
                message += f", and {adapter} needs the argument types that it declared"
            yield Site(name.start, [Edit(start, clause.end, "")], message, is_safe and not adapter)


def _keeps_result_type(source: Source, base: Node, functor: Node) -> bool:
    """Transforming iterators and scans converted each result to the base's last argument.

    Declaring `result_type` would not keep that, since thrust no longer reads it.
    """
    body, stated = functor.child("body"), nodes.template_arguments(base)[-1:]
    members = scopes.declared_in(body.children) if body else ()
    returned = {
        each.type_name + "*" * each.pointers + "&" * (each.declarator.kind == "reference_declarator")
        for each in members
        if each.name == "operator()"
    }
    if returned == {each.spelling for each in stated}:
        return True
    name = functor.child("name")
    if not name or source.code.macro_at(name.start) or source.code.after(functor.end).text != ";":
        return False
    word = nodes.name_of(name).text
    for user in source.mentioning(word):
        for mention in map(user.code.at, user.code.find(word)):
            is_inside = user is source and functor.holds(mention)
            if not is_inside and not _is_only_called(user, mention):
                return False
    return True


def _is_only_called(source: Source, mention: Node) -> bool:
    """Whether a class is named for an object that goes straight to algorithms which only call it."""
    whole = nodes.whole_name(mention)
    construction = nodes.call_at(source.code, mention.start)
    if whole.role == "type" and whole.parent and whole.parent.kind == "declaration":
        variables = list(declared_by(whole.parent))
    elif not construction:
        return False
    elif variable := scopes.assigned_variable(construction.node):
        variables = [variable]
    else:
        return _goes_to_algorithm(source, construction.node)
    return bool(variables) and all(
        each.kind == "variable"
        and not has_hidden_uses(source, each)
        and all(_goes_to_algorithm(source, use) for use in scopes.uses(each))
        for each in variables
    )


def _goes_to_algorithm(source: Source, functor: Node) -> bool:
    call, _ = nodes.argument_of(functor)
    return bool(call and call.name in _ONLY_CALLING and source.is_written_as(call.identifier.start, "thrust"))


def _reads_inherited(source: Source, name: str) -> bool:
    """Whether a mention of a member type is anything but that of a class which declares its own."""
    code = source.code
    for offset in code.find(name):
        if code.qualifier(offset) or not (
            declaration_at(code, offset) or scopes.lookup(code.at(offset), name)
        ):
            return True
    return False


@on_file("thrust", "cub")
def thrust_in_host_file(source: Source, settings: Settings) -> Iterator[Site]:
    if source.path.suffix in (".cpp", ".cc", ".cxx") and "__global__" not in source.words:
        for include in source.code.includes:
            is_theirs = include.header.startswith(("thrust/", "cub/")) and not include.conditions
            if is_theirs and not source.project.includes.above(source.path):
                yield Site(include.start)
                return


def _is_unknown(header: str) -> bool:
    return bool(reach.of_header(header).unknown)


def _may_define(source: Source, name: str) -> bool:
    """Itself, or through a macro that is handed the name."""
    calls = (nodes.argument_of(source.code.at(offset))[0] for offset in source.code.find(name))
    return source.defines(name) or any(call and any(source.macros(call.name)) for call in calls)


def _may_be_seen(other: Source, source: Source) -> bool:
    """A flag may bring in any header, but not another translation unit."""
    is_unit = other.path.suffix in TRANSLATION_UNITS
    return not is_unit or other.path in source.project.includes.around([source.path])


@on_call(*_INTRINSICS)
def cuda_intrinsic(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    """These were second names. A header that cannot be read may define its own."""
    fits = len(call.arguments) < 2 or "mul" in call.name
    is_own = scopes.lookup(call.identifier) or any(source.declarations(call.name))
    if fits and is_device_code(source, call.node) and not is_own:
        is_sure = not source.sees_header(_is_unknown) and not reach.may_go_to_nvrtc(source)
        others = (each for each in source.project.mentioning(call.name) if _may_be_seen(each, source))
        is_sure = is_sure and not any(_may_define(each, call.name) for each in others)
        edit = replace(call.identifier, _INTRINSICS[call.name])
        message = f"CUDA no longer defines {call.name}"
        yield Site(call.start, [edit], message, is_sure, severity=None if is_sure else "warning")


@on_file("thrust")
def thrust_tuple_get(source: Source, settings: Settings) -> Iterator[Site]:
    for call in source.calls(".get<"):
        if not (owner := call.receiver) or call.arguments or len(call.template_arguments) != 1:
            continue
        kind, maker = types.type_of(source, owner), as_call(scopes.value_of(owner))
        is_made = not kind and maker and maker.qualifier == "thrust" and maker.name in ("make_tuple", "tie")
        is_tuple = bool(is_made or (kind and kind.name == "thrust::tuple"))
        index = call.template_arguments[0].text
        if is_tuple or (index.isdigit() and (not kind or kind.is_parameter)):
            opening = f"thrust::get<{index}>(" + "*" * nodes.is_arrow(owner)
            edits = [insert(owner.start, opening), Edit(owner.end, call.end, ")")]
            yield Site(call.start, edits, safe=is_tuple, severity=None if is_tuple else "warning")
