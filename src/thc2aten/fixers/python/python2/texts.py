"""Strings that Python 2 made otherwise: of bytes, and of a float's first twelve digits."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.fixers.python.python2.difference import Difference, builtin_calls, has_future, method_calls
from thc2aten.fixers.python.python2.division import Kinds
from thc2aten.project import Source
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, items

_WIDE_ESCAPE = re.compile(r"\\(?:[uUN]|x[89a-fA-F]|[23][0-7]{2})")
_SHOWING = ("print", "warn", "warning", "info", "debug", "error", "__repr__", "__str__", "extra_repr")


def differences(source: Source) -> Iterator[Difference]:
    module, kinds = source.module, Kinds(source)
    for string in module.nodes("string"):
        prefix = module[string.children[0]].lower()
        is_docstring = string.parent is not None and string.parent.type == "expression_statement"
        escapes = (module[escape] for escape in module.nodes("escape_sequence", within=string))
        is_ascii = module[string].isascii() and not any(map(_WIDE_ESCAPE.match, escapes))
        is_wide = not is_ascii and "u" not in prefix
        if ("b" in prefix or is_wide) and not is_docstring and not _is_shown(module, string):
            yield Difference(string.start_byte, "this string was of bytes, which Python 2 also took for text")
    for value in _made_text(module):
        kind = kinds.of(value)
        if kind == "real" or not (kind or _is_text(module, value) or _is_shown(module, value)):
            yield Difference(value.start_byte, "if this is a float, Python 2 wrote only twelve of its digits")


def printed_tuples(module: Module) -> Iterator[Difference]:
    """Asked before the print statements are respelled, since they then look the same."""
    if has_future(module, "print_function"):
        return
    for call in builtin_calls(module, "print"):
        positional, keywords = module.arguments(call)
        if len(positional) > 1 and not keywords:
            yield Difference(call.start_byte, "Python 2 printed this as a tuple")


def _made_text(module: Module) -> Iterator[Node]:
    """The values that `str`, `%s` or `{}` may turn into text."""
    for call in builtin_calls(module, "str"):
        yield from module.arguments(call)[0]
    for call in builtin_calls(module, "print"):
        if _prints_to_file(module, call):
            yield from module.arguments(call)[0]
    for operation in module.with_tokens("%"):
        left, right = operation.child_by_field_name("left"), operation.child_by_field_name("right")
        if not left or not right:
            continue
        for template in _templates(module, left):
            values = items(right) if right.type == "tuple" else [right]
            fields = template.replace("%%", "").split("%")[1:]
            yield from (
                value for value, field in zip(values, fields, strict=False) if field[:1] in ("s", "r")
            )
    for call, receiver in method_calls(module, "format"):
        for template in _templates(module, receiver):
            positional, keywords = module.arguments(call)
            fields = [part.partition("}")[0] for part in template.split("{")[1:]]
            if not all(":" in field for field in fields):
                yield from (*positional, *keywords.values())


def _templates(module: Module, node: Node) -> list[str]:
    values = map(edits.unwrapped, names.values(module, edits.unwrapped(node)))
    return [module[value] for value in values if value.type in ("string", "concatenated_string")]


def _prints_to_file(module: Module, node: Node) -> bool:
    file = module.arguments(node)[1].get("file") if node.type == "call" else None
    return file is not None and names.resolve(module, file) not in ("sys.stdout", "sys.stderr")


def _is_text(module: Module, node: Node) -> bool:
    values = names.values(module, node)
    starts = (value.children[0] if value.type == "binary_operator" else value for value in values)
    return bool(values) and all(start.type == "string" for start in starts)


def _is_shown(module: Module, node: Node) -> bool:
    """Whether it is part of a message, which only a person reads."""
    if edits.statement_of(node).type in ("raise_statement", "print_statement"):
        return True
    for outer in (node, *ancestors(node)):
        if outer.parent and outer.parent.type == "assert_statement" and outer != items(outer.parent)[0]:
            return True
        name = module.field(outer, "name" if outer.type == "function_definition" else "function")
        if name.rpartition(".")[2] in _SHOWING:
            return not _prints_to_file(module, outer)
    return False
