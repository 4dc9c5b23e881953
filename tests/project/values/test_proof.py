"""What counts as proof that a Python value is a tensor, has a dtype, or is an integer."""

import pytest

from thc2aten.project.values import proof
from thc2aten.project.values.operations import operation

BACKWARD = "class A({}):\n    @staticmethod\n    def backward(ctx, grad):\n        {}\n"


@pytest.mark.parametrize(
    ("body", "dtype"),
    [
        ("ask(torch.arange(5))", "int"),
        ("ask(torch.arange(n))", "any"),
        ("ask(torch.arange(0, 1, step=0.5))", "any"),
        ("ask(torch.arange(len(x), dtype=torch.float32))", "float"),
        ("ask(torch.tensor([[1, -2]]))", "int"),
        ("ask(torch.tensor([]))", "any"),
        ("ask(torch.zeros(*x))", "float"),
        ("ask(torch.zeros(3, **x))", "any"),
        ("ask(torch.zeros(3, dtype=x))", "any"),
        ("ask(torch.cuda.ByteTensor(3)[1:].t())", "byte"),
        ("ask(t.long().view(-1))", "int"),
        ("ask(t.long().view(x))", "any"),
        ("ask(t.long().to(x.device))", "int"),
        ("device = x\nask(t.long().to(device))", "any"),
        ("ask(t.long().clamp(0.5))", "any"),
        ("ask(t.long() / 2)", "float"),
        ("ask(t.long() * 2 + 1)", "int"),
        ("ask(t > x)", "bool"),
        ("ask((t > 0).sum())", "int"),
        ("ask(t.max(1)[1])", "int"),
        ("_, i = torch.topk(x, n)\nask(i)", "int"),
        ("a = t.byte()\nif n:\n    a = t.float()\nask(a)", "any"),
        ("a = t.long()\na.data = x\nask(a)", "any"),
        ("a = t.long()\na += 1\nask(a)", "int"),
    ],
)
def test_what_is_proven(in_function, body, dtype):
    assert proof.dtype(*in_function(body)) == dtype


@pytest.mark.parametrize(
    "body",
    [
        "ask(x.double())",
        "x.size(0)\nask(x)",
        "torch.sum(x)\nask(x)",
        "ask(x.long().view(-1))",
        "ask(t * x)",
        "ask(t == x)",
        "ask(t is None)",
        "ask(t.type())",
        "ask(t.nonzero(as_tuple=True))",
        "ask(torch.where(t))",
        "ask(torch.max(t, x)[1])",
        "ask(torch.ops.mine.sum(t))",
        "ask(np.zeros(3))",
        "ask(t.numpy())",
        "a = t\nif n:\n    a = x\nask(a)",
        "a = t\nfor a in x:\n    pass\nask(a)",
        "a = t\nwith x as a:\n    ask(a)",
        "a = t\nmatch x:\n    case [a]:\n        pass\nask(a)",
        "a = t\ndef g():\n    nonlocal a\n    a = x\ng()\nask(a)",
        "a = t\nwhile n:\n    ask(a)\n    a = x",
        "*b, a = x, t, n\nask(a)",
        "x.saved = t\nask(x.saved)",
        "def g():\n    return t\nask(g())",
        "torch = x\nask(torch.zeros(1))",
    ],
)
def test_what_may_be_no_tensor(in_function, body):
    assert proof.dtype(*in_function(body)) is None


@pytest.mark.parametrize(
    ("code", "dtype"),
    [
        ("a = torch.zeros(1)\nask(a)", "float"),
        ("a = torch.zeros(1)\ndef f():\n    ask(a)", None),
        ("class A:\n    def f(self):\n        self.a = torch.zeros(1)\n        ask(self.a)", None),
        (BACKWARD.format("torch.autograd.Function", "ask(grad)"), "any"),
        (BACKWARD.format("torch.autograd.Function", "ask(ctx)"), None),
        (BACKWARD.format("torch.autograd.Function", "a, b = ctx.saved_tensors; ask(b)"), "any"),
        (BACKWARD.format("torch.autograd.Function", "a, b = grad.saved_tensors; ask(b)"), None),
        (BACKWARD.format("Layer", "ask(grad)"), None),
        (BACKWARD.format("Layer", "a, b = ctx.saved_tensors; ask(b)"), None),
    ],
)
def test_globals_members_and_functions(asked, code, dtype):
    assert proof.dtype(*asked(code)) == dtype


@pytest.mark.parametrize(
    ("body", "is_integer"),
    [
        ("ask(2 * len(x) - t.size(0))", True),
        ("h, w = t.shape[2:]\nask(w)", True),
        ("ask(x.size(0))", False),
        ("ask(t.size())", False),
        ("ask(2 ** -1)", False),
        ("w = 2\nw *= x\nask(w)", False),
        ("len = x\nask(len(n))", False),
        ("ask(n)", False),
    ],
)
def test_integers(in_function, body, is_integer):
    assert proof.is_integer(*in_function(body)) is is_integer


def test_a_name_is_followed_through_the_projects_modules(asked):
    question = asked("from compat import count\nask(count(5))", compat="from torch import arange as count\n")
    assert proof.dtype(*question) == "int"


@pytest.mark.parametrize(
    ("others", "is_torchs"),
    [
        ("", True),
        ("# def masked_fill\nmasked_fill = 1\n", True),
        ("class A:\n    def  masked_fill(self, mask, value): pass\n", False),
    ],
)
def test_a_method_is_torchs_unless_the_project_has_a_namesake(asked, others, is_torchs):
    source, call = asked("def f(x, m):\n    ask(x.masked_fill(m, 0))", other=others)
    assert proof.is_library_call(source, operation(source, call)) is is_torchs


@pytest.mark.parametrize(
    "body",
    [
        "ask(t.long()" + ".abs()" * 2000 + ")",
        "ask(t.long()" + " + 1" * 2000 + ")",
        "a = t.long()\n" + "a = a + a\n" * 500 + "ask(a)",
        "a = t.long()\n" + "if n:\n    a = a + a\n" * 200 + "ask(a)",
    ],
    ids=["methods", "terms", "assignments", "branches"],
)
def test_what_lies_too_deep_is_unknown(in_function, body):
    assert proof.dtype(*in_function(body)) is None
