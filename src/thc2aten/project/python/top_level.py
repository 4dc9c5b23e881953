"""The globals of a module, read without parsing the bodies of its functions and classes."""

import re

from tree_sitter import Node

from thc2aten.project.files.text import Text
from thc2aten.project.project import Source
from thc2aten.project.python import imports
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module

_WORD = re.compile(r"\w+")
_CHOICES = ("conditional_expression", "boolean_operator", "parenthesized_expression")
_FORWARDERS = ("getattr", "partial")


def module(source: Source) -> Module:
    """A module that binds the same globals in the same way. Its offsets and strings are its own."""
    top = imports.outline(source).top
    if top == source.text:
        return source.module
    text = source.project.original.remember(("top level", top), lambda: Text(source.path, top, "python"))
    return source.module if text.module.root.has_error else text.module


def bound_names(source: Source) -> list[str]:
    """The globals that a module imports, assigns or defines."""
    return source.project.original.remember(("globals", source.text), lambda: _bound_names(module(source)))


def _bound_names(top: Module) -> list[str]:
    bound = [name for name, _, _ in top.imports()]
    for assignment in top.with_tokens("="):
        bound += _WORD.findall(top.field(assignment, "left"))
    bound += (top.field(node, "name") for node in top.nodes("function_definition", "class_definition"))
    return [name for name in dict.fromkeys(bound) if name != "*" and names.at_top(top, name)]


def aliases(source: Source) -> dict[str, set[str]]:
    """Each global that an assignment may make another name for something, with the words of its value."""

    def find() -> dict[str, set[str]]:
        return _aliases(module(source)) if "=" in imports.outline(source).top else {}

    return source.project.original.remember(("aliases", source.text), find)


def _aliases(top: Module) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for assignment in top.with_tokens("="):
        if assignment.type != "assignment":
            continue
        for name in _WORD.findall(top.field(assignment, "left")):
            value = names.assigned(top, assignment, name)
            if value and _may_be_a_name(top, value) and assignment in names.at_top(top, name):
                found.setdefault(name, set()).update(_WORD.findall(top[value]))
    return found


def _may_be_a_name(top: Module, value: Node) -> bool:
    if value.type == "call":
        return top.field(value, "function").endswith(_FORWARDERS)
    return value.type in ("identifier", "attribute", *_CHOICES)
