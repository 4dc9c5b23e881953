"""The statements and nested tokens of a Cython file."""

import pytest

from thc2aten.syntax import cython
from thc2aten.syntax.layout import BOM


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", BOM])
def test_offsets_are_those_of_the_file(start, end):
    text = start + "# caf\xe9\ncdef int a = \\\n  f(1,  # b\n    '\xe9'); c = f'{a}'".replace("\n", end)
    code = cython.read(text)
    spelled = [[text[token.start : token.end] for token in each.tokens] for each in code.statements]
    assert spelled == [["cdef", "int", "a", "=", "f", f"(1,  # b{end}    '\xe9')"], ["c", "=", "f'{a}'"]]
    assert (len(code.header), code.fault) == (1, None)


def test_a_cast_is_told_from_a_comparison():
    [statement] = cython.read("x = <double*> a < b > <Thing?>c\n").statements
    assert [token.kind for token in statement.tokens[2:]] == [
        *("cast", "name", "operator", "name", "operator", "cast", "name")
    ]


def test_imports_are_listed_with_their_names():
    code = cython.read("cimport numpy as np, a.b\nfrom .c cimport (d, e as f)\nfrom g import h\n")
    assert [each[1:] for each in code.imports()] == [
        ("cimport", "numpy", "np"),
        ("cimport", "a.b", "a"),
        ("cimport", ".c.d", "d"),
        ("cimport", ".c.e", "f"),
        ("import", "g.h", "h"),
    ]


@pytest.mark.parametrize("text", ["x = f(\n", 'x = """\n', "x = <int y\n", "(" * 5000 + ")" * 5000])
def test_what_cannot_be_read_has_a_fault(text):
    assert cython.read(text).fault is not None
