"""The ffi-port fixture, with a call of every row of the TH table added, is ported, built once and run."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import th_program
from recorded import ask, differences
from trees import FIXTURES, copy, migrate

from thc2aten.fixers.ffi.native import th_table

OWN = th_program.FOLDER
ONLY_ON_CUDA = {"Tensor_getDevice"}
# TH's answers that are not kept: a clamp whose bounds are crossed, beta ignored in a sum of no products,
# and a result left as it was by a cat of nothing.
NOT_KEPT = re.compile(r"clamp\(r, a, 3, 1\)|_addbmm.*, empty$|_cat.*, no shape$")


def run(python, *arguments, cwd, **variables):
    path = os.pathsep.join([str(Path(python).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, **variables}
    done = subprocess.run([python, *arguments], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


@pytest.fixture
def built(torch_python, tmp_path):
    tree = copy(FIXTURES / "ffi-port/before", tmp_path / "tree")
    for suffix, calls in ((".c", th_program.source()), (".h", th_program.header())):
        with open(tree / f"src/scale{suffix}", "a") as file:
            file.write((OWN / f"dialect{suffix}").read_text() + calls)
    assert [finding for finding in migrate(tree).findings if not finding.fixed] == []
    script = tree / "build.py"
    script.write_text(script.read_text().replace('"-O1"', '"-O0", "-g0"'))
    run(torch_python, "tree/build.py", cwd=tree.parent, CUDA_VISIBLE_DEVICES="", MAX_JOBS="1")
    return tree


def by_case(answers):
    return {f"{line}, {inputs}": answer for line in answers for inputs, answer in answers[line].items()}


def test_every_row_of_the_table_is_asked():
    rows = set()
    for name, table in vars(th_table).items():
        owners = {"_STORAGE": ["Storage"], "_EITHER": ["Storage", "Tensor"]}.get(name, ["Tensor"])
        keys = [key for key in table if "/" in key] if isinstance(table, dict) and name.isupper() else []
        rows |= {f"{owner}_{key.partition('/')[0]}" for owner in owners for key in keys}
    recorded = by_case(json.loads((OWN / "answers.json").read_text()))
    answered = " ".join(case for case in recorded if recorded[case] != "raises")
    assert len(rows) > 100
    assert rows - set(re.findall(r"\b((?:Tensor|Storage)_\w+)\(", answered)) == ONLY_ON_CUDA


@pytest.mark.build
def test_the_cpu_port_answers_as_th_did(built, torch_python):
    old = by_case(json.loads((OWN / "answers.json").read_text()))
    new = by_case(ask(torch_python, built, "ask_th.py")[0])
    for case in old:
        # ATen reduces over some empty tensors that TH refused.
        if NOT_KEPT.search(case) or (old[case] == "raises" and case.endswith(("empty", "no shape"))):
            new[case] = old[case]
    wrong = differences(old, new)
    assert not wrong, "\n".join(wrong)
    shutil.copy(OWN / "run_scale.py", built)
    assert len(run(torch_python, "run_scale.py", cwd=built).split()) == 6


@pytest.mark.build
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
