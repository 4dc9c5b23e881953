"""Code that the fixes of THC, CUDA and includes must not break, though it looks like what they fix."""

import pytest
from trees import migrate, read, repository

THC = "#include <THC/THC.h>\nextern THCState* state;\n"
OLD_ATOMICS = "#include <ATen/ATen.h>\n#include <THC/THC.h>\n#include <THC/THCAtomics.cuh>\n"
KERNEL = OLD_ATOMICS + "template <class T> __global__ void k(T* x) { atomicAdd(x, x[1]); }\n"
FOR_FLOAT = KERNEL + "void f(float* x) { k<float><<<1, 1>>>(x); }\n"
IN_C = '#include "a.h"\n'

UNCHANGED = {
    "halves kept in uint16_t": {
        "k.cu": (
            "#include <ATen/ATen.h>\n"
            "#include <cuda_fp16.h>\n"
            "template <typename T> __global__ void k(const float* x, T* o) {\n"
            "  if constexpr (sizeof(T) == 4) { atomicAdd(o, x[0]); }\n"
            "  else { atomicAdd(reinterpret_cast<__half*>(o), __float2half(x[0])); }\n"
            "}\n"
            "void f(float* x, void* o, bool h) { if (h) k<uint16_t><<<1,1>>>(x, (uint16_t*)o); else "
            "k<float><<<1,1>>>(x, (float*)o); }\n"
        ),
    },
    "half chosen by a flag": {
        "k.cu": (
            "#include <ATen/ATen.h>\n"
            "#include <cuda_fp16.h>\n"
            "template <typename T> __global__ void k(const float* x, T* o, bool out_fp16) {\n"
            "  if (out_fp16) atomicAdd(reinterpret_cast<__half*>(o), __float2half(x[0]));\n"
            "  else atomicAdd(o, x[0]);\n"
            "}\n"
            "void f(float* x, void* o, bool h) { k<float><<<1,1>>>(x, (float*)o, h); }\n"
        ),
    },
    "a half cast without torch": {
        "k.cu": (
            "#include <cuda_fp16.h>\n"
            "template <typename T> __global__ void k(const float* x, T* o) {\n"
            "  if (sizeof(T) == sizeof(float)) atomicAdd((float*)o, x[0]);\n"
            "  else atomicAdd((__half*)o, __float2half(x[0]));\n"
            "}\n"
            "void f(float* x, void* o, bool h) { if (h) k<__half><<<1,1>>>(x, (__half*)o); else "
            "k<float><<<1,1>>>(x, (float*)o); }\n"
        ),
        "Makefile": ("all:\n\tnvcc -c k.cu\n"),
    },
    "a value in braces": {
        "k.cu": (
            "#include <ATen/ATen.h>\n"
            "#include <cuda_fp16.h>\n"
            "struct P { __half2* g; };\n"
            "template <typename S> __global__ void k(S s, const at::Half* x) { __half a = x[0]; "
            "atomicAdd(s.g, {a, a}); }\n"
            "void f(P p, at::Half* x) { k<<<1,1>>>(p, x); }\n"
        ),
    },
    "an address that is an object": {
        "k.cu": (
            "#include <ATen/ATen.h>\n"
            "template <class T> struct Shared { __device__ operator T*() { extern __shared__ int "
            "s[]; return (T*)s; } };\n"
            "__global__ void k(const at::Half* x) { Shared<float> smem; atomicAdd(smem, "
            "(float)x[0]); }\n"
        ),
    },
    "atomicAdd as a macro": {
        "k.cu": (
            "#include <ATen/ATen.h>\n"
            "template <typename T> __device__ void sysadd(T* p, T v) { atomicAdd_system(p, v); }\n"
            "#define atomicAdd(p, v) sysadd(p, v)\n"
            "template <typename T> struct A { __device__ void run(T* p, at::Half h) { atomicAdd(p, "
            "(T)h); } };\n"
        ),
    },
    "another library's type": {
        "k.cu": (
            "#include <ATen/ATen.h>\n"
            "#include <glm/glm.hpp>\n"
            "#include <veclib/atomics.cuh>\n"
            "__global__ void k(glm::vec3* g, const at::Half* x) { atomicAdd(g, glm::vec3(x[0])); }\n"
        ),
    },
    "a stub for a const pointer": {
        "k.cu": (
            "#include <ATen/ATen.h>\n__device__ void atomicAdd(const at::Half* address, at::Half val) {}\n"
        ),
    },
    "a renamed double overload": {
        "k.cu": (
            "#define atomicAdd myAtomicAdd\n"
            "__device__ double atomicAdd(double* address, double val) { return val; }\n"
            "__global__ void k(double* p) { atomicAdd(p, 1.0); }\n"
        ),
    },
    "a double overload included in a namespace": {
        "a.cuh": ("__device__ double atomicAdd(double* address, double val) { return val; }\n"),
        "k.cu": (
            'namespace mine {\n#include "a.cuh"\n__global__ void k(double* p) { atomicAdd(p, 1.0); }\n}\n'
        ),
    },
    "a shuffle in a file for ROCm": {
        "csrc/rocm/attention.cu": (
            "#include <torch/all.h>\n"
            "#include <ATen/cuda/CUDAContext.h>\n"
            "#include <hip/hip_bf16.h>\n"
            "__global__ void k(float* p) { float v = p[threadIdx.x]; for (int m = 32; m >= 1; m /= "
            "2) v += __shfl_xor(v, m); p[0] = v; }\n"
        ),
    },
    "a shuffle behind AMD's macros": {
        "k.cu": (
            "__global__ void k(float* p) { float v = p[threadIdx.x];\n"
            "#if defined(__AMDGCN__) || defined(__gfx90a__)\n"
            "  v += __shfl_down(v, 32);\n"
            "#else\n"
            "  v += __shfl_down_sync(0xffffffff, v, 1);\n"
            "#endif\n"
            "  p[0] = v; }\n"
        ),
    },
    "a shuffle for other compilers": {
        "k.cu": (
            "__global__ void k(float* p) { float v = p[threadIdx.x];\n"
            "#ifdef __NVCC__\n"
            "  v += __shfl_down_sync(0xffffffff, v, 1);\n"
            "#else\n"
            "  v += __shfl_down(v, 1);\n"
            "#endif\n"
            "  p[0] = v; }\n"
        ),
    },
    "a shuffle in a macro's argument": {
        "k.cu": (
            "#define IF_LANE(c, s) if (c) { s; }\n"
            "__global__ void k(float* p) { float v = p[0]; IF_LANE(threadIdx.x < 4, v = "
            "__shfl_down(v, 1)); __syncthreads(); }\n"
        ),
    },
    "a shuffle that another unit calls": {
        "a.cu": (
            "__device__ float red(float v) { return v + __shfl_down(v, 1); }\n"
            "__global__ void k(float* p) { p[0] = red(p[0]); }\n"
        ),
        "b.cu": (
            "extern __device__ float red(float v);\n"
            "__global__ void j(float* p) { if (threadIdx.x < 8) p[0] = red(p[0]); __syncthreads(); }\n"
        ),
    },
    "a device that a loop changes": {
        "k.cpp": (
            "#include <cuda_runtime.h>\n"
            "int f() { int d = 0, s = 0; cudaDeviceProp p; cudaGetDeviceProperties(&p, d); while (d "
            "< 4) { s += p.clockRate; d++; } return s; }\n"
        ),
    },
    "a device that is shadowed": {
        "k.cpp": (
            "#include <cuda_runtime.h>\n"
            "int f(int i) { cudaDeviceProp p; cudaGetDeviceProperties(&p, i); int s = 0; int "
            "sizes[2] = {1,2}; for (int i : sizes) s += i * p.clockRate; return s; }\n"
        ),
    },
    "a base behind the version of CCCL": {
        "k.cu": (
            "#include <thrust/functional.h>\n"
            "struct Sq\n"
            "#if CCCL_MAJOR_VERSION < 3\n"
            "  : public thrust::unary_function<int,int>\n"
            "#endif\n"
            "{ __host__ __device__ int operator()(int x) const { return x*x; } };\n"
        ),
    },
    "a functor's name with arguments": {
        "k.cu": (
            "#include <cub/cub.cuh>\n"
            "#include <mylib/math.h>\n"
            "using namespace cub;\n"
            "__device__ int r(int a, int b) { return Max(a, b); }\n"
        ),
    },
    "an intrinsic that a macro defines": {
        "k.cu": (
            "#define CLAMP_FN(name, lo, hi) __device__ inline float name(float x) { return "
            "fminf(fmaxf(x, lo), hi); }\n"
            "CLAMP_FN(saturate, -1.f, 1.f)\n"
            "__global__ void k(float* p) { p[0] = saturate(p[0]); }\n"
        ),
    },
    "an own BLAS function behind a prototype": {
        "blas.h": (
            "#include <cstdint>\n"
            "void THCudaBlas_Sgemm(char ta, char tb, int64_t m, float* a);\n"
            "void THFloatBlas_axpy(int64_t n, float a, float* x, int64_t ix, float* y, int64_t iy);\n"
        ),
        "blas.cpp": (
            '#include "blas.h"\n'
            "void THCudaBlas_Sgemm(char ta, char tb, int64_t m, float* a) {}\n"
            "void THFloatBlas_axpy(int64_t n, float a, float* x, int64_t ix, float* y, int64_t iy) "
            "{}\n"
        ),
        "use.cpp": (
            '#include "blas.h"\n'
            "void f(float* a) { THCudaBlas_Sgemm('n', 't', 3, a); THFloatBlas_axpy(1, 1, a, 1, a, "
            "1); }\n"
        ),
    },
    "a name that a macro quotes": {
        "d.cpp": (
            "#include <cudnn.h>\n"
            "#include <dlfcn.h>\n"
            "#define LOAD(name) void* p_##name = dlsym(lib, #name)\n"
            "void f(void* lib) { LOAD(cudnnConvolutionForward); "
            "LOAD(cudnnGetConvolutionForwardAlgorithm); LOAD(cudnnAddTensor); "
            "LOAD(cudnnAddTensor_v3); }\n"
        ),
    },
    "a rival with a default argument": {
        "a.cpp": (
            "struct THCState;\n"
            "int run(THCState* s, int n) { return 1; }\n"
            "int run(long n, int k = 0) { return 2; }\n"
            "int f(THCState* s) { return run(s, 1) * 10 + run(1); }\n"
        ),
    },
    "a function that ctypes calls": {
        "a.cpp": ('struct THCState;\nextern "C" int twice(THCState* state, int n) { return 2 * n; }\n'),
        "use.py": ('import ctypes\nprint(ctypes.CDLL("./a.so").twice(None, 4))\n'),
    },
    "kernels for NVRTC in C++": {
        "kernel.cu": ('extern "C" __global__ void k(float* p) { assert(p); printf("%f", p[0]); }\n'),
        "host.cpp": (
            "#include <nvrtc.h>\n"
            'void f(const char* s) { nvrtcProgram p; nvrtcCreateProgram(&p, s, "kernel.cu", 0, 0, '
            "0); }\n"
        ),
    },
    "a header of kernels for CuPy": {
        "kernel.cu": ('#include "util.cuh"\nextern "C" __global__ void k(float* p) { dbg(p[0]); }\n'),
        "util.cuh": ('__device__ inline void dbg(float x) { printf("%f", x); assert(x > 0); }\n'),
        "run.py": ('import cupy\ncupy.RawModule(code=open("kernel.cu").read(), options=("-I.",))\n'),
    },
    "a branch that CUDA_VERSION would wake": {
        "k.cu": (
            "#include <cuda_runtime.h>\n"
            "__global__ void k(float* p) {\n"
            "#if CUDA_VERSION >= 9000\n"
            "  p[0] = fast_path(p[1]);\n"
            "#else\n"
            "  p[0] = p[1];\n"
            "#endif\n"
            "}\n"
        ),
    },
    "CUDA in an argument that is dropped": {
        "a.cpp": (
            "#include <torch/extension.h>\n"
            "#ifdef WITH_CUDA\n"
            "#include <c10/cuda/CUDAGuard.h>\n"
            "#define ON_CUDA(x) x\n"
            "#else\n"
            "#define ON_CUDA(x)\n"
            "#endif\n"
            "void f(at::Tensor x) { ON_CUDA(cudaDeviceSynchronize()); "
            "ON_CUDA(at::cuda::getCurrentCUDABlasHandle()); }\n"
        ),
    },
    "CUDA in a macro that is not used": {
        "a.cpp": (
            "#include <torch/extension.h>\n"
            "#define GUARD(x) const at::cuda::OptionalCUDAGuard guard(device_of(x))\n"
        ),
    },
}

# A text that the first file must hold afterwards.
WRITTEN = {
    "a forwarder in code that builds": (
        {"k.cu": "#include <THC/THCDeviceUtils.cuh>\nCUdevice device;\n"},
        "<ATen/cuda/DeviceUtils.cuh>",
    ),
    "a kernel whose address is taken": ({"k.cu": FOR_FLOAT + "auto p = k<at::Half>;\n"}, "atomic_add"),
    "a deduced instantiation": (
        {"k.cu": FOR_FLOAT + "template __global__ void k(at::Half*);\n"},
        "atomic_add",
    ),
    "a dispatch to bytes": (
        {
            "k.cu": KERNEL
            + 'void f(at::Tensor x) { AT_DISPATCH_FLOATING_TYPES_AND(at::kByte, x.scalar_type(), "f", '
            "[&] { k<<<1, 1>>>(x.data_ptr<scalar_t>()); }); }\n"
        },
        "atomic_add",
    ),
    "an accumulator": (
        {
            "k.cu": OLD_ATOMICS
            + "template <class T> __global__ void k(at::acc_type<T, true>* x) { atomicAdd(x, 1); }\n"
        },
        "atomic_add",
    ),
    "a base behind a switch": (
        {
            "k.cu": (
                "#include <thrust/functional.h>\n"
                "struct Sq\n"
                "#ifdef OLD_THRUST\n"
                "  : public thrust::unary_function<int,int>\n"
                "#endif\n"
                "{ __host__ __device__ int operator()(int x) const { return x*x; } };\n"
            ),
        },
        "#ifdef OLD_THRUST",
    ),
    "thrust ahead of a short macro": (
        {
            "k.cu": '#include "a.h"\nvoid f(int* p) { thrust::sort(p, p + N); }\n',
            "a.h": "#include <thrust/device_vector.h>\n#define N 4\n",
        },
        '<thrust/sort.h>\n\n#include "a.h"',
    ),
    "a status that a macro gives": (
        {"k.cu": THC + "#define FREE(p) THCudaFree(state, p)\nint f(void* p) { return FREE(p); }\n"},
        "raw_delete(p), cudaSuccess)",
    ),
    "a status that a lambda gives": (
        {
            "k.cu": THC
            + "void f() { auto g = [](void* p) -> cudaError_t { return THCudaFree(state, p); }; }\n"
        },
        "raw_delete(p), cudaSuccess)",
    ),
    "a member that is read from outside": (
        {"k.cu": THC + "struct Op { Op() {} THCState* s; };\nvoid g(Op& o) { o.s = nullptr; }\n"},
        "THCState* s;",
    ),
    "a variadic function": (
        {"k.cu": THC + "int sum(THCState* s, int n, ...);\nint f() { return sum(NULL, 2, 3, 4); }\n"},
        "sum(THCState* s",
    ),
    "a call in a header of C": (
        {"a.h": THC + "static int f(int n) { return THCCeilDiv(n, 4); }\n", "b.c": IN_C},
        "THCCeilDiv(n, 4)",
    ),
    "a pattern in a header of C": (
        {"a.h": THC + "static void f(float* x) { THFloatBlas_scal(1, 2, x, 1); }\n", "b.c": IN_C},
        "THFloatBlas_scal(",
    ),
    "the C++ part of a header of C": (
        {"a.h": THC + "#ifdef __cplusplus\nint f(int n) { return THCCeilDiv(n, 4); }\n#endif\n", "b.c": IN_C},
        "at::ceil_div(n, 4)",
    ),
}


@pytest.mark.parametrize("case", UNCHANGED)
def test_nothing_changes(case, tmp_path):
    assert not migrate(repository(tmp_path, UNCHANGED[case])).changes


@pytest.mark.parametrize("case", WRITTEN)
def test_what_is_written_fits(case, tmp_path):
    files, text = WRITTEN[case]
    migrate(repository(tmp_path, files))
    assert text in read(tmp_path)[next(iter(files))].decode()


@pytest.mark.parametrize(("other", "is_fixed"), [("host.cpp", True), ("forced.h", False)])
def test_an_intrinsic_whose_name_another_file_defines(other, is_fixed, tmp_path):
    files = {
        other: "inline float saturate(float x) { return x; }\n",
        "k.cu": "__global__ void k(float* p) { p[0] = saturate(p[0]); }\n",
    }
    migrate(repository(tmp_path, files))
    assert (b"__saturatef" in read(tmp_path)["k.cu"]) == is_fixed
