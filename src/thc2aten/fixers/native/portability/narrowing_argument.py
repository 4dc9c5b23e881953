"""A constant that does not fit the template parameter that takes it. Old nvcc converted it as a cast does."""

import operator
import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import Declaration, Node, declared_by, nodes, scopes, words_of, wrap
from thc2aten.syntax.cpp.conditions import value_of

_INT = range(-(2**31), 2**31)
_RANGES = {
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
_LISTS = ("template_argument_list", "template_parameter_list")
_OPERATIONS = {"<<": operator.lshift, "|": operator.or_, "+": operator.add, "-": operator.sub}
# Gates. A wide parameter is far too common to be one, so for those it is the constant, written or named.
_ODD = r"(?:[-~]\s*\(?\s*\d\w*|0[xX]\w{8,}|\d{10}\w*)\)*"
_ODD_ARGUMENT = re.compile(rf"[<,=]\s*\(*{_ODD}\s*(?:[>/]|,[^<(){{}};]{{0,200}}>)")
# Each captures a text that holds the name of a template with a narrow parameter, or of an odd constant.
_DECLARATIONS = (
    re.compile(r"template\s*<[^{};>]*?\b(?:char|short|u?int(?:8|16)_t)\b(?=([^{;]{0,400}))"),
    re.compile(rf"define\s+(\w+)\s+\(*{_ODD}(?![.\w])"),
    re.compile(rf"const(?:expr)?\s[\w\s:]{{0,80}}?\b(\w+)\s*=\s*\(*{_ODD}\s*;"),
)


@on_file()
def narrowing_argument(source: Source, settings: Settings) -> Iterator[Site]:
    for listed in _lists(source):
        for index, item in enumerate(listed.children):
            given = item.child("default_value") if listed.kind == "template_parameter_list" else item
            value = _value(source, given, Walk()) if given and not given.is_damaged else None
            if given and value is not None and not 0 <= value < 2**7:
                taking = _parameters(source, listed, index) if given is item else _types_of(source, item)
                if len(taking) == 1 and value not in _RANGES.get(name := taking.pop(), [value]):
                    message = f"{given.spelling} does not fit a parameter of type {name}"
                    yield Site(given.start, wrap(given, f"static_cast<{name}>(", ")"), message)


def _lists(source: Source) -> list[Node]:
    """The lists of template arguments and parameters that the gates let through."""
    offsets = [match.start() for match in _ODD_ARGUMENT.finditer(source.text)]
    owners = source.visible_where(_DECLARATIONS, lambda text: any(map(text.may_match, _DECLARATIONS)))
    names = set().union(*map(_suspect_names, owners)) & source.words
    if not (offsets or names) or not any(user.code.is_cuda for user in source.with_includers()):
        return []  # g++ has refused it since C++11
    code = source.code
    offsets += (match.end() - 1 for match in _DECLARATIONS[0].finditer(source.text))
    for name in names:
        for start in code.find(name):
            following = code.after(start + len(name))
            if following.text == "<":
                offsets.append(following.start)
            elif following.text in (",", ">") and code.before(start).text in ("<", ",", "=", "::"):
                offsets.append(start)
    nearby = (each for at in sorted(offsets) for each in (code.at(at), *code.at(at).enclosing()))
    return list(dict.fromkeys(each for each in nearby if each.kind in _LISTS))


def _suspect_names(source: Source) -> set[str]:
    found = (each for gate in _DECLARATIONS for each in gate.findall(source.text))
    return source.project.remember((_suspect_names, source.content), lambda: words_of(" ".join(found)))


def _parameters(source: Source, arguments: Node, index: int) -> set[str]:
    """The types that the templates of this name take at a place. Empty text stands for any other."""
    name = nodes.name_of(arguments.parent or arguments)
    qualifier = source.code.qualifier(name.start)
    found: set[str] = set()
    for owner, declared in source.declarations(name.spelling):
        if not qualifier or scopes.is_reached_by(declared, qualifier):
            head = declared.node.inside("template_declaration")
            listed = head.child("parameters") if head else None
            if listed and listed.children and not _is_specialisation(declared):
                found |= _types_of(owner, listed.children[index]) if index < len(listed.children) else {""}
    return found


def _is_specialisation(declared: Declaration) -> bool:
    return bool(nodes.template_arguments(declared.identifier))


def _types_of(source: Source, parameter: Node) -> set[str]:
    kinds = (types.declared_type(source, each) for each in declared_by(parameter))
    return {kind.name.removeprefix("std::") if kind and not kind.pointers else "" for kind in kinds} or {""}


def _value(source: Source, node: Node | None, walk: Walk) -> int | None:
    """Operators count only on plain `int`s: with any other type, C++ computes otherwise than Python."""
    if not node:
        return None
    node = nodes.bare(
        node.first or node if node.kind == "type_descriptor" and len(node.children) == 1 else node
    )
    if node.kind in ("identifier", "type_identifier"):
        return walk.ask(node, lambda: _named_value(source, node, walk), None)
    if node.kind == "number_literal":
        value = value_of(node.spelling.removeprefix("-"), {})
        is_negated = node.spelling.startswith("-")
        return value if value is None or not is_negated else -value if _is_int(node, value) else None
    if operand := nodes.unary(node, "-", "~"):
        value = _value(source, operand, walk)
        return None if value is None or not _is_int(operand, value) else -value - (node.operator == "~")
    if sides := nodes.operands(node, *_OPERATIONS):
        left, right = (
            _value(source, side, walk) if side.kind != "binary_expression" else None for side in sides
        )
        if left is not None and right is not None and _is_int(sides[0], left) and _is_int(sides[1], right):
            value = (
                _OPERATIONS[node.operator](left, right) if node.operator != "<<" or 0 <= right < 31 else None
            )
            return value if value is not None and value in _INT else None
    return None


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
    return value if value is not None and value in _RANGES.get(declared.type_name, ()) else None
