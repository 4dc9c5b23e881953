"""The Python names and keywords that code could not have used before some release of torch."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.age.dating import EARLIEST, NEVER, Mark, Release, parse_release, table
from thc2aten.project.guards import attempts
from thc2aten.project.guards import python as guards
from thc2aten.project.known import torch_names
from thc2aten.project.project import Source
from thc2aten.project.python import exports, imports, meanings
from thc2aten.syntax.python import edits

_METHODS = "torch.Tensor"


class _Entry(NamedTuple):
    owner: str
    name: str
    keyword: str  # empty for the name itself
    since: Release

    @property
    def dotted(self) -> str:
        return f"{self.owner}.{self.name}"

    @property
    def text(self) -> str:
        return f"{self.keyword}=" if self.keyword else self.dotted


@cache
def _by_word() -> dict[str, list[_Entry]]:
    index: dict[str, list[_Entry]] = {}
    for text, release in torch_names.introduced().items():
        owner, _, last = text.rpartition(".")
        since = parse_release(release)
        # The name of a method alone says nothing, for its receiver may be anything.
        if since == EARLIEST or owner == _METHODS:
            continue
        if last.endswith("="):
            owner, _, function = owner.rpartition(".")
            entry = _Entry(owner, function, last.removesuffix("="), since)
        else:
            entry = _Entry(owner, last, "", since)
        index.setdefault(entry.keyword or entry.name, []).append(entry)
    return index


def marks(source: Source, since: Release, with_ours: bool = True) -> Iterator[Mark]:
    """What needs this release or a later one. `with_ours` counts what a migration may have written."""
    project = source.project
    for entry in project.remember(("newer entries", source), partial(_entries, source)):
        if entry.since >= since and (with_ours or not may_be_ours(entry.text)):
            if mark := project.remember(("newer name", source, entry), partial(_mark, source, entry)):
                yield mark


def may_be_ours(text: str) -> bool:
    """Whether an earlier migration may have written a name or a keyword."""
    return text.startswith(_written())


@cache
def _written() -> tuple[str, ...]:
    return tuple(table("written")["python"].split())


def _entries(source: Source) -> list[_Entry]:
    """The entries whose words the file has."""
    if not source.may_contain("import"):
        return []
    by_word, words = _by_word(), source.words
    return [
        entry for word in sorted(by_word.keys() & words) for entry in by_word[word] if entry.name in words
    ]


def _mark(source: Source, entry: _Entry) -> Mark | None:
    """The first use that the code cannot do without. What is used only if it is there needs nothing."""
    for node in _calls_with_keyword(source, entry) if entry.keyword else _uses(source, entry):
        if not attempts.is_in_try(node) and not guards.depends_on_version(source, node):
            return Mark(entry.since, NEVER, entry.text, source, node.start_byte)
    return None


def _calls_with_keyword(source: Source, entry: _Entry) -> Iterator[Node]:
    if not source.may_contain(f"{entry.keyword}=", f"{entry.keyword} ", f"{entry.keyword}\t"):
        return
    if not source.may_match(_may_pass(entry.name, entry.keyword)):
        return
    for node in meanings.mentions(source, entry.name):
        call = edits.call_of(node)
        if call and entry.keyword in source.module.arguments(call)[1]:
            if (meanings.of(source, node) or f"{_METHODS}.{entry.name}") == entry.dotted:
                yield call


@cache
def _may_pass(function: str, keyword: str) -> re.Pattern[str]:
    """A function is given another name, or its call has the keyword or is too involved to tell."""
    plain = r"""[^()'"#]"""
    undecided = rf"""{keyword}\s*=|['"#]|\({plain}*[('"#]"""
    arguments = rf"\s*\((?:{plain}|\({plain}*\))*?(?:{undecided})"
    return re.compile(rf"{function}(?<!\w{function})(?:{arguments}|\s+as\b|[ \t]*[#;\r\n])")


def _uses(source: Source, entry: _Entry) -> Iterator[Node]:
    if entry.dotted in _imported(source).loaded:
        for statement, each in imports.with_statements(source):
            if f"{each.path}.".startswith(f"{entry.dotted}."):
                yield statement
    if _may_spell(source, entry):
        for name in source.module.identifiers(entry.name):
            member = name.parent
            if member and member.type == "attribute" and meanings.of(source, member) == entry.dotted:
                yield member


def _may_spell(source: Source, entry: _Entry) -> bool:
    """A gate: whether the file may have `owner.name`, under any name for the owner."""
    if not source.may_contain(f".{entry.name}"):
        return False
    last = entry.owner.rpartition(".")[2]
    imported = _imported(source)
    spellings = tuple(
        bound + entry.owner.removeprefix(meant)
        for bound, meant in imported.of_torch
        if f"{entry.owner}.".startswith(f"{meant}.")
    )
    owners = [last, *spellings, *imported.of_others]
    if "*" in imported.of_others:
        owners += exports.borrowed(source).get(last, ())
    if source.may_contain(*(f"{owner}.{entry.name}" for owner in owners)):
        return True
    return bool(spellings) and source.may_match(_may_assign(spellings))


class _Imported(NamedTuple):
    loaded: set[str]  # each of torch's paths that an import goes through
    of_torch: list[tuple[str, str]]  # each name that an import binds to something of torch's, and its path
    of_others: list[str]  # the names from other modules, which may hand on one of torch's


def _imported(source: Source) -> _Imported:
    def find() -> _Imported:
        found = _Imported(set(), [], [])
        for each in imports.of(source):
            parts = each.path.split(".")
            if parts[0] == "torch":
                found.loaded.update(accumulate(parts, "{}.{}".format))
                found.of_torch.append((each.bound, each.path if each.member or each.alias else each.bound))
            elif each.is_star or (each.member and source.may_contain(f"{each.bound}.")):
                found.of_others.append(each.bound)
        return found

    return source.project.remember(("imported of torch", source), find)


@cache
def _may_assign(spellings: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"=[ \t(]*(?:{'|'.join(map(re.escape, spellings))})(?![\w.])")
