"""A dead flag that cannot be followed to its compiler is reported where it stands, and not edited."""

import pytest
from trees import plan, write

SETUP = """\
from torch.utils.cpp_extension import CUDAExtension
setup(ext_modules=[CUDAExtension('op', ['op.cpp'], libraries=['k'])])
"""
SOURCES = {"setup.py": SETUP, "k.cu": "", "op.cpp": "#include <ATen/ATen.h>\n"}
INSTALL = "python setup.py install\n"
ALL = f"all:\n\t{INSTALL}"
LIBRARY = "libk.so: k.cu\n\tnvcc $(F) -shared k.cu -o $@\n"
DEFINE = "define BUILD\n\tnvcc -arch=sm_35 -shared k.cu -o libk.so\nendef\n"
EACH = "$(foreach sm,$(SMS),$(eval F += -gencode arch=compute_$(sm),code=sm_$(sm)))\n"
FUNCTION = "build() { nvcc $ARCH -shared k.cu -o libk.so; }\n"
TARGET = "add_library(k k.cu)\n"

REPORTED = {
    "define": ("Makefile", f"{DEFINE}all:\n\t$(BUILD)\n\t{INSTALL}", 2, "error"),
    "define alone": ("Makefile", f"{DEFINE}libk.so:\n\t$(BUILD)\n", 2, "warning"),
    "eval": ("Makefile", f"SMS ?= 75 35\n{EACH}{LIBRARY}", 1, "warning"),
    "function of Make": ("Makefile", f"A = sm_35\nF = $(addprefix -arch=,$(A))\n{LIBRARY}", 1, "warning"),
    "computed name": ("Makefile", f"F_old = -arch=sm_35\nF = $(F_$(GPU))\n{LIBRARY}", 1, "warning"),
    "built-in rule": ("Makefile", f"CXXFLAGS = -I$(TORCH) -std=c++14\n{ALL}", 1, "warning"),
    "unreadable recipe": ("Makefile", f"{ALL}\tif exist k.cu nvcc -arch=sm_35 k.cu\n", 3, "error"),
    "generated setup.py": (
        "Makefile",
        f"k.a:\n\tnvcc -arch=sm_35 -c k.cu\npytorch: k.a\n\tcp torch.py out/setup.py\n\tcd out && {INSTALL}",
        2,
        "warning",
    ),
    "call": (
        "Makefile",
        f"gen = -gencode arch=compute_$1,code=sm_$1\nF = $(call gen,35)\n{LIBRARY}",
        2,
        "error",
    ),
    "chosen by CMake": ("CMakeLists.txt", f"cuda_select_nvcc_arch_flags(F 3.5(3.0))\n{TARGET}", 1, "error"),
    "computed library": (
        "CMakeLists.txt",
        "function(make name)\n  cuda_add_library(${name} k.cu OPTIONS -arch=sm_35)\nendfunction()\nmake(k)\n",
        2,
        "warning",
    ),
    "shell function": ("make.sh", f"{FUNCTION}ARCH=-arch=sm_35\nbuild\n{INSTALL}", 2, "error"),
    "argument of a function": ("make.sh", f"b() {{ nvcc -arch=$1 k.cu; }}\nb sm_35\n{INSTALL}", 2, "warning"),
    "captured output": ("make.sh", f"LOG=$(nvcc -arch=sm_35 k.cu 2>&1)\n{INSTALL}", 1, "error"),
    "under a condition": (
        "make.sh",
        f'if [ "$A" ]; then\n  run nvcc -arch=sm_35\nfi\n{INSTALL}',
        2,
        "warning",
    ),
    "env": ("make.sh", f'env TORCH_CUDA_ARCH_LIST="8.0 6.1" {INSTALL}', 1, "error"),
    "exported standard": ("make.sh", f"export CXXFLAGS=-std=c++11\n{INSTALL}", 1, "warning"),
    "exported ABI": ("make.sh", f'CFLAGS="-D_GLIBCXX_USE_CXX11_ABI=0" {INSTALL}', 1, "warning"),
    "exported library": ("make.sh", f"export LDFLAGS=-lnvToolsExt\n{INSTALL}", 1, "warning"),
    "saved flags": ("make.sh", f"echo F=-arch=sm_35 > flags.mk\n{INSTALL}", 1, "warning"),
    "here-document": ("make.sh", f"cat > flags.mk <<END\nF = -arch=sm_35\nEND\n{INSTALL}", 2, "warning"),
    "function of CMake": ("CMakeLists.txt", f"{TARGET}add_flags(k -arch=sm_35)\n", 2, "warning"),
}
SILENT = {
    "comment": ("make.sh", f"# nvcc -arch=sm_35\n{INSTALL}"),
    "comment in a define": ("Makefile", f"define A\n# nvcc -arch=sm_35\nendef\n{ALL}"),
    "message": ("make.sh", f'usage() {{ echo "try ARCH=sm_35" >&2; }}\n{INSTALL}'),
    "message in a define": ("Makefile", f"define A\n\t@echo try sm_35\nendef\n$(info or sm_52)\n{ALL}"),
    "usage": ("make.sh", f"cat <<END\ntry sm_35\nEND\n{INSTALL}"),
    "taken out": ("Makefile", f"G = $(filter-out -arch=sm_35,$(H))\n{ALL}\tls $(G)\n"),
    "edited out": ("make.sh", f"sed -i s/sm_35/sm_80/ Makefile\n{INSTALL}"),
    "replaced": ("CMakeLists.txt", f'string(REPLACE "-arch=sm_35" "" F "${{F}}")\n{TARGET}'),
    "folder": ("make.sh", f"cp out/sm_35/k.o k_sm_35.o\n{INSTALL}"),
    "overwritten": ("Makefile", f"F = -arch=sm_35\nF = -arch=sm_80\n{LIBRARY}"),
    "unused": ("Makefile", f"OLD = -arch=sm_35\n{LIBRARY}"),
    "another goal": ("Makefile", f"{ALL}viewer:\n\tnvcc -arch=sm_35 k.cu -o viewer\n"),
    "another toolkit": ("make.sh", f"if [ $CUDA_VERSION -lt 11 ]; then\n  run -arch=sm_35\nfi\n{INSTALL}"),
    "a library's own standard": ("Makefile", f"CXXFLAGS = -std=c++11\n{LIBRARY}"),
    "not torch's": ("Makefile", DEFINE.replace("libk.so", "viewer") + "viewer:\n\t$(BUILD)\n"),
    "other numbers": ("Makefile", f"SMS = 80\nJOBS = 32\n{EACH}{LIBRARY}\tls $(JOBS)\n"),
}


@pytest.mark.parametrize(("name", "text", "line", "severity"), REPORTED.values(), ids=REPORTED)
def test_reported(name, text, line, severity, tmp_path):
    result = plan(write(tmp_path, {**SOURCES, name: text}), unsafe_fixes=True)
    found = [(finding.path.name, finding.line, finding.severity) for finding in result.findings]
    assert (found, result.patch) == ([(name, line, severity)], b"")


@pytest.mark.parametrize(("name", "text"), SILENT.values(), ids=SILENT)
def test_silent(name, text, tmp_path):
    assert plan(write(tmp_path, {**SOURCES, name: text})).findings == []


def test_the_chosen_toolkit_decides(tmp_path):
    write(tmp_path, {**SOURCES, "make.sh": f"LOG=$(nvcc -arch=sm_70 k.cu -lnvToolsExt)\n{INSTALL}"})
    assert (len(plan(tmp_path).findings), plan(tmp_path, cuda="12.6").findings) == (2, [])


def test_a_fragment_that_is_included_by_a_computed_name(tmp_path):
    files = {"Makefile": f"include mk/$(OS).mk\n{LIBRARY}", "mk/linux.mk": "F = -arch=sm_35\n"}
    findings = plan(write(tmp_path, {**SOURCES, **files})).findings
    assert [(finding.path.name, finding.severity) for finding in findings] == [("linux.mk", "warning")]


def test_a_default_value_is_mended(tmp_path):
    script = f'export TORCH_CUDA_ARCH_LIST=${{TORCH_CUDA_ARCH_LIST:-"3.5;5.0"}}\n{INSTALL}'
    findings = plan(write(tmp_path, {**SOURCES, "make.sh": script})).findings
    assert [(finding.rule, finding.fixed) for finding in findings] == [("library-flags", True)]


def test_a_quoted_argument_of_make_is_mended(tmp_path):
    text = f'all:\n\t$(MAKE) libk.so F="-gencode arch=compute_61,code=sm_61"\n{LIBRARY}'
    patch = plan(write(tmp_path, {**SOURCES, "Makefile": text})).patch
    assert b'F="-gencode arch=compute_75,code=[sm_75,compute_75]"' in patch
