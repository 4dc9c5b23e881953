"""A `return` is added by default only if nobody reads it."""

import pytest
from trees import plan, write

CLEAR = "#include <torch/extension.h>\nint clear(at::Tensor x) {\n  x.zero_();\n}\n"
BOUND = CLEAR + 'PYBIND11_MODULE(op, m) { m.def("wipe", &clear); }\n'
FIXED, UNSURE = [("error", "safe")], [("error", "unsafe")]


def verdicts(folder, files):
    return [
        (each.severity, each.fix) for each in plan(write(folder, files), select=["missing-return"]).findings
    ]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("", FIXED),
        ("import op\nop.wipe(x)\n", FIXED),
        ("import op\ndef wipe(x):\n    op.wipe(x)\n    return x\ny = wipe(x)\n", FIXED),
        ("class A(B):\n    def wipe(self, x):\n        return super().wipe(x) + self.wipe(x)\n", FIXED),
        ("import op\nif op.wipe(x):\n    pass\n", UNSURE),
        ("from op import wipe as erase\nstatus = erase(x)\n", UNSURE),
        ("import op\nsteps = [op.wipe]\n", UNSURE),
        ("import op\nstatus = getattr(op, 'wipe')(x)\n", UNSURE),
    ],
)
def test_callers_in_python(script, expected, tmp_path):
    assert verdicts(tmp_path, {"op.cpp": BOUND, "use.py": script}) == expected


@pytest.mark.parametrize(
    ("caller", "expected"),
    [
        ("", []),
        ("void f(at::Tensor x) { clear(x); }", FIXED),
        ("void f(at::Tensor x) { if (clear(x)) g(); }", UNSURE),
        ("int f(at::Tensor x) { return clear(x); }\nint g() { return 1 + f({}); }", UNSURE),
        ('void f(M m) { m.def("wipe", [](at::Tensor x) { return clear(x); }); }', FIXED),
        ("int main() { return clear({}); }", UNSURE),
        ("auto step = &clear;", UNSURE),
        ("#define CLEAR(x) clear(x)\nint status = CLEAR(x);", UNSURE),
        ("void f(at::Tensor x) { g([&] { return clear(x); }); }", UNSURE),
    ],
)
def test_callers_in_another_file(caller, expected, tmp_path):
    files = {"op.cpp": CLEAR, "other.cpp": f"int clear(at::Tensor x);\n{caller}\n"}
    assert verdicts(tmp_path, files) == expected


@pytest.mark.parametrize(
    "function",
    [
        'int f() { AT_ERROR("no GPU"); }',
        "SOME_DEVICE int f() { work(); }",
        "int f() {\n#if 0\n  return 1;\n#endif\n  goto again;\n}",
        "int f() { MAYBE_LEAVE(1); }",
    ],
)
def test_an_end_that_may_not_be_reached_is_left(function, tmp_path):
    text = f"#include <torch/extension.h>\n{function}\nvoid g() {{ f(); }}\n"
    assert verdicts(tmp_path, {"op.cpp": text}) == []


@pytest.mark.parametrize(
    "function",
    [
        "struct A { int size() { work(); } };",
        'int size() { their_fatal_error("no"); }',
        'int size() { errx(1, "no"); }',
        'int size() { std::cerr << "not implemented"; }',
        "int size() {}",
        "at::Tensor size() { work(); }",
        "int size() { if (empty) return 0; work(); }",
    ],
)
def test_an_end_that_working_code_may_avoid_is_only_a_warning(function, tmp_path):
    text = f"#include <torch/extension.h>\n{function}\nauto n = size();\n"
    assert verdicts(tmp_path, {"op.cpp": text}) == [("warning", "unsafe")]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("void work();\nint f() { work(); }", FIXED),
        ("int count();\nint f() { count(); }", [("warning", "unsafe")]),
        ("float f(at::Tensor x) { float sum = x.sum().item<float>(); }", [("warning", "unsafe")]),
        ("at::Tensor f(at::Tensor x) { auto out = x * 2; }", [("warning", "unsafe")]),
    ],
)
def test_a_binding_with_no_caller_in_sight(function, expected, tmp_path):
    text = f'#include <torch/extension.h>\n{function}\nPYBIND11_MODULE(op, m) {{ m.def("f", &f); }}\n'
    assert verdicts(tmp_path, {"op.cpp": text}) == expected


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("int f() noexcept { work(); }", FIXED),
        ("struct A : B { int f() const override { work(); } };", FIXED),
        ('int f() { cout << "done"; work(); }', FIXED),
        ('int f() { THEIR_FATAL << "no"; }', []),
        ("int f() { if (gpu) { return on_gpu(); } else { on_cpu(); } }", FIXED),
        ('int f() { if constexpr (N) { return g(); } else { static_assert(N, "none"); } }', []),
        ("int f() { if (gpu) { return on_gpu(); } else if (cpu) { return on_cpu(); } }", []),
    ],
)
def test_other_heads_and_ends(function, expected, tmp_path):
    text = f"#include <torch/extension.h>\n{function}\nvoid g() {{ f(); }}\n"
    assert verdicts(tmp_path, {"op.cpp": text}) == expected


@pytest.mark.parametrize(("result", "is_fixed"), [("std::ostream&", True), ("void", False)])
def test_an_operator_of_a_stream(result, is_fixed, tmp_path):
    text = f"#include <torch/extension.h>\n{result} operator<<(std::ostream& out, A a) {{ out << a.x; }}\n"
    assert (b"a.x; return out; }" in plan(write(tmp_path, {"op.cpp": text})).patch) == is_fixed


def test_a_source_of_the_extension_that_does_not_use_torch(tmp_path):
    plain = "int step(int *x) { ++*x; }\nvoid twice(int *x) { step(x); }\n"
    setup = (
        "from torch.utils.cpp_extension import CppExtension\nCppExtension('op', ['op.cpp', 'built.cpp'])\n"
    )
    files = {"setup.py": setup, "op.cpp": "", "built.cpp": plain, "tools/apart.cpp": plain}
    found = plan(write(tmp_path, files), select=["missing-return"]).findings
    assert [each.path.name for each in found] == ["built.cpp"]
