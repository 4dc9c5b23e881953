"""What thc-state fixes, and where it holds back."""

import pytest
from native_cases import migrated

STATE = "THCState* state = at::globalContext().lazyInitCUDA();"
STREAM = "k<<<1, 1, 0, THCState_getCurrentStream(state)>>>();"


@pytest.mark.parametrize(
    "head", ["void f(THCState* state, at::Tensor t) {", f"void f(at::Tensor t) {{ {STATE}"]
)
@pytest.mark.parametrize(("call", "stays"), [("THCudaTensor_sort", True), ("THCudaFree", False)])
def test_a_state_stays_while_a_macro_uses_it(head, call, stays, tmp_path):
    text = f"#define USE(x) {call}(state, x)\n{head} USE(p); }}"
    assert ("THCState* state" in migrated(tmp_path, text)) == stays


@pytest.mark.parametrize(("initialisers", "stays"), [("state(state), n(1)", True), ("n(1)", False)])
def test_a_member_stays_with_its_initialiser(initialisers, stays, tmp_path):
    text = f"struct Op {{ Op(THCState* state) : {initialisers} {{ {STREAM} }} THCState* state; int n; }};"
    assert ("THCState* state;" in migrated(tmp_path, text)) == stays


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


@pytest.mark.parametrize(("origin", "stays"), [("t.data_ptr()", True), ("host", True), ("table", False)])
def test_a_tensor_on_the_cpu_does_not_show_that_cuda_is_set_up(origin, stays, tmp_path):
    upload = f"void* p = THCudaMalloc(state, 8); cudaMemcpy(p, {origin}, 8, cudaMemcpyHostToDevice);"
    text = f"void f(at::Tensor t, int* table) {{ {STATE} void* host = t.data_ptr(); {upload} }}"
    assert ("lazyInitCUDA" in migrated(tmp_path, text)) == stays


@pytest.mark.parametrize(("shared", "stays"), [("t, state", True), ("t", False)])
def test_a_state_stays_while_an_openmp_clause_names_it(shared, stays, tmp_path):
    loop = f"#pragma omp parallel for shared({shared})\nfor (int i = 0; i < 2; ++i) {{ {STREAM} }}"
    text = migrated(tmp_path, f"void f(at::Tensor t) {{\n{STATE}\n{loop}\n}}")
    assert (STATE in text) == stays
