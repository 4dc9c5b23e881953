"""The uses of `.data` from the time when it held a tensor of its own."""

from collections.abc import Iterator
from functools import partial

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import handed_over
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.guards import python as guards
from thc2aten.project.native.handling import Handling
from thc2aten.project.python.meanings import names_any
from thc2aten.project.values import operations, proof, variables, vocabulary
from thc2aten.project.values.facts import kept
from thc2aten.project.values.operations import call_around, calls_named, operation
from thc2aten.project.values.trails import all_lead_on
from thc2aten.project.wording import has_text
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items, left_of, owner_of, parent_of, part, right_of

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
_BELOW_AUTOGRAD = "AutoDispatchBelowADInplaceOrView"


@on_file("data", language="python")
def tensor_data(source: Source, settings: Settings) -> Iterator[Site]:
    yield from throwing(source, settings, _resized_by_extension(source))
    may_be_at_fault = source.may_contain("data[0]") or source.may_name("resize_")
    if not may_be_at_fault or not names_any(source, "torch"):
        return
    for data in variables.members(source.module, "data"):
        site = _resized(source.module, data) or _indexed(source, data)
        if site and not guards.is_guarded(source, data):
            yield from throwing(source, settings, [site])


def _resized(module: Module, data: Node) -> Site | None:
    if module.field(data.parent or data, "attribute") != "resize_":
        return None
    fix = [Edit(owner_of(data).end_byte, data.end_byte, "")]
    message = "this no longer resizes the tensor, which can be resized itself if it takes no gradient"
    return Site(data.start_byte, fix, message, safe=False)


def _resized_by_extension(source: Source) -> Iterator[Site]:
    """The binding of an ffi port can resize any tensor, so it may be given the one that `.data` stood for."""
    if not source.may_contain(".data") or not handed_over.may_call(source):
        return
    module, binders = source.module, source.project.mentioning(_BELOW_AUTOGRAD)
    if not binders:
        return
    for argument in handed_over.arguments(source):
        data = _data_in(module, argument)
        name = handed_over.function_name(source, handed_over.call_taking(argument))
        if not data or not any(has_text(each, f'"{name}"') for each in binders):
            continue
        tensor, handling = owner_of(data), handed_over.handling_of(source, argument)
        # A variable that holds `.data` may have other readers, which want no gradients.
        is_proven = data == argument and proof.dtype(source, tensor) is not None
        if not handling.members.isdisjoint(_RESHAPING) or (is_proven and _may_be_output(source, handling)):
            message = f"{name} may resize this argument, which no longer reaches {module[tensor]} itself"
            fix = [Edit(tensor.end_byte, data.end_byte, "")]
            yield Site(argument.start_byte, fix, message, is_proven, None if is_proven else "warning")


def _data_in(module: Module, argument: Node) -> Node | None:
    """The `tensor.data` that an argument is, or that its variable was given."""
    values = names.values(module, argument) if argument.type == "identifier" else [argument]
    members = (value for value in values if module.field(value, "attribute") == "data")
    return next((data for data in members if module[owner_of(data)] not in ("self", "ctx")), None)


def _may_be_output(source: Source, handling: Handling) -> bool:
    """The port's own helper resizes the result of a reduction and its kin."""
    users = source.project.mentioning("store")
    return handling.goes_unseen and any(has_text(each, "thc2aten::store(") for each in users)


def _indexed(source: Source, data: Node) -> Site | None:
    module, tensor, element = source.module, owner_of(data), data.parent or data
    if module[element] != f"{module[data]}[0]" or edits.attribute_of(element) or _is_target(element):
        return None
    fix = [Edit(tensor.end_byte, element.end_byte, ".item()")]
    is_number = _serves_as_number(source, element)
    if not is_number:
        fix = [Edit(data.end_byte, element.end_byte, "")]  # torch 0.4 gave the scalar itself
    if _is_scalar(source, tensor):
        return Site(data.start_byte, fix, "a scalar can no longer be indexed", is_number)
    if _looks_scalar(source, tensor):
        return Site(
            data.start_byte, fix, "if this is a scalar, it can no longer be indexed", False, "warning"
        )
    return None


def _serves_as_number(source: Source, element: Node) -> bool:
    """Whether nothing in this file treats the value, or what is made of it, as a tensor."""
    module = source.module

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = parent_of(value)
        if not outer:
            return []
        if outer.type == "attribute":
            name = module.field(outer, "attribute")
            return [] if any(hasattr(kind, name) for kind in (int, float, list, dict)) else None
        if outer.type == "assignment" and left_of(outer).type == "identifier":
            return variables.target_uses(module, outer)
        if outer.type.endswith("assignment"):
            return _mentions(module, left_of(outer)) if right_of(outer) == value else []
        if outer.type in _COMPUTING:
            others = (other for other in items(outer) if other != value)
            return [] if any(proof.dtype(source, other) for other in others) else [outer]
        if outer.type in _HOLDING or (outer.type == "subscript" and owner_of(outer) == value):
            return [outer]
        if outer.type == "return_statement":
            return _receivers(source, outer)
        if outer.type in ("expression_list", "tuple"):
            return _unpacked_uses(source, outer, items(outer).index(value))
        if outer.type == "pair" and part(outer, "value") == value:
            return _lookups(module, part(outer, "key"))
        found = operation(source, call_around(outer))
        if found and found.is_torch and found.subject == value:
            return [] if found.name in _OF_NUMBERS or found.name.endswith("Tensor") else None
        if found and found.subject and found.name == "append":
            return _mentions(module, found.subject)
        return []

    return all_lead_on(element, goes_to)


@kept
def _receivers(source: Source, returning: Node) -> list[Node]:
    """The calls in this file that may give what is returned."""
    return calls_named(source, source.module.field(names.scope_of(returning), "name"))


def _unpacked_uses(source: Source, values: Node, place: int) -> list[Node]:
    """The mentions of whatever takes one item of a tuple, here or where the tuple is returned to."""
    module = source.module
    outer = values.parent
    wholes = _receivers(source, outer) if outer and outer.type == "return_statement" else [values]
    found = []
    for binder in (whole.parent for whole in wholes):
        if binder and binder.type == "assignment" and "pattern" in left_of(binder).type:
            for target in items(left_of(binder))[place : place + 1]:
                is_local = target.type == "identifier"
                found += names.uses(module, binder, module[target]) if is_local else _mentions(module, target)
    return found


def _lookups(module: Module, key: Node) -> list[Node]:
    """Each `something["key"]`."""

    def index() -> dict[str | None, list[Node]]:
        found: dict[str | None, list[Node]] = {}
        for node in module.nodes("subscript"):
            found.setdefault(module.string_value(items(node)[-1]), []).append(node)
        return found

    text = module.string_value(key)
    return module.remember("lookups", index).get(text, []) if text else []


def _mentions(module: Module, holder: Node) -> list[Node]:
    """Everywhere that a variable, a member or an entry of a dict is written alike."""
    if holder.type == "subscript":
        return _lookups(module, items(holder)[-1])
    text = module[holder]
    if holder.type == "identifier":
        scope = names.scope_of(holder)
        return module.remember(("mentions", text, scope), lambda: list(edits.references(module, text, scope)))
    if holder.type != "attribute":
        return []

    def find() -> list[Node]:
        members = variables.members(module, module.field(holder, "attribute"))
        return [member for member in members if module[member] == text]

    return module.remember(("mentions", text), find)


def _is_target(node: Node) -> bool:
    outer = parent_of(node)
    if not outer or outer.type.endswith(("pattern_list", "_pattern", "delete_statement")):
        return True
    return outer.type.endswith("assignment") and left_of(outer) == node


def _is_scalar(source: Source, tensor: Node) -> bool:
    """Whether it is proven to be a tensor of no dimensions."""

    def must_be_scalars(node: Node) -> list[Node] | None:
        node = edits.unwrapped(node)
        if not proof.dtype(source, node):
            return None
        if node.type == "identifier":
            return (
                None
                if _is_reshaped(source.module, node)
                else variables.sure_values(source.module, node) or None
            )
        if node.type in ("binary_operator", "unary_operator"):
            # An operand of a proven tensor is a tensor or a number.
            return [operand for operand in items(node) if proof.dtype(source, operand)]
        found = operation(source, node)
        if found and found.is_torch and found.name in vocabulary.LOSSES:
            return [] if len(found.arguments) == 1 and not found.keywords and not found.is_unpacked else None
        return [] if operations.is_total(source, node) else None

    return all_lead_on(tensor, must_be_scalars)


def _is_reshaped(module: Module, variable: Node) -> bool:
    return not _members_used(module, variable).isdisjoint((*_RESHAPING, "data ="))


def _members_used(module: Module, variable: Node) -> set[str]:
    """The members that a variable's value is used with. One that is assigned to is followed by ` =`."""
    name = module[variable]

    def find(binder: Node) -> set[str]:
        found = set()
        for use in names.uses(module, binder, name):
            if member := edits.attribute_of(use):
                found.add(module.field(member, "attribute") + (" =" if _is_target(member) else ""))
        return found

    used: set[str] = set()
    for binder in names.bindings(module, variable):
        used |= module.remember(("members used", binder, name), partial(find, binder))
    return used


def _looks_scalar(source: Source, node: Node) -> bool:
    """By its name, by a total, or by `backward()`, which a tensor of one element takes as well."""
    module = source.module
    if "loss" in module[node].lower() and is_older(source, (1, 0)) is not False:
        return True
    if any(operations.is_total(source, value) for value in names.values(module, node)):
        return True
    return "backward" in _members_used(module, node)
