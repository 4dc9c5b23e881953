"""Rewrites `F(options)(inputs)` as `F.apply(inputs, options)`."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.functions.classes import FunctionClass, Method, MethodParameter
from thc2aten.fixers.functions.holders import is_plainly_stored
from thc2aten.fixers.functions.options import LITERALS, can_follow, is_pure, seems_a_tensor, takes_an_object
from thc2aten.fixers.functions.uses import Use
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python.edits import call_of
from thc2aten.syntax.python.tree import Module, ancestors, callee_of, enclosing, inner_of, items


class _Target(NamedTuple):
    """What `apply` will take."""

    module: Module
    inputs: Sequence[MethodParameter]
    options: Sequence[MethodParameter] | None  # None if there is no constructor


def rewrite_all(legacy: FunctionClass, uses: Sequence[Use]) -> list[Edit] | None:
    """The edits for every use, or None if one of them needs the class to have instances."""
    keeps_state = not legacy.init and legacy.read_first & legacy.assigned_in(legacy.running)
    if keeps_state and any(use.kind == "stored" for use in uses):
        return None  # a call reads what the one before has left
    if takes_an_object(legacy):
        return None
    edits: list[Edit] = []
    target = _Target(
        legacy.module, legacy.forward.parameters, legacy.init.parameters if legacy.init else None
    )
    for use in uses:
        made = [] if use.kind == "apply" and _is_done(legacy, use) else _rewrite(target, use)
        if made is None or use.source.project.finder.reason_to_leave(use.source.path):
            return None
        edits += (edit._replace(path=use.source.path) for edit in made)
    ordered = sorted(edits, key=lambda edit: (edit.path, edit.start, edit.end))
    is_nested = any(a.path == b.path and a.end > b.start for a, b in zip(ordered, ordered[1:], strict=False))  # noqa: RUF007
    return edits if uses and not is_nested else None


def _is_done(legacy: FunctionClass, use: Use) -> bool:
    """Whether a use of `apply` fits the converted class, as an interrupted run may have left it."""
    call = call_of(use.node.parent) if use.node.parent else None
    if not legacy.init or not call:
        return not legacy.init
    wanted = [*legacy.forward.parameters, *legacy.init.parameters]
    return sum(not p.default for p in wanted) <= len(use.source.module.arguments(call)[0]) <= len(wanted)


def rewrite_for_static(static: FunctionClass, use: Use) -> tuple[list[Edit], bool]:
    """The edits, if any, and whether the options are sure to belong after the inputs."""
    forward = static.forward
    count = len(use.source.module.arguments(use.calls()[0])[0])
    inputs, options = forward.parameters[:count], forward.parameters[count:]
    given = len(items(use.construction.child_by_field_name("arguments")))
    is_usual = forward.decorators[:1] == ["staticmethod"] and "setup_context" not in static.methods
    if static.init or not is_usual or len(inputs) < count or any(not p.default for p in options[given:]):
        return [], False
    edits = _rewrite(_Target(static.module, inputs, options if given else None), use) or []
    return edits, all(_is_only_stored(forward, option, inputs) for option in options[:given])


def _is_only_stored(forward: Method, option: MethodParameter, inputs: Sequence[MethodParameter]) -> bool:
    """A converted forward opens with the old `__init__`, which put each option on the context."""
    module = forward.module

    def names_no_input(statement: Node) -> bool:
        return not any(any(python_edits.references(module, p.name, statement)) for p in inputs)

    opening = list(takewhile(names_no_input, forward.statements))
    mentions = list(python_edits.references(module, option.name, forward.body))
    for mention in mentions:
        statement = python_edits.statement_of(mention)
        is_stored = module.field(inner_of(statement), "left").startswith(f"{forward.receiver}.")
        if statement not in opening or not is_stored or python_edits.attribute_of(mention):
            return False
    return bool(mentions)


def _rewrite(target: _Target, use: Use) -> list[Edit] | None:
    module, construction = use.source.module, use.construction
    options = _options(target, use) if use.kind in ("called", "stored") else None
    if options is None:
        return None
    apply = Edit(use.node.end_byte, construction.end_byte, ".apply")
    if call := call_of(construction):
        appended = _appended(target, use, call, options)
        return None if appended is None else [apply, *appended]
    calls = use.calls()
    is_in_sight = module is target.module or is_plainly_stored(module, construction)
    if not is_in_sight or not use.holder or not use.is_only_called():
        return None
    if target.options is None:
        return [apply]
    statement, call = python_edits.statement_of(construction), calls[0]
    is_local = use.holder.type == "identifier" and enclosing(statement, "function_definition") is not None
    if len(calls) > 1 or not is_local or "#" in module[statement]:
        return None
    user = python_edits.statement_of(call)
    is_deferred = any(
        n.type == "lambda" or "comprehension" in n.type or "generator" in n.type for n in ancestors(call)
    )
    if (
        statement.next_named_sibling != user
        or user.type not in ("return_statement", "expression_statement")
        or is_deferred
    ):
        return None
    appended = _appended(target, use, call, options)
    callee = python_edits.replace(callee_of(call), f"{module[use.node]}.apply")
    return None if appended is None else [module.remove_statement(statement), callee, *appended]


def _options(target: _Target, use: Use) -> str | None:
    """The constructor's arguments by position, as `apply` takes no keywords."""
    module = use.source.module
    positional, keywords = module.arguments(use.construction)
    parameters = target.options or []
    names = [parameter.name for parameter in parameters]
    if any(node.type.endswith("_splat") for node in positional) or len(positional) > len(names):
        return None
    if not keywords.keys() <= set(names[len(positional) :]) or any(
        module.nodes("comment", within=use.construction)
    ):
        return None
    inputs = [node for call in use.calls() for node in module.arguments(call)[0]]
    if not all(
        is_pure(module, node) and not seems_a_tensor(use.source, node, inputs)
        for node in (*positional, *keywords.values())
    ):
        return None
    written = [module.text[positional[0].start_byte : positional[-1].end_byte]] if positional else []
    count = max((names.index(name) + 1 for name in keywords), default=len(positional))
    for parameter in parameters[len(positional) : count]:
        if parameter.name in keywords:
            written.append(module[keywords[parameter.name]])
        elif parameter.default and parameter.default.type in LITERALS:
            written.append(target.module[parameter.default])
        else:
            return None
    return ", ".join(written)


def _appended(target: _Target, use: Use, call: Node, options: str) -> list[Edit] | None:
    positional, keywords = use.source.module.arguments(call)
    if keywords or not positional:
        return None
    if not options:
        return []
    is_unpacked = any(node.type.endswith("_splat") for node in positional)
    if is_unpacked or len(positional) != len(target.inputs):
        return None
    if not can_follow(use.source.module, use.construction, positional):
        return None
    end = items(call.child_by_field_name("arguments"))[-1].end_byte
    return [Edit(end, end, ", " + options)]
