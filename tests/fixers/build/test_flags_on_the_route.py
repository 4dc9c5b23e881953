"""Dead flags in what a build runs besides torch's own builders, and in what it hands from file to file."""

import pytest
from trees import migrate, plan, read, write

SOURCES = {"op.cpp": "#include <torch/extension.h>\n", "k.cu": "#include <ATen/ATen.h>\n", "s.cu": ""}
HEAD = "import os, subprocess\nfrom torch.utils.cpp_extension import CUDAExtension\nnvcc = []\n"
CALL = '\nextension = CUDAExtension("op", ["k.cu"], extra_compile_args={"nvcc": nvcc}, libraries=["sums"])\n'
LOAD = "from torch.utils.cpp_extension import load\n"
NMS = """from distutils.core import setup
from distutils.extension import Extension
setup(ext_modules=[Extension("nms.gpu_nms", ["s.cu"], extra_compile_args={"nvcc": ["@"]})])
"""
FIND_CUDA = """cmake_minimum_required(VERSION 3.18)
find_package(CUDA)
@
list(APPEND CUDA_NVCC_FLAGS ${ARCH})
cuda_add_library(sums STATIC s.cu)
"""
EITHER_ABI = """if(OLD)
  add_definitions(-D_GLIBCXX_USE_CXX11_ABI=0)
else()
  add_definitions(-D_GLIBCXX_USE_CXX11_ABI=1)
endif()
add_library(sums s.cu)
"""
SELECT = "cuda_select_nvcc_arch_flags"
EACH = "arch=compute_{n},code=sm_{n}"
WITH_PTX = "arch=compute_{n},code=[sm_{n},compute_{n}]"
ARCH = ("-arch=sm_35", "-arch=sm_75")


def script(body=""):
    return {"setup.py": HEAD + body + CALL}


def selecting(before, after):
    return {**script(), "CMakeLists.txt": FIND_CUDA}, before, after


# The files, with what `@` stands for before and after.
MENDED = {
    "a Cython script that the build runs": (
        {**script(), "nms/build.py": NMS, "make.sh": "python setup.py install\ncd nms\npython build.py\n"},
        *ARCH,
    ),
    "a Cython module that a torch project imports": (
        {"lib/build.py": NMS, "lib/wrap.py": "from nms.gpu_nms import gpu_nms\n", "net.py": "import torch\n"},
        *ARCH,
    ),
    "a cffi module that a torch project imports": (
        {
            "lib/build.py": 'import os\nos.system("nvcc @ -c s.cu")\nffi.set_source("lib._near", "")\n',
            "net.py": "import torch\nfrom lib._near import lib\n",
        },
        *ARCH,
    ),
    "a module that the setup script imports": (
        {**script("import steps.kernels"), "steps/kernels.py": 'import os\nos.system("nvcc @ -c s.cu")\n'},
        *ARCH,
    ),
    "flags that are joined into a command": (
        script('@)\nos.system(f"nvcc {flags} -c s.cu")'),
        f'flags = " ".join(f"-gencode {EACH}" for n in (61, 70, 80)',
        f'flags = " ".join(f"-gencode {WITH_PTX}" for n in (75, 80)',
    ),
    "a generator": (
        script("nvcc.extend(@)"),
        f'f"-gencode={EACH}" for n in (52, 75, 80)',
        f'f"-gencode={WITH_PTX}" for n in (75, 80)',
    ),
    "a number in a command": (script('os.system("nvcc -arch=sm_%d k.cu" % @)'), "35", "75"),
    "a number that is made a string": (script('n = @\nnvcc = ["-arch=sm_" + str(n)]'), "35", "75"),
    "a number by keyword": (script('n = @\nnvcc = ["-arch=sm_{gpu}".format(gpu=n)]'), "35", "75"),
    "a load() of another module": (
        {"jit.py": LOAD, "op.py": 'from jit import load\nload("op", ["k.cu"], extra_cuda_cflags=["@"])\n'},
        *ARCH,
    ),
    "a wrapper in another module": (
        {
            "jit.py": LOAD + 'def build(flags):\n    return load("op", ["k.cu"], extra_cuda_cflags=flags)\n',
            "op.py": "from jit import build\nbuild([@])\n",
        },
        '"-std=c++14", "-arch=sm_52"',
        '"-arch=sm_75"',
    ),
    "an old host compiler": (script("nvcc = [@]"), '"-O2", "-ccbin", "/usr/bin/gcc-4.9"', '"-O2"'),
    "an old host compiler on Linux": (
        script('if sys.platform == "linux":\n    nvcc = [@]'),
        '"-O2", "-ccbin", "gcc-7"',
        '"-O2"',
    ),
    "a number that loses its dot in the loop": (
        script('for n in [@]:\n    n = n.replace(".", "")\n    nvcc.append(f"-arch=sm_{n}")'),
        '"6.1", "7.5"',
        '"7.5"',
    ),
    "FindCUDA's names": selecting(f"{SELECT}(ARCH Pascal Turing)", f"{SELECT}(ARCH Turing+PTX)"),
    "FindCUDA's dead name": selecting(f"{SELECT}(ARCH Pascal)", f"{SELECT}(ARCH 7.5+PTX)"),
    "FindCUDA's list": selecting(f"{SELECT}(ARCH 5.2 6.1)", f"{SELECT}(ARCH 7.5+PTX)"),
    "FindCUDA's list in a variable": selecting(
        f"set(A 5.2 7.0 8.0)\n{SELECT}(ARCH ${{A}})", f"set(A 7.5 8.0+PTX)\n{SELECT}(ARCH ${{A}})"
    ),
    "FindCUDA's Auto": selecting(
        f"{SELECT}(ARCH)", f"set(CUDA_COMMON_GPU_ARCHITECTURES 7.5 8.0 8.6+PTX)\n{SELECT}(ARCH)"
    ),
    "FindCUDA's All": selecting(
        f"{SELECT}(ARCH All)", f"set(CUDA_KNOWN_GPU_ARCHITECTURES 7.5 8.0+PTX)\n{SELECT}(ARCH All)"
    ),
}
# Each has one error, with no default fix.
REPORTED = {
    "pairs of numbers": script('for a, b in [(6, 1), (8, 0)]:\n    nvcc.append(f"-arch=sm_{a}{b}")'),
    "a function that is mapped": script('nvcc = list(map(lambda n: f"-arch=sm_{n}", [52, 80]))'),
    "the keys of a table": script(
        'gpus = {60: "P100", 75: "T4"}\nnvcc = [f"-arch=sm_{n}" for n, name in gpus.items()]'
    ),
    "an old host compiler beside a standard that must stay": {
        **script('nvcc = ["-ccbin=gcc-7", "-std=gnu++14"]'),
        "k.cu": "#include <ATen/ATen.h>\ntypeof(1) one;\n",
    },
    "a computed setting": script('n = 52\nsubprocess.run(["cmake", f"-DCMAKE_CUDA_ARCHITECTURES={n}"])'),
    "a setting of make": script('subprocess.check_call(["make", "ARCH=sm_52"])'),
    "a setting of CMake": script('os.system("cmake -DCMAKE_CUDA_ARCHITECTURES=52 .")'),
    "an ABI through another name": script('more = nvcc\nmore.append("-D_GLIBCXX_USE_CXX11_ABI=0")'),
    "an ABI for configure": {
        **script(),
        "Makefile": "F = -D_GLIBCXX_USE_CXX11_ABI=0\n"
        "all:\n\t./configure CXXFLAGS=$(F)\n\tpython setup.py install\n",
    },
    "an ABI by an option": {**script('os.system("cmake . -DOLD=ON")'), "CMakeLists.txt": EITHER_ABI},
    "FindCUDA's pair": {**script(), "CMakeLists.txt": FIND_CUDA.replace("@", f"{SELECT}(ARCH 5.2(5.0))")},
}
KEPT = {
    "a Cython script that nothing uses": {**script(), "tools/build.py": NMS.replace("@", ARCH[0])},
    "a Cython module of a project without torch": {
        "lib/build.py": NMS.replace("@", ARCH[0]),
        "net.py": "import tensorflow\nfrom nms.gpu_nms import gpu_nms\n",
    },
    "live pairs": script('for a, b in [(7, 5), (8, 0)]:\n    nvcc.append(f"-arch=sm_{a}{b}")'),
    "a host compiler that is looked for": script('if os.path.exists(old):\n    nvcc += ["-ccbin", "g++-8"]'),
    "a host compiler that is one of two": script('cc = "gcc-7" if old else "gcc"\nnvcc = ["-ccbin", cc]'),
    "a release beside each architecture": script(
        'for n, since in [(75, 10), (80, 11)]:\n    nvcc.append(f"-arch=sm_{n}")'
    ),
    "a count beside each architecture": script(
        'for n, cores in [(75, 40), (80, 64)]:\n    nvcc.append(f"-arch=sm_{n}")'
    ),
    "an ABI by an option, for a torch that has it": {
        **script('if not torch.compiled_with_cxx11_abi():\n    os.system("cmake . -DOLD=ON")'),
        "CMakeLists.txt": EITHER_ABI,
    },
    "an option that is only spoken of": {**script('print("try -DOLD=ON")'), "CMakeLists.txt": EITHER_ABI},
    "a recent host compiler": script('nvcc = ["-ccbin", "g++-12"]'),
    "a live list for FindCUDA": {
        **script(),
        "CMakeLists.txt": FIND_CUDA.replace("@", f"{SELECT}(ARCH 7.5 8.6+PTX)"),
    },
}


def filled(files, text):
    return {**SOURCES, **{name: content.replace("@", text) for name, content in files.items()}}


@pytest.mark.parametrize("case", MENDED)
def test_mended(case, tmp_path):
    files, before, after = MENDED[case]
    result = migrate(write(tmp_path, filled(files, before)))
    assert read(tmp_path) == {name: text.encode() for name, text in filled(files, after).items()}
    assert [finding for finding in result.findings if not finding.fixed] == []
    assert plan(tmp_path).findings == []


@pytest.mark.parametrize("case", REPORTED)
def test_reported(case, tmp_path):
    result = plan(write(tmp_path, {**SOURCES, **REPORTED[case]}))
    assert ([finding.severity for finding in result.findings], result.patch) == (["error"], b"")


@pytest.mark.parametrize("case", KEPT)
def test_kept(case, tmp_path):
    assert plan(write(tmp_path, {**SOURCES, **KEPT[case]})).findings == []


def test_a_standard_that_only_the_environment_carries(tmp_path):
    makefile = "op.so:\n\tg++ $(CXXFLAGS) -shared op.cpp -o op.so\n"
    files = {"make.sh": 'export CXXFLAGS="-std=c++14"\nmake\n', "Makefile": makefile}
    migrate(write(tmp_path, {**SOURCES, **files}))
    assert 'CXXFLAGS="-std=c++${TORCH_CXX_STANDARD}"' in (tmp_path / "make.sh").read_text()


def test_an_option_whose_abi_is_mended_is_no_error(tmp_path):
    lists = "if(OLD)\n  add_definitions(-D_GLIBCXX_USE_CXX11_ABI=0)\nendif()\nadd_library(sums s.cu)\n"
    files = {**SOURCES, **script('os.system("cmake . -DOLD=ON")'), "CMakeLists.txt": lists}
    assert [finding.fixed for finding in migrate(write(tmp_path, files)).findings] == [True]


def test_files_that_are_alike_each_keep_one_flag(tmp_path):
    def flag(number):
        return f'set(CUDA_NVCC_FLAGS "${{CUDA_NVCC_FLAGS}} -gencode {EACH.format(n=number)}")\n'

    lists = f"{flag(35)}if(NEWER)\n  {flag(60)}endif()\ncuda_add_library(sums ../s.cu)\n"
    migrate(write(tmp_path, {**SOURCES, **script(), "a/CMakeLists.txt": lists, "b/CMakeLists.txt": lists}))
    assert (tmp_path / "a/CMakeLists.txt").read_text().count("-gencode") == 1
