"""Flags that a called build reads from the environment."""

import shutil
import subprocess

import pytest
from trees import migrate, plan, write

COMPILE = "g++ -c k.cc $(F) -I$(TORCH)/include"
RULE = f"all:\n\t{COMPILE}\n\t$(MAKE) -C other\n"
OTHER = "t:\n\tg++ $(F) t.cc\n"
SOURCES = {"k.cc": "#include <torch/extension.h>\n", "other/t.cc": "int main() {}\n", "other/Makefile": OTHER}
EXPORT = "export F=-std=c++11\n"
EXPORTS = [
    EXPORT,
    "F = -std=c++11\nexport F\n",
    "F = -std=c++11\nexport G \\\n  F\n",
    "F = -std=c++11\nexport\n",
    "F = -std=c++11\nexport # all\n",
    "F = -std=c++11\n.EXPORT_ALL_VARIABLES:\n",
    "F = -std=c++11\nNAMES = F\nexport $(NAMES)\n",
    "A = -std=c++11\nexport F := -O2 $(A)\n",
]


def migrated(folder, files, name="Makefile"):
    migrate(write(folder, {**SOURCES, **files}))
    assert not plan(folder).changes
    return (folder / name).read_text()


@pytest.mark.parametrize("head", EXPORTS)
def test_an_exported_standard_stays_and_torchs_command_gains_its_own(tmp_path, head):
    after = migrated(tmp_path, {"Makefile": head + RULE})
    assert "-std=c++11" in after
    assert f"{COMPILE} -std=c++$(TORCH_CXX_STANDARD)" in after


@pytest.mark.parametrize(
    "other",
    [
        f"F += -O2\n{OTHER}",
        f"F ?= -O2\n{OTHER}",
        f"F := $(F) -O2\n{OTHER}",
        f"ifdef D\nF = -g\nendif\n{OTHER}",
        "G = $(F)\nt:\n\tg++ $(G) t.cc\n",
        "t.o:\n\tg++ -c $(F) t.cc\n",
    ],
)
def test_the_ways_that_a_sub_make_takes_it(tmp_path, other):
    assert EXPORT in migrated(tmp_path, {"Makefile": EXPORT + RULE, "other/Makefile": other})


@pytest.mark.parametrize(
    "head", ["export F=@", "F=@\nexport F", "F=@\nexport F G=1", "set -a\nF=@", "declare -x F=@"]
)
def test_a_standard_that_a_script_exports_stays(tmp_path, head):
    script = head.replace("@", "-std=c++11") + "\ng++ -c k.cc $F -I$TORCH/include\nmake -C other\n"
    after = migrated(tmp_path, {"build.sh": script}, "build.sh")
    assert "F=-std=c++11" in after
    assert "TORCH_CXX_STANDARD" in after


def test_cmake_reads_cxxflags_unasked(tmp_path):
    makefile = (EXPORT + RULE).replace("F", "CXXFLAGS").replace("$(MAKE) -C", "cmake")
    files = {"Makefile": makefile, "other/CMakeLists.txt": "project(t)\nadd_executable(t t.cc)\n"}
    assert "CXXFLAGS=-std=c++11" in migrated(tmp_path, files)


def test_an_exported_abi_stays(tmp_path):
    makefile = "export F=-std=c++20 -D_GLIBCXX_USE_CXX11_ABI=0\n" + RULE
    assert migrated(tmp_path, {"Makefile": makefile}) == makefile


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "F=-std=c++11\nexport G\n" + RULE},
        {"other/Makefile": f"F = -O2\n{OTHER}"},
        {"other/Makefile": "t:\n\tg++ $(FLAGS) t.cc\n"},
        {"other/Makefile": "t:\n\tg++ -c $(F) t.cc\n", "other/t.cc": SOURCES["k.cc"]},
    ],
)
def test_a_standard_that_no_other_build_gets_is_raised(tmp_path, files):
    assert "c++11" not in migrated(tmp_path, {"Makefile": EXPORT + RULE, **files})


def test_a_standard_that_torchs_sub_make_gets_too_is_reported(tmp_path):
    files = {
        "Makefile": f"{EXPORT}{RULE}\t$(MAKE) -C own\n",
        "own/Makefile": f"all:\n\t{COMPILE}\n",
        "own/k.cc": SOURCES["k.cc"],
    }
    assert migrated(tmp_path, files) == files["Makefile"]
    assert any("the environment carries it" in finding.message for finding in plan(tmp_path).findings)


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_gives_each_build_its_standard(tmp_path):
    migrated(tmp_path, {"Makefile": EXPORT + RULE})
    command = ["make", "-n", "TORCH_CXX_STANDARD=20"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    torchs, others = (line for line in shown.splitlines() if line.startswith("g++"))
    assert torchs.endswith("-std=c++20")
    assert others == "g++ -std=c++11 t.cc"
