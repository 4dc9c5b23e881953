"""An overload of `atomicAdd` for half that compiles and adds nothing."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.native.atomics.home_made import forwarding, is_for_device
from thc2aten.fixers.native.atomics.overloads import HEADER, own_overloads
from thc2aten.project import Source
from thc2aten.syntax.cpp import Node

_EFFECTS = ("call_expression", "assignment_expression", "update_expression", "gnu_asm_expression", "ERROR")


@on_file("atomicAdd")
def atomic_add_empty(source: Source, settings: Settings) -> Iterator[Site]:
    for function, kind in own_overloads(source):
        if kind in ("Half", "BFloat16", "__half", "half") and len(function.parameters) == 2 and function.body:
            if is_for_device(source, function) and _does_nothing(function.body):
                is_fixable = kind in ("Half", "BFloat16") and all(each.name for each in function.parameters)
                is_fixable = is_fixable and "const" not in function.parameters[0].specifiers
                edits = [forwarding(function, function.body)] if is_fixable else []
                yield Site(function.offset, edits, includes=[HEADER])


def _does_nothing(body: Node) -> bool:
    """A branch for another architecture or toolkit may hold the addition."""
    has_branches = body.code.directives_in(body.span)
    return not has_branches and not any(body.walk(*_EFFECTS))
