"""Only one long chain is refused, and not many short ones."""

import pytest

from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.cpp import limits

CHAINS = [
    ("if (a) {}\n", "else if (b) { if (c) {} }\n", "", limits.MAX_ELSE_IFS),
    ("#if A\n", "#elif B\n#ifdef C\n#endif\n", "#endif\n", limits.MAX_ELIFS),
]


@pytest.mark.parametrize(("head", "link", "tail", "limit"), CHAINS)
def test_a_chain(head, link, tail, limit):
    limits.check((head + link * limit + tail) * 2)
    with pytest.raises(TooLarge, match="limit"):
        limits.check(head + link * (limit + 1) + tail)


def test_brackets():
    limits.check("(" * limits.MAX_NESTING + ")" * limits.MAX_NESTING)
    with pytest.raises(TooLarge, match="brackets"):
        limits.check("(" * 300 + ")" * 300)
