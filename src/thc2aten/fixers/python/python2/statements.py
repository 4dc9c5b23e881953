"""Python 2's `print`, `except E, e` and tabs, as Python 3 spells them."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.python.python2.difference import Difference, builtin_calls, has_future
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, callee_of, items, left_of, owner_of, right_of

_OPEN_ENDED = re.compile(r"(?:%[^%a-zA-Z]*|%\(\w+\)[^%a-zA-Z]*)s$|\{[^{}]*(?<![defg%])\}$")


def prints(module: Module) -> Iterator[Edit]:
    for statement in module.nodes("print_statement"):
        arguments, options = statement.children_by_field_name("argument"), []
        if _ends_in_comma(statement) and arguments:
            options.append(_end(module, arguments[-1]))
        options += (f"file={module[items(part)[0]]}" for part in items(statement) if part.type == "chevron")
        if not arguments:
            yield edits.replace(statement, f"print({', '.join(options)})")
            continue
        yield Edit(statement.start_byte, arguments[0].start_byte, "print(")
        yield Edit(arguments[-1].end_byte, statement.end_byte, ", ".join(["", *options]) + ")")


def disguised_prints(module: Module) -> Iterator[tuple[Node, list[Edit]]]:
    """The statements that Python 3 misreads: `print`, `print (text) % x` and `print (a), b`."""
    if has_future(module, "print_function"):
        return
    for name in edits.references(module, "print"):
        statement = edits.statement_of(name)
        is_leading = statement.type == "expression_statement" and statement.start_byte == name.start_byte
        call = edits.call_of(name)
        if not is_leading or (call and call.end_byte == statement.end_byte) or names.bindings(module, name):
            continue
        if name.end_byte == statement.end_byte:
            yield statement, [edits.replace(name, "print()")]
            continue
        rest = module.text[name.end_byte : statement.end_byte]
        opener = Edit(name.end_byte, statement.end_byte - len(rest.lstrip(" \t")), "(")
        closer = f" {_end(module, items(statement)[-1])})" if _ends_in_comma(statement) else ")"
        yield statement, [opener, Edit(statement.end_byte, statement.end_byte, closer)]


def _ends_in_comma(statement: Node) -> bool:
    *_, last_token = statement.children
    return last_token.type == ","


def _end(module: Module, last: Node) -> str:
    return 'end=""' if ends_line(module, last) else 'end=" "'


def ends_line(module: Module, node: Node) -> bool | None:
    """Whether a text ends in a line break or a tab, after which Python 2 put no space. None if unknown."""
    node = edits.unwrapped(node)
    if node.type in ("integer", "float"):
        return False
    if text := module.string_value(node):
        return None if _OPEN_ENDED.search(text) else text.endswith(("\\n", "\\r", "\\t", "\n"))
    operator = module.field(node, "operator")
    if operator == "%":
        return ends_line(module, left_of(node))
    if operator == "+" or node.type == "concatenated_string":
        return ends_line(module, right_of(node))
    if node.type == "call":
        function, arguments = callee_of(node), items(node.child_by_field_name("arguments"))
        if module[function] == "print" and arguments:
            return ends_line(module, arguments[-1])
        if module.field(function, "attribute") == "format":
            return ends_line(module, owner_of(function))
    return None


def open_lines(module: Module) -> Iterator[Difference]:
    """The prints of a converted file that had a closing comma after a text that may end its line."""
    if has_future(module, "print_function"):
        return
    lasts = [items(s)[-1] for s, _ in disguised_prints(module) if _ends_in_comma(s)]
    for call in builtin_calls(module, "print"):
        positional, keywords = module.arguments(call)
        if module[keywords.get("end")] == '" "':
            lasts += positional[-1:]
    for last in lasts:
        if ends_line(module, last) is None:
            yield Difference(last.start_byte, "Python 2 printed a space after this unless it ended a line")


def handlers(module: Module) -> Iterator[Edit]:
    for clause in module.nodes("except_clause"):
        parts = items(clause)[:-1]
        if len(parts) != 2 or parts[1].type != "identifier":
            continue
        # Python 3.14 reads a second class here, and that is what the author of `except A, B` meant.
        name = module[parts[1]]
        is_class = any(
            b.type in (*edits.IMPORTS, "class_definition") for b in names.bindings(module, parts[1])
        )
        if name[:1].islower() and not is_class:
            yield Edit(parts[0].end_byte, parts[1].start_byte, " as ")


def tabs(module: Module) -> Iterator[Edit]:
    """Python 2 took a tab to the next multiple of eight columns."""
    for indentation in re.finditer(r"(?m)^[ \t]*\t(?= *\S)", module.text):
        start, end = indentation.span()
        node = module.root.descendant_for_byte_range(start, end)
        if not node or node.type not in ("string", "string_content"):
            yield Edit(start, end, indentation[0].expandtabs())
