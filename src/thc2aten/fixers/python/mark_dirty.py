"""A tensor that `forward` marks dirty now has to be among its results."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.guards import python as guards
from thc2aten.project.operator.binaries import calls_extension
from thc2aten.project.values import autograd, proof, variables
from thc2aten.project.values.operations import calls_named, operation
from thc2aten.project.values.trails import all_lead_on
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, callee_of, items, left_of, owner_of, part

# These give their own tensor back, and keep none of their arguments.
_IN_PLACE = (
    *("add_", "sub_", "mul_", "div_", "addcmul_", "addcdiv_", "lerp_", "clamp_"),
    *("copy_", "fill_", "zero_", "resize_", "resize_as_", "contiguous"),
)
# These give another object.
_OTHER_OBJECT = (
    *("data", "shape", "dtype", "device", "is_cuda", "size", "dim", "numel", "is_contiguous"),
    *("clone", "detach", "sum", "mean", "sqrt", "new", "new_zeros"),
)
_VIEWS = ("view", "view_as", "unsqueeze")
_RETURNING = ("return_statement", "expression_list", "tuple")
_JUMPING = ("for_statement", "while_statement", "try_statement")
_ARITHMETIC = ("binary_operator", "comparison_operator")


@on_file("mark_dirty", language="python")
def mark_dirty(source: Source, settings: Settings) -> Iterator[Site]:
    by_function: dict[Node, list[Node]] = {}
    for call in calls_named(source, "mark_dirty"):
        by_function.setdefault(names.scope_of(call), []).append(call)
    for marks in by_function.values():
        yield from throwing(
            source, settings, [site for call in marks if (site := _not_returned(source, call, marks))]
        )


def _not_returned(source: Source, call: Node, marks: list[Node]) -> Site | None:
    module = source.module
    function, marked = names.scope_of(call), module.arguments(call)[0]
    if module.field(function, "name") != "forward" or any(node.type != "identifier" for node in marked):
        return None
    if callee_of(call).type != "attribute" or guards.is_guarded(source, call):
        return None
    extra = [node for node in marked if _is_kept_back(source, node) or _are_others_returned(source, node)]
    if not extra:
        if len({module[node] for node in marked}) > _most_results(source, function, len(marked)):
            return Site(call.start_byte, message="more tensors are marked dirty than are returned")
        return None
    message = f"a tensor that is marked dirty must be returned: {', '.join(module[node] for node in extra)}"
    statement = edits.statement_of(call)
    if call.parent != statement or statement.type != "expression_statement":
        return Site(call.start_byte, message=message)
    if extra == marked:
        fix = module.remove_statements([statement])
    else:
        fix = module.remove_items(part(call, "arguments"), extra)
    # The last mark replaces any before it.
    others = (other for other in marks if other != call)
    is_alone = all(_exclude_each_other(call, other) for other in others)
    is_safe = is_alone and autograd.is_context(source, owner_of(callee_of(call)), "forward")
    # The mark also makes `backward` throw if another operator has saved the overwritten values.
    is_safe = is_safe and not any(_takes_gradient(module, function, node) for node in extra)
    return Site(call.start_byte, fix, message, is_safe)


def _takes_gradient(module: Module, forward: Node, marked: Node) -> bool:
    """Whether `backward` is seen to give something other than None in the place of a parameter."""
    inputs = [module[node] for node in autograd.parameters(module, forward)[1:]]
    if module[marked] not in inputs:
        return False
    place = inputs.index(module[marked])
    for backward in names.binders(module, "backward").get(names.scope_of(forward), []):
        for result in names.results(module, backward):
            gradients = items(result) if result.type in ("expression_list", "tuple") else [result]
            if len(gradients) >= len(inputs) and gradients[place].type != "none":
                values = variables.sure_values(module, gradients[place])
                if not values or any(value.type != "none" for value in values):
                    return True
    return False


def _is_parameter(module: Module, name: Node) -> bool:
    binders = variables.sure_binders(module, name)
    return bool(binders) and all(map(_declares_parameter, binders))


def _declares_parameter(binder: Node) -> bool:
    return binder.type.endswith(("parameters", "parameter"))


def _is_kept_back(source: Source, marked: Node) -> bool:
    """Whether no use of a parameter, in a run that marks it, can carry it to a result."""
    module = source.module
    if not _is_parameter(module, marked):
        return False
    uses = names.uses(module, names.bindings(module, marked)[0], module[marked])
    return all(_exclude_each_other(use, marked) or _ends_here(source, use) for use in uses)


def _ends_here(source: Source, node: Node) -> bool:
    """Whether the expression around a tensor is known neither to keep that very object nor to give it."""
    module = source.module
    node = _after_changes_in_place(module, node)
    outer = node.parent
    if not outer or outer.type == "expression_statement" or outer.type in _ARITHMETIC:
        return True
    if outer.type == "subscript":
        return owner_of(outer) == node
    if outer.type == "augmented_assignment":
        return left_of(outer) == node
    if outer.type == "attribute":
        name, call = module.field(outer, "attribute"), edits.call_of(outer)
        if name in _VIEWS and call:
            # Autograd lets nobody change in place a result that is a view of an unmarked input.
            return all(user.type not in _RETURNING for user in names.consumers(module, call))
        return name in _OTHER_OBJECT
    if outer.type == "argument_list" and (call := outer.parent):
        if module.field(callee_of(call), "attribute") in ("mark_dirty", "save_for_backward"):
            return True
        found = operation(source, call)
        if found and found.name in _IN_PLACE and not calls_extension(source, call):
            return found.subject != node and proof.is_library_call(source, found)
        is_dropped = call.parent is not None and call.parent.type == "expression_statement"
        return is_dropped and calls_extension(source, call)
    return False


def _after_changes_in_place(module: Module, tensor: Node) -> Node:
    """The whole of `tensor.add_(a).mul_(b)`, which is still the same object."""
    while True:
        tensor = edits.wrapped(tensor)
        method = edits.attribute_of(tensor)
        call = method and module.field(method, "attribute") in _IN_PLACE and edits.call_of(method)
        if not call:
            return tensor
        tensor = call


def _are_others_returned(source: Source, marked: Node) -> bool:
    """Whether the marked tensor is a parameter, and every result is another parameter."""
    module = source.module
    if not _is_parameter(module, marked):
        return False

    def stands_for(node: Node) -> list[Node] | None:
        if node.type in ("expression_list", "tuple", "parenthesized_expression"):
            return items(node)
        found = operation(source, node)
        if found and found.subject and found.name in _IN_PLACE:
            return [found.subject]
        if node.type != "identifier" or module[node] == module[marked] or variables.is_stepped(module, node):
            return None
        binders = variables.sure_binders(module, node)
        values = [variables.assigned(module, b, module[node]) for b in binders if not _declares_parameter(b)]
        return list(filter(None, values)) if binders and all(values) else None

    results = names.results(module, names.scope_of(marked))
    return all(all_lead_on(result, stands_for) for result in results)


def _most_results(source: Source, forward: Node, default: int) -> int:
    """`backward` takes one gradient for each result."""
    for backward in names.binders(source.module, "backward").get(names.scope_of(forward), []):
        if autograd.is_method(source, backward, "backward"):
            gradients = autograd.parameters(source.module, backward)[1:]
            if all(gradient.type == "identifier" for gradient in gradients):
                return len(gradients)
    return default


def _exclude_each_other(one: Node, other: Node) -> bool:
    """Whether no run reaches both: they are in two branches of an `if`, or the first's branch returns."""
    first, second = sorted((one, other), key=lambda node: node.start_byte)
    if names.scope_of(first) != names.scope_of(second):
        return False
    if any(outer.type in _JUMPING for node in (first, second) for outer in ancestors(node)):
        return False
    around = set(ancestors(second))
    for outer in ancestors(first):
        if outer in around:
            is_tested = _is_in_test(first, outer) or _is_in_test(second, outer)
            return outer.type == "if_statement" and not is_tested
        if outer.type == "block" and items(outer)[-1].type == "return_statement":
            return True
    return False


def _is_in_test(node: Node, choice: Node) -> bool:
    for branch in (choice, *items(choice)):
        test = branch.child_by_field_name("condition")
        if test and test.start_byte <= node.start_byte < test.end_byte:
            return True
    return False
