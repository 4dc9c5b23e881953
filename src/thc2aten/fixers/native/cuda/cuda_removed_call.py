"""Runtime calls that took a device's number, and take a location in CUDA 13."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source, Type
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Call


@on_call("cudaMemPrefetchAsync", "cudaMemAdvise")
def cuda_removed_call(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    kinds = [types.type_of(source, argument) for argument in call.arguments[2:]]
    is_located = any(call.argument_list.walk("initializer_list")) or Type("cudaMemLocation") in kinds
    if len(call.arguments) < 5 and not is_located:
        yield Site(call.start, message=f"{call.name} now takes a cudaMemLocation in place of a device number")
