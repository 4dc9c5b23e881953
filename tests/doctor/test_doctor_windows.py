"""On Windows, the clean rebuild is for cmd.exe, and the project may lie on another drive."""

import os

from trees import inside, write

from thc2aten.doctor import leftovers
from thc2aten.output import text

SETUP = """from setuptools import setup
from torch.utils.cpp_extension import CppExtension

setup(ext_modules=[CppExtension("op", ["op.cpp"])])
"""


def test_a_project_on_another_drive(tmp_path, monkeypatch):
    project = write(tmp_path / "op", {"setup.py": SETUP, "build/temp.win-amd64/op.obj": ""})
    relpath = os.path.relpath

    def within_the_drive(path, start="."):
        if start != project:
            raise ValueError("path is on mount 'Z:', start on mount 'C:'")
        return relpath(path, start)

    with inside(tmp_path), monkeypatch.context() as patch:
        for module in (leftovers, text):
            patch.setattr(module, "is_windows", lambda: True)
        patch.setattr(os.path, "relpath", within_the_drive)
        named, rebuild = leftovers.rebuild_note([project / "op.cpp"], project).splitlines()
    assert f"{project}/build/temp.win-amd64" in named
    assert rebuild.startswith("Rebuild from clean: cd /d ")
    assert " && rmdir /s /q build/temp.win-amd64 && " in rebuild
