"""Removed names whose fix depends on what the code around them does."""

import pytest
from trees import migrate, plan, read, write

TORCH = "import torch\n"
FLOAT = "import numpy as np\nx = np.zeros(1, np.float)\n"
QR = TORCH + "def f(x):\n    return torch.qr(x)\n"
TRIED = TORCH + "try:\n    %s\nexcept %s:\n    %s\n"
SCALE = "from torchvision import transforms\n"
HANDLED = TRIED % ("torch.cholesky(a)", "RuntimeError as e", "%s\n    raise")
ESCAPE = "import cgi\nfrom b import *\nx = cgi.escape(s)\n"
REPORTED = {
    "a pair as a default": {"a.py": SCALE + "def f(size=(320, 240)):\n    return transforms.Scale(size)\n"},
    "a pair from another file": {
        "a.py": SCALE + "from b import SIZE\nt = transforms.Scale(SIZE)\n",
        "b.py": "SIZE = 320, 240\n",
    },
    "a handler that tests the old text": {"a.py": HANDLED % "if 'singular' in str(e): exit()"},
    "a module's name that a star brings": {"a.py": ESCAPE, "b.py": "def html(): pass\n"},
    "a helper's name that a star brings": {
        "a.py": "import imp\nfrom b import *\nm = imp.load_source('m', 'm.py')\n",
        "b.py": "def load_source(path): pass\n",
    },
    "a name that another file supplies": {
        "a.py": FLOAT,
        "b.py": "import numpy\nnumpy.float = numpy.float32\n",
    },
    "a function that another file supplies": {
        "a.py": TORCH + "y = torch.rfft(x, 1)\n",
        "b.py": TORCH + "torch.rfft = mine\n",
    },
    "a probe": {"a.py": TRIED % ("torch.symeig(a, True)", "RuntimeError", "old = False")},
    "a setting that is only tried": {"a.py": TRIED % ("torch.set_deterministic(True)", "Exception", "pass")},
    "a newer fallback": {"a.py": TRIED % ("y = torch.rfft(x, 1)", "Exception", "y = torch.fft.rfft(x)")},
    "any other fallback": {"a.py": TRIED % ("y = torch.rfft(x, 1)", "Exception", "y = new(x)")},
    "a name with a fallback": {"a.py": "import numpy\n" + TRIED % ("y = f(numpy.float)", "", "y = f('f4')")},
    "a fallback in the caller": {"a.py": QR + TRIED % ("y = f(x)", "RuntimeError", "y = new(x)")},
    "a failure that is expected": {"a.py": TORCH + "with raises(RuntimeError):\n    y = torch.cholesky(a)\n"},
    "a child of a scripted module": {"a.py": QR, "b.py": TORCH + "g = torch.jit.script(Net())\n"},
    "a module that is no attribute": {"a.py": TORCH + "lr = torch.optim.sgd.required\n"},
    "a handler that another call needs": {
        "a.py": "import pkg_resources as p\nfolder = p.get_distribution('b').location\n"
        "try:\n    v = p.get_distribution('a').version\nexcept p.DistributionNotFound:\n    v = None\n"
    },
    "a handler that reads the old error": {
        "a.py": "import pkg_resources as p\n"
        "try:\n    v = p.get_distribution('a').version\nexcept p.DistributionNotFound as e:\n    v = e.req\n"
    },
    "a builtin that the renamed module lacks": {"a.py": "import __builtin__\nx = __builtin__.xrange(2)\n"},
    "a class that the renamed module lacks": {"a.py": "import httplib\nh = httplib.HTTP('a')\n"},
    "scripted by another file": {"a.py": QR, "b.py": TORCH + "from a import f\ng = torch.jit.script(f)\n"},
    "called by a script": {"a.py": QR + "@torch.jit.script\ndef g(x):\n    f(x)\n"},
    "a file that is opened elsewhere": {"a.py": "import cPickle\ndef save(o, f):\n    cPickle.dump(o, f)\n"},
    "an interpolation": {
        "a.py": "from torchvision import transforms as T\nt = T.RandomSizedCrop(8, CUBIC)\n"
    },
}
FIXED = {
    "a number as a default": ({"a.py": SCALE + "def f(n=8):\n    return transforms.Scale(n)\n"}, "Resize(n)"),
    "a handler that shows the text": ({"a.py": HANDLED % "print(e)"}, "linalg.cholesky(a)"),
    "the same module by a star": ({"a.py": ESCAPE, "b.py": "import html\n"}, "html.escape(s"),
    "a shim of the same meaning": (
        {"a.py": FLOAT, "b.py": "import numpy\nnumpy.float = float\n"},
        "(1, float)",
    ),
    "a fallback for bad data": (
        {"a.py": TRIED % ("L = torch.cholesky(a)", "RuntimeError", "L = torch.cholesky(a + jitter)")},
        "L = torch.linalg.cholesky(a)\n",
    ),
    "a function that hides its module": (
        {"a.py": TORCH + "torch.nn.parallel.distributed.replicate(m, d)\n"},
        "torch.nn.parallel.replicate(m, d)",
    ),
    "a stand-in for a singular matrix": (
        {"a.py": TRIED % ("x, _ = torch.solve(eye, a)", "", "x = eye")},
        "x = _solve_matrices(eye, a)",
    ),
    "a builtin that torch hides": ({"a.py": "from torch import *\n" + FLOAT}, "(1, builtins.float)"),
    "a lazy import": (
        {"a.py": "def f():\n    import torchvision\n    return torchvision.transforms.Scale(8)\n"},
        "def f():\n    import torchvision.transforms\n",
    ),
    "an import that waits for the environment": (
        {"a.py": "import os\nos.environ['A'] = '1'\nfrom torch import cholesky\nL = cholesky(a)\n"},
        "'1'\nimport torch\nL = torch.linalg.cholesky(a)\n",
    ),
}


@pytest.mark.parametrize("files", REPORTED.values(), ids=REPORTED)
def test_it_is_left_to_a_person(files, tmp_path):
    result = plan(write(tmp_path, files))
    assert result.patch == b""
    assert result.findings


@pytest.mark.parametrize(("files", "expected"), FIXED.values(), ids=FIXED)
def test_it_is_fixed(files, expected, tmp_path):
    migrate(write(tmp_path, files))
    assert expected in read(tmp_path)["a.py"].decode()
    assert not plan(tmp_path).findings


def test_the_targets_of_a_with_are_variables(tmp_path):
    text = "def f():\n    with place() as (lat, long):\n        return long\n"
    assert not plan(write(tmp_path, {"a.py": text})).findings


@pytest.mark.parametrize(
    ("name", "requirement", "is_old"),
    [
        ("pyproject.toml", 'torch = "^2.1"', False),
        ("pyproject.toml", 'torch = { version = ">=1.13", source = "a" }', False),
        ("requirements.txt", "torch<3", False),
        ("pyproject.toml", 'torch = "1.2.0"', False),  # it may be that of one group
        ("requirements.txt", "torch==1.2.0", True),
    ],
)
def test_an_old_pin_counts_only_if_the_other_requirements_agree(name, requirement, is_old, tmp_path):
    files = {
        "setup.py": "from setuptools import setup\nfrom torch.utils.cpp_extension import CppExtension\n"
        "setup(ext_modules=[CppExtension('ops', ['a.cpp'])])\n",
        "a.cpp": "#include <torch/extension.h>\nbool f(at::Tensor x) { return x.type().is_cuda(); }\n",
        "a.py": "import ops\nimport torch.nn.functional as F\ny = F.grid_sample(ops.f(x), g)\n",
        "requirements-paper.txt": "torch==1.2.0\n",
        name: requirement + "\n",
    }
    migrate(write(tmp_path, files))
    assert (b"align_corners" in read(tmp_path)["a.py"]) == is_old
