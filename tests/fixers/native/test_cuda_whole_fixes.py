"""A CUDA fix leaves no use behind, and keeps what the code did about a failure."""

import pytest
from trees import migrate, plan, read, repository, write

THC = "#include <THC/THC.h>\n"
STREAM = "k<<<1, 1, 0, THCState_getCurrentStream(state)>>>();"
STATE = "THCState* state = at::globalContext().lazyInitCUDA();"


def fixes(tmp_path, rule, text):
    findings = plan(write(tmp_path, {"a.cu": text + "\n"})).findings
    return [each.fix for each in findings if each.rule == rule]


def migrated(tmp_path, text):
    migrate(repository(tmp_path, {"a.cu": THC + text + "\n"}))
    return read(tmp_path)["a.cu"].decode()


@pytest.mark.parametrize(
    "head", ["void f(THCState* state, at::Tensor t) {", f"void f(at::Tensor t) {{ {STATE}"]
)
@pytest.mark.parametrize(("call", "stays"), [("THCudaTensor_sort", True), ("THCudaFree", False)])
def test_a_state_stays_while_a_macro_uses_it(head, call, stays, tmp_path):
    text = f"#define USE(x) {call}(state, x)\n{head} USE(p); }}"
    assert ("THCState* state" in migrated(tmp_path, text)) == stays


@pytest.mark.parametrize(
    "instantiation",
    [
        "template void run<float>(THCState* state, float* x);",
        "template void run(THCState*, float* x);",
        "#define MAKE(T) template void run<T>(THCState* state, T* x);\nMAKE(float)",
    ],
)
def test_an_instantiation_loses_the_parameter_with_its_template(instantiation, tmp_path):
    text = f"template <class T> void run(THCState* state, T* x) {{ {STREAM} }}\n{instantiation}"
    assert "THCState" not in migrated(tmp_path, text)


@pytest.mark.parametrize(("parameter", "count"), [("name", 2), ("unused", 0)])
def test_a_function_that_a_macros_argument_names_keeps_its_parameter(parameter, count, tmp_path):
    maker = f"#define MAKE({parameter}) void name(THCState* state, int n) {{ {STREAM} }}"
    text = f"void add(THCState* state, int n);\n{maker}\nMAKE({'add' if count else 1})"
    assert migrated(tmp_path, text).count("THCState* state") == count


@pytest.mark.parametrize(("initialisers", "stays"), [("state(state), n(1)", True), ("n(1)", False)])
def test_a_member_stays_with_its_initialiser(initialisers, stays, tmp_path):
    text = f"struct Op {{ Op(THCState* state) : {initialisers} {{ {STREAM} }} THCState* state; int n; }};"
    assert ("THCState* state;" in migrated(tmp_path, text)) == stays


@pytest.mark.parametrize(("name", "is_fixed"), [("__err", False), ("err", True)])
def test_the_new_check_does_not_hide_its_argument(name, is_fixed, tmp_path):
    text = f"{THC}void f() {{ cudaError_t {name} = g(); THCudaCheck({name}); }}"
    assert ("safe" in fixes(tmp_path, "thc-cuda-check", text)) == is_fixed


@pytest.mark.parametrize(
    ("check", "fix"),
    [
        ("#define CHECK(e) if ((e) != cudaSuccess) failed = true", "unsafe"),
        ("void CHECK(int e) { failed = e; }", "unsafe"),
        ("void stop(int e) { if (e) exit(1); }\n#define CHECK(e) stop(e)", "safe"),
        ("#define CHECK(e) THCudaCheck(e)", "safe"),
    ],
)
def test_an_allocation_throws_only_where_its_check_stopped(check, fix, tmp_path):
    text = f"{THC}{check}\nvoid f(void* p) {{ CHECK(THCudaMalloc(state, &p, 4)); }}"
    assert fixes(tmp_path, "thc-malloc", text) == [fix]


def test_a_projects_own_check_keeps_its_other_work(tmp_path):
    check = "#define TIMED(e) do { start(); THCudaCheck(e); stop(); } while (0)"
    assert "{ TIMED((c10::" in migrated(tmp_path, f"{check}\nvoid f() {{ TIMED(THCudaFree(state, p)); }}")


@pytest.mark.parametrize(
    ("query", "fix"),
    [
        ("p; if (d >= 0) cudaGetDeviceProperties(&p, d);", "unsafe"),
        ("p = {}; if (cudaGetDeviceProperties(&p, d)) warn();", "unsafe"),
        ("p = {}; CHECK(cudaGetDeviceProperties(&p, d));", "safe"),
        ("p; if (cudaGetDeviceProperties(&p, d)) return 0;", "safe"),
    ],
)
def test_properties_that_may_stay_unfilled_are_not_asked_for_again(query, fix, tmp_path):
    text = f"int rate(int d) {{ cudaDeviceProp {query} return p.clockRate; }}"
    assert fixes(tmp_path, "cuda-property", text) == [fix]


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ("if (status) return kPageable; return IS ? kDevice : kPinned;", "unsafe"),
        ("if (status) return upload(); if (IS) return 1; return mapped(a);", "unsafe"),
        ("if (status) return -1; return IS;", "unsafe"),
        ("if (status) return false; return IS;", "safe"),
        ("return (status == cudaSuccess) && (IS);", "safe"),
    ],
)
def test_pageable_memory_is_not_taken_for_pinned(body, fix, tmp_path):
    body = body.replace("IS", "a.memoryType == cudaMemoryTypeDevice")
    text = f"int f(cudaPointerAttributes a, cudaError_t status) {{ {body} }}"
    assert fixes(tmp_path, "cuda-property", text) == [fix]


@pytest.mark.parametrize(("result", "fix"), [("const int&", "unsafe"), ("int", "safe")])
def test_a_functors_base_made_a_value_of_a_reference(result, fix, tmp_path):
    functor = f"struct F : thrust::unary_function<int, int> {{ {result} operator()(const int& i); }};"
    text = f"{functor}\nauto it = thrust::make_transform_iterator(first, F());"
    assert fixes(tmp_path, "thrust-functor-base", text) == [fix]


@pytest.mark.parametrize(
    ("script", "fix"),
    [
        ('load_inline("m", "", cuda_sources=(HERE / "a.cu").read_text())', "unsafe"),
        ('cupy.RawModule(code=open(f"{HERE}/a.cu").read())', "unsafe"),
        ('cupy.RawModule(code=open("extra.cu").read())', "safe"),
        ('load("m", ["a.cu"], extra_cflags=open("flags").read().split())', "safe"),
    ],
)
def test_text_that_a_script_compiles_finds_no_helper_beside_it(script, fix, tmp_path):
    files = {"a.cu": "#include <cub/cub.cuh>\nauto largest = cub::Max();\n", "op.py": script + "\n"}
    findings = plan(write(tmp_path, files)).findings
    assert [each.fix for each in findings if each.rule == "cub-functor"] == [fix]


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
    ("parameters", "use", "stays"),
    [
        ("", "handle = THCState_getCurrentBlasHandle(state);", True),
        ("", "THCThrustAllocator allocator(state);", True),
        ("at::Tensor t", "THCThrustAllocator allocator(state);", False),
        ("", STREAM, False),
    ],
)
def test_cuda_is_still_set_up_for_what_allocates_indirectly(parameters, use, stays, tmp_path):
    text = migrated(tmp_path, f"void f({parameters}) {{ {STATE} {use} }}")
    assert "THC" not in text
    assert ("lazyInit" in text) == stays


@pytest.mark.parametrize("is_shared", [False, True])
def test_helpers_of_one_name_are_mended_apart(is_shared, tmp_path):
    caller = "void f(THCState* state) { check(state, 1); }\n"
    files = {
        "a.cu": f"{THC}void check(THCState* state, int n) {{ {STREAM} }}\n{caller.replace('f(', 'a(')}",
        "b.cu": f"{THC}void check(THCState* state, int n) {{ THCudaTensor_sort(state, n); }}\n{caller}",
    }
    if is_shared:
        files["check.h"] = f"{THC}void check(THCState* state, int n);\n"
    migrate(repository(tmp_path, files))
    assert (b"void check(int n)" in read(tmp_path)["a.cu"]) != is_shared
    assert b"check(state, 1)" in read(tmp_path)["b.cu"]
    assert plan(tmp_path).patch == b""


@pytest.mark.parametrize(
    ("rest", "kept"),
    [
        (
            "\n#ifdef BIAS\n  float* bias,\n#endif\n  int n",
            "f(\n#ifdef BIAS\n  float* bias,\n#endif\n  int n)",
        ),
        (" /* in */ int n", "f(/* in */ int n)"),
        ("\n  // sizes\n  int n", "f(// sizes\n  int n)"),
        (" // the state\n  int n", "f(int n)"),
    ],
)
def test_what_introduces_the_next_parameter_stays(rest, kept, tmp_path):
    assert kept in migrated(tmp_path, f"void f(THCState* state,{rest}) {{ {STREAM} }}")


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


@pytest.mark.parametrize(("macro", "fix"), [("atomic_add", "unsafe"), ("ATOMIC_ADD", "safe")])
def test_a_macro_of_the_helpers_name_would_replace_it(macro, fix, tmp_path):
    text = f"#include <ATen/ATen.h>\n#define {macro}(a, b) add(a, b)\n"
    text += "__global__ void k(at::Half* x) { atomicAdd(x, x[1]); }"
    assert fixes(tmp_path, "half-atomic-add", text) == [fix]


def test_a_designator_is_no_use_of_a_renamed_status(tmp_path):
    text = "void f() { auto status = g(); AT_CUDNN_CHECK(status); Result r{.status = status}; }"
    assert "{.status = cudnn_status}" in migrated(tmp_path, text)


@pytest.mark.parametrize(
    ("setting", "fix"),
    [
        ("cublasSetStream(HANDLE, side);", "unsafe"),
        ("auto handle = HANDLE; cublasSetStream(handle, side);", "unsafe"),
        ("cublasSetStream(HANDLE, THCState_getCurrentStream(state));", "safe"),
        ("cublasHandle_t handle; handle = HANDLE; cublasSetStream(handle, side);", "unsafe"),
        ("cublasSetStream_v2(HANDLE, side);", "unsafe"),
        ("cublasSetStream(HANDLE, side); cublasSetStream(HANDLE, THCState_getCurrentStream(state));", "safe"),
        ("cublasCreate(&own); cublasSetStream(own, side);", "safe"),
    ],
)
def test_a_handle_that_is_fetched_again_stays_on_its_stream(setting, fix, tmp_path):
    text = f"{THC}void f(cudaStream_t side) {{ {setting} cublasSscal(HANDLE, n, a, x, 1); }}"
    text = text.replace("HANDLE", "THCState_getCurrentBlasHandle(state)")
    assert ("unsafe" in fixes(tmp_path, "thc-handle", text)) == (fix == "unsafe")
    assert ("cublasSscal(at::cuda::" in migrated(tmp_path, text)) == (fix == "safe")


@pytest.mark.parametrize(
    ("text", "is_safe"),
    [
        ("void use() { cublasSetStream(HANDLE, side); }\nvoid f() { use(); scale(HANDLE); }", False),
        ("void use() { cublasSetStream(HANDLE, side); }\nvoid f() { scale(HANDLE); use(); }", True),
        ("auto get() { return HANDLE; }\nvoid f() { cublasSetStream(get(), side); scale(get()); }", False),
        ("auto get() { return HANDLE; }\nvoid f() { scale(get()); }", True),
        ("void f() { auto handle = HANDLE; cublasSetStream(handle, side); scale(handle); }", True),
    ],
)
def test_a_handle_stays_on_the_stream_that_another_function_gave_it(text, is_safe, tmp_path):
    text = THC + text.replace("HANDLE", "THCState_getCurrentBlasHandle(state)")
    assert (set(fixes(tmp_path, "thc-handle", text)) == {"safe"}) == is_safe


@pytest.mark.parametrize(("origin", "stays"), [("t.data_ptr()", True), ("host", True), ("table", False)])
def test_a_tensor_on_the_cpu_does_not_show_that_cuda_is_set_up(origin, stays, tmp_path):
    upload = f"void* p = THCudaMalloc(state, 8); cudaMemcpy(p, {origin}, 8, cudaMemcpyHostToDevice);"
    text = f"void f(at::Tensor t, int* table) {{ {STATE} void* host = t.data_ptr(); {upload} }}"
    assert ("lazyInitCUDA" in migrated(tmp_path, text)) == stays


@pytest.mark.parametrize(("predicate", "fix"), [("thrust::not1(Odd())", "unsafe"), ("Odd()", "safe")])
def test_an_adapter_reads_what_a_functors_base_declared(predicate, fix, tmp_path):
    functor = "struct Odd : thrust::unary_function<int, bool> { bool operator()(int i) const; };"
    text = f"{functor}\nauto end = thrust::remove_if(first, last, {predicate});"
    assert fixes(tmp_path, "thrust-functor-base", text) == [fix]


@pytest.mark.parametrize(("head", "stays"), [("template <class T>", True), ("using T = float;", False)])
def test_atens_atomics_stay_for_the_parts_of_a_generic_overload(head, stays, tmp_path):
    text = "#include <THC/THCAtomics.cuh>\ntemplate <class E> struct Vec { E x; };\n"
    text += f"{head} __device__ void atomicAdd(Vec<T>* p, Vec<T> v) {{ atomicAdd(&p->x, v.x); }}"
    assert ("ATen/cuda/Atomic.cuh" in migrated(tmp_path, text)) == stays


@pytest.mark.parametrize(
    ("before", "after", "fix"),
    [
        ("", "std::cin >> d;", "unsafe"),
        ("", "choose(d);", "unsafe"),
        ("int& best = d;", "best = 1;", "unsafe"),
        ("int best = d;", "best = 1; show(d); std::cout << d;", "safe"),
    ],
)
def test_a_device_number_may_change_without_an_assignment(before, after, fix, tmp_path):
    text = "void choose(int&);\nvoid show(const int& d);\n"
    text += f"int rate(int d) {{ {before} cudaDeviceProp p; cudaGetDeviceProperties(&p, d);"
    assert fixes(tmp_path, "cuda-property", f"{text} {after} return p.clockRate; }}") == [fix]


@pytest.mark.parametrize(("branch", "fix"), [("#elif __CUDA_ARCH__ >= 600", "unsafe"), ("#else", "safe")])
def test_the_host_pass_still_takes_a_branch(branch, fix, tmp_path):
    text = "#if __CUDA_ARCH__ < 600\n__device__ double atomicAdd(double* p, double v) { return add(p, v); }\n"
    text += f"#define FAST 0\n{branch}\n#define FAST 1\n#endif"
    assert fixes(tmp_path, "atomic-add-double", text) == [fix]


@pytest.mark.parametrize(("shared", "stays"), [("t, state", True), ("t", False)])
def test_a_state_stays_while_an_openmp_clause_names_it(shared, stays, tmp_path):
    loop = f"#pragma omp parallel for shared({shared})\nfor (int i = 0; i < 2; ++i) {{ {STREAM} }}"
    text = migrated(tmp_path, f"void f(at::Tensor t) {{\n{STATE}\n{loop}\n}}")
    assert (STATE in text) == stays
