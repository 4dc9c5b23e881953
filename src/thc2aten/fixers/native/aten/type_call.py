"""`.type()` becomes what its context asks for. It held a device kind and a dtype; no successor is both."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Edit, Site, Span
from thc2aten.engine import Settings, on_call, unknown_receiver
from thc2aten.fixers.native.aten.factories import OLD_FACTORIES, as_conversion, old_factory, options_last
from thc2aten.fixers.native.aten.type_uses import FACTORIES, Use, use_of
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.project.native.macro_scopes import has_hidden_uses
from thc2aten.syntax.cpp import (
    Call,
    Declaration,
    Node,
    as_call,
    as_operand,
    can_repeat,
    insert,
    member_call_on,
    nodes,
    replace,
    scopes,
)

_ACCESSORS: dict[Use, str] = {"dispatch": "scalar_type", "options": "options", "text": "toString"}
# What `type().member(` becomes on the tensor, and on a stored `options()`.
_MEMBERS = {
    "is_cuda": ("is_cuda(", "device().is_cuda("),
    "is_sparse": ("is_sparse(", "is_sparse("),
    "is_sparse_csr": ("is_sparse_csr(", "is_sparse_csr("),
    "layout": ("layout(", "layout("),
    "scalarType": ("scalar_type(", "dtype().toScalarType("),
    "typeMeta": ("dtype(", "dtype("),
    "toString": ("toString(", None),
    "device_type": ("device().type(", "device().type("),
    "elementSizeInBytes": ("dtype().itemsize(", "dtype().itemsize("),
}
# Members that give another type, and the options that mean the same.
_CONVERSIONS = {"toScalarType": "dtype({})", "cpu": "device(at::kCPU)", "cuda": "device(at::kCUDA)"}
_STILL_THERE = ("options", "backend", "copy", "id", "toBackend", *_CONVERSIONS)
# Where these alone lie between an expression and its block, it runs whenever its statement does.
_UNCONDITIONAL = (
    *("argument_list", "call_expression", "field_expression", "parenthesized_expression"),
    *("assignment_expression", "init_declarator", "declaration", "expression_statement", "return_statement"),
)
_JUMPS = ("return", "continue", "break", "goto")
_STORED_TYPE = re.compile(r"auto|(?:(?:at|torch|c10)::)?(?:Type|DeprecatedTypeProperties)")


@on_call(".type", also=["type-dispatch"])
def type_call(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if call.arguments or call.template_arguments:
        return
    use, member = use_of(source, call.node), member_call_on(nodes.with_parentheses(call.node))
    is_tensor = _is_tensors(source, call)
    if is_tensor is False:
        return
    edits, dispatches = _edits(source, call, use, member)
    rule = "type-dispatch" if dispatches else "type-call"
    if edits is None:
        return
    if not is_tensor:
        yield Site(call.start, edits, unknown_receiver("type"), safe=False, severity="warning", rule=rule)
    elif edits:
        is_gone = member and (member.name in FACTORIES or member.name in OLD_FACTORIES)
        yield Site(call.start, edits, severity="error" if is_gone else None, rule=rule)
    elif member and member.name not in _STILL_THERE:
        yield Site(call.start, message=f"type().{member.name}() is gone", severity="error")
    else:
        message = "type() is deprecated, and this use of it has no direct successor"
        yield Site(call.start, message=message, rule=rule)


def _is_tensors(source: Source, call: Call) -> bool | None:
    """A comparison changes on both sides, so both have to be known."""
    is_tensor = types.receiver_is_tensor(source, call.identifier)
    other = _type_call(nodes.other_operand(_compared(call), "==", "!="))
    if is_tensor and other and not types.receiver_is_tensor(source, other.identifier):
        return None
    return is_tensor


def _compared(call: Call) -> Node:
    """`x.type()` or `x.type().ID()`, with its parentheses."""
    whole = nodes.with_parentheses(call.node)
    member = member_call_on(whole)
    return nodes.with_parentheses(member.node) if member and member.name == "ID" else whole


def _edits(
    source: Source, call: Call, use: Use | None, member: Call | None
) -> tuple[list[Edit] | None, bool]:
    """The fix (None if a neighbour's fix covers this call), and whether the value reaches a dispatch."""
    if member:
        return _member_edits(source, call, member), False
    if use:
        edits = [replace(call.identifier, _ACCESSORS[use]), *options_last(source, call.node)]
        return edits, use == "dispatch"
    whole = nodes.with_parentheses(call.node)
    variable = scopes.assigned_variable(whole)
    if variable and variable.initializer is whole:
        return _stored_edits(source, call, variable)
    if conversion := as_conversion(source, whole):
        return [*conversion, replace(call.identifier, "options")], False
    return _comparison_edits(call), False


def _member_edits(source: Source, call: Call, member: Call) -> list[Edit] | None:
    # The closing parentheses of `(x.type()).member()` lie within each edit below.
    opening = [Edit(member.node.start, call.node.start, "")] if member.node.start < call.node.start else []
    if member.name in _MEMBERS:
        return [*opening, Edit(call.start, member.argument_list.start + 1, _MEMBERS[member.name][0])]
    if member.name in ("options", "is_variable") and not member.arguments:
        successor = "options()" if member.name == "options" else "defined()"
        return [*opening, Edit(call.start, member.end, successor)]
    if member.name == "ID":
        return _comparison_edits(call)
    options = source.text[call.node.start : call.start] + "options()"
    converted = nodes.with_parentheses(call.node)
    while (following := member_call_on(converted)) and (conversion := _conversion(following)):
        options, converted = f"{options}.{conversion}", following.node
    if following:
        return [replace(following.node, text)] if (text := old_factory(following, options)) else []
    if use_of(source, converted) == "options":
        return [replace(converted, options), *options_last(source, converted)]
    return [*edits, replace(converted, options)] if (edits := as_conversion(source, converted)) else []


def _conversion(member: Call) -> str | None:
    if member.name == "toBackend" and member.arguments:
        backend = nodes.name_of(member.arguments[0]).text.removeprefix("k")
        # Unlike `cpu()` and `cuda()`, this made a sparse type dense.
        return f"{_CONVERSIONS[backend.lower()]}.layout(at::kStrided)" if backend in ("CPU", "CUDA") else None
    form = _CONVERSIONS.get(member.name)
    return form and form.format(*(argument.text for argument in member.arguments), "")


def _type_call(node: Node | None) -> Call | None:
    """The `type()` of `x.type()` or `x.type().ID()`."""
    call = as_call(nodes.bare(node)) if node else None
    if call and call.name == "ID" and call.receiver:
        call = as_call(nodes.bare(call.receiver))
    return call if call and call.name == "type" and call.receiver and not call.arguments else None


def _comparison_edits(call: Call) -> list[Edit] | None:
    side = _compared(call)
    other = nodes.other_operand(side, "==", "!=")
    if not other or not side.parent:
        return []
    if other_call := _type_call(other):
        if other.start < side.start:
            return None
        # An undefined tensor, such as an absent bias, has a type's name but no options.
        return [
            Edit(side.start, call.node.start, ""),
            Edit(call.start, side.end, "toString()"),
            Edit(other.start, other_call.node.start, ""),
            Edit(other_call.start, other.end, "toString()"),
        ]
    negation = "!" if side.parent.operator == "!=" else ""
    constant, tensor = as_call(nodes.bare(other)), side.code.text[call.node.start : call.start]
    if constant and constant.name in ("CPU", "CUDA") and constant.qualifier in ("", "at", "torch"):
        if len(constant.arguments) == 1 and call.receiver and can_repeat(call.receiver):
            device, dtype = constant.name.lower(), as_operand(constant.arguments[0])
            test = f"{tensor}is_{device}() && {tensor}scalar_type() == {dtype}"
            return [replace(side.parent, f"{negation}({test})")]
    return []


def _always_runs(variable: Declaration, use: Node) -> bool:
    """Whether a use is reached whenever the declaration is."""
    outer = use.parent
    while outer and outer.kind in _UNCONDITIONAL:
        outer = outer.parent
    if outer is not scopes.scope_of(variable):
        return False
    ahead = Span(variable.node.end, use.statement.start)
    return not any(use.code.mentions(jump, ahead) for jump in _JUMPS)


def _needs_a_device(use: Use | None, member: Call | None) -> bool:
    """Whether this use threw for an undefined tensor, as `options()` does."""
    if member:
        return member.name in ("is_cuda", "device_type", *FACTORIES, *OLD_FACTORIES)
    return use in ("options", "dispatch")


def _stored_edits(source: Source, call: Call, variable: Declaration) -> tuple[list[Edit], bool]:
    """A variable becomes a scalar type if that serves all its uses, else options."""
    uses = [(node, use_of(source, node), member_call_on(node)) for node in scopes.uses(variable)]
    dispatched = [node for node, use, _ in uses if use == "dispatch"]
    shares_its_type = not variable.is_alone and variable.type_name != "auto"
    if shares_its_type or variable.pointers or not _STORED_TYPE.fullmatch(variable.type_name):
        return [], bool(dispatched)
    # What is right if the variable stays as it is: each dispatch gets what it needs.
    at_dispatches = [insert(each.end, ".scalarType()") for each in dispatched]
    if not variable.is_alone or has_hidden_uses(source, variable) or "static" in variable.specifiers:
        return at_dispatches, bool(dispatched)
    is_const = "const" in variable.specifiers
    edits = []
    if variable.type_name != "auto" or (variable.declarator.text.startswith("&") and not is_const):
        edits.append(Edit(variable.start, variable.offset, "const auto " if is_const else "auto "))
    if uses and all(use == "dispatch" or (member and member.name == "scalarType") for _, use, member in uses):
        edits += [Edit(node.end, member.end, "") for node, _, member in uses if member]
        return [*edits, replace(call.identifier, "scalar_type")], bool(dispatched)
    if not any(_needs_a_device(use, member) and _always_runs(variable, node) for node, use, member in uses):
        return at_dispatches, bool(dispatched)
    for node, use, member in uses:
        if member and (successor := _MEMBERS.get(member.name, ("", None))[1]):
            edits.append(Edit(member.start, member.argument_list.start + 1, successor))
        elif member and (text := old_factory(member, variable.name)):
            edits.append(replace(member.node, text))
        elif use == "dispatch":
            edits.append(insert(node.end, ".dtype().toScalarType()"))
        elif use == "options" or as_conversion(source, node):
            edits += [*options_last(source, node), *as_conversion(source, node)]
        else:
            return at_dispatches, bool(dispatched)
    return [*edits, replace(call.identifier, "options")], bool(dispatched)
