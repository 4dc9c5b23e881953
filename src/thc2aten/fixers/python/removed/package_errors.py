"""The errors of pkg_resources. What raises one and what catches it go over to importlib together."""

from tree_sitter import Node

from thc2aten.fixers.python.removed import call_rows
from thc2aten.project import Source
from thc2aten.project.guards import python as guards
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module

_NOT_FOUND, _ITS_BASE = "DistributionNotFound", "ResolutionError"
_MEMBERS = frozenset({"req", "requirers", "requirers_str", "report"})


def come_from_importlib(source: Source) -> bool:
    """Where an older setuptools still has pkg_resources, a call of it in any file throws the old error."""
    return bool(_callees(source, "importlib.metadata.")) and not _callees(source, "pkg_resources.")


def are_still_caught(source: Source) -> bool:
    """Whether a handler of the old errors stays, here or in a file that awaits them from another."""
    module = source.module
    if any(module.identifiers(_ITS_BASE)):
        return True
    if any(module.identifiers(_NOT_FOUND)) and any(_stays(source, call) for call in module.nodes("call")):
        return True
    project = source.project.original

    def look() -> bool:
        catchers = (s for error in (_NOT_FOUND, _ITS_BASE) for s in project.containing(error))
        return any(_only_catches(catcher) or _reads_members(catcher.module) for catcher in catchers)

    return project.remember("errors of pkg_resources are awaited", look)


def _stays(source: Source, call: Node) -> bool:
    """Whether this is a call of pkg_resources that no default fix takes away."""
    module = source.module
    callee = meanings.callee(source, call)
    if callee != "pkg_resources.get_distribution":
        return callee.startswith("pkg_resources.") and callee != "pkg_resources.parse_version"
    positional, _ = module.arguments(call)
    is_version = module.field(edits.attribute_of(call) or call, "attribute") == "version"
    if not is_version or len(positional) != 1 or guards.may_be_guarded(source, call):
        return True
    return not call_rows.is_plain_name(module, positional[0])


def _only_catches(source: Source) -> bool:
    module = source.module
    mentions = (n for h in module.nodes("except_clause") for n in module.nodes("identifier", within=h))
    if not any(module[name] in (_NOT_FOUND, _ITS_BASE) for name in mentions):
        return False
    return not _callees(source, "pkg_resources.") and not _callees(source, "importlib.metadata.")


def _reads_members(module: Module) -> bool:
    """Whether the code asks an error for what only that of pkg_resources has."""
    for handler in module.nodes("except_clause"):
        if any(module.identifiers(_NOT_FOUND, handler)):
            members = (module.field(node, "attribute") for node in module.nodes("attribute", within=handler))
            if not _MEMBERS.isdisjoint(members):
                return True
    return False


def _callees(source: Source, prefix: str) -> set[str]:
    callees = (meanings.callee(source, call) for call in source.module.nodes("call"))
    return {callee for callee in callees if callee.startswith(prefix)}
