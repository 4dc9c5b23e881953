"""Writes the statements that make an entry point's tensors contiguous."""

from collections.abc import Iterable, Sequence
from itertools import count, takewhile
from pathlib import Path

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
_ABOUT_MEMORY = ("is_contiguous", "data", "data_ptr")


def fix(function: Function, arguments: Sequence[Argument]) -> Site:
    source, body = function.source, function.body
    # Outputs go first, so that an input which is the same tensor needs no copy of its own.
    buffers = [_buffer(function, each) for each in arguments if each.needs_buffer]
    statements, renamings = [*buffers], []
    for argument in (each for each in arguments if not each.needs_buffer):
        given = argument.declared.name
        if not _is_assignable(argument):
            given = _unused(function, f"{given}_arg")
            renamings.append(replace(argument.declared.identifier, given))
        statements += _copy(argument, given)
    checks = [] if renamings or source.code.macro_at(body.start) else _leading_checks(source, body)
    opening = [_after(checks[-1], statements)] if checks else editing.open_block(body, statements)
    site = Site(body.start, _in(source.path, [*renamings, *opening]))
    return _with_helper(source, site) if buffers else site


def _in(path: Path, edits: Iterable[Edit]) -> list[Edit]:
    return [edit._replace(path=path) for edit in edits]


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
        if helpers := [each for each in functions.called(source, call) if not each.macro]:
            are_short = all(len(each.body.children) == 1 for each in helpers)
            return are_short and all(_only_checks(each.source, each.words) for each in helpers)
        return _only_checks(source, words_of(statement.spelling))

    return list(takewhile(is_check, body.children))


def _only_checks(source: Source, words: set[str]) -> bool:
    expanded = source.expansion(words)
    return not expanded.isdisjoint(layout_checks.CHECKS) and expanded.isdisjoint(_ABOUT_MEMORY)


def _after(statement: Node, statements: Sequence[str]) -> Edit:
    code, end = statement.code, editing.written_end(statement)
    line_end = layout.line_end(code.text, end).start
    if code.after(end).start < line_end or "/*" in code.text[end:line_end]:
        return insert(end, "".join(f" {each}" for each in statements))
    return insert(line_end, "".join(editing.line_break(statement) + each for each in statements))


def _with_helper(source: Source, site: Site) -> Site:
    if any(each.header.endswith(_HELPER) for each in source.code.includes):
        return site
    project, header = source.project, source.path.with_name(_HELPER)
    # One include serves all entry points of the file, whichever `#if` each is under.
    entries = (each.function for each in entry_points.of_project(project))
    uses = sorted(each.span.start for each in entries if each.source is source)
    include = include_layout.place(source, [include_layout.Addition(_HELPER, uses)], ())
    edits, creates = [*site.edits, *_in(source.path, include)], []
    if not project.holds(header):
        creates.append((header, helper_text(_HELPER, layout.newline(source.text))))
        for packaging in helper_packaging.sites(project, source.path, header):
            creates += packaging.creates
            edits += (edit for path, own in packaging.edits_by_file().items() for edit in _in(path, own))
    return site._replace(edits=edits, creates=creates)
