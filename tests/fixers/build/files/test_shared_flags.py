"""A standard or an ABI that also serves a build without torch keeps serving it."""

import shutil
import subprocess

import pytest
from trees import migrate, plan, write

SOURCES = {"op.cpp": "#include <ATen/ATen.h>\n", "tool.cpp": "int main() {}\n", "core.cpp": ""}
OPTIONAL = """\
cmake_minimum_required(VERSION 3.18)
project(k CXX)
if(WITH_TORCH)
  find_package(Torch REQUIRED)
endif()
{}
add_executable(tool tool.cpp)
if(WITH_TORCH)
  add_library(op SHARED op.cpp)
endif()
"""
TORCH_PACKAGE = """\
add_library(torch SHARED IMPORTED)
set_property(TARGET torch PROPERTY CXX_STANDARD 20)
"""


def mended(folder, name, text):
    result = migrate(write(folder, {**SOURCES, name: text}))
    assert result.findings and all(finding.fixed for finding in result.findings)
    assert plan(folder).findings == []
    return (folder / name).read_text()


@pytest.mark.build
@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
@pytest.mark.parametrize("pin", ['set(CMAKE_CXX_FLAGS "-std=c++14")', "set(CMAKE_CXX_STANDARD 14)"])
def test_cmake_gives_torchs_standard_to_torchs_target_alone(pin, tmp_path):
    mended(tmp_path, "CMakeLists.txt", OPTIONAL.format(pin))
    write(tmp_path, {"package/TorchConfig.cmake": TORCH_PACKAGE})

    def last_standard(target):
        return (tmp_path / f"build/CMakeFiles/{target}.dir/flags.make").read_text().rpartition("++")[2][:2]

    for with_torch in ("OFF", "ON"):
        options = ["-GUnix Makefiles", f"-DWITH_TORCH={with_torch}", f"-DTorch_DIR={tmp_path}/package"]
        subprocess.run(["cmake", "-S.", "-Bbuild", *options], cwd=tmp_path, check=True, capture_output=True)
        assert last_standard("tool") == "14"
    assert last_standard("op") in ("20", "2a")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("CMakeLists.txt", OPTIONAL.format("set(CMAKE_CXX_STANDARD 14)") + "add_library(again op.cpp)\n"),
        (
            "Makefile",
            "FLAGS = -std=c++11 -I$(TORCH)\nall: op.so again.so tool\n"
            "op.so:\n\tg++ $(FLAGS) -shared op.cpp -o op.so\n"
            "again.so:\n\tg++ $(FLAGS) -shared op.cpp -o again.so\n"
            "tool:\n\tg++ $(FLAGS) tool.cpp -o tool\n",
        ),
    ],
)
def test_each_of_torchs_targets_is_raised_in_one_run(name, text, tmp_path):
    after = mended(tmp_path, name, text)
    assert after.count("cxx_std_${TORCH_CXX_STANDARD}") + after.count("-std=c++$(TORCH_CXX_STANDARD)") == 2


def test_a_torch_that_may_be_missing(tmp_path):
    before = (
        "set(CMAKE_CXX_STANDARD 17)\nfind_package(Torch QUIET)\nif(Torch_FOUND)\nadd_library(op op.cpp)\n"
    )
    assert mended(tmp_path, "CMakeLists.txt", before + "endif()\n") == before + (
        "if(TARGET torch)\n"
        "  get_target_property(TORCH_CXX_STANDARD torch CXX_STANDARD)\n"
        "  target_compile_features(op PRIVATE cxx_std_${TORCH_CXX_STANDARD})\n"
        "endif()\nendif()\n"
    )


@pytest.mark.parametrize(
    "pin", ["add_compile_options(-std=c++14)", "add_definitions(-D_GLIBCXX_USE_CXX11_ABI=0)"]
)
def test_a_shared_flag_that_no_property_outweighs_is_reported(pin, tmp_path):
    migrate(write(tmp_path, {**SOURCES, "CMakeLists.txt": OPTIONAL.format(pin)}))
    assert pin in (tmp_path / "CMakeLists.txt").read_text()
    assert [(finding.severity, finding.fix) for finding in plan(tmp_path).findings] == [("error", "unsafe")]


@pytest.mark.parametrize("goals", ["all: op.so tool\n", ""])
def test_make_adds_the_standard_to_torchs_command(goals, tmp_path):
    rules = "op.so: op.cpp\n\tg++ $(F) -shared op.cpp -o $@\ntool: tool.cpp\n\tg++ $(F) tool.cpp -o $@\n"
    after = mended(tmp_path, "Makefile", f"F = -std=c++14\n{goals}{rules}")
    assert after.endswith(
        f"F = -std=c++14\n{goals}" + rules.replace("$@", "$@ -std=c++$(TORCH_CXX_STANDARD)", 1)
    )


def test_an_object_that_the_extension_links_is_no_other_build(tmp_path):
    rules = "op.so: core.o\n\tg++ $(F) -shared op.cpp core.o -o $@\ncore.o:\n\tg++ $(F) -c core.cpp -o $@\n"
    after = mended(tmp_path, "Makefile", f"F = -std=c++14 -D_GLIBCXX_USE_CXX11_ABI=0\n{rules}")
    assert after.endswith(
        f"F = -std=c++$(TORCH_CXX_STANDARD) -D_GLIBCXX_USE_CXX11_ABI=$(TORCH_CXX11_ABI)\n{rules}"
    )


def test_an_abi_that_another_product_of_the_same_goal_shares(tmp_path):
    script = 'F="-std=c++20 -D_GLIBCXX_USE_CXX11_ABI=0"\ng++ $F op.cpp -o op.so\ng++ $F core.cpp -o tf.so\n'
    assert [finding.fix for finding in plan(write(tmp_path, {**SOURCES, "make.sh": script})).findings] == [
        "unsafe"
    ]


@pytest.mark.parametrize(
    ("given", "asked"),
    [
        ("3.6", "python3"),
        ("/usr/include/python3.6", "python3"),
        ("/opt/conda/bin/python", "$(PYTHON)"),
        ("$(shell which python3)", "$(PYTHON)"),
    ],
)
def test_only_an_interpreter_is_asked(given, asked, tmp_path):
    makefile = f"PYTHON = {given}\nall:\n\tg++ -I$(PYTHON) -std=c++11 -c op.cpp\n"
    assert f":= $(shell {asked} -c" in mended(tmp_path, "Makefile", makefile)


@pytest.mark.parametrize(
    "other",
    [
        "tool: tool.cpp",
        "tool: tool.cpp\n\tmpicxx $(CXXFLAGS) tool.cpp",
        "export CXXFLAGS\ndeps:\n\t./configure",
        'deps:\n\tmake -C missing CXXFLAGS="$(CXXFLAGS)"',
        "CFLAGS = $(subst c++11,c11,$(CXXFLAGS))",
    ],
)
def test_a_standard_with_a_use_that_is_not_understood_stays(other, tmp_path):
    start = "CXXFLAGS = -std=c++11\nop.o: op.cpp\n\tg++ $(CXXFLAGS) -c op.cpp"
    after = mended(tmp_path, "Makefile", f"{start}\n{other}\n")
    assert after.endswith(f"{start} -std=c++$(TORCH_CXX_STANDARD)\n{other}\n")


@pytest.mark.parametrize("other", ["add_library(core STATIC core.cpp)", "FetchContent_MakeAvailable(old)"])
def test_other_targets_keep_cmakes_standard(other, tmp_path):
    before = f"set(CMAKE_CXX_STANDARD 11)\nfind_package(Torch REQUIRED)\n{other}\nadd_library(op op.cpp)\n"
    assert mended(tmp_path, "CMakeLists.txt", before).startswith(before)


def is_declined(folder, name, text):
    migrate(write(folder, {**SOURCES, name: text}))
    return bool(plan(folder).findings) and (folder / name).read_text() == text


@pytest.mark.parametrize(("helper", "stays"), [("add_library(core STATIC core.cpp)\n", True), ("", False)])
def test_a_target_that_does_not_link_torch_still_gets_its_abi(helper, stays, tmp_path):
    before = (
        "add_definitions(-D_GLIBCXX_USE_CXX11_ABI=0)\nfind_package(Torch REQUIRED)\n"
        f"{helper}add_library(op SHARED op.cpp)\ntarget_link_libraries(op core torch)\n"
    )
    after = mended(tmp_path, "CMakeLists.txt", before)
    assert "ABI=0" not in after
    assert ("-D_GLIBCXX_USE_CXX11_ABI=${TORCH_CXX11_ABI}" in after) == stays


def test_a_target_gets_the_standard_only_where_it_gets_torch(tmp_path):
    start = "set(CMAKE_CXX_STANDARD 11)\nadd_library(op op.cpp)\n"
    start += "if(WITH_TORCH)\n  find_package(Torch REQUIRED)\n"
    assert mended(tmp_path, "CMakeLists.txt", f"{start}endif()\n") == (
        f"{start}  get_target_property(TORCH_CXX_STANDARD torch CXX_STANDARD)\n"
        "  target_compile_features(op PRIVATE cxx_std_${TORCH_CXX_STANDARD})\nendif()\n"
    )


@pytest.mark.parametrize(("switch", "declined"), [("WITH_TORCH", True), ("WITH_CUDA", False)])
def test_a_command_that_may_run_without_torch_keeps_its_standard(switch, declined, tmp_path):
    makefile = (
        f"SRC = tool.cpp\nifdef {switch}\nSRC += op.cpp\nendif\nall:\n\tg++ -std=c++11 -I$(T) $(SRC) -o app\n"
    )
    assert is_declined(tmp_path, "Makefile", makefile) == declined


@pytest.mark.parametrize(("other", "declined"), [("tool", True), ("core", False)])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("build.sh", "for n in op OTHER; do\n  g++ -std=c++14 -I$T -c $n.cpp\ndone\n"),
        (
            "CMakeLists.txt",
            "set(CMAKE_CXX_STANDARD 14)\nfind_package(Torch REQUIRED)\n"
            "foreach(n op OTHER)\n  add_executable(${n} ${n}.cpp)\nendforeach()\n",
        ),
    ],
)
def test_a_loop_that_also_makes_a_plain_program_keeps_its_standard(name, text, other, declined, tmp_path):
    assert is_declined(tmp_path, name, text.replace("OTHER", other)) == declined
