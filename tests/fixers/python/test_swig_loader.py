"""The loader that takes the place of SWIG's, wherever the wrapper and its binary lie."""

import subprocess
import sys

import pytest
from trees import FIXTURES, plan, write

BEFORE, AFTER = ((FIXTURES / "swig-loader" / side / "area.py").read_text() for side in ("before", "after"))


@pytest.mark.parametrize(("wrapper", "binary"), [("geo/", "geo/"), ("", ""), ("geo/", "")])
def test_the_binary_is_found(wrapper, binary, tmp_path):
    write(tmp_path, {"geo/__init__.py": "", f"{wrapper}area.py": AFTER, f"{binary}_area.py": "SIZE = 4\n"})
    code = f"import {wrapper.replace('/', '.')}area as area; print(area._area.SIZE)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "4\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[dirname(__file__)]", "[dirname(__file__), extra]"),
        ("return _mod", "return _mod.api"),
        ("fp = None", "go()"),
    ],
)
def test_a_loader_that_does_more_is_left(old, new, tmp_path):
    assert plan(write(tmp_path, {"area.py": BEFORE.replace(old, new)}), select=["swig-loader"]).patch == b""
