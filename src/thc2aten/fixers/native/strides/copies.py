"""Writes the statements that make an entry point's tensors contiguous."""

from collections.abc import Iterator, Sequence
from itertools import count, takewhile

from thc2aten.core.model import Edit, Site
from thc2aten.fixers.native import helper_packaging, include_layout
from thc2aten.project import Source
from thc2aten.project.known.legacy import helper_text
from thc2aten.project.native import entry_points, functions, layout_checks
from thc2aten.project.native.functions import Function
from thc2aten.project.strides.exposures import Argument
from thc2aten.syntax import layout
from thc2aten.syntax.cpp import Node, as_call, editing, insert, replace, words_of

_HELPER = "thc2aten_contiguous.h"


def fix(function: Function, arguments: Sequence[Argument]) -> Site:
    source, body = function.source, function.body
    # Outputs go first, so that an input which is the same tensor needs no copy of its own.
    statements = [_buffer(function, each) for each in arguments if each.needs_buffer]
    has_buffers, edits = bool(statements), []
    renamed = [each for each in arguments if not each.needs_buffer and not _is_assignable(each)]
    for argument in (each for each in arguments if not each.needs_buffer):
        name = argument.declared.name
        given = _unused(function, f"{name}_arg") if argument in renamed else name
        statements += _copy(argument, given)
        edits += [replace(argument.declared.identifier, given)] if given != name else []
    checks = [] if renamed or source.code.macro_at(body.start) else _leading_checks(source, body)
    edits.append(_after(checks[-1], statements) if checks else editing.open_block(body, statements))
    edits += _include(source) if has_buffers else ()
    site = Site(body.start, [edit._replace(path=source.path) for edit in edits])
    return _with_helper(source, site) if has_buffers else site


def _buffer(function: Function, argument: Argument) -> str:
    name = argument.declared.name
    return f"const thc2aten::{layout_checks.BUFFER} {_unused(function, f'{name}_buffer')}({name});"


def _copy(argument: Argument, given: str) -> list[str]:
    declared, name = argument.declared, argument.declared.name
    if argument.is_optional:
        declaration = [f"auto {name} = {given};"] if given != name else []
        return [*declaration, f"if ({name}) {name} = {name}->contiguous();"]
    written_type = "" if given == name else f"{'const ' if declared.is_const else ''}{declared.type_name} "
    return [f"{written_type}{name} = {given}.contiguous();"]


def _is_assignable(argument: Argument) -> bool:
    """Whether assigning to a parameter is allowed, and is seen by no caller."""
    return not argument.declared.is_const and argument.declared.declarator.kind != "reference_declarator"


def _unused(function: Function, name: str) -> str:
    taken = function.source.expansion(function.words) | {each.name for each in function.parameters}
    return next(each for number in count() if (each := f"{name}{number or ''}") not in taken)


def _leading_checks(source: Source, body: Node) -> list[Node]:
    """The checks that open a body and are not about layout. A copy would be wasted ahead of them."""

    def is_check(statement: Node) -> bool:
        call = as_call(statement.first) if statement.kind == "expression_statement" else None
        if not call or source.code.conditions_at(statement.start) != source.code.conditions_at(body.start):
            return False
        helpers = [each for each in functions.called(source, call) if not each.macro]
        if helpers:
            return all(
                len(each.body.children) == 1 and _only_checks(each.source, each.words) for each in helpers
            )
        return _only_checks(source, words_of(statement.spelling))

    return list(takewhile(is_check, body.children))


def _only_checks(source: Source, words: set[str]) -> bool:
    expanded = source.expansion(words)
    return not expanded.isdisjoint(layout_checks.CHECKS) and expanded.isdisjoint(
        ("is_contiguous", "data", "data_ptr")
    )


def _after(statement: Node, statements: Sequence[str]) -> Edit:
    code, end = statement.code, editing.written_end(statement)
    line_end = layout.line_end(code.text, end).start
    if code.after(end).start < line_end or "/*" in code.text[end:line_end]:
        return insert(end, "".join(f" {each}" for each in statements))
    return insert(line_end, "".join(editing.line_break(statement) + each for each in statements))


def _include(source: Source) -> Iterator[Edit]:
    """In one place for all entry points of the file, whichever `#if` each is under."""
    if not _includes_helper(source):
        entries = (each.function for each in entry_points.of_project(source.project))
        uses = sorted(each.span.start for each in entries if each.source is source)
        yield from include_layout.place(source, [include_layout.Addition(_HELPER, uses)], ())


def _includes_helper(source: Source) -> bool:
    return any(each.header.endswith(_HELPER) for each in source.code.includes)


def _with_helper(source: Source, site: Site) -> Site:
    project, header = source.project, source.path.with_name(_HELPER)
    if _includes_helper(source) or project.holds(header):
        return site
    text = helper_text(_HELPER, layout.newline(source.text))
    packaging = list(helper_packaging.sites(project, source.path, header))
    return site._replace(
        edits=[*site.edits, *_edits_of(packaging)],
        creates=[(header, text), *(file for each in packaging for file in each.creates)],
    )


def _edits_of(sites: Sequence[Site]) -> Iterator[Edit]:
    return (
        edit._replace(path=path)
        for site in sites
        for path, edits in site.edits_by_file().items()
        for edit in edits
    )
