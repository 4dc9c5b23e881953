"""Python code of ours, fitted to a user's module: spelled as that imports, and hidden by nothing."""

import builtins
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.core.changes import Revision
from thc2aten.core.model import Edit
from thc2aten.project.project import Source
from thc2aten.project.python import meanings, spelling
from thc2aten.syntax import layout
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, inner_of, items, part

# Importing one of these does not import the modules in it.
_BARE_PACKAGES = ("importlib",)
_INDENT = "    "


class Fitted(NamedTuple):
    text: str
    imports: list[Edit]


@cache
def _parsed(code: str) -> Module:
    return Module(code)


def free_names(code: str) -> Iterator[tuple[Node, str]]:
    """The names that a snippet reads and does not bind, in the order in which they are written."""
    snippet = _parsed(code)
    for node in snippet.nodes("identifier"):
        name = snippet[node]
        if edits.is_reference(node) and names.is_read(node) and not names.bindings(snippet, node):
            yield node, name


def _package(code: str, node: Node, name: str) -> tuple[Node, str]:
    """The module that has to be imported for a free name, and the node that names it."""
    longer = edits.attribute_of(node)
    if longer and name in _BARE_PACKAGES:
        return longer, _parsed(code)[longer]
    return node, name


def expression(source: Source, code: str, at: Node, arguments: Mapping[str, Node]) -> Fitted | None:
    """`code` as it is to be written at a node. Its free names are arguments, builtins or packages."""
    quotes = {quote for quote in "\"'" if quote in code}
    if len(quotes) > len(edits.free_quotes(at)):
        return None
    changes: list[Edit] = []
    imports: list[Edit] = []
    for node, name in free_names(code):
        if name in arguments:
            changes.append(edits.replace(node, _as_argument(source.module, arguments[name], node)))
        elif hasattr(builtins, name):
            if not meanings.is_builtin(source, name, at):
                return None
        else:
            node, package = _package(code, node, name)
            spelled = spelling.spell(source, package, at)
            if not spelled:
                return None
            changes.append(edits.replace(node, spelled[0]))
            imports += spelled[1]
    return Fitted(Revision(code).edited(changes).text, imports)


def _as_argument(module: Module, argument: Node, place: Node) -> str:
    if place.parent and place.parent.type in ("argument_list", "keyword_argument"):
        return module[argument]
    # It may have leaned on the parentheses of its call to run over several lines.
    if argument.start_point.row != argument.end_point.row:
        return f"({module[argument]})"
    return edits.atom(module, argument)


def define(source: Source, code: str, first_use: Node, use: Node) -> list[Edit] | None:
    """Puts a function with a docstring above its first use, unless it is there. None if it cannot stand."""
    module, snippet = source.module, _parsed(code)
    function = snippet.statements[0]
    name = snippet.field(function, "name")
    if not names.is_free(module, name, use):
        known = [_docstring(module, binder) for binder in names.bindings(module, use, name)]
        return [] if known == [_docstring(snippet, function)] else None
    statement = next(outer for outer in (first_use, *ancestors(first_use)) if outer.parent == module.root)
    if statement.start_point.column:
        return None
    fitted = _function(source, code, statement)
    if not fitted:
        return None
    text = fitted.text.replace(_INDENT, _indent(module)) + "\n\n\n"
    start = _with_comments(statement).start_byte
    if above := module.text[:start].replace("\r", ""):
        blank_lines = len(above) - len(above.rstrip("\n")) - 1
        text = "\n" * (2 - blank_lines) + text
    return [*fitted.imports, Edit(start, start, text.replace("\n", layout.newline(module.text)))]


def _docstring(module: Module, function: Node) -> str:
    body = items(function.child_by_field_name("body"))
    return module[body[0]] if body else ""


def _function(source: Source, code: str, statement: Node) -> Fitted | None:
    """It imports for itself a third-party package that the module does not, as that may be optional."""
    changes: list[Edit] = []
    imports: list[Edit] = []
    own_imports = set()
    for node, name in free_names(code):
        if hasattr(builtins, name):
            if not meanings.is_builtin(source, name, statement):
                return None
            continue
        node, package = _package(code, node, name)
        spelled = spelling.spell(source, package, statement)
        if not spelled or (spelled[1] and name not in sys.stdlib_module_names):
            own_imports.add(package)
        else:
            changes.append(edits.replace(node, spelled[0]))
            imports += spelled[1]
    if own_imports:
        docstring = inner_of(part(_parsed(code).statements[0], "body"))
        lines = "".join(f"\n{_INDENT}import {package}" for package in sorted(own_imports))
        changes.insert(0, Edit(docstring.end_byte, docstring.end_byte, lines))
    return Fitted(Revision(code).edited(changes).text, imports)


def _indent(module: Module) -> str:
    for block in module.nodes("block"):
        if indentation := layout.indentation(module.text, block.start_byte):
            return indentation
    return _INDENT


def _with_comments(statement: Node) -> Node:
    """The first of the comments right above a statement, unless they head the file."""
    top = statement
    while (above := top.prev_sibling) and above.type == "comment":
        if above.end_point.row + 1 < top.start_point.row or above.start_point.column:
            break
        top = above
    return top if top.prev_sibling else statement
