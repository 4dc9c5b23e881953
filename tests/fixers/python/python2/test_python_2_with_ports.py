"""What one rule writes must not hold back the conversion of a Python 2 file."""

from trees import FUNCTION, migrate, plan, write

USER = """
import torch.utils.cpp_extension

op = torch.utils.cpp_extension.load("op", ["op.cpp"])
doubling = Scale(2)
print "loaded"
"""


def test_a_ported_function_leaves_its_file_convertible(tmp_path):
    migrate(write(tmp_path, {"op.cpp": "#include <torch/extension.h>\n", "scale.py": FUNCTION + USER}))
    text = (tmp_path / "scale.py").read_text()
    assert "vars(instance)" in text and 'print("loaded")' in text


OLD_EXTENSION = {
    "op/__init__.py": "from modules import Pool\n",
    "op/src/pool.h": "int pool(THFloatTensor *x, THFloatTensor *y);\nint _version(void);\n",
    "op/src/pool.c": "#include <TH/TH.h>\nint pool(THFloatTensor *x, THFloatTensor *y) { return 1; }\n"
    "int _version(void) { return 1; }\n",
    "op/_ext/__init__.py": "",
    "op/_ext/pool/__init__.py": "from torch.utils.ffi import _wrap_function\n"
    "from ._pool import lib as _lib, ffi as _ffi\n\n__all__ = dir(_lib)\n",
    "op/build.py": """
import os
import torch
from torch.utils.ffi import create_extension

here = os.path.dirname(os.path.realpath(__file__))
print here
sources = ['src/pool.c']
sources = [os.path.join(here, name) for name in sources]
if torch.cuda.is_available():
    print 'Including CUDA code.'
ffi = create_extension('_ext.pool', headers=['src/pool.h'], sources=sources, relative_to=__file__)

if __name__ == '__main__':
    ffi.build()
""",
    "op/functions.py": """
import torch
from torch.autograd import Function
from _ext import pool


class PoolFunction(Function):
    def __init__(self, size, scale):
        self.size = int(size)
        self.scale = float(scale)

    def forward(self, x):
        if x.dim() != 4:
            raise ValueError('expected 4 dimensions, got {}'.format('x'.join(map(str, x.size()))))
        if not x.is_cuda:
            print 'on the CPU'
        n, c, h, w = x.size()
        y = x.new(n, c, self.size, self.size).zero_()
        pool.pool(x.contiguous(), y)
        return y

    def backward(self, grad):
        return grad * self.scale
""",
    "op/modules.py": """
import math
import torch.nn as nn
from torch.nn.modules.utils import _pair
from functions import PoolFunction


class Pool(nn.Module):
    def __init__(self, channels, kernel, groups=1):
        super(Pool, self).__init__()
        assert channels % groups == 0
        self.kernel = _pair(kernel)
        for k in self.kernel:
            channels *= k
        self.scale = 1. / math.sqrt(channels)

    def forward(self, x):
        return PoolFunction(self.kernel[0], self.scale)(x)

    def __repr__(self):
        return self.__class__.__name__ + '(' + str(self.scale) + ')'
""",
    "train.py": "from op import Pool\n",
}


def test_the_script_and_wrappers_of_an_old_extension_are_converted_by_default(tmp_path):
    result = migrate(write(tmp_path, OLD_EXTENSION))
    assert [(f.path.name, f.line, f.message) for f in result.findings if not f.fixed] == []
    assert "print(here)" in (tmp_path / "op/build.py").read_text()
    assert "print('on the CPU')" in (tmp_path / "op/functions.py").read_text()
    assert plan(tmp_path).patch == b""


def test_a_unit_test_beside_the_wrapper_leaves_it_convertible(tmp_path):
    test = "import unittest\nclass Test(unittest.TestCase):\n    pass\nunittest.main()\n"
    migrate(write(tmp_path, {"op.cpp": "#include <torch/extension.h>\n", "scale.py": FUNCTION + USER + test}))
    assert 'print("loaded")' in (tmp_path / "scale.py").read_text()
