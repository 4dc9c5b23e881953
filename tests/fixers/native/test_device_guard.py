"""Where the guard goes, and which tensor it takes."""

import pytest
from trees import migrate, plan, read, repository

KERNEL = "__global__ void kernel(float* cells) { cells[0] = 1; }\n"
LAUNCH = "kernel<<<1, 1>>>(x.data_ptr<float>());"
GUARD = "const at::OptionalDeviceGuard device_guard(at::device_of(x));"
ONLY = {"select": ["device-guard"]}


def extension(code, bound='m.def("run", &run);', head="#include <torch/extension.h>\n"):
    return f"{head}{KERNEL}{code}\nPYBIND11_MODULE(ops, m) {{ {bound} }}\n"


def guarded(tmp_path, text, **others):
    files = {"ops.cu": text, **{f"{name}.py": code for name, code in others.items()}}
    migrate(repository(tmp_path, files), **ONLY)
    assert plan(tmp_path, **ONLY).patch == b""
    return read(tmp_path)["ops.cu"].decode()


@pytest.mark.parametrize(
    "bound",
    [
        'm.def("run", run, "doc");',
        'm.def("run", &run); m.def("again", &run);',
        'm.impl("ops::run", TORCH_FN(run));',
        'm.def("run", py::overload_cast<at::Tensor>(&run));',
        'm.def("run", static_cast<void (*)(at::Tensor)>(&run));',
        'torch::RegisterOperators("ops::run", &run);',
        "\n#define BIND(f) m.def(#f, &f)\nBIND(run);",
        '\n#define BIND(name, f) m.def(name, &f)\nBIND("go", run);',
        'm.impl("run", torch::kCUDA, &run);',
        'm.impl("run", torch::dispatch(c10::DispatchKey::CUDA, TORCH_FN(run)));',
        'm.def("run (Tensor x) -> ()", +run);',
    ],
)
def test_each_way_of_binding_gets_one_guard(bound, tmp_path):
    code = f"void run(at::Tensor x) {{\n  @{LAUNCH}\n}}"
    text = extension(code.replace("@", ""), bound)
    assert guarded(tmp_path, text) == extension(code.replace("@", f"{GUARD}\n  "), bound)


@pytest.mark.parametrize(
    "parameters",
    [
        "int n, const at::Tensor& x",
        "at::Tensor, at::Tensor x",
        "at::Tensor unused, at::Tensor x",
        "at::Tensor other, at::Tensor x",
        "at::Tensor* pointer, at::Tensor x",
        "c10::optional<at::Tensor> other, at::Tensor x",
    ],
)
def test_it_takes_the_tensor_that_is_surest_to_be_on_the_gpu(parameters, tmp_path):
    assert GUARD in guarded(tmp_path, extension(f"void run({parameters}) {{ use(other); {LAUNCH} }}"))


@pytest.mark.parametrize(
    "body",
    [
        "other.item<int>(); @",
        "other.accessor<float, 1>()[0]; @",
        "use(other.data_ptr<long>()[0]); @",
        "kernel<<<1, 1>>>(other.to(x.device()).data_ptr<float>()); @",
        "TORCH_CHECK(!other.is_cuda()); use(other.data_ptr()); @",
        "CHECK_CPU(other); use(other.data_ptr()); @",
        "if (other.defined()) kernel<<<1, 1>>>(other.data_ptr<float>()); @",
        "if (x.device().type() == at::kCUDA) { use(other.data_ptr()); @ }",
        "if (x.device().type() == at::kCPU) return; use(other.data_ptr()); @",
        "if (!x.is_cuda()) return run_cpu(x); use(other.data_ptr()); @",
    ],
)
def test_it_passes_over_a_first_tensor_that_may_be_elsewhere(body, tmp_path):
    code = f"void run(at::Tensor other, at::Tensor x) {{ {body.replace('@', LAUNCH)} }}"
    assert GUARD in guarded(tmp_path, extension(code))


def test_an_operand_of_a_library_is_as_good_as_one_of_a_kernel(tmp_path):
    body = "cublasSscal(x.data_ptr<float>()); if (has_bias) kernel<<<1, 1>>>(bias.data_ptr<float>());"
    code = f"void run(at::Tensor x, at::Tensor bias, bool has_bias) {{ {body} }}"
    assert GUARD in guarded(tmp_path, extension(code))


def test_it_names_no_parameter_that_a_build_may_lack(tmp_path):
    code = f"void run(\n#ifdef BIAS\nat::Tensor b,\n#endif\nat::Tensor x) {{ CHECK(b.is_cuda()); {LAUNCH} }}"
    assert GUARD in guarded(tmp_path, extension(code))


@pytest.mark.parametrize(
    ("work", "is_guarded"),
    [
        ("at::cuda::CUDA_tensor_apply2<float, float>(x, x, Op());", True),
        ("at::cuda::blas::gemm<float>(x.data_ptr<float>());", True),
        ("library::kernel_of_its_own<<<1, 1>>>(x.data_ptr<float>());", True),
        ("generated_cuda(x);", True),
        ("generated(x);", False),
        ("x.mul_(2);", False),
    ],
)
def test_work_on_the_device_needs_no_kernel_in_sight(work, is_guarded, tmp_path):
    code = (
        f"void generated(at::Tensor);\nvoid generated_cuda(at::Tensor);\nvoid run(at::Tensor x) {{ {work} }}"
    )
    assert (GUARD in guarded(tmp_path, extension(code))) == is_guarded


@pytest.mark.parametrize(("first", "is_safe"), [("", False), ("if (!ready) @", False), ("@", True)])
def test_it_is_unsafe_where_only_one_gpu_may_have_the_constants(first, is_safe, tmp_path):
    upload = "cudaMemcpyToSymbol(factor, &value, 4);"
    code = (
        "__constant__ float factor;\n__global__ void scale(float* cells) { cells[0] *= factor; }\n"
        f"void set_up(float value) {{ {upload} }}\n"
        f"void run(at::Tensor x) {{ {first.replace('@', upload)} scale<<<1, 1>>>(x.data_ptr<float>()); }}"
    )
    assert (GUARD in guarded(tmp_path, extension(code))) == is_safe


def test_a_body_on_one_line_is_broken_into_lines(tmp_path):
    launcher = f"void launch(at::Tensor x) {{\n    {LAUNCH}\n}}\nvoid run(at::Tensor x) "
    before = launcher + "{ check(x); return launch(x); } // why"
    after = launcher + f"{{\n    {GUARD}\n    check(x);\n    return launch(x);\n}} // why"
    assert guarded(tmp_path, extension(before)) == extension(after)


def test_it_stands_above_a_branch_and_keeps_the_line_ends(tmp_path):
    code = f"void run(at::Tensor x) {{ // why@\n#ifdef WITH_CUDA\n\t{LAUNCH}\n#endif\n}}"
    before, after = (extension(code.replace("@", new)).replace("\n", "\r\n") for new in ("", f"\n\t{GUARD}"))
    assert guarded(tmp_path, before) == after


def test_it_takes_a_free_name(tmp_path):
    text = guarded(tmp_path, extension(f"void run(at::Tensor x, bool device_guard) {{ {LAUNCH} }}"))
    assert "OptionalDeviceGuard tensors_device_guard(" in text


@pytest.mark.parametrize("header", ["ATen/core/Tensor.h", "ATen/Tensor.h"])
def test_it_adds_the_header_where_a_lighter_one_gave_the_tensor(header, tmp_path):
    head = f"#include <{header}>\n"
    text = guarded(tmp_path, extension(f"void run(at::Tensor x) {{ {LAUNCH} }}", head=head))
    assert text.startswith(f"{head}#include <ATen/ATen.h>\n")


def test_the_launch_may_be_in_another_file_than_the_entry_point(tmp_path):
    files = {
        "bind.cpp": '#include "run.h"\nPYBIND11_MODULE(ops, m) { m.def("run", &run); }\n',
        "run.h": "#include <torch/extension.h>\nvoid launch(float*);\n"
        "void run(at::Tensor x) { launch(x.data_ptr<float>()); }\n",
        "kernel.cu": KERNEL + "void launch(float* cells) { kernel<<<1, 1>>>(cells); }\n",
    }
    migrate(repository(tmp_path, files), **ONLY)
    assert [name for name, text in read(tmp_path).items() if GUARD.encode() in text] == ["run.h"]


CAREFUL = "import ops, torch\ndef f(x):\n    with torch.cuda.device(x.device):\n        ops.run(x)\n"


@pytest.mark.parametrize(
    ("other", "is_guarded"),
    [
        ("", False),
        ("import ops\ndef g(x):\n    ops.run(x)\n", True),
        ("import ops\nrun = ops.run\n", True),
        ("import ops, torch\nwith torch.cuda.device(1):\n    def g(x):\n        ops.run(x)\n", True),
        ("import ops, torch\ntorch.cuda.set_device(0)\ndef g(x):\n    ops.run(x)\n", True),
    ],
)
def test_it_is_left_out_only_if_every_caller_chooses_the_device(other, is_guarded, tmp_path):
    text = guarded(tmp_path, extension(f"void run(at::Tensor x) {{ {LAUNCH} }}"), a=CAREFUL, b=other)
    assert (GUARD in text) == is_guarded


@pytest.mark.parametrize(
    ("buffer", "is_named"),
    [
        ("torch.cuda.FloatTensor(3).zero_()", True),
        ("torch.zeros(3).cuda()", True),
        ("torch.zeros(3, device='cuda')", True),
        ("torch.zeros(3).cuda(x.device)", False),
        ("x.new_zeros(3)", False),
    ],
)
def test_a_buffer_that_python_makes_on_the_current_device_is_named(buffer, is_named, tmp_path):
    files = {
        "ops.cu": extension(f"void run(at::Tensor x, at::Tensor out) {{ {LAUNCH} }}"),
        "wrap.py": f"import ops, torch\ndef f(x):\n    out = {buffer}\n    ops.run(x, out)\n",
    }
    (finding,) = plan(repository(tmp_path, files), **ONLY).findings
    assert finding.notice.startswith("wrap.py") == is_named


@pytest.mark.parametrize(
    ("body", "is_guarded"),
    [
        ("CHECK_CPU(x); kernel<<<1, 1>>>(nullptr);", False),
        (f"if (x.is_cuda()) {{ {LAUNCH} return; }} CHECK_CPU(x);", True),
        (f"if (x.is_cuda()) {{ {LAUNCH} }} else {{ CHECK_CPU(x); }}", True),
        (f"{LAUNCH} x.cpu();", True),
    ],
)
def test_a_tensor_that_must_be_on_the_cpu_has_no_device_to_give(body, is_guarded, tmp_path):
    assert (GUARD in guarded(tmp_path, extension(f"void run(at::Tensor x) {{ {body} }}"))) == is_guarded


def test_work_that_the_stream_rule_would_move_needs_a_guard_before_it_has(tmp_path):
    code = (
        "using namespace cub;\nvoid run(at::Tensor x) { DeviceScan::InclusiveSum(p, n, x.data_ptr(), q, 8); }"
    )
    assert GUARD in guarded(tmp_path, extension(code))
