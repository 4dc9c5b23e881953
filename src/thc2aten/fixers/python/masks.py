"""Where a mask comes from, and where it goes."""

from collections.abc import Iterable

from tree_sitter import Node

from thc2aten.fixers.python import tensors, variables
from thc2aten.project import Source
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items

MASKED = ("masked_select", "masked_fill", "masked_fill_", "masked_scatter", "masked_scatter_")
COUNT_LOST = "a bool holds no more than 1, so convert the mask before anything is added to it"
_ONE = ("1", "1.", "1.0")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BITWISE = ("&", "|", "^")
_LOGICAL = (*_BITWISE, "*")
_LOGICAL_IN_PLACE = ("&=", "|=", "^=", "*=")
ADDING = ("+=", "add_", "scatter_add_", "index_add_")
_KEEPING_SOME = ("masked_fill", "masked_fill_", "masked_select", "scatter_", "triu", "tril", "diag")
_FILLING = (
    *("=", "masked_fill", "masked_fill_", "index_fill_", "index_put_", "scatter_"),
    *("fill_", "copy_", "full_like", "new_full", "new_tensor"),
)
_FLAGS = ("0", "1", "0.", "1.", "0.0", "1.0", "True", "False")
_CASTS = ("byte", "long", "int", "float", "double", "half", "to", "type", "type_as")
_OF_FLAGS = ("zeros", "ones", "eye", "zeros_like", "ones_like", "new_zeros", "new_ones")


def mask_of(found: tensors.Operation) -> Node | None:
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
    return items(node)[-1] if is_difference and module[items(node)[0]] in _ONE else None


def inverted(module: Module, node: Node) -> Node | None:
    """The `x` of `~x`."""
    is_inversion = node.type == "unary_operator" and module.field(node, "operator") == "~"
    return items(node)[0] if is_inversion else None


def is_comparison(module: Module, node: Node) -> bool:
    if node.type == "comparison_operator":
        return len(items(node)) == 2 and module.field(node, "operators") in _COMPARISONS
    found = tensors.operation(module, node)
    return found is not None and found.name in tensors.COMPARING


def origins(module: Module, *masks: Node) -> list[Node]:
    """The expressions that masks may be made of, behind variables, views and logical operators."""
    return [node for node in lineage(module, masks) if _is_origin(module, node)]


def _is_origin(module: Module, node: Node) -> bool:
    parts = _parts(module, node)
    return not parts or (node.type == "identifier" and len(parts) < len(names.bindings(module, node)))


def lineage(module: Module, masks: Iterable[Node]) -> list[Node]:
    pending = list(dict.fromkeys(map(edits.unwrapped, masks)))
    seen = set(pending)
    for node in pending:
        for part in map(edits.unwrapped, _parts(module, node)):
            if part not in seen:
                seen.add(part)
                pending.append(part)
    return pending


def share_a_source(module: Module, some: Iterable[Node], others: Iterable[Node]) -> bool:
    """Whether two groups of masks may be made of the same value."""

    def identity(node: Node) -> object:
        if node.type == "identifier":
            return module[node], *names.bindings(module, node)
        return module[node] if node.type == "attribute" else node

    return not {*map(identity, lineage(module, some))}.isdisjoint(map(identity, lineage(module, others)))


def _parts(module: Module, node: Node) -> list[Node]:
    if node.type == "binary_operator" and module.field(node, "operator") in _LOGICAL:
        return items(node)
    found = tensors.operation(module, node)
    if found and found.subject and found.name in ("cat", "stack") and found.subject.type in ("list", "tuple"):
        return items(found.subject)
    if found and found.subject and found.name in ("to", "view"):
        is_named = any(names.resolve(module, n).startswith("torch.") for n in found.targets)
        return [] if is_named else [found.subject]
    viewed = _viewed(module, node)
    return [viewed] if viewed else variables.possible_values(module, node)


def _viewed(module: Module, node: Node) -> Node | None:
    """The tensor whose elements an expression only picks or arranges."""
    if node.type == "subscript" or module.field(node, "attribute") in ("data", "T"):
        return node.children[0]
    found = tensors.operation(module, node)
    if not found or found.name not in tensors.REARRANGING:
        return None
    if found.name in ("to", "view") and not tensors.keeps_dtype(module, found):
        return None
    return found.subject


def is_bool_if_tensor(module: Module, node: Node) -> bool:
    """Whether an expression that is known to give a tensor gives bools, as any comparison does."""

    def must_be_bool(value: Node) -> list[Node] | None:
        value = edits.unwrapped(value)
        if is_comparison(module, value) or tensors.dtype(module, value) == "bool":
            return []
        if _is_cast_to_bool(module, value):
            return []
        if value.type == "identifier":
            return variables.sure_values(module, value) or None
        if module.field(value, "operator") in ("~", *_LOGICAL):
            return items(value)
        viewed = _viewed(module, value)
        return [viewed] if viewed else None

    return variables.all_lead_on(node, must_be_bool)


def _is_cast_to_bool(module: Module, node: Node) -> bool:
    found = tensors.operation(module, node)
    if not found or found.name not in ("to", "type"):
        return False
    return any(names.resolve(module, target) == "torch.bool" for target in found.targets)


def looks_bool(module: Module, node: Node) -> bool:
    return is_bool_if_tensor(module, node) or tensors.suspected(module, node) == "bool"


def may_have_lost_a_count(module: Module, mask: Node) -> bool:
    """Whether what is bool today held, or was computed from, what may have been more than 1 as bytes."""

    def made_of(node: Node) -> list[Node] | None:
        node = edits.unwrapped(node)
        if is_comparison(module, node):
            return _counted_by(module, node)
        found = tensors.operation(module, node)
        if found and found.subject and found.name == "add":
            if all(looks_bool(module, term) for term in (found.subject, *found.arguments)):
                return None
        if module.field(node, "operator") == "+" and all(looks_bool(module, term) for term in items(node)):
            return None
        if not looks_bool(module, node):
            return _parts_behind_casts(module, node)
        stores = variables.stores(module, node)
        if found and (store := variables.stored_by(module, node, found.name)):
            stores = [store]
        if module.field(node, "operator") == "+" or any(_may_count(module, store) for store in stores):
            return None
        if found and found.subject and found.name in _KEEPING_SOME:
            return [found.subject]
        return _parts(module, node)

    return not variables.all_lead_on(mask, made_of)


def may_place_a_count(module: Module, mask: Node) -> bool:
    """Whether a mask picks where a bool tensor gets what may be more than 1, as in `label[mask] = 255`."""

    def loses_a_count(tensor: Node) -> bool:
        return looks_bool(module, tensor) and may_have_lost_a_count(module, tensor)

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = value.parent
        if not outer:
            return []
        if outer.type == "assignment":
            return names.uses(module, outer, module[outer.children[0]])
        if outer.type == "subscript" and outer.children[0] != value:
            return None if loses_a_count(outer.children[0]) else []
        user = call_around(outer)
        found = tensors.operation(module, user)
        if found and mask_of(found) == value:
            return None if loses_a_count(user) else []
        return [user] if value in _parts(module, user) else []

    return not variables.all_lead_on(mask, goes_to)


def may_compare_a_lost_count(module: Module, mask: Node) -> bool:
    """Whether a mask of any dtype is made of a comparison such as `a + b == 2`, which bools never pass."""

    def made_of(node: Node) -> list[Node] | None:
        node = edits.unwrapped(node)
        if is_comparison(module, node):
            return None if may_have_lost_a_count(module, node) else []
        return _parts_behind_casts(module, node)

    return not variables.all_lead_on(mask, made_of)


def _parts_behind_casts(module: Module, node: Node) -> list[Node]:
    """No cast brings back a count that is already lost."""
    found = tensors.operation(module, node)
    return [found.subject] if found and found.subject and found.name in _CASTS else _parts(module, node)


def _counted_by(module: Module, comparison: Node) -> list[Node]:
    """The operands of a comparison, unless it only tells 0 from the rest, as a bool still does."""
    found = tensors.operation(module, comparison)
    operands = list(filter(None, (found.subject, *found.arguments))) if found else items(comparison)
    if len(operands) < 2 or any(module[operand] == "0" for operand in operands):
        return []
    operator = found.name if found else module.field(comparison, "operators")
    return [] if operator in ("ge", ">=") and module[operands[-1]] == "1" else operands


def _may_count(module: Module, store: variables.Store) -> bool:
    """Whether it may put more than 1 into a mask, and a bool takes that without an error."""
    if store.how in _FILLING:
        return not looks_bool(module, store.value) and not holds_only_flags(module, store.value)
    return store.how in ADDING


def holds_only_flags(module: Module, mask: Node) -> bool:
    """Whether every element is proven to be 0 or 1."""

    def must_hold_flags(node: Node) -> list[Node] | None:
        node = edits.unwrapped(node)
        if module[node] in _FLAGS or is_bool_if_tensor(module, node):
            return []
        if node.type == "identifier":
            values, stores = variables.sure_values(module, node), variables.stores(module, node)
            if not values or any(store.how not in ("=", *_LOGICAL_IN_PLACE) for store in stores):
                return None
            return [*values, *(store.value for store in stores)]
        if node.type == "list" or module.field(node, "operator") in _LOGICAL or complemented(module, node):
            return items(node)
        found = tensors.operation(module, node)
        if found and found.name in _OF_FLAGS:
            return []
        if found and found.subject and found.name in ("byte", "tensor"):
            return [found.subject]
        if found and found.subject and found.name == "ByteTensor":
            return [found.subject] if found.subject.type == "list" else None
        viewed = _viewed(module, node)
        return [viewed] if viewed else None

    return variables.all_lead_on(mask, must_hold_flags)


def may_need_bool(module: Module, node: Node) -> bool:
    """Whether a value goes where bytes may be refused: another mask, an attention layer, `x[value] = 0`."""

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = value.parent
        if not outer:
            return []
        if target := _written_to(module, value):
            doubtful = ("bool",) if outer.type == "assignment" else ("bool", "any", None)
            return None if tensors.suspected(module, target) in doubtful else []
        if outer.type == "assignment":
            return names.uses(module, outer, module[outer.children[0]])
        if outer.type == "keyword_argument" and module.field(outer, "name").endswith("key_padding_mask"):
            return None
        if outer.type == "subscript" and outer.children[0] != value:
            # Torch stores a single element with `masked_fill_`.
            statement = outer.parent
            is_stored = statement and statement.type == "assignment" and statement.children[0] == outer
            return None if is_stored else []
        if outer.type == "binary_operator":
            return [outer] if module.field(outer, "operator") in _LOGICAL else []
        user = call_around(outer)
        return [user] if _viewed(module, user) == value else []

    return not variables.all_lead_on(node, goes_to)


def _written_to(module: Module, value: Node) -> Node | None:
    """The `target` of `target[i] = value`, or of `target &= value` and its kin."""
    outer = value.parent
    if not outer or outer.children[-1] != value:
        return None
    target = outer.children[0]
    if outer.type == "assignment" and target.type == "subscript":
        return target.children[0]
    return target if module.field(outer, "operator") in _LOGICAL_IN_PLACE else None


def is_only_a_mask(source: Source, negation: Node, must_be_bool: bool = False, alone: bool = False) -> bool:
    """Whether `1 - x` or `~x` goes nowhere but to operators that take bools as they took bytes.

    With `must_be_bool`, those that still take bytes as well do not count. With `alone`, it must not be
    combined with another mask on the way, as a Python number can be.
    """
    module = source.module
    may_index = not must_be_bool and bool(tensors.dtype(module, items(negation)[-1]))

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = value.parent
        if not outer:
            return None
        if outer.type == "assignment" and outer.children[0].type == "identifier":
            return local_uses(module, outer) or None
        if target := _written_to(module, value):
            return None if must_be_bool or alone or tensors.suspected(module, target) != "bool" else []
        if outer.type == "binary_operator":
            return [outer] if module.field(outer, "operator") in _BITWISE and not alone else None
        if outer.type == "subscript" and outer.children[0] != value:
            # An index may be a plain number, and an array takes bytes for positions.
            return [] if may_index and tensors.dtype(module, outer.children[0]) else None
        user = call_around(outer)
        found = tensors.operation(module, user)
        if found and mask_of(found) == value:
            is_counted = found.name in MASKED or not must_be_bool
            return [] if is_counted and tensors.is_library_call(source, found) else None
        return [user] if _viewed(module, user) == value else None

    return variables.all_lead_on(negation, goes_to)


def call_around(node: Node) -> Node:
    """The call that a keyword, a list of arguments or a method belongs to. Anything else is given back."""
    if node.type == "keyword_argument" and node.parent:
        node = node.parent
    if node.type == "argument_list" and node.parent:
        return node.parent
    return edits.call_of(node) or node


def local_uses(module: Module, assignment: Node) -> list[Node]:
    """Every use of the value, or none if code out of sight can read it."""
    name = module[assignment.children[0]]
    is_chained = assignment.parent is not None and assignment.parent.type == "assignment"
    if is_chained or not name.isidentifier() or names.scope_of(assignment).type != "function_definition":
        return []
    uses = names.uses(module, assignment, name)
    return uses if all(variables.sure_binders(module, use) for use in uses) else []
