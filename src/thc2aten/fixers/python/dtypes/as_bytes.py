"""A function for the user's file, which makes bytes of a bool tensor and leaves anything else as it is."""

from itertools import pairwise

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax import layout
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import items

_NAME = "_as_bytes"
_LINES = (
    f"def {_NAME}(mask):",
    "    is_bool = isinstance(mask, torch.Tensor) and mask.dtype == torch.bool",
    "    return mask.byte() if is_bool else mask",
)


def wrap(source: Source, operands: list[Node]) -> list[Edit]:
    """Pass each operand through the function. Empty if the function has no place in this file."""
    fix = _definition(source, operands[0])
    if fix is None:
        return []
    for operand in operands:
        start, end = operand.byte_range
        if operand.type == "parenthesized_expression":
            fix.append(Edit(start, start, set_apart(operand, _NAME)))
        else:
            fix += [Edit(start, start, set_apart(operand, f"{_NAME}(")), Edit(end, end, ")")]
    return fix


def set_apart(node: Node, text: str) -> str:
    """Text that can stand in front of a node, even where a keyword touches it, as in `return(x)`."""
    outer = node
    while not outer.prev_sibling and outer.parent:
        outer = outer.parent
    before = outer.prev_sibling
    is_touched = before is not None and before.end_byte == node.start_byte and before.type.isalpha()
    return f" {text}" if is_touched else text


def _definition(source: Source, use: Node) -> list[Edit] | None:
    """The edit that defines the function, unless it is there. None if it cannot be defined ahead of `use`."""
    module = source.module
    if any(module.identifiers(_NAME)):
        definitions = names.at_top(module, _NAME)
        is_ours = any(all(line.strip() in module[each] for line in _LINES) for each in definitions)
        return [] if is_ours else None
    position = _under_imports(source)
    if position is None or use.start_byte < position:
        return None
    newline = layout.newline(module.text, position)
    return [Edit(position, position, "".join(line + newline for line in ("", "", *_LINES)))]


def _under_imports(source: Source) -> int | None:
    """The start of the line after the run of imports that binds `torch`."""
    module = source.module
    statements = items(module.root)
    binders = names.at_top(module, "torch")
    if not binders or binders[0] not in statements:
        return None
    if meanings.of_name(source, "torch", statements[-1]) != "torch":
        return None
    for last, following in pairwise(statements[statements.index(binders[0]) :]):
        if following.type not in edits.IMPORTS:
            line_end = module.text.find("\n", last.end_byte, following.start_byte)
            return line_end + 1 if line_end >= 0 else None
    return None
