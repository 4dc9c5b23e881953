"""A 32-bit `atomicCAS` on the address of a half, which need not be aligned."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Call, function_at, nodes


@on_call("atomicCAS")
def half_swap_unaligned(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    function = function_at(call.node)
    address = function.parameters[0] if function and function.parameters else None
    if function and address and address.pointers and address.type_name.lower().endswith("half"):
        casts = filter(None, map(nodes.as_cast, function.node.walk()))
        kinds = filter(None, (types.named_type(source, written) for written, _ in casts))
        targets = {kind.name for kind in kinds if kind.pointers}
        masks = (
            node.last.spelling for node in function.node.walk() if node.operator in ("&", "%") and node.last
        )
        aligns = any(mask.strip("~()").removeprefix("0x") in ("2", "3", "4") for mask in masks)
        is_narrow = any(name.endswith(("short", "short int", "16_t")) for name in targets)
        if targets & {"unsigned", "unsigned int", "uint32_t", "int"} and not aligns and not is_narrow:
            yield Site(call.start)
