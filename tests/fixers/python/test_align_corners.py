"""`affine_grid` and `grid_sample` change together or not at all."""

import subprocess

import pytest
from trees import LEGACY, migrate, plan, read, write

HEAD = "import functools, torch\nimport torch.nn.functional as F\n"
PROJECT = {
    ".git/HEAD": "",
    "setup.py": "from torch.utils.cpp_extension import CppExtension\nCppExtension('op', ['op.cpp'])\n",
    "op.cpp": LEGACY,
    "requirements.txt": "torch==1.3.1\n",
    "warp.py": HEAD + "import op\ndef sample(x, grid):\n    return F.grid_sample(x, grid)\n",
    "model.py": HEAD + "def grid(x, theta):\n    return F.affine_grid(theta, x.size())\n",
}


def aligned(folder):
    return {name for name, text in read(folder).items() if b"align_corners=True" in text}


@pytest.mark.parametrize("named", [".", "warp.py", "model.py", "op.cpp"])
def test_both_change_whichever_file_is_named(named, tmp_path):
    migrate(write(tmp_path, PROJECT), named)
    assert aligned(tmp_path) == {"warp.py", "model.py"}
    assert not plan(tmp_path, select=["align-corners"]).findings


@pytest.mark.parametrize(
    "code",
    [
        "grid = F.affine_grid(*arguments)",
        "grid = F.affine_grid(theta, size, align_corners=False)",
        "grid = functools.partial(F.affine_grid, size=size)",
        "from common import G\ngrid = G.affine_grid(theta, size)",
        "grid = F.affine_grid(theta, size)  # thc2aten: ignore",
        "from compat import IS_OLD_TORCH\nif IS_OLD_TORCH:\n    grid = F.affine_grid(theta, size)",
    ],
)
def test_neither_changes_where_one_cannot(code, tmp_path):
    result = migrate(write(tmp_path, {**PROJECT, "model.py": f"{HEAD}{code}\n"}))
    assert aligned(tmp_path) == set()
    assert ("warp.py", "warning") in {(f.path.name, f.severity) for f in result.findings}


@pytest.mark.parametrize(
    ("cell", "changed"),
    [
        ("warp.sample(x, F.affine_grid(theta, size))", set()),
        ("F.grid_sample(x, F.affine_grid(theta, size))", {"warp.py"}),
        ("warp.sample(x, grid)", {"warp.py"}),
    ],
)
def test_sampling_stays_where_a_notebook_makes_the_grid(cell, changed, tmp_path):
    notebook = f'{{"cells": [{{"cell_type": "code", "source": ["{cell}"]}}]}}'
    migrate(write(tmp_path, {**PROJECT, "model.py": "", "demo.ipynb": notebook}))
    assert aligned(tmp_path) == changed


def test_neither_changes_where_one_is_excluded(tmp_path):
    result = migrate(write(tmp_path, PROJECT), exclude=["model.py"])
    assert aligned(tmp_path) == set()
    assert any(finding.rule == "align-corners" for finding in result.findings)


def test_neither_changes_by_default_where_one_is_of_unknown_age(tmp_path):
    files = {
        name if name.startswith((".git", "model")) else f"vendor/{name}": PROJECT[name] for name in PROJECT
    }
    migrate(write(tmp_path, files))
    assert aligned(tmp_path) == set()
    migrate(tmp_path, "model.py", unsafe_fixes=True)
    assert aligned(tmp_path) == {"vendor/warp.py", "model.py"}


def test_the_identity_warp_stays_one(torch_python, tmp_path):
    migrate(write(tmp_path, PROJECT))
    program = """
import sys, torch
sys.modules["op"] = sys
import model, warp
x = torch.arange(16.0).view(1, 1, 4, 4)
grid = model.grid(x, torch.eye(2, 3)[None])
assert grid[0, 0, 0, 0] == -1 and torch.allclose(warp.sample(x, grid), x, atol=1e-4)
"""
    subprocess.run([torch_python, "-B", "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("owner", "changed"), [("F", set()), ("options", {"warp.py", "model.py"})])
def test_neither_changes_where_the_project_replaces_one(owner, changed, tmp_path):
    patch = f"{HEAD}{owner}.grid_sample = lambda x, grid: x\n"
    migrate(write(tmp_path, {**PROJECT, "patch.py": patch}))
    assert aligned(tmp_path) == changed


def test_sampling_alone_stays_where_the_project_replaces_it(tmp_path):
    migrate(write(tmp_path, {**PROJECT, "model.py": f"{HEAD}F.grid_sample = lambda x, grid: x\n"}))
    assert aligned(tmp_path) == set()
