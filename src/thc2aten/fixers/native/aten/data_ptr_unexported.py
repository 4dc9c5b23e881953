"""`.data_ptr<T>()` for a type that torch does not export compiles, links and fails to load."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, of_a_tensor, on_file
from thc2aten.fixers.native.aten.exported_types import (
    is_plainly_exported,
    is_specialised,
    through_exported_type,
)
from thc2aten.project import Source
from thc2aten.syntax.cpp import nodes


@on_file("data_ptr")
def data_ptr_unexported(source: Source, settings: Settings) -> Iterator[Site]:
    for offset in source.callees(".data_ptr<"):
        call = None if is_plainly_exported(source, offset) else nodes.call_at(source.code, offset)
        if call and call.template_arguments and (edits := through_exported_type(source, call)) != []:
            if not is_specialised(source):
                yield from of_a_tensor(source, call, Site(call.start, edits or ()))
