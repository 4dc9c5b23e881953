"""Where native code asks whether a tensor is contiguous, by itself or through a macro or a helper."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from thc2aten.project.native import functions
from thc2aten.project.native.facts import walk_of
from thc2aten.project.native.functions import Function
from thc2aten.project.native.trail import covers, parameter_uses
from thc2aten.project.project import Source
from thc2aten.syntax.cpp import Node, nodes, words_of

CHECKS = frozenset(
    {"TORCH_CHECK", "TORCH_CHECK_TYPE", "TORCH_CHECK_VALUE", "TORCH_INTERNAL_ASSERT"}
    | {"AT_CHECK", "AT_ASSERT", "AT_ASSERTM", "THArgCheck"}
)
BUFFER = "ContiguousOutput"  # the helper that makes a tensor contiguous until the end of a block
_THROWING = ("throw", "AT_ERROR", "THError", "exit", "abort", *CHECKS)
_CHOICES = ("if_statement", "switch_statement", "conditional_expression")


class Check(NamedTuple):
    statement: Node
    refuses: bool = False  # it throws if the tensor is not contiguous, and does not choose another way
    is_certain: bool = False  # every call of the function comes to it
    is_in_helper: bool = False
    is_premature: bool = False  # a helper refuses the tensor, just before it is made contiguous
    is_buffer: bool = False

    def may_precede(self, use: Node) -> bool:
        """Whether it stands in an `if` that goes on to a use, as one for an optional tensor does."""
        choice = next((outer for outer in self.statement.enclosing() if outer.kind == "if_statement"), None)
        is_open = choice and not choice.child("alternative") and not any(choice.walk("return_statement"))
        return bool(choice and is_open and covers(choice, use))


def of_parameter(function: Function, index: int) -> Check | None:
    """The check that all uses of a parameter are subject to."""
    if not function.is_host:
        return None
    walk = walk_of(function.source, "layout checks")
    return walk.ask((function, index), lambda: _of_parameter(function, index), None)


def among(source: Source, mentions: list[Node]) -> Iterator[Check]:
    """The checks of the value that a variable has at its first mention."""
    given = list(takewhile(lambda each: not nodes.assigned_value(each), mentions))
    next_value = nodes.assigned_value(mentions[len(given)]) if len(given) < len(mentions) else None
    is_copied = bool(next_value and next_value.spelling == f"{mentions[0].spelling}.contiguous()")
    for mention in given:
        if check := _at(source, mention):
            is_premature = is_copied and check.is_in_helper and check.refuses
            yield check._replace(is_premature=check.is_premature or is_premature)


def _of_parameter(function: Function, index: int) -> Check | None:
    uses = parameter_uses(function, index) or []
    checks = among(function.source, uses)
    return next((c for c in checks if function.macro or all(covers(c.statement, use) for use in uses)), None)


def _unwrapped(mention: Node) -> Node:
    """The tensor of an optional."""
    member = nodes.member_call_on(mention)
    if member and member.name == "value":
        return member.node
    is_dereferenced = mention.parent and nodes.unary(mention.parent, "*")
    return nodes.with_parentheses(mention.parent if mention.parent and is_dereferenced else mention)


def _at(source: Source, mention: Node) -> Check | None:
    use = _unwrapped(mention)
    member = nodes.member_call_on(use)
    call, index = nodes.argument_of(use)
    if member and member.name == "is_contiguous" and not member.arguments:
        check = Check(use.statement, _refuses(source, member.node), is_certain=True)
    elif call and call.name == BUFFER:
        check = Check(use.statement, refuses=True, is_buffer=True)  # it refuses only an expanded tensor
    elif call and (callees := functions.called(source, call)):
        inner = [found for each in callees if (found := of_parameter(each, index))]
        if len(inner) < len(callees):
            return None
        weakest = min(inner, key=lambda each: (each.refuses, each.is_certain))
        check = weakest._replace(statement=use.statement, is_in_helper=not callees[0].macro)
    else:
        return None
    is_chosen = any(outer.kind in _CHOICES for outer in use.enclosing())
    return check._replace(is_certain=check.is_certain and not is_chosen and not _follows_a_return(use))


def _refuses(source: Source, question: Node) -> bool:
    """`TORCH_CHECK(question)`, or `if (!question) throw`."""
    condition = nodes.with_parentheses(question)
    while condition.parent and nodes.other_operand(condition, "&&"):
        condition = nodes.with_parentheses(condition.parent)
    call, index = nodes.argument_of(condition)
    if call:
        return index == 0 and not source.expansion([call.name]).isdisjoint(CHECKS)
    branch = (
        question.statement.child("consequence") if nodes.unary(question.parent or question, "!") else None
    )
    return bool(branch and not source.expansion(words_of(branch.spelling)).isdisjoint(_THROWING))


def _follows_a_return(use: Node) -> bool:
    bodies = [outer for outer in use.enclosing() if outer.kind == "compound_statement"]
    return bool(bodies) and any(node.end <= use.start for node in bodies[-1].walk("return_statement"))
