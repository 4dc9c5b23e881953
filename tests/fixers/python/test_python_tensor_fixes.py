"""The default fixes of the rules about tensors: what each rests on, and what it leaves to a person."""

import subprocess
import textwrap

import pytest
from trees import migrate, plan, write

SETUP = "from torch.utils.cpp_extension import CppExtension\nCppExtension('ext', ['ext.cpp'])\n"
HEAD = "import ext\nimport torch\nimport torch.nn.functional as F\nfrom torch.autograd import Variable\n\n\n"
# What `launch` does is unknown, so the native code is not mended.
RAW = "void run(at::Tensor x) { launch(x.data_ptr<float>()); }"
CHECKED = 'void run(at::Tensor x) { TORCH_CHECK(x.is_contiguous(), "x"); x.data_ptr<float>()[0] = 1; }'


def project(folder, code, kernel=RAW, **others):
    native = f'#include <torch/extension.h>\n{kernel}\nPYBIND11_MODULE(ext, m) {{ m.def("run", &run); }}\n'
    files = {f"{name}.py": text for name, text in others.items()}
    return write(folder, {"setup.py": SETUP, "ext.cpp": native, "ops.py": HEAD + code, **files})


def function(body):
    return "def f(x, y, t: torch.Tensor):\n" + textwrap.indent(body, "    ") + "\n"


def outcome(tree, from_torch="1.0"):
    """The code after a default run, and the severity of what is left."""
    findings = migrate(tree, from_torch=from_torch).findings
    assert plan(tree, from_torch=from_torch).patch == b""
    left = [finding.severity for finding in findings if not finding.fixed and finding.path.suffix == ".py"]
    return (tree / "ops.py").read_text().removeprefix(HEAD), left


FIXED = {
    "a complement of what may be a number": (
        "return x.masked_fill((t > 0) & (1 - y), 0)",
        "return x.masked_fill((t > 0) & (y == 0), 0)",
    ),
    "a complement without brackets": (
        "return x.masked_fill(1 - y & t.eq(0), 0)",
        "return x.masked_fill((y == 0) & t.eq(0), 0)",
    ),
    "a total that divides": (
        "n = t.long().max().data[0]\nreturn t.long() / n",
        'n = t.long().max().item()\nreturn t.long().div(n, rounding_mode="trunc")',
    ),
    "totals that are collected": (
        "y.append(t.sum().data[0])\nreturn torch.FloatTensor(y)",
        "y.append(t.sum().item())\nreturn torch.FloatTensor(y)",
    ),
    "a quotient that picks floats": (
        "return t.float()[t.long() / 2].mean()",
        'return t.float()[t.long().div(2, rounding_mode="trunc")].mean()',
    ),
    "a quotient that is divided again in place": (
        "q = t.long() / 2\nq /= 3\nq *= y",
        'q = t.long().div(2, rounding_mode="trunc")\nq.div_(3, rounding_mode="trunc")\nq *= y',
    ),
    "a complement keeps its bytes": ("return 1 - (t > 0)", "return 1 - (t > 0).byte()"),
    "a complement that only indexes": ("m = 1 - (t > 0)\nreturn t[m]", "m = ~(t > 0)\nreturn t[m]"),
    "an array may take it for positions": ("return x[1 - (t > 0)]", "return x[1 - (t > 0).byte()]"),
    "a complement with another reader": (
        "m = 1 - (t > 0)\nreturn x.masked_fill(m, 0), m",
        "m = 1 - (t > 0).byte()\nreturn x.masked_fill(m.bool(), 0), m",
    ),
    "a condition": ("return torch.where(1 - x.eq(0), x, y)", "return torch.where(~x.eq(0), x, y)"),
    "a mask of unknown dtype": ("return x.masked_select(mask=y)", "return x.masked_select(mask=y.bool())"),
    "an inversion in a variable": (
        "m = ~y\nreturn x.masked_fill(m[None], 0)",
        "m = ~y.bool()\nreturn x.masked_fill(m[None], 0)",
    ),
    "a mask that may be given": (
        "if y is None:\n    y = x > 0\nreturn x.masked_select(y)",
        "if y is None:\n    y = x > 0\nreturn x.masked_select(y.bool())",
    ),
    "inverted bytes stay bytes": ("return 2 * ~t.byte()", "return 2 * (1 - t.byte())"),
    "a range of integers": (
        "return torch.arange(4).long() / 2",
        'return torch.arange(4).long().div(2, rounding_mode="trunc")',
    ),
    "a sum that stays in sight": (
        "m = (t > 0) + (t > 1)\nreturn m.sum(), t[m]",
        "m = (t > 0).byte() + (t > 1)\nreturn m.sum(), t[m]",
    ),
    "a sum that is subtracted from": (
        "a_mask, b = t > 0, t > 1\nreturn (a_mask + b - a_mask * b).sum()",
        "a_mask, b = t > 0, t > 1\nreturn (a_mask.byte() + b - (a_mask * b).byte()).sum()",
    ),
    "a complement that is stored": ("m = t > 0\nm[y] = 1 - m[y]", "m = t > 0\nm[y] = ~m[y]"),
    "a complement in place": ("m = t > 0\nm &= 1 - (t > 1)", "m = t > 0\nm &= ~(t > 1)"),
    "a float that is cast": ("return (1.0 - (t > 0)).float()", "return (1.0 - (t > 0).byte()).float()"),
    "a total": ("return (2 * torch.sum(x)).data[0]", "return (2 * torch.sum(x)).item()"),
    "a loss": ("loss = F.mse_loss(x, y)\nreturn loss.data[0]", "loss = F.mse_loss(x, y)\nreturn loss.item()"),
    "a division": (
        "return t.argmax() / t.size(1)",
        'return t.argmax().div(t.size(1), rounding_mode="trunc")',
    ),
    "an index that is shifted": (
        "i = t.argmax()\ni += 1\nreturn i / 2",
        'i = t.argmax()\ni += 1\nreturn i.div(2, rounding_mode="trunc")',
    ),
    "a division in an f-string": (
        'return f"{t.int() / 2} {torch.div(t.long(), 2)}"',
        "return f\"{t.int().div(2, rounding_mode='trunc')} {torch.div(t.long(), 2, rounding_mode='trunc')}\"",
    ),
    "a copy under its model's name": (
        "x = x.clone()\next.run(x)",
        "x = x.clone(memory_format=torch.contiguous_format)\next.run(x)",
    ),
}
REPORTED = {
    "a total with a method": ("best = t.sum().data[0]\nreturn best.cpu()", "error"),
    "a total for a function": ("return torch.sqrt(t.sum().data[0] / 2)", "error"),
    "totals that are stacked": ("y.append(t.sum().data[0])\nreturn torch.stack(y)", "error"),
    "totals that are added up": ("y += t.sum().data[0]\nreturn y.item()", "error"),
    "a total that is returned": ("def g():\n    return torch.sum(x).data[0]\nreturn g().cpu()", "error"),
    "a total that is unpacked": ("a, b = t.sum().data[0], y\nreturn a.cpu()", "error"),
    "a total among results": (
        "def g():\n    return y, torch.sum(x).data[0]\na, b = g()\nreturn b.cpu()",
        "error",
    ),
    "a total in a dict": ("d = {'n': t.sum().data[0]}\nreturn d['n'].cpu()", "error"),
    "a total under a key": ("y['n'] = t.sum().data[0]\nreturn y['n'].cpu()", "error"),
    "an inversion of what may be a number": ("return x.masked_fill(t.byte() & ~y, 0)", "error"),
    "a quotient for a function of floats": ("return torch.exp(-(t.long() / 4))", "warning"),
    "a quotient that scales floats": ("share = t.long() / 4\nreturn t.float() * share[None]", "warning"),
    "a share of a running total": ("n = torch.tensor(0)\nn += (x == y).sum()\nreturn n / len(x)", "warning"),
    "a share of a tally": ("n = torch.zeros(3).long()\nn[y] += 1\nreturn n / len(x)", "warning"),
    "a model by keyword": ("ext.run(torch.zeros_like(x), input=x)", "warning"),
    "a model behind a star": ("ext.run(torch.zeros_like(x[0]), *x)", "warning"),
    "a model in a list": ("ext.run(torch.zeros_like(x), [x, y])", "warning"),
    "a complement that is inverted": ("m = 1 - (t > 0)\nreturn m, t[~m]", "error"),
    "a count that is lost": ("mask = t > 0\nmask += t > 1\nreturn mask - 1", "error"),
    "a label that is lost": ("mask = t > 0\nmask[y] = 255\nreturn 1 - mask", "error"),
    "bytes that may be labels": ("mask = t > 0\nmask *= t.byte()", "error"),
    "a complement into what may be bool": ("y &= 1 - (t > 0)", "error"),
    "a sum into what may be bool": ("m = (t > 0) + (t > 1)\ny *= m\nreturn m.sum()", "warning"),
    "a complement for attention": ("return y(x, key_padding_mask=1 - (t > 0))", "error"),
    "a sum as an index that is written": ("m = (t > 1) + (t < 0)\nx[m] = 0\nreturn m.sum()", "warning"),
    "a complement that would be floats": ("return x[1.0 - (t > 0)]", "error"),
    "an inversion in place": ("m = t.byte()\nm |= ~y\nreturn x.masked_fill(m, 0)", "error"),
    "an inversion in a slice": ("m = t.byte()\nm[:2] = ~y\nreturn x.masked_fill(m, 0)", "error"),
    "an inversion in a list": ("m = []\nm.append(~y)\nreturn x.masked_fill(torch.cat(m), 0)", "warning"),
    "an inversion of an inversion": ("m = ~y\nreturn x.masked_select(~m), m", "warning"),
    "a fraction": ("return (t > 0) - 0.5", "error"),
    "an inversion with another reader": ("m = ~y\nreturn x.masked_fill(m, 0), m", "warning"),
    "bytes by a method's name": ("return ~x.byte()", "warning"),
    "integers by a method's name": ("return x.long() / 2", "warning"),
    "an unknown divisor": ("return t.long() / y", "warning"),
    "a division of a copy": ("i = t.long()\ni[y] /= 2", "error"),
    "a share": ("hits = (t > 0).sum()\nreturn 100 * hits / len(x)", "warning"),
    "an inversion behind a cast": ("return x.masked_fill((~y).byte(), 0)", "error"),
    "an inversion behind a join": ("return x.masked_fill(torch.cat([~y, ~x]), 0)", "warning"),
    "an inversion behind a dtype": ("return x.masked_fill((~y).type(torch.uint8), 0)", "warning"),
    "a sum that is returned": ("m = (t == 1) + (t == 2)\nreturn m, m.sum()", "warning"),
    "a sum that is passed on": ("m = (t == 1) + (t == 2)\nreturn y(m) / m.sum()", "warning"),
    "floor division": ("return torch.LongTensor([-7]) // 2", "warning"),
    "an integer fill": ("return torch.full((2, 2), 3)", "warning"),
    "a cast of a transposed tensor": ("ext.run(x.t().float())", "warning"),
    "backward takes shape (1,) too": ("x.backward()\nreturn x.data[0]", "warning"),
    "any object may have a mean": ("return x.mean().data[0]", "warning"),
}
UNTOUCHED = {
    "a comparison as a mask": "return x.masked_fill((y == 0).unsqueeze(1) & ~(x > 0), 0)",
    "a fallback": "m = t > 0\ntry:\n    return 1 - m\nexcept RuntimeError:\n    return ~m",
    "another fallback": "m = t > 0\ntry:\n    return 1 - m\nexcept RuntimeError:\n    return m == 0",
    "a mask that is cast": "return x.masked_fill(y.to(torch.bool), 0)",
    "a namesake that takes the tensor": "return y.masked_select(x, t.byte())",
    "a sparse copy": "g = x.clone()\nif not x.is_sparse:\n    ext.run(g)",
    "plain numbers": "return 1 - (x > 0), 1 - (len(x) > y)",
    "a total with a dimension": "return t.sum(0).data[0], (t.sum() + torch.zeros(1)).data[0]",
    "a total that gains a dimension": "a = t.sum()\na.unsqueeze_(0)\nreturn a.data[0] if y else None",
    "a store": "a = t.sum()\na.data[0], y = 1, 2",
    "a fill with a dtype": "return torch.full((2,), 3, dtype=torch.long), torch.full((2,), 3).long()",
    "a cast that may be no copy": "ext.run(x.float())",
    "a copy of a contiguous model": "x = x.contiguous()\nx = x.clone()\next.run(x)",
    "the maximum of two": "return torch.max(t, y)[1] / 2",
}


@pytest.mark.parametrize("name", FIXED)
def test_fixed(name, tmp_path):
    before, after = map(function, FIXED[name])
    assert outcome(project(tmp_path, before)) == (after, [])


@pytest.mark.parametrize("name", REPORTED)
def test_reported_and_left(name, tmp_path):
    body, severity = REPORTED[name]
    assert outcome(project(tmp_path, function(body))) == (function(body), [severity])


@pytest.mark.parametrize("name", UNTOUCHED)
def test_untouched(name, tmp_path):
    assert outcome(project(tmp_path, function(UNTOUCHED[name])))[0] == function(UNTOUCHED[name])


def test_dtypes_are_not_followed_off_the_path(tmp_path):
    code = "import torch\n" + function("return t.long() / 2, ~t.byte()")
    assert outcome(project(tmp_path, "", train=code)) == ("", [])


def test_a_complement_that_a_caller_inverts_is_left(tmp_path):
    code, caller = function("return 1 - (t > 0)"), "from ops import f as g\nkeep = ~g(1, 2, 3)\n"
    assert outcome(project(tmp_path, code, train=caller)) == (code, ["error"])


def test_an_unknown_mask_is_left_while_a_caller_flips_bytes(tmp_path):
    code = function("return x.masked_fill(y, 0)")
    caller = "import torch\nfrom ops import f\nf(1, ~torch.ByteTensor([1]), 3)\n"
    assert outcome(project(tmp_path, code, train=caller)) == (code, ["warning"])


@pytest.mark.parametrize(
    ("body", "other", "left"),
    [
        ("return x.masked_fill(y, 0)", "return f(x, ~keep, 1)", ["warning"]),
        ("return x.masked_fill(y.byte(), 0)", "return f(x, ~keep, 1)", ["error"]),
        ("return x.masked_fill(y, 0)", "return f(x, ~(keep > 0), 1), x[~keep]", []),
        ("return y(1 - (t > 0))", "return x[~keep]", ["error"]),
        ("return t, 1 - (t > 0)", "_, m = f(x, x, x)\n    return x[~m]", ["error"]),
        ("return (1 - (t > 0)).float()", "return x[~keep]", []),
        ("return 1 - (t > 0)", "return x[~(keep > 0)]", []),
    ],
)
def test_bytes_are_kept_from_an_inversion_elsewhere(body, other, left, tmp_path):
    caller = f"from ops import f\ndef g(x, keep):\n    {other}\n"
    code, found = outcome(project(tmp_path, function(body), train=caller))
    assert (code == function(body), found) == (bool(left), left)


@pytest.mark.parametrize(
    "mask",
    [
        "torch.nn.Parameter(~y, requires_grad=False)",
        "torch.unbind(~y)[0]",
        "torch.where(t > 0, ~y, y)",
        "torch.max(torch.eye(2).byte(), ~y)",
        "torch.nn.utils.rnn.pad_sequence([~k for k in y])",
        "{'pad': ~y}['pad']",
        "list(map(lambda k: ~k, y))[0]",
    ],
)
def test_flipped_bytes_may_pass_through_what_is_not_followed(mask, tmp_path):
    code = function(f"return x.masked_fill({mask}, 0)")
    after, left = outcome(project(tmp_path, code))
    assert (after, len(left)) == (code, 1)


def test_a_fresh_mask_is_converted_whatever_else_is_flipped(tmp_path):
    code = function("return x.masked_fill(torch.ones(y, y).triu(1).byte(), 0), ~y")
    assert outcome(project(tmp_path, code)) == (code.replace("byte()", "byte().bool()"), [])


@pytest.mark.parametrize(("step", "left"), [("+=", ["error"]), ("|=", [])])
def test_a_kernel_is_not_handed_a_mask_that_lost_its_count(step, left, tmp_path):
    code = function(f"mask = t > 0\nmask {step} t > 1\nreturn ext.run(mask)")
    kernel = "int run(at::Tensor m) { return m.data_ptr<uint8_t>()[0]; }"
    after, found = outcome(project(tmp_path, code, kernel))
    assert (after == code, found) == (bool(left), left)


@pytest.mark.parametrize(("second", "left"), [("y.data", ["error"]), ("y", [])])
def test_one_tensor_does_not_answer_for_another_that_is_unwrapped(second, left, tmp_path):
    code = function(f"if isinstance(x, Variable):\n    return f(x.data, {second}, t)\nreturn x - y")
    after, found = outcome(project(tmp_path, code))
    assert (after == code, found) == (bool(left), left)


@pytest.mark.parametrize("mask", ["y.byte()", "1 - y"])
def test_undated_code_may_be_handed_flipped_bytes(mask, tmp_path):
    code = function(f"return x.masked_fill({mask}, 0)")
    caller = "import torch\nfrom ops import f\nf(1, ~torch.ByteTensor([1]), 3)\n"
    assert outcome(project(tmp_path, code, train=caller), from_torch=None) == (code, ["error"])


@pytest.mark.parametrize(
    "code",
    [
        "own = torch.utils.cpp_extension.load('own', ['ext.cpp'])\ndef f(x, m):\n    own.masked_fill(x, m)\n",
        "class Net:\n    def forward(self, x, m):\n        return self.masked_fill(x, m)\n",
    ],
)
def test_a_kernel_or_a_layer_is_not_taken_for_a_method_of_tensors(code, tmp_path):
    assert outcome(project(tmp_path, code))[0] == code


@pytest.mark.parametrize(("other", "left"), [("slow", ["warning"]), ("None", [])])
def test_a_fallback_in_python_is_not_handed_bytes(other, left, tmp_path):
    code = "import slow\n" + function(f"mask = x > 0\nop = ext if y else {other}\nreturn op.run(mask)")
    kernel = "int run(at::Tensor m) { return m.data_ptr<uint8_t>()[0]; }"
    slow = "def run(mask):\n    return ~mask\n" if left else ""
    after, found = outcome(project(tmp_path, code, kernel, slow=slow))
    assert (after == code, found) == (bool(left), left)


def test_an_undated_buffer_that_may_go_elsewhere_is_left(tmp_path):
    code = function("out = x.clone()\nif y:\n    ext.run(out)\nreturn out")
    assert outcome(project(tmp_path, code, CHECKED), from_torch=None) == (code, ["warning"])


SCRIPTED = """def hide(x, mask):
    return x.masked_fill(mask, 0.0) + x.masked_fill(~mask, 1.0)


print(torch.jit.script(hide)(torch.tensor([2.0, 3.0]), torch.ByteTensor([1, 0])).tolist())
"""


def test_a_converted_mask_compiles_as_torchscript(torch_python, tmp_path):
    assert outcome(project(tmp_path, SCRIPTED))[1] == []
    write(tmp_path, {"ext.py": ""})
    done = subprocess.run([torch_python, "ops.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "[2.0, 4.0]\n", done.stderr


def test_a_mask_is_not_viewed_as_bytes_in_torchscript(tmp_path):
    code = "@torch.jit.script\ndef f(x):\n    mask = x > 0\n    return torch.ops.mine.run(mask)\n"
    kernel = "int run(at::Tensor m) { return m.data_ptr<uint8_t>()[0]; }"
    assert outcome(project(tmp_path, code, kernel)) == (code, ["error"])


def test_the_helper_is_set_apart_from_a_keyword(tmp_path):
    code, _ = outcome(project(tmp_path, function("return(x.float() > 0) - y")))
    assert "return _as_bytes(x.float() > 0) - y" in code


def test_a_range_is_not_divided_as_integers_where_it_may_have_held_floats(tmp_path):
    code = function("return 2 * torch.arange(len(x)) / len(x)")
    kernel = 'void run(at::Tensor x) { AT_CHECK(x.dim(), "x"); }'
    assert outcome(project(tmp_path, code, kernel), from_torch=None) == (code, ["warning"])


@pytest.mark.parametrize("step", ["q /= y", "q[:, 0] /= 2", "q.div_(y)", "q *= 2.0", "s = 0.5\nq.mul_(s)"])
def test_a_quotient_stays_floats_for_a_later_step_in_place(step, tmp_path):
    code = function(f"q = t.long() / 4\n{step}")
    after, left = outcome(project(tmp_path, code))
    assert after == code
    assert "warning" in left


@pytest.mark.parametrize(("member", "is_fixed"), [("stride", False), ("size", True)])
def test_a_buffer_may_be_indexed_with_its_models_strides(member, is_fixed, tmp_path):
    kernel = f"void run(at::Tensor x, at::Tensor out) {{ launch(out.data_ptr(), x.{member}(0)); }}"
    code, _ = outcome(project(tmp_path, function("ext.run(x, torch.zeros_like(x))"), kernel))
    assert ("memory_format" in code) is is_fixed


LAYOUT_CHECKS = {
    "DENSE(x);": True,
    "INPUT(x);": True,
    "COLUMNS(x);": False,
    "DENSE(x.t());": False,
    "FORMAT(x, at::MemoryFormat::ChannelsLast);": False,
    "if (x.dim() < 4) { DENSE(x); }": False,
    "if (x.dim() == 4) return; DENSE(x);": False,
    "x = x.t(); DENSE(x);": False,
}


@pytest.mark.parametrize("body", LAYOUT_CHECKS)
def test_only_a_plain_check_shows_that_a_buffer_is_refused(body, tmp_path):
    kernel = (
        '#define DENSE(a) TORCH_CHECK(a.is_contiguous(), #a " must be contiguous")\n'
        "#define INPUT(a) TORCH_CHECK(a.is_cuda()); DENSE(a)\n"
        "#define COLUMNS(a) TORCH_CHECK(a.t().is_contiguous())\n"
        "#define FORMAT(a, f) TORCH_CHECK(a.is_contiguous(f))\n"
        f"void run(at::Tensor x) {{ {body} x.data_ptr<float>()[0] = 1; }}"
    )
    code, _ = outcome(project(tmp_path, function("ext.run(x.clone())"), kernel), from_torch=None)
    assert ("memory_format" in code) is LAYOUT_CHECKS[body]


@pytest.mark.parametrize("other", ["y.sum(1)", "torch.sum(x, y)"])
def test_dimensions_are_kept_by_all_reductions_or_none(other, tmp_path):
    code = function(f"return (torch.sum(x, 1) / {other}).squeeze()")
    assert outcome(project(tmp_path, code), from_torch="0.1") == (code, ["warning"])


def test_a_method_of_the_project_is_not_taken_for_torchs(tmp_path):
    own = "class Grid:\n    def masked_fill(self, cells, value): ...\n    def clone(self): ...\n"
    code = function("ext.run(x.clone())\nreturn x.masked_fill(y, 0)")
    after = code.replace("clone()", "clone().contiguous()")
    assert outcome(project(tmp_path, code, grid=own)) == (after, ["warning"])


@pytest.mark.parametrize(("kernel", "left"), [(CHECKED, []), (RAW, ["warning"])])
def test_a_buffer_that_the_kernel_refuses_is_mended_at_any_age(kernel, left, tmp_path):
    code, found = outcome(project(tmp_path, function("ext.run(x.clone())"), kernel), from_torch=None)
    assert ("memory_format" in code, found) == (not left, left)


def test_a_buffer_may_have_to_match_another_argument(tmp_path):
    kernel = "void run(at::Tensor a, at::Tensor b) { launch(a.data_ptr(), b.data_ptr()); }"
    code = function("ext.run(x.detach(), torch.zeros_like(x))")
    assert outcome(project(tmp_path, code, kernel)) == (code, ["warning"])


def test_a_kernel_that_makes_the_model_contiguous_wants_the_buffer_so(tmp_path):
    body = "a.contiguous(); launch(b.data_ptr(), c.data_ptr());"
    kernel = f"void run(at::Tensor a, at::Tensor b, at::Tensor c) {{ {body} }}"
    code, left = outcome(project(tmp_path, function("ext.run(x, y, torch.zeros_like(x))"), kernel))
    assert "torch.zeros_like(x, memory_format=torch.contiguous_format)" in code and not left


MODEL_READS = {
    "f(PTR(a));": False,
    "auto in = a; f(in.data_ptr<float>());": False,
    "auto in = a.cpu(); f(in.data_ptr<float>());": False,
    "f(at::sigmoid(a).data_ptr<float>());": False,
    "a.size(0); a.accessor<float, 2>();": True,
}


@pytest.mark.parametrize("read", MODEL_READS)
def test_a_buffer_may_have_to_match_a_model_that_is_not_followed(read, tmp_path):
    kernel = "#define PTR(x) x.data_ptr<float>()\n"
    kernel += f"void run(at::Tensor a, at::Tensor b) {{ {read} f(b.data_ptr()); }}"
    code, _ = outcome(project(tmp_path, function("ext.run(x, torch.zeros_like(x))"), kernel))
    assert ("memory_format" in code) is MODEL_READS[read]


@pytest.mark.parametrize(("first", "is_fixed"), [("y", False), ("y.contiguous()", True)])
def test_a_buffer_has_to_suit_every_call(first, is_fixed, tmp_path):
    kernel = "void run(at::Tensor a, at::Tensor b) { launch(a.data_ptr(), b.data_ptr()); }"
    body = f"out = torch.zeros_like(x)\next.run({first}, out)\next.run(y.contiguous(), out)"
    code, _ = outcome(project(tmp_path, function(body), kernel))
    assert ("memory_format" in code) is is_fixed


@pytest.mark.parametrize(("last", "fixes"), [("torch.ones_like(x)", 0), ("y.contiguous()", 2)])
def test_a_check_stays_while_another_buffer_would_be_scrambled(last, fixes, tmp_path):
    body = 'TORCH_CHECK(a.is_contiguous(), "a"); a.data_ptr(); launch(b.data_ptr(), c.data_ptr());'
    kernel = f"void run(at::Tensor a, at::Tensor b, at::Tensor c) {{ {body} }}"
    call = f"ext.run(torch.zeros_like(x), torch.empty_like(x), {last})"
    assert outcome(project(tmp_path, function(call), kernel))[0].count("memory_format") == fixes


COUNTED_MASKS = {
    "mask = torch.zeros_like(t > 0)\next.run(mask, x)\nreturn mask.float()": False,
    "mask = (x > 0).clone()\next.run(mask, x)\nreturn mask == 3": False,
    "mask = x > 0\next.run(mask)\nreturn mask.long()": False,
    "mask = x > 0\nmask += y > 0\nreturn ext.run(mask)": False,
    "mask = (x > 0) + (y > 0)\nreturn ext.run(mask == 2)": False,
    "mask = torch.zeros_like(t > 0)\next.run(mask, x)\nreturn x[mask]": True,
    "mask = x > 0\nfound = ext.run(mask, y)\nreturn found, mask": False,
    "mask = x > 0\nfound = ext.run(mask.contiguous())\nreturn mask == found": False,
    "mask = x > 0\next.run(mask.data)\nreturn mask.sum()": False,
    "mask = x > 0\next.run(mask[0])\nreturn mask.sum()": False,
    "mask = x > 0\nreturn ext.run(mask[0]) + ext.run(mask[1])": True,
    "mask = x > 0\nreturn mask.float() * ext.run(mask)": True,
    "mask = x > 0\nreturn ext.run(mask) + ext.run(mask)": True,
    "mask = x > 0\nmask |= y > 0\nreturn ext.run(mask)": True,
}


@pytest.mark.parametrize("body", COUNTED_MASKS)
def test_a_bool_is_not_viewed_as_bytes_that_may_count(body, tmp_path):
    code, _ = outcome(project(tmp_path, function(body), "void run(at::Tensor m) { m.data_ptr<uint8_t>(); }"))
    assert ("view(torch.uint8)" in code) is COUNTED_MASKS[body]


READ = "m.data_ptr<uint8_t>()[0]"
MASK_KERNELS = {
    f"return {READ};": True,
    f"ON_GPU(m); m = m.contiguous(); return m.numel() + {READ};": True,
    "return m.view({-1}).data_ptr<uint8_t>()[0];": True,
    "return m.view(torch::kUInt8).data_ptr<uint8_t>()[0];": False,
    f"if (m.scalar_type() == torch::kBool) return 0; return {READ};": False,
    f"m = m.to(torch::kUInt8); return {READ};": False,
    f"IS_BOOL(m); return {READ};": False,
    f"return elsewhere(m) ? 0 : {READ};": False,
}


@pytest.mark.parametrize("body", MASK_KERNELS)
def test_a_mask_becomes_bytes_only_for_a_kernel_that_takes_nothing_else(body, tmp_path):
    kernel = (
        '#define ON_GPU(x) TORCH_CHECK(x.is_cuda(), "")\n'
        '#define IS_BOOL(x) TORCH_CHECK(x.is_cuda() && x.dtype() == torch::kBool, "")\n'
        f"int run(at::Tensor m) {{ {body} }}"
    )
    code, _ = outcome(project(tmp_path, function("mask = x > 0\nreturn ext.run(mask)"), kernel))
    assert ("mask.view(torch.uint8)" in code) is MASK_KERNELS[body]


def forward(body, base="torch.autograd.Function"):
    head = f"class A({base}):\n    @staticmethod\n    def forward(ctx, x, mean, on):\n"
    tail = "\n\n    @staticmethod\n    def backward(ctx, grad):\n        return grad\n"
    return head + textwrap.indent(body, " " * 8) + tail


@pytest.mark.parametrize(
    "body",
    [
        "mean.mul_(0.9).add_(x.mean())\nctx.mark_dirty(x, mean)\nreturn ext.run(x)",
        "ext.run(x, mean)\nctx.mark_dirty(x, mean)\nreturn ext.run(x)",
        "x = x.contiguous()\nupdate(ctx, mean)\nctx.mark_dirty(x, mean)\nreturn x",
        "if on:\n    m = x.sum()\n    ctx.mark_dirty(x, mean)\nelse:\n    m = mean\nreturn ext.run(x, m)",
        "if on:\n    return ext.run(x, mean)\nctx.mark_dirty(x, mean)\nreturn ext.run(x)",
    ],
)
def test_a_mark_goes_if_the_tensor_cannot_be_returned(body, tmp_path):
    after = body.replace("mark_dirty(x, mean)", "mark_dirty(x)")
    assert outcome(project(tmp_path, forward(body))) == (forward(after), [])


@pytest.mark.parametrize(
    "rest",
    [
        "return ext.run(x)",
        "return torch.ops.mine.add(mean, x)",
        "return ext.run(x.contiguous())",
        "return torch.add(mean, 1, out=x)",
        "return x.mul_(2)",
        "return x.float()",
        "outs = [x]\nreturn tuple(outs)",
        "outs = []\nouts.append(x)\nreturn outs[0]",
        "ctx.result = x\nreturn finish(ctx)",
        "mean = x\nreturn mean",
        "mean += (x,)\nreturn mean",
        "return (lambda: x)()",
        "return mean if on else x",
    ],
)
def test_a_mark_stays_if_the_tensor_may_be_returned(rest, tmp_path):
    code = forward(f"ctx.mark_dirty(x)\n{rest}")
    assert outcome(project(tmp_path, code)) == (code, [])


@pytest.mark.parametrize(
    "code",
    [
        forward("ctx.mark_dirty(x, mean)\nreturn ext.run(x, mean)"),
        forward("ctx.mark_dirty(x, mean)\nreturn x", base="Layer"),
    ],
)
def test_a_mark_that_throws_is_reported_without_proof(code, tmp_path):
    assert outcome(project(tmp_path, code)) == (code, ["error"])


@pytest.mark.parametrize(
    "body",
    [
        "if isinstance(x, Variable):\n    return f(x.data, y, t) if x.grad_fn else x.numpy()",
        "if not y:\n    return x\nif isinstance(x, Variable):\n    return f(x.data, y - 1, t)",
    ],
)
def test_a_recursion_that_may_end_is_left(body, tmp_path):
    assert outcome(project(tmp_path, function(body))) == (function(body), ["warning"])


@pytest.mark.parametrize(("call", "left"), [("torch.sum(x, 1)", []), ("x.cuda().sum(1)", ["warning"])])
def test_a_dimension_is_kept_only_for_a_proven_tensor(call, left, tmp_path):
    code, found = outcome(project(tmp_path, function(f"return {call}.expand_as(x)")), from_torch="0.1")
    assert ("keepdim" in code, found) == (not left, left)


def test_a_pin_alone_keeps_no_dimension(tmp_path):
    code = function("return torch.cat(t), (torch.max(x, 1)[1] == y).sum()")
    tree = write(
        project(tmp_path, code, "void run(at::Tensor x) { x.data<float>(); }"), {"env.yml": "pytorch=0.1"}
    )
    assert outcome(tree, from_torch=None) == (code, ["warning"])


LOOK_ALIKES = """import torch


class Reading:
    def float(self):
        return 0.75


def background(scores):
    return 1 - (scores.float() > 0.5)


def history(weight):
    loss = torch.zeros(1) + weight.sum()
    loss.backward()
    return torch.stack([loss.data[0]])


votes = background(torch.tensor([0, 0, 1])) + background(torch.tensor([0, 1, 1]))
print(votes.tolist(), votes.argmax().item(), background(Reading()))
print(history(torch.ones(2, requires_grad=True)).tolist())
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_helper_is_written_once_with_the_files_line_ends(newline, tmp_path):
    code = LOOK_ALIKES + "print(1 - votes.eq(0))\n"
    migrate(write(tmp_path, {"masks.py": code.replace("\n", newline)}))
    text = (tmp_path / "masks.py").read_bytes().decode()
    assert (text.count("def _as_bytes"), text.count("1 - _as_bytes(")) == (1, 2)
    assert text.count("\n") == text.count(newline)


def test_what_only_looks_like_a_tensor_still_works(torch_python, tmp_path):
    migrate(write(tmp_path, {"masks.py": LOOK_ALIKES}))
    done = subprocess.run([torch_python, "masks.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "[2, 1, 0] 0 0\n[2.0]\n", done.stderr


def test_a_tensor_whose_view_is_returned_keeps_its_mark(tmp_path):
    code = """class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        x.mul_(2)
        ctx.mark_dirty(x)
        return x.view(-1)
"""
    assert outcome(project(tmp_path, code))[0] == code


def test_a_total_that_becomes_a_number_gets_no_method(tmp_path):
    code, left = outcome(project(tmp_path, function("return 1 - (t.max().data[0] > 0)")))
    assert "return 1 - _as_bytes(t.max().item() > 0)" in code
    assert left == []


@pytest.mark.parametrize(
    "body",
    [
        "a, b = t.sum().data[0], y\nreturn a, b.cpu()",
        "d = {'n': t.sum().data[0], 'y': y}\nreturn d['n'], d['y'].cpu()",
    ],
)
def test_a_total_beside_a_tensor_becomes_a_number(body, tmp_path):
    code = function(body)
    assert outcome(project(tmp_path, code)) == (code.replace(".data[0]", ".item()"), [])
