"""One kept call of an operator, and the ways in which a replay can differ from it."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_unflatten

from ..watch import save

_GPU_CYCLES_OF_DELAY = 200_000_000
_ALLOCATORS = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}


def unchanged(tensor: Any) -> Any:
    return tensor


def fresh_copy(tensor: Any) -> Any:
    return tensor.clone()


@dataclass(frozen=True)
class Variant:
    description: str = "as it was called"
    convert: Callable[[Any], Any] = unchanged
    """Gives every input its type and device."""
    values: dict[int, Any] = field(default_factory=dict)
    """Other values for the inputs at these positions."""
    layouts: dict[int, Callable[[Any], Any]] = field(default_factory=dict)
    """How the inputs at these positions are copied into the memory that the operator sees."""
    gradient_layout: Callable[[Any], Any] = fresh_copy
    unused: str = ""
    """The output whose incoming gradient is 0."""
    fill: float = 0
    """What newly allocated memory holds."""
    backward: bool = True
    side_stream: Any = None
    """The inputs, and then the incoming gradients, arrive late on it."""


class _FillFreshMemory(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, fill: float) -> None:
        super().__init__()
        self._fill = fill

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes seconds

    def __torch_dispatch__(self, operator: Any, _: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name = operator.overloadpacket.__name__
        fresh = name in _ALLOCATORS or (name in ("resize_", "resize_as_") and not arguments[0].numel())
        result = operator(*arguments, **(keywords or {}))
        if fresh and result.layout == torch.strided:
            # 1 for integers, since they may be indices.
            result.fill_(self._fill if result.is_floating_point() else int(self._fill != 0))
        return result


class RecordedCall:
    def __init__(self, path: str) -> None:
        operator, *arguments = torch.load(path, weights_only=False)
        self.is_function = isinstance(operator, type)
        self._operator = operator.apply if self.is_function else operator
        self._leaves, self._shape = tree_flatten(tuple(arguments))
        self.inputs = {at: leaf.detach() for at, leaf in enumerate(self._leaves) if _is_dense(leaf)}
        self.floats = {at: tensor for at, tensor in self.inputs.items() if tensor.is_floating_point()}
        self.parameters = {at for at in self.inputs if isinstance(self._leaves[at], torch.nn.Parameter)}
        # A gradient that the caller did not ask for may be a placeholder.
        asked = [at for at in self.floats if self._leaves[at].requires_grad]
        # Outside a Function, autograd knows nothing of what a kernel does, unless the caller relied on it.
        self.differentiable = asked or (list(self.floats) if self.is_function else [])
        self.written: set[int] = set()
        """The inputs that the operator was seen to write to."""
        self.returned: set[int] = set()
        self.weighted: list[str] = []
        """The outputs that a gradient flows back from."""

    def run(self, variant: Variant) -> dict[str, Any]:
        stream = torch.cuda.stream(variant.side_stream) if variant.side_stream else contextlib.nullcontext()
        with stream, _FillFreshMemory(variant.fill):
            sources, given = self._inputs(variant)
            given = _arriving(given, variant)
            arguments, keywords = self._arguments(given)
            returned = tree_flatten(self._operator(*arguments, **keywords))[0]
            _wait()
            outputs = {
                f"output {at}": _as_tensor(each) for at, each in enumerate(returned) if _is_result(each)
            }
            results = {label: _kept(output) for label, output in outputs.items()}
            for at, tensor in given.items():
                if any(tensor is each for each in returned):
                    self.returned.add(at)
                if at in self.written or not _is_same(tensor, sources[at]):
                    self.written.add(at)
                    if at not in self.returned:  # else callers take the output, which may be a copy
                        results[f"argument {at} after the call"] = _kept(tensor)
            if variant.backward:
                results.update(self._gradients(variant, outputs, sources))
        return results

    def save(self, variant: Variant, path: str, **results: Any) -> None:
        """Write what the operator was given, strides included, beside what came of it."""
        given = {at: tensor.detach() for at, tensor in self._inputs(variant)[1].items()}
        arguments, keywords = self._arguments(given)
        outputs = (results["actual"][label] for label in self.weighted if label in results["actual"])
        gradients = [variant.gradient_layout(weights(output)) for output in outputs]
        save({"args": arguments, "kwargs": keywords, "grad_outputs": gradients, **results}, path)

    def _inputs(self, variant: Variant) -> tuple[dict[int, Any], dict[int, Any]]:
        sources = {
            at: variant.convert(variant.values.get(at, each)).detach() for at, each in self.inputs.items()
        }
        for at in self.differentiable:
            sources[at].requires_grad_()
        # The operator gets copies, which it may write to.
        return sources, {at: variant.layouts.get(at, fresh_copy)(each) for at, each in sources.items()}

    def _arguments(self, given: dict[int, Any]) -> Any:
        leaves = [given[at] if at in given else _own(leaf) for at, leaf in enumerate(self._leaves)]
        return tree_unflatten(leaves, self._shape)

    def _gradients(
        self, variant: Variant, outputs: dict[str, Any], sources: dict[int, Any]
    ) -> dict[str, Any]:
        self.weighted = [label for label, output in outputs.items() if output.requires_grad]
        if not self.weighted or not self.differentiable:
            return {}
        incoming = {}
        for label in self.weighted:
            gradient = weights(outputs[label])
            if label == variant.unused:
                gradient = torch.zeros_like(gradient)
            incoming[label] = variant.gradient_layout(gradient)
        found = torch.autograd.grad(
            [outputs[label] for label in self.weighted],
            [sources[at] for at in self.differentiable],
            list(_arriving(incoming, variant).values()),
            allow_unused=True,
        )
        _wait()
        pairs = zip(self.differentiable, found)  # noqa: B905 (this may be Python 3.8)
        return {gradient_label(at): _kept(each) for at, each in pairs if each is not None}


def gradient_label(position: int) -> str:
    return f"the gradient of argument {position}"


def noise(like: Any, seed: int) -> Any:
    """Random numbers in the shape of `like`, which do not depend on its type or device."""
    generator = torch.Generator().manual_seed(seed)
    values = torch.randn(like.shape, generator=generator, dtype=torch.float, device="cpu")
    return values.bfloat16().to(like.device, like.dtype)


def weights(output: Any) -> Any:
    """The gradient that flows into `output`. A scalar's is far from 0."""
    values = noise(output, seed=output.numel())
    return values if output.numel() > 1 else torch.ones_like(values)


def _arriving(tensors: dict[Any, Any], variant: Variant) -> dict[Any, Any]:
    """On a side stream they hold zeros at first, which is what a kernel on another stream reads."""
    if not variant.side_stream:
        return tensors
    late = {key: torch.zeros_like(tensor) for key, tensor in tensors.items()}
    _wait()
    torch.cuda._sleep(_GPU_CYCLES_OF_DELAY)
    return {key: late[key].copy_(tensor) for key, tensor in tensors.items()}


def _wait() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def _is_dense(leaf: Any) -> bool:
    return bool(torch.is_tensor(leaf) and leaf.layout == torch.strided and not leaf.is_complex())


def _is_result(leaf: Any) -> bool:
    return _is_dense(leaf) or isinstance(leaf, float)


def _as_tensor(result: Any) -> Any:
    return result if torch.is_tensor(result) else torch.tensor(result)


def _kept(tensor: Any) -> Any:
    return tensor.detach().to("cpu", copy=True)


def _is_same(tensor: Any, source: Any) -> bool:
    return tensor.shape == source.shape and bool(torch.isclose(tensor, source, 0, 0, equal_nan=True).all())


def _own(leaf: Any) -> Any:
    """An argument may hold state, which one replay must not pass to the next."""
    try:
        return copy.deepcopy(leaf)
    except Exception:
        return leaf
