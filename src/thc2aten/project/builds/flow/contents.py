"""What a list, a table of lists or a command line is put together from."""

from collections.abc import Callable, Iterator, Sequence

from thc2aten.project.builds.flow.values import Key, Value
from thc2aten.project.builds.flow.variables import READS, FreshOrigins, origins
from thc2aten.project.builds.flow.writes import target
from thc2aten.project.python import meanings
from thc2aten.syntax.python.tree import arms_of, items

_SEQUENCES = ("list", "tuple", "set", "expression_list")
_KEY_FIELDS = {"subscript": "subscript", "pair": "key", "keyword_argument": "name"}


def trace(
    start: Value,
    step: Callable[[Value], Sequence[Value]],
    stop: Callable[[Value], bool] | None = None,
    seen: set[Key] | None = None,
) -> Iterator[Value]:
    """`start` and all that it comes from, depth first. It takes linear time, and follows any distance.

    A variable leads to its origins, and any other expression to what `step` gives for it.
    A value for which `stop` holds is given, and not looked into.
    """
    seen = set() if seen is None else seen
    fresh = FreshOrigins()
    pending = [start]
    while pending:
        value = pending.pop()
        if stop and stop(value):
            yield value
        elif value.key not in seen:
            seen.add(value.key)
            yield value
            following = fresh.of(value) if value.node.type in READS else None
            pending += reversed(step(value) if following is None else following)


def elements(value: Value, without: str = "") -> Iterator[Value]:
    """Every expression that can end up in the list, or in the dictionary of lists `without` one key."""

    def stop(part: Value) -> bool:
        return part.role == "element" or (without != "" and _stored_under(part) == without)

    return (part for part in trace(value, parts, stop) if part.role == "element")


def leaves(value: Value, seen: set[Key] | None = None) -> Iterator[Value]:
    """Every string and name that an expression is made of, in the order in which it is put together."""
    return (part for part in trace(value, pieces, seen=seen) if part.node.type in ("string", *READS))


def pieces(value: Value) -> list[Value]:
    """The `parts` of a value, the expressions in an f-string, or the owner of an unknown attribute."""
    if value.node.type == "string":
        return [value.at(hole) for hole in items(value.node) if hole.type == "interpolation"]
    found = parts(value)
    if value.node.type == "attribute" and not found:
        return [value.child("object")]
    return found


def parts(value: Value) -> list[Value]:
    """One step toward where a list, or an entry of a table, comes from."""
    node, kind = value.node, value.node.type
    if kind in _SEQUENCES:
        return [value.at(item, "value" if item.type == "list_splat" else "element") for item in items(node)]
    if kind in READS:
        return list(origins(value))
    if kind in ("subscript", "pair", "keyword_argument"):
        return [value.child("value")]
    if kind == "conditional_expression":
        return [value.at(arm) for arm in arms_of(node)]
    if kind in ("list_comprehension", "generator_expression"):
        return _parts_of_comprehension(value)
    if kind == "call":
        return _parts_of_call(value)
    if kind == "string":
        return []
    return [value.at(part) for part in items(node)]


def _parts_of_comprehension(value: Value) -> list[Value]:
    body = value.child("body").node
    if body.type != "identifier":
        return [value.at(body, "element")]
    return [value.at(clause).child("right") for clause in items(value.node) if clause.type == "for_in_clause"]


def _parts_of_call(call: Value) -> list[Value]:
    module, function = call.source.module, call.child("function")
    arguments = items(call.node.child_by_field_name("arguments"))
    method = module.field(function.node, "attribute")
    if method in ("split", "copy"):
        callee = meanings.callee(call.source, call.node)
        if callee == "shlex.split":
            return [call.at(argument, "element") for argument in arguments[:1]]
        if callee != "copy.copy":
            return [call.at(function.child("object").node, "element" if method == "split" else "value")]
    return [function, *map(call.at, arguments)]


def _stored_under(value: Value) -> str:
    """The key of the table entry that a value is, or is written to."""
    holder = target(value) or value.node
    if holder.type not in _KEY_FIELDS:
        return ""
    return value.source.module.field(holder, _KEY_FIELDS[holder.type]).strip("\"'")
