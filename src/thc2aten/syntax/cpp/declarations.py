"""What a declaration declares: every name of it, with its type and its value."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from thc2aten.core.model import Span
from thc2aten.syntax.cpp.nodes import NAMES, name_of, whole_name
from thc2aten.syntax.cpp.tree import Code, Node, remembered
from thc2aten.syntax.cpp.words import words_of

Kind = Literal[
    "variable", "parameter", "function", "alias", "import", "class", "enumerator", "template", "unknown"
]

CLASSES = ("struct_specifier", "class_specifier", "union_specifier")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(
        ("declaration", "field_declaration", "for_range_loop", "function_definition"), "variable"
    ),
    **dict.fromkeys(("parameter_declaration", "optional_parameter_declaration"), "parameter"),
    **dict.fromkeys(("type_definition", "alias_declaration"), "alias"),
    **dict.fromkeys((*CLASSES, "enum_specifier"), "class"),
    **dict.fromkeys(("type_parameter_declaration", "optional_type_parameter_declaration"), "template"),
    "variadic_parameter_declaration": "parameter",
    "variadic_type_parameter_declaration": "template",
    "lambda_capture_initializer": "variable",
    "using_declaration": "import",
    "enumerator": "enumerator",
}
_POINTERS = (
    "pointer_declarator",
    "array_declarator",
    "abstract_pointer_declarator",
    "abstract_array_declarator",
)


class Declaration(NamedTuple):
    name: str  # empty for a parameter that has none
    kind: Kind  # "unknown" if a parse error may hide one
    identifier: Node
    node: Node  # all of it, other declarators included
    declarator: Node
    pointers: int = 0  # stars and array bounds; of a function, those of its result
    initializer: Node | None = None  # of a loop variable, the range
    parameter_list: Node | None = None

    @property
    def offset(self) -> int:
        return self.identifier.start

    @property
    def type(self) -> Node | None:
        """The type as written, without qualifiers and stars. None for a constructor or a capture."""
        if self.kind in ("import", "unknown"):
            return self.node.last if self.kind == "import" else None
        return self.node.child("type")

    @property
    def type_name(self) -> str:
        return self.type.spelling.removeprefix("struct ") if self.type else "auto"

    @property
    def whole(self) -> Node:
        """The declaration with its template head or its `extern "C"`."""
        node = self.node
        while outer := node.inside("template_declaration", "linkage_specification"):
            node = outer
        return node

    @property
    def start(self) -> int:
        """The attributes that were hidden from the grammar count as part of it."""
        code, start, depth = self.node.code, self.whole.start, 0
        while (token := code.before(start)).text.replace("_", "a").isalnum() or token.text == ")" or depth:
            if token.text in ("", "else", "do") or not code.at(token.start).holds(self.node):
                break
            start = token.start
            depth += {")": 1, "(": -1}.get(token.text, 0)
        return start

    @property
    def specifiers(self) -> set[str]:
        """The words around its type, such as `static`, `const` and `__global__`."""
        first = self.node.child("declarator") or self.declarator
        own = self.node.code.mask[self.declarator.start : self.offset]
        return words_of(f"{self.node.code.mask[self.start : first.start]} {own}")

    @property
    def is_const(self) -> bool:
        """Whether it is const or, if it is a pointer, whether what it points to is."""
        return is_const(self.node)

    @property
    def parameters(self) -> list[Declaration]:
        listed = self.parameter_list.children if self.parameter_list else []
        return [found[-1] for node in listed if node.spelling != "void" and (found := declared_by(node))]

    @property
    def body(self) -> Node | None:
        return self.node.child("body")

    @property
    def is_alone(self) -> bool:
        """Whether it has its statement to itself."""
        return len(declared_by(self.node)) == 1

    @property
    def owner(self) -> Node | None:
        """The class that it is a member of."""
        members = self.whole.inside("field_declaration_list")
        return members.parent if members else None


def is_const(node: Node) -> bool:
    return any(child.kind == "type_qualifier" and child.text == "const" for child in node.children)


@remembered
def declared_by(node: Node) -> list[Declaration]:
    """The names of one declaration, or of a class or an enumerator. Empty for any other node."""
    kind = _KINDS.get(node.kind)
    if not kind or (kind == "class" and not node.child("body")):
        return []
    if node.inside("template_parameter_list"):
        kind = "template"
    if node.kind == "using_declaration" and node.code.end_of(("using", "namespace"), node.start):
        return []
    declarators = [child for child in node.children if child.role == "declarator"]
    if declarators:
        return [each for declarator in declarators for each in _read(node, declarator, kind)]
    if node.kind.endswith("parameter_declaration") and node.child("type"):
        return [Declaration("", kind, node, node, node)]
    named = node.child("name")
    if not named and kind not in ("class", "alias"):
        named = node.first
    if not named or node.kind in ("declaration", "field_declaration"):
        return []
    identifier = name_of(named)
    return [Declaration(identifier.spelling, kind, identifier, node, named, initializer=node.child("right"))]


def _read(node: Node, declarator: Node, kind: Kind) -> Iterator[Declaration]:
    """A declarator is read from the outside in, and what is nearest to the name says what that is."""
    layers = [declarator]
    while layers[-1].kind.endswith("_declarator") and layers[-1].kind != "structured_binding_declarator":
        unlabelled = (each for each in layers[-1].children if not each.role and each.kind != "type_qualifier")
        inner = layers[-1].child("declarator") or next(unlabelled, None)
        if not inner:
            break
        layers.append(inner)
    core = layers[-1]
    pointers = sum(layer.kind in _POINTERS for layer in layers)
    value = _initializer(node, declarator)
    if core.kind == "structured_binding_declarator":
        yield from (Declaration(each.spelling, kind, each, node, core, 0, value) for each in core.children)
        return
    signature = layers[-2] if len(layers) > 1 and layers[-2].kind == "function_declarator" else None
    if signature and kind == "variable":
        kind = "function"
    identifier = name_of(core)
    name = "" if identifier.kind.startswith("abstract_") else identifier.spelling
    parameters = signature and signature.child("parameters")
    yield Declaration(name, kind, identifier, node, declarator, pointers, value, parameters)


def _initializer(node: Node, declarator: Node) -> Node | None:
    if declarator.kind == "init_declarator":
        return declarator.child("value")
    following = node.children[declarator.index + 1 : declarator.index + 2]
    return next((each for each in following if each.role in ("default_value", "value", "right")), None)


def declaration_at(code: Code, position: int) -> Declaration | None:
    """The declaration of the name at a position, if that is where it is declared."""
    identifier = code.at(position)
    node: Node | None = whole_name(identifier)
    while node and node.parent and node.parent.kind.endswith("_declarator"):
        node = node.parent
    found = declared_by(node.parent) if node and node.parent else []
    return next((each for each in found if each.identifier is identifier and each.name), None)


def declarations_of(code: Code, name: str, within: Span | None = None) -> Iterator[Declaration]:
    """The declarations of a name, in any scope."""

    def find() -> list[Declaration]:
        found = (
            declaration_at(code, offset) for offset in code.find(name, within) if code.may_declare(offset)
        )
        return [each for each in found if each and each.name == name]

    return iter(find() if within else code.remember((declarations_of, name), find))


def hidden_in(damaged: Node) -> Iterator[Declaration]:
    """The names that code with a parse error may declare, besides those that were read."""
    read = {each.identifier for each in declared_by(damaged)}
    pending = list(damaged.children)
    for node in pending:
        if node.kind in NAMES and node not in read and node.code.may_declare(node.start):
            yield Declaration(node.spelling, "unknown", node, damaged, node)
        elif not node.is_statement and node.kind != "parameter_list":
            pending += node.children


def defines(code: Code, name: str) -> bool:
    """Whether the file gives `name` a meaning of its own. A bare prototype does not."""
    return name in code.macros_named or any(
        each.body if code.after(each.identifier.end).text == "(" else each.kind not in ("parameter", "import")
        for each in declarations_of(code, name)
    )


def function_at(node: Node) -> Declaration | None:
    """The innermost named function around a node."""
    definition = next((outer for outer in node.enclosing() if outer.kind == "function_definition"), None)
    return next(iter(declared_by(definition)), None) if definition else None
