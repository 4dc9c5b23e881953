"""The built-in functions, special names and scopes whose old meaning has no short spelling."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.fixers.python.python2.difference import (
    Difference,
    builtin_calls,
    has_future,
    method_calls,
    receiving_call,
)
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, items

_FUNCTIONS = {
    "round": "Python 2's round() gave a float, and rounded a half away from zero",
    "input": "Python 2's input() evaluated what was typed",
}
_SPECIAL_NAMES = {
    "__nonzero__": "__bool__",
    "__cmp__": "__eq__",
    "__div__": "__truediv__",
    "__rdiv__": "__rtruediv__",
    "__idiv__": "__itruediv__",
    "__getslice__": "",
    "__setslice__": "",
    "__metaclass__": "",
}
_BINARY_READERS = ("gzip.open", "gzip.GzipFile", "bz2.BZ2File")
_TAKE_BYTES = ("write", "send", "sendall", "md5", "sha1", "sha256")
_BYTES_DTYPE = re.compile(r"\|?S\d+|\|S")
_CODECS = ("utf8", "utf-8", "ascii", "latin1", "latin-1", "gbk")


def differences(module: Module) -> Iterator[Difference]:
    for name, message in _FUNCTIONS.items():
        for reference in edits.references(module, name):
            is_meant = edits.call_of(reference) or (name == "round" and receiving_call(reference))
            if is_meant and not names.bindings(module, reference):
                yield Difference(reference.start_byte, message)
    for old, new in _SPECIAL_NAMES.items():
        for scope, binders in names.binders(module, old).items():
            if scope not in names.binders(module, new):
                yield Difference(binders[0].start_byte, f"Python 3 ignores {old}")
    yield from _leaked_variables(module)
    yield from _caught_variables(module)
    yield from _type_tests(module)
    yield from _bytes(module)
    yield from _encoded(module)
    yield from _numpy_types(module)
    yield from _line_ends(module)


def _type_tests(module: Module) -> Iterator[Difference]:
    for call in builtin_calls(module, "hasattr"):
        if "__iter__" in map(module.string_value, module.arguments(call)[0]):
            yield Difference(call.start_byte, "Python 2's strings had no __iter__")
    if any(module.identifiers("json")) or has_future(module, "unicode_literals"):
        for call in builtin_calls(module, "isinstance"):
            if any(module.identifiers("str", call)):
                yield Difference(call.start_byte, "in Python 2, unicode text was no str")
    for statement in module.nodes("try_statement"):
        caught = [items(part)[0] for part in items(statement) if part.type == "except_clause"]
        catching = [c for c in caught if any(any(module.identifiers(n, c)) for n in ("IOError", "OSError"))]
        if len(catching) > 1:
            yield Difference(catching[0].start_byte, "IOError and OSError are one class now")


def _leaked_variables(module: Module) -> Iterator[Difference]:
    for comprehension in module.nodes("list_comprehension"):
        for clause in comprehension.named_children:
            target = clause.child_by_field_name("left") if clause.type == "for_in_clause" else None
            if not target:
                continue
            for name in module.nodes("identifier", within=target):
                if _is_read_afterwards(module, comprehension, module[name]):
                    message = f"in Python 2, {module[name]} kept its last value after the comprehension"
                    yield Difference(name.start_byte, message)


def _caught_variables(module: Module) -> Iterator[Difference]:
    for clause in module.nodes("except_clause"):
        pattern = items(clause)[0]
        name = module.field(pattern, "alias") if pattern.type == "as_pattern" else ""
        for use in edits.references(module, name, names.scope_of(clause)):
            is_later = use.start_byte > clause.end_byte and not any(
                outer.type == "except_clause" for outer in ancestors(use)
            )
            if is_later and any(clause in ancestors(binder) for binder in names.bindings(module, use)):
                yield Difference(pattern.start_byte, f"Python 3 deletes {name} at the end of this handler")
                break


def _is_read_afterwards(module: Module, comprehension: Node, name: str) -> bool:
    scope = names.scope_of(comprehension)
    for use in edits.references(module, name, scope):
        if use.start_byte < comprehension.end_byte or names.scope_of(use) != scope:
            continue
        statement = edits.statement_of(use)
        target = statement.children[0] if statement.type == "expression_statement" else statement
        bound = target.child_by_field_name("left") if target.type in ("assignment", "for_statement") else None
        if bound and (bound == use or bound in ancestors(use)):
            continue
        if all(binder.start_byte < comprehension.start_byte for binder in names.bindings(module, use)):
            return not _assigns(module, comprehension, name)
    return False


def _assigns(module: Module, node: Node, name: str) -> bool:
    """Whether a node is in the value that the name is given anew."""
    return any(n.type == "assignment" and module.field(n, "left") == name for n in ancestors(node))


def _bytes(module: Module) -> Iterator[Difference]:
    message = "Python 2 read text here, and Python 3 reads bytes, which equal no text"
    for call in names.calls(module, "check_output", "Popen"):
        keywords = module.arguments(call)[1]
        is_read = not names.callee(module, call).endswith("Popen") or "PIPE" in module[call]
        if is_read and not keywords.keys() & {"universal_newlines", "text", "encoding"}:
            if module.field(call.parent or call, "attribute") != "decode":
                yield Difference(call.start_byte, message)
    for call in names.calls(module, "open", "GzipFile", "BZ2File", "unpack", "unpack_from"):
        callee, (positional, keywords) = names.callee(module, call), module.arguments(call)
        if callee.startswith("struct.") and positional:
            if {"s", "c"} & set(module.string_value(positional[0]) or ""):
                yield Difference(call.start_byte, message)
        elif callee in _BINARY_READERS and _is_read_here(module, call):
            modes = [module.string_value(mode) or "" for mode in (*positional[1:2], *keywords.values())]
            if all(mode in ("r", "rb") for mode in modes):
                yield Difference(call.start_byte, message)
    for call in builtin_calls(module, "open"):
        positional, keywords = module.arguments(call)
        modes = [module.string_value(mode) or "" for mode in (*positional[1:2], *keywords.values())]
        if any("r" in mode and "b" in mode for mode in modes) and _is_read_here(module, call):
            yield Difference(call.start_byte, message)


def _encoded(module: Module) -> Iterator[Difference]:
    for call, _ in method_calls(module, "encode"):
        codecs = [module.string_value(codec) or "" for codec in module.arguments(call)[0][:1]]
        taker = receiving_call(call)
        is_taken = taker and module.field(taker, "function").rpartition(".")[2] in _TAKE_BYTES
        is_decoded = module.field(call.parent or call, "attribute") == "decode"
        if all(codec.lower() in _CODECS for codec in codecs) and not is_taken and not is_decoded:
            yield Difference(call.start_byte, "Python 2's encode() gave a str, and bytes equal no str now")


def _numpy_types(module: Module) -> Iterator[Difference]:
    if not any(path.partition(".")[0] == "numpy" for _, path, _ in module.imports()):
        return
    for call in builtin_calls(module, "isinstance"):
        if any(module.identifiers("int", call)) and not any(module.identifiers("integer", call)):
            yield Difference(call.start_byte, "in Python 2, NumPy's int64 was an int")
    for call in module.nodes("call"):
        positional, keywords = module.arguments(call)
        for argument in (*positional, *keywords.values()):
            text = module.string_value(argument) or ""
            is_dtype = argument == keywords.get("dtype") or module.field(call, "function").endswith(".astype")
            if _BYTES_DTYPE.fullmatch(text) or (is_dtype and text == "S"):
                yield Difference(argument.start_byte, "this array held text, and holds bytes now")


def _line_ends(module: Module) -> Iterator[Difference]:
    """Where code that reads a file may count on its carriage returns."""
    if not any(_is_read_here(module, call) for call in builtin_calls(module, "open")):
        return
    message = "Python 2 kept the \\r of the lines that it read, and Python 3 drops it"
    for part in module.nodes("slice"):
        if module[part] in (":-2", "0:-2"):
            yield Difference(part.start_byte, message)
    for string in module.nodes("string"):
        call = receiving_call(string)
        is_stripped = call is not None and module.field(call, "function").endswith("strip")
        if module.string_value(string) in ("\\r", "\\r\\n") and not is_stripped:
            yield Difference(string.start_byte, message)


def _is_read_here(module: Module, opened: Node) -> bool:
    """Whether the code reads a file itself, rather than hand it to pickle or NumPy."""
    holder, uses = opened.parent, [opened]
    if holder and holder.type == "as_pattern":
        uses = names.uses(module, holder.children[-1], module[holder.children[-1]])
    elif holder and holder.type == "assignment":
        uses = names.uses(module, holder, module.field(holder, "left"))
    for use in uses:
        is_closed = use.parent and module.field(use.parent, "attribute") in ("close", "seek")
        if not is_closed and not receiving_call(use):
            return True
    return False
