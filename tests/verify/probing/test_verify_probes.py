"""`--run --probe` on our own operators: sound ones that tempt a false alarm, and a fault of each kind."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from thc2aten import verify

pytestmark = pytest.mark.build

FIXTURES = Path(__file__).parent / "fixtures"


def probe(tree, python, command, cache):
    options = ["--python", python, "--run", command, "--probe", "--format", "json"]
    done = subprocess.run(
        [sys.executable, "-m", "thc2aten", "verify", ".", *options],
        cwd=tree,
        env={**os.environ, "XDG_CACHE_HOME": str(cache)},
        capture_output=True,
        text=True,
    )
    assert done.stdout, done.stderr
    [verdict] = json.loads(done.stdout)["extensions"]
    assert verdict["ok"] and verdict["run"]["exit_status"] == 0, done.stdout + done.stderr
    return done, verdict


def having(result, verdict):
    """The probes with that result, by operator."""
    found = {
        operator["name"]: {probe["name"]: probe for probe in operator["probes"] if probe["result"] == result}
        for operator in verdict["operators"]
    }
    return {name: probes for name, probes in found.items() if probes}


def names(found):
    return {operator: set(probes) for operator, probes in found.items()}


def test_on_the_cpu(torch_python, tmp_path, cache, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    tree = shutil.copytree(FIXTURES / "cpu", tmp_path / "tree")

    done, sound = probe(tree, torch_python, "python demo.py sound", cache)
    assert (done.returncode, sound["passed"], having("fault", sound)) == (0, True, {})
    assert "the demo ran" in done.stderr
    everything = {"memory", "strides", "gradient-strides", "gradient", "double", "half"}
    passing = (
        "Square",
        "SumInAnyOrder",
        "InTheScript",
        "WithAnInstance",
        "InPlace",
        "ByProduct",
        "TwoLosses",
    )
    for operator in passing:
        assert set(having("passed", sound)[operator]) == everything
    assert names(having("inconclusive", sound)) == {
        "Surrogate": {"gradient"},
        "Kink": {"gradient"},
        "Ties": {"gradient"},
        "Rough": {"gradient"},
        "Centred": {"gradient-strides"},
        "AnyOrder": {"double"},
        "Dropout": everything,
        "DiesInBackward": everything | {"stream", "graph", "second-gpu", "autocast", "device"},
        "ops._C.guarded_multiply": {"strides"},
        "ops._C.abort_unless_float": {"double"},
    }
    assert "half" in having("passed", sound)["ops._C.abort_unless_float"]
    assert "must be contiguous" in having("refused", sound)["ops._C.checked_copy"]["strides"]["detail"]
    assert "PlainPython" not in [operator["name"] for operator in sound["operators"]]
    assert sound["never_called"] == ["negate_as_float", "total_into_empty", "unused"]

    done, faulty = probe(tree, torch_python, "python demo.py faulty", cache)
    assert (done.returncode, faulty["passed"], faulty["compiled"]) == (1, False, 0)
    faults = having("fault", faulty)
    assert names(faults) == {
        "FlatInput": {"strides"},
        "FlatInputWithAnInstance": {"strides"},
        "TinyGradient": {"gradient"},
        "FlatGradient": {"gradient-strides"},
        "WrongGradient": {"gradient"},
        "IgnoresIncoming": {"gradient"},
        "SwapsIncoming": {"gradient"},
        "SwapsLosses": {"gradient"},
        "KeepsChannelsLast": {"strides"},
        "WrongHalf": {"half"},
        "ops._C.total_into_empty": {"memory"},
        "ops._C.negate_as_float": {"double"},
    }
    for operator, probes in faults.items():
        [fault] = probes.values()
        line = (tree / fault["path"]).read_text().splitlines()[fault["line"] - 1]
        assert re.search(r"# fault: (.*)", line)[1] == operator
    rules = {
        name: fault["rule"] for probes in faults.values() for name, fault in probes.items() if fault["rule"]
    }
    assert rules == {"strides": "strided-tensor", "gradient-strides": "strided-tensor"}
    shows = (
        "import sys, torch; saved = torch.load(sys.argv[1], weights_only=False); [x] = saved['args'];"
        "assert not x.is_contiguous() and torch.equal(saved['expected']['output 0'], x * x)"
    )
    subprocess.run([torch_python, "-c", shows, faults["FlatInput"]["strides"]["saved"]], check=True)


@pytest.mark.gpu
def test_on_a_gpu(gpu, torch_python, tmp_path, cache):
    tree = shutil.copytree(FIXTURES / "cuda", tmp_path / "tree")
    planted = ["strides", "gradient-strides", "gradient", "memory", "half", "double", "device", "stream"]
    on_streams = ["late", "backward-stream", "copy"]
    sound = ["waits", "sound-copy", "sound"]
    done, verdict = probe(
        tree, torch_python, " ".join(["python demo.py", *sound, *planted, *on_streams]), cache
    )
    print(done.stdout)
    faults, passed, refused = (having(result, verdict) for result in ("fault", "passed", "refused"))
    assert [fault for fault in planted if fault not in faults.get(fault, ())] == []
    assert [fault for fault in on_streams if "stream" not in faults.get(fault, ())] == []
    assert [name for name in sound if name in faults or "stream" not in passed[name]] == []
    # It comes after two captures that failed.
    assert set(passed["sound"]) - {"second-gpu"} == {*planted, "graph", "autocast"}
    assert "graph" in refused["waits"]
    assert faults["stream"]["graph"]["rule"] == faults["backward-stream"]["graph"]["rule"] == "default-stream"
    assert (
        faults["half"]["autocast"]["rule"] == refused["sound-copy"]["autocast"]["rule"] == "autocast-function"
    )


def test_a_second_gpu_with_stand_ins(torch_python, tmp_path):
    script = [torch_python, FIXTURES / "two_gpus.py", Path(verify.__file__).parent]
    printed = subprocess.run(script, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout
    assert json.loads(printed) == {
        "guarded": "passed",
        "sets the device": "passed",
        "refuses": "refused",
        "illegal access": "fault",
        "early": "fault",
        "guarded by its caller": "inconclusive",
        "one GPU": "skipped",
    }


def test_a_load_call_that_only_the_command_reaches(torch_python, tmp_path, cache):
    tree = shutil.copytree(FIXTURES / "cpu", tmp_path / "tree", ignore=lambda *_: ["ops", "setup.py"])
    (tree / "plugins.py").write_text(
        "from torch.utils.cpp_extension import load\ndef get(name):\n    return load(name, ['ops.cpp'])\n"
    )
    (tree / "demo.py").write_text(
        "import plugins, torch\nx = torch.randn(6, 5)\n"
        "for _ in range(2):\n    plugins.get('late').negate_as_float(x)\n"
    )
    done, verdict = probe(tree, torch_python, "python demo.py", cache)
    assert (done.returncode, verdict["name"], verdict["script"]) == (1, "late", "plugins.py")
    assert names(having("fault", verdict)) == {"late.negate_as_float": {"double"}}
    assert "multiply" in verdict["never_called"]


def test_migrate_makes_the_fix_that_a_probe_asks_for(torch_python, project, thc2aten):
    files = {
        "setup.py": (FIXTURES / "cpu/setup.py").read_text().replace("ops._C", "ext"),
        "ops.cpp": """
            #include <ATen/core/Tensor.h>
            #include <torch/csrc/utils/pybind.h>

            at::Tensor twice(at::Tensor x) {
              auto out = x.new_empty(x.sizes());
              for (int i = 0; i < x.numel(); i++) out.data_ptr<float>()[i] = 2 * x.data_ptr<float>()[i];
              return out;
            }

            PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", &twice); }
            """,
        # A caller that transposes may mean that layout, so the fix is not proven.
        "demo.py": "import torch\nimport ext\next.twice(torch.randn(4, 5).t().t())\n",
    }
    tree = project(files)
    assert "Nothing to change" in thc2aten("migrate", ".", cwd=tree).stderr
    options = ["--verify", "--python", torch_python, "--run", "python demo.py", "--probe"]
    done = thc2aten("migrate", ".", *options, cwd=tree)
    assert done.returncode == 0 and "strides: cured by the fix [strided-tensor]" in done.stdout, done.stderr
    assert "x = x.contiguous();" in (tree / "ops.cpp").read_text()
