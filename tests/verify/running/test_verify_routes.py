"""Projects that build through CMake or Make."""

import select
import socket

import pytest
from extensions import module, quick_setup_py, snapshot

from thc2aten.verify import verify

pytestmark = pytest.mark.build

USES_TORCH = (
    "#include <c10/core/DeviceType.h>\nint answer() { return 41 + c10::isValidDeviceType(c10::kCPU); }"
)
CMAKE = """
cmake_minimum_required(VERSION 3.18)
project(whole CXX)
set(CMAKE_CXX_STANDARD 20)
{more}
add_library(whole MODULE whole.cpp)
set_target_properties(whole PROPERTIES PREFIX "")
target_include_directories(whole PRIVATE ${{TORCH_ROOT}}/include ${{PYTHON_INCLUDE}})
target_link_libraries(whole ${{TORCH_ROOT}}/lib/libc10.so)
"""


def test_a_cmake_project_is_built_by_its_own_route(project, torch_python):
    root = project(
        {
            "CMakeLists.txt": CMAKE.format(more=""),
            "whole.cpp": module("whole", USES_TORCH),
            "wrapper.py": "import torch\nfrom build import whole\ndef answer(): return whole.answer()",
            "build/CMakeCache.txt": "CMAKE_CACHEFILE_DIR:INTERNAL=/another/machine",
            "build/CMakeFiles/old": "",
        }
    )
    before = snapshot(root)
    [verdict] = verify([root], python=torch_python, run="python -c 'import wrapper; exit(wrapper.answer())'")
    assert (verdict.name, verdict.status, verdict.run.exit_status) == ("whole", "ok", 42)
    assert verdict.wrappers == (root / "wrapper.py",)
    assert snapshot(root) == before


def test_the_library_that_a_script_links_is_made_first_and_nothing_is_installed(project, torch_python):
    rule = "lib{0}.a: core.cpp\n\tc++ -fPIC -c core.cpp -o core.o\n\tar rc lib{0}.a core.o\n"
    files = {}
    for name, core in {"sound": 1, "moved": 1, "broken": "oops"}.items():
        files[f"{name}/setup.py"] = quick_setup_py(name, options=f"extra_objects=['lib{name}.a'], ")
        files[f"{name}/{name}.cpp"] = module(name, "int core();\nint answer() { return core(); }")
        files[f"{name}/core.cpp"] = f"int core() {{ return {core}; }}"
        files[f"{name}/lib{name}.a"] = "from an old machine"
    files["sound/Makefile"] = (
        f"all: libsound.a\n\tpython setup.py install --prefix /dev/null\n{rule.format('sound')}"
    )
    moves = "all: libmoved.a\n\tpython setup.py build\n\tmv build/lib.*/*.so .\n\trm -r build libmoved.a\n"
    files["moved/Makefile"] = moves + rule.format("moved")
    files["broken/Makefile"] = rule.format("broken")
    root = project(files)
    broken, moved, sound = verify([root], python=torch_python)
    assert (sound.name, sound.status) == ("sound", "ok")
    assert (moved.name, moved.status, moved.script) == ("moved", "ok", root / "moved/setup.py")
    assert (broken.name, broken.status) == ("Makefile", "build-failed")
    assert (broken.problems[0].path, broken.problems[0].line) == (root / "broken/core.cpp", 1)


def test_says_so_when_a_download_is_needed(project, torch_python):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/eigen.zip"
        download = f"file(DOWNLOAD {url} eigen.zip TIMEOUT 5 LOG log)\nmessage(FATAL_ERROR ${{log}})"
        root = project(
            {
                "cmake/CMakeLists.txt": CMAKE.format(more=download),
                "cmake/whole.cpp": module("whole", USES_TORCH),
                "make/Makefile": f"all:\n\twget -T 5 -t 1 {url}\n\tc++ -shared whole.cpp -o whole.so\n",
                "make/whole.cpp": module("whole", USES_TORCH),
            }
        )
        verdicts = verify([root], python=torch_python)
        assert not select.select([server], [], [], 0)[0]
    assert [verdict.status for verdict in verdicts] == ["build-failed", "not-reached"]
    for [problem] in (verdict.problems for verdict in verdicts):
        assert (problem.fault, "downloads are off" in problem.message) == ("environment", True)
