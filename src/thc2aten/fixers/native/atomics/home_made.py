"""What the rules for a project's own `atomicAdd` share."""

from thc2aten.core.model import Edit
from thc2aten.fixers.native.atomics.overloads import HELPER
from thc2aten.project import Source
from thc2aten.syntax import layout
from thc2aten.syntax.cpp import Declaration, Node, insert


def is_for_device(source: Source, function: Declaration) -> bool:
    return "__device__" in source.expansion(function.specifiers)


def forwarding(function: Declaration, body: Node) -> Edit:
    """Gives the function a body that calls the helper."""
    names = ", ".join(each.name for each in function.parameters)
    statement = f"{HELPER}({names});" if function.type_name == "void" else f"return {HELPER}({names});"
    inside = body.text[1:-1]
    if not inside.strip():
        return Edit(body.start + 1, body.end - 1, f" {statement} ")
    start, end = body.end - 1 - len(inside.lstrip()), body.start + 1 + len(inside.rstrip())
    if body.children:
        return Edit(start, end, statement)
    text = body.code.text  # only comments, which stay
    on_its_line = "\n" in text[end : body.end]
    return insert(
        end, (layout.newline(text, end) + layout.indentation(text, end) if on_its_line else " ") + statement
    )
