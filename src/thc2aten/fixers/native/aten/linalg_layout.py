"""Linear algebra that left ATen, and whose successor lays its results out in another way."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.engine.patterns import of_a_tensor
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.syntax.cpp import insert, nodes

_HELPERS = {name: name for name in ("eig", "symeig", "solve", "trtrs", "lstsq")} | {
    "gesv": "solve",
    "gels": "lstsq",
}


@on_file(*_HELPERS)
def linalg_layout(source: Source, settings: Settings) -> Iterator[Site]:
    for call in source.calls(*(prefix + name for name in _HELPERS for prefix in ("at::", "."))):
        if call.node.is_damaged:
            continue
        helper, receiver = f"thc2aten::{_HELPERS[call.name]}", call.receiver
        if not receiver:
            # A bare `solve(x)` beside `using namespace at` may be any library's.
            if call.qualifier or (call.arguments and types.is_tensor(source, call.arguments[0])):
                yield Site(call.start, [Edit(call.callee.start, call.callee.end, helper)])
        elif call.name != "solve" or types.receiver_is_tensor(source, call.identifier):
            opening = insert(receiver.start, helper + ("(*" if nodes.is_arrow(receiver) else "("))
            end = call.arguments[0].start if call.arguments else call.end - 1
            edits = [opening, Edit(receiver.end, end, ", " if call.arguments else "")]
            yield from of_a_tensor(source, call, Site(call.start, edits))
