"""Which values are a THCState, and whether one can go."""

from collections.abc import Iterator

from thc2aten.engine import Settings, applies
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.syntax.cpp import (
    Call,
    Code,
    Declaration,
    Node,
    argument_of,
    as_call,
    can_repeat,
    declared_by,
    function_at,
    nodes,
    scopes,
    words_of,
)
from thc2aten.syntax.cpp.tree import remembered

GETTERS = ("lazyInitCUDA", "getTHCState")
# These take memory from torch's allocator too: a BLAS handle does for its workspace.
_ALLOCATING = {"THCThrustAllocator", "ThrustAllocator", "raw_allocate"}
_ALLOCATING |= {"THCState_getCurrentBlasHandle", "getCurrentCUDABlasHandle"}
_UPLOAD = "cudaMemcpyHostToDevice"
STREAM_GETTERS = ("at::cuda::getCurrentCUDAStream", "at::cuda::getDefaultCUDAStream")


def is_forward_declaration(statement: Node) -> bool:
    return statement.spelling.rstrip(";") in ("struct THCState", "typedef struct THCState THCState")


def is_torchs(source: Source) -> bool:
    found = (each.node for _, each in source.declarations("THCState"))
    return not source.defines("THCState") or any(map(is_forward_declaration, found))


def declared_states(code: Code) -> Iterator[tuple[Node, Declaration]]:
    """Each `THCState*` variable or parameter, after the name of its type."""
    for name in map(code.at, code.find("THCState")):
        written = name.inside("struct_specifier") or name
        if not written.parent or written.role != "type":
            continue
        for each in declared_by(written.parent):
            if each.pointers == 1 and each.kind in ("variable", "parameter"):
                yield name, each


def has_no_effect(node: Node) -> bool:
    calls = map(as_call, node.walk("call_expression", "new_expression"))
    return can_repeat(node) or all(call and call.name in (*GETTERS, "globalContext") for call in calls)


def sets_up_allocator(source: Source, value: Node) -> bool:
    """Whether a `lazyInitCUDA()` has to stay: with no tensor at hand, nothing shows that CUDA is set up."""
    call = as_call(value)
    if not call or call.name != "lazyInitCUDA" or _is_given_a_tensor(value):
        return False
    function = function_at(value)
    if function and any(value.code.mentions(name, function.node.span) for name in _ALLOCATING):
        return True
    return source.project.remember("allocates with no tensor", lambda: _allocates_with_no_tensor(source))


def _allocates_with_no_tensor(source: Source) -> bool:
    return any(
        not _is_given_a_tensor(user.code.at(offset))
        for name in ("THCudaMalloc", "raw_alloc")
        for user in source.project.mentioning(name)
        for offset in user.code.find(name)
    )


def _is_given_a_tensor(node: Node) -> bool:
    function = function_at(node)
    return function is not None and _takes_a_tensor(function.node)


@remembered
def _takes_a_tensor(definition: Node) -> bool:
    """Whether a function takes a tensor on the GPU, as far as it shows. What it uploads is on the CPU."""
    code, function = definition.code, declared_by(definition)[0]
    tensors = {each.name for each in function.parameters if "Tensor" in each.type_name}
    copies = (argument_of(code.at(offset))[0] for offset in code.find(_UPLOAD, definition.span))
    origins = (scopes.value_of(each.arguments[1]) for each in copies if each and len(each.arguments) > 3)
    return bool(tensors) and all(tensors.isdisjoint(words_of(each.spelling)) for each in origins)


def is_state(source: Source, argument: Node) -> bool | None:
    value = scopes.value_of(argument)
    maker = as_call(value)
    if (maker and maker.name in GETTERS) or nodes.name_of(value).text == "thc_state":
        return True
    kind = types.type_of(source, argument)
    return kind.name == "THCState" if kind and not kind.is_parameter else None


def is_stream_getter(source: Source, call: Call) -> bool:
    """Whether it is ATen's, with one argument. Hand ports leave the state there, in place of a device."""
    is_named = f"at::cuda::{call.name}" in STREAM_GETTERS and len(call.arguments) == 1
    return is_named and source.is_written_as(call.start, "at::cuda")


def goes_with_its_call(source: Source, use: Node, settings: Settings) -> bool:
    """Whether a state is the argument of a call that this run rewrites."""
    call, _ = argument_of(use)
    if not call or call.node.is_damaged or source.is_read_as_c(use.start):
        return False
    if is_stream_getter(source, call):
        return applies("thc-stream", source, call.start, settings)
    rule = settings.catalog.rule_for_name(call.name) if call.name.startswith("TH") else None
    return bool(rule and rule.fixable and applies(rule.id, source, call.start, settings))
