"""What keeps a Python module from working on a newer torch."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.project.age.dating import EARLIEST, INSTANCES_GONE, Mark, releases
from thc2aten.project.guards import python as guards
from thc2aten.project.operator import binaries
from thc2aten.project.project import Source
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import items

_FUNCTION = ("torch.autograd.Function", "torch.autograd.function.Function")
_BOUND_FORWARD = re.compile(r"\n(?![ \t]*@staticmethod).*\n[ \t]*def[ \t]+forward\b|\r(?!\n)")


def failing_imports(source: Source) -> Iterator[Mark]:
    """The top-level imports that a newer torch refuses. One under `try` or `if` may have a fallback."""
    for name, release in releases("unimportable").items():
        if all(map(source.may_contain, name.split("."))) and any(
            _is_in(path, name) for path in imports.paths(source)
        ):
            for statement, each in imports.with_statements(source):
                if _is_in(each.path, name) and statement.parent == source.module.root:
                    yield Mark(EARLIEST, release, name, source, statement.start_byte)


def _is_in(path: str, package: str) -> bool:
    return f"{path}.".startswith(f"{package}.")


def instance_operators(source: Source) -> Iterator[Mark]:
    """The Functions that call an extension, keep arguments in an instance, and are instantiated."""
    if not all(map(source.may_contain, ("Function", "forward", "__init__"))):
        return
    # To look for a base under another module's alias would cost a reading of every model's imports.
    if not source.may_match(_BOUND_FORWARD) or not any(source.module.identifiers("Function")):
        return
    module = source.module
    for definition in module.nodes("class_definition"):
        name, forward = module.field(definition, "name"), _instance_forward(source, definition)
        if not forward or guards.may_be_guarded(source, definition) or not _is_instantiated(source, name):
            continue
        if any(binaries.calls_extension(source, call) for call in module.nodes("call", within=forward)):
            yield Mark(EARLIEST, INSTANCES_GONE, f"the instance-style {name}", source, definition.start_byte)


def _instance_forward(source: Source, definition: Node) -> Node | None:
    module = source.module
    members = items(definition.child_by_field_name("body"))
    plain = {module.field(node, "name"): node for node in members if node.type == "function_definition"}
    if "__init__" not in plain or len(items(plain["__init__"].child_by_field_name("parameters"))) < 2:
        return None
    bases = items(definition.child_by_field_name("superclasses"))
    return plain.get("forward") if any(meanings.of(source, base) in _FUNCTION for base in bases) else None


def _is_instantiated(source: Source, name: str) -> bool:
    for user in source.project.containing(name):
        for mention in meanings.mentions(user, name):
            if not (call := edits.call_of(mention)):
                continue
            is_applied = user.module.field(edits.attribute_of(call) or call, "attribute") == "apply"
            if not is_applied and not guards.may_be_guarded(user, call):
                return True
    return False
