"""What happens before anything is run: finding scripts, and choosing the project."""

import pytest
from trees import link

from thc2aten.core.errors import Thc2atenError
from thc2aten.project import Project
from thc2aten.project.files.discovery import Finder
from thc2aten.verify import verify
from thc2aten.verify.finding.project_root import project_root
from thc2aten.verify.finding.scripts import find_scripts

SETUP = "import setuptools\nfrom torch.utils import cpp_extension\nsetuptools.setup(ext_modules=[])\n"


def test_only_scripts_that_build_for_torch_are_taken(project):
    root = project(
        {
            "setup.py": SETUP,
            "cython/setup.py": "from distutils.core import setup\nsetup(ext_modules=[])",
            "helped/setup.py": "from setuptools import setup\nfrom ops import all\nsetup(ext_modules=all())",
            "helped/ops.py": "from torch.utils.cpp_extension import CppExtension",
            "jit.py": "import torch\n\ntorch.utils.cpp_extension.load(\n  'a', ['a.cpp'])",
            "env.py": "from json import load\nfrom torch.utils.cpp_extension import CUDA_HOME\nload(0)",
            "python2/build.py": "from torch.utils.ffi import create_extension\nprint 'x'\n"
            "ffi = create_extension(\n  name='_ext.nms')",
        }
    )
    found = find_scripts(Project(Finder(root)), root.rglob("*"))
    scripts = {str(script.path.relative_to(root)): script for script in found}
    assert set(scripts) == {"setup.py", "helped/setup.py", "jit.py", "python2/build.py"}
    assert scripts["jit.py"].load_calls == ((3, 4),)
    assert scripts["python2/build.py"].ffi_call == ("_ext.nms", 3)


def test_a_linked_script_is_run_beside_the_link(project):
    root = link(project({"common/template.py": SETUP}), {"op/setup.py": "../common/template.py"})
    [script] = find_scripts(Project(Finder(root)), [root / "op/setup.py"])
    assert (script.path, script.folder) == (root / "op/setup.py", root / "op")


def test_a_loader_is_run_where_its_sources_start(project):
    loader = "from torch.utils.cpp_extension import load\nload('a', ['ops/a.cpp'])"
    root = project({"ops/jit.py": loader, "ops/a.cpp": ""})
    [script] = find_scripts(Project(Finder(root)), root.rglob("*"))
    assert script.folder == root


def test_the_project_is_the_repository_or_what_the_nearest_script_reaches(project):
    root = project(
        {
            "plain/setup.py": SETUP,
            "plain/src/cuda/a.cu": "",
            "wide/binding/setup.py": SETUP + "include = '../include'",
            "wide/include/a.h": "",
        }
    )
    assert project_root(root / "plain/src/cuda/a.cu") == root / "plain"
    assert project_root(root / "wide/binding") == root / "wide"
    (root / ".git").mkdir()
    assert project_root(root / "plain/src") == root


def test_a_script_in_a_folder_that_anyone_can_write_to_is_not_looked_up(project):
    root = project({"setup.py": SETUP, "mine/a.cpp": ""})
    root.chmod(0o777)
    assert project_root(root / "mine") == root / "mine"


def test_nothing_to_verify_is_an_error(project, torch_python):
    root = project({"a.cpp": ""})
    with pytest.raises(Thc2atenError, match="no setup script or load"):
        verify([root], python=torch_python)
    with pytest.raises(Thc2atenError, match="no extension named nms"):
        verify([root], python=torch_python, extensions=["nms"])
    with pytest.raises(Thc2atenError, match="absent: no such file"):
        verify([root / "absent"], python=torch_python)
