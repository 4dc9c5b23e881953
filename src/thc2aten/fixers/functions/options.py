"""Whether what a constructor did and took can move into `forward` and `apply` unnoticed."""

from collections.abc import Sequence

from tree_sitter import Node

from thc2aten.fixers.functions.classes import is_assigned
from thc2aten.fixers.python import code_search
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module, ancestors, enclosing, items, owner_of, right_of

LITERALS = ("integer", "float", "string", "true", "false", "none")
_COMPOUNDS = {
    *("tuple", "list", "parenthesized_expression", "conditional_expression"),
    *("unary_operator", "binary_operator", "boolean_operator", "not_operator"),
}
_PLAIN_TYPES = {"int", "float", "bool", "str"}
_GIVE_PLAIN = {*_PLAIN_TYPES, "len", "tuple", "_single", "_pair", "_triple", "size", "dim", "numel", "item"}
_PURE = {*_GIVE_PLAIN, "list", "isinstance", "min", "max", "abs", "super", "__init__"}
_ONLY_READ = {"view", "contiguous", "permute", "transpose", "float", "detach", "cuda", "Variable"}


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


def is_no_tensor(module: Module, node: Node | None) -> bool:
    """False in doubt. A tensor given to `apply` joins the graph; one given to a constructor did not."""
    if not node:
        return False
    return module.remember("no tensors", Walk).ask(node, lambda: _is_no_tensor(module, node), False)


def _is_no_tensor(module: Module, node: Node) -> bool:
    if not all(is_no_tensor(module, right_of(step)) for step in code_search.steps(module, module[node])):
        return False
    if node.type == "call":
        return _callee(module, node) in _GIVE_PLAIN
    if node.type == "attribute" and module.field(node, "attribute") in ("shape", "training"):
        return True
    if node.type in _COMPOUNDS:
        parts: list[Node | None] = [*items(node)]
    elif node.type == "subscript":
        parts = [owner_of(node)]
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
    return node.type in LITERALS or (bool(parts) and all(is_no_tensor(module, each) for each in parts))


def _attribute_values(module: Module, node: Node) -> list[Node | None]:
    """What the class assigns to `self.name`."""
    owner = enclosing(node, "class_definition")
    if not owner or module.field(node, "object") != "self":
        return []
    members = (name.parent for name in module.identifiers(module.field(node, "attribute"), owner))
    same = (other for other in members if other and module[other] == module[node])
    statements = (
        next(n for n in ancestors(target) if "pattern" not in n.type)
        for target in same
        if is_assigned(target)
    )
    return [names.assigned(module, statement, module[node]) for statement in statements]
