"""`async=`, which torch has called `non_blocking=` since `async` became a keyword."""

import re

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.python import code_search
from thc2aten.project import Source
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, part

_NAME = re.compile(r"\basync\b(?!\s+(?:def|for|with)\b)")
_STAND_IN = "aSyNc"  # of the same length, for the grammar stumbles over the keyword too
_NEW = "non_blocking"
_METHODS = ("cuda", "to", "type", "copy_")


def is_used_in(line: str) -> bool:
    return bool(_NAME.search(line))


def readable(module: Module) -> Module:
    return Module(_NAME.sub(_STAND_IN, module.text)) if _NAME.search(module.text) else module


def renames(source: Source) -> list[Edit]:
    """The keyword of torch's methods, and the parameters that are nothing but that keyword's value."""
    module = readable(source.module)
    keywords, found, functions = [], [], []
    for name in module.identifiers(_STAND_IN):
        if name.parent and name.parent.type == "keyword_argument" and part(name.parent, "name") == name:
            keywords.append(name)
    meant = {keyword for keyword in keywords if _is_torch_method(source, module, _callee(keyword))}
    for function in names.binders(module, _STAND_IN):
        mentions = list(edits.references(module, _STAND_IN, function))
        if _only_forwards(module, function, mentions, meant):
            found += mentions
            functions.append(function)
    for keyword in keywords:
        callee = _callee(keyword)
        binders = names.bindings(module, callee) if callee.type == "identifier" else []
        if keyword in meant or (binders and all(binder in functions for binder in binders)):
            found.append(keyword)
    return [edits.replace(name, _NEW) for name in set(found)]


def _callee(keyword: Node) -> Node:
    arguments = keyword.parent.parent if keyword.parent else None
    return arguments.prev_sibling if arguments and arguments.prev_sibling else keyword


def _is_torch_method(source: Source, module: Module, callee: Node) -> bool:
    method = module.field(callee, "attribute")
    if method not in _METHODS:
        return False
    # A method of the project's own may look the keyword up by its old name.
    quoting = [file for file in source.project.containing("async") if code_search.quotes(file, "async")]
    return not any(code_search.defines(file, method) for file in quoting)


def _only_forwards(module: Module, function: Node, mentions: list[Node], meant: set[Node]) -> bool:
    parameters = function.child_by_field_name("parameters")
    if not parameters or not any(edits.references(module, _STAND_IN, parameters)):
        return False
    if any(edits.references(module, _NEW, function)):
        return False
    if module.field(function, "name") in _METHODS:
        return True
    reads = [name for name in mentions if name.start_byte > parameters.end_byte]
    return bool(reads) and all(
        name.parent and name.parent.child_by_field_name("name") in meant for name in reads
    )
