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


@pytest.mark.parametrize(
    ("use", "fix"),
    [
        ("total(p, Whole());", "unsafe"),
        ("Whole op; total(p, op);", "unsafe"),
        ("auto op = Whole(); total(p, op);", "unsafe"),
        ("using Op = Whole; total(p, Op());", "unsafe"),
        ("mine::transform(p, p + 3, p, Whole());", "unsafe"),
        ("Whole op; thrust::transform(p, p + 3, p, op);", "safe"),
        ("auto const op = Whole(); thrust::transform(p, p + 3, p, op);", "safe"),
    ],
)
def test_a_converting_base_goes_only_if_thrust_merely_calls_the_functor(use, fix, tmp_path):
    functor = "struct Whole : thrust::unary_function<float, int> { float operator()(float x) const; };"
    assert fixes(tmp_path, "thrust-functor-base", f"{functor}\nvoid run(float* p) {{ {use} }}") == [fix]


@pytest.mark.parametrize(("launch", "fix"), [("", "safe"), ("some<swap><<<1, 32>>>(p);", "unsafe")])
def test_a_shuffle_in_a_function_that_is_handed_on_may_lack_lanes(launch, fix, tmp_path):
    text = (
        "__device__ float swap(float v) { return __shfl_xor(v, 1); }\n"
        "__global__ void all(float* p) { *p = swap(*p); }\n"
        f"void run(float* p) {{ {launch} }}"
    )
    assert fixes(tmp_path, "warp-sync", text) == [fix]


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


@pytest.mark.parametrize(("use", "is_fixed"), [("CHECK(f());", True), ("return CHECK(f());", False)])
def test_a_check_stays_in_a_macro_that_is_used_as_an_expression(use, is_fixed, tmp_path):
    text = f"{TORCH}#define CHECK(x) THCudaCheck(x)\nvoid run() {{ {use} }}"
    assert ("safe" in fixes(tmp_path, "thc-cuda-check", text)) == is_fixed


def test_an_index_base_that_the_build_may_define_is_reported(tmp_path):
    source = "#include <ATen/ATen.h>\nint first(int *values) { return values[TH_INDEX_BASE]; }\n"
    result = plan(write(tmp_path, {"op.cpp": source}))
    assert [(f.rule, f.severity, f.fix) for f in result.findings] == [("th-macro", "error", None)]


@pytest.mark.parametrize(
    ("text", "is_fixed"),
    [
        ("void relu(THCState* state, at::Tensor x) { relu(state, x); }", False),
        ("void relu(THCState* state, at::Tensor x) { ::relu(state, x); }", True),
        ("void relu(THCState* state, float* x) { relu(state, x); }", True),
        ("void launch(THCState* state, at::Tensor x) { launch(state, x); }", True),
        ("void free(THCState* state, void* p) { free(p); }", False),
        ("void free(THCState* state, Pool& pool) { pool.free(); }", True),
        ("static void sync(THCState* state) {}", False),
        ("void* malloc(THCState* state, size_t n) { return 0; }", False),
        ("void free(THCState* state, void* p) {}", False),
        ("namespace pool { void free(THCState* state, void* p) {} }", True),
        ("struct Pool { void sync(THCState* state); };\nvoid Pool::sync(THCState* state) {}", True),
        ("void sync(THCState* state, int device) {}", True),
        ("float max(THCState* state, float a, float b) { return a; }", False),
        ("float max(THCState* state, float* values, int n) { return 0; }", True),
        ("void run(int n, THCState* state = nullptr) {}\nvoid go() { run(1); }", True),
        ("void run_float(THCState* state) {}\n#define RUN(T) run_ ## T(state)", False),
        ("void run_cuda(THCState* state) {}\n#define CALL(f) f##_cuda(state)", False),
        ("void run_float(THCState* state) {}\n#define STOP(T) stop_##T()", True),
    ],
)
def test_a_state_stays_if_a_rival_or_an_unseen_call_counts_on_it(text, is_fixed, tmp_path):
    assert ("safe" in fixes(tmp_path, "thc-state-parameter", TORCH + text)) == is_fixed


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
