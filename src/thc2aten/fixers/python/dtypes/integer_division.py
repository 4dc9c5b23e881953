"""`/` on integer tensors gave integers, rounded toward zero, before torch 1.6, as `//` did until 1.13."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import changed_in
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.guards import python as guards
from thc2aten.project.native import mentions
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.project.python import meanings
from thc2aten.project.values import glance, proof, spread, stores, variables, vocabulary
from thc2aten.project.values.operations import call_around, calls_named, operation
from thc2aten.project.values.suspicion import suspected
from thc2aten.project.values.trails import all_lead_on
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, enclosing, items, left_of, owner_of, parent_of, right_of

_COUNTING = ("ones_like", "bincount", "clamp")  # signs of a division by a count
_ZEROS = ("zeros", "zeros_like", "new_zeros", "zero_")
_OF_FLOATS = (
    *("mean", "std", "var", "norm", "sqrt", "exp", "log", "log2", "sin", "cos", "tanh", "sigmoid"),
    *("softmax", "floor", "ceil", "round", "grid_sample"),
)
_IN_PLACE = ("+=", "-=", "*=", "add_", "sub_", "mul_")
_ALL_TYPES = ("AT_DISPATCH_ALL_TYPES", "AT_DISPATCH_ALL_TYPES_AND", "AT_DISPATCH_ALL_TYPES_AND_HALF")
_DIVIDING = ("div", "div_")
_MAX_CHAIN = 10  # fewer than the passes that a file gets
_TRUE_DIVISION = (1, 6)
_FLOOR_DIVISION = (1, 13)


@on_file("torch", language="python")
def integer_division(source: Source, settings: Settings) -> Iterator[Site]:
    may_divide = source.may_contain("/") or meanings.may_refer_to(source, *_DIVIDING)
    if not may_divide or not is_on_path(source):
        return
    code = glance.code_of(source)
    if _may_divide_integers(source) and is_older(source, _TRUE_DIVISION) is not False:
        yield from changed_in(_TRUE_DIVISION, source, _true_divisions(source))
    if code.may_contain("//") and is_older(source, _FLOOR_DIVISION) and meanings.names_any(source, "torch"):
        yield from changed_in(_FLOOR_DIVISION, source, _floored(source))


def _may_divide_integers(source: Source) -> bool:
    """A gate, which costs less than the age."""
    if not glance.code_of(source).may_contain("/") and not meanings.may_refer_to(source, *_DIVIDING):
        return False
    return spread.may_have(source, "int") or any(map(source.may_name, _COUNTING))


def _true_divisions(source: Source) -> Iterator[Site]:
    if _may_be_generic(source):
        operators = source.module.with_tokens("/", "/=")
    else:
        operators = spread.operators_on(source, "int", "/", "/=")
    for node in (*operators, *calls_named(source, *_DIVIDING)):
        site = _division(source, node)
        if site and meanings.names_any(source, "torch") and not guards.is_guarded(source, node):
            yield site


def _operands(source: Source, node: Node) -> list[Node]:
    if found := operation(source, node):
        is_plain = not found.keywords and not found.is_unpacked
        return [found.subject, *found.arguments] if found.subject and is_plain else []
    return items(node) if source.module.field(node, "operator") in ("/", "/=") else []


def _division(source: Source, node: Node) -> Site | None:
    module, operands = source.module, _operands(source, node)
    if len(operands) != 2 or _is_truncated(source, node) or _is_float(module, operands[1]):
        return None
    dividend, divisor = operands
    if _looks_whole(source, dividend) and suspected(source, divisor) != "float":
        if _ends_a_long_chain(source, node):
            message = f"this gave integers before torch 1.6, and follows {_MAX_CHAIN} other such divisions"
            return Site(node.start_byte, message=message)
        # Before torch 0.4 an element or a total was a Python number, and `arange` gave floats.
        is_safe = _is_proven_whole(source, *operands) and not is_older(source, (1, 0))
        is_safe = is_safe and not _holds_a_total(source, dividend) and not _meets_floats(source, node)
        if is_safe and any(_holds_a_range(source, operand) for operand in operands):
            is_safe = is_older(source, (1, 0)) is False
        return Site(node.start_byte, _divided(module, node, operands, '"trunc"'), safe=is_safe)
    if dividend.type != "identifier" or not _is_generic(source, node):
        return None
    if suspected(source, divisor) == "any" and suspected(source, dividend) in (None, "any"):
        mode = f'None if {module[dividend]}.is_floating_point() else "trunc"'
        message = "the extension also takes integers, for which this used to give integers"
        return Site(node.start_byte, _divided(module, node, operands, mode), message, safe=False)
    return None


def _looks_whole(source: Source, node: Node) -> bool:
    return node in spread.holders(source, "int") and suspected(source, node) in ("int", "byte")


def _ends_a_long_chain(source: Source, division: Node) -> bool:
    """A quotient is whole only once it is fixed, so each division of a chain takes a pass of its own."""
    rounded = []

    def parts(node: Node) -> list[Node] | None:
        if node.type == "keyword_argument" and source.module.field(node, "name") == "rounding_mode":
            rounded.append(node)
            return [] if len(rounded) < _MAX_CHAIN else None
        return names.values(source.module, node) if node.type == "identifier" else items(node)

    return source.may_name("rounding_mode") and not all_lead_on(division, parts, unknown=True)


def _is_proven_whole(source: Source, left: Node, right: Node) -> bool:
    return proof.dtype(source, left) in ("int", "byte") and _is_whole(source, right)


def _is_whole(source: Source, node: Node) -> bool:
    return proof.dtype(source, node) in ("int", "byte") or proof.is_integer(source, node)


def _holds_a_total(source: Source, dividend: Node) -> bool:
    """A count over a count is a share, which its author hardly meant to round, whatever torch did."""

    def parts(node: Node) -> list[Node] | None:
        found = operation(source, node)
        if found and found.name in ("sum", "cumsum"):
            return None
        if node.type != "identifier":
            return items(node)
        values = names.values(source.module, node)
        added = [store.value for store in stores.stores(source.module, node) if store.how in stores.ADDING]
        return None if added and any(_is_zero(source, value) for value in values) else [*values, *added]

    return not all_lead_on(dividend, parts)


def _is_zero(source: Source, value: Node) -> bool:
    """Whether it is what a tally starts from, as `torch.zeros(n).long()` or `torch.tensor(0)`."""
    while found := operation(source, value):
        if found.name in _ZEROS:
            return True
        if found.name == "arange" or not found.subject:
            return False
        value = found.subject
    return source.module[value] in ("0", "[0]")


def _meets_floats(source: Source, quotient: Node) -> bool:
    """Whether it goes where today's torch takes no integers, or the oldest, which the line may postdate."""

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = parent_of(value)
        if not outer:
            return []
        if _is_given_floats(source, value):
            return None
        if outer.type == "assignment":
            return variables.target_uses(source.module, outer)
        if outer.type in ("binary_operator", "unary_operator", "augmented_assignment"):
            others = (other for other in items(outer) if other != value)
            return None if any(_holds_floats(source, other) for other in others) else [outer]
        if outer.type == "list" or (outer.type == "subscript" and owner_of(outer) == value):
            return [outer]
        user = call_around(outer)
        found = operation(source, user)
        if not found or found.name in _OF_FLOATS:
            return None if found else []
        is_passed_on = found.subject == value and found.name in (*vocabulary.REARRANGING, "cat", "stack")
        return [user] if is_passed_on or found.name == "pow" else []

    return not all_lead_on(quotient, goes_to)


def _is_given_floats(source: Source, tensor: Node) -> bool:
    """Whether it is changed in place in a way that integers refuse, and that gets no fix of its own."""
    module = source.module
    step = call_around(tensor.parent or tensor)
    if step.type == "augmented_assignment" and left_of(step) == tensor:
        how, operand = module.field(step, "operator"), right_of(step)
    elif (found := operation(source, step)) and found.subject == tensor and found.arguments:
        how, operand = found.name, found.arguments[0]
        if found.keywords:
            return False
    else:
        return False
    if how in ("/=", "div_"):
        is_fixable = how == "div_" or tensor.type != "subscript"
        return not (is_fixable and _is_whole(source, operand))
    is_float = any(_is_float(module, value) for value in names.values(module, operand))
    return how in _IN_PLACE and (is_float or _holds_floats(source, operand))


def _holds_floats(source: Source, operand: Node) -> bool:
    """What is made of another quotient counts as floats today, and may have been integers."""

    def parts(node: Node) -> list[Node] | None:
        if source.module.field(node, "operator") == "/":
            return None
        return names.values(source.module, node) if node.type == "identifier" else items(node)

    return proof.dtype(source, operand) == "float" and all_lead_on(operand, parts, unknown=True)


def _holds_a_range(source: Source, operand: Node) -> bool:
    """Whether it is made of an `arange` with no dtype, which gave floats up to torch 0.4.0."""

    def parts(node: Node) -> list[Node] | None:
        if found := operation(source, node):
            if found.name == "arange":
                return [] if "dtype" in found.keywords else None
            return [found.subject] if found.subject and found.name not in ("long", "int", "size") else []
        return names.values(source.module, node) if node.type == "identifier" else items(node)

    return not all_lead_on(operand, parts)


def _floored(source: Source) -> Iterator[Site]:
    """The fix is unsafe because it is needless for what is never negative, as an index is."""
    for node in source.module.with_tokens("//", "//="):
        operands = items(node)
        if proof.dtype(source, operands[0]) in (None, "bool", "byte") or guards.is_guarded(source, node):
            continue
        message = "// on a tensor rounded toward zero before torch 1.13, and now rounds down"
        yield Site(node.start_byte, _divided(source.module, node, operands, '"trunc"'), message, safe=False)


def _is_float(module: Module, node: Node) -> bool:
    return any(module.nodes("float", within=node)) or module[node].startswith("float(")


def _is_truncated(source: Source, node: Node) -> bool:
    outer = parent_of(edits.wrapped(node)) or node
    if outer.type == "argument_list" and outer.parent:
        return meanings.callee(source, outer.parent) == "builtins.int"
    return source.module.field(outer, "attribute") in ("int", "long")


def _is_generic(source: Source, node: Node) -> bool:
    """Whether a wrapper of an extension for all dtypes gets here with whatever dtype its caller chose."""
    if not _may_be_generic(source):
        return False
    while function := enclosing(node, "function_definition"):
        if source.module.field(function, "name") == "backward":
            return False
        node = function
    return True


def _may_be_generic(source: Source) -> bool:
    """Whether a file counts, in a project that has kernels for all dtypes."""
    if not any(map(source.may_name, _COUNTING)):
        return False
    return mentions.in_project(source.project, *_ALL_TYPES) and meanings.names_any(source, *_COUNTING)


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
