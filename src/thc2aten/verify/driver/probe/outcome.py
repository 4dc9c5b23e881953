"""What a probe concludes, and how far apart two sets of results are."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

from .call import Variant

_BY_WEIGHT = ("skipped", "refused", "passed", "inconclusive")


@dataclass(frozen=True)
class ProbeOutcome:
    result: str
    detail: str = ""
    difference: float | None = None
    label: str = ""
    """Which of the results differs."""
    variant: Variant | None = None
    evidence: dict[str, Any] = field(default_factory=dict)


def gravest(outcomes: Iterable[ProbeOutcome], otherwise: str) -> ProbeOutcome:
    """It asks for none after a fault, which may have harmed the process."""
    known = []
    for outcome in outcomes:
        if outcome.result == "fault":
            return outcome
        known.append(outcome)
    return max(known, key=_weight, default=ProbeOutcome("skipped", otherwise))


def _weight(outcome: ProbeOutcome) -> tuple[int, float]:
    return _BY_WEIGHT.index(outcome.result), outcome.difference or 0


def excused(outcome: ProbeOutcome, reason: str) -> ProbeOutcome:
    if outcome.result != "fault":
        return outcome
    return ProbeOutcome("inconclusive", f"{outcome.detail}, but {reason}", outcome.difference)


def differences(expected: dict[str, Any], actual: dict[str, Any]) -> dict[str, float]:
    return {label: difference(expected[label], actual[label]) for label in expected if label in actual}


def difference(expected: Any, actual: Any) -> float:
    """The largest difference over the largest value. It is 1 where shapes, integers or NaNs differ."""
    if expected.shape != actual.shape:
        return 1.0
    if not expected.is_floating_point():
        return float((expected != actual).any())
    expected, actual = expected.double(), actual.double()
    finite = expected.isfinite()
    if (finite != actual.isfinite()).any():
        return 1.0
    both = torch.stack([expected[finite], actual[finite]])
    scale = both.abs().max().item() if both.numel() else 0
    return float((both[0] / scale - both[1] / scale).abs().max()) if scale else 0.0


def share_that_differs(expected: Any, actual: Any) -> float:
    """Among the values that are not 0. A tie or a rounded coordinate moves only a few."""
    if expected.shape != actual.shape or not expected.is_floating_point():
        return 0.0
    expected, actual = expected.double(), actual.double()
    apart = ~torch.isclose(actual, expected, rtol=0.1, atol=0, equal_nan=True)
    return int(apart.sum()) / max(int(((expected != 0) | (actual != 0)).sum()), 1)


def peak(*results: Any) -> float:
    """The largest magnitude. It is infinite where there is a NaN."""
    sizes = (each.double().abs().nan_to_num(math.inf).max() for each in results if each.numel())
    return float(max(sizes, default=0))


def rounding(*results: Any) -> float:
    """What another order of additions may change, in the least exact of these tensors' types."""
    return max(
        (math.sqrt(torch.finfo(each.dtype).eps) for each in results if each.is_floating_point()), default=0
    )


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().partition("\n")[0][:200]
