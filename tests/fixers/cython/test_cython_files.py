"""Cython files: which quotients were floored, how much a fault weighs, and what the results compute."""

import subprocess
import sys

import pytest
from trees import FIXTURES, copy, migrate, plan, read, write

OLD = "import numpy as np\nDTYPE = np.float\nctypedef long index_t\n"
HEAD = "def f(int n, index_t k, double x, int[:, :] cells, np.ndarray[np.float64_t, ndim=1] row, other):\n"
LEVEL = "# cython: language_level=2\n"
SETUP = (
    "from torch.utils.cpp_extension import CppExtension\nfrom setuptools import setup\n"
    "setup(ext_modules=[CppExtension('op', ['op.cpp'])])\n"
)


def migrated(folder, text, others=None):
    migrate(write(folder, {"a.pyx": text, **(others or {})}))
    return read(folder)["a.pyx"].decode()


@pytest.mark.parametrize(
    "code",
    [
        "n / 2",
        "x + (n + 1) / k",
        "cells[n, 0] / -n",
        "row.shape[0] / 2",
        "<int> x / len(row)",
        "n /= k + 1",
        "other.n / 2",
        "int(n / k * k)",
        "x = f(n) / 2; cdef int f(int)",
    ],
)
def test_a_quotient_of_c_integers_is_floored(code, tmp_path):
    assert migrated(tmp_path, f"{OLD}{HEAD}    {code}\n").endswith(f" {code}\n")
    assert read(tmp_path)["a.pyx"].decode().startswith(LEVEL)


@pytest.mark.parametrize(
    "code",
    [
        "x * n / 2",
        "n / 2.",
        "other / n",
        "other.shape[0] / 2",
        "int(n / 2)",
        "row[n] / 2",
        "<double> n / k",
        "print(n / 2, end='')",
        "n /= x",
    ],
)
def test_any_other_quotient_stays(code, tmp_path):
    assert LEVEL not in migrated(tmp_path, f"{OLD}{HEAD}    {code}\n")


def test_a_quotient_in_code_of_unknown_age_is_a_warning(tmp_path):
    [found] = plan(write(tmp_path, {"a.pyx": f"{HEAD}    n / 2\n"})).findings
    assert (found.rule, found.severity, found.fix, found.fixed) == (
        "cython-python2",
        "warning",
        "unsafe",
        False,
    )


@pytest.mark.parametrize(
    "others",
    [
        {"setup.py": "cythonize('a.pyx', language_level=3)\n"},
        {"Makefile": "all:\n\tcython -3 a.pyx\n"},
        {"README.md": "Run `cythonize -3 -i a.pyx`.\n"},
        {"tools/train.py": "import pyximport\npyximport.install(language_level=3)\n"},
    ],
)
def test_a_level_that_the_build_sets_is_respected(others, tmp_path):
    assert LEVEL not in migrated(tmp_path, f"{OLD}{HEAD}    n / 2\n", others)


def test_a_level_that_only_another_script_sets_leaves_a_warning(tmp_path):
    files = {"setup.py": "cythonize('a.pyx')\n", "more.py": "cythonize('b.pyx', language_level=3)\n"}
    tree = write(tmp_path, {"a.pyx": f"{OLD}{HEAD}    n / 2\n", **files})
    assert [each.severity for each in plan(tree, select=["cython-python2"]).findings] == ["warning"]


@pytest.mark.parametrize(
    ("code", "is_python_2"),
    [
        ("from helper import size", True),
        ("from .helper import size", False),
        ("max(1, long(n))", True),
        ("isinstance(n, (int, long))", True),
        ("cdef long (*pick)(long, int)", False),
        ("other.long()", False),
        ("print ('%d') % n", True),
        ("print('%d' % n)", False),
        ("include 'halves.pxi'", True),
    ],
)
def test_other_signs_of_python_2(code, is_python_2, tmp_path):
    others = {"__init__.py": "", "helper.py": "", "halves.pxi": "cdef int half(int n):\n    return n / 2\n"}
    assert (LEVEL in migrated(tmp_path, f"{OLD}{code}\n", others)) == is_python_2


def test_an_included_file_sees_the_imports_of_its_includer(tmp_path):
    migrated(tmp_path, "cimport numpy as np\ninclude 'types.pxi'\n", {"types.pxi": "ctypedef np.int_t T\n"})
    assert read(tmp_path)["types.pxi"] == b"ctypedef np.intp_t T\n"


def test_an_implicit_relative_cimport_gets_the_old_level(tmp_path):
    text = migrated(tmp_path, f"cimport shapes\n{OLD}", {"__init__.py": "", "shapes.pxd": ""})
    assert text.startswith("# cython: language_level=2\ncimport shapes\n")


@pytest.mark.parametrize(("imported", "severity"), [("cython_boxes", "error"), ("json", "warning")])
def test_what_stays_is_an_error_if_the_operator_imports_the_module(imported, severity, tmp_path):
    files = {
        "setup.py": SETUP,
        "op.cpp": "",
        "wrap.py": f"import op\nimport {imported}\n",
        "build_boxes.py": "from setuptools import Extension\nExtension('cython_boxes', ['boxes.pyx'])\n",
        "boxes.pyx": "from stdlib cimport malloc\n",
    }
    assert [each.severity for each in plan(write(tmp_path, files), select=["cython-source"]).findings] == [
        severity
    ]


@pytest.mark.build
def test_the_results_compile_and_compute_what_was_meant(tmp_path):
    for package in ("Cython", "numpy", "setuptools"):
        pytest.importorskip(package)
    tree = copy(FIXTURES / "cython-numpy/after", tmp_path / "tree")
    script = "from Cython.Build import cythonize\nfrom setuptools import setup\n"
    script += "setup(ext_modules=cythonize('*.pyx'))\n"
    write(
        tree,
        {
            **read(FIXTURES / "cython-python2/before"),
            **read(FIXTURES / "cython-defaults/before"),
            "setup.py": script,
        },
    )
    migrate(tree)
    check = """
import cells, halves, numpy, pointers, ranks, report
assert ranks.above(numpy.array([0.2, 0.9, 0.6]), 0.5)[0].tolist() == [1, 2, -1]
assert pointers.head(numpy.array([7, 8], dtype="long")).tolist() == [7]
assert halves.split([0] * 5, {"counts": "ab"}) == halves.split([0] * 5, {"counts": b"ab"}) == (2, b"ab", 1.0)
assert report.mean(7, 2) == 3
assert (cells.count(3), cells.ordered(2, 1), 2 * cells.Scale()) == (8, [1, 2], 6)
"""
    for command in (["setup.py", "build_ext", "--inplace"], ["-c", check]):
        done = subprocess.run(
            ["env", "CFLAGS=-O0", sys.executable, *command], cwd=tree, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def test_a_python_2_script_is_converted_if_the_build_runs_it(tmp_path):
    script = """import numpy as np
from Cython.Distutils import build_ext
try:
    folder = np.get_include()
except AttributeError:
    folder = np.get_numpy_include()
print folder
"""
    steps = "python setup.py build_ext --inplace\npython run.py build_ext --inplace\n"
    migrate(write(tmp_path, {"setup.py": SETUP, "make.sh": steps, "run.py": script, "other.py": script}))
    after = read(tmp_path)
    assert after["run.py"].decode() == script.replace("print folder", "print(folder)")
    assert after["other.py"].decode() == script
