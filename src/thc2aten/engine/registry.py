"""Fixers register themselves here. A fixer bears the name of its rule, yields sites, and never writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.model import Site
from thc2aten.engine import families, order, patterns
from thc2aten.engine.catalog import load_catalog
from thc2aten.engine.guards import with_guards_weighed
from thc2aten.engine.settings import Settings, applies
from thc2aten.project import Project, Source
from thc2aten.syntax.cpp import editing, nodes

FileFinder = Callable[[Source, Settings], Iterable[Site]]
CallFinder = Callable[[Source, nodes.Call, Settings], Iterable[Site]]
ProjectFinder = Callable[[Project, Sequence[Path], Settings], Iterable[Site]]


class FileFixer(NamedTuple):
    rules: tuple[str, ...]  # its own, then any other that its sites may name
    language: str
    words: frozenset[str]
    find: FileFinder


class ProjectFixer(NamedTuple):
    rules: tuple[str, ...]
    language: str | None
    words: frozenset[str]
    find: ProjectFinder


_FILE_FIXERS: dict[str, FileFixer] = {}
_PROJECT_FIXERS: dict[str, ProjectFixer] = {}


@cache
def for_file(language: str | None) -> list[FileFixer]:
    families.load(language)
    rules = dict.fromkeys([*order.FILE_STAGE_FIRST, *load_catalog().rules])
    found = [_FILE_FIXERS[rule] for rule in rules if rule in _FILE_FIXERS]
    return [fixer for fixer in found if fixer.language == language]


def for_project(language: str | None) -> list[ProjectFixer]:
    families.load(language)
    return [_PROJECT_FIXERS[rule] for rule in order.PROJECT_STAGE[language]]


def every_fixer() -> Iterator[FileFixer | ProjectFixer]:
    for language in order.PROJECT_STAGE:
        yield from for_file(language)
        yield from for_project(language)


def attributed(fixer: FileFixer | ProjectFixer, sites: Iterable[Site]) -> Iterator[Site]:
    """The sites, each under the fixer's own rule unless it names another."""
    return (site if site.rule else site._replace(rule=fixer.rules[0]) for site in sites)


def _rules(function: Callable[..., object], also: Sequence[str]) -> tuple[str, ...]:
    return (function.__name__.replace("_", "-"), *also)


def on_file(
    *words: str, language: str = "c++", also: Sequence[str] = ()
) -> Callable[[FileFinder], FileFinder]:
    """Run for each named file that holds one of the words, if any are given, until it stops changing."""

    def register(find: FileFinder) -> FileFinder:
        rules = _rules(find, also)
        _FILE_FIXERS[rules[0]] = FileFixer(rules, language, frozenset(words), find)
        return find

    return register


def on_call(*callees: str, also: Sequence[str] = ()) -> Callable[[CallFinder], CallFinder]:
    """Run for each call of `at::name`, `.member` or `.member<`. One that cannot be read is reported."""

    def register(find: CallFinder) -> CallFinder:
        rules = _rules(find, also)

        def find_all(source: Source, settings: Settings) -> Iterator[Site]:
            for offset in source.callees(*callees):
                if not any(applies(rule, source, offset, settings) for rule in rules):
                    continue
                if source.code.at(offset).is_damaged:
                    if source.uses_torch:
                        yield patterns.unreadable(source, offset, settings)
                elif call := nodes.call_at(source.code, offset):
                    yield from find(source, call, settings)

        find_all.__name__ = find.__name__
        on_file(*(callee.strip(".<").rpartition("::")[2] for callee in callees), also=also)(find_all)
        return find

    return register


def on_project(
    language: str | None = None, also: Sequence[str] = (), words: Sequence[str] = ()
) -> Callable[[ProjectFinder], ProjectFinder]:
    """For fixes across files. Gets the named files of a language. With none it gets all.

    `words` lead `explain` to the rule.
    """

    def register(find: ProjectFinder) -> ProjectFinder:
        rules = _rules(find, also)
        _PROJECT_FIXERS[rules[0]] = ProjectFixer(rules, language, frozenset(words), find)
        return find

    return register


def file_sites(source: Source, settings: Settings) -> Iterator[Site]:
    """What the patterns and the fixers that a file wakes find in it."""
    if source.language == "c++":
        for site in (*patterns.sites(source, settings), *_fixers_sites(source, settings)):
            edits = editing.keeping_comments(source.code, site.edits)
            yield with_guards_weighed(source, site._replace(edits=edits), settings)
    else:
        yield from _fixers_sites(source, settings)


def _fixers_sites(source: Source, settings: Settings) -> Iterator[Site]:
    for fixer in for_file(source.language):
        if settings.active.isdisjoint(fixer.rules):
            continue
        if not fixer.words or not source.words.isdisjoint(fixer.words):
            yield from attributed(fixer, fixer.find(source, settings))
