"""Reductions kept their dimension before torch 0.2.

A fix is safe only where the user has given that age. A pin is not enough: torch 0.1 also paired (N, 1) with
(N,) element by element, so code that is right today would broadcast. Otherwise a file is reported if it is
pinned that early, or seems to count on this.
"""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import tensors
from thc2aten.fixers.python.severity import changed_in
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors

# Each with the number of arguments that stand before `dim`.
_REDUCTIONS = {"sum": 0, "mean": 0, "prod": 0, "max": 0, "min": 0, "std": 0, "var": 0, "median": 0, "norm": 1}
_KEPT_UNTIL = (0, 2)


@on_file("expand_as", "squeeze", "cat", language="python")
def kept_dimension(source: Source, settings: Settings) -> Iterator[Site]:
    words = source.words
    if "keepdim" in words or words.isdisjoint(_REDUCTIONS) or words.isdisjoint(("Variable", "Function")):
        return
    module = source.module
    dimensions = {call: _dimension(module, call) for call in names.calls(module, *_REDUCTIONS)}
    reduced = {call: dim for call, dim in dimensions.items() if dim}
    is_counted_on = any(_counts_on_it(module, call, dim) for call, dim in reduced.items())
    if reduced and (is_counted_on or is_older(source, _KEPT_UNTIL)):
        # A result that keeps its dimension broadcasts against one that does not, so all change or none.
        is_whole = all(_is_understood(module, call, dim) for call, dim in dimensions.items())
        is_safe = is_whole and bool(source.project.from_torch)
        fixes = ((call, edits.add_argument(call, "keepdim=True")) for call in reduced)
        sites = (Site(call.start_byte, [fix], safe=is_safe) for call, fix in fixes)
        yield from changed_in(_KEPT_UNTIL, source, sites)


def _is_understood(module: Module, call: Node, dim: str | None) -> bool:
    """Whether a call is proven to reduce a tensor along `dim`, or to reduce none along a dimension."""
    found = tensors.operation(module, call)
    if not found or not found.subject or found.name not in _REDUCTIONS or "axis" in found.keywords:
        return True
    if dim:
        return found.is_torch or bool(tensors.dtype(module, found.subject))
    if found.is_unpacked or "dim" in found.keywords:
        return False
    return all(tensors.dtype(module, other) for other in found.arguments[_REDUCTIONS[found.name] :])


def _dimension(module: Module, call: Node) -> str | None:
    """The literal dimension that a tensor is reduced along."""
    found = tensors.operation(module, call)
    if not found or not found.subject or found.name not in _REDUCTIONS or found.is_unpacked:
        return None
    position = _REDUCTIONS[found.name]
    if len(found.arguments) > position + 1:
        return None
    dim = found.keywords.get("dim") or (found.arguments[-1] if len(found.arguments) == position + 1 else None)
    is_literal = module[dim].lstrip("-").isdigit()
    return (
        module[dim] if is_literal and (found.is_torch or tensors.suspected(module, found.subject)) else None
    )


def _counts_on_it(module: Module, call: Node, dim: str) -> bool:
    """Whether the result is squeezed or joined along the reduced dimension, or expanded to its own input."""
    reduction = tensors.operation(module, call)
    result = call.parent if call.parent and call.parent.type == "subscript" else call
    for outer in names.consumers(module, result):
        user = next((node for node in (outer, *ancestors(outer)) if node.type == "call"), None)
        if not reduction or not user or not (found := tensors.operation(module, user)):
            continue
        arguments = [module[node] for node in (*found.arguments, *found.keywords.values())]
        is_joined = found.name == "cat" and found.subject == outer and dim.isdigit() and int(dim) > 1
        if arguments == [dim] and (is_joined or (found.name == "squeeze" and user.children[0] == outer)):
            return True
        if found.name == "expand_as" and user.children[0] == outer and dim != "0":
            return arguments == [module[reduction.subject]]
    return False
