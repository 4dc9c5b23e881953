"""The parts of C expressions and statements, by what they are."""

from thc2aten.syntax.cpp import Node


def operand_of(node: Node) -> Node:
    """The `a` of `a.b`, `a[b]`, `*a`, `a++`, `a + b` or `a = b`."""
    operand, *_ = node.children
    return operand


def member_of(field_expression: Node) -> Node:
    *_, member = field_expression.children
    return member


def indices_of(subscript: Node) -> list[Node]:
    *_, brackets = subscript.children
    return brackets.children


def value_of(node: Node) -> Node:
    """The expression in a cast, an initialised declarator, a designated initialiser or a `return`."""
    *_, value = node.children
    return value


def type_in(node: Node) -> Node:
    """The type in the parentheses of a cast or of a compound literal."""
    written, *_ = node.children
    return written


def name_in(node: Node) -> str:
    """The label of a statement or a `goto`, the name of an enumerator, or the member that is designated."""
    name, *_ = node.children
    return name.text.lstrip(". ")


def arms_of(choice: Node) -> list[Node]:
    """The branches of an `if`, or the `a` and `b` of `test ? a : b`."""
    return [child for child in choice.children if child.role != "condition"]
