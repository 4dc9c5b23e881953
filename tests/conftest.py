import os
import shutil
import subprocess
import sys

import pytest


def missing(reason):
    """Skip where a tool is absent, except in CI, which must have it."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def torch_python():
    """An interpreter that has torch: THC2ATEN_TEST_PYTHON, else the one running the tests."""
    python = os.environ.get("THC2ATEN_TEST_PYTHON", sys.executable)
    probe = "import importlib.util as u, sys; sys.exit(not u.find_spec('torch'))"
    if subprocess.run([python, "-c", probe]).returncode:
        missing("needs torch: install it, or set THC2ATEN_TEST_PYTHON")
    return python


@pytest.fixture(scope="session")
def nvcc():
    return shutil.which("nvcc") or missing("needs nvcc")


@pytest.fixture(scope="session")
def cmake():
    return shutil.which("cmake") or missing("needs cmake")


@pytest.fixture(scope="session")
def network_namespaces():
    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "--map-root-user", "--net", "true"]).returncode
    ):
        missing("needs Linux's unshare, and leave to use it")


@pytest.fixture(scope="session")
def gpu(torch_python):
    probe = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    if subprocess.run([torch_python, "-c", probe]).returncode:
        pytest.skip("needs a GPU")


@pytest.fixture
def thc2aten(tmp_path):
    """Run the command line in a fresh process, by default in tmp_path."""

    def run(*arguments, cwd=tmp_path, text=True, **options):
        command = [sys.executable, "-m", "thc2aten", *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=text, **options)

    return run
