"""Entry point: import one freshly built extension, after torch, as its users would."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from typing import Any

import torch


def main(request: dict[str, Any]) -> None:
    sys.dont_write_bytecode = True
    binary = request["binary"]
    if request["wrapper"]:
        sys.path.insert(0, request["wrapper_root"])
        importlib.import_module(request["wrapper"])
        if not any(vars(module).get("__file__") == binary for module in list(sys.modules.values()) if module):
            raise ImportError(f"importing {request['wrapper']} does not load {os.path.basename(binary)}")
    elif request["python_module"]:
        try:
            _import_by_path(request["name"], binary)
        except ImportError as error:
            # A library that registers operators needs no module function: torch.ops.load_library() loads it.
            if "module export function" not in str(error) or not _registers_operators(binary):
                raise
    else:
        torch.ops.load_library(binary)


def _import_by_path(name: str, binary: str) -> None:
    """The packages above the binary are left out: what they import is not the extension's concern."""
    spec = importlib.util.spec_from_file_location(name, binary)
    if spec is None or spec.loader is None:
        raise ImportError(f"{binary} is not named like an extension of this Python")
    spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _registers_operators(binary: str) -> bool:
    with open(binary, "rb") as file:
        content = file.read()
    return b"N5torch7Library" in content or b"RegisterOperators" in content
