"""The import that an edit of a build script needs."""

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module, ancestors


def import_of_os(module: Module, at: Node) -> list[Edit] | None:
    """What makes `os` the module there. None if the script gives that name to something else."""
    imports = [statement for bound, path, statement in module.imports() if bound == path == "os"]
    around = set(ancestors(at))
    for scope, binders in names.binders(module, "os").items():
        if scope not in around:
            continue
        if any(binder not in imports for binder in binders):
            return None
        if scope != module.root and binders[0].start_byte > at.start_byte:  # a local that is not yet bound
            return None
    return module.add_import("os", at)
