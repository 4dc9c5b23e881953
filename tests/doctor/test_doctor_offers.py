"""`doctor` offers `migrate` only where that command, as printed, mends the fault."""

import shlex

import pytest
from trees import FFI, LEGACY, inside, plan, read, write

from thc2aten.doctor.offers import with_offers_tried
from thc2aten.doctor.pasted_log import diagnose_log

SETUP = """from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(name="op", ext_modules=[CppExtension("op", ["op.cpp"])], cmdclass={"build_ext": BuildExtension})
"""
NO_CHECK = "op.cpp:2:24: error: 'AT_CHECK' was not declared in this scope"
PINNED = "ERROR: Could not find a version that satisfies the requirement torch==1.4.0"
UNKNOWN_TYPE = """#include <ATen/ATen.h>
#include "elsewhere.h"
void f() { AT_DISPATCH_FLOATING_TYPES(given().type(), "f", [&] {}); }
"""
NO_CONVERSION = "op.cpp:3:12: error: cannot convert 'const at::DeprecatedTypeProperties' to 'c10::ScalarType'"


def offered(folder, log):
    with inside(folder):
        [diagnosis] = with_offers_tried(
            list(diagnose_log(log, None)), lambda project: plan(project, hints=True).findings
        )
    return diagnosis


def test_a_default_fix_is_offered_and_nothing_is_written(tmp_path):
    before = read(write(tmp_path, {"setup.py": SETUP, "op.cpp": LEGACY}))
    diagnosis = offered(tmp_path, NO_CHECK)
    assert (diagnosis.rule, diagnosis.command) == ("at-check", "thc2aten migrate .")
    assert read(tmp_path) == before


def test_a_fix_that_is_unsafe_in_this_place_is_offered_as_such(tmp_path):
    write(tmp_path, {"setup.py": SETUP, "op.cpp": UNKNOWN_TYPE})
    assert offered(tmp_path, NO_CONVERSION).command == "thc2aten migrate --unsafe-fixes ."


def test_a_log_may_show_that_a_file_is_built_after_all(tmp_path):
    files = {"setup.py": SETUP, "op.cpp": LEGACY, "old.cu": LEGACY + "texture<float, 1> table;\n"}
    diagnosis = offered(write(tmp_path, files), NO_CHECK.replace("op.cpp", "old.cu"))
    assert diagnosis.command is None
    assert "--ignore unbuilt-source" in diagnosis.details[-1]


def test_an_error_without_a_file_is_looked_for_in_the_project(tmp_path):
    write(tmp_path, {"setup.py": SETUP.replace('name="op"', 'name="op", install_requires=["torch==1.4.0"]')})
    assert offered(tmp_path, PINNED).command == "thc2aten migrate --unsafe-fixes ."


@pytest.mark.parametrize(
    "code",
    [LEGACY.replace("AT_CHECK", "TORCH_CHECK"), LEGACY.replace("; }", "; }  // thc2aten: ignore[at-check]")],
    ids=["mended since", "suppressed"],
)
def test_nothing_is_offered_if_nothing_would_change(code, tmp_path):
    diagnosis = offered(write(tmp_path, {"setup.py": SETUP, "op.cpp": code}), NO_CHECK)
    assert (diagnosis.rule, diagnosis.command) == (None, None)
    assert "migrate" not in " ".join(diagnosis.details)


def test_a_port_that_is_blocked_is_not_offered(tmp_path):
    log = "src/m.c:1:10: fatal error: TH/TH.h: No such file or directory"
    assert offered(write(tmp_path, FFI), log).command == "thc2aten migrate ."
    write(tmp_path, {"src/m.c": FFI["src/m.c"].replace("THFloatTensor_size", "THFloatTensor_conv2Dger")})
    diagnosis = offered(tmp_path, log)
    assert diagnosis.command is None
    assert "conv2Dger" in " ".join(diagnosis.details)


def test_a_project_elsewhere_is_named(tmp_path):
    write(tmp_path, {"my op/setup.py": SETUP, "my op/op.cpp": LEGACY, "other/empty.txt": ""})
    diagnosis = offered(tmp_path / "other", f"{tmp_path}/my op/{NO_CHECK}")
    assert shlex.split(diagnosis.command) == ["thc2aten", "migrate", str(tmp_path / "my op")]


def test_without_the_project_the_offer_says_that_it_was_not_tried(tmp_path):
    assert "not known whether" in offered(tmp_path, NO_CHECK).details[-1]
