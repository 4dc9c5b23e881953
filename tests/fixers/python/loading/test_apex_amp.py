"""What takes the place of apex's casting decorators, wherever those stood."""

import subprocess

import pytest
from trees import migrate, read, write

SETUP = "from torch.utils.cpp_extension import CppExtension\nCppExtension('ext', ['ext.cpp'])\n"
LAYERS = """import torch
import ext

try:
    from apex import amp
except ImportError:
    raise ImportError("apex is needed")

length = amp.float_function(len)


@amp.float_function
def dtypes(levels, index, other=None):
    return levels[index].dtype, other.dtype, torch.is_autocast_enabled()


class Align(torch.nn.Module):
    _dtype = "its own"

    @amp.half_function
    def forward(self, x):
        return x.dtype, self._dtype


class Twice(torch.autograd.Function):
    @staticmethod
    @amp.float_function
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    @amp.float_function
    def backward(ctx, g):
        return 2 * g
"""
CHECK = """
import warnings
import torch

warnings.simplefilter("error")
from layers import *

class OnGpu(torch.Tensor):
    is_cuda = True

half, index = torch.ones(1).half().as_subclass(OnGpu), torch.ones(1).long().as_subclass(OnGpu)
x = torch.ones(1, requires_grad=True)
Twice.apply(x).backward()
assert x.grad.item() == 2 and length([1]) == 1
assert dtypes([half], 0, other=half) == (torch.float16, torch.float16, False)

warnings.filterwarnings("ignore", ".*CUDA is not available")
torch.set_autocast_enabled(True)
assert dtypes([half], 0, other=half) == (torch.float32, torch.float32, False)
assert dtypes([index], 0, torch.ones(1).half()) == (torch.int64, torch.float16, False)
assert Align()(half.float()) == (torch.float16, "its own")
assert torch.is_autocast_enabled()
"""


def test_it_casts_only_under_autocast_and_touches_no_argument(torch_python, tmp_path):
    migrate(write(tmp_path, {"setup.py": SETUP, "layers.py": LAYERS}))
    text = read(tmp_path)["layers.py"].decode()
    assert "apex" not in text and "try:" not in text
    subprocess.run([torch_python, "-B", "-c", CHECK], cwd=write(tmp_path, {"ext.py": ""}), check=True)


@pytest.mark.parametrize(
    "files",
    [
        {"layers.py": LAYERS, "train.py": "from layers import amp\namp.init()\n"},
        {"layers.py": LAYERS + "_autocast_to = None\n"},
        {"layers.py": LAYERS + "amp.init()\n"},
    ],
    ids=["another file takes it", "the name is taken", "more of apex is used"],
)
def test_it_is_reported_where_the_change_cannot_be_whole(files, tmp_path):
    findings = migrate(write(tmp_path, {"setup.py": SETUP, **files})).findings
    assert read(tmp_path)["layers.py"].decode() == files["layers.py"]
    assert [f.rule for f in findings] == ["apex-amp"]


@pytest.mark.parametrize(
    ("imports", "left"),
    [
        ("from apex import amp\nimport ext\n", ["import torch", "import ext"]),
        (
            "try:\n    from apex import amp\nexcept ImportError:\n    raise\nimport ext\n",
            ["import torch", "import ext"],
        ),
        ("import ext\nfrom apex import amp\n", ["import ext"]),
    ],
)
def test_torch_is_still_loaded_before_the_extension(imports, left, tmp_path):
    migrate(write(tmp_path, {"setup.py": SETUP, "layers.py": f"{imports}f = amp.float_function(ext.f)\n"}))
    lines = read(tmp_path)["layers.py"].decode().splitlines()
    assert [line for line in lines if line in ("import torch", "import ext")] == left
