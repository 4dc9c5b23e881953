"""Which rules run, how one is run, and whether its fix may be taken."""

import importlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from thc2aten.catalog import Catalog, Rule, load_catalog
from thc2aten.changes import apply
from thc2aten.model import Edit, Safety, Severity, Site
from thc2aten.project.source import Source
from thc2aten.syntax.mask import blank_comments_and_literals

MAX_PASSES = 12


class Settings(NamedTuple):
    active: frozenset[str]
    unsafe: bool = False
    rule_folders: tuple[Path, ...] = ()

    @property
    def catalog(self) -> Catalog:
        return load_catalog(self.rule_folders)

    def woken(self, source: Source, stage: str) -> list[Rule]:
        """The active rules of a stage that have a word in the file, in the catalogue's order."""
        catalog = self.catalog
        if source.language == "python":  # its few words are found faster than all its words are listed
            python = catalog.python_rules
            return [
                r
                for r in python
                if r.stage == stage and r.id in self.active and any(w in source.text for w in r.triggers)
            ]
        ids = {rule.id for word in source.words & catalog.words for rule in catalog.by_word[word]}
        rules = [rule for rule in catalog.rules.values() if rule.id in ids and rule.id in self.active]
        return [rule for rule in rules if rule.stage == stage and rule.language in (source.language, "any")]

    def allows(self, site: Site) -> bool:
        return site.has_fix and (site.safe or self.unsafe)


class Note(NamedTuple):
    """A finding that has no line and column yet."""

    offset: int
    rule: str
    severity: Severity
    message: str
    fix: Safety | None
    fixed: bool
    notice: str


def note(rule: Rule, site: Site, offset: int, fixed: bool) -> Note:
    fix: Safety | None = ("safe" if site.safe else "unsafe") if site.has_fix or fixed else None
    message = ". ".join(filter(None, (site.message or rule.summary, site.notice)))
    return Note(offset, rule.id, site.severity or rule.severity, message, fix, fixed, site.notice)


@cache
def fixer(name: str) -> Callable[..., Iterable[Site]]:
    """`package.module.function` under thc2aten, imported when first needed."""
    module, _, function = name.rpartition(".")
    found: Callable[..., Iterable[Site]] = getattr(importlib.import_module(f"thc2aten.{module}"), function)
    return found


def sites(rule: Rule, source: Source) -> Iterator[Site]:
    found = chain(
        fixer("fixers.patterns.rewrite")(source, rule) if rule.patterns else (),
        fixer(rule.fixer)(source) if rule.fixer else (),
    )
    # Asked last, because for a header it means reading all that include it.
    return (site for site in found if not rule.torch_only or source.uses_torch)


def guarded(rule: Rule, site: Site, source: Source) -> Site:
    """The site, without its fix if that would damage the syntax."""
    if not site.edits or source.language != "c++":
        return site
    edits = sorted(site.edits, key=lambda edit: edit[:2])
    overlapping = any(a.end > b.start for a, b in zip(edits, edits[1:], strict=False))  # noqa: RUF007
    if overlapping or _unbalances(source, edits) or (not rule.shipped and _adds_parse_errors(source, edits)):
        return site._replace(
            edits=(), message=f"{site.message or rule.summary} (the fix would break the syntax here)"
        )
    return site


def _unbalances(source: Source, edits: Sequence[Edit]) -> bool:
    removed = "".join(source.code.mask[edit.start : edit.end] for edit in edits)
    added = " ".join(edit.text for edit in edits)
    if re.search(r"""["'/]""", added):
        added = blank_comments_and_literals(added)
    return any(
        removed.count(opener) - removed.count(closer) != added.count(opener) - added.count(closer)
        for opener, closer in ("()", "[]", "{}")
    )


def _adds_parse_errors(source: Source, edits: Sequence[Edit]) -> bool:
    """Shipped rules are compiled in our tests; a user's rule has to get past a grammar."""
    from thc2aten.syntax.grammar import count_errors

    statement = source.code.statement(edits[0].start)
    start, end = min(statement.start, edits[0].start), max(statement.end, edits[-1].end)
    before = source.text[start:end]
    after = apply(before, (Edit(edit.start - start, edit.end - start, edit.text) for edit in edits))
    return count_errors(after) > count_errors(before)
