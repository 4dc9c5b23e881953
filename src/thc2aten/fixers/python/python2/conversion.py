"""A Python 2 file is converted whole or not at all, so that a loud failure never becomes a quiet one."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from thc2aten.core.changes import Revision
from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings
from thc2aten.engine.settings import applies
from thc2aten.fixers.python.python2 import (
    constructs,
    division,
    order,
    sequences,
    statements,
    texts,
    vocabulary,
)
from thc2aten.fixers.python.python2.difference import Difference
from thc2aten.project import Source
from thc2aten.project.operator.binaries import is_ffi_stub
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.project.python import imports
from thc2aten.syntax.layout import line_start
from thc2aten.syntax.python import edits, validity
from thc2aten.syntax.python.outline import imports_in

RULE = "python2-meaning"


class FileConversion(NamedTuple):
    exact: list[Difference]
    doubts: list[Difference]

    @property
    def edits(self) -> list[Edit]:
        """Of two insertions in one place, the outer call opens first and closes last."""
        found = sorted(self.exact, key=lambda each: -max(edit.end for edit in each.edits))
        joined: dict[tuple[int, int], str] = {}
        for edit in (edit for difference in found for edit in difference.edits):
            joined[edit.start, edit.end] = joined.get((edit.start, edit.end), "") + edit.text
        return [Edit(start, end, text) for (start, end), text in sorted(joined.items())]

    @property
    def is_whole(self) -> bool:
        return not any(doubt.is_quiet for doubt in self.doubts)

    def reports(self, revision: Revision | None = None) -> Iterator[Site]:
        """With a `revision`, they are placed in the text that it started from."""
        for doubt in self.doubts:
            offset = revision.original_offset(doubt.offset) if revision else doubt.offset
            yield Site(offset, message=doubt.message, rule=RULE)


def convert(
    source: Source, settings: Settings, is_python_2: bool, known: Iterable[Difference] = ()
) -> FileConversion:
    """Unless a file `is_python_2` for certain, it may also be working Python 3 with a line that never ran."""
    conversion = FileConversion([], [])
    found = [*known, *_differences(source, is_python_2)]
    if is_python_2:
        found += [*statements.open_lines(source.module), *texts.spaces_in_files(source), *_in_imports(source)]
    for difference in found:
        if difference.changes_python_3 and not is_python_2:
            difference = difference._replace(edits=())
        if not _applies(source, difference, settings):
            continue
        if difference.edits:
            conversion.exact.append(difference)
        else:
            conversion.doubts.append(difference)
    return conversion


def _applies(source: Source, difference: Difference, settings: Settings) -> bool:
    return applies(RULE, source, difference.offset, settings._replace(active=frozenset({RULE})))


def _differences(source: Source, is_python_2: bool = False) -> list[Difference]:
    module = source.module
    found = [*division.differences(source), *sequences.differences(source)]
    for statement, fix in statements.disguised_prints(module):
        found.append(Difference(statement.start_byte, "this was a print statement", fix, is_quiet=False))
    if not is_python_2 and validity.needs_python_3(module):
        return [difference for difference in found if not difference.is_quiet]
    # A line that is in doubt needs no second reason.
    lines = {line_start(module.text, each.offset) for each in found if each.is_quiet and not each.edits}
    unproven = [*vocabulary.differences(source), *constructs.differences(module)]
    for doubt in (*unproven, *order.differences(source), *texts.differences(source)):
        if (line := line_start(module.text, doubt.offset)) not in lines:
            lines.add(line)
            found.append(doubt)
    return found


def _in_imports(source: Source) -> Iterator[Difference]:
    """A module that parses may serve Python 3 callers too, so it is not edited. Its importer waits."""
    seen = {source.path}
    for statement in source.module.nodes(*edits.IMPORTS):
        pending = list(_found(source, [each.path for each in imports_in(source.module, statement)]))
        for other in pending:
            if other.path not in seen:
                seen.add(other.path)
                pending += _found(other, imports.paths(other))
                yield from in_module(other, statement.start_byte)


def _found(importer: Source, paths: Iterable[str]) -> Iterator[Source]:
    for path in paths:
        owner = path.rpartition(".")[0]
        if other := imports.find_module(importer, path) or (owner and imports.find_module(importer, owner)):
            yield other


def in_module(imported: Source, offset: int) -> Iterator[Difference]:
    """The doubt about a module, placed where it is imported."""
    if lines := imported.project.remember(("quiet lines", imported.path), partial(_quiet_lines, imported)):
        message = f"Python 3 may also give other results in {imported.path.name}, at line {lines}"
        yield Difference(offset, message)


def _quiet_lines(source: Source) -> str:
    if is_ffi_stub(source) or validity.fault(source.module):
        return ""
    offsets = (difference.offset for difference in _differences(source) if difference.is_quiet)
    nodes = (source.module.root.descendant_for_byte_range(offset, offset + 1) for offset in offsets)
    return ", ".join(map(str, sorted({node.start_point.row + 1 for node in nodes if node})))


def whole(
    source: Source, settings: Settings, sites: Iterable[Site], known: Iterable[Difference] = ()
) -> Iterator[Site]:
    """Fixes for what only Python 2 could run are safe once the rest of the file means what it did."""
    sites = list(sites)
    if not any(site.has_fix for site in sites) or validity.fault(source.module):
        yield from sites
        return
    conversion = convert(source, settings, is_python_2=False, known=known)
    yield from conversion.reports()
    if not conversion.is_whole:
        sites = [held_back(site, conversion) if site.has_fix else site for site in sites]
    if conversion.exact and RULE in settings.active and any(map(settings.allows, sites)):
        # The sites come round again in the next pass. If they went first, nothing would show Python 2.
        first = conversion.exact[0]
        yield Site(first.offset, conversion.edits, first.message, safe=conversion.is_whole, rule=RULE)
        sites = [site.without_fix(site.message) for site in sites]
    yield from sites


def floored_for_importers(source: Source, settings: Settings) -> FileConversion:
    """The quotients of integers in a file that does not show its Python, if Python 2 code imports it."""
    found = [
        difference._replace(edits=())
        for difference in division.differences(source)
        if difference.changes_python_3 and _applies(source, difference, settings)
    ]
    is_in_doubt = found and not validity.needs_python_3(source.module) and _has_python_2_importer(source)
    return FileConversion([], found if is_in_doubt else [])


def _has_python_2_importer(source: Source) -> bool:
    """Asked of the files as they were, since this run may have converted the importer."""
    for importer in imports.importers(source.project.original.source(source.path) or source):
        is_direct = any(other.path == source.path for other in _found(importer, imports.paths(importer)))
        if is_direct and any(statements.prints(importer.module)):
            return True
    return False


def where_needed(source: Source, site: Site) -> Site:
    """No reading of a file rules out every difference, so it is converted unasked only for the operator."""
    if not site.safe or not site.has_fix or is_on_path(source):
        return site
    return site._replace(safe=False, notice="the operator does not need this file, and Python 3 may differ")


def held_back(site: Site, conversion: FileConversion) -> Site:
    count = sum(1 for doubt in conversion.doubts if doubt.is_quiet)
    places = "1 place" if count == 1 else f"{count} places"
    notice = f"Python 3 may give other results in {places} of this file"
    return site._replace(safe=False, notice=notice)
