"""What Python code shows of a tensor's strides."""

from tree_sitter import Node

from thc2aten.project.known.tensor_members import REORDERINGS
from thc2aten.project.project import Source
from thc2aten.project.python import meanings
from thc2aten.project.values import autograd, proof, variables
from thc2aten.project.values.operations import Operation, operation
from thc2aten.project.values.trails import all_lead_on
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, arms_of, callee_of, contains, enclosing, items, owner_of

_FACTORIES = ("zeros", "ones", "empty", "full", "arange", "rand", "randn", "randint")
_FRESH = ("contiguous", "new_zeros", "new_ones", "new_empty", "new_full")
# These give a contiguous tensor if their subject is one.
_KEEPING = (
    *("zeros_like", "empty_like", "ones_like", "full_like", "clone", "detach", "requires_grad_"),
    *("Variable", "Parameter"),
    *("zero_", "fill_", "resize_", "resize_as_", "view", "reshape", "flatten", "squeeze", "unsqueeze"),
    *("cuda", "cpu", "to", "type", "type_as", "float", "double", "half", "long", "int", "byte", "bool"),
)
_TUPLES = ("tuple", "expression_list")
_SAVED = ("saved_tensors", "saved_variables")


def gradients_needed(source: Source, tensor: Node) -> set[str] | None:
    """The parameters of `backward` that make a tensor contiguous if they are. None if more is needed."""
    module, needed = source.module, set()

    def step(node: Node) -> list[Node] | None:
        node = edits.unwrapped(node)
        if node.type != "identifier":
            return _made_of(source, node)
        if _is_asserted(module, node):
            return []
        values: list[Node] = []
        for binder in variables.sure_binders(module, node) or [node]:
            if binder.type == "parameters" and _is_gradient(source, node):
                needed.add(module[node])
            elif given := _given(module, binder, module[node]):
                values += given
            else:
                return None
        return values

    return needed if all_lead_on(tensor, step) else None


def _is_gradient(source: Source, name: Node) -> bool:
    """Whether a name is that of a parameter of a Function's `backward`."""
    module, function = source.module, names.scope_of(name)
    if module.field(function, "name") != "backward" or not autograd.is_method(source, function, "backward"):
        return False
    return module[name] in map(module.__getitem__, autograd.parameters(module, function)[1:])


def may_be_reordered(source: Source, tensor: Node) -> bool:
    """Whether it is seen to be transposed or expanded."""
    module = source.module

    def step(node: Node) -> list[Node] | None:
        if found := operation(source, node):
            if found.name in REORDERINGS:
                return None
            return [found.subject] if found.subject and found.name in _KEEPING else []
        if node.type == "attribute" and module.field(node, "attribute") in ("T", "mT"):
            return None
        if node.type == "subscript":
            return _made_of(source, node) or [owner_of(node)]
        binders = names.bindings(module, node) if node.type == "identifier" else []
        given = (each for binder in binders for each in _given(module, binder, module[node]) or ())
        return [*given, *variables.possible_values(module, node)]

    return not all_lead_on(tensor, step)


def is_checked(module: Module, use: Node) -> bool:
    """Whether a use of a tensor asks if it is contiguous."""
    return module.field(edits.attribute_of(use) or use, "attribute") == "is_contiguous"


def _made_of(source: Source, node: Node) -> list[Node] | None:
    """The tensors that make an expression contiguous if they are."""
    module = source.module
    if node.type == "none":
        return []
    if node.type == "conditional_expression":
        return arms_of(node)
    if node.type == "attribute" and module.field(node, "attribute") == "data":
        return [owner_of(node)]
    if node.type == "attribute" and module.field(node, "object") == "ctx":
        return names.values(module, node) or None
    if node.type == "subscript" and module.field(owner_of(node), "attribute") in _SAVED:
        index = module.field(node, "subscript")
        return _saved(module, node, int(index)) if index.isdigit() else None
    found = operation(source, node)
    if not found:
        return None
    if layout := found.keywords.get("memory_format"):
        return [] if meanings.of(source, layout) == "torch.contiguous_format" else None
    if found.name in _FRESH or _allocates(source, node, found):
        return []
    return [found.subject] if found.name in _KEEPING and found.subject else None


def _allocates(source: Source, call: Node, found: Operation) -> bool:
    if found.is_torch and found.name in _FACTORIES:
        return "out" not in found.keywords
    if found.name != "new" and not (found.is_torch and found.name.endswith("Tensor")):
        return False
    # Given another tensor, these share its memory.
    given, _ = source.module.arguments(call)
    return len(given) != 1 or _is_shape(source, given[0])


def _is_shape(source: Source, node: Node) -> bool:
    asked = callee_of(node) if node.type == "call" else node
    is_size = source.module.field(asked, "attribute") in ("size", "shape")
    return is_size or node.type in ("list", "list_splat") or bool(proof.is_integer(source, node))


def _given(module: Module, binder: Node, name: str) -> list[Node] | None:
    if value := variables.assigned(module, binder, name):
        return [value]
    unpacked = variables.unpacked_from(module, binder, name)
    if not unpacked:
        return None
    whole, index = unpacked
    if module.field(whole, "attribute") in _SAVED:
        return _saved(module, binder, index)
    tuples = names.values(module, whole) if module.field(whole, "object") == "ctx" else []
    return _each_at([items(each) if each.type in _TUPLES else [] for each in tuples], index)


def _saved(module: Module, place: Node, index: int) -> list[Node] | None:
    """What the class around a place saves for `backward` at an index."""
    owner = enclosing(place, "class_definition")
    members = (
        each for each in variables.members(module, "save_for_backward") if owner and contains(owner, each)
    )
    return _each_at(
        [module.arguments(call)[0] if call else [] for call in map(edits.call_of, members)], index
    )


def _each_at(sequences: list[list[Node]], index: int) -> list[Node] | None:
    """None unless there are some, and the place of that item is known in all."""
    for each in sequences:
        if len(each) <= index or any(item.type.endswith("splat") for item in each[: index + 1]):
            return None
    return [each[index] for each in sequences] or None


def _is_asserted(module: Module, use: Node) -> bool:
    """Whether an earlier statement of a block around the use asks if the same value is contiguous."""
    for other in edits.references(module, module[use], names.scope_of(use)):
        statement = edits.statement_of(other)
        is_before = other.end_byte < use.start_byte and contains(statement.parent or statement, use)
        if is_before and is_checked(module, other) and _insists(statement):
            later = [each for each in names.bindings(module, use) if each.start_byte > statement.end_byte]
            return not later
    return False


def _insists(statement: Node) -> bool:
    """`assert`, or an `if` that only raises or assigns."""
    if statement.type != "if_statement" or statement.child_by_field_name("alternative"):
        return statement.type == "assert_statement"
    body = items(statement.child_by_field_name("consequence"))
    return all(each.type in ("raise_statement", "expression_statement") for each in body)
