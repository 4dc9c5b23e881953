"""What single statements put into a name: by assigning, adding, looping, passing or returning."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.project.builds import takers
from thc2aten.project.builds.flow.values import Role, Value
from thc2aten.project.project import Source
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, arguments_of, items

ADDERS: dict[str, Role] = {"append": "element", "insert": "element", "extend": "value", "update": "value"}
ASSIGNMENTS = ("assignment", "augmented_assignment")
LOOPS = ("for_statement", "for_in_clause")
SELVES = ("self", "cls")


def written_to(name: Value) -> Value | None:
    """What is assigned or added to this mention of a variable or an attribute, or to an entry of it."""
    node, outer = name.node, name.node.parent
    while outer and outer.type == "subscript" and outer.child_by_field_name("value") == node:
        node, outer = outer, outer.parent
    if not outer:
        return None
    if outer.type in (*ASSIGNMENTS, *LOOPS) and outer.child_by_field_name("left") == node:
        right = outer.child_by_field_name("right")
        return name.at(right, "each" if outer.type in LOOPS else "value") if right else None
    module = name.source.module
    role = ADDERS.get(module.field(outer, "attribute"))
    if role and outer.child_by_field_name("object") == node and (call := edits.call_of(outer)):
        if (given := arguments_of(call)).type == "generator_expression":
            return name.at(given, role)
        positional, _ = module.arguments(call)
        return name.at(positional[-1], role) if positional else None
    return None


def target(value: Value) -> Node | None:
    """What a value is directly assigned or added to."""
    holder = value.node.parent
    if holder and holder.type in ASSIGNMENTS:
        return holder.child_by_field_name("left")
    if holder and holder.type == "argument_list" and holder.parent:
        method = holder.parent.child_by_field_name("function")
        if method and value.source.module.field(method, "attribute") in ADDERS:
            return method.child_by_field_name("object")
    return None


def attributes_named(source: Source, name: str) -> list[Value]:
    """Each `something.name` in a module."""

    def find() -> Iterator[Value]:
        for member in source.module.identifiers(name):
            if (outer := member.parent) and outer.child_by_field_name("attribute") == member:
                yield Value(source, outer)

    return source.module.remember(("attributes named", source, name), lambda: list(find()))


def functions_named(module: Module, name: str) -> list[Node]:
    """The functions and methods of that name, in any scope."""

    def find() -> list[Node]:
        binders = (binder for own in names.binders(module, name).values() for binder in own)
        return [binder for binder in binders if binder.type == "function_definition"]

    return module.remember(("functions named", name), find)


def parameters(module: Module, function: Node) -> list[Node]:
    """The parameters that a call's arguments go to, in order."""
    listed = items(function.child_by_field_name("parameters"))
    return [each for each in listed if module[each] not in SELVES and each.type != "positional_separator"]


def name_of(parameter: Node) -> Node:
    """The identifier in a parameter, whatever stars, type or default it has."""
    while parameter.type != "identifier" and (inner := items(parameter)):
        parameter = inner[0]
    return parameter


def is_decorated(function: Value) -> bool:
    """Whether a decorator may change what it is given or what it returns."""
    outer = function.node.parent
    decorators = (function.source.module[each] for each in items(outer) if each.type == "decorator")
    return any(text not in ("@staticmethod", "@classmethod") for text in decorators)


def may_get_more(function: Value, name: str) -> bool:
    """Whether a parameter may be given something that `passed_to` does not see."""
    source, module = function.source, function.source.module
    own_name = module.field(function.node, "name")
    if is_decorated(function) or own_name.endswith("__"):  # as `__init__`, which is called by another name
        return True
    order = [module[name_of(each)] for each in parameters(module, function.node)] + [name]
    for mention in meanings.mentions(source, own_name):
        call = edits.call_of(mention)
        if not call:
            return True
        positional, keywords = module.arguments(call)
        splats = [place for place, argument in enumerate(positional) if argument.type.endswith("splat")]
        if name not in keywords and splats and splats[0] <= order.index(name):
            return True
    if names.scope_of(function.node).type == "function_definition":
        return False
    return any(
        meanings.names_any(other, known_as)
        for holder, known_as in takers.holders(source, own_name)
        for other in takers.candidates(holder, known_as)
        if _imports(other, holder)
    )


def _imports(importer: Source, module: Source) -> bool:
    return any(module in imports.modules_along(importer, path) for path in imports.paths(importer))


def passed_to(function: Value, name: str) -> Iterator[Value]:
    """A parameter's default, and what the calls that are seen give it."""
    module = function.source.module
    for index, parameter in enumerate(parameters(module, function.node)):
        if module[name_of(parameter)] != name:
            continue
        if default := parameter.child_by_field_name("value"):
            yield function.at(default)
        for call in _calls_of(function):
            positional, keywords = call.source.module.arguments(call.node)
            if parameter.type == "dictionary_splat_pattern":
                given = list(keywords.values())
            elif parameter.type == "list_splat_pattern":
                given = positional[index:]
            elif name in keywords:
                given = [keywords[name]]
            else:
                given = positional[index : index + 1]
            yield from map(call.at, given)


def _calls_of(function: Value) -> Iterator[Value]:
    """The calls in a function's own module and, if it wraps one of torch's builders, in the others too."""
    source, module = function.source, function.source.module
    name = module.field(function.node, "name")
    yield from map(function.at, filter(None, map(edits.call_of, meanings.mentions(source, name))))
    if not _may_wrap_a_builder(function):
        return
    holders = takers.holders(source, name)
    others = dict.fromkeys(other for holder in holders for other in takers.candidates(*holder))
    for other in (other for other in others if other is not source):
        for mention in meanings.mentions(other, *dict.fromkeys(known_as for _, known_as in holders)):
            call = edits.call_of(mention)
            if call and any(each.key == function.key for each in functions_called(Value(other, call))):
                yield Value(other, call)


def _may_wrap_a_builder(function: Value) -> bool:
    if not function.source.may_contain("cpp_extension") or names.scope_of(function.node).type != "module":
        return False
    return any(word in function.text for word in ("load", "Extension"))


def functions_called(call: Value) -> list[Value]:
    """The project's functions that a call may be of, in whichever module."""
    found = filter(None, meanings.definitions(call.source, call.child("function").node))
    return [Value(each.source, each.node) for each in found if each.node.type == "function_definition"]
