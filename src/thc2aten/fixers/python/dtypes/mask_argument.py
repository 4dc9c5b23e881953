"""A comparison gives bools since torch 1.2, and a kernel may still read its mask as bytes."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import handed_over, torchscript
from thc2aten.fixers.python.dtypes import masks
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Project, Source
from thc2aten.project.operator.binaries import builders_of, calls_extension
from thc2aten.project.python import meanings, spelling
from thc2aten.project.values import operations, spread, vocabulary
from thc2aten.project.values.facts import kept
from thc2aten.project.values.operations import operation
from thc2aten.project.values.suspicion import suspected
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import owner_of

_BYTES = {"uint8_t", "std::uint8_t", "unsigned char"}


@on_file("torch", language="python")
def mask_argument(source: Source, settings: Settings) -> Iterator[Site]:
    if not handed_over.may_call(source) or not spread.may_have(source, "bool"):
        return
    arguments = handed_over.arguments(source, lambda node: node in spread.holders(source, "bool"))
    sites = [site for argument in arguments if (site := _as_bytes(source, argument))]
    if sites and meanings.names_any(source, "torch"):
        yield from throwing(source, settings, sites)


def _as_bytes(source: Source, argument: Node) -> Site | None:
    """The kernel's signature proves that the argument is a tensor."""
    is_proven = masks.is_bool_if_tensor(source, argument)
    if not is_proven and suspected(source, argument) != "bool":
        return None
    kernel = handed_over.handling_of(source, argument)
    if not kernel.elements or not kernel.elements <= _BYTES:
        return None
    # A view, so that what the kernel writes reaches the mask.
    spelled = spelling.spell(source, "torch:uint8", argument)
    fix = [*edits.add_method(argument, f"view({spelled[0]})"), *spelled[1]] if spelled else []
    if not kernel.is_only_read:
        message = "the kernel reads this bool mask as bytes, unless it tells the two apart first"
        return Site(argument.start_byte, fix, message, False, "warning")
    if masks.may_have_lost_a_count(source, argument):
        return Site(argument.start_byte, message=f"the kernel reads this mask as bytes; {masks.COUNT_LOST}")
    call = handed_over.call_taking(argument)
    if meanings.callee(source, call).startswith("torch.ops.") and torchscript.is_used_by(source.project):
        message = "the kernel reads this bool mask as bytes, and TorchScript cannot view it as such"
        return Site(argument.start_byte, fix, message, safe=False)
    if _may_fall_back(source, call):
        message = "the kernel reads this bool mask as bytes, but a Python function may be called in its place"
        return Site(argument.start_byte, fix, message, False, "warning")
    if _is_read_afterwards(source, call, argument):
        message = (
            "the kernel takes this bool tensor as bytes, and may write more than 1, which a bool cannot hold"
        )
        return Site(argument.start_byte, fix, message, safe=False)
    return Site(argument.start_byte, fix, safe=is_proven)


def _is_read_afterwards(source: Source, call: Node, mask: Node) -> bool:
    """Whether Python uses it as more than an index, once the kernel may have filled it with counts."""
    module = source.module
    mask = _behind_views(source, mask)
    binders = names.bindings(module, mask)
    return any(_last_read(source, binder, module[mask]) > call.end_byte for binder in binders)


@kept
def _last_read(source: Source, binder: Node, name: str) -> int:
    """The offset of a variable's last use other than as an index or by a kernel."""
    reads = (use for use in names.uses(source.module, binder, name) if use not in _seen_by_kernels(source))
    return max((use.start_byte for use in reads if not _is_index(use)), default=0)


@kept
def _seen_by_kernels(source: Source) -> set[Node]:
    return {_behind_views(source, argument) for argument in handed_over.arguments(source)}


def _is_index(node: Node) -> bool:
    outer = node.parent
    return outer is not None and outer.type == "subscript" and owner_of(outer) != node


def _behind_views(source: Source, node: Node) -> Node:
    while True:
        found = operation(source, node)
        if found and found.subject and found.name in vocabulary.REARRANGING:
            node = found.subject
        elif node.type == "subscript" or source.module.field(node, "attribute") == "data":
            node = owner_of(node)
        else:
            return node


def _may_fall_back(source: Source, call: Node) -> bool:
    """Whether a call may reach a Python namesake of the kernel that is no wrapper of it."""
    dotted = meanings.callee(source, call)
    if dotted.startswith("torch.ops.") or builders_of(source, dotted):
        return False
    name = handed_over.function_name(source, call)
    return source.project.remember(("may fall back", name), lambda: _has_stand_in(source.project, name))


def _has_stand_in(project: Project, name: str) -> bool:
    for other, function in operations.namesakes(project, name):
        if name in ("forward", "backward") and names.scope_of(function).type == "class_definition":
            continue
        if not any(calls_extension(other, inner) for inner in other.module.nodes("call", within=function)):
            return True
    return False
