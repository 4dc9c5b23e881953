"""A folder named `build` is read if it holds the project's own files, and what a build wrote never is."""

import pytest
from trees import CURRENT, LEGACY, git, migrate, plan, read, repository, write

SETUP = """from setuptools import setup
from torch.utils.cpp_extension import CppExtension

setup(name="op", ext_modules=[CppExtension("op", ["op.cpp"])])
"""
OUTPUT = dict.fromkeys(
    ["build/lib/pkg/a.cu", "build/lib.linux-x86_64-2.7/setup.py", "build/temp.linux-x86_64-2.7/a.cpp"], LEGACY
)


def migrated(folder):
    return [name for name, content in read(folder).items() if content == CURRENT.encode()]


@pytest.mark.parametrize("named", [".", "build/op/op.cpp"])
def test_a_script_shows_sources_without_git(named, tmp_path):
    write(tmp_path, {"build/op/setup.py": SETUP, "build/op/op.cpp": LEGACY, **OUTPUT})
    migrate(tmp_path, named)
    assert migrated(tmp_path) == ["build/op/op.cpp"]


@pytest.mark.parametrize("folder", ["build", "dist"])
def test_tracked_sources_are_read(folder, tmp_path):
    repository(tmp_path, {f"{folder}/src/op.cpp": LEGACY, ".gitignore": f"{folder}/\n", **OUTPUT})
    git(tmp_path, "add", "-f", f"{folder}/src")
    migrate(tmp_path)
    assert migrated(tmp_path) == [f"{folder}/src/op.cpp"]


@pytest.mark.parametrize(
    "output", [OUTPUT, {"build/CMakeCache.txt": "", "build/Makefile": "", "build/a.cu": LEGACY}]
)
def test_committed_output_is_passed_over(output, tmp_path):
    git(repository(tmp_path, output), "add", ".")
    result = plan(tmp_path)
    assert not result.changes
    assert [(skip.path.name, skip.reason) for skip in result.skipped] == [("build", "is a build folder")]


@pytest.mark.parametrize(
    "output",
    [
        {"dist/op-1.0/PKG-INFO": "", "dist/op-1.0/setup.py": SETUP, "dist/op-1.0/op.cpp": LEGACY},
        {"build/build.ninja": "", "build/main.cpp": LEGACY},
        {"build/op/build.ninja": "", "build/op/main.cpp": LEGACY},
        {"build/cmake_install.cmake": "", "build/include/op.h": LEGACY},
        {"CMakeCache.txt": "", "CMakeLists.txt": "", "_deps/other-src/a.cu": LEGACY},
    ],
)
def test_committed_output_is_known_by_what_its_tool_left(output, tmp_path):
    git(repository(tmp_path, output), "add", ".")
    assert not plan(tmp_path).changes


def test_a_script_outweighs_what_a_build_left_beside_it(tmp_path):
    migrate(
        write(tmp_path, {"build/op/setup.py": SETUP, "build/op/op.cpp": LEGACY, "build/op/build.ninja": ""})
    )
    assert migrated(tmp_path) == ["build/op/op.cpp"]


def test_a_project_may_be_checked_out_as_build(tmp_path):
    migrate(write(tmp_path / "build", {"lib/op.cpp": LEGACY}))
    assert migrated(tmp_path) == ["build/lib/op.cpp"]


def test_sources_among_which_cmake_has_built_are_read(tmp_path):
    files = {
        "op/CMakeCache.txt": "",
        "op/CMakeLists.txt": "",
        "op/a.cu": LEGACY,
        "op/CMakeFiles/b.cu": LEGACY,
    }
    migrate(write(tmp_path, files))
    assert migrated(tmp_path) == ["op/a.cu"]
