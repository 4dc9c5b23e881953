"""The probes that change something which must not matter."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from .call import Variant
from .compare import Subject
from .outcome import ProbeOutcome, excused, gravest


def strides(subject: Subject) -> ProbeOutcome:
    outcomes = (subject.compare(subject.plain, variant) for variant in _other_layouts(subject))
    outcome = gravest(outcomes, "no input has other strides")
    if any("contiguous" in used for used in subject.callers_names):
        return excused(outcome, "its caller sees to contiguity")
    return outcome


def _other_layouts(subject: Subject) -> Iterator[Variant]:
    """One input at a time, so that a check on one does not hide the lack of another. Then a whole model's."""
    call = subject.call
    # A buffer that the operator merely fills is its caller's own, and fresh.
    read = sorted(call.inputs.keys() - (call.written - call.returned))
    layouts = {"transposed": _transposed, "a strided slice": _with_gaps, "channels_last": _channels_last}
    for at in read:
        for name, layout in layouts.items():
            # channels_last reorders a module's parameters, but nothing slices them.
            if layout(call.inputs[at]).is_contiguous() or (layout is _with_gaps and at in call.parameters):
                continue
            yield subject.variant(f"when argument {at} is {name}", layouts={at: layout})
    images = [at for at in read if not _channels_last(call.inputs[at]).is_contiguous()]
    if len(images) > 1:
        yield subject.variant(
            "when all inputs are channels_last", layouts=dict.fromkeys(images, _channels_last)
        )


def gradient_strides(subject: Subject) -> ProbeOutcome:
    if subject.no_backward or not subject.call.weighted:
        return ProbeOutcome("skipped", "it has no gradient")
    ones = replace(subject.plain, gradient_layout=torch.ones_like)
    cases = [(ones, "expanded, as by sum()", _expanded), (subject.plain, "transposed", _transposed)]
    if any(subject.results[label].dim() == 4 for label in subject.call.weighted):
        cases.append((subject.plain, "channels_last", _channels_last))
    outcomes = (
        subject.compare(
            reference, subject.variant(f"when the incoming gradient is {name}", gradient_layout=layout)
        )
        for reference, name, layout in cases
    )
    return gravest(outcomes, "")


def memory(subject: Subject) -> ProbeOutcome:
    outcome = subject.compare_unseen(subject.variant("when fresh memory holds NaN", fill=math.nan))
    if outcome.result == "fault" and not outcome.evidence["actual"][outcome.label].isnan().any():
        return excused(outcome, "that may be unused room")
    return outcome


def double(subject: Subject) -> ProbeOutcome:
    return _against_float(subject, torch.double, "in double", exact_in=torch.float)


def half(subject: Subject) -> ProbeOutcome:
    return _against_float(subject, torch.half, "in half", exact_in=torch.half)


def device(subject: Subject) -> ProbeOutcome:
    if not torch.cuda.is_available():
        return ProbeOutcome("skipped", "there is no GPU")
    other = "cpu" if subject.call.gpus else "cuda"
    variant = subject.variant(f"on {other.upper()}", convert=lambda tensor: tensor.to(other))
    outcome = subject.compare(subject.plain, variant, same_arithmetic=False)
    if "is_cuda" in subject.callers_names:
        return excused(outcome, "its caller treats the devices differently")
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


def _transposed(tensor: Any) -> Any:
    backwards = list(reversed(range(tensor.dim())))
    return tensor.new_zeros(tensor.shape[::-1]).permute(backwards).detach().copy_(tensor)


def _channels_last(tensor: Any) -> Any:
    return tensor.clone(memory_format=torch.channels_last if tensor.dim() == 4 else torch.contiguous_format)


def _with_gaps(tensor: Any) -> Any:
    return tensor.new_zeros((*tensor.shape, 2))[..., 0].detach().copy_(tensor)


def _expanded(gradient: Any) -> Any:
    """Ones with stride 0. Zeros follow in memory, so a kernel that ignores strides stays in bounds."""
    memory = gradient.new_zeros(gradient.numel() + 1)
    memory[0] = 1
    return memory[0].expand(gradient.shape)
