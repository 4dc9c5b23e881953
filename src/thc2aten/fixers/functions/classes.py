"""Reads a subclass of `torch.autograd.Function`."""

import re
import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.fixers.functions.lineage import TORCH_BASES
from thc2aten.project import Source
from thc2aten.project.python import exports, imports, meanings
from thc2aten.project.python.meanings import Definition
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module, ancestors, enclosing, is_docstring, items, left_of

_TAKEN = {"requires_grad", "metadata", "materialize_grads", "saved_for_forward", "apply"}
_OF_CONTEXT = {
    *("save_for_backward", "saved_tensors", "saved_variables", "needs_input_grad"),
    *("mark_dirty", "mark_non_differentiable", "mark_shared_storage", "set_materialize_grads"),
}
_BASE = re.compile(rf"torch\.autograd\.(?:function\.)?(?:{'|'.join(TORCH_BASES)})")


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
        """The definition with its decorators."""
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
        """The statements of the body, less the docstring."""
        found = items(self.body)
        return found[1:] if found and is_docstring(found[0]) else found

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
        """The parameters after `self`."""
        return self.all_parameters[1:]

    @property
    def receiver(self) -> str:
        return "".join(first.name for first in self.all_parameters[:1] if not first.stars)

    def self_uses(self) -> list[Node]:
        return self.module.remember(("uses of self", self.node), lambda: list(self._self_uses()))

    def _self_uses(self) -> Iterator[Node]:
        for node in python_edits.references(self.module, self.receiver, self.body):
            inner = (Method(self.module, n) for n in ancestors(node) if n.type == "function_definition")
            owner = next(f for f in inner if any(p.name == self.receiver for p in f.all_parameters))
            if owner.node == self.node:
                yield node

    def attributes(self) -> list[tuple[str, Node]]:
        """Each `self.name`."""
        return self.module.remember(("attributes of self", self.node), lambda: list(self._attributes()))

    def _attributes(self) -> Iterator[tuple[str, Node]]:
        for use in self.self_uses():
            if attribute := python_edits.attribute_of(use):
                yield self.module.field(attribute, "attribute"), attribute

    def own(self, kind: str) -> Iterator[Node]:
        """The nodes of one type that are not in a nested function."""
        for node in self.module.nodes(kind, within=self.body):
            if enclosing(node, "function_definition") == self.node:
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
        seen = {method.name for method in found}
        for method in found:
            for name, _ in method.attributes():
                helper = self.methods.get(name)
                if helper and name not in seen and helper.is_bound:
                    seen.add(name)
                    found.append(helper)
        return found

    @cached_property
    def others(self) -> list[Method]:
        """`__init__`, and the instance methods that only a caller runs."""
        running = set(self.running)
        return [method for method in self.methods.values() if method.is_bound and method not in running]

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
        return [_torch_base(self.source, base) for base in _bases(self.node)] == ["Function"]

    def assigned_in(self, methods: list[Method]) -> set[str]:
        found = (pair for method in methods for pair in method.attributes())
        return {name for name, node in found if is_written(node)}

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


def is_written(node: Node) -> bool:
    """Whether the node is bound anew, or stepped as by `+=`."""
    parent = node.parent
    is_stepped = parent is not None and parent.type == "augmented_assignment" and left_of(parent) == node
    return is_stepped or is_assigned(node)


def methods_of(module: Module, class_node: Node) -> dict[str, Method]:
    members = (
        n.child_by_field_name("definition") or n for n in items(class_node.child_by_field_name("body"))
    )
    return {module.field(n, "name"): Method(module, n) for n in members if n.type == "function_definition"}


def _torch_base(source: Source, base: Node) -> str:
    """Which of torch's classes a base is. Empty if it is none, and `?` if it may also be something else."""
    possible = meanings.possible(source, base)
    ours = {name.rpartition(".")[2] for name in possible if _BASE.fullmatch(name)}
    others = {name for name in possible if not _BASE.fullmatch(name)}
    if base.type == "identifier" and not names.bindings(source.module, base):
        others = {name for name in others if name and _may_offer_base(source, name.rpartition(".")[0])}
    if not ours:
        return ""
    return ours.pop() if len(ours) == 1 and not others else "?"


def _may_offer_base(source: Source, package: str) -> bool:
    """Whether a star import of something other than torch may bring a class that is named as torch's is."""
    if exports.own_module(source, package):
        return True
    if package.partition(".")[0] in (*sys.stdlib_module_names, "torch", "torchvision", "numpy"):
        return False
    later = takewhile(lambda each: each != package, reversed(imports.star_packages(source)))
    return all(exports.by_star(source, each, "Function") < exports.Offer.LISTED for each in later)


def _bases(class_node: Node) -> list[Node]:
    return items(class_node.child_by_field_name("superclasses"))


def _is_function(source: Source, class_node: Node) -> bool:
    def work_out() -> bool:
        bases = _bases(class_node)
        if any(_torch_base(source, base) for base in bases):
            return True
        parents = (each for base in bases for each in meanings.definitions(source, base))
        return any(_is_function(*parent) for parent in parents if parent and is_class(parent))

    walk = source.project.remember("subclasses of Function", Walk)
    return walk.ask((source.path, class_node.start_byte), work_out, False)


def is_class(definition: Definition) -> bool:
    return definition.node.type == "class_definition"


def _function_class(source: Source, node: Node) -> FunctionClass | None:
    def read() -> FunctionClass | None:
        if "forward" in methods_of(source.module, node) and _is_function(source, node):
            return FunctionClass(source, node)
        return None

    return source.module.remember(("Function class", source.project, node), read)


def function_classes(source: Source) -> Iterator[FunctionClass]:
    """The subclasses of Function that a file defines with a `forward`."""
    for node in source.module.nodes("class_definition"):
        if found := _function_class(source, node):
            yield found


def referred_to(source: Source, node: Node) -> FunctionClass | None:
    """The subclass of Function with a `forward` that an expression may name."""
    for definition in meanings.definitions(source, node):
        if definition and is_class(definition) and (found := _function_class(*definition)):
            return found
    return None
