"""thrust's tuple lost its member `get`."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.native import mentions, types
from thc2aten.syntax.cpp import as_call, insert, nodes, scopes


@on_file("get")
def thrust_tuple_get(source: Source, settings: Settings) -> Iterator[Site]:
    for call in source.calls(".get<"):
        if not (owner := call.receiver) or call.arguments or len(call.template_arguments) != 1:
            continue
        kind, maker = types.type_of(source, owner), as_call(scopes.value_of(owner))
        is_made = not kind and maker and maker.qualifier == "thrust" and maker.name in ("make_tuple", "tie")
        is_tuple = bool(is_made or (kind and kind.name == "thrust::tuple"))
        index = call.template_arguments[0].text
        may_be_tuple = index.isdigit() and (not kind or kind.is_parameter)
        if is_tuple or (may_be_tuple and mentions.in_file(source, "thrust")):
            opening = f"thrust::get<{index}>(*" if nodes.is_arrow(owner) else f"thrust::get<{index}>("
            edits = [insert(owner.start, opening), Edit(owner.end, call.end, ")")]
            yield Site(call.start, edits, safe=is_tuple, severity=None if is_tuple else "warning")
