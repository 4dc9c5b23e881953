"""Which Python calls reach which entry points of the extensions."""

import re
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.builds import compiled
from thc2aten.project.native import entry_points, functions
from thc2aten.project.native.entry_points import EntryPoint
from thc2aten.project.operator.binaries import leads_to_extension
from thc2aten.project.project import Source
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import callee_of


class Caller(NamedTuple):
    source: Source
    mention: Node  # the `_C.nms` of `_C.nms(boxes)`, or of `nms = _C.nms`

    @property
    def call(self) -> Node | None:
        """None where the function is handed on, and so may be called with anything."""
        return edits.call_of(self.mention)


def of(entry: EntryPoint) -> list[Caller]:
    """Where the project's Python names an entry point. If nowhere, its users call it themselves."""
    return [
        caller
        for caller in _mentions(entry.binder, entry.exported)
        if entry.binder in _binders_meant(caller.source, caller.mention, entry.exported)
    ]


def entries_called(source: Source, call: Node) -> list[EntryPoint]:
    """What a call of an extension's function may run."""
    return entries_named(source, callee_of(call))


def entries_named(source: Source, mention: Node) -> list[EntryPoint]:
    """Empty for what is not seen to come from an extension."""
    if not _is_from_a_binary(source, mention):
        return []
    exported = exported_name(source, mention)
    binders = _binders_meant(source, mention, exported)
    return [entry for binder in binders for entry in entry_points.bound_as(binder, exported)]


def exported_name(source: Source, mention: Node) -> str:
    return (meanings.of(source, mention) or source.module[mention]).rpartition(".")[2]


def _mentions(binder: Source, exported: str) -> list[Caller]:
    name = re.escape(exported)
    used = re.compile(rf"{name}(?<!\w{name})(?<!\bdef {name})(?!\w)")  # a gate: many files define a `forward`
    return [
        Caller(source, mention)
        for source in binder.project.containing(exported)
        if source.may_match(used)
        for mention in meanings.mentions(source, exported)
        if _is_from_a_binary(source, mention)
    ]


def _is_from_a_binary(source: Source, mention: Node) -> bool:
    return leads_to_extension(source, mention) or _is_left_undefined(source, mention)


def _is_left_undefined(source: Source, mention: Node) -> bool:
    """Whether it is taken from a package of the project's in which no Python defines it: a binary does."""
    dotted = meanings.of(source, mention)
    is_own = dotted.startswith(".") or imports.find_module(source, dotted.partition(".")[0])
    return bool(dotted and is_own) and not any(meanings.definitions(source, mention))


def _binders_meant(source: Source, mention: Node, exported: str) -> list[Source]:
    """Of the extensions that export a name, the one that the caller imports, or else the nearest."""
    possible = [each for each in entry_points.binders(source.project) if each.may_name(exported)]
    binders = [each for each in possible if exported in entry_points.exported_names(each)]
    if len(binders) < 2:
        return binders
    modules = {part.lstrip("_") for part in meanings.of(source, mention).split(".")[:-1]}
    imported = [each for each in binders if not modules.isdisjoint(_module_names(each))]
    return functions.nearest(source.path, imported or binders)


def _module_names(binder: Source) -> set[str]:
    names = (name for extension in compiled.extensions_of(binder) for name in extension.names)
    return {name.rpartition(".")[2].lstrip("_") for name in names}
