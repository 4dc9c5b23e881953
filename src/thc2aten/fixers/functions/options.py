"""Whether what a constructor did and took can move into `forward` and `apply` unnoticed."""

from collections.abc import Sequence

from tree_sitter import Node

from thc2aten.fixers.functions.classes import is_assigned
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module, ancestors, items

LITERALS = ("integer", "float", "string", "true", "false", "none")
_COMPOUNDS = {
    *("tuple", "list", "parenthesized_expression", "conditional_expression"),
    *("unary_operator", "binary_operator", "boolean_operator", "not_operator"),
}
_PLAIN_TYPES = {"int", "float", "bool", "str"}
_GIVE_PLAIN = {*_PLAIN_TYPES, "len", "tuple", "_single", "_pair", "_triple", "size", "dim", "numel", "item"}
_PURE = {*_GIVE_PLAIN, "list", "isinstance", "min", "max", "abs", "super", "__init__"}
_ONLY_READ = {"view", "contiguous", "permute", "transpose", "float", "detach", "cuda", "Variable"}
_MAX_DEPTH = 8


def _callee(module: Module, call: Node) -> str:
    return module.field(call, "function").rpartition(".")[2]


def is_pure(module: Module, node: Node) -> bool:
    """Whether it cannot matter that this runs after the inputs are computed, and with gradients off."""
    return all(_callee(module, call) in _PURE for call in module.nodes("call", within=node))


def can_follow(module: Module, construction: Node, inputs: Sequence[Node]) -> bool:
    """Whether computing the inputs first cannot change the options."""
    calls = (call for node in inputs for call in module.nodes("call", within=node))
    if all(_callee(module, call) in (*_PURE, *_ONLY_READ) for call in calls):
        return True
    positional, keywords = module.arguments(construction)
    if any(module.with_tokens("global", "nonlocal")):
        return all(option.type in LITERALS for option in (*positional, *keywords.values()))
    return all(option.type in (*LITERALS, "identifier") for option in (*positional, *keywords.values()))


def is_no_tensor(module: Module, node: Node | None, depth: int = 0) -> bool:
    """False in doubt. A tensor given to `apply` joins the graph; one given to a constructor did not."""
    if not node or depth > _MAX_DEPTH:
        return False
    steps = (s for s in module.nodes("augmented_assignment") if module.field(s, "left") == module[node])
    if not all(is_no_tensor(module, step.children[-1], depth + 1) for step in steps):
        return False
    if node.type == "call":
        return _callee(module, node) in _GIVE_PLAIN
    if node.type == "attribute" and module.field(node, "attribute") in ("shape", "training"):
        return True
    if node.type in _COMPOUNDS:
        parts: list[Node | None] = [*items(node)]
    elif node.type == "subscript":
        parts = [node.child_by_field_name("value")]
    elif node.type == "identifier":
        binders = names.bindings(module, node)
        untyped = [
            b for b in binders if "parameter" not in b.type or module.field(b, "type") not in _PLAIN_TYPES
        ]
        if binders and not untyped:
            return True
        parts = [names.assigned(module, binder, module[node]) for binder in untyped]
    else:
        parts = _attribute_values(module, node)
    return node.type in LITERALS or (bool(parts) and all(is_no_tensor(module, p, depth + 1) for p in parts))


def _attribute_values(module: Module, node: Node) -> list[Node | None]:
    """What the class assigns to `self.name`."""
    owner = next((outer for outer in ancestors(node) if outer.type == "class_definition"), None)
    if not owner or module.field(node, "object") != "self":
        return []
    same = (other for other in module.nodes("attribute", within=owner) if module[other] == module[node])
    statements = (
        next(n for n in ancestors(target) if "pattern" not in n.type)
        for target in same
        if is_assigned(target)
    )
    return [names.assigned(module, statement, module[node]) for statement in statements]
