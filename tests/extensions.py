"""Extensions that build in a moment: they use Python.h, since torch/extension.h takes a minute."""

IMPORTS = """\
import os, subprocess, sys
import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension
"""


def module(name, code="int answer() { return 42; }"):
    return f"""{code}
#include <Python.h>
static PyObject* call(PyObject*, PyObject*) {{ return PyLong_FromLong(answer()); }}
static PyMethodDef methods[] = {{{{"answer", call, METH_NOARGS, nullptr}}, {{}}}};
static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{name}", nullptr, -1, methods}};
PyMODINIT_FUNC PyInit_{name}() {{ return PyModule_Create(&definition); }}
"""


def setup_py(extensions, before=""):
    return f"{IMPORTS}{before}\nsetup(ext_modules=[{extensions}], cmdclass={{'build_ext': BuildExtension}})"


def quick_setup_py(name, keywords="", before="", options=""):
    """It is torch's to `migrate` and to `verify`, yet spares the import of torch. It compiles NAME.cpp."""
    return (
        "import sys\nfrom setuptools import Extension, setup\n"
        "if '--torch' in sys.argv:\n    from torch.utils.cpp_extension import CppExtension as Extension\n"
        f"{before}\nsetup(name='{name}', {keywords}ext_modules=["
        f"Extension('{name}', ['{name}.cpp'], {options}include_dirs=['/absent/torch/include'])])\n"
    )


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
