"""The calls of CUDA's runtime and of its libraries. One that is not listed here may order work."""

import re
from collections.abc import Iterator

from thc2aten.fixers.native.streams import arguments, sequel
from thc2aten.fixers.native.streams.model import Work, unknown
from thc2aten.project import Source
from thc2aten.project.native import mentions
from thc2aten.syntax.cpp import Call, Node, as_call, nodes, replace, scopes, wrap

NAME = re.compile(r"(?:cu(?:da|blas|dnn|fft|rand|solver|sparse|tensor)?|nccl|nppi?|optix)[A-Z]\w*(?<!_t)")

# The index of the stream, and the defaults of the arguments just before it.
_STREAM_AT: dict[str, tuple[int, tuple[str, ...]]] = {
    "cudaMemcpyAsync": (4, ()),
    "cudaMemcpy2DAsync": (7, ()),
    "cudaMemcpyToSymbolAsync": (5, ("0", "cudaMemcpyHostToDevice")),
    "cudaMemcpyFromSymbolAsync": (5, ("0", "cudaMemcpyDeviceToHost")),
    "cudaMemsetAsync": (3, ()),
    "cudaMemset2DAsync": (5, ()),
    "cudaMallocAsync": (2, ()),
    "cudaFreeAsync": (1, ()),
    "cudaEventRecord": (1, ()),
    "cudaLaunchKernel": (5, ("0",)),
    "cudaLaunchCooperativeKernel": (5, ("0",)),
    "cudaStreamSynchronize": (0, ()),
}
_BLOCKING = {name.removesuffix("Async") for name in _STREAM_AT if name.startswith("cudaMem")}
_STREAM_SETTERS = {
    "cublasCreate": "cublasSetStream",
    "cudnnCreate": "cudnnSetStream",
    "curandCreateGenerator": "curandSetStream",
    "cusolverDnCreate": "cusolverDnSetStream",
    "cusparseCreate": "cusparseSetStream",
    **dict.fromkeys(("cufftPlan1d", "cufftPlan2d", "cufftPlan3d", "cufftPlanMany"), "cufftSetStream"),
}
_HANDLE_TYPE = re.compile(r"cu\w+(?:Handle|Generator)(?:_t)?")
_TORCHS_HANDLE = re.compile(r"(?:THCState_)?getCurrent\w+Handle|getCudnnHandle")
# These queue nothing, or wait for every stream.
_ON_NO_STREAM = re.compile(
    r"cuda(?:Malloc|MallocPitch|Free|MemGetInfo|[GS]etDevice\w*|Device\w+(?<!PeerAccess)|Thread\w+"
    r"|(?:Get|PeekAt)LastError|Func\w+|Occupancy\w+|PointerGetAttributes|\w+GetVersion"
    r"|Event(?:Create\w*|Destroy|Synchronize|ElapsedTime))"
    r"|\w+(?:Get(?:Error|Status)(?:String|Name)|Descr(?:iptor)?(?:Ex)?|SetMat(?:Type|IndexBase)|Seed|Mode|Destroy)"
)


def is_listed(name: str) -> bool:
    return name in _STREAM_AT or name in _BLOCKING


def work_of(source: Source, call: Call) -> Iterator[Work]:
    name = call.name
    if name in _STREAM_AT:
        yield from arguments.at_index(source, call.argument_list, *_STREAM_AT[name])
    elif name in _BLOCKING:
        yield from _made_asynchronous(source, call)
    elif name in _STREAM_SETTERS.values():
        yield from arguments.at_index(source, call.argument_list, 1)
    elif name in _STREAM_SETTERS:
        yield from _new_handle(source, call)
    elif not (_ON_NO_STREAM.fullmatch(name) or (call.arguments and _is_judged_handle(call.arguments[0]))):
        yield Work(call.start, obstacle=name, is_default=_has_only_unset_handles(source, name))


def _made_asynchronous(source: Source, call: Call) -> Iterator[Work]:
    for work in arguments.at_index(source, call.argument_list, *_STREAM_AT[f"{call.name}Async"]):
        edits = [replace(call.identifier, f"{call.name}Async"), *work.edits]
        if work.obstacle:
            yield Work(call.start, obstacle=work.obstacle)
        elif call.name.startswith("cudaMemset") or call.arguments[-1].spelling == "cudaMemcpyDeviceToDevice":
            yield Work(call.start, edits)  # the host never waited for these
        else:
            wait = f"cudaStreamSynchronize({arguments.current_at(source, call.node)})"
            in_place = wrap(call.node, "(", f" == cudaSuccess ? {wait} : cudaPeekAtLastError())")
            yield Work(call.start, [*edits, *(sequel.as_statement(source, call, wait) or in_place)])


def _new_handle(source: Source, call: Call) -> Iterator[Work]:
    setter = _STREAM_SETTERS[call.name]
    made = nodes.unary(call.arguments[0], "&") if call.arguments else None
    handle = scopes.variable(made) if made else None
    if not handle or not scopes.is_local(handle):
        yield unknown(call.start, f"the lasting handle of {call.name}")
    elif not any(taker and taker.name == setter for taker, _ in map(nodes.argument_of, scopes.uses(handle))):
        setting = f"{setter}({handle.name}, {arguments.current_at(source, call.node)})"
        edits = sequel.as_statement(source, call, setting)
        yield Work(call.start, edits, "" if edits else f"the handle of {call.name}")


def _has_only_unset_handles(source: Source, function: str) -> bool:
    """Whether the project makes handles of a function's library, and never gives one a stream."""
    return any(
        function.startswith(setter.removesuffix("SetStream"))
        and mentions.in_project(source.project, maker)
        and not mentions.in_project(source.project, setter)
        for maker, setter in _STREAM_SETTERS.items()
    )


def _is_judged_handle(handle: Node) -> bool:
    """Torch's own follows the current stream. One that the operator makes is judged where it is made."""
    if getter := as_call(scopes.value_of(handle)):
        return bool(_TORCHS_HANDLE.fullmatch(getter.name))
    declared = scopes.variable(handle)
    if not declared or not scopes.is_local(declared) or not _HANDLE_TYPE.fullmatch(declared.type_name):
        return False
    values = [declared.initializer, *map(nodes.assigned_value, scopes.uses(declared))]
    return all(each.spelling in nodes.NULLS for each in values if each)
