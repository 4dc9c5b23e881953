"""Judges a variant of a call against the one that it must agree with."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from .call import RecordedCall, Variant, noise
from .outcome import ProbeOutcome, difference, differences, first_line, peak, rounding, share_that_differs

_LEAST_FAULT = 0.01
MARGIN = 10
"""How many times larger than its innocent explanation a difference must be."""
RANDOM = ProbeOutcome("inconclusive", "its results change from run to run")


class Subject:
    """A call, with what repeating it unchanged has shown."""

    def __init__(self, call: RecordedCall, callers_names: list[str]) -> None:
        self.call = call
        self.callers_names = callers_names
        """The attributes and functions that the calling code uses."""
        self.plain = Variant()
        self.no_backward = ""
        try:
            call.run(self.plain)
        except Exception as error:
            self.no_backward = first_line(error)
            self.plain = Variant(backward=False)
            call.differentiable = []
        self.results = call.run(self.plain)
        self.jitter = self.spread(self.results, [self.plain] * 2)
        self.is_random = any(self.jitter[label] > _LEAST_FAULT for label in call.weighted)

    def variant(self, description: str, **changes: Any) -> Variant:
        return replace(self.plain, description=description, **changes)

    def spread(self, expected: dict[str, Any], variants: list[Variant]) -> dict[str, float]:
        runs = [differences(expected, self.call.run(variant)) for variant in variants]
        return {label: max(run.get(label, 0) for run in runs) for label in expected}

    def compare(self, reference: Variant, variant: Variant, same_arithmetic: bool = True) -> ProbeOutcome:
        try:
            expected = self.results if reference is self.plain else self.call.run(reference)
            actual = self.call.run(variant)
        except Exception as error:
            return ProbeOutcome("refused", first_line(error))
        found = differences(expected, actual)
        allowed = {label: rounding(expected[label], actual[label]) for label in found}
        apart = {label: size for label, size in found.items() if size > allowed[label]}
        if not apart:
            return ProbeOutcome("passed", difference=max(found.values(), default=0))
        if all(self.jitter.get(label, 0) > _LEAST_FAULT for label in apart):
            return RANDOM
        doubts = self._doubts(reference, variant, expected, actual)
        if not same_arithmetic:
            doubts.update(self._arithmetic_doubts(reference, expected, actual))
        label = next((label for label in apart if label not in doubts), next(iter(apart)))
        detail = f"{label} changes {variant.description}"
        if label in doubts:
            return ProbeOutcome("inconclusive", f"{detail}, but {doubts[label]}", apart[label])
        return ProbeOutcome(
            "fault", detail, apart[label], label, variant, {"expected": expected, "actual": actual}
        )

    def compare_unseen(self, variant: Variant) -> ProbeOutcome:
        """The arguments are the same, so an exception is no refusal."""
        outcome = self.compare(self.plain, variant)
        if outcome.result == "refused":
            return ProbeOutcome("inconclusive", f"it fails {variant.description}: {outcome.detail}")
        return outcome

    def _doubts(
        self, reference: Variant, variant: Variant, expected: dict[str, Any], actual: dict[str, Any]
    ) -> dict[str, str]:
        """Innocent explanations, by label. Both are run again, since a race between ties may be rare."""
        unsteady = self.spread(expected, [reference] * 3)
        again = differences(expected, self.call.run(variant))
        doubts = {}
        for label, size in differences(expected, actual).items():
            least = max(_LEAST_FAULT, MARGIN * rounding(expected[label], actual[label]))
            if size < MARGIN * max(unsteady[label], self.jitter.get(label, 0)):
                doubts[label] = "it also changes from run to run"
            elif size < least:
                doubts[label] = "only by a little"
            elif peak(expected[label], actual[label]) < least * peak(
                self.results.get(label, expected[label])
            ):
                # As is the gradient of a normalised output's sum.
                doubts[label] = "it is next to nothing either way"
            elif again.get(label, 0) < least:
                doubts[label] = "not every time"
        return doubts

    def _arithmetic_doubts(
        self, reference: Variant, expected: dict[str, Any], actual: dict[str, Any]
    ) -> dict[str, str]:
        """Another type or device rounds otherwise, and may break ties otherwise."""
        types = [each.dtype for each in (*expected.values(), *actual.values()) if each.is_floating_point()]
        step = 4 * max(torch.finfo(each).eps for each in (torch.float, *types))
        nudged = [
            replace(
                reference,
                values={at: _nudged(each, step, 10 * at + seed) for at, each in self.call.floats.items()},
            )
            for seed in range(3)
        ]
        try:
            sensitivity = self.spread(expected, nudged)
        except Exception:
            sensitivity = dict.fromkeys(expected, 1.0)
        doubts = {}
        for label, size in differences(expected, actual).items():
            if size < MARGIN * sensitivity[label]:
                doubts[label] = "so it does when the inputs are rounded otherwise"
            elif share_that_differs(expected[label], actual[label]) < 0.25:
                doubts[label] = "only in indices, in length or in a few values, as ties would"
            elif _only_reordered(expected[label], actual[label]):
                doubts[label] = "only in order"
            elif actual[label].dtype == torch.half and _exceeds_half(expected[label], actual[label]):
                doubts[label] = "its values may be beyond half's range"
        return doubts


def _nudged(tensor: Any, step: float, seed: int) -> Any:
    """Values as close as rounding leaves them. Whole numbers only grow, since they may be indices."""
    shift = step * noise(tensor, seed)
    whole = tensor + shift.abs() * tensor.abs().clamp(min=step)
    return torch.where(tensor == tensor.round(), whole, tensor * (1 + shift))


def _only_reordered(expected: Any, actual: Any) -> bool:
    """Results that threads append come in no fixed order."""
    first, second = (each.double().flatten().sort().values for each in (expected, actual))
    return difference(first, second) <= min(_LEAST_FAULT, rounding(expected, actual))


def _exceeds_half(expected: Any, actual: Any) -> bool:
    """It overflows, underflows, or is a sum that has grown too large for its terms to count."""
    largest, reached = float(expected.abs().max()), float(actual.abs().max())
    stalled = 0 < reached < largest and bool((actual.abs().frexp().mantissa == 0.5).any())
    return not actual.isfinite().all() or max(largest, reached) < 1e-3 or stalled
