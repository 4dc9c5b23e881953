"""Entry point: run every probe on every kept call."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import os
import resource
import signal
import sys
from pathlib import Path
from typing import Any

import torch

from ..children import in_child
from . import gpu, gradient, variants
from .call import RecordedCall
from .compare import Subject
from .outcome import ProbeOutcome, first_line

# Those that are likeliest to crash come last.
_PROBES = {
    "memory": variants.memory,
    "strides": variants.strides,
    "gradient-strides": variants.gradient_strides,
    "gradient": gradient.gradient,
    "stream": gpu.stream,
    "graph": gpu.graph,
    "second-gpu": gpu.second_gpu,
    "double": variants.double,
    "half": variants.half,
    "autocast": gpu.autocast,
    "device": variants.device,
}
_SECONDS_FOR_A_PROBE = 120


def main(request: dict[str, Any]) -> None:
    with contextlib.suppress(ImportError):
        # autograd imports this on first use, which would take each child a second.
        __import__("torch.fx.experimental.symbolic_shapes")
    with open(request["operators"], encoding="utf-8") as file:
        operators = json.load(file)
    # A child's start, with CUDA's and the project's imports, costs more than its probes, so it is shared.
    for _, group in itertools.groupby(operators, lambda each: (each["folder"], each["import_path"])):
        alike = list(group)
        _answer_all(alike, list(_PROBES)[:-1], {"CUDA_LAUNCH_BLOCKING": "0"})
        # Some GPUs can reach host memory, and an unawaited kernel would then race with the CPU.
        _answer_all(alike, list(_PROBES), {"CUDA_LAUNCH_BLOCKING": "1"})


def _answer_all(operators: list[dict[str, Any]], names: list[str], variables: dict[str, str]) -> None:
    """After a crash, a new child goes on with the next probe."""

    def unanswered() -> list[tuple[dict[str, Any], list[str]]]:
        return [(each, rest) for each in operators if (rest := names[len(_answers(each)) :])]

    while before := unanswered():
        ended, output = in_child(functools.partial(_probe_all, before, variables), _SECONDS_FOR_A_PROBE)
        left = unanswered()
        if left and (left == before or not ended):
            operator, rest = left[0]
            died = ProbeOutcome(
                "inconclusive", f"the replay died: {output.strip().rpartition(os.linesep)[2][:200]}"
            )
            if os.path.exists(_replayed_mark(operator)):
                _answer(operator, rest[0], died)
            elif left == before:
                for name in rest:
                    _answer(operator, name, died)


def _probe_all(work: list[tuple[dict[str, Any], list[str]]], variables: dict[str, str]) -> None:
    os.environ.update(variables)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # It rounds a float to half's precision, which would hide a finite difference.
    torch.backends.cudnn.allow_tf32 = False
    os.chdir(work[0][0]["folder"])
    sys.path[:] = work[0][0]["import_path"]
    sys.argv = [""]
    for operator, names in work:
        if not _probe(operator, names):
            return


def _probe(operator: dict[str, Any], names: list[str]) -> bool:
    """Whether this process is fit to go on."""
    signal.alarm(_SECONDS_FOR_A_PROBE)
    try:
        call = RecordedCall(operator["call"])
        if len(call.gpus) == 1:
            torch.cuda.set_device(*call.gpus)
        subject = Subject(call, operator["callers_names"])
        excuse = None if subject.results else "it gives no tensor to compare"
    except Exception as error:
        excuse = f"the call cannot be replayed: {first_line(error)}"
    if excuse:
        for name in list(_PROBES)[len(_answers(operator)) :]:
            _answer(operator, name, ProbeOutcome("inconclusive", excuse))
        return not gpu.is_lost()
    Path(_replayed_mark(operator)).touch()
    for name in names:
        signal.alarm(_SECONDS_FOR_A_PROBE)
        outcome = _PROBES[name](subject)
        saved = None
        if outcome.variant:
            saved = f"{operator['saved']}-{name}.pt"
            subject.call.save(outcome.variant, saved, **outcome.evidence)
        is_lost = gpu.is_lost()
        if is_lost and outcome.result == "passed":
            outcome = ProbeOutcome("inconclusive", "one of its replays made the GPU fail")
        _answer(operator, name, outcome, saved)
        if is_lost or _may_have_harmed(name, outcome):
            return False
    return True


def _may_have_harmed(probe: str, outcome: ProbeOutcome) -> bool:
    if probe == "graph":
        return outcome.result == "refused"  # a failed capture may leave torch capturing
    # A kernel that takes halves for floats writes past their end.
    return probe in ("half", "autocast") and outcome.result != "passed" and bool(outcome.difference)


def _replayed_mark(operator: dict[str, Any]) -> str:
    """A file that tells a death in one probe from a call that cannot be replayed at all."""
    return f"{operator['answers']}.replayed"


def _answer(operator: dict[str, Any], probe: str, outcome: ProbeOutcome, saved: str | None = None) -> None:
    answer = {
        "probe": probe,
        "result": outcome.result,
        "detail": outcome.detail,
        "difference": outcome.difference,
        "method": "backward" if "gradient" in outcome.label else "forward",
        "saved": saved,
    }
    with open(operator["answers"], "a", encoding="utf-8") as file:
        file.write(json.dumps(answer) + "\n")


def _answers(operator: dict[str, Any]) -> list[str]:
    with open(operator["answers"], encoding="utf-8") as file:
        return file.readlines()
