"""A fault behind a version test that cannot be evaluated may never be compiled."""

from thc2aten.core.model import Site
from thc2aten.engine.settings import Settings
from thc2aten.project import Source
from thc2aten.project.guards.cpp import is_behind_unknown_version


def with_guards_weighed(source: Source, site: Site, settings: Settings) -> Site:
    """An error in C++ is only a warning behind such a test."""
    if not site.rule or (site.severity or settings.catalog.rules[site.rule].severity) != "error":
        return site
    is_guarded = is_behind_unknown_version(source.code, site.offset)
    return site._replace(severity="warning") if is_guarded else site
