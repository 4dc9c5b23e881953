"""Makes `backward` return a None for each argument that `forward` gains."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.functions.classes import FunctionClass, Method, unused_name
from thc2aten.project.python import meanings
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import line_break
from thc2aten.syntax.python.tree import items

_MAY_BE_TUPLE = ("tuple", "expression_list", "conditional_expression")


def padded(legacy: FunctionClass, backward: Method, added: int) -> Iterator[Edit]:
    nothing = ", ".join(["None"] * (len(legacy.forward.parameters) + added))
    last = items(backward.body)[-1]
    ending = f"{line_break(legacy.module, last)}return {nothing}" if _may_end(last) else ""
    for edit in _padded_returns(legacy, backward, added, nothing):
        if edit.end == last.end_byte:
            edit, ending = edit._replace(text=edit.text + ending), ""
        yield edit
    if last.type == "pass_statement":
        yield Edit(last.start_byte, last.end_byte, f"return {nothing}")
    elif ending:
        yield Edit(last.end_byte, last.end_byte, ending)


def _may_end(statement: Node) -> bool:
    """Whether the next statement may be reached."""
    if statement.type in ("block", "with_statement", "else_clause", "elif_clause"):
        return _may_end(items(statement)[-1])
    if statement.type == "if_statement" and items(statement)[-1].type == "else_clause":
        return any(map(_may_end, items(statement)[1:]))
    return statement.type not in ("return_statement", "raise_statement")


def _padded_returns(legacy: FunctionClass, backward: Method, added: int, nothing: str) -> Iterator[Edit]:
    for statement in backward.own("return_statement"):
        if items(statement):
            yield from _padded_value(legacy, statement, added)
        else:
            yield Edit(statement.end_byte, statement.end_byte, " " + nothing)


def _padded_value(legacy: FunctionClass, statement: Node, added: int) -> Iterator[Edit]:
    """Autograd lets a surplus None pass."""
    inputs, value = legacy.forward.parameters, items(statement)[0]
    count = added + sum(parameter.default is not None for parameter in inputs)
    if value.type in ("expression_list", "tuple") and items(value):
        if not any(item.type == "list_splat" for item in items(value)) and not inputs[-1].stars:
            count = max(0, len(inputs) + added - len(items(value)))
        end = items(value)[-1].end_byte
        yield Edit(end, end, ", None" * count)
    elif not inputs[0].stars and len(inputs) == 1 and _is_single(legacy, value):
        yield Edit(value.end_byte, value.end_byte, ", None" * count)
    else:
        # One gradient alone could be returned bare.
        name = unused_name(legacy.module, "gradients", names.scope_of(statement))
        yield Edit(statement.start_byte, value.start_byte, f"{name} = ")
        nones = "None," if count == 1 else ", ".join(["None"] * count)
        text = f"return ({name} if isinstance({name}, tuple) else ({name},)) + ({nones})"
        yield Edit(statement.end_byte, statement.end_byte, line_break(legacy.module, statement) + text)


def _is_single(legacy: FunctionClass, value: Node) -> bool:
    """Whether a value is known not to be a tuple."""
    module = legacy.module
    if legacy.backward and any(parameter.stars for parameter in legacy.backward.parameters):
        return False
    for node in names.values(module, value):
        function = node.child_by_field_name("function") if node.type == "call" else None
        if node.type == "binary_operator":
            is_single = all(operand.type != "tuple" for operand in items(node))
        elif node.type == "subscript":
            is_single = [index.type for index in items(node)[1:]] != ["slice"]
        elif not function:
            is_single = node.type not in _MAY_BE_TUPLE and not module[node].endswith(".saved_tensors")
        elif library := meanings.of(legacy.source, function):
            is_single = library.startswith("torch.") and not library.endswith(".grad")
        else:  # a tensor's method, unless it is the class's
            is_single = (
                function.type == "attribute" and module.field(function, "attribute") not in legacy.methods
            )
        if not is_single:
            return False
    return True
