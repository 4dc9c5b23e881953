"""What a module imports or loads of the operator's path, and whether it can do without it."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.files.text import module_name
from thc2aten.project.operator import operator_path
from thc2aten.project.project import Source
from thc2aten.syntax.python import edits, guards
from thc2aten.syntax.python.tree import Module, ancestors, items

# A test with one of these words is passed on any machine with a GPU, or by any run of a script.
_NO_CHOICE = frozenset({"is_available", "is_cuda", "device_count", "__name__"})


class Need(NamedTuple):
    provider: Path  # a module of the project, or what declares an extension module
    is_binary: bool
    is_optional: bool


def of(source: Source) -> list[Need]:
    return source.project.remember(("needs", source.path), lambda: list(_needs(source)))


def is_imported(source: Source) -> bool:
    """Whether another module of the project imports it."""
    name = module_name(source.path)
    for other in source.project.containing(name):
        for dotted in operator_path.imported_at_all(other.content.imports_only):
            if other is not source and source in operator_path.modules_along(other, dotted):
                return True
    return False


def _needs(source: Source) -> Iterator[Need]:
    module = source.module
    for statement in module.nodes(*edits.IMPORTS):
        is_optional = _is_optional(module, statement) or _is_chosen(module, statement)
        for dotted in operator_path.imported_by(module, statement):
            yield from (Need(path, True, is_optional) for path in operator_path.builders_of(source, dotted))
            for other in filter(operator_path.is_on_path, operator_path.modules_along(source, dotted)):
                yield Need(other.path, False, is_optional)
    for call in operator_path.loads(module):
        yield Need(source.path, True, _is_optional(module, call))


def _is_chosen(module: Module, statement: Node) -> bool:
    """Whether an import is under an `if` that a working run may never pass, such as a choice of backend."""
    for inner, outer in pairwise([statement, *ancestors(statement)]):
        if outer.type in ("if_statement", "elif_clause"):
            for test, _ in guards.conditions(module, inner, outer):
                is_first_use = module.field(test, "operators") == "is" and test.children[-1].type == "none"
                words = (module[name] for name in module.nodes("identifier", within=test))
                if not is_first_use and _NO_CHOICE.isdisjoint(words):
                    return True
    return False


def _is_optional(module: Module, node: Node) -> bool:
    """Whether its failure is caught and not passed on, or it is only for some releases."""
    for block in ancestors(node):
        if block.type == "block" and block.parent and block.parent.type == "try_statement":
            handlers = [part for part in items(block.parent) if part.type == "except_clause"]
            if any(not any(module.nodes("raise_statement", within=handler)) for handler in handlers):
                return True
    return guards.depends_on_version(module, node)
