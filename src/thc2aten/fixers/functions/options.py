"""Whether what a constructor did and took can move into `forward` and `apply` unnoticed."""

from collections.abc import Iterator, Sequence

from tree_sitter import Node

from thc2aten.fixers.functions.classes import FunctionClass, Method, is_written
from thc2aten.fixers.functions.holders import attributes
from thc2aten.fixers.python import code_search
from thc2aten.project import Source
from thc2aten.project.values import suspicion, vocabulary
from thc2aten.project.values.operations import calls_named
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import attribute_of, references
from thc2aten.syntax.python.tree import Module, items, left_of, owner_of, right_of

LITERALS = ("integer", "float", "string", "true", "false", "none")
_COMPOUNDS = {
    *("tuple", "list", "parenthesized_expression", "conditional_expression"),
    *("unary_operator", "binary_operator", "boolean_operator", "not_operator"),
}
_MAX_ORIGINS = 500
_PLAIN = (int, float, bool, str, tuple, list, dict)
_PURE = {
    *(kind.__name__ for kind in _PLAIN),
    *("len", "_single", "_pair", "_triple", "size", "dim", "numel", "item"),
    *("isinstance", "min", "max", "abs", "round", "type", "super", "__init__"),
    *("range", "ceil", "floor", "sqrt", "format", "ValueError", "TypeError"),
}
_ONLY_READ = {*vocabulary.REARRANGING, *vocabulary.DTYPES}


def _callee(module: Module, call: Node) -> str:
    return module.field(call, "function").rpartition(".")[2]


def is_pure(module: Module, node: Node) -> bool:
    """Whether it cannot matter that this runs after the inputs are computed, and with gradients off."""
    return all(_callee(module, call) in _PURE for call in module.nodes("call", within=node))


def can_follow(module: Module, construction: Node, inputs: Sequence[Node]) -> bool:
    """Whether computing the inputs first cannot change the options."""
    calls = (call for node in inputs for call in module.nodes("call", within=node))
    if all(_callee(module, call) in (*_PURE, *_ONLY_READ) for call in calls):
        return True
    positional, keywords = module.arguments(construction)
    return all(_is_steady(module, option) for option in (*positional, *keywords.values()))


def _is_steady(module: Module, option: Node) -> bool:
    if option.type in _COMPOUNDS:
        return all(_is_steady(module, part) for part in items(option))
    if option.type == "identifier":
        return not any(module.with_tokens("global", "nonlocal"))
    if option.type == "attribute" and module.field(option, "object") == "self":
        writes = [node for node in attributes(module, module.field(option, "attribute")) if is_written(node)]
        return bool(writes) and all(
            module.field(names.scope_of(node), "name") == "__init__" for node in writes
        )
    return option.type in LITERALS


def seems_a_tensor(source: Source, option: Node, inputs: Sequence[Node]) -> bool:
    """A tensor that is given to `apply` gets no gradient either, but its graph is joined and walked."""
    module = source.module
    steps = map(right_of, code_search.steps(module, module[option]))
    values = {module[value] for value in (*names.values(module, option), *steps)}
    return any(module[each] in values for each in inputs) or _may_carry_a_tensor(source, option)


def _may_carry_a_tensor(source: Source, option: Node) -> bool:
    """Whether it looks like one, or comes of an unknown call: here, or where the project passes it in."""
    pending, seen = [(source, option)], set()
    for file, node in pending:
        module = file.module
        if (file.path, node.byte_range) in seen:
            continue
        seen.add((file.path, node.byte_range))
        if suspicion.suspected(file, node) or len(seen) > _MAX_ORIGINS:
            return True
        if node.type == "call" and _callee(module, node) not in _PURE:
            return True
        pending += ((file, origin) for origin in _origins(module, node))
        for function in _takers_as_parameter(module, node):
            if function.name in ("forward", "__call__"):
                return True
            pending += _passed(file, function, module[node])
    return False


def _takers_as_parameter(module: Module, node: Node) -> list[Method]:
    """The functions of which a name may be a parameter."""
    if node.type != "identifier":
        return []
    parameters = (binder for binder in names.bindings(module, node) if "parameter" in binder.type)
    return [Method(module, names.scope_of(each)) for each in parameters]


def _origins(module: Module, node: Node) -> list[Node]:
    """What a value is computed from, or taken out of."""
    if node.type in _COMPOUNDS:
        return items(node)
    if node.type == "subscript":
        return [owner_of(node)]
    if node.type == "call":
        return module.arguments(node)[0] if _callee(module, node) in ("min", "max", "abs", "sqrt") else []
    if node.type != "identifier":
        return names.values(module, node)
    given = (
        names.assigned(module, binder, module[node]) or binder.child_by_field_name("right")
        for binder in names.bindings(module, node)
    )
    return [value for value in given if value]


def _passed(source: Source, function: Method, parameter: str) -> Iterator[tuple[Source, Node]]:
    """What the calls of a function's name, or of a constructor's class, give for a parameter."""
    holder = names.scope_of(function.whole)
    is_bound = holder.type == "class_definition" and function.is_bound
    listed = [each.name for each in (function.parameters if is_bound else function.all_parameters)]
    name = source.module.field(holder, "name") if function.name == "__init__" else function.name
    if not name:
        return
    for file in source.project.containing(name):
        for call in calls_named(file, name):
            positional, keywords = file.module.arguments(call)
            if given := (dict(zip(listed, positional, strict=False)) | keywords).get(parameter):
                yield file, given


def takes_an_object(legacy: FunctionClass) -> bool:
    """Whether the class uses an option as what is no number, text or container, such as a tensor."""
    if not legacy.init:
        return False
    module, options = legacy.module, [parameter.name for parameter in legacy.init.parameters]
    given = [use for name in options for use in references(module, name, legacy.init.body)]
    stores = (use.parent for use in given if use.parent and use.parent.type == "assignment")
    stored = {module.field(left_of(store), "attribute") for store in stores}
    given += (node for method in legacy.running for name, node in method.attributes() if name in stored)
    members = (module.field(member, "attribute") for use in given if (member := attribute_of(use)))
    return any(not any(hasattr(kind, name) for kind in _PLAIN) for name in members)
