"""Migrates one file. The result depends on the project as it was, never on other files' results."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from thc2aten.catalog import Rule
from thc2aten.changes import EditSet, Revision
from thc2aten.engine import rules
from thc2aten.engine.rules import MAX_PASSES, Note, Settings
from thc2aten.engine.suppressions import Suppressions
from thc2aten.fixers import includes
from thc2aten.legacy import HELPER_PREFIX, is_for_amd
from thc2aten.model import Edit, Site
from thc2aten.project.project import Project
from thc2aten.project.reading import Unreadable, check_nesting
from thc2aten.project.source import TRANSLATION_UNITS, Source


class FileResult(NamedTuple):
    edits: Sequence[Edit] = ()
    notes: Sequence[Note] = ()
    helpers: Sequence[str] = ()  # the helper headers that the file now includes
    failure: str = ""


def migrate_file(project: Project, path: Path, settings: Settings, named: bool = True) -> FileResult:
    """A file that was not `named` only gains the includes that other files' edits took from it."""
    source = project.source(path)
    if not source:
        return FileResult(failure=project.unreadable.get(path, "cannot be read"))
    try:
        if source.language == "c++":
            check_nesting(source.text)
        return _Migration(source, settings).run(named)
    except Unreadable as error:
        return FileResult(failure=str(error))
    except (RecursionError, MemoryError):
        return FileResult(failure="is too deeply nested or too large to analyse")
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        return FileResult(failure=f"hit a bug in thc2aten, please report it: {error!r}")
    finally:
        if path.suffix in (".py", *TRANSLATION_UNITS):  # other files will still ask about a header
            source.release()


class _Migration:
    def __init__(self, source: Source, settings: Settings) -> None:
        self.source = source
        self.suppressions = Suppressions(source)
        self.settings = settings
        self.revision = Revision(source.text)
        self.notes: list[Note] = []
        self.wanted: set[str] = set()

    def run(self, named: bool) -> FileResult:
        if named:
            self._rewrite()
        if self.source.language == "c++":
            self._mend_includes(named)
        helpers = sorted(header for header in self.wanted if header.startswith(HELPER_PREFIX))
        return FileResult(self.revision.edits, self.notes, helpers)

    def _rewrite(self) -> None:
        left: list[tuple[Rule, Site]] = []
        for _ in range(MAX_PASSES):
            taken, left = EditSet(), []
            for rule, site in self._sites("file"):
                if self.settings.allows(site) and taken.accepts(site.edits):
                    taken.add(site.edits)
                    self.wanted.update(site.includes, rule.includes)
                    self._note(rule, site, fixed=True)
                else:
                    left.append((rule, site))
            if not taken.edits:
                break
            self._apply(taken.edits)
        else:
            raise Unreadable("keeps changing: two rules undo each other, or one rewrites its own result")
        if self.source.language == "c++":
            left += self._closing_scan(left)
        for rule, site in left:
            self._note(rule, site, fixed=False)

    def _sites(self, stage: str) -> Iterator[tuple[Rule, Site]]:
        for rule in self.settings.woken(self.source, stage):
            for site in rules.sites(rule, self.source):
                if self._applies(rule, site.offset):
                    yield rule, rules.guarded(rule, site, self.source)

    def _applies(self, rule: Rule, offset: int) -> bool:
        if rule.nvidia_only and any(map(is_for_amd, self.source.code.conditions_at(offset))):
            return False
        return rule.id in self.settings.active and not self.suppressions.cover(rule.id, offset)

    def _closing_scan(self, left: list[tuple[Rule, Site]]) -> list[tuple[Rule, Site]]:
        """Every legacy name still in live code, unless a rule has already said why it stays."""
        from thc2aten.fixers.leftovers import leftovers

        explained = {site.offset for _, site in left}
        return [
            (rule, site)
            for rule, site in leftovers(self.source, self.settings.catalog)
            if site.offset not in explained and self._applies(rule, site.offset)
        ]

    def _mend_includes(self, named: bool) -> None:
        def applies(rule: str, offset: int) -> bool:
            own = named or rule == includes.MISSING
            return own and self._applies(self.settings.catalog.rules[rule], offset)

        plan = includes.plan(self.source, self.wanted, applies)
        for rule_id, site, fixed in plan.findings:
            self._note(self.settings.catalog.rules[rule_id], site, fixed)
        self.revision = self.revision.edited(plan.edits)

    def _note(self, rule: Rule, site: Site, fixed: bool) -> None:
        self.notes.append(rules.note(rule, site, self.revision.original_offset(site.offset), fixed))

    def _apply(self, edits: Sequence[Edit]) -> None:
        self.revision = self.revision.edited(edits)
        self.source = Source(
            self.source.project, self.source.path, self.revision.text, self.revision.original_offset
        )
        self.suppressions = Suppressions(self.source)
