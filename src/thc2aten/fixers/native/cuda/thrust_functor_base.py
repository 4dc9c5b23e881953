"""thrust's empty base classes only named argument types, which nothing reads any more."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.native import mentions
from thc2aten.project.native.macro_scopes import has_hidden_uses
from thc2aten.syntax.cpp import Declaration, Node, declared_by, nodes, scopes
from thc2aten.syntax.cpp.declarations import declaration_at

_FUNCTOR_TYPES = ("result_type", "argument_type", "first_argument_type", "second_argument_type")
# These read the argument types that a functor inherits.
_ADAPTERS = ("not1", "not2", "unary_negate", "binary_negate", "bind1st", "bind2nd")
# These of thrust's algorithms never asked a functor for its result's type.
_ONLY_CALLING = frozenset(
    {"transform", "transform_if", "transform_reduce", "for_each", "for_each_n", "tabulate"}
    | {"count_if", "copy_if", "remove_if", "remove_copy_if", "replace_if", "find_if"}
    | {"all_of", "any_of", "none_of", "partition", "stable_partition", "unique", "unique_by_key"}
    | {"sort", "sort_by_key", "stable_sort", "stable_sort_by_key", "min_element", "max_element"}
)


@on_file("unary_function", "binary_function")
def thrust_functor_base(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    if any(_reads_inherited(user, name) for name in _FUNCTOR_TYPES for user in source.mentioning(name)):
        return
    adapter = next((name for name in _ADAPTERS if mentions.in_sight(source, name)), None)
    for name in map(code.at, source.callees("thrust::unary_function<", "thrust::binary_function<")):
        clause = nodes.whole_name(name).inside("base_class_clause")
        if clause and clause.parent and len(scopes.base_names(clause.parent)) == 1:
            if len(list(code.find(name.text, clause.parent.span))) > 1:
                continue  # the class names its base again
            if code.directives_in(clause.span):
                continue
            start = code.before(clause.start).end
            if code.text[start : clause.start].strip():
                start = clause.start  # a comment or a directive stays
            message = f"thrust::{name.text} is gone"
            is_safe = _keeps_result_type(source, name, clause.parent)
            if not is_safe:
                message += ", and results now have the type that operator() returns"
            elif adapter:
                message += f", and {adapter} needs the argument types that it declared"
            yield Site(name.start, [Edit(start, clause.end, "")], message, is_safe and not adapter)


def _keeps_result_type(source: Source, base: Node, functor: Node) -> bool:
    """Transforming iterators and scans converted each result to the base's last argument.

    Declaring `result_type` would not keep that, since thrust no longer reads it.
    """
    body, stated = functor.child("body"), nodes.template_arguments(base)[-1:]
    members = scopes.declared_in(body.children if body else [])
    returned = {_result_of(each) for each in members if each.name == "operator()"}
    if returned == {each.spelling for each in stated}:
        return True
    name = functor.child("name")
    if not name or source.code.macro_at(name.start) or source.code.after(functor.end).text != ";":
        return False
    word = nodes.name_of(name).text
    for user in source.mentioning(word):
        for mention in map(user.code.at, user.code.find(word)):
            is_inside = user is source and functor.holds(mention)
            if not is_inside and not _is_only_called(user, mention):
                return False
    return True


def _result_of(function: Declaration) -> str:
    written = function.type_name + "*" * function.pointers
    return written + "&" if function.declarator.kind == "reference_declarator" else written


def _is_only_called(source: Source, mention: Node) -> bool:
    """Whether a class is named for an object that goes straight to algorithms which only call it."""
    whole = nodes.whole_name(mention)
    construction = nodes.call_at(source.code, mention.start)
    if whole.role == "type" and whole.parent and whole.parent.kind == "declaration":
        variables = list(declared_by(whole.parent))
    elif not construction:
        return False
    elif variable := scopes.assigned_variable(construction.node):
        variables = [variable]
    else:
        return _goes_to_algorithm(source, construction.node)
    return bool(variables) and all(
        each.kind == "variable"
        and not has_hidden_uses(source, each)
        and all(_goes_to_algorithm(source, use) for use in scopes.uses(each))
        for each in variables
    )


def _goes_to_algorithm(source: Source, functor: Node) -> bool:
    call, _ = nodes.argument_of(functor)
    return bool(call and call.name in _ONLY_CALLING and source.is_written_as(call.identifier.start, "thrust"))


def _reads_inherited(source: Source, name: str) -> bool:
    """Whether a mention of a member type is anything but that of a class which declares its own."""
    code = source.code
    for offset in code.find(name):
        if code.qualifier(offset) or not (
            declaration_at(code, offset) or scopes.lookup(code.at(offset), name)
        ):
            return True
    return False
