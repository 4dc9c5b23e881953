"""The one answer to "what does this Python name mean?", across aliases, star imports and re-exports."""

import builtins
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.project import Source
from thc2aten.project.python import exports
from thc2aten.project.python.exports import Offer
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.outline import imports_binding, join
from thc2aten.syntax.python.tree import arms_of, callee_of, items, member_of, owner_of, part

UNKNOWN = ""

_MAX_MEANINGS = 32
_MAX_STEPS = 32  # an alias or a re-export takes one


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
    resolver = _Resolver.of(source, is_wide=False)
    return resolver.one(resolver.expression(source, node))


def of_name(source: Source, name: str, at: Node) -> str:
    """What a name would mean if it were written at a place."""
    resolver = _Resolver.of(source, is_wide=False)
    return resolver.one(resolver.name(source, name, at))


def callee(source: Source, call: Node) -> str:
    return of(source, call.child_by_field_name("function"))


def possible(source: Source, node: Node) -> set[str]:
    """The dotted names that an expression may stand for, with UNKNOWN if it may be anything else.

    A `partial` of a function counts as that function.
    """
    resolver = _Resolver.of(source, is_wide=True)
    found = set()
    for written in resolver.expression(source, node):
        for end in resolver.follow(written):
            if _is_outside(end):
                found.add(_dotted(end))
            else:
                found.add(_dotted(written) if end else UNKNOWN)
    return found or {UNKNOWN}


def definitions(source: Source, node: Node) -> list[Definition | None]:
    """What in the project an expression may refer to. None stands for a library's name, or an unknown."""
    resolver = _Resolver.of(source, is_wide=True)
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
    ends = _Resolver.of(source, is_wide=True).global_name(source, name, ())
    return list(dict.fromkeys(each for end in ends for each in _definitions(end))) or [None]


def origins(source: Source, node: Node) -> Iterator[Origin]:
    """The imports and bindings behind a name or an attribute, for a caller that follows values further."""
    resolver = _Resolver.of(source, is_wide=False)
    return _origins(resolver, resolver.expression(source, node))


def global_origins(source: Source, name: str) -> Iterator[Origin]:
    """The imports and bindings behind a module's global."""
    resolver = _Resolver.of(source, is_wide=False)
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


class _Imported(NamedTuple):
    """A dotted path as a file imports it."""

    importer: Source
    module: str
    members: tuple[str, ...] = ()


class _Bound(NamedTuple):
    """What a binder that is no alias gives, or a member of that."""

    source: Source
    binder: Node
    name: str
    members: tuple[str, ...] = ()


class _Global(NamedTuple):
    """A module of the project or what it defines, for which the module need not be parsed."""

    owner: Source
    members: tuple[str, ...] = ()


_Meaning = _Imported | _Bound | _Global | None  # None is unknown
_Meanings = tuple[_Meaning, ...]
_UNKNOWN: _Meanings = (None,)


def _dotted(meaning: _Meaning) -> str:
    return join(meaning.module, *meaning.members) if isinstance(meaning, _Imported) else UNKNOWN


def _is_outside(end: _Meaning) -> bool:
    """Whether following a name has led to a library. A relative path holds only in the file that has it."""
    return isinstance(end, _Imported) and not end.module.startswith(".")


def _with_members(meanings: _Meanings, members: tuple[str, ...]) -> _Meanings:
    if not members:
        return meanings
    return tuple(each and each._replace(members=each.members + members) for each in meanings)


def _distinct(meanings: Iterable[_Meaning]) -> _Meanings:
    found = tuple(dict.fromkeys(meanings))
    return found if len(found) <= _MAX_MEANINGS else (None, *filter(None, found[:_MAX_MEANINGS]))


def _definitions(end: _Meaning) -> list[Definition | None]:
    if isinstance(end, _Global):
        source, module = end.owner, end.owner.module
        if not end.members:
            return [Definition(source, module.root)]
        binders, members = _last_binders(source, end.members[0]), end.members[1:]
    elif isinstance(end, _Bound):
        source, module = end.source, end.source.module
        binders, members = [end.binder], end.members
    else:
        return [None]
    for member in members:
        if any(binder.type != "class_definition" for binder in binders):
            return [None]
        binders = [inner for binder in binders for inner in names.binders(module, member).get(binder, [])]
    return [Definition(source, binder) for binder in binders] or [None]


def _origins(resolver: "_Resolver", meanings: _Meanings) -> Iterator[Origin]:
    for written in meanings:
        for each in dict.fromkeys([written, *resolver.follow(written)]):
            if isinstance(each, _Imported):
                yield Origin(each.importer, _dotted(each))
            elif isinstance(each, _Bound):
                yield Origin(each.source, "", each.binder, each.name, each.members)
            elif each and each.members:
                name, members = each.members[0], each.members[1:]
                for binder in _last_binders(each.owner, name):
                    yield Origin(each.owner, "", binder, name, members)


def _last_binders(source: Source, name: str) -> list[Node]:
    """The binders whose value a global may have once its module has run."""
    module = source.module
    binders = names.at_top(module, name)
    last = max((b.start_byte for b in binders if exports.is_unconditional(module, b)), default=0)
    return [b for b in binders if b.start_byte >= last or names.scope_of(b) != module.root]


class _Resolver:
    """Answers for one file. A wide one also looks into choices, tables, `getattr` and `partial`."""

    def __init__(self, is_wide: bool) -> None:
        self._is_wide = is_wide
        self._walk = Walk(_MAX_STEPS)

    @staticmethod
    def of(source: Source, is_wide: bool) -> "_Resolver":
        """It holds nodes, so it goes when the file's tree does."""
        return source.module.remember(("resolver", source.project, is_wide), lambda: _Resolver(is_wide))

    def one(self, meanings: _Meanings) -> str:
        found = set()
        for written in meanings:
            ends = {_dotted(end) if _is_outside(end) else UNKNOWN for end in self.follow(written)}
            found.add(ends.pop() if len(ends) == 1 and UNKNOWN not in ends else _dotted(written))
        return found.pop() if len(found) == 1 else UNKNOWN

    def expression(self, source: Source, node: Node) -> _Meanings:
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

    def name(self, source: Source, name: str, at: Node) -> _Meanings:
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
            return (_Imported(source, "builtins", (name,)),)
        return (None, *(_Imported(source, package, (name,)) for package in libraries))  # of an older torch

    def _bound(
        self, source: Source, name: str, binders: list[Node], stars: list[tuple[Node, str]], is_deferred: bool
    ) -> _Meanings:
        """What some binders and star imports, the later over the earlier, leave in a name."""
        module = source.module
        if len(binders) > _MAX_MEANINGS and any(binder.type not in edits.IMPORTS for binder in binders):
            return _UNKNOWN
        found: list[_Meaning] = []
        is_open = False
        for statement, package in reversed(stars):
            if any(
                b.start_byte > statement.start_byte and exports.is_unconditional(module, b) for b in binders
            ):
                break
            offer = exports.by_star(source, package, name)
            # A library is not taken to replace what the file itself binds, or a built-in.
            if offer is Offer.NO or (offer <= Offer.LISTED and (binders or hasattr(builtins, name))):
                continue
            found.append(_Imported(source, package, (name,)))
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

    def _binder(self, source: Source, binder: Node, name: str) -> _Meanings:
        return self._walk.ask((binder, name), lambda: self._given(source, binder, name), _UNKNOWN)

    def _given(self, source: Source, binder: Node, name: str) -> _Meanings:
        module = source.module
        if binder.type in edits.IMPORTS:
            return tuple(
                _Imported(source, each.module, (each.member,))
                if each.member
                else _Imported(source, each.module if each.alias else name)
                for each in imports_binding(module, binder, name)
            )
        value = names.assigned(module, binder, name)
        if value and value.type == "none":  # it stands in until the real one is there
            return ()
        found = self.expression(source, value) if value else _UNKNOWN
        return (_Bound(source, binder, name),) if found == _UNKNOWN else found

    def _any_of(self, source: Source, node: Node, parts: Iterable[Node]) -> _Meanings:
        def work_out() -> _Meanings:
            given = (part for part in parts if part.type != "none")
            return _distinct(each for part in given for each in self.expression(source, part)) or _UNKNOWN

        return self._walk.ask((node, "any of"), work_out, _UNKNOWN)

    def _computed(self, source: Source, node: Node) -> _Meanings:
        if node.type == "conditional_expression":
            return self._any_of(source, node, arms_of(node))
        if node.type in ("parenthesized_expression", "boolean_operator"):
            return self._any_of(source, node, items(node))
        if node.type == "subscript":
            return self._any_of(source, node, _entries(source, owner_of(node)))
        return self._result(source, node) if node.type == "call" else _UNKNOWN

    def _result(self, source: Source, call: Node) -> _Meanings:
        module = source.module
        arguments, _ = module.arguments(call)
        found: list[_Meaning] = []
        for function in self.expression(source, callee_of(call)):
            if _dotted(function) == "functools.partial" and arguments:
                found += self.expression(source, arguments[0])
            elif _dotted(function) == "builtins.getattr" and len(arguments) > 1:
                owners = self.expression(source, arguments[0])
                for member in _strings(source, arguments[1]):
                    found += _with_members(owners, (member,)) if member else _UNKNOWN
                if defaults := arguments[2:]:
                    found += self._any_of(source, call, defaults)
            elif isinstance(function, _Bound) and function.binder.type == "function_definition":
                found += self._any_of(source, function.binder, names.results(module, function.binder))
            else:
                found.append(None)
        return _distinct(found)

    def follow(self, meaning: _Meaning) -> _Meanings:
        """Where a path ends once it is followed through the project's modules."""
        if not isinstance(meaning, _Imported):
            return (meaning,)
        return self._walk.ask(meaning, lambda: self._followed(meaning), _UNKNOWN)

    def _followed(self, path: _Imported) -> _Meanings:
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
        return (_Global(owner) if owner else path,)

    def left_in(self, owner: Source, name: str) -> _Meanings:
        """What a global is, in the terms of its own file, once that has run."""
        return self._bound(owner, name, _last_binders(owner, name), names.stars(owner.module), False)

    def global_name(self, owner: Source, name: str, members: tuple[str, ...]) -> _Meanings:
        if not exports.may_hand_on(owner, name):
            return (_Global(owner, (name, *members)),)
        found = self.left_in(owner, name)
        return (
            _distinct(end for each in _with_members(found, members) for end in self.follow(each)) or _UNKNOWN
        )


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
