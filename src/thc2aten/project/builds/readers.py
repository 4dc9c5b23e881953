"""Where the values in a Python build script go: the variable that holds one, and what reads that."""

from bisect import bisect_right
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.project import Source
from thc2aten.syntax.python.edits import references, statement_of
from thc2aten.syntax.python.tree import enclosing, inner_of


def holder_name(value: Value) -> str:
    """The variable that a value's statement assigns or adds to, the function that returns it, or nothing."""
    module, statement = value.source.module, statement_of(value.node)
    if statement.type == "return_statement":
        function = enclosing(statement, "function_definition")
        return module.field(function, "name") if function else ""
    written = _written_by(value.at(statement))
    return module[written] if written and written.type == "identifier" else ""


def _written_by(statement: Value) -> Node | None:
    if statement.node.type != "expression_statement":
        return None
    expression = statement.at(inner_of(statement.node))
    if expression.node.type in ("assignment", "augmented_assignment"):
        return expression.node.child_by_field_name("left")
    method = expression.child("function") if expression.node.type == "call" else None
    if method and statement.source.module.field(method.node, "attribute") in flow.ADDERS:
        return method.child("object").node
    return None


def uses(source: Source, name: str) -> list[Value]:
    """Where a module reads a name, other than to add to it."""

    def find() -> Iterator[Value]:
        for node in references(source.module, name):
            use = Value(source, node)
            is_defined = node.parent is not None and node.parent.type in ("function_definition", "parameters")
            if not is_defined and holder_name(use) != name:
                yield use

    return source.module.remember(("flow uses", source, name), lambda: list(find())) if name else []


def assignments(source: Source, target: str) -> list[Value]:
    """The values that are plainly assigned to a target, such as `flags` or `options["nvcc"]`, in order."""

    def index() -> dict[str, list[Value]]:
        found: dict[str, list[Value]] = {}
        module = source.module
        for node in module.nodes("assignment"):
            left, right = module.field(node, "left"), node.child_by_field_name("right")
            if right and not _is_part_of_sum(Value(source, right), left):
                found.setdefault(left, []).append(Value(source, right))
        return found

    return source.module.remember(("assignments", source), index).get(target, [])


def _is_part_of_sum(value: Value, text: str) -> bool:
    while value.node.type == "binary_operator":
        if value.child("right").text == text:
            return True
        value = value.child("left")
    return value.text == text


def last_assignment(place: Value, target: str) -> Value | None:
    """The last value that is plainly assigned to a target, up to and including a place."""
    given = assignments(place.source, target)
    count = bisect_right(given, place.node.start_byte, key=_start)
    return given[count - 1] if count else None


def target_of(value: Value) -> str:
    """What a value's statement assigns or adds to, as it is written. Empty if it stores nothing."""
    written = _written_by(value.at(statement_of(value.node)))
    return value.source.module[written] if written else ""


def _start(value: Value) -> int:
    return value.node.start_byte
