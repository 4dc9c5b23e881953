"""Fixes that meet in one expression give the same, right result in any order of their rules."""

import pytest
from trees import migrate, write

from thc2aten.engine import registry

HEAD = "#include <ATen/ATen.h>\n#include <THC/THCNumerics.cuh>\n#include <thrust/tuple.h>\n"
FUNCTION = "void f(at::Tensor x, at::Tensor i, at::Tensor j, thrust::tuple<float> t) {{\n  g({});\n}}\n"
NESTED = {
    "x.index(i).data<half>()": "reinterpret_cast<half*>(at::index(x, {i}).data_ptr<at::Half>())",
    "x.index(i).index(j)": "at::index(at::index(x, {i}), {j})",
    "ScalarConvert<int,float>::to(t.get<0>())": "static_cast<float>(static_cast<int>(thrust::get<0>(t)))",
    "__shfl_down(t.get<0>(), 1)": "__shfl_down_sync(0xffffffff, thrust::get<0>(t), 1)",
}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("old", NESTED)
def test_wrappers_nest_as_their_expressions_do(old, step, tmp_path, monkeypatch):
    in_order = registry.for_file
    monkeypatch.setattr(registry, "for_file", lambda language: in_order(language)[::step])
    migrate(write(tmp_path, {"a.cu": HEAD + FUNCTION.format(old)}), unsafe_fixes=True)
    assert f"  g({NESTED[old]});" in (tmp_path / "a.cu").read_text()
