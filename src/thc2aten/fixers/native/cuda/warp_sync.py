"""Warp intrinsics need a lane mask. A full one is right only if every lane that has not exited arrives."""

from collections.abc import Iterator
from functools import partial

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source
from thc2aten.project.guards import cpp as guards
from thc2aten.project.native import reach
from thc2aten.project.native.facts import kept, walk_of
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import Call, Declaration, Node, function_at, insert, nodes, scopes, words_of
from thc2aten.syntax.cpp.declarations import declaration_at

_UNIFORM_NAMES = {"warpSize", "C10_WARP_SIZE", "sizeof", "int", "unsigned"}
_PLAIN_PARTS = ("compound_statement", "expression_statement", "declaration", "return_statement")
_OF_ROCM = ("hip/", "hipcub/", "rocprim/", "ATen/hip/", "c10/hip/")
_CONSTANT = {"const", "constexpr"}


@on_call("__shfl", "__shfl_up", "__shfl_down", "__shfl_xor", "__any", "__all", "__ballot")
def warp_sync(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if guards.is_hidden_from_nvcc(source.code, call.start):
        return
    if _is_hip_source(source):
        message = f"{call.name} needs a lane mask only if this HIP source is built for CUDA"
        yield Site(call.start, message=message, severity="warning")
        return
    if guards.is_for_amd_or_old(source.code, call.start):
        message = f"{call.name} needs a lane mask only if CUDA takes this branch, which is also HIP's"
        yield Site(call.start, message=message, severity="warning")
        return
    edits = [insert(call.identifier.end, "_sync"), insert(call.argument_list.start + 1, "0xffffffff, ")]
    is_safe = _whole_warp_arrives(source, call.node, walk_of(source, "whole warp"))
    message = f"{call.name} needs a lane mask"
    if not is_safe:
        message += ", and some lanes may not get here"
    is_harmless = not is_safe and _is_never_compiled(source, call.node, walk_of(source, "never compiled"))
    yield Site(call.start, edits, message, is_safe, severity="warning" if is_harmless else None)


@kept
def _is_hip_source(source: Source) -> bool:
    return any(header.startswith(_OF_ROCM) for header in reach.of_source(source).surely)


def _is_never_compiled(source: Source, node: Node, walk: Walk) -> bool:
    """Whether it stands in a template that only other such templates call, as in a vendored library."""
    function = function_at(node)
    if not function or not any(outer.kind == "template_declaration" for outer in node.enclosing()):
        return False
    if "__global__" in source.expansion(function.specifiers) or not function.name.isidentifier():
        return False
    callers = source.callers(function.name)
    answers = (
        _is_never_compiled(user, call.node, walk)
        for user, call in callers
        if function_at(call.node) != function
    )
    return walk.ask(function.node, lambda: all(answers), False)


def _whole_warp_arrives(source: Source, node: Node, walk: Walk) -> bool:
    """Whether only loops with constant bounds lie between a kernel's start and the node."""
    function, code = function_at(node), source.code
    if not function or code.macro_at(node.start) or code.mentions("goto", function.node.span):
        return False
    start = node.statement.start
    while node.parent and node is not function.body:
        if not _is_always_reached(source, node, node.parent):
            return False
        node = node.parent
    if "__global__" in source.expansion(function.specifiers):
        return True  # a lane that has left the kernel is not waited for; one that has left a function is
    if _first_return(source, node) < start:
        return False
    return walk.ask(function.node, partial(_whole_warp_enters, source, function, walk), False)


def _whole_warp_enters(source: Source, function: Declaration, walk: Walk) -> bool:
    if _is_called_from_other_units(source, function.name) or _is_used_as_value(source, function.name):
        return False
    callers = list(source.callers(function.name))
    return bool(callers) and all(_whole_warp_arrives(user, call.node, walk) for user, call in callers)


@kept
def _first_return(source: Source, body: Node) -> int:
    """Where the first `return` of a body stands, or the first macro that holds one. Else its end."""
    code = source.code
    words = (
        word for word in words_of(code.mask[body.start : body.end]) if "return" in source.expansion([word])
    )
    return min((offset for word in words for offset in code.find(word, body.span)), default=body.end)


def _is_called_from_other_units(source: Source, name: str) -> bool:
    """Whether a file declares the function and sees no definition, as relocatable device code allows."""
    for other in source.project.mentioning(name):
        if any(other.declarations(name)) and not other.defines(name):
            return True
    return False


def _is_used_as_value(source: Source, name: str) -> bool:
    """Whether a function may be called through a pointer, a template's argument or a macro."""
    for user in source.mentioning(name):
        for offset in user.code.find(name):
            if nodes.call_at(user.code, offset) or declaration_at(user.code, offset):
                continue
            if not user.code.is_member(offset) and not scopes.variable(user.code.at(offset)):
                return True
    return False


def _is_always_reached(source: Source, node: Node, parent: Node) -> bool:
    """Whether every lane that reaches the parent reaches the node."""
    if parent.kind == "for_statement":
        return node.role == "body" and _is_uniform_loop(source, parent)
    if parent.is_statement:
        follows_macro = node.is_statement and source.code.before(node.start).text not in (";", "{", "}")
        return parent.kind in _PLAIN_PARTS and not follows_macro and not parent.is_damaged
    if (call := nodes.argument_of(node)[0]) and any(source.macros(call.name)):
        return False
    is_optional = parent.kind == "conditional_expression" or parent.operator in ("&&", "||", "and", "or")
    return parent.kind != "lambda_expression" and (not is_optional or node is parent.first)


@kept
def _is_uniform_loop(source: Source, loop: Node) -> bool:
    """Whether it has constant bounds and no jump."""
    if source.expansion(words_of(loop.spelling)) & {"break", "continue", "return"}:
        return False
    *heads, body = loop.children
    names = [name for head in heads for name in head.walk("identifier")]
    counter = scopes.variable(names[0]) if names else None
    if not counter or not loop.holds(counter.node) or not loop.child("condition"):
        return False
    if any(any(head.walk("this")) for head in heads):
        return False
    steps = (use for use in scopes.uses(counter) if body.holds(use))
    bounds = (name for name in names if name.text != counter.name)
    return not any(map(nodes.is_written, steps)) and all(_is_constant(source, name) for name in bounds)


def _is_constant(source: Source, name: Node) -> bool:
    declared = scopes.lookup(name)
    if not declared:
        if any(source.macros(name.text)) or name.text in _UNIFORM_NAMES:
            return all(word[0].isdigit() or word in _UNIFORM_NAMES for word in source.expansion([name.text]))
        found = [each for _, each in source.declarations(name.text)]
        return bool(found) and all(d.kind == "enumerator" or d.specifiers & _CONSTANT for d in found)
    if declared.kind in ("template", "enumerator") or "constexpr" in declared.specifiers:
        return True
    value = declared.initializer if declared.kind == "variable" and "const" in declared.specifiers else None
    if not value or any(value.walk("this")):  # each lane has an object of its own
        return False
    answers = (_is_constant(source, each) for each in value.walk("identifier"))
    return walk_of(source, "constants").ask(value, lambda: all(answers), False)
