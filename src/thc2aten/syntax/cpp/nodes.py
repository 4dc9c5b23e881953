"""What expressions and statements mean: calls, casts, operands and conditions."""

from collections.abc import Iterator
from typing import NamedTuple

from thc2aten.core.model import Span
from thc2aten.syntax.cpp.tree import Code, Node

NULLS = ("NULL", "0", "nullptr")
NAMES = ("identifier", "field_identifier", "type_identifier", "namespace_identifier")

# Each of these holds a name in the role given, or else as its only child.
_AROUND_A_NAME = {
    "qualified_identifier": "name",
    "template_function": "name",
    "template_method": "name",
    "template_type": "name",
    "field_expression": "field",
    "dependent_name": None,
    "dependent_type": None,
}
_OPERANDS = frozenset(
    {*NAMES, *_AROUND_A_NAME, "call_expression", "subscript_expression", "parenthesized_expression"}
    | {"compound_literal_expression", "type_descriptor", "this", "true", "false", "null"}
)
_CASTS = ("static_cast", "reinterpret_cast", "const_cast", "dynamic_cast")
_HARMLESS_CALLS = {"size", "numel", "dim", "sizes", "stride", "static_cast", "options", "scalar_type"}


class Call(NamedTuple):
    """A call of a function, a member, a macro or a kernel. A construction counts as a call of its type."""

    node: Node
    identifier: Node
    name: str
    argument_list: Node

    @property
    def start(self) -> int:
        """Where the unqualified name starts."""
        return self.identifier.start

    @property
    def end(self) -> int:
        return self.node.end

    @property
    def callee(self) -> Node:
        """The name with its qualifier or its receiver, and its template arguments."""
        return self.node.child("function") or self.identifier

    @property
    def arguments(self) -> list[Node]:
        return self.argument_list.children

    @property
    def template_arguments(self) -> list[Node]:
        return template_arguments(self.identifier)

    @property
    def receiver(self) -> Node | None:
        return receiver_of(self.identifier)

    @property
    def qualifier(self) -> str:
        return self.node.code.qualifier(self.start)


def name_of(node: Node) -> Node:
    """The `c` of `a::b::c<T>` or of `a.c`."""
    while node.kind in _AROUND_A_NAME and (last := node.last):
        role = _AROUND_A_NAME[node.kind]
        node = (role and node.child(role)) or last
    return node


def whole_name(identifier: Node) -> Node:
    """The inverse of `name_of`."""
    node = identifier
    while node.parent and _AROUND_A_NAME.get(node.parent.kind, "") == node.role:
        node = node.parent
        if node.kind == "field_expression":
            break
    return node


def template_arguments(identifier: Node) -> list[Node]:
    template = identifier.inside("template_function", "template_method", "template_type")
    listed = template.last if template else None
    return listed.children if listed else []


def receiver_of(identifier: Node) -> Node | None:
    """The object whose member is named."""
    whole = whole_name(identifier)
    return whole.first if whole.kind == "field_expression" else None


def is_arrow(receiver: Node) -> bool:
    return receiver.code.after(receiver.end).text == "->"


def as_call(node: Node | None) -> Call | None:
    arguments = node.last if node else None
    if not node or not arguments or arguments.kind != "argument_list":
        return None
    callee = node.child("type") or node.first or arguments
    if node.kind == "init_declarator" and node.parent:
        callee = node.parent.child("type") or callee
    identifier = name_of(callee)
    return Call(node, identifier, identifier.spelling, arguments)


def call_at(code: Code, position: int) -> Call | None:
    """The call whose name starts here."""
    name = whole_name(code.at(position))
    call = as_call(name.parent) if name.role == "function" else None
    return call if call and call.start == position and call.name == code.after(position).text else None


def calls(code: Code, name: str, within: Span | None = None) -> Iterator[Call]:
    return filter(None, (call_at(code, position) for position in code.find(name, within)))


def argument_of(node: Node) -> tuple[Call | None, int]:
    """The call that a node is a whole argument of, and its index there."""
    listed = node.inside("argument_list")
    call = as_call(listed.parent) if listed else None
    return (call, node.index) if call and call.argument_list is listed else (None, 0)


def member_call_on(node: Node) -> Call | None:
    """The `.member(...)` that follows an expression."""
    access = node.inside("field_expression") if node.role == "argument" else None
    return as_call(access.parent) if access and access.role == "function" else None


def bare(node: Node) -> Node:
    """An expression without its parentheses."""
    while node.kind == "parenthesized_expression" and len(node.children) == 1:
        (node,) = node.children
    return node


def with_parentheses(node: Node) -> Node:
    while outer := node.inside("parenthesized_expression"):
        node = outer
    return node


def is_operand(node: Node) -> bool:
    """Whether `.member` or any operator can follow it with no parentheses."""
    return node.kind in _OPERANDS or (node.kind == "number_literal" and node.text[0] not in "+-")


def as_cast(node: Node) -> tuple[Node, Node] | None:
    """The type and the operand of a cast in any spelling."""
    if node.kind == "cast_expression":
        written, value = node.child("type"), node.child("value")
        return (written, value) if written and value else None
    call = as_call(node) if node.kind == "call_expression" else None
    if not call or len(call.arguments) != 1:
        return None
    if call.name in _CASTS and call.template_arguments:
        return call.template_arguments[0], call.arguments[0]
    # The grammar cannot tell `(T)(x)` from a call.
    is_type = call.identifier.kind == "primitive_type" or bare(call.identifier) is not call.identifier
    return (bare(call.identifier), call.arguments[0]) if is_type else None


def unary(node: Node, *operators: str) -> Node | None:
    """The operand, if the node is one of these unary operators."""
    is_unary = node.kind in ("pointer_expression", "unary_expression", "update_expression")
    return node.child("argument") if is_unary and node.operator in operators else None


def operands(node: Node, *operators: str) -> tuple[Node, Node] | None:
    """The left and the right side, if the node is one of these binary operators."""
    if node.kind != "binary_expression" or node.operator not in operators:
        return None
    left, right = node.child("left"), node.child("right")
    return (left, right) if left and right else None


def other_operand(node: Node, *operators: str) -> Node | None:
    """If the node is one side of one of these binary operators, the other."""
    operation = node.inside("binary_expression")
    if not operation or operation.operator not in operators:
        return None
    return operation.child("right" if node.role == "left" else "left")


def assigned_value(node: Node) -> Node | None:
    """The `value` of `node = value`."""
    assignment = node.inside("assignment_expression") if node.role == "left" else None
    return assignment.child("right") if assignment and assignment.operator == "=" else None


def is_written(node: Node) -> bool:
    """Whether it is assigned to, stepped, or has its address taken."""
    node = with_parentheses(node)
    if node.inside("assignment_expression"):
        return node.role == "left"
    return bool(node.parent and unary(node.parent, "&", "++", "--"))


def is_condition(node: Node) -> bool:
    """Whether only its truth is used."""
    node = with_parentheses(node)
    if clause := node.inside("condition_clause"):
        return not clause.inside("switch_statement")
    is_negated = node.parent and unary(node.parent, "!")
    return node.role == "condition" or bool(is_negated or other_operand(node, "&&", "||"))


def statement_of(node: Node) -> Node | None:
    """The statement that consists of this expression."""
    return node.inside("expression_statement")


def can_repeat(node: Node) -> bool:
    """Whether evaluating the expression twice, or not at all, is plainly harmless."""
    for part in node.walk("call_expression", "assignment_expression", "update_expression", "ERROR"):
        if not (call := as_call(part)) or (call.name not in _HARMLESS_CALLS and not as_cast(part)):
            return False
    return True
