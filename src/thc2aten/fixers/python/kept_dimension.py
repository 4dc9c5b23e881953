"""Reductions kept their dimension before torch 0.2.

A fix is safe only where the user has given that age. A pin is not enough: torch 0.1 also paired (N, 1) with
(N,) element by element, so code that is right today would broadcast. Otherwise a file is reported if it is
pinned that early, or seems to count on this.
"""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import changed_in
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.python.meanings import names_any
from thc2aten.project.values import proof
from thc2aten.project.values.operations import calls_named, operation
from thc2aten.project.values.suspicion import suspected
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import callee_of, enclosing

# Each with the number of arguments that stand before `dim`.
_REDUCTIONS = {"sum": 0, "mean": 0, "prod": 0, "max": 0, "min": 0, "std": 0, "var": 0, "median": 0, "norm": 1}
_USERS = ("expand_as", "squeeze", "cat")  # these may count on a kept dimension
_NEEDED = (_USERS, tuple(_REDUCTIONS), ("Variable", "Function"))  # a file has a name of each group
_KEPT_UNTIL = (0, 2)


@on_file(*_USERS, language="python")
def kept_dimension(source: Source, settings: Settings) -> Iterator[Site]:
    if not all(any(map(source.may_name, words)) for words in _NEEDED):
        return
    if not all(names_any(source, *words) for words in _NEEDED) or names_any(source, "keepdim"):
        return
    dimensions = {call: _dimension(source, call) for call in calls_named(source, *_REDUCTIONS)}
    reduced = {call: dim for call, dim in dimensions.items() if dim}
    is_counted_on = any(_counts_on_it(source, call, dim) for call, dim in reduced.items())
    if reduced and (is_counted_on or is_older(source, _KEPT_UNTIL)):
        # A result that keeps its dimension broadcasts against one that does not, so all change or none.
        is_whole = all(_is_understood(source, call, dim) for call, dim in dimensions.items())
        is_safe = is_whole and bool(source.project.from_torch)
        fixes = ((call, edits.add_argument(call, "keepdim=True")) for call in reduced)
        sites = (Site(call.start_byte, [fix], safe=is_safe) for call, fix in fixes)
        yield from changed_in(_KEPT_UNTIL, source, sites)


def _is_understood(source: Source, call: Node, dim: str | None) -> bool:
    """Whether a call is proven to reduce a tensor along `dim`, or to reduce none along a dimension."""
    found = operation(source, call)
    if not found or not found.subject or found.name not in _REDUCTIONS or "axis" in found.keywords:
        return True
    if dim:
        return found.is_torch or bool(proof.dtype(source, found.subject))
    if found.is_unpacked or "dim" in found.keywords:
        return False
    return all(proof.dtype(source, other) for other in found.arguments[_REDUCTIONS[found.name] :])


def _dimension(source: Source, call: Node) -> str | None:
    """The literal dimension that a tensor is reduced along."""
    found = operation(source, call)
    if not found or not found.subject or found.name not in _REDUCTIONS or found.is_unpacked:
        return None
    position = _REDUCTIONS[found.name]
    if len(found.arguments) > position + 1:
        return None
    dim = found.keywords.get("dim") or (found.arguments[-1] if len(found.arguments) == position + 1 else None)
    is_literal = source.module[dim].lstrip("-").isdigit()
    return source.module[dim] if is_literal and (found.is_torch or suspected(source, found.subject)) else None


def _counts_on_it(source: Source, call: Node, dim: str) -> bool:
    """Whether the result is squeezed or joined along the reduced dimension, or expanded to its own input."""
    module = source.module
    reduction = operation(source, call)
    result = call.parent if call.parent and call.parent.type == "subscript" else call
    for outer in names.consumers(module, result):
        user = outer if outer.type == "call" else enclosing(outer, "call")
        if not reduction or not user or not (found := operation(source, user)):
            continue
        arguments = [module[node] for node in (*found.arguments, *found.keywords.values())]
        is_joined = found.name == "cat" and found.subject == outer and dim.isdigit() and int(dim) > 1
        if arguments == [dim] and (is_joined or (found.name == "squeeze" and callee_of(user) == outer)):
            return True
        if found.name == "expand_as" and callee_of(user) == outer and dim != "0":
            return arguments == [module[reduction.subject]]
    return False
