"""What one module of the project offers another: the names that a star import brings, and its aliases."""

import sys
from enum import IntEnum

from tree_sitter import Node

from thc2aten.project.known import torch_names
from thc2aten.project.project import Source
from thc2aten.project.python import imports
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.outline import Import, join
from thc2aten.syntax.python.tree import Module, items


class Offer(IntEnum):
    """Whether a module has a name. Of several sources, the greatest counts."""

    NO = 0
    UNREAD = 1  # through the star import of a library, or in a module that computes its globals
    LISTED = 2  # through the star import of a module of torch's that has it, if perhaps not in `__all__`
    MAYBE = 3  # under a condition, or a computed `__all__`
    SURELY = 4


_OF_LIBRARY = {True: Offer.LISTED, None: Offer.UNREAD, False: Offer.NO}


def own_module(importer: Source, dotted: str) -> Source | None:
    """The project's module of this name. A namesake does not hide the standard library."""
    if dotted.partition(".")[0] in sys.stdlib_module_names:
        return None
    return imports.find_module(importer, dotted)


def is_unconditional(module: Module, binder: Node) -> bool:
    statement = edits.statement_of(binder)
    return statement.parent == module.root and statement.type not in ("for_statement", "if_statement")


def by_star(importer: Source, package: str, name: str) -> Offer:
    """Whether `from package import *` binds the name."""
    owner = own_module(importer, package)
    if not owner:
        return _OF_LIBRARY[torch_names.has(join(package, name))]
    walk = owner.project.remember("star imports", Walk)
    return walk.ask((owner.path, name), lambda: _exported(owner, name), Offer.UNREAD)


def _exported(owner: Source, name: str) -> Offer:
    if not (owner.may_name("__all__") and names.at_top(imports.outline(owner).top, "__all__")):
        return Offer.NO if name.startswith("_") else offer(owner, name)
    listed = owner.project.remember(("__all__", owner.path), lambda: _listed(owner.module))
    if listed is None:
        return min(offer(owner, name), Offer.MAYBE)
    return Offer.SURELY if name in listed else Offer.NO


def _listed(module: Module) -> set[str] | None:
    """The names in `__all__`, if it is written out once and never changed."""
    binder, *_ = names.at_top(module, "__all__")
    value = names.assigned(module, binder, "__all__")
    if not value or value.type not in ("list", "tuple", "expression_list"):
        return None
    if len(list(edits.references(module, "__all__"))) > 1 or not is_unconditional(module, binder):
        return None
    listed = [module.string_value(item) for item in items(value)]
    return None if None in listed else {name for name in listed if name}


def offer(owner: Source, name: str) -> Offer:
    """Whether a module has a global, of its own or by a star import."""
    outline = imports.outline(owner)
    best = Offer.NO
    if owner.may_name(name) and (binders := names.at_top(outline.top, name)):
        if any(is_unconditional(outline.top, binder) for binder in binders):
            return Offer.SURELY
        best = Offer.MAYBE
    if "*" in outline.imports_by_name:
        for statement, package in names.stars(outline.top):
            starred = by_star(owner, package, name)
            best = max(
                best, starred if is_unconditional(outline.top, statement) else min(starred, Offer.MAYBE)
            )
    return Offer.UNREAD if best is Offer.NO and _computes_globals(owner) else best


def _computes_globals(owner: Source) -> bool:
    """Whether a module may bind names that are not written in it, as `globals().update(table)` does."""

    def look() -> bool:
        if owner.may_name("globals") and any(edits.references(owner.module, "globals")):
            return True
        words = filter(owner.may_name, ("locals", "vars", "exec", "setattr"))
        return any(any(edits.references(imports.outline(owner).top, word)) for word in words)

    return owner.project.remember(("computes globals", owner.path), look)


def may_hand_on(owner: Source, name: str) -> bool:
    """Whether a global may be another name for something, and not the module's own."""
    outline = imports.outline(owner)
    imported = outline.imports_by_name
    if name in imported or any(by_star(owner, each.module, name) for each in imported.get("*", [])):
        return True
    return owner.may_name(name) and name in outline.aliases


def borrowed(source: Source) -> dict[str, set[str]]:
    """The aliases that a file may take from other modules, under the word that each stands for.

    After `from compat import Op`, where compat has `Op = torch.autograd.Function`, "Function" has "Op".
    """
    return source.project.remember(("borrowed", source.path, source.text), lambda: _Borrowing(source).found)


class _Borrowing:
    """Goes through the modules that a file can reach by its words, and by what those stand for."""

    def __init__(self, source: Source) -> None:
        self.found: dict[str, set[str]] = {}
        self._words = source.words
        self._modules = {source: imports.outline(source)}
        self._pending: list[tuple[Source, str]] = []
        for each in imports.of(source):
            self._enter(source, each)
        while self._pending:
            self._follow(*self._pending.pop())

    def _enter(self, importer: Source, imported: Import) -> None:
        if imported.module.partition(".")[0] in sys.stdlib_module_names:
            return
        for module in imports.modules_along(importer, imported.path):
            if module not in self._modules:
                outline = self._modules[module] = imports.outline(module)
                for name in (*outline.imports_by_name, *outline.aliases):
                    if name == "*" or name in self._words or name in self.found:
                        self._pending.append((module, name))

    def _follow(self, module: Source, name: str) -> None:
        outline = self._modules[module]
        words = set(outline.aliases.get(name, ()))
        for each in outline.imports_by_name.get(name, ()):
            self._enter(module, each)
            if each.alias:
                words.add(each.path.rpartition(".")[2])
        for word in words - {name}:
            if word not in self.found and word not in self._words:
                self._pending += ((other, word) for other in self._modules)
            self.found.setdefault(word, set()).add(name)
