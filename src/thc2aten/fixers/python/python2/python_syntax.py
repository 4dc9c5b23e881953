"""Files that today's Python cannot parse: `async` as a name, Python 2, and any on the operator's path."""

from collections.abc import Iterator

from thc2aten.core.changes import Revision
from thc2aten.core.model import Edit, Severity, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.python2 import async_keyword, conversion, signs, statements, texts
from thc2aten.project import Source
from thc2aten.project.operator.operator_path import is_on_path, may_be_on_path
from thc2aten.syntax.layout import line_end
from thc2aten.syntax.python import validity
from thc2aten.syntax.python.tree import Module


@on_file(language="python", also=[conversion.RULE])
def python_syntax(source: Source, settings: Settings) -> Iterator[Site]:
    original = source.project.original.source(source.path)
    is_edited = not original or original.text != source.text
    if not is_edited and not _is_suspect(source):
        return
    if validity.fault(source.module):
        for site in _sites(source, settings):
            is_minor = not settings.allows(site) and not is_edited and not is_on_path(source)
            severity: Severity | None = "warning" if is_minor else None
            yield site._replace(severity=severity)
    elif is_edited and original and validity.fault(original.module) and _respellings(original):
        # This run has converted it, and what it could not convert is still to be said.
        yield from conversion.convert(source, settings, is_python_2=True).reports()


def _is_suspect(source: Source) -> bool:
    """Whether Python may refuse a file that is on the operator's path, or has a sign of Python 2."""
    if not may_be_on_path(source) and not signs.may_show_in(source):
        return False
    return not validity.is_accepted(source.text) and (signs.show_in(source) or is_on_path(source))


def _sites(source: Source, settings: Settings) -> Iterator[Site]:
    respellings, renames = _respellings(source), async_keyword.renames(source)
    mended = Revision(source.text).edited([*respellings, *renames])
    after = Source(source.project, source.project.as_text(source.path, mended.text), mended.original_offset)
    if left := validity.fault(after.module):
        offset, reason = left
        if async_keyword.is_used_in(mended.text[offset : line_end(mended.text, offset).start]):
            reason = "`async` is a keyword now; rename this one, with all that names it"
        yield Site(mended.original_offset(offset), message=f"Python cannot parse this file: {reason}")
    elif respellings:
        tuples = texts.printed_tuples(async_keyword.readable(source.module))
        known = [doubt._replace(offset=_shifted(doubt.offset, [*respellings, *renames])) for doubt in tuples]
        converted = conversion.convert(after, settings, is_python_2=True, known=known)
        fix = mended.edited(converted.edits).edits
        site = Site(respellings[0].start, fix, "this is Python 2")
        yield conversion.where_needed(
            source, site if converted.is_whole else conversion.held_back(site, converted)
        )
        yield from converted.reports(mended)
    if renames and not respellings:
        message = "`async` is a keyword now; torch calls it `non_blocking`"
        site = Site(min(edit.start for edit in renames), renames, message)
        floored = conversion.floored_for_importers(after, settings)
        yield site if floored.is_whole else conversion.held_back(site, floored)
        yield from floored.reports(mended)


def _shifted(offset: int, made: list[Edit]) -> int:
    return offset + sum(len(edit.text) - (edit.end - edit.start) for edit in made if edit.end <= offset)


def _respellings(source: Source) -> list[Edit]:
    """The edits to what no Python 3 ever took."""
    module = async_keyword.readable(source.module)
    found = [*statements.prints(module), *statements.handlers(module)]
    if source.may_contain("\t"):
        fault = validity.fault(Module(Revision(module.text).edited(found).text))
        if fault and "tabs" in fault[1]:
            found += [e for e in statements.tabs(module) if not any(s.start < e.end <= s.end for s in found)]
    return found
