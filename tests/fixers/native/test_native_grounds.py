"""A default fix of C++ is right whatever the unknown is or proven, and is whole or absent."""

import pytest
from trees import migrate, plan, read, write

TORCH = "#include <torch/extension.h>\n"
BLOCK = "struct Block { template <class T> T* data(); };\n"
LERP = "float lerp(float a, float b, float t)"


def files(case):
    """A case is one source, or several by name. `«old|new»` marks an edit."""
    return {"a.cu": TORCH + case + "\n"} if isinstance(case, str) else case


def side(case, index):
    texts = {}
    for name, text in files(case).items():
        first, *marked = text.split("«")
        parts = (part.split("»") for part in marked)
        texts[name] = (first + "".join(edit.split("|")[index] + rest for edit, rest in parts)).encode()
    return texts


CHANGED = {
    # Types
    "a member that gives a tensor": "void f(at::Tensor x) { x.t().contiguous().«data|data_ptr»<float>(); }",
    "one of a tuple of results": "void f(at::Tensor x) { std::get<0>(x.max(1)).«data|data_ptr»<float>(); }",
    "a saved tensor": "void f(torch::autograd::AutogradContext* c) {\n"
    'c->saved_data["x"].toTensor().«data|data_ptr»<float>(); }',
    "a field of a typedef": "typedef struct { at::Tensor w; } P;\nvoid f(P p) { "
    "p.w.«data|data_ptr»<float>(); }",
    "an alias in a namespace": "namespace my { using Tensor = at::Tensor; }\n"
    'void f(my::Tensor x) { AT_DISPATCH_ALL_TYPES(x.«type|scalar_type»(), "f", [] {}); }',
    "a loop macro that declares another name": "#define LOOP(i, n) for (int i = 0; i < n.size(0); ++i)\n"
    "void f(at::Tensor x) { LOOP(i, x) { x.«data|data_ptr»<float>(); } }",
    "an imported name": "using torch::Tensor;\nvoid f(Tensor x) { x.«data|data_ptr»<float>(); }",
    "a namespace alias": "namespace th = torch;\nvoid f(th::Tensor x) { x.«data|data_ptr»<float>(); }",
    "a comparison": "void f(at::Tensor x) { (x > 0).«data|data_ptr»<bool>(); }",
    # Parentheses
    "a dispatch on parentheses": "void f(at::Tensor x) { "
    'AT_DISPATCH_ALL_TYPES((x.«type|scalar_type»()), "f", g); }',
    "options in parentheses": "void f(at::Tensor x) { at::zeros({1}, ((x.«type|options»()))); }",
    "a member of parentheses": "bool f(at::Tensor x) { return «(x.type()).is_cuda()|x.is_cuda()»; }",
    "a comparison of parentheses": "bool f(at::Tensor x, at::Tensor y) {\n"
    "return «(x.type()) != (y.type())|x.toString() != y.toString()»; }",
    "a stored type in parentheses": "void f(at::Tensor x) { auto t = "
    "(x.«type|options»()); at::zeros({1}, t); }",
    "a stored type that a macro reads": "#define ON_GPU t.is_cuda()\n"
    "void f(at::Tensor x) { auto t = x.type(); if (ON_GPU) "
    'AT_DISPATCH_ALL_TYPES(t«|.scalarType()», "f", g); }',
    "types that share an auto": "void f(at::Tensor x, at::Tensor y) { auto &a = x.type(), &b = y.type();\n"
    'AT_DISPATCH_ALL_TYPES(a«|.scalarType()», "f", g); at::zeros({1}, b); }',
    # Early forms
    "the steps of linspace": "void f(at::Tensor x) {\n"
    "«x.type().linspace(0, 1)|at::linspace(0, 1, 100, x.options())»; }",
    "the base of logspace": "void f(at::Tensor x) {\n"
    "at::logspace(«x.type(), 0, 1, 5|0, 1, 5, 10.0, x.options()»); }",
    "an enum in a format": "enum class Mode { A };\n"
    'void f(Mode m) { «THError("mode %d", m)|TORCH_CHECK(false, "mode ", static_cast<int>(m))»; }',
    "a generator that is only passed on": "void f() { at::«CPUGenerator|CPUGeneratorImpl»* p =\n"
    "«|at::check_generator<at::CPUGeneratorImpl>(»at::detail::getDefaultCPUGenerator()«|)»; g(p); }",
    "a cast of THC's": "float f(int n) { return «scalar_cast|static_cast»<float>(n); }",
    "a comparison given only flags": "void f(at::Tensor x) { auto m = x > 0; m.masked_fill_(x > 9, 0);\n"
    "auto p = «m.data_ptr<uint8_t>()|reinterpret_cast<uint8_t*>(m.data_ptr<bool>())»; p[0] = 1; }",
    "a comparison that a kernel only reads": "__global__ void k(uint8_t* m, float* y) { y[0] = m[0]; }\n"
    "void g(const uint8_t* m) { theirs(m); }\nvoid f(at::Tensor x, float* y) { auto m = x > 0;\n"
    "auto p = «m.data_ptr<uint8_t>()|reinterpret_cast<uint8_t*>(m.data_ptr<bool>())»;\n"
    "k<<<1, m.numel()>>>(p + 1, y); g(&p[1]); }",
    "lerp of a vector, which the project has too": {
        "a.h": TORCH + "float «lerp|own_lerp»(float a, float b, float t);\n"
        "float3 «lerp|own_lerp»(float3 a, float3 b, float t);\n",
        "a.cu": '#include "a.h"\n__device__ float3 f(float3 a) { return «lerp|own_lerp»(a, a, 1); }\n',
    },
    "a class that two units define": {
        "a.cpp": TORCH
        + "using namespace std;\nstruct «sample|sample_» { int n; };\nvoid g(«sample|sample_»* s);\n",
        "b.cpp": "struct «sample|sample_» { int n; };\nvoid g(«sample|sample_»* s) {}\n",
    },
    "a class that a header declares ahead": {
        "a.h": "struct «sample|sample_»;\nvoid g(«sample|sample_»* s);\n",
        "a.cpp": TORCH + '#include "a.h"\nusing namespace std;\nstruct «sample|sample_» { int n; };\n',
        "b.cpp": '#include "a.h"\nvoid g(«sample|sample_»* s) {}\n',
    },
    "a check that only a header's distant namesake defines": {
        "other/utils.h": "#define THError(text) puts(text)\n",
        "src/utils.h": TORCH,
        "src/a.cpp": '#include "utils.h"\nvoid f() { «THError(|TORCH_CHECK(false, »"no"); }\n',
    },
    "a test of the runtime's version, which THC defined": {
        "a.cpp": TORCH + "#ifdef WITH_CUDA\n#include <«THC/THC.h|cuda_runtime.h»>\n#endif\n"
        "#if CUDART_VERSION >= 10000\nint n;\n#endif\n"
    },
    "a test of the runtime's version, which nvcc defines": "«#include <THC/THC.h>\n|»"
    "#if CUDART_VERSION >= 10000\nint n;\n#endif",
    "a test of cuBLAS's version": "#include <«THC/THC.h|cublas_v2.h»>\n"
    "#if CUBLAS_VER_MAJOR >= 10\nint n;\n#endif",
    "a test for CUDA, which THC answered": {
        "a.cpp": "#include <«THC/THC.h|cuda.h»>\n#ifdef CUDA_VERSION\nint n;\n#endif\n"
    },
    "a mask that a comparison fills": "void f(at::Tensor x) { auto m = at::zeros({1}, at::«kByte|kBool»);\n"
    "at::gt_out(m, x, 0); x.masked_fill_(m, 0); }",
    "a mask that is added up as a comparison's result": "auto f(at::Tensor x) {\n"
    "auto m = at::zeros({1}, at::kByte); auto r = at::gt_out(m, x, 0);\n"
    "x.masked_fill_(m«|.to(at::kBool)», 0); return r + r; }",
    "isnan, which TH declared": {
        "a.cpp": "#include <«TH/TH.h|math.h»>\n#include <cmath>\nbool f(float x) { return isnan(x); }\n"
    },
    "a comment in a chain": "auto f(at::Tensor x, at::Tensor i) {\n"
    "return «x // rows\n.index(i)|at::index(x, {/* rows */ i})»; }",
    "a comment ahead of a bracket": "auto x = at::linspace(0, 1« /* to */)|, 100) /* to */»;",
    "a comment that moves with its argument": "auto f(at::Tensor x) {\n"
    "return at::zeros(«x.type(), {1 /* row */, 2}|{1 /* row */, 2}, x.options()»); }",
    "slashes in a format": 'void f(int n) { «AT_CHECK|TORCH_CHECK»(n, «"a//%d"|"a//"», n); }',
    "a check that comes by an unknown include path": {
        "include/utils.h": TORCH + "#define POSITIVE(n) «AT_ASSERT(n)|do { TORCH_CHECK(n); } while (0)»\n",
        "src/utils.h": "int g();\n",
        "src/a.cpp": "#include <utils.h>\nvoid f(int n) { if (n) POSITIVE(n); else g(); }\n",
    },
    "a check that a Python string uses": {
        "a.h": TORCH + "#define POSITIVE(n) «AT_ASSERT(n)|do { TORCH_CHECK(n); } while (0)»\n",
        "a.py": 'CODE = "void f(int n) { if (n) POSITIVE(n); else g(); }"\n',
    },
    "a check whose namesake stands before an else": {
        "a.h": TORCH + "#define POSITIVE(n) «AT_ASSERT|TORCH_CHECK»(n)\n",
        "b.cpp": "#define POSITIVE(n) g(n)\nvoid f(int n) { if (n) POSITIVE(n); else g(1); }\n",
    },
    "abs of a float, which TH declared": {
        "a.cpp": "#include <«TH/TH.h|stdlib.h»>\n#include <cmath>\nfloat f(float x) { return abs(x); }\n"
    },
    "abs of a float beside a vector's at": {
        "a.cpp": "#include <«TH/TH.h|stdlib.h»>\n#include <cmath>\n#include <vector>\n"
        "float f(std::vector<float> v) { return abs(v.at(0)); }\n"
    },
    "abs of a float beside a tensor": {
        "a.cpp": "#include <«TH/TH.h|ATen/ATen.h»>\nfloat f(at::Tensor t, float x) { return abs(x); }\n"
    },
    "an error for old toolkits": {
        "a.cu": "#include <cuda_runtime.h>\n«|#include <cuda.h>\n»#if CUDA_VERSION < 9000\n#error\n#endif\n"
    },
    "an overload for old toolkits": {
        "a.cu": "#include <cuda_runtime.h>\n«|#include <cuda.h>\n»#if CUDA_VERSION < 8000\n"
        "__device__ double atomicAdd(double* p, double v);\n#endif\n"
    },
    "a long pointer in a header that brings int64_t": {
        "a.cuh": "#include <cstdint>\nvoid run(«long|int64_t»* p) {}\n",
        "a.cpp": '#include "a.cuh"\n'
        + TORCH
        + "void f(at::Tensor x) { run(x.data_ptr<«long|int64_t»>()); }\n",
    },
    **{
        f"a long pointer in a header that may lack int64_t: {case}": {
            "a.h": f"{includes}void run(long* p) {{}}\n",
            "a.cpp": '#include "a.h"\n' + TORCH + "void f(at::Tensor x) { run(x.data_ptr<long>()); }\n",
        }
        for case, includes in {
            "an include for CUDA alone": "#ifdef WITH_CUDA\n#include <cuda.h>\n#endif\n",
            "an unknown include": "#include <vector_types.h>\n",
        }.items()
    },
    "a long pointer in a header that follows torch's": {
        "a.h": "#include <vector_types.h>\nvoid run(«long|int64_t»* p) {}\n",
        "a.cpp": TORCH + '#include "a.h"\nvoid f(at::Tensor x) { run(x.data_ptr<«long|int64_t»>()); }\n',
    },
    "a long pointer in a header that gains an include": {
        "a.h": "«|#include <cstdint>\n\n»void run(«long|int64_t»* p) {}\n",
        "a.cpp": '#include "a.h"\n' + TORCH + "void f(at::Tensor x) { run(x.data_ptr<«long|int64_t»>()); }\n",
    },
    "a check that a macro passes on, ahead of an else": {
        "a.cpp": TORCH
        + "#define DEBUG_ONLY(x) x\n#define NEED(n) «AT_ASSERT(n)|do { TORCH_CHECK(n); } while (0)»\n"
        "void f(int n) { if (n) DEBUG_ONLY(NEED(n)); else f(1); }\n"
    },
    "a check ahead of a macro's else": {
        "a.cpp": TORCH + "#define OR_RETRY else f(1)\n#define RETRY f(1)\n"
        "void f(int n) { if (n) «AT_ASSERT(n);|{ TORCH_CHECK(n); }» OR_RETRY; }\n"
        "void g(int n) { if (n) «AT_ASSERT|TORCH_CHECK»(n); RETRY; }\n"
    },
    "abs of a float from std": {
        "a.cpp": "«#include <TH/TH.h>\n|»#include <cmath>\nfloat f(float x) { return std::abs(x); }\n"
    },
    "lerp that Cython takes from elsewhere": {
        "a.h": TORCH + "float «lerp|own_lerp»(float a, float b, float t);\n",
        "b.pyx": f'cdef extern from "theirs.hpp":\n    {LERP}\n',
    },
    "lerp of torch's in the script that builds it": {
        "a.cpp": TORCH + "float «lerp|own_lerp»(float a, float b, float t);\n",
        "b.py": "import ctypes\nload('a', ['a.cpp'])\ny = x.lerp(x, 1)\n",
        "c.mm": "float x = lerp(0, 1, 1);\n",
    },
    "a comment ahead of an exception specification": "void f()«  // in bytes\n  throw(int)| /* in bytes */»;",
    "an absent bias": "bool f(at::Tensor bias) { return bias.«is_variable|defined»(); }",
    "a dense backend": "void f(at::Tensor x) { at::zeros({1}, x.«type().toBackend(at::kCPU)|"
    "options().device(at::kCPU).layout(at::kStrided)»); }",
    "an address of unknown type": 'void f() { «THError("at %p", g())|'
    'TORCH_CHECK(false, "at ", (const void*)(g()))»; }',
    "an array that a macro is given": "#include <numpy/arrayobject.h>\n"
    "#define RANK(a) PyArray_NDIM(«a|(PyArrayObject*)(a)»)\nint f(PyObject* o) { return RANK(o); }",
    "a comparison whose count is returned": "auto f(at::Tensor x) { auto m = x > 0;\n"
    "«m.data_ptr<uint8_t>()|reinterpret_cast<uint8_t*>(m.data_ptr<bool>())»[0] = 0; return m.sum(); }",
    "a Tensor in the project's namespace": "using namespace at;\n"
    "namespace ops { void f(Tensor x) { x.«data|data_ptr»<float>(); } }",
    "a comparison in another shape": "void f(at::Tensor x) { auto m = (x > 0).view(-1);\n"
    "«m.data_ptr<uint8_t>()|reinterpret_cast<uint8_t*>(m.data_ptr<bool>())»; }",
    # Renames
    "lerp behind a standard that is met": "#if __cplusplus >= 201103L\n"
    "float «lerp|own_lerp»(float a, float b, float t);\n#endif\nfloat x = «lerp|own_lerp»(0, 1, 1);",
    "lerp behind the same flag as its use": "#ifdef BLEND\n"
    "float «lerp|own_lerp»(float a, float b, float t);\nfloat x = «lerp|own_lerp»(0, 1, 1);\n#endif",
    "lerp for nvcc alone": {
        "a.h": TORCH + "#ifdef __CUDACC__\nfloat «lerp|own_lerp»(float a, float b, float t);\n#endif\n",
        "a.cu": '#include "a.h"\nfloat x = «lerp|own_lerp»(0, 1, 1);\n',
    },
    "lerp in both branches": "#ifdef FAST\ninline float «lerp|own_lerp»(float a, float b, float t);\n"
    "#else\nfloat «lerp|own_lerp»(float a, float b, float t);\n#endif\nfloat x = «lerp|own_lerp»(0, 1, 1);",
    "a class with its constructors": "using namespace std;\n"
    "struct «span|span_» { «span|span_»(); «span|span_»(const «span|span_»& o) {} ~«span|span_»(); };\n"
    "«span|span_»::«span|span_»() {}\n«span|span_»::~«span|span_»() {}\n"
    "struct D : «span|span_» { D() : «span|span_»() {} };\nstruct E { int span; E() : span(1) {} };",
    "a template with its constructor": "using namespace std;\n"
    "template <class T> struct «span|span_» { «span|span_»(T n); };\n"
    "template <class T> «span|span_»<T>::«span|span_»(T n) {}",
    "lerp of what is no tensor": "float «lerp|own_lerp»(float a, float b, float t);\n"
    "float f(at::Tensor x) { return «lerp|own_lerp»(0.25f, x[0].«toCFloat|item<float>»(), g(x)); }",
    "lerp through the linker": {
        "a.cu": TORCH + "float «lerp|own_lerp»(float a, float b, float t);\n",
        "b.cpp": "float «lerp|own_lerp»(float a, float b, float t) { return a; }\n",
        "c.cpp": "static " + LERP + " { return b; }\n",
    },
    "lerp past a local": "float «lerp|own_lerp»(float a, float b, float t);\n"
    "float f(float lerp) { return ::«lerp|own_lerp»(lerp, 1.f, 1.f); }",
    "a macro's parameter": "using namespace std;\nint «span|span_»;\n#define TWICE(span) (2 * span)",
    "a state for a device": {
        "a.cpp": TORCH + "#include <c10/cuda/CUDAStream.h>\n«extern THCState *state;\n|»"
        "void f() { at::cuda::getCurrentCUDAStream(«state|»); }\n"
    },
    "a state parameter for a device": {
        "a.cpp": TORCH + "#include <c10/cuda/CUDAStream.h>\n"
        "void f(«THCState* s, |»int n) { at::cuda::getCurrentCUDAStream(«s|»); }\nvoid "
        "g() { f(«NULL, |»1); }\n"
    },
    # Successors
    "a flattened buffer in new code": "TORCH_LIBRARY(a, m) {}\nvoid f(at::Tensor x) { x.transpose_(0, 1);\n"
    "auto y = at::zeros_like(x«|, at::MemoryFormat::Contiguous»);\n"
    "y = y.view({2, 3, 4}); y = y.view({6, 4}); }",
    "a destructor that throws": "struct S { ~S() «throw(int)|noexcept(false)»; void f()« throw(int)|»; };",
    "a constructor beside a conversion": "template <class T> struct V {\n"
    "explicit V«<T>|»(int n); ~V«<T>|»(); operator V<const T>(); };",
    "an index keeps giving a copy": "auto f(at::Tensor x, at::Tensor i) { return "
    "«x.index(i)|at::index(x, {i})»; }",
    "a ceiling of any type": "template <class T> T f(T a, T b) { return «THCCeilDiv(a, "
    "b)|((a + b - 1) / b)»; }",
    "a ceiling of a macro's arguments": "#define UP(a, b) «THCCeilDiv(a, b)|(((a) + (b) - 1) / (b))»",
    "a comparison of a macro": "#define SUM a + b\nbool f(float a, float b) {\n"
    "return «THCNumerics<float>::lt(SUM, b)|(static_cast<float>(SUM) < b)»; }",
    "a case of a plain type": "#define CASE(...) «AT_PRIVATE_CASE_TYPE(at::kByte, unsigned char, __VA_ARGS__)"
    "|case at::kByte: { using scalar_t = unsigned char; return __VA_ARGS__(); }»",
    "an assertion whose macro has the semicolon": "#define SURE(c) «AT_ASSERT(c);|do { "
    "TORCH_CHECK(c); } while (0);»\n"
    "void f(int n) { if (n) SURE(n) else g(); }",
    "an else behind two macros of a header": {
        "a.h": TORCH
        + "#define SURE(c) «AT_ASSERT(c)|do { TORCH_CHECK(c); } while (0)»\n#define ALSO(c) SURE(c)\n",
        "a.cpp": '#include "a.h"\nvoid f(int n) { if (n) ALSO(n); else g(); }\n',
    },
    "a header that moved after the oldest torch": "«|#if __has_include(<ATen/native/SparseTensorUtils.h>)\n"
    "#include <ATen/native/SparseTensorUtils.h>\n#else\n»#include <ATen/SparseTensorUtils.h>«|\n#endif»",
    "atomics that build today": "#include <«THC/THCAtomics|ATen/cuda/Atomic».cuh>\n"
    "__global__ void k(at::Half* sum) { atomicAdd(sum, at::Half(1)); }",
    "a version test that holds": "#define V (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR)\n"
    "#if V / 100 >= 2\nvoid f() { «AT_CHECK|TORCH_CHECK»(1); }\n#endif",
}


@pytest.mark.parametrize("case", CHANGED)
def test_it_is_fixed_once(case, tmp_path):
    result = migrate(write(tmp_path, side(CHANGED[case], 0)))
    assert read(tmp_path) == side(CHANGED[case], 1)
    assert [each.message for each in result.findings if each.severity == "error" and not each.fixed] == []
    assert plan(tmp_path).patch == b""


LOOK_ALIKES = {
    "lerp for older standards": f"#if __cplusplus <= 201703L\n{LERP};\n#endif\nfloat x = lerp(0, 1, 1);",
    "lerp for libraries without it": f"#ifndef __cpp_lib_interpolate\n{LERP};\n#endif\n"
    "float x = lerp(0, 1, 1);",
    "a comparison viewed as bytes": "void f(at::Tensor x) { auto m = (x > 0).view(at::kByte);\n"
    "m.data_ptr<uint8_t>(); }",
    "a conversion operator": "template <class T> struct V { operator V<const T>() { return {}; } };",
    "a class's factory": 'TORCH_LIBRARY(a, m) { m.class_<C>("C").def(torch::init([](int '
    "n) { return n; })); }",
    "a function whose old overload had unnamed parameters": "bool f(int n) { return c10::is_negative(n); }",
    "any scalar type": "auto f(V v) { return at::_softmax_backward_data(a, b, 1, v.scalar_type()); }",
    "the type of any device": "bool f(V v) { return v.device().type() == at::kCPU; }",
    "the type of a scalar": 'void f(at::Tensor x) { AT_DISPATCH_ALL_TYPES(x.item().type(), "f", g); }',
    "a list of the project's own": BLOCK + "using TensorList = std::vector<Block>;\n"
    "void f(TensorList all) { all[0].data<float>(); }",
    "a prototype beside an open namespace": {
        "a.h": TORCH + "at::Tensor cholesky(at::Tensor x);\n",
        "a.cpp": '#include "a.h"\nusing namespace at;\nTensor f(Tensor x) { return cholesky(x); }\n',
    },
    "a shim in torch's namespace": "namespace at { using IntList = "
    "std::vector<int64_t>; }\nat::IntList sizes;",
    "a macro that holds two arguments": "#define RANGE 0, 1\nauto f() { return at::linspace(RANGE, 5); }",
    "a half that is torch's": "using half = at::Half;\nvoid f(at::Tensor x) { x.data_ptr<half>(); }",
    "an atomic add of another signature": "__device__ void atomicAdd(double* sum, float step) { g(sum); }",
    "an atomic add for the host": "inline double atomicAdd(double* sum, double step) { "
    "return *sum += step; }",
    "a half add for other cards": "__device__ void atomicAdd(at::Half* sum, at::Half step) {\n"
    "#if __CUDA_ARCH__ && __CUDA_ARCH__ < 700\ng(sum, step);\n#endif\n}",
    "a comparison that a function converts": "void f(at::Tensor x) { auto m = x > 0; "
    "g(m); m.data_ptr<uint8_t>(); }",
    "a test for CUDA in a host file": {"a.cpp": TORCH + "#if CUDA_VERSION >= 11000\nint n;\n#endif\n"},
    "a test for CUDA beside a variable called error": {
        "a.cu": "#if CUDA_VERSION >= 11000\n__nv_bfloat16 n;\n#endif\nint error;\n"
    },
    "a test for CUDA beside an atomic add": {
        "a.cu": "#if CUDA_VERSION >= 11000\n__nv_bfloat16 n;\n#endif\n"
        "__global__ void k(float* p) { atomicAdd(p, 1.f); }\n"
    },
    "another library's header": '#include "THStack.h"',
    "a header that is asked for": "#if __has_include(<THC/THC.h>)\n#include <THC/THC.h>\n#endif",
    "a class that is declared ahead": {
        "a.cuh": "namespace at { class Tensor; }\nvoid f(const at::Tensor& x);\n",
        "a.cu": '#include "a.cuh"\n' + TORCH,
    },
    "a version that the file computes": "#define V (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR)\n"
    "#if V < 105\nvoid f() { AT_CHECK(1); }\n#endif",
    "a test that fails whatever its macro gives": "#if CUDART_VERSION < 11000 && HAS(a, "
    "(b))\nTHCState* s;\n#endif",
}


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_it_is_left_alone(case, tmp_path):
    result = plan(write(tmp_path, files(LOOK_ALIKES[case])))
    assert (result.patch, result.findings) == (b"", [])


EACH = BLOCK + "#define EACH(name, all) for (Block& name : all)\n"
IN_DOUBT = {
    "a long pointer where only a comment has int64_t": {
        "run.cpp": "// int64_t in Python\nvoid run(long* p) {}\n",
        "a.cpp": TORCH + "void run(long* p);\nvoid f(at::Tensor x) { run(x.data_ptr<long>()); }\n",
    },
    "a long pointer in a header that is read ahead of torch": {
        "a.cuh": "// one thread at each index\nvoid run(long* p) {}\n",
        "a.cpp": '#include "a.cuh"\n' + TORCH + "void f(at::Tensor x) { run(x.data_ptr<long>()); }\n",
    },
    "a loop macro": EACH + "void f(at::Tensor x) { EACH(x, blocks) { x.data<float>(); } }",
    "a loop macro with no braces": EACH + "void f(at::Tensor x) { EACH(x, blocks) x.data<float>(); }",
    "a loop macro by way of another": EACH + "#define ALL(b) EACH(b, blocks)\n"
    "void f(at::Tensor x) { ALL(x) { x.data<float>(); } }",
    "a loop macro that is not in sight": "void f(at::Tensor x) { BOOST_FOREACH(x, "
    "blocks) { x.data<float>(); } }",
    "a macro with a name of its own": BLOCK + "#define SETUP Block x\n"
    "void f(at::Tensor x) { { SETUP; x.data<float>(); } }",
    "a macro around a lambda": BLOCK + "#define WITH(n, ...) { Block n; __VA_ARGS__(); }\n"
    "void f(at::Tensor x) { WITH(x, [&] { x.data<float>(); }); }",
    "a macro that is handed on": "#define RAW(t) t.data<float>()\n#define ON(m, v) m(v)\n"
    "void f(at::Tensor x, Block b) { RAW(x); ON(RAW, b); }",
    "an old name behind using": "using at::IntList;\nvoid f(IntList sizes);",
    "a flattened buffer that is handed on": "void f(at::Tensor x) { x.transpose_(0, 1);\n"
    "auto y = at::zeros_like(x); y = y.view({2, 3, 4}); y = y.view({6, 4}); g(x, y); }",
    "a member that torch lacks": "void f(at::Tensor x) { x.extra().data<float>(); }",
    "a function that torch lacks": "void f() { at::extra().data<float>(); }",
    "members like a tensor's": "template <class T> void f(T x) { if (x.is_cuda()) "
    "x.template data<float>(); }",
    "contiguous of anything": "void f(Grid g) { g.contiguous().data<float>(); }",
    "a field that another class has": "struct S { at::Tensor w; };\nvoid f(Other o) { o.w.data<float>(); }",
    "a function of another namespace": "at::Tensor load();\nvoid f() { other::load().data<float>(); }",
    "a Tensor of no known namespace": "void f(Tensor x) { x.data<float>(); }",
    "a Tensor in another library's namespace": "using namespace at;\n"
    "namespace caffe2 { void f(Tensor x) { x.data<float>(); } }",
    "a Tensor of either library": "#ifdef PADDLE\nusing namespace paddle;\n#else\nusing namespace at;\n"
    "#endif\nvoid f(Tensor x) { x.data<float>(); }",
    "a dispatch on anything": 'void f(Value v) { AT_DISPATCH_ALL_TYPES(v.type(), "f", g); }',
    "a dtype of anything": 'void f(Value v) { AT_DISPATCH_ALL_TYPES(v.dtype(), "f", g); }',
    "an index of anything": "void f(Table t, at::Tensor i) { t.index(i); }",
    "half of a comparison": "bool f(at::Tensor x, Value v) { return x.type() == v.type(); }",
    "types that a check compares": "void f(at::Tensor x, at::Tensor y) { "
    "TORCH_CHECK_EQ(x.type(), y.type()); }",
    "a check that another library may define": "#include <ceres/ceres.h>\nvoid f(int n) { CHECK_EQ(n, 1); }",
    "an error macro with none of its kin": 'void f() { AT_ERROR("no"); }',
    "a version that a flag gives": "#if TORCH_VERSION < 105\nauto y = at::btrisolve(a, b, c);\n#endif",
    "a switch that a flag gives": "#ifndef VERSION_GE_1_5\n#include <ATen/LegacyTHFunctionsCPU.h>\n#endif",
}


@pytest.mark.parametrize("case", IN_DOUBT)
def test_doubt_is_a_warning(case, tmp_path):
    result = plan(write(tmp_path, files(IN_DOUBT[case])))
    assert (result.patch, {finding.severity for finding in result.findings}) == (b"", {"warning"})


NOT_WHOLE = {
    "lerp that a flag takes from a library": f"#ifndef HAVE_LERP\n{LERP};\n#endif\nfloat x = lerp(0, 1, 1);",
    "a type that Windows declares": "using namespace std;\n#ifdef _WIN32\n#include <windows.h>\n"
    "#else\ntypedef unsigned char byte;\n#endif\nbyte b;",
    "a keyword that a macro quotes": "struct P { int concept; };\n#define FIELD(n) bind(#n, &P::n)\n"
    "void f() { FIELD(concept); }",
    "a rounding that changed between releases": "float f(float x) { return THCNumerics<float>::round(x); }",
    "arithmetic on CUDA's half": "half f(half a) { return THCNumerics<half>::add(a, a); }",
    "a conversion of CUDA's half": "float f(half a) { return ScalarConvert<half, float>::to(a); }",
    "a cast of CUDA's half": "float f(__half a) { return scalar_cast<float>(a); }",
    "an array that was written back": "#include <numpy/arrayobject.h>\nint flags = NPY_INOUT_ARRAY;",
    "a pointer for a generator": "void f(at::Generator* p) { at::get_generator_or_default<G>(p, g()); }",
    "lerp of unknown arguments in another file": {
        "a.h": TORCH + LERP + ";\n",
        "a.cpp": '#include "a.h"\n' + LERP + " { return a; }\n",
        "b.cpp": '#include "a.h"\nauto f() { return lerp(g(), g(), 1); }\n',
    },
    "lerp that Cython takes": {
        "a.h": TORCH + LERP + ";\n",
        "b.pyx": f'cdef extern from "a.h":\n    {LERP}\n',
    },
    **{
        f"lerp that {reader} takes": {"a.h": TORCH + f'extern "C" {LERP};\n', **files}
        for reader, files in {
            "Objective-C++": {"b.mm": '#include "a.h"\nfloat x = lerp(0, 1, 1);\n'},
            "a template": {"b.cu.in": '#include "a.h"\n@TYPE@ x = lerp(0, 1, 1);\n'},
            "ctypes": {"b.py": "import ctypes\nctypes.CDLL('a.so').lerp(0, 1, 1)\n"},
            "load_inline": {"b.py": "load_inline('a', open('a.h').read(), functions=['lerp'])\n"},
            "a forced include": {"b.cpp": "float x = lerp(0, 1, 1);\n", "Makefile": "F = -include a.h\n"},
        }.items()
    },
    "lerp that CuPy joins with a kernel": {
        "a.cuh": f"__device__ {LERP};\n",
        "b.py": "import cupy\ncupy.RawKernel(open('a.cuh').read() + KERNEL, 'k')\n",
    },
    "lerp that a Python string takes": {
        "a.h": TORCH + LERP + ";\n",
        "b.py": "CODE = '#include <a.h>\\nfloat x = lerp(0, 1, 1);'\n",
    },
    **{
        f"a comparison that holds numbers after {write}": "void f(at::Tensor x) { auto m = x > 0;\n"
        f"auto p = m.data_ptr<uint8_t>(); {write}; }}"
        for write in ("m.masked_fill_(x > 9, 2)", "m.view(-1).add_(x > 1)", "m[0] = 3", "p[0] = 2", "++*p")
    },
    **{
        f"a comparison whose bytes matter to {use}": "void label(uint8_t* p, int n) { p[0] = n; }\n"
        f"void f(at::Tensor x) {{ auto m = x > 0;\nauto p = m.data_ptr<uint8_t>(); {use}; }}"
        for use in (
            "label(p, 2)",
            "std::fill(p, p + 2, 255)",
            "m.add(x > 1)",
            "at::zeros_like(m)",
            "g(m.options())",
        )
    },
    **{
        f"a comparison that its caller may add: {result}": "auto f(at::Tensor x) { auto m = x > 0;\n"
        f"m.data_ptr<uint8_t>()[0] = 0; return {result}; }}"
        for result in ("m", "m.view(-1)", "{x, m}", "std::make_tuple(x, m)")
    },
    "lerp of a library's vector": LERP + ";\n__device__ float3 f(float3 a) { return lerp(a, a, 1); }",
    "lerp of anything beside a library": "#include <helper_math.h>\n" + LERP + ";\n"
    "__device__ auto f() { return lerp(g(), g(), 1); }",
    "lerp with a friend": LERP + ";\nstruct V { friend V lerp(V a, V b, float t) { return a; } };\n"
    "__device__ V f() { return lerp(g(), g(), 1); }",
    "lerp for another toolkit": LERP + ";\n#if CUDART_VERSION < 12000\nfloat y = "
    "lerp(1.f, 2.f, 3.f);\n#endif",
    "lerp with a namesake": LERP + ";\nnamespace v { V lerp(V a, V b, float t); }\nusing namespace v;\n"
    "V f(V a) { return lerp(a, a, 1); }",
    "lerp whose name a macro binds": LERP + ";\n#define BIND(f) m.def(#f, &f)\nvoid g(M m) { BIND(lerp); }",
    "a status that a macro reads": "#define FAILED (status != 0)\n"
    "bool f() { auto status = g(); AT_CUDNN_CHECK(status); return FAILED; }",
    "a status that is a member": "struct S { int status; void f() { AT_CUDNN_CHECK(status); } };",
    "a function that is handed on": "void f(THCState* s, int n) {}\nvoid g() { RUN(f, 1); }",
    "a function that would meet its overload": "void f(THCState* s, long n) {}\nvoid "
    "f(int n) { f(NULL, n); }",
    "a state from a call with effects": "THCState* next();\nvoid f(THCState* s, int n) "
    "{}\nvoid g() { f(next(), 1); }",
    "a header's state that a source hands on": {
        "a.h": TORCH + "extern THCState* state;\n",
        "a.cpp": '#include "a.h"\nvoid f() { theirs(state); }\n',
    },
    "a functor's type that another file reads": {
        "a.cuh": "#include <thrust/functional.h>\nstruct F : thrust::unary_function<int, int> {};\n",
        "a.cu": '#include "a.cuh"\nF::result_type n;\n',
    },
    "a name that went into a namespace": "#include <THC/THCAsmUtils.cuh>\n__device__ "
    "int f() { return getLaneId(); }",
    "a counter that starts anywhere": "__global__ void k(float* v) {\n"
    "int i = threadIdx.x; for (; i < 8; ++i) v[0] = __shfl_down(v[0], 1); }",
    "properties of either device": "int f(bool b) { cudaDeviceProp p;\n"
    "if (b) cudaGetDeviceProperties(&p, 0); else cudaGetDeviceProperties(&p, 1); return p.clockRate; }",
    "a string of anything": "auto f(at::Device d) { return c10::guts::to_string(d); }",
    "a fault behind a known version and a flag": "#if defined(FAST) && CUDART_VERSION > 9000\n"
    "auto y = at::btrisolve(a, b, c);\n#endif",
}


@pytest.mark.parametrize("case", NOT_WHOLE)
def test_a_fault_with_no_whole_fix_is_an_error(case, tmp_path):
    result = plan(write(tmp_path, files(NOT_WHOLE[case])))
    assert (result.patch, {finding.severity for finding in result.findings}) == (b"", {"error"})


@pytest.mark.parametrize("name", ["CHECK_EQ", "AT_CHECK"])
def test_a_check_that_one_of_two_headers_of_a_name_defines_is_a_warning(name, tmp_path):
    tree = {
        "include/utils.h": f"#define {name}(a, b) g(a, b)\n",
        "src/cpu/utils.h": "int g();\n",
        "src/a.cpp": TORCH + f'#include "utils.h"\nvoid f(int n) {{ {name}(n, 1); }}\n',
    }
    result = plan(write(tmp_path, tree))
    assert (result.patch, {finding.severity for finding in result.findings}) == (b"", {"warning"})
