"""What atomic-add-double fixes, and where it holds back."""

import pytest
from native_cases import fixes


@pytest.mark.parametrize(("branch", "fix"), [("#elif __CUDA_ARCH__ >= 600", "unsafe"), ("#else", "safe")])
def test_the_host_pass_still_takes_a_branch(branch, fix, tmp_path):
    text = "#if __CUDA_ARCH__ < 600\n__device__ double atomicAdd(double* p, double v) { return add(p, v); }\n"
    text += f"#define FAST 0\n{branch}\n#define FAST 1\n#endif"
    assert fixes(tmp_path, "atomic-add-double", text) == [fix]
