"""The Python names and keywords that code could not have used before some release of torch."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.age.dating import EARLIEST, NEVER, Mark, Release, parse_release, table
from thc2aten.project.guards import attempts
from thc2aten.project.guards import python as guards
from thc2aten.project.known import torch_names
from thc2aten.project.project import Source
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module


class _Entry(NamedTuple):
    dotted: str
    keyword: str  # empty for the name itself
    since: Release

    @property
    def name(self) -> str:
        return self.dotted.rpartition(".")[2]


@cache
def _by_word() -> dict[str, list[_Entry]]:
    index: dict[str, list[_Entry]] = {}
    for text, release in torch_names.introduced().items():
        owner, _, last = text.rpartition(".")
        word, since = last.removesuffix("="), parse_release(release)
        entry = _Entry(text, "", since) if word == last else _Entry(owner, word, since)
        # The name of a method alone says nothing, for its receiver may be anything.
        if since > EARLIEST and owner != "torch.Tensor":
            index.setdefault(word, []).append(entry)
    return index


def marks(source: Source, since: Release) -> Iterator[Mark]:
    """Those that need this release or a later one. What is used only if it is there needs nothing."""
    if not source.may_name("torch"):
        return
    for word in sorted(source.words & _by_word().keys()):
        for entry in _by_word()[word]:
            if entry.since >= since and _may_spell(source, entry):
                for node in _uses(source.module, entry):
                    if not attempts.is_in_try(node) and not guards.depends_on_version(source, node):
                        text = f"{entry.keyword}=" if entry.keyword else entry.dotted
                        yield Mark(entry.since, NEVER, text, source, node.start_byte)
                        break


def may_be_ours(mark: Mark) -> bool:
    """Whether an earlier migration may have written it."""
    return mark.text.startswith(tuple(table("written")["python"].split()))


def _may_spell(source: Source, entry: _Entry) -> bool:
    """Spares most files a parse."""
    if entry.keyword:
        return entry.name in source.words
    owner = entry.dotted.rpartition(".")[0]
    return f".{entry.name}" in source.text or f"from {owner} " in source.text


def _uses(module: Module, entry: _Entry) -> Iterator[Node]:
    if entry.keyword:
        for call in names.calls(module, entry.name):
            callee = names.callee(module, call) or f"torch.Tensor.{entry.name}"
            if callee == entry.dotted and entry.keyword in module.arguments(call)[1]:
                yield call
        return
    for name in module.identifiers(entry.name):
        statement = edits.statement_of(name)
        if statement.type in edits.IMPORTS:
            paths = [f"{path}." for _, path, _ in edits.imported(module, statement)]
            if any(path.startswith(f"{entry.dotted}.") for path in paths):
                yield statement
        elif name.parent and names.resolve(module, name.parent) == entry.dotted:
            yield name.parent
