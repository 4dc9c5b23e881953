"""One kept call of an operator, and the ways in which a replay can differ from it."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from ..watch import save
from .modes import FillFreshMemory
from .schedule import Schedule

_SCALAR_WEIGHTS = (0.5, -1.5, 2.0, -0.75, 3.0, -0.375, 0.25, -2.5)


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
    around_forward: Callable[[], Any] = contextlib.nullcontext
    schedule: Schedule = field(default_factory=Schedule)


class RecordedCall:
    def __init__(self, path: str) -> None:
        operator, *arguments = torch.load(path, weights_only=False)
        self.is_function = isinstance(operator, type)
        self._operator = operator.apply if self.is_function else operator
        self._leaves, self._shape = tree_flatten(tuple(arguments))
        self.inputs = {at: leaf.detach() for at, leaf in enumerate(self._leaves) if _is_dense(leaf)}
        self.floats = {at: tensor for at, tensor in self.inputs.items() if tensor.is_floating_point()}
        self.parameters = {at for at in self.inputs if isinstance(self._leaves[at], torch.nn.Parameter)}
        self.gpus = {tensor.device for tensor in self.inputs.values() if tensor.is_cuda}
        self.asked = [at for at in self.floats if self._leaves[at].requires_grad]
        """A gradient that the caller did not ask for may be a placeholder."""
        # Outside a Function, autograd knows nothing of what a kernel does, unless the caller relied on it.
        self.differentiable = self.asked or (list(self.floats) if self.is_function else [])
        self.written: set[int] = set()
        """The inputs that the operator was seen to write to."""
        self.returned: set[int] = set()
        self.weighted: list[str] = []
        """The outputs that a gradient flows back from."""

    def run(self, variant: Variant) -> dict[str, Any]:
        with variant.schedule.around(), FillFreshMemory(variant.fill):
            sources, given = self._inputs(variant)
            forward = functools.partial(self._forward, variant, *self._arguments(given))
            returned = variant.schedule.perform(forward, given.values())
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
        actual = results["actual"]
        gradients = [
            variant.gradient_layout(self.weights(label, actual[label]))
            for label in self.weighted
            if label in actual
        ]
        save({"args": arguments, "kwargs": keywords, "grad_outputs": gradients, **results}, path)

    def weights(self, label: str, output: Any) -> Any:
        """The gradient that flows into an output.

        No two outputs get the same, or backward could mix them up. A scalar's is far from 0, and from the 1
        that backward would get away with ignoring.
        """
        index = self.weighted.index(label)
        if output.numel() == 1:
            return torch.full_like(output, _SCALAR_WEIGHTS[index % len(_SCALAR_WEIGHTS)])
        return noise(output, seed=output.numel() + index)

    def _forward(self, variant: Variant, arguments: Any, keywords: Any) -> Any:
        with variant.around_forward():
            return tree_flatten(self._operator(*arguments, **keywords))[0]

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
        incoming = []
        for label in self.weighted:
            gradient = self.weights(label, outputs[label])
            if label == variant.unused:
                gradient = torch.zeros_like(gradient)
            incoming.append(variant.gradient_layout(gradient))
        backward = functools.partial(
            torch.autograd.grad,
            [outputs[label] for label in self.weighted],
            [sources[at] for at in self.differentiable],
            incoming,
            retain_graph=True,  # a CUDA graph reads what forward saved only when it is replayed
            allow_unused=True,
        )
        found = variant.schedule.perform(backward, incoming)
        pairs = zip(self.differentiable, found)  # noqa: B905 (this may be Python 3.8)
        return {gradient_label(at): _kept(each) for at, each in pairs if each is not None}


def gradient_label(position: int) -> str:
    return f"the gradient of argument {position}"


def noise(like: Any, seed: int) -> Any:
    """Random numbers in the shape of `like`, which do not depend on its type or device."""
    generator = torch.Generator().manual_seed(seed)
    values = torch.randn(like.shape, generator=generator, dtype=torch.float, device="cpu")
    return values.bfloat16().to(like.device, like.dtype)


def _is_dense(leaf: Any) -> bool:
    return bool(torch.is_tensor(leaf) and leaf.layout == torch.strided and not leaf.is_complex())


def _is_result(leaf: Any) -> bool:
    return _is_dense(leaf) or isinstance(leaf, (int, float))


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
