"""The declarations and initialisers that C took and C++ refuses. Each one blocks a port."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.native import pointers
from thc2aten.fixers.ffi.native.c_functions import c_type, functions, in_files, is_arithmetic
from thc2aten.fixers.ffi.native.parts import name_in, operand_of, value_of
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Declaration, Node, bare, nodes, scopes

_Refusal = tuple[int, str]
_FLOATING = ("float", "double", "long double")


def blockers(source: Source, files: Collection[Path]) -> Iterator[Blocker]:
    found = [
        *_old_functions(source, files),
        *_globals(source, files),
        *_nested_types(source),
        *_stepped_enums(source),
        *_initialisers(source),
    ]
    return (Blocker(source.path, offset, f"C++ refuses {what}") for offset, what in found)


def _old_functions(source: Source, files: Collection[Path]) -> Iterator[_Refusal]:
    for block in source.code.nodes("compound_statement"):
        if block.inside("translation_unit") and source.code.before(block.start).text == ";":
            yield block.start, "parameters that are declared after their list; write a prototype"
    for function in source.code.nodes("function_definition"):
        result = function.child("type")
        if result and result.kind == "primitive_type" and function.inside("compound_statement"):
            yield function.start, "a function inside another; move it out"
    taking = {each.name for _, each in in_files(source.project, files) if each.body and each.parameters}
    for prototype in functions(source):
        if not prototype.parameters and not prototype.body and prototype.name in taking:
            yield prototype.offset, "a prototype that leaves out the parameters; write them"


def _definitions(source: Source) -> Iterator[Declaration]:
    """The global variables. A THCState does not outlast the port."""
    for named in scopes.outside_functions(source.code).values():
        for each in named:
            if each.kind == "variable" and not each.owner and each.type_name != "THCState":
                if "extern" not in each.specifiers:
                    yield each


def _globals(source: Source, files: Collection[Path]) -> Iterator[_Refusal]:
    """C merged the definitions that had no initialiser, also across files."""
    project, seen = source.project, set()
    own = list(_definitions(source))
    if not own:
        return
    shared: Counter[str] = Counter()
    for unit in files:
        if unit.suffix == ".c":
            parts = project.sources([unit, *project.includes.below(unit)])
            shared.update(
                {v.name for part in parts for v in _definitions(part) if "static" not in v.specifiers}
            )
    for variable in own:
        key = variable.name, tuple(source.code.conditions_at(variable.offset))
        is_tentative = not variable.initializer and "static" not in variable.specifiers
        if key in seen or (is_tentative and shared[variable.name] > 1):
            yield variable.offset, f"a second definition of {variable.name}; make all but one `extern`"
        seen.add(key)
        if variable.is_const and not variable.initializer:
            if not any(variable.declarator.walk("pointer_declarator")):
                yield variable.offset, "a constant with no value; give it one"


def _nested_types(source: Source) -> Iterator[_Refusal]:
    """C put what a struct defines in the scope around it."""
    for inner in source.code.nodes("struct_specifier", "union_specifier", "enum_specifier"):
        outer = next((n for n in inner.enclosing() if n.kind == "field_declaration_list"), None)
        if not outer or not inner.child("body"):
            continue
        for each in (inner, *inner.walk("enumerator")):
            if not (name := each.child("name")):
                continue
            for user in source.with_includers():
                places = user.code.find(name.text)
                if any(user.path != source.path or not outer.start <= at < outer.end for at in places):
                    yield name.start, f"{name.text} outside the struct that defines it; move it out"
                    break


def _stepped_enums(source: Source) -> Iterator[_Refusal]:
    for step in source.code.nodes("update_expression", "assignment_expression"):
        if step.operator != "=" and step.children and pointers.enums(source):
            kind = types.type_of(source, operand_of(step))
            if kind and not kind.pointers and kind.name in pointers.enums(source):
                yield step.start, "arithmetic that changes an enum; make the variable an int"


def _initialisers(source: Source) -> Iterator[_Refusal]:
    for literal in source.code.nodes("compound_literal_expression"):
        outer = nodes.with_parentheses(literal).parent
        if outer and nodes.unary(outer, "&"):
            yield literal.start, "the address of a compound literal; use a variable"
    for braces in source.code.nodes("initializer_list"):
        if not _is_in_order(source, braces):
            yield braces.start, "designators that are nested, partial or out of order; follow the struct"
        for value in map(_value, braces.children):
            kind = pointers.pointer_type(source, value) if value.kind != "number_literal" else None
            if kind and kind.name == "void" and kind.pointers:
                if value.kind == "call_expression" or _holds_no_void_pointer(source, braces):
                    yield value.start, "a `void *` for another pointer; cast it"
    for declarator in source.code.nodes("init_declarator"):
        value = value_of(declarator)
        if value.kind in ("initializer_list", "string_literal"):
            if variable := scopes.assigned_variable(value):
                yield from _unfitting(source, variable, value)


def _holds_no_void_pointer(source: Source, braces: Node) -> bool:
    """Whether braces fill an array of typed pointers, or a struct that has only such."""
    variable = scopes.assigned_variable(braces)
    if not variable:
        return False
    kind = c_type(source, variable)
    if is_arithmetic(kind):
        return True
    members = [
        c_type(owner, member)
        for owner, declared in source.declarations(variable.type_name.removeprefix("struct "))
        for struct in declared.node.walk("field_declaration_list")
        for member in scopes.declared_in(struct.children)
    ]
    return bool(members) and all(map(is_arithmetic, members))


def _value(item: Node) -> Node:
    return bare(value_of(item) if item.kind == "initializer_pair" else item)


def _is_in_order(source: Source, braces: Node) -> bool:
    pairs = [item for item in braces.children if item.kind == "initializer_pair"]
    if not pairs:
        return True
    if len(pairs) < len(braces.children) or any(len(pair.children) > 2 for pair in pairs):
        return False
    given = [name_in(pair) for pair in pairs]
    for file in source.project.sources([source.path, *source.project.includes.below(source.path)]):
        for struct in file.code.nodes("field_declaration_list"):
            fields = [each.name for each in scopes.declared_in(struct.children) if each.name in given]
            if len(fields) == len(given) and fields != given:
                return False
    return True


def _unfitting(source: Source, variable: Declaration, value: Node) -> Iterator[_Refusal]:
    kind = c_type(source, variable)
    if value.kind == "string_literal":
        sizes = (array.child("size") for array in variable.declarator.walk("array_declarator"))
        if any(size and size.text == str(len(value.text) - len('""')) for size in sizes):
            yield value.start, "a string with no room for its final zero; enlarge the array"
    elif is_arithmetic(kind) and kind.name not in _FLOATING:
        for braces in value.walk("initializer_list"):
            for item in map(_value, braces.children):
                if _is_narrowed(source, item, kind.name):
                    yield item.start, f"a constant that does not fit {kind.name}; cast it"


def _is_narrowed(source: Source, item: Node, element: str) -> bool:
    if item.kind != "number_literal":
        return False
    given = types.type_of(source, item)
    if given and given.name in _FLOATING:
        return True
    if item.text.startswith("-"):
        return "unsigned" in element
    try:
        number = int(item.text.rstrip("uUlL"), 0)
    except ValueError:
        return False
    return number >= {"char": 2**7, "signed char": 2**7, "short": 2**15, "int": 2**31}.get(element, 2**64)
