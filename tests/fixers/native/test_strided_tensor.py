"""What strided-tensor and strided-gradient rest on, and where they decline."""

import textwrap

import pytest
from trees import migrate, plan, write

SETUP = "from torch.utils.cpp_extension import CUDAExtension\nCUDAExtension('ext', ['ext.cu'])\n"
HEAD = """#include <torch/extension.h>
#define PTR(t) t.data_ptr<float>()
#define DENSE(t) TORCH_CHECK(t.is_contiguous(), #t " must be contiguous")
__global__ void k(float* from, float* to) { to[threadIdx.x] = from[threadIdx.x]; }
"""
LAUNCH = "k<<<1, 8>>>(PTR(x), PTR(out));"
COPY = "x = x.contiguous();"
BUFFER = "const thc2aten::ContiguousOutput out_buffer(out);"
OWN_BUFFER = "const thc2aten::ContiguousOutput x_buffer(x);"
RULES = ["strided-tensor", "strided-gradient", "python-buffer"]


def project(
    folder, body=LAUNCH, python="ext.run(x, y)", helpers="", parameters="at::Tensor x, at::Tensor out"
):
    native = f"{HEAD}{helpers}\nvoid run({parameters}) {{\n  {body}\n}}\n"
    native += 'PYBIND11_MODULE(ext, m) { m.def("run", &run); }\n'
    is_whole = python.startswith(("class", "def"))
    wrapper = python if is_whole else "def f(x, y):\n" + textwrap.indent(python, "    ")
    files = {"setup.py": SETUP, "ext.cu": native, "ops.py": f"import ext\nimport torch\n\n\n{wrapper}\n"}
    return write(folder, files)


def outcome(tree, **options):
    """The statements that a default run adds, and the fixes of the findings that it leaves."""
    names = ("ext.cu", "ops.py")
    before = {line for name in names for line in (tree / name).read_text().splitlines()}
    findings = migrate(tree, select=RULES, **options).findings
    assert plan(tree, select=RULES, **options).patch == b""
    after = (line for name in names for line in (tree / name).read_text().splitlines())
    added = [line.strip() for line in after if line not in before and not line.startswith("#")]
    return added, [finding.fix for finding in findings if not finding.fixed]


WRITES = {
    "a kernel": ("k<<<1, 8>>>(nullptr, PTR(x));", True),
    "a step": ("float* p = PTR(x); *p++ += 1;", True),
    "an atomic": ("atomicAdd(&PTR(x)[3], 1);", True),
    "a reference": ("float& cell = PTR(x)[3]; cell = 1;", True),
    "a helper's reference": ("clear(PTR(x)[3]);", True),
    "a member of an element": ("((float2*)x.data_ptr())[3].y = 1;", True),
    "a copy to it": ("cudaMemcpy(PTR(x), nullptr, 8, cudaMemcpyDefault);", True),
    "a product's result": ("cublasSgemm(h, n, n, 2, 2, 2, one, a, 2, b, 2, one, PTR(x), 2);", True),
    "an operator in place": ("x.select(0, 0).zero_(); k<<<1, 8>>>(PTR(x), nullptr);", True),
    "an accessor": ("x.accessor<float, 1>()[0] = PTR(x)[1];", True),
    "a pointer that a helper returns": ("row(x)[1] = 0;", True),
    "a reference that a helper returns": ("cell(PTR(x), 3) = 1;", True),
    "a macro that assigns": ("SET(PTR(x)[3]);", True),
    "a macro that names the tensor itself": ("LAUNCH_ON(8);", True),
    "a macro that names the pointer itself": ("float* p = PTR(x); CELL = 1;", True),
    "a functor": ("Clip clip; clip(PTR(x)[3]);", True),
    "a template's static method": ("Op::apply(PTR(x)[3]);", True),
    "a library's method": ("Scan(room).InclusiveSum(1, PTR(x)[3]);", True),
    "an operand of asm": ('asm("mov.f32 %0, 0;" : "=f"(PTR(x)[3]));', True),
    "a cast to a reference": ("reinterpret_cast<int&>(PTR(x)[3]) = 0;", True),
    "an array in an element": ("float* cells = ((Row*)x.data_ptr())[3].cells; cells[1] = 0;", True),
    "pointers that trade places": (
        "float *a = PTR(x), *b = 0; while (more()) { k<<<1, 8>>>(a, b); float* c = a; a = b; b = c; }",
        True,
    ),
    "an indexed view": ("x.index({0}).zero_(); k<<<1, 8>>>(PTR(x), nullptr);", True),
    "new memory": ("k<<<1, 8>>>(PTR(x), nullptr); x.set_data(at::zeros({8}));", True),
    "a functor's operand": ("Clip clip; float clipped = clip(PTR(x)[3]);", False),
    "an element that is collected": ("found.push_back(PTR(x)[3]);", False),
    "an element that is printed": ('printf("%f", PTR(x)[3]);', False),
    "one element of several numbers": ("float4 row = *(float4*)x.data_ptr();", False),
    "a copy of an element": ("float cell = PTR(x)[3]; cell += 1;", False),
    "a copy from it": ("cudaMemcpy(nullptr, PTR(x), 8, cudaMemcpyDefault);", False),
    "a product's factor": ("cublasSgemm(h, n, n, 2, 2, 2, one, a, 2, PTR(x), 2, one, c, 2);", False),
    "a binary that takes const": ("built_elsewhere(PTR(x));", False),
    "a buffer that is made like it": (
        "auto like = at::empty_like(x); k<<<1, 8>>>(nullptr, PTR(like));",
        False,
    ),
    "an accessor's memory": ("k<<<1, 8>>>(x.accessor<float, 2>()[1].data(), nullptr);", False),
    "strides that reach no use": ("ignore(PTR(x), x.stride(0));", False),
    "a branch that does not check": ("if (x.is_cuda()) { DENSE(x); return; } ignore(PTR(x), 0);", False),
}
HELPERS = """__device__ void atomicAdd(at::Half* cell, at::Half value) {}
#define SET(place) place = 1
#define LAUNCH_X(n) k<<<1, n>>>(nullptr, x.data_ptr<float>())
#define LAUNCH_ON(n) LAUNCH_X(n)
#define CELL p[3]
float& cell(float* values, int i) { return values[i]; }
void clear(float& cell) { cell = 0; }
float* row(at::Tensor t) { return t[1].data_ptr<float>(); }
void built_elsewhere(const float* values);
float ignore(float* values, int stride) { return values[1]; }"""


@pytest.mark.parametrize("case", WRITES)
def test_only_what_is_written_is_copied_back(case, tmp_path):
    body, is_written = WRITES[case]
    assert outcome(project(tmp_path, body, helpers=HELPERS)) == ([OWN_BUFFER if is_written else COPY], [])


CALLERS = {
    "ext.run(x, torch.empty_like(x))": [BUFFER, COPY],
    "ext.run(x.contiguous(), torch.empty_like(x))": [BUFFER],
    "ext.run(x, x.new(2, 3).zero_())": [COPY],
    "ext.run(x, x.new(y))": [BUFFER, COPY],
    "ext.run(x, torch.empty(2, 3, memory_format=y))": [BUFFER, COPY],
    "ext.run(x, torch.zeros(3))\next.run(x.contiguous(), y)": [BUFFER, COPY],
    "if y:\n    x = x.contiguous()\next.run(x, torch.zeros(3))": [COPY],
    "assert x.is_contiguous()\nx = x[:, 0]\next.run(x, torch.zeros(3))": [COPY],
    "return ext.run": [BUFFER, COPY],
    "x = x.contiguous()\next.run(x, torch.empty_like(x))": [],
    "if not x.is_contiguous():\n    x = x.contiguous()\next.run(x, x.clone())": [],
}


@pytest.mark.parametrize("python", CALLERS)
def test_what_every_caller_sees_to_is_left(python, tmp_path):
    assert outcome(project(tmp_path, python=python), from_torch="1.0") == (CALLERS[python], [])


IN_DOUBT = {
    "an unknown callee": {"body": "launch(PTR(x), PTR(out));"},
    "a tensor that goes unseen": {"body": "k<<<1, 8>>>(PTR(x), memory_of(out));"},
    "a pointer that is kept": {"body": f"kept = PTR(out); {LAUNCH}", "helpers": "float* kept;"},
    "a list": {
        "body": "k<<<1, 8>>>(PTR(x), PTR(outs[0]));",
        "parameters": "at::Tensor x, std::vector<at::Tensor> outs",
    },
    "a list of lists": {
        "parameters": "at::Tensor x, at::Tensor out, std::vector<std::vector<at::Tensor>> all"
    },
    "a Python object": {"parameters": "at::Tensor x, at::Tensor out, py::object bias"},
    "a tensor's gradient": {"body": "k<<<1, 8>>>(PTR(x.grad()), PTR(x));"},
    "an optional that cannot be assigned": {
        "body": "k<<<1, 8>>>(PTR(x.value()), PTR(out));",
        "parameters": "c10::optional<const at::Tensor>& x, at::Tensor out",
    },
    "a product that is not BLAS's": {"body": "my_gemm(PTR(out), PTR(x), 2, 2, 2, 2);"},
    "parameters that depend on a macro": {
        "parameters": "at::Tensor x,\n#ifdef N\nint n,\n#endif\nat::Tensor out"
    },
    "a statement that cannot be read": {"body": f"float* p = PTR(x); p[1] @= 2; {LAUNCH}"},
    "some strides": {"body": "k<<<1, x.size(1)>>>(PTR(x) + x.stride(0), PTR(out));"},
    "a native caller that transposes": {
        "helpers": "void run(at::Tensor, at::Tensor);\nvoid g(at::Tensor a) { run(a.t(), a); }"
    },
    "a transposed argument": {"python": "ext.run(x.t(), y)"},
    "a transposed argument of the wrapper": {
        "python": "def f(x, y):\n    ext.run(x, y)\nf(torch.eye(2).T, 1)"
    },
    "a part of a transposed tensor": {"python": "x = x.transpose(1, 2)\next.run(x[0], y)"},
    "a transposed parameter": {"python": "ext.run(torch.nn.Parameter(x.t()), y)"},
    "a transposed keyword argument": {"python": "ext.run(x=x.t(), out=y)"},
    "a slice and its pitch": {"python": "ext.run(x[:, 2:], y, x.size(1))"},
    "a block and a pitch that was unpacked": {
        "python": "rows, pitch = x.shape\nblock = x.narrow(1, 2, 4)\next.run(block, y, pitch)"
    },
    "strides in Python": {"python": "assert x.stride(0) == 1\next.run(x, y)"},
    "channels-last in Python": {"python": "ext.run(x.to(memory_format=torch.channels_last), y)"},
}


@pytest.mark.parametrize("case", IN_DOUBT)
def test_doubt_changes_no_tensor_of_the_call(case, tmp_path):
    assert outcome(project(tmp_path, **IN_DOUBT[case])) == ([], ["unsafe"])


def test_new_code_whose_callers_cannot_be_read_is_left(tmp_path):
    assert outcome(project(tmp_path, python="return ext.run"), from_torch="2.1") == ([], ["unsafe"])


def test_old_code_that_follows_only_some_strides_is_mended(tmp_path):
    tree = project(tmp_path, **IN_DOUBT["some strides"])
    assert outcome(tree, from_torch="1.0") == ([BUFFER, COPY], [])


SEEN_TO = [
    f"DENSE(x); DENSE(out); {LAUNCH}",
    f"if (!x.is_contiguous() || !out.is_contiguous()) throw 1; {LAUNCH}",
    f'at::TensorArg a{{x, "x", 1}}, b{{out, "out", 2}}; at::checkAllContiguous("run", {{a, b}}); {LAUNCH}',
    f"if (x.defined()) DENSE(x); DENSE(out); {LAUNCH}",
    f"TORCH_CHECK(x.stride(-1) == 1); {LAUNCH}",
    f"TORCH_CHECK(x.t().is_contiguous()); {LAUNCH}",
    f"auto format = at::MemoryFormat::ChannelsLast; {LAUNCH}",
    f"if (x.is_sparse()) return; {LAUNCH}",
    "x = x.contiguous(); k<<<1, 8>>>(PTR(x), nullptr);",
    "*PTR(out) = PTR(x)[0];",
    "*(float*)out.data_ptr() = 0;",
    "assert(x.is_contiguous()); k<<<1, 8>>>(PTR(x), nullptr);",
    "k<<<1, 8>>>(PTR(x.to_dense()), PTR(out));",
    "out.copy_(2 * x);",
]


@pytest.mark.parametrize("body", SEEN_TO)
def test_code_that_sees_to_its_layout_has_no_finding(body, tmp_path):
    assert outcome(project(tmp_path, body)) == ([], [])


CHECKS = {
    "assert(x.is_contiguous());": [BUFFER, COPY],
    'if (!x.is_contiguous()) TORCH_WARN("slow");': [BUFFER, COPY],
    "DENSE(x);": [BUFFER],
    "if (!x.is_contiguous()) exit(1);": [BUFFER],
    "if (!x.is_contiguous()) x = x.contiguous();": [BUFFER],
}


@pytest.mark.parametrize("check", CHECKS)
def test_a_tensor_that_gets_past_its_check_changes_with_the_others(check, tmp_path):
    assert outcome(project(tmp_path, f"{check}\n  {LAUNCH}")) == (CHECKS[check], [])


@pytest.mark.parametrize("product", ["x.mm(y)", "at::matmul(y, x)", "at::_sparse_mm(x, y)"])
def test_a_factor_that_may_be_sparse_is_not_copied(product, tmp_path):
    tree = project(tmp_path, f"auto both = {product}; k<<<1, 8>>>(PTR(both), PTR(out));")
    assert outcome(tree) == ([BUFFER], [])


def test_a_copy_goes_ahead_of_the_helper_that_would_refuse_the_tensor(tmp_path):
    tree = project(tmp_path, f"shapes(x); {COPY}", helpers="void shapes(at::Tensor t) { DENSE(t); }")
    assert outcome(tree) == ([COPY], [])


def test_a_new_name_hides_no_other(tmp_path):
    tree = project(tmp_path, "k<<<1, x_arg>>>(PTR(x), nullptr);", parameters="at::Tensor& x, int x_arg")
    assert outcome(tree) == (
        ["void run(at::Tensor& x_arg1, int x_arg) {", "at::Tensor x = x_arg1.contiguous();"],
        [],
    )


def test_python_alone_gets_no_edit_that_the_native_fix_makes_needless(tmp_path):
    tree = project(tmp_path, python="ext.run(x.contiguous(), torch.zeros_like(x))")
    assert plan(tree, "ops.py", from_torch="1.0").findings == []


@pytest.mark.parametrize("way", ["ignored", "suppressed"])
def test_python_gets_its_edit_where_the_native_fix_is_turned_off(way, tmp_path):
    comment = "// thc2aten: ignore[strided-tensor]" if way == "suppressed" else ""
    tree = project(tmp_path, python="ext.run(x.contiguous(), torch.zeros_like(x))", helpers=comment)
    patch = plan(tree, from_torch="1.0", ignore=["strided-tensor"] if way == "ignored" else []).patch
    assert b"torch.zeros_like(x, memory_format=torch.contiguous_format)" in patch


def function(backward, forward="ctx.save_for_backward(x)"):
    return (
        "class F(torch.autograd.Function):\n"
        f"    @staticmethod\n    def forward(ctx, x):\n        {forward}\n"
        f"    @staticmethod\n    def backward(ctx, grad):\n"
        f"        (x,) = ctx.saved_tensors\n        {backward}"
    )


GRADIENT = "grad = grad.contiguous()"
READS_BOTH = "k<<<1, 8>>>(PTR(x), nullptr); k<<<1, 8>>>(PTR(out), nullptr);"
GRADIENTS = {
    "alone": (LAUNCH, function("ext.run(grad, torch.empty_like(grad))"), [GRADIENT], []),
    "beside what forward saw to": (
        READS_BOTH,
        function("ext.run(grad, x)", "ctx.save_for_backward(x.contiguous())"),
        [GRADIENT],
        [],
    ),
    "beside what forward kept in a tuple": (
        READS_BOTH,
        function("n, x = ctx.kept; ext.run(grad, x)", "assert x.is_contiguous(); ctx.kept = (1, x)"),
        [GRADIENT],
        [],
    ),
    "beside another": (READS_BOTH, function("ext.run(grad, x)"), [COPY, "out = out.contiguous();"], []),
    "refused": (f"DENSE(x); {LAUNCH}", function("ext.run(grad, x)"), [BUFFER, GRADIENT], []),
    "refused beside one that is lost": (
        "DENSE(x); launch(PTR(x), PTR(out));",
        function("ext.run(grad, x)"),
        [],
        ["unsafe", "unsafe"],
    ),
    "beside what forward transposed": (
        READS_BOTH,
        function("ext.run(grad, x)", "ctx.save_for_backward(x.t())"),
        [],
        ["unsafe"],
    ),
    "of a later result": (
        "DENSE(x);",
        function("ext.run(grad, x)").replace("ctx, grad", "ctx, first, grad"),
        [GRADIENT],
        [],
    ),
    "of a later result that is there at times": (
        "DENSE(x);",
        function("if ctx.both: ext.run(grad, x)").replace("ctx, grad", "ctx, first, grad"),
        ["grad = None if grad is None else grad.contiguous()"],
        [],
    ),
    "written": (LAUNCH, function("ext.run(x, grad)"), [BUFFER, COPY, GRADIENT], []),
    "absent at times": (
        "DENSE(x);",
        function("ext.run(grad, x)", "ctx.set_materialize_grads(False)"),
        ["grad = None if grad is None else grad.contiguous()"],
        [],
    ),
    "sparse at times": ("DENSE(x);", function("return grad if grad.is_sparse else ext.run(grad, x)"), [], []),
    "given another way": ("if (x.is_contiguous()) x.zero_();", function("ext.run(grad, x)"), [], []),
}


@pytest.mark.parametrize("case", GRADIENTS)
def test_a_gradient_is_copied_in_python_where_that_is_all_it_takes(case, tmp_path):
    body, python, *expected = GRADIENTS[case]
    assert outcome(project(tmp_path, body, python)) == tuple(expected)


@pytest.mark.parametrize(
    ("launch", "added"),
    [
        ("k<<<1, 8>>>(PTR(x.contiguous()), like.contiguous().data_ptr<float>());", [COPY]),
        ("k<<<1, 8>>>(like.contiguous().data_ptr<float>(), nullptr);", []),
        ("like = like.contiguous(); k<<<1, 8>>>(nullptr, like.data_ptr<float>());", []),
    ],
)
def test_a_write_to_a_passing_copy_of_a_buffer_must_land(launch, added, tmp_path):
    assert outcome(project(tmp_path, f"auto like = at::zeros_like(x);\n  {launch}")) == (added, [])


def test_a_refusal_stays_while_it_shields_a_tensor_that_is_not_mended(tmp_path):
    tree = project(tmp_path, f"DENSE(x); {LAUNCH}", function("ext.run(grad, x)"))
    assert [each.fix for each in plan(tree, select=["strided-gradient"]).findings] == ["unsafe"]


def test_the_number_of_rows_is_no_pitch(tmp_path):
    assert outcome(project(tmp_path, python="ext.run(x[:, 2:], y, x.size(0))")) == ([BUFFER, COPY], [])


def test_a_gradient_is_followed_to_an_operator_that_is_registered_by_its_schema(tmp_path):
    tree = project(tmp_path, "k<<<1, 8>>>(PTR(x), nullptr);", function("ext.run(grad, x)"))
    native = (tree / "ext.cu").read_text()
    (tree / "ext.cu").write_text(native.replace('"run"', '"run(Tensor x, Tensor out) -> ()"'))
    assert outcome(tree) == ([GRADIENT], [])
