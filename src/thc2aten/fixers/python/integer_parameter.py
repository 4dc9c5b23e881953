"""A Parameter of integers, such as packed weights, has to say that it takes no gradient."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.guards import python as guards
from thc2aten.project.python import meanings
from thc2aten.project.values import proof, vocabulary
from thc2aten.syntax.python import edits

_WHOLE = ("int", "byte", "bool")
_CONSTRUCTORS = [name for name, dtype in vocabulary.DTYPES.items() if dtype in _WHOLE and "Tensor" in name]


@on_file(*_CONSTRUCTORS, language="python")
def integer_parameter(source: Source, settings: Settings) -> Iterator[Site]:
    return throwing(source, settings, _sites(source))


def _sites(source: Source) -> Iterator[Site]:
    for call in meanings.calls(source, "torch.nn.Parameter", "torch.nn.parameter.Parameter"):
        positional, keywords = source.module.arguments(call)
        if len(positional) != 1 or keywords or proof.dtype(source, positional[0]) not in _WHOLE:
            continue
        # Code this old named the type. Other integers may be floats that a later torch stopped making.
        is_named = any(any(source.module.identifiers(name, call)) for name in _CONSTRUCTORS)
        if is_named and not guards.is_guarded(source, call):
            yield Site(call.start_byte, [edits.add_argument(call, "requires_grad=False")])
