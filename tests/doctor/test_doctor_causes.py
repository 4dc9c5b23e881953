"""Each cause, on a binary that is really built and really fails to import.

The sources declare what they call from torch themselves, as its headers do or did, to compile in a moment.
"""

import dataclasses
import json
import os
import shutil
import subprocess

import pytest

from thc2aten.doctor.examine import examine
from thc2aten.toolchain.python import find_interpreter

SETUP = "from torch.utils import cpp_extension\nsetup(ext_modules=[])"

pytestmark = pytest.mark.build

SOUND = """
namespace c10 { enum class DeviceType : signed char; bool isValidDeviceType(DeviceType); }
bool call() { return c10::isValidDeviceType({}); }
"""
CALLS_LAUNCH = "void launch(float*, int);\nvoid call() { launch(nullptr, 1); }"
HELPER = 'extern "C" int helper();\nint call() { return helper(); }'
# name: (source, what else is compiled or linked in, cause, words of the diagnosis)
CASES = {
    "abi": (
        "#include <string>\nnamespace c10 { struct Device { Device(const std::string&); }; }\n"
        'void call() { c10::Device("cpu"); }',
        ["-D_GLIBCXX_USE_CXX11_ABI={other_abi}"],
        "abi",
        "_GLIBCXX_USE_CXX11_ABI",
    ),
    "removed": (
        'extern "C" void THFloatTensor_zero(void*);\nvoid call() { THFloatTensor_zero(0); }',
        [],
        "stale",
        "nothing of that name",
    ),
    "old_library": (HELPER, ["-L{stubs}", "-l:libcaffe2_old.so"], "stale", "libcaffe2_old.so"),
    "data_ptr": (
        "namespace at { struct TensorBase { template <class T> T* data_ptr() const; }; }\n"
        "void* call(at::TensorBase& x) { return x.data_ptr<long long>(); }",
        [],
        "not-exported",
        "data_ptr<long long>",
    ),
    "hidden": (
        "namespace at::cuda::blas { template <class T> void gemv(char, T); }\n"
        "void call() { at::cuda::blas::gemv('n', 1.f); }",
        [],
        "not-exported",
        "cuBLAS",
    ),
    "left_out": (CALLS_LAUNCH, [], "own-symbol", "kernel.cu:2"),
    "mismatch": (CALLS_LAUNCH + "\nvoid launch(float*, long) {}", [], "own-symbol", "launch(float*, long)"),
    "linkage": (
        CALLS_LAUNCH + '\nnamespace c { extern "C" void launch(float*, int) {} }',
        [],
        "own-symbol",
        'extern "C"',
    ),
    "not_linked": (HELPER, [], "not-linked", '"helper"'),
    "not_found": (HELPER, ["-L{folder}/vendor", "-lhelper"], "library-missing", "LD_LIBRARY_PATH="),
    "python_2": (
        'extern "C" void* PyString_FromString(const char*);\nvoid call() { PyString_FromString(""); }',
        [],
        "other-python",
        "PyString_FromString",
    ),
    "cuda_9": (HELPER, ["-L{stubs}", "-l:libcudart.so.9.0"], "other-cuda", "CUDA 9"),
    "cpp_extension": (
        "namespace c10::cuda { signed char device_count() noexcept; }\n"
        "int call() { return c10::cuda::device_count(); }",
        [],
        "not-linked",
        "CUDAExtension",
    ),
}
NEED_CUDA_TORCH = {"cuda_9", "cpp_extension", "hidden"}
TRY_IMPORTS = """
import importlib, json, sys, torch
errors = {}
for folder, name in json.loads(sys.argv[1]):
    sys.path.insert(0, folder)
    try:
        importlib.import_module(name)
    except ImportError as error:
        errors[name] = f"ImportError: {error}"
print(json.dumps(errors))
"""


@pytest.fixture(scope="module")
def interpreter(torch_python):
    return find_interpreter(torch_python)


@pytest.fixture(scope="module")
def build(interpreter, module_source):
    def build(folder, name, code, *flags, suffix=interpreter.extension_suffix):
        folder.mkdir(parents=True, exist_ok=True)
        linked = [f"-L{interpreter.torch.folder}/lib", "-Wl,--no-as-needed", "-lc10", "-ltorch_cpu"]
        source = module_source(name, code)
        include = f"-I{interpreter.include_folder}"
        return shared_library(folder / f"{name}{suffix}", source, include, *linked, *flags)

    return build


def shared_library(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["c++", "-std=c++17", "-shared", "-fPIC", "-o", path, "-x", "c++", "-", "-x", "none", *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def import_errors(interpreter, *modules):
    listed = json.dumps([(str(folder), name) for folder, name in modules])
    return json.loads(subprocess.check_output([interpreter.executable, "-c", TRY_IMPORTS, listed]))


def words(finding):
    return "\n".join([finding.message, *finding.details, finding.command or ""])


@pytest.fixture(scope="module")
def broken(tmp_path_factory, interpreter, build):
    """A project for each case, and what importing it said. One process tries them all, to save time."""
    root, stubs = tmp_path_factory.mktemp("broken"), tmp_path_factory.mktemp("stubs")
    helper = shared_library(stubs / "libhelper.so", 'extern "C" int helper() { return 1; }')
    for name in ("libcaffe2_old.so", "libcudart.so.9.0"):
        shutil.copy(helper, stubs / name)
    for name, (code, flags, _, _) in CASES.items():
        folder = root / name
        (folder / "vendor").mkdir(parents=True)
        shutil.copy(helper, folder / "vendor")
        (folder / "setup.py").write_text(SETUP)
        (folder / "kernel.cu").write_text("\nvoid launch(float* values, int count) {\n}\n")
        settings = {"folder": folder, "stubs": stubs, "other_abi": int(not interpreter.torch.cxx11_abi)}
        build(folder, name, code, *(flag.format(**settings) for flag in flags))
    build(root / "sound", "sound", SOUND)
    build(root / "python_37", "python_37", SOUND, suffix=".cpython-37m-x86_64-linux-gnu.so")
    return root, import_errors(interpreter, *((folder, folder.name) for folder in root.iterdir()))


@pytest.mark.parametrize("name", CASES)
def test_names_the_cause_from_the_binary_and_from_its_traceback(name, broken, interpreter):
    if name in NEED_CUDA_TORCH and not interpreter.torch.cuda:
        pytest.skip("needs a CUDA build of torch")
    root, errors = broken
    _, _, cause, expected = CASES[name]
    [finding] = examine([root / name], interpreter).findings
    assert finding.cause == cause
    assert expected in words(finding)
    assert finding.command
    [pasted] = examine([], interpreter, log=errors[name]).findings
    assert pasted.cause == cause


def test_another_python(broken, interpreter, build):
    root, errors = broken
    assert "No module named" in errors["python_37"]
    [finding] = examine([root / "python_37"], interpreter).findings
    assert (finding.cause, finding.message) == ("other-python", "it was built for Python 3.7m")
    build(root / "python_37", "python_37", SOUND)
    assert examine([root / "python_37"], interpreter).findings == []


def test_sound_extensions_and_torch_itself_get_no_finding(broken, interpreter):
    root, errors = broken
    assert "sound" not in errors
    report = examine([root / "sound", interpreter.torch.folder], interpreter)
    assert report.findings == []
    assert {"libtorch_cpu.so", "libtorch_python.so"} < {path.name for path in report.examined}


def test_the_printed_command_cures_a_stale_binary(tmp_path, interpreter, module_source, thc2aten):
    old_header = tmp_path / "old torch/c10/core/WrapDimMinimal.h"
    old_header.parent.mkdir(parents=True)
    old_header.write_text(
        "namespace c10 { namespace detail { long maybe_wrap_dim_slow(long, long, bool); }\n"
        "inline long maybe_wrap_dim(long d, long n) { return detail::maybe_wrap_dim_slow(d, n, true); } }"
    )
    project = tmp_path / "my project"
    (project / "build").mkdir(parents=True)
    (project / "build/notes.txt").write_text("not a build product")
    code = "#include <c10/core/WrapDimMinimal.h>\nlong wrap(long d) { return c10::maybe_wrap_dim(d, 3); }"
    (project / "op.cpp").write_text(module_source("op", code))
    (project / "setup.py").write_text(
        "import os, setuptools\nfrom torch.utils.cpp_extension import BuildExtension, CppExtension\n"
        "op = CppExtension('op', ['op.cpp'], include_dirs=[os.environ.get('OLD_TORCH', '.')])\n"
        "command = BuildExtension.with_options(use_ninja=False)\n"
        "setuptools.setup(name='op', ext_modules=[op], cmdclass={'build_ext': command})"
    )
    in_place = [interpreter.executable, "setup.py", "build_ext", "--inplace"]
    subprocess.run(in_place, cwd=project, check=True, env=os.environ | {"OLD_TORCH": tmp_path / "old torch"})
    subprocess.run(in_place, cwd=project, check=True)
    assert "_ZN3c106detail19maybe_wrap_dim_slowEllb" in import_errors(interpreter, (project, "op"))["op"]

    result = thc2aten("doctor", project, "--python", interpreter.executable)
    assert result.returncode == 1
    assert "it needs:  c10::detail::maybe_wrap_dim_slow(long, long, bool)" in result.stdout
    assert "torch has: long c10::detail::maybe_wrap_dim_slow<long>(long, long, bool)" in result.stdout
    [command] = [line[4:] for line in result.stdout.splitlines() if line.startswith("  $ ")]
    subprocess.run(command, shell=True, check=True, cwd=tmp_path)
    assert import_errors(interpreter, (project, "op")) == {}
    assert examine([project], interpreter).findings == []
    assert (project / "build/notes.txt").exists()


def test_an_installed_copy_that_shadows_the_fresh_one(tmp_path, interpreter, build):
    old = build(tmp_path / "elsewhere", "op", CASES["removed"][0])
    os.utime(old, (0, 0))
    fresh = build(tmp_path / "project", "op", SOUND)
    assert "THFloatTensor_zero" in import_errors(interpreter, (old.parent, "op"))["op"]
    assert examine([fresh], interpreter).findings == []
    with_old_copy = dataclasses.replace(interpreter, import_path=(old.parent, *interpreter.import_path))
    [finding] = examine([fresh], with_old_copy).findings
    assert (finding.cause, finding.path, finding.command) == ("shadowed", old, f"rm {old}")

    stub = tmp_path / "project/op/__init__.py"
    stub.parent.mkdir()
    stub.touch()
    assert [finding.path for finding in examine([fresh], interpreter).findings] == [stub]


def test_a_cuda_build_beside_a_cpu_torch(tmp_path, interpreter, build):
    stub = shared_library(tmp_path / "stubs/libtorch_cuda_cu.so", "")
    binary = build(tmp_path, "op", SOUND, f"-L{stub.parent}", "-ltorch_cuda_cu")
    assert "libtorch_cuda_cu.so: cannot open" in import_errors(interpreter, (tmp_path, "op"))["op"]
    cpu = dataclasses.replace(interpreter, torch=dataclasses.replace(interpreter.torch, cuda=None))
    assert [finding.cause for finding in examine([binary], cpu).findings] == ["cpu-torch"]


def test_no_code_for_this_gpu(tmp_path, interpreter, build, nvcc):
    (tmp_path / "kernel.cu").write_text("__global__ void fill(int* x) { *x = 1; }")
    targets = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=compute_90"]
    command = [nvcc, "-shared", "-Xcompiler=-fPIC", *targets, "kernel.cu", "-o", "kernel.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    findings = {
        gpu: examine([tmp_path / "kernel.so"], interpreter, gpu=gpu).findings for gpu in (75, 86, 120)
    }
    assert (findings[86], findings[120]) == ([], [])
    assert findings[75][0].cause == "no-gpu-code"
    assert "compute_90, sm_80" in findings[75][0].message


def test_a_pasted_log_from_another_machine(interpreter, thc2aten):
    log = (
        "ImportError: /home/u/op.so: undefined symbol: _ZN3c106detail19maybe_wrap_dim_slowEllb\n"
        "[1/2] c++ -c op.cpp\nFAILED: op.o\n"
        "src/op.cpp:3:10: fatal error: THC/THC.h: No such file or directory\n"
        "[2/2] ldd op.so\n\tlibc10.so => not found\n"
    )
    result = thc2aten(
        "doctor", "--log", "-", "--format", "json", "--python", interpreter.executable, input=log
    )
    stale, header, harmless = json.loads(result.stdout)["findings"]
    assert (result.returncode, stale["cause"]) == (1, "stale")
    assert (header["path"], header["line"], header["command"]) == ("src/op.cpp", 3, "thc2aten migrate .")
    assert "harmless" in harmless["details"][0]
