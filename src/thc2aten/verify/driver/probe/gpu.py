"""The probes that call an operator as today's training code does on a GPU."""

from __future__ import annotations

import contextlib
from dataclasses import replace

import torch

from .call import Variant
from .compare import Subject
from .outcome import ProbeOutcome, excused, gravest, rounding
from .schedule import BusyDefaultStream, InAGraph, LateInputs, OnAnotherGpu, OnASideStream, racing_stream

_ON_THE_CPU = ProbeOutcome("skipped", "it ran on the CPU")


def stream(subject: Subject) -> ProbeOutcome:
    if not subject.call.gpus:
        return _ON_THE_CPU
    side = racing_stream(torch.cuda.current_device())
    if side is None:
        return ProbeOutcome("inconclusive", "this GPU runs its streams one after the other")
    early = subject.variant("on a side stream", schedule=LateInputs(side))
    late = subject.variant("on a side stream while the default one is busy", schedule=BusyDefaultStream(side))
    _warm_up(subject, early)
    return gravest(map(subject.compare_unseen, (early, late)), "")


def graph(subject: Subject) -> ProbeOutcome:
    if not subject.call.gpus:
        return _ON_THE_CPU
    side = torch.cuda.Stream()
    _warm_up(subject, replace(subject.plain, schedule=OnASideStream(side)))
    return subject.compare(subject.plain, subject.variant("in a CUDA graph", schedule=InAGraph(side)))


def second_gpu(subject: Subject) -> ProbeOutcome:
    if not subject.call.gpus:
        return _ON_THE_CPU
    if torch.cuda.device_count() < 2 or len(subject.call.gpus) > 1:
        return ProbeOutcome("skipped", "there is no other GPU")
    other = torch.device("cuda", 0 if torch.cuda.current_device() else 1)
    variant = subject.variant(
        f"on {other} while another GPU is current",
        convert=lambda tensor: tensor.to(other) if tensor.is_cuda else tensor,
        schedule=OnAnotherGpu(torch.cuda.default_stream(other)),
    )
    _warm_up(subject, variant)
    outcome = subject.compare(subject.plain, variant)
    if outcome.result == "refused" and is_lost():
        outcome = ProbeOutcome("fault", f"it makes the GPU fail {variant.description}: {outcome.detail}")
    if {"device_of", "set_device"} & set(subject.callers_names):
        return excused(outcome, "its caller sets the device")
    return outcome


def autocast(subject: Subject) -> ProbeOutcome:
    """What a layer would have computed comes in half. Parameters, and data such as boxes, stay in float."""
    call = subject.call
    if not call.gpus:
        return _ON_THE_CPU
    floats = {at for at, each in call.floats.items() if each.is_cuda and each.dtype == torch.float}
    floats -= call.parameters
    halves = {at: call.inputs[at].half() for at in (floats & set(call.asked)) or floats}
    if not halves:
        return ProbeOutcome("skipped", "no input would come in half")
    reference = replace(subject.plain, values={at: each.float() for at, each in halves.items()})
    variant = subject.variant("under autocast", values=halves, around_forward=lambda: torch.autocast("cuda"))
    outcome = subject.compare(reference, variant, same_arithmetic=False)
    # A result in float may have been computed in half.
    if outcome.difference and outcome.difference <= rounding(*halves.values()):
        return ProbeOutcome("passed", difference=outcome.difference)
    if {"float", "autocast"} & set(subject.callers_names):
        return excused(outcome, "its caller sees to the types")
    return outcome


def is_lost() -> bool:
    """After an illegal access, every call in the process fails."""
    try:
        if torch.cuda.is_initialized():
            torch.ones(1, device="cuda").item()
    except RuntimeError:
        return True
    return False


def _warm_up(subject: Subject, variant: Variant) -> None:
    """The first run on a stream allocates and loads kernels, which may wait for every stream."""
    with contextlib.suppress(Exception):
        subject.call.run(variant)
