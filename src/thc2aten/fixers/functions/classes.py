"""Reads a subclass of `torch.autograd.Function`."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project import Source
from thc2aten.project.builds import flow
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module, ancestors, items

_IMPORT_DEPTH = 6
_TAKEN = {"requires_grad", "metadata", "materialize_grads", "saved_for_forward", "apply"}
_OF_CONTEXT = {
    *("save_for_backward", "saved_tensors", "saved_variables", "needs_input_grad"),
    *("mark_dirty", "mark_non_differentiable", "mark_shared_storage", "set_materialize_grads"),
}
_BASE = re.compile(r"torch\.autograd\.(?:function\.)?(?:Inplace|NestedIO)?Function")


class MethodParameter(NamedTuple):
    name: str
    stars: str
    default: Node | None
    node: Node


class Method(NamedTuple):
    module: Module
    node: Node

    @property
    def name(self) -> str:
        return self.module.field(self.node, "name")

    @property
    def whole(self) -> Node:
        """With its decorators."""
        parent = self.node.parent
        return parent if parent and parent.type == "decorated_definition" else self.node

    @property
    def decorators(self) -> list[str]:
        written = (self.module[child] for child in self.whole.children if child.type == "decorator")
        return [text[1:].split("#")[0].strip() for text in written]

    @property
    def is_bound(self) -> bool:
        return not {"staticmethod", "classmethod"} & set(self.decorators)

    @property
    def body(self) -> Node:
        return self.node.child_by_field_name("body") or self.node

    @property
    def statements(self) -> list[Node]:
        """Less the docstring."""
        found = items(self.body)
        return found[1:] if found and found[0].children and found[0].children[0].type == "string" else found

    @property
    def all_parameters(self) -> list[MethodParameter]:
        found = []
        for node in items(self.node.child_by_field_name("parameters")):
            head = re.match(r"([*/]*)\s*(\w*)", self.module[node])
            stars, name = head.groups() if head else ("", "")
            found.append(MethodParameter(name, stars, node.child_by_field_name("value"), node))
        return found

    @property
    def parameters(self) -> list[MethodParameter]:
        """Less `self`."""
        return self.all_parameters[1:]

    @property
    def receiver(self) -> str:
        return "".join(first.name for first in self.all_parameters[:1] if not first.stars)

    def self_uses(self) -> Iterator[Node]:
        for node in python_edits.references(self.module, self.receiver, self.body):
            inner = (Method(self.module, n) for n in ancestors(node) if n.type == "function_definition")
            owner = next(f for f in inner if any(p.name == self.receiver for p in f.all_parameters))
            if owner.node == self.node:
                yield node

    def attributes(self) -> Iterator[tuple[str, Node]]:
        """Each `self.name`."""
        for use in self.self_uses():
            if attribute := python_edits.attribute_of(use):
                yield self.module.field(attribute, "attribute"), attribute

    def own(self, kind: str) -> Iterator[Node]:
        """The nodes of one type that are not in a nested function."""
        for node in self.module.nodes(kind, within=self.body):
            if next(n for n in ancestors(node) if n.type == "function_definition") == self.node:
                yield node


def is_assigned(node: Node) -> bool:
    """Whether the node is bound anew: `node = ...`, in a tuple too."""
    parent = node.parent
    if parent and parent.type in ("pattern_list", "tuple_pattern", "list_pattern"):
        return True
    return bool(
        parent
        and parent.type in ("assignment", "for_statement")
        and parent.child_by_field_name("left") == node
    )


def unused_name(module: Module, name: str, function: Node) -> str:
    """For a new local, which must hide nothing that the function reads."""
    while any(python_edits.references(module, name, function)):
        name += "_"
    return name


class FunctionClass:
    def __init__(self, source: Source, node: Node) -> None:
        self.source, self.module, self.node = source, source.module, node
        self.name = self.module.field(node, "name")
        self.methods = methods_of(self.module, node)
        self.init = self.methods.get("__init__")
        self.backward = self.methods.get("backward")

    @property
    def forward(self) -> Method:
        return self.methods["forward"]

    @cached_property
    def running(self) -> list[Method]:
        """`forward`, `backward` and the instance methods that they call."""
        found = [method for method in (self.forward, self.backward) if method and method.is_bound]
        for method in found:
            for name, _ in method.attributes():
                helper = self.methods.get(name)
                if helper and helper.is_bound and helper not in found:
                    found.append(helper)
        return found

    @cached_property
    def others(self) -> list[Method]:
        """`__init__`, and the instance methods that only a caller runs."""
        return [method for method in self.methods.values() if method.is_bound and method not in self.running]

    @cached_property
    def constants(self) -> set[str]:
        """The names that the class body binds, but for its methods."""
        found = self.module.nodes(
            "identifier", "class_definition", within=self.node.child_by_field_name("body")
        )
        bound = (
            n for n in found if names.scope_of(n) == self.node and (n.type != "identifier" or is_assigned(n))
        )
        return {self.module.field(node, "name") or self.module[node] for node in bound}

    @cached_property
    def reserved(self) -> set[str]:
        """The attributes that the class sets, and that mean something else on a context."""
        return _TAKEN & self.assigned_in([*self.running, *self.others])

    @property
    def is_direct(self) -> bool:
        """Whether torch's Function is its only base."""
        bases = items(self.node.child_by_field_name("superclasses"))
        return len(bases) == 1 and any(n.endswith(".Function") for n in _torch_bases(self.module, self.node))

    def assigned_in(self, methods: list[Method]) -> set[str]:
        found = (pair for method in methods for pair in method.attributes())
        return {name for name, node in found if is_assigned(node) or _is_augmented(node)}

    @cached_property
    def read_first(self) -> set[str]:
        """The attributes, other than a context's own, that a call may read before it sets them."""
        found: set[str] = set()
        fresh = set(_OF_CONTEXT)
        for method in sorted(self.running, key=lambda method: method.name == "backward"):
            # What is set in a branch is sure to be set only for the rest of that branch.
            blocks: dict[str, set[Node | None]] = {}
            for name, node in sorted(method.attributes(), key=lambda pair: _moment(pair[1])):
                if is_assigned(node):
                    _note_as_set(blocks.setdefault(name, set()), python_edits.statement_of(node))
                elif name not in fresh and blocks.get(name, set()).isdisjoint(ancestors(node)):
                    found.add(name)
            fresh.update(blocks)
        return found

    @property
    def needs_instance(self) -> bool:
        """Whether it would fail on the bare context that `apply` gives it."""
        return bool(self.read_first & {*self.assigned_in(self.others), *self.methods, *self.constants})


def _note_as_set(blocks: set[Node | None], statement: Node) -> None:
    """Add the block of an assignment, and each block around it that has one in every branch."""
    blocks.add(statement.parent)
    for outer in ancestors(statement):
        parts = items(outer)
        if outer.type == "if_statement" and parts[-1].type == "else_clause":
            branches = (part if part.type == "block" else items(part)[-1] for part in parts[1:])
            if blocks.issuperset(branches):
                blocks.add(outer.parent)


def _moment(node: Node) -> int:
    """In `self.a = self.a + 1` the read comes first."""
    return python_edits.statement_of(node).end_byte if is_assigned(node) else node.start_byte


def _is_augmented(node: Node) -> bool:
    return bool(
        node.parent and node.parent.type == "augmented_assignment" and node.parent.children[0] == node
    )


def methods_of(module: Module, class_node: Node) -> dict[str, Method]:
    members = (
        n.child_by_field_name("definition") or n for n in items(class_node.child_by_field_name("body"))
    )
    return {module.field(n, "name"): Method(module, n) for n in members if n.type == "function_definition"}


def definers(source: Source, written: str, depth: int = 0) -> Iterator[tuple[Source | None, str]]:
    """The file and the class that a dotted name may stand for. None if an import cannot be followed."""
    module = source.module
    head, _, rest = written.partition(".")
    if not rest and any(module.field(n, "name") == head for n in module.nodes("class_definition")):
        yield source, head
        return
    for bound, path, _ in module.imports() if depth < _IMPORT_DEPTH else ():
        if bound == head or (bound == "*" and not rest):
            full = path[:-1] + head if bound == "*" else ".".join(filter(None, (path, rest)))
            name = full.rpartition(".")[2]
            package = full[: -len(name)]
            other = (
                flow.find_module(source, package[:-1] if package.strip(".") else package) if package else None
            )
            if other and (name in other.words or "import *" in other.text):
                yield from definers(other, name, depth + 1)
            elif not other and bound != "*":
                yield None, name


def _torch_bases(module: Module, class_node: Node) -> Iterator[str]:
    for base in items(class_node.child_by_field_name("superclasses")):
        if names.bindings(module, class_node, module[base].partition(".")[0]):
            meanings = [names.resolve(module, base)]
        else:
            meanings = [path[:-1] + module[base] for bound, path, _ in module.imports() if bound == "*"]
        yield from filter(_BASE.fullmatch, meanings)


def _is_function(source: Source, class_node: Node, depth: int = 0) -> bool:
    if any(_torch_bases(source.module, class_node)):
        return True
    written = (source.module[base] for base in items(class_node.child_by_field_name("superclasses")))
    return depth < _IMPORT_DEPTH and any(
        _is_function(file, node, depth + 1)
        for base in written
        for file, name in definers(source, base)
        if file
        for node in file.module.nodes("class_definition")
        if file.module.field(node, "name") == name
    )


def function_classes(source: Source) -> Iterator[FunctionClass]:
    """Those that define a `forward`."""
    for node in source.module.nodes("class_definition"):
        found = FunctionClass(source, node)
        if "forward" in found.methods and _is_function(source, node):
            yield found
