"""What replacing every `.type()` by one successor leaves behind."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, of_a_tensor, on_file
from thc2aten.fixers.native.aten.type_uses import use_of
from thc2aten.project import Source
from thc2aten.syntax.cpp import member_call_on, nodes, replace

_OF_A_TYPE = {"is_cuda": "is_cuda", "scalarType": "scalar_type"}  # members, and the tensor's own


@on_file("is_cuda", "scalarType", "dtype", "options")
def type_replaced_blindly(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    dispatches = "AT_DISPATCH_" in code.mask
    for offset in source.callees(".scalar_type", ".options", ".dtype"):
        name, end = code.after(offset).text, code.end_of("()", code.after(offset).end)
        has_member = end and name != "dtype" and any(code.end_of((".", each), end) for each in _OF_A_TYPE)
        is_listed = end and name != "scalar_type" and code.end_of(",", end) and dispatches
        if not (call := nodes.call_at(code, offset) if has_member or is_listed else None):
            continue
        member = member_call_on(call.node)
        if member:
            edit = Edit(offset, member.identifier.end, _OF_A_TYPE[member.name])
            site = Site(offset, [edit], f"{name}() has no {member.name}()")
        elif use_of(source, call.node) == "dispatch":
            site = Site(
                offset, [replace(call.identifier, "scalar_type")], f"a dispatch does not take {name}()"
            )
        else:
            continue
        yield from of_a_tensor(source, call, site)
