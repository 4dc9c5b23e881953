"""Whether today's releases get to a piece of code. `HERE` marks the expression that is asked about."""

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pytest
from trees import migrate, plan, read, write

from thc2aten.project import Project, Source, Text
from thc2aten.project.files.discovery import Finder
from thc2aten.project.guards import python as guards
from thc2aten.project.guards.passage import Passage
from thc2aten.project.guards.versions import VersionTests
from thc2aten.syntax.python.tree import items

IMPORTS = """\
import collections, six, sys, torch
import numpy as np
from distutils.version import LooseVersion
from packaging.version import parse
from compat import IS_OLD_TORCH, TORCH_VERSION, digits
"""
SETUP = "from torch.utils.cpp_extension import CppExtension\nCppExtension('op', ['op.cpp'])\n"
REACHED, DOUBTFUL, GUARDED = Passage.TAKEN, Passage.UNSURE, Passage.BARRED


EMPTY = TemporaryDirectory()


def source_of(text):
    folder = Path(EMPTY.name).resolve()
    return Source(Project(Finder(folder)), Text(folder / "a.py", text, "python"))


def guard(text):
    source = source_of(IMPORTS + text)
    module = source.module
    call = next(call for call in module.nodes("call") if module.field(call, "function") == "HERE")
    node = items(call.children[-1])[0]
    assert guards.is_guarded(source, node) is (guards.passage(source, node) is GUARDED)
    return guards.passage(source, node)


@pytest.mark.parametrize(
    ("test", "today"),
    [
        ("torch.__version__ < '1.2'", False),
        ("torch.__version__ > '2.9'", True),
        ("str(torch.__version__) > '2.9'", False),
        ("torch.__version__ >= (1, 8)", True),
        ("'1.2' <= torch.__version__ < '1.9'", False),
        ("torch.__version__ == '0.3.1'", False),
        ("torch.__version__ != 'parrots'", True),
        ("'0.4' not in torch.__version__", True),
        ("torch.__version__.startswith(('0.', '1.'))", False),
        ("torch.__version__[0] == '0'", False),
        ("float(torch.__version__[:3]) < 1.5", False),
        ("int(torch.__version__.split('.')[1]) > 2", True),
        ("tuple(map(int, torch.__version__.split('.')[:2])) < (1, 8)", False),
        ("[int(part) for part in np.__version__.split('.')[:2]] >= [1, 20]", True),
        ("any(torch.__version__.startswith(v) for v in ['1.7.', '1.8.'])", False),
        ("parse(torch.__version__) >= parse('1.2')", True),
        ("parse(torch.__version__).major < 2", False),
        ("LooseVersion(torch.__version__) < '1.10'", False),
        ("sys.version_info > (3,)", True),
        ("sys.version_info.major == 2", False),
        ("sys.version[0] == '2'", False),
        ("six.PY2", False),
        ("hasattr(torch, 'rfft')", False),
        ("hasattr(torch, 'linalg')", True),
        ("hasattr(torch, 'symeig')", True),
    ],
)
def test_a_version_test_is_evaluated(test, today):
    branches = [guard(f"if {test}:\n    HERE(x)"), guard(f"if {test}:\n    pass\nelse:\n    HERE(x)")]
    assert branches == ([REACHED, GUARDED] if today else [GUARDED, REACHED])


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("torch.version.cuda is not None", REACHED),
        ("use_pytorch3d", REACHED),
        ("len(torch_verts) > numpy_converter.size", REACHED),
        ("hasattr(digits, 'cache')", REACHED),
        ("'+cpu' in torch.__version__", DOUBTFUL),
        ("hasattr(self, 'a') or self.version < 2", REACHED),
        ("not six.PY2 and c", REACHED),
        ("six.PY2 or c", REACHED),
        ("six.PY2 and c", GUARDED),
        ("six.PY2 and IS_OLD_TORCH", GUARDED),
        ("six.PY3 or IS_OLD_TORCH", REACHED),
        ("IS_OLD_TORCH and c", DOUBTFUL),
        ("TORCH_VERSION < (1, 8)", DOUBTFUL),
        ("digits(torch.__version__) < 180", DOUBTFUL),
        ("cv2.__version__ < '4'", DOUBTFUL),
        ("hasattr(np, 'float64')", DOUBTFUL),
    ],
)
def test_other_tests(test, expected):
    assert guard(f"if {test}:\n    HERE(x)") is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("if torch.__version__ >= '1.2':\n    pass\nelif c:\n    HERE(x)", GUARDED),
        ("if c:\n    pass\nelif sys.version_info > (3,):\n    pass\nelse:\n    HERE(x)", GUARDED),
        (
            "new = parse(torch.__version__) >= parse('1.2')\ndef f():\n    return y if new else HERE(x)",
            GUARDED,
        ),
        (
            "new = parse(torch.__version__) >= parse('1.2')\ndef f():\n    return HERE(x) if new else y",
            REACHED,
        ),
        ("major, minor = torch.__version__.split('.')[:2]\nif int(major) < 1:\n    HERE(x)", GUARDED),
        ("def since(v):\n    return torch.__version__ >= v\nif not since('1.8'):\n    HERE(x)", GUARDED),
        ("def f():\n    if torch.__version__ >= '1.8':\n        return y\n    return HERE(x)", GUARDED),
        ("if TORCH_VERSION < (1, 0):\n    raise Error\nHERE(x)", REACHED),
        ("v = int(torch.__version__[0])\nv -= 2\nif v < 1:\n    HERE(x)", DOUBTFUL),
        ("old = False\nif six.PY2:\n    old = True\nif old:\n    HERE(x)", DOUBTFUL),
        ("debug = False\nif debug:\n    HERE(x)", REACHED),
        ("def f():\n    return f() or torch.__version__\nif f():\n    HERE(x)", DOUBTFUL),
        ("hasattr(collections, 'Mapping') and HERE(collections.Mapping)", GUARDED),
        ("hasattr(collections, 'abc') and HERE(collections.Mapping)", DOUBTFUL),
        ("def old():\n    HERE(x)\nif six.PY2:\n    old()", DOUBTFUL),
        ("def old():\n    HERE(x)\nif six.PY2:\n    old()\nold()", REACHED),
    ],
)
def test_a_test_is_followed(text, expected):
    assert guard(text) is expected


@pytest.mark.parametrize(
    ("use", "caught", "expected"),
    [
        ("np.float", "AttributeError", GUARDED),
        ("np.float", "(TypeError, ValueError)", REACHED),
        ("np.float", "NameError", REACHED),
        ("np.float", "ImportError", REACHED),
        ("np.float", "Exception", REACHED),
        ("xrange", "NameError", GUARDED),
        ("xrange", "AttributeError", REACHED),
        ("torch.rfft(x, 1)", "AttributeError", GUARDED),
        ("torch.rfft(x, 1)", "TypeError", REACHED),
        ("torch.symeig(x)", "AttributeError", REACHED),
        ("torch.linspace(0, 1)", "TypeError", DOUBTFUL),
        ("a / b", "TypeError", REACHED),
    ],
)
def test_a_handler_must_catch_what_is_raised(use, caught, expected):
    assert guard(f"try:\n    HERE({use})\nexcept {caught}:\n    y()") is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("try:\n    HERE(np.int)\nexcept AttributeError:\n    raise Error", REACHED),
        ("try:\n    def f():\n        HERE(np.int)\nexcept AttributeError:\n    pass", REACHED),
        ("try:\n    np.int_\nexcept (KeyError, AttributeError) as error:\n    HERE(np.int)", GUARDED),
        ("try:\n    x.item()\nexcept AttributeError:\n    HERE(np.int)", REACHED),
        ("try:\n    int(x)\nexcept TypeError:\n    HERE(np.int)", REACHED),
        ("try:\n    HERE(torch.stft(x))\nexcept TypeError:\n    torch.stft(x, a=1)", GUARDED),
        ("try:\n    torch.stft(x, a=1)\nexcept TypeError:\n    HERE(torch.stft(x))", GUARDED),
        ("try:\n    np.int_\nexcept KeyError:\n    HERE(np.int)", REACHED),
    ],
)
def test_a_fallback(text, expected):
    assert guard(text) is expected


def test_what_only_looks_like_a_guard_is_fixed(tmp_path):
    text = """\
import numpy as np
import torch

def number(text):
    try:
        return np.float(text)
    except (TypeError, ValueError):
        return None

def counts(n, use_pytorch3d=False):
    if use_pytorch3d or torch.__version__.startswith("0."):
        return None
    if torch.version.cuda is not None:
        return np.float(n)
"""
    migrate(write(tmp_path, {"util.py": text}))
    assert read(tmp_path)["util.py"].decode() == text.replace("np.float", "float")


@pytest.mark.parametrize(
    "code",
    [
        "if IS_OLD_TORCH:\n    y = np.float(1)\n",
        "def old(x):\n    return torch._C._jit_get_operation(x)(1)\ny = old(x) if six.PY2 else 0\n",
    ],
)
def test_a_doubtful_guard_makes_a_warning_and_no_edit(code, tmp_path):
    text = "import op, six, torch\nimport numpy as np\nfrom compat import IS_OLD_TORCH\n" + code
    result = plan(write(tmp_path, {"setup.py": SETUP, "wrap.py": text}))
    assert ([finding.severity for finding in result.findings], result.patch) == (["warning"], b"")


def test_a_long_row_of_early_returns_is_judged_once():
    lines = "".join(f"    if x == {n}:\n        return n\n" for n in range(3000))
    source = source_of(f"def f(x):\n{lines}")
    with mock.patch.object(VersionTests, "of_plain_test", return_value=REACHED) as judged:
        assert not any(guards.is_guarded(source, node) for node in source.module.nodes("return_statement"))
    assert judged.call_count < 3 * 3000


def test_a_version_handed_on_past_the_bound_is_doubtful():
    chain = "".join(f"v{n + 1} = v{n}\n" for n in range(40))
    assert guard(f"v0 = torch.__version__\n{chain}if v40 < '1.2':\n    HERE(x)") is DOUBTFUL
    assert guard(f"v0 = torch.__version__\n{chain}if v3 < '1.2':\n    HERE(x)") is GUARDED


def test_names_in_a_circle_are_no_version():
    assert guard("def f():\n    return g()\ndef g():\n    return f()\nif f():\n    HERE(x)") is REACHED


def test_a_chain_past_the_limit_is_doubtful():
    assert guard(f"if {' and '.join(['c'] * 100)}:\n    HERE(x)") is REACHED
    assert guard(f"if {' and '.join(['c'] * 1000)}:\n    HERE(x)") is DOUBTFUL
