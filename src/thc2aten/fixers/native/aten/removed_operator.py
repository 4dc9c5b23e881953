"""An operator of early ATen whose name lives on with other arguments."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source
from thc2aten.syntax.cpp import Call


@on_call("at::native_layer_norm")
def removed_operator(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if len(call.arguments) == 6:
        yield Site(call.start, message="native_layer_norm now takes the normalised shape in place of M and N")
