"""Rewrites of THC's calls that are whole or absent."""

import pytest
from native_cases import migrated
from trees import plan, write


def test_an_index_base_that_the_build_may_define_is_reported(tmp_path):
    source = "#include <ATen/ATen.h>\nint first(int *values) { return values[TH_INDEX_BASE]; }\n"
    result = plan(write(tmp_path, {"op.cpp": source}))
    assert [(f.rule, f.severity, f.fix) for f in result.findings] == [("th-macro", "error", None)]


@pytest.mark.parametrize(
    ("call", "is_fixed"),
    [
        ("#ifdef F\nTHCudaBlas_Sdot(\n#else\nTHCudaBlas_Ddot(\n#endif\nstate, n, x, 1, x, 1);", False),
        ("THCudaBlas_Sdot(state,\n#ifdef F\nn,\n#else\n1,\n#endif\nx, 1, x, 1);", False),
        ("#ifdef F\nTHCudaBlas_Sdot(state, n, x, 1, x, 1);\n#endif", True),
    ],
)
def test_a_rewritten_call_takes_no_half_of_a_conditional_along(call, is_fixed, tmp_path):
    text = migrated(tmp_path, f"void f(float* x, int n) {{\n{call}\n}}")
    assert text.count("#ifdef F") == text.count("#endif") == 1
    assert ("cublas::dot" in text) == is_fixed
