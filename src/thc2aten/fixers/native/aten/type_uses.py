"""What the code around a `.type()` does with it: dispatches on it, makes tensors from it, or prints it."""

from collections.abc import Iterator
from typing import Literal

from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.project.native.facts import walk_of
from thc2aten.project.native.instantiation import is_dispatch
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import Call, Node, argument_of, nodes, scopes

Use = Literal["dispatch", "options", "text"]

FACTORIES = frozenset(
    """empty zeros ones full arange range eye rand randn randint randperm linspace logspace tensor from_blob
    scalar_tensor empty_strided empty_like zeros_like ones_like full_like rand_like randn_like""".split()  # noqa: SIM905
)
_OPTIONS_MEMBERS = {"to", "new_empty", "new_zeros", "new_ones", "new_full"}
# The index of the first argument that each only prints.
_MESSAGE_MACROS = {
    **dict.fromkeys(("AT_ERROR", "AT_WARN", "AT_INDEX_ERROR", "TORCH_WARN", "TORCH_WARN_ONCE"), 0),
    **dict.fromkeys(("AT_CHECK", "AT_ASSERT", "AT_ASSERTM", "TORCH_CHECK", "TORCH_INTERNAL_ASSERT"), 1),
    **dict.fromkeys((f"TORCH_CHECK_{error}" for error in ("INDEX", "VALUE", "TYPE", "NOT_IMPLEMENTED")), 1),
}


def is_factory(source: Source, call: Call) -> bool:
    return call.name in FACTORIES and source.is_written_as(call.start, "at")


def takes_type_first(source: Source, node: Node) -> bool:
    """Whether a type stands ahead of a factory's other arguments, as it did in early ATen."""
    call, index = argument_of(node)
    return call is not None and index == 0 and len(call.arguments) > 1 and is_factory(source, call)


def use_of(source: Source, node: Node) -> Use | None:
    return _use_of(source, node, walk_of(source, "uses of a type"))


def _use_of(source: Source, node: Node, walk: Walk) -> Use | None:
    node = nodes.with_parentheses(node)
    if node.role == "right" and nodes.other_operand(node, "<<"):
        return "text"
    call, index = argument_of(node)
    if not call:
        return None
    is_torchs = call.name.startswith("AT_DISPATCH_") and not any(source.macros(call.name))
    if is_torchs or (call.name, call.qualifier) == ("scalar_type", "detail"):
        return "dispatch"
    if is_factory(source, call) or (call.name == "TensorOptions" and len(call.arguments) == 1):
        return "options"
    if call.receiver:
        takes_options = call.name in _OPTIONS_MEMBERS and types.receiver_is_tensor(source, call.identifier)
        return "options" if takes_options else None
    if call.name in _MESSAGE_MACROS:
        return "text" if index >= _MESSAGE_MACROS[call.name] else None
    uses = _uses_in_macro(source, call.name, index, walk)
    return walk.ask((source, call.name, index), lambda: _only(set(uses)), None)


def _only(found: set[Use | None]) -> Use | None:
    return found.pop() if len(found) == 1 else None


def _uses_in_macro(source: Source, name: str, index: int, walk: Walk) -> Iterator[Use | None]:
    """How a project's macro uses the argument, in each of its definitions."""
    for owner, macro in source.macros(name):
        code, parameters = owner.code, macro.parameters
        if parameters is None:
            yield "dispatch" if is_dispatch(owner, name) else None
            continue
        is_variadic = parameters[-1:] == ("...",) and index >= len(parameters) - 1
        for parameter in ["__VA_ARGS__"] if is_variadic else parameters[index : index + 1]:
            for offset in code.find(parameter, macro.body):
                if code.before(offset).text != "#":
                    yield from _uses_of_value(owner, code.at(offset), walk)


def _uses_of_value(source: Source, node: Node, walk: Walk) -> Iterator[Use | None]:
    node = nodes.with_parentheses(node)
    stored, (call, _) = scopes.assigned_variable(node), argument_of(node)
    is_switched = node.inside("condition_clause") and not nodes.is_condition(node)
    if stored and stored.type_name == "auto" and stored.initializer is node:
        for use in scopes.uses(stored):
            yield from _uses_of_value(source, use, walk)
    elif is_switched or (stored and stored.type_name.endswith("ScalarType")):
        yield "dispatch"
    elif takes_type_first(source, node):
        yield None  # the macro's own arguments would have to move
    elif not (call and call.name == "toString"):  # both a type and a scalar type have a name
        yield _use_of(source, node, walk)
