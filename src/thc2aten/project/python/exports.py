"""What one module of the project offers another: the names that a star import brings, and its aliases."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.files.text import module_name
from thc2aten.project.known import torch_names
from thc2aten.project.project import Source
from thc2aten.project.python import imports, top_level
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.outline import Import, join
from thc2aten.syntax.python.tree import Module, ancestors, contains, items, part


class Offer(IntEnum):
    """Whether a module has a name. Of several sources, the greatest counts."""

    NO = 0
    UNREAD = 1  # through the star import of a library, or in a module that computes its globals
    LISTED = 2  # through the star import of a module of torch's that has it, if perhaps not in `__all__`
    MAYBE = 3  # under a condition, or a computed `__all__`
    SURELY = 4


_OF_LIBRARY = {True: Offer.LISTED, None: Offer.UNREAD, False: Offer.NO}
_IS_MAIN = re.compile(r"""__name__ *== *["']__main__["']""")
# They have functions of the same names.
_NUMERIC = frozenset(
    [
        "cmath",
        "cupy",
        "jax",
        "math",
        "matplotlib",
        "numpy",
        "pylab",
        "random",
        "scipy",
        "sympy",
        "tensorflow",
        "torch",
    ]
)
_ONLY_IN_TORCH = frozenset(
    [
        "amp",
        "autograd",
        "backends",
        "cuda",
        "distributed",
        "functional",
        "init",
        "jit",
        "multiprocessing",
        "nn",
        "onnx",
        "ops",
        "optim",
        "utils",
    ]
)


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
    first = _starred_offer(owner, name)
    others = {_starred_offer(rival, name) for rival in imports.rivals(importer, package)} - {first}
    return min(max(first, *others), Offer.MAYBE) if others else first


def _starred_offer(owner: Source, name: str) -> Offer:
    walk = owner.project.remember("star imports", Walk)
    return walk.ask((owner.path, name), lambda: _exported(owner, name, offer), Offer.UNREAD)


def _exported(owner: Source, name: str, has: Callable[[Source, str], Offer]) -> Offer:
    if not (owner.may_name("__all__") and names.at_top(top_level.module(owner), "__all__")):
        return Offer.NO if name.startswith("_") else has(owner, name)
    listed = owner.project.remember(("__all__", owner.path), lambda: _listed(owner.module))
    if listed is None:
        return min(has(owner, name), Offer.MAYBE)
    return Offer.SURELY if name in listed else Offer.NO


def cycle(source: Source) -> dict[Path, Source]:
    """The modules that have this one's names by star imports, and whose names it has. It is one of them."""

    def find() -> dict[Path, Source]:
        reached = imports.starred(source)
        if source.path not in reached:
            return {}
        return {path: other for path, other in reached.items() if source.path in imports.starred(other)}

    return source.project.remember(("cycle of stars", source.path, source.text), find)


def leads_back(importer: Source, package: str) -> bool:
    """Whether a star import is part of a cycle, and so may find its module only half run."""
    members = cycle(importer)
    owner = own_module(importer, package) if members else None
    return owner is not None and owner.path in members


def may_replace(importer: Source, package: str, imported: Import) -> bool:
    """Whether a star import brings one numeric library's functions over a function of another."""
    library, member = imported.module.partition(".")[0], imported.member
    if library not in _NUMERIC or imported.alias or not member.islower() or member in _ONLY_IN_TORCH:
        return False
    packages = [package]
    if owner := own_module(importer, package):
        packages = [
            each for m in (owner, *imports.starred(owner).values()) for each in imports.star_packages(m)
        ]
    return any(each.partition(".")[0] in _NUMERIC and each != imported.module for each in packages)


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
    best = _offer_outside_cycle(owner, name)
    members = {} if best is Offer.SURELY else cycle(owner)
    if not members:
        return best

    def in_cycle() -> Offer:
        return max(_exported(member, name, _offer_outside_cycle) for member in members.values())

    return max(best, owner.project.remember(("offer of cycle", owner.path, name), in_cycle))


def _offer_outside_cycle(owner: Source, name: str) -> Offer:
    best = Offer.NO
    if owner.may_name(name) and (binders := names.at_top(top_level.module(owner), name)):
        if any(is_unconditional(top_level.module(owner), binder) for binder in binders):
            return Offer.MAYBE if _is_deleted(owner, name) else Offer.SURELY
        if not _is_only_in_script(owner, name):
            best = Offer.MAYBE
    if imports.star_packages(owner):
        top = top_level.module(owner)
        for statement, package in names.stars(top):
            if not leads_back(owner, package):
                starred = by_star(owner, package, name)
                best = max(best, starred if is_unconditional(top, statement) else min(starred, Offer.MAYBE))
    return Offer.UNREAD if best is Offer.NO and _computes_globals(owner) else best


def _is_deleted(owner: Source, name: str) -> bool:
    """Whether a module may take a global away again, as `del np` keeps it from star imports."""
    if not owner.may_name("del"):
        return False
    top = top_level.module(owner)
    return any(
        name in top[statement].replace(",", " ").split() for statement in top.nodes("delete_statement")
    )


def _is_only_in_script(owner: Source, name: str) -> bool:
    """Whether a global is bound only under `if __name__ == "__main__":`, which no importer runs."""
    if not owner.may_name("__main__"):
        return False
    module = owner.module

    def is_under_main(binder: Node) -> bool:
        for outer in ancestors(binder):
            if outer.type == "if_statement" and _IS_MAIN.fullmatch(module.field(outer, "condition")):
                return contains(part(outer, "consequence"), binder)
        return False

    return all(map(is_under_main, names.at_top(module, name)))


def is_set_from_outside(owner: Source, name: str) -> bool:
    """Whether another file assigns to a module's global, as `config.xp = torch` does."""

    def sets(file: Source) -> bool:
        stem, module = module_name(owner.path), file.module
        holders = {stem, *(each.bound for each in imports.of(file) if each.path.rpartition(".")[2] == stem)}
        targets = (module.field(assignment, "left").split(".") for assignment in module.with_tokens("="))
        return any(len(words) > 1 and words[-1] == name and words[-2] in holders for words in targets)

    def look() -> bool:
        assigning = re.compile(rf"\.{name}(?<!\bself\.{name})[ \t]*=(?!=)")
        return any(file.may_match(assigning) and sets(file) for file in owner.project.containing(f".{name}"))

    return owner.project.remember(("set from outside", owner.path, name), look)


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


class _Lead(NamedTuple):
    """A module of the project that an import gives, or one name in it."""

    module: Source
    name: str = ""


def _leads(importer: Source, imported: Iterable[Import]) -> Iterator[_Lead]:
    for each in imported:
        if each.module.partition(".")[0] in sys.stdlib_module_names:
            continue
        if not each.member:
            yield from map(_Lead, imports.modules_along(importer, each.module))
            continue
        if not each.is_star and (owner := imports.find_module(importer, each.module)):
            yield _Lead(owner, each.member)
        if module := imports.find_module(importer, each.path):
            yield _Lead(module)


class _Lender:
    """The names in a module that may lead further: its aliases, its imports and a package's modules."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.imported = imports.outline(source).imports_by_name
        self._aliases = top_level.aliases(source)
        self._inner = imports.names_inside(source)
        self.names = {*self.imported, *self._aliases, *self._inner}
        self._known: dict[str, tuple[set[str], list[_Lead]]] = {}

    @staticmethod
    def of(source: Source) -> "_Lender":
        return source.project.remember(("lender", source), lambda: _Lender(source))

    def meaning(self, name: str) -> tuple[set[str], list[_Lead]]:
        """The words that a name stands for, and where it is taken from."""
        if name not in self._known:
            imported = self.imported.get(name, [])
            words = {each.path.rpartition(".")[2] for each in imported if each.alias}
            leads = list(_leads(self._source, imported))
            if name in self._aliases:
                words |= self._aliases[name]
                leads += (_Lead(self._source, word) for word in self._aliases[name])
            if name in self._inner:
                leads += _leads(self._source, [Import(".", name, "")])
            self._known[name] = words - {name}, leads
        return self._known[name]


class _Borrowing:
    """Goes through the modules that a file can reach by its words, and by what those stand for."""

    def __init__(self, source: Source) -> None:
        self.found: dict[str, set[str]] = {}
        self._source = source
        self._whole: list[Source] = []  # the modules in which any word may be a name
        self._pending = list(_leads(source, imports.of(source)))
        seen = set()
        while self._pending:
            lead = self._pending.pop()
            if lead not in seen:
                seen.add(lead)
                if lead.name:
                    self._follow(*lead)
                else:
                    self._enter(lead.module)

    def _enter(self, module: Source) -> None:
        self._whole.append(module)
        words = self._source.words
        for name in _Lender.of(module).names:
            if name in words or name in self.found or name == "*":
                self._pending.append(_Lead(module, name))

    def _follow(self, module: Source, name: str) -> None:
        lender = _Lender.of(module)
        if "*" in lender.imported:
            self._pending.append(_Lead(module, "*"))
        if name not in lender.names:
            return
        words, leads = lender.meaning(name)
        self._pending += leads
        for word in words:
            if word not in self.found and word not in self._source.words:
                self._pending += (_Lead(other, word) for other in self._whole)
            self.found.setdefault(word, set()).add(name)
        if not words and name in lender.imported:
            self.found.setdefault(name, set())
