"""Spells out the conversions of pointers and enums that C made silently."""

from collections.abc import Iterator

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.native import c_functions, th_names
from thc2aten.fixers.ffi.native.c_functions import as_written, c_type, canonical, is_arithmetic, spelled
from thc2aten.fixers.ffi.native.dialect import cast
from thc2aten.fixers.ffi.native.parts import arms_of, name_in, operand_of
from thc2aten.project import Source, Type
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Call, Declaration, Node, as_call, bare, function_at, nodes, scopes

_ALLOCATORS = {"malloc", "calloc", "realloc", "alloca", "aligned_alloc", "memcpy", "memset", "memmove"}
_SEARCHES = {"strchr", "strrchr", "strstr", "strpbrk"}  # C++ keeps the `const` of their argument
_COMPARATOR = "int (*)(const void *, const void *)"
# The C library's functions that take a function: where, and of what type.
_CALLBACKS = {
    "qsort": (3, _COMPARATOR),
    "bsearch": (4, _COMPARATOR),
    "pthread_create": (2, "void *(*)(void *)"),
}
_CONVERTING = ("init_declarator", "assignment_expression", "call_expression", "return_statement")


def conversions(source: Source) -> Iterator[Edit]:
    for node in source.code.nodes(*_CONVERTING):
        if call := as_call(node):
            owner, function = c_functions.visible(source).get(call.name, (source, None))
            if function and not function.node.inside("template_declaration"):
                for argument, parameter in zip(call.arguments, function.parameters, strict=False):
                    yield from _convert(source, argument, owner, parameter)
            elif call.name in _CALLBACKS:
                yield from _callback(source, call)
        elif node.kind == "assignment_expression":
            if node.operator == "=":
                yield from _assigned(source, *node.children)
        elif value := node.last:
            target = function_at(node) if node.kind == "return_statement" else scopes.assigned_variable(value)
            if target:
                yield from _convert(source, value, source, target)


def _callback(source: Source, call: Call) -> Iterator[Edit]:
    index, wanted = _CALLBACKS[call.name]
    for argument in call.arguments[index : index + 1]:
        owner, function = c_functions.visible(source).get(argument.text.lstrip("&"), (source, None))
        if function:
            result, *taken = (c_type(owner, each) for each in (function, *function.parameters))
            listed = ", ".join(spelled(kind.name, kind.pointers, kind.is_const) for kind in taken)
            written = f"{spelled(result.name, result.pointers, result.is_const)}(*)({listed})"
            if written.replace(" ", "") != wanted.replace(" ", ""):
                yield from cast(argument, wanted)


def _assigned(source: Source, target: Node, value: Node) -> list[Edit]:
    name, dereferenced = target, 0
    while name.kind == "subscript_expression" or nodes.unary(name, "*"):
        name, dereferenced = operand_of(name), dereferenced + 1
    if variable := scopes.variable(name):
        return _convert(source, value, source, variable, dereferenced)
    if enums(source) and (kind := types.type_of(source, target)) and kind.name in enums(source):
        if not kind.pointers:
            return _as_enum(source, value, kind.name)
    if bare(value).kind == "conditional_expression":
        return [edit for branch in arms_of(bare(value)) for edit in _assigned(source, target, branch)]
    given = pointer_type(source, value)
    if not given.pointers:
        return []
    if given.name != "void":
        wanted = canonical(types.type_of(source, target))
        return cast(value, f"decltype(+{target.text})") if _needs_cast(given, wanted) else []
    # The grammar reads the declaration `float (*rows)[4]` as an element of a call's result.
    call = as_call(name)
    if call and call.name not in c_functions.visible(source) and len(call.arguments) == 1:
        if nodes.unary(call.arguments[0], "*"):
            return cast(value, f"decltype({operand_of(call.arguments[0]).text})")
    return cast(value, f"decltype(+{target.text})")


def _convert(
    source: Source, value: Node, owner: Source, target: Declaration, dereferenced: int = 0
) -> list[Edit]:
    # The target comes first: the type of a value is slow to find through nested macros.
    new = c_type(owner, target).pointer(-dereferenced)
    if not new.pointers and new.name in enums(source):
        return _as_enum(source, value, new.name)
    if new.pointers < 1 or th_names.kind_of(new.name):
        return []
    if bare(value).kind == "conditional_expression":
        branches = arms_of(bare(value))
        return [edit for branch in branches for edit in _convert(source, branch, owner, target, dereferenced)]
    old = pointer_type(source, value)
    if old.pointers < 1 or th_names.kind_of(old.name):
        return []
    return cast(value, as_written(target, dereferenced)) if _needs_cast(old, new) else []


def _needs_cast(old: Type, new: Type) -> bool:
    fits = (old[:2] == new[:2] or new[:2] == ("void", 1)) and new.is_const >= old.is_const
    # Behind a name from outside the project there may be the very same type.
    is_known = old.name == "void" or (is_arithmetic(old) and is_arithmetic(new))
    return new.pointers > 0 and is_known and not fits


def enums(source: Source) -> dict[str, set[str]]:
    """The enumerators of each enum in sight, under its tag and its typedef."""

    def find() -> dict[str, set[str]]:
        found = {}
        for file in source.project.sources([source.path, *source.project.includes.below(source.path)]):
            for enum in file.code.nodes("enum_specifier"):
                members = {name_in(each) for each in enum.walk("enumerator")}
                alias = enum.inside("type_definition")
                for name in (enum.child("name"), alias.child("declarator") if alias else None):
                    if name and members:
                        found[name.text] = members
        return found

    return source.project.remember(("enums", source), find)


def _as_enum(source: Source, value: Node, name: str) -> list[Edit]:
    if value.kind == "initializer_list":
        return [edit for item in value.children for edit in _as_enum(source, item, name)]
    given = types.type_of(source, value)
    if bare(value).text in enums(source)[name] or (given and given.name == name):
        return []
    return cast(value, name)


def pointer_type(source: Source, node: Node) -> Type:
    """The type of a pointer, also of one that TH or the C library gives, plus any offset."""
    first = bare(node)
    while first.kind == "binary_expression" and first.operator in ("+", "-"):
        first = bare(operand_of(first))
    call = as_call(first)
    if call and (parsed := th_names.parse(call.name)) and parsed[1] == "data":
        return canonical(Type(parsed[0].c_type, 1))
    if call and call.name in _SEARCHES and call.arguments:
        return pointer_type(source, call.arguments[0])
    found = types.type_of(source, node)
    return canonical(found or (Type("void", 1) if call and call.name in _ALLOCATORS else None))
