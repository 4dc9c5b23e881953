"""What the ffi port leaves of the shell scripts, the Makefiles and the wrappers around an extension."""

import pytest
from test_ffi_port import BUILD, KERNEL, WITH_KERNEL, extension, ported
from trees import plan, write

NVCC = "nvcc -c -o k.cu.o k.cu"
RUN = "python build.py\n"
REFILL = '(cd "$(dirname "$0")" && python build.py)\n'
TORCH = 'TORCH=$(python -c "import os; import torch; print(os.path.dirname(torch.__file__))")\n'


def with_kernel(**others):
    return extension(build=WITH_KERNEL, k_cu=KERNEL + "int n = N;\n", **others)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f'line="{NVCC} -arch=sm_30"\necho "$line"\neval "$line"\n{RUN}', RUN),
        (f"{TORCH}HERE=$(pwd -P)\n{NVCC} -I $TORCH/lib/include -I $HERE\n{RUN}", RUN),
        (f"V=$(./configure)\n{NVCC} -I$V/cuda\n{RUN}", f"V=$(./configure)\n{RUN}"),
        (f"echo Compiling\nrm -r _ext\n{NVCC}\n{RUN}", f"rm -r _ext\n{RUN}"),
        (f"echo Compiling\nmake -C other\n{NVCC}\n{RUN}", f"echo Compiling\nmake -C other\n{RUN}"),
        (
            f'line="{NVCC} && touch done"\neval "$line"\n{RUN}',
            f'line="{NVCC} && touch done"\neval "$line"\n{RUN}',
        ),
        (f"#!/bin/sh\nset -e\n{NVCC}\n", f"#!/bin/sh\nset -e\n\n{REFILL}"),
        (NVCC, REFILL),
        (f"{NVCC}\necho Done\n", f"{REFILL}echo Done\n"),
        (
            f"echo Removing compiled files\nrm -r _ext\n{NVCC}\n{RUN}",
            f"echo Removing compiled files\nrm -r _ext\n{RUN}",
        ),
        (f'c="{NVCC}"\neval "$c"\nc="make lib"\neval "$c"\n', 'c="make lib"\neval "$c"\n'),
        (f'c=lib\n{NVCC}\nc="make $c"\neval "$c"\n', 'c=lib\nc="make $c"\neval "$c"\n'),
    ],
)
def test_what_is_left_of_a_script(before, after, tmp_path):
    assert ported(tmp_path, with_kernel(make_sh=before))["make.sh"] == after


def test_the_flags_of_an_evaluated_command_move(tmp_path):
    after = ported(tmp_path, with_kernel(make_sh=f'line="{NVCC} -DN=3"\neval "$line"\n{RUN}'))
    assert "'-DN=3'" in after["build.py"]


def test_an_emptied_script_finds_the_build_from_its_own_folder(tmp_path):
    files = with_kernel() | {"tools/cuda.sh": f"cd ..\n{NVCC}\n"}
    assert ported(tmp_path, files)["tools/cuda.sh"] == '(cd "$(dirname "$0")/.." && python build.py)\n'


def test_an_emptied_script_does_not_run_a_build_that_may_run_it(tmp_path):
    files = with_kernel(make_sh=f"{NVCC}\n")
    files["build.py"] = "import os\nos.system('sh make.sh')\n" + files["build.py"]
    assert ported(tmp_path, files)["make.sh"] == "# build.py compiles the kernels.\n"


@pytest.mark.parametrize(("message", "is_kept"), [("Compiling the kernels", False), ("Hello", True)])
def test_a_recipe_no_longer_announces_its_compilation(message, is_kept, tmp_path):
    after = ported(tmp_path, with_kernel(Makefile=f"all:\n\t@echo {message}\n\t{NVCC}\n\t{RUN}"))
    assert (message in after["Makefile"]) is is_kept


def test_an_emptied_script_leaves_the_build_to_a_caller_that_runs_it(tmp_path):
    after = ported(tmp_path, with_kernel(cuda_sh=f"{NVCC}\n", make_sh=f"sh cuda.sh\nmake lib\n{RUN}"))
    assert after["cuda.sh"] == "# build.py compiles the kernels.\n"


@pytest.mark.parametrize(("flags", "rule"), [("-arch=sm_52", "ffi-outdated"), ("$FLAGS", "ffi-port")])
def test_a_command_in_a_file_that_cannot_be_read_blocks_only_by_its_flags(flags, rule, tmp_path):
    findings = plan(write(tmp_path, with_kernel(Makefile=f"{NVCC} {flags}\n"))).findings
    assert rule in [finding.rule for finding in findings if finding.path.name == "Makefile"]
    assert any(finding.fixed for finding in findings) is (rule == "ffi-outdated")


@pytest.mark.parametrize(("step", "is_kept"), [("mv _ext/op/_op.so ..", True), ("rm _ext/op/_op.so", False)])
def test_a_binary_that_a_step_names_keeps_its_name(step, is_kept, tmp_path):
    after = ported(tmp_path, extension(make_sh=f"{RUN}{step}\n"))
    assert ("no_python_abi_suffix=True" in after["build.py"]) is is_kept


IDLE = "from cffi import FFI\nffi = FFI()\n"


@pytest.mark.parametrize(
    ("files", "is_kept"),
    [
        ({}, False),
        ({"wrap.py": f"from _ext import op\n{IDLE}ffi.new('int *')\n"}, True),
        ({"use.py": "from wrap import ffi\n"}, True),
        ({"use.py": "from wrap import *\nffi.NULL\n"}, True),
        ({"pkg.py": "from wrap import *\n", "use.py": "from pkg import ffi\n"}, True),
        ({"wrap.py": f"from _ext import op\n{IDLE}__all__ = ['ffi']\n"}, True),
    ],
)
def test_an_idle_import_of_cffi_goes(files, is_kept, tmp_path):
    after = ported(tmp_path, extension(wrap_py=f"from _ext import op\n{IDLE}") | files)
    assert ("cffi" in after["wrap.py"]) is is_kept


WRAPPER = """\
import torch
from torch.autograd import Variable
from _ext import op

def run(given):
    made = Variable(torch.FloatTensor())
    op.op({}.data)
    return made
"""
RESIZE = "THFloatTensor_resize1d(t, 4);"


@pytest.mark.parametrize(
    ("body", "above", "tensor", "fixes"),
    [
        (RESIZE, "", "made", ["safe"]),
        ("grow(t);", f"static void grow(THFloatTensor *t) {{ {RESIZE} }}", "made", ["safe"]),
        ("THFloatTensor_sum(t, THFloatTensor_new(), 0, 1);", "", "made", ["safe"]),
        (RESIZE, "", "given", ["unsafe"]),
        ("THFloatTensor_data(t)[0] = 1;", "", "made", []),
    ],
)
def test_a_resize_reaches_the_tensor_behind_data(body, above, tensor, fixes, tmp_path):
    result = plan(write(tmp_path, extension(body, above, BUILD.format(""), wrap_py=WRAPPER.format(tensor))))
    assert [finding.fix for finding in result.findings if finding.rule == "tensor-data"] == fixes
    assert (b"+    op.op(made)" in result.patch) is (fixes == ["safe"])


def test_a_wrapper_that_is_named_alone_gets_the_fixes_that_follow_from_the_port(tmp_path):
    built = extension(RESIZE, "", BUILD.format("").replace("_ext.op", "op"))
    wrapper = WRAPPER.format("made").replace("from _ext import op", "import op")
    write(tmp_path, {f"csrc/{name}": text for name, text in built.items()})
    write(tmp_path, {"util/wrap.py": wrapper, ".git/HEAD": ""})
    assert b"+    op.op(made)" in plan(tmp_path, "util/wrap.py").patch


@pytest.mark.parametrize(("value", "fixes"), [("made.data", ["unsafe"]), ("made", [])])
def test_a_variable_that_holds_data_is_not_resized_either(value, fixes, tmp_path):
    wrapper = WRAPPER.replace("op.op({}.data)", f"out = {value}\n    op.op(out)\n    made.data.zero_()")
    result = plan(write(tmp_path, extension(RESIZE, "", BUILD.format(""), wrap_py=wrapper)))
    assert [finding.fix for finding in result.findings if finding.rule == "tensor-data"] == fixes


@pytest.mark.parametrize(("line", "count"), [("python train.py --arch vgg", 0), ("Set --arch=sm_52.", 1)])
def test_only_a_gpu_architecture_outdates_a_readme(line, count, tmp_path):
    findings = plan(write(tmp_path, extension(README_md=f"{line}\n"))).findings
    assert [finding.rule for finding in findings].count("ffi-outdated") == count


@pytest.mark.parametrize(
    ("rest", "notice"),
    [("", "# build.py compiles the kernels.\n"), (f"\t{RUN}", "")],
    ids=["idle", "at work"],
)
def test_a_makefile_that_only_compiled_kernels_says_what_does_now(rest, notice, tmp_path):
    after = ported(tmp_path, with_kernel() | {"Makefile": f"all: k.cu\n\t{NVCC}\n{rest}"})
    assert after["Makefile"] == f"{notice}all: k.cu\n{rest}"


@pytest.mark.parametrize("head", ["\ufeff", "#!/usr/bin/make -f\n"])
def test_the_notice_in_a_makefile_follows_what_must_come_first(head, tmp_path):
    after = ported(tmp_path, with_kernel() | {"Makefile": f"{head}# Kernels\nall: k.cu\n\t{NVCC}\n"})
    assert after["Makefile"].startswith(f"{head}# build.py compiles the kernels.\n")
