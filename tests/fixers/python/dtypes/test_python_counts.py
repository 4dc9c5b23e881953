"""Masks that held more than a flag, masks that are combined, and marks that guard a gradient."""

import textwrap

import pytest
from trees import migrate, plan, write

HEAD = "import torch\n\n\ndef f(x, y, t: torch.Tensor):\n"
FIXED = {
    "combined with what may be bytes": (
        "return t.masked_fill((1 - x) | y, 0)",
        "return t.masked_fill(((x == 0) | y).bool(), 0)",
    ),
    "a comparison combined with what may be bytes": (
        "return t.masked_select((1 - (t > 0)) & y)",
        "return t.masked_select(((~(t > 0)) & y).bool())",
    ),
    "a union that is compared with zero": (
        "return 1 - (((t > 1) + (t > 2)) > 0)",
        "return 1 - (((t > 1) + (t > 2)) > 0).byte()",
    ),
    "joined": (
        "return t.masked_fill(torch.cat([1 - (t > 0), y]), 0)",
        "return t.masked_fill(torch.cat([1 - (t > 0).byte(), y]).bool(), 0)",
    ),
    "beside the inverse of another mask": (
        "m = x.byte()\nreturn t.masked_fill(m, 0), (~y).sum()",
        "m = x.byte()\nreturn t.masked_fill(m.bool(), 0), (~y).sum()",
    ),
    "beside a union with it": (
        "m = t > 0\nreturn t.masked_fill(1 - m, 0), t[m + (t < -1)]",
        "m = t > 0\nreturn t.masked_fill(~m, 0), t[m + (t < -1)]",
    ),
    "a row that is used as a tensor": (
        "return (1 - (t[0] > 0)).float()",
        "return (1 - (t[0] > 0).byte()).float()",
    ),
    "a union behind a cast": (
        "return t.masked_select(((x > 1) + (t > 2)).byte())",
        "return t.masked_select(((x > 1) + (t > 2)).byte().bool())",
    ),
    "at least one vote behind a cast": (
        "return t.masked_select((t.eq(1) + y.eq(2)).ge(1).byte())",
        "return t.masked_select((t.eq(1) + y.eq(2)).ge(1).byte().bool())",
    ),
    "an index that is read": ("return x[1 - (t > 0)]", "return x[1 - (t > 0).byte()]"),
    "an index into a tensor that is written": ("t[1 - (t > 0)] = 0", "t[~(t > 0)] = 0"),
    "a flag that is stored in a mask": (
        "m = t > 9\nm[1 - (t > 0)] = 1",
        "m = t > 9\nm[~(t > 0)] = 1",
    ),
    "a label that is stored in integers": (
        "m = (t > 9).long()\nm.masked_fill_(1 - (t > 0), 255)",
        "m = (t > 9).long()\nm.masked_fill_(~(t > 0), 255)",
    ),
    "a whole factor by default": (
        "def g(n=2):\n    return (1 - (t > 0)) * n",
        "def g(n=2):\n    return (1 - (t > 0).byte()) * n",
    ),
    "a column": ("return 1 - (t[:, 0] > 0)", "return 1 - (t[:, 0] > 0).byte()"),
}
LEFT = {
    "an index that is written": "x[1 - (t > 0)] = 0",
    "a vote behind a cast": "both = (x.gt(1) + y.gt(2)).eq(2).byte()\nreturn t.masked_select(both)",
    "a vote beside bytes": "return t.masked_select(t.byte() & torch.gt(x.gt(1) + y.gt(2), 1))",
    "a vote in place": "m = t > 0\nm += t > 1\nreturn t.masked_select((m == 2).byte())",
    "a vote by a function": "return t.masked_select(torch.add(t > 1, t > 2).eq(2).byte())",
    "a vote that is cast and inverted": "m = x.gt(1) + y.gt(2) == 2\nreturn t.masked_fill(1 - m.byte(), 0)",
    "the sign of a step": "return (t[y + 1] > t[-1]) - (t[y + 1] < t[-1])",
    "a named label": "m = t > 0\nm[t > 9] = y\nreturn 1 - m",
    "a negative label": "m = t > 0\nm[t > 9] = -1\nreturn 1 - m",
    "a label in a copy": "m = (t > 0).masked_fill(t > 9, 255)\nreturn 1 - m",
    "a label by keyword": "m = t > 0\nm.masked_fill_(t > 9, value=2)\nreturn 1 - m",
    "a label under a byte mask": "return (t > 0).masked_fill(t.byte(), 2)",
    "a label under a complement": "m = t > 9\nm[1 - (t > 0)] = 255",
    "a label under a named complement": "m = t > 9\nrest = 1 - (t > 0)\nm.masked_fill_(rest.t(), 255)",
    "a label under a combined complement": "m = t > 9\nm[(1 - (t > 0)) & (t < 5)] = 2",
    "a sum of masks beside it": "level = (t > 1) + (t > 2)\nreturn level + (1 - (t > 0))",
    "a sum of masks that is compared": "both = ((t > 1) + (t > 2)).eq(2)\nreturn 1 - both",
    "a vote as a mask": "votes = (t > 1) + (t > 2)\nreturn t.masked_fill(1 - (votes >= 2), 0)",
    "a label through a view": "m = t > 0\nm.view(-1)[0] = 2\nreturn 1 - m",
    "a fraction that was cast to a byte": "return (1 - (t > 0)) * 0.5",
    "a fraction on a later line": "rest = 1 - (t > 0)\nreturn rest * 0.5",
    "a fraction by default": "def g(eps=0.1):\n    return (1 - (t > 0)) * eps",
    "a fraction under another name": "eps = 0.1\nstep = eps\nreturn (1 - (t > 0)) * step",
    "bytes that are also inverted": "m = x.byte()\nreturn t.masked_fill(m, 0) / (~m).sum()",
    "a mask that is also added up": "m = t > 0\nreturn (1 - m).sum(), (m + (t > 1)) == 2",
    "a reduction that is inverted": "rows = (1 - (t > 0)).any(1)\nreturn t[~rows]",
    "an element, which was a number": "y += 1 - (t[x] == 3)",
    "a total, which was a number": "d = t.sum()\nreturn (d > 0) - (d < 0)",
}
OVERWRITING = """\
import torch


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        x.data.mul_(2)
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return grad * 2
"""


def function(body):
    return HEAD + textwrap.indent(body, "    ") + "\n"


@pytest.mark.parametrize(("before", "after"), FIXED.values(), ids=FIXED)
def test_the_whole_mask_becomes_bool(tmp_path, before, after):
    tree = write(tmp_path, {"ops.py": function(before)})
    migrate(tree)
    assert (tree / "ops.py").read_text() == function(after)
    assert plan(tree).patch == b""


@pytest.mark.parametrize("code", [*map(function, LEFT.values()), OVERWRITING], ids=[*LEFT, "a gradient"])
def test_what_would_quietly_give_other_numbers_is_reported(tmp_path, code):
    tree = write(tmp_path, {"ops.py": code})
    assert migrate(tree).findings
    assert (tree / "ops.py").read_text() == code
