"""Linear algebra that left ATen, and whose successor lays its results out in another way."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine.patterns import of_a_tensor
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Call, insert, nodes

_HEADER = "thc2aten_linalg.h"
_LATER_NAMES = {"gesv": "solve", "gels": "lstsq"}


def through_helpers(source: Source, *names: str) -> Iterator[Site]:
    """The closing scan reports a call that cannot be read, if it is a tensor's."""
    for call in source.calls(*(prefix + name for name in names for prefix in ("at::", "."))):
        if not call.node.is_damaged:
            yield from _through_helper(source, call)


def _through_helper(source: Source, call: Call) -> Iterator[Site]:
    helper, receiver = f"thc2aten::{_LATER_NAMES.get(call.name, call.name)}", call.receiver
    site = Site(call.start, includes=[_HEADER])
    if not receiver:
        # A bare `solve(x)` beside `using namespace at` may be any library's.
        if call.qualifier or (call.arguments and types.is_tensor(source, call.arguments[0])):
            yield site._replace(edits=[Edit(call.callee.start, call.callee.end, helper)])
    elif call.name != "solve" or types.receiver_is_tensor(source, call.identifier):
        opening = insert(receiver.start, helper + ("(*" if nodes.is_arrow(receiver) else "("))
        end = call.arguments[0].start if call.arguments else call.end - 1
        edits = [opening, Edit(receiver.end, end, ", " if call.arguments else "")]
        yield from of_a_tensor(source, call, site._replace(edits=edits))
