"""Follows a value from expression to expression, by whatever steps a rule chooses."""

from collections.abc import Callable, Iterable

from tree_sitter import Node

from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.python.tree import Module

MAX_TRAIL = 500  # expressions, for each one that a trail starts from


def all_lead_on(start: Node, step: Callable[[Node], list[Node] | None], unknown: bool = False) -> bool:
    """Whether every chain of steps ends well. A step gives the next nodes, or None for a bad end.

    A trail that is too long to follow gives `unknown`.
    """
    pending, seen = [start], {start}
    for node in pending:
        following = step(node)
        if following is None:
            return False
        for each in following:
            if each not in seen:
                seen.add(each)
                pending.append(each)
                if len(pending) > MAX_TRAIL:
                    return unknown
    return True


def reached(module: Module, starts: Iterable[Node], step: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The starts and all that steps lead to from them, nearest first."""
    pending = list(dict.fromkeys(starts))
    seen, limit = set(pending), MAX_TRAIL * len(pending)
    for node in pending:
        for each in step(node):
            if each not in seen:
                seen.add(each)
                pending.append(each)
        if len(pending) > limit:
            raise TooLarge(f"has a value that is made of more than {MAX_TRAIL} expressions", module.text)
    return pending
