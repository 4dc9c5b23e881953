"""`torch.full` gave floats for any value before torch 1.6. It now takes its dtype from the value."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import changed_in
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.guards import python as guards
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.project.python import meanings
from thc2aten.project.values import operations, proof
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module

_FLOAT_UNTIL = (1, 6)
_CASTS = ("float", "double", "half", "long", "int", "byte", "bool", "type", "type_as")


@on_file(language="python")
def filled_dtype(source: Source, settings: Settings) -> Iterator[Site]:
    if not meanings.may_refer_to(source, "full") or not is_on_path(source):
        return
    sites = list(_filled_with_integers(source))
    # Newer code means integers by this very often, so an unknown age is no reason to report it.
    if sites and is_older(source, _FLOAT_UNTIL):
        yield from changed_in(_FLOAT_UNTIL, source, sites)


def _filled_with_integers(source: Source) -> Iterator[Site]:
    module = source.module
    for call in meanings.calls(source, "torch.full"):
        positional, keywords = module.arguments(call)
        if "out" in keywords:
            continue
        value = positional[1] if len(positional) == 2 else keywords.get("fill_value")
        if not value or not operations.lacks(module, call, 2, "dtype") or not proof.is_integer(source, value):
            continue
        if _is_cast(module, call) or guards.is_guarded(source, call):
            continue
        if module[value].lstrip("-").isdigit():
            fix = edits.replace(value, f"{module[value]}.0")
        else:
            fix = edits.replace(value, f"float({module[value]})")
        yield Site(call.start_byte, [fix], safe=False)


def _is_cast(module: Module, call: Node) -> bool:
    member = edits.attribute_of(call)
    return member is not None and module.field(member, "attribute") in _CASTS
