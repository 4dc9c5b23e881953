"""Working code keeps working: tests/fixtures/working is written to tempt every safe rule."""

import re
import subprocess
from pathlib import Path

import pytest
from trees import FIXTURES, copy, migrate, plan, read, write

from thc2aten.engine.catalog import load_catalog

WORKING = FIXTURES / "working"


def test_every_safe_rule_is_tempted():
    text = b"\n".join(read(WORKING).values()).decode()
    tempted = {rule for line in re.findall(r"tempts: (.*)", text) for rule in line.split()}
    assert tempted == {rule.id for rule in load_catalog().rules.values() if rule.fix == "safe"}


def test_it_has_no_error(tmp_path):
    result = plan(copy(WORKING, tmp_path / "tree"))
    assert [(f.rule, f.source_line) for f in result.findings if f.severity == "error"] == []


@pytest.mark.build
def test_it_gives_the_same_numbers_after_a_migration(torch_python, nvcc, tmp_path, monkeypatch):
    """Its kernels are compiled everywhere, and run where there is a GPU."""
    tree = copy(WORKING, tmp_path / "tree")
    site = subprocess.check_output([torch_python, "-c", "import torch; print(*torch.__path__)"], text=True)
    for runtime in sorted(Path(site.strip()).parent.glob("nvidia/*/lib/libcudart.so.*"))[:1]:
        (tmp_path / "libcudart.so").symlink_to(runtime)  # a toolkit may be only its compiler
        monkeypatch.setenv("LIBRARY_PATH", str(tmp_path), prepend=":")

    def numbers():
        for arguments in (["setup.py", "build_ext", "--inplace"], ["check.py"]):
            done = subprocess.run([torch_python, *arguments], cwd=tree, capture_output=True, text=True)
            assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
        return done.stdout.splitlines()

    before = numbers()
    assert migrate(tree).changes
    assert migrate(tree, select=["autocast-function"]).changes
    assert numbers() == before and len(before) > 25


HEAD = "#include <ATen/ATen.h>\n"
BUFFER = "void f(at::Tensor x) { auto y = at::zeros_like(x); g(x.contiguous(), y.data_ptr<float>()); }\n"
KERNEL = "#define LOOP(i, n) for (int i = threadIdx.x; i < n; i += 32)\n"
KERNEL += "__global__ void k(float* v, int n) { %s }\n"
SHUFFLE = "v[0] = __shfl_down(v[0], 1);"
IN_DOUBT = {
    "a buffer of unknown age": BUFFER,
    "a transposed buffer that keeps its shape": "at::Tensor f(at::Tensor x) { x.t_();\n"
    "auto y = at::zeros_like(x); y.view({2, 3}).add_(1); return y; }",
    "a receiver that may be a device": "auto f = [](const auto& d) { return at::zeros({1}, d.type()); };",
    "a bound that varies by thread": KERNEL
    % f"const int N = v[threadIdx.x]; for (int i = 0; i < N; ++i) {SHUFFLE}",
    "a counter that the body steps": KERNEL
    % f"for (int i = 0; i < 8; ++i) {{ i += v[threadIdx.x]; {SHUFFLE} }}",
    "a loop macro": KERNEL % f"LOOP(i, n) {SHUFFLE}",
    "a loop macro with braces": KERNEL % f"LOOP(i, n) {{ {SHUFFLE} }}",
    "a jump": KERNEL % f"if (v[threadIdx.x]) goto end; {SHUFFLE} end:;",
    "a call whose arguments may be tensors": "float lerp(float a, float b, float t) { return a; }\n"
    "auto f = [](auto a) { return lerp(a, a, 0.5); };",
}


@pytest.mark.parametrize("case", IN_DOUBT)
def test_doubt_makes_a_fix_unsafe(case, tmp_path):
    result = plan(write(tmp_path, {"a.cu": HEAD + IN_DOUBT[case]}))
    assert ([finding.fix for finding in result.findings], result.patch) == (["unsafe"], b"")


@pytest.mark.parametrize(
    ("evidence", "fixes"), [("void e() { AT_CHECK(1); }", ["safe"]), ("TORCH_LIBRARY(a, m) {}", [])]
)
def test_a_buffer_is_made_contiguous_only_in_old_code(evidence, fixes, tmp_path):
    findings = plan(write(tmp_path, {"a.cpp": HEAD + BUFFER + evidence})).findings
    assert [finding.fix for finding in findings if finding.rule == "contiguous-buffer"] == fixes


@pytest.mark.parametrize(
    ("filling", "fix"),
    [
        ("launch(x, y);", "unsafe"),
        ("kernel(PTR(x), PTR(y));", "unsafe"),
        ("launch(x.data_ptr<float>(), y);", "unsafe"),
        ("check(x); launch(x.contiguous(), y);", "safe"),
        ("at::exp_out(y, x);", "safe"),
    ],
)
def test_a_buffer_keeps_the_strides_of_a_model_that_a_helper_reads_beside_it(filling, fix, tmp_path):
    code = f"auto f(at::Tensor x) {{ AT_CHECK(1); auto y = at::empty_like(x); {filling} return y.view(-1); }}"
    findings = plan(write(tmp_path, {"a.cpp": HEAD + code})).findings
    assert [finding.fix for finding in findings if finding.rule == "contiguous-buffer"] == [fix]


REWRITES = {
    "a transposed buffer that is flattened and that only operators see": (
        "void f(at::Tensor x) { x.transpose_(0, 1); auto y = at::zeros_like(x@);\n"
        "y = y.view({2, 3, 4}); y.copy_(x); y = y.view({6, 4}); }",
        ("@", "", ", at::MemoryFormat::Contiguous"),
    ),
    "a member and torch's function keep their names": (
        "struct R { float lerp(float t); float f() { return lerp(1); } };\n"
        "float @lerp(float a, float b, float t);\n"
        "void f(at::Tensor x) { lerp(x, x, 0.5); @lerp(0.f, 1.f, 0.5f); }",
        ("@lerp", "lerp", "own_lerp"),
    ),
    "a percent sign in a word": (
        'void f(int n) { @(n, "size%groups is", n); }',
        ("@", "AT_CHECK", "TORCH_CHECK"),
    ),
    "a percent sign before a value": (
        'void f(int n) { @(n, "n %d == ", n); }',
        ("@", "AT_CHECK", "TORCH_CHECK"),
    ),
    "a fraction is no flag": (
        "void f(at::Tensor x) { x.masked_fill_(x.to(at::kByte)@, 0); }",
        ("@", "", ".to(at::kBool)"),
    ),
}


@pytest.mark.parametrize("case", REWRITES)
def test_a_fix_keeps_the_meaning(case, tmp_path):
    text, (mark, old, new) = REWRITES[case]
    migrate(write(tmp_path, {"a.cpp": HEAD + text.replace(mark, old)}))
    assert read(tmp_path)["a.cpp"].decode() == HEAD + text.replace(mark, new)
