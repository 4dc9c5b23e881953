"""Whether bytes and a `~` may meet. `~` of a byte is never 0, so such a mask quietly takes everything."""

from collections.abc import Callable, Iterable

from tree_sitter import Node

from thc2aten.fixers.python.dtypes import masks
from thc2aten.project import Project, Source
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.project.python import imports, meanings
from thc2aten.project.values import proof, stores, variables, vocabulary
from thc2aten.project.values.facts import kept
from thc2aten.project.values.operations import call_around, operation
from thc2aten.project.values.suspicion import suspected
from thc2aten.project.values.trails import all_lead_on, reached
from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import inner_of, items, left_of, owner_of, parent_of

# What these give of a mask is no longer bytes.
CONVERTING = (
    *("float", "double", "half", "long", "int", "sum", "cumsum", "nonzero", "item"),
    *("size", "dim", "numel", *vocabulary.COMPARING),
)
# These take no elements from a tensor that they are given.
_FRESH = (
    *("zeros", "ones", "eye", "empty", "full", "arange", "from_numpy", "ByteTensor"),
    *("zeros_like", "ones_like", "new_zeros", "new_ones"),
)
# These take elements from their subject alone.
_OF_SUBJECT = (
    *("cat", "stack", "pad", "triu", "tril", "triu_", "tril_", "chunk", "split", *vocabulary.REARRANGING),
    *("byte", "type", "type_as", "astype", "any", "all", "zero_", "fill_", *CONVERTING),
)
_LITERALS = ("integer", "float", "true", "false", "none", "list", "tuple")


def may_be_inverted(source: Source, node: Node) -> bool:
    """Whether `~` may be applied to a value, here or wherever it goes."""
    if node in _inverted_values(source):
        return True
    return escapes(source, node) and _inverts_unknown(source.project)


def escapes(source: Source, node: Node) -> bool:
    """Whether the bytes that an expression gives may reach a `~`, or code out of sight."""

    def goes_to(value: Node) -> list[Node] | None:
        value = edits.wrapped(value)
        outer = parent_of(value)
        if not outer or outer.type in ("comparison_operator", "expression_statement"):
            return []
        if outer.type == "assignment":
            return variables.local_uses(source.module, outer) or None
        if outer.type == "augmented_assignment":
            return [] if left_of(outer) == value or source.module.field(outer, "operator") == "*=" else None
        if outer.type == "subscript":
            return [outer] if owner_of(outer) == value else []
        if outer.type == "binary_operator":
            return [] if suspected(source, outer) in ("int", "float") else [outer]
        user = call_around(outer)
        found = operation(source, user)
        if found and found.subject == value:
            return [] if found.name in (*CONVERTING, "where") else [user]
        return [] if found and masks.mask_of(found) == value else None

    return not all_lead_on(node, goes_to)


def holds_flipped_bytes(source: Source, mask: Node) -> bool:
    """Whether a mask is made, in this file, of a `~` of what may be bytes."""
    return any(masks.inverted(source.module, node) for node in _ingredients(source, mask))


def is_handed_in(source: Source, mask: Node) -> bool:
    """Whether a mask may be made of what other code gives, or of anything that is not followed."""
    return any(_is_unknown(source, node) for node in _ingredients(source, mask))


def may_leak_flipped_bytes(project: Project) -> bool:
    """Whether some `~` may flip bytes, gets no default fix, and lets the result go elsewhere."""

    def leaks(source: Source, inversion: Node) -> bool:
        operand = inner_of(inversion)
        if proof.dtype(source, operand) == "byte" and is_on_path(source):
            return False
        may_be_bytes = suspected(source, operand) == "byte" or is_handed_in(source, operand)
        return may_be_bytes and escapes(source, inversion) and not masks.is_only_a_mask(source, inversion)

    return project.remember("leaks flipped bytes", lambda: _holds_for_some(project, leaks))


def _inverts_unknown(project: Project) -> bool:
    """Whether some `~` takes what other code gives, and no error would show that it was bytes."""

    def is_blind(source: Source, inversion: Node) -> bool:
        is_unknown = is_handed_in(source, inner_of(inversion))
        return is_unknown and not masks.is_only_a_mask(source, inversion, must_be_bool=True)

    return project.remember("inverts unknown", lambda: _holds_for_some(project, is_blind))


def _holds_for_some(project: Project, test: Callable[[Source, Node], bool]) -> bool:
    """Whether the test holds for some `~` outside the files that use NumPy and no torch."""
    for source in project.containing("~"):
        if _imports_numpy(source) and not meanings.names_any(source, "torch"):
            continue
        try:
            if any(test(source, inversion) for inversion in source.module.with_tokens("~")):
                return True
        except TooLarge:
            return True
    return False


def _imports_numpy(source: Source) -> bool:
    return any(path.partition(".")[0] == "numpy" for path in imports.paths(source))


@kept
def _inverted_values(source: Source) -> set[Node]:
    operands = [inner_of(node) for node in source.module.with_tokens("~")]
    return {*masks.lineage(source, operands), *_ingredients(source, *operands)}


def _ingredients(source: Source, *given: Node) -> list[Node]:
    """The expressions whose elements may end up in some masks, short of those that look like bools."""

    def other_than_bools(nodes: Iterable[Node]) -> list[Node]:
        return [node for node in map(edits.unwrapped, nodes) if not masks.looks_bool(source, node)]

    def made_of(node: Node) -> list[Node]:
        written = (store.value for store in stores.stores(source.module, node))
        return other_than_bools([*_parts(source, node), *written])

    return reached(source.module, other_than_bools(given), made_of)


@kept
def _parts(source: Source, node: Node) -> list[Node]:
    if node.type in ("binary_operator", "unary_operator", "list", "tuple"):
        return items(node)
    if node.type in ("subscript", "list_comprehension", "generator_expression"):
        return items(node)[:1]
    if source.module.field(node, "attribute") == "data":
        return items(node)[:1]
    if given := variables.possible_values(source.module, node):
        return given
    found = operation(source, node)
    if found and found.subject and (not found.is_torch or found.name not in _FRESH):
        return [found.subject]
    return []


def _is_unknown(source: Source, node: Node) -> bool:
    if node.type == "identifier":
        return not variables.sure_values(source.module, node)
    if node.type == "call" and not variables.possible_values(source.module, node):
        if found := operation(source, node):
            return found.name not in (*_FRESH, *_OF_SUBJECT)
        return not meanings.callee(source, node).startswith(("numpy.", "builtins.int", "builtins.len"))
    return node.type not in _LITERALS and not _parts(source, node)
