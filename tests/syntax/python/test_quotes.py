"""What is written inside an f-string must not hold its quote, which Python allows only from 3.12."""

import pytest

from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module


@pytest.mark.parametrize(
    ("code", "written"),
    [
        ("y = x", 'g("a")'),
        ('f"{x}"', "g('a')"),
        ('rf"{1 + h(x):>8}"', "g('a')"),
        ('f"{y:{x}}"', "g('a')"),
        ("f'{x}'", 'g("a")'),
        ('f"""{x}"""', 'g("a")'),
        ("f'''{f\"{x}\"}'''", "g('a')"),
        ('f"{h("it\'s", x)}"', 'g("a")'),
    ],
)
def test_quotes_do_not_end_the_string(code, written):
    node = next(Module(code).identifiers("x"))
    assert edits.replace(node, 'g("a")').text == written
    assert edits.add_method(node, 'g("a")')[-1].text == f".{written}"


def test_an_added_argument():
    call = next(Module('f"{g(x)}"').nodes("call"))
    assert edits.add_argument(call, 'mode="a"').text == ", mode='a'"


def test_no_quote_is_free_inside_both_kinds():
    assert edits.free_quotes(next(Module("f\"{f'{x}'}\"").identifiers("x"))) == []
