"""Rewrites one call of a TH tensor or storage function."""

import re
from collections.abc import Sequence

from thc2aten.core.model import Span
from thc2aten.fixers.ffi.draft import Blocked
from thc2aten.fixers.ffi.native import macros, th_names, th_table
from thc2aten.fixers.ffi.native.dialect import has_type
from thc2aten.fixers.ffi.native.lifetimes import check_lifetime, is_local
from thc2aten.fixers.ffi.native.rewrites import Parts, Rewrite
from thc2aten.fixers.ffi.native.th_names import Kind, operation_of
from thc2aten.project import Source
from thc2aten.project.native.own_names import is_own
from thc2aten.syntax.cpp import (
    NULLS,
    Call,
    Declaration,
    Node,
    argument_of,
    as_call,
    can_repeat,
    editing,
    nodes,
    scopes,
)
from thc2aten.syntax.cpp.words import words_of

_HOLE = re.compile(r"([@$#%&]\d|\$[TOA])")
_DIMENSIONS = ("nDimension", "nDimensionLegacyAll", "_nDimension", "dim")
_ASSERTIONS = ("THAssert", "THAssertMsg", "THArgCheck")
_ON_CURRENT_GPU = "!{0}.defined() || !{0}.numel() || {0}.get_device() == c10::cuda::current_device()"


def is_condition(node: Node) -> bool:
    call, index = argument_of(node)
    is_asserted = call and call.name in ("assert", *_ASSERTIONS) and index == 0
    return bool(is_asserted) or nodes.is_condition(node)


def dimensions(node: Node, tensor: Node) -> str:
    """The template for a count of dimensions. TH gave an empty tensor none; ATen gives it one."""
    if is_condition(node) or _compared_with(node) == "0":
        return "@0.numel()"
    variable = scopes.assigned_variable(node)
    uses = [u for u in scopes.uses(variable) if not nodes.assigned_value(u)] if variable else [node]
    is_plain = (not variable or is_local(variable)) and all(map(_is_alike_for_0_and_1, uses))
    return "@0.dim()" if is_plain and not _lists_nonzeros(tensor) else "(@0.numel() ? @0.dim() : 0)"


def _lists_nonzeros(tensor: Node) -> bool:
    """ATen gives such a list two dimensions even if it is empty."""
    variable = scopes.variable(tensor)
    calls = map(argument_of, scopes.uses(variable)) if variable else ()
    return any(
        call and operation_of(call) == "nonzero" and index == len(call.arguments) - 2 for call, index in calls
    )


def _compared_with(node: Node) -> str:
    other = nodes.other_operand(nodes.with_parentheses(node), "==", "!=", "<", "<=", ">", ">=")
    return other.spelling if other else ""


def _is_alike_for_0_and_1(count: Node) -> bool:
    """It is compared with a larger number, shown in a message, or picks a dimension from the end."""
    if (number := _compared_with(count)).isdigit():
        return int(number) > 1
    is_from_end = count.role == "left" and nodes.other_operand(count, "-")
    call, index = argument_of(count.parent if is_from_end and count.parent else count)
    if is_from_end:
        return operation_of(call) in ("size", "stride")
    return bool(call and call.name in ("THError", "THArgCheck", "THAssertMsg") and index)


def _may_overflow(source: Source, value: Node, kind: Kind) -> bool:
    """C converted any number to the element type. ATen refuses one that does not fit."""
    text = value.spelling
    if not kind.is_floating:
        return not text.isdigit() or int(text) > 127
    if value.kind == "number_literal":
        return kind.element != "Double" and "e" in text.lower().replace("e-", "")
    return "DBL_MAX" in text or (kind.element != "Double" and has_type(source, value, ("double",)))


def fill(source: Source, template: str, kind: Kind, arguments: Sequence[Node]) -> Parts:
    holes = _HOLE.findall(template)
    parts: list[str | Span | Node] = []
    for piece in _HOLE.split(template):
        if piece not in holes:
            parts.append(piece)
        elif not piece[1].isdigit():
            parts.append({"T": kind.c_type, "O": kind.options, "A": th_table.sum_type(kind)}[piece[1]])
        elif piece[0] == "%":
            parts += _sizes(source, arguments[int(piece[1]) :])
        elif piece[0] == "&":
            parts += _stored_sizes(source, kind, arguments[int(piece[1])])
        else:
            argument = arguments[int(piece[1])]
            text = argument.spelling
            if sum(hole[1] == piece[1] for hole in holes) > 1 and not can_repeat(argument):
                raise Blocked(source.path, argument.start, "this is needed twice; give it a variable")
            if piece[0] == "@" and text in NULLS:
                raise Blocked(source.path, argument.start, "a null tensor has no known meaning here")
            if piece[0] == "@" and not nodes.is_operand(argument):
                parts += ("(", argument, ")")
            elif piece[0] == "#" and _may_overflow(source, argument, kind):
                parts += (f"static_cast<{kind.c_type}>(", argument, ")")
            else:
                parts.append(argument)
    return parts


def _stored_sizes(source: Source, kind: Kind, storage: Node) -> Parts:
    call = as_call(storage)
    if call and operation_of(call) == "newSizeOf":
        return fill(source, "@0.sizes()", kind, call.arguments[-1:])
    return fill(source, "at::IntArrayRef(@0.data_ptr<int64_t>(), @0.numel())", kind, [storage])


def _sizes(source: Source, sizes: Sequence[Node]) -> Parts:
    # A size that was not positive marked the end of the shape.
    count = next((i for i, size in enumerate(sizes) if i and size.spelling in ("-1", "0")), len(sizes))
    return _listed(source, sizes[:count])


def _listed(source: Source, sizes: Sequence[Node]) -> Parts:
    parts: list[str | Span | Node] = []
    for index, size in enumerate(sizes):
        if index:
            gap = Span(sizes[index - 1].end, size.start)
            parts.append(source.text[slice(*gap)] if source.code.spelling(*gap) == "," else ", ")
        narrows = has_type(source, size, ("float", "double", "unsigned long"))
        parts += ("static_cast<int64_t>(", size, ")") if narrows else (size,)
    return parts


class TensorCall:
    def __init__(self, source: Source, call: Call, kind: Kind, operation: str) -> None:
        self.source, self.call = source, call
        self.kind, self.operation = kind, operation
        self.span = call.node.span
        takes_state = kind.is_cuda or "Cuda" in operation
        self.arguments = call.arguments[1:] if takes_state else call.arguments
        self.key = f"{operation}/{len(self.arguments)}"

    def rewrite(self) -> Rewrite:
        if self.key in ("free/1", "retain/1"):
            return self._without_reference_counting()
        if self.operation == "checkGPU":
            return self._device_check()
        if self.key == "data/1":
            check_lifetime(self.source, self.call.node, self.arguments[0])
        if strided := re.fullmatch(r"(newWith|set)Storage(\d)d", self.operation):
            return Rewrite(*self.span, self._over_storage(strided[1] == "set", int(strided[2])))
        template = self._template()
        if not template:
            raise self._blocked(f"{self.call.name} has no automatic port in this form")
        return Rewrite(*self.span, fill(self.source, template, self.kind, self.arguments))

    def _blocked(self, message: str) -> Blocked:
        return Blocked(self.source.path, self.call.start, message)

    def _text(self, index: int) -> str:
        return self.arguments[index].spelling

    def _variable(self, index: int) -> Declaration | None:
        return scopes.variable(self.arguments[index])

    def _template(self) -> str | None:
        variable = self._variable(0) if self.key == "data/1" else None
        declared = th_names.kind_of(variable.type_name) if variable else None
        if declared and declared.element != self.kind.element:
            return "static_cast<$T *>(@0.data_ptr())"  # C only warned
        if plain := th_table.plain(self.kind, self.operation, len(self.arguments)):
            return plain
        if self.kind.is_storage:
            return None
        if self.operation in _DIMENSIONS and len(self.arguments) == 1:
            return dimensions(self.call.node, self.arguments[0])
        if self.key in th_table.WITHOUT_STRIDES and self._text(-1) in NULLS:
            return th_table.WITHOUT_STRIDES[self.key]
        if view := th_table.VIEWS.get(self.key):
            viewed = view.replace("@1", "@0") if self._text(1) in NULLS else view
            return f"$0 = {viewed}" if self._is_only_holder() else f"@0.set_({viewed})"
        if maths := th_table.maths(self.kind, self.key):
            index, method = maths
            if self._text(0) == self._text(index) and can_repeat(self.arguments[0]):
                return "@0." + method.replace("(", "_(", 1)
            return f"@0.resize_as_(${index}).copy_(@{index}.{method})"
        return None

    def _is_only_holder(self) -> bool:
        """Whether the first argument is a local that no other name shares, so assigning it is enough."""
        variable = self._variable(0)
        if not variable or not is_local(variable) or "const" in variable.specifiers:
            return False
        values = [variable.initializer]
        for use in scopes.uses(variable):
            values.append(nodes.assigned_value(use))
            is_shared = self._th_operation(argument_of(use)[0]) in ("", "newContiguous")
            if is_shared and not values[-1] and not nodes.is_arrow(use):
                return False
        made_by = {self._th_operation(as_call(value)) for value in values if value}
        return all(name.startswith("new") for name in made_by) and "newContiguous" not in made_by

    def _th_operation(self, call: Call | None) -> str:
        """Empty for a function of the project's, which may keep or share a tensor whatever its name."""
        operation = operation_of(call)
        return "" if call and operation and is_own(self.source, call.name) else operation

    def _without_reference_counting(self) -> Rewrite:
        statement = nodes.statement_of(self.call.node)
        if not can_repeat(self.arguments[0]):
            return Rewrite(*self.span, [self.arguments[0]])
        if not statement or editing.written_end(statement) == self.call.end:
            return Rewrite(*self.span, ["(void)0"])
        # The usual guard, `if (t) free(t);`, goes with it.
        guard, name = statement.inside("if_statement"), self._text(0)
        tests = (f"({name})", f"({name}!=NULL)")
        test = guard.child("condition") if guard else None
        if guard and test and test.spelling in tests and not guard.child("alternative"):
            statement = guard
        edit = editing.remove_statement(statement)
        return Rewrite(edit.start, edit.end, [edit.text])

    def _device_check(self) -> Rewrite:
        is_forwarded = macros.is_device_check(self.call)
        tensors = self.call.arguments if is_forwarded else macros.counted_tensors(self.arguments)
        check, place = argument_of(self.call.node)
        if not tensors or not check or place or check.name not in (*_ASSERTIONS, "THCAssertSameGPU"):
            raise self._blocked(f"{self.call.name} has no automatic port in this form")
        each, taken = "t", words_of(check.node.spelling)
        while each in taken:
            each += "_"
        line = editing.line_break(check.node) + "  "
        loop = (f"for (const at::Tensor& {each} : {{", Span(tensors[0].start, tensors[-1].end), "})" + line)
        condition = _ON_CURRENT_GPU.format(each)
        if len(check.arguments) > 1:  # it has a message of its own
            asserted = (Span(check.start, self.call.start), condition, Span(self.call.end, check.end))
            return Rewrite(check.start, check.end, [*loop, *asserted])
        message = f'{line}            1, "a tensor is not on the current GPU"'
        return Rewrite(check.start, check.end, [*loop, f"THArgCheck({condition},{message})"])

    def _over_storage(self, sets: bool, rank: int) -> Parts:
        """`(storage, offset, size, stride, size, stride...)`, where a stride of -1 meant contiguous."""
        given = self.arguments[1:] if sets else self.arguments
        if len(given) != 2 + 2 * rank:
            raise self._blocked(f"{self.call.name} has no automatic port in this form")
        storage, offset, *shape = given
        implied = {stride.spelling == "-1" for stride in shape[1::2]}
        if len(implied) > 1 or any(size.spelling in ("-1", "0") for size in shape[2::2]):
            raise self._blocked("only some of these sizes or strides are given")
        storage = _tensor_behind(storage)
        head = (
            "@0.set_(@1.storage(), $2, {" if sets else "at::empty({0}, @1.options()).set_(@1.storage(), $2, {"
        )
        parts = [*fill(self.source, head, self.kind, [self.arguments[0], storage, offset])]
        parts += _sizes(self.source, shape[::2])
        if implied == {False}:
            parts += ("}, {", *_listed(self.source, shape[1::2]))
        return [*parts, "})"]


def _tensor_behind(storage: Node) -> Node:
    """`t` for `t->storage` and for `storage(t)`: a storage that is a tensor already needs no other."""
    call, name = as_call(storage), nodes.name_of(storage)
    if call and operation_of(call) == "storage" and call.arguments:
        return call.arguments[-1]
    return (nodes.receiver_of(name) if name.text == "storage" else None) or storage
