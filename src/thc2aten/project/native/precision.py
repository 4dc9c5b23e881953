"""Which of the floating types that autocast makes an entry point's GPU code can take."""

from enum import Enum, auto

from thc2aten.project.known import library
from thc2aten.project.known.legacy import HELPER_PREFIX
from thc2aten.project.native import functions
from thc2aten.project.native.entry_points import EntryPoint
from thc2aten.project.native.functions import Function
from thc2aten.syntax.cpp import nodes

_DISPATCHES = ("AT_DISPATCH_FLOATING_", "AT_DISPATCH_ALL_TYPES")  # each has a branch for float32
_FLOAT32 = {"float", "Float", "kFloat", "kFloat32"}
_FLOAT16 = {"Half", "kHalf", "kFloat16", "half", "__half", "half2", "__half2"}
_BFLOAT16 = {"BFloat16", "kBFloat16", "nv_bfloat16", "__nv_bfloat16"}


class Precision(Enum):
    UNSEEN = auto()  # it is not seen to read floating memory on a GPU
    FLOAT32 = auto()
    UP_TO_FLOAT16 = auto()  # a dispatch has float32 and float16
    ALL = auto()  # a dispatch has bfloat16 too
    OWN = auto()  # it sees to a short type by hand, and so may refuse float32


def of(entry: EntryPoint) -> Precision:
    reached = functions.reached([entry.function])
    own = [each for each in reached if not each.source.path.name.startswith(HELPER_PREFIX)]
    hosts = [each for each in own if each.is_host]
    if not any(map(_may_use_gpu, own)):
        return Precision.UNSEEN
    if any(map(_has_short_type_outside_dispatch, hosts)):
        return Precision.OWN
    words = {word for each in hosts for word in each.words}
    dispatches = [word for word in words if word.startswith(_DISPATCHES)]
    if not words.isdisjoint(_BFLOAT16):
        return Precision.ALL if dispatches else Precision.OWN
    if not words.isdisjoint(_FLOAT16) or any(word.endswith("_AND_HALF") for word in dispatches):
        return Precision.UP_TO_FLOAT16 if dispatches else Precision.OWN
    reads_floats = any(map(library.gives_memory, words)) and not words.isdisjoint(_FLOAT32)
    return Precision.FLOAT32 if dispatches or reads_floats else Precision.UNSEEN


def _may_use_gpu(function: Function) -> bool:
    """Its kernels may be in a library, to which it gives a stream."""
    is_cuda_file = function.source.path.suffix in (".cu", ".cuh")
    return is_cuda_file or any("cuda" in word.lower() for word in function.words)


def _has_short_type_outside_dispatch(function: Function) -> bool:
    code = function.source.code
    for word in function.words & (_FLOAT16 | _BFLOAT16):
        for offset in code.find(word, function.span):
            call, _ = nodes.argument_of(nodes.whole_name(code.at(offset)))
            if not (call and call.name.startswith(_DISPATCHES)):
                return True
    return False
