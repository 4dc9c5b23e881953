"""Where and when a GPU does the two steps of a replay, forward and backward.

Each schedule keeps the order of work on the stream that the operator is given, so none can disturb a sound
operator. Work that goes elsewhere loses its race every time.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from .modes import BeforeEachComputation

_CYCLES_OF_A_DELAY = 100_000_000
_MOST_DELAYS = 40
"""In one step: an operator may wait for the GPU in a loop."""
_STREAMS_TO_TRY = 8
_LARGEST_SMALL_BLOCK = 1 << 20
"""torch's allocator serves larger requests from another pool."""

Step = Callable[[], Any]


class Schedule:
    """As the operator was called."""

    def around(self) -> contextlib.AbstractContextManager[None]:
        """Holds for a whole replay."""
        return contextlib.nullcontext()

    def perform(self, step: Step, inputs: Iterable[Any]) -> Any:
        """What `step` returns, to be read on the current stream."""
        result = step()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return result


class OnASideStream(Schedule):
    def __init__(self, stream: Any) -> None:
        self.stream = stream

    @contextlib.contextmanager
    def around(self) -> Iterator[None]:
        with torch.cuda.stream(self.stream):
            yield
        torch.cuda.synchronize()


class LateInputs(OnASideStream):
    """The stream is busy, so a kernel on another one runs too early, and reads zeros."""

    def perform(self, step: Step, inputs: Iterable[Any]) -> Any:
        withheld = _Withheld(inputs)
        _clear_free_memory(self.stream)
        with BeforeEachComputation(_Delay(self.stream).renew):
            withheld.deliver()
            return super().perform(step, inputs)


class BusyDefaultStream(OnASideStream):
    """A kernel on the default stream runs too late: its results are read before it has written them."""

    def perform(self, step: Step, inputs: Iterable[Any]) -> Any:
        _clear_free_memory(self.stream)
        delay = _Delay(torch.cuda.default_stream())
        delay.renew()
        with BeforeEachComputation(delay.renew):
            return step()


class OnAnotherGpu(LateInputs):
    """The stream is the default one of a GPU that is not current.

    Where two GPUs reach each other's memory, a kernel on the wrong one shows only by running too early.
    """

    @contextlib.contextmanager
    def around(self) -> Iterator[None]:
        # The operator may set the device and leave it so.
        with torch.cuda.device(torch.cuda.current_device()):
            yield


class InAGraph(OnASideStream):
    """Captured while the inputs hold zeros, and replayed with their values."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self._graphs: list[Any] = []
        """They own the memory of the results."""

    def perform(self, step: Step, inputs: Iterable[Any]) -> Any:
        withheld = _Withheld(inputs)
        torch.cuda.synchronize()
        self._graphs.append(graph := torch.cuda.CUDAGraph())
        graph.capture_begin()
        try:
            result = step()
        except Exception:
            with contextlib.suppress(RuntimeError):  # the operator's own error says more
                graph.capture_end()
            raise
        graph.capture_end()
        torch.cuda.synchronize()  # what escaped the capture must not see the values
        withheld.deliver()
        graph.replay()
        torch.cuda.synchronize()
        return result


@functools.lru_cache
def racing_stream(device: int) -> Any:
    """A side stream that can race with the default one, or None. Some share its queue in the hardware."""
    default = torch.cuda.default_stream(device)
    sides = (torch.cuda.Stream(device) for _ in range(_STREAMS_TO_TRY))
    return next((side for side in sides if _overtakes(side, default) and _overtakes(default, side)), None)


def _overtakes(stream: Any, busy: Any) -> bool:
    for each, cycles in ((busy, _CYCLES_OF_A_DELAY), (busy, 1), (stream, 1)):
        _occupy(each, cycles)
    stream.synchronize()
    is_ahead = not busy.query()
    busy.synchronize()
    return is_ahead


def _occupy(stream: Any, cycles: int) -> None:
    with torch.cuda.stream(stream):
        torch.cuda._sleep(cycles)


class _Withheld:
    """Tensors on a GPU hold zeros, which are valid as indices too, until their values are delivered."""

    def __init__(self, tensors: Iterable[Any]) -> None:
        # Autograd does not notice a write to `data`.
        self._pairs = [(each.data, each.data.clone()) for each in tensors if each.is_cuda]
        for tensor, _ in self._pairs:
            tensor.zero_()

    def deliver(self) -> None:
        for tensor, values in self._pairs:
            tensor.copy_(values)


class _Delay:
    """Keeps a stream busy, even after the operator has waited for it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._starts: list[Any] = []

    def renew(self) -> None:
        """Afterwards a whole delay lies ahead."""
        if len(self._starts) < _MOST_DELAYS and (not self._starts or self._starts[-1].query()):
            self._starts.append(self._stream.record_event())
            _occupy(self._stream, _CYCLES_OF_A_DELAY)


def _clear_free_memory(stream: Any) -> None:
    """The allocator hands out the blocks of the last replay again, and they still hold the right answers."""
    free = sorted(
        (block["size"], segment["segment_type"])
        for segment in torch.cuda.memory_snapshot()
        if segment["stream"] == stream.cuda_stream and segment["device"] == stream.device.index
        for block in segment["blocks"]
        if block["state"] == "inactive"
    )
    # A request gets the smallest block that fits, so in this order each gets its own.
    taken = []
    for size, pool in free:
        first = min(size, _LARGEST_SMALL_BLOCK) if pool == "small" else size
        taken += [
            torch.zeros(part, dtype=torch.uint8, device=stream.device) for part in (first, size - first)
        ]
    torch.cuda.synchronize(stream.device)
