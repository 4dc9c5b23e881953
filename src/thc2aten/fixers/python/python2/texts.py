"""Python 2's strings were bytes, and held a float's first twelve digits. Only a message may show either."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.fixers.python.python2.difference import Difference, builtin_calls, has_future, method_calls
from thc2aten.fixers.python.python2.division import Kinds
from thc2aten.fixers.python.python2.statements import ends_line
from thc2aten.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, items, left_of, quotes_of

_WIDE_ESCAPE = re.compile(r"\\(?:[uUN]|x[89a-fA-F]|[23][0-7]{2})")
_BYTES_DTYPE = re.compile(r"\|?S\d*")
_NUMBER_FIELD = re.compile(r"%[-+ 0-9.]*[defg%]|\{\w*:[-+<> 0-9.]*[defg]\}")
_SHOWING = ("print", "warn", "warning", "info", "debug", "error", "__repr__", "__str__", "extra_repr")
_GIVE_TEXT = ("os.path.", "os.getcwd", "os.getenv", "os.environ.get", "builtins.str")
_CONDITIONS = ("if_statement", "elif_clause", "not_operator", "assert_statement")


def differences(source: Source) -> Iterator[Difference]:
    module, kinds = source.module, Kinds(source)
    for string in module.nodes("string"):
        opener, _ = quotes_of(string)
        prefix = module[opener].lower()
        is_docstring = string.parent is not None and string.parent.type == "expression_statement"
        escapes = (module[escape] for escape in module.nodes("escape_sequence", within=string))
        is_ascii = module[string].isascii() and not any(map(_WIDE_ESCAPE.match, escapes))
        is_wide = not is_ascii and "u" not in prefix
        is_bytes = "b" in prefix or _BYTES_DTYPE.fullmatch(module.string_value(string) or "")
        if (is_bytes or is_wide) and not is_docstring and not is_shown(source, string):
            yield Difference(string.start_byte, "this string was of bytes, which Python 2 also took for text")
    for value in _made_text(source, kinds):
        if kinds.of(value) != "integer" and not _is_text(source, value) and not is_shown(source, value):
            yield Difference(value.start_byte, "if this is a float, Python 2 wrote only twelve of its digits")


def printed_tuples(module: Module) -> Iterator[Difference]:
    """Asked before the print statements are respelled, since they then look the same."""
    if has_future(module, "print_function"):
        return
    for call in builtin_calls(module, "print"):
        positional, keywords = module.arguments(call)
        if len(positional) > 1 and not keywords:
            yield Difference(call.start_byte, "Python 2 printed this as a tuple")


def spaces_in_files(source: Source) -> Iterator[Difference]:
    """Python 2 dropped a print's space after a tab, at either end of a line and before a `write`."""
    module, kinds = source.module, Kinds(source)
    if has_future(module, "print_function"):
        return
    for call in builtin_calls(module, "print"):
        positional, keywords = module.arguments(call)
        is_open = module[keywords.get("end")] == '" "'
        is_spaced = all(kinds.of(each) or ends_line(module, each) is False for each in positional[:-1])
        if _prints_to_file(source, call) and (is_open or not is_spaced):
            yield Difference(call.start_byte, "Python 3 may write a space to this file that Python 2 did not")


def _made_text(source: Source, kinds: Kinds) -> Iterator[Node]:
    """The values that may be turned into text, other than by a format for numbers."""
    module = source.module
    for call in builtin_calls(module, "str"):
        yield from module.arguments(call)[0]
    for call in builtin_calls(module, "print"):
        if _prints_to_file(source, call):
            yield from module.arguments(call)[0]
    for operation in module.with_tokens("%", "%="):
        left, right = operation.child_by_field_name("left"), operation.child_by_field_name("right")
        if left and right and not (kinds.of(left) or _is_tested(operation) or _formats_numbers(module, left)):
            yield from items(right) if right.type == "tuple" else [right]
    for call, receiver in method_calls(module, "format"):
        if not _formats_numbers(module, receiver):
            positional, keywords = module.arguments(call)
            yield from (*positional, *keywords.values())


def _is_tested(operation: Node) -> bool:
    """Whether a `%` is a condition or is compared with a number, as a remainder is."""
    outer = edits.wrapped(operation).parent or operation
    is_compared = outer.type == "comparison_operator" and any(part.type == "integer" for part in items(outer))
    return is_compared or outer.type in _CONDITIONS


def _formats_numbers(module: Module, template: Node) -> bool:
    text = module.string_value(edits.unwrapped(template))
    return text is not None and not {"%", "{"} & set(_NUMBER_FIELD.sub("", text))


def _is_text(source: Source, node: Node) -> bool:
    module = source.module

    def starts_as_text(value: Node) -> bool:
        while value.type == "binary_operator":
            value = left_of(value)
        is_given = value.type == "call" and meanings.callee(source, value).startswith(_GIVE_TEXT)
        return is_given or value.type == "string"

    if node.type != "identifier":
        return starts_as_text(node)
    values = [names.assigned(module, binder, module[node]) for binder in names.bindings(module, node)]
    return bool(values) and all(value and starts_as_text(value) for value in values)


def _prints_to_file(source: Source, node: Node) -> bool:
    file = source.module.arguments(node)[1].get("file") if node.type == "call" else None
    return file is not None and meanings.of(source, file) not in ("sys.stdout", "sys.stderr")


def is_shown(source: Source, node: Node) -> bool:
    """Whether it is part of a message, which only a person reads."""
    if edits.statement_of(node).type in ("raise_statement", "print_statement"):
        return True
    for outer in (node, *ancestors(node)):
        if outer.parent and outer.parent.type == "assert_statement" and outer != items(outer.parent)[0]:
            return True
        name = source.module.field(outer, "name" if outer.type == "function_definition" else "function")
        if name.rpartition(".")[2] in _SHOWING:
            return not _prints_to_file(source, outer)
    return False
