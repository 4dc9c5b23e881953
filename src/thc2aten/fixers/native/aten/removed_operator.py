"""Operators of early ATen whose successors take or return something else."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.engine.patterns import unreadable
from thc2aten.fixers.native.aten.linalg import through_helpers
from thc2aten.project import Source

_WITH_A_HELPER = ("symeig", "solve", "gesv", "potrs", "trtrs", "lstsq", "gels")
_NEW_ARGUMENTS = "native_layer_norm now takes the normalised shape in place of M and N"


@on_file("native_layer_norm", *_WITH_A_HELPER)
def removed_operator(source: Source, settings: Settings) -> Iterator[Site]:
    yield from through_helpers(source, *_WITH_A_HELPER)
    for call in source.calls("at::native_layer_norm"):
        if call.node.is_damaged:
            yield unreadable(source, call.start, settings)
        elif len(call.arguments) == 6:
            yield Site(call.start, message=_NEW_ARGUMENTS)
