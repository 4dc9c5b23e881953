"""The gradient against finite differences, along a few random directions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import torch

from .call import Variant, gradient_label, noise
from .compare import MARGIN, RANDOM, Subject
from .outcome import ProbeOutcome, gravest, peak

_DIRECTIONS = 4
_STEPS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
"""Relative to the input's values. Large ones cross kinks, and small ones drown in rounding."""
_AGREEMENT = 0.02
_LEAST_FAULT = 0.1


@dataclass(frozen=True)
class _Slopes:
    """One slope for each direction, to either side of the point."""

    ahead: Any
    behind: Any

    @property
    def central(self) -> Any:
        return (self.ahead + self.behind) / 2


def gradient(subject: Subject) -> ProbeOutcome:
    if subject.no_backward:
        return ProbeOutcome("refused", subject.no_backward)
    if not subject.call.weighted:
        return ProbeOutcome("skipped", "it has no gradient")
    if subject.is_random:
        return RANDOM
    variant, results = _most_exact(subject)
    heeded = _heeded(subject)
    given = [
        at
        for at in subject.call.differentiable
        if gradient_label(at) in results and subject.call.inputs[at].numel()
    ]
    outcomes = [_check(subject, variant, results, heeded, at) for at in given]
    return gravest(outcomes, "backward returns no gradient")


def _heeded(subject: Subject) -> list[str]:
    """The outputs whose gradients backward uses. It may ignore those of by-products, such as statistics."""
    outputs = subject.call.weighted
    heeded = [
        label
        for label in outputs
        if len(outputs) == 1
        or subject.compare(subject.plain, replace(subject.plain, unused=label)).result != "passed"
    ]
    return heeded or outputs


def _most_exact(subject: Subject) -> tuple[Variant, dict[str, Any]]:
    """Double, where the operator takes it. A fault in that branch alone is for another probe to name."""
    for dtype in (torch.double, torch.float):
        variant = replace(subject.plain, convert=_to(dtype))
        outcome = subject.compare(subject.plain, variant, same_arithmetic=False)
        if outcome.result in ("passed", "inconclusive") and (outcome.difference or 0) < _LEAST_FAULT:
            return variant, subject.call.run(variant)
    return subject.plain, subject.results


def _to(dtype: Any) -> Any:
    return lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor


def _check(
    subject: Subject, variant: Variant, results: dict[str, Any], heeded: list[str], at: int
) -> ProbeOutcome:
    label, point = gradient_label(at), variant.convert(subject.call.inputs[at])
    finite = point[point.isfinite()].double()
    size = float(finite.square().mean().sqrt()) or 1.0
    directions = [size * noise(point, seed=1000 + index) for index in range(_DIRECTIONS)]
    claimed = torch.stack([(results[label].double() * each.cpu()).sum() for each in directions])
    outputs = {name: results[name] for name in heeded}
    measured: list[_Slopes] = []
    for step in _STEPS:
        try:
            ahead = [_rise(subject, variant, outputs, {at: point + step * each}) for each in directions]
            behind = [_rise(subject, variant, outputs, {at: point - step * each}) for each in directions]
        except Exception:
            return ProbeOutcome("inconclusive", f"it refuses nearby values of argument {at}")
        measured.append(_Slopes(torch.stack(ahead) / step, -torch.stack(behind) / step))
        if _distance(claimed, measured[-1].central) <= _AGREEMENT**2:
            break
    if (error := min(_distance(claimed, each.central) for each in measured)) <= _AGREEMENT:
        return ProbeOutcome("passed", difference=error)
    doubt, slopes = min(map(_uncertainty, measured, measured[1:]), key=lambda pair: pair[0])
    error = _distance(claimed, slopes)
    detail = f"{label} differs from a finite difference"
    excuse = _excuse(results, label, slopes, error, doubt)
    # By its own size: a gradient that is far too small is wrong, however much it varies.
    if not excuse and subject.jitter.get(label, 0) * peak(claimed) * MARGIN > peak(claimed - slopes):
        excuse = "it also changes from run to run"
    if not excuse and _distance(measured[0].central, slopes) > _LEAST_FAULT:
        excuse = "the operator is rough, so its gradient may be smoothed on purpose"
    if excuse:
        return ProbeOutcome("inconclusive", f"{detail}, but {excuse}", error)
    evidence = {"actual": results, "directions": directions, "slopes": slopes, "slopes_by_gradient": claimed}
    return ProbeOutcome("fault", detail, error, label, variant, evidence)


def _rise(subject: Subject, variant: Variant, outputs: dict[str, Any], values: dict[int, Any]) -> Any:
    """How much the weighted sum of the outputs grows."""
    call = subject.call
    moved = call.run(replace(variant, values=values, backward=False))
    rises = (
        torch.where(moved[label] == output, 0, moved[label].double() - output.double())
        * call.weights(label, output)
        for label, output in outputs.items()
    )
    return sum(rise.sum() for rise in rises)


def _uncertainty(coarse: _Slopes, fine: _Slopes) -> tuple[float, Any]:
    """A slope is sure if it is the same to both sides, and for two sizes of step."""
    if not fine.central.any():
        return 1.0, fine.central  # a flat function, or a step that was rounded away
    return _distance(coarse.central, fine.central) + _distance(fine.ahead, fine.behind), fine.central


def _excuse(results: dict[str, Any], label: str, slopes: Any, error: float, doubt: float) -> str | None:
    gradients = [each for name, each in results.items() if "gradient" in name]
    if not slopes.any():
        return "the operator is flat here, so its gradient may be a surrogate"
    if doubt > _LEAST_FAULT / 2:
        return "the operator is not smooth enough here to tell"
    if not results[label].any() and any(each.any() for each in gradients):
        return "it is all zeros, which may be by design"
    return "only by a little" if error < _LEAST_FAULT else None


def _distance(first: Any, second: Any) -> float:
    if not (first.isfinite().all() and second.isfinite().all()):
        return 1.0
    scale = max(float(first.abs().max()), float(second.abs().max()))
    return float((first - second).abs().max()) / scale if scale else 0.0
