"""The `try` statements around a piece of Python, and what their handlers catch."""

from collections.abc import Collection, Iterator

from tree_sitter import Node

from thc2aten.project.guards.way_out import through
from thc2aten.syntax.python.tree import Module, enclosing, items

IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})
NAME_ERRORS = frozenset({"AttributeError", "NameError"})
ANY_ERROR = frozenset({"Exception", "BaseException"})
REMOVAL_ERRORS = IMPORT_ERRORS | NAME_ERRORS | ANY_ERROR  # these catch the failure of a removed name

_DEFERRED = ("function_definition", "lambda")


def is_in_try(node: Node) -> bool:
    """Whether a node is in any part of a `try` statement."""
    return enclosing(node, "try_statement") is not None


def around(node: Node) -> Iterator[Node]:
    """The `try` statements whose handlers see a failure of the node, from the innermost outward."""
    for inner, outer in through(node, "try_statement", *_DEFERRED):
        if outer.type in _DEFERRED:
            return
        if inner.type == "block":
            yield outer


def handlers(attempt: Node) -> list[Node]:
    return [part for part in items(attempt) if part.type == "except_clause"]


def body_of(handler: Node) -> Node:
    return items(handler)[-1]


def caught(module: Module, handler: Node) -> set[str]:
    """The names of the errors that a handler catches. A bare `except` catches BaseException."""
    *named, _ = items(handler)
    return _names_in(module, named[0]) if named else {"BaseException"}


def gives_up(handler: Node) -> bool:
    """Whether a handler surely raises."""
    return any(statement.type == "raise_statement" for statement in items(body_of(handler)))


def catcher(module: Module, node: Node, errors: Collection[str] = REMOVAL_ERRORS) -> Node | None:
    """The `try` or `with` that may swallow one of these errors at a node, so that the code learns by it."""
    for inner, outer in through(node, "try_statement", "with_statement", *_DEFERRED):
        if outer.type in _DEFERRED:
            break
        if outer.type == "with_statement" and not _names_in(module, items(outer)[0]).isdisjoint(errors):
            return outer
        if outer.type == "try_statement" and inner.type == "block":
            if any(swallows(module, handler, errors) for handler in handlers(outer)):
                return outer
    return None


def swallows(module: Module, handler: Node, errors: Collection[str]) -> bool:
    """Whether a handler catches one of these errors, and may go on."""
    names = caught(module, handler)
    return ("BaseException" in names or not names.isdisjoint(errors)) and not gives_up(handler)


def is_survived(module: Module, node: Node) -> bool:
    """Whether a node is written in the body of a `try` with a handler that never raises."""
    for inner, outer in through(node, "try_statement"):
        if inner.type == "block":
            if not all(any(module.nodes("raise_statement", within=handler)) for handler in handlers(outer)):
                return True
    return False


def _names_in(module: Module, expression: Node) -> set[str]:
    return {module[name] for name in module.nodes("identifier", within=expression)}
