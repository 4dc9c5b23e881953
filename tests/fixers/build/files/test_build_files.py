"""The forms that Makefiles, CMake files and shell scripts come in. Make and the shell judge the results."""

import os
import subprocess

import pytest
from trees import migrate, plan, read, write

SETUP = """\
from torch.utils.cpp_extension import CUDAExtension
setup(ext_modules=[CUDAExtension('op', ['op.cpp'], libraries=['k'])])
"""
SOURCES = {"setup.py": SETUP, "k.cu": "", "op.cpp": "#include <ATen/ATen.h>\n", "plain.cpp": ""}
OLD = "-gencode arch=compute_35,code=sm_35"
NEW = "-gencode arch=compute_75,code=[sm_75,compute_75]"
LIBRARY = "\nlibk.so: k.cu\n\tnvcc $(F) -o $@ $<\n"
ASK = """\
get_target_property(TORCH_CXX_STANDARD torch CXX_STANDARD)
if(NOT CMAKE_CXX_STANDARD GREATER TORCH_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD ${TORCH_CXX_STANDARD})
endif()
"""
FIND = "find_package(Torch REQUIRED)\n"
TARGET = "add_library(op op.cpp)\n"
COMPUTED = "list_sources(ALL)\nadd_library(op ${ALL})\ntarget_link_libraries(op ${TORCH_LIBRARIES})\n"


def mended(folder, files):
    result = migrate(write(folder, {**SOURCES, **files}))
    assert [finding.message for finding in result.findings if not finding.fixed] == []
    assert plan(folder).patch == b""
    return {name: content.decode() for name, content in read(folder).items()}


def compilations(folder, *command):
    """What stand-ins for the compilers are given. Their torch was built with C++17 and the old ABI."""
    tools = write(
        folder / "tools",
        {
            **dict.fromkeys(("nvcc", "g++"), '#!/bin/sh\necho "$@"\n'),
            "python3": '#!/bin/sh\ncase "$2" in *Version*) echo 17;; *abi*) echo 0;; esac\n',
        },
    )
    for tool in tools.iterdir():
        tool.chmod(0o755)
    environment = {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        ({"Makefile": f"F = $(LATER) -g\nLATER := {OLD}\nLATER += {OLD}"}, f"{NEW} -g"),
        ({"Makefile": "N ?= 52\nF := -arch sm_$(N)"}, "-arch sm_75"),
        ({"Makefile": "ARCH=sm_70\nF = -arch=$(ARCH)"}, "-arch=sm_75"),
        ({"Makefile": "A = 35\nF = $(foreach a,$(A),-gencode arch=compute_$a,code=sm_$a)"}, NEW),
        ({"Makefile": f"ifdef MORE\n\tF += {OLD}\nendif\nF += -g {OLD}"}, f"-g {NEW}"),
        (
            {"Makefile": "include mk/flags.mk", "mk/flags.mk": f"F := {OLD}\r\nF += {OLD}\r\nF += -g"},
            f"{NEW} -g",
        ),
        ({"Makefile": f"libk.so: F += {OLD}"}, NEW),
        (
            {"Makefile": "F = -gencode arch=compute_80,code=sm_80"},
            "-gencode arch=compute_80,code=[sm_80,compute_80]",
        ),
        (
            {"Makefile": f"F = {OLD} -gencode arch=compute_90a,code=sm_90a"},
            "-gencode arch=compute_90a,code=sm_90a",
        ),
        ({"Makefile": f"CUDA_VERSION = 13\nifeq ($(CUDA_VERSION),8)\nF = {OLD}\nendif\nF += -g"}, "-g"),
        ({"Makefile": "F = -std=c++11", "k.cu": "#include <thrust/sort.h>\n"}, "-std=c++17"),
        ({"Makefile": "F = -std=c++11"}, "-std=c++11"),
    ],
)
def test_the_flags_of_a_library(files, flags, tmp_path):
    mended(tmp_path, {**files, "Makefile": files["Makefile"] + LIBRARY})
    assert compilations(tmp_path, "make", "-s", "libk.so") == [f"{flags} -o libk.so k.cu"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Makefile", "STD ?= c++14\nop.o: op.cpp\n\tg++ -std=$(STD) -D_GLIBCXX_USE_CXX11_ABI=0 $<\n"),
        (
            "Makefile",
            "all: op.o\n%.o: %.cpp\n\t@cd .; g++ \\\n\t  -std=c++11 -D_GLIBCXX_USE_CXX11_ABI=0 $^\n",
        ),
        (
            "make.sh",
            '#!/bin/sh\nif true; then\n  F="-std=c++11 -D_GLIBCXX_USE_CXX11_ABI=0"\nfi\ng++ $F op.cpp',
        ),
        ("make.sh", 'F=(-std=c++14 -D_GLIBCXX_USE_CXX11_ABI=0)\ntrue &&\n  g++ "${F[@]}" op.cpp\n'),
    ],
)
def test_the_standard_and_abi_are_those_of_the_installed_torch(name, text, tmp_path):
    assert "TORCH_CXX11_ABI" in mended(tmp_path, {name: text})[name]
    command = ["make", "-s"] if name == "Makefile" else ["bash", name]
    assert compilations(tmp_path, *command) == ["-std=c++17 -D_GLIBCXX_USE_CXX11_ABI=0 op.cpp"]


def test_a_command_with_no_standard_gains_torchs(tmp_path):
    mended(tmp_path, {"make.sh": "g++ -Ia plain.cpp\ng++ -Ia op.cpp\ng++ $TORCH op.cpp\n"})
    assert compilations(tmp_path, "sh", "make.sh") == [
        "-Ia plain.cpp",
        "-std=c++17 -Ia op.cpp",
        "-std=c++17 op.cpp",
    ]


def test_what_runs_on_the_way_is_mended_and_another_goal_is_not(tmp_path):
    other = f"all:\n\tnvcc {OLD} -c k.cu\n"
    makefile = "all:\n\t$(MAKE) -C first A=sm_52\n\tcd second && ./make.sh\n\tpython setup.py build\n"
    makefile += "viewer:\n\t$(MAKE) -C viewer\n"
    files = {
        "Makefile": makefile,
        "first/Makefile": "all:\n\tnvcc -arch=$(A) -c k.cu\n",
        "second/make.sh": 'nvcc "-arch=sm_30" -c k.cu\n',
        "viewer/Makefile": other,
    }
    after = mended(tmp_path, files)
    assert after["second/make.sh"] == 'nvcc "-arch=sm_75" -c k.cu\n'
    assert "A=sm_75" in after["Makefile"]
    assert after["viewer/Makefile"] == other


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('export TORCH_CUDA_ARCH_LIST="5.2;6.1;8.0"\n', 'export TORCH_CUDA_ARCH_LIST="8.0+PTX"\n'),
        ("export TORCH_CUDA_ARCH_LIST='3.5 5.2'\n", "export TORCH_CUDA_ARCH_LIST='7.5+PTX'\n"),
        ("TORCH_CUDA_ARCH_LIST=Pascal ", "TORCH_CUDA_ARCH_LIST=7.5+PTX "),
    ],
)
def test_torchs_list_of_architectures(before, after, tmp_path):
    install = "python setup.py install\n"
    assert mended(tmp_path, {"make.sh": before + install})["make.sh"] == after + install


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("set(CMAKE_CXX_STANDARD 14)\n" + FIND + TARGET, FIND + ASK + TARGET),
        (FIND + TARGET, FIND + ASK + TARGET),
        (FIND + COMPUTED, FIND + ASK + COMPUTED),
        (
            "set(V 14)\n" + FIND + TARGET + "add_compile_options(-std=c++${V})",
            "set(V 14)\n" + FIND + ASK + TARGET + "add_compile_options(-std=c++${CMAKE_CXX_STANDARD})",
        ),
        (
            'set(CMAKE_CXX_FLAGS "-std=c++11 -O2")\n' + FIND + TARGET,
            'set(CMAKE_CXX_FLAGS "-O2")\n' + FIND + ASK + TARGET,
        ),
        (
            FIND + TARGET + "target_compile_options(op PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-std=c++14>)\n",
            FIND
            + ASK
            + TARGET
            + "target_compile_options(op PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-std=c++${CMAKE_CXX_STANDARD}>)\n",
        ),
        (
            FIND + "file(GLOB_RECURSE ALL ${CMAKE_CURRENT_SOURCE_DIR}/*.c*)\nadd_library(op ${ALL})\n",
            FIND + ASK + "file(GLOB_RECURSE ALL ${CMAKE_CURRENT_SOURCE_DIR}/*.c*)\nadd_library(op ${ALL})\n",
        ),
        (
            "set(CMAKE_CUDA_ARCHITECTURES 52 61)\nadd_library(k k.cu)\n",
            "set(CMAKE_CUDA_ARCHITECTURES 75)\nadd_library(k k.cu)\n",
        ),
        (
            "add_library(k k.cu)\n"
            'set_target_properties(k PROPERTIES CUDA_ARCHITECTURES "60;75-real;86-real" PREFIX "")\n',
            "add_library(k k.cu)\n"
            'set_target_properties(k PROPERTIES CUDA_ARCHITECTURES "75;75-real;86-real" PREFIX "")\n',
        ),
        (
            f"list(APPEND CUDA_NVCC_FLAGS\n  {OLD} # Kepler\n  {OLD}\n  -O3)\ncuda_add_library(k k.cu)\n",
            f"list(APPEND CUDA_NVCC_FLAGS\n  {NEW} # Kepler\n  -O3)\ncuda_add_library(k k.cu)\n",
        ),
    ],
)
def test_cmake(before, after, tmp_path):
    assert mended(tmp_path, {"CMakeLists.txt": before})["CMakeLists.txt"] == after


@pytest.mark.parametrize(
    "files",
    [
        {
            "CMakeLists.txt": "set(CMAKE_CXX_STANDARD 20)\n"
            + FIND
            + TARGET
            + "target_compile_features(op PUBLIC cxx_std_11)"
        },
        {
            "CMakeLists.txt": f"if(CUDA_VERSION VERSION_LESS 11)\nset(CUDA_NVCC_FLAGS {OLD})\n"
            "endif()\ncuda_add_library(k k.cu)"
        },
        {"CMakeLists.txt": "set(CMAKE_CXX_STANDARD 11)\nADD_TORCH_PACKAGE(nn)\n" + TARGET},
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 2.8)\nset(CMAKE_CXX_STANDARD 11)\n"
            "add_library(p plain.cpp)"
        },
        {"make.sh": f"g++ -std=c++11 -D_GLIBCXX_USE_CXX11_ABI=0 plain.cpp -o tf.so\nnvcc {OLD} -c k.cu"},
        {"make.sh": f"echo nvcc {OLD}\npython setup.py install\n"},
        {"Makefile": "ifdef OLD\nS = -std=c++14\nelse\nS = -std=c++20\nendif\nall:\n\tg++ $(S) op.cpp\n"},
        {
            "Makefile": "A = $(B) x\nB = $(A)\nall: all\n\t$(MAKE) all\n\tpython setup.py $(A)\n"
            "include Makefile\n"
        },
        {"make.sh": "pip install $WHEEL\npip install git+file:///op\npip install -r ./r.txt\n"},
        {"Makefile": "".join(f"V{n} = $(V{n + 1}) $(V{n + 1})x\n" for n in range(40)) + "all:\n\tcc $(V0)\n"},
        {"installer.sh": b"#!/bin/sh\nmake\n\0\1"},
    ],
)
def test_builds_that_work_or_are_not_torchs_stay(files, tmp_path):
    result = plan(write(tmp_path, {**SOURCES, **files}), unsafe_fixes=True)
    assert (result.findings, result.skipped, result.patch) == ([], [], b"")


def test_an_abi_that_another_goal_shares_has_only_an_unsafe_fix(tmp_path):
    makefile = (
        "F = -std=c++20 -D_GLIBCXX_USE_CXX11_ABI=0\ntorch:\n\tg++ $(F) op.cpp\ntf:\n\tg++ $(F) plain.cpp\n"
    )
    result = plan(write(tmp_path, {**SOURCES, "Makefile": makefile}))
    assert (result.patch, [finding.fix for finding in result.findings]) == (b"", ["unsafe"])


def test_a_file_that_cannot_be_understood_is_named_and_left_whole(thc2aten, tmp_path):
    broken = (
        f"cmake_minimum_required(VERSION 2.8)\nset(CUDA_NVCC_FLAGS {OLD})\nif(X\ncuda_add_library(k k.cu)\n"
    )
    write(tmp_path, {**SOURCES, "CMakeLists.txt": broken})
    done = thc2aten("migrate", ".")
    assert done.returncode == 1
    assert "CMakeLists.txt:" in done.stdout and "the cmake grammar cannot read this line" in done.stdout
    assert (tmp_path / "CMakeLists.txt").read_text() == broken


def test_a_glob_reaches_into_folders(tmp_path):
    lists = FIND + "file(GLOB_RECURSE ALL ${PROJECT_SOURCE_DIR}/src/*.cpp)\nadd_library(op ${ALL})\n"
    assert (
        ASK
        in mended(tmp_path / "[x]", {"CMakeLists.txt": lists, "src/a/b.cpp": SOURCES["op.cpp"]})[
            "CMakeLists.txt"
        ]
    )


def test_endless_nesting_is_named(tmp_path):
    makefile = "".join(f"V{n} = $(V{n + 1})\n" for n in range(2000)) + "all:\n\tpython setup.py $(V0)\n"
    findings = plan(write(tmp_path, {**SOURCES, "Makefile": makefile})).findings
    assert [(finding.rule, finding.severity) for finding in findings] == [("build-unread", "warning")]


INSTALL = "python -m pip install --no-build-isolation"
DEVELOP = "PIP_NO_BUILD_ISOLATION=0 PIP_CONFIG_SETTINGS=editable_mode=compat python setup.py develop"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, f"(cd ext && {DEVELOP})"),
        ({"README.md": "Run `python setup.py install`."}, f"(cd ext && {INSTALL} .)"),
        ({"README.md": "Just `pip install .`"}, f"(cd ext && {INSTALL} .)"),
        (
            {"README.md": "python setup.py build_ext --inplace"},
            "(cd ext && python setup.py build_ext --inplace)",
        ),
        ({"Makefile": LIBRARY}, f"make && (cd ext && {DEVELOP})"),
        (
            {"CMakeLists.txt": "add_library(k k.cu)"},
            f"cmake -S . -B build && cmake --build build && (cd ext && {DEVELOP})",
        ),
        (
            {"build.sh": "cd ext\nmake\n", "ext/Makefile": "all:\n\tpython setup.py install\n"},
            "bash build.sh",
        ),
        (
            {"install.sh": "conda install pytorch=1.0\ncd ext\npython setup.py install"},
            f"(cd ext && {INSTALL} .)",
        ),
    ],
)
def test_the_summary_ends_with_the_projects_route(files, command, thc2aten, tmp_path):
    old = "#include <ATen/ATen.h>\nvoid f() { AT_CHECK(1); }\n"
    write(tmp_path, {"ext/setup.py": SETUP, "ext/op.cpp": old, "k.cu": "", **files})
    done = thc2aten("migrate", ".", env={**os.environ, "TORCH_CUDA_ARCH_LIST": "9.0"})
    assert done.stderr.splitlines()[-1] == f"Build: {command}"


@pytest.mark.parametrize("kind", ["CUDAExtension", "CppExtension"])
def test_with_no_gpu_the_command_names_an_architecture(kind, thc2aten, tmp_path):
    setup = SETUP.replace("CUDAExtension", kind).replace("op.cpp", "k.cu")
    write(tmp_path, {"setup.py": setup + "os.getenv('FORCE_CUDA')\n", "make.sh": "python setup.py develop\n"})
    environment = {name: value for name, value in os.environ.items() if "CUDA" not in name}
    done = thc2aten("migrate", ".", env={**environment, "PATH": ""})
    assert done.stderr.splitlines()[-1] == "Build: TORCH_CUDA_ARCH_LIST=7.5+PTX FORCE_CUDA=1 bash make.sh"


@pytest.mark.parametrize(("named", "is_taken"), [("binding", True), ("binding/Makefile", False)])
def test_a_named_folder_brings_the_sources_that_its_mended_build_compiles(named, is_taken, tmp_path):
    wait = "inline void wait() { cudaThreadSynchronize(); }\n"
    files = {
        ".git/HEAD": "",
        "binding/setup.py": SETUP,
        "binding/Makefile": f"F = {OLD}{LIBRARY}",
        "binding/k.cu": '#include "../core.cuh"\n',
        **dict.fromkeys(["core.cuh", "other.cuh"], wait),
    }
    migrate(write(tmp_path, files), named)
    assert [(tmp_path / name).read_text() != wait for name in ("core.cuh", "other.cuh")] == [is_taken, False]
