"""THC's allocator for thrust becomes ATen's, which takes no state."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.syntax.cpp import Node, declared_by, replace


@on_file("THCThrustAllocator")
def thc_thrust_allocator(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    if source.defines("THCThrustAllocator"):
        return
    for name in map(code.at, code.find("THCThrustAllocator")):
        if _is_given_state_elsewhere(name):
            message = "write at::cuda::ThrustAllocator, and construct it with no argument"
            yield Site(name.start, message=message)
            continue
        edits = [replace(name, "at::cuda::ThrustAllocator")]
        if name.role == "type" and name.parent:  # `allocator()` would declare a function
            for each in declared_by(name.parent):
                if each.initializer and each.initializer.kind.endswith("_list") and not each.pointers:
                    edits.append(Edit(each.identifier.end, each.initializer.end, ""))
        listed = name.parent.last if name.parent else None
        if listed and listed.kind in ("argument_list", "initializer_list"):
            edits.append(Edit(listed.start + 1, listed.end - 1, ""))
        yield Site(name.start, edits, includes=["ATen/cuda/ThrustAllocator.h"])


def _is_given_state_elsewhere(name: Node) -> bool:
    """Whether the type is that of a member, an alias, a base or a template's argument."""
    if name.inside("type_descriptor") or name.inside("base_class_clause"):
        return True
    if name.role != "type" or not name.parent:
        return False
    for each in declared_by(name.parent):
        is_member = each.owner and each.kind == "variable" and not each.pointers and not each.initializer
        if is_member or each.kind == "alias":
            return True
    return False
