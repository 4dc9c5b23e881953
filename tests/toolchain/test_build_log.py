import pytest

from thc2aten.toolchain.advice import advise
from thc2aten.toolchain.build_log import Message, deprecations, first_errors, outside_installed_packages
from thc2aten.toolchain.symbols import demangle, qualified_name

TORCH = "/env/lib/python3.12/site-packages/torch/include"


@pytest.mark.parametrize(
    ("log", "place", "fault", "rule"),
    [
        (
            f"In file included from {TORCH}/torch/extension.h:5,\n"
            "                 from src/op.cpp:1:\n"
            f"{TORCH}/torch/all.h:4:2: error: #error C++20 or later compatible compiler is required",
            ("src/op.cpp", 1),
            "code",
            "build-std",
        ),
        (
            f"{TORCH}/ATen/Dispatch.h:9:4: error: cannot convert "
            "\u2018const at::DeprecatedTypeProperties\u2019 "
            "to \u2018c10::ScalarType\u2019\n"
            f"{TORCH}/ATen/Dispatch.h:20:3: note: in expansion of macro 'AT_DISPATCH_SWITCH'\n"
            "src/op.cpp:71:3: note: in expansion of macro 'AT_DISPATCH_FLOATING_TYPES'",
            ("src/op.cpp", 71),
            "code",
            "type-dispatch",
        ),
        (
            'my src/op.cu(33): error: no instance of overloaded function "atomicAdd" matches the argument '
            "list\n            argument types are: (c10::Half *, c10::Half)\n",
            ("my src/op.cu", 33),
            "code",
            "half-atomic-add",
        ),
        (
            '\x1b[01m\x1b[0mop.cu(5): \x1b[01;31merror\x1b[0m: identifier "FLT_MAX" is undefined\r\n',
            ("op.cu", 5),
            "code",
            "missing-include",
        ),
        (
            "op.c:2:10: fatal error: Eigen/Dense: No such file or directory",
            ("op.c", 2),
            "environment",
            None,
        ),
        (
            r"C:\work\op.cpp(3): fatal error C1083: Cannot open include file: 'boost/any.hpp': No such file",
            (r"C:\work\op.cpp", 3),
            "environment",
            None,
        ),
        ("  nvcc fatal   : Unsupported gpu architecture 'compute_37'", (None, None), "code", "build-arch"),
        ("/bin/sh: 1: /usr/local/cuda/bin/nvcc: not found", (None, None), "environment", None),
        (
            "op.cpp:8:10: fatal error: cuda_runtime.h: No such file or directory",
            ("op.cpp", 8),
            "environment",
            None,
        ),
        ("/usr/bin/ld: cannot find -lcudnn: No such file or directory", (None, None), "environment", None),
        (
            'Traceback (most recent call last):\n  File "train.py", line 4, in <module>\n'
            f'  File "{TORCH}/x.py", line 9, in f\n'
            "ModuleNotFoundError: No module named 'apex'",
            ("train.py", 4),
            "environment",
            None,
        ),
        (
            f'  File "{TORCH}/x.py", line 9, in _get_cuda_arch_flags\nIndexError: list index out of range',
            (None, None),
            "environment",
            None,
        ),
        (
            "ImportError: /a/op.so: undefined symbol: _ZNK2at10TensorBase8data_ptrIxEEPT_v",
            ("/a/op.so", None),
            "code",
            "data-ptr-unexported",
        ),
    ],
)
def test_first_error_its_place_and_its_rule(log, place, fault, rule):
    [message] = first_errors(log)
    advice = advise(message)
    assert ((message.path, message.line), advice.fault, advice.rule) == (place, fault, rule)


def test_a_removed_name_gets_its_rule_from_the_catalogue():
    for text in ('identifier "THCudaCheck" is undefined', "'AT_CHECK' was not declared in this scope"):
        advice = advise(Message(text))
        assert advice.rule
        assert "thc2aten migrate" in advice.text


def test_one_error_for_each_command_and_no_echoes():
    log = """
    [1/3] c++ a.cpp
    FAILED: a.o
    common.h:1:1: error: first
    a.cpp:9:1: error: follows from the first
    [2/3] c++ b.cpp
    FAILED: b.o
    common.h:1:1: error: first
    [3/3] nvcc c.cu
    c.cu(2): warning #177-D: variable "error" was never used
    c.cu(3): error: other
    Traceback (most recent call last):
      File "setup.py", line 3, in <module>
    subprocess.CalledProcessError: Command '['ninja', '-v']' returned non-zero exit status 1.
    RuntimeError: Error compiling objects for extension
    """
    assert [message.text for message in first_errors(log)] == ["first", "other"]


def test_deprecations_are_the_users_own():
    log = f"""
    In file included from op.cpp:1:
    {TORCH}/ATen/old.h:3:1: warning: 'inside' is deprecated [-Wdeprecated-declarations]
    op.cpp:7:9: warning: 'type' is deprecated [-Wdeprecated-declarations]
    op.cu(8): warning #1444-D: function "data" was declared deprecated
    op.cpp:9:1: warning: unused variable
    """
    found = deprecations(log, outside_installed_packages)
    assert [(message.path, message.line) for message in found] == [("op.cpp", 7), ("op.cu", 8)]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN3c106detail19maybe_wrap_dim_slowEllb", "c10::detail::maybe_wrap_dim_slow"),
        ("_ZNK2at10TensorBase8data_ptrIxEEPT_v", "at::TensorBase::data_ptr"),
        ("_ZNK2at6Tensor8toStringB5cxx11Ev", "at::Tensor::toString"),
        ("_ZTIN3c105ErrorE", "c10::Error"),
        ("plain_c", "plain_c"),
        ("_Z\u00e9", "_Z\u00e9"),
    ],
)
def test_qualified_names(symbol, name):
    assert qualified_name(demangle(symbol)) == name


def test_a_symbol_that_would_expand_to_gigabytes_stays_mangled():
    symbol = "_Z1f1AIiiE" + "".join(
        f"S_IS{digit}_S{digit}_E" for digit in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    )
    assert demangle(symbol[:40]).startswith("f(A<int, int>, A<A<int, int>, A<int, int> >")
    assert demangle(symbol) == symbol
