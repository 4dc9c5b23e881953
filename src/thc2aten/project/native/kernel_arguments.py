"""What an extension's native code does with one argument of a function that it exports."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from thc2aten.project import wording
from thc2aten.project.builds import inventory
from thc2aten.project.native.facts import kept, walk_of
from thc2aten.project.project import Project, Source
from thc2aten.syntax.cpp import Call, Declaration, Node, declarations_of, declared_by, nodes, scopes, words_of
from thc2aten.syntax.cpp.preprocess import Macro

_EXPORT = re.compile(r'\.(?:def|impl)\s*\(\s*"(\w+)"')
_RAW = ("data", "data_ptr", "const_data_ptr", "mutable_data_ptr")
_VIEWS = ("select", "narrow", "slice", "view", "squeeze", "unsqueeze", "transpose", "detach")
# These answer alike for any dtype.
_QUESTIONS = (
    *("size", "sizes", "stride", "strides", "dim", "ndimension", "numel", "defined"),
    *("is_contiguous", "is_cuda", "is_cpu", "device", "get_device"),
)
# These hand on no memory, or follow the strides.
_ANY_LAYOUT = (
    *("type", "dtype", "scalar_type", "options"),
    *("accessor", "packed_accessor", "packed_accessor32", "packed_accessor64"),
)
_CHECKS = {"TORCH_CHECK", "AT_CHECK", "AT_ASSERT", "AT_ASSERTM", "TORCH_INTERNAL_ASSERT"}
_CHOICES = ("if_statement", "switch_statement", "conditional_expression")
_ABOUT_DTYPE = {"dtype", "scalar_type", "scalarType", "options", "to", "toType", "view"}


class Handling(NamedTuple):
    members: frozenset[str]  # those called on it, through any helpers and macros
    elements: frozenset[str]  # the types that its memory, or that of a contiguous copy, is read as
    is_only_read: bool  # every use of it was followed, and none depends on its dtype but those reads
    must_be_contiguous: bool  # a check throws if it is not
    goes_unseen: bool  # some use that was not followed may lead to its memory

    @property
    def may_be_raw(self) -> bool:
        return self.is_raw or (self.goes_unseen and not self.is_checked and not self.is_copied)

    @property
    def is_raw(self) -> bool:
        """Whether its own memory is used with no thought for strides."""
        return not self.members.isdisjoint(_RAW) and not self.is_checked and not self.is_copied

    @property
    def is_checked(self) -> bool:
        return "is_contiguous" in self.members

    @property
    def is_copied(self) -> bool:
        return "contiguous" in self.members


def exported_names(project: Project) -> set[str]:
    """By words alone: the functions that the project's extensions may export."""

    def find() -> set[str]:
        natives = {*project.mentioning("def"), *project.mentioning("impl")}
        return {name for native in natives for name in _EXPORT.findall(native.text)}

    return project.remember("exported names", find)


def handling(caller: Source, function: str, index: int) -> Handling:
    """What is done with one argument. It is empty if the function cannot be found."""
    everywhere = _binders(caller.project, function)
    nearest = _nearest(caller, everywhere)
    key = ("handling", function, index, *nearest)
    return caller.project.remember(key, lambda: _handling(nearest, function, index, len(everywhere) == 1))


def _handling(binders: list[Source], function: str, index: int, is_bound_once: bool) -> Handling:
    members: set[str] = set()
    elements: set[str] = set()
    exported = (each for binder in binders for each in _exported(binder, function))
    pending = [(source, use) for source, parameters in exported for use in _uses(parameters, index)]
    seen = set(pending)
    is_only_read = is_bound_once
    goes_unseen = False
    direct = [use for _, use in pending]
    is_required = any(_requires_contiguous(s, use) and _is_as_given(use, direct) for s, use in pending)
    for source, use in pending:
        onward: list[tuple[Source, Node]] = []
        if member := nodes.member_call_on(use):
            members.add(member.name)
            elements.update(node.spelling for node in member.template_arguments if member.name in _RAW)
            is_view = member.name in (*_VIEWS, "contiguous") and not _may_change_dtype(member)
            if is_view:
                onward += ((source, node) for node in scopes.later_mentions(member.node))
            is_followed = is_view or member.name in (*_RAW, *_QUESTIONS) or _asks_for_device(member)
        elif use.role == "argument" and (element := use.inside("subscript_expression")):
            onward += ((source, node) for node in scopes.later_mentions(element))
            is_followed = True
        elif call := nodes.argument_of(use)[0]:
            words = source.expansion([call.name])
            members |= words & {"is_contiguous", "contiguous"}
            for other, parameters in _defined(source, call.name):
                onward += ((other, node) for node in _uses(parameters, nodes.argument_of(use)[1]))
            is_check = not words.isdisjoint(_QUESTIONS) and words.isdisjoint(_ABOUT_DTYPE)
            goes_unseen = goes_unseen or not words.isdisjoint(_RAW)
            is_followed = bool(onward) or (is_check and call.name not in words)
        else:
            is_followed = nodes.assigned_value(use) is not None
        is_only_read = is_only_read and is_followed
        goes_unseen = goes_unseen or not (is_followed or (member and member.name in _ANY_LAYOUT))
        pending += (pair for pair in onward if pair not in seen)
        seen.update(onward)
    return Handling(frozenset(members), frozenset(elements), is_only_read, is_required, goes_unseen)


def _requires_contiguous(source: Source, use: Node) -> bool:
    """`TORCH_CHECK(x.is_contiguous())`, or a macro of the project's that comes to just that check."""
    member = nodes.member_call_on(use)
    call, index = nodes.argument_of(member.node if member else use)
    if not call or any(outer.kind in _CHOICES for outer in call.node.enclosing()):
        return False
    if member:
        is_asked = member.name == "is_contiguous" and not member.arguments and index == 0
        return is_asked and not source.expansion([call.name]).isdisjoint(_CHECKS)
    walk = walk_of(source, "requires contiguous")
    answers = [
        walk.ask((owner, macro, index), partial(_macro_requires_it, source, owner, macro, index), False)
        for owner, macro in source.macros(call.name)
    ]
    return bool(answers) and all(answers)


def _macro_requires_it(user: Source, owner: Source, macro: Macro, index: int) -> bool:
    names = (macro.parameters or ())[index : index + 1]
    uses = (owner.code.at(offset) for name in names for offset in owner.code.find(name, macro.body))
    return any(_requires_contiguous(user, use) for use in uses)


def _is_as_given(use: Node, others: list[Node]) -> bool:
    """Whether no `return` and no assignment to the parameter stand before this use of it."""
    bodies = [outer for outer in use.enclosing() if outer.kind == "compound_statement"]
    if bodies and any(node.start < use.start for node in bodies[-1].walk("return_statement")):
        return False
    return not any(nodes.assigned_value(n) for n in others if n.code is use.code and n.start < use.start)


def _may_change_dtype(member: Call) -> bool:
    """Whether a call may be of the `view` that takes a dtype, and not a shape."""
    if member.name != "view" or len(member.arguments) != 1:
        return False
    target = member.arguments[0]
    is_shape = target.kind in ("initializer_list", "number_literal", "unary_expression")
    return not is_shape and "sizes" not in words_of(target.text)


def _asks_for_device(member: Call) -> bool:
    """Whether a call is the first of `type().is_cuda()`."""
    question = nodes.member_call_on(member.node)
    return member.name == "type" and question is not None and question.name == "is_cuda"


def _uses(parameters: list[Declaration], index: int) -> list[Node]:
    return [use for parameter in parameters[index : index + 1] for use in scopes.uses(parameter)]


@kept
def _defined(user: Source, name: str) -> list[tuple[Source, list[Declaration]]]:
    """The parameters of each function of this name in the user's extension, or failing that in any."""
    project = user.project
    sources, own = project.mentioning(name), inventory.folder_of(project, user.path)
    inside = [source for source in sources if own and str(source.path).startswith(os.path.join(own, ""))]
    for group in (inside, sources):
        if found := [
            (s, each.parameters) for s in group for each in declarations_of(s.code, name) if each.body
        ]:
            return found
    return []


def _binders(project: Project, function: str) -> list[Source]:
    def find() -> list[Source]:
        return [each for each in project.mentioning(function) if wording.has_text(each, f'"{function}"')]

    return project.remember(("binders", function), find)


def _nearest(caller: Source, binders: list[Source]) -> list[Source]:
    """The nearest extension to the caller is taken, if several export a name."""
    if len(binders) < 2:
        return binders
    nearness = {binder: len(os.path.commonpath([binder.path, caller.path])) for binder in binders}
    best = max(nearness.values())
    return [binder for binder in binders if nearness[binder] == best]


def _exported(binder: Source, function: str) -> Iterator[tuple[Source, list[Declaration]]]:
    """The parameters of what a file exports under a name."""
    for bound in _exports(binder).get(f'"{function}"', ()):
        target = nodes.unary(bound, "&") or bound
        if target.kind == "lambda_expression":
            listed = next(target.walk("parameter_list"), target).children
            yield binder, [found for node in listed for found in declared_by(node)]
        else:
            yield from _defined(binder, nodes.name_of(target).spelling)


@kept
def _exports(binder: Source) -> dict[str, list[Node]]:
    """What is bound to each name, which keeps its quotes."""
    found: dict[str, list[Node]] = {}
    for call in (*nodes.calls(binder.code, "def"), *nodes.calls(binder.code, "impl")):
        if len(call.arguments) > 1:
            name, bound, *_ = call.arguments
            found.setdefault(name.text, []).append(bound)
    return found
