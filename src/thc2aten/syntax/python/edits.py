"""Small edits to Python that several fixers make."""

from collections.abc import Iterator, Sequence

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.syntax import layout
from thc2aten.syntax.python.tree import (
    Module,
    arguments_of,
    below,
    enclosing,
    inner_of,
    items,
    owner_of,
    parent_of,
    quotes_of,
)

IMPORTS = ("import_statement", "import_from_statement")
_ATOMS = (
    "identifier",
    "attribute",
    "call",
    "subscript",
    "parenthesized_expression",
    "list",
    "tuple",
    "string",
)


def free_quotes(node: Node) -> list[str]:
    """The quotes that a string may have at `node`. Before Python 3.12, an f-string's own would end it."""
    free = ['"', "'"]
    field = enclosing(node, "interpolation")
    while field and (string := enclosing(field, "string")):
        _, closing = quotes_of(string)
        closer = closing.text
        # An f-string that already holds its own quote is for Python 3.12, and takes either.
        if closer in (b'"', b"'") and closer not in (field.text or b""):
            free = [quote for quote in free if quote.encode() != closer]
        field = enclosing(field, "interpolation")
    return free


def requoted(node: Node, text: str) -> str:
    """Code to be written at `node`, with quotes that do not end an f-string around it."""
    free = free_quotes(node)
    if len(free) != 1:
        return text
    return text.replace('"', free[0]).replace("'", free[0])


def replace(node: Node, text: str) -> Edit:
    return Edit(node.start_byte, node.end_byte, requoted(node, text))


def statement_of(node: Node) -> Node:
    """The statement that a node is part of. The module is its own."""
    return below(node, ("module", "block")) or node


def line_break(module: Module, statement: Node) -> str:
    """What separates a statement from one more beside it."""
    text, start = module.text, statement.start_byte
    if text[layout.line_start(text, start) : start].strip():
        return "; "
    return layout.newline(text, start) + layout.indentation(text, start)


def insert_before(module: Module, statement: Node, *lines: str) -> Edit:
    start = statement.start_byte
    return Edit(start, start, "".join(line + line_break(module, statement) for line in lines))


def is_reference(identifier: Node) -> bool:
    """Whether an identifier is a variable: not an attribute, a keyword or part of an import."""
    parent = parent_of(identifier)
    if not parent or parent.type in ("dotted_name", "aliased_import"):
        return False
    label = {"attribute": "attribute", "keyword_argument": "name"}.get(parent.type)
    return not label or parent.child_by_field_name(label) != identifier


def references(module: Module, name: str, within: Node | None = None) -> Iterator[Node]:
    """The identifiers that are the variable `name`."""
    return filter(is_reference, module.identifiers(name, within))


def call_of(node: Node) -> Node | None:
    """The call in which `node` is what is called."""
    parent = parent_of(node)
    return (
        parent
        if parent and parent.type == "call" and parent.child_by_field_name("function") == node
        else None
    )


def attribute_of(node: Node) -> Node | None:
    """The `node.name` that `node` starts."""
    parent = parent_of(node)
    return parent if parent and parent.type == "attribute" and owner_of(parent) == node else None


def operand(module: Module, node: Node) -> str:
    """An expression's text, fit to have `+ more` after it."""
    loose = node.type in ("conditional_expression", "boolean_operator", "lambda", "expression_list")
    return f"({module[node]})" if loose else module[node]


def atom(module: Module, node: Node) -> str:
    """An expression's text, fit to have `.name` after it."""
    return module[node] if node.type in _ATOMS else f"({module[node]})"


def add_method(node: Node, call: str) -> list[Edit]:
    """`node.call`, by insertions alone, so that edits inside the node still fit."""
    start, end = node.byte_range
    call = requoted(node, call)
    if node.type in _ATOMS:
        return [Edit(end, end, f".{call}")]
    return [Edit(start, start, "("), Edit(end, end, f").{call}")]


def add_argument(call: Node, text: str) -> Edit:
    text = requoted(call, text)
    arguments = items(arguments_of(call))
    end = arguments[-1].end_byte if arguments else call.end_byte - 1
    return Edit(end, end, f", {text}" if arguments else text)


def unwrapped(node: Node) -> Node:
    """What is inside any parentheses."""
    while node.type == "parenthesized_expression":
        node = inner_of(node)
    return node


def wrapped(node: Node) -> Node:
    """The node with any parentheses around it."""
    while (parent := parent_of(node)) and parent.type == "parenthesized_expression":
        node = parent
    return node


def rewrite_import(module: Module, statement: Node, gone: Sequence[Node], lines: Sequence[str]) -> list[Edit]:
    """Take some names out of an import, and put other statements in their place."""
    names = statement.children_by_field_name("name")
    separator = line_break(module, statement)
    is_all_gone = set(gone).issuperset(names)
    fix = [replace(statement, "")] if is_all_gone else list(_without_names(module, names, gone))
    if lines and ";" not in separator:  # a comment goes along with a name that moves
        comments = module.nodes("comment", within=statement)
        cut = (each for each in comments if any(edit.start <= each.start_byte < edit.end for edit in fix))
        lines = [*(module[comment].rstrip() for comment in cut), *lines]
    if is_all_gone:
        return [replace(statement, separator.join(lines))] if lines else [module.remove_statement(statement)]
    if lines:
        fix.append(Edit(statement.end_byte, statement.end_byte, "".join(separator + line for line in lines)))
    return fix


def _without_names(module: Module, names: Sequence[Node], doomed: Sequence[Node]) -> Iterator[Edit]:
    """Each goes with the comma after it or, past the last that stays, before it. Comments stay."""
    gone = set(doomed)
    last = max(index for index, name in enumerate(names) if name not in gone)
    for index, name in enumerate(names):
        if name not in gone:
            continue
        start, end = name.byte_range
        wide = (start, names[index + 1].start_byte) if index < last else (names[index - 1].end_byte, end)
        if "#" in module.text[slice(*wide)]:
            comma = name.next_sibling
            yield layout.remove_lines(
                module.text, start, comma.end_byte if comma and comma.type == "," else end
            )
        else:
            yield Edit(*wide, "")


def imported(module: Module, statement: Node) -> Iterator[tuple[Node, str, str]]:
    """Each name of an import: its node, the dotted path that it loads, and the name that it binds."""
    source = module.field(statement, "module_name")
    prefix = source if not source or source.endswith(".") else source + "."
    for name in statement.children_by_field_name("name"):
        written = module.field(name, "name") if name.type == "aliased_import" else module[name]
        yield name, prefix + written, module.field(name, "alias") or written.split(".")[0]


def literal_strings(module: Module, node: Node) -> Iterator[tuple[Node, str]]:
    for string in module.nodes("string", within=node):
        if (text := module.string_value(string)) is not None:
            yield string, text


def with_content(string: Node, text: str) -> Edit:
    opening, closing = quotes_of(string)
    return Edit(opening.end_byte, closing.start_byte, text)


def remove_from_lists(module: Module, doomed: Sequence[Node]) -> Iterator[Edit]:
    gone = set(doomed)
    for container in dict.fromkeys(map(parent_of, doomed)):
        if container and container.type in ("list", "tuple", "argument_list"):
            yield from module.remove_items(container, [node for node in items(container) if node in gone])
