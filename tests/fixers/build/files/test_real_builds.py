"""A CMake project and a Makefile project are migrated, built by the summary's last line, and run."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from trees import copy

pytestmark = pytest.mark.build

PROJECTS = Path(__file__).parent / "projects"


@pytest.fixture
def built(thc2aten, torch_python, nvcc, tmp_path):
    """What an operator of a project gives for [1, 2]."""
    # CMake looks for the toolkit beside nvcc, which on PATH may be a wrapper.
    steps = subprocess.run([nvcc, "--dryrun", "-c", "any.cu"], capture_output=True, text=True).stderr
    path = [str(Path(torch_python).parent), re.search("_HERE_=(.*)", steps)[1], os.environ["PATH"]]

    def run(project, library, operator):
        tree = copy(PROJECTS / project, tmp_path / "tree")
        migrated = thc2aten("migrate", ".", cwd=tree)
        assert migrated.returncode == 0, migrated.stdout
        build = migrated.stderr.splitlines()[-1].removeprefix("Build: ")
        load = f"import torch; torch.ops.load_library('{library}')"
        call = f"print(torch.ops.demo.{operator}(torch.tensor([1, 2])).tolist())"
        done = subprocess.run(
            ["sh", "-c", f'{build} && python -c "{load}; {call}"'],
            cwd=tree,
            env={**os.environ, "PATH": os.pathsep.join(path)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
        return done.stdout.splitlines()[-1]

    return run


def test_cmake(built, cmake):
    assert built("cmake", "build/libtwice.so", "twice") == "[2, 4]"


def test_make(built):
    assert built("make", "libthrice.so", "thrice") == "[3, 6]"
