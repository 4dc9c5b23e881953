"""What one run is asked to do."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.model import Site
from thc2aten.engine.catalog import Catalog, load_catalog
from thc2aten.engine.suppressions import is_suppressed
from thc2aten.project import Source
from thc2aten.project.guards.cpp import is_for_amd
from thc2aten.project.known.toolkit import Toolkit


class Settings(NamedTuple):
    active: frozenset[str]  # rule ids
    unsafe: bool = False
    rule_folders: tuple[Path, ...] = ()
    cuda: Toolkit = Toolkit()
    named: frozenset[str] = frozenset()  # the rules that were selected by their ids
    seen: frozenset[tuple[str, str]] = frozenset()  # a rule, and an exported function that a probe faulted
    only_where_seen: frozenset[str] = frozenset()  # the hints that are active for that reason alone

    @property
    def catalog(self) -> Catalog:
        return load_catalog(self.rule_folders)

    def allows(self, site: Site) -> bool:
        return site.has_fix and (site.safe or self.unsafe or self.was_seen(site))

    def wants(self, site: Site) -> bool:
        return site.rule not in self.only_where_seen or self.was_seen(site)

    def was_seen(self, site: Site) -> bool:
        return any((site.rule, name) in self.seen for name in site.operators)


SettingsOf = Callable[[Path], Settings]  # a folder may have a configuration of its own


def applies(rule_id: str, source: Source, offset: int, settings: Settings) -> bool:
    if rule_id not in settings.active or is_suppressed(source, rule_id, offset):
        return False
    rule = settings.catalog.rules[rule_id]
    if rule.nvidia_only and is_for_amd(source.code, offset):
        return False
    return not rule.torch_only or source.uses_torch
