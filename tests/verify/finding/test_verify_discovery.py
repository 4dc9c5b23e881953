"""What happens before anything is run: finding scripts, choosing the project, copying it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from trees import link, read, write

from thc2aten.core.errors import Thc2atenError
from thc2aten.verify import Problem, Verdict, render_text, verify
from thc2aten.verify.finding.project_root import project_root
from thc2aten.verify.finding.scripts import find_scripts
from thc2aten.verify.workplace.scratch import Scratch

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
    scripts = {str(script.path.relative_to(root)): script for script in find_scripts(list(root.rglob("*")))}
    assert set(scripts) == {"setup.py", "helped/setup.py", "jit.py", "python2/build.py"}
    assert scripts["jit.py"].load_calls == ((3, 4),)
    assert scripts["python2/build.py"].ffi_call == ("_ext.nms", 3)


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


def test_the_overlay_changes_the_copy_only(project, tmp_path):
    root = project({"a.cu": "old", "gone.c": "", "photo.jpg": "", "env/pyvenv.cfg": ""})
    (tmp_path / "outside.h").write_text("outside")
    (root / "link.cu").symlink_to(root / "a.cu")
    (root / "outside.h").symlink_to(tmp_path / "outside.h")
    (root / "data").symlink_to(tmp_path)
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "pipe")
    scratch = Scratch(root, Path(sys.executable))
    patch = {"link.cu": b"new", "gone.c": None, "new/b.h": b"", "outside.h": b"patched"}
    files = scratch.fill({root / name: content for name, content in patch.items()})
    assert [path.name for path in files] == ["a.cu", "link.cu", "loop", "b.h", "outside.h"]
    assert (scratch.tree / "a.cu").read_text() == "new"
    assert ((root / "a.cu").read_text(), (tmp_path / "outside.h").read_text()) == ("old", "outside")
    with pytest.raises(Thc2atenError, match="lies outside"):
        scratch.fill({tmp_path / "outside.h": b"patched"})


def test_nothing_written_in_the_copy_leaves_it_through_a_link(project, tmp_path):
    root = project({"a.cu": "old"})
    store = write(tmp_path / "store", {"best.pth": "trained", "include/k.h": "k", "logs/1.txt": "1"})
    other = write(tmp_path / "other", {"last.pth": "trained"})
    link(store, {"more": other, "again": store, "back": root, "above": tmp_path})
    link(root, {"checkpoints": store, "latest.pth": store / "best.pth", "next.pth": store / "absent.pth"})
    before = read(store), read(other), read(root)
    scratch = Scratch(root, Path(sys.executable))
    scratch.fill({})
    assert (scratch.tree / "checkpoints/include/k.h").read_text() == "k"
    assert scratch.add_data() == 0
    assert (scratch.tree / "checkpoints/again/more/last.pth").read_text() == "trained"
    inside = ["best.pth", "new.pth", "logs/1.txt", "more/last.pth", "back/a.cu", "above/store/best.pth"]
    for name in ["latest.pth", "next.pth", *(f"checkpoints/{name}" for name in inside)]:
        (scratch.tree / name).write_text("smoke test")
    assert (read(store), read(other), read(root)) == before
    assert not scratch.linked_out[root / "checkpoints"].is_used_up


def test_only_the_start_of_a_linked_data_set_is_read(project, tmp_path, monkeypatch):
    monkeypatch.setattr("thc2aten.verify.workplace.scratch._MOST_LINKED_FILES", 2)
    root = link(project({"a.cu": ""}), {"data": write(tmp_path / "set", {f"{n}.jpg": "" for n in range(5)})})
    scratch = Scratch(root, Path(sys.executable))
    scratch.fill({})
    scratch.add_data()
    assert list(read(scratch.tree / "data")) == ["0.jpg", "1.jpg"]
    assert scratch.linked_out[root / "data"].is_used_up


def test_what_git_ignores_is_copied_only_if_it_is_code(project):
    ignored = [
        "data/labels.json",
        "run.log",
        "vendor/Eigen/Core",
        "vendor/a.h",
        "out/libx.so.1",
        "version.py",
    ]
    root = project({".gitignore": "data\n*.log\nvendor\nout\nversion.py", **dict.fromkeys(ignored, "")})
    subprocess.run(["git", "init", "-q", root], check=True)
    scratch = Scratch(root, Path(sys.executable))
    copied = {str(path.relative_to(scratch.tree)) for path in scratch.fill({})}
    assert copied == {".gitignore", *ignored[2:]}
    assert (scratch.add_data(), (scratch.tree / "data/labels.json").exists()) == (0, True)


def test_nothing_to_verify_is_an_error(project, torch_python):
    root = project({"a.cpp": ""})
    with pytest.raises(Thc2atenError, match="no setup script or load"):
        verify([root], python=torch_python)
    with pytest.raises(Thc2atenError, match="no extension named nms"):
        verify([root], python=torch_python, extensions=["nms"])
    with pytest.raises(Thc2atenError, match="absent: no such file"):
        verify([root / "absent"], python=torch_python)


def test_text_from_the_project_stays_text():
    problem = Problem("\x1b[2J[bold]x\n::error::y", Path("/p/::warning::a.cu"), 3)
    text = render_text([Verdict("op", Path("/p/setup.py"), "build-failed", problems=(problem,))])
    assert "\x1b" not in text
    assert "[bold]x\\n::error::y" in text
