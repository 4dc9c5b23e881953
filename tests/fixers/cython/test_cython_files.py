"""Cython files: which quotients were floored, how much a fault weighs, and what the results compute."""

import subprocess
import sys

import pytest
from trees import FIXTURES, copy, migrate, plan, read, write

OLD = "import numpy as np\nDTYPE = np.float\nctypedef long index_t\n"
HEAD = "def f(int n, index_t k, double x, int[:, :] cells, np.ndarray[np.float64_t, ndim=1] row, other):\n"
SETUP = (
    "from torch.utils.cpp_extension import CppExtension\nfrom setuptools import setup\n"
    "setup(ext_modules=[CppExtension('op', ['op.cpp'])])\n"
)


def migrated(folder, text, others=None):
    migrate(write(folder, {"a.pyx": text, **(others or {})}))
    return read(folder)["a.pyx"].decode()


@pytest.mark.parametrize(
    "code",
    ["n / 2", "x + (n + 1) / k", "cells[n, 0] / -n", "row.shape[0] / 2", "<int> x / len(row)", "n /= k + 1"],
)
def test_a_quotient_of_c_integers_is_floored(code, tmp_path):
    assert migrated(tmp_path, f"{OLD}{HEAD}    {code}\n").endswith(code.replace("/", "//") + "\n")


@pytest.mark.parametrize(
    "code",
    [
        "x * n / 2",
        "n / 2.",
        "other / n",
        "cells[n] / 2",
        "row[n] / 2",
        "<double> n / k",
        "n ** k / 2",
        "n /= x",
    ],
)
def test_any_other_quotient_stays(code, tmp_path):
    assert migrated(tmp_path, f"{OLD}{HEAD}    {code}\n").endswith(f" {code}\n")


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
    [{"setup.py": "cythonize('a.pyx', language_level=3)\n"}, {"Makefile": "all:\n\tcython -3 a.pyx\n"}],
)
def test_a_level_that_the_build_sets_is_respected(others, tmp_path):
    assert migrated(tmp_path, f"{OLD}{HEAD}    n / 2\n", others).endswith(" n / 2\n")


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
    write(tree, {**read(FIXTURES / "cython-python2/before"), "setup.py": script})
    migrate(tree)
    check = """
import halves, numpy, pointers, ranks, report
assert ranks.above(numpy.array([0.2, 0.9, 0.6]), 0.5)[0].tolist() == [1, 2, -1]
assert pointers.head(numpy.array([7, 8], dtype="long")).tolist() == [7]
assert halves.split([0] * 5, {"counts": "ab"}) == halves.split([0] * 5, {"counts": b"ab"}) == (2, b"ab", 1.0)
assert report.mean(7, 2) == 3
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
