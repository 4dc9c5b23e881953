"""A legacy Function is found, and its uses are, by whatever names they go."""

import pytest
from trees import migrate, plan, read, write

from thc2aten.fixers.functions.lineage import Lineage
from thc2aten.project import Project
from thc2aten.project.files.discovery import Finder

BODY = """\
    def __init__(self, k):
        self.k = k
    def forward(self, x):
        return x * self.k
    def backward(self, g):
        return g * self.k
"""
USE = "def double(x):\n    return Scale(2)(x)\n"
PLAIN = "from torch.autograd import Function\nclass Scale(Function):\n" + BODY
ALIASES = "import torch\nfrom torch.autograd import Function as Op\nBase = torch.autograd.Function\n"
# With this many files the rule asks its gate.
CROWD = {f"other{number}.py": "x = 1\n" for number in range(20)}


@pytest.fixture(params=[{}, CROWD], ids=["few", "many"])
def tree(request, tmp_path):
    return write(tmp_path, request.param)


@pytest.mark.parametrize(
    "head",
    [
        "from torch.autograd import Function as Op\nclass Scale(Op):\n",
        "import torch\nBase = torch.autograd.Function\nclass Scale(Base):\n",
        "from torch.autograd import *\nclass Scale(Function):\n",
        "from compat import Op\nclass Scale(Op):\n",
        "from compat import *\nclass Scale(Base):\n",
        "import compat\nclass Scale(compat.Base):\n",
        "from again import Parent\nclass Scale(Parent):\n",
        "from starring import *\nclass Scale(Op):\n",
    ],
)
def test_the_base_may_have_any_name(head, tree):
    others = {"again.py": "from compat import Op as Parent\n", "starring.py": "from compat import *\n"}
    migrate(write(tree, {"compat.py": ALIASES, **others, "m.py": head + BODY + USE}))
    text = read(tree)["m.py"].decode()
    assert "@staticmethod" in text
    assert "Scale.apply(x, 2)" in text


@pytest.mark.parametrize(
    "compat", ["class Function:\n    pass\n", "from sympy import Function\n", "from sympy import *\n"]
)
def test_a_namesake_of_the_base_is_left(compat, tree):
    text = "from compat import *\nclass Scale(Function):\n" + BODY + USE
    assert not plan(write(tree, {"compat.py": compat, "m.py": text})).findings


def test_a_base_that_may_be_another_class_is_only_reported(tree):
    head = (
        "try:\n    from fast import Op\nexcept ImportError:\n    from torch.autograd import Function as Op\n"
    )
    result = plan(write(tree, {"m.py": head + "class Scale(Op):\n" + BODY + USE}))
    assert ([finding.rule for finding in result.findings], result.patch) == (["legacy-function"], b"")


def test_a_subclass_of_the_projects_own_is_reported(tree):
    base = "from torch.autograd import Function\nclass Op(Function):\n    pass\n"
    result = plan(
        write(tree, {"base.py": base, "m.py": "from base import Op\nclass Scale(Op):\n" + BODY + USE})
    )
    assert "inherits from more" in result.findings[0].message


def test_a_caller_of_a_name_that_another_module_gave_is_converted_too(tree):
    files = {
        "ops.py": PLAIN,
        "short.py": "from ops import Scale as S\ndef f(x):\n    return S(2)(x)\n",
        "user.py": "from short import S\ndef g(x):\n    return S(3)(x)\n",
        "unrelated.py": "S = 1\nprint(S)\n",
    }
    migrate(write(tree, files))
    assert b"S.apply(x, 3)" in read(tree)["user.py"]


def test_a_class_that_another_module_wraps_keeps_its_callers(tree):
    files = {
        "ops.py": PLAIN,
        "ready.py": "import functools, ops\nScale = functools.partial(ops.Scale, 2)\n",
        "user.py": "from ready import Scale\ndef g(x):\n    return Scale()(x)\n",
    }
    migrate(write(tree, files))
    assert read(tree)["user.py"].decode() == files["user.py"]


def test_a_comment_does_not_keep_the_instances(tree):
    migrate(write(tree, {"m.py": PLAIN + USE + "# not globals(), nor getattr(m, name)\n"}))
    assert b"Scale.apply(x, 2)" in read(tree)["m.py"]


def test_the_gate_passes_over_a_namesake_from_a_library(tmp_path):
    files = {
        "ops.py": PLAIN.replace("Scale", "Linear"),
        "user.py": "from ops import Linear\n",
        "net.py": "from torch import nn\nclass Net(nn.Linear):\n" + BODY,
    }
    root = write(tmp_path, files).resolve()
    project = Project(Finder(root, [root], []))
    reached = filter(Lineage.of(project).may_reach, project.sources(project.files("python")))
    assert sorted(source.path.name for source in reached) == ["ops.py", "user.py"]


@pytest.mark.parametrize(
    "base",
    [
        "def base():\n    return Function\nclass Base(base()):\n    pass\n",
        "def base():\n    return Function\nChosen = base()\nclass Base(Chosen):\n    pass\n",
        "BASES = [Function]\nclass Base(BASES[0]):\n    pass\n",
    ],
)
def test_a_base_that_is_computed_is_followed(base, tree):
    files = {
        "bases.py": "from torch.autograd import Function\n" + base,
        "m.py": "from bases import Base\nclass Scale(Base):\n" + BODY + USE,
    }
    assert [finding.rule for finding in plan(write(tree, files)).findings] == ["legacy-function"]
