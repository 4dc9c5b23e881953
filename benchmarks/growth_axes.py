"""The made-up projects of growth.py. Each function gives a project's files, whose bytes grow with `size`."""

from collections.abc import Callable
from math import isqrt

Files = dict[str, str]

AXES: dict[str, tuple[Callable[[int], Files], int]] = {}

SETUP = """from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
{}
setup(name="e", ext_modules=[CUDAExtension("e_cuda", ["e.cu"]{})], cmdclass=dict(build_ext=BuildExtension))
"""
TORCH = "#include <torch/extension.h>\n"
BINDING = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("f", &f); }\n'
OPERATOR = 'void f(at::Tensor a) { AT_CHECK(a.type().is_cuda(), "x"); a.data<float>()[0] = 1; }\n'
WRAPPER = "import torch\nimport e_cuda\n"
LIBRARY_RULE = "libk.so: k.cu\n\tnvcc -arch=sm_35 -shared k.cu -o $@\n"
FUNCTION = """class Scale#(torch.autograd.Function):
    def __init__(self, k):
        self.k = k
    def forward(self, x):
        return x * self.k
    def backward(self, g):
        return g * self.k
def double#(x):
    return Scale#(2)(x)
"""


def axis(size: int) -> Callable[[Callable[[int], Files]], None]:
    def register(generate: Callable[[int], Files]) -> None:
        AXES[generate.__name__.replace("_", "-")] = generate, size

    return register


def numbered(text: str, count: int) -> str:
    """The text again and again, with each `#` as its number from 1, and each `~` as the number before."""
    return "".join(text.replace("#", str(n + 1)).replace("~", str(n)) for n in range(count))


def extension(head: str = "", arguments: str = "") -> Files:
    return {"setup.py": SETUP.format(head, arguments), "e.cu": TORCH + OPERATOR + BINDING}


def with_library(files: Files) -> Files:
    return extension(arguments=', libraries=["k"]') | {"k.cu": "__global__ void k() {}\n"} | files


def with_native(text: str) -> Files:
    return extension() | {"more.cu": TORCH + text}


def with_wrapper(text: str) -> Files:
    return extension() | {"wrapper.py": WRAPPER + text}


def side_of_triangle(size: int) -> int:
    """How many things make `size` lines, if each names all the earlier ones."""
    return isqrt(2 * size)


@axis(200)
def native_files(size: int) -> Files:
    return extension() | {f"{n}.cu": TORCH + OPERATOR for n in range(size)}


@axis(500)
def native_functions(size: int) -> Files:
    return with_native(numbered(OPERATOR.replace(" f(", " f#("), size))


@axis(1500)
def native_function_lines(size: int) -> Files:
    return with_native(
        "void g(at::Tensor a) {\n" + numbered("  float* p# = a.data<float>();\n", size) + "}\n"
    )


@axis(1000)
def native_long_line(size: int) -> Files:
    return with_native("void g(at::Tensor a) {" + numbered(" float* p# = a.data<float>();", size) + "}\n")


@axis(200)
def native_call_chain(size: int) -> Files:
    first = "template <typename T> void g0(at::Tensor a) { atomicAdd(a.data<T>(), 1); }\n"
    link = "template <typename T> void g#(at::Tensor a) { g~<T>(a); a.data<T>(); }\n"
    return with_native(first + numbered(link, size))


@axis(2000)
def generated_header(size: int) -> Files:
    declarations = numbered("Tensor op#(const Tensor & self, IntList size, IntList stride);\n", size)
    return extension() | {"ops.h": f"#include <ATen/ATen.h>\nnamespace at {{\n{declarations}}}\n"}


@axis(200)
def python_modules(size: int) -> Files:
    body = "import numpy as np\ndef f{0}(x):\n    e_cuda.f(x)\n    return np.int(x)\n"
    modules = {f"m{n}.py": f"{WRAPPER}from m{n // 2} import *\n{body.format(n)}" for n in range(1, size)}
    return extension() | {"m0.py": WRAPPER} | modules


@axis(500)
def python_function_lines(size: int) -> Files:
    lines = numbered("    m = m / 2\n    y# = torch.zeros_like(x)\n    e_cuda.f(y#)\n", size)
    return with_wrapper("def f(x):\n    m = torch.zeros(3).long()\n" + lines)


@axis(500)
def python_long_line(size: int) -> Files:
    return with_wrapper("import numpy as np\nkinds = [" + numbered("np.int(#), ", size) + "]\n")


@axis(500)
def python_call_chain(size: int) -> Files:
    first = "def f0(x):\n    return e_cuda.f(x)\n"
    return with_wrapper(first + numbered("def f#(x):\n    return f~(torch.arange(3) / 2)\n", size))


@axis(100)
def legacy_functions(size: int) -> Files:
    return with_wrapper(numbered(FUNCTION, size))


@axis(1600)
def string_flags(size: int) -> Files:
    head = 'flags = "-std=c++11"\n' + numbered('flags = flags + " -DOPTION_#"\n', size)
    return extension(head, ", extra_compile_args=flags.split()")


@axis(450)
def make_includes(size: int) -> Files:
    count = side_of_triangle(size)
    guarded = "ifndef M{0}\nM{0} := 1\n{1}endif\n"
    parts = {f"m{n + 1}.mk": guarded.format(n, numbered("include m#.mk\n", n)) for n in range(count)}
    return with_library(parts | {"Makefile": f"include m{count}.mk\n{LIBRARY_RULE}"})


@axis(450)
def sub_makes(size: int) -> Files:
    count = side_of_triangle(size)
    goals = "".join(f"t{n + 1}:\n" + numbered("\t$(MAKE) t#\n", n) for n in range(count))
    return with_library({"Makefile": f"all: t{count}\n{goals}{LIBRARY_RULE}"})


@axis(1000)
def make_rules(size: int) -> Files:
    link = f"F = -arch=sm_35\nlibk.so:{numbered(' o#.o', size)}\n\tnvcc -shared $^ -o $@\n"
    return with_library({"Makefile": link + numbered("o#.o: k.cu\n\tnvcc $(F) -c $< -o $@\n", size)})


@axis(200)
def pattern_rules(size: int) -> Files:
    rules = numbered("data/%: data/%.z#\n\tunzip $< -d $@\n", size)
    return with_library({"Makefile": f"train: data/coco\n\tpython train.py\n{rules}{LIBRARY_RULE}"})


@axis(2000)
def shell_steps(size: int) -> Files:
    steps = numbered("cd d#\nnvcc -c -arch=sm_35 k.cu -o k#.o\ncd ..\n", size)
    return with_library({"make.sh": steps + "python setup.py develop\n"})


@axis(200)
def cmake_targets(size: int) -> Files:
    head = "cmake_minimum_required(VERSION 3.1)\nproject(k CUDA)\nfind_package(Torch)\nset(F -arch=sm_35)\n"
    target = "add_library(k# k.cu)\ntarget_compile_options(k# PRIVATE ${F})\n"
    target += "target_link_libraries(k# ${TORCH_LIBRARIES})\n"
    return with_library({"CMakeLists.txt": head + numbered(target, size), "k.cu": TORCH})
