"""A fix of C++ has to suit the code around it: templates, macros, other branches and undefined tensors."""

import pytest
from test_native_grounds import TORCH, files, side
from trees import migrate, plan, read, write

CHANGED = {
    "a buffer that may be undefined": "bool f(at::Tensor x) { static at::Tensor b; "
    "return «(b.type()) != x.type()|b.toString() != x.toString()»; }",
    "a buffer for the function to fill": "bool f(at::Tensor& b, at::Tensor x) { "
    "return b.«type|toString»() == x.«type|toString»(); }",
    "a comparison in a check": "void f(at::Tensor& b, at::Tensor x) { "
    "TORCH_CHECK(«b.type() == x.type()|b.toString() == x.toString()»); }",
    "a chosen dtype": "bool f(at::Tensor x, bool d) { return «x.type() == at::CPU(d ? A : B)|"
    "(x.is_cpu() && x.scalar_type() == (d ? A : B))»; }",
    "a map's items": "void f(std::map<c10::Device, at::Tensor> m) { "
    "for (auto& [d, t] : m) std::cout << d.type() << t.«type|toString»(); }",
    "a choice between tensors": "void f(at::Tensor x) { "
    'AT_DISPATCH_FLOATING_TYPES(at::where(x > 0, x, x).«type|scalar_type»(), "f", [] {}); }',
    "a dependent receiver": "template <class T> float f(at::Tensor x, T a) { "
    "return x.«toCFloat|item<float>»() + (x * a).«toCFloat|template item<float>»(); }",
    "a generic lambda": "auto f = [](at::Tensor x, auto i) { return x[i].«toCInt|template item<int>»(); };",
    "a condition with a bare comma": "template <class T> void f() { "
    '«THArgCheck(std::is_same<T, int>::value, 1|TORCH_CHECK((std::is_same<T, int>::value)», "int"); }',
    "characters and numbers": "void f(uint8_t n, int c) { "
    '«THError("%d %c", n, c)|TORCH_CHECK(false, static_cast<int>(n), " ", static_cast<char>(c))»; }',
    "an imported dtype": "using torch::kUInt8;\n"
    "void f(at::Tensor x) { auto m = torch::zeros({3}, «kUInt8|at::kBool»); x.masked_fill_(m, 0); }",
    "parameters that may be undefined": "bool f(at::Tensor x, at::Tensor b) { "
    "return x.«type|toString»() == b.«type|toString»(); }",
    "a stored type that one branch uses": "void f(at::Tensor g) { auto t = g.type(); if (g.defined()) { "
    'AT_DISPATCH_FLOATING_TYPES(«t|t.scalarType()», "f", [] {}); at::zeros({1}, t); } }',
    "an unsigned size": "auto f(at::Tensor x) { "
    "return std::max(x.«type().elementSizeInBytes|dtype().itemsize»(), sizeof(int)); }",
    "a check that is handed to a macro": "#define OK(x) «AT_ASSERT(x)|do { TORCH_CHECK(x); } while (0)»\n"
    "#define EITHER(F, x) if (x) F(x); else g()\nvoid f(int n) { EITHER(OK, n); }",
    "a call that is handed to a macro": "#define OK(x) «AT_ASSERT(x)|do { TORCH_CHECK(x); } while (0)»\n"
    "#define EITHER(x, s) if (x) s; else g()\nvoid f(int n) { EITHER(n, OK(n)); }",
    "steps that were left out": "void f(at::Tensor x) { at::linspace(0, 1, «x.type|100, x.options»()); "
    "at::logspace(0, 1, 5, «x.type|10.0, x.options»()); at::linspace(0, 1, 5, x.«type|options»()); }",
    "a check that is the body of a do": "#define OK(x) «AT_ASSERT(x)|do { TORCH_CHECK(x); } while (0)»\n"
    "void f(int n) { do OK(n); while (--n); }",
    "a member of an anonymous union": "using namespace std;\ntypedef unsigned char «byte|byte_»;\n"
    "struct P { union { int word; char byte[4]; }; int first() { return byte[0]; } };",
    "a member in offsetof": "using namespace std;\nstruct «sample|sample_» { int a; };\n"
    "struct R { int sample; };\nsize_t f() { return offsetof(R, sample); }",
}
KEPT = {
    "a braced list of one tensor": "void f(at::Tensor x) { auto list = {x}; x.index(list); }",
    "an element that old torch does not export": "void f(at::Tensor x) { x.data<unsigned int>(); }",
    "a stored type behind a test": "bool f(at::Tensor b) { auto t = b.type(); "
    "return b.defined() && t.is_cuda(); }",
    "a stored type after a return": "void f(at::Tensor b) { auto t = b.type(); "
    "if (!b.defined()) return; at::zeros({1}, t); }",
    "a backend, which may be undefined": "auto f(at::Tensor b) { return b.type().backend(); }",
    "options with a device's index": "auto f(at::Tensor x) { return at::TensorOptions(x.type(), 1); }",
    "characters of any tensor": "void f(at::Tensor x) { g(x.data<char>(), x.data_ptr<char>()); }",
    "a check in a header of a C file": {
        "k.h": "static inline void need(int n) { THAssert(n); }\n",
        "k.c": '#include "k.h"\n',
    },
    "a type that a macro declares": "#define SETUP(x) auto t = x.type()\n"
    "bool f(at::Tensor x) { SETUP(x); return t.is_cuda(); }",
    "a type for each branch": "bool f(at::Tensor x, at::Tensor y) {\n#ifdef A\nauto t = x.type();\n#else\n"
    "auto t = y.type();\n#endif\nreturn t.scalarType() == at::kFloat; }",
    "a macro that puts the type first": "#define ZEROS(t) at::zeros(t, {3})\n"
    "auto f(at::Tensor x) { return ZEROS(x.type()); }",
    "words of bits": "void f(at::Tensor x) { g(x.data<unsigned long long>()); }",
    "characters of a byte tensor": "void f() { g(at::empty({4}, at::kByte).data<char>()); }",
    "the project's own accessor": "template <> char* at::TensorBase::data_ptr<char>() const;\n"
    "char* f(at::Tensor x) { return x.data_ptr<char>(); }",
    "a header that the host compiler reads first": {
        "k.cuh": "void run(long* p);\n",
        "k.cu": '#include "k.cuh"\nvoid run(long* p) {}\n',
        "a.cpp": '#include "k.cuh"\n' + TORCH + "void f(at::Tensor x) { run(x.data_ptr<long>()); }\n",
    },
}
REPORTED = {
    "a forwarded format": "#define FAIL(...) THError(__VA_ARGS__)",
    "a forwarded check": "#define NEED(...) THArgCheck(__VA_ARGS__)",
    "a wrapper as an expression": '#define FAIL(m) THError(m)\nvoid f(int n) { n ? (void)0 : FAIL("no"); }',
    "a generator's base class": "void f() { at::Generator* g = at::detail::getDefaultCPUGenerator(); }",
    "a generator for an operator": "auto f() { auto g = at::detail::getDefaultCPUGenerator(); "
    "g->set_current_seed(1); return at::rand({3}, g); }",
    "an array's base that is set": "#include <numpy/arrayobject.h>\n"
    "void f(PyObject* a, PyObject* b) { PyArray_BASE(a) = b; }",
    "a registry of the old class": "torch::jit::RegisterOperators r = "
    'torch::jit::RegisterOperators("a::f", &f);',
}


@pytest.mark.parametrize("case", CHANGED)
def test_a_fix_suits_its_context(case, tmp_path):
    migrate(write(tmp_path, side(CHANGED[case], 0)))
    assert read(tmp_path) == side(CHANGED[case], 1)


@pytest.mark.parametrize("case", KEPT)
def test_no_fix_suits(case, tmp_path):
    assert plan(write(tmp_path, files(KEPT[case]))).patch == b""


@pytest.mark.parametrize("case", REPORTED)
def test_a_fault_is_left_as_an_error(case, tmp_path):
    result = plan(write(tmp_path, files(REPORTED[case])))
    assert (result.patch, {finding.severity for finding in result.findings}) == (b"", {"error"})


@pytest.mark.parametrize("member", ["data", "data_ptr"])
@pytest.mark.parametrize("element", ["char", "const char", "void", "std::complex<float>", "Point"])
def test_an_element_type_that_does_not_load_is_an_error(tmp_path, member, element):
    code = f"struct Point {{ float x; }};\nvoid f(at::Tensor x) {{ x.{member}<{element}>(); }}\n"
    write(tmp_path, {"op.cpp": TORCH + code})
    assert [finding.severity for finding in plan(tmp_path).findings] == ["error"]
