"""A generator's getter returned a pointer; now it returns a handle from which the pointer is taken."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source
from thc2aten.project.known.legacy import TORCH_NAMESPACES
from thc2aten.project.native import types
from thc2aten.syntax.cpp import NULLS, Call, Node, nodes, scopes, wrap


@on_call(
    "at::cuda::detail::getDefaultCUDAGenerator",
    "at::detail::getDefaultCPUGenerator",
    "at::get_generator_or_default",
)
def aten_generator(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if call.name == "get_generator_or_default":
        if call.arguments and _is_pointer(source, call.arguments[0]):
            yield Site(call.start, message=f"{call.name} now takes an optional at::Generator, not a pointer")
        return
    variable = scopes.assigned_variable(call.node)
    mentions = scopes.later_mentions(call.node)
    if not (variable and variable.pointers) and not any(map(nodes.is_arrow, mentions)):
        return
    is_base = variable is not None and variable.type_name.rpartition("::")[2] == "Generator"
    if is_base or any(map(_is_given_to_torch, mentions)):
        yield Site(call.start, message=f"{call.name} now gives an at::Generator, to be held by value")
    else:
        implementation = call.name.removeprefix("getDefault") + "Impl"
        yield Site(call.start, wrap(call.node, f"at::check_generator<at::{implementation}>(", ")"))


def _is_given_to_torch(mention: Node) -> bool:
    """Operators, and members such as `uniform_`, take the handle and no longer a pointer."""
    call, _ = nodes.argument_of(mention)
    return call is not None and (call.receiver is not None or call.qualifier in TORCH_NAMESPACES)


def _is_pointer(source: Source, node: Node) -> bool:
    kind = types.type_of(source, node)
    return node.spelling in NULLS or bool(kind and kind.pointers)
