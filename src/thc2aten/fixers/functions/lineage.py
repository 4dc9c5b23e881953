"""A gate: the words and files to which torch's Function may have spread, by subclasses and aliases."""

from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from thc2aten.fixers.python import chains, code_search
from thc2aten.project import Project, Source
from thc2aten.syntax.cpp import words_of
from thc2aten.syntax.python import names
from thc2aten.syntax.python.outline import without_prose
from thc2aten.syntax.python.tree import Module, items, owner_of

TORCH_BASES = ("Function", "InplaceFunction", "NestedIOFunction")
SHARED_PART = "Function"  # of those, and of most subclasses, so that one search serves them all


class Lineage:
    """Goes by words alone, so it takes namesakes in too. Only its "no" is final."""

    def __init__(self, project: Project) -> None:
        self._paths: set[Path] = set()
        pending = [(source, _bases_named(source)) for source in project.containing(SHARED_PART)]
        seen = set(TORCH_BASES)
        for source, words in pending:
            if words:
                self._paths.add(source.path)
                for word in sorted(_derived(source.module, words) - seen):
                    seen.add(word)
                    pending += [(taker, {word}) for taker in _takers(project).get(word, ())]

    @staticmethod
    def of(project: Project) -> "Lineage":
        return project.remember("lineage of Function", lambda: Lineage(project))

    def may_reach(self, source: Source) -> bool:
        return source.path in self._paths or source.may_contain(SHARED_PART)


def _bases_named(source: Source) -> set[str]:
    """The classes of torch that the code may name. `getattr` can take one from a string."""
    words = source.words & set(TORCH_BASES)
    if not words or source.may_name("getattr"):
        return words
    return words & words_of(without_prose(source.text))


def _takers(project: Project) -> dict[str, list[Source]]:
    """By word, the files that may have it from another module of the project."""

    def find() -> dict[str, list[Source]]:
        found: dict[str, list[Source]] = {}
        for source in project.containing("import"):
            for word in chains.taken_from_project(source):
                found.setdefault(word, []).append(source)
        return found

    return project.remember("takers of words", find)


def _derived(module: Module, words: set[str]) -> set[str]:
    """Some names, and those of all the subclasses and aliases that a module makes of them."""
    found = words | module.remember("names of computed classes", lambda: _computed(module))
    pending = list(found)
    while pending:
        given = {
            name for node in code_search.named(module, pending.pop()) for name in _names_given(module, node)
        }
        pending += given - found
        found |= given
    return found


def _computed(module: Module) -> set[str]:
    """The classes with a base that words do not lead to, such as `base()` or a variable that holds that."""
    found = set()
    for heir in module.nodes("class_definition"):
        bases = items(heir.child_by_field_name("superclasses"))
        if any(base.type != "keyword_argument" and _is_computed(module, base) for base in bases):
            found.add(module.field(heir, "name"))
    return found


def _is_computed(module: Module, base: Node) -> bool:
    head = base
    while head.type == "attribute":
        head = owner_of(head)
    if head.type != "identifier" or module[head] == "self":
        return True
    return bool(names.values(module, head))


def _names_given(module: Module, node: Node) -> Iterator[str]:
    yield from names.aliases_given(module, node)
    heir = node.parent.parent if node.parent else None
    if heir and heir.child_by_field_name("superclasses") == node.parent:
        yield module.field(heir, "name")
