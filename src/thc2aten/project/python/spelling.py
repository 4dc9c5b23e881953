"""How to write a library's name at a place in a user's module."""

import sys
from itertools import takewhile

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.project.project import Source
from thc2aten.project.python import exports, meanings
from thc2aten.project.python.exports import Offer
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, is_docstring


def spell(source: Source, target: str, at: Node) -> tuple[str, list[Edit]] | None:
    """How to write `package.module:member` here, and the import that it needs. None if it is hidden."""
    module = source.module
    package, _, member = target.partition(":")
    root = package.partition(".")[0]
    if package == "builtins" and member and meanings.is_builtin(source, member, at):
        return member, []
    for bound, path, statement in module.imports():
        loads = (loaded for _, loaded, _ in edits.imported(module, statement))
        if path == package or (path == bound == root and package in loads):
            if meanings.of_name(source, bound, at) == path and _serves(module, statement, bound, path, at):
                return ".".join(filter(None, (bound + package.removeprefix(path), member))), []
    if any(exports.by_star(source, each, root) >= Offer.MAYBE for _, each in names.stars(module)):
        if meanings.of_name(source, root, at) != root:
            return None
        # An import at the head would load the library before the module that hands it on has prepared for it.
        if package == root and root not in sys.stdlib_module_names and names.is_free(module, root, at):
            return target.replace(":", "."), []
    imports = [statement for bound, path, statement in module.imports() if bound == path == root]
    seen = names.in_scope(module, root, at)
    if any(binder not in imports for binder in seen):
        return None
    # An import in the function makes the name local, and hides one that is added above.
    local = [binder for binder in seen if names.scope_of(binder) != module.root]
    if local and not any(_serves(module, binder, root, root, at) for binder in local):
        return None
    if root not in sys.stdlib_module_names and (late := _late_import(module, root, at)):
        return target.replace(":", "."), [edits.insert_before(module, late, f"import {package}")]
    return target.replace(":", "."), module.add_import(package, at)


def _serves(module: Module, statement: Node, bound: str, path: str, at: Node) -> bool:
    """Whether code at `at` may lean on an import. One of the standard library must surely have run.

    Another library may be optional, so a further import of it is no safer than the one that is there.
    """
    if path.partition(".")[0] in sys.stdlib_module_names:
        return statement.parent in set(ancestors(at)) and statement.end_byte <= at.start_byte
    return statement in names.bindings(module, at, bound)


def _late_import(module: Module, library: str, at: Node) -> Node | None:
    """The import by which `at` has a library that the head of the file does not load.

    It may be optional, or wait for the environment or `sys.path` to be set.
    """

    def is_head(statement: Node) -> bool:
        return "import" in statement.type or is_docstring(statement)

    imports = [statement for _, path, statement in module.imports() if path.partition(".")[0] == library]
    if not set(takewhile(is_head, module.statements)).isdisjoint(imports):
        return None
    first = next(module.nodes("identifier", within=at), None)
    reaching = names.bindings(module, first) if first else []
    if len(reaching) == 1 and reaching[0] in imports and names.scope_of(reaching[0]) in ancestors(at):
        return reaching[0]
    return None
