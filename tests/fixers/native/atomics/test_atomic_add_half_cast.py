"""What atomic-add-half-cast fixes, and where it holds back."""

import pytest
from native_cases import fixes

TORCH = "#include <ATen/ATen.h>\n"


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
    ("body", "dispatch", "fix"),
    [
        ("{add}", "_AND_HALF", "safe"),
        ("{add}", "", "unsafe"),
        ("if (is_half) {add} else *sum += *x;", "_AND_HALF", "unsafe"),
        ("if (!is_half) {{ *sum += *x; return; }} {add}", "_AND_HALF", "unsafe"),
        ("{add} *x = __half2float(*(__half*)sum);", "_AND_HALF", "unsafe"),
    ],
)
def test_a_cast_to_half_is_kept_where_the_memory_may_hold_halves(body, dispatch, fix, tmp_path):
    body = body.format(add="atomicAdd((__half*)sum, __float2half(*x));")
    text = (
        f"{TORCH}template <class T> __global__ void add(T* sum, float* x, bool is_half) {{ {body} }}\n"
        f'void run(at::Tensor t) {{ AT_DISPATCH_FLOATING_TYPES{dispatch}(t.scalar_type(), "add", [&] {{\n'
        "  add<scalar_t><<<1, 1>>>(t.data_ptr<scalar_t>(), 0, true); }); }"
    )
    assert fixes(tmp_path, "atomic-add-half-cast", text) == [fix]
