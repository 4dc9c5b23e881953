"""A choice in Python that the fixes made none: a constant test, or arms that are now alike or empty."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.changes import Revision
from thc2aten.core.model import Edit
from thc2aten.fixers.cleanup import effects
from thc2aten.project import Source
from thc2aten.project.guards import attempts
from thc2aten.syntax import layout
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module, enclosing

_CONSTANTS = {"True": True, "not False": True, "False": False, "not True": False}
_SHAPE_A_FUNCTION = ("yield", "global_statement", "nonlocal_statement")  # even where they never run


def dead_branches(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    if not any(word in edit.text for edit in revision.edits for word in ("True", "False", "pass", "[]")):
        if source.path.name != "setup.py":
            return
    module = source.module
    gone: list[Node] = []  # together, since the last of a block has to leave a `pass`
    for statement in module.nodes("if_statement", "for_statement"):
        if not revision.wrote(*statement.byte_range) or (gone and statement.start_byte < gone[-1].end_byte):
            continue
        if _shapes_its_function(module, statement) or _was_only_moved(revision, *statement.byte_range):
            continue
        if _does_nothing(source, statement, revision):
            gone.append(statement)
        elif edit := _simplified(source, statement, revision):
            yield [edit]
    yield module.remove_statements(gone)


def _was_only_moved(revision: Revision, start: int, end: int) -> bool:
    """Whether an edit that unwrapped a block wrote the author's own lines again, at another depth."""
    index = bisect_right(revision.edits, revision.original_offset(start), key=lambda edit: edit.start)
    if not index:
        return False
    edit = revision.edits[index - 1]
    code = revision.text[start:end]
    is_within = revision.original_offset(start) == revision.original_offset(end - 1) and code in edit.text
    return is_within and "".join(code.split()) in "".join(revision.replaced(edit).split())


def _shapes_its_function(module: Module, statement: Node) -> bool:
    if any(module.nodes(*_SHAPE_A_FUNCTION, within=statement)):
        return True
    # An inner function's `nonlocal` needs the assignment.
    function = enclosing(statement, "function_definition")
    return function is not None and any(module.nodes("nonlocal_statement", within=function))


def _clauses(statement: Node) -> list[Node]:
    return [statement, *statement.children_by_field_name("alternative")]


def _block(clause: Node) -> Node:
    return next(child for child in clause.children if child.type == "block")


def _new_constant(module: Module, statement: Node, revision: Revision) -> bool | None:
    test = statement.child_by_field_name("condition")
    if not test or not revision.wrote(*test.byte_range):
        return None
    return (
        None
        if _was_only_moved(revision, statement.start_byte, test.end_byte)
        else _CONSTANTS.get(module[test])
    )


def _does_nothing(source: Source, statement: Node, revision: Revision) -> bool:
    module, clauses = source.module, _clauses(statement)
    if _new_constant(module, statement, revision) is False and len(clauses) == 1:
        return True
    return module[_block(statement)] == "pass" and _became_alike(source, clauses, revision)


def _became_alike(source: Source, clauses: list[Node], revision: Revision) -> bool:
    blocks = [_block(clause) for clause in clauses]
    if len({source.module[block] for block in blocks}) > 1 or _has_comment(source.module, clauses[0]):
        return False
    is_ours = any(revision.wrote(*block.byte_range) for block in blocks)
    return is_ours and all(_only_chooses(source, clause) for clause in clauses)


def _has_comment(module: Module, node: Node) -> bool:
    """In an arm that could run, it may be a note or a line that the user has switched off."""
    return any(module.nodes("comment", within=node))


def _simplified(source: Source, statement: Node, revision: Revision) -> Edit | None:
    module, clauses = source.module, _clauses(statement)
    answer = _new_constant(module, statement, revision)
    if answer is True:
        return _unwrapped(module, statement, _block(statement))
    if answer is False and clauses[1].type == "elif_clause":
        return Edit(statement.start_byte, clauses[1].start_byte + len("el"), "")
    if answer is False:
        return _unwrapped(module, statement, _block(clauses[1]))
    if clauses[-1].type != "else_clause":
        return None
    otherwise = _block(clauses[-1])
    if statement.type == "if_statement" and _became_alike(source, clauses, revision):
        return _unwrapped(module, statement, otherwise)
    is_emptied = module[otherwise] == "pass" and revision.wrote(*otherwise.byte_range)
    if is_emptied and not _has_comment(module, clauses[-1]):
        return layout.remove_lines(module.text, *clauses[-1].byte_range)
    return None


def _unwrapped(module: Module, statement: Node, block: Node) -> Edit | None:
    """The block in the place of the statement, with the comments at its head."""
    if any("\n" in module[string] for string in module.nodes("string", within=block)):
        return None
    start = block
    while start.prev_sibling and start.prev_sibling.type == "comment":
        start = start.prev_sibling
    outer, inner = (layout.indentation(module.text, node.start_byte) for node in (statement, block))
    body = module.text[start.start_byte : block.end_byte]
    return edits.replace(statement, re.sub(rf"(?<=[\r\n]){inner}", outer, body))


def _only_chooses(source: Source, clause: Node) -> bool:
    """Whether the head of an `if`, an `elif` or a `for` is known to do nothing of its own."""
    module = source.module
    if test := clause.child_by_field_name("condition"):
        can_fail = any(module.nodes("subscript", "call", "attribute", within=test))
        may_raise = can_fail and attempts.is_in_try(clause)
        return effects.is_inert(source, test) and not may_raise
    target, sequence = clause.child_by_field_name("left"), clause.child_by_field_name("right")
    if not target or not sequence:
        return True
    if target.type != "identifier" or not effects.keeps_its_names(source):
        return False
    # The variable outlives the loop.
    is_read = any(mention != target for mention in edits.references(module, module[target]))
    return not is_read and effects.is_plain_sequence(source, sequence)
