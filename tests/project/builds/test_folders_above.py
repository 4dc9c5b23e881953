"""Looking upward for a build script must not search the folders that it passes, which may hold anything."""

import pytest
from trees import write

from thc2aten.doctor.leftovers import build_script
from thc2aten.project.files.discovery import Finder
from thc2aten.verify.finding.project_root import project_root

STRAY = "import mylibrary\nfrom other import *\nextension = '.txt'\nmylibrary.setup()\n"


@pytest.fixture
def inner(tmp_path, monkeypatch):
    monkeypatch.setattr(Finder, "listing", lambda _, path: pytest.fail(f"{path} was searched"))
    write(tmp_path, {"notes.py": STRAY, "a/setup.py": STRAY, "a/b/op.cu": ""})
    return tmp_path / "a/b"


def test_doctor(inner, tmp_path):
    assert build_script(inner, tmp_path) is None


def test_verify(inner):
    assert project_root(inner) == inner
