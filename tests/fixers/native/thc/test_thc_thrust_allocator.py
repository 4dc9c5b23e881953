"""What thc-thrust-allocator fixes, and where it holds back."""

import pytest
from native_cases import fixes

TORCH = "#include <ATen/ATen.h>\n"


@pytest.mark.parametrize(
    ("text", "is_fixed"),
    [
        ("struct Sorter { THCThrustAllocator a; Sorter() : a(state) {} };", False),
        ("typedef THCThrustAllocator Allocator;", False),
        ("auto a = std::make_shared<THCThrustAllocator>(state);", False),
        ("struct Sorter { THCThrustAllocator* a; };", True),
        ("void sort(THCThrustAllocator& a);", True),
    ],
)
def test_an_allocator_is_not_renamed_apart_from_its_argument(text, is_fixed, tmp_path):
    assert ("safe" in fixes(tmp_path, "thc-thrust-allocator", TORCH + text)) == is_fixed
