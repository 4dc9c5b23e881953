"""Legacy autograd Functions, and the removed imports around them."""

import subprocess

import pytest
from trees import FIXTURES, ROOT, copy, migrate, plan, read, write

SCALE = """\
from torch.autograd import Function
class Scale(Function):
    def __init__(self, factor):
        self.factor = factor
    def forward(self, x):
        return x * self.factor
    def backward(self, grad):
        return grad * self.factor
"""


def output(python, *arguments, cwd):
    done = subprocess.run([python, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_line_ends_do_not_change_the_conversion(tmp_path):
    files = read(ROOT / "tests/old_torch/fixtures/functions")
    migrate(write(tmp_path / "lf", files))
    migrate(write(tmp_path / "crlf", {name: text.replace(b"\n", b"\r\n") for name, text in files.items()}))
    assert read(tmp_path / "crlf") == {n: t.replace(b"\n", b"\r\n") for n, t in read(tmp_path / "lf").items()}


def test_what_torch_1_0_could_not_do(torch_python, tmp_path):
    """One instance is called twice in a graph, and sets a name that is read-only by then."""
    text = SCALE.replace("return x *", "self.metadata = x.item()\n        return x *").replace(
        "grad * self.factor", "grad * self.metadata"
    )
    program = "import torch\nf = Scale(2)\nx = torch.tensor(3., requires_grad=True)\n"
    program += "f(f(x)).backward()\nprint(x.grad)\n"
    migrate(write(tmp_path, {"ops.py": text + program}))
    assert output(torch_python, "ops.py", cwd=tmp_path) == "tensor(18.)\n"


def test_the_fixture_runs_across_modules(torch_python, tmp_path):
    tree = copy(FIXTURES / "legacy-function/after", tmp_path / "tree")
    program = (
        "import torch, model; x = torch.tensor([1., 2.], requires_grad=True);"
        "y = model.Model(2.)(x); y.sum().backward(); print(y.tolist(), x.grad.tolist())"
    )
    assert output(torch_python, "-c", program, cwd=tree) == "[2.0, 3.0] [4.0, 0.0]\n"


@pytest.mark.parametrize(
    ("caller", "expected"),
    [
        ("from ops import Scale as S\nS(2)(x)\n", "S.apply(x, 2)"),
        ("from ops import *\nScale(factor=2)(x)\n", "Scale.apply(x, 2)"),
        ("import ops as o\no.Scale(2)(x,)\n", "o.Scale.apply(x, 2,)"),
        ("from .ops import Scale\nScale(2)(Scale(3)(x))\n", "Scale.apply(Scale.apply(x, 3), 2)"),
        ("from ops import Scale; K = 2\nScale(1 / K + x.size(0))(x)\n", "Scale.apply(x, 1 / K + x.size(0))"),
        ("from ops import Scale\ndef f(k: int): Scale(k)(x)\n", "def f(k: int): Scale.apply(x, k)"),
    ],
)
def test_a_run_on_the_caller_alone_converts_the_class_too(caller, expected, tmp_path):
    write(tmp_path, {".git/HEAD": "", "ops.py": SCALE, "use.py": caller})
    migrate(tmp_path, "use.py")
    assert (tmp_path / "use.py").read_text().splitlines()[1] == expected
    assert "def forward(ctx, x, factor):" in (tmp_path / "ops.py").read_text()


@pytest.mark.parametrize(
    "others",
    [
        {},
        {"use.py": "from ops import Scale\nScale(2)(x)\nmake = Scale\n"},
        {"use.py": "from ops import Scale\nScale(*options)(x)\n"},
        {"use.py": "from ops import Scale\nScale(2)(*inputs)\n"},
        {"use.py": "from ops import Scale\nScale(2)(x)\n", "__init__.py": "from .ops import Scale\n"},
        {"use.py": "from elsewhere import Scale\nScale(2)(x)\n"},
        {"use.py": "from ops import Scale\nScale(2)(x)\n", "demo.ipynb": '{"source": "Scale(2)(x)"}'},
        {"use.py": "from ops import Scale\nScale(2)(x)\n", "__init__.py": "from .ops import *\n"},
        {"use.py": "import ops\nops.Scale(2)(x)\n", "by_name.py": "import ops\ngetattr(ops, name)\n"},
        {"use.py": "import torch\nfrom ops import Scale\nk = torch.nn.Parameter(w)\nScale(k)(x)\n"},
        {"use.py": "from ops import Scale\nk = 2\nk *= x\nScale(k)(x)\n"},
        {"use.py": "from ops import Scale\nScale(x.mean())(x)\n"},
        {"use.py": "from ops import Scale\nScale(2)(x)\n", "README.md": "    y = Scale(2)(x)\n"},
        {"use.py": "from ops import Scale\nScale(int(draw()))(draw())\n"},
        {"use.py": "from ops import Scale\nk = 2\nif x:\n    k = x\nScale(k)(x)\n"},
        {"use.py": "from ops import Scale\ndef f(x, k):\n    return Scale(k.cuda())(x)\n"},
    ],
)
def test_instances_stay_when_a_use_cannot_be_rewritten(others, tmp_path):
    migrate(write(tmp_path, {"ops.py": SCALE, **others}))
    files = {name: content.decode() for name, content in read(tmp_path).items()}
    assert "return self.apply(x, self)" in files.pop("ops.py")
    assert files == others


def test_classes_of_one_name_keep_their_own_callers(tmp_path):
    static = "class Scale:\n    pass\n"
    caller = "from {}.ops import Scale\nScale(2)(x)\n"
    files = {
        "a/ops.py": SCALE,
        "b/ops.py": static,
        "one.py": caller.format("a"),
        "two.py": caller.format("b"),
    }
    migrate(write(tmp_path, files))
    assert "Scale.apply(x, 2)" in (tmp_path / "one.py").read_text()
    assert (tmp_path / "two.py").read_text() == files["two.py"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (SCALE.replace("x * self.factor", "run(self, x)"), "instance itself is handed on"),
        (
            SCALE + "class More(Scale):\n    def backward(self, g):\n        return g\n",
            "a subclass overrides",
        ),
        (SCALE + "f = Scale(2)\nf(x)\nprint(f.saved_tensors)\n", "saved_tensors is used from outside"),
        (SCALE + "    def __call__(self, x):\n        return x\n", "it defines __call__"),
        (SCALE.replace("self, x)", "self, x, **more)"), "by position"),
        (SCALE + "    def __del__(self):\n        pass\n", "it defines __del__"),
        (SCALE + "    K = 1\nf = Scale(2)\nf.K = 3\n", "K is set on both"),
        (SCALE + "Scale.limit = 3\n", "Scale.limit is set from outside"),
        (SCALE.replace("class Scale(Function)", "class Base(Function): pass\nclass Scale(Base)"), "inherits"),
    ],
)
def test_a_class_is_never_half_converted(text, reason, tmp_path):
    result = plan(write(tmp_path, {"ops.py": text}))
    assert result.patch == b""
    assert [(f.severity, reason in f.message) for f in result.findings] == [("error", True)]


CUBE = """\
import torch
class Cube(torch.autograd.Function):
    def forward(self, x):
        self.save_for_backward(x)
        return x**3
    def backward(self, g):
        return 3 * self.saved_tensors[0] ** 2 * g
OPERATORS = {"cube": Cube}
"""


@pytest.mark.parametrize(
    ("from_torch", "expected"), [("1.0", [("error", "safe")]), (None, [("warning", "unsafe")]), ("1.5", [])]
)
def test_a_class_that_apply_can_run_is_judged_by_its_age(from_torch, expected, tmp_path):
    result = plan(write(tmp_path, {"ops.py": CUBE}), from_torch=from_torch, unsafe_fixes=True)
    assert [(finding.severity, finding.fix) for finding in result.findings] == expected
    assert (b"once_differentiable" in result.patch) == (from_torch == "1.0")


def test_a_class_that_is_called_both_ways_stays_twice_differentiable(tmp_path):
    patch = plan(write(tmp_path, {"ops.py": CUBE + "Cube.apply(Cube()(x))\n"})).patch
    assert b"@staticmethod" in patch and b"once_differentiable" not in patch


def test_a_class_stays_whole_if_apply_would_stop_working(tmp_path):
    keeps = CUBE.replace("        return x**3", "        self.last = x\n        return x**3")
    result = plan(write(tmp_path, {"ops.py": keeps + "f = Cube()\nf(Cube.apply(x))\nprint(f.last)\n"}))
    assert (result.patch, ["also called through apply" in f.message for f in result.findings]) == (
        b"",
        [True],
    )


def test_a_call_of_apply_that_never_worked_is_reported_beside_the_conversion(tmp_path):
    findings = plan(write(tmp_path, {"ops.py": SCALE + "f = Scale(2)\nScale.apply(x, 1, 2)\n"})).findings
    assert [(finding.line, finding.fixed) for finding in findings] == [(2, True), (10, False)]


@pytest.mark.parametrize("written", ["ops.py", "use.py"])
@pytest.mark.parametrize("call", ["Scale(2)(x)", "Scale(factor=2)(x)"])
def test_a_second_run_finishes_an_interrupted_one(written, call, tmp_path):
    files = {".git/HEAD": "", "ops.py": SCALE, "use.py": f"from ops import Scale\n{call}\n"}
    migrate(write(tmp_path / "whole", files))
    whole = read(tmp_path / "whole")
    migrate(write(tmp_path / "half", {**files, written: whole[written]}))
    assert read(tmp_path / "half") == whole


STATIC = """\
from torch.autograd import Function
class F(Function):
    @staticmethod
    def forward({}):
        {}
"""


@pytest.mark.parametrize("named", ["use.py", "."])
@pytest.mark.parametrize(
    ("forward", "call", "fix", "expected"),
    [
        (("ctx, x", "return x"), "F()(x)", "safe", "F.apply(x)"),
        (("ctx, x, k=1", "ctx.k = k; return x"), "F(2)(x)", "safe", "F.apply(x, 2)"),
        (("ctx, k, x", "ctx.k = k; return x"), "F(2)(x)", "unsafe", None),
        (("ctx, x", "return x"), "F(2)(x)", None, None),
        (("ctx, x, k", "ctx.k = k"), "F()(x)", None, None),
        (("ctx, x, k", "ctx.k = k"), "F(weight.cuda())(x)", None, None),
        (("x", "return x"), "F()(x)", None, None),
    ],
)
def test_an_old_call_to_a_static_function(forward, call, fix, expected, named, tmp_path):
    write(
        tmp_path,
        {".git/HEAD": "", "ops.py": STATIC.format(*forward), "use.py": f"from ops import F\n{call}\n"},
    )
    found = migrate(tmp_path, named).findings
    assert [(f.path.name, f.line, f.severity, f.fix) for f in found] == [("use.py", 2, "error", fix)]
    assert (tmp_path / "use.py").read_text().splitlines()[1] == (expected or call)


@pytest.mark.parametrize(("use", "count"), [("self.f(x)", 1), ("self.f.apply(x)", 0)])
def test_a_stored_instance_of_a_static_function_becomes_apply_if_it_is_called(use, count, tmp_path):
    user = f"from ops import F\nclass M:\n    def run(self, x):\n        self.f = F()\n        {use}\n"
    write(tmp_path, {".git/HEAD": "", "ops.py": STATIC.format("ctx, x", "return x"), "use.py": user})
    result = plan(tmp_path, "use.py")
    assert len(result.findings) == result.patch.count(b"+        self.f = F.apply\n") == count


def test_a_removed_name_in_use_is_reported(tmp_path):
    text = "import torch\nfrom torch._thnn import type2backend\ntype2backend[0]\ntorch._six.istuple(1)\n"
    result = plan(write(tmp_path, {"ops.py": text}))
    assert result.patch == b""
    assert [(finding.rule, finding.line) for finding in result.findings] == [
        ("removed-import", n) for n in (2, 4)
    ]


def test_a_static_method_loses_the_decorator_that_compares_signatures(tmp_path):
    marked = SCALE.replace("    def ", "    @overrides\n    def ").replace("    @overrides\n", "", 1)
    other = "class Layer(Base):\n    @overrides\n    def forward(self, x):\n        return Scale(2)(x)\n"
    migrate(write(tmp_path, {"op.py": marked + other}))
    text = (tmp_path / "op.py").read_text()
    assert text.count("@overrides") == 1 and "    @staticmethod\n    def forward(ctx" in text


def test_a_backward_that_is_run_by_hand_stays_ordinary_code(torch_python, tmp_path):
    program = "import torch\nf = Scale(2)\nx = torch.tensor(3., requires_grad=True)\n"
    program += "f.forward(x)\nf.backward(grad=x).backward()\nprint(x.grad)\n"
    migrate(write(tmp_path, {"ops.py": SCALE + program}))
    assert output(torch_python, "ops.py", cwd=tmp_path) == "tensor(2.)\n"


@pytest.mark.parametrize(
    ("gradient", "use"),
    [("(grad,) * len(self.needs_input_grad)", "f(x)"), ("grad", "f.backward(x)")],
)
def test_an_optional_input_that_would_be_counted_is_an_obstacle(gradient, use, tmp_path):
    text = SCALE.replace("self, x", "self, x, bias=None").replace("grad * self.factor", gradient)
    result = plan(write(tmp_path, {"ops.py": f"{text}f = Scale(2)\n{use}\n"}))
    assert result.patch == b"" and "cannot be converted" in result.findings[0].message


@pytest.mark.parametrize(
    "caller",
    [
        "from ops import double as f\nprint(f.forward(3))\n",
        "from ops import *\nprint(double.forward(3))\n",
        "import ops\nf = ops.double\nprint(f.forward(3))\n",
    ],
)
def test_an_instance_that_another_file_runs_by_hand(caller, torch_python, tmp_path):
    migrate(write(tmp_path, {"ops.py": SCALE + "double = Scale(2)\n", "use.py": caller}))
    assert output(torch_python, "use.py", cwd=tmp_path) == "6\n"


def test_an_instance_that_another_file_only_calls_gets_no_forward_of_its_own(tmp_path):
    caller = "from ops import double as f\nf(x)\nmodel.forward(x)\n"
    migrate(write(tmp_path, {"ops.py": SCALE + "double = Scale(2)\n", "use.py": caller}))
    text = (tmp_path / "ops.py").read_text()
    assert "__call__" in text and "lambda" not in text


@pytest.mark.parametrize("start", ["", "super().__init__(); "])
def test_a_constructor_on_one_line_with_a_forward_run_by_hand(start, torch_python, tmp_path):
    text = SCALE.replace("factor):\n        ", f"factor): {start}")
    migrate(write(tmp_path, {"ops.py": text + "print(Scale(2).forward(3))\n"}))
    assert output(torch_python, "ops.py", cwd=tmp_path) == "6\n"


@pytest.mark.parametrize(("inputs", "gradient"), [("x", "2."), ("x, x", "3.")])
def test_an_instance_with_no_state_and_an_optional_input(inputs, gradient, torch_python, tmp_path):
    program = f"""\
import torch
class Affine(torch.autograd.Function):
    def forward(self, x, bias=None):
        return x * 2 if bias is None else x * 2 + bias
    def backward(self, grad):
        if any(self.needs_input_grad[i] for i in range(1, {len(inputs.split())})):
            return grad * 2, grad
        return grad * 2
layers = [Affine()]
x = torch.tensor(3., requires_grad=True)
layers[0]({inputs}).backward()
print(x.grad)
"""
    migrate(write(tmp_path, {"ops.py": program}), from_torch="1.0")
    assert output(torch_python, "ops.py", cwd=tmp_path) == f"tensor({gradient})\n"


@pytest.mark.parametrize(("gradient", "is_single"), [("(grad,) * 1", False), ("grad * 2", True)])
def test_a_tuple_made_by_an_operator_is_no_single_gradient(gradient, is_single, tmp_path):
    migrate(write(tmp_path, {"ops.py": SCALE.replace("grad * self.factor", gradient) + "Scale(2)(x)\n"}))
    assert (f"return {gradient}, None" in (tmp_path / "ops.py").read_text()) == is_single
