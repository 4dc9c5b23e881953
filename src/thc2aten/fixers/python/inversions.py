"""Whether bytes and a `~` may meet. `~` of a byte is never 0, so such a mask quietly takes everything."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.fixers.python import masks, tensors, variables
from thc2aten.project import Project, Source
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items

# What these give of a mask is no longer bytes.
CONVERTING = (
    *("float", "double", "half", "long", "int", "sum", "cumsum", "nonzero", "item"),
    *("size", "dim", "numel", *tensors.COMPARING),
)
# These take no elements from a tensor that they are given.
_FRESH = (
    *("zeros", "ones", "eye", "empty", "full", "arange", "from_numpy", "ByteTensor"),
    *("zeros_like", "ones_like", "new_zeros", "new_ones"),
)
# These take elements from their subject alone.
_OF_SUBJECT = (
    *("cat", "stack", "pad", "triu", "tril", "triu_", "tril_", "chunk", "split", *tensors.REARRANGING),
    *("byte", "type", "type_as", "astype", "any", "all", "zero_", "fill_", *CONVERTING),
)
_LITERALS = ("integer", "float", "true", "false", "none", "list", "tuple")


def may_be_inverted(source: Source, node: Node) -> bool:
    """Whether `~` may be applied to a value, here or wherever it goes."""
    if node in _inverted_values(source.module):
        return True
    return escapes(source.module, node) and _inverts_unknown(source.project)


def escapes(module: Module, node: Node) -> bool:
    """Whether the bytes that an expression gives may reach a `~`, or code out of sight."""

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = value.parent
        if not outer or outer.type in ("comparison_operator", "expression_statement"):
            return []
        if outer.type == "assignment":
            return masks.local_uses(module, outer) or None
        if outer.type == "augmented_assignment":
            return [] if outer.children[0] == value or module.field(outer, "operator") == "*=" else None
        if outer.type == "subscript":
            return [outer] if outer.children[0] == value else []
        if outer.type == "binary_operator":
            return [] if tensors.suspected(module, outer) in ("int", "float") else [outer]
        user = masks.call_around(outer)
        found = tensors.operation(module, user)
        if found and found.subject == value:
            return [] if found.name in (*CONVERTING, "where") else [user]
        return [] if found and masks.mask_of(found) == value else None

    return not variables.all_lead_on(node, goes_to)


def holds_flipped_bytes(module: Module, mask: Node) -> bool:
    """Whether a mask is made, in this file, of a `~` of what may be bytes."""
    return any(masks.inverted(module, node) for node in _ingredients(module, mask))


def is_handed_in(module: Module, mask: Node) -> bool:
    """Whether a mask may be made of what other code gives, or of anything that is not followed."""
    return any(_is_unknown(module, node) for node in _ingredients(module, mask))


def may_leak_flipped_bytes(project: Project) -> bool:
    """Whether some `~` may flip bytes, gets no default fix, and lets the result go elsewhere."""

    def leaks(source: Source, inversion: Node) -> bool:
        module, operand = source.module, items(inversion)[0]
        if tensors.dtype(module, operand) == "byte" and is_on_path(source):
            return False
        may_be_bytes = tensors.suspected(module, operand) == "byte" or is_handed_in(module, operand)
        return may_be_bytes and escapes(module, inversion) and not masks.is_only_a_mask(source, inversion)

    return project.remember("leaks flipped bytes", lambda: any(leaks(*each) for each in _inversions(project)))


def _inverts_unknown(project: Project) -> bool:
    """Whether some `~` takes what other code gives, and no error would show that it was bytes."""

    def is_blind(source: Source, inversion: Node) -> bool:
        is_unknown = is_handed_in(source.module, items(inversion)[0])
        return is_unknown and not masks.is_only_a_mask(source, inversion, must_be_bool=True)

    return project.remember("inverts unknown", lambda: any(is_blind(*each) for each in _inversions(project)))


def _inversions(project: Project) -> Iterator[tuple[Source, Node]]:
    for source in project.containing("~"):
        if source.may_name("torch") or not source.may_name("numpy"):
            yield from ((source, node) for node in source.module.with_tokens("~"))


def _inverted_values(module: Module) -> set[Node]:
    def find() -> set[Node]:
        operands = [items(node)[0] for node in module.with_tokens("~")]
        return {*masks.lineage(module, operands), *(n for o in operands for n in _ingredients(module, o))}

    return module.remember("inverted values", find)


def _ingredients(module: Module, mask: Node) -> list[Node]:
    """The expressions whose elements may end up in a mask, short of those that look like bools."""
    found = []

    def step(node: Node) -> list[Node]:
        node = edits.unwrapped(node)
        if masks.looks_bool(module, node):
            return []
        found.append(node)
        return [*_parts(module, node), *(store.value for store in variables.stores(module, node))]

    variables.all_lead_on(mask, step)
    return found


def _parts(module: Module, node: Node) -> list[Node]:
    if node.type in ("binary_operator", "unary_operator", "list", "tuple"):
        return items(node)
    if node.type in ("subscript", "list_comprehension", "generator_expression"):
        return items(node)[:1]
    if module.field(node, "attribute") == "data":
        return items(node)[:1]
    if given := variables.possible_values(module, node):
        return given
    found = tensors.operation(module, node)
    if found and found.subject and (not found.is_torch or found.name not in _FRESH):
        return [found.subject]
    return []


def _is_unknown(module: Module, node: Node) -> bool:
    if node.type == "identifier":
        return not variables.sure_values(module, node)
    if node.type == "call" and not variables.possible_values(module, node):
        if found := tensors.operation(module, node):
            return found.name not in (*_FRESH, *_OF_SUBJECT)
        return not names.callee(module, node).startswith(("numpy.", "builtins.int", "builtins.len"))
    return node.type not in _LITERALS and not _parts(module, node)
