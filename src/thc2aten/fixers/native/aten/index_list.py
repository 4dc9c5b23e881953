"""`index` and `index_put` took a TensorList, to which a lone tensor or a vector converted."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, of_a_tensor, on_call
from thc2aten.project import TENSOR, Source
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Call, Node, insert, nodes, wrap

_VECTORS = ("vector", "ArrayRef")


@on_call(*(prefix + name for prefix in (".", "at::") for name in ("index", "index_put", "index_put_")))
def index_list(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    indices = next(iter(call.arguments[0 if call.receiver else 1 :]), None)
    kind = types.type_of(source, indices) if indices else None
    if not indices or not kind:
        return
    if kind == TENSOR:
        site = Site(call.start, _in_braces(call, indices))
    elif kind.is_holder and kind.name.endswith(_VECTORS) and kind.element == TENSOR:
        edits = wrap(indices, "at::native::toListOfOptionalTensors(", ")")
        site = Site(call.start, edits, includes=["ATen/native/IndexingUtils.h"])
    else:
        return
    yield from of_a_tensor(source, call, site)


def _in_braces(call: Call, index: Node) -> list[Edit]:
    """With braces the member `index` may give a view. The function gives a copy, as the member did."""
    if call.name != "index" or not call.receiver:
        return wrap(index, "{", "}")
    opening = "at::index(*" if nodes.is_arrow(call.receiver) else "at::index("
    return [
        insert(call.receiver.start, opening),
        Edit(call.receiver.end, index.start, ", {"),
        insert(index.end, "}"),
    ]
