"""`import sibling` inside a package, which only Python 2 resolved."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.python2 import conversion
from thc2aten.fixers.python.python2.difference import Difference, has_future
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.age.dating import INSTANCES_GONE
from thc2aten.project.age.written_for import is_older
from thc2aten.project.guards import attempts
from thc2aten.project.operator.siblings import Package
from thc2aten.project.python import imports
from thc2aten.syntax.python import edits, names, validity
from thc2aten.syntax.python.outline import Import
from thc2aten.syntax.python.tree import Module, enclosing


@on_file("import", language="python")
def implicit_relative_import(source: Source, settings: Settings) -> Iterator[Site]:
    package = Package.of(source)
    if not package:
        return
    if not any(package.is_only_here(each.module.partition(".")[0]) for each in imports.of(source)):
        return
    if has_future(source.module, "absolute_import"):
        return
    sites = [site for s in source.module.nodes(*edits.IMPORTS) for site in _sites(source, package, s)]
    if not sites or source.path.stem not in package.members:
        return
    if source.path.stem in package.loose:
        notice = "the file can then no longer be run as a script or imported by its bare name"
        sites = [site._replace(safe=False, notice=notice, severity="warning") for site in sites]
    elif not all(site.has_fix and site.safe for site in sites):
        sites = [site._replace(safe=False) for site in sites]
    sites = [conversion.where_needed(source, site) for site in sites]
    doubts = _in_siblings(source, package, sites)
    yield from throwing(source, settings, conversion.whole(source, settings, sites, doubts))


def _in_siblings(source: Source, package: Package, sites: list[Site]) -> Iterator[Difference]:
    """The fix lets the imported module run too."""
    heads = ((s, each.module.partition(".")[0]) for s, each in imports.with_statements(source))
    for statement, head in dict.fromkeys(heads):
        is_mended = any(statement.start_byte <= site.offset < statement.end_byte for site in sites)
        if is_mended and (sibling := package.module(head)):
            yield from conversion.in_module(sibling, statement.start_byte)


def _sites(source: Source, package: Package, statement: Node) -> Iterator[Site]:
    module = source.module
    if attempts.is_in_try(statement):
        return
    imported = list(edits.imported(module, statement))
    if origin := statement.child_by_field_name("module_name"):
        wanted = [path.split(".")[1] for _, path, _ in imported]
        found = [(origin, module[origin])] if _is_sibling(package, module[origin], wanted) else []
        fix = [Edit(origin.start_byte, origin.start_byte, ".")]
    else:
        siblings = [
            (node, path, bound)
            for node, path, bound in imported
            if _is_sibling(package, path, _members_used(module, statement, path, bound))
        ]
        found = [(node, path) for node, path, _ in siblings]
        lines = [_relative(package, path, bound) for _, path, bound in siblings]
        gone = [node for node, _ in found]
        fix = edits.rewrite_import(module, statement, gone, lines) if lines and all(lines) else []
    if not found:
        return
    listed = " and ".join(path for _, path in found)
    site = Site(found[0][0].start_byte, fix, f"only Python 2 looked for {listed} in this package")
    if not enclosing(statement, "if_statement"):
        notice = _doubt(source, package, [path for _, path in found])
        yield site._replace(safe=False, notice=notice, severity="warning") if notice else site
    elif not any(path.startswith(f".{found[0][1]}") for _, path, _ in module.imports()):
        yield site._replace(safe=False, severity="warning")


def _doubt(source: Source, package: Package, paths: list[str]) -> str:
    """Why an import may work as it stands. Empty if nothing says so."""
    heads = [path.partition(".")[0] for path in paths]
    if not package.imported_bare.isdisjoint(heads):
        return "it may also be imported by its bare name, and there would then be two copies"
    # No library is likely to share the name of an extension that is built here.
    is_distinct = not any(map(package.module, heads))
    may_be_python_2 = not validity.needs_python_3(source.module) and (
        is_distinct or is_older(source, INSTANCES_GONE)
    )
    if not may_be_python_2 or any(map(package.is_installed, heads)):
        return "an installed library of that name may be meant"
    return ""


def _members_used(module: Module, statement: Node, path: str, bound: str) -> list[str]:
    if "." in path:
        return [path.split(".")[1]]
    members = map(edits.attribute_of, names.uses(module, statement, bound))
    return [module.field(member, "attribute") for member in members if member]


def _is_sibling(package: Package, path: str, members: list[str]) -> bool:
    """An installed library may have the same name, so the sibling must have all that is taken from it."""
    name = path.partition(".")[0]
    if not package.is_only_here(name):
        return False
    sibling = package.module(name)
    if not sibling:
        return True
    module = sibling.module
    if names.stars(module):
        return not members or any(names.at_top(module, member) for member in members)
    inner = Package(package.project, sibling.path.parent).names if sibling.path.stem == "__init__" else set()
    return all(member in inner or names.at_top(module, member) for member in members)


def _relative(package: Package, path: str, bound: str) -> str:
    """The statement that binds the same module. Empty if no one statement does."""
    parent, _, name = path.rpartition(".")
    if parent and bound == path.partition(".")[0]:
        return ""
    # `from . import name` prefers whatever the package itself calls by that name.
    owner = package.module(parent.replace(".", "/"))
    if owner and _may_rebind(owner, name):
        return ""
    return f"from .{parent} import {name}" + ("" if bound == name else f" as {bound}")


def _may_rebind(owner: Source, name: str) -> bool:
    """Whether a module, or one that it imports all of, may give the name to anything but the sibling."""
    reached, seen = [owner], {owner.path}
    for source in reached:
        plain = [each for each in imports.of(source) if each.bound == name and _is_plain(each)]
        if source.may_name(name) and len(names.at_top(source.module, name)) > len(plain):
            return True
        for star in (each for each in imports.of(source) if each.is_star):
            other = imports.find_module(source, star.module)
            if not other:
                return True
            if other.path not in seen:
                seen.add(other.path)
                reached.append(other)
    return False


def _is_plain(imported: Import) -> bool:
    """Whether it is `import name` or `from . import name`."""
    if imported.member:
        return imported.module == "." and imported.bound == imported.member
    return not imported.alias or imported.alias == imported.module
