"""The port removes the import of torch.utils.ffi, so it must leave no use of it behind."""

import pytest
from trees import FFI, migrate, read, write

ARGUMENTS = "('_ext.m', headers=['src/m.h'], sources=['src/m.c'], relative_to=__file__)"
IMPORT = "from torch.utils.ffi import create_extension\n"


@pytest.mark.parametrize(
    ("start", "is_ported"),
    [
        (f"{IMPORT}make = create_extension\nffi = make", False),
        ("import torch.utils.ffi\nmake = torch.utils.ffi.create_extension\nffi = make", False),
        (f"{IMPORT}print(create_extension)\nffi = create_extension", False),
        ("from torch.utils.ffi import create_extension as make\nffi = make", True),
        ("import torch.utils.ffi\nffi = torch.utils.ffi.create_extension", True),
        ("from torch.utils import ffi as tools\nffi = tools.create_extension", True),
        ("from torch.utils.ffi import *\nffi = create_extension", True),
    ],
)
def test_only_calls_are_ported(tmp_path, start, is_ported):
    before = read(write(tmp_path, FFI | {"build.py": f"{start}{ARGUMENTS}\nffi.build()\n"}))
    migrate(tmp_path)
    assert (read(tmp_path) != before) == is_ported
