"""The value of an integer constant, as far as it is written out."""

import operator

from thc2aten.project import Source
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import Declaration, Node, nodes, scopes
from thc2aten.syntax.cpp.conditions import value_of

_INT = range(-(2**31), 2**31)
RANGES = {
    name: values
    for names, values in (
        ("char,signed char,int8_t", range(-(2**7), 2**7)),
        ("unsigned char,uint8_t", range(2**8)),
        ("short,short int,int16_t", range(-(2**15), 2**15)),
        ("unsigned short,unsigned short int,uint16_t", range(2**16)),
        ("int,int32_t", _INT),
        ("unsigned,unsigned int,uint32_t", range(2**32)),
        ("unsigned long,unsigned long long,uint64_t,size_t", range(2**64)),
    )
    for name in names.split(",")
}
_OPERATIONS = {"<<": operator.lshift, "|": operator.or_, "+": operator.add, "-": operator.sub}


def integer(source: Source, node: Node) -> int | None:
    """Operators count only on plain `int`s: with any other type, C++ computes otherwise than Python."""
    return _value(source, node, Walk())


def _value(source: Source, node: Node | None, walk: Walk) -> int | None:
    if not node:
        return None
    if node.kind == "type_descriptor" and len(node.children) == 1:  # a name among a template's arguments
        node = node.first or node
    bare = nodes.bare(node)
    if bare.kind in ("identifier", "type_identifier"):
        return walk.ask(bare, lambda: _named_value(source, bare, walk), None)
    return _computed(source, bare, walk)


def _computed(source: Source, node: Node, walk: Walk) -> int | None:
    if node.kind == "number_literal":
        number = value_of(node.spelling.removeprefix("-"), {})
        if number is None or not node.spelling.startswith("-"):
            return number
        return -number if _is_int(node, number) else None
    if operand := nodes.unary(node, "-", "~"):
        number = _plain_int(source, operand, walk)
        if number is None:
            return None
        return ~number if node.operator == "~" else -number
    if sides := nodes.operands(node, *_OPERATIONS):
        left, right = (_plain_int(source, side, walk) for side in sides)
        if left is None or right is None or (node.operator == "<<" and not 0 <= right < 31):
            return None
        result: int = _OPERATIONS[node.operator](left, right)
        return result if result in _INT else None
    return None


def _plain_int(source: Source, operand: Node, walk: Walk) -> int | None:
    number = _value(source, operand, walk) if nodes.bare(operand).kind == "number_literal" else None
    return number if number is not None and _is_int(operand, number) else None


def _is_int(node: Node, value: int) -> bool:
    literal = nodes.bare(node)
    return literal.kind == "number_literal" and literal.spelling[-1] not in "uUlL" and value in _INT


def _named_value(source: Source, name: Node, walk: Walk) -> int | None:
    macro = name.code.macro_at(name.start)
    if macro and name.spelling in (macro.parameters or ()):
        return None
    values = {_value(owner, owner.code.as_value(each), walk) for owner, each in source.macros(name.spelling)}
    if not values:
        near = scopes.lookup(name)
        for owner, declared in [(source, near)] if near else source.declarations(name.spelling):
            values.add(_constant(owner, declared, walk))
    return values.pop() if len(values) == 1 else None


def _constant(source: Source, declared: Declaration, walk: Walk) -> int | None:
    if declared.kind == "enumerator":
        return _value(source, declared.node.child("value"), walk)
    if declared.kind != "variable" or not declared.specifiers & {"const", "constexpr"}:
        return None
    value = _value(source, declared.initializer, walk)
    return value if value is not None and value in RANGES.get(declared.type_name, ()) else None
