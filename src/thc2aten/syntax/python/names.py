"""What a name stands for: the bindings that reach it, and the dotted path behind imports and aliases."""

import builtins
import sys
from collections.abc import Iterator
from functools import partial
from itertools import pairwise, takewhile

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.syntax.python import edits, today
from thc2aten.syntax.python.tree import Module, ancestors, items, left_of

_COMPREHENSIONS = (
    "list_comprehension",
    "set_comprehension",
    "dictionary_comprehension",
    "generator_expression",
)
_SCOPES = ("function_definition", "lambda", "class_definition", "module", *_COMPREHENSIONS)
_PATTERNS = (
    "pattern_list",
    "tuple_pattern",
    "list_pattern",
    "list_splat_pattern",
    "dictionary_splat_pattern",
)
_CAPTURES = ("case_pattern", "keyword_pattern")
_ALWAYS_BIND = ("parameters", "lambda_parameters", "typed_parameter", "as_pattern_target", *edits.IMPORTS)
_BINDING_FIELDS = {
    **dict.fromkeys(("assignment", "for_statement", "for_in_clause"), "left"),
    **dict.fromkeys(("function_definition", "class_definition", "named_expression"), "name"),
    **dict.fromkeys(("default_parameter", "typed_default_parameter"), "name"),
}
_HEADER_FIELDS = ("value", "type", "return_type", "superclasses")
_DEFINITIONS = ("function_definition", "class_definition")
_PASSING_ON = (
    *("conditional_expression", "boolean_operator", "parenthesized_expression"),
    *("expression_list", "tuple", "dotted_name"),
)
_MAX_ALIASES = 8


def _binder(module: Module, name: Node) -> Node | None:
    """The construct in which this identifier is given a value, if it is."""
    node, outer = name, name.parent
    if outer and outer.parent and outer.parent.type in _CAPTURES and outer.type == "dotted_name":
        return outer if outer.child_count == 1 else None
    if outer and outer.type in ("dotted_name", "aliased_import"):
        statement = edits.statement_of(name)
        names = edits.imported(module, statement)
        return statement if any(n in ancestors(name) and b == module[name] for n, _, b in names) else None
    if outer and outer.type == "as_pattern" and outer.children[-1] == name:  # in a `case`
        return outer
    while outer and outer.type in (*_PATTERNS, "tuple", "list"):  # those two after `with ... as`
        node, outer = outer, outer.parent
    if outer and outer.type in _BINDING_FIELDS:
        return outer if outer.child_by_field_name(_BINDING_FIELDS[outer.type]) == node else None
    return outer if outer and outer.type in _ALWAYS_BIND else None


def scope_of(node: Node) -> Node:
    return next((outer for outer in ancestors(node) if outer.type in _SCOPES), node)


def binders(module: Module, name: str) -> dict[Node, list[Node]]:
    """All that binds a name, by scope and in source order."""
    return module.remember(("binders", name), partial(_binders, module, name))


def at_top(module: Module, name: str) -> list[Node]:
    """All that binds a global, in source order."""
    return binders(module, name).get(module.root, [])


def is_read(module: Module, identifier: Node) -> bool:
    """Whether a name is not being given a value here."""
    return not _binder(module, identifier)


def stars(module: Module) -> list[tuple[Node, str]]:
    """Each star import, with the module that it names."""

    def find() -> list[tuple[Node, str]]:
        statements = (statement for bound, _, statement in module.imports() if bound == "*")
        return [(statement, module.field(statement, "module_name")) for statement in statements]

    return module.remember("stars", find)


def is_deferred(node: Node) -> bool:
    """Whether it runs when a function is called, and not as the module is."""
    return any(scope.type in ("function_definition", "lambda") for scope in _scopes_around(node))


def reading(module: Module, identifier: Node) -> Node | None:
    """The variable or attribute that ends in this identifier, unless a variable is only being bound."""
    parent = identifier.parent
    if parent and parent.child_by_field_name("attribute") == identifier:
        return parent
    return identifier if edits.is_reference(identifier) and is_read(module, identifier) else None


def aliases_given(module: Module, node: Node) -> list[str]:
    """The names that an import or an assignment may give to what `node` names."""
    outer = node.parent
    while outer and outer.type in _PASSING_ON:
        node, outer = outer, outer.parent
    if outer and outer.type == "aliased_import":
        return [module.field(outer, "alias")]
    found = []
    while outer and outer.type == "assignment" and outer.child_by_field_name("right") == node:
        target = left_of(outer)
        targets = items(target) if target.type in _PATTERNS else [target]
        found += [module[each] for each in targets if each.type == "identifier"]
        node, outer = outer, outer.parent
    return found


def results(module: Module, function: Node) -> list[Node]:
    """What a function's own `return` statements give."""
    statements = (s for s in module.nodes("return_statement", within=function) if scope_of(s) == function)
    return [value for statement in statements for value in items(statement)]


def _binders(module: Module, name: str) -> dict[Node, list[Node]]:
    found: dict[Node, list[Node]] = {}
    shared = set()
    for identifier in module.identifiers(name):
        if identifier.parent and identifier.parent.type == "global_statement":
            shared.add(scope_of(identifier))
        elif binder := _binder(module, identifier):
            scope = scope_of(binder)
            while binder.type == "named_expression" and scope.type in _COMPREHENSIONS:
                scope = scope_of(scope)
            found.setdefault(module.root if scope in shared else scope, []).append(binder)
    return found


def _scopes_around(node: Node) -> Iterator[Node]:
    """Defaults, annotations and bases are evaluated outside the definition that they belong to."""
    is_header = False
    for inner, outer in pairwise([node, *ancestors(node)]):
        if outer.type in _DEFINITIONS or outer.type.endswith("_parameter"):
            is_header = is_header or any(outer.child_by_field_name(f) == inner for f in _HEADER_FIELDS)
        if outer.type in _SCOPES:
            if not is_header:
                yield outer
            is_header = False


def bindings(module: Module, use: Node, name: str = "") -> list[Node]:
    """The imports, assignments, parameters and so on whose value `name` may have at `use`."""
    name = name or module[use]
    by_scope = binders(module, name)
    is_deferred = False
    for scope in _scopes_around(use):
        if scope in by_scope and not (is_deferred and scope.type == "class_definition"):
            is_ordered = not is_deferred and scope.type not in _COMPREHENSIONS
            found = _reaching(by_scope[scope], use) if is_ordered else by_scope[scope]
            if found or scope.type != "class_definition":  # a class looks further until it has the name
                return found
        is_deferred = is_deferred or scope.type in ("function_definition", "lambda")
    return []


def in_scope(module: Module, name: str, at: Node) -> list[Node]:
    """All that binds a name in the scopes that `at` sees. A later one counts: it makes the name local."""
    by_scope = binders(module, name)
    found: list[Node] = []
    is_deferred = False
    for scope in _scopes_around(at):
        if not (is_deferred and scope.type == "class_definition"):
            found += by_scope.get(scope, [])
        is_deferred = is_deferred or scope.type in ("function_definition", "lambda")
    return found


def is_free(module: Module, name: str, at: Node) -> bool:
    return not in_scope(module, name, at)


def is_builtin(module: Module, name: str, at: Node) -> bool:
    """Whether nothing hides a built-in name, as `from torch import *` hides `int` and `range`."""
    starred = (path.removesuffix("*") for bound, path, _ in module.imports() if bound == "*")
    return is_free(module, name, at) and not any(today.has(package + name) for package in starred)


def _reaching(candidates: list[Node], use: Node) -> list[Node]:
    around = set(ancestors(use))
    found = []
    for binder in reversed(candidates):
        is_own_value = binder.type in ("assignment", *_DEFINITIONS) and binder in around
        if binder.start_byte < use.start_byte and not is_own_value:
            found.append(binder)
            if binder.type != "for_statement" and edits.statement_of(binder).parent in around:
                break
    # A later one comes round again, in a loop that does not start the name afresh.
    loops = [loop for loop in around if loop.type in ("for_statement", "while_statement")]
    end = max(
        (loop.end_byte for loop in loops if not found or found[-1].start_byte < loop.start_byte), default=0
    )
    later = (b for b in candidates if b not in found and use.start_byte < b.end_byte <= end)
    return [*found, *later]


def assigned(module: Module, binder: Node, name: str) -> Node | None:
    """The expression that an assignment gives to the name as a whole."""
    left, right = binder.child_by_field_name("left"), binder.child_by_field_name("right")
    if binder.type != "assignment" or not left or not right:
        return None
    while right.type == "assignment":
        right = right.children[-1]
    if left.type in _PATTERNS and right.type in ("expression_list", "tuple"):
        pairs = zip(items(left), items(right), strict=False)
        return next((value for target, value in pairs if module[target] == name), None)
    return right if module[left] == name else None


def values(module: Module, node: Node) -> list[Node]:
    """What a variable or `self.x` was assigned, wherever that is known. Anything else is its own value."""
    if node.type == "attribute" and module.field(node, "object") in ("self", "ctx"):
        owner = next((outer for outer in ancestors(node) if outer.type == "class_definition"), None)
        targets = (name.parent for name in module.identifiers(module.field(node, "attribute"), owner))
        given = (assigned(module, t.parent, module[node]) for t in targets if t and t.parent)
        return list(filter(None, given))
    if node.type != "identifier":
        return [node]
    return [value for binder in bindings(module, node) if (value := assigned(module, binder, module[node]))]


def uses(module: Module, binder: Node, name: str) -> list[Node]:
    """The references that may read what `binder` gave to the name."""

    def index() -> dict[Node, list[Node]]:
        found: dict[Node, list[Node]] = {}
        for node in edits.references(module, name):
            for reaching in () if _binder(module, node) else bindings(module, node):
                found.setdefault(reaching, []).append(node)
        return found

    return module.remember(("uses", name), index).get(binder, [])


def consumers(module: Module, node: Node) -> Iterator[Node]:
    """The expressions that take a value: the one around it, or those around the variable that holds it."""
    outer = edits.wrapped(node).parent
    if outer and outer.type == "assignment" and (name := module.field(outer, "left")).isidentifier():
        yield from filter(None, (edits.wrapped(use).parent for use in uses(module, outer, name)))
    elif outer:
        yield outer


def resolve(module: Module, node: Node | None, depth: int = 0) -> str:
    """`numpy.float` for `np.float` and `builtins.len` for `len`. Empty for what is not one library's name."""
    if node and node.type == "attribute":
        owner = resolve(module, node.children[0], depth)
        return owner and f"{owner}.{module.field(node, 'attribute')}"
    is_read = node and node.type == "identifier" and not _binder(module, node)
    return meaning(module, module[node], node, depth) if node and is_read else ""


def meaning(module: Module, name: str, at: Node, depth: int = 0) -> str:
    reaching = bindings(module, at, name)
    if not reaching:
        may_be_starred = not hasattr(builtins, name) and any(b == "*" for b, _, _ in module.imports())
        return "" if may_be_starred else f"builtins.{name}"
    found: set[str] = set()
    for binder in reaching:
        value = assigned(module, binder, name)
        if binder.type in edits.IMPORTS:
            found.update(path for bound, path, s in module.imports() if (bound, s) == (name, binder))
        elif not value or value.type != "none":
            found.add(resolve(module, value, depth + 1) if depth < _MAX_ALIASES else "")
    return found.pop() if len(found) == 1 else ""


def calls(module: Module, *names: str) -> Iterator[Node]:
    """The calls of a function or method by one of these last names, or by a name that it was given here."""
    aliases = [bound for bound, path, _ in module.imports() if path.rpartition(".")[2] in names]
    for name in dict.fromkeys([*names, *aliases]):
        for node in module.identifiers(name):
            is_member = node.parent and node.parent.child_by_field_name("attribute") == node
            callee = node.parent if node.parent and is_member else node
            if call := edits.call_of(callee):
                yield call
            elif (outer := callee.parent) and assigned(module, outer, alias := module.field(outer, "left")):
                yield from filter(None, map(edits.call_of, uses(module, outer, alias)))


def callee(module: Module, call: Node) -> str:
    return resolve(module, call.child_by_field_name("function"))


def spell(module: Module, target: str, at: Node) -> tuple[str, list[Edit]] | None:
    """How to write `package.module:member` here, and the import that it needs. None if it is hidden."""
    package, _, member = target.partition(":")
    root = package.partition(".")[0]
    if package == "builtins" and member and is_builtin(module, member, at):
        return member, []
    for bound, path, statement in module.imports():
        loads = (loaded for _, loaded, _ in edits.imported(module, statement))
        if path == package or (path == bound == root and package in loads):
            if meaning(module, bound, at) == path and _serves(module, statement, bound, path, at):
                return ".".join(filter(None, (bound + package.removeprefix(path), member))), []
    imports = [statement for bound, path, statement in module.imports() if bound == path == root]
    seen = in_scope(module, root, at)
    if any(binder not in imports for binder in seen):
        return None
    # An import in the function makes the name local, and hides one that is added above.
    local = [binder for binder in seen if scope_of(binder) != module.root]
    if local and not any(_serves(module, binder, root, root, at) for binder in local):
        return None
    if root not in sys.stdlib_module_names and (late := _late_import(module, root, at)):
        return target.replace(":", "."), [edits.insert_before(module, late, f"import {package}")]
    return target.replace(":", "."), module.add_import(package, at)


def _serves(module: Module, statement: Node, bound: str, path: str, at: Node) -> bool:
    """Whether code at `at` may lean on an import. One of the standard library must surely have run.

    Another library may be optional, so a further import of it is no safer than the one that is there.
    """
    if path.partition(".")[0] in sys.stdlib_module_names:
        return statement.parent in set(ancestors(at)) and statement.end_byte <= at.start_byte
    return statement in bindings(module, at, bound)


def _late_import(module: Module, library: str, at: Node) -> Node | None:
    """The import by which `at` has a library that the head of the file does not load.

    It may be optional, or wait for the environment or `sys.path` to be set.
    """

    def is_head(statement: Node) -> bool:
        return "import" in statement.type or statement.children[0].type == "string"

    imports = [statement for _, path, statement in module.imports() if path.partition(".")[0] == library]
    if not set(takewhile(is_head, items(module.root))).isdisjoint(imports):
        return None
    first = next(module.nodes("identifier", within=at), None)
    reaching = bindings(module, first) if first else []
    if len(reaching) == 1 and reaching[0] in imports and scope_of(reaching[0]) in ancestors(at):
        return reaching[0]
    return None
