import subprocess

import pytest

MODULE = """
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "NAME", nullptr, -1, nullptr};
PyMODINIT_FUNC PyInit_NAME() { return PyModule_Create(&definition); }
"""


@pytest.fixture(scope="session")
def module_source():
    return lambda name, code: code + MODULE.replace("NAME", name)


@pytest.fixture(scope="session")
def small_library(tmp_path_factory):
    """The bytes of a real shared library that needs a symbol of torch's."""
    path = tmp_path_factory.mktemp("library") / "small.so"
    source = 'namespace c10 { void gone(); }\nextern "C" void PyInit_small() { c10::gone(); }'
    command = ["c++", "-shared", "-fPIC", "-x", "c++", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path.read_bytes()
