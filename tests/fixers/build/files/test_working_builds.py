"""A build that may work as it stands keeps its libraries, its toolkit and its headers."""

import pytest
from trees import migrate, plan, write

HEAD = "from setuptools import setup\nfrom torch.utils.cpp_extension import CppExtension, CUDAExtension\n"
BUILD = "python setup.py install\n"
CMAKE = "add_library(k SHARED k.cu)\n"
OPTIONAL_TORCH = """\
from setuptools import setup
try:
    from torch.utils.cpp_extension import CUDAExtension
    extensions = [CUDAExtension('op', ['op.cpp'])]
except ImportError:
    extensions = []
setup(ext_modules=extensions)
"""


def script(arguments):
    return f"{HEAD}setup(ext_modules=[CUDAExtension('op', ['op.cpp'], {arguments})])\n"


def tree(folder, files):
    return write(folder, {"setup.py": script("libraries=['k']"), "op.cpp": "", "k.cu": "", **files})


NVTX = script("libraries=['nvToolsExt']")
FOLDER = script("include_dirs=['own']")
KEPT = {
    "own header of NVTX": ("dropped-library", {"setup.py": NVTX, "own/nvToolsExt.h": ""}),
    "own declaration of NVTX": ("dropped-library", {"setup.py": NVTX, "op.cpp": "int nvtxRangePop();\n"}),
    "own library file": (
        "dropped-library",
        {
            "CMakeLists.txt": CMAKE + "target_link_libraries(k ${CMAKE_SOURCE_DIR}/own/libnvToolsExt.so)\n",
            "own/libnvToolsExt.so": "",
        },
    ),
    "target that gives the headers": (
        "dropped-library",
        {"CMakeLists.txt": "add_library(k SHARED op.cpp)\ntarget_link_libraries(k CUDA::nvToolsExt)\n"},
    ),
    "variable with no successor": (
        "dropped-library",
        {"CMakeLists.txt": CMAKE + "target_link_libraries(k ${CUDA_ATen_LIBRARY})\n"},
    ),
    "fetched build requirement": (
        "build-isolation",
        {
            "setup.py": OPTIONAL_TORCH,
            "make.sh": "python setup.py develop\n",
            "pyproject.toml": '[build-system]\nrequires = ["setuptools", "Cython"]\n',
        },
    ),
    "search path": ("stale-path", {"make.sh": f"export PATH=/usr/local/cuda-10.1/bin:$PATH\n{BUILD}"}),
    "search path of one command": ("stale-path", {"make.sh": f"PATH=/usr/local/cuda-10.1/bin:$PATH {BUILD}"}),
    "another toolkit": (
        "stale-path",
        {"make.sh": f"export CUDA_HOME=$CONDA_PREFIX\nexport CFLAGS=-I/usr/local/cuda-9.0/include\n{BUILD}"},
    ),
    "another build folder": (
        "stale-path",
        {"make.sh": "python setup.py build -b out\ncp build/lib.linux-x86_64-3.6/op.so .\n"},
    ),
    "header of the compiler": ("build-include-path", {"setup.py": FOLDER, "own/omp.h": ""}),
    "copy of a part of torch": ("build-include-path", {"setup.py": FOLDER, "own/c10/util/Half.h": ""}),
}


@pytest.mark.parametrize("case", KEPT)
def test_it_is_reported_and_not_edited(case, tmp_path):
    rule, files = KEPT[case]
    result = plan(tree(tmp_path, files))
    assert result.patch == b""
    assert [finding.rule for finding in result.findings] == [rule]


def test_a_search_path_follows_the_toolkit_that_the_script_names(tmp_path):
    text = "export CUDA_HOME=/usr/local/cuda-10.1\nexport PATH=/usr/local/cuda-10.1/bin:$PATH\n" + BUILD
    migrate(tree(tmp_path, {"make.sh": text}))
    assert (tmp_path / "make.sh").read_text() == text.replace("-10.1", "")


def test_a_list_that_torch_fills_for_another_extension_is_not_copied(tmp_path):
    body = (
        "folders = ['/opt/include']\n"
        "a = CUDAExtension('a', ['k.cu'], include_dirs=folders, extra_compile_args={'nvcc': ['-Iown']})\n"
        "b = CppExtension('b', ['op.cpp'], include_dirs=folders)\n"
    )
    migrate(tree(tmp_path, {"setup.py": HEAD + body}))
    assert (
        (tmp_path / "setup.py").read_text().endswith(body.replace("'-Iown'", "'-I' + os.path.abspath('own')"))
    )


def test_a_test_that_may_raise_on_purpose_stays(tmp_path):
    body = (
        "import os\nflags = ['-O3']\ntry:\n    if os.environ['A']:\n        flags += ['-std=c++14']\n"
        "except KeyError:\n    flags += ['-DNEW']\n"
        "from torch.utils.cpp_extension import BuildExtension\n"
        "setup(ext_modules=[CUDAExtension('b', ['op.cpp'], extra_compile_args={'cxx': [], 'nvcc': flags})],\n"
        "      cmdclass={'build_ext': BuildExtension})\n"
    )
    migrate(tree(tmp_path, {"setup.py": HEAD + body, "op.cpp": "#include <torch/extension.h>\n"}))
    assert "    if os.environ['A']:\n        pass\n" in (tmp_path / "setup.py").read_text()


def test_the_assignment_behind_a_nonlocal_stays(tmp_path):
    text = "import torch\ndef f():\n    if torch._six.PY2:\n        x = 1\n    def g():\n        nonlocal x\n"
    migrate(tree(tmp_path, {"old.py": text}))
    assert "    if False:\n        x = 1\n" in (tmp_path / "old.py").read_text()
