"""Where a removed name may work after all: the code expects the failure, or has the name itself."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.fixers.python import code_search
from thc2aten.fixers.python.removed.name_rows import by_last_word, lookup, table
from thc2aten.project import Project, Source
from thc2aten.project.guards import python as guards
from thc2aten.project.known import torch_names
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items, left_of

_NEVER_OWN = ("torch", "numpy", "collections", "builtins", "itertools", "sys", "time")


def suspects(source: Source) -> Iterator[str]:
    """The last words of the removed names that the file's words could spell. This parses nothing."""
    text, words = source.text, source.words
    for word in words & by_last_word().keys():
        for name in by_last_word()[word]:
            owner = name.rpartition(".")[0]
            signs = (
                (f".{word}", f"from {owner} ") if owner else (f"import {word}", f"from {word}", f", {word}")
            )
            if owner == "builtins":
                # Most are also English words, methods or keywords, and are in nearly every file.
                is_spelled = bool(re.search(rf"{word}(?<![\w.]{word})(?= *[(),:\]}}#\r\n]|\Z)", text))
            else:
                is_spelled = words.issuperset(name.split(".")) and any(sign in text for sign in signs)
            if is_spelled:
                yield word
                break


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
    if not lookup(meanings.of(source, root)):
        return False
    return any(is_expected(source, binder) for binder in names.bindings(module, root))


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
    may_assign = re.compile(rf"\.{word}\b[\w ,.]*=(?!=)")  # spares most files a parse
    for source in project.containing(f".{word}"):
        if not source.may_match(may_assign):
            continue
        module = source.module
        for assignment in module.nodes("assignment"):
            left = left_of(assignment)
            for target in (left, *_unpacked(left)):
                if target.type == "attribute" and meanings.of(source, target) == dotted:
                    value = names.assigned(module, assignment, module[target])
                    if not successor or meanings.of(source, value) != successor:
                        return source
    return next((source for source in project.containing("setattr") if _may_set(source, dotted)), None)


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


def is_starred_in(source: Source, name: str) -> bool:
    """Whether a star import brings this name, from torch or through any of the project's modules."""
    modules = [other.module for other in _starred(source)]
    packages = (package for module in (source.module, *modules) for package in _star_imports(module))
    is_of_library = any(torch_names.has(f"{package}.{name}") for package in packages)
    return is_of_library or any(module.root in names.binders(module, name) for module in modules)


def doubted_if_hiding(source: Source, site: Site) -> Site:
    """An import or a helper that a fix adds may clash with something else that a star import brings."""
    for other in _starred(source):
        module = other.module
        for added in (Module(edit.text) for edit in site.edits if edit.start == edit.end):
            taken = {bound for bound, path, _ in added.imports() if not _is_same_import(module, bound, path)}
            for function in (node for node in items(added.root) if node.type == "function_definition"):
                if added[function] not in module.text:
                    taken.add(added.field(function, "name"))
            for name in sorted(taken):
                if not name.startswith("_") and module.root in names.binders(module, name):
                    message = f"{site.message}; the fix needs the name {name}, which {other.path.name} has"
                    return site._replace(message=message, safe=False)
    return site


def _is_same_import(module: Module, name: str, path: str) -> bool:
    return any((bound, imported) == (name, path) for bound, imported, _ in module.imports())


def _star_imports(module: Module) -> Iterator[str]:
    return (
        module.field(statement, "module_name") for bound, _, statement in module.imports() if bound == "*"
    )


def _starred(source: Source) -> list[Source]:
    """The project's modules whose names reach this one by star imports."""
    reached = [source]
    for importer in reached:
        for package in _star_imports(importer.module):
            other = imports.find_module(importer, package)
            if other and all(other.path != each.path for each in reached):
                reached.append(other)
    return reached[1:]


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
