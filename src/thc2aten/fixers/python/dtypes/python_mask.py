"""Masks were bytes before torch 1.2. Comparisons now give bool, and some operators take nothing else."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import torchscript
from thc2aten.fixers.python.dtypes import as_bytes, inversions, masks
from thc2aten.fixers.python.severity import changed_in, throwing
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.guards import attempts
from thc2aten.project.guards import python as guards
from thc2aten.project.operator.binaries import calls_extension
from thc2aten.project.operator.operator_path import is_on_path, may_be_on_path
from thc2aten.project.python import spelling
from thc2aten.project.python.meanings import names_any
from thc2aten.project.values import glance, operations, proof, spread, variables
from thc2aten.project.values.facts import kept
from thc2aten.project.values.operations import calls_named, operation
from thc2aten.project.values.suspicion import suspected
from thc2aten.project.values.trails import all_lead_on
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, inner_of, items, parent_of, part, right_of

BOOL_MASKS = (1, 2)
# Any minus but an arrow, and the sign of a number after a bracket, a comma, a colon or `=`.
_MINUS = re.compile(r"-(?!>)(?!(?<=[(\[,:=]-)\d)(?!(?<=[,:=] -)\d)")
_ENCLOSING = ("parenthesized_expression", "assignment", "augmented_assignment", "argument_list")
_NOT_SUBTRACTED = "a comparison now gives bool, which cannot be subtracted"


@on_file("torch", language="python")
def python_mask(source: Source, settings: Settings) -> Iterator[Site]:
    refused = _sites(source, calls_named(source, *masks.MASKED), _masked)
    if source.may_match(_MINUS) and glance.code_of(source).may_match(_MINUS):
        refused |= _sites(source, spread.operators_on(source, "bool", "-", "-="), _subtracted)
    refused = {node: _unless_misread(source, node, site) for node, site in refused.items()}
    changed = {}
    if may_be_on_path(source):
        mixed = _sites(source, spread.operators_on(source, "byte", "*=", "&=", "|="), _mixed)
        inverted = _sites(source, spread.operators_on(source, "byte", "~"), _inverted)
        added = _sites(source, spread.operators_on(source, "bool", "+"), _added)
        if (mixed or inverted or added) and is_on_path(source):
            refused |= mixed
            changed = inverted | added
    if (refused or changed) and names_any(source, "torch"):
        yield from throwing(source, settings, refused.values())
        yield from changed_in(BOOL_MASKS, source, changed.values())


def _sites(
    source: Source, nodes: Iterable[Node], judge: Callable[[Source, Node], Site | None]
) -> dict[Node, Site]:
    """What is wrong with each node that today's torch gets to."""
    found = {}
    for node in nodes:
        if (site := judge(source, node)) and not guards.is_guarded(source, node):
            found[node] = site
    return found


def _unless_misread(source: Source, node: Node, site: Site) -> Site:
    """An error must stay while it is all that stops the same mask from quietly giving wrong numbers."""
    if not site.safe or not site.has_fix or is_older(source, BOOL_MASKS) is False:
        return site
    if found := operation(source, node):
        mask = masks.mask_of(found)
        given = [mask] if mask else []
    else:
        given = items(node)
    for origin in masks.origins(source, *given):
        if operand := _negated(source.module, origin):
            given.append(operand)
    misread = _first_misreadings(source)
    lines = [misread[value] for value in masks.identities(source, given) if value in misread]
    if not lines:
        return site
    hint = f"first mend line {min(lines)}, where it may give other numbers with no error"
    return site._replace(message=f"{site.message}; {hint}", safe=False)


@kept
def _first_misreadings(source: Source) -> dict[Hashable, int]:
    """The first line on which each value may be misread."""
    lines: dict[Hashable, int] = {}
    for use in _misread(source):
        for value in masks.identities(source, items(use)):
            lines.setdefault(value, use.start_point.row + 1)
    return lines


def _misread(source: Source) -> Iterator[Node]:
    """Each `~` of what may be bytes, and each counted sum of bools, that no default fix puts right."""
    module = source.module
    may_be_fixed = is_older(source, BOOL_MASKS) and is_on_path(source)
    uses = [*module.with_tokens("~"), *spread.operators_on(source, "bool", "+")]
    for node in sorted(uses, key=lambda use: use.start_byte):
        if operand := masks.inverted(module, node):
            is_bool = all(masks.looks_bool(source, origin) for origin in masks.origins(source, operand))
            if is_bool or masks.is_only_a_mask(source, node, must_be_bool=True):
                continue
            site = _inverted(source, node)
        elif not (site := _added(source, node)):
            continue
        if not (site and site.safe and may_be_fixed) and not guards.is_guarded(source, node):
            yield node


def _masked(source: Source, call: Node) -> Site | None:
    """`bool()` is right for any mask. It goes where the mask is used, so that others still get bytes."""
    module = source.module
    found = operation(source, call)
    mask = masks.mask_of(found) if found else None
    if not found or not mask or masks.is_bool_if_tensor(source, mask) or calls_extension(source, call):
        return None
    origins = masks.origins(source, mask)
    has_bytes = any(_is_bytes(source, origin) for origin in origins)
    if not has_bytes:
        is_bool = all(masks.looks_bool(source, origin) for origin in origins)
        if is_bool or not (is_older(source, BOOL_MASKS) and is_on_path(source)):
            return None
    message = f"{found.name} no longer takes a byte mask"
    if not proof.is_library_call(source, found):
        return Site(mask.start_byte, _as_bool(source, mask), message, False, "warning")
    gives_lost_count = suspected(source, call) == "bool" and masks.may_have_lost_a_count(source, call)
    if gives_lost_count or masks.may_compare_a_lost_count(source, mask):
        return Site(mask.start_byte, message=f"{message}; {masks.COUNT_LOST}")
    negations = [
        origin for origin in origins if _negated(module, origin) and not masks.looks_bool(source, origin)
    ]
    for negation in negations:
        operand = right_of(negation)
        if masks.may_have_lost_a_count(source, operand):
            return Site(mask.start_byte, message=f"{message}; {masks.COUNT_LOST}")
        if masks.is_only_a_mask(source, negation):
            if not _may_be_flipped(source, operand):
                # `~` of a number may clear one bit of many, which no comparison does.
                is_safe = not masks.inverted(module, negation) or _negates_a_tensor(source, negation)
                fix = _as_inversion(source, negation)
                others = [each for each in origins if each != negation and not masks.looks_bool(source, each)]
                if others and len(negations) == 1:
                    # What it is combined with may be bytes, and no later pass would see a sign of that.
                    fix += _as_bool(source, mask)
                    is_safe = is_safe and not any(_may_be_flipped(source, other) for other in others)
                return Site(mask.start_byte, fix, message, is_safe)
    if inversions.holds_flipped_bytes(source, mask):
        message += "; convert it before ~, which flips all eight bits"
        return Site(mask.start_byte, message=message, severity=None if has_bytes else "warning")
    if _may_come_flipped(source, mask):
        message += "; ~ flips all eight bits of a byte, so first see that this mask is not made by it"
        return Site(mask.start_byte, _as_bool(source, mask), message, False, None if has_bytes else "warning")
    return Site(mask.start_byte, _as_bool(source, mask), message)


def _may_be_flipped(source: Source, mask: Node) -> bool:
    return inversions.holds_flipped_bytes(source, mask) or _may_come_flipped(source, mask)


def _may_come_flipped(source: Source, mask: Node) -> bool:
    """Whether other code may hand in bytes that it has put through `~`."""
    if is_older(source, BOOL_MASKS) is False or not inversions.is_handed_in(source, mask):
        return False
    return inversions.may_leak_flipped_bytes(source.project)


def _as_bool(source: Source, node: Node) -> list[Edit]:
    """TorchScript has no `bool()`."""
    if torchscript.is_used_by(source.project) and (spelled := spelling.spell(source, "torch:bool", node)):
        return [*edits.add_method(node, f"to({spelled[0]})"), *spelled[1]]
    return edits.add_method(node, "bool()")


def _negated(module: Module, node: Node) -> Node | None:
    return masks.inverted(module, node) or masks.complemented(module, node)


def _is_bytes(source: Source, origin: Node) -> bool:
    """Whether an origin of a mask looks like bytes. `1 - x` is no bool, whatever `x` is."""
    if operand := masks.inverted(source.module, origin):
        return any(suspected(source, each) == "byte" for each in masks.origins(source, operand))
    return bool(masks.complemented(source.module, origin)) or suspected(source, origin) == "byte"


def _as_inversion(source: Source, negation: Node) -> list[Edit]:
    """`~x.bool()` for `1 - x` or `~x`, where the result is only a mask."""
    operand = right_of(negation)
    if not _negates_a_tensor(source, negation):
        return _as_comparison(negation)
    sign = Edit(negation.start_byte, operand.start_byte, "~")
    if not masks.is_bool_if_tensor(source, operand):
        return [sign, *_as_bool(source, operand)]
    if operand.type == "binary_operator":
        return [sign._replace(text="~("), Edit(operand.end_byte, operand.end_byte, ")")]
    return [sign]


def _negates_a_tensor(source: Source, negation: Node) -> bool:
    """Proven by the operand, or by an operator that takes the result as its whole mask."""
    is_proven = proof.dtype(source, right_of(negation)) is not None
    return is_proven or masks.is_only_a_mask(source, negation, alone=True)


def _as_comparison(negation: Node) -> list[Edit]:
    """`x == 0`, which gives bools of a tensor and of a Python number alike."""
    start, end = negation.byte_range
    is_enclosed = negation.parent is not None and negation.parent.type in _ENCLOSING
    opening, closing = ("", "") if is_enclosed else ("(", ")")
    return [Edit(start, right_of(negation).start_byte, opening), Edit(end, end, f" == 0{closing}")]


def _subtracted(source: Source, node: Node) -> Site | None:
    """Bytes give what the old torch gave, whoever reads the result."""
    module, operands = source.module, items(node)
    bools = [operand for operand in operands if suspected(source, operand) == "bool"]
    if not bools or _has_fallback(module, node):
        return None
    if node.type == "augmented_assignment" and operands[0] in bools:
        return Site(node.start_byte, message=_NOT_SUBTRACTED)
    has_lost_a_count = any(masks.may_have_lost_a_count(source, operand) for operand in bools)
    if has_lost_a_count or masks.may_place_a_count(source, node):
        return Site(node.start_byte, message=f"{_NOT_SUBTRACTED}; {masks.COUNT_LOST}")
    is_complement = masks.complemented(module, node) is not None
    if is_complement and masks.is_only_a_mask(source, node):
        return Site(node.start_byte, _as_inversion(source, node), _NOT_SUBTRACTED)
    if _is_added_to_a_lost_count(source, node):
        return Site(node.start_byte, message=f"{_NOT_SUBTRACTED}; {masks.COUNT_LOST}")
    wants_bool = inversions.may_be_inverted(source, node) or masks.may_need_bool(source, node)
    converted = [edit for operand in bools for edit in edits.add_method(operand, "byte()")]
    if is_complement and wants_bool:
        converted = _as_inversion(source, node)
    # The old torch cast a fraction to a byte, and today's makes the mask a float.
    gives_floats = any(_is_fraction(module, operand) for operand in operands)
    is_safe = not wants_bool and (not gives_floats or (is_complement and _is_converted(module, node)))
    results = (outer for outer in names.consumers(module, node) if outer.type == "binary_operator")
    if any(_is_fraction(module, operand) for result in results for operand in items(result)):
        is_safe = False
    if _may_have_been_a_number(source, node, bools):
        is_safe = False
    if all(_is_proven_bool(source, operand) for operand in bools):
        return Site(node.start_byte, converted, _NOT_SUBTRACTED, is_safe)
    if is_safe and (fix := as_bytes.wrap(source, bools)):
        return Site(node.start_byte, fix, _NOT_SUBTRACTED)
    return Site(node.start_byte, converted, _NOT_SUBTRACTED, False, "warning")


def _may_have_been_a_number(source: Source, difference: Node, bools: list[Node]) -> bool:
    """An element or a total was a Python number before torch 0.4, and did not wrap around as a byte does."""
    module = source.module

    def compared(node: Node) -> list[Node] | None:
        node = edits.unwrapped(node)
        if not suspected(source, node) or operations.is_total(source, node):
            return []
        if node.type == "subscript":
            return [] if all(_may_be_position(module, index) for index in items(node)[1:]) else None
        if node.type == "identifier":
            return variables.sure_values(module, node) or None
        return items(node) if node.type.endswith("_operator") else None

    if any(user.type == "attribute" for user in names.consumers(module, difference)):
        return False  # it has a tensor's methods
    is_scalar = all(all_lead_on(operand, compared, unknown=True) for operand in bools)
    return is_scalar and is_older(source, (1, 0)) is not False


def _may_be_position(module: Module, index: Node) -> bool:
    """`i`, `0`, `-1` or `i + 1`."""
    if module.field(index, "operator") in ("+", "-"):
        return right_of(index).type == "integer"
    return index.type in ("identifier", "integer")


def _is_fraction(module: Module, node: Node) -> bool:
    """Whether it is written as one, or is a variable or a member that this file gives one."""

    def given(value: Node) -> list[Node] | None:
        value = edits.unwrapped(value)
        if value.type == "float":
            return None
        binders = names.bindings(module, value) if value.type == "identifier" else []
        defaults = [part(binder, "value") for binder in binders if binder.type.endswith("default_parameter")]
        return [*names.values(module, value), *defaults]

    return not all_lead_on(node, given)


def _is_added_to_a_lost_count(source: Source, term: Node) -> bool:
    """Whether another term of the sum that an expression stands in may have lost a count."""
    module, passed = source.module, []
    # Each term remembers the answer for the rest of its sum, so that a long sum is gone through once.
    known: dict[Node, bool] = module.remember(("added to a lost count", source.project), dict)
    term = edits.wrapped(term)
    while term not in known:
        outer = parent_of(term)
        if not outer or module.field(outer, "operator") not in ("+", "-"):
            known[term] = False
        elif any(masks.may_have_lost_a_count(source, other) for other in items(outer) if other != term):
            known[term] = True
        else:
            passed.append(term)
            term = edits.wrapped(outer)
    known.update(dict.fromkeys(passed, known[term]))
    return known[term]


def _is_converted(module: Module, node: Node) -> bool:
    """Whether a value is cast or totalled at once, so that its own dtype does not matter."""
    outer = parent_of(edits.wrapped(node))
    return outer is not None and module.field(outer, "attribute") in (*inversions.CONVERTING, "type_as")


def _is_proven_bool(source: Source, node: Node) -> bool:
    """Dtypes are followed only on the operator's path, but a comparison needs no following."""
    is_comparison = masks.is_comparison(source, edits.unwrapped(node))
    return proof.dtype(source, node) == "bool" and (is_comparison or is_on_path(source))


def _has_fallback(module: Module, node: Node) -> bool:
    """Whether the error is caught, as by code that tries `1 - mask` and then `~mask`."""
    for attempt in attempts.around(node):
        if any(_stands_in(module, handler, part(attempt, "body")) for handler in attempts.handlers(attempt)):
            return True
    return False


def _stands_in(module: Module, handler: Node, tried: Node) -> bool:
    """Whether a handler inverts, or gives a value in place of the one line that was tried."""
    if module.with_tokens("~", within=handler):
        return True
    is_one_line = [statement.type for statement in items(tried)] in (
        ["return_statement"],
        ["expression_statement"],
    )
    return is_one_line and any(module.nodes("assignment", "return_statement", within=handler))


def _mixed(source: Source, node: Node) -> Site | None:
    operands = items(node)
    if [suspected(source, operand) for operand in operands] != ["bool", "byte"]:
        return None
    is_proven = [proof.dtype(source, operand) for operand in operands] == ["bool", "byte"]
    is_safe = is_proven and masks.holds_only_flags(source, operands[1])
    fix = _as_bool(source, operands[1])
    return Site(node.start_byte, fix, "a bool tensor cannot take bytes in place", is_safe)


def _inverted(source: Source, node: Node) -> Site | None:
    """`~x` was `1 - x` for bytes."""
    operand = inner_of(node)
    if suspected(source, operand) != "byte":
        return None
    if masks.is_only_a_mask(source, node):
        fix = _as_inversion(source, node)
    else:
        fix = [Edit(node.start_byte, operand.start_byte, as_bytes.set_apart(node, "1 - "))]
        if node.parent and node.parent.type in ("binary_operator", "unary_operator", "await"):
            fix = [fix[0]._replace(text="(1 - "), Edit(node.end_byte, node.end_byte, ")")]
    is_safe = proof.dtype(source, operand) == "byte" and not inversions.holds_flipped_bytes(source, operand)
    return Site(node.start_byte, fix, "~ of a byte mask now flips all eight bits", is_safe)


def _added(source: Source, node: Node) -> Site | None:
    module, operands = source.module, items(node)
    if len(operands) != 2 or any(suspected(source, operand) != "bool" for operand in operands):
        return None
    total = node
    while (outer := parent_of(edits.wrapped(total))) and module.field(outer, "operator") == "+":
        total = outer
    if not _is_counted(module, total):
        return None
    is_proven = all(proof.dtype(source, operand) == "bool" for operand in operands)
    # Whoever is handed the sum gets bools today, and may depend on that.
    is_safe = is_proven and not inversions.escapes(source, total) and not masks.may_need_bool(source, total)
    fix = edits.add_method(operands[0], "byte()")
    return Site(node.start_byte, fix, "the sum of two masks is now never more than 1", is_safe)


def _is_counted(module: Module, total: Node) -> bool:
    """Whether a sum of masks is used as a number, and not just as their union."""
    for outer in names.consumers(module, total):
        if outer.type == "comparison_operator" and module[right_of(outer)] != "0":
            return True
        if module.field(outer, "operator") == "-":
            return True
        if module.field(outer, "attribute") in ("sum", "float", "long", "int", "eq", "gt", "ge"):
            return True
    return False
