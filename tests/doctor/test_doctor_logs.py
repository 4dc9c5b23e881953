"""`doctor --log` names a rule if that rule fixes the fault, and only then."""

import json
from pathlib import Path

import pytest
from trees import ROOT

from thc2aten.doctor.pasted_log import diagnose_log
from thc2aten.engine.catalog import load_catalog

LOGS = Path(__file__).with_name("logs")
RECORDED = json.loads((ROOT / "tests/toolchain/fixture_errors.json").read_text())
# Such a fix takes away a name that belongs to another rule.
SHARES_A_NAME = {"thc-state-parameter": "thc-state", "thc-malloc": "thc-cuda-check"}


def diagnose(log):
    return list(diagnose_log(log, None))


def named(error):
    [diagnosis] = diagnose(f"op.cu(1): error: {error}")
    return diagnosis.rule


@pytest.mark.parametrize("rule", RECORDED)
def test_the_real_errors_of_a_fixture(rule):
    """tools/record_errors.py writes them. Errors that only follow from the first name no rule."""
    rules = set(map(named, RECORDED[rule])) - {None, SHARES_A_NAME.get(rule)}
    assert rules == ({rule} if load_catalog().rules[rule].fixable else set())


@pytest.mark.parametrize(
    ("name", "rule", "cure"),
    [
        ("absolute-sources", "absolute-sources", "thc2aten migrate"),
        ("cmake-cuda20", None, "CMake 3.25.2 or later"),
        ("cmake-std14", "library-flags", "thc2aten migrate"),
        ("cython-numpy", "cython-numpy", "thc2aten migrate"),
        ("include-paths-cuda", "build-cuda-paths", "thc2aten migrate"),
        ("jit-register-operators", "renamed", "thc2aten migrate"),
        ("jit-get-operation", "removed-call", "thc2aten migrate"),
        ("msvc-std-ambiguous", "lighter-headers", "--unsafe-fixes --select lighter-headers"),
        ("pkg-resources", "packaging-api", "thc2aten migrate"),
        ("linalg-namespace", "linalg-namespace", "thc2aten migrate"),
        ("makefile-std-abi", "library-flags", "thc2aten migrate"),
        ("msvc-too-new", None, "a newer toolkit, or an older toolset"),
        ("nvcc-too-old-sm120", None, "CUDA 12.8 or later"),
        ("numpy2-c-api", "numpy-c-api", "NumPy 2"),
        ("nvtx", "dropped-library", "thc2aten migrate"),
        ("setup-develop", None, "--use-pep517 --config-settings editable_mode=compat -e ."),
        ("thrust-include-behind-unknown-header", "missing-include", "thc2aten migrate"),
    ],
)
def test_logs(name, rule, cure):
    [diagnosis] = diagnose((LOGS / f"{name}.log").read_text("utf-8"))
    said = " ".join(diagnosis.details)
    assert (diagnosis.rule, cure in said, "migrate" in said) == (rule, True, rule is not None)


@pytest.mark.parametrize(
    ("error", "rule"),
    [
        ("no member named 'qr' in namespace 'at'", "changed-operator"),
        ("use of undeclared identifier 'THCudaCheck'", "thc-cuda-check"),
        ("'AT_CHECK': identifier not found", "at-check"),
        ("'Sum': is not a member of 'cub'", "cub-functor"),
        ("'class Grid' has no member named 'qr'", None),
        ("'Max' was not declared in this scope", None),
        ('namespace "mine" has no member "sort"', None),
        ("'AT_ERROR' was not declared in this scope", None),
        ("no matching function for call to 'cholesky(Matrix&)'", None),
    ],
)
def test_a_name_counts_in_any_wording_but_only_in_its_namespace(error, rule):
    assert named(error) == rule


@pytest.mark.parametrize(
    ("line", "rule", "cure"),
    [
        ("nvcc fatal   : Unsupported gpu architecture 'compute_70'", "build-arch", "migrate"),
        (
            "nvcc fatal   : Value 'sm_30' is not defined for option 'gpu-architecture'",
            "build-arch",
            "migrate",
        ),
        ("nvcc fatal   : Unsupported gpu architecture 'compute_86'", None, "too old for the GPU"),
        ("ValueError: Unknown CUDA arch (12.0+PTX) or GPU not supported", None, "CUDA 12.8"),
        ("ValueError: Unknown CUDA arch (3.0) or GPU not supported", "build-arch", "migrate"),
        ("nvcc fatal   : Cannot find compiler 'cl.exe' in PATH", None, "x64 Native Tools"),
        ('/usr/include/stdlib.h(141): error: identifier "_Float32" is undefined', None, "older GCC"),
        (
            "/usr/include/bits/mathcalls.h(79): error: exception specification is incompatible with that of "
            'previous function "cospi" (declared at line 2601)',
            None,
            "glibc 2.41",
        ),
        ("op.cu(1): error: 'btrisolve' is not a member of 'at'", None, "linalg_lu_solve"),
        ("RuntimeError: CUDA error: too many resources requested for launch", None, "__launch_bounds__"),
    ],
)
def test_a_toolchain_that_does_not_fit_is_told_from_old_code(line, rule, cure):
    [diagnosis] = diagnose(line)
    assert (diagnosis.rule, cure in diagnosis.details[0], bool(diagnosis.command)) == (rule, True, bool(rule))


@pytest.mark.parametrize(
    ("log", "rule"),
    [
        (
            "FAILED: a.o\nc++ -Iinclude -c a.cpp\na.cpp:1:1: fatal error: own.h: No such file or directory",
            "build-include-path",
        ),
        ("FAILED: a.o\nc++ -I/src -c a.cpp\na.cpp:1:1: fatal error: png.h: No such file or directory", None),
        ("make: /usr/local/cuda-9.0/bin/nvcc: No such file or directory", "stale-path"),
        ("/bin/sh: 1: /usr/local/cuda-9.0/bin/nvcc: not found", None),
        (
            "/tmp/pip-build-env-a\nModuleNotFoundError: No module named 'torch'\nmake: *** [all] Error 1",
            "build-isolation",
        ),
    ],
)
def test_the_rest_of_the_log_decides(log, rule):
    assert [diagnosis.rule for diagnosis in diagnose(log)] == [rule]


def test_a_later_error_counts_if_another_rule_fixes_it():
    names = ("scalar_t", "AT_DISPATCH_ALL_TYPES_AND_HALF", "x", "AT_CHECK", "AT_WARN")
    log = "".join(f"op.cpp:1:1: error: '{name}' was not declared in this scope\n" for name in names)
    assert [diagnosis.rule for diagnosis in diagnose(log)] == [None, "dispatch-macro", "at-check"]
