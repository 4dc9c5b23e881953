"""Two uses of `.data` from the time when it held a tensor of its own."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import masks, tensors, variables
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.syntax.python import edits, guards, names
from thc2aten.syntax.python.tree import Module, items

_COMPUTING = ("binary_operator", "unary_operator", "comparison_operator")
_HOLDING = ("list", "list_comprehension", "conditional_expression")
_OF_NUMBERS = (
    "tensor",
    "as_tensor",
    "zeros",
    "ones",
    "empty",
    "full",
    "eye",
    "arange",
    "linspace",
    "randperm",
)
_RESHAPING = ("unsqueeze_", "resize_", "resize_as_", "set_", "as_strided_")


@on_file("data", language="python")
def tensor_data(source: Source, settings: Settings) -> Iterator[Site]:
    if source.may_name("torch") and (".data[0]" in source.text or ".data.resize_" in source.text):
        module = source.module
        members = (name.parent for name in module.identifiers("data"))
        uses = [node for node in members if node and module.field(node, "attribute") == "data"]
        found = ((data, _resized(module, data) or _indexed(source, data)) for data in uses)
        sites = (site for data, site in found if site and not guards.is_guarded(module, data))
        yield from throwing(source, settings, sites)


def _resized(module: Module, data: Node) -> Site | None:
    if module.field(data.parent or data, "attribute") != "resize_":
        return None
    fix = [Edit(data.children[0].end_byte, data.end_byte, "")]
    message = "this no longer resizes the tensor, which can be resized itself if it takes no gradient"
    return Site(data.start_byte, fix, message, safe=False)


def _indexed(source: Source, data: Node) -> Site | None:
    module, tensor, element = source.module, data.children[0], data.parent or data
    if module[element] != f"{module[data]}[0]" or edits.attribute_of(element) or _is_target(element):
        return None
    fix = [Edit(tensor.end_byte, element.end_byte, ".item()")]
    is_number = _serves_as_number(module, element)
    if not is_number:
        fix = [Edit(data.end_byte, element.end_byte, "")]  # torch 0.4 gave the scalar itself
    if _is_scalar(module, tensor):
        return Site(data.start_byte, fix, "a scalar can no longer be indexed", is_number)
    if _looks_scalar(source, tensor):
        return Site(
            data.start_byte, fix, "if this is a scalar, it can no longer be indexed", False, "warning"
        )
    return None


def _serves_as_number(module: Module, element: Node) -> bool:
    """Whether nothing in this file treats the value, or what is made of it, as a tensor."""

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = value.parent
        if not outer:
            return []
        if outer.type == "attribute":
            name = module.field(outer, "attribute")
            return [] if any(hasattr(kind, name) for kind in (int, float, list, dict)) else None
        if outer.type == "assignment" and outer.children[0].type == "identifier":
            return names.uses(module, outer, module[outer.children[0]])
        if outer.type.endswith("assignment"):
            return _mentions(module, outer.children[0]) if outer.children[-1] == value else []
        if outer.type in _COMPUTING:
            others = (other for other in items(outer) if other != value)
            return [] if any(tensors.dtype(module, other) for other in others) else [outer]
        if outer.type in _HOLDING or (outer.type == "subscript" and outer.children[0] == value):
            return [outer]
        if outer.type == "return_statement":
            return _receivers(module, outer)
        if outer.type in ("expression_list", "tuple"):
            return _unpacked_uses(module, outer, items(outer).index(value))
        if outer.type == "pair" and outer.children[-1] == value:
            return _lookups(module, outer.children[0])
        found = tensors.operation(module, masks.call_around(outer))
        if found and found.is_torch and found.subject == value:
            return [] if found.name in _OF_NUMBERS or found.name.endswith("Tensor") else None
        if found and found.subject and found.name == "append":
            return _mentions(module, found.subject)
        return []

    return variables.all_lead_on(element, goes_to)


def _receivers(module: Module, returning: Node) -> list[Node]:
    """The calls in this file that may give what is returned."""
    return list(names.calls(module, module.field(names.scope_of(returning), "name")))


def _unpacked_uses(module: Module, values: Node, place: int) -> list[Node]:
    """The mentions of whatever takes one item of a tuple, here or where the tuple is returned to."""
    outer = values.parent
    wholes = _receivers(module, outer) if outer and outer.type == "return_statement" else [values]
    found = []
    for binder in (whole.parent for whole in wholes):
        if binder and binder.type == "assignment" and "pattern" in binder.children[0].type:
            for target in items(binder.children[0])[place : place + 1]:
                is_local = target.type == "identifier"
                found += names.uses(module, binder, module[target]) if is_local else _mentions(module, target)
    return found


def _lookups(module: Module, key: Node) -> list[Node]:
    """Each `something["key"]`."""
    text = module.string_value(key)
    subscripts = module.nodes("subscript") if text else ()
    return [node for node in subscripts if module.string_value(items(node)[-1]) == text]


def _mentions(module: Module, holder: Node) -> list[Node]:
    """Everywhere that a variable, a member or an entry of a dict is written alike."""
    if holder.type == "subscript":
        return _lookups(module, items(holder)[-1])
    if holder.type == "identifier":
        return list(edits.references(module, module[holder], names.scope_of(holder)))
    if holder.type != "attribute":
        return []
    members = (name.parent for name in module.identifiers(module.field(holder, "attribute")))
    return [member for member in members if member and module[member] == module[holder]]


def _is_target(node: Node) -> bool:
    outer = node.parent
    if not outer or outer.type.endswith(("pattern_list", "_pattern", "delete_statement")):
        return True
    return outer.type.endswith("assignment") and outer.children[0] == node


def _is_scalar(module: Module, tensor: Node) -> bool:
    """Whether it is proven to be a tensor of no dimensions."""

    def must_be_scalars(node: Node) -> list[Node] | None:
        node = edits.unwrapped(node)
        if not tensors.dtype(module, node):
            return None
        if node.type == "identifier":
            return None if _is_reshaped(module, node) else variables.sure_values(module, node) or None
        if node.type in ("binary_operator", "unary_operator"):
            # An operand of a proven tensor is a tensor or a number.
            return [operand for operand in items(node) if tensors.dtype(module, operand)]
        found = tensors.operation(module, node)
        if found and found.is_torch and found.name in tensors.LOSSES:
            return [] if len(found.arguments) == 1 and not found.keywords and not found.is_unpacked else None
        return [] if tensors.is_total(module, node) else None

    return variables.all_lead_on(tensor, must_be_scalars)


def _is_reshaped(module: Module, variable: Node) -> bool:
    for binder in names.bindings(module, variable):
        for member in filter(None, map(edits.attribute_of, names.uses(module, binder, module[variable]))):
            name = module.field(member, "attribute")
            if name in _RESHAPING or (name == "data" and _is_target(member)):
                return True
    return False


def _looks_scalar(source: Source, node: Node) -> bool:
    """By its name, by a total, or by `backward()`, which a tensor of one element takes as well."""
    module = source.module
    if "loss" in module[node].lower() and is_older(source, (1, 0)) is not False:
        return True
    if any(tensors.is_total(module, value) for value in names.values(module, node)):
        return True
    for binder in names.bindings(module, node):
        members = filter(None, map(edits.attribute_of, names.uses(module, binder, module[node])))
        if any(module.field(member, "attribute") == "backward" for member in members):
            return True
    return False
