"""What one module of the project offers another: the names that a star import brings, and its aliases."""

import sys
from enum import IntEnum

from tree_sitter import Node

from thc2aten.project.known import torch_names
from thc2aten.project.project import Source
from thc2aten.project.python import imports, top_level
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
    if not (owner.may_name("__all__") and names.at_top(top_level.module(owner), "__all__")):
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
    best = Offer.NO
    if owner.may_name(name) and (binders := names.at_top(top_level.module(owner), name)):
        if any(is_unconditional(top_level.module(owner), binder) for binder in binders):
            return Offer.SURELY
        best = Offer.MAYBE
    if "*" in imports.outline(owner).imports_by_name:
        top = top_level.module(owner)
        for statement, package in names.stars(top):
            starred = by_star(owner, package, name)
            best = max(best, starred if is_unconditional(top, statement) else min(starred, Offer.MAYBE))
    return Offer.UNREAD if best is Offer.NO and _computes_globals(owner) else best


def _computes_globals(owner: Source) -> bool:
    """Whether a module may bind names that are not written in it, as `globals().update(table)` does."""

    def look() -> bool:
        if owner.may_name("globals") and any(edits.references(owner.module, "globals")):
            return True
        words = filter(owner.may_name, ("locals", "vars", "exec", "setattr"))
        return any(any(edits.references(top_level.module(owner), word)) for word in words)

    return owner.project.remember(("computes globals", owner.path), look)


def may_hand_on(owner: Source, name: str) -> bool:
    """Whether a global may be another name for something, and not the module's own."""
    imported = imports.outline(owner).imports_by_name
    if name in imported or any(by_star(owner, each.module, name) for each in imported.get("*", [])):
        return True
    return owner.may_name(name) and name in top_level.aliases(owner)


def borrowed(source: Source) -> dict[str, set[str]]:
    """The aliases that a file may take from other modules, under the word that each stands for.

    After `from compat import Op`, where compat has `Op = torch.autograd.Function`, "Function" has "Op".
    What those modules import under its own name is there too, and `*` if one has a star import.
    """
    return source.project.remember(("borrowed", source.path, source.text), lambda: _Borrowing(source).found)


class _Lender:
    """The names in a module that may lead further: its aliases and its imports."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._imports = imports.outline(source).imports_by_name
        self._aliases = top_level.aliases(source)
        self.names = {*self._imports, *self._aliases}
        self._leads: dict[str, tuple[set[str], list[Source]]] = {}

    @staticmethod
    def of(source: Source) -> "_Lender":
        return source.project.remember(("lender", source), lambda: _Lender(source))

    def leads(self, name: str) -> tuple[set[str], list[Source]]:
        """The words that a name stands for, and the project's modules that it is taken from."""
        if name not in self._leads:
            imported = self._imports.get(name, [])
            words = {each.path.rpartition(".")[2] for each in imported if each.alias}
            words.update(self._aliases.get(name, ()))
            self._leads[name] = words - {name}, _own_modules(self._source, imported)
        return self._leads[name]


def _own_modules(importer: Source, imported: list[Import]) -> list[Source]:
    own = (each for each in imported if each.module.partition(".")[0] not in sys.stdlib_module_names)
    return list(importer.project.sources(imports.files_run(importer, own)))


class _Borrowing:
    """Goes through the modules that a file can reach by its words, and by what those stand for."""

    def __init__(self, source: Source) -> None:
        self.found: dict[str, set[str]] = {}
        self._source = source
        self._lenders: dict[Source, _Lender] = {}
        self._pending: list[tuple[_Lender, str]] = []
        self._enter(_own_modules(source, imports.of(source)))
        while self._pending:
            self._follow(*self._pending.pop())

    def _enter(self, modules: list[Source]) -> None:
        for module in modules:
            if module not in self._lenders:
                lender, words = _Lender.of(module), self._source.words
                self._lenders[module] = lender
                for name in lender.names:
                    if name in words or name in self.found or name == "*":
                        self._pending.append((lender, name))

    def _follow(self, lender: _Lender, name: str) -> None:
        words, modules = lender.leads(name)
        self._enter(modules)
        for word in words:
            if word not in self.found and word not in self._source.words:
                self._pending += ((other, word) for other in self._lenders.values() if word in other.names)
            self.found.setdefault(word, set()).add(name)
        if not words:
            self.found.setdefault(name, set())
