"""What Python code does about the current CUDA device."""

import re

from tree_sitter import Node

from thc2aten.project.project import Source
from thc2aten.project.python import meanings
from thc2aten.project.values.operations import operation
from thc2aten.project.values.trails import reached
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import contains, enclosing

_CONTEXTS = ("torch.cuda.device", "torch.cuda.device_of")
_SETTER = "torch.cuda.set_device"
_TYPED_CONSTRUCTOR = re.compile(r"torch\.cuda\.\w+Tensor")
_IN_PLACE = ("zero_", "fill_", "resize_")


def is_chosen_at(source: Source, node: Node) -> bool:
    """Whether the function around a node has made some device current by then."""
    scope = names.scope_of(node)
    for call in meanings.calls(source, *_CONTEXTS):
        block = enclosing(call, "with_statement")
        if block and contains(scope, block) and contains(block, node):
            return True
    earlier = (call for call in meanings.calls(source, _SETTER) if call.end_byte < node.start_byte)
    return scope.type == "function_definition" and any(names.scope_of(call) == scope for call in earlier)


def is_made_on_it(source: Source, argument: Node) -> bool:
    """Whether a value may come from `torch.cuda.FloatTensor(...)`, a bare `.cuda()` or `device="cuda"`."""
    module = source.module

    def made_of(node: Node) -> list[Node]:
        found = operation(source, node)
        if found and found.name in _IN_PLACE and found.subject:
            return [found.subject]
        return names.values(module, node)

    return any(_names_no_index(source, each) for each in reached(module, [argument], made_of))


def _names_no_index(source: Source, node: Node) -> bool:
    if node.type != "call":
        return False
    module = source.module
    _, keywords = module.arguments(node)
    if "device" in keywords:
        return module.string_value(keywords["device"]) == "cuda"
    found = operation(source, node)
    is_moved = found is not None and found.name == "cuda" and not found.arguments
    return is_moved or _TYPED_CONSTRUCTOR.fullmatch(meanings.callee(source, node)) is not None
