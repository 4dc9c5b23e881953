"""Where the old meaning is in doubt, the code stays and a finding says so."""

import pytest
from trees import plan, write

HEAD = "#include <ATen/ATen.h>\n"
CASES = {
    "a macro that calls a member of the type": (
        "#define ON(T) switch (T.scalarType()) { default: break; }\nvoid f(at::Tensor x) { ON(x.type()); }",
        ("type-call", "warning", None),
    ),
    "a type that is passed on": (
        "void f(at::Tensor x) { helper(x.type()); }",
        ("type-call", "warning", None),
    ),
    "an unknown receiver": ("void f() { elsewhere().data<float>(); }", ("data-ptr", "warning", "unsafe")),
    "a template that also takes CUDA's half": (
        "template <typename T> T* g(at::Tensor x) { return x.data<T>(); }\n"
        "void f(at::Tensor x) { g<__half>(x); }",
        ("data-ptr", "error", None),
    ),
    "an error used as a value": ('void f() { return AT_ERROR("x"); }', ("at-assert", "error", None)),
    "a format that is no literal": ("void f(char* s) { THError(s, 1); }", ("th-check", "error", None)),
    "a format that misses a value": ('void f() { THError("%d %d", 1); }', ("th-check", "error", None)),
    "a state kept in a member": (
        "struct Op {\n  Op() : state(0) {}\n  THCState* state;\n};",
        ("thc-state", "error", None),
    ),
    "a name that only a macro mentions": ("#define GEMM THCudaBlas_Sgemm", ("thc-blas", "error", None)),
    "a shuffle under a condition": (
        "__global__ void k(float* x) { if (x[threadIdx.x]) x[0] = __shfl(x[1], 0); }",
        ("warp-sync", "error", "unsafe"),
    ),
    "a float buffer that may hold halves": (
        "__global__ void k(float* x, int i) { atomicAdd((__half*)x, __float2half(i)); x[0] = 1; }",
        ("atomic-add-half-cast", "error", "unsafe"),
    ),
    "a long pointer that leaves the project": (
        "void f(at::Tensor x) { elsewhere(x.data_ptr<long>()); }",
        ("long-pointer", "warning", None),
    ),
    "a header with no successor": (
        "#include <ATen/LegacyTHFunctionsCPU.h>",
        ("legacy-include", "error", None),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_native_code(case, tmp_path):
    text, expected = CASES[case]
    result = plan(write(tmp_path, {"a.cu": HEAD + text}))
    assert [(finding.rule, finding.severity, finding.fix) for finding in result.findings] == [expected]
    assert result.patch == b""


@pytest.mark.parametrize(
    ("script", "severity"),
    [
        (
            "Extension('a', [], extra_compile_args=flags)\nCppExtension('b', [], extra_compile_args=flags)",
            "error",
        ),
        ("compile_somehow(flags)", "warning"),
    ],
)
def test_a_flag_that_another_build_may_need(script, severity, tmp_path):
    head = "from torch.utils.cpp_extension import CppExtension\nflags = ['-std=c++11']\n"
    result = plan(write(tmp_path, {"setup.py": head + script}))
    assert [(finding.severity, finding.fix) for finding in result.findings] == [(severity, "unsafe")]
    assert result.patch == b""
