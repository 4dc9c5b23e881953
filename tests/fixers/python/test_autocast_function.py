"""When the hint is applied, what it declines, and what its fix computes."""

import subprocess

import pytest
from trees import FIXTURES, copy, inside, migrate, plan, read, write

from thc2aten.doctor.offers import with_offers_tried
from thc2aten.doctor.pasted_log import diagnose_log

RULE = "autocast-function"
HEAD = "import torch\nimport scaling\n\n\n"
FUNCTION = """class Op(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, other):
        {}
"""
PLAIN = FUNCTION.format("return scaling.twice(x)")
LEGACY = """class Op(torch.autograd.Function):
    def forward(self, x):
        return scaling.twice(x)

result = Op()(torch.ones(1))
"""
APEX = "\n\ntwice = amp.float_function(scaling.twice)\n"


@pytest.fixture
def tree(tmp_path):
    return copy(FIXTURES / RULE / "before", tmp_path / "tree")


def hints(result):
    return [finding for finding in result.findings if finding.rule == RULE]


def test_it_is_applied_only_when_it_is_selected(tree):
    assert hints(plan(tree)) == []
    shown = plan(tree, hints=True)
    assert len(hints(shown)) == 3 and shown.patch == b""
    migrate(tree, select=[RULE])
    assert read(tree) == read(FIXTURES / RULE / "after")


@pytest.mark.parametrize(
    "body",
    [
        "ctx.mark_dirty(x); return scaling.twice(x)",
        "other.data.mul_(2); return scaling.twice(x)",
        "other[0] = 1; return scaling.twice(x)",
        "other += 1; return scaling.twice(x)",
        "scaling.square(x, other)",
        "other = other.contiguous(); scaling.square(x * 2, other); return other",
        "other.flatten().add_(1); return scaling.twice(x)",
        "torch.add(x, 1, out=other); return scaling.twice(x)",
        "torch.distributed.all_reduce(other); return scaling.twice(x)",
        "for each in other: each.zero_()\n        return scaling.twice(x)",
        "scaling.square(*other); return x * 2",
        "fill(x, other); return scaling.twice(x)\ndef fill(a, b):\n    b.copy_(a)",
    ],
)
def test_a_function_that_writes_into_an_input_is_only_reported(body, tree):
    [finding] = hints(plan(write(tree, {"layers.py": HEAD + FUNCTION.format(body)}), select=[RULE]))
    assert finding.fix is None and "writes into an input" in finding.message


@pytest.mark.parametrize(
    "layers",
    [
        HEAD
        + FUNCTION.format("other = other.clone().mul_(2); return scaling.product(x, other)")
        + "\n    @staticmethod\n    def backward(ctx, g):\n        return g, g",
        HEAD + FUNCTION.format("run = scaling.twice if other else scaling.square; return run(x)"),
        HEAD + FUNCTION.format("return scaling.twice(x) * other.float()"),
        HEAD + FUNCTION.format("return fill(x, x * 2)\ndef fill(a, b):\n    return b.add_(scaling.twice(a))"),
        HEAD + LEGACY,
        "from apex import amp\n" + HEAD + PLAIN + APEX,
        "from apex import amp\n" + HEAD + APEX + PLAIN,
        (HEAD + PLAIN).replace("    ", "\t").replace("\n", "\r\n"),
    ],
    ids=[
        "a copy is written",
        "chosen",
        "another input is cast",
        "a helper writes a buffer",
        "legacy",
        "apex below",
        "apex above",
        "tabs",
    ],
)
def test_one_run_mends_it_with_one_helper(layers, tree):
    rules = [RULE, "legacy-function", "apex-amp"]
    result = migrate(write(tree, {"layers.py": layers}), select=rules)
    text = read(tree)["layers.py"].decode()
    assert all(finding.fixed for finding in result.findings)
    assert (text.count("def _autocast_to("), text.count("def apply(")) == (1, 1)
    assert plan(tree, select=rules).findings == []


def test_a_write_in_the_native_code_is_seen(tree):
    native = (tree / "scaling.cc").read_text().replace("  return out;", "  x.zero_();\n  return out;")
    [finding] = hints(plan(write(tree, {"scaling.cc": native, "layers.py": HEAD + PLAIN}), select=[RULE]))
    assert finding.fix is None


def test_a_function_with_an_apply_of_its_own_is_only_reported(tree):
    [finding] = hints(plan(write(tree, {"layers.py": HEAD + PLAIN + "\n    apply = print\n"}), select=[RULE]))
    assert finding.fix is None


def test_an_extension_for_the_cpu_is_left(tree):
    native = "".join(line for line in (tree / "scaling.cc").open() if "cuda" not in line or "void" in line)
    assert hints(plan(write(tree, {"scaling.cc": native}), hints=True)) == []


TRACEBACK = """Traceback (most recent call last):
  File "train.py", line 5, in <module>
    loss = layer(x)
           ^^^^^^^^
  File "layers.py", line 10, in forward
    return scaling.twice(x.contiguous())
RuntimeError: {}
"""


@pytest.mark.parametrize(
    "error",
    [
        "\"twice\" not implemented for 'Half'",
        "\"square\" not implemented for 'BFloat16'",
        "expected scalar type Half but found Float",
        "expected scalar type Float but found Half",
    ],
)
def test_doctor_names_the_hint_for_an_error_in_a_function(error, tree):
    log = TRACEBACK.format(error)
    with inside(tree):
        [found] = with_offers_tried(list(diagnose_log(log, None)), lambda at: plan(at, hints=True).findings)
    assert found.command == f"thc2aten migrate --select {RULE} ."
    [in_a_module] = diagnose_log(log.replace("train.py", "/env/torch/nn/modules/module.py"), None)
    assert in_a_module.rule is None


# Stands in for the extension: it takes float32 alone, and is wrong if autocast is left on inside.
SCALING = """
import torch

def product(x, by):
    assert x.dtype == by.dtype in (torch.float32, torch.float64) and not torch.is_autocast_enabled()
    return x * by

def twice(x):
    return product(x, torch.full_like(x, 2))

def square(x):
    return product(x, x)
"""
CHECK = """
import sys, warnings
import torch

warnings.simplefilter("error")
device = sys.argv[1]
if device == "cpu":
    torch.Tensor.is_cuda = True
from layers import Square, Twice, product

for short in (torch.float16, torch.bfloat16):
    x = torch.full([1], 3, dtype=short, device=device, requires_grad=True)
    weight = torch.full([1], 5.0, device=device, requires_grad=True)
    torch.set_autocast_enabled(True)
    loss = product(Twice.apply(x), weight) + product(x, weight)
    loss.backward()
    assert (loss.dtype, x.grad.dtype, weight.grad.dtype) == (torch.float32, short, torch.float32)
    assert (loss.item(), x.grad.item(), weight.grad.item()) == (45, 15, 9)
    [slope] = torch.autograd.grad(Square.apply(x), x, create_graph=True)
    assert (slope.item(), torch.autograd.grad(slope, x)[0].item()) == (6, 2)
    assert Twice.apply(x.double()).dtype == torch.float64 and torch.is_autocast_enabled()
    torch.set_autocast_enabled(False)
    assert Twice.apply(weight).item() == 10
"""


def check_numbers(python, device, tree):
    migrate(tree, select=[RULE])
    subprocess.run([python, "-B", "-c", CHECK, device], cwd=write(tree, {"scaling.py": SCALING}), check=True)


def test_values_and_gradients_are_right_under_autocast(torch_python, tree):
    check_numbers(torch_python, "cpu", tree)


@pytest.mark.gpu
def test_they_are_right_on_a_gpu(gpu, torch_python, tree):
    check_numbers(torch_python, "cuda", tree)
