"""What warp-sync fixes, and where it holds back."""

import pytest
from native_cases import fixes
from trees import plan, write

VOTE = "template <int N> __device__ int vote(int x) { return x < N ? __ballot(x) : 0; }\n"
OUTER = "template <int N> __device__ int count(int x) { return vote<N>(x); }\n"
KERNEL = "__global__ void run(int* x) { *x = count<4>(*x); }\n"


def test_lanes_may_leave_a_function_through_a_macro(tmp_path):
    text = (
        "#define GUARD(i, n) if ((i) >= (n)) return\n"
        "__device__ void share(int* p) { GUARD(threadIdx.x, 5); *p = __shfl(*p, 0); }\n"
        "__global__ void run(int* p) { share(p); }"
    )
    assert fixes(tmp_path, "warp-sync", text) == ["unsafe"]


@pytest.mark.parametrize(("launch", "fix"), [("", "safe"), ("some<swap><<<1, 32>>>(p);", "unsafe")])
def test_a_shuffle_in_a_function_that_is_handed_on_may_lack_lanes(launch, fix, tmp_path):
    text = (
        "__device__ float swap(float v) { return __shfl_xor(v, 1); }\n"
        "__global__ void all(float* p) { *p = swap(*p); }\n"
        f"void run(float* p) {{ {launch} }}"
    )
    assert fixes(tmp_path, "warp-sync", text) == [fix]


@pytest.mark.parametrize(("bound", "fix"), [("this->length", "unsafe"), ("4", "safe")])
def test_a_copy_of_a_member_is_no_constant_bound(bound, fix, tmp_path):
    loop = f"const int n = {bound}; for (int i = 0; i < n; i++) v += __shfl_xor(v, 1);"
    text = (
        f"struct Row {{ int length; __device__ float sum(float v) {{ {loop} return v; }} }};\n"
        "__global__ void all(float* p, Row* rows) { *p = rows[threadIdx.x].sum(*p); }"
    )
    assert fixes(tmp_path, "warp-sync", text) == [fix]


@pytest.mark.parametrize(("ahead", "fix"), [("if (v < 0) return 0;", "unsafe"), ("v *= 2;", "safe")])
def test_a_lane_may_leave_a_function_from_an_inner_block(ahead, fix, tmp_path):
    text = (
        f"__device__ float swap(float v) {{ {{ {ahead} return __shfl_xor(v, 1); }} }}\n"
        "__global__ void all(float* p) { *p = swap(*p); }"
    )
    assert fixes(tmp_path, "warp-sync", text) == [fix]


@pytest.mark.parametrize(
    ("test", "fix"),
    [
        ("CUDA_VERSION < 9000 || defined(__HIP_PLATFORM_HCC__)", None),
        ("!(CUDA_VERSION >= 9000 && !defined(USE_ROCM))", None),
        ("CUDA_VERSION >= 9000 && !defined(USE_ROCM)", "safe"),
    ],
)
def test_a_branch_that_hip_shares_with_old_toolkits_gets_no_mask(test, fix, tmp_path):
    text = f"__global__ void k(float* x) {{\n#if {test}\n  x[0] = __shfl(x[0], 0);\n#endif\n}}"
    assert fixes(tmp_path, "warp-sync", text) == [fix]


@pytest.mark.parametrize(
    ("use", "fix"),
    [("if (threadIdx.x < 8) *x = sum(*x);", "unsafe"), ("apply(sum);", "unsafe"), ("*x = sum(*x);", "safe")],
)
def test_a_header_that_is_included_later_may_keep_lanes_away(use, fix, tmp_path):
    files = {
        "sum.cuh": "__device__ float sum(float v) { return v + __shfl_down(v, 1); }\n",
        "kernel.cuh": f"__global__ void b(float* x) {{ {use} }}\n",
        "a.cu": '#include "sum.cuh"\n#include "kernel.cuh"\n__global__ void a(float* x) { *x = sum(*x); }\n',
    }
    assert [each.fix for each in plan(write(tmp_path, files)).findings if each.rule == "warp-sync"] == [fix]


@pytest.mark.parametrize(("text", "severity"), [(VOTE + OUTER, "warning"), (VOTE + OUTER + KERNEL, "error")])
def test_a_vote_stops_the_build_only_in_a_template_that_is_used(text, severity, tmp_path):
    findings = plan(write(tmp_path, {"a.cu": text})).findings
    assert [(finding.rule, finding.severity) for finding in findings] == [("warp-sync", severity)]
