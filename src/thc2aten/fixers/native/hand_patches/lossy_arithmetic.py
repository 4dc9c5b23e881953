"""Replacements for THC's arithmetic that overflow, round or lack parentheses."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source, Type
from thc2aten.project.native import types
from thc2aten.project.native.instantiation import possible_types
from thc2aten.syntax.cpp import nodes, words_of


@on_file("THCCeilDiv", "CeilDiv", "CEIL_DIV", "CEILDIV", "ceil_div", "floorf", "ceilf")
def lossy_arithmetic(source: Source, settings: Settings) -> Iterator[Site]:
    for macro in (macro for macro in source.code.macros if len(macro.parameters or ()) == 2):
        for division in source.code.body(macro).walk("binary_expression"):
            dividend, divisor = division.children[0], division.children[-1]
            is_bare = divisor.text in (macro.parameters or ())
            if division.operator == "/" and is_bare and "-1" in dividend.spelling:
                message = f"{macro.name} divides by its argument without parentheses"
                yield Site(macro.name_start, message=message)
    for call in source.calls("at::ceil_div", "floorf", "ceilf"):
        argument = next(iter(call.arguments), None)
        kind = types.type_of(source, argument) if argument else None
        if argument and call.name == "ceil_div":
            if nodes.as_cast(argument) and kind == Type("int") and "numel" in words_of(argument.spelling):
                yield Site(call.start, message="casting the element count to int overflows on huge tensors")
        elif kind and kind.is_parameter and "double" in possible_types(source, kind, call.node):
            yield Site(call.start, message=f"{call.name} rounds a double through float")
