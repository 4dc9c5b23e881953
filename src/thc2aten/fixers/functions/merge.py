"""Turns the `__init__` of a legacy Function into the start of its `forward`."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.changes import apply
from thc2aten.core.model import Edit
from thc2aten.fixers.functions.classes import FunctionClass, Method
from thc2aten.fixers.functions.options import is_pure
from thc2aten.syntax import layout
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import attribute_of, line_break, references, replace
from thc2aten.syntax.python.tree import ancestors, inner_of, items

_SUPER = re.compile(r"(?:super\s*\(.*\)|[\w.]*Function)\s*\.__init__", re.DOTALL)


def can_merge_init(legacy: FunctionClass) -> bool:
    """Whether `__init__` can become the start of `forward`."""
    init, forward, module = legacy.init, legacy.forward, legacy.module
    if not init:
        return True
    if any(p.stars for p in (*init.parameters, *forward.parameters)):
        return False
    if not is_pure(module, init.body):
        return False
    if init.decorators or any(init.own("return_statement")) or not (init.statements and forward.statements):
        return False
    if {line_break(module, method.statements[0]) for method in (init, forward)} != {
        line_break(module, init.statements[0])
    } - {"; "}:
        return False
    if any(name in legacy.methods or name in legacy.constants for name, _ in init.attributes()):
        return False
    if _needs_its_class(init):
        return False
    context = context_name(forward)
    if context != init.receiver and any(references(module, context, init.node)):
        return False
    # A name must not come to mean the other method's variable.
    own = _variables(init) - {init.receiver}, _variables(forward) - {forward.receiver}
    # A closure would see what the other method assigns later.
    if own[0] & own[1] and any(module.nodes("lambda", "function_definition", within=init.body)):
        return False
    return not (
        own[0] & {parameter.name for parameter in forward.parameters}
        or any(any(references(module, name, forward.body)) for name in own[0] - own[1])
        or any(any(references(module, name, init.body)) for name in own[1] - own[0])
    )


def _needs_its_class(init: Method) -> bool:
    """Whether it may ask for `type(self)`, which is another class on a context."""
    idle = super_calls(init)
    uses = (use for use in init.self_uses() if not any(each in idle for each in ancestors(use)))
    return any(
        not (member := attribute_of(use)) or init.module.field(member, "attribute") == "__class__"
        for use in uses
    )


def _variables(method: Method) -> set[str]:
    module = method.module
    written = {module[node] for node in module.nodes("identifier", within=method.body)}
    bound = {name for name in written if method.node in names.binders(module, name)}
    return bound | {parameter.name for parameter in method.all_parameters}


def context_name(method: Method) -> str:
    return method.receiver if any(references(method.module, "ctx", method.node)) else "ctx"


def super_calls(init: Method) -> list[Node]:
    calls = (inner_of(s) for s in init.statements if s.type == "expression_statement")
    return [
        call.parent for call in calls if call.parent and _SUPER.fullmatch(init.module.field(call, "function"))
    ]


def without_reserved_names(legacy: FunctionClass, method: Method) -> Iterator[Edit]:
    found = (node for name, node in method.attributes() if name in legacy.reserved)
    return (Edit(node.end_byte, node.end_byte, "_") for node in found)


def merged(legacy: FunctionClass, init: Method) -> Iterator[Edit]:
    text, forward = legacy.module.text, legacy.forward
    if init.parameters:
        written = text[init.parameters[0].node.start_byte : init.parameters[-1].node.end_byte]
        end = forward.parameters[-1].node.end_byte
        yield Edit(end, end, ", " + written)
        if not init.parameters[0].default:  # so every call has options, and all the inputs ahead of them
            optional = (parameter.node for parameter in forward.parameters if parameter.default)
            yield from (Edit(items(node)[-2].end_byte, node.end_byte, "") for node in optional)
    idle = [*super_calls(init), *(s for s in init.statements if s.type == "pass_statement")]
    header_end = next(child for child in init.node.children if child.type == ":").end_byte
    start, end = layout.line_end(text, header_end).end, layout.line_end(text, init.node.end_byte).end
    changes = [layout.remove_lines(text, s.start_byte, s.end_byte) for s in idle]
    kept = (u for u in init.self_uses() if not any(s.start_byte <= u.start_byte < s.end_byte for s in idle))
    changes += [replace(use, context_name(forward)) for use in kept]
    changes += without_reserved_names(legacy, init)
    body = apply(text[start:end], sorted(Edit(e.start - start, e.end - start, e.text) for e in changes))
    place = _above_comments(forward.statements[0], text)
    newline, indentation = (
        layout.newline(text, place),
        layout.indentation(text, forward.statements[0].start_byte),
    )
    body = "".join(indentation + comment + newline for comment in _header_comments(init, start)) + body
    if body.strip():
        yield Edit(place, place, body.strip("\r\n") + newline * 2)
    following = init.whole.next_named_sibling
    yield Edit(
        layout.line_start(text, init.whole.start_byte),
        layout.line_start(text, following.start_byte) if following else end,
        "",
    )


def _header_comments(init: Method, body_start: int) -> Iterator[str]:
    """The comments of the `def` lines, less the ones between parameters, which move with them."""
    listed = [parameter.node for parameter in init.parameters]
    for comment in init.module.nodes("comment", within=init.node):
        is_between = bool(listed) and listed[0].start_byte < comment.start_byte < listed[-1].end_byte
        if comment.start_byte < body_start and not is_between:
            yield init.module[comment].rstrip()


def _above_comments(statement: Node, text: str) -> int:
    """The start of the line of a statement, or of the comment lines right above it."""
    start = layout.line_start(text, statement.start_byte)
    while (above := layout.line_start(text, len(text[:start].removesuffix("\n").removesuffix("\r")))) < start:
        if not text[above:start].lstrip().startswith("#"):
            break
        start = above
    return start
