"""What becomes of a pointer to a tensor's memory, and of a stride, on the way into a kernel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from thc2aten.project.known import library
from thc2aten.project.native import functions, types
from thc2aten.project.native.trail import Calls, Trail
from thc2aten.project.project import Source
from thc2aten.syntax.cpp import Call, Declaration, Node, nodes, scopes

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# Of the libraries' functions, these write through their first argument and read the rest.
_FILLING = ("memcpy", "memmove", "memset", "cudaMemcpy", "cudaMemset")
_ATOMIC = ("atomic", "gpuAtomic", "fastAtomic", "unsafeAtomic")
_TAKING_REFERENCES = ("swap", "tie", "ref", "exchange", "atomic_ref")
_KEEPING_A_COPY = ("push_back", "emplace_back", "push", "emplace", "insert")
_PRODUCTS = ("gemm", "gemv", "gemm_v2", "gemv_v2", "gemmbatched", "gemmstridedbatched")
_FEWEST_OF_A_PRODUCT = 11  # arguments of BLAS's gemv
_AFTER_PRODUCTS_INPUTS = 4  # beta, the result and their like end the list


@dataclass
class Access:
    is_indexed: bool = False  # more than the element that is pointed to may be used
    is_written: bool = False
    is_lost: bool = False  # it goes where it may be written through, or kept for later
    is_launched: bool = False


class _Pointer(NamedTuple):
    is_const: bool = False
    is_accessor: bool = False  # which follows the strides by itself
    is_element: bool = False  # the value is what is pointed to


def access(source: Source, memory: Node, calls: Calls, is_accessor: bool) -> Access:
    """`memory` is a pointer or an accessor, which may be returned to the `calls` that it is within."""
    trail = _Pointers(calls)
    trail.add(source, memory, _Pointer(is_accessor=is_accessor))
    for owner, node, state in trail:
        call, _ = nodes.argument_of(node)
        trail.found.is_launched |= call is not None and _is_launch(call)
        trail.found.is_lost |= node.is_damaged and not state.is_const
        if state.is_element:
            trail.element(owner, node, state)
        elif state.is_accessor:
            trail.accessor(owner, node, state)
        else:
            trail.pointer(owner, node, state)
    return trail.found


def stride_uses(source: Source, stride: Node) -> list[Node]:
    """Where a stride is computed with. Being handed on to a parameter that nothing reads is no use."""
    trail: Trail[None] = Trail()
    trail.add(source, stride, None)
    return [node for owner, node, _ in trail if not trail.pass_on(owner, node, None)]


def is_compared(node: Node) -> bool:
    return nodes.other_operand(node, *_COMPARISONS) is not None


class _Pointers(Trail[_Pointer]):
    def __init__(self, calls: Calls) -> None:
        super().__init__(calls)
        self.found = Access()

    def holding(
        self, source: Source, mentions: list[Node], state: _Pointer
    ) -> Iterator[tuple[Node, _Pointer]]:
        """To assign to a reference is to write the element."""
        if state.is_element:
            return ((mention, state) for mention in mentions)
        return super().holding(source, mentions, state)

    def receiving(self, declared: Declaration, state: _Pointer) -> _Pointer:
        if state.is_element and (declared.pointers or declared.declarator.kind == "array_declarator"):
            state = state._replace(is_element=False)  # it was an array
        is_copy = state.is_element and "&" not in declared.declarator.spelling.partition("=")[0]
        is_const = declared.is_const and (declared.pointers > 0 or state.is_element)
        return state._replace(is_const=state.is_const or is_const or is_copy)

    def pointer(self, source: Source, node: Node, state: _Pointer) -> None:
        outer = node.parent or node
        if cast := _cast_of(node):
            written = types.named_type(source, cast[0])
            is_number = library.is_number(written)
            is_alignment = nodes.other_operand(nodes.with_parentheses(cast[1]), "%", "&")
            if not is_number:
                self.found.is_indexed |= bool(written and _has_several_numbers(source, written.name))
                self.add(source, cast[1], state._replace(is_const=bool(written and written.is_const)))
            elif not is_alignment:
                self.found.is_indexed = self.found.is_lost = True
        elif nodes.other_operand(node, "+", "-") or nodes.unary(outer, "++", "--"):
            self.found.is_indexed = True
            self.add(source, outer, state)
        elif node.role == "left" and node.inside("assignment_expression"):
            self.found.is_indexed = True
        elif _is_indirection(node):
            self.found.is_indexed |= outer.kind == "subscript_expression" and outer.spelling[-3:] != "[0]"
            self.add(source, outer, state._replace(is_element=True))
        elif (call := nodes.argument_of(node)[0]) and call.name.startswith(_ATOMIC):
            # Even if the project has an overload, which is for some other type.
            self.found.is_written |= node.index == 0
            self.found.is_indexed |= call.name.startswith("fast")  # it is given the index apart
        elif not (self.pass_on(source, node, state) or _has_no_effect(node)):
            self._hand_over(source, node, state)

    def accessor(self, source: Source, node: Node, state: _Pointer) -> None:
        outer, member = node.parent or node, nodes.member_call_on(node)
        if member and member.name == "data":
            self.add(source, member.node, _Pointer())
        elif nodes.unary(outer, "&"):
            self.add(source, outer, _Pointer())
        elif node.role == "argument" and node.inside("subscript_expression"):
            self.add(source, outer, state)
        elif nodes.is_written(node):
            self.found.is_written |= node.kind == "subscript_expression"
        else:
            self.pass_on(source, node, state)

    def element(self, source: Source, node: Node, state: _Pointer) -> None:
        outer, (call, _) = node.parent or node, nodes.argument_of(node)
        if state.is_const and node.kind == "identifier":
            return  # a copy of the element
        if nodes.unary(outer, "&"):
            self.add(source, outer, state._replace(is_element=False))
        elif nodes.is_written(node) or node.inside("gnu_asm_output_operand"):
            self.found.is_written = True
        elif node.role == "function":  # a method of the element
            self.found.is_lost |= not state.is_const
        elif node.role == "argument" and node.inside("subscript_expression", "field_expression"):
            self.add(source, outer, state)
        elif state.is_const:
            pass
        elif (cast := _cast_of(node)) and cast[0].spelling.endswith("&"):
            self.add(source, cast[1], state)
        elif call and call.name in _TAKING_REFERENCES:
            self.found.is_written = True
        elif _may_bind_a_reference(source, node) and not self.pass_on(source, node, state):
            self.found.is_written |= call is not None and _may_change_its_arguments(call)

    def _hand_over(self, source: Source, node: Node, state: _Pointer) -> None:
        """To a library, a binary, or some place that is not followed."""
        call, index = nodes.argument_of(node)
        name = call.name if call else ""
        self.found.is_indexed |= name != "__ldg"
        if not call:
            self.found.is_lost |= not _fills_table_of_inputs(source, node)
        elif name.startswith(_FILLING):
            self.found.is_written |= index == 0
        elif name.lower().endswith(_PRODUCTS) and len(call.arguments) >= _FEWEST_OF_A_PRODUCT:
            self.found.is_written |= index >= len(call.arguments) - _AFTER_PRODUCTS_INPUTS
        elif name != "__ldg":
            is_only_read = state.is_const or _is_declared_const(source, call, index)
            self.found.is_lost |= not is_only_read or name == "from_blob"


def _is_launch(call: Call) -> bool:
    return any(child.kind == "kernel_call_syntax" for child in call.node.children)


def _cast_of(node: Node) -> tuple[Node, Node] | None:
    """The type that a node is cast to, and the whole cast."""
    call, _ = nodes.argument_of(node)
    whole = call.node if call else node.parent
    cast = nodes.as_cast(whole) if whole else None
    return (cast[0], whole) if cast and whole and cast[1] is node else None


def _is_indirection(node: Node) -> bool:
    is_operand = node.role == "argument" and node.inside("subscript_expression", "field_expression")
    return bool(is_operand or (node.parent and nodes.unary(node.parent, "*")))


def _has_no_effect(node: Node) -> bool:
    is_unevaluated = node.inside(
        "expression_statement", "comma_expression", "for_statement", "sizeof_expression"
    )
    return bool(is_unevaluated) or nodes.is_condition(node) or is_compared(node)


def _may_bind_a_reference(source: Source, element: Node) -> bool:
    call, _ = nodes.argument_of(element)
    is_handed_on = element.inside("init_declarator", "return_statement", "conditional_expression")
    return bool(call or is_handed_on or source.code.macro_at(element.start))


def _may_change_its_arguments(call: Call) -> bool:
    """A functor or a method that cannot be read, and is called for its effect. C's functions take values."""
    is_plain = not (call.receiver or call.qualifier or scopes.variable(call.identifier))
    return bool(nodes.statement_of(call.node)) and not is_plain and call.name not in _KEEPING_A_COPY


def _has_several_numbers(source: Source, type_name: str) -> bool:
    """As `float4` has, or a struct."""
    return type_name[-1:].isdigit() or any(source.classes(type_name))


def _fills_table_of_inputs(source: Source, pointer: Node) -> bool:
    """`table[i] = pointer` in a kernel, with a `const float** table`, as a batched product needs."""
    assignment = pointer.inside("assignment_expression")
    target = assignment.child("left") if assignment else None
    table = target.child("argument") if target and target.kind == "subscript_expression" else None
    declared = scopes.variable(table) if table else None
    function = functions.around(source, pointer)
    return bool(declared and declared.is_const and function and function.is_kernel)


def _is_declared_const(source: Source, call: Call, index: int) -> bool:
    prototypes = [each for _, each in source.declarations(call.name) if each.kind == "function"]
    parameters = [each for prototype in prototypes for each in prototype.parameters[index : index + 1]]
    return bool(parameters) and all(each.is_const and each.pointers for each in parameters)
