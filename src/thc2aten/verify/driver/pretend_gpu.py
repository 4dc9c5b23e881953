"""Answers a build script's questions about the GPU, so that it asks for its CUDA half."""

from __future__ import annotations

import types
from typing import Any


def pretend_gpu(major: int, minor: int) -> None:
    import torch

    properties = types.SimpleNamespace(
        name="GPU", major=major, minor=minor, total_memory=16 << 30, multi_processor_count=64
    )
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": (major, minor),
        "get_device_name": properties.name,
        "get_device_properties": properties,
        "get_arch_list": [f"sm_{major}{minor}"],
        "is_bf16_supported": major >= 8,
        "init": None,
        "set_device": None,
        "synchronize": None,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _returning(answer))
    # Some scripts try a small computation first; the CPU gives the same answer.
    torch.Tensor.cuda = lambda self, *_, **__: self


def _returning(answer: Any) -> Any:
    return lambda *_, **__: answer
