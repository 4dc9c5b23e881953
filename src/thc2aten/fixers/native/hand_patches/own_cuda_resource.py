"""A stream, a handle or memory that a hand port takes from CUDA in place of torch."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.native import mentions
from thc2aten.syntax.cpp import function_at, nodes, scopes

_OLD_ALLOCATION = re.compile(r"\bTHCudaMalloc\s*\(")
_OWN_RESOURCES = {
    "cudaStreamCreate": "a new stream is not ordered with torch's work",
    "cublasCreate": "a handle made for each call leaks memory and ignores torch's stream",
    "cudaMalloc": "cudaMalloc in place of THCudaMalloc synchronises, and competes with torch's cache",
}


@on_file("cudaStreamCreate", "cublasCreate", "THCudaMalloc")
def own_cuda_resource(source: Source, settings: Settings) -> Iterator[Site]:
    for call in source.calls("cudaStreamCreate", "cublasCreate"):
        function = function_at(call.node)
        made = nodes.unary(call.arguments[0], "&") if call.arguments else None
        variable = scopes.variable(made) if made else None
        if function and function.body and variable and function.body.holds(variable.node):
            takes_tensors = "Tensor" in source.code.mask[function.start : function.body.start]
            if takes_tensors and "static" not in variable.specifiers:
                yield Site(call.start, message=_OWN_RESOURCES[call.name])
    if _has_commented_out_allocation(source) and not mentions.in_file(source, "raw_alloc"):
        for call in source.calls("cudaMalloc"):
            yield Site(call.start, message=_OWN_RESOURCES[call.name])


def _has_commented_out_allocation(source: Source) -> bool:
    """Whether a call of THCudaMalloc is left only in a comment or a dead branch, as hand ports leave it."""
    return _OLD_ALLOCATION.search(source.text) is not None and not source.code.mentions("THCudaMalloc")
