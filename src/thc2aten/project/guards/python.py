"""Whether the newest releases get to a piece of Python: past tests of versions, and with no fallback."""

import re
from collections.abc import Callable

from tree_sitter import Node

from thc2aten.project.guards import attempts, branches
from thc2aten.project.guards.attempts import ANY_ERROR, IMPORT_ERRORS, NAME_ERRORS
from thc2aten.project.guards.passage import Passage
from thc2aten.project.guards.versions import VersionTests
from thc2aten.project.guards.way_out import through
from thc2aten.project.known import torch_names
from thc2aten.project.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items

# A test with one of these words is passed on any machine with a GPU, or by any run of a script.
_NO_CHOICE = frozenset({"is_available", "is_cuda", "device_count", "__name__"})
_OF_WINDOWS = re.compile(r"(?i)win32|windows|msvc")
_PLATFORM_QUESTIONS = ("os.name", "sys.platform", "platform.system")

_Judge = Callable[[Node], bool]


def is_guarded(source: Source, node: Node, fails: _Judge | None = None) -> bool:
    """Whether the newest releases surely never get here, or have another way. `fails` judges a handler."""
    return _around(source, node, fails) is Passage.BARRED


def may_be_guarded(source: Source, node: Node) -> bool:
    return passage(source, node) is not Passage.TAKEN


def passage(source: Source, node: Node) -> Passage:
    """Whether the newest releases get here. A function called only behind guards may have other callers."""
    found = _around(source, node, None)
    if found is Passage.TAKEN:
        for _, function in through(node, "function_definition"):
            if _is_called_behind_guards(source, function):
                return Passage.UNSURE
    return found


def depends_on_version(source: Source, node: Node) -> bool:
    """Whether some release may not get here, be it only an old one."""
    return branches.has_test(source.module, node, "versions", VersionTests(source).is_about_versions)


def is_optional(source: Source, node: Node) -> bool:
    """Whether the code goes on if this fails, or only some releases get here."""
    return attempts.is_survived(source.module, node) or depends_on_version(source, node)


def is_chosen(source: Source, statement: Node) -> bool:
    """Whether a statement is under an `if` that a working run may never pass, such as a choice of backend."""
    module = source.module

    def is_choice(test: Node) -> bool:
        is_first_use = module.field(test, "operators") == "is" and items(test)[-1].type == "none"
        words = (module[name] for name in module.nodes("identifier", within=test))
        return not is_first_use and _NO_CHOICE.isdisjoint(words)

    return branches.has_test(module, statement, "choices", is_choice, early_returns=False)


def asks_for_platform(source: Source) -> bool:
    """Whether a module asks which system it runs on, or names Windows in its code."""
    module = source.module
    for node in module.nodes("identifier", "string", "attribute"):
        if node.type == "attribute":
            if meanings.of(source, node) in _PLATFORM_QUESTIONS:
                return True
        elif _OF_WINDOWS.search(module[node]):
            return True
    return False


def _is_called_behind_guards(source: Source, function: Node) -> bool:
    module = source.module

    def look() -> bool:
        uses = names.uses(module, function, module.field(function, "name"))
        outside = [use for use in uses if not function.start_byte <= use.start_byte < function.end_byte]
        return bool(outside) and all(_by_tests(source, use) is not Passage.TAKEN for use in outside)

    return module.remember(("called behind guards", function), look)


def _around(source: Source, node: Node, fails: _Judge | None) -> Passage:
    found = _by_tests(source, node)
    for attempt in attempts.around(node):
        found = min(found, _by_handlers(source, node, attempt, fails))
    for inner, outer in through(node, "try_statement", "ERROR"):
        if inner.type == "except_clause":
            found = min(found, _as_fallback(source, node, inner, outer))
    return found


def _by_tests(source: Source, node: Node) -> Passage:
    tests = VersionTests(source)
    found = tests.to(node)
    if found is Passage.UNSURE:
        for test, wanted in branches.own_conditions(source.module, node):
            if (
                wanted
                and _asks_for(source.module, test, node)
                and tests.of_test(test, True) is Passage.UNSURE
            ):
                return Passage.BARRED
    return found


def _asks_for(module: Module, test: Node, node: Node) -> bool:
    """Whether the test is `hasattr(owner, "name")`, and the node is or calls that very `owner.name`."""
    arguments = items(test.child_by_field_name("arguments"))
    if module.field(test, "function") != "hasattr" or len(arguments) != 2:
        return False
    owner, name = arguments
    used = module.field(node, "function") if node.type == "call" else module[node]
    return used == f"{module[owner]}.{module.string_value(name)}"


def _by_handlers(source: Source, node: Node, attempt: Node, fails: _Judge | None) -> Passage:
    """Whether a handler stands in for a node in the body of a `try`."""
    module = source.module
    statement, raised = edits.statement_of(node), _raised(source, node)
    for handler in attempts.handlers(attempt):
        caught = attempts.caught(module, handler)
        if "TypeError" in caught and _is_repeated(module, node, handler):
            return Passage.BARRED
        # To catch everything is to swallow the error, unless the name is then fetched from elsewhere.
        only_names = statement.type in edits.IMPORTS or not any(module.nodes("call", within=statement))
        replaces = only_names and any(module.nodes("assignment", *edits.IMPORTS, within=handler))
        if caught & raised or (replaces and caught & ANY_ERROR):
            if attempts.gives_up(handler) or (fails and fails(handler)):
                return Passage.TAKEN
            # A TypeError may be awaited from a changed signature, or from the data.
            return Passage.UNSURE if caught & raised == {"TypeError"} else Passage.BARRED
    return Passage.TAKEN


def _raised(source: Source, node: Node) -> frozenset[str]:
    """The errors by which a removal or a changed signature can show itself at this node."""
    if edits.statement_of(node).type in edits.IMPORTS:
        return IMPORT_ERRORS
    if node.type == "identifier":
        return frozenset({"NameError"})
    if node.type == "attribute":
        return frozenset({"AttributeError"})
    function = node.child_by_field_name("function")
    if not function:
        return frozenset()
    callee = meanings.of(source, function)
    if not callee:
        return frozenset({"AttributeError", "TypeError"})
    return frozenset({"TypeError"}) if torch_names.has(callee) else _raised(source, function)


def _as_fallback(source: Source, node: Node, handler: Node, attempt: Node) -> Passage:
    """Whether a node in a handler stands in for a name that the `try` may not find."""
    if edits.statement_of(node).type in edits.IMPORTS:
        return Passage.BARRED
    module = source.module
    caught, body = attempts.caught(module, handler), items(attempt)[0]
    if "TypeError" in caught and _is_repeated(module, node, body):
        return Passage.BARRED
    if caught.isdisjoint({"TypeError", *NAME_ERRORS, *IMPORT_ERRORS}):
        return Passage.TAKEN
    library = _library(source, node)
    if not library or library not in _libraries_in(source, body):
        return Passage.TAKEN
    return Passage.BARRED if caught & NAME_ERRORS else Passage.UNSURE


def _is_repeated(module: Module, node: Node, other_part: Node) -> bool:
    """Whether the other part of a `try` calls the same function with other parameters."""

    def shape(call: Node) -> tuple[int, frozenset[str]]:
        positional, keywords = module.arguments(call)
        return len(positional), frozenset(keywords)

    def index() -> dict[str, set[tuple[int, frozenset[str]]]]:
        shapes: dict[str, set[tuple[int, frozenset[str]]]] = {}
        for call in module.nodes("call", within=other_part):
            shapes.setdefault(module.field(call, "function"), set()).add(shape(call))
        return shapes

    others = module.remember(("shapes of calls", other_part), index).get(module.field(node, "function"), ())
    return any(other != shape(node) for other in others)


def _libraries_in(source: Source, block: Node) -> set[str]:
    def find() -> set[str]:
        return {_library(source, name) for name in source.module.nodes("identifier", within=block)}

    return source.module.remember(("libraries", block), find)


def _library(source: Source, node: Node) -> str:
    """The top-level module that an expression starts from."""
    module = source.module
    first = next(module.nodes("identifier", within=node), None)
    return meanings.of_name(source, module[first], first).partition(".")[0] if first else ""
