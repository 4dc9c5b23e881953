"""Reductions that take dimensions by number or by name, where a braced list can be either."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, of_a_tensor, on_call
from thc2aten.project import Source
from thc2aten.syntax.cpp import Call, insert

_REDUCTIONS = ("sum", "mean", "std", "var", "norm", "logsumexp", "std_mean", "var_mean")


@on_call(*(prefix + name for prefix in (".", "at::") for name in _REDUCTIONS))
def dimension_list(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    position = 0 if call.receiver else 1
    if call.name == "norm":
        position += 1  # its exponent comes first
    if position >= len(call.arguments):
        return
    listed = call.arguments[position]
    items = listed.children if listed.kind == "initializer_list" else []
    if len(items) == 2 and items[0].text == "0":
        yield from of_a_tensor(source, call, Site(listed.start, [insert(listed.start, "at::IntArrayRef")]))
