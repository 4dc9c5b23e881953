"""Follows a name through assignments, imports and modules. `meanings` puts the questions to it."""

import builtins
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.project import Source
from thc2aten.project.python import exports, imports
from thc2aten.project.python.exports import Offer
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.outline import Import, imports_binding, join
from thc2aten.syntax.python.tree import arms_of, callee_of, items, member_of, owner_of, part

UNKNOWN = ""

_MAX_MEANINGS = 32
_MAX_STEPS = 32  # an alias or a re-export takes one


class ImportedPath(NamedTuple):
    """A dotted path as a file imports it."""

    importer: Source
    module: str
    members: tuple[str, ...] = ()


class BoundValue(NamedTuple):
    """What a binder that is no alias gives, or a member of that."""

    source: Source
    binder: Node
    name: str
    members: tuple[str, ...] = ()


class ModuleGlobal(NamedTuple):
    """A module of the project or what it defines, for which the module need not be parsed."""

    owner: Source
    members: tuple[str, ...] = ()


Meaning = ImportedPath | BoundValue | ModuleGlobal | None  # None is unknown
Meanings = tuple[Meaning, ...]
_UNKNOWN: Meanings = (None,)


def dotted_name(meaning: Meaning) -> str:
    return join(meaning.module, *meaning.members) if isinstance(meaning, ImportedPath) else UNKNOWN


def is_outside(end: Meaning) -> bool:
    """Whether following a name has led to a library. A relative path holds only in the file that has it."""
    return isinstance(end, ImportedPath) and not end.module.startswith(".")


def _with_members(meanings: Meanings, members: tuple[str, ...]) -> Meanings:
    if not members:
        return meanings
    return tuple(each and each._replace(members=each.members + members) for each in meanings)


def _distinct(meanings: Iterable[Meaning]) -> Meanings:
    found = tuple(dict.fromkeys(meanings))
    return found if len(found) <= _MAX_MEANINGS else (None, *filter(None, found[:_MAX_MEANINGS]))


def last_binders(source: Source, name: str) -> list[Node]:
    """The binders whose value a global may have once its module has run."""
    module = source.module
    binders = names.at_top(module, name)
    last = max((b.start_byte for b in binders if exports.is_unconditional(module, b)), default=0)
    return [b for b in binders if b.start_byte >= last or names.scope_of(b) != module.root]


class Resolver:
    """Answers for one file. A wide one also looks into choices, tables, `getattr` and `partial`."""

    def __init__(self, is_wide: bool) -> None:
        self._is_wide = is_wide
        self._walk = Walk(_MAX_STEPS)

    @staticmethod
    def of(source: Source, is_wide: bool) -> "Resolver":
        """It holds nodes, so it goes when the file's tree does."""
        return source.module.remember(("resolver", source.project, is_wide), lambda: Resolver(is_wide))

    def one(self, meanings: Meanings) -> str:
        found = set()
        for written in meanings:
            ends = {dotted_name(end) if is_outside(end) else UNKNOWN for end in self.follow(written)}
            found.add(ends.pop() if len(ends) == 1 and UNKNOWN not in ends else dotted_name(written))
        return found.pop() if len(found) == 1 else UNKNOWN

    def expression(self, source: Source, node: Node) -> Meanings:
        """What an expression is in the terms of its own file."""
        module = source.module
        members, head = [], node
        while head.type == "attribute":
            members.append(module[member_of(head)])
            head = owner_of(head)
        if self._is_wide and len(members) == 1 and module[head] == "self":
            return self._any_of(source, node, names.values(module, node))
        if head.type == "identifier":
            found = self.name(source, module[head], head) if names.is_read(head) else _UNKNOWN
        elif self._is_wide:
            found = self._walk.ask(head, lambda: self._computed(source, head), _UNKNOWN)
        else:
            found = _UNKNOWN
        return _with_members(found, tuple(reversed(members)))

    def name(self, source: Source, name: str, at: Node) -> Meanings:
        module = source.module
        binders = names.bindings(module, at, name)
        stars = names.stars(module)
        is_deferred = False
        if stars and binders and binders[0] not in names.at_top(module, name):
            stars = []
        elif stars:
            is_deferred = names.is_deferred(at)
            stars = [star for star in stars if is_deferred or star[0].start_byte < at.start_byte]
        found = self._bound(source, name, binders, stars, is_deferred)
        if found or binders:
            return found
        libraries = [package for _, package in stars if not exports.own_module(source, package)]
        if hasattr(builtins, name) or not libraries:
            return (ImportedPath(source, "builtins", (name,)),)
        return (None, *(ImportedPath(source, package, (name,)) for package in libraries))  # of an older torch

    def _bound(
        self, source: Source, name: str, binders: list[Node], stars: list[tuple[Node, str]], is_deferred: bool
    ) -> Meanings:
        """What some binders and star imports, the later over the earlier, leave in a name."""
        module = source.module
        if len(binders) > _MAX_MEANINGS and any(binder.type not in edits.IMPORTS for binder in binders):
            return _UNKNOWN
        found: list[Meaning] = []
        is_open = False
        for statement, package in reversed(stars):
            if any(
                b.start_byte > statement.start_byte and exports.is_unconditional(module, b) for b in binders
            ):
                break
            offer = exports.by_star(source, package, name)
            if offer is Offer.NO:
                continue
            # A library is not taken to replace a built-in, nor without a sign what the file itself binds.
            if offer <= Offer.LISTED and (binders or hasattr(builtins, name)):
                if not any(exports.may_replace(source, package, i) for i in _imports(source, binders, name)):
                    continue
            found.append(ImportedPath(source, package, (name,)))
            if offer is Offer.SURELY and exports.leads_back(source, package):
                is_open = is_open or hasattr(builtins, name)
                continue
            is_open = is_open or offer is not Offer.LISTED
            if offer is Offer.SURELY and exports.is_unconditional(module, statement):
                if not is_deferred:
                    binders = [binder for binder in binders if binder.start_byte > statement.start_byte]
                break
        else:
            if is_open and not binders:
                found.append(None)
        for binder in binders:
            found += self._binder(source, binder, name)
        return _distinct(found)

    def _binder(self, source: Source, binder: Node, name: str) -> Meanings:
        return self._walk.ask((binder, name), lambda: self._given(source, binder, name), _UNKNOWN)

    def _given(self, source: Source, binder: Node, name: str) -> Meanings:
        module = source.module
        if binder.type in edits.IMPORTS:
            return tuple(
                ImportedPath(source, each.module, (each.member,))
                if each.member
                else ImportedPath(source, each.module if each.alias else name)
                for each in imports_binding(module, binder, name)
            )
        value = names.assigned(module, binder, name)
        if value and value.type == "none":  # it stands in until the real one is there
            return ()
        found = self.expression(source, value) if value else _UNKNOWN
        return (BoundValue(source, binder, name),) if found == _UNKNOWN else found

    def _any_of(self, source: Source, node: Node, parts: Iterable[Node]) -> Meanings:
        def work_out() -> Meanings:
            given = (part for part in parts if part.type != "none")
            return _distinct(each for part in given for each in self.expression(source, part)) or _UNKNOWN

        return self._walk.ask((node, "any of"), work_out, _UNKNOWN)

    def _computed(self, source: Source, node: Node) -> Meanings:
        if node.type == "conditional_expression":
            return self._any_of(source, node, arms_of(node))
        if node.type in ("parenthesized_expression", "boolean_operator"):
            return self._any_of(source, node, items(node))
        if node.type == "subscript":
            return self._any_of(source, node, _entries(source, owner_of(node)))
        return self._result(source, node) if node.type == "call" else _UNKNOWN

    def _result(self, source: Source, call: Node) -> Meanings:
        module = source.module
        arguments, _ = module.arguments(call)
        found: list[Meaning] = []
        for function in self.expression(source, callee_of(call)):
            if dotted_name(function) == "functools.partial" and arguments:
                found += self.expression(source, arguments[0])
            elif dotted_name(function) == "builtins.getattr" and len(arguments) > 1:
                owners = self.expression(source, arguments[0])
                for member in _strings(source, arguments[1]):
                    found += _with_members(owners, (member,)) if member else _UNKNOWN
                if defaults := arguments[2:]:
                    found += self._any_of(source, call, defaults)
            elif isinstance(function, BoundValue) and function.binder.type == "function_definition":
                found += self._any_of(source, function.binder, names.results(module, function.binder))
            else:
                found.append(None)
        return _distinct(found)

    def follow(self, meaning: Meaning) -> Meanings:
        """Where a path ends once it is followed through the project's modules."""
        if not isinstance(meaning, ImportedPath):
            return (meaning,)
        return self._walk.ask(
            meaning, lambda: _distinct([*self._followed(meaning), *self._in_rivals(meaning)]), _UNKNOWN
        )

    def _in_rivals(self, path: ImportedPath) -> Iterator[Meaning]:
        """Where a path ends in the other modules that its import may name."""
        importer, package, members = path
        if package.partition(".")[0] in sys.stdlib_module_names:
            return
        for index, member in enumerate(members[:_MAX_STEPS]):
            for rival in imports.rivals(importer, package):
                if exports.offer(rival, member) is not Offer.NO:
                    yield from self.global_name(rival, member, members[index + 1 :])
            package = join(package, member)

    def _followed(self, path: ImportedPath) -> Meanings:
        importer, package, members = path
        for index, member in enumerate(members[:_MAX_STEPS]):
            owner = exports.own_module(importer, package)
            if owner and owner.path != importer.path:  # in a package itself, `from . import a` is the file a
                offer, rest = exports.offer(owner, member), members[index + 1 :]
                if offer >= Offer.MAYBE:
                    return self.global_name(owner, member, rest)
                if not exports.own_module(importer, join(package, member)):
                    if offer is Offer.NO:
                        return (path,)  # it may be a binary
                    starred = self.global_name(owner, member, rest)
                    return starred if offer is Offer.LISTED else (path, *starred)
            package = join(package, member)
        owner = exports.own_module(importer, package)
        return (ModuleGlobal(owner) if owner else path,)

    def left_in(self, owner: Source, name: str) -> Meanings:
        """What a global is, in the terms of its own file, once that has run."""
        return self._bound(owner, name, last_binders(owner, name), names.stars(owner.module), False)

    def global_name(self, owner: Source, name: str, members: tuple[str, ...]) -> Meanings:
        if not exports.may_hand_on(owner, name):
            return (ModuleGlobal(owner, (name, *members)),)
        found = self._in_cycle(owner, name) if exports.cycle(owner) else self.left_in(owner, name)
        ends = _distinct(end for each in _with_members(found, members) for end in self.follow(each))
        if any(map(is_outside, ends)) and exports.is_set_from_outside(owner, name):
            return _distinct([*ends, None])
        return ends or _UNKNOWN

    def _in_cycle(self, owner: Source, name: str) -> Meanings:
        """All that modules which import all of each other put in a name. Any of them may be half run."""
        key = "meanings in cycle", owner.project, name, self._is_wide
        return owner.module.remember(key, lambda: Resolver(self._is_wide)._pooled(owner, name))

    def _pooled(self, owner: Source, name: str) -> Meanings:
        found: list[Meaning] = []
        for member in exports.cycle(owner).values():
            binders = names.at_top(member.module, name) if member.may_name(name) else []
            found += self._bound(member, name, binders, [], True)
            for statement, package in names.stars(member.module):
                if not exports.leads_back(member, package):
                    found += self._bound(member, name, binders, [(statement, package)], True)
        if len(found) > _MAX_MEANINGS:  # most are one library, which each of them imports
            found = list({_library_name(each) or each: each for each in found}.values())
        return _distinct(found)


def _library_name(meaning: Meaning) -> str:
    if isinstance(meaning, ImportedPath) and not exports.own_module(meaning.importer, meaning.module):
        return dotted_name(meaning) if is_outside(meaning) else UNKNOWN
    return UNKNOWN


def _imports(source: Source, binders: list[Node], name: str) -> Iterator[Import]:
    for binder in binders:
        if binder.type in edits.IMPORTS:
            yield from imports_binding(source.module, binder, name)


def _entries(source: Source, table: Node) -> Iterator[Node]:
    """The values of a list, tuple or dictionary that is written out."""
    for value in names.values(source.module, table):
        if value.type in ("list", "tuple", "dictionary"):
            yield from (part(item, "value") if item.type == "pair" else item for item in items(value))
        else:
            yield edits.statement_of(value)  # which has no meaning


def _strings(source: Source, node: Node) -> Iterator[str | None]:
    """The plain strings that a name or a choice gives. None stands for any other."""
    module = source.module
    for value in names.values(module, node) or [node]:
        for arm in arms_of(value) if value.type == "conditional_expression" else [value]:
            yield module.string_value(arm)
