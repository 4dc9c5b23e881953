"""What the `#if` conditions around `HERE` say."""

import pytest

from thc2aten.project.guards import cpp
from thc2aten.project.known import targets
from thc2aten.syntax.cpp import Code


@pytest.mark.parametrize(
    ("question", "condition", "expected"),
    [
        (cpp.is_for_amd, "defined(USE_ROCM)", True),
        (cpp.is_for_amd, "!defined(USE_ROCM)", False),
        (cpp.is_for_amd, "defined(CHIP)", False),
        (cpp.is_for_amd, "defined(USE_ROCM) || CUDA_VERSION < 9000", False),
        (cpp.is_for_amd_or_old, "defined(USE_ROCM) || CUDA_VERSION < 9000", True),
        (cpp.is_hidden_from_nvcc, "!defined(__CUDACC__)", True),
        (cpp.is_hidden_from_nvcc, "!defined(MINE)", False),
        (cpp.is_hidden_from_newest_standard, "__cplusplus < 201703L", True),
        (cpp.is_behind_unknown_version, "MY_VERSION < 2", True),
        (cpp.is_behind_unknown_version, "MINE && CUDA_VERSION > 9000", False),
    ],
)
def test_a_condition(question, condition, expected):
    text = f"#if {condition}\nint HERE;\n#endif\n"
    assert question(Code(text, targets.TOOLCHAINS), text.index("HERE")) is expected
