"""What thc-state-parameter fixes, and where it holds back."""

import pytest
from native_cases import THC, fixes, migrated
from trees import migrate, plan, read, repository

TORCH = "#include <ATen/ATen.h>\n"
STREAM = "k<<<1, 1, 0, THCState_getCurrentStream(state)>>>();"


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
