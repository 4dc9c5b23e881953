"""Masks were byte tensors. Now comparisons give bool, and masked operators refuse anything else."""

from collections.abc import Iterator
from functools import partial

from thc2aten.core.model import Site
from thc2aten.engine import Settings, of_a_tensor, on_file
from thc2aten.project import TENSOR, Source
from thc2aten.project.known import library
from thc2aten.project.known.legacy import TORCH_NAMESPACES
from thc2aten.project.native import types
from thc2aten.project.native.facts import walk_of
from thc2aten.project.native.macro_scopes import has_hidden_uses
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import (
    Call,
    Declaration,
    Node,
    argument_of,
    as_call,
    bare,
    declarations_of,
    insert,
    nodes,
    replace,
    scopes,
    wrap,
)

# The index of the mask among the arguments of the function; the member has one fewer in front.
_MASKED = {"masked_fill": 1, "masked_fill_": 1, "masked_scatter": 1, "masked_scatter_": 1, "masked_select": 1}
_MASKED |= {"masked_select_out": 2}
_COMPARES = {"gt", "ge", "lt", "le", "eq", "ne"}

_BYTE = {"kByte": "kBool", "kUInt8": "kBool", "Byte": "Bool"}
_MAKERS = {
    "to",
    "toType",
    *(form.format(name) for name in ("zeros", "ones", "empty") for form in ("{}", "{}_like", "new_{}")),
}
_KEEP_THE_TYPE = ("contiguous", "cpu", "reshape")
_FLAGS = ("0", "1", "true", "false")
_KEEP_THE_FLAGS = ("zero_", "t_", "transpose_", "squeeze_", "unsqueeze_", "logical_and_", "logical_or_")
# These answer alike for bytes that are 0 or 1 and for bools.
_ALIKE = (
    *("size", "sizes", "stride", "strides", "dim", "numel", "is_contiguous", "is_cuda", "device"),
    *("sum", "nonzero", "item"),
)
_FILLS = ("fill_", "masked_fill_", "index_fill_")
_BYTE_TYPES = (["uint8_t"], ["unsigned", "char"])


@on_file(*_MASKED, "uint8_t", "char")
def byte_mask(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    for call in source.calls(*(prefix + name for name in _MASKED for prefix in (".", "at::"))):
        if (mask := _mask_of(call)) and (site := _as_bool(source, mask)):
            yield from of_a_tensor(source, call, site)
    for offset in source.callees(".data_ptr<"):
        if any(code.end_of(("data_ptr", "<", *words), offset) for words in _BYTE_TYPES):
            read = nodes.call_at(code, offset)
            if read and read.receiver and _is_comparison(source, read.receiver):
                byte = read.template_arguments[0]
                edits = [*wrap(read.node, f"reinterpret_cast<{byte.text}*>(", ")"), replace(byte, "bool")]
                message = "a comparison now gives bool, so reading it as bytes throws"
                variable = scopes.variable(read.receiver)
                uses = scopes.uses(variable) if variable else [read.receiver]
                if all(_may_be_bool(source, use) for use in uses):
                    yield Site(offset, edits, message)
                else:
                    yield Site(offset, message=f"{message}; it may hold numbers, so make it .to(at::kByte)")


def _mask_of(call: Call) -> Node | None:
    index = _MASKED[call.name] - 1 if call.receiver else _MASKED[call.name]
    return call.arguments[index] if index < len(call.arguments) else None


def _as_bool(source: Source, mask: Node) -> Site | None:
    maker = as_call(scopes.value_of(mask))
    if not maker or maker.name not in _MAKERS:
        return None
    if not (dtype := next((name for name in _dtype_names(maker) if name.text in _BYTE), None)):
        return None
    if types.type_of(source, maker.node) != TENSOR:
        return Site(mask.start, [insert(mask.end, ".to(at::kBool)")], safe=False, severity="warning")
    variable = scopes.variable(mask)
    # As a byte, 0.5 and 256 become 0; as a bool they would be true.
    converted = maker.receiver if maker.name in ("to", "toType") else None
    holds_flags = not converted or _is_comparison(source, converted)
    if holds_flags and (not variable or _is_only_a_mask(source, variable)):
        is_in_reach = source.code.qualifier(dtype.start) or source.opens("at")
        return Site(dtype.start, [replace(dtype, _BYTE[dtype.text] if is_in_reach else "at::kBool")])
    # The bytes matter, so only this use is converted.
    return Site(mask.start, [insert(mask.end, ".to(at::kBool)")])


def _dtype_names(maker: Call) -> Iterator[Node]:
    """The names in its arguments, but for those of a tensor that is made on the way, as for a size."""
    calls = (
        as_call(node) for node in maker.argument_list.walk("call_expression") if node not in maker.arguments
    )
    inner = [call.argument_list for call in calls if call and call.name in _MAKERS]
    names = maker.argument_list.walk("identifier")
    return (name for name in names if not any(arguments.holds(name) for arguments in inner))


def _is_only_a_mask(source: Source, variable: Declaration) -> bool:
    return not has_hidden_uses(source, variable) and all(map(_is_used_as_mask, scopes.uses(variable)))


def _is_used_as_mask(use: Node) -> bool:
    call, index = argument_of(use)
    if call and call.name in _MASKED:
        return _mask_of(call) is use
    if not call or index != 0 or call.name not in {f"{name}_out" for name in _COMPARES}:
        return False
    return nodes.statement_of(call.node) is not None  # its result is the same tensor, which may be added up


def _keeps_its_dtype(source: Source, variable: Declaration) -> bool:
    """Whether it is only read: by its own members, by torch's functions, or to be returned."""
    for use in scopes.uses(variable):
        call, _ = argument_of(use)
        if member := nodes.member_call_on(use):
            is_read = member.name != "set_data"
        elif call and call.receiver:
            is_read = bool(types.receiver_is_tensor(source, call.identifier))
        elif call:
            is_read = call.qualifier in TORCH_NAMESPACES or call.name == "make_tuple"
        else:
            is_read = bool(use.inside("return_statement", "initializer_list", "subscript_expression"))
        if not is_read and "const" not in variable.specifiers:
            return False
    return not has_hidden_uses(source, variable)


def _may_be_bool(source: Source, use: Node) -> bool:
    """Whether a use of a comparison neither stores a number in it nor passes its dtype on."""
    use = nodes.with_parentheses(use)
    if member := nodes.member_call_on(use):
        if member.name in ("data", "data_ptr"):
            return _stores_only_flags(source, member.node, walk_of(source, "flags"))
        fills_flag = member.name in _FILLS and any(last.text in _FLAGS for last in member.arguments[-1:])
        if fills_flag or member.name in _KEEP_THE_FLAGS or _keeps_the_type(source, member):
            return _may_be_bool(source, member.node)
        return member.name in _ALIKE
    # Not when it is returned: a caller may add such masks, and the sum of bools is their `or`.
    return _is_used_as_mask(use) or bool(use.inside("expression_statement"))


def _stores_only_flags(source: Source, pointer: Node, walk: Walk) -> bool:
    """Whether a pointer can be followed to its end, and nothing but 0 or 1 is written through it."""
    outer = pointer.parent
    if not outer:
        return False
    if outer.kind == "parenthesized_expression" or nodes.other_operand(pointer, "+", "-"):
        return _stores_only_flags(source, outer, walk)
    if nodes.unary(outer, "*") or (outer.kind == "subscript_expression" and pointer.role == "argument"):
        element = nodes.with_parentheses(outer)
        if element.parent and nodes.unary(element.parent, "&"):
            return _stores_only_flags(source, element.parent, walk)
        value = nodes.assigned_value(element)
        return value.text in _FLAGS if value else not nodes.is_written(element)
    holders = list(_holders_of(source, pointer))
    for owner, holder in holders:
        if not (holder.pointers and holder.is_const):
            if has_hidden_uses(owner, holder) or holder.owner or scopes.is_global(holder):
                return False
            if not walk.ask(holder.identifier, partial(_gets_only_flags, owner, holder, walk), False):
                return False
    return bool(holders) or outer.kind == "expression_statement"


def _gets_only_flags(source: Source, holder: Declaration, walk: Walk) -> bool:
    return all(_stores_only_flags(source, use, walk) for use in scopes.uses(holder))


def _holders_of(source: Source, value: Node) -> Iterator[tuple[Source, Declaration]]:
    """The variable that a value initialises, or its parameter in each function that may be called."""
    variable, (call, index) = scopes.assigned_variable(value), argument_of(value)
    if variable and variable.initializer is value:
        yield source, variable
    elif call and not call.receiver:
        for owner in source.project.mentioning(call.name):
            for function in declarations_of(owner.code, call.name):
                if function.body:
                    yield from ((owner, each) for each in function.parameters[index : index + 1])


def _keeps_the_type(source: Source, call: Call) -> bool:
    if call.name != "view" or len(call.arguments) != 1:
        return call.name in _KEEP_THE_TYPE
    # `view` takes a shape or a dtype.
    given = call.arguments[0]
    maker = as_call(given)
    if given.kind == "initializer_list" or (maker and maker.name == "sizes"):
        return True
    return library.is_number(types.type_of(source, given))


def _is_comparison(source: Source, node: Node) -> bool:
    variable = scopes.variable(node)
    if variable and not _keeps_its_dtype(source, variable):
        return False
    value = bare(scopes.value_of(node))
    while (call := as_call(value)) and call.receiver and _keeps_the_type(source, call):
        value = bare(call.receiver)
    if call:
        return call.name in _COMPARES and types.type_of(source, value) == TENSOR
    sides = nodes.operands(value, "==", "!=", "<", "<=", ">", ">=")
    return sides is not None and types.type_of(source, sides[0]) == TENSOR
