"""What counts as proof that a Python value is a tensor, has a dtype, or is an integer."""

import pytest

from thc2aten.fixers.python import tensors
from thc2aten.syntax.python.tree import Module

HEAD = "import numpy as np\nimport torch\nimport torch.nn.functional as F\n"
BACKWARD = "class A({}):\n    @staticmethod\n    def backward(ctx, grad):\n        {}\n"


def asked(code):
    """The module, and the argument of its `ask(...)`."""
    module = Module(HEAD + code + "\n")
    call = next(module.identifiers("ask")).parent
    return module, module.arguments(call)[0][0]


def in_function(body):
    return "def f(x, n, t: torch.Tensor):\n    " + body.replace("\n", "\n    ")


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
def test_what_is_proven(body, dtype):
    assert tensors.dtype(*asked(in_function(body))) == dtype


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
def test_what_may_be_no_tensor(body):
    assert tensors.dtype(*asked(in_function(body))) is None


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
def test_globals_members_and_functions(code, dtype):
    assert tensors.dtype(*asked(code)) == dtype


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
def test_integers(body, is_integer):
    assert tensors.is_integer(*asked(in_function(body))) is is_integer
