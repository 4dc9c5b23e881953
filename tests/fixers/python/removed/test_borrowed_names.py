"""Removed names that a file reaches by an alias, or through another module of the project."""

import pytest
from trees import migrate, plan, read, write

COMMON = "import collections\nimport numpy as np\nimport torch\n"


def migrated(tmp_path, text, common=COMMON):
    result = migrate(write(tmp_path, {"common.py": common, "m.py": text}))
    assert read(tmp_path)["common.py"].decode() == common
    return read(tmp_path)["m.py"].decode(), [finding.rule for finding in result.findings]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from common import *\nx = np.int\n", "x = int\n"),
        ("from common import np\nx = np.int\n", "x = int\n"),
        ("from common import np as xp\nx = xp.int\n", "x = int\n"),
        ("import common\nx = common.np.int\n", "x = int\n"),
        ("import common\nxp = common.np\nx = xp.int\n", "x = int\n"),
        ("import common\nshared = common\nx = shared.np.int\n", "x = int\n"),
        ("from common import np\nxp = np\nx = xp.int\n", "x = int\n"),
        ("x = f'{xrange(3)}'  # a file\n", "x = f'{range(3)}'  # a file\n"),
        ("from common import *\nx = np.float_\n", "x = np.float64\n"),
        ("from common import *\nx = collections.Iterable\n", "x = collections.abc.Iterable\n"),
        ("import numpy\nxp = numpy\nx = xp.int\n", "x = int\n"),
        ("import numpy, os\nxp, system = numpy, os\nx = xp.int\n", "x = int\n"),
        ("import numpy as np\nx = (np.\n     int)\n", "x = (int)\n"),
        ("steps = xrange if steps else None\n", "range if steps else None\n"),
    ],
)
def test_a_name_is_fixed_however_it_arrives(before, after, tmp_path):
    assert migrated(tmp_path, before)[0].endswith(after)


def test_a_builtin_that_the_star_import_hides_is_not_written_bare(tmp_path):
    text, _ = migrated(tmp_path, "from common import *\nx = np.int\n", COMMON + "int = np.int32\n")
    assert text.endswith("x = builtins.int\n")


@pytest.mark.parametrize(
    "common",
    [
        "try:\n    import cupy as np\nexcept ImportError:\n    import numpy as np\n",
        "import numpy as np\nnp.int = np.int32\n",
        "import jax.numpy as np\n",
        "import numpy as np\n__all__ = []\n",
    ],
)
def test_a_name_that_may_be_another_is_left(common, tmp_path):
    text = "from common import *\nx = np.int\n"
    assert migrated(tmp_path, text, common)[0] == text


def test_a_fix_does_not_import_a_library_that_another_module_hands_on(tmp_path):
    text = "from common import *\ndef f(a):\n    return np.msort(a)\n"
    assert migrated(tmp_path, text) == (text, ["removed-call"])


def test_a_library_that_a_star_import_brings_under_its_own_name_needs_no_import(tmp_path):
    text = "from common import *\ndef f(a):\n    return torch.matrix_rank(a)\n"
    assert migrated(tmp_path, text)[0] == text.replace("torch.", "torch.linalg.")


def test_the_import_in_a_helper_does_not_let_a_later_fix_import_the_library(tmp_path):
    text, _ = migrated(tmp_path, "from common import *\nx = np.fromstring(b), np.msort(a)\n")
    assert text.startswith("from common import *\n")
    assert text.endswith("x = _array_from_bytes(b), np.msort(a)\n")


def test_an_import_in_the_function_itself_is_not_borrowed(tmp_path):
    text, _ = migrated(tmp_path, "def f(a):\n    from numpy import msort\n    return msort(a)\n")
    assert "numpy.sort(a, axis=0)" in text


@pytest.mark.parametrize(
    ("attempt", "name", "use"),
    [
        ("import imp", "imp", "imp.load_source('a', 'a.py')"),
        ("import imp", "imp", "imp.reload(a)"),
        ("from torch import rfft", "rfft", "rfft(a, 1)"),
        ("gesv = torch.gesv", "gesv", "gesv(a, a)[0]"),
    ],
)
def test_a_name_that_its_lender_can_do_without_is_left(attempt, name, use, tmp_path):
    common = f"import torch\ntry:\n    {attempt}\nexcept (ImportError, AttributeError):\n    {name} = None\n"
    text = f"import torch\nfrom common import {name}\nif {name}:\n    x = {use}\n"
    assert migrated(tmp_path, text, common) == (text, [])


def test_a_name_that_its_lender_needs_is_reported(tmp_path):
    text = "from common import imp\nif imp:\n    imp.load_source('a', 'a.py')\n"
    assert "removed-call" in migrated(tmp_path, text, "import imp\n")[1]


@pytest.mark.parametrize(("member", "is_renamed"), [("SafeConfigParser", False), ("RawConfigParser", True)])
def test_a_lent_module_is_not_renamed_while_a_reader_takes_what_it_lost(member, is_renamed, tmp_path):
    files = {"common.py": "import ConfigParser\n", "m.py": f"from common import *\nConfigParser.{member}()\n"}
    migrate(write(tmp_path, files))
    first = read(tmp_path)
    assert (b"configparser" in first["common.py"]) == is_renamed
    migrate(tmp_path)
    assert read(tmp_path) == first


@pytest.mark.parametrize(
    ("reader", "is_fixed"),
    [
        ("from lxml import html\nfrom common import *\n", False),
        ("from lxml import html\nfrom between import *\n", False),
        ("from common import *\nfrom lxml import html\n", True),
        ("import html\nfrom common import *\n", True),
        ("from lxml import html\nfrom common import f\n", True),
    ],
)
def test_an_added_import_does_not_replace_a_name_of_a_star_importer(reader, is_fixed, tmp_path):
    common = "import cgi\ndef f(a):\n    return cgi.escape(a)\n"
    migrate(write(tmp_path, {"common.py": common, "between.py": "from common import *\n", "m.py": reader}))
    assert (b"html.escape" in read(tmp_path)["common.py"]) == is_fixed


def test_a_name_that_its_module_deletes_replaces_nothing(tmp_path):
    text = "import cupy as np\nfrom common import *\nx = np.int\n"
    assert migrated(tmp_path, text, "import numpy as np\ndel np\n")[0] == text


def test_an_import_that_another_module_takes_keeps_its_name(tmp_path):
    files = {
        "common.py": "from torch._six import string_classes\n",
        "m.py": "from common import *\nstring_classes\n",
    }
    migrate(write(tmp_path, files))
    assert b"string_classes = " in read(tmp_path)["common.py"]


@pytest.mark.parametrize("text", ["LIMIT = 10L\n", "MODE = 0755\n", "a = 'x' + `1`\n", "a = 1 <> 2\n"])
def test_python_2_is_reported_with_no_word_to_wake_the_rule(text, tmp_path):
    assert [finding.rule for finding in plan(write(tmp_path, {"m.py": text})).findings] == ["python-syntax"]


@pytest.mark.parametrize("text", ["x = = 1\n", "def f(x):\n    return x.symeig(True)\n"])
def test_a_comment_wakes_no_rule(text, tmp_path):
    plain = plan(write(tmp_path, {"m.py": text})).findings
    assert plan(write(tmp_path, {"m.py": text + "# print torch, async 10L\n"})).findings == plain
