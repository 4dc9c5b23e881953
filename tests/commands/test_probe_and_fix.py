"""`migrate --probe` with a stand-in for `verify`, which judges the sources that it is handed."""

import json
from pathlib import Path

import pytest
from trees import inside, plan, read, write

from thc2aten.commands.migrate_options import Mode
from thc2aten.commands.migrate_steps import run_migration
from thc2aten.core.errors import Thc2atenError
from thc2aten.migration.run import Request
from thc2aten.verify.verdict import Operator, Probe, Run, Verdict

NAMES = ("twice", "thrice")
KERNEL = """#include <torch/extension.h>

static __global__ void scale(const float* x, float* out) { out[blockIdx.x] = 2 * x[blockIdx.x]; }

at::Tensor NAME(at::Tensor x) {
  AT_CHECK(x.is_cuda());
  auto out = at::empty(x.sizes(), x.options());
  scale<<<x.numel(), 1>>>(x.data_ptr<float>(), out.data_ptr<float>());
  return out;
}
"""
BINDING = """#include <torch/extension.h>

at::Tensor twice(at::Tensor x);
at::Tensor thrice(at::Tensor x);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("twice", &twice);
  m.def("thrice", &thrice);
}
"""
SETUP = """from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension

setup(ext_modules=[CUDAExtension("ext", ["ext.cpp", "twice.cu", "thrice.cu"])])
"""
# It speaks of strides, so the fix is not proven.
WRAPPER = """import torch

import ext


class Operator(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.strides = x.stride()
        return ext.NAME(x)
"""


@pytest.fixture
def tree(tmp_path):
    files = {"setup.py": SETUP, "ext.cpp": BINDING}
    for name in NAMES:
        files |= {f"{name}.cu": KERNEL.replace("NAME", name), f"{name}.py": WRAPPER.replace("NAME", name)}
    return write(tmp_path.resolve() / "tree", files)


@pytest.fixture
def migrate(tree, monkeypatch):
    """Gives the exit status, and the operators that were fixed in each build."""

    def run(with_fix=None, faulty=NAMES, ignore=(), **options):
        """`with_fix` is what the fix of `twice` leads to, if not to a cure."""
        builds = []

        def verify(paths, overlay, **_):
            builds.append(
                fixed := [name for name in NAMES if b"contiguous()" in overlay[tree / f"{name}.cu"]]
            )
            operators = []
            for name in NAMES:
                results = {"strides": "fault" if name in faulty and name not in fixed else "passed"}
                results |= {"gradient": "passed", "half": "refused"}
                results |= (with_fix or {}).get("results", {}) if name == "twice" and name in fixed else {}
                operators.append(Operator(name, (name,), tuple(Probe(*each) for each in results.items())))
            effects = (with_fix or {}) if "twice" in fixed else {}
            ran = Run("demo", effects.get("exit_status", 0))
            return [
                Verdict("ext", Path("setup.py"), effects.get("status", "ok"), run=ran, operators=operators)
            ]

        monkeypatch.setattr("thc2aten.verify.verify", verify)
        with inside(tree):
            mode = Mode(verify=True, run="demo", probe=True, **options)
            return run_migration(Request(["."], ignore=ignore), mode), builds

    return run


def fixed_on_disk(tree):
    return [name for name in NAMES if "contiguous()" in (tree / f"{name}.cu").read_text()]


def test_only_the_operator_at_fault_is_fixed(tree, migrate, capsys):
    assert migrate(faulty=["thrice"]) == (0, [[], ["thrice"]])
    assert fixed_on_disk(tree) == ["thrice"]
    assert "TORCH_CHECK" in (tree / "twice.cu").read_text()
    assert "strides: cured by the fix [strided-tensor]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("with_fix", "reason"),
    [
        ({"results": {"strides": "fault"}}, "it does not cure the fault"),
        ({"results": {"strides": "inconclusive"}}, "it does not cure the fault"),
        ({"status": "build-failed"}, "with it ext does not build or import"),
        ({"exit_status": 1}, "with it the command fails"),
        ({"results": {"gradient": "refused"}}, "with it twice no longer passes gradient"),
        ({"results": {"half": "fault"}}, "with it twice has a fault in half"),
    ],
)
def test_a_fix_is_taken_back_and_the_next_is_kept(tree, migrate, capsys, with_fix, reason):
    assert migrate(with_fix, format="json") == (1, [[], ["twice"], ["thrice"]])
    assert fixed_on_disk(tree) == ["thrice"]
    [verdict] = json.loads(capsys.readouterr().out)["extensions"]
    assert [operator["fixes"] for operator in verdict["operators"]] == [
        [{"rule": "strided-tensor", "probes": ["strides"], "kept": False, "reason": reason}],
        [{"rule": "strided-tensor", "probes": ["strides"], "kept": True, "reason": None}],
    ]


def test_the_last_build_is_of_what_was_kept(migrate, capsys):
    assert migrate({"exit_status": 1}, faulty=["twice"]) == (1, [[], ["twice"], []])
    assert "strides: the fix was taken back, since with it the command fails" in capsys.readouterr().out


def test_the_patch_holds_the_kept_fixes_and_nothing_is_written(tree, migrate, capsys):
    before = read(tree)
    assert migrate(diff=True) == (0, [[], ["twice"], ["twice", "thrice"]])
    printed = capsys.readouterr()
    assert read(tree) == before
    assert printed.out.encode() == plan(tree, unsafe_fixes=True).patch
    assert "Next: thc2aten migrate . --verify --run demo --probe" in printed.err
    assert "a probe found the fault" in printed.err and "guessed" not in printed.err


def test_an_ignored_rule_is_not_tried(migrate):
    assert migrate(ignore=["strided-tensor"]) == (1, [[]])


def test_the_migration_stands_if_verify_cannot_run(tree):
    with inside(tree), pytest.raises(Thc2atenError):
        run_migration(Request(["."]), Mode(verify=True, python="no-such-python", run="demo", probe=True))
    assert "TORCH_CHECK" in (tree / "twice.cu").read_text()


def test_a_hint_is_selected_only_where_its_fault_was_seen(tree):
    result = plan(tree, seen=frozenset({("autocast-function", "twice")}))
    hints = [(each.path.name, each.fixed) for each in result.findings if each.rule == "autocast-function"]
    assert hints == [("twice.py", True)]
