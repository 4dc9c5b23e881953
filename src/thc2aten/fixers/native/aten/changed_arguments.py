"""Calls that an old release of a library took, and that no present overload takes."""

from collections.abc import Iterator
from functools import cache

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.known.overloads import DEBUG_SWITCH, Overload, changed_functions, overloads_of, takes
from thc2aten.project.native import types
from thc2aten.project.native.macro_scopes import may_be_several
from thc2aten.syntax.cpp import Call, Node, nodes
from thc2aten.syntax.cpp.editing import remove_item

_LITERALS = {"true": "bool", "false": "bool", "string_literal": "text", "concatenated_string": "text"}


@on_file(*{name.rpartition("::")[2] for name in changed_functions() if name.startswith("cub::")})
def changed_arguments(source: Source, settings: Settings) -> Iterator[Site]:
    """Yields only the fixes. The closing scan reports the rest, unless another rule has."""
    return (site for site in refused_calls(source) if site.edits)


def refused_calls(source: Source) -> Iterator[Site]:
    for word in sorted(source.words & _names_by_word().keys()):
        for name in _names_by_word()[word]:
            sites = (_site(source, call, name) for call in source.calls(name) if _is_judged(source, call))
            yield from (site._replace(rule="changed-arguments") for site in sites if site)


@cache
def _names_by_word() -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for name in changed_functions():
        index.setdefault(name.rpartition("::")[2].lstrip("."), []).append(name)
    return index


def _is_judged(source: Source, call: Call) -> bool:
    if call.node.is_damaged or source.code.directives_in(call.argument_list.span):
        return False
    if any(may_be_several(source, argument) for argument in call.arguments):
        return False
    if call.qualifier and source.defines(call.qualifier.rpartition("::")[2]):
        return False  # a class of the project's own, or its copy of an old cub
    return not call.receiver or bool(types.receiver_is_tensor(source, call.identifier))


def _site(source: Source, call: Call, name: str) -> Site | None:
    arguments = [_literal_kind(source, argument) for argument in call.arguments]
    overloads = overloads_of(name)
    fitting = {overload: release for overload, release in overloads.items() if takes(overload, arguments)}
    if not fitting or not all(fitting.values()):
        return None
    present = [overload for overload, release in overloads.items() if not release]
    if any(_ends_in_debug_switch(overload, arguments) for overload in fitting):
        last = call.arguments[-1]
        edits = [remove_item(call.arguments, last)] if nodes.can_repeat(last) else []
        return Site(call.start, edits, f"{name} no longer takes {DEBUG_SWITCH}")
    nearest = min(present, key=lambda overload: (abs(len(overload) - len(arguments)), -len(overload)))
    listed = ", ".join(f"[{each.name}]" if each.optional else each.name for each in nearest)
    release = max(fitting.values(), key=lambda label: [*map(int, label.split()[1].split("."))])
    return Site(call.start, message=f"{call.name} took these arguments in {release}; it now takes ({listed})")


def _ends_in_debug_switch(overload: Overload, arguments: list[str]) -> bool:
    return len(overload) == len(arguments) > 0 and overload[-1].name == DEBUG_SWITCH


def _literal_kind(source: Source, argument: Node) -> str:
    """A variable that is declared `bool` counts as a literal, since cub's debug switch is often passed on."""
    node = nodes.bare(argument)
    if node.kind == "number_literal":
        return "zero" if not node.text.strip("0xXuUlL") else "number"
    kind = types.type_of(source, node) if node.kind == "identifier" else None
    return "bool" if kind and kind.name == "bool" and not kind.pointers else _LITERALS.get(node.kind, "")
