"""The tree-sitter grammars of Make and the shell, each loaded when it is first needed."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from thc2aten.syntax.build.limits import MAX_NESTING, NotUnderstood, too_deep
from thc2aten.syntax.layout import BOM

_FEW = 16


@cache
def _parser(name: str) -> Parser:
    return Parser(Language(import_module(f"tree_sitter_{name}").language()))


def blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def as_ascii(text: str) -> bytes:
    """Only ASCII has a meaning in these languages, and other bytes need not be UTF-8."""
    return text.replace(BOM, "   ", 1).encode("latin-1").translate(bytes(range(128)) + b"x" * 128)


def parse(name: str, text: str) -> Node:
    root = _parser(name).parse(as_ascii(text)).root_node
    level = [root]
    for _ in range(MAX_NESTING):
        # A node with few descendants cannot be deep, and is not gone into.
        level = [child for node in level for child in node.children if child.descendant_count > _FEW]
    if level:
        raise too_deep(level[0].start_byte)
    if root.has_error:
        while faulty := [child for child in root.children if child.has_error]:
            root = faulty[0]
        raise NotUnderstood(root.start_byte, f"the {name} grammar cannot read this line")
    return root


def outermost(node: Node, *types: str) -> Iterator[Node]:
    if node.type in types:
        yield node
    else:
        for child in node.children:
            yield from outermost(child, *types)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""
