"""`.data<T>()` becomes `.data_ptr<T>()`, through a cast for the types that torch does not export."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call, unknown_receiver
from thc2aten.fixers.native.aten.exported_types import is_specialised, through_exported_type
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Call, replace

# These are exported only by releases later than 1.13.
_WIDE_UNSIGNED = re.compile(r"(?:std::)?(?:uint(?:16|32|64)_t|size_t)|unsigned(?: short| long)?(?: int)?")


@on_call(".data<")
def data_ptr(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if len(call.template_arguments) != 1 or call.arguments:
        return
    is_tensor = types.receiver_is_tensor(source, call.identifier)
    if is_tensor is False:
        return
    edits = through_exported_type(source, call)
    element = types.named_type(source, call.template_arguments[0])
    if edits is None:
        message = "data_ptr is not exported for this type; cast from data_ptr()"
        fails_to_load = is_tensor and not is_specialised(source)
        yield Site(call.start, message=message, severity="error" if fails_to_load else None)
    elif element and _WIDE_UNSIGNED.fullmatch(element.name):
        yield Site(call.start, message="torch 1.13 exports no data_ptr for this type; cast from data_ptr()")
    else:
        edits.append(replace(call.identifier, "data_ptr"))
        yield Site(call.start, edits, "" if is_tensor else unknown_receiver("data"), safe=bool(is_tensor))
