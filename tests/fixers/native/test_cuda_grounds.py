"""What the fixes of THC, CUDA, cuDNN and includes leave alone, and the nearest cases that they fix."""

import re

import pytest
from trees import migrate, read, repository

from thc2aten.project.known.legacy import helper_names, helper_text
from thc2aten.syntax.cpp import words_of
from thc2aten.syntax.cpp.preprocess import blank_comments_and_literals

THC = "#include <THC/THC.h>\nextern THCState* state;\n"
BUFFER = THC + "struct Buffer { Buffer(THCState* s, int n) { p = THCudaMalloc(s, n); } void* p; };\n"
TAKES_STATE = "Buffer(THCState* s, int n)"
DISPATCH = """
void f(at::Tensor x) {
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "f", [&] { k<<<1, 1>>>(x.data_ptr<scalar_t>()); });
}
"""
FILLED = "cudaDeviceProp p; cudaGetDeviceProperties(&p, d);"
CLOCK = f"static int khz(int d) {{ struct {FILLED} return p.clockRate; }}\n"
IN_C = '#include "a.h"\n'
IN_C_LINKAGE = 'extern "C" {\n#include "a.h"\n}\n'
INIT = "at::globalContext().lazyInitCUDA()"
ALLOCATES = "void* get(int n) { return THCudaMalloc(state, n); }\n"
CUB = "#include <cub/cub.cuh>\n"
LARGEST = "auto largest = cub::Max();\n"
NESTS = 'namespace ops {\n#include "a.cuh"\n}\n'
CUPY = "import cupy\n"
PRINTS = 'extern "C" __global__ void k() { printf("x"); }\n'


def kernel(body, ahead=""):
    return (
        f"#include <ATen/ATen.h>\n{ahead}\ntemplate <class T> __global__ void k(T* x) {{ {body} }}{DISPATCH}"
    )


def pointer_test(test):
    return f"bool f(cudaPointerAttributes a) {{ return {test}; }}\n"


# Each case is a source, or several of which the first is read, and a text that must be there afterwards.
KEPT = {
    "an allocation that is tried again": (
        THC + "void f(void* p, int n) { while (THCudaMalloc(state, &p, n) != cudaSuccess) n /= 2; }",
        "THCudaMalloc(",
    ),
    "an allocation whose check returns": (
        THC + "#define TRY(e) if ((e) != cudaSuccess) return 1\n"
        "int f(void* p) { TRY(THCudaMalloc(state, &p, 4)); return 0; }",
        "TRY(THCudaMalloc(",
    ),
    "a test of a status": (
        THC + "#define OK(e) ((e) == cudaSuccess)\nbool f(void* p) { return OK(THCudaFree(state, p)); }",
        "return OK((c10::",
    ),
    "a set-up in an argument": (
        THC + f"void* get(int n) {{ return THCudaMalloc({INIT}, n); }}",
        f"({INIT}, c10::",
    ),
    "a set-up that is assigned": (THC + f"void f() {{ state = {INIT}; }}\n{ALLOCATES}", f"{{ {INIT}; }}"),
    "a set-up of a global": (f"#include <THC/THC.h>\nTHCState* state = {INIT};\n{ALLOCATES}", INIT),
    "a set-up for a constructor": (BUFFER + f"void f() {{ Buffer b({INIT}, 4); }}", INIT),
    "a functor that is imported": ({"a.cu": CUB + LARGEST, "b.cuh": CUB + "using cub::Max;\n"}, LARGEST),
    "a functor that is specialised for": (
        CUB + "using namespace cub;\ntemplate <> struct Start<Max> {};\n" + LARGEST,
        LARGEST,
    ),
    "a functor behind a macro": (CUB + "auto f = NO_ROCM(at_cuda_detail)::cub::Max();", ")::cub::Max()"),
    "a functor that cannot get its helper": ({"a.cuh": LARGEST, "b.cu": CUB + NESTS}, LARGEST),
    "a power of integers": (THC + "long f(long a) { return THCNumerics<long>::pow(a, a); }", "THCNumerics"),
    "a shuffle after and": ("__global__ void k(int* p) { *p = p[1] and __any(p[2]); }", "__any("),
    "a shuffle after a macro that jumps": (
        "#define SKIP(c) if (c) continue\n"
        "__global__ void k(int* p) { for (int i = 0; i < 4; ++i) { SKIP(*p); *p = __shfl(*p, i); } }",
        "__shfl(",
    ),
    "a constructor for make_shared": (BUFFER + "auto b = std::make_shared<Buffer>(state, 4);", TAKES_STATE),
    "a constructor of a member": (BUFFER + "struct Op { Op() : b(state, 4) {} Buffer b; };", TAKES_STATE),
    "a constructor with braces": (BUFFER + "void f() { Buffer b{state, 4}; }", TAKES_STATE),
    "a constructor twice in a line": (BUFFER + "void f() { Buffer b(state, 4), c(state, 2); }", TAKES_STATE),
    "a constructor by an alias": (BUFFER + "typedef Buffer B;\nvoid f() { B b(state, 4); }", TAKES_STATE),
    "a rival constructor": (THC + "struct Op { Op() {} Op(THCState* s) {} };", "Op(THCState* s)"),
    "a rival member": (
        THC + "struct Op { void f(THCState* s, long n) {} void f(int n) { f(state, n); } };",
        "f(state, n)",
    ),
    "a functor's state": (THC + "struct Op { void operator()(THCState* s) {} };", "(THCState* s)"),
    "a member filled by position": (
        "struct THCState;\nstruct Job { THCState* s; int rows; int cols; };\nJob job = {0, 4};",
        "THCState* s;",
    ),
    "an add to a reference": (
        kernel("float3 v; atomicAdd(v, v);", "__device__ void atomicAdd(float3& a, float3 b) {}"),
        "atomicAdd(v, v)",
    ),
    "an add to what may be a class": (
        kernel("atomicAdd(cell(x), {1, 0});", "__device__ void atomicAdd(lib::pair* a, lib::pair b) {}"),
        "atomicAdd(cell(x)",
    ),
    "a member that adds": (
        kernel(
            "",
            "struct G { void atomicAdd(int i, float v);\n"
            "template <class I> void f(I i) { atomicAdd(i, 1); } };",
        ),
        "atomicAdd(i, 1)",
    ),
    "a value that stays half": (kernel("__half h; atomicAdd((__half*)x, h);"), "atomicAdd((__half*)x, h)"),
    "a result that is half": (kernel("__half h = atomicAdd((__half*)x, __float2half(1));"), "atomicAdd(("),
    "a comment that goes on": (
        "__device__ double atomicAdd(double* a, double v) { return v; } /* a\nb */\n",
        "/* a\nb */",
    ),
    "a shuffle of HIP": (
        "#include <hip/hip_runtime.h>\n__global__ void k(float* p) { *p = __shfl_down(*p, 32); }",
        "__shfl_down(",
    ),
    "properties that are assigned": (
        f"int f(int d, cudaDeviceProp best) {{ {FILLED} p = best; return p.clockRate; }}",
        "p.clockRate",
    ),
    "properties that a loop refills": (
        f"void f(int d) {{ {FILLED} for (int i;;) {{ g(p.clockRate); cudaGetDeviceProperties(&p, i); }} }}",
        "p.clockRate",
    ),
    "properties in a lambda": (
        f"void f(int d) {{ {FILLED} g([p] {{ return p.clockRate; }}); }}",
        "p.clockRate",
    ),
    "properties in a C header": ({"a.h": CLOCK, "b.c": IN_C}, "p.clockRate"),
    "memory that is not the host's": (pointer_test("a.memoryType != cudaMemoryTypeHost"), "a.memoryType"),
    "a parameter named saturate": (
        "template <class F> __global__ void k(float* p, F saturate) { *p = saturate(*p); }",
        "= saturate(",
    ),
    "saturate in a kernel for CuPy": (
        {"a.cu": "__global__ void k(float* p) { *p = saturate(*p); }", "run.py": CUPY},
        "= saturate(",
    ),
    "a compute type in a macro": (
        "#define MODE CUDNN_CONVOLUTION, CUDNN_DATA_FLOAT\n"
        "void f() { cudnnSetFilter4dDescriptor(w, CUDNN_DATA_FLOAT, nchw, 1, 1, 1, 1);\n"
        "cudnnSetConvolution2dDescriptor(c, 0, 0, 1, 1, 1, 1, MODE); }",
        "1, MODE);",
    ),
}
FIXED = {
    "an allocation whose check exits": (
        THC + "#define CHECK(e) if ((e) != cudaSuccess) exit(1)\n"
        "void f(void* p) { CHECK(THCudaMalloc(state, &p, 4)); }",
        "{ CHECK((p = c10::",
    ),
    "a set-up beside a tensor": (
        THC + f"void* get(at::Tensor x) {{ return THCudaMalloc({INIT}, 4); }}",
        "return c10::",
    ),
    "a global set-up for tensors alone": (
        f"#include <THC/THC.h>\nTHCState* state = {INIT};\n"
        + ALLOCATES.replace("int n", "at::Tensor x, int n"),
        "Allocator.h>\nvoid* get",
    ),
    "a functor beside a member": (
        CUB + "using namespace cub;\nint n = range.Max;\n" + LARGEST,
        "thc2aten::Max",
    ),
    "a functor whose includer has the helper": (
        {"a.cuh": LARGEST, "b.cu": CUB + '#include "thc2aten_cuda.h"\n' + NESTS},
        "thc2aten::Max",
    ),
    "a power of floats": (THC + "float f(float a) { return THCNumerics<float>::pow(a, a); }", "std::pow"),
    "a constructor in sight": (
        BUFFER + "void f(Buffer& other) { Buffer b(state, 4); Buffer* c = new Buffer(state, 2); }",
        "Buffer b(4); Buffer* c = new Buffer(2);",
    ),
    "a constructor defined out of line": (
        THC + "struct Op { Op(THCState* s, int n); ~Op(); };\nOp::Op(THCState* s, int n) {}\nOp::~Op() {}",
        "Op::Op(int n)",
    ),
    "a value that is converted": (kernel("atomicAdd((__half*)x, __float2half(1.f));"), "atomic_add(x, 1.f)"),
    "memory that is the device's": (pointer_test("a.memoryType == cudaMemoryTypeDevice"), "a.type"),
    "properties filled once": (CLOCK, "device_attribute(cudaDevAttrClockRate, d)"),
}
INCLUDES = {
    "a header of C": (
        {"a.h": "#include <TH/TH.h>\nstatic float most = FLT_MAX;\n", "b.c": IN_C},
        ["float.h"],
    ),
    "a header with C linkage": (
        {"a.h": "#include <THC/THC.h>\nvoid f(cudaStream_t s);\n", "b.cpp": IN_C_LINKAGE},
        ["cuda_runtime_api.h"],
    ),
    "a kernel for CuPy": ({"a.cu": PRINTS, "run.py": CUPY}, []),
    "the same kernel for nvcc": (PRINTS, ["cstdio"]),
    "std's limits inside at": (
        "#include <ATen/ATen.h>\nusing std::numeric_limits;\n"
        "namespace at { int n = numeric_limits<int>::min(); }",
        ["ATen/ATen.h"],
    ),
    "std's sort beside thrust": (
        "#include <thrust/fill.h>\nusing namespace std;\nusing namespace thrust;\n"
        "void f(int* p) { sort(p, p); }",
        ["thrust/fill.h"],
    ),
    "half through a forwarder": (
        "#include <THC/THCAtomics.cuh>\n__global__ void k(half* x) {}\n",
        ["ATen/cuda/Atomic.cuh"],
    ),
    "a macro through a forwarder": (
        "#include <THC/THCDeviceUtils.cuh>\nconst int lanes = C10_WARP_SIZE;\n",
        ["ATen/cuda/DeviceUtils.cuh"],
    ),
    "dim3 through THC": ({"a.cpp": "#include <THC/THC.h>\ndim3 grid(4);\n"}, ["cuda_runtime.h"]),
}


def migrated(files, folder):
    files = {"a.cu": files} if isinstance(files, str) else files
    migrate(repository(folder, files))
    return read(folder)[next(iter(files))].decode()


@pytest.mark.parametrize("case", KEPT)
def test_what_is_not_understood_stays(case, tmp_path):
    files, text = KEPT[case]
    assert text in migrated(files, tmp_path)


@pytest.mark.parametrize("case", FIXED)
def test_what_is_understood_is_fixed(case, tmp_path):
    files, text = FIXED[case]
    assert text in migrated(files, tmp_path)


@pytest.mark.parametrize("case", INCLUDES)
def test_includes_suit_whatever_reads_the_file(case, tmp_path):
    files, headers = INCLUDES[case]
    assert re.findall(r"#include <(.*)>", migrated(files, tmp_path)) == headers


def test_a_helper_is_not_included_from_c(tmp_path):
    files = {"a.h": "#include <cudnn.h>\nextern cudnnConvolutionFwdPreference_t wish;\n", "b.c": IN_C}
    findings = migrate(repository(tmp_path, files)).findings
    assert "error" in {finding.severity for finding in findings if not finding.fixed}
    assert b"thc2aten_cudnn.h" not in read(tmp_path)["a.h"]


@pytest.mark.parametrize("name", sorted(helper_names()))
def test_a_helper_survives_macros_of_one_letter(name):
    code = blank_comments_and_literals(helper_text(name, "\n"))
    assert not [word for word in words_of(code) if len(word) == 1 and word.isupper()]
