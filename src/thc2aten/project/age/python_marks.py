"""What keeps a Python module from working on a newer torch."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.project.age.dating import EARLIEST, INSTANCES_GONE, Mark, bound_forwards, releases
from thc2aten.project.guards import python as guards
from thc2aten.project.operator import operator_path
from thc2aten.project.project import Source
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items

_FUNCTION = ("torch.autograd.Function", "torch.autograd.function.Function")


def failing_imports(source: Source) -> Iterator[Mark]:
    """Those at the top level: one under `try` or `if` may have a fallback."""
    for name, release in releases("unimportable").items():
        if source.may_name(name.rpartition(".")[2]) and name.rpartition(".")[0] in source.text:
            for statement, path in operator_path.imported_at_once(source.module):
                if statement.parent == source.module.root and f"{path}.".startswith(f"{name}."):
                    yield Mark(EARLIEST, release, name, source, statement.start_byte)


def instance_operators(source: Source) -> Iterator[Mark]:
    """The Functions that call an extension, keep arguments in an instance, and are instantiated."""
    if not any(bound_forwards(source)):
        return
    module = source.module
    for definition in module.nodes("class_definition"):
        name, forward = module.field(definition, "name"), _instance_forward(module, definition)
        if not forward or guards.may_be_guarded(source, definition) or not _is_instantiated(source, name):
            continue
        if any(operator_path.calls_extension(source, call) for call in module.nodes("call", within=forward)):
            yield Mark(EARLIEST, INSTANCES_GONE, f"the instance-style {name}", source, definition.start_byte)


def _instance_forward(module: Module, definition: Node) -> Node | None:
    bases = items(definition.child_by_field_name("superclasses"))
    if not any(names.resolve(module, base) in _FUNCTION for base in bases):
        return None
    members = items(definition.child_by_field_name("body"))
    plain = {module.field(node, "name"): node for node in members if node.type == "function_definition"}
    if "__init__" not in plain or len(items(plain["__init__"].child_by_field_name("parameters"))) < 2:
        return None
    return plain.get("forward")


def _is_instantiated(source: Source, name: str) -> bool:
    for user in source.project.containing(name):
        for call in names.calls(user.module, name):
            is_applied = user.module.field(edits.attribute_of(call) or call, "attribute") == "apply"
            if not is_applied and not guards.may_be_guarded(user, call):
                return True
    return False
