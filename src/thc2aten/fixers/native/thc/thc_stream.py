"""THC's stream getters become ATen's, which take no state and give a class."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.fixers.native.thc import states
from thc2aten.project import Source
from thc2aten.syntax.cpp import Call, Node, argument_of, replace, scopes


@on_call("THCState_getCurrentStream", "THCState_getCurrentStreamOnDevice", *states.STREAM_GETTERS)
def thc_stream(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if call.name.startswith("THC"):
        if not source.is_read_as_c(call.start):
            device = call.arguments[1].text if len(call.arguments) > 1 else ""
            member = "" if _converts_to_stream(source, call.node) else ".stream()"
            yield Site(call.start, [replace(call.node, f"at::cuda::getCurrentCUDAStream({device}){member}")])
    elif len(call.arguments) == 1 and states.is_state(source, state := call.arguments[0]):
        edits = [replace(state, "")] if states.has_no_effect(state) else []
        yield Site(call.start, edits, f"{call.name} takes a device's number, not a THCState")


def _converts_to_stream(source: Source, node: Node) -> bool:
    """The new result is a class, which is only as good as the old where a cudaStream_t is asked for."""
    if variable := scopes.assigned_variable(node):
        return variable.type_name == "cudaStream_t"
    call, index = argument_of(node)
    if not call:
        return bool(node.inside("kernel_call_syntax"))
    functions = (function for _, function in source.declarations(call.name))
    taken = [each.type_name for function in functions for each in function.parameters[index : index + 1]]
    return set(taken) == {"cudaStream_t"} if taken else bool(re.match(r"cu(da|blas|dnn)[A-Z]", call.name))
