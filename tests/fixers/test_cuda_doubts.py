"""Code that resembles what a CUDA fix is for, and gets it only where that is proven."""

import pytest
from trees import plan, write

TORCH = "#include <ATen/ATen.h>\n"


def fixes(tmp_path, rule, text, name="a.cu"):
    return [each.fix for each in plan(write(tmp_path, {name: text + "\n"})).findings if each.rule == rule]


@pytest.mark.parametrize(
    ("call", "is_fixed"),
    [
        ("thrust::fill(first, last, 1)", False),
        ("grid.fill(first, last, 1)", False),
        ("fill(first, last)", False),
        ("fill(nullptr, last, 1)", True),
        ("fill(context.state, last, 1)", True),
    ],
)
def test_an_argument_of_unknown_type_goes_only_from_a_call_of_the_function(call, is_fixed, tmp_path):
    text = f"void fill(THCState* state, float* p, int v) {{}}\nvoid run() {{ {call}; }}"
    assert ("safe" in fixes(tmp_path, "thc-state-parameter", text)) == is_fixed


@pytest.mark.parametrize(
    ("overload", "fix"),
    [
        ("", "safe"),
        ("inline void atomicAdd(float* a, float v) { *a += v; }", "unsafe"),
        (
            "#ifndef __CUDACC__\nC10_HOST_DEVICE void atomicAdd(float* a, float v) { *a += v; }\n#endif",
            "unsafe",
        ),
    ],
)
def test_the_atomics_helper_does_not_stand_in_for_a_cpu_overload(overload, fix, tmp_path):
    grid = "template <class T> struct Grid { T* d; C10_HOST_DEVICE void add(T v) { atomicAdd(d, v); } };"
    text = f"{TORCH}{overload}\n{grid}\nauto narrow = at::kHalf;"
    assert fixes(tmp_path, "half-atomic-add", text) == [fix]


@pytest.mark.parametrize(
    ("result", "value", "fix"),
    [("void", "float", "safe"), ("void", "__half", "unsafe"), ("__half", "float", "unsafe")],
)
def test_a_wrapper_that_passes_cudas_half_is_for_half_alone(result, value, fix, tmp_path):
    text = (
        f"{TORCH}template <class T> __device__ {result} add(T* p, {value} v) {{ atomicAdd((__half*)p, v); }}"
    )
    assert fixes(tmp_path, "atomic-add-half-cast", text) == [fix]


@pytest.mark.parametrize(
    ("returned", "use", "fix"),
    [
        ("int", "make_transform_iterator(p, Positive())", "safe"),
        ("bool", "make_transform_iterator(p, Positive())", "unsafe"),
        ("bool", "count_if(p, p + 3, Positive())", "safe"),
    ],
)
def test_a_functors_base_stays_if_it_converts_results(returned, use, fix, tmp_path):
    text = (
        f"struct Positive : thrust::unary_function<float, int> {{ {returned} operator()(float x) const; }};\n"
        f"auto run(float* p) {{ return thrust::{use}; }}"
    )
    assert fixes(tmp_path, "thrust-functor-base", text) == [fix]


@pytest.mark.parametrize(
    ("query", "fix"),
    [
        ("cudaGetDeviceProperties(&p, n);", "safe"),
        ("for (int i = 0; i < n; i++) cudaGetDeviceProperties(&p, i);", "unsafe"),
        ("int i; for (i = 0; i < n; i++) cudaGetDeviceProperties(&p, i);", "unsafe"),
        ("if (int i = pick()) cudaGetDeviceProperties(&p, i);", "unsafe"),
        ("\n#ifdef MANY\nint i = 1; cudaGetDeviceProperties(&p, i);\n#endif\n", "unsafe"),
        ("cudaGetDeviceProperties(&p, pool.device); pool.next();", "unsafe"),
    ],
)
def test_a_device_is_named_again_only_if_it_is_the_same(query, fix, tmp_path):
    text = f"int rate(int n) {{ cudaDeviceProp p; {query} return p.clockRate; }}"
    assert fixes(tmp_path, "cuda-property", text) == [fix]


def test_lanes_may_leave_a_function_through_a_macro(tmp_path):
    text = (
        "#define GUARD(i, n) if ((i) >= (n)) return\n"
        "__device__ void share(int* p) { GUARD(threadIdx.x, 5); *p = __shfl(*p, 0); }\n"
        "__global__ void run(int* p) { share(p); }"
    )
    assert fixes(tmp_path, "warp-sync", text) == ["unsafe"]
