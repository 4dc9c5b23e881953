"""Where a mask comes from, and where it goes."""

from collections.abc import Hashable, Iterable

from tree_sitter import Node

from thc2aten.project import Source
from thc2aten.project.python import meanings
from thc2aten.project.values import proof, stores, variables, vocabulary
from thc2aten.project.values.facts import kept
from thc2aten.project.values.operations import Operation, call_around, operation
from thc2aten.project.values.suspicion import suspected
from thc2aten.project.values.trails import all_lead_on, reached
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, inner_of, items, left_of, owner_of, parent_of, right_of

MASKED = ("masked_select", "masked_fill", "masked_fill_", "masked_scatter", "masked_scatter_")
COUNT_LOST = "a bool holds no more than 1, so convert the mask before anything is added to it"
_ONE = ("1", "1.", "1.0")
_BITWISE = ("&", "|", "^")
_LOGICAL = (*_BITWISE, "*")
_LOGICAL_IN_PLACE = ("&=", "|=", "^=", "*=")
_KEEPING_SOME = ("masked_fill", "masked_fill_", "masked_select", "scatter_", "triu", "tril", "diag")
_FILLING = (
    *("=", "masked_fill", "masked_fill_", "index_fill_", "index_put_", "scatter_"),
    *("fill_", "copy_", "full_like", "new_full", "new_tensor"),
)
_FLAGS = ("0", "1", "0.", "1.", "0.0", "1.0", "True", "False")
_CASTS = ("byte", "long", "int", "float", "double", "half", "to", "type", "type_as")
_OF_FLAGS = ("zeros", "ones", "eye", "zeros_like", "ones_like", "new_zeros", "new_ones")


def mask_of(found: Operation) -> Node | None:
    """The argument that `masked_fill`, its kin or `torch.where` take as a mask."""
    if found.is_unpacked:
        return None
    if found.name in MASKED:
        if len(found.arguments) > (1 if found.name == "masked_select" else 2):
            return None  # a namesake, which takes the tensor as well
        return found.keywords.get("mask") or next(iter(found.arguments), None)
    return found.subject if found.is_torch and found.name == "where" else None


def complemented(module: Module, node: Node) -> Node | None:
    """The `x` of `1 - x`."""
    is_difference = node.type == "binary_operator" and module.field(node, "operator") == "-"
    return right_of(node) if is_difference and module[left_of(node)] in _ONE else None


def inverted(module: Module, node: Node) -> Node | None:
    """The `x` of `~x`."""
    is_inversion = node.type == "unary_operator" and module.field(node, "operator") == "~"
    return inner_of(node) if is_inversion else None


def is_comparison(source: Source, node: Node) -> bool:
    if node.type == "comparison_operator":
        return len(items(node)) == 2 and source.module.field(node, "operators") in vocabulary.COMPARISONS
    found = operation(source, node)
    return found is not None and found.name in vocabulary.COMPARING


def origins(source: Source, *masks: Node) -> list[Node]:
    """The expressions that masks may be made of, behind variables, views and logical operators."""
    return [node for node in lineage(source, masks) if _is_origin(source, node)]


@kept
def _is_origin(source: Source, node: Node) -> bool:
    parts = _parts(source, node)
    return not parts or (node.type == "identifier" and len(parts) < len(names.bindings(source.module, node)))


def lineage(source: Source, masks: Iterable[Node]) -> list[Node]:
    """The masks, their origins, and every expression between the two."""
    return reached(
        source.module, map(edits.unwrapped, masks), lambda node: map(edits.unwrapped, _parts(source, node))
    )


def identities(source: Source, masks: Iterable[Node]) -> set[Hashable]:
    """What masks may be made of, in a form that is equal for two mentions of the same value."""
    module = source.module
    found: set[Hashable] = set()
    for node in lineage(source, masks):
        if node.type == "identifier":
            found.add((module[node], *names.bindings(module, node)))
        else:
            found.add(module[node] if node.type == "attribute" else node)
    return found


@kept
def _parts(source: Source, node: Node) -> list[Node]:
    if node.type == "binary_operator" and source.module.field(node, "operator") in _LOGICAL:
        return items(node)
    found = operation(source, node)
    if found and found.subject and found.name in ("cat", "stack") and found.subject.type in ("list", "tuple"):
        return items(found.subject)
    if found and found.subject and found.name in ("to", "view"):
        is_named = any(meanings.of(source, n).startswith("torch.") for n in found.targets)
        return [] if is_named else [found.subject]
    viewed = _viewed(source, node)
    return [viewed] if viewed else variables.possible_values(source.module, node)


def _viewed(source: Source, node: Node) -> Node | None:
    """The tensor whose elements an expression only picks or arranges."""
    if node.type == "subscript" or source.module.field(node, "attribute") in vocabulary.SAME_ELEMENTS:
        return owner_of(node)
    found = operation(source, node)
    if not found or found.name not in vocabulary.REARRANGING:
        return None
    if found.name in ("to", "view") and not proof.keeps_dtype(source, found):
        return None
    return found.subject


@kept
def is_bool_if_tensor(source: Source, node: Node) -> bool:
    """Whether an expression that is known to give a tensor gives bools, as any comparison does."""

    def must_be_bool(value: Node) -> list[Node] | None:
        value = edits.unwrapped(value)
        if is_comparison(source, value) or proof.dtype(source, value) == "bool":
            return []
        if _is_cast_to_bool(source, value):
            return []
        if value.type == "identifier":
            return variables.sure_values(source.module, value) or None
        if source.module.field(value, "operator") in ("~", *_LOGICAL):
            return items(value)
        viewed = _viewed(source, value)
        return [viewed] if viewed else None

    return all_lead_on(node, must_be_bool)


def _is_cast_to_bool(source: Source, node: Node) -> bool:
    found = operation(source, node)
    if not found or found.name not in ("to", "type"):
        return False
    return any(meanings.of(source, target) == "torch.bool" for target in found.targets)


def looks_bool(source: Source, node: Node) -> bool:
    return is_bool_if_tensor(source, node) or suspected(source, node) == "bool"


@kept
def may_have_lost_a_count(source: Source, mask: Node) -> bool:
    """Whether what is bool today held, or was computed from, what may have been more than 1 as bytes."""
    module = source.module

    def made_of(node: Node) -> list[Node] | None:
        node = edits.unwrapped(node)
        if is_comparison(source, node):
            return _counted_by(source, node)
        found = operation(source, node)
        if found and found.subject and found.name == "add":
            if all(looks_bool(source, term) for term in (found.subject, *found.arguments)):
                return None
        if module.field(node, "operator") == "+" and all(looks_bool(source, term) for term in items(node)):
            return None
        if not looks_bool(source, node):
            return _parts_behind_casts(source, node)
        writes = stores.stores(module, node)
        if found and (store := stores.stored_by(module, node, found.name)):
            writes = [store]
        if module.field(node, "operator") == "+" or any(_may_count(source, store) for store in writes):
            return None
        if found and found.subject and found.name in _KEEPING_SOME:
            return [found.subject]
        return _parts(source, node)

    return not all_lead_on(mask, made_of)


def may_place_a_count(source: Source, mask: Node) -> bool:
    """Whether a mask picks where a bool tensor gets what may be more than 1, as in `label[mask] = 255`."""

    def loses_a_count(tensor: Node) -> bool:
        return looks_bool(source, tensor) and may_have_lost_a_count(source, tensor)

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = parent_of(value)
        if not outer:
            return []
        if outer.type == "assignment":
            return variables.target_uses(source.module, outer)
        if outer.type == "subscript" and owner_of(outer) != value:
            return None if loses_a_count(owner_of(outer)) else []
        user = call_around(outer)
        found = operation(source, user)
        if found and mask_of(found) == value:
            return None if loses_a_count(user) else []
        return [user] if value in _parts(source, user) else []

    return not all_lead_on(mask, goes_to)


def may_compare_a_lost_count(source: Source, mask: Node) -> bool:
    """Whether a mask of any dtype is made of a comparison such as `a + b == 2`, which bools never pass."""

    def made_of(node: Node) -> list[Node] | None:
        node = edits.unwrapped(node)
        if is_comparison(source, node):
            return None if may_have_lost_a_count(source, node) else []
        return _parts_behind_casts(source, node)

    return not all_lead_on(mask, made_of)


def _parts_behind_casts(source: Source, node: Node) -> list[Node]:
    """No cast brings back a count that is already lost."""
    found = operation(source, node)
    return [found.subject] if found and found.subject and found.name in _CASTS else _parts(source, node)


def _counted_by(source: Source, comparison: Node) -> list[Node]:
    """The operands of a comparison, unless it only tells 0 from the rest, as a bool still does."""
    module = source.module
    found = operation(source, comparison)
    operands = found.operands if found else items(comparison)
    if len(operands) < 2 or any(module[operand] == "0" for operand in operands):
        return []
    operator = found.name if found else module.field(comparison, "operators")
    return [] if operator in ("ge", ">=") and module[operands[-1]] == "1" else operands


def _may_count(source: Source, store: stores.Store) -> bool:
    """Whether it may put more than 1 into a mask, and a bool takes that without an error."""
    if store.how in _FILLING:
        return not looks_bool(source, store.value) and not holds_only_flags(source, store.value)
    return store.how in stores.ADDING


def holds_only_flags(source: Source, mask: Node) -> bool:
    """Whether every element is proven to be 0 or 1."""
    module = source.module

    def must_hold_flags(node: Node) -> list[Node] | None:
        node = edits.unwrapped(node)
        if module[node] in _FLAGS or is_bool_if_tensor(source, node):
            return []
        if node.type == "identifier":
            values, writes = variables.sure_values(module, node), stores.stores(module, node)
            if not values or any(store.how not in ("=", *_LOGICAL_IN_PLACE) for store in writes):
                return None
            return [*values, *(store.value for store in writes)]
        if node.type == "list" or module.field(node, "operator") in _LOGICAL or complemented(module, node):
            return items(node)
        found = operation(source, node)
        if found and found.name in _OF_FLAGS:
            return []
        if found and found.subject and found.name in ("byte", "tensor"):
            return [found.subject]
        if found and found.subject and found.name == "ByteTensor":
            return [found.subject] if found.subject.type == "list" else None
        viewed = _viewed(source, node)
        return [viewed] if viewed else None

    return all_lead_on(mask, must_hold_flags)


def may_need_bool(source: Source, node: Node) -> bool:
    """Whether a value goes where bytes may be refused: another mask, an attention layer, `x[value] = 0`."""
    module = source.module

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = parent_of(value)
        if not outer:
            return []
        if target := _written_to(module, value):
            doubtful = ("bool",) if outer.type == "assignment" else ("bool", "any", None)
            return None if suspected(source, target) in doubtful else []
        if outer.type == "assignment":
            return variables.target_uses(module, outer)
        if outer.type == "keyword_argument" and module.field(outer, "name").endswith("key_padding_mask"):
            return None
        if outer.type == "subscript" and owner_of(outer) != value:
            # Torch stores a single element with `masked_fill_`.
            statement = outer.parent
            is_stored = statement and statement.type == "assignment" and left_of(statement) == outer
            return None if is_stored else []
        if outer.type == "binary_operator":
            return [outer] if module.field(outer, "operator") in _LOGICAL else []
        user = call_around(outer)
        return [user] if _viewed(source, user) == value else []

    return not all_lead_on(node, goes_to)


def _written_to(module: Module, value: Node) -> Node | None:
    """The `target` of `target[i] = value`, or of `target &= value` and its kin."""
    outer = parent_of(value)
    if not outer or outer.type not in ("assignment", "augmented_assignment") or right_of(outer) != value:
        return None
    target = left_of(outer)
    if outer.type == "assignment" and target.type == "subscript":
        return owner_of(target)
    return target if module.field(outer, "operator") in _LOGICAL_IN_PLACE else None


@kept
def is_only_a_mask(source: Source, negation: Node, must_be_bool: bool = False, alone: bool = False) -> bool:
    """Whether `1 - x` or `~x` goes nowhere but to operators that take bools as they took bytes.

    With `must_be_bool`, those that still take bytes as well do not count. With `alone`, it must not be
    combined with another mask on the way, as a Python number can be.
    """
    module = source.module
    may_index = not must_be_bool and bool(proof.dtype(source, right_of(negation)))

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = parent_of(value)
        if not outer:
            return None
        if outer.type == "assignment" and left_of(outer).type == "identifier":
            return variables.local_uses(module, outer) or None
        if target := _written_to(module, value):
            return None if must_be_bool or alone or suspected(source, target) != "bool" else []
        if outer.type == "binary_operator":
            return [outer] if module.field(outer, "operator") in _BITWISE and not alone else None
        if outer.type == "subscript" and owner_of(outer) != value:
            # An index may be a plain number, and an array takes bytes for positions.
            return [] if may_index and proof.dtype(source, owner_of(outer)) else None
        user = call_around(outer)
        found = operation(source, user)
        if found and mask_of(found) == value:
            is_counted = found.name in MASKED or not must_be_bool
            return [] if is_counted and proof.is_library_call(source, found) else None
        return [user] if _viewed(source, user) == value else None

    return all_lead_on(negation, goes_to)
