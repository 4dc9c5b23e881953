"""Puts a second call of a CUDA library after a first, with its status checked in the same way."""

from thc2aten.core.model import Edit
from thc2aten.project import Source
from thc2aten.syntax.cpp import Call, Node, argument_of, declared_by, editing, insert, nodes


def as_statement(source: Source, call: Call, second: str) -> list[Edit]:
    """Empty unless the first is a statement of its own, bare or in a check."""
    check, _ = argument_of(call.node)
    if check and not _can_be_repeated(source, check):
        return []
    statement = nodes.statement_of(check.node if check else call.node)
    macro = source.code.macro_at(call.start)
    if not statement or (macro and statement.parent is source.code.block(macro)):
        return []
    end = editing.written_end(statement)
    second = f"{check.callee.text}({second})" if check else second
    second += ";" if source.text[end - 1] == ";" else ""
    if not statement.inside("compound_statement", "case_statement"):
        return [insert(statement.start, "{ "), insert(end, f" {second} }}")]
    return [_on_next_line(statement, end, second)]


def _can_be_repeated(source: Source, check: Call) -> bool:
    """Not a macro that has several statements, or would declare its variable a second time."""
    for owner, macro in source.macros(check.name):
        statements = [each for each in owner.code.block(macro).children if each.children]
        if len(statements) > 1 or any(map(declared_by, statements)):
            return False
    return len(check.arguments) == 1 and not check.receiver


def _on_next_line(statement: Node, end: int, line: str) -> Edit:
    """A comment stays with the statement that it follows."""
    rest = statement.code.text[end:].partition("\n")[0].rstrip("\r")
    if rest.lstrip().startswith("//"):
        return insert(end + len(rest), editing.line_break(statement) + line)
    return insert(end, (" " if rest.strip(" \t\\") else editing.line_break(statement)) + line)
