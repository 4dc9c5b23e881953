"""Edits to C++ that keep it whole and laid out as it was."""

from collections.abc import Iterator, Sequence

from thc2aten.core.model import Edit, Span
from thc2aten.syntax.cpp.declarations import Declaration, declared_by
from thc2aten.syntax.cpp.nodes import is_operand
from thc2aten.syntax.cpp.preprocess import comments
from thc2aten.syntax.cpp.tree import Code, Node
from thc2aten.syntax.layout import indentation, line_end, newline, remove_lines

_HOLD_COMMENTS = (
    *("argument_list", "field_expression", "initializer_list"),
    *("binary_expression", "function_declarator"),
)


def replace(node: Node, text: str) -> Edit:
    return Edit(node.start, node.end, text)


def insert(position: int, text: str) -> Edit:
    return Edit(position, position, text)


def wrap(node: Node, opening: str, closing: str) -> list[Edit]:
    return [insert(node.start, opening), insert(node.end, closing)]


def keeping_comments(code: Code, edits: Sequence[Edit]) -> list[Edit]:
    """The edits, each followed by the comments that it would have taken out of the middle of a statement."""
    written = "".join(edit.text for edit in edits)
    kept = []
    for edit in edits:
        if lost := " ".join(_lost(code, edit, written)):
            text = f"{edit.text}{lost} " if edit.text.endswith((" ", "(", "{")) else f"{edit.text} {lost}"
            edit = edit._replace(text=text)
        kept.append(edit)
    return kept


def _lost(code: Code, edit: Edit, written: str) -> Iterator[str]:
    if edit.path or ";" in code.mask[edit.start : edit.end]:
        return  # a whole statement takes its comments along
    for found in comments(code.text, Span(edit.start, edit.end)):
        comment = found[0].rstrip()
        labels_what_goes = comment.endswith("=*/") and code.after(found.end()).start < edit.end
        if comment not in written and not labels_what_goes and code.at(found.start()).kind in _HOLD_COMMENTS:
            yield comment if comment[1] == "*" else f"/* {comment[2:].strip().replace('*/', '* /')} */"


def as_operand(node: Node) -> str:
    """The text of a node, in parentheses if `.member` or an operator could not follow it."""
    return node.text if is_operand(node) else f"({node.text})"


def line_break(node: Node) -> str:
    """What starts another line at the indentation of a node, inside a macro too."""
    code = node.code
    continuation = " \\" if code.macro_at(node.start) else ""
    return continuation + newline(code.text, node.start) + indentation(code.text, node.start)


def written_end(statement: Node) -> int:
    """Where it ends in the file: the tree may have been given a semicolon that the file lacks."""
    code = statement.code
    macro = code.macro_at(statement.start)
    return code.before(min(statement.end, macro.end) if macro else statement.end).end


def remove_statement(statement: Node, start: int | None = None) -> Edit:
    """Removes a statement. Braces stay where it was all of an `if` or a loop, a semicolon after a label."""
    start, end = statement.start if start is None else start, written_end(statement)
    if statement.role in ("body", "consequence") or statement.inside("else_clause"):
        return Edit(start, end, "{}")
    if statement.inside("labeled_statement", "case_statement") and statement.code.before(start).text == ":":
        return Edit(start, end, ";")
    return remove_lines(statement.code.text, start, end)


def remove_item(items: Sequence[Node], item: Node) -> Edit:
    """Removes an argument, a parameter or a declarator, with its comma."""
    index = items.index(item)
    if index + 1 < len(items):
        return Edit(item.start, _end_of_separator(item, items[index + 1]), "")
    return Edit(items[index - 1].end if index else item.start, item.end, "")


def _end_of_separator(item: Node, following: Node) -> int:
    """Directives stay, and so do the comments that introduce the following item."""
    code = item.code
    gap = Span(code.after(item.end).end, following.start)
    if code.directives_in(gap):
        return gap.start
    for comment in comments(code.text, gap):
        ends_the_items_line = "\n" not in code.text[gap.start : comment.start()]
        if not ends_the_items_line or "\n" not in code.text[comment.end() : gap.end]:
            return comment.start()
    return gap.end


def remove_declaration(declared: Declaration) -> Edit:
    if declared.is_alone:
        return remove_statement(declared.whole, declared.start)
    return remove_item([each.declarator for each in declared_by(declared.node)], declared.declarator)


def open_block(block: Node, statements: Sequence[str]) -> list[Edit]:
    """Puts statements first in a block, above its directives and its comments."""
    code, text = block.code, block.code.text
    gap = Span(block.start + 1, code.after(block.start + 1).start)
    opening = line_end(text, block.start)
    if block.end <= opening.start and not code.macro_at(block.start):
        return _broken_into_lines(block, statements)
    if gap.end < opening.start or code.macro_at(block.start):
        return [insert(gap.start, "".join(f" {each}" for each in statements))]
    is_in_comment = any(c.start() < opening.start and opening.end < c.end() for c in comments(text, gap))
    separator = newline(text, block.start) + indentation(text, gap.end)
    return [insert(gap.start if is_in_comment else opening.start, separator + separator.join(statements))]


def _broken_into_lines(block: Node, statements: Sequence[str]) -> list[Edit]:
    code, outer = block.code, line_break(block)
    inner = outer + _indentation_step(code)
    first = block.end - len(block.text[1:].lstrip())
    later = [each.start for each in block.children[1:] if code.before(each.start).text in (";", "}")]
    breaks = {
        first: inner + inner.join(statements) + inner,
        **dict.fromkeys(later, inner),
        block.end - 1: outer,
    }
    return [Edit(len(code.text[:end].rstrip()), end, new) for end, new in breaks.items()]


def _indentation_step(code: Code) -> str:
    for body in code.function_bodies:
        outer = indentation(code.text, body.end - 1)
        inner = indentation(code.text, code.after(body.start + 1).start)
        if len(inner) > len(outer):
            return inner[len(outer) :]
    return "  "
