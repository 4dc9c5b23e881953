"""Words only wake a rule. Skipping a file never changes a finding, and neither does a comment."""

import gates
import pytest
from trees import FIXTURES, copy, plan, write

from thc2aten.engine import registry
from thc2aten.engine.catalog import load_catalog
from thc2aten.project.files.text import language_of

TREES = [f"{rule}/{side}" for rule in load_catalog().rules for side in ("before", "keep")]
PROSE = """
we print nothing; this takes long; width is x1 - x0, and 1 - mask or n / 2 (see torch.utils.ffi,
create_extension, torch.utils.cpp_extension, CUDAExtension, CppExtension, BuildExtension, load, load_inline,
load_library, setup(), import torch, from torch.autograd import Function, Variable, PYBIND11_MODULE, nvcc,
make, .byte(), .long(), .data[0], volatile=True)
"""


def outcome(tree):
    result = plan(tree, unsafe_fixes=True, hints=True, jobs=1)
    findings = [(f.path, f.line, f.column, f.rule, f.severity, f.fix, f.message) for f in result.findings]
    return findings, result.skipped


def comment(language):
    words = sorted({word for fixer in registry.every_fixer() for word in fixer.words})
    opener = "//" if language == "c++" else "#"
    return f"\n{opener} {' '.join([*PROSE.split(), *words])}\n".encode()


@pytest.mark.parametrize("name", TREES)
def test_open_gates_find_the_same(name, tmp_path):
    tree = copy(FIXTURES / name, tmp_path / "tree")
    gated = outcome(tree), plan(tree, unsafe_fixes=True).patch
    with gates.opened():
        assert (outcome(tree), plan(tree, unsafe_fixes=True).patch) == gated


@pytest.mark.parametrize("name", TREES)
def test_a_comment_changes_no_finding(name, tmp_path):
    tree = copy(FIXTURES / name, tmp_path / "tree")
    plain = outcome(tree)
    for path in tree.rglob("*"):
        if path.is_file() and (language := language_of(path)):
            path.write_bytes(path.read_bytes() + comment(language))
    assert outcome(tree) == plain


def test_a_comment_in_a_shared_header_defines_nothing(tmp_path):
    files = {
        "op.h": "// saturate clamps\n",
        "host.cpp": '#include "op.h"\nfloat saturate(float x) { return x; }\n',
        "op.cu": '#include "op.h"\n__global__ void k(float* p) { *p = saturate(*p); }\n',
    }
    assert b"__saturatef(*p)" in plan(write(tmp_path, files)).patch
