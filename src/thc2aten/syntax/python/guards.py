"""Whether the newest releases get to a piece of code: past version tests, and with no fallback."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from itertools import pairwise, takewhile

from tree_sitter import Node

from thc2aten.syntax.python import edits, names, today
from thc2aten.syntax.python.tree import Module, ancestors, items
from thc2aten.syntax.python.version_tests import Answer, answer, is_about_versions

_CHOOSERS = ("if_statement", "elif_clause", "conditional_expression", "boolean_operator")
_IMPORT_ERRORS = frozenset({"ImportError", "ModuleNotFoundError"})
_NAME_ERRORS = frozenset({"AttributeError", "NameError"})
_ANY_ERROR = frozenset({"", "Exception", "BaseException"})


class Guard(IntEnum):
    NONE = 0
    DOUBTFUL = 1  # a test of versions stands in the way, and could not be evaluated
    SURE = 2


def is_guarded(module: Module, node: Node, fails: Callable[[Node], bool] = lambda _: False) -> bool:
    """Whether the newest releases surely never get here, or have another way. `fails` judges a fallback."""
    return _around(module, node, fails) is Guard.SURE


def guard(module: Module, node: Node) -> Guard:
    """The same in degrees. A function that this module calls only behind guards may have other callers."""
    found = _around(module, node)
    functions = (outer for outer in ancestors(node) if outer.type == "function_definition")
    if not found and any(_is_called_behind_guards(module, function) for function in functions):
        return Guard.DOUBTFUL
    return found


def depends_on_version(module: Module, node: Node) -> bool:
    """Whether some release may not get here, be it only an old one."""
    chain = pairwise([node, *ancestors(node)])
    tests = (test for inner, outer in chain for test, _ in conditions(module, inner, outer))
    return any(is_about_versions(module, test) for test in tests)


def _is_called_behind_guards(module: Module, function: Node) -> bool:
    def look() -> bool:
        uses = names.uses(module, function, module.field(function, "name"))
        tests = (_by_tests(module, use) for use in uses if function not in ancestors(use))
        return bool(min(tests, default=Guard.NONE))

    return module.remember(("called behind guards", function), look)


def _around(module: Module, node: Node, fails: Callable[[Node], bool] = lambda _: False) -> Guard:
    found, runs_at_once = _by_tests(module, node), True
    for inner, outer in pairwise([node, *ancestors(node)]):
        runs_at_once = runs_at_once and outer.type not in ("function_definition", "lambda")
        if outer.type == "try_statement" and inner.type == "except_clause":
            found = max(found, _as_fallback(module, node, inner))
        elif outer.type == "try_statement" and inner.type == "block" and runs_at_once:
            found = max(found, _by_handlers(module, node, outer, fails))
    return found


def _by_tests(module: Module, node: Node) -> Guard:
    found = Guard.NONE
    for inner, outer in pairwise([node, *ancestors(node)]):
        for test, taken in conditions(module, inner, outer):
            leads_here = answer(module, test) if taken else answer(module, test).negated
            if leads_here is Answer.NO:
                return Guard.SURE
            if leads_here is Answer.UNREAD:
                if taken and _asks_for(module, test, node):
                    return Guard.SURE
                found = Guard.DOUBTFUL
    return found


def _asks_for(module: Module, test: Node, node: Node) -> bool:
    """Whether the test is `hasattr(owner, "name")`, and the node is or calls that very `owner.name`."""
    arguments = items(test.children[-1]) if module.field(test, "function") == "hasattr" else []
    if len(arguments) != 2:
        return False
    used = node.children[0] if node.type == "call" else node
    return module[used] == f"{module[arguments[0]]}.{module.string_value(arguments[1])}"


def conditions(module: Module, inner: Node, outer: Node) -> Iterator[tuple[Node, bool]]:
    """The tests that decide whether `inner` runs, each with the answer that leads there."""
    parts = items(outer) if outer.type in _CHOOSERS else []
    if outer.type in ("if_statement", "elif_clause") and inner != parts[0]:
        yield parts[0], inner.type == "block"
        earlier = takewhile(lambda part: part != inner, parts)
        yield from ((items(part)[0], False) for part in earlier if part.type == "elif_clause")
    elif outer.type == "conditional_expression" and inner != parts[1]:
        yield parts[1], inner == parts[0]
    elif outer.type == "boolean_operator" and inner != parts[0]:
        yield parts[0], module.field(outer, "operator") == "and"
    elif outer.type == "block":
        exits = module.remember(("exits", outer), lambda: list(_early_exits(outer)))
        yield from ((items(part)[0], False) for part in exits if part.end_byte <= inner.start_byte)


def _early_exits(block: Node) -> Iterator[Node]:
    for statement in items(block):
        body = items(statement.child_by_field_name("consequence"))
        if body and body[-1].type == "return_statement":
            yield statement


def _by_handlers(module: Module, node: Node, attempt: Node, fails: Callable[[Node], bool]) -> Guard:
    """For a node in the body of a `try`."""
    statement, raised = edits.statement_of(node), _raised(module, node)
    for handler in (child for child in items(attempt) if child.type == "except_clause"):
        caught = _caught(module, handler)
        if "TypeError" in caught and _is_repeated(module, node, handler):
            return Guard.SURE
        # To catch everything is to swallow the error, unless the name is then fetched from elsewhere.
        only_names = statement.type in edits.IMPORTS or not any(module.nodes("call", within=statement))
        replaces = only_names and any(module.nodes("assignment", *edits.IMPORTS, within=handler))
        if caught & raised or (replaces and caught & _ANY_ERROR):
            gives_up = any(s.type == "raise_statement" for s in items(handler.children[-1]))
            if gives_up or fails(handler):
                return Guard.NONE
            # A TypeError may be awaited from a changed signature, or from the data.
            return Guard.DOUBTFUL if caught & raised == {"TypeError"} else Guard.SURE
    return Guard.NONE


def _raised(module: Module, node: Node) -> frozenset[str]:
    """The errors by which a removal or a changed signature can show itself at this node."""
    if edits.statement_of(node).type in edits.IMPORTS:
        return _IMPORT_ERRORS
    if node.type == "identifier":
        return frozenset({"NameError"})
    if node.type == "attribute":
        return frozenset({"AttributeError"})
    if node.type != "call":
        return frozenset()
    callee = names.callee(module, node)
    if not callee:
        return frozenset({"AttributeError", "TypeError"})
    return frozenset({"TypeError"}) if today.has(callee) else _raised(module, node.children[0])


def _as_fallback(module: Module, node: Node, handler: Node) -> Guard:
    """For a node in a handler, which stands in for a name that the `try` may not find."""
    if edits.statement_of(node).type in edits.IMPORTS:
        return Guard.SURE
    caught, body = _caught(module, handler), items(handler.parent)[0]
    if "TypeError" in caught and _is_repeated(module, node, body):
        return Guard.SURE
    library = _library(module, node)
    if not library or not any(
        _library(module, name) == library for name in module.nodes("identifier", within=body)
    ):
        return Guard.NONE
    if caught & _NAME_ERRORS:
        return Guard.SURE
    return Guard.DOUBTFUL if caught & {"TypeError", *_IMPORT_ERRORS} else Guard.NONE


def _is_repeated(module: Module, node: Node, other_part: Node) -> bool:
    """Whether the other part of a `try` calls the same function with other parameters."""

    def shape(call: Node) -> tuple[int, set[str]]:
        positional, keywords = module.arguments(call)
        return len(positional), set(keywords)

    callee = module.field(node, "function")
    calls = (
        call for call in module.nodes("call", within=other_part) if module.field(call, "function") == callee
    )
    return any(shape(call) != shape(node) for call in calls)


def _library(module: Module, node: Node) -> str:
    """The top-level module that an expression starts from."""
    first = next(module.nodes("identifier", within=node), None)
    return names.meaning(module, module[first], first).partition(".")[0] if first else ""


def _caught(module: Module, handler: Node) -> set[str]:
    named = items(handler)[:-1]
    return {module[name] for node in named[:1] for name in module.nodes("identifier", within=node)} or {""}
