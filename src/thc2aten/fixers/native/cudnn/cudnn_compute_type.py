"""A convolution descriptor needs a compute type. The old one computed in the type of the data."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source
from thc2aten.project.native.macro_scopes import may_be_several
from thc2aten.syntax.cpp import Call, insert, replace

_FILTERS = ("cudnnSetFilter4dDescriptor", "cudnnSetFilterNdDescriptor", "cudnnSetFilter4dDescriptor_v4")


@on_call("cudnnSetConvolution2dDescriptor", "cudnnSetConvolution2dDescriptor_v4")
def cudnn_compute_type(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if len(call.arguments) == 8 and not any(may_be_several(source, each) for each in call.arguments):
        written = {each.arguments[1].text for each in source.calls(*_FILTERS) if len(each.arguments) > 1}
        is_known = len(written) == 1 and written <= {"CUDNN_DATA_FLOAT", "CUDNN_DATA_DOUBLE"}
        chosen = min(written) if len(written) == 1 and written != {"CUDNN_DATA_HALF"} else "CUDNN_DATA_FLOAT"
        name = call.name.removesuffix("_v4")
        edits = [replace(call.identifier, name), insert(call.arguments[-1].end, f", {chosen}")]
        yield Site(call.start, edits, safe=is_known)
