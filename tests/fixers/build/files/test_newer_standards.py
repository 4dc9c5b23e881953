"""Torch's standard is the least that a build gets, and never replaces a newer one."""

import shutil
import subprocess

import pytest
from trees import migrate, plan, write

SOURCES = {"op.cpp": "#include <ATen/ATen.h>\n", "k.cu": "#include <ATen/ATen.h>\n", "tool.cpp": ""}
FIND = "find_package(Torch REQUIRED)\n"
TARGET = "add_library(op op.cpp)\n"
TORCH = "add_library(torch SHARED IMPORTED)\nset_property(TARGET torch PROPERTY CXX_STANDARD ${NEEDED})\n"
DEFAULT = "if(NOT CMAKE_CXX_STANDARD)\n  set(CMAKE_CXX_STANDARD 17)\nendif()\n"


def migrated(folder, name, text, **options):
    migrate(write(folder, {**SOURCES, name: text}), **options)
    return (folder / name).read_text()


@pytest.mark.build
@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
@pytest.mark.parametrize("other", ["", "add_executable(tool tool.cpp)\n"])
def test_cmake_takes_the_newer_of_the_two(other, tmp_path):
    start = "cmake_minimum_required(VERSION 3.18)\nproject(k CXX)\n"
    migrated(tmp_path, "CMakeLists.txt", start + DEFAULT + FIND + TARGET + other)
    assert plan(tmp_path).findings == []
    write(tmp_path, {"package/TorchConfig.cmake": TORCH})
    for given, needed, expected in [("", 20, "20 2a"), (23, 20, "23 2b"), ("", 14, "17 1z")]:
        options = [f"-DCMAKE_CXX_STANDARD={given}", f"-DNEEDED={needed}", f"-DTorch_DIR={tmp_path}/package"]
        command = ["cmake", "-S.", "-Bbuild", "-GUnix Makefiles", *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        flags = (tmp_path / "build/CMakeFiles/op.dir/flags.make").read_text()
        assert flags.rpartition("++")[2][:2] in expected.split()


@pytest.mark.parametrize("compiler", ["g++", '"$CXX"', "ccache $CXX"])
def test_an_added_standard_comes_first(compiler, tmp_path):
    after = migrated(tmp_path, "make.sh", f'CXX=g++\n{compiler} "$@" -Iinc -c op.cpp\n')
    assert after.endswith(f'{compiler} -std=c++${{TORCH_CXX_STANDARD}} "$@" -Iinc -c op.cpp\n')


def test_an_old_standard_in_two_words(tmp_path):
    after = migrated(tmp_path, "make.sh", "nvcc --std c++14 -Iinc -c k.cu\n")
    assert after.endswith("nvcc --std c++${TORCH_CXX_STANDARD} -Iinc -c k.cu\n")


@pytest.mark.parametrize(
    "script",
    [
        "g++ --std c++23 -Iinc -c op.cpp\n",
        "nvcc -Xcompiler -std=c++14 -Iinc -c k.cu\n",
        'F=-std=c++14\ng++ $F "$@" op.cpp -o op.so\ng++ $F tool.cpp -o tool\n',
        "unzip libtorch-shared-with-deps-1.13.1.zip\ng++ -std=c++17 -D_GLIBCXX_USE_CXX11_ABI=0 -c op.cpp\n",
    ],
)
def test_a_script_that_stays(script, tmp_path):
    assert migrated(tmp_path, "make.sh", script) == script


@pytest.mark.parametrize("number", [14, 17])
def test_cuda_11_has_no_standard_beyond_17(number, tmp_path):
    after = migrated(tmp_path, "make.sh", f"nvcc -std=c++{number} -c k.cu\n", cuda="11.8")
    assert after == "nvcc -std=c++17 -c k.cu\n"


def test_a_vendored_library_keeps_its_standard(tmp_path):
    write(tmp_path, {"old/CMakeLists.txt": "project(old)\nadd_library(old old.cpp)\n", "old/old.cpp": ""})
    before = f"set(CMAKE_CXX_STANDARD 14)\n{FIND}add_subdirectory(old)\n{TARGET}"
    after = migrated(tmp_path, "CMakeLists.txt", before)
    assert after.startswith(before) and "target_compile_features(op" in after


@pytest.mark.parametrize(
    ("folder", "keeps"), [("unfetched", True), ("${old_SOURCE_DIR}", True), ("docs", False)]
)
def test_a_subdirectory_that_cannot_be_read_keeps_its_standard(folder, keeps, tmp_path):
    write(tmp_path, {"docs/CMakeLists.txt": "add_custom_target(docs)\n"})
    before = f"set(CMAKE_CXX_STANDARD 11)\nadd_subdirectory({folder})\n{FIND}{TARGET}"
    after = migrated(tmp_path, "CMakeLists.txt", before)
    assert after.startswith(before) == keeps
    assert plan(tmp_path).findings == []


@pytest.mark.parametrize(
    ("other", "keeps"),
    [
        ("CPMAddPackage(NAME old)", True),
        ("catkin_add_gtest(tool tool.cpp)", True),
        ("catkin_add_gtest(check op.cpp)", False),
    ],
)
def test_an_unseen_target_without_torch_keeps_its_standard(other, keeps, tmp_path):
    before = f"set(CMAKE_CXX_STANDARD 11)\n{other}\n{FIND}{TARGET}"
    assert migrated(tmp_path, "CMakeLists.txt", before).startswith(before) == keeps
    assert plan(tmp_path).findings == []


@pytest.mark.parametrize(
    ("pin", "tool", "keeps"),
    [
        ("CXX = g++ -std=c++11", "tool: tool.o", True),
        ("CXXFLAGS = -std=c++11", "OBJECTS = tool.o\nprogram: $(OBJECTS)", True),
        ("CXXFLAGS = -std=c++11", "TOOLS = $(wildcard t*.cpp)\ntools: $(TOOLS:.cpp=)", True),
        ("CXXFLAGS = -std=c++11", "clean:\n\trm *.o", False),
    ],
)
def test_a_built_in_rule_keeps_its_standard(pin, tool, keeps, tmp_path):
    before = f"{pin}\nop.so: op.cpp\n\t$(CXX) $(CXXFLAGS) -shared op.cpp -o $@\n{tool}\n"
    after = migrated(tmp_path, "Makefile", before)
    assert (pin in after) == keeps
    assert "-std=c++$(TORCH_CXX_STANDARD)" in after


@pytest.mark.parametrize(
    ("products", "stays"),
    [
        ("op.so: op.o\n\tg++ -shared $^ -o $@\ntool: tool.o\n\tg++ $^ -o $@\n", True),
        ("op.so: op.o tool.o\n\tg++ -shared $^ -o $@\n", False),
        ("op.so: op.o tool.o\n\tg++ -shared $^ -o $@\ntool: tool.o\n\tg++ $^ -o $@\n", False),
    ],
)
def test_a_pattern_rule_that_serves_a_program_without_torch(products, stays, tmp_path):
    before = f"{products}%.o: %.cpp\n\tg++ -std=c++14 -c $< -o $@\n"
    assert (migrated(tmp_path, "Makefile", before) == before) == stays


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("make.sh", "ROOT=FOLDER\ng++ -std=c++14 -D_GLIBCXX_USE_CXX11_ABI=0 -I$ROOT/include -c op.cpp\n"),
        ("CMakeLists.txt", f"set(CMAKE_CXX_STANDARD 14)\ninclude_directories(FOLDER/include)\n{TARGET}"),
    ],
)
@pytest.mark.parametrize(
    ("folder", "stays"),
    [("deps/libtorch", True), ("venv/lib/site-packages/torch", True), ("site-packages/torch", False)],
)
def test_python_is_not_asked_about_a_libtorch(name, build, folder, stays, tmp_path):
    before = build.replace("FOLDER", folder)
    assert (migrated(tmp_path, name, before) == before) == stays


@pytest.mark.parametrize(
    "activation",
    [
        "source venv/bin/activate",
        "conda activate ext",
        "export PATH=/opt/conda/bin:$PATH",
        "pip install torch==1.13.1",
    ],
)
@pytest.mark.parametrize("line", [0, 1, 2])
def test_python_is_not_asked_before_it_is_chosen(activation, line, tmp_path):
    lines = ['F="-std=c++14 -D_GLIBCXX_USE_CXX11_ABI=0"', "g++ $F -c op.cpp", ""]
    lines.insert(line, activation)
    before = "\n".join(lines)
    assert (migrated(tmp_path, "make.sh", before) == before) == (line == 1)


@pytest.mark.parametrize("step", ["export PATH=/usr/local/cuda/bin:$PATH", "pip install torch-scatter"])
def test_a_step_that_chooses_no_torch(step, tmp_path):
    assert "TORCH_CXX_STANDARD" in migrated(tmp_path, "make.sh", f"F=-std=c++14\n{step}\ng++ $F -c op.cpp\n")


@pytest.mark.parametrize(
    ("above", "below", "python", "stays"),
    [
        ("", "PYTHON := venv/bin/python", "$(PYTHON)", True),
        ("", "", ".venv/bin/python", True),
        ("", "", "uv run python", True),
        ("", "", "conda run -n ext python", True),
        ("PYTHON := venv/bin/python", "", "$(PYTHON)", False),
        ("", "PYTHON := python", "$(PYTHON)", False),
        ("", "", "python3.9", False),
    ],
)
def test_only_the_builds_own_python_is_asked(above, below, python, stays, tmp_path):
    before = (
        f"{above}\nF := -std=c++14 -D_GLIBCXX_USE_CXX11_ABI=0\n{below}\n"
        f"ROOT := $(shell {python} -c 'import torch; print(torch.__path__[0])')\n"
        "all:\n\tg++ $(F) -I$(ROOT)/include -c op.cpp\n"
    )
    assert (migrated(tmp_path, "Makefile", before) == before) == stays


@pytest.mark.parametrize(("program", "keeps"), [("{}", True), ("if(TESTS)\n{}\nendif()", False)])
def test_the_program_of_a_subproject_keeps_its_standard(program, keeps, tmp_path):
    target = program.format("add_executable(old old.cpp)")
    write(tmp_path, {"old/CMakeLists.txt": f"project(old)\n{target}\n", "old/old.cpp": ""})
    before = f"{FIND}set(CMAKE_CXX_STANDARD 11)\nadd_subdirectory(old)\n{TARGET}"
    assert migrated(tmp_path, "CMakeLists.txt", before).startswith(before) == keeps
    assert plan(tmp_path).findings == []


@pytest.mark.parametrize(
    ("step", "keeps"),
    [("pip install ./other", True), ("python other/setup.py build", True), ("python check.py", False)],
)
def test_another_package_keeps_an_exported_standard(step, keeps, tmp_path):
    after = migrated(tmp_path, "make.sh", f"export CXXFLAGS=-std=c++11\ng++ $CXXFLAGS -c op.cpp\n{step}\n")
    assert ("-std=c++11" in after) == keeps
    assert "-std=c++${TORCH_CXX_STANDARD}" in after


@pytest.mark.parametrize(("code", "dialect"), [("typeof(1) a;", "gnu++"), ("decltype(1) a;", "c++")])
def test_an_added_standard_keeps_typeof(code, dialect, tmp_path):
    write(tmp_path, {"gnu.cpp": SOURCES["op.cpp"] + code})
    assert f"g++ -std={dialect}$" in migrated(tmp_path, "make.sh", "g++ -Iinc -c gnu.cpp\n")


@pytest.mark.parametrize(("macro", "dialect"), [("linux", "gnu++"), ("__linux__", "c++")])
def test_an_added_standard_keeps_the_macros_of_every_source(macro, dialect, tmp_path):
    write(tmp_path, {"os.cpp": f"#ifdef {macro}\n#endif\n"})
    rules = "op.so: op.o os.o\n\tg++ -shared $^ -o $@\n%.o: %.cpp\n\tg++ -Iinc -c $< -o $@\n"
    assert f"g++ -std={dialect}$" in migrated(tmp_path, "Makefile", rules)


@pytest.mark.parametrize(("code", "keeps"), [("void f() throw(int);", True), ("void f() throw();", False)])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("make.sh", "F=-std=c++14\ng++ $F -c old.cpp -o old.o\ng++ $F -shared op.cpp old.o -o op.so\n"),
        (
            "CMakeLists.txt",
            f"set(CMAKE_CXX_STANDARD 14)\n{FIND}{TARGET}"
            "add_library(old STATIC old.cpp)\ntarget_link_libraries(op old)\n",
        ),
    ],
)
def test_linked_code_that_needs_its_old_standard_keeps_it(name, text, code, keeps, tmp_path):
    write(tmp_path, {"old.cpp": code})
    after = migrated(tmp_path, name, text)
    assert ("14" in after) == keeps
    assert "${TORCH_CXX_STANDARD}" in after
    assert plan(tmp_path).findings == []


@pytest.mark.parametrize(("rest", "left"), [("", '""'), (" -O2", '"-O2"')])
def test_an_emptied_variable_still_hides_the_cache(rest, left, tmp_path):
    after = migrated(tmp_path, "CMakeLists.txt", f'set(CMAKE_CXX_FLAGS "-std=c++14{rest}")\n{FIND}{TARGET}')
    assert after.startswith(f"set(CMAKE_CXX_FLAGS {left})\n")


@pytest.mark.parametrize(("inside", "outside", "is_fixed"), [("", " g++", False), (" g++", "", True)])
def test_no_standard_between_an_option_and_its_value(inside, outside, is_fixed, tmp_path):
    rules = f"NVCC = nvcc -ccbin{inside}\nk.o: k.cu\n\t$(NVCC){outside} -Iinc -c k.cu\n"
    assert ("-std=" in migrated(tmp_path, "Makefile", rules)) == is_fixed


@pytest.mark.parametrize("options", ["-c -o", "-c -isystem", "-c -x", "-c -gencode"])
def test_no_standard_after_a_compiler_that_awaits_a_value(options, tmp_path):
    rules = f"COMPILE := nvcc {options}\nk.o: k.cu\n\t$(COMPILE) value -Iinc k.cu\n"
    assert migrated(tmp_path, "Makefile", rules) == rules


@pytest.mark.parametrize("options", ["-c", "-O3", "-Xcompiler -fPIC", "-arch=native", "$(FLAGS)"])
def test_a_standard_follows_a_compiler_with_whole_options(options, tmp_path):
    rules = f"COMPILE := nvcc {options}\nk.o: k.cu\n\t$(COMPILE) -Iinc -c k.cu\n"
    assert "$(COMPILE) -std=" in migrated(tmp_path, "Makefile", rules)


@pytest.mark.parametrize(
    ("group", "left"),
    [("-Xcompiler -std=c++14", "-Xcompiler -std=c++${TORCH_CXX_STANDARD}"), ("-g -std=c++14", "-g")],
)
def test_an_option_that_opens_a_shell_group_keeps_its_value(group, left, tmp_path):
    after = migrated(tmp_path, "CMakeLists.txt", f'add_compile_options("SHELL:{group}")\n{FIND}{TARGET}')
    assert f'"SHELL:{left}"' in after


@pytest.mark.parametrize(("header", "keeps"), [("csrc/stable/library.h", True), ("library.h", False)])
def test_an_extension_on_the_stable_abi_keeps_its_standard(header, keeps, tmp_path):
    write(tmp_path, {"ops.cpp": f"#include <torch/{header}>\n"})
    script = (
        'from torch.utils.cpp_extension import load\nload("ops", ["ops.cpp"], extra_cflags=["-std=c++17"])\n'
    )
    assert ("c++17" in migrated(tmp_path, "setup.py", script)) == keeps


@pytest.mark.parametrize(("separator", "line"), [("; ", 0), ("\n", 3)])
def test_the_question_stays_out_of_a_block_that_ends_on_the_line(separator, line, tmp_path):
    script = f"if [ ! -d out ]; then\n  mkdir out\nfi{separator}g++ -std=c++14 -c op.cpp\n"
    assert migrated(tmp_path, "make.sh", script).splitlines()[line].startswith("TORCH_CXX_STANDARD=")
