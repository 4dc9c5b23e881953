"""Whether a Python script reads an architecture such as `61` for anything but the targets of a compiler."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.project import Project, Source
from thc2aten.project.builds import arch_variable, flow, readers
from thc2aten.project.builds.flow import Value
from thc2aten.project.wording import has_text
from thc2aten.syntax.python.edits import literal_strings, references
from thc2aten.syntax.python.tree import ancestors, inner_of, items

_HOLD_IT = (
    *("list", "tuple", "set", "expression_list", "list_splat", "dictionary", "pair", "keyword_argument"),
    *("list_comprehension", "generator_expression", "parenthesized_expression", "concatenated_string"),
    *("conditional_expression", "boolean_operator"),
)
_ONLY_ASK = ("expression_statement", "if_statement", "elif_clause", "not_operator", "assert_statement")
_KEEPING_METHODS = ("split", "replace", "strip", "copy", "endswith", "startswith")
_KEEPING_CALLS = ("sorted", "list", "tuple", "set", "str", "join", "get", "getenv")
_ADDING_CALLS = ("append", "extend", "insert")
_SHOWING_CALLS = ("print", "info", "debug", "warn", "warning")
_TARGET = re.compile(r"sm_|compute_|lto_|arch=|code=")
_AFTER_A_HOLE = re.compile(r"(?:\}|%s)\+PTX")
_TARGET_STARTS = ("sm_", "compute_", "lto_", "arch=", "code=", "-arch ")


def parse_torchs_list(project: Project) -> bool:
    """Whether a script that knows nothing of `+PTX` takes TORCH_CUDA_ARCH_LIST apart."""
    for source in project.containing(arch_variable.NAME):
        if not has_text(source, "PTX"):
            readings = _readings_of_torchs_list(Value(source, source.module.root))
            if any(is_read_otherwise(reading, gains_ptx=True) for reading in readings):
                return True
    return False


def append_ptx(project: Project) -> bool:
    """Whether a script itself puts `+PTX` after an entry, which torch refuses a second time."""

    def appends(source: Source) -> bool:
        for node in source.module.nodes("string"):
            text, operator = source.module[node], source.module.field(node.parent or node, "operator")
            if _AFTER_A_HOLE.search(text) or (text[1:].startswith("+PTX") and operator in ("+", "+=")):
                return True
        return False

    return project.remember("append PTX", lambda: any(map(appends, project.containing("+PTX"))))


def is_read_otherwise(literal: Value, gains_ptx: bool) -> bool:
    """Whether it may also name a file, key a table, be parsed, or be taken by its place in a list.

    No flag can be made of one that gains torch's `+PTX`.
    """
    # The places from which no such use follows. They are the same for each number of a list.
    harmless: set[Node] = literal.source.module.remember(("harmless places", literal.source, gains_ptx), set)
    pending, seen = [literal], set()
    while pending:
        value = pending.pop()
        if value.node not in seen and value.node not in harmless:
            seen.add(value.node)
            following = _next_places(value, None if gains_ptx else [])
            if following is None:
                return True
            pending += following
    harmless |= seen
    return False


def _next_places(value: Value, in_a_flag: list[Value] | None) -> list[Value] | None:
    """Where a value goes from here. None for a use that is not understood."""
    module, node, parent = value.source.module, value.node, value.node.parent
    if not parent or parent.type in _ONLY_ASK or _is_shown(value):
        return []
    outer = value.at(parent)
    if parent.type in ("list", "tuple") and module[node.prev_named_sibling] in ('"-arch"', "'-arch'"):
        return []
    if parent.type in _HOLD_IT:
        return [outer]
    match parent.type:
        case "interpolation":
            return in_a_flag if module.text.endswith(_TARGET_STARTS, 0, parent.start_byte) else None
        case "binary_operator":
            return in_a_flag if _TARGET.search(outer.text) else [outer]
        case "attribute":
            return [outer] if module.field(parent, "attribute") in _KEEPING_METHODS else None
        case "call":
            return [outer]
        case "argument_list" if parent.parent:
            if (function := module.field(parent.parent, "function")).endswith(".format"):
                return in_a_flag if _TARGET.search(function) else None
            return _through_call(value, value.at(parent.parent))
        case "assignment" | "augmented_assignment" | "for_statement" | "for_in_clause":
            left = outer.child("left")
            return [] if left.node == node else _readings(left)
        case "default_parameter":
            return _readings(outer.child("name"))
        case "return_statement":
            return readers.uses(value.source, readers.holder_name(value))
        case "comparison_operator":
            is_exact = outer.child("operators").text in ("==", "!=", "in", "not in")
            is_constant = any(part.type == "none" or module[part] in ('""', "''") for part in items(parent))
            return None if is_exact and not is_constant else []
    return None


def _is_shown(value: Value) -> bool:
    module = value.source.module
    for outer in ancestors(value.node):
        called = module.field(outer, "function").rpartition(".")[2]
        if called in _SHOWING_CALLS:
            return "file" not in module.arguments(outer)[1]
        if outer.type == "subscript" or (called and called not in (*_KEEPING_CALLS, "format", "len", "repr")):
            return False
    return False


def _through_call(argument: Value, call: Value) -> list[Value] | None:
    module, function = call.source.module, call.child("function")
    name = function.text.rpartition(".")[2]
    if name in ("setdefault", "putenv", "update") and arch_variable.NAME in call.text:
        return list(_readings_of_torchs_list(call))
    if name in _ADDING_CALLS:
        return _readings(function.child("object"))
    if name in ("get", "getenv") and arch_variable.NAME in call.text:
        return [call]
    if name == "get" and inner_of(call.child("arguments").node) == argument.node:
        return None  # the key of a table
    if name in _KEEPING_CALLS:
        return [call]
    if own := flow.functions_named(module, name):
        return _parameter_readings(call.at(own[0]), argument.node)
    return None


def _parameter_readings(function: Value, argument: Node) -> list[Value]:
    """Where a function's body names the parameter that takes an argument."""
    module = function.source.module
    given = argument.child_by_field_name("value") if argument.type == "keyword_argument" else argument
    found: list[Value] = []
    for parameter in flow.parameters(module, function.node):
        name = function.at(flow.name_of(parameter))
        if any(origin.node == given for origin in flow.origins(name)):
            found += map(function.at, references(module, name.text, function.child("body").node))
    return found


def _readings(target: Value) -> list[Value] | None:
    if arch_variable.NAME in target.text and target.node.type == "subscript":
        return list(_readings_of_torchs_list(target))
    return readers.uses(target.source, target.text) if target.node.type == "identifier" else None


def _readings_of_torchs_list(place: Value) -> Iterator[Value]:
    module = place.source.module
    for node, text in literal_strings(module, module.root):
        holder = node.parent
        if text == arch_variable.NAME and holder:
            if holder.type == "subscript":
                yield place.at(holder)
            elif holder.type == "argument_list" and holder.parent:
                yield place.at(holder.parent)
