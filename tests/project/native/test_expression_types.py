"""The type of an expression is what declarations prove, and otherwise unknown."""

import pytest
from trees import write

from thc2aten.project import Project
from thc2aten.project.files.discovery import Finder
from thc2aten.project.native import types
from thc2aten.project.native.instantiation import UNKNOWN, possible_types
from thc2aten.syntax.cpp import nodes

HEAD = "#include <ATen/ATen.h>\n"
TENSOR = "at::Tensor"


def probed(folder, text, **headers):
    """The source, and the argument of its call of `probe`."""
    write(folder, {"a.cpp": HEAD + text, **{f"{name}.h": header for name, header in headers.items()}})
    source = Project(Finder(folder)).source(folder / "a.cpp")
    [call] = nodes.calls(source.code, "probe")
    return source, call.arguments[0]


def spelled(folder, text, **headers):
    kind = types.type_of(*probed(folder, text, **headers))
    return kind and kind.name + "*" * kind.pointers


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x", TENSOR),
        ("(x)", TENSOR),
        ("x.contiguous().clone()", TENSOR),
        ("x * 2 + n", TENSOR),
        ("x > 0", TENSOR),
        ("x[0]", TENSOR),
        ("all[0]", TENSOR),
        ("n ? x : x.t()", TENSOR),
        ("at::zeros({n})", TENSOR),
        ("x.data_ptr<float>()", "float*"),
        ("p + n", "float*"),
        ("*p", "float"),
        ("&n", "int*"),
        ("(double) n", "double"),
        ("static_cast<long*>(0)", "long*"),
        ("n ? x : p", None),
        ("x.unheard_of()", None),
        ("undeclared(x)", None),
        ("undeclared", None),
    ],
)
def test_an_expression(expression, expected, tmp_path):
    text = f"void f(at::Tensor x, std::vector<at::Tensor> all, float* p, int n) {{ probe({expression}); }}"
    assert spelled(tmp_path, text) == expected


DECLARED = {
    "auto": ("void f(at::Tensor x) { auto y = x; auto z = y; probe(z); }", TENSOR),
    "an inner block": ("void f(at::Tensor x) { { int x; probe(x); } }", "int"),
    "a block that has ended": ("void f(at::Tensor x) { { int x; } probe(x); }", TENSOR),
    "aliases": ("typedef at::Tensor A; using B = A; void f(B x) { probe(x); }", TENSOR),
    "a macro as a type": ("#define real float\nvoid f(real* x) { probe(x); }", "float*"),
    "a base's member": ("struct A { at::Tensor t; }; struct B : A {}; void f(B b) { probe(b.t); }", TENSOR),
    "out of line": ("struct A { at::Tensor t; void f(); }; void A::f() { probe(t); }", TENSOR),
    "a loop variable": ("void f(std::vector<at::Tensor> v) { for (auto& t : v) probe(t); }", TENSOR),
    "a macro's argument": ("#define M(t) probe(t)\nvoid f(at::Tensor x) { M(x); }", TENSOR),
    "a macro's free name": ("#define M probe(x)\nvoid f(at::Tensor x) { M; }", TENSOR),
    "arguments that differ": ("#define M(t) probe(t)\nvoid f(at::Tensor x, int n) { M(x); M(n); }", None),
    "overloads that differ": ("at::Tensor g(int); int g(); void f() { probe(g(1)); }", None),
    "branches that differ": ("#if A\nint x;\n#else\nat::Tensor x;\n#endif\nvoid f() { probe(x); }", None),
    "a macro that declares": ("#define D(v) int v\nvoid f(at::Tensor x) { { D(x); probe(x); } }", None),
    "its own initialiser": ("void f() { auto x = x; probe(x); }", None),
    "macros in a circle": ("#define A B\n#define B A\nvoid f() { probe(A); }", None),
    "bases in a circle": ("struct A : B {}; struct B : A {}; void f(A a) { probe(a.t); }", None),
}


@pytest.mark.parametrize("case", DECLARED)
def test_a_declaration(case, tmp_path):
    text, expected = DECLARED[case]
    assert spelled(tmp_path, text) == expected


def test_a_declaration_in_a_header(tmp_path):
    assert spelled(tmp_path, '#include "b.h"\nvoid f() { probe(made()); }', b="at::Tensor made();") == TENSOR


@pytest.mark.parametrize(("length", "expected"), [(10, TENSOR), (2000, None)])
def test_a_trail_that_is_too_long_gives_unknown(length, expected, tmp_path):
    chain = "".join(f"typedef T{n} T{n + 1};\n" for n in range(length))
    assert (
        spelled(tmp_path, f"typedef at::Tensor T0;\n{chain}void f(T{length} x) {{ probe(x); }}") == expected
    )


def test_paths_that_cross_are_followed_once(tmp_path):
    sums = "".join(f"auto v{n + 1} = {' + '.join([f'v{n}'] * 30)};\n" for n in range(7))
    assert spelled(tmp_path, f"void f(int v0) {{ {sums} probe(v7); }}") == "int"


@pytest.mark.parametrize(
    ("callers", "expected"),
    [
        ("void f(float* p) { k(p); k<double>(0); }", {"float", "double"}),
        ("template <class U> void g(U* p) { k(p); }\nvoid f(int* p) { g(p); }", {"int"}),
        ('void f() { AT_DISPATCH_FLOATING_TYPES(t, "f", [&] { k<scalar_t>(0); }); }', {"float", "double"}),
        ("template <class U> void g(U* p) { k(p); g(p); }\nvoid f(int* p) { g(p); }", {"int", UNKNOWN}),
        ("", {UNKNOWN}),
    ],
)
def test_the_types_of_a_template_parameter(callers, expected, tmp_path):
    source, node = probed(tmp_path, f"template <class T> void k(T* p) {{ probe(p); }}\n{callers}")
    assert possible_types(source, types.type_of(source, node), node) == expected
