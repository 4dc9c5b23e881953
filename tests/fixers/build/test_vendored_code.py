"""A pybind11 that a project brings, and submodules that are not checked out."""

import pytest
from trees import migrate, plan, write

COPY = "third_party/pybind11"
ADDED = f"add_subdirectory({COPY})\n"
LISTS = "cmake_minimum_required(VERSION 3.18)\nset(CMAKE_CXX_STANDARD 20)\n{}add_library(op SHARED op.cpp)\n"
SETUP = """import os
from torch.utils.cpp_extension import CppExtension
here = os.path.dirname(os.path.abspath(__file__))
extension = CppExtension("op", ["op.cpp"], include_dirs=[{}])
"""


def project(release, files, cmake="3.4", includes=""):
    parts = zip(("MAJOR", "MINOR", "PATCH"), release.split("."), strict=True)
    return {
        "op.cpp": f"#include <torch/extension.h>\n{includes}",
        f"{COPY}/CMakeLists.txt": f"cmake_minimum_required(VERSION {cmake})\nproject(pybind11)\n",
        f"{COPY}/include/pybind11/pybind11.h": "",
        f"{COPY}/include/pybind11/detail/common.h": "".join(
            f"#define PYBIND11_VERSION_{part} {number}\n" for part, number in parts
        ),
        **files,
    }


def left(folder):
    return [(each.rule, each.severity) for each in plan(folder).findings if not each.fixed]


def fetched(tag):
    line = f"FetchContent_Declare(pybind11 GIT_REPOSITORY ../pybind/pybind11 GIT_TAG {tag})\n"
    return {"CMakeLists.txt": LISTS.format(line)}


ERROR = [("old-pybind11", "error")]
WARNING = [("old-pybind11", "warning")]
OPTIONAL = LISTS.format(f'option(BINDINGS "" OFF)\nif(BINDINGS)\n  {ADDED}endif()\n')
CASES = {
    "a fallback": (
        "2.5.0",
        {"CMakeLists.txt": LISTS.format(f"if(NOT pybind11_FOUND)\n  {ADDED}endif()\n")},
        WARNING,
    ),
    "under an option that is off": ("2.5.0", {"CMakeLists.txt": OPTIONAL}, WARNING),
    "under an option that is on": ("2.5.0", {"CMakeLists.txt": OPTIONAL.replace("OFF", "ON")}, ERROR),
    "under an option that a script sets": (
        "2.5.0",
        {"CMakeLists.txt": OPTIONAL, "build.sh": "cmake . -DBINDINGS=ON\n"},
        ERROR,
    ),
    "for certain versions": (
        "2.5.0",
        {"setup.py": SETUP.format(f'*([here + "/{COPY}/include"] if version < (1, 0) else [])')},
        WARNING,
    ),
    "made absolute": ("2.5.0", {"setup.py": SETUP.format(f'os.path.abspath("{COPY}/include")')}, ERROR),
    "joined by pathlib": ("2.5.0", {"setup.py": SETUP.format(f'Path(here) / "{COPY}" / "include"')}, ERROR),
    "added": ("2.9.1", {"CMakeLists.txt": LISTS.format(ADDED)}, ERROR),
    "added, and new enough": ("2.9.2", {"CMakeLists.txt": LISTS.format(ADDED)}, []),
    "searched by CMake": (
        "2.2.dev0",
        {"CMakeLists.txt": LISTS.format(f"include_directories(${{PROJECT_SOURCE_DIR}}/{COPY}/include)\n")},
        ERROR,
    ),
    "searched by a script": (
        "2.5.0",
        {"setup.py": SETUP.format(f'os.path.join(here, "{COPY}/include")')},
        ERROR,
    ),
    "on a path that ninja does not find": ("2.5.0", {"setup.py": SETUP.format(f'"{COPY}/include"')}, []),
    "not used": ("2.5.0", {"CMakeLists.txt": LISTS.format("")}, []),
    "fetched": ("2.13.6", fetched("v2.10.4"), ERROR),
    "fetched, and new enough": ("2.5.0", fetched("v2.11"), []),
}


@pytest.mark.parametrize("case", CASES)
def test_pybind11(case, tmp_path):
    release, files, expected = CASES[case]
    found = left(write(tmp_path, project(release, files)))
    assert [each for each in found if each[0] == "old-pybind11"] == expected


@pytest.mark.parametrize("release, expected", [("2.11.1", WARNING), ("2.12.0", [])])
def test_arrays_under_numpy_2(release, expected, tmp_path):
    files = project(release, {"CMakeLists.txt": LISTS.format(ADDED)}, "3.5", "#include <pybind11/numpy.h>\n")
    assert left(write(tmp_path, files)) == expected


def test_cmake_is_raised_from_outside_a_vendored_copy(tmp_path):
    files = project("2.10.4", {"CMakeLists.txt": LISTS.format(ADDED)})
    migrate(write(tmp_path, files))
    floor = "set(CMAKE_POLICY_VERSION_MINIMUM 3.5)\n"
    assert (tmp_path / "CMakeLists.txt").read_text() == LISTS.format(floor + ADDED)
    assert (tmp_path / COPY / "CMakeLists.txt").read_text() == files[f"{COPY}/CMakeLists.txt"]
    assert plan(tmp_path).findings == []


@pytest.mark.parametrize("is_checked_out", [False, True])
def test_a_submodule_that_a_script_names(is_checked_out, tmp_path):
    files = {
        ".gitmodules": '[submodule "glm"]\n\tpath = third_party/glm\n[submodule "data"]\n\tpath = samples\n',
        "setup.py": SETUP.format('os.path.join(here, "third_party", "glm")')
        + "setup(ext_modules=[extension])\n",
        "op.cpp": "#include <torch/extension.h>\n",
    }
    write(tmp_path, files | ({"third_party/glm/glm.hpp": ""} if is_checked_out else {}))
    assert left(tmp_path) == ([] if is_checked_out else [("empty-submodule", "warning")])


@pytest.mark.parametrize(
    ("header", "expected"),
    [("THC/THC.h", ("old-pybind11", "error")), ("ATen/ATen.h", ("empty-submodule", "warning"))],
)
def test_an_empty_pybind11_is_judged_by_the_age_of_the_project(header, expected, tmp_path):
    files = {
        ".gitmodules": f'[submodule "pybind11"]\n\tpath = {COPY}\n\turl = ../pybind11\n',
        "CMakeLists.txt": LISTS.format(ADDED),
        "op.cpp": f"#include <torch/extension.h>\n#include <{header}>\n",
    }
    assert left(write(tmp_path, files)) == [expected]
