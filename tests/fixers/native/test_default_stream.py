"""What `default-stream` moves, and what keeps an operator where it is."""

import pytest
from trees import migrate, plan, read, repository

RULE = ["default-stream"]
CURRENT = "at::cuda::getCurrentCUDAStream()"
HEADER = "#include <c10/cuda/CUDAStream.h>\n"
LAUNCH = "k<<<1, 2>>>(p);"
MOVED = f"k<<<1, 2, 0, {CURRENT}>>>(p);"
KERNEL = "__global__ void k(float* p) {}\n"
SETUP = """from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
setup(ext_modules=[CUDAExtension("op", ["op.cpp", "k.cu"])])
"""
BINDING = """#include <torch/extension.h>
void run(float* p, int n);
PYBIND11_MODULE(op, m) { m.def("run", &run); }
"""


def operator(body, above="", bound=""):
    return {
        "a.cu": f"#include <torch/extension.h>\n{HEADER}#include <thrust/execution_policy.h>\n"
        f"{KERNEL}{above}\nvoid run(float* p, int n) {{\n  {body}\n}}\n"
        f'PYBIND11_MODULE(op, m) {{ m.def("run", &run); {bound} }}\n'
    }


def kernel_apart(above="", **others):
    """An extension whose kernel file has no header of torch's."""
    kernel = f"{above}{KERNEL}void run(float* p, int n) {{ {LAUNCH} }}\n"
    return {"setup.py": SETUP, "op.cpp": BINDING, "k.cu": kernel} | others


def findings(folder, files):
    return plan(repository(folder, files), select=RULE).findings


def migrated(folder, files, *paths):
    migrate(repository(folder, files), *paths, select=RULE)
    assert plan(folder, *paths, select=RULE).patch == b""
    return {name: content.decode() for name, content in read(folder).items()}


TO_HOST = "(&n, p, 4, cudaMemcpyDeviceToHost"
MOVES = {
    "shared memory": ("k<<<1, 2, n>>>(p);", "k<<<1, 2, n, @>>>(p);"),
    "spaced brackets": ("k << <1, 2 >> >(p);", "k << <1, 2, 0, @ >> >(p);"),
    "a null": ("k<<<1, 2, 0, (cudaStream_t)NULL>>>(p);", "k<<<1, 2, 0, @>>>(p);"),
    "a null in a variable": (
        "cudaStream_t s = 0; k<<<1, 2, 0, s>>>(p); cudaStreamSynchronize(s);",
        "cudaStream_t s = @; k<<<1, 2, 0, s>>>(p); cudaStreamSynchronize(s);",
    ),
    "the function's own stream": (
        "auto stream = @; [&] { k<<<1, 2>>>(p); }();",
        "auto stream = @; [&] { k<<<1, 2, 0, stream>>>(p); }();",
    ),
    "a stream that is not captured": (
        "auto stream = @; [p] { k<<<1, 2>>>(p); }();",
        "auto stream = @; [p] { k<<<1, 2, 0, @>>>(p); }();",
    ),
    "a stream of another kind": (
        "std::ostringstream stream{n}; k<<<1, 2>>>(p);",
        "std::ostringstream stream{n}; k<<<1, 2, 0, @>>>(p);",
    ),
    "allocations stay": (
        "cudaMalloc(&p, n); cudaMemset(p, 0, n); cudaFree(p); cudaDeviceSynchronize();",
        "cudaMalloc(&p, n); cudaMemsetAsync(p, 0, n, @); cudaFree(p); cudaDeviceSynchronize();",
    ),
    "a copy within the device": (
        "cudaMemcpy(p, p + 1, 4, cudaMemcpyDeviceToDevice);",
        "cudaMemcpyAsync(p, p + 1, 4, cudaMemcpyDeviceToDevice, @);",
    ),
    "a copy that was asynchronous": (
        f"cudaMemcpyAsync{TO_HOST}); cudaStreamSynchronize(0);",
        f"cudaMemcpyAsync{TO_HOST}, @); cudaStreamSynchronize(@);",
    ),
    "a check with no semicolon": (
        f"CHECK(cudaMemcpy{TO_HOST}))\n  return;",
        f"CHECK(cudaMemcpyAsync{TO_HOST}, @))\n  CHECK(cudaStreamSynchronize(@))\n  return;",
    ),
    "a copy after a launch that had moved": (
        f"k<<<1, 2, 0, @>>>(p); cudaMemcpy{TO_HOST}); ++n;",
        f"k<<<1, 2, 0, @>>>(p); cudaMemcpyAsync{TO_HOST}, @); cudaStreamSynchronize(@); ++n;",
    ),
    "a policy": (
        "thrust::fill(thrust::device, p, p + n, 0);",
        "thrust::fill(thrust::cuda::par.on(@), p, p + n, 0);",
    ),
    "a policy with an allocator": (
        "auto par = thrust::cuda::par(pool); thrust::sort(par, p, p); thrust::reverse(par, p, p);",
        "auto par = thrust::cuda::par(pool).on(@); thrust::sort(par, p, p); thrust::reverse(par, p, p);",
    ),
    "torch's handle": (
        "cublasSscal(at::cuda::getCurrentCUDABlasHandle(), n, p, p, 1); k<<<1, 2>>>(p);",
        "cublasSscal(at::cuda::getCurrentCUDABlasHandle(), n, p, p, 1); k<<<1, 2, 0, @>>>(p);",
    ),
    "a stream of another device": (
        "auto stream = @; cudaSetDevice(n); k<<<1, 2>>>(p);",
        "auto stream = @; cudaSetDevice(n); k<<<1, 2, 0, @>>>(p);",
    ),
    "a null from before the device was set": (
        "cudaStream_t s = 0; cudaSetDevice(n); k<<<1, 2, 0, s>>>(p);",
        "cudaStream_t s = 0; cudaSetDevice(n); k<<<1, 2, 0, @>>>(p);",
    ),
    "a lambda on the device": (
        "each<<<1, 2>>>([=] __device__() { thrust::sort(thrust::device, p, p); });",
        "each<<<1, 2, 0, @>>>([=] __device__() { thrust::sort(thrust::device, p, p); });",
    ),
    "a sort on the host": (
        "auto q = thrust::device_pointer_cast(p); sort(&n, &n + 1); k<<<1, 2>>>(q.get());",
        "auto q = thrust::device_pointer_cast(p); sort(&n, &n + 1); k<<<1, 2, 0, @>>>(q.get());",
    ),
    "a variable called thread": (
        "dim3 thread(1); k<<<1, thread>>>(p);",
        "dim3 thread(1); k<<<1, thread, 0, @>>>(p);",
    ),
}


@pytest.mark.parametrize("case", MOVES)
def test_work_moves(case, tmp_path):
    before, after = (operator(text.replace("@", CURRENT)) for text in MOVES[case])
    assert migrated(tmp_path, before) == after


@pytest.mark.parametrize(
    ("above", "body"),
    [
        ("#define CHECK(x) cudaError_t e = x; if (e) abort()", f"CHECK(cudaMemcpy{TO_HOST}));"),
        (f"#define FETCH cudaMemcpy{TO_HOST})", "if (n) FETCH;"),
        ("", f"auto status = cudaMemcpy{TO_HOST});"),
    ],
)
def test_a_copy_that_must_stay_one_expression_waits_within_it(above, body, tmp_path):
    waiting = (
        f"(cudaMemcpyAsync{TO_HOST}, @) == cudaSuccess ? cudaStreamSynchronize(@) : cudaPeekAtLastError())"
    )
    before = operator(body, above)
    after = before["a.cu"].replace(f"cudaMemcpy{TO_HOST})", waiting.replace("@", CURRENT))
    assert migrated(tmp_path, before)["a.cu"] == after


# Each stands beside a launch that could move: what is above the function, what is in it, and what is named.
OBSTACLES = [
    ("", "cudaStream_t s; cudaStreamCreate(&s);", "cudaStreamCreate"),
    ("cudaStream_t own;", "k<<<1, 2, 0, own>>>(p);", "`own`"),
    ("", "cudaStream_t s = 0; if (n) s = pick(); k<<<1, 2, 0, s>>>(p);", "`s`"),
    ("", "cudaMemcpy3D(&n);", "cudaMemcpy3D"),
    ("#define COPY cudaMemcpy", "COPY(p, p, 4, kind);", "cudaMemcpy"),
    ("#define SHAPE 1, 2", "k<<<SHAPE, 0>>>(p);", "cannot be counted"),
    ("", "thrust::device_vector<int> v(n);", "device_vector"),
    ("", "auto q = thrust::device_pointer_cast(p); n = q[0];", "`q[0]`"),
    ("", "auto q = thrust::device_pointer_cast(p); n = *thrust::max_element(q, q + n);", "max_element"),
    ("", "auto q = thrust::device_pointer_cast(p); thrust::copy(q, q + 1, &n);", "thrust::copy"),
    ("", "thrust::sort(begin(), end());", "thrust::sort"),
    ("", "cub::DeviceRadixSort::SortKeys(p, n, p, p, n);", "SortKeys"),
    ("", "static cublasHandle_t h; cublasCreate(&h);", "cublasCreate"),
    ("", "cublasSgemm('n', 'n', n);", "cublasSgemm"),
    ("void in_a_library(float*);", "in_a_library(p);", "in_a_library"),
    ("", "std::thread([] {}).join();", "threads"),
    ("", "\n#pragma omp parallel\n{}", "threads"),
    ("", "at::cuda::CUDAStreamGuard guard(other());", "CUDAStreamGuard"),
    ("struct A { void f(cudaStream_t s = 0) {} };", "pick().f();", "the stream of f"),
    ("void f(cudaStream_t s) { k<<<1, 1, 0, s>>>(0); }", "auto g = f; g(0);", "the stream of f"),
    ("", "[&](cudaStream_t s) { k<<<1, 1, 0, s>>>(p); }(0);", "`s`"),
    ("", "auto q = thrust::device_pointer_cast(p); sort(q, q + n);", "thrust::sort"),
    ("#ifdef EMULATED\n#define cudaMemset memset\n#endif", "cudaMemset(p, 0, n);", "cudaMemset"),
    ("", "k<<<1,\n#ifdef WIDE\n64\n#else\n32\n#endif\n>>>(p);", "directive"),
    ("__host__ __device__ void both(float* p) { k<<<1, 1>>>(p); }", "both(p);", "host and device"),
]


@pytest.mark.parametrize(("above", "body", "named"), OBSTACLES)
def test_nothing_moves_unless_all_can(above, body, named, tmp_path):
    [finding] = findings(tmp_path, operator(f"{LAUNCH} {body}", above))
    assert finding.fix is None and named in finding.message and "(a.cu)" in finding.message


DOUBTS = {
    "constant memory": operator("cudaMemcpyToSymbol(table, p, 4);", "__constant__ float table[1];"),
    "a static buffer": operator(f"static float* spare; {LAUNCH}"),
    "a global tensor": operator(f"cache.zero_(); {LAUNCH}", "at::Tensor cache;"),
    "a counter on the device": operator("c<<<1, 1>>>();", "__device__ int i; __global__ void c() { ++i; }"),
    "a method": operator("", f"struct A {{ float* p; void f() {{ {LAUNCH} }} }};", 'c.def("f", &A::f);'),
    "a constructor": operator(
        LAUNCH,
        f"struct A {{ A(float* p) {{ {LAUNCH} }} }};",
        'py::class_<A>(m, "A").def(py::init<float*>());',
    ),
    "a pasted name": operator(
        f"{LAUNCH} STEP(two);", f"#define STEP(x) step_##x(p)\nvoid step_two(float* p) {{ {LAUNCH} }}"
    ),
    "another library": operator(LAUNCH, "#include <faiss/gpu/Index.h>"),
    "unqualified thrust": operator(LAUNCH, "using namespace thrust;"),
    "another name for thrust": operator(LAUNCH, "namespace th = thrust;"),
    "another name for its pointer": operator(LAUNCH, "typedef thrust::device_ptr<float> Pointer;"),
    "a vector as a member": operator(
        f"A a; {LAUNCH} n = a.v[0];", "struct A { thrust::device_vector<int> v; };"
    ),
    "a function that a macro defines": operator(
        f"{LAUNCH} step(p);", f"#define DEFINE(name) void name(float* p) {{ {LAUNCH} }}\nDEFINE(step)"
    ),
    "a global lambda": operator(f"{LAUNCH} step(p);", f"const auto step = [](float* p) {{ {LAUNCH} }};"),
    "a file inside the body": operator(f'{LAUNCH}\n#include "rest.cuh"') | {"rest.cuh": LAUNCH},
    "a method of a template": operator(
        "",
        f"template <class T> struct A {{ void f(); }};\ntemplate <class T> void A<T>::f() {{ {LAUNCH} }}",
        'c.def("f", &A<float>::f);',
    ),
    "a macro among the flags": kernel_apart(
        **{"setup.py": SETUP.replace('"])', '"], extra_compile_args={"nvcc": [f"-DN={size}"]})')}
    ),
    "a Makefile": kernel_apart(Makefile="bench: k.cu\n\tnvcc k.cu bench.cpp -o bench\n"),
    "CMake": kernel_apart(**{"CMakeLists.txt": "project(p CUDA)\nadd_library(k k.cu)\n"}),
    "a script that compiles the text": kernel_apart(
        **{"jit.py": "import cupy\ncupy.RawModule(path='k.cu')\n"}
    ),
    "no builder": kernel_apart(**{"setup.py": ""}),
    "no c10_cuda": kernel_apart(**{"setup.py": SETUP.replace("CUDAExtension", "CppExtension")}),
    "a name of the header's": kernel_apart("typedef short half;\n"),
    "a name of std's": kernel_apart("using namespace std;\nconst int size = 2;\n"),
    "a macro ahead of a header": kernel_apart(
        **{"k.cu": '#define T float\n#include "k.cuh"\n', "k.cuh": kernel_apart()["k.cu"]}
    ),
}


@pytest.mark.parametrize("case", DOUBTS)
def test_doubt_makes_the_move_unsafe(case, tmp_path):
    assert [finding.fix for finding in findings(tmp_path, DOUBTS[case])] == ["unsafe"]


LOOK_ALIKES = {
    "an ffi script that links a namesake": kernel_apart(
        **{
            "old/build.py": "from torch.utils.ffi import create_extension\n"
            "create_extension('old', ['a.h'], ['a.c'], extra_objects=['k.cu.o'])\n"
        }
    ),
    "an unused launcher": operator(LAUNCH, f"void unused(float* p) {{ {LAUNCH} }}"),
    "an unused macro": operator(LAUNCH, f"#define UNUSED(p) {{ {LAUNCH} }}"),
    "a pointer that is given the stream": operator(
        f"auto stream = {CURRENT}; auto g = f; g(stream); {LAUNCH}", "void f(cudaStream_t s) {}"
    ),
    "another name for a number": operator(LAUNCH, "typedef thrust::complex<float> Number;"),
    "a long macro among the flags": kernel_apart(
        **{"setup.py": SETUP.replace('"])', '"], extra_compile_args={"nvcc": ["-DNDEBUG"]})')}
    ),
}


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_what_cannot_race_or_clash_leaves_no_doubt(case, tmp_path):
    assert [finding.fix for finding in findings(tmp_path, LOOK_ALIKES[case])] == ["safe"]


@pytest.mark.parametrize(
    "files",
    [
        kernel_apart(
            **{"setup.py": SETUP.replace('"])', '"], extra_compile_args=["--default-stream=per-thread"])')}
        ),
        kernel_apart(**{"k.cu": 'namespace n {\n#include "k.cuh"\n}\n', "k.cuh": kernel_apart()["k.cu"]}),
    ],
)
def test_a_build_may_leave_no_fix(files, tmp_path):
    assert [finding.fix for finding in findings(tmp_path, files)] == [None]


@pytest.mark.parametrize("macro", ["N", "CPU", "Index"])
def test_the_header_goes_ahead_of_a_macro_that_would_break_it(macro, tmp_path):
    files = kernel_apart(f"#define {macro} 3\n#include <cmath>\n")
    assert migrated(tmp_path, files)["k.cu"] == f"{HEADER}\n{files['k.cu'].replace(LAUNCH, MOVED)}"


def test_a_build_without_cuda_does_not_get_the_header(tmp_path):
    body = "void run(float* p) {\n#ifdef WITH_CUDA\n  cudaMemset(p, 0, 4);\n#endif\n}"
    after = migrated(tmp_path, {"op.cpp": BINDING.replace("void run(float* p, int n);", body)})
    assert f"#ifdef WITH_CUDA\n{HEADER}#endif" in after["op.cpp"]


def test_a_kernel_that_is_given_the_stream_needs_no_header(tmp_path):
    signature = "void launch(float* p, cudaStream_t stream)"
    caller = f"{HEADER}{signature};\nvoid run(float* p) {{ launch(p, {CURRENT}); }}"
    files = {
        "op.cpp": BINDING.replace("void run(float* p, int n);", caller),
        "k.cu": f"{signature} {{ {LAUNCH} }}",
    }
    assert migrated(tmp_path, files) == files | {"k.cu": f"{signature} {{ k<<<1, 2, 0, stream>>>(p); }}"}


def test_naming_one_file_moves_the_whole_operator(tmp_path):
    caller = "void run(float* p, int n);\nvoid both(float* p) { cudaMemset(p, 0, 4); run(p, 1); }"
    binding = BINDING.replace("void run(float* p, int n);", caller).replace("&run", "&both")
    after = migrated(tmp_path, kernel_apart(**{"op.cpp": binding}), "k.cu")
    assert MOVED in after["k.cu"] and "cudaMemsetAsync" in after["op.cpp"]


def test_entry_points_move_together_only_if_they_share_work(tmp_path):
    above = f"""void shared(float* p) {{ {LAUNCH} }}
void stuck(float* p) {{ shared(p); thrust::device_vector<int> v; }}
void apart(float* p) {{ {LAUNCH} }}"""
    found = findings(tmp_path, operator("shared(p);", above, 'm.def("stuck", &stuck).def("apart", &apart);'))
    assert [(each.fix, each.message.partition(" work")[0]) for each in found] == [
        (None, "run and 1 more"),
        ("safe", "apart"),
    ]


CLEARS = "struct A { A(float* p) { WORK } };"
UNNAMED_METHODS = {
    "an alias": (f"{CLEARS} using B = A;", "B b(p);"),
    "a member": (f"{CLEARS} struct B {{ A a; }};", "B b{p};"),
    "a base": (f"{CLEARS} struct B : A {{ using A::A; }};", "B b(p);"),
    "a parameter": (f"{CLEARS} void take(A a) {{}}", "take(p);"),
    "a constructor apart": ("struct A { A(float* p); };\nA::A(float* p) { WORK }", "A a(p);"),
    "a destructor apart": ("struct A { float* p; ~A(); };\nA::~A() { WORK }", "A a{p};"),
    "an operator apart": (
        "template <class T> struct A { void operator()(T* p); };\n"
        "template <class T> void A<T>::operator()(T* p) { WORK }",
        "A<float>()(p);",
    ),
}


@pytest.mark.parametrize("case", UNNAMED_METHODS)
def test_a_method_that_runs_with_no_mention_moves_too(case, tmp_path):
    above, body = UNNAMED_METHODS[case]
    unused = f"struct Unused {{ Unused(float* p) {{ {LAUNCH} }} }};"
    before, after = (
        operator(f"{body} {work}", above.replace("WORK", work) + unused) for work in (LAUNCH, MOVED)
    )
    assert migrated(tmp_path, before) == after
