"""Where the port of Functions must not guess: what a name is bound to, and who reads an instance."""

import pytest
from test_legacy_function import CUBE, SCALE, STATIC
from trees import migrate, plan, read, write


def migrated(tmp_path, files, **options):
    result = migrate(write(tmp_path, files), **options)
    left = [finding.message for finding in result.findings if not finding.fixed]
    return {name: content.decode() for name, content in read(tmp_path).items()}, left


@pytest.mark.parametrize(
    "text",
    [
        SCALE.replace(
            "from torch.autograd import Function", "from torch.autograd import *\nfrom sympy import Function"
        ),
        SCALE.replace("class Scale", "class Function: pass\nclass Scale"),
        SCALE.replace(
            "from torch.autograd import Function", "def f():\n    from torch.autograd import Function"
        ),
        CUBE + "cube = Cube()\ncube.apply(x)\n",
        STATIC.format("ctx, x", "return x") + "def run(F, x):\n    return F()(x)\n",
    ],
)
def test_working_code_is_left(text, tmp_path):
    result = plan(write(tmp_path, {"ops.py": text}))
    assert (result.patch, result.findings) == (b"", [])


@pytest.mark.parametrize(
    "caller",
    [
        "from ops import Scale\nclass M:\n  def f(self, x): self.k = 1; Scale(self.k)(self.step(x))\n",
        "from ops import Scale\nScale(len(queue))(queue.pop())\n",
        "from ops import Scale\nk = 1\ndef step():\n    global k\n    k = 2\nScale(k)(step())\n",
    ],
)
def test_options_are_not_moved_behind_a_call_that_may_change_them(caller, tmp_path):
    files, _ = migrated(tmp_path, {"ops.py": SCALE, "use.py": caller})
    assert files["use.py"] == caller and "def __call__" in files["ops.py"]


def test_two_classes_of_one_name_keep_their_instances(tmp_path):
    other = SCALE.partition("\n")[2].replace("factor):", "offset, factor=1):", 1)
    caller = "from ops import Scale\nScale(2)(x)\n"
    files, _ = migrated(tmp_path, {"ops.py": SCALE + other, "use.py": caller})
    assert files["use.py"] == caller and files["ops.py"].count("def __call__") == 2


def test_an_option_is_not_told_from_an_input_by_its_place(tmp_path):
    static = STATIC.format("ctx, k, x", "ctx.save_for_backward(x)\n        return x * k")
    result = plan(write(tmp_path, {"ops.py": static + "F(2)(x)\n"}))
    assert (result.patch, [finding.fix for finding in result.findings]) == (b"", ["unsafe"])


def test_what_a_call_leaves_reaches_whoever_is_handed_the_instance(tmp_path):
    keeps = CUBE.replace("        return x**3", "        self.last = x\n        return x**3")
    files, _ = migrated(tmp_path, {"ops.py": keeps + "f = Cube()\nf(x)\nshow(f)\n"})
    assert "ctx.__dict__ = instance.__dict__" in files["ops.py"]


def test_a_constant_that_another_file_sets_on_an_instance_blocks(tmp_path):
    text = SCALE.replace("* self.factor", "* self.K") + "    K = 1\nclass M:\n    def __init__(self):\n"
    files = {"ops.py": text + "        self.f = Scale(2)\n", "train.py": "model.f.K = 3\n"}
    after, left = migrated(tmp_path, files)
    assert after == files and "K is set on both" in left[0]


def test_a_nested_class_cannot_reach_its_constants_by_name(tmp_path):
    head, _, body = (SCALE.replace("* self.factor", "* self.K") + "    K = 1\n").partition("\n")
    text = f"{head}\nclass Outer:\n" + "".join(f"    {line}\n" for line in body.splitlines())
    after, left = migrated(tmp_path, {"ops.py": text})
    assert after["ops.py"] == text and "cannot name its class" in left[0]


@pytest.mark.parametrize(
    "use",
    [
        "def run(op, x):\n    return op.forward(x)\nrun(Scale(2), x)\n",
        "for op in [Scale(2), Scale(3)]:\n    x = op.forward(x)\n",
        "def make():\n    return Scale(2)\nmake().forward(x)\n",
        "KINDS = {'scale': Scale}\nKINDS[name](2).forward(x)\n",
        "    @classmethod\n    def twice(cls):\n        return cls(2)\nScale.twice().forward(x)\n",
        "ops = [Scale(2)]\nmap(ops[0].forward, xs)\n",
    ],
)
def test_an_instance_that_is_handed_on_keeps_a_forward_to_run_by_hand(use, tmp_path):
    files, _ = migrated(tmp_path, {"ops.py": SCALE + use})
    assert "self.forward = lambda" in files["ops.py"]


@pytest.mark.parametrize(
    "use",
    [
        "Scale.forward(Scale(2), x)\n",
        "class Four(Scale):\n    def __init__(self):\n        self.factor = 4\nFour().forward(x)\n",
        "    def infer(self, x):\n        return self.forward(x)\n",
    ],
)
def test_a_forward_by_hand_that_could_not_be_kept_blocks(use, tmp_path):
    files, left = migrated(tmp_path, {"ops.py": SCALE + use})
    assert files["ops.py"] == SCALE + use and "cannot be converted" in left[0]


@pytest.mark.parametrize(("setup", "is_kept"), [("pass", True), ("self.f = Other()", False)])
def test_a_subclass_in_another_file_may_run_an_inherited_instance_by_hand(setup, is_kept, tmp_path):
    base = SCALE + "class M:\n    def __init__(self):\n        self.f = Scale(2)\n"
    heir = f"class N(M):\n    def run(self, x):\n        {setup}\n        return self.f.forward(x)\n"
    files, _ = migrated(tmp_path, {"ops.py": base, "big.py": heir})
    assert ("self.forward = lambda" in files["ops.py"]) is is_kept


WITH_MEMBERS = SCALE.replace("x * self.factor", "self.times(x) * self.K") + (
    "    def times(self, x):\n        return x * self.factor\n    K = 1\n"
)


@pytest.mark.parametrize(
    ("use", "is_left"),
    [
        ("def export(op):\n    return op.times(x)\nexport(Scale(2))\n", True),
        ("def schedule(op):\n    op.K = 3\nschedule(Scale(2))\n", True),
        ("class A(Scale): pass\nclass B(A):\n    def times(self, x): return -x\n", True),
        ("def show(op):\n    return op.K\nshow(Scale(2))\n", False),
        ("other.times(Scale(2)(x))\n", False),
    ],
)
def test_a_member_that_may_be_reached_out_of_sight_blocks(use, is_left, tmp_path):
    files, left = migrated(tmp_path, {"ops.py": WITH_MEMBERS + use})
    assert (files["ops.py"] == WITH_MEMBERS + use, bool(left)) == (is_left, is_left)


def test_an_instance_with_no_constructor_keeps_what_the_last_call_left(tmp_path):
    counts = CUBE.replace("self.save_for_backward(x)", "self.calls += 1").partition("OPERATORS")[0]
    files, _ = migrated(tmp_path, {"ops.py": counts + "f = Cube()\nf(x)\n"})
    assert "f = Cube()" in files["ops.py"]


def test_a_forward_that_returns_its_input_is_pointed_out(tmp_path):
    text = CUBE.replace("return x**3", "return x.view_as(x)") + "Cube()(x)\n"
    assert "changed in place" in plan(write(tmp_path, {"ops.py": text})).findings[0].notice


def test_a_hook_on_an_instance_prevents_the_conversion(tmp_path):
    text = SCALE + "f = Scale(2)\ny = f(x)\nf.register_hook(print)\n"
    files, left = migrated(tmp_path, {"ops.py": text})
    assert files["ops.py"] == text and "register_hook" in left[0]


@pytest.mark.parametrize(
    ("header", "opening"),
    [
        ("(self, factor):  # a gain", "factor):\n        # a gain\n"),
        ("(self,  # me\n    factor  # a gain\n    ):", "factor):\n        # me\n        # a gain\n"),
        ("(self, factor,  # a gain\n    unit=1):", "factor,  # a gain\n    unit=1):\n"),
        ("(self, factor):\n        # a gain", "factor):\n        # a gain\n"),
        ("(self, factor):", "factor):\n"),
    ],
)
def test_the_comments_of_a_merged_constructor_stay(header, opening, tmp_path):
    files, _ = migrated(tmp_path, {"ops.py": SCALE.replace("(self, factor):", header) + "Scale(2)(x)\n"})
    assert f"def forward(ctx, x, {opening}        ctx.factor = factor\n" in files["ops.py"]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("record(gradients, grad)", "gradients_ = record(gradients, grad)"),
        ("record(grad)", "gradients = record(grad)"),
        ("self.found[:1]", "gradients = ctx.found[:1]"),
        ("grad[:, :1]", "return grad[:, :1], None"),
    ],
)
def test_what_may_be_a_tuple_of_gradients_gets_a_name_of_its_own(result, expected, tmp_path):
    files, _ = migrated(tmp_path, {"ops.py": SCALE.replace("grad * self.factor", result) + "Scale(2)(x)\n"})
    assert expected in files["ops.py"]


@pytest.mark.parametrize(
    ("use", "is_left"),
    [
        ("def watch(op):\n    op.register_hook(print)\nf = Scale(2)\nf(x)\nwatch(f)\n", True),
        ("for op in [Scale(2)]:\n    y = op(x)\n    op.register_hook(print)\n", True),
        ("for op in [Scale(2)]:\n    y = op(x)\n    y.register_hook(print)\n", False),
        ("def watch(y):\n    y.register_hook(print)\nops = [Scale(2)]\nwatch(ops[0](x))\n", False),
        ("assert isinstance(Scale(2)(x).grad_fn, Scale)\n", True),
        ("node = Scale(2)(x).grad_fn\nisinstance(node, (Scale, Other))\n", True),
        ("assert type(Scale(2)(x).grad_fn) is Scale\n", True),
        ("ops = [Scale(2)]\nisinstance(ops[0], Scale) and y.grad_fn\n", False),
    ],
)
def test_an_instance_that_is_taken_for_a_node_of_the_graph_blocks(use, is_left, tmp_path):
    files, left = migrated(tmp_path, {"ops.py": SCALE + use})
    assert (files["ops.py"] == SCALE + use, bool(left)) == (is_left, is_left)


@pytest.mark.parametrize(
    ("line", "is_left"),
    [
        ("self.__dict__.update(factor)", True),
        ("for key in factor: setattr(self, key, factor[key])", True),
        ("configure(self, factor)", True),
        ("super(Scale, self).__init__()", False),
        ("Function.__init__(self)", False),
    ],
)
def test_a_constant_that_the_constructor_may_override_unnamed_blocks(line, is_left, tmp_path):
    text = WITH_MEMBERS.replace("self.factor = factor", f"{line}\n        self.factor = 2") + "Scale(k)(x)\n"
    files, left = migrated(tmp_path, {"ops.py": text})
    assert (files["ops.py"] == text, bool(left)) == (is_left, is_left)


@pytest.mark.parametrize(("local", "is_merged"), [("factor", False), ("size", True)])
def test_a_closure_of_the_constructor_does_not_come_to_see_a_local_of_forward(local, is_merged, tmp_path):
    text = SCALE.replace("= factor", "= lambda v: v * factor").replace(
        "grad * self.factor", "self.factor(grad)"
    )
    text = text.replace(
        "return x * self.factor", f"{local} = len(x)\n        return self.factor(x) / {local}"
    )
    files, _ = migrated(tmp_path, {"ops.py": text + "Scale(2)(x)\n"})
    assert ("Scale.apply(x, 2)" in files["ops.py"]) is is_merged


@pytest.mark.parametrize(
    ("guard", "is_kept"),
    [
        ("if x.size(0) > 1:\n            ", True),
        ("if x.is_cuda: self.mean = 0\n        else: ", False),
        ("", False),
    ],
)
def test_what_is_set_in_a_branch_may_be_left_from_the_last_call(guard, is_kept, tmp_path):
    text = (
        "from torch.autograd import Function\nclass Centre(Function):\n    def forward(self, x):\n"
        f"        {guard}self.mean = x.mean(0)\n        return x - self.mean\n"
        "    def backward(self, grad):\n        return grad\ncentre = Centre()\ncentre(a)\ncentre(b)\n"
    )
    code = migrated(tmp_path, {"ops.py": text})[0]["ops.py"]
    assert ("vars(instance)" in code, "Centre.apply" in code) == (is_kept, not is_kept)


@pytest.mark.parametrize(
    ("line", "is_merged"),
    [
        ("with timer() as unit: pass", False),
        ("from sizes import unit", False),
        ("with timer() as clock: pass", True),
    ],
)
def test_a_global_of_the_constructor_does_not_become_a_local_of_forward(line, is_merged, tmp_path):
    text = SCALE.replace("= factor", "= factor * unit").replace("return x *", f"{line}\n        return x *")
    files, _ = migrated(tmp_path, {"ops.py": text + "unit = 3\nScale(2)(x)\n"})
    assert ("Scale.apply(x, 2)" in files["ops.py"]) is is_merged


LAYER = """\
from ops import Scale
class Layer:
    def __init__(self, k):
        self.k = k
    def forward(self, x):
        {}
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return Scale(self.k)(x)", "return Scale.apply(x, self.k)"),
        ("return Scale(self.k + 1)(self.net(x))", "return Scale.apply(self.net(x), self.k + 1)"),
        ("return Scale(config.K[0])(x.unsqueeze(1))", "return Scale.apply(x.unsqueeze(1), config.K[0])"),
        ("f = Scale(self.k)\n        return f(x)", "return Scale.apply(x, self.k)"),
    ],
)
@pytest.mark.parametrize("named", ["ops.py", "use.py"])
def test_an_option_of_unknown_type_is_passed_to_apply(body, expected, named, tmp_path):
    notebook = '{"source": "import Scaled, Scale_package"}'
    write(tmp_path, {".git/HEAD": "", "ops.py": SCALE, "use.py": LAYER.format(body), "demo.ipynb": notebook})
    migrate(tmp_path, named)
    assert (tmp_path / "use.py").read_text() == LAYER.format(expected)
    assert "def forward(ctx, x, factor):" in (tmp_path / "ops.py").read_text()


@pytest.mark.parametrize(
    ("made", "is_plain"),
    [
        ("k = gate(y)", False),
        ("k, _ = gate(y)", False),
        ("k = gate(y)[0]", False),
        ("k = abs(gate(y))", False),
        ("for k in gate(y): pass", False),
        ("k, _ = y.size()[2:]", True),
        ("k = float(gate(y))", True),
        ("for k in range(count()): pass", True),
    ],
)
def test_what_an_unknown_call_gives_may_have_a_graph(made, is_plain, tmp_path):
    files, _ = migrated(tmp_path, {"ops.py": f"{SCALE}{made}\nScale(k)(x)\n"})
    assert ("Scale.apply(x, k)" in files["ops.py"]) is is_plain


@pytest.mark.parametrize(
    ("line", "is_plain"),
    [
        ("self.kind = type(self)", False),
        ("self.kind = self.__class__", False),
        ("super(type(self), self).__init__()", True),
    ],
)
def test_a_constructor_that_asks_for_its_class_keeps_the_instance(line, is_plain, tmp_path):
    text = SCALE.replace("self.factor = factor", f"{line}\n        self.factor = factor")
    files, _ = migrated(tmp_path, {"ops.py": text + "Scale(2)(x)\n"})
    assert ("Scale.apply(x, 2)" in files["ops.py"]) is is_plain


def test_an_option_that_the_class_treats_as_a_tensor_keeps_the_instance(tmp_path):
    files, _ = migrated(
        tmp_path, {"ops.py": SCALE.replace("x * self.factor", "x * self.factor.t()") + "Scale(k)(x)\n"}
    )
    assert files["ops.py"].endswith("Scale(k)(x)\n")


@pytest.mark.parametrize(
    ("option", "call", "signature"),
    [
        ("factor", "Scale(2)(x, y)", "x, y, factor"),
        ("factor=1", "Scale()(x)", "x, y=None, factor=1"),
        ("factor", "Scale(2)(x)", "x, y=None, instance=None"),
    ],
)
def test_options_follow_an_optional_input_only_where_it_is_given(option, call, signature, tmp_path):
    text = SCALE.replace("self, factor", f"self, {option}").replace("self, x", "self, x, y=None")
    files, _ = migrated(tmp_path, {"ops.py": f"{text}{call}\n"})
    assert f"def forward(ctx, {signature}):" in files["ops.py"]


@pytest.mark.parametrize(
    ("made", "is_plain"),
    [("Layer(2)", True), ("Layer(torch.ones(1))", False), ("Layer(k=torch.ones(1))", False)],
)
def test_an_option_is_followed_to_what_the_project_passes_in(made, is_plain, tmp_path):
    user = f"import torch\nfrom use import Layer\n{made}\n"
    layer = LAYER.format("return Scale(-self.k)(x)")
    files, _ = migrated(tmp_path, {"ops.py": SCALE, "use.py": layer, "train.py": user})
    assert ("Scale.apply(x, -self.k)" in files["use.py"]) is is_plain
