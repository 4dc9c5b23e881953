"""Parsed files are freed as a run goes on, and that changes no answer."""

import gc
import weakref
from pathlib import Path

import pytest
from trees import FIXTURES, copy, plan

from thc2aten.project import Text
from thc2aten.project.files import memory


@pytest.fixture
def short_rounds(monkeypatch):
    monkeypatch.setattr(memory, "ROUND_BYTES", 0)
    parse_others()
    gc.disable()  # as the command does
    yield
    gc.enable()


def parse_others():
    for _ in range(4):
        assert Text(Path("other.py"), "y = 2\n", "python").module


def test_an_unused_parse_is_freed(short_rounds):
    native, python = Text(Path("a.cu"), "int f() { g(); }\n", "c++"), Text(Path("a.py"), "x = 1\n", "python")
    parses = [weakref.ref(python.module), weakref.ref(python.words), weakref.ref(native.code)]
    assert native.code.at(10).parent
    parse_others()
    assert [parse() for parse in parses] == [None] * 3
    assert python._module.tree is None


def test_a_node_that_is_held_stays_equal_to_itself(short_rounds):
    native, python = Text(Path("a.cu"), "int f() { g(); }\n", "c++"), Text(Path("a.py"), "x = 1\n", "python")
    call, name = native.code.at(10), next(python.module.identifiers("x"))
    parse_others()
    assert native.code.at(10) is call
    assert next(python.module.identifiers("x")) == name


@pytest.mark.parametrize("rule", ["legacy-function", "python-buffer", "thc-state-parameter", "build-std"])
def test_freeing_changes_no_result(rule, tmp_path, monkeypatch):
    tree = copy(FIXTURES / rule / "before", tmp_path / "tree")
    kept = plan(tree, unsafe_fixes=True)
    monkeypatch.setattr(memory, "ROUND_BYTES", 0)
    freed = plan(tree, unsafe_fixes=True)
    assert (freed.findings, freed.patch) == (kept.findings, kept.patch)
    assert kept.patch
