"""What a name means decides whether it is rewritten: by declarations, and by what macros expand to."""

import pytest
from trees import migrate, plan, read, write

HEAD = "#include <ATen/ATen.h>\nstruct Buf { template <class T> T* data(); };\n"
NO_TENSOR = {
    "decltype": "void f(at::Tensor x, Buf b) { { decltype(b) x = b; x.data<float>(); } }",
    "its own constructor": "struct Tensor { Tensor(); void f() { auto t = Tensor(); t.data<float>(); } };",
    "a second declarator": "void f(at::Tensor x) { for (Buf a, x;;) x.data<float>(); }",
    "an init capture": "void f(at::Tensor x, Buf b) { [x = b]() mutable { x.data<float>(); }; }",
    "a later member": "at::Tensor w;\nstruct S { float* get() { return w.data<float>(); } Buf w; };",
    "a function qualifier": "at::Tensor x;\nfloat* f(Buf x) noexcept(true) { return x.data<float>(); }",
    "a structured binding": "struct P { Buf a; int b; };\nP g();\n"
    "void f(at::Tensor x) { { auto [x, n] = g(); x.data<float>(); } }",
    "a macro that declares": "#define LOCAL(n) Buf n\n"
    "void f(at::Tensor x) { { LOCAL(x); x.data<float>(); } }",
    "a base in a header": '#include "base.h"\nat::Tensor w;\n'
    "struct S : Base { void f() { w.data<float>(); } };",
    "a method of a header": '#include "base.h"\nat::Tensor w;\nvoid Base::f() { w.data<float>(); }',
    "a class that only looks like one": "struct Like { bool is_cuda(); template <class T> T* data(); };\n"
    "template <class T> void f(T x) { if (x.is_cuda()) x.template data<float>(); }",
}
TENSOR = {
    "a braced initialiser": "struct S { int n; S(at::Tensor x) : n{1} { x.data<float>(); } };",
    "a braced temporary": "void f(at::Tensor x) { at::Tensor{x}.data<float>(); }",
    "decltype": "void f(Buf x, at::Tensor t) { { decltype(t) x = t; x.data<float>(); } }",
    "an init capture": "void f(Buf x, at::Tensor t) { [x = t] { x.data<float>(); }; }",
    "a binding of a tuple": "std::tuple<int, at::Tensor> g();\n"
    "void f() { auto [n, x] = g(); x.data<float>(); }",
    "nested containers": "using L = std::vector<at::Tensor>;\n"
    "void f(std::map<int, L> m) { m[0][1].data<float>(); }",
    "this": "struct S { at::Tensor w; void f() { this->w.data<float>(); } };\nstruct R { Buf w; };",
    "a macro's argument": "#define RAW(t) t.data<float>()\nvoid f(at::Tensor x) { RAW(x); }",
}


def project(folder, text):
    return write(folder, {"a.cpp": HEAD + text, "base.h": "struct Base { void f(); Buf w; };"})


@pytest.mark.parametrize("case", NO_TENSOR)
def test_another_class_keeps_its_member(case, tmp_path):
    assert plan(project(tmp_path, NO_TENSOR[case])).patch == b""


@pytest.mark.parametrize("case", TENSOR)
def test_a_tensor_is_known(case, tmp_path):
    migrate(project(tmp_path, TENSOR[case]))
    assert read(tmp_path)["a.cpp"].decode() == HEAD + TENSOR[case].replace("data<float>", "data_ptr<float>")


def test_a_site_under_a_parse_error_is_reported(tmp_path):
    result = plan(
        project(tmp_path, "void f(at::Tensor x) {\n  g(x.data<float>() ? , );\n  x.data<int>();\n}")
    )
    assert [(f.line, f.fixed, "cannot be parsed" in f.message) for f in result.findings] == [
        (4, False, True),
        (5, True, False),
    ]


@pytest.mark.parametrize(
    ("definition", "brings_half"),
    [
        ('AT_DISPATCH_FLOATING_TYPES_AND_HALF(T, "n", __VA_ARGS__)', True),
        ("switch (T) { case at::kHalf: { using scalar_t = at::Half; __VA_ARGS__(); } }", True),
        ('AT_DISPATCH_FLOATING_TYPES(T, "n", __VA_ARGS__)', False),
    ],
)
@pytest.mark.parametrize("name", ["WITH_REALS", "DISPATCH_HALF"])
def test_a_dispatch_is_known_by_its_expansion(name, definition, brings_half, tmp_path):
    kernel = (
        '#include "d.h"\ntemplate <class T> __global__ void k(T* sum) { atomicAdd(sum, T(1)); }\n'
        f"void f(at::Tensor x) {{ {name}(x.scalar_type(), [&] {{ k<scalar_t><<<1, 1>>>(nullptr); }}); }}\n"
    )
    header = f"#include <ATen/ATen.h>\n#define {name}(T, ...) {definition}\n"
    assert (
        b"thc2aten::atomic_add" in plan(write(tmp_path, {"k.cu": kernel, "d.h": header})).patch
    ) is brings_half


def test_every_declarator_of_a_state_goes(tmp_path):
    text = "#include <THC/THC.h>\nextern THCState *state, *other;\n"
    text += "void f() { g(THCState_getCurrentStream(state)); }\n"
    migrate(write(tmp_path, {"a.cpp": text}))
    assert b"THCState" not in read(tmp_path)["a.cpp"]


@pytest.mark.parametrize(("comment", "ignore"), [("", ["thc-stream"]), ("  // thc2aten: ignore", [])])
def test_a_parameter_stays_while_its_use_does(comment, ignore, tmp_path):
    text = "#include <THC/THC.h>\nvoid f(THCState* state) {\n"
    text += f"  THCState_getCurrentStream(state);{comment}\n}}\n"
    migrate(write(tmp_path, {"a.cpp": text}), ignore=ignore)
    assert b"void f(THCState* state)" in read(tmp_path)["a.cpp"]


def test_a_stored_type_follows_all_its_uses(tmp_path):
    text = "void f(at::Tensor x) { auto& t = x.type(); t.zeros({2}); x.toType(t); }"
    migrate(project(tmp_path, text))
    assert read(tmp_path)["a.cpp"].endswith(b"{ auto t = x.options(); at::zeros({2}, t); x.to(t); }")
