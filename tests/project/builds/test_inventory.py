"""Which extensions a project has, and that every command sees the same ones."""

import gates
import pytest
from trees import FFI, inside, migrate, write

from thc2aten.doctor.leftovers import build_script
from thc2aten.migration.run import Request, build_lines, run
from thc2aten.project import Project
from thc2aten.project.builds import builders, inventory
from thc2aten.project.files.discovery import Finder
from thc2aten.project.routes.planning import routes
from thc2aten.verify.finding.scripts import find_scripts

HELPERS = "from torch.utils.cpp_extension import CppExtension, CUDAExtension\n"
BINDING = "#include <torch/extension.h>\nPYBIND11_MODULE({}, m) {{}}\n"
OP = {"op.cpp": BINDING.format("TORCH_EXTENSION_NAME")}
CMAKE = "find_package(Torch REQUIRED)\nadd_library(op MODULE op.cpp)\n"


def setup(modules, head=HELPERS):
    return f"from setuptools import setup\n{head}\nsetup(ext_modules={modules})\n"


def project_of(folder, files):
    return Project(Finder(write(folder, files)))


def described(project):
    def name(path):
        return path.relative_to(project.root).as_posix()

    return [
        (each.kind, each.names, each.script and name(each.script.path), [*map(name, each.sources)])
        for each in inventory.extensions(project)
    ]


AHEAD_OF_TIME = {
    "plain": {"setup.py": setup("[CppExtension('op', ['op.cpp'])]")},
    "keywords": {"setup.py": setup("[CppExtension(sources=['op.cpp'], name='op')]")},
    "alias": {
        "setup.py": setup("[E('op', ['op.cpp'])]", "from torch.utils.cpp_extension import CppExtension as E")
    },
    "star": {
        "setup.py": setup("[CppExtension('op', ['op.cpp'])]", "from torch.utils.cpp_extension import *")
    },
    "choice": {
        "setup.py": setup("[E('op', ['op.cpp'])]", HELPERS + "E = CUDAExtension if gpu else CppExtension")
    },
    "parameter": {
        "setup.py": setup(
            "[make(CppExtension)]", HELPERS + "def make(kind):\n    return kind('op', ['op.cpp'])"
        )
    },
    "loop": {"setup.py": setup("[kind('op', ['op.cpp']) for kind in [CppExtension]]")},
    "python 2": {"setup.py": setup("[CppExtension('op', ['op.cpp'])]", HELPERS + "print 'building'")},
    "re-exported builder": {
        "setup.py": setup("[CppExtension('op', ['op.cpp'])]", "from parts import CppExtension"),
        "parts.py": HELPERS,
    },
    "from a module": {
        "setup.py": setup("ALL", "from parts import ALL"),
        "parts.py": HELPERS + "ALL = [CppExtension('op', ['op.cpp'])]",
    },
    "through a package": {
        "setup.py": setup("making.ALL", "import making"),
        "making/__init__.py": "from .parts import *",
        "making/parts.py": HELPERS + "ALL = [CppExtension('op', ['op.cpp'])]",
    },
    "from another script": {
        "setup.py": setup("ALL", "from build import ALL"),
        "build.py": HELPERS + "ALL = [CppExtension('op', ['op.cpp'])]",
    },
    "plain class with torch's headers": {
        "setup.py": setup(
            "[Extension('op', ['op.cpp'], include_dirs=cpp_extension.include_paths())]",
            "from setuptools import Extension\nfrom torch.utils import cpp_extension",
        )
    },
}


@pytest.mark.parametrize("case", AHEAD_OF_TIME)
def test_migrate_verify_and_doctor_see_the_same_extension(case, tmp_path):
    (tmp_path / ".git").mkdir()
    folder = write(tmp_path / "ext", OP | AHEAD_OF_TIME[case])
    project, script = Project(Finder(tmp_path)), folder / "setup.py"
    assert described(project) == [("setuptools", ["op"], "ext/setup.py", ["ext/op.cpp"])]
    [extension] = inventory.extensions(project)
    assert (extension.folder, routes(project, tmp_path)[0].scripts) == (folder, [script])
    with inside(tmp_path):
        [line] = build_lines(run(Request(["."])), tmp_path)
    assert line.startswith("(cd ext && ") and line.endswith("python setup.py develop)")
    assert [each.path for each in find_scripts(project, folder.rglob("*"))] == [script]
    assert build_script(folder / "build/lib.linux").path == script


NONE = {
    "cython": setup("[Extension('op', ['op.pyx'])]", "from setuptools import Extension"),
    "comment": setup("[]", "# from torch.utils.cpp_extension import CUDAExtension"),
    "pure python": "from setuptools import setup\nfrom torch.utils.cpp_extension import CUDA_HOME\nsetup()",
    "another load": "from json import load\nfrom torch.utils import cpp_extension\nload('a', ['a.cpp'])",
    "another create_extension": "from mine import create_extension\ncreate_extension('a', [], ['a.c'])",
}


@pytest.mark.parametrize("case", NONE)
def test_no_command_sees_a_look_alike(case, tmp_path):
    project = project_of(tmp_path, {"setup.py": NONE[case]})
    assert (inventory.extensions(project), inventory.scripts(project), routes(project, tmp_path)) == (
        [],
        [],
        [],
    )
    assert find_scripts(project, [tmp_path / "setup.py"]) == []
    assert build_script(tmp_path, tmp_path) is None


@pytest.mark.parametrize("files", [*AHEAD_OF_TIME.values(), *({"setup.py": text} for text in NONE.values())])
def test_no_gate_decides(files, tmp_path):
    expected = described(project_of(tmp_path, OP | files))
    with gates.opened():
        assert described(Project(Finder(tmp_path))) == expected


def test_every_word_of_the_table_has_the_shared_part():
    assert all(builders.SHARED_PART in word for word in builders.WORDS)


def test_loaders_are_their_own_script_and_have_no_route(tmp_path):
    loader = (
        "from torch.utils import cpp_extension as c\nc.load('a', ['op.cpp'])\nc.load_inline('b', 'int x;')"
    )
    project = project_of(tmp_path, OP | {"jit.py": loader})
    assert described(project) == [("load", ["a"], "jit.py", ["op.cpp"]), ("load_inline", ["b"], "jit.py", [])]
    assert routes(project, tmp_path) == []
    assert inventory.importable(project) == {}


def test_an_ffi_extension_before_and_after_its_port(tmp_path):
    project = project_of(tmp_path, FFI)
    assert described(project) == [("ffi", ["_ext.m"], "build.py", ["src/m.c"])]
    assert routes(project, tmp_path) == []
    migrate(tmp_path)
    [extension] = inventory.extensions(Project(Finder(tmp_path)))
    [route] = routes(extension.declarer.project, tmp_path)
    assert (extension.kind, route.steps[-1].command) == ("setuptools", "python build.py")


def test_an_extension_that_only_native_code_binds(tmp_path):
    project = project_of(tmp_path, {"op.cpp": BINDING.format("op"), "CMakeLists.txt": CMAKE})
    assert described(project) == [("native", ["op"], None, ["op.cpp"])]
    assert routes(project, tmp_path)[0].steps[-1].command.startswith("cmake -S . -B build")
    assert list(inventory.importable(project)) == ["op"]


def test_a_binding_that_a_script_declares_is_not_counted_twice(tmp_path):
    project = project_of(tmp_path, {"op.cpp": BINDING.format("op"), **AHEAD_OF_TIME["plain"]})
    assert described(project) == [("setuptools", ["op"], "setup.py", ["op.cpp"])]


def test_a_setup_script_that_leaves_the_build_to_cmake(tmp_path):
    script = setup("[Extension('op', [])]", "import os\nos.system('cmake .')")
    project = project_of(
        tmp_path, {"op.cpp": BINDING.format("op"), "CMakeLists.txt": CMAKE, "setup.py": script}
    )
    [route] = routes(project, tmp_path)
    assert route.scripts == [tmp_path / "setup.py"] == [s.path for s in inventory.scripts(project)]


def test_one_call_may_have_several_names(tmp_path):
    project = project_of(tmp_path, {"setup.py": setup("[CppExtension('pkg.' + n, []) for n in ['a', 'b']]")})
    assert described(project) == [("setuptools", ["pkg.a", "pkg.b"], "setup.py", [])]
    assert list(inventory.importable(project)) == ["a", "b"]


def test_scripts_that_import_each_other_have_one_route(tmp_path):
    one, other = (setup("[CppExtension('op', ['op.cpp'])]", f"{HELPERS}import {n}") for n in ("two", "one"))
    assert len(routes(project_of(tmp_path, OP | {"one.py": one, "two.py": other}), tmp_path)) == 1


@pytest.mark.parametrize(
    ("modules", "count"), [("[make('top')]", 2), ("[CppExtension('top', FILES)]", 2), ("ALL", 1), ("[op]", 1)]
)
def test_an_imported_script_keeps_its_route_unless_its_extensions_are_taken(modules, count, tmp_path):
    inner = (
        f"{HELPERS}from setuptools import setup\nFILES = ['op.cpp']\n"
        "def make(name):\n    return CppExtension(name, FILES)\nop = make('op')\nALL = [op]\n"
        "if __name__ == '__main__':\n    setup(ext_modules=ALL)\n"
    )
    outer = setup(modules, f"{HELPERS}from inner import ALL, FILES, make, op")
    assert len(routes(project_of(tmp_path, OP | {"setup.py": outer, "inner.py": inner}), tmp_path)) == count


@pytest.mark.parametrize("builder", ["CUDAExtension", "CppExtension"])
def test_a_builder_that_is_handed_to_a_helper_tells_of_cuda(builder, tmp_path):
    files = {
        "setup.py": setup(f"[make({builder})]", f"{HELPERS}from helper import make"),
        "helper.py": "def make(kind):\n    return kind('op', ['op.cpp'])\n",
    }
    [script] = inventory.scripts(project_of(tmp_path, OP | files))
    assert script.names_cuda == (builder == "CUDAExtension")


def test_a_question_about_one_file_lists_and_reads_no_other(tmp_path):
    files = OP | AHEAD_OF_TIME["plain"] | {"clean.py": "import os\n", "other/setup.py": setup("[]")}
    project = project_of(tmp_path, files)
    clean, script = project.sources([tmp_path / "clean.py", tmp_path / "setup.py"])
    assert (inventory.script_at(clean), inventory.declared_in(clean)) == (None, [])
    assert clean.content._module.value is None
    assert inventory.script_at(script).kind == "setuptools"
    assert [each.names for each in inventory.declared_in(script)] == [["op"]]
    assert "whole" not in vars(project.finder)


def test_a_long_list_of_sources_is_traced(tmp_path):
    lines = "files = ['op.cpp']\n" + "files = files + ['absent.cpp']\n" * 600
    project = project_of(tmp_path, OP | {"setup.py": setup("[CppExtension('op', files)]", HELPERS + lines)})
    assert described(project) == [("setuptools", ["op"], "setup.py", ["op.cpp"])]


LOADER = "from torch.utils.cpp_extension import load\n"
LOADS = "op = {}('op', ['op.cpp'])\n"
HANDED_ON = {
    "load": {"compat.py": LOADER, "op.py": "from compat import load\n" + LOADS.format("load")},
    "member": {"compat.py": LOADER, "op.py": "import compat\n" + LOADS.format("compat.load")},
    "renamed": {"compat.py": LOADER, "op.py": "from compat import load as jit\n" + LOADS.format("jit")},
    "stars": {
        "compat.py": LOADER,
        "middle.py": "from compat import *\n",
        "op.py": "from middle import *\n" + LOADS.format("load"),
    },
    "alias on the way": {
        "compat.py": LOADER,
        "middle.py": "import compat\njit = compat.load\n",
        "op.py": "from middle import jit\n" + LOADS.format("jit"),
    },
    "own package": {"__init__.py": LOADER, "op.py": "from . import load\n" + LOADS.format("load")},
    "class": {
        "compat.py": HELPERS + "Ext = CUDAExtension\n",
        "setup.py": setup("[Ext('op', ['op.cpp'])]", "from compat import Ext"),
    },
}


@pytest.mark.parametrize("case", HANDED_ON)
def test_a_builder_that_another_module_hands_on_is_found(tmp_path, case):
    files = OP | HANDED_ON[case] | {"other.py": "import compat, json\njson.load(open('a'))\n"}
    found = described(project_of(tmp_path, files))
    assert [(names, sources) for _, names, script, sources in found if script] == [(["op"], ["op.cpp"])]
    with gates.opened():
        assert described(project_of(tmp_path, files)) == found
