"""Working from where a dtype is made must reach all that asking at every expression would."""

import pytest
from trees import FIXTURES

from thc2aten.project import Project
from thc2aten.project.files.discovery import Finder
from thc2aten.project.values import proof, spread, vocabulary
from thc2aten.project.values.suspicion import suspected

EXPRESSIONS = (
    *("identifier", "attribute", "subscript", "call", "unary_operator", "binary_operator"),
    *("comparison_operator", "conditional_expression", "parenthesized_expression"),
)
WORDS = {*vocabulary.DTYPES, *vocabulary.RESULTS, *vocabulary.PASSING_ON, *vocabulary.POSITIONS, "where"}


def missed(source):
    found = []
    for node in source.module.nodes(*EXPRESSIONS):
        if node.parent.child_by_field_name("attribute") == node or node.parent.type == "keyword_argument":
            continue
        if node.parent.type == "assignment" and node.parent.child_by_field_name("left") == node:
            continue
        for dtype in {suspected(source, node), proof.dtype(source, node)} & {"bool", "byte", "int"}:
            if not spread.may_have(source, dtype) or node not in spread.holders(source, dtype):
                found.append((dtype, source.module[node]))
    return found


@pytest.mark.parametrize("subject", ["t", "(t > 0)", "t.byte()", "t.long()"])
def test_every_word_of_the_tables(in_function, subject):
    forms = (
        "{s}.{w}()",
        "{s}.{w}(1)[1]",
        "{s}.{w}(1)[0]",
        "torch.{w}({s}, 1)",
        "torch.{w}(3)",
        "t.to(torch.{w})",
    )
    lines = [form.format(s=subject, w=word) for word in sorted(WORDS) for form in forms]
    source, _ = in_function("\n".join([*lines, "ask(0)"]))
    assert missed(source) == []


@pytest.mark.parametrize(
    "code",
    [
        "a = b = torch.ones(1) > 0\nask(a & b)",
        "a, b = torch.ones(1) > 0, 1\nask(-a[0].data * 2)",
        "_, a = torch.ones(1).max(0)\nask(a if _ else a)",
        "kind = torch.uint8\nask(torch.zeros(1, dtype=kind))",
        "from torch import gt as above\nask(above(a, 0))",
        "from compat import above\nask(above(a, 0))",
        "def g(x):\n    return x.byte()\nask(g(1))",
        "if ready: a = torch.ones(1) > 0\nask(a)",
        "a = (1 # one\r > torch.ones(1))\nask(a)",
        "class A:\n    def f(self, x):\n        self.a = x.long()\n    def g(self):\n        ask(self.a)",
        "class A:\n    def f(self, x):\n        self.register_buffer('a', x.byte())\n        ask(self.a)",
    ],
)
def test_each_way_that_a_dtype_travels(asked, code):
    source, node = asked(code, compat="from torch import gt as above\n")
    assert suspected(source, node) in ("bool", "byte", "int")
    assert missed(source) == []


@pytest.mark.parametrize("rule", ["python-mask", "integer-division", "mask-argument"])
def test_the_fixtures(rule):
    project = Project(Finder(FIXTURES / rule))
    assert [each for source in project.sources(project.files("python")) for each in missed(source)] == []


def test_a_file_that_only_tests_is_ruled_out(asked):
    source, _ = asked("# a > b\nif a > b:\n    ask(a - b)")
    assert not spread.may_have(source, "bool")


@pytest.mark.parametrize(
    "code",
    [
        "assert a.size(0) == b, 'a > b'\nask(a - b)",
        '"""\n>>> a.bool() == b\n"""\nask(a - b)',
        "def f(flag: bool) -> bool:\n    return any(a) or all(b)\nask(a - b)",
    ],
)
def test_assertions_prose_and_pythons_own_words_make_no_bools(asked, code):
    assert not spread.may_have(asked(code)[0], "bool")


@pytest.mark.parametrize(
    "code",
    [
        "if ask(1 - (torch.ones(1) > 0)).any():\n    pass",
        "assert ask(1 - (torch.ones(1) > 0)).any()",
        "a = (torch.ones(1).eq(0)\n    if b else 0)\nask(a)",
        "a = (0\n    if b else torch.ones(1) > 0)\nask(a)",
        "ask(f'{1 - (torch.ones(1) > 0)}')",
        "from torch import gt\nask(gt(a, 0))",
        "from torch import *\nask(gt(a, 0))",
    ],
)
def test_the_gate_sees_bools_in_tests_formats_and_imports(asked, code):
    assert spread.may_have(asked(code)[0], "bool")
