"""Which declaration a name means, by the rules of C++."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence

from thc2aten.syntax.cpp import nodes
from thc2aten.syntax.cpp.declarations import CLASSES, Declaration, declared_by, hidden_in
from thc2aten.syntax.cpp.tree import Code, Node, remembered

# Finds the definitions of a class by its name, in other files too.
Classes = Callable[[str], Iterable[Declaration]]
Index = dict[str, list[Declaration]]

_HEADED = (
    "for_statement",
    "for_range_loop",
    "if_statement",
    "while_statement",
    "switch_statement",
    "catch_clause",
)
_SCOPES = frozenset(
    {*_HEADED, "compound_statement", "function_definition", "lambda_expression", "template_declaration"}
    | {"field_declaration_list", "parameter_list", "ERROR"}
)
# What these hold is declared in the scope around them.
_TRANSPARENT = frozenset(
    {"condition_clause", "init_statement", "case_statement", "labeled_statement", "linkage_specification"}
    | {"declaration_list", "parameter_list", "lambda_declarator", "abstract_function_declarator"}
    | {"lambda_capture_specifier", "template_parameter_list", "enumerator_list", "attributed_statement"}
    | {"namespace_definition"}
)
_MAX_RIVALS = 100  # declarations of one name in one scope that are compared
_MAY_DEFINE_A_TYPE = ("declaration", "field_declaration", "type_definition")


def declared_in(children: Iterable[Node]) -> Iterator[Declaration]:
    """What some siblings declare in the scope that holds them."""
    for node in children:
        if node.kind in _TRANSPARENT:
            yield from declared_in(node.children)
        elif node.kind == "template_declaration":
            yield from declared_in(child for child in node.children if child.role != "parameters")
        elif node.kind == "expression_statement" and _follows_a_call(node):  # TYPE_OF(a) b = a;
            if name := next(node.walk("identifier"), None):
                yield Declaration(name.text, "unknown", name, node, name)
        elif node.kind not in _HEADED:
            if inner := _declaring_alongside(node):
                yield from declared_in(inner)
            yield from declared_by(node)
            if node.kind == "ERROR" or (node.is_statement and node.is_damaged):
                yield from hidden_in(node)


def _declaring_alongside(node: Node) -> list[Node]:
    """The parts of a node that declare in the scope around it: a type, enumerators, `union { ... };`."""
    if node.kind in _MAY_DEFINE_A_TYPE:
        defined = node.child("type")
        return [defined] if defined and defined.kind.endswith("_specifier") else []
    if node.kind in ("enum_specifier", "ERROR"):
        return node.children
    body = node.child("body") if node.kind in CLASSES and not node.child("name") else None
    return body.children if body and node.code.after(node.end).text == ";" else []


def _follows_a_call(statement: Node) -> bool:
    """Whether a statement follows a call on the same line, with no semicolon between them."""
    previous = statement.code.before(statement.start)
    is_call = previous.text == ")" and statement.inside("compound_statement")
    return bool(is_call) and "\n" not in statement.code.text[previous.end : statement.start]


def _indexed(declarations: Iterable[Declaration]) -> Index:
    index: Index = {}
    for declared in sorted(declarations, key=lambda declared: declared.offset):
        index.setdefault(declared.name, []).append(declared)
    return index


@remembered
def _bindings(scope: Node) -> Index:
    if scope.kind == "function_definition":
        return _indexed(declared_in(f.parameter_list for f in declared_by(scope) if f.parameter_list))
    if scope.kind == "for_range_loop":
        return _indexed([*declared_in(scope.children), *declared_by(scope)])
    if scope.kind == "template_declaration":
        return _indexed(declared_in(child for child in scope.children if child.role == "parameters"))
    return _indexed(declared_in(scope.children))


def outside_functions(code: Code) -> Index:
    """By name, all that a file declares in namespaces and classes."""

    def index() -> Index:
        found = (each for root in reversed(code.roots) for each in _with_members(root))
        return _indexed({each.offset: each for each in found}.values())

    return code.remember(outside_functions, index)


def _with_members(scope: Node) -> Iterator[Declaration]:
    for declared in declared_in(scope.children):
        yield declared
        definition = declared.node if declared.kind == "class" else declared.type
        if definition and definition.kind in CLASSES and (body := definition.child("body")):
            if declared.kind == "class" or not definition.child("name"):
                yield from _with_members(body)


def scope_of(declared: Declaration) -> Node:
    """The code that can see a declaration."""
    if declared.node.kind == "for_range_loop":
        return declared.node
    start = declared.node if declared.kind == "template" else declared.whole
    for scope in start.enclosing():
        if scope.kind == "parameter_list":
            owner = next(outer for outer in scope.enclosing() if not outer.kind.endswith("_declarator"))
            return owner if owner.child("body") else scope
        if scope.kind in _SCOPES or not scope.parent:
            return scope
    return start


def is_global(declared: Declaration) -> bool:
    return not scope_of(declared).parent


def is_local(declared: Declaration) -> bool:
    """Whether each call has its own."""
    is_lasting = declared.owner or is_global(declared) or "static" in declared.specifiers
    return declared.kind == "parameter" or not is_lasting


def is_at_top(declared: Declaration) -> bool:
    """In no namespace, class, function or macro."""
    is_in_macro = declared.node.code.macro_at(declared.offset)
    return not is_in_macro and bool(declared.whole.inside("translation_unit"))


def lookup(use: Node, name: str = "", classes: Classes | None = None) -> Declaration | None:
    """What an unqualified name means at a node, by default the node's own. None if the file does not say."""
    name = name or use.spelling
    classes = classes or (lambda wanted: outside_functions(use.code).get(wanted, ()))
    for scope in use.enclosing():
        if scope.kind == "field_declaration_list" and scope.parent:
            found = member(scope.parent, name, classes)
        elif scope.kind in _SCOPES:
            found = _visible(_bindings(scope).get(name, ()), use) or _out_of_line(scope, use, name, classes)
        else:
            continue
        if found:
            return found
    if use.code.macro_at(use.start):
        return None  # a free name of a macro is whatever it is where the macro is used
    by_namespace = use.code.remember((_by_namespace, name), lambda: _by_namespace(use.code, name))
    around = _namespaces(use)
    for depth in range(len(around), -1, -1):
        if found := _visible(by_namespace.get(around[:depth], ()), use):
            return found
    return None


def _by_namespace(code: Code, name: str) -> dict[tuple[str, ...], list[Declaration]]:
    found: dict[tuple[str, ...], list[Declaration]] = {}
    for each in outside_functions(code).get(name, ()):
        if not each.owner and not code.qualifier(each.offset):
            found.setdefault(_namespaces(each.node), []).append(each)
    return found


def _visible(candidates: Sequence[Declaration], use: Node) -> Declaration | None:
    """The last candidate ahead of the use. It is unknown if other `#if` branches give it another type."""
    earlier = candidates[: bisect_right(candidates, use.start, key=lambda declared: declared.offset)]
    if earlier and earlier[-1].node.kind in ("for_range_loop", "lambda_capture_initializer"):
        value = earlier[-1].initializer
        earlier = earlier[:-1] if value and value.holds(use) else earlier
    if len(earlier) < 2:
        return earlier[0] if earlier else None
    if len(earlier) > _MAX_RIVALS:
        return earlier[-1]._replace(kind="unknown")
    holding = set(use.code.conditions_at(use.start))
    sure = [each for each in earlier if holding.issuperset(use.code.conditions_at(each.offset))]
    rivals = [each for each in sure or earlier if each.kind != "class"] or earlier
    agree = len({(each.type_name, each.pointers) for each in rivals}) == 1
    return rivals[-1] if agree else rivals[-1]._replace(kind="unknown")


def _namespaces(node: Node) -> tuple[str, ...]:
    names = (outer.child("name") for outer in node.enclosing() if outer.kind == "namespace_definition")
    return tuple(part for name in reversed(list(names)) if name for part in name.spelling.split("::"))


def is_reached_by(declared: Declaration, qualifier: str) -> bool:
    """Whether a name outside functions may be meant when it is written with a qualifier, or with none."""
    written = declared.node.code.qualifier(declared.offset)
    if written and declared.kind != "import":
        return bool(qualifier and declared.type) and written.endswith(qualifier)  # defined out of line
    if declared.owner:
        name = declared.owner.child("name")
        is_named = name is not None and nodes.name_of(name).spelling == qualifier.rpartition("::")[2]
        return is_named and (declared.type is not None or declared.kind != "function")
    return not qualifier or _namespaces(declared.node)[-1:] == (qualifier.rpartition("::")[2],)


def member(definition: Node, name: str, classes: Classes) -> Declaration | None:
    """A member of a class or of its bases. It is in scope above its declaration too."""
    pending, seen = [definition], set()
    while pending:
        if (owner := pending.pop()) in seen:
            continue
        seen.add(owner)
        body = owner.child("body")
        if body and (found := _bindings(body).get(name)):
            agree = len({(each.type_name, each.pointers) for each in found}) == 1
            return found[-1] if agree else found[-1]._replace(kind="unknown")
        pending += reversed(list(_bases(owner, classes)))
    return None


def base_names(definition: Node) -> list[Node]:
    clauses = (child for child in definition.children if child.kind == "base_class_clause")
    return [base for clause in clauses for base in clause.children if base.kind != "access_specifier"]


def _bases(definition: Node, classes: Classes) -> Iterator[Node]:
    named = (each for base in base_names(definition) for each in classes(nodes.name_of(base).spelling))
    return (each.node for each in named if each.kind == "class")


def _out_of_line(scope: Node, use: Node, name: str, classes: Classes) -> Declaration | None:
    """A member of the class `A`, for a use in the definition of `A::f`."""
    if scope.kind != "function_definition":
        return None
    for function in declared_by(scope):
        qualified = function.identifier.inside("qualified_identifier")
        owner = qualified.child("scope") if qualified else None
        if not owner or use.start <= function.offset:
            continue
        for each in classes(nodes.name_of(owner).spelling):
            if each.kind == "class" and (found := member(each.node, name, classes)):
                return found
    return None


def variable(node: Node) -> Declaration | None:
    """The variable or parameter that an expression is the name of."""
    found = lookup(node) if node.kind == "identifier" else None
    return found if found and found.kind in ("variable", "parameter") else None


def uses(declared: Declaration) -> Iterator[Node]:
    """The mentions of a variable, and those that may be: in a macro, or near a parse error."""
    return iter(declared.node.code.remember((uses, declared), lambda: list(_uses(declared))))


def _uses(declared: Declaration) -> Iterator[Node]:
    code, scope = declared.node.code, scope_of(declared)
    start = scope.start if declared.owner else declared.identifier.end
    for position in code.find(declared.name, scope.span._replace(start=start)):
        use, macro = code.at(position), code.macro_at(position)
        if position == declared.offset or use.kind not in nodes.NAMES or code.qualifier(position):
            continue
        if nodes.receiver_of(use) or use.inside("field_designator"):
            if declared.owner:
                yield use
        elif found := lookup(use, declared.name):
            if found.offset == declared.offset or found.kind == "unknown":
                yield use
        elif not (macro and declared.name in (macro.parameters or ())):
            yield use


def assigned_variable(value: Node) -> Declaration | None:
    """The variable that the whole expression initialises or is assigned to."""
    if value.role == "value" and (declarator := value.inside("init_declarator")) and declarator.parent:
        return next((each for each in declared_by(declarator.parent) if each.declarator is declarator), None)
    assignment = value.inside("assignment_expression") if value.role == "right" else None
    target = assignment.child("left") if assignment and assignment.operator == "=" else None
    return variable(target) if target else None


def value_of(node: Node) -> Node:
    """An expression, or the initialiser of the variable that it names."""
    node = nodes.bare(node)
    declared = variable(node)
    value = declared.initializer if declared and declared.node.kind == "declaration" else None
    if value and value.kind in ("argument_list", "initializer_list") and len(value.children) == 1:
        return value.first or value
    return value or node


def later_mentions(value: Node) -> list[Node]:
    """The later uses of the variable that takes a value, or else the value itself."""
    declared = assigned_variable(value)
    return [use for use in uses(declared) if use.start > value.start] if declared else [value]
