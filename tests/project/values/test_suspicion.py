"""What a value looks like, where nothing is proven."""

import pytest

from thc2aten.project.values import proof
from thc2aten.project.values.suspicion import suspected


@pytest.mark.parametrize(
    ("code", "dtype"),
    [
        ("def f(x):\n    ask(x.long())", "int"),
        ("def f(x):\n    x.size(0)\n    ask(x > 0)", "bool"),
        ("def f(x):\n    torch.sum(x)\n    ask(x)", "any"),
        ("a = torch.zeros(1)\ndef f():\n    ask(a)", "float"),
        ("class A:\n    def f(self):\n        self.a = torch.zeros(1).byte()\n        ask(self.a)", "byte"),
        ("def g():\n    return torch.arange(3)\nask(g())", "int"),
        ("# pandas\ndef f(x):\n    ask(x.a.eq(0))", "bool"),
        ("import pandas\ndef f(x):\n    ask(x.a.eq(0))", None),
        ("def f(x):\n    ask(x > 0)", None),
        ("def f(x):\n    ask(x.long() == None)", None),
    ],
)
def test_what_is_suspected_and_not_proven(asked, code, dtype):
    question = asked(code)
    assert suspected(*question) == dtype
    assert proof.dtype(*question) is None
