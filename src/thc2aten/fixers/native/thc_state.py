"""Removes THCState variables once nothing uses them."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, applies, on_file
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.project.native.macro_scopes import uses_in_macros
from thc2aten.syntax import layout
from thc2aten.syntax.cpp import (
    Call,
    Code,
    Declaration,
    Node,
    argument_of,
    as_call,
    can_repeat,
    declared_by,
    editing,
    function_at,
    nodes,
    scopes,
    words_of,
)
from thc2aten.syntax.cpp.declarations import declaration_at

_GETTERS = ("lazyInitCUDA", "getTHCState")
# These take memory from torch's allocator too: a BLAS handle does for its workspace.
_ALLOCATING = {"THCThrustAllocator", "ThrustAllocator", "raw_allocate"}
_ALLOCATING |= {"THCState_getCurrentBlasHandle", "getCurrentCUDABlasHandle"}
_UPLOAD = "cudaMemcpyHostToDevice"
STREAM_GETTERS = ("at::cuda::getCurrentCUDAStream", "at::cuda::getDefaultCUDAStream")


def _is_forward_declaration(statement: Node) -> bool:
    return statement.spelling.rstrip(";") in ("struct THCState", "typedef struct THCState THCState")


def is_torchs(source: Source) -> bool:
    found = (each.node for _, each in source.declarations("THCState"))
    return not source.defines("THCState") or any(map(_is_forward_declaration, found))


def declared_states(code: Code) -> Iterator[tuple[Node, Declaration]]:
    """Each `THCState*` variable or parameter, after the name of its type."""
    for name in map(code.at, code.find("THCState")):
        written = name.inside("struct_specifier") or name
        for each in declared_by(written.parent) if written.parent and written.role == "type" else ():
            if each.pointers == 1 and each.kind in ("variable", "parameter"):
                yield name, each


def has_no_effect(node: Node) -> bool:
    calls = map(as_call, node.walk("call_expression", "new_expression"))
    return can_repeat(node) or all(call and call.name in (*_GETTERS, "globalContext") for call in calls)


def sets_up_allocator(source: Source, value: Node) -> bool:
    """Whether a `lazyInitCUDA()` has to stay: with no tensor at hand, nothing shows that CUDA is set up."""
    call = as_call(value)
    if not call or call.name != "lazyInitCUDA" or _is_given_a_tensor(value):
        return False
    function = function_at(value)
    if function and not _ALLOCATING.isdisjoint(words_of(function.node.spelling)):
        return True
    return any(
        not _is_given_a_tensor(user.code.at(offset))
        for name in ("THCudaMalloc", "raw_alloc")
        for user in source.project.mentioning(name)
        for offset in user.code.find(name)
    )


def _is_given_a_tensor(node: Node) -> bool:
    """One on the GPU, as far as the function shows: what it copies to the device is on the CPU."""
    if not (function := function_at(node)):
        return False
    tensors = {each.name for each in function.parameters if "Tensor" in each.type_name}
    copies = (argument_of(node.code.at(at))[0] for at in node.code.find(_UPLOAD, function.node.span))
    origins = (scopes.value_of(each.arguments[1]) for each in copies if each and len(each.arguments) > 3)
    return bool(tensors) and all(tensors.isdisjoint(words_of(each.spelling)) for each in origins)


def is_state(source: Source, argument: Node) -> bool | None:
    value = scopes.value_of(argument)
    maker = as_call(value)
    if (maker and maker.name in _GETTERS) or nodes.name_of(value).text == "thc_state":
        return True
    kind = types.type_of(source, argument)
    return kind.name == "THCState" if kind and not kind.is_parameter else None


def is_stream_getter(source: Source, call: Call) -> bool:
    """One of ATen's, with one argument. Hand ports leave the state there, in the place of a device."""
    is_named = f"at::cuda::{call.name}" in STREAM_GETTERS and len(call.arguments) == 1
    return is_named and source.is_written_as(call.start, "at::cuda")


def goes_with_its_call(source: Source, use: Node, settings: Settings) -> bool:
    """Whether a state is the argument of a call that this run rewrites."""
    call, _ = argument_of(use)
    if not call or call.node.is_damaged or source.is_read_as_c(use.start):
        return False
    if is_stream_getter(source, call):
        return applies("thc-stream", source, call.start, settings)
    rule = settings.catalog.rule_for_name(call.name) if call.name.startswith("TH") else None
    return bool(rule and rule.fixable and applies(rule.id, source, call.start, settings))


@on_file("THCState", *_GETTERS)
def thc_state(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    if not is_torchs(source):
        return
    mentions = [code.at(offset) for offset in code.find("THCState")]
    for name in mentions if all(_is_forward_declaration(name.statement) for name in mentions) else ():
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
    for call in source.calls(*(f".{getter}" for getter in _GETTERS)):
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
    members = scopes.declared_in(body.children) if body else ()
    if name and any(each.name == name.text for each in members):
        return False
    return any(
        any(root.walk("initializer_list")) for user in source.with_includers() for root in user.code.roots
    )


def _is_named_by_openmp(code: Code, declared: Declaration) -> bool:
    """As in `shared(state)`, which is in no tree."""
    scope = scopes.scope_of(declared)
    pragmas = (d for d in code.directives if d.keyword == "pragma" and scope.start <= d.start < scope.end)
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
