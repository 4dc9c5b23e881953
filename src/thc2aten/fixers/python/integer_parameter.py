"""A Parameter of integers, such as packed weights, has to say that it takes no gradient."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.guards import python as guards
from thc2aten.project.python import meanings
from thc2aten.project.values import proof, variables, vocabulary
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module

_WHOLE = ("int", "byte", "bool")
_NAMED = [name for name, dtype in vocabulary.DTYPES.items() if dtype in _WHOLE]
_CASTS = tuple(f".to(torch.{name})" for name in _NAMED)


@on_file("Parameter", language="python")
def integer_parameter(source: Source, settings: Settings) -> Iterator[Site]:
    if not source.words.isdisjoint(_NAMED):
        yield from throwing(source, settings, _sites(source))


def _sites(source: Source) -> Iterator[Site]:
    for call in meanings.calls(source, "torch.nn.Parameter", "torch.nn.parameter.Parameter"):
        positional, keywords = source.module.arguments(call)
        given = [*positional, *keywords.values()]
        if len(given) != 1 or keywords.keys() - {"data"} or proof.dtype(source, given[0]) not in _WHOLE:
            continue
        if _is_named(source.module, given[0]) and not guards.is_guarded(source, call):
            yield Site(call.start_byte, [edits.add_argument(call, "requires_grad=False")])


def _is_named(module: Module, data: Node) -> bool:
    """Whether the code asks for integers. Others may be floats that a later torch stopped making."""

    def asks(value: Node) -> bool:
        method = module.field(value, "function").rpartition(".")[2]
        dtype = module.arguments(value)[1].get("dtype") if value.type == "call" else None
        is_made = any(any(module.identifiers(name, value)) for name in _NAMED if "Tensor" in name)
        is_cast = method in _NAMED or module[value].endswith(_CASTS)
        if is_made or is_cast or dtype is not None:
            return True
        function = value.child_by_field_name("function")
        receiver = function.child_by_field_name("object") if function else None
        return receiver is not None and asks(receiver)  # as in `x.long().view(-1)`

    values = variables.sure_values(module, data)
    return bool(values) and all(map(asks, values))
