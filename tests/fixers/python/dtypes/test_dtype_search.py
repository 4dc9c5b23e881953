"""The rules about dtypes find a fault however it is spelled, and in code of any length."""

import textwrap

import pytest
from trees import plan, write

SETUP = "from torch.utils.cpp_extension import CppExtension\nCppExtension('ext', ['ext.cpp'])\n"
NATIVE = """#include <torch/extension.h>
void run(at::Tensor x) { x.data_ptr<uint8_t>(); }
PYBIND11_MODULE(ext, m) { m.def("run", &run); }
"""
HEAD = "import ext\nimport torch\nfrom compat import *\ndef f(a, b):\n"


def run(folder, body, head=HEAD):
    files = {"setup.py": SETUP, "ext.cpp": NATIVE, "compat.py": "from torch import gt as above\n"}
    return plan(write(folder, {**files, "m.py": head + textwrap.indent(body, "    ")}), from_torch="1.0")


def rules(result):
    return [finding.rule for finding in result.findings if finding.path.name == "m.py"]


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("keep = torch.gt(a, 0)\ndrop = torch.lt(b, 0)\nreturn keep - drop\n", "python-mask"),
        ("keep = above(a, 0)\nreturn (b  # all\n  - keep)\n", "python-mask"),
        ("keep = torch.gt(a, 0)\nkeep &= torch.ones(1).byte()\n", "python-mask"),
        ("return ~(a.byte())\n", "python-mask"),
        ("return torch.max(a, 1)[1] / 7\n", "integer-division"),
        ("return torch.median(a, 1)[1] / 7\n", "integer-division"),
        ("return a.short() / 7\n", "integer-division"),
        ("ext.run(torch.gt(a, 0))\n", "mask-argument"),
    ],
)
def test_a_fault_needs_no_telling_word(tmp_path, body, rule):
    assert rules(run(tmp_path, body)) == [rule]


def test_torch_in_a_comment_does_not_make_a_tensor(tmp_path):
    assert rules(run(tmp_path, "return 1 - a.eq(0)\n", head="# torch\ndef f(a):\n")) == []


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("m = 1 - torch.gt(a, 0)\n" + "a.masked_fill_(m, 0)\n" * 1000, 1001),
        ("m = torch.gt(a, 0)\nreturn [" + "1 - m, " * 2000 + "]\n", 2000),
        ("m = torch.gt(a, 0)\n" + "ext.run(m)\n" * 1000, 1000),
        ("return a" + ".abs().long()" * 200 + " / 2\n", 1),
    ],
    ids=["one mask", "one line", "one kernel", "one chain"],
)
def test_long_code_is_gone_through(tmp_path, body, count):
    assert len(rules(run(tmp_path, body))) == count


def test_a_mask_of_too_many_parts_is_refused(tmp_path):
    result = run(tmp_path, "m = a.byte()\n" + "m = m & b.byte()\n" * 500 + "a.masked_fill_(m, 0)\n")
    assert [skip.path.name for skip in result.skipped] == ["m.py"]


def test_a_long_chain_of_divisions_is_fixed_in_part_and_then_reported(tmp_path):
    result = run(tmp_path, "x = torch.ones(3).long()\n" + "x = x / 2\n" * 200)
    assert not result.skipped
    assert [each.fixed for each in result.findings if each.path.name == "m.py"] == [True] * 10 + [False]


def test_a_negated_mask_needs_no_other_minus_in_its_file(tmp_path):
    assert rules(run(tmp_path, "c = -torch.gt(a, 0)\n")) == ["python-mask"]
