"""What half-atomic-add fixes, and where it holds back."""

import pytest
from native_cases import fixes, migrated
from trees import plan, write

TORCH = "#include <ATen/ATen.h>\n"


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


@pytest.mark.parametrize(("macro", "fix"), [("atomic_add", "unsafe"), ("ATOMIC_ADD", "safe")])
def test_a_macro_of_the_helpers_name_would_replace_it(macro, fix, tmp_path):
    text = f"#include <ATen/ATen.h>\n#define {macro}(a, b) add(a, b)\n"
    text += "__global__ void k(at::Half* x) { atomicAdd(x, x[1]); }"
    assert fixes(tmp_path, "half-atomic-add", text) == [fix]


@pytest.mark.parametrize(("head", "stays"), [("template <class T>", True), ("using T = float;", False)])
def test_atens_atomics_stay_for_the_parts_of_a_generic_overload(head, stays, tmp_path):
    text = "#include <THC/THCAtomics.cuh>\ntemplate <class E> struct Vec { E x; };\n"
    text += f"{head} __device__ void atomicAdd(Vec<T>* p, Vec<T> v) {{ atomicAdd(&p->x, v.x); }}"
    assert ("ATen/cuda/Atomic.cuh" in migrated(tmp_path, text)) == stays
