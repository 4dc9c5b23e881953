"""What keeps a legacy Function from being converted with its meaning intact."""

from collections.abc import Iterator, Sequence

from tree_sitter import Node

from thc2aten.fixers.functions.classes import FunctionClass, Method, is_assigned, methods_of
from thc2aten.fixers.functions.instances import hooked_unseen, may_run_unseen, taken_unseen
from thc2aten.fixers.functions.uses import Use, find
from thc2aten.project import Source
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import attribute_of, call_of, references
from thc2aten.syntax.python.tree import Module, items

_HARMLESS = {"once_differentiable", "overrides", "override"}
_SPECIAL = {
    *("__call__", "__new__", "__del__", "__getattr__", "__setattr__", "__slots__"),
    *("apply", "_do_forward", "_do_backward", "setup_context", "vjp"),
}
_CONTEXT_ONLY = {"saved_tensors", "saved_variables", "needs_input_grad", "register_hook", "next_functions"}
_OF_GRAPH = ("grad_fn", "creator", "next_functions", "previous_functions")
_SETTING_NOTHING = ("super", "__init__", "type", "getattr", "hasattr")


def _place(source: Source, node: Node) -> str:
    return f"{source.path.name}:{node.start_point[0] + 1}"


def obstacles(legacy: FunctionClass, uses: Sequence[Use]) -> Iterator[str]:
    yield from _in_class(legacy)
    helpers = {method.name for method in legacy.running} - {"forward", "backward"}
    for method in legacy.others:
        for name, node in method.attributes():
            if name in ("forward", "backward") or (name in helpers and not call_of(node)):
                yield f"{method.name} uses {name} ({_place(legacy.source, node)})"
    for use in uses:
        module, place = use.source.module, _place(use.source, use.node)
        if use.heir and any(each.heir for each in find(FunctionClass(use.source, use.heir))):
            yield f"a subclass has subclasses of its own ({place})"
        if use.heir and (
            methods_of(module, use.heir).keys() - {"__init__"}
            or FunctionClass(use.source, use.heir).constants
        ):
            yield f"a subclass overrides part of it ({place})"
        for name, node in use.members():
            if name in _CONTEXT_ONLY | legacy.reserved | helpers:
                yield f"{name} is used from outside the class ({place})"
            elif name in legacy.constants and is_assigned(node):
                yield f"{name} is set on both the class and an instance ({place})"
        if use.heir and _skips_init(module, use.heir) and may_run_unseen(legacy, uses):
            yield f"a subclass has an __init__ of its own, and its forward may be run by hand ({place})"
        member = attribute_of(use.node)
        if member and module.field(member, "attribute") in ("forward", "backward") and use.kind == "other":
            yield f"{module[member]} is taken from the class ({place})"
        if member and is_assigned(member) and module.field(member, "attribute") not in legacy.constants:
            yield f"{module[member]} is set from outside the class ({place})"
        if _is_matched_with_graph(module, use.node):
            yield f"a grad_fn is tested for this class, and would no longer be of it ({place})"
    for file, node in hooked_unseen(legacy, uses):
        yield f"register_hook may be used on an instance that is handed on ({_place(file, node)})"
    for name in sorted(helpers | legacy.constants):
        for file, node in taken_unseen(legacy, uses, name):
            if name in helpers or is_assigned(node):
                yield f"{name} may be used on an instance that is handed on ({_place(file, node)})"


def _is_matched_with_graph(module: Module, mention: Node) -> bool:
    """`isinstance(y.grad_fn, F)` or `type(y.grad_fn) is F`. The instance used to be the graph's node."""
    test = mention.parent
    if test and test.type == "tuple":
        test = test.parent
    if not test or not test.parent:
        return False
    if test.type != "comparison_operator" and module.field(test.parent, "function") != "isinstance":
        return False
    values = (
        value for name in module.nodes("identifier", within=test) for value in names.values(module, name)
    )
    return any(any(module.identifiers(word, node)) for node in (test, *values) for word in _OF_GRAPH)


def _sets_unnamed(method: Method) -> bool:
    """Whether it may give the instance any attribute, as `setattr(self, key, value)` does."""
    module = method.module
    for use in method.self_uses():
        call = use.parent and use.parent.parent
        if member := attribute_of(use):
            if module.field(member, "attribute") in ("__dict__", "__setattr__"):
                return True
        elif not call or module.field(call, "function").rpartition(".")[2] not in _SETTING_NOTHING:
            return True
    return False


def _skips_init(module: Module, heir: Node) -> bool:
    init = methods_of(module, heir).get("__init__")
    return init is not None and not any(module.identifiers("__init__", init.body))


def to_instances(legacy: FunctionClass, uses: Sequence[Use]) -> Iterator[str]:
    """An instance that stays passes on every input of `forward`, given or not."""
    if not any(parameter.default for parameter in legacy.forward.parameters):
        return
    for method in legacy.running:
        for name, node in method.attributes():
            if name == "needs_input_grad" and not has_plain_index(legacy.module, node):
                yield f"it may count the inputs that were given ({_place(legacy.source, node)})"
    for use in uses:
        if any(name == "backward" for name, _ in use.members()):
            yield f"it has optional inputs, and backward is run by hand ({_place(use.source, use.node)})"


def has_plain_index(module: Module, node: Node) -> bool:
    parent = node.parent
    return bool(parent and parent.type == "subscript" and module.field(parent, "subscript").isalnum())


def _in_class(legacy: FunctionClass) -> Iterator[str]:
    module, forward = legacy.module, legacy.forward
    if legacy.node.has_error or not all(items(method.body) for method in legacy.methods.values()):
        yield "its syntax cannot be read"
    if not legacy.is_direct:
        yield "it inherits from more than Function"
    for name in sorted(
        _SPECIAL & {*legacy.methods, *legacy.constants} | {"forward", "backward"} & legacy.constants
    ):
        yield f"it defines {name}"
    if not forward.parameters or any(p.stars not in ("", "*") or not p.name for p in forward.parameters):
        yield "forward must take its inputs by position"
    assigned = legacy.assigned_in([*legacy.running, *legacy.others])
    members = {*legacy.methods, *legacy.constants}
    if any(map(_sets_unnamed, legacy.others)):
        for name in sorted(legacy.read_first & legacy.constants):
            yield f"{name} may be set on both the class and the instance"
    for method in legacy.running:
        if not method.receiver or any(text.rpartition(".")[2] not in _HARMLESS for text in method.decorators):
            yield f"{method.name} is not a plain method"
        if any(references(module, "super", method.body)):
            yield f"{method.name} calls super()"
        for use in method.self_uses():
            member = attribute_of(use)
            name = module.field(member, "attribute") if member else ""
            if not member or name in ("__class__", "__dict__"):
                yield f"the instance itself is handed on ({_place(legacy.source, use)})"
            elif name in legacy.methods and not call_of(member):
                yield f"the method {name} is handed on ({_place(legacy.source, use)})"
            elif name in ("forward", "backward"):
                yield f"{method.name} calls {name} ({_place(legacy.source, use)})"
            elif name in legacy.constants & assigned:
                yield f"{name} is set on both the class and the instance"
            elif name in members and legacy.node not in names.bindings(module, use, legacy.name):
                yield f"{method.name} cannot name its class, to reach {name}"
