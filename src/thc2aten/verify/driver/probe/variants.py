"""The probes that change something which must not matter."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from typing import Any

import torch

from .call import Variant
from .compare import Subject
from .outcome import ProbeOutcome, gravest


def strides(subject: Subject) -> ProbeOutcome:
    """One input at a time, so that a check on one does not hide the lack of another."""
    call, outcomes = subject.call, []
    # A buffer that the operator merely fills is its caller's own, and fresh.
    for at in sorted(call.inputs.keys() - (call.written - call.returned)):
        for name, layout in (("transposed", _transposed), ("a strided slice", _with_gaps)):
            # channels_last reorders a module's parameters, but nothing slices them.
            if layout(call.inputs[at]).is_contiguous() or (layout is _with_gaps and at in call.parameters):
                continue
            variant = subject.variant(f"when argument {at} is {name}", layouts={at: layout})
            outcome = subject.compare(subject.plain, variant)
            if any("contiguous" in used for used in subject.callers_names):
                outcome = _excused(outcome, "its caller sees to contiguity")
            outcomes.append(outcome)
            if outcome.result == "fault":
                return outcome
    return gravest(outcomes, "no input has other strides")


def gradient_strides(subject: Subject) -> ProbeOutcome:
    if subject.no_backward or not subject.call.weighted:
        return ProbeOutcome("skipped", "it has no gradient")
    ones = replace(subject.plain, gradient_layout=torch.ones_like)
    expanded = subject.variant(
        "when the incoming gradient is expanded, as by sum()", gradient_layout=_expanded
    )
    transposed = subject.variant("when the incoming gradient is transposed", gradient_layout=_transposed)
    outcome = subject.compare(ones, expanded)
    return (
        outcome
        if outcome.result == "fault"
        else gravest([outcome, subject.compare(subject.plain, transposed)], "")
    )


def memory(subject: Subject) -> ProbeOutcome:
    outcome = _compare_unseen(subject, subject.variant("when fresh memory holds NaN", fill=math.nan))
    if outcome.result == "fault" and not outcome.evidence["actual"][outcome.label].isnan().any():
        return _excused(outcome, "that may be unused room")
    return outcome


def double(subject: Subject) -> ProbeOutcome:
    return _against_float(subject, torch.double, "in double", exact_in=torch.float)


def half(subject: Subject) -> ProbeOutcome:
    return _against_float(subject, torch.half, "in half", exact_in=torch.half)


def device(subject: Subject) -> ProbeOutcome:
    if not torch.cuda.is_available():
        return ProbeOutcome("skipped", "there is no GPU")
    other = "cpu" if _on_gpu(subject) else "cuda"
    variant = subject.variant(f"on {other.upper()}", convert=lambda tensor: tensor.to(other))
    outcome = subject.compare(subject.plain, variant, same_arithmetic=False)
    if "is_cuda" in subject.callers_names:
        return _excused(outcome, "its caller treats the devices differently")
    return outcome


def stream(subject: Subject) -> ProbeOutcome:
    """The inputs arrive late on a side stream, so a kernel on another stream reads them too early."""
    if not _on_gpu(subject):
        return ProbeOutcome("skipped", "it ran on the CPU")
    late = subject.variant("on a side stream", side_stream=torch.cuda.Stream())
    # The first run on a stream allocates and loads kernels, which may wait for every stream.
    with contextlib.suppress(Exception):
        subject.call.run(late)
    return _compare_unseen(subject, late)


def _excused(outcome: ProbeOutcome, reason: str) -> ProbeOutcome:
    if outcome.result != "fault":
        return outcome
    return ProbeOutcome("inconclusive", f"{outcome.detail}, but {reason}", outcome.difference)


def _compare_unseen(subject: Subject, variant: Variant) -> ProbeOutcome:
    """The arguments are the same, so an exception is no refusal."""
    outcome = subject.compare(subject.plain, variant)
    if outcome.result == "refused":
        return ProbeOutcome("inconclusive", f"it fails {variant.description}: {outcome.detail}")
    return outcome


def _against_float(subject: Subject, other: Any, description: str, exact_in: Any) -> ProbeOutcome:
    """Both get values that both can hold."""
    if not subject.call.floats:
        return ProbeOutcome("skipped", "no input is floating")

    def converted(dtype: Any) -> Any:
        return lambda tensor: tensor.to(exact_in).to(dtype) if tensor.is_floating_point() else tensor

    reference = replace(subject.plain, convert=converted(torch.float))
    variant = subject.variant(f"{description} against float", convert=converted(other))
    return subject.compare(reference, variant, same_arithmetic=False)


def _on_gpu(subject: Subject) -> bool:
    return any(tensor.is_cuda for tensor in subject.call.inputs.values())


def _transposed(tensor: Any) -> Any:
    backwards = list(reversed(range(tensor.dim())))
    return tensor.new_zeros(tensor.shape[::-1]).permute(backwards).detach().copy_(tensor)


def _with_gaps(tensor: Any) -> Any:
    return tensor.new_zeros((*tensor.shape, 2))[..., 0].detach().copy_(tensor)


def _expanded(gradient: Any) -> Any:
    """Ones with stride 0. Zeros follow in memory, so a kernel that ignores strides stays in bounds."""
    memory = gradient.new_zeros(gradient.numel() + 1)
    memory[0] = 1
    return memory[0].expand(gradient.shape)
