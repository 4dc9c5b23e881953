"""Fixers register themselves here. A fixer bears the name of its rule, yields sites, and never writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.model import Site
from thc2aten.engine import patterns
from thc2aten.engine.guards import with_guards_weighed
from thc2aten.engine.settings import Settings, applies
from thc2aten.project import Project, Source
from thc2aten.syntax.cpp import editing, nodes

FileFinder = Callable[[Source, Settings], Iterable[Site]]
CallFinder = Callable[[Source, nodes.Call, Settings], Iterable[Site]]
ProjectFinder = Callable[[Project, Sequence[Path], Settings], Iterable[Site]]


class Fixer(NamedTuple):
    rules: tuple[str, ...]  # its own, then any other that its sites may name
    language: str | None
    words: Sequence[str] = ()

    def own(self, sites: Iterable[Site]) -> Iterator[Site]:
        return (site if site.rule else site._replace(rule=self.rules[0]) for site in sites)


FILE_FIXERS: list[tuple[Fixer, FileFinder]] = []
PROJECT_FIXERS: list[tuple[Fixer, ProjectFinder]] = []


def _rules(function: Callable[..., object], also: Sequence[str]) -> tuple[str, ...]:
    return (function.__name__.replace("_", "-"), *also)


def on_file(
    *words: str, language: str = "c++", also: Sequence[str] = ()
) -> Callable[[FileFinder], FileFinder]:
    """Run for each named file that holds one of the words, until the file stops changing."""

    def register(find: FileFinder) -> FileFinder:
        FILE_FIXERS.append((Fixer(_rules(find, also), language, words), find))
        FILE_FIXERS.sort(key=lambda entry: entry[0].rules)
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
                    yield from [patterns.unreadable(source, offset, settings)] * source.uses_torch
                elif call := nodes.call_at(source.code, offset):
                    yield from find(source, call, settings)

        find_all.__name__ = find.__name__
        on_file(*(callee.strip(".<").rpartition("::")[2] for callee in callees), also=also)(find_all)
        return find

    return register


def on_project(
    language: str | None = None, also: Sequence[str] = (), words: Sequence[str] = ()
) -> Callable[[ProjectFinder], ProjectFinder]:
    """For fixes across files. Gets the named files of a language. With none it gets all, and goes first.

    `words` lead `explain` to the rule.
    """

    def register(find: ProjectFinder) -> ProjectFinder:
        PROJECT_FIXERS.append((Fixer(_rules(find, also), language, words), find))
        PROJECT_FIXERS.sort(key=lambda entry: (entry[0].language or "", entry[0].rules))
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
    for fixer, find in FILE_FIXERS:
        if fixer.language == source.language and not settings.active.isdisjoint(fixer.rules):
            if not source.words.isdisjoint(fixer.words):
                yield from fixer.own(find(source, settings))
