"""THC's status checks become torch's, which are statements."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.fixers.native.thc.status_checks import STATUS_CHECKS, is_macros_value
from thc2aten.project import Source
from thc2aten.project.known import legacy
from thc2aten.syntax.cpp import Call, as_call, nodes, replace, words_of


@on_call(*STATUS_CHECKS)
def thc_cuda_check(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    inner = as_call(call.arguments[0]) if call.arguments else None
    if source.is_read_as_c(call.start) or (inner and inner.name in ("THCudaMalloc", "THCudaFree")):
        return  # the check goes with the call
    successor = STATUS_CHECKS[call.name]
    if "__err" in words_of(call.argument_list.spelling):
        yield Site(call.start, (), f"rename __err, which {successor} would hide with its own")
    elif nodes.statement_of(call.node) and not is_macros_value(source, call.node):
        header = legacy.header_table().needs[successor][""]
        edit = replace(call.identifier, successor)
        yield Site(call.start, [edit], f"{call.name} becomes {successor}", includes=[header])
    else:
        yield Site(call.start, (), f"{call.name} is used as an expression, and {successor} is a statement")
