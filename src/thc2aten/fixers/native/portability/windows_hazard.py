"""Hints: code that builds on Linux and that MSVC, or nvcc over MSVC, refuses."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.native.cuda.device_code import is_device_code
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.project.native.instantiation import enclosing_calls, is_dispatch
from thc2aten.syntax.cpp import scopes, words_of


@on_file()
def windows_hazard(source: Source, settings: Settings) -> Iterator[Site]:
    return (Site(offset, message=message) for offset, message in (*_in_directives(source), *_in_code(source)))


def _in_directives(source: Source) -> Iterator[tuple[int, str]]:
    code = source.code
    for keyword, argument, start, _, _ in code.directives:
        if keyword in ("if", "elif") and words_of(argument) & {"and", "or", "not"}:
            yield start, "MSVC misreads and, or and not in a condition: write &&, || and !"
        if keyword.startswith("if"):
            if any(is_dispatch(source, call.name) for call in enclosing_calls(code.at(start))):
                yield start, "MSVC refuses a directive inside a macro's arguments: move it out"


def _in_code(source: Source) -> Iterator[tuple[int, str]]:
    code = source.code
    for array in code.nodes("array_declarator"):
        size = array.child("size")
        length = scopes.variable(size) if size and array.statement.kind == "declaration" else None
        if length and "constexpr" not in length.specifiers:
            value = length.initializer if "const" in length.specifiers else None
            if not value or any(map(scopes.variable, value.walk("identifier"))):
                yield array.start, "MSVC has no variable-length arrays: use std::vector"
    for each in (each for found in scopes.outside_functions(code).values() for each in found):
        if each.kind == "variable" and each.type_name in ("float", "double") and "const" in each.specifiers:
            if not each.pointers and any(is_device_code(source, use) for use in scopes.uses(each)):
                yield each.offset, "with MSVC a kernel cannot read this constant: make it constexpr"
    for name in ("ulong", "ushort", "uint"):
        if (offset := next(code.find(name), None)) is not None and not source.defines(name):
            yield offset, f"{name} is a GNU typedef: write the standard type"
    for call in source.calls("ceil", "floor"):
        kinds = {kind.name for node in call.argument_list.walk() if (kind := types.type_of(source, node))}
        if is_device_code(source, call.node) and not kinds & {"float", "double"}:
            yield call.start, f"with MSVC and CUDA before 11.3, {call.name} of an integer is a host function"
