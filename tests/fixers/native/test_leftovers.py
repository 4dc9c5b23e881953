"""What no rule could fix is still reported."""

import pytest
from trees import plan, write

HEAD = "#include <ATen/ATen.h>\nvoid f(at::Tensor x, void* p, size_t n, cudaStream_t s) {\n"


def findings(folder, body):
    text = HEAD.encode() + (body if isinstance(body, bytes) else body.encode()) + b"\n}\n"
    return plan(write(folder, {"a.cu": text})).findings


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            "at::logspace(0, 1)",
            "logspace took these arguments in torch 1.10; it now takes (start, end, steps",
        ),
        ("torch::affine_grid_generator(x, {1, 1, 2, 2})", "it now takes (theta, size, align_corners)"),
        ("at::frobenius_norm(x)", "it now takes (self, dim, [keepdim])"),
        ("cudaGraphGetEdges(graph, from, to, &n)", "took these arguments in CUDA 11.8"),
        ("at::isIntegralType(x.scalar_type())", "took these arguments in torch 2.5"),
        ("cub::DeviceReduce::Sum(p, n, in, out, 9, s, verbose())", "no longer takes debug_synchronous"),
    ],
)
def test_a_call_that_no_present_overload_takes(call, message, tmp_path):
    (finding,) = findings(tmp_path, f"  {call};")
    assert (finding.rule, finding.fix) == ("changed-arguments", None) and message in finding.message


@pytest.mark.parametrize("call", ["at::linspace(0, 1)", "at::native_layer_norm(x, x, x, 2, 3, 1e-5)"])
def test_a_call_that_another_rule_knows_has_one_finding(call, tmp_path):
    (finding,) = findings(tmp_path, f"  {call};")
    assert finding.rule != "changed-arguments"


def test_a_templates_placeholder_does_not_hide_a_call(tmp_path):
    assert [finding.rule for finding in findings(tmp_path, "  g(x.data<{{ t }}>());")] == ["data-ptr"]


@pytest.mark.parametrize(("character", "encoding"), [("能", "shift_jis"), ("誠", "gbk"), ("功", "big5")])
@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("  // {}\n  THCudaCheck(cudaGetLastError());", "thc-cuda-check"),
        ('  puts("{}"); THCudaTensor_free(state, t); puts("x");', "th-api"),
        ("  // {}\r\n  g(x.data<float>());", "data-ptr"),
        ("  // {}\n#include <THC/THC.h>", "legacy-include"),
    ],
)
def test_a_character_that_ends_in_a_backslash_hides_nothing(body, rule, character, encoding, tmp_path):
    assert character.encode(encoding).endswith(b"\\")
    (finding,) = findings(tmp_path, body.format(character).encode(encoding))
    assert (finding.rule, finding.fixed) == (rule, False) and "0x5C" in finding.message


def test_a_real_escape_after_such_a_byte_changes_nothing(tmp_path):
    (finding,) = findings(tmp_path, '  puts("é\\n THCudaCheck"); AT_CHECK(n);')
    assert (finding.rule, finding.fixed) == ("at-check", True)


@pytest.mark.parametrize(
    ("others", "severity"),
    [
        ({"op.cpp": ""}, "warning"),
        ({"op.cpp": '#include "old.h"\n'}, "error"),
        ({"op.cpp": "", "build.py": "headers = ['old.h']\n"}, "error"),
        ({}, "error"),
    ],
)
def test_a_header_that_nothing_includes_stops_no_build(others, severity, tmp_path):
    result = plan(write(tmp_path, {"old.h": "int f(THCudaTensor* t);\n", **others}))
    assert [finding.severity for finding in result.findings] == [severity]


@pytest.mark.parametrize("size", ["sizeof(long)", "bytes"])
def test_a_copy_that_is_counted_in_longs_is_left_to_a_person(size, tmp_path):
    body = f"size_t bytes = sizeof(long); memcpy(t.data_ptr<long>(), from, {size});"
    result = plan(write(tmp_path, {"a.cpp": f"void f(at::Tensor t, long* from) {{ {body} }}\n"}))
    assert [f.fixed for f in result.findings if f.rule == "long-pointer"] == [False]
