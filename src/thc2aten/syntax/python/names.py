"""The scopes and bindings of one file. What a name means is answered by `project.python.meanings`."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from tree_sitter import Node

from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.binding_forms import PATTERNS, binder_of
from thc2aten.syntax.python.tree import (
    Module,
    ancestors,
    contains,
    enclosing,
    items,
    left_of,
    member_of,
    parent_of,
    right_of,
)

_COMPREHENSIONS = (
    "list_comprehension",
    "set_comprehension",
    "dictionary_comprehension",
    "generator_expression",
)
_SCOPES = ("function_definition", "lambda", "class_definition", "module", *_COMPREHENSIONS)
_HEADER_FIELDS = ("value", "type", "return_type", "superclasses")
_DEFINITIONS = ("function_definition", "class_definition")
_PASSING_ON = (
    *("conditional_expression", "boolean_operator", "parenthesized_expression"),
    *("expression_list", "tuple", "dotted_name"),
)
_FUNCTIONS = ("function_definition", "lambda")
_LOOPS = ("for_statement", "while_statement")
_MAX_REACHING = 1000


def scope_of(node: Node) -> Node:
    return enclosing(node, *_SCOPES) or node


def binders(module: Module, name: str) -> dict[Node, list[Node]]:
    """All that binds a name, by scope and in source order."""
    return _binders_within(module, name, module.root)


def _own(module: Module, name: str, scope: Node) -> list[Node]:
    """All that binds a name in one scope, for which the rest of the file is not looked at."""
    return _binders_within(module, name, scope).get(scope, [])


def _binders_within(module: Module, name: str, top: Node) -> dict[Node, list[Node]]:
    return module.remember(("binders", name, top), partial(_binders, module, name, top))


def at_top(module: Module, name: str) -> list[Node]:
    """All that binds a global, in source order."""
    return binders(module, name).get(module.root, [])


def is_read(identifier: Node) -> bool:
    """Whether a name is neither being given a value here, nor part of an import."""
    parent = parent_of(identifier)
    return not (parent and parent.type == "dotted_name") and not binder_of(identifier)


def stars(module: Module) -> list[tuple[Node, str]]:
    """Each star import, with the module that it names."""

    def find() -> list[tuple[Node, str]]:
        statements = (statement for bound, _, statement in module.imports() if bound == "*")
        return [(statement, module.field(statement, "module_name")) for statement in statements]

    return module.remember("stars", find)


def is_deferred(node: Node) -> bool:
    """Whether it runs when a function is called, and not as the module is."""
    return any(scope.type in _FUNCTIONS for scope in _scopes_around(node))


def reading(identifier: Node) -> Node | None:
    """The variable or attribute that ends in this identifier, unless a variable is only being bound."""
    parent = parent_of(identifier)
    if parent and parent.child_by_field_name("attribute") == identifier:
        return parent
    return identifier if edits.is_reference(identifier) and is_read(identifier) else None


def aliases_given(module: Module, node: Node) -> list[str]:
    """The names that an import or an assignment may give to what `node` names."""
    outer = parent_of(node)
    while outer and outer.type in _PASSING_ON:
        node, outer = outer, parent_of(outer)
    if outer and outer.type == "aliased_import":
        return [module.field(outer, "alias")]
    found = []
    while outer and outer.type == "assignment" and outer.child_by_field_name("right") == node:
        target = left_of(outer)
        targets = items(target) if target.type in PATTERNS else [target]
        found += [module[each] for each in targets if each.type == "identifier"]
        node, outer = outer, outer.parent
    return found


def results(module: Module, function: Node) -> list[Node]:
    """What a function's own `return` statements give."""
    statements = (s for s in module.nodes("return_statement", within=function) if scope_of(s) == function)
    return [value for statement in statements for value in items(statement)]


def _binders(module: Module, name: str, top: Node) -> dict[Node, list[Node]]:
    placed = {
        statement: statement.start_byte for statement in _importers(module, name) if contains(top, statement)
    }
    shared = set()
    for identifier in module.plain_identifiers(name, top):
        if binder := binder_of(identifier):
            placed.setdefault(binder, identifier.start_byte)
        elif (outer := parent_of(identifier)) and outer.type == "global_statement":
            shared.add(scope_of(identifier))
    found: dict[Node, list[Node]] = {}
    for binder in sorted(placed, key=placed.__getitem__):
        scope = scope_of(binder)
        while binder.type == "named_expression" and scope.type in _COMPREHENSIONS:
            scope = scope_of(scope)
        found.setdefault(module.root if scope in shared else scope, []).append(binder)
    return found


def _importers(module: Module, name: str) -> list[Node]:
    """The import statements that bind a name."""

    def index() -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for bound, _, statement in module.imports():
            found.setdefault(bound, []).append(statement)
        return found

    return module.remember("imports by name", index).get(name, [])


def _scopes_around(node: Node) -> Iterator[Node]:
    while scope := enclosing(node, *_SCOPES):
        if not _is_in_header(node, scope):
            yield scope
        node = scope


def _is_in_header(node: Node, scope: Node) -> bool:
    """Defaults, annotations and bases are evaluated outside the definition that they belong to."""
    body = scope.child_by_field_name("body")
    if not body or node.start_byte >= body.start_byte:
        return False
    for inner, outer in pairwise(chain([node], ancestors(node))):
        if outer.type in _DEFINITIONS or outer.type.endswith("_parameter"):
            if any(outer.child_by_field_name(field) == inner for field in _HEADER_FIELDS):
                return True
        if outer == scope:
            break
    return False


def bindings(module: Module, use: Node, name: str = "") -> list[Node]:
    """The imports, assignments, parameters and so on whose value `name` may have at `use`."""
    name = name or module[use]
    return list(module.remember(("bindings", use, name), partial(_bindings, module, use, name)))


def _bindings(module: Module, use: Node, name: str) -> list[Node]:
    for scope, runs_later in _visible_scopes(use):
        if found := _own(module, name, scope):
            if not runs_later and scope.type not in _COMPREHENSIONS:
                found = _reaching(found, use)
            if len(found) > _MAX_REACHING:
                raise TooLarge(
                    f"has more than {_MAX_REACHING} values that `{name}` may hold at one place", module.text
                )
            if found or scope.type != "class_definition":  # a class looks further until it has the name
                return found
    return []


def _visible_scopes(node: Node) -> Iterator[tuple[Node, bool]]:
    """Each scope that a node sees, and whether the node is in a function inside it."""
    runs_later = False
    for scope in _scopes_around(node):
        if not (runs_later and scope.type == "class_definition"):
            yield scope, runs_later
        runs_later = runs_later or scope.type in _FUNCTIONS


def in_scope(module: Module, name: str, at: Node) -> list[Node]:
    """All that binds a name in the scopes that `at` sees. A later one counts: it makes the name local."""
    return [binder for scope, _ in _visible_scopes(at) for binder in _own(module, name, scope)]


def owner(module: Module, name: str, at: Node) -> Node:
    """The scope whose variable a name is at a place. It is the module where nothing else binds the name."""
    for scope, _ in _visible_scopes(at):
        declared = _declarations(module, name).get(scope)
        if declared == "global_statement":
            break
        if not declared and _own(module, name, scope):
            return scope
    return module.root


def _declarations(module: Module, name: str) -> dict[Node, str]:
    """The scopes that call a name `global` or `nonlocal`, each with the type of that statement."""

    def index() -> dict[str, dict[Node, str]]:
        found: dict[str, dict[Node, str]] = {}
        for statement in module.with_tokens("global", "nonlocal"):
            for declared in items(statement):
                found.setdefault(module[declared], {})[scope_of(statement)] = statement.type
        return found

    return module.remember("global and nonlocal", index).get(name, {})


def is_free(module: Module, name: str, at: Node) -> bool:
    return not any(_own(module, name, scope) for scope, _ in _visible_scopes(at))


def _reaching(candidates: list[Node], use: Node) -> list[Node]:
    """The binders of a scope that may be the last to run before a use, the nearest first."""
    found = []
    after = bisect_left(candidates, use.start_byte, key=_start)
    for index in reversed(range(after)):
        binder = candidates[index]
        is_own_value = binder.type in ("assignment", *_DEFINITIONS) and contains(binder, use)
        if not is_own_value:
            found.append(binder)
            block = parent_of(edits.statement_of(binder))
            if binder.type != "for_statement" and block and contains(block, use):
                break
    # A later one comes round again, in a loop that does not start the name afresh.
    outermost, loop = None, enclosing(use, *_LOOPS)
    while loop and (not found or found[-1].start_byte < loop.start_byte):
        outermost, loop = loop, enclosing(loop, *_LOOPS)
    if outermost:
        first, last = (bisect_left(candidates, offset, key=_start) for offset in outermost.byte_range)
        earlier = set(found)
        found += (b for b in candidates[first:last] if b not in earlier and use.start_byte < b.end_byte)
    return found


def _start(node: Node) -> int:
    return node.start_byte


def assigned(module: Module, binder: Node, name: str) -> Node | None:
    """The expression that an assignment gives to the name as a whole."""
    left, right = binder.child_by_field_name("left"), binder.child_by_field_name("right")
    if binder.type != "assignment" or not left or not right:
        return None
    while right.type == "assignment":
        right = right_of(right)
    if left.type in PATTERNS and right.type in ("expression_list", "tuple"):
        return module.remember(("unpacked", binder), partial(_unpacked, module, left, right)).get(name)
    return right if module[left] == name else None


def _unpacked(module: Module, targets: Node, given: Node) -> dict[str, Node]:
    found: dict[str, Node] = {}
    for target, value in zip(items(targets), items(given), strict=False):
        found.setdefault(module[target], value)
    return found


def values(module: Module, node: Node) -> list[Node]:
    """What a variable or `self.x` was assigned, wherever that is known. Anything else is its own value."""
    if node.type == "attribute" and module.field(node, "object") in ("self", "ctx"):
        owner = enclosing(node, "class_definition")
        return list(module.remember(("values", owner, module[node]), partial(_stored, module, node, owner)))
    if node.type != "identifier":
        return [node]
    return [value for binder in bindings(module, node) if (value := assigned(module, binder, module[node]))]


def _stored(module: Module, attribute: Node, owner: Node | None) -> list[Node]:
    found = []
    for member in module.identifiers(module[member_of(attribute)], owner):
        target = parent_of(member)
        statement = target and parent_of(target)
        if statement and (value := assigned(module, statement, module[attribute])):
            found.append(value)
    return found


def uses(module: Module, binder: Node, name: str) -> list[Node]:
    """The references that may read what `binder` gave to the name."""
    scope = scope_of(binder)
    if binder.type == "named_expression" or not _own(module, name, scope):  # as after `global`
        scope = module.root

    def index() -> dict[Node, list[Node]]:
        found: dict[Node, list[Node]] = {}
        for node in filter(is_read, edits.references(module, name, scope)):
            for reaching in bindings(module, node):
                found.setdefault(reaching, []).append(node)
        return found

    return module.remember(("uses", name, scope), index).get(binder, [])


def consumers(module: Module, node: Node) -> Iterator[Node]:
    """The expressions that take a value: the one around it, or those around the variable that holds it."""
    outer = edits.wrapped(node).parent
    if outer and outer.type == "assignment" and (name := module.field(outer, "left")).isidentifier():
        yield from filter(None, (edits.wrapped(use).parent for use in uses(module, outer, name)))
    elif outer:
        yield outer
