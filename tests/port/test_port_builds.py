"""The ffi-port fixture is ported, built by its own script and run."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from trees import FIXTURES, copy, migrate

pytestmark = pytest.mark.build

OWN = Path(__file__).parent / "fixtures"


def run(python, *arguments, cwd, **variables):
    path = os.pathsep.join([str(Path(python).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, **variables}
    done = subprocess.run([python, *arguments], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


def test_the_cpu_port_builds_and_computes_what_th_did(torch_python, tmp_path):
    tree = copy(FIXTURES / "ffi-port/before", tmp_path / "tree")
    for suffix in (".c", ".h"):
        with open(tree / f"src/scale{suffix}", "a") as file:
            file.write((OWN / f"th_api{suffix}").read_text())
    assert [finding for finding in migrate(tree).findings if not finding.fixed] == []
    run(torch_python, "tree/build.py", cwd=tmp_path, CUDA_VISIBLE_DEVICES="", MAX_JOBS="1")
    shutil.copy(OWN / "run_scale.py", tree)
    assert len(run(torch_python, "run_scale.py", cwd=tree).split()) == 8


@pytest.mark.gpu
def test_the_cuda_port_links_its_kernel_and_runs(gpu, torch_python, tmp_path):
    tree = copy(FIXTURES / "ffi-port/before", tmp_path / "tree")
    migrate(tree)
    run(torch_python, "build.py", cwd=tree)
    program = (
        "import torch; from _ext import scale; x = torch.ones(2, 2).cuda();"
        "scale.scale_all_gpu(x[:, 0], 3); print(x.tolist())"
    )
    assert run(torch_python, "-c", program, cwd=tree) == "[[3.0, 1.0], [3.0, 1.0]]\n"
