"""The rows of python-calls.toml: which calls each takes, and the edits that it makes of one."""

from collections.abc import Mapping, Sequence
from functools import cache
from string import Template
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.core.toml_files import RULES_FOLDER, read_toml
from thc2aten.fixers.python import code_search
from thc2aten.project import Source
from thc2aten.project.python import snippets
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, arguments_of, callee_of, items, left_of, owner_of, right_of

_EFFECTS = ("call", "await", "yield", "named_expression")
_ANY_OTHER = "*"


class Row(NamedTuple):
    parameters: Mapping[str, str]  # each with its default, if it has one
    new: str = ""
    helper: str = ""
    choose: Mapping[str, Mapping[str, str]] = {}
    item: Sequence[str] = ()
    unsafe: str = ""
    method: bool = False
    survives: bool = False
    tested: bool = False
    plain: str = ""


class OldCall(NamedTuple):
    node: Node
    receiver: Node | None  # of a method, which takes it as its first argument


@cache
def table() -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for signature, rows in read_toml(RULES_FOLDER / "data/python-calls.toml").items():
        name, _, listed = signature.removesuffix(")").partition("(")
        parameters = dict(parameter.partition("=")[::2] for parameter in listed.split(", ") if parameter)
        found.setdefault(name, []).extend(Row(parameters, **row) for row in rows)
    return found


def has_rows(dotted: str) -> bool:
    return dotted in table()


@cache
def helpers() -> dict[str, str]:
    return read_toml(RULES_FOLDER / "data/python-helpers.toml")


def bind(module: Module, row: Row, call: OldCall) -> dict[str, Node] | None:
    """The arguments by parameter, in the order in which they are evaluated. None if they do not fit."""
    if arguments_of(call.node).type != "argument_list":
        return None
    positional, keywords = module.arguments(call.node)
    if call.receiver:
        positional.insert(0, call.receiver)
    if any(node.type.endswith("splat") for node in positional):
        return None
    given = {**dict(zip(row.parameters, positional, strict=False)), **keywords}
    required = {name for name, default in row.parameters.items() if not default}
    if len(given) != len(positional) + len(keywords) or not required <= given.keys() <= row.parameters.keys():
        return None
    return given


def _chosen(module: Module, row: Row, given: Mapping[str, Node]) -> dict[str, str] | None:
    chosen = {}
    for name, choices in row.choose.items():
        literal = module[given[name]] if name in given else row.parameters[name]
        if literal not in choices and _ANY_OTHER not in choices:
            return None
        chosen[name] = choices[literal if literal in choices else _ANY_OTHER]
    return chosen


def takes(module: Module, row: Row, call: OldCall) -> bool:
    """Whether the row is about this form of call, whether or not it can be written here."""
    given = bind(module, row, call)
    return given is not None and _chosen(module, row, given) is not None


def rewrite(source: Source, row: Row, call: OldCall) -> list[Edit]:
    """The whole fix, or nothing if the row does not take the call."""
    module = source.module
    given = bind(module, row, call)
    if given is None or (row.tested and not _is_only_tested(module, call.node)):
        return []
    if row.plain and not is_plain_name(module, given[row.plain]):
        return []
    chosen = _chosen(module, row, given)
    taking = _taking_item(module, call.node, row.item) if row.item else []
    if chosen is None or taking is None:
        return []
    if row.helper:
        fix = _helper_call(source, row, call, given)
    else:
        fix = _expression(source, row, call.node, Template(row.new).substitute(chosen), given)
    return [*fix, *taking] if fix else []


def _expression(source: Source, row: Row, call: Node, code: str, given: Mapping[str, Node]) -> list[Edit]:
    # What has an effect must still run once, and in its turn.
    module = source.module
    effects = [name for name, node in given.items() if any(module.nodes(*_EFFECTS, within=node))]
    written = [name for _, name in snippets.free_names(code) if name in effects]
    if written != effects and not (row.unsafe and sorted(written) == sorted(effects)):
        return []
    fitted = snippets.expression(source, code, call, given)
    if not fitted or any(module.nodes("comment", "named_expression", within=call)):
        return []
    return [edits.replace(call, fitted.text), *fitted.imports]


def _helper_call(source: Source, row: Row, call: OldCall, given: Mapping[str, Node]) -> list[Edit]:
    module = source.module
    callee, arguments = callee_of(call.node), arguments_of(call.node)
    definition = snippets.define(source, helpers()[row.helper], _first_call(source, row.helper), call.node)
    if definition is None or any(module.nodes("comment", within=callee)):
        return []
    values = [given[name] for name in row.choose if name in given]
    dropped = [value.parent if value.parent and value.parent != arguments else value for value in values]
    kept = [node for node in items(arguments) if node not in dropped]
    fix = [*definition, *(module.remove_items(arguments, dropped) if dropped else [])]
    if not call.receiver:
        return [*fix, edits.replace(callee, row.helper)]
    opening = f"{row.helper}({module[call.receiver]}{', ' if kept else ''}"
    return [*fix, Edit(callee.start_byte, arguments.start_byte + 1, opening)]


def _first_call(source: Source, helper: str) -> Node:
    """Every call that needs a helper must put it in the same place."""
    users = [name for name, rows in table().items() if any(row.helper == helper for row in rows)]

    def find() -> Node:
        calls = code_search.calls_named(source, *(name.rpartition(".")[2] for name in users))
        return min(calls, key=lambda call: call.start_byte)

    return source.module.remember(("first call", helper), find)


def is_plain_name(module: Module, node: Node) -> bool:
    if module[node] in ("__name__", "__package__"):
        return True
    binders = names.bindings(module, node) if node.type == "identifier" else [node]
    texts = [module.string_value(value) or "" for value in names.values(module, node)]
    return 0 < len(texts) == len(binders) and all(text.replace("-", "_").isidentifier() for text in texts)


def _is_only_tested(module: Module, call: Node) -> bool:
    """Whether all that is asked of the result is whether it is None."""
    consumers = list(names.consumers(module, call))
    return bool(consumers) and all(
        outer.type in ("if_statement", "elif_clause", "not_operator", "assert_statement")
        or (outer.type == "comparison_operator" and right_of(outer).type == "none")
        or module[outer.prev_sibling] == "bool"
        for outer in consumers
    )


def _taking_item(module: Module, call: Node, item: Sequence[str]) -> list[Edit] | None:
    """The edits that stop the first item being taken from a result. None if more of it is used."""
    outer = call.parent
    if outer and outer.type in ("subscript", "attribute") and owner_of(outer) == call:
        is_item = module[call.next_named_sibling] in item and outer.child_count <= 4
        return [Edit(call.end_byte, outer.end_byte, "")] if is_item else None
    if not outer or outer.type != "assignment" or outer.parent != edits.statement_of(outer):
        return None
    left = left_of(outer)
    if "0" not in item or left.type not in ("pattern_list", "tuple_pattern") or len(items(left)) != 2:
        return None
    first, second = items(left)
    if first.type == "list_splat_pattern" or not _is_discarded(module, outer, second):
        return None
    return None if any(module.nodes("comment", within=left)) else [edits.replace(left, module[first])]


def _is_discarded(module: Module, assignment: Node, target: Node) -> bool:
    name, scope = module[target], names.scope_of(assignment)
    if target.type != "identifier" or names.uses(module, assignment, name):
        return False
    if scope.type != "function_definition":
        return name == "_"  # any other may be read from outside
    return not any(module.nodes("global_statement", "nonlocal_statement", within=scope))
