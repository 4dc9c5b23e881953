"""cffi came with torch.utils.ffi. Which modules still need it, and the idle imports of the others."""

from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.script import FfiScript
from thc2aten.fixers.python import code_search
from thc2aten.project import Project, Source
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python.edits import references, statement_of
from thc2aten.syntax.python.tree import left_of


def needs_cffi(project: Project, folder: Path) -> bool:
    return any(not _idle_statements(source) for source in _importers(project, folder))


def removals(script: FfiScript) -> Iterator[Edit]:
    """Takes the idle imports of cffi out of the wrappers below a script."""
    for source in _importers(script.source.project, script.folder):
        if source.path != script.path and not source.project.finder.reason_to_leave(source.path):
            edits = source.module.remove_statements(_idle_statements(source))
            yield from (edit._replace(path=source.path) for edit in edits)


def _importers(project: Project, folder: Path) -> Iterator[Source]:
    for source in project.containing("cffi"):
        if source.path.is_relative_to(folder) and any(map(_is_of_cffi, imports.paths(source))):
            yield source


def _is_of_cffi(path: str) -> bool:
    return path.partition(".")[0] == "cffi"


def _idle_statements(source: Source) -> list[Node]:
    """`from cffi import FFI` and `ffi = FFI()`, if that is all, and nothing reads either name."""
    module = source.module
    found = [(bound, statement) for bound, path, statement in module.imports() if _is_of_cffi(path)]
    (name, statement), *others = found
    if others or name == "*" or len(statement.children_by_field_name("name")) > 1:
        return []
    statements, bound = [statement], [name]
    for use in references(module, name):
        own = statement_of(use)
        statements.append(own)
        assignment = next(iter(own.children), own)
        value = assignment.child_by_field_name("right") if assignment.type == "assignment" else None
        if not value or not module[value].endswith("()") or meanings.callee(source, value) != "cffi.FFI":
            return []
        bound.append(module[left_of(assignment)])
        if list(references(module, bound[-1])) != [left_of(assignment)]:
            return []
    if any(each.parent != module.root for each in statements):
        return []
    holders = (source, *imports.star_importers(source))
    if any(code_search.quotes(holder, name) for holder in holders for name in bound):  # as `__all__` does
        return []
    readers = (other for holder in holders for other in imports.importers(holder))
    return [] if any(meanings.names_any(other, *bound) for other in readers) else statements
