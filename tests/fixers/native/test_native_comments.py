"""A word that only a comment holds turns no native rule on or off. The same word in code does."""

import pytest
from trees import plan, write

HEAD = "#include <ATen/ATen.h>\n"
# The code, a word that matters to its rule, and the word as code.
CASES = {
    "at-assert": ('void f() { AT_ERROR("x"); }', "void g() { THCudaCheck(0); }"),
    "cuda-property": (
        "bool f(cudaPointerAttributes a) { return a.memoryType == cudaMemoryTypeDevice; }",
        "__managed__ int n;",
    ),
    "cudnn-check-status": ("void f() { auto status = g(); AT_CUDNN_CHECK(status); }", "int cudnn_status;"),
    "thrust-tuple-get": ("template <class T> int f(T t) { return t.get<0>(); }", "using namespace thrust;"),
    "lossy-arithmetic": ("#define UP(a, b) (a + b - 1) / b", "float g() { return floorf(1); }"),
    "std-name-clash": ("float lerp(float a, float b, float t) { return a; }", "int own_lerp;"),
}


@pytest.mark.parametrize("rule", CASES)
def test_only_code_decides(rule, tmp_path):
    text, other = CASES[rule]

    def found(last_line):
        findings = plan(write(tmp_path, {"a.cu": f"{HEAD}{text}\n{last_line}\n"}), hints=True).findings
        return [(each.line, each.severity, each.fix) for each in findings if each.rule == rule]

    assert found(f"// {other}") == found("") != found(other)
