"""`/` on integer tensors gave integers, rounded toward zero, before torch 1.6, as `//` did until 1.13."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import masks, tensors, variables
from thc2aten.fixers.python.severity import changed_in
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.syntax.python import edits, guards, names
from thc2aten.syntax.python.tree import Module, ancestors, items

# Without one of these words, a file has no tensor that is known to hold integers.
_INTEGRAL = (
    *("long", "int64", "int32", "LongTensor", "IntTensor", "tensor", "arange", "randperm"),
    *("argmax", "argmin", "argsort", "nonzero", "topk", "sort", "max", "min", "sum"),
)
_COUNTING = ("ones_like", "bincount", "clamp")  # signs of a division by a count
_ZEROS = ("zeros", "zeros_like", "new_zeros", "zero_")
_OF_FLOATS = (
    *("mean", "std", "var", "norm", "sqrt", "exp", "log", "log2", "sin", "cos", "tanh", "sigmoid"),
    *("softmax", "floor", "ceil", "round", "grid_sample"),
)
_IN_PLACE = ("+=", "-=", "*=", "add_", "sub_", "mul_")
_ALL_TYPES = ("AT_DISPATCH_ALL_TYPES", "AT_DISPATCH_ALL_TYPES_AND", "AT_DISPATCH_ALL_TYPES_AND_HALF")
_DIVISION = re.compile(r"[\w)\]] *//?=? *[-\w(]|div_?\(")
_TRUE_DIVISION = (1, 6)
_FLOOR_DIVISION = (1, 13)


@on_file("torch", language="python")
def integer_division(source: Source, settings: Settings) -> Iterator[Site]:
    has_integers = ".int()" in source.text or not source.words.isdisjoint((*_INTEGRAL, *_COUNTING))
    if not has_integers or not _DIVISION.search(source.text) or not is_on_path(source):
        return
    module = source.module
    nodes = [*module.with_tokens("/", "/="), *names.calls(module, "div", "div_")]
    found = ((node, _division(source, node)) for node in nodes)
    sites = (site for node, site in found if site and not guards.is_guarded(module, node))
    yield from changed_in(_TRUE_DIVISION, source, sites)
    if "//" in source.text and is_older(source, _FLOOR_DIVISION):
        yield from changed_in(_FLOOR_DIVISION, source, _floored(module))


def _operands(module: Module, node: Node) -> list[Node]:
    if found := tensors.operation(module, node):
        is_plain = not found.keywords and not found.is_unpacked
        return [found.subject, *found.arguments] if found.subject and is_plain else []
    return items(node) if module.field(node, "operator") in ("/", "/=") else []


def _division(source: Source, node: Node) -> Site | None:
    module, operands = source.module, _operands(source.module, node)
    if len(operands) != 2 or _is_truncated(module, node) or _is_float(module, operands[1]):
        return None
    left, right = (tensors.suspected(module, operand) for operand in operands)
    if left in ("int", "byte") and right != "float":
        # Before torch 0.4 an element or a total was a Python number, and `arange` gave floats.
        is_safe = _is_proven_whole(module, *operands) and not is_older(source, (1, 0))
        is_safe = is_safe and not _holds_a_total(module, operands[0]) and not _meets_floats(module, node)
        if is_safe and any(_holds_a_range(module, operand) for operand in operands):
            is_safe = is_older(source, (1, 0)) is False
        return Site(node.start_byte, _divided(module, node, operands, '"trunc"'), safe=is_safe)
    is_unknown = right == "any" and left in (None, "any") and operands[0].type == "identifier"
    if is_unknown and _is_generic(source, node):
        mode = f'None if {module[operands[0]]}.is_floating_point() else "trunc"'
        message = "the extension also takes integers, for which this used to give integers"
        return Site(node.start_byte, _divided(module, node, operands, mode), message, safe=False)
    return None


def _is_proven_whole(module: Module, left: Node, right: Node) -> bool:
    return tensors.dtype(module, left) in ("int", "byte") and _is_whole(module, right)


def _is_whole(module: Module, node: Node) -> bool:
    return tensors.dtype(module, node) in ("int", "byte") or tensors.is_integer(module, node)


def _holds_a_total(module: Module, dividend: Node) -> bool:
    """A count over a count is a share, which its author hardly meant to round, whatever torch did."""

    def parts(node: Node) -> list[Node] | None:
        found = tensors.operation(module, node)
        if found and found.name in ("sum", "cumsum"):
            return None
        if node.type != "identifier":
            return items(node)
        values = names.values(module, node)
        added = [store.value for store in variables.stores(module, node) if store.how in masks.ADDING]
        return None if added and any(_is_zero(module, value) for value in values) else [*values, *added]

    return not variables.all_lead_on(dividend, parts)


def _is_zero(module: Module, value: Node) -> bool:
    """Whether it is what a tally starts from, as `torch.zeros(n).long()` or `torch.tensor(0)`."""
    found = tensors.operation(module, value)
    if not found:
        return module[value] in ("0", "[0]")
    return found.name in _ZEROS or (
        found.name != "arange" and bool(found.subject and _is_zero(module, found.subject))
    )


def _meets_floats(module: Module, quotient: Node) -> bool:
    """Whether it goes where today's torch takes no integers, or the oldest, which the line may postdate."""

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = value.parent
        if not outer:
            return []
        if _is_given_floats(module, value):
            return None
        if outer.type == "assignment":
            return names.uses(module, outer, module[outer.children[0]])
        if outer.type in ("binary_operator", "unary_operator", "augmented_assignment"):
            others = (other for other in items(outer) if other != value)
            return None if any(_holds_floats(module, other) for other in others) else [outer]
        if outer.type == "list" or (outer.type == "subscript" and outer.children[0] == value):
            return [outer]
        user = masks.call_around(outer)
        found = tensors.operation(module, user)
        if not found or found.name in _OF_FLOATS:
            return None if found else []
        is_passed_on = found.subject == value and found.name in (*tensors.REARRANGING, "cat", "stack")
        return [user] if is_passed_on or found.name == "pow" else []

    return not variables.all_lead_on(quotient, goes_to)


def _is_given_floats(module: Module, tensor: Node) -> bool:
    """Whether it is changed in place in a way that integers refuse, and that gets no fix of its own."""
    step = masks.call_around(tensor.parent or tensor)
    if step.type == "augmented_assignment" and step.children[0] == tensor:
        how, operand = module.field(step, "operator"), step.children[-1]
    elif (found := tensors.operation(module, step)) and found.subject == tensor and found.arguments:
        how, operand = "" if found.keywords else found.name, found.arguments[0]
    else:
        return False
    if how in ("/=", "div_"):
        is_fixable = how == "div_" or tensor.type != "subscript"
        return not (is_fixable and _is_whole(module, operand))
    is_float = any(_is_float(module, value) for value in names.values(module, operand))
    return how in _IN_PLACE and (is_float or _holds_floats(module, operand))


def _holds_floats(module: Module, operand: Node) -> bool:
    """What is made of another quotient counts as floats today, and may have been integers."""

    def parts(node: Node) -> list[Node] | None:
        if module.field(node, "operator") == "/":
            return None
        return names.values(module, node) if node.type == "identifier" else items(node)

    return tensors.dtype(module, operand) == "float" and variables.all_lead_on(operand, parts)


def _holds_a_range(module: Module, operand: Node) -> bool:
    """Whether it is made of an `arange` with no dtype, which gave floats up to torch 0.4.0."""

    def parts(node: Node) -> list[Node] | None:
        if found := tensors.operation(module, node):
            if found.name == "arange":
                return [] if "dtype" in found.keywords else None
            return [found.subject] if found.subject and found.name not in ("long", "int", "size") else []
        return names.values(module, node) if node.type == "identifier" else items(node)

    return not variables.all_lead_on(operand, parts)


def _floored(module: Module) -> Iterator[Site]:
    """The fix is unsafe because it is needless for what is never negative, as an index is."""
    for node in module.with_tokens("//", "//="):
        operands = items(node)
        if tensors.dtype(module, operands[0]) in (None, "bool", "byte") or guards.is_guarded(module, node):
            continue
        message = "// on a tensor rounded toward zero before torch 1.13, and now rounds down"
        yield Site(node.start_byte, _divided(module, node, operands, '"trunc"'), message, safe=False)


def _is_float(module: Module, node: Node) -> bool:
    return any(module.nodes("float", within=node)) or module[node].startswith("float(")


def _is_truncated(module: Module, node: Node) -> bool:
    outer = edits.wrapped(node).parent or node
    if outer.type == "argument_list" and outer.parent:
        return names.callee(module, outer.parent) == "builtins.int"
    return module.field(outer, "attribute") in ("int", "long")


def _is_generic(source: Source, node: Node) -> bool:
    """Whether a wrapper of an extension for all dtypes gets here with whatever dtype its caller chose."""
    is_gradient = any(source.module.field(outer, "name") == "backward" for outer in ancestors(node))
    if is_gradient or source.words.isdisjoint(_COUNTING):
        return False
    return any(map(source.project.mentioning, _ALL_TYPES))


def _divided(module: Module, node: Node, operands: list[Node], mode: str) -> list[Edit]:
    """Empty where no call can stand for the operator."""
    left, right = operands
    if not edits.free_quotes(node):
        return []
    if node.type == "call":
        return [edits.add_argument(node, f"rounding_mode={mode}")]
    if any(module.nodes("comment", within=node)):
        return []
    method = "div"
    if node.type == "augmented_assignment":
        if left.type == "subscript":
            return []  # an index may give a copy, which `div_` would change in vain
        method = "div_"
    *opening, dot = edits.add_method(left, "")
    divisor = edits.unwrapped(right)
    between = Edit(left.end_byte, divisor.start_byte, f"{dot.text}{method}(")
    closing = Edit(divisor.end_byte, right.end_byte, edits.requoted(node, f", rounding_mode={mode})"))
    return [*opening, between, closing]
