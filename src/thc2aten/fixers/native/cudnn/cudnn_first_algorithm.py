"""Code that takes cuDNN's first algorithm without a look at its status or its memory."""

from collections.abc import Iterator

from thc2aten.core.model import Site, Span
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source
from thc2aten.syntax.cpp import Call, function_at


@on_call(
    *(f"cudnnGetConvolution{kind}Algorithm_v7" for kind in ("Forward", "BackwardData", "BackwardFilter"))
)
def cudnn_first_algorithm(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if function := function_at(call.node):
        later = Span(call.end, function.node.end)
        mentions = (at for name in ("memory", "status") for at in source.code.find(name, later))
        if not any(map(source.code.is_member, mentions)):
            yield Site(call.start)
