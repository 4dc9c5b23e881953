"""The values of variables and members, and what is written into them."""

import pytest

from thc2aten.project.values import stores, variables


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("a = 1\nask(a)", ["1"]),
        ("a = 1\nif n:\n    a = (2)\nask(a)", ["1", "2"]),
        ("a, b = 1, 2\nask(b)", ["2"]),
        ("*a, b = 1, 2, 3\nask(b)", []),
        ("if n:\n    x = 1\nask(x)", []),
        ("global a\na = 1\nask(a)", []),
        ("a = 1\n" + "if n:\n    a = 1\n" * variables.MAX_BINDERS + "ask(a)", []),
    ],
)
def test_sure_values(in_function, body, values):
    source, node = in_function(body)
    assert sorted(source.module[value] for value in variables.sure_values(source.module, node)) == values


@pytest.mark.parametrize(
    ("body", "writes"),
    [
        ("x[0] = 1", [("=", "1")]),
        ("x |= n", [("|=", "n")]),
        ("x.data.view(-1).masked_fill_(n, value=2)", [("masked_fill_", "2")]),
        ("x.append(n)", [("append", "n")]),
        ("n[x] = 1", []),
        ("x.clone().fill_(1)", []),
    ],
)
def test_stores(in_function, body, writes):
    source, node = in_function(f"{body}\nask(x)")
    assert [(how, source.module[value]) for how, value in stores.stores(source.module, node)] == writes
