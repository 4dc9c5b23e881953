"""Removes THCState variables once nothing uses them."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.native.thc.states import (
    GETTERS,
    declared_states,
    goes_with_its_call,
    has_no_effect,
    is_forward_declaration,
    is_torchs,
    sets_up_allocator,
)
from thc2aten.project import Source
from thc2aten.project.native.macro_scopes import uses_in_macros
from thc2aten.syntax import layout
from thc2aten.syntax.cpp import Code, Declaration, Node, editing, function_at, nodes, scopes, words_of
from thc2aten.syntax.cpp.declarations import declaration_at


@on_file("THCState", *GETTERS)
def thc_state(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    if not is_torchs(source):
        return
    mentions = [code.at(offset) for offset in code.find("THCState")]
    if all(is_forward_declaration(name.statement) for name in mentions):
        for name in mentions:
            end = code.end_of([";"], name.statement.end) or name.statement.end
            yield Site(name.start, [layout.remove_lines(code.text, name.statement.start, end)])
    for name, declared in declared_states(code):
        if declared.kind != "variable" or _stays_elsewhere(source, declared, settings):
            continue
        if declared.owner and _may_be_filled_by_position(source, declared.owner):
            continue
        if edits := _without_variable(source, declared, settings):
            yield Site(name.start, edits)
        elif declared.initializer and sets_up_allocator(source, declared.initializer):
            yield Site(name.start, message="call lazyInitCUDA() ahead of the first allocation, and drop this")
    for call in source.calls(*(f".{getter}" for getter in GETTERS)):
        if (variable := scopes.assigned_variable(call.node)) and variable.type_name == "auto":
            edits = _without_variable(source, variable, settings)
            yield Site(call.start, edits, "" if edits else "this THCState is still in use")


def _stays_elsewhere(source: Source, declared: Declaration, settings: Settings) -> bool:
    """Whether a variable or member has a use, beyond its own file or class, that this run leaves."""
    if not declared.owner and not scopes.is_global(declared):
        return False
    for user in source.with_includers():
        if (user is source and not declared.owner) or declared.name not in user.words:
            continue
        for use in map(user.code.at, user.code.find(declared.name)):
            if declared.owner and use.inside("field_initializer"):
                return True  # `state(state)` names the member, though a parameter hides it
            if user is source and declared.owner and declared.owner.holds(use):
                continue
            found = None if user.code.is_member(use.start) else scopes.lookup(use)
            is_own = declaration_at(user.code, use.start) or (found and found != declared)
            if not is_own and not goes_with_its_call(user, nodes.whole_name(use), settings):
                return True
    return False


def _may_be_filled_by_position(source: Source, owner: Node) -> bool:
    """Whether a class has no constructor, so that a list in braces may count on the places of its members."""
    name, body = owner.child("name"), owner.child("body")
    members = scopes.declared_in(body.children if body else [])
    if name and any(each.name == name.text for each in members):
        return False
    return any(
        any(root.walk("initializer_list")) for user in source.with_includers() for root in user.code.roots
    )


def _is_named_by_openmp(code: Code, declared: Declaration) -> bool:
    """Whether a clause such as `shared(state)`, which is in no tree, names the variable."""
    pragmas = (
        each for each in code.directives_in(scopes.scope_of(declared).span) if each.keyword == "pragma"
    )
    return any({"omp", declared.name} <= words_of(each.argument) for each in pragmas)


def _without_variable(source: Source, declared: Declaration, settings: Settings) -> list[Edit]:
    if _is_named_by_openmp(source.code, declared):
        return []
    if not all(goes_with_its_call(*each, settings) for each in uses_in_macros(source, declared)):
        return []
    edits = []
    for use in scopes.uses(declared):
        target = nodes.whole_name(use)
        value = nodes.assigned_value(target)
        statement = nodes.statement_of(target.parent) if target.parent else None
        if not (value and statement and has_no_effect(value)):
            return []
        stays = sets_up_allocator(source, value)
        edits.append(Edit(statement.start, value.start, "") if stays else editing.remove_statement(statement))
    value, function = declared.initializer, function_at(declared.node)
    if (value and not has_no_effect(value)) or declared.node.is_damaged:
        return []
    if value and sets_up_allocator(source, value):
        return [Edit(declared.start, value.start, ""), *edits] if function and declared.is_alone else []
    return [editing.remove_declaration(declared), *edits]
