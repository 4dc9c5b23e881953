"""The one answer to "what does this Python name mean?", across aliases, star imports and re-exports."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.project import Source
from thc2aten.project.python import exports
from thc2aten.project.python.exports import Offer
from thc2aten.project.python.resolver import UNKNOWN as UNKNOWN
from thc2aten.project.python.resolver import (
    BoundValue,
    ImportedPath,
    Meaning,
    Meanings,
    ModuleGlobal,
    Resolver,
    dotted_name,
    is_outside,
    last_binders,
)
from thc2aten.syntax.python import edits, names


class Definition(NamedTuple):
    source: Source
    node: Node  # a class, a function, an assignment or any other binder; for a module, its root


class Origin(NamedTuple):
    """Where the value of a name comes from, or that of the name whose attribute it is."""

    source: Source
    path: str = ""  # as `source` imports it
    binder: Node | None = None  # or what in `source` binds it, and is no alias
    name: str = ""
    members: tuple[str, ...] = ()


def of(source: Source, node: Node | None) -> str:
    """`numpy.float` for `np.float` and `builtins.len` for `len`. Empty for what has no one dotted name.

    What is the project's own keeps the path by which this file imports it.
    """
    if not node or node.type not in ("identifier", "attribute"):
        return UNKNOWN
    resolver = Resolver.of(source, is_wide=False)
    return resolver.one(resolver.expression(source, node))


def of_name(source: Source, name: str, at: Node) -> str:
    """What a name would mean if it were written at a place."""
    resolver = Resolver.of(source, is_wide=False)
    return resolver.one(resolver.name(source, name, at))


def callee(source: Source, call: Node) -> str:
    return of(source, call.child_by_field_name("function"))


def possible(source: Source, node: Node) -> set[str]:
    """The dotted names that an expression may stand for, with UNKNOWN if it may be anything else.

    A `partial` of a function counts as that function.
    """
    resolver = Resolver.of(source, is_wide=True)
    found = set()
    for written in resolver.expression(source, node):
        for end in resolver.follow(written):
            if is_outside(end):
                found.add(dotted_name(end))
            else:
                found.add(dotted_name(written) if end else UNKNOWN)
    return found or {UNKNOWN}


def definitions(source: Source, node: Node) -> list[Definition | None]:
    """What in the project an expression may refer to. None stands for a library's name, or an unknown."""
    resolver = Resolver.of(source, is_wide=True)
    found: list[Definition | None] = []
    for written in resolver.expression(source, node):
        for end in resolver.follow(written):
            found += _definitions(end)
    return list(dict.fromkeys(found)) or [None]


def definition(source: Source, node: Node) -> Definition | None:
    """The one thing in the project that an expression refers to."""
    first, *others = definitions(source, node)
    return None if others else first


def global_definitions(source: Source, name: str) -> list[Definition | None]:
    """What a module's global may refer to once the module has run. None is as in `definitions`."""
    ends = Resolver.of(source, is_wide=True).global_name(source, name, ())
    return list(dict.fromkeys(each for end in ends for each in _definitions(end))) or [None]


def origins(source: Source, node: Node) -> Iterator[Origin]:
    """The imports and bindings behind a name or an attribute, for a caller that follows values further."""
    resolver = Resolver.of(source, is_wide=False)
    return _origins(resolver, resolver.expression(source, node))


def global_origins(source: Source, name: str) -> Iterator[Origin]:
    """The imports and bindings behind a module's global."""
    resolver = Resolver.of(source, is_wide=False)
    return _origins(resolver, resolver.left_in(source, name))


def is_builtin(source: Source, name: str, at: Node) -> bool:
    """Whether nothing is seen to hide a built-in name, as `from torch import *` hides `int` and `range`."""
    offers = (exports.by_star(source, package, name) for _, package in names.stars(source.module))
    return names.is_free(source.module, name, at) and all(offer < Offer.LISTED for offer in offers)


def may_refer_to(source: Source, *last_names: str) -> bool:
    """A gate: whether the file may refer to something whose name ends so. It does not parse the file."""
    return any(map(source.may_name, last_names)) or not exports.borrowed(source).keys().isdisjoint(last_names)


def names_any(source: Source, *words: str) -> bool:
    """Whether one of the words is a name in the code of a Python file, and not only in a comment."""
    if source.language != "python":
        return False
    return any(source.may_name(word) and any(source.module.identifiers(word)) for word in words)


def mentions(source: Source, *last_names: str) -> list[Node]:
    """The names and attributes that are read, and end in one of these names or in an alias of one.

    They are candidates, in source order: `of`, `possible` or `definitions` says what each is.
    """
    spellings = [name for name in _spellings(source, last_names) if source.may_name(name)]
    if not spellings:
        return []
    module = source.module
    found, seen = set(), set(spellings)
    for spelling in spellings:
        for identifier in module.identifiers(spelling):
            if node := names.reading(identifier):
                found.add(node)
            for alias in names.aliases_given(module, node or identifier):
                if alias not in seen:
                    seen.add(alias)
                    spellings.append(alias)
    return sorted(found, key=lambda node: node.byte_range)


def uses(source: Source, *dotted: str) -> list[Node]:
    """The names and attributes that surely mean one of these, under any alias."""
    candidates = mentions(source, *(name.rpartition(".")[2] for name in dotted))
    return [node for node in candidates if of(source, node) in dotted]


def calls(source: Source, *dotted: str) -> list[Node]:
    """The calls that are surely of one of these, under any alias."""
    return [call for node in uses(source, *dotted) if (call := edits.call_of(node))]


def _spellings(source: Source, last_names: Iterable[str]) -> list[str]:
    borrowed = exports.borrowed(source)
    found = list(dict.fromkeys(last_names))
    seen = set(found)
    for name in found:
        found += borrowed.get(name, set()) - seen
        seen.update(borrowed.get(name, ()))
    return found


def _definitions(end: Meaning) -> list[Definition | None]:
    if isinstance(end, ModuleGlobal):
        source, module = end.owner, end.owner.module
        if not end.members:
            return [Definition(source, module.root)]
        binders, members = last_binders(source, end.members[0]), end.members[1:]
    elif isinstance(end, BoundValue):
        source, module = end.source, end.source.module
        binders, members = [end.binder], end.members
    else:
        return [None]
    for member in members:
        if any(binder.type != "class_definition" for binder in binders):
            return [None]
        binders = [inner for binder in binders for inner in names.binders(module, member).get(binder, [])]
    return [Definition(source, binder) for binder in binders] or [None]


def _origins(resolver: Resolver, meanings: Meanings) -> Iterator[Origin]:
    for written in meanings:
        for each in dict.fromkeys([written, *resolver.follow(written)]):
            if isinstance(each, ImportedPath):
                yield Origin(each.importer, dotted_name(each))
            elif isinstance(each, BoundValue):
                yield Origin(each.source, "", each.binder, each.name, each.members)
            elif each and each.members:
                name, members = each.members[0], each.members[1:]
                for binder in last_binders(each.owner, name):
                    yield Origin(each.owner, "", binder, name, members)
