"""What thc-cuda-check fixes, and where it holds back."""

import pytest
from native_cases import THC, fixes

TORCH = "#include <ATen/ATen.h>\n"


@pytest.mark.parametrize(("use", "is_fixed"), [("CHECK(f());", True), ("return CHECK(f());", False)])
def test_a_check_stays_in_a_macro_that_is_used_as_an_expression(use, is_fixed, tmp_path):
    text = f"{TORCH}#define CHECK(x) THCudaCheck(x)\nvoid run() {{ {use} }}"
    assert ("safe" in fixes(tmp_path, "thc-cuda-check", text)) == is_fixed


@pytest.mark.parametrize(("name", "is_fixed"), [("__err", False), ("err", True)])
def test_the_new_check_does_not_hide_its_argument(name, is_fixed, tmp_path):
    text = f"{THC}void f() {{ cudaError_t {name} = g(); THCudaCheck({name}); }}"
    assert ("safe" in fixes(tmp_path, "thc-cuda-check", text)) == is_fixed
