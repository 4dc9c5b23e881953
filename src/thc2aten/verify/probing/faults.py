"""What the fault that each probe finds is put down to."""

from typing import NamedTuple


class Fault(NamedTuple):
    cause: str
    rules: tuple[str, ...] = ()
    """Those that may have a fix for it."""

    @property
    def rule(self) -> str | None:
        """The one that the report names."""
        return next(iter(self.rules), None)


_BROKEN_TYPE = Fault(
    "The branch for one of the two types is broken. Look for a fixed type in a cast or atomic add."
)
_STRIDE_RULES = ("strided-tensor", "strided-gradient")

# By probe, in the order in which they run.
FAULTS = {
    "memory": Fault(
        "A buffer from empty() is read, or returned, before it is written. Allocate it with zeros()."
    ),
    "strides": Fault(
        "The kernel assumes contiguous memory. Call .contiguous() on that argument, or refuse it.",
        _STRIDE_RULES,
    ),
    "gradient-strides": Fault(
        "backward assumes that its gradient is contiguous. Call .contiguous() on it.", _STRIDE_RULES
    ),
    "gradient": Fault(
        "backward is not the derivative of forward. "
        "Check its formula, its use of each incoming gradient and its atomic adds."
    ),
    "stream": Fault(
        "A kernel is launched on the default stream. Give it at::cuda::getCurrentCUDAStream().",
        ("default-stream",),
    ),
    "graph": Fault(
        "Work on the default stream is left out of the graph. Give it at::cuda::getCurrentCUDAStream().",
        ("default-stream",),
    ),
    "second-gpu": Fault(
        "A kernel is launched on the current GPU, not on that of its tensors. Add a device guard.",
        ("device-guard",),
    ),
    "double": _BROKEN_TYPE,
    "half": _BROKEN_TYPE,
    "autocast": Fault(
        "The kernel mistakes the types that autocast gives it. Cast its inputs to float32.",
        ("autocast-function",),
    ),
    "device": Fault("The CPU and CUDA branches compute different things, or one of them does nothing."),
}
