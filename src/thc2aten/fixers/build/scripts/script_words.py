"""The flags of a Python script as plain words, and the edits that change or remove them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.core.model import Edit, Span
from thc2aten.project import Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import UNKNOWN, Value
from thc2aten.syntax.python.edits import replace, with_content
from thc2aten.syntax.python.tree import Module, ancestors, callee_of, items, left_of, owner_of, quotes_of

# Braces and quotes hold a word together, and an escaped line break ends it.
_WORD = re.compile(r"""(?:\{[^{}]*\}|\\?"[^"]*"|'[^']*'|\\[^\r\nnt]|[^\s\\])+|\\[nt]""")
# A place for a value, or the end of a piece that the next one continues.
_HOLE = re.compile(r"\{[^{}]*\}|%(?:\(\w+\))?[sdi]|(?<=[=,_])$")
_ARCH_TEMPLATE = re.compile(r"(?:-+[\w-]+=)?(?:arch=|-arch=|(?:arch=)?(?:sm|compute)_)\0")
_BY_POSITION = ("remove", "pop", "index")


class ScriptWord(NamedTuple):
    text: str
    value: Value  # the expression that gives it, perhaps with others
    span: Span | None = None  # where it is written out


def of_elements(elements: Iterable[Value]) -> list[ScriptWord]:
    return [word for element in elements for word in _of_element(element)]


def of_commands(line: Value) -> list[list[ScriptWord]]:
    literals = (leaf for leaf in flow.leaves(line) if leaf.node.type == "string")
    written = (word for literal in literals for word in of_literal(literal))
    words = (each for word in written for each in (filled_in(word) if is_arch_template(word) else [word]))
    return [list(group) for _, group in groupby(words, key=lambda word: word.text in ("&&", "||", ";"))]


def is_arch_template(word: ScriptWord) -> bool:
    return _ARCH_TEMPLATE.match(word.text) is not None


def formatted(literal: Value) -> Value:
    """The expression that fills the holes of a string, by `%`, `format` or `+`."""
    module, node = literal.source.module, literal.node
    while outer := node.parent:
        if outer.type == "attribute" and module.field(outer, "attribute") == "format" and outer.parent:
            outer = outer.parent
        elif outer.type not in ("binary_operator", "concatenated_string"):
            break
        node = outer
    return literal.at(node)


def filled_in(word: ScriptWord) -> list[ScriptWord]:
    """The flags that a word such as `-arch=sm_{number}` may become, or else the word itself."""
    if UNKNOWN not in word.text:
        return [word]
    whole, start = formatted(word.value), word.text.partition(UNKNOWN)[0]
    filled = dict.fromkeys(each for text in flow.strings(whole) for each in text.split())
    found = [ScriptWord(text, whole) for text in filled if text.startswith(start)]
    return found if any(UNKNOWN not in each.text for each in found) else [word]


def _of_element(value: Value) -> Iterator[ScriptWord]:
    if value.node.type == "tuple":  # one of define_macros
        yield ScriptWord(
            "-D" + "=".join(flow.strings(value.at(part))[0] for part in items(value.node)), value
        )
    elif value.source.module.string_value(value.node) is not None:
        words = list(of_literal(value))
        if len(words) > 1:  # an option ahead of it, such as -Xcompiler, takes all of them
            yield ScriptWord("", value)
        yield from words
    else:
        yield from (ScriptWord(word, value) for text in flow.strings(value) for word in text.split())


def of_literal(value: Value) -> Iterator[ScriptWord]:
    value = value._replace(role="value")  # one word, by whichever way it was reached
    start, end = content(value.node)
    for word in _WORD.finditer(value.source.text, start, end):
        yield ScriptWord(_HOLE.sub(UNKNOWN, word[0]), value, Span(*word.span()))


def content(string: Node) -> Span:
    opener, closer = quotes_of(string)
    return Span(opener.end_byte, closer.start_byte)


def edits(
    module: Module, words: Iterable[ScriptWord], changes: Mapping[ScriptWord, str]
) -> list[Edit] | None:
    """The edits that change some words of one file. None if a change cannot be written."""
    by_node: dict[Node, dict[ScriptWord, None]] = {}
    for word in words:
        if word.text:
            by_node.setdefault(word.value.node, {})[word] = None
    found: list[Edit] = []
    gone = []
    for node in dict.fromkeys(word.value.node for word in changes):
        own = list(by_node[node])
        if all(changes.get(word) == "" for word in own):
            gone.append(node)
        elif all(word.span for word in own):
            found += _inside_literal(own, changes)
        else:
            return None
    removals = _remove(module, gone)
    return None if removals is None else found + removals


def _inside_literal(words: list[ScriptWord], changes: Mapping[ScriptWord, str]) -> Iterator[Edit]:
    spans = {word: word.span for word in words if word.span}
    yield from (Edit(*span, changes[word]) for word, span in spans.items() if changes.get(word))
    order = list(spans.values())
    for is_gone, group in groupby(range(len(words)), key=lambda index: changes.get(words[index]) == ""):
        run = list(group)
        if is_gone and run[0]:
            yield Edit(order[run[0] - 1].end, order[run[-1]].end, "")
        elif is_gone:
            yield Edit(order[0].start, order[run[-1] + 1].start, "")


def _remove(module: Module, nodes: list[Node]) -> list[Edit] | None:
    """Takes out whole expressions, with the statements that had no other purpose."""
    containers: dict[Node, list[Node]] = {}
    statements: list[Node] = []
    found = []
    for node in nodes:
        parent = node.parent
        if _reads_a_loop_variable(module, node):
            return None
        if parent and parent.type in ("list", "tuple") and not _fills_template(parent):
            containers.setdefault(parent, []).append(node)
        elif parent and parent.type == "list_comprehension":
            found.append(replace(parent, "[]"))
        elif statement := _statement_that_adds(module, node):
            statements.append(statement)
        elif node.type == "string" and module.text.startswith(".split()", node.end_byte):
            found.append(with_content(node, ""))
        elif parent and parent.type == "concatenated_string":
            found.append(with_content(node, " "))
        else:
            return None
    for container, doomed in containers.items():
        if len(doomed) == len(items(container)) and (statement := _statement_that_adds(module, container)):
            statements.append(statement)
        else:
            found += module.remove_items(container, doomed)
    return [*found, *module.remove_statements(statements)]


def _reads_a_loop_variable(module: Module, node: Node) -> bool:
    """Such an expression stands for every entry of a list, also for those that could not be traced."""
    read = {module[name] for name in module.nodes("identifier", within=node)}
    if not read:
        return False
    loops = []
    for outer in ancestors(node):
        if outer.type == "for_statement":
            loops.append(outer)
        elif outer.type.endswith("comprehension") or outer.type == "generator_expression":
            loops += (clause for clause in items(outer) if clause.type == "for_in_clause")
    variables = (name for loop in loops for name in module.nodes("identifier", within=left_of(loop)))
    return any(module[name] in read for name in variables)


def is_removable(element: Value) -> bool:
    """Whether it is one of a list, and no one counts on its place there."""
    parent = element.node.parent
    if parent and parent.type in ("list", "tuple"):
        is_indexed = parent.parent is not None and parent.parent.type == "subscript"
        return not _fills_template(parent) and not is_indexed
    return _statement_that_adds(element.source.module, element.node) is not None


def _fills_template(container: Node) -> bool:
    return container.prev_sibling is not None and container.prev_sibling.type == "%"


def _statement_that_adds(module: Module, node: Node) -> Node | None:
    owner = node.parent
    if owner and owner.type == "argument_list":
        call = owner.parent
        method = module.field(callee_of(call), "attribute") if call else ""
        owner = call if method in ("append", "extend", "insert") else None
    elif owner and owner.type != "augmented_assignment":
        return None
    return owner.parent if owner and owner.parent and owner.parent.type == "expression_statement" else None


def is_counted_on(element: Value) -> bool:
    """Whether the script looks for entries of this element's list, by their place or their text."""
    source, parent = element.source, element.node.parent
    listed = element.at(parent) if parent and parent.type in ("list", "tuple") else element
    searched = source.module.remember("searched lists", lambda: _searched(source.module))
    return source.module[flow.target(listed)] in searched or _is_sought(element)


def _is_sought(element: Value) -> bool:
    """Whether the script looks for an element by its text, in whichever list it has come to be."""
    module = element.source.module
    sought = module.remember(("sought", element.source), lambda: _sought(element.source))
    return module.string_value(element.node) in sought


def _sought(source: Source) -> set[str]:
    module, found = source.module, set()
    for call in module.nodes("call"):
        if module.field(call, "function").endswith((".remove", ".index")):
            for argument in module.arguments(call)[0]:
                found.update(flow.strings(Value(source, argument)))
    return found


def _searched(module: Module) -> set[str]:
    found = set()
    for node in module.nodes("subscript", "attribute"):
        index = module.field(node, "subscript")
        if module.field(node, "attribute") in _BY_POSITION or re.fullmatch(r"[-:]*\d[-:\d]*", index):
            found.add(module[owner_of(node)])
    return found
