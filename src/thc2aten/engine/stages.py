"""The two ways of running fixers through the edit loop: across a project, and on one file."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from thc2aten.core.model import Site, Skip
from thc2aten.engine import order, registry
from thc2aten.engine.draft import Draft
from thc2aten.engine.settings import Settings, SettingsOf, applies
from thc2aten.project import Source
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.known import legacy
from thc2aten.project.native import reach
from thc2aten.syntax.bounds import TooLarge


def applying(sites: Iterable[Site], source: Source, settings: Settings) -> Iterator[Site]:
    wanted = filter(settings.wants, sites)
    return (s._replace(path=source.path) for s in wanted if applies(s.rule, source, s.offset, settings))


def rewrite_file(draft: Draft, path: Path) -> list[Site]:
    """Gives the sites that stay."""

    def find() -> Iterator[Site]:
        source = draft.alone(path)
        sites = applying(registry.file_sites(source, draft.settings), source, draft.settings)
        return (_with_helper_weighed(source, site, draft.settings) for site in sites)

    return draft.settle(find, until_quiet=True)


def _with_helper_weighed(source: Source, site: Site, settings: Settings) -> Site:
    """A fix is not whole if it needs a helper header, and the file cannot include one."""
    headers = (*site.includes, *settings.catalog.rules[site.rule].includes) if site.edits else ()
    helper = next((header for header in headers if header.startswith(legacy.HELPER_PREFIX)), None)
    if not helper:
        return site
    if (host := reach.nesting_includer(source)) and not _includes(host, helper):
        message = f'first include "{helper}" in {host.path.name}, which includes this file inside braces'
    elif (reader := reach.text_compiler(source)) and not _includes(source, helper):
        message = f'first put "{helper}" on the include path of {reader.path.name}, which compiles this text'
    else:
        return site
    return site._replace(safe=False, message=message)


def _includes(source: Source, helper: str) -> bool:
    return any(each.header.endswith(helper) for each in source.code.includes)


class ProjectStage:
    """Takes the fixes that span files. A fix is taken whole if it touches a selected file."""

    def __init__(self, draft: Draft, paths: Iterable[Path], settings_of: SettingsOf | None = None) -> None:
        """A site is judged by the settings of the file where it stands."""
        self.draft = draft
        self.selected = dict.fromkeys(paths)
        self.frozen: set[Path] = set()
        self.skipped: list[Skip] = []
        self.settings_of = settings_of or (lambda _: draft.settings)
        self._in_force = list(dict.fromkeys(map(self.settings_of, self.selected)))  # grows as sites are seen

    def _selected_in(self, language: str | None) -> list[Path]:
        """The selected files of a language, or with None all of them."""
        language_of = self.draft.project.finder.language
        return [path for path in self.selected if language is None or language_of(path) == language]

    def run(self) -> None:
        for language in order.PROJECT_STAGE:
            if self._selected_in(language):
                for fixer in registry.for_project(language):
                    self._run(fixer)

    def _run(self, fixer: registry.ProjectFixer) -> None:
        for settings in self._in_force:
            if not settings.active.isdisjoint(fixer.rules):
                self.draft.settings = settings
                try:
                    self._settle(fixer)
                except TooLarge as error:
                    path = self.draft.project.path_of(error.text) or self.draft.project.root
                    self.skipped.append(
                        Skip(path, f"{error}, so {fixer.rules[0]} was not applied", failed=True)
                    )

    def _settle(self, fixer: registry.ProjectFixer) -> None:
        known = len(self.draft.taken)
        for site in self.draft.settle(partial(self._sites, fixer)):
            self.frozen.update(site.freezes)
        for site in self.draft.taken[known:]:
            made = (path for path, _ in site.creates if path.suffix in TRANSLATION_UNITS)
            self.selected.update(dict.fromkeys([*site.related, *(new for _, new in site.renames), *made]))
            for old, _ in site.renames:
                self.selected.pop(old, None)

    def _sites(self, fixer: registry.ProjectFixer) -> Iterator[Site]:
        project, settings = self.draft.project, self.draft.settings
        paths = self._selected_in(fixer.language)
        if not paths:
            return
        for found in registry.attributed(fixer, fixer.find(project, paths, settings)):
            site = found.with_paths(project.finder.real)
            source = project.source(site.path) if site.path else None
            if not source or self.selected.keys().isdisjoint([source.path, *site.related, *site.touched]):
                continue
            if (own := self.settings_of(source.path)) != settings:
                if own not in self._in_force:
                    self._in_force.append(own)
            elif settings.wants(site) and applies(site.rule, source, site.offset, settings):
                yield self._within_bounds(site)
            elif site.rule in settings.active:
                self.frozen.update(site.freezes)

    def _within_bounds(self, site: Site) -> Site:
        """The site, without its fix if that would edit a file that must be left."""
        for path in (*site.edits_by_file(), *(old for old, _ in site.renames)):
            reason = self.draft.project.finder.reason_to_leave(path)
            if path in self.frozen:
                reason = "belongs to an extension that cannot be ported"
            if reason:
                return self.draft.refused(site, f"the fix must also edit {path.name}, which {reason}")
        return site
