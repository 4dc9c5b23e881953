"""The machine checks, on made-up installations of torch and CUDA."""

import os
import sys
from pathlib import Path

import pytest

from thc2aten.doctor.machine import check_machine
from thc2aten.toolchain.python import Interpreter, Torch


@pytest.fixture
def check(tmp_path, monkeypatch):
    def check(nvcc="13.0", gpus=(), newest_gcc=99, projects=(), **variables):
        home = tmp_path / "cuda"
        for name, text in {
            "bin/nvcc": f"#!/bin/sh\necho release {nvcc}, compute_75 compute_80 compute_90",
            "include/cuda_runtime.h": "",
            "include/cublas_v2.h": "",
            "include/Python.h": "",
            "include/crt/host_config.h": f"#if __GNUC__ > {newest_gcc}",
        }.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        (home / "bin/nvcc").chmod(0o755 if nvcc else 0o644)
        for name, value in {
            "CUDA_HOME": home,
            "TORCH_CUDA_ARCH_LIST": "8.0",
            "CXX": "g++",
            **variables,
        }.items():
            monkeypatch.setenv(name, os.fspath(value))
        torch = Torch("2.14.1", tmp_path / "torch", "13.0", True, gpus)
        python = Path(sys.executable)
        interpreter = Interpreter(python, "3.12", ".so", home / "include", (), python, (), torch, None)
        checks = check_machine(interpreter, list(projects))
        return {each.name: each for each in checks if each.status != "ok" and each.name != "ninja"}

    return check


def test_a_sound_machine(check):
    assert check() == {}
    assert check(nvcc="13.2", gpus=(86,)) == {}


@pytest.mark.parametrize(
    ("setting", "name", "status", "words"),
    [
        ({"nvcc": "12.4"}, "nvcc", "error", "CUDA 12.4"),
        ({"nvcc": None}, "nvcc", "warning", "set CUDA_HOME"),
        ({"CXX": "absent-c++"}, "compiler", "error", "absent-c++"),
        ({"newest_gcc": 4}, "compiler", "error", "GCC 4 at most"),
        ({"TORCH_CUDA_ARCH_LIST": "6.1;8.0"}, "archs", "error", "sm_61"),
        ({"TORCH_CUDA_ARCH_LIST": ""}, "archs", "warning", "no GPU"),
        ({"gpus": (90,)}, "archs", "error", "sm_90"),
    ],
)
def test_one_fault(check, setting, name, status, words):
    [fault] = check(**setting).values()
    assert (fault.name, fault.status) == (name, status)
    assert words in fault.message


def test_build_isolation(check, tmp_path):
    (tmp_path / "setup.py").write_text("import torch")
    (tmp_path / "pyproject.toml").touch()
    assert "--no-build-isolation" in check(projects=[tmp_path])["pip"].command
