"""The values that a variable is sure to have, and those that a name, a member or a call may have."""

from tree_sitter import Node

from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, arms_of, callee_of, items, left_of, right_of

MAX_BINDERS = 32  # a variable that more may have bound is unknown

_PLAIN_DECORATORS = ("@staticmethod", "@torch.no_grad()")
_UNFOLLOWED = ("global_statement", "nonlocal_statement", "case_pattern", "as_pattern")
_STARRED = ("list_splat", "list_splat_pattern")


def sure_binders(module: Module, use: Node) -> list[Node]:
    """All that may have bound a variable. Empty if code out of sight may have, too."""
    return module.remember(("sure binders", use), lambda: _sure_binders(module, use))


def _sure_binders(module: Module, use: Node) -> list[Node]:
    name = module[use]
    if module.remember(("rebound unseen", name), lambda: _is_rebound_unseen(module, name)):
        return []
    binders = names.bindings(module, use)
    if not binders or len(binders) > MAX_BINDERS:
        return []
    if not _is_in_function(binders[0]) and _is_in_function(use):
        return []  # any module can set a global before the function runs
    if any(names.scope_of(binder).type == "class_definition" for binder in binders):
        return []
    return binders


def _is_rebound_unseen(module: Module, name: str) -> bool:
    for node in module.identifiers(name):
        outer = node.parent
        while outer and outer.type in ("dotted_name", "splat_pattern"):
            outer = outer.parent
        if outer and outer.type in _UNFOLLOWED:
            return True
    return False


def _is_in_function(node: Node) -> bool:
    while (scope := names.scope_of(node)) != node:
        if scope.type in ("function_definition", "lambda"):
            return True
        node = scope
    return False


def assigned(module: Module, binder: Node, name: str) -> Node | None:
    """What a binder gives to the name, unless a star hides which value goes where."""
    if binder.type != "assignment":
        return None
    if any(part.type in _STARRED for part in (*items(left_of(binder)), *items(right_of(binder)))):
        return None
    return names.assigned(module, binder, name)


def sure_values(module: Module, node: Node) -> list[Node]:
    """Every value that a variable can have, or none if one is unknown. Anything else is its own value."""
    node = edits.unwrapped(node)
    if node.type != "identifier":
        return [node]
    values = []
    for binder in sure_binders(module, node):
        value = assigned(module, binder, module[node])
        if value is None:
            return []
        values.append(edits.unwrapped(value))
    return values


def unpacked_from(module: Module, binder: Node, name: str) -> tuple[Node, int] | None:
    """The `value` of `a, name, b = value`, and the place of the name."""
    if binder.type != "assignment" or not left_of(binder).type.endswith(("pattern_list", "_pattern")):
        return None
    targets = items(left_of(binder))
    written = [module[target] for target in targets]
    if written.count(name) != 1 or any(target.type in _STARRED for target in targets):
        return None
    return edits.unwrapped(right_of(binder)), written.index(name)


def is_stepped(module: Module, use: Node) -> bool:
    """Whether `name += ...` or its kin may have changed a variable."""
    name = module[use]

    def find() -> set[Node]:
        scopes = set()
        for node in edits.references(module, name):
            if node.parent and node.parent.type == "augmented_assignment" and left_of(node.parent) == node:
                scopes.add(names.scope_of(node))
        return scopes

    stepped = module.remember(("stepped", name), find)
    return any(names.scope_of(binder) in stepped for binder in names.bindings(module, use))


def target_uses(module: Module, assignment: Node) -> list[Node]:
    """The references that may read what an assignment gave to a plain variable."""
    target = left_of(assignment)
    return names.uses(module, assignment, module[target]) if target.type == "identifier" else []


def local_uses(module: Module, assignment: Node) -> list[Node]:
    """Every use of an assigned value, or none if code out of sight can read it."""
    is_chained = assignment.parent is not None and assignment.parent.type == "assignment"
    if is_chained or names.scope_of(assignment).type != "function_definition":
        return []
    uses = target_uses(module, assignment)
    is_local = module.remember(("local", assignment), lambda: all(sure_binders(module, use) for use in uses))
    return uses if is_local else []


def is_own_member(module: Module, node: Node) -> bool:
    """Whether it is `self.x` or `ctx.x`."""
    return node.type == "attribute" and module.field(node, "object") in ("self", "ctx")


def members(module: Module, name: str) -> list[Node]:
    """Every `something.name`."""
    found = []
    for identifier in module.identifiers(name):
        outer = identifier.parent
        if outer and outer.child_by_field_name("attribute") == identifier:
            found.append(outer)
    return found


def possible_values(module: Module, node: Node) -> list[Node]:
    """What this file gives to a variable or a member, or returns from a call. There may be more."""
    if node.type == "call":
        return _returned(module, callee_of(node))
    if node.type == "conditional_expression":
        return arms_of(node)
    if node.type == "identifier":
        return names.values(module, node)
    if is_own_member(module, node):
        return [*names.values(module, node), *buffers(module).get(module.field(node, "attribute"), [])]
    return []


def _returned(module: Module, callee: Node) -> list[Node]:
    """What a function of this module, or a method called through `self`, may return."""
    is_method = callee.type == "attribute" and module.field(callee, "object") == "self"
    if not is_method and callee.type != "identifier":
        return []
    name = module.field(callee, "attribute") if is_method else module[callee]

    def find() -> list[Node]:
        definitions = [binder for scope in names.binders(module, name).values() for binder in scope]
        if len(definitions) != 1 or not module[definitions[0]].startswith("def"):
            return []
        function = definitions[0]
        if function.type != "function_definition":
            return []
        if is_method != (names.scope_of(function).type == "class_definition"):
            return []
        if any(module[decorator] not in _PLAIN_DECORATORS for decorator in decorators(function)):
            return []
        return names.results(module, function)

    return module.remember(("returned", name, is_method), find)


def decorators(function: Node) -> list[Node]:
    outer = function.parent
    return items(outer)[:-1] if outer and outer.type == "decorated_definition" else []


def buffers(module: Module) -> dict[str, list[Node]]:
    """What `register_buffer` gives to each member."""

    def find() -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for method in members(module, "register_buffer"):
            call = edits.call_of(method)
            arguments = module.arguments(call)[0] if call else []
            if len(arguments) > 1 and (name := module.string_value(arguments[0])):
                found.setdefault(name, []).append(arguments[1])
        return found

    return module.remember("registered buffers", find)
