"""What the operator's path and the age of the code decide: error or warning, and safe or unsafe."""

import subprocess

import pytest
from trees import FIXTURES, migrate, plan, read, write

from thc2aten.fixers.python import removed
from thc2aten.syntax.python import tree

SETUP = "from torch.utils.cpp_extension import CUDAExtension\nCUDAExtension('pkg.ops._C', ['op.cu'])\n"
GONE = "import time\nstart = time.clock()\n"
WARP = "import torch.nn.functional as F\nwarped = F.grid_sample(image, grid)\n"


def found(folder, files, **options):
    findings = plan(write(folder, files), **options).findings
    return {f.path.relative_to(folder).as_posix(): (f.severity, f.fix) for f in findings}


def test_what_stays_is_an_error_only_on_the_path(tmp_path):
    on_path = {
        "pkg/__init__.py": GONE + "from . import shared\n",
        "pkg/shared.py": GONE,
        "pkg/ops/pool.py": GONE
        + "from . import _C\nfrom helpers import pad\ndef f():\n    import pkg.late\n",
        "lib/helpers/__init__.py": GONE,
        "jit/loader.py": GONE
        + "from torch.utils.cpp_extension import load\ndef get():\n    return load('a', [])\n",
        "jit/user.py": GONE + "from loader import get\nget().run()\n",
    }
    elsewhere = {
        "pkg/late.py": GONE,
        "pkg/config.py": GONE + "from .defaults import _C\n",
        "pkg/defaults.py": GONE + "from torch._C import Graph\n_C = {}\n",
        "train.py": GONE + "from pkg.ops import pool\n",
    }
    assert found(tmp_path, {"setup.py": SETUP, **on_path, **elsewhere}) == {
        **dict.fromkeys(on_path, ("error", None)),
        **dict.fromkeys(elsewhere, ("warning", None)),
    }


@pytest.mark.parametrize(
    ("torch", "on_path", "elsewhere"),
    [
        ("1.3", ("error", "safe"), ("warning", "unsafe")),
        (None, ("warning", "unsafe"), ("warning", "unsafe")),
        ("1.4", None, None),
    ],
)
def test_an_old_default_is_restored_only_on_the_path_of_old_code(torch, on_path, elsewhere, tmp_path):
    files = {"setup.py": SETUP, "op.py": "import pkg.ops._C\n" + WARP, "demo.py": WARP}
    results = found(tmp_path, files, from_torch=torch)
    assert (results.get("op.py"), results.get("demo.py")) == (on_path, elsewhere)


def test_a_file_that_cannot_be_made_to_parse_is_not_edited(tmp_path):
    text = "import numpy as np\nimport pkg.ops._C\nprint np.float(1)\nraise ValueError, 'no'\n"
    result = migrate(write(tmp_path, {"setup.py": SETUP, "op.py": text}))
    assert read(tmp_path)["op.py"] == text.encode()
    [error] = [finding for finding in result.findings if finding.rule == "python-syntax"]
    assert (error.line, error.severity, error.fixed) == (4, "error", False) and "2to3" in error.advice


def test_a_file_that_another_rule_edits_must_parse(tmp_path):
    flags = "CUDAExtension('a', ['a.cu'], extra_compile_args=['-std=c++11'])\nname = `flags`\n"
    findings = plan(write(tmp_path, {"setup.py": SETUP + flags})).findings
    assert [(f.rule, f.severity) for f in findings if not f.fixed] == [("python-syntax", "error")]


def test_apex_stays_where_the_path_needs_more_of_it(tmp_path):
    layers = "from apex import amp\nfrom . import _C, norm\npool = amp.float_function(_C.pool)\n"
    files = {"setup.py": SETUP, "pkg/ops/layers.py": layers, "pkg/ops/norm.py": "import apex.normalization\n"}
    assert found(tmp_path, files) == {"pkg/ops/layers.py": ("warning", None)}


@pytest.mark.parametrize(
    "call",
    [
        "x, lu = torch.solve(b, a)\nprint(lu)",
        "torch.solve(*pair)[0]",
        "torch.rfft(x, 2, onesided=half)",
        "torch.irfft(*spectrum)",
        "solver = torch.solve",
        "torch._C._jit_get_operation(name)(x)",
    ],
)
def test_a_call_with_no_exact_successor_is_reported(call, tmp_path):
    assert found(tmp_path, {"op.py": f"import torch\n{call}\n"}) == {"op.py": ("warning", None)}


def test_a_file_with_no_trigger_word_is_not_parsed(tmp_path, monkeypatch):
    text = (
        "import numpy as np\nimport torch\n\n\ndef mean(x):\n    print(np.pi)\n    return x.sum(0) / len(x)\n"
    )
    monkeypatch.setattr(tree.Module, "__init__", lambda *_: pytest.fail("parsed"))
    assert found(tmp_path, {"model.py": text}) == {}


def test_every_successor_exists(torch_python):
    absent_here = ("torchvision", "tkinter", "packaging")
    successors = {
        row.successor for row in removed.table().values() if not row.successor.startswith(absent_here)
    }
    program = "import pkgutil, sys\nfor name in sys.stdin.read().split():\n    pkgutil.resolve_name(name)"
    done = subprocess.run(
        [torch_python, "-c", program], input=" ".join(successors), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_rewritten_calls_that_torch_1_0_lacked_run(torch_python):
    program = """
import torch, algebra
assert torch.equal(algebra.invert(4 * torch.eye(2)), torch.eye(2) / 4)
image, grid = torch.rand(1, 1, 4, 4, requires_grad=True), torch.zeros(1, 2, 2, 2)
torch.nn.functional.grid_sample(image, grid, align_corners=False).sum().backward()
assert torch.equal(algebra.sample_backward(torch.ones(1, 1, 2, 2), image.detach(), grid)[0], image.grad)
"""
    subprocess.run([torch_python, "-B", "-c", program], cwd=FIXTURES / "removed-call/after", check=True)


def test_a_wrapper_beside_a_loader_is_as_old_as_the_sources_elsewhere(tmp_path):
    files = {
        "setup.py": SETUP.replace("op.cu", "csrc/op.cpp"),
        "csrc/op.cpp": "#include <ATen/ATen.h>\nfloat f(at::Tensor x) { return x.toCFloat(); }\n",
        "layers/jit.py": "from torch.utils.cpp_extension import load\n",
        "layers/warp.py": "import pkg.ops._C\n" + WARP,
    }
    assert found(tmp_path, files, select=["align-corners"]) == {"layers/warp.py": ("error", "safe")}


@pytest.mark.parametrize(
    ("torch", "quotient", "fix"),
    [
        ("0.3", "index / 2", "unsafe"),
        ("0.3", "index.sum() / 2", "unsafe"),
        ("0.3", "index[0] / 2", "unsafe"),
        ("1.1", "index[0] / step", "unsafe"),
        ("1.4", "index / step", "unsafe"),
        ("1.4", "index / x.size(0)", "unsafe"),
        ("1.4", "index[0] / index.size(0)", "safe"),
    ],
)
def test_a_division_is_rounded_only_where_it_surely_was(torch, quotient, fix, tmp_path):
    text = (
        "import torch, pkg.ops._C\ndef f(x, step=2):\n    index = torch.argmax(x, 1)\n    return " + quotient
    )
    assert found(tmp_path, {"setup.py": SETUP, "op.py": text}, from_torch=torch)["op.py"][1] == fix


def test_a_module_named_like_its_package_does_not_hide_the_package(tmp_path):
    files = {"setup.py": SETUP, "pkg/__init__.py": "", "pkg/pkg.py": GONE + "import pkg.ops._C as _C\n"}
    assert found(tmp_path, files) == {"pkg/pkg.py": ("error", None)}


@pytest.mark.parametrize("mock", ["docs/fake/op.py", "docs/fake/op/__init__.py"])
def test_a_mock_in_a_far_folder_does_not_hide_the_extension(mock, tmp_path):
    files = {"setup.py": SETUP.replace("pkg.ops._C", "op"), "smooth.py": GONE + "import op\n", mock: ""}
    assert found(tmp_path, files) == {"smooth.py": ("error", None)}


def test_a_module_beside_the_importer_does_hide_it(tmp_path):
    files = {
        "setup.py": SETUP.replace("pkg.ops._C", "op"),
        "a/smooth.py": GONE + "import op\n",
        "a/op.py": "",
    }
    assert found(tmp_path, files) == {"a/smooth.py": ("warning", None)}
