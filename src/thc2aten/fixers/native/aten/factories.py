"""Early ATen's factories and conversions, which took a type object where today's take options."""

from thc2aten.core.model import Edit
from thc2aten.fixers.native.aten.type_uses import FACTORIES, is_factory, takes_type_first
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Call, Node, argument_of, insert, nodes, replace

OLD_FACTORIES = {"tensor": "empty", "scalarTensor": "scalar_tensor", "tensorFromBlob": "from_blob"}
# What these took by default after their start and end, and must now be given ahead of the options.
_OLD_DEFAULTS = {"linspace": ["100"], "logspace": ["100", "10.0"]}


def as_conversion(source: Source, node: Node) -> list[Edit]:
    """`toType` moved between CPU and CUDA as well, which a scalar type would not."""
    call, _ = argument_of(nodes.with_parentheses(node))
    if call and call.name == "toType" and types.receiver_is_tensor(source, call.identifier):
        return [replace(call.identifier, "to")]
    return []


def options_last(source: Source, node: Node) -> list[Edit]:
    """Early factories took the type first. The other arguments move; the type's own edits stay valid."""
    node = nodes.with_parentheses(node)
    call, index = argument_of(node)
    if not call or not is_factory(source, call):
        return []
    if not takes_type_first(source, node):
        defaults = "".join(f"{each}, " for each in _left_out(call.name, index))
        return [insert(node.start, defaults)] if defaults else []
    start, end = call.arguments[1].start, call.arguments[-1].end
    moved = [source.text[start:end], *_left_out(call.name, len(call.arguments) - 1)]
    return [insert(node.start, ", ".join(moved) + ", "), Edit(node.end, end, "")]


def _left_out(factory: str, given: int) -> list[str]:
    return _OLD_DEFAULTS.get(factory, [])[max(given - 2, 0) :]


def old_factory(member: Call, options: str) -> str | None:
    """`type.zeros(sizes)` as `at::zeros(sizes, options)`."""
    name = OLD_FACTORIES.get(member.name, member.name)
    arguments = [argument.text for argument in member.arguments]
    if member.name == "tensor":
        name, arguments = "empty_strided" if len(arguments) == 2 else name, arguments or ["{0}"]
    if name not in FACTORIES or (member.name == "tensor" and len(arguments) > 2):
        return None
    return f"at::{name}({', '.join([*arguments, *_left_out(name, len(arguments)), options])})"
