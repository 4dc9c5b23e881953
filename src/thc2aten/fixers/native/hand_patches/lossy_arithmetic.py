"""Replacements for THC's arithmetic that overflow, round or lack parentheses."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source, Type
from thc2aten.project.native import mentions, types
from thc2aten.project.native.instantiation import possible_types
from thc2aten.syntax.cpp import nodes, words_of

_ROUNDING = ("THCCeilDiv", "CeilDiv", "CEIL_DIV", "CEILDIV", "ceil_div", "floorf", "ceilf")


@on_file(*_ROUNDING)
def lossy_arithmetic(source: Source, settings: Settings) -> Iterator[Site]:
    if mentions.in_file(source, *_ROUNDING):
        yield from _in_macros(source)
        yield from _in_calls(source)


def _in_macros(source: Source) -> Iterator[Site]:
    code = source.code
    for macro in code.macros:
        if not macro.parameters or len(macro.parameters) != 2 or "/" not in code.body_spelling(macro):
            continue
        for node in code.body(macro).walk("binary_expression"):
            if sides := nodes.operands(node, "/"):
                dividend, divisor = sides
                if divisor.text in macro.parameters and "-1" in dividend.spelling:
                    message = f"{macro.name} divides by its argument without parentheses"
                    yield Site(macro.name_start, message=message)


def _in_calls(source: Source) -> Iterator[Site]:
    for call in source.calls("at::ceil_div", "floorf", "ceilf"):
        if not call.arguments:
            continue
        argument = call.arguments[0]
        kind = types.type_of(source, argument)
        if call.name == "ceil_div":
            if nodes.as_cast(argument) and kind == Type("int") and "numel" in words_of(argument.spelling):
                yield Site(call.start, message="casting the element count to int overflows on huge tensors")
        elif kind and kind.is_parameter and "double" in possible_types(source, kind, call.node):
            yield Site(call.start, message=f"{call.name} rounds a double through float")
