"""The entry of the Function port: it finds the files that may define or call one."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.functions.classes import FunctionClass, function_classes, referred_to
from thc2aten.fixers.functions.holders import is_plainly_stored
from thc2aten.fixers.functions.lineage import Lineage
from thc2aten.fixers.python import code_search
from thc2aten.project import Project, Source
from thc2aten.project.python import imports
from thc2aten.syntax.python.edits import call_of, references
from thc2aten.syntax.python.tree import callee_of

_FORWARD = re.compile(r"def[\s\\]+forward\b")
_CALL_OF_CALL = re.compile(r"\)[\s\\]*\(")
_STORED_CALL = re.compile(r"=[\s\\]*(\w+)[\s\\]*\(")
_FEW_FILES = 16  # parsing this many is quicker than a gate that reads the whole project


@on_project("python")
def legacy_function(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    sources = list(project.sources(selected))
    if len(sources) > _FEW_FILES:
        sources = list(filter(Lineage.of(project).may_reach, sources))
    defined = [
        found for source in sources if source.may_match(_FORWARD) for found in function_classes(source)
    ]
    known = {found.name for found in defined}
    called = [(source, found) for source in sources for found in _instantiated_in(source, known)]
    # A caller leads to definitions that were not named.
    reached = [*defined, *(found for _, found in called)]
    legacy = {found.source.path: found.source for found in reached if found.forward.is_bound}
    static = [(caller, found) for caller, found in called if not found.forward.is_bound]
    if not legacy and not static:
        return
    from thc2aten.fixers.functions import sites

    for path in sorted(legacy):
        yield from sites.sites(legacy[path])
    for caller, found in static:
        yield from sites.old_calls(found, caller)


def _instantiated_in(source: Source, known: set[str]) -> list[FunctionClass]:
    """Each Function `F` that a file calls an instance of in plain sight or, if its name is `known`, makes."""
    found = (referred_to(source, callee) for callee in _constructors(source, known))
    return list(dict.fromkeys(each for each in found if each))


def _constructors(source: Source, known: set[str]) -> Iterator[Node]:
    for name in sorted(source.words & known):
        yield from filter(call_of, code_search.named(source.module, name))
    if source.may_match(_CALL_OF_CALL):
        yield from (callee_of(call) for call in source.module.nodes("call") if call_of(call))
    for name in sorted(_stored_imports(source)):
        calls = filter(None, map(call_of, references(source.module, name)))
        yield from (callee_of(call) for call in calls if is_plainly_stored(source.module, call))


def _stored_imports(source: Source) -> set[str]:
    """A gate: the names whose result the file may store, and that it may have from a Function's module."""
    stored = set(_STORED_CALL.findall(source.text))
    taken = [each for each in imports.of(source) if each.bound in stored or each.is_star] if stored else []
    own = [each for each in taken if each.member and imports.find_module(source, each.module)]
    return stored if any(each.is_star for each in own) else {each.bound for each in own}
