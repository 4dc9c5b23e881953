"""The toolkit's static libraries in `extra_objects`. They no longer load, and torch has its own."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.script import FfiScript
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python.tree import ancestors, items

_ARCHIVE = re.compile(r"(?i).*(?:cuda.*lib(?:64)?\W+\*\.a|libcu(?:libos|\w+_static|dadevrt)\.a)\W*")


def terms(script: FfiScript) -> list[Node]:
    """Each string that names such libraries, with any `glob`, `join` or comprehension around it."""
    found = []
    for node, text in script.strings("extra_objects"):
        while node.parent and (outer := _built_from(script, node)):
            node = outer
        if text.endswith(".a") and _ARCHIVE.fullmatch(script.module[node]):
            found.append(node)
    return found


def _built_from(script: FfiScript, node: Node) -> Node | None:
    parent, call = [*ancestors(node), node, node][:2]
    if parent.type == "argument_list" and script.module.field(call, "function").endswith(("glob", "join")):
        return call
    if parent.type == "for_in_clause":
        return call
    return parent if parent.type == "binary_operator" and node.type == "string" else None


def _is_added(script: FfiScript, arguments: Node) -> bool:
    return script.module.field(arguments.parent or arguments, "function").endswith((".append", ".extend"))


def removals(script: FfiScript) -> Iterator[Edit]:
    module, doomed = script.module, terms(script)
    yield from python_edits.remove_from_lists(
        module, [n for n in doomed if n.parent and n.parent.type == "list"]
    )
    for node in doomed:
        parent = node.parent
        if not parent or parent.type == "list":
            continue
        if parent.type == "binary_operator":
            yield python_edits.replace(parent, next(module[part] for part in items(parent) if part != node))
        elif parent.type == "augmented_assignment" or _is_added(script, parent):
            yield module.remove_statement(python_edits.statement_of(node))
        else:
            yield python_edits.replace(node, "[]")
    uses = list(python_edits.references(module, "glob"))
    if uses and all(any(node in doomed for node in ancestors(use)) for use in uses):
        yield from (
            module.remove_statement(s) for _, _, s in module.imports() if module[s].endswith("import glob")
        )
