"""Where a removed name may work after all: the code expects the failure, or has the name itself."""

import re
import sys

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.fixers.python import code_search
from thc2aten.fixers.python.removed.name_rows import lookup, table
from thc2aten.project import Project, Source
from thc2aten.project.guards import python as guards
from thc2aten.project.known import torch_names
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.outline import Outline
from thc2aten.syntax.python.tree import Module, ancestors, enclosing, items, left_of

_BEFORE_EQUALS = re.compile(r"\.(?<!\bself\.)(\w+)(?= *=(?!=)| *,(?:[\w ,.]{0,80}=|[\w ,.]{80}))")
_NEVER_OWN = ("torch", "numpy", "collections", "builtins", "itertools", "sys", "time")


def is_expected(source: Source, node: Node) -> bool:
    """Whether the code already copes with this name's removal."""

    module = source.module

    def fails(handler: Node) -> bool:
        statements = module.nodes(*edits.IMPORTS, within=handler)
        return any(lookup(path) for s in statements for _, path, _ in edits.imported(module, s))

    return guards.is_guarded(source, node, fails)


def has_optional_import(source: Source, node: Node) -> bool:
    """Whether a name is reached through a removed module, whose import the code expects to fail."""
    module = source.module
    root = next(module.nodes("identifier", within=node))
    dotted = meanings.of(source, root)
    if not lookup(dotted):
        return False
    if any(is_expected(source, binder) for binder in names.bindings(module, root)):
        return True
    lenders = (origin.source for origin in meanings.origins(source, root) if origin.path == dotted)
    return any(_is_optional_global(lender, dotted) for lender in lenders if lender.path != source.path)


def _is_optional_global(lender: Source, dotted: str) -> bool:
    """Whether a module expects to fail wherever it takes a removed name for its globals."""
    places = [statement for _, path, statement in lender.module.imports() if path == dotted]
    places = places or meanings.uses(lender, dotted)
    at_top = [place for place in places if names.scope_of(place) == lender.module.root]
    return bool(at_top) and all(is_expected(lender, place) for place in at_top)


def is_supplied(module: Module, node: Node) -> bool:
    """Whether the module itself gives this name a value, as `np.float = float` does."""

    def targets() -> set[str]:
        lefts = (assignment.child_by_field_name("left") for assignment in module.with_tokens("="))
        return {module[part] for left in lefts if left for part in (left, *_unpacked(left))}

    return node.type == "attribute" and module[node] in module.remember("assignment targets", targets)


def doubted_if_supplied(source: Source, dotted: str, site: Site) -> Site:
    """A name that some file gives a value may work today, and mean something else than it did."""
    supplier = supplier_of(source.project, dotted)
    if not supplier:
        return site
    message = f"{site.message}, unless this is the one that {supplier.path.name} supplies"
    return site._replace(message=message, safe=False, severity="warning")


def supplier_of(project: Project, dotted: str) -> Source | None:
    """A file that assigns anything but its successor to the name."""
    return project.remember(("supplier", dotted), lambda: _supplier(project, dotted))


def _supplier(project: Project, dotted: str) -> Source | None:
    word, row = dotted.rpartition(".")[2], table().get(dotted)
    successor = row.successor.replace(":", ".") if row else ""
    for source in _assigners(project).get(word, ()):
        if not _may_assign(source, word):
            continue
        module = source.module
        for target in code_search.named(module, word):
            assignment = enclosing(target, "assignment")
            if not assignment or target not in (left_of(assignment), *_unpacked(left_of(assignment))):
                continue
            if target.type == "attribute" and meanings.of(source, target) == dotted:
                value = names.assigned(module, assignment, module[target])
                if not successor or meanings.of(source, value) != successor:
                    return source
    return next((source for source in project.containing("setattr") if _may_set(source, dotted)), None)


def _assigners(project: Project) -> dict[str, list[Source]]:
    """A gate: the files in which each attribute stands before a `=`, which may also be a keyword's."""

    def find() -> dict[str, list[Source]]:
        found: dict[str, list[Source]] = {}
        for source in project.containing("="):
            for member in set(_BEFORE_EQUALS.findall(source.text)):
                found.setdefault(member, []).append(source)
        return found

    return project.remember("assigners of attributes", find)


def _may_assign(source: Source, member: str) -> bool:
    """A gate: whether a file may assign to an attribute of this name, alone or in a tuple."""
    in_tuple = rf"(?:^|[;:\r])[\w \t,.]*\.{member}\b[\w ,.]*="
    return source.may_match(re.compile(rf"(?m)\.{member} *=|{in_tuple}"))


def _may_set(source: Source, dotted: str) -> bool:
    """Whether a file quotes the name and calls `setattr` on its owner, as a loop over old names does."""
    owner, _, word = dotted.rpartition(".")
    if not owner or not code_search.quotes(source, word):
        return False
    targets = (
        first
        for call in code_search.calls_named(source, "setattr")
        for first in source.module.arguments(call)[0][:1]
    )
    return any(meanings.of(source, target) == owner for target in targets)


def _unpacked(target: Node) -> list[Node]:
    return items(target) if target.type in ("pattern_list", "tuple_pattern", "list_pattern") else []


def is_borrowed(source: Source, use: Node, dotted: str) -> bool:
    """Whether a use has the library of this name only through another module.

    An import in another function does not count: a helper that an earlier fix added has one.
    """
    library, scopes = dotted.partition(".")[0], set(ancestors(use))
    return library != "builtins" and not any(
        path.partition(".")[0] == library and names.scope_of(statement) in scopes
        for _, path, statement in source.module.imports()
    )


def doubted_if_borrowed(source: Source, use: Node, dotted: str, site: Site) -> Site:
    """The module that hands a library on may do without it, or prepare for its import."""
    library = dotted.partition(".")[0]
    if library in sys.stdlib_module_names or not is_borrowed(source, use, dotted):
        return site
    for added in (Outline(edit.text) for edit in site.edits if edit.start == edit.end):
        if any(each.path.partition(".")[0] == library for each in added.imports_at_once):
            message = f"{site.message}; the fix imports {library}, which this file has from another"
            return site._replace(message=message, safe=False)
    return site


def held_if_lent(source: Source, use: Node, dotted: str, site: Site) -> Site:
    """Another module's import of a removed name stays for this use, and the fix would leave it behind."""
    origins = [origin for origin in meanings.origins(source, use) if origin.path == dotted]
    if any(origin.source.path == source.path for origin in origins):
        return site
    for lender in (origin.source for origin in origins):
        for path in imports.paths(lender):
            row = lookup(path) if f"{dotted}.".startswith(f"{path}.") else None
            if row and (not row.is_replaceable or row.keywords is not None):
                return site.without_fix(f"{site.message}; this file has it from {lender.path.name}")
    return site


def is_starred_in(source: Source, name: str) -> bool:
    """Whether a star import brings this name, from torch or through any of the project's modules."""
    starred = _starred(source)
    packages = (package for each in (source, *starred) for package in imports.star_packages(each))
    if any(torch_names.has(f"{package}.{name}") for package in packages):
        return True
    return any(other.may_name(name) and names.at_top(other.module, name) for other in starred)


def doubted_if_hiding(source: Source, site: Site) -> Site:
    """An import or a helper that a fix adds may clash with a name on the other side of a star import."""
    for added in (Module(edit.text) for edit in site.edits if edit.start == edit.end):
        if not any(added.nodes("function_definition", *edits.IMPORTS)):
            continue
        clashes = [(other, name) for other in _starred(source) for name in _clashing(added, other)]
        for other in imports.star_importers(source):
            clashes += [(other, name) for name in _clashing(added, other) if _precedes_star(other, name)]
        if clashes:
            other, name = clashes[0]
            message = f"{site.message}; the fix needs the name {name}, which {other.path.name} has"
            return site._replace(message=message, safe=False)
    return site


def _clashing(added: Module, other: Source) -> list[str]:
    """The public names that some added code binds, and another module has for something else."""
    module = other.module
    taken = {bound for bound, path, _ in added.imports() if not _is_same_import(module, bound, path)}
    for function in (node for node in items(added.root) if node.type == "function_definition"):
        helper = added.field(function, "name")
        if any(module[binder] != added[function] for binder in names.at_top(module, helper)):
            taken.add(helper)
    return [name for name in sorted(taken) if not name.startswith("_") and names.at_top(module, name)]


def _precedes_star(source: Source, name: str) -> bool:
    """Whether a star import may replace a global."""
    last_binder = names.at_top(source.module, name)[-1]
    return any(star.start_byte > last_binder.start_byte for star, _ in names.stars(source.module))


def _is_same_import(module: Module, name: str, path: str) -> bool:
    return any((bound, imported) == (name, path) for bound, imported, _ in module.imports())


def _starred(source: Source) -> list[Source]:
    return [other for path, other in imports.starred(source).items() if path != source.path]


def is_own(source: Source, dotted: str) -> bool:
    """Whether this names a module of the project's, as many have a `parser` or an `exceptions`."""
    root, project = dotted.partition(".")[0], source.project
    if root in _NEVER_OWN:
        return False
    if not lookup(root):  # the library's is still there, and only a script's neighbour comes before it
        folders = [folder for folder in source.path.parents if not project.holds(folder / "__init__.py")]
        places = [folder / name for folder in folders for name in (f"{root}.py", f"{root}/__init__.py")]
        return any(place != source.path and project.holds(place) for place in places)

    def own() -> set[str]:
        paths = (path.relative_to(project.root).with_suffix("") for path in project.files("python"))
        return {part for path in paths for part in path.parts}

    return root in project.remember("own modules", own)
