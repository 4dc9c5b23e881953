"""Migrated fixtures and programs meet real compilers, a real torch and, where there is one, a GPU.

THC2ATEN_TEST_HEADERS may list more torch `include` folders, which the fixtures must also compile with.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from trees import FIXTURES, ROOT, copy, migrate

from thc2aten.engine.catalog import load_catalog
from thc2aten.toolchain.compilers import find_toolkit

pytestmark = pytest.mark.build

HEADERS = ROOT / "src/thc2aten/headers"
OTHER_HEADERS = list(filter(None, os.environ.get("THC2ATEN_TEST_HEADERS", "").split(os.pathsep)))
PROBE = """
import json, pathlib, torch
from torch.utils.cpp_extension import COMMON_NVCC_FLAGS
print(json.dumps([str(pathlib.Path(torch.__file__).parent), COMMON_NVCC_FLAGS]))
"""


class Toolchain:
    def __init__(self, python, nvcc):
        torch, self.nvcc_flags = json.loads(subprocess.check_output([python, "-c", PROBE]))
        self.nvcc, self.torch = nvcc, Path(torch)
        toolkit, wheels = find_toolkit(os.environ["PATH"]).home, self.torch.parent / "nvidia"
        self.includes = [toolkit / "include", *sorted(wheels.glob("*/include"))]
        folders = [self.torch / "lib", *sorted(wheels.glob("*/lib"))]
        self.paths = [flag for folder in folders for flag in (f"-L{folder}", f"-Wl,-rpath,{folder}")]
        self.cuda = [
            f"-l:{min(wheels.glob(f'*/lib/lib{name}.so.*')).name}" for name in ("cudart", "cublas", "cudnn")
        ]

    def compile(self, source, *flags, headers=None):
        """Returns the object file. A deprecation is an error."""
        torch = Path(headers or self.torch / "include")
        major, minor = map(
            int,
            re.findall(
                r"_M[AI]\w+OR (\d+)",
                (torch / "torch/csrc/api/include/torch/version.h").read_text()
                + read_if_there(torch / "torch/headeronly/version.h"),
            )[:2],
        )
        standard = "-std=c++14" if major < 2 else "-std=c++20" if (major, minor) >= (2, 14) else "-std=c++17"
        command = (
            [self.nvcc, "-arch=sm_90", "-Xcompiler", "-fPIC", *self.nvcc_flags]
            if source.suffix == ".cu"
            else ["g++", "-fPIC", "-Werror=deprecated-declarations"]
        )
        searched = (torch, torch / "torch/csrc/api/include", *self.includes)
        folders = [flag for folder in searched for flag in ("-isystem", folder)]
        output = source.with_name(source.name + "".join(flags) + ".o")
        run(*command, standard, *folders, "-I", HEADERS, *flags, "-c", source, "-o", output)
        return output

    def link(self, output, *inputs):
        torch = ["-Wl,--no-as-needed", "-lc10", "-lc10_cuda", "-ltorch_cpu", "-ltorch_cuda"]
        run(
            "g++",
            *inputs,
            "-Wl,--no-undefined",
            "-Wl,--allow-shlib-undefined",
            *self.paths,
            *torch,
            *self.cuda,
            "-o",
            output,
        )
        return output


def read_if_there(path):
    return path.read_text() if path.exists() else ""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


@pytest.fixture(scope="session")
def toolchain(torch_python, nvcc):
    return Toolchain(torch_python, nvcc)


def migrated_fixtures(folder, suffix):
    """The sources of every rule that edits C++, but for the ports, which have builds of their own."""
    sources = []
    for rule in load_catalog().rules.values():
        if rule.fixable and rule.id != "ffi-port":
            tree = copy(FIXTURES / rule.id / "before", folder / rule.id)
            migrate(tree, unsafe_fixes=True, hints=rule.severity == "hint")
            sources += sorted((folder / rule.id).glob("*" + suffix))
    # A fixture's own overload must not serve another fixture's calls.
    return sorted(sources, key=lambda path: "atomicAdd(at::Half" in path.read_text())


def batch(folder, suffix):
    sources = migrated_fixtures(folder, suffix)
    assert len(sources) > 10
    (folder / f"all{suffix}").write_text("".join(f'#include "{source}"\n' for source in sources))
    return folder / f"all{suffix}"


@pytest.mark.parametrize("suffix", [".cpp", ".cu"])
def test_fixtures_compile_and_leave_no_symbol_undefined(suffix, toolchain, tmp_path):
    assert toolchain.link(tmp_path / "all.so", "-shared", toolchain.compile(batch(tmp_path, suffix))).exists()


@pytest.mark.parametrize("headers", OTHER_HEADERS)
@pytest.mark.parametrize("suffix", [".cpp", ".cu"])
def test_fixtures_compile_with_other_releases(headers, suffix, toolchain, tmp_path):
    if suffix == ".cu" and not Path(headers, "torch/headeronly").exists():
        pytest.skip("this torch's device code needs an older nvcc")
    assert toolchain.compile(batch(tmp_path, suffix), headers=headers).exists()


@pytest.mark.parametrize(
    "name",
    [
        "default-stream/tally.cu",
        "legacy-include/leans_on_shared.cpp",
        "legacy-include/optional_cuda.cpp",
        "legacy-include/pool.cu",
        "missing-include/nearest.cu",
        "missing-include/order.cu",
        "missing-include/report.cu",
        "missing-include/unknown/by_key.cu",
        "th-check/arguments.cpp",
        "thc-ceil-div/grid.cu",
        "thc-malloc/scratch.cpp",
        "thc-stream/streams.cu",
    ],
)
def test_a_file_has_the_includes_that_it_needs(name, toolchain, tmp_path):
    """In a batch, a neighbour's includes would hide a missing one."""
    rule, file = name.split("/", 1)
    migrate(copy(FIXTURES / rule / "before", tmp_path / rule))
    assert toolchain.compile(tmp_path / rule / file, "-DWITH_CUDA").exists()


@pytest.fixture
def programs(tmp_path):
    migrate(copy(FIXTURES / "programs", tmp_path / "programs"), unsafe_fixes=True)
    return tmp_path / "programs"


def test_migrated_code_computes_the_right_numbers_on_the_cpu(toolchain, programs):
    program = toolchain.link(programs / "program", toolchain.compile(programs / "on_cpu.cpp"))
    assert run(program) == "0 failures\n"


def test_a_guard_sets_the_device_of_its_tensor_and_restores_the_old_one(toolchain, programs):
    program = toolchain.link(programs / "program", toolchain.compile(programs / "on_devices.cpp"))
    assert run(program) == "0 failures\n"


def test_kernels_are_right_for_any_strides(toolchain, programs):
    program = toolchain.link(programs / "program", toolchain.compile(programs / "on_strides.cpp"))
    assert run(program) == "0 failures\n"


GPU_PROGRAMS = [
    ("on_atomics.cu",),
    ("on_atomics.cu", "-DBESIDE_ATEN"),
    ("on_atomics.cu", "-DTHC2ATEN_PAIRED_HALF_ATOMICS"),
    ("on_cublas.cpp",),
    ("on_cudnn.cpp",),
    ("on_streams.cu",),
    ("conv3d.cu",),
]


@pytest.mark.parametrize("program", GPU_PROGRAMS, ids=" ".join)
def test_gpu_programs_build(program, toolchain, programs):
    assert toolchain.link(
        programs / "program", toolchain.compile(programs / program[0], *program[1:])
    ).exists()


@pytest.mark.gpu
@pytest.mark.parametrize("program", GPU_PROGRAMS, ids=" ".join)
def test_gpu_programs_compute_the_right_numbers(program, gpu, toolchain, programs):
    binary = toolchain.link(programs / "program", toolchain.compile(programs / program[0], *program[1:]))
    assert run(binary) == "0 failures\n"
    if program[0] == "on_atomics.cu" and shutil.which("compute-sanitizer"):
        assert "0 errors" in run("compute-sanitizer", "--error-exitcode=1", binary)


@pytest.mark.gpu
def test_the_repaired_forum_helper_sums_every_type(gpu, torch_python, programs):
    run(torch_python, "setup.py", "build_ext", "--inplace", cwd=programs / "forum_helper")
    assert "1000" in run(torch_python, "check.py", cwd=programs / "forum_helper")


def test_overlapping_strides_compile_but_are_an_error(toolchain, thc2aten, tmp_path):
    shutil.copy(FIXTURES / "programs/conv3d.cu", tmp_path)
    done = thc2aten("migrate", ".")
    assert done.returncode == 1
    assert done.stdout.count("cudnn-overlapping-strides") == 2
    assert "check-evaluates-twice" in done.stdout
    assert toolchain.compile(tmp_path / "conv3d.cu").exists()
