"""What includes reach, and what a file must be given when they change."""

import pytest
from trees import CURRENT, LEGACY, migrate, plan, read, repository, write

CHECK = "inline void f() { THCudaCheck(cudaGetLastError()); }\n"
ATOMICS = "#include <ATen/ATen.h>\n#include <THC/THCAtomics.cuh>\n"


def left(result):
    return [
        (finding.path.name, finding.line, finding.rule) for finding in result.findings if not finding.fixed
    ]


@pytest.mark.parametrize("name", ["impl.ipp", "detail/impl.tcc", "impl.def", "impl"])
@pytest.mark.parametrize("named", [False, True])
def test_whatever_is_included_is_migrated(name, named, tmp_path):
    files = {"a.cu": '#include "first.inc"\n', "first.inc": f'#include "{name}"\n', name: LEGACY}
    repository(tmp_path, {**files, "unused.ipp": LEGACY})
    migrate(tmp_path, name if named else ".")
    assert [(tmp_path / each).read_text() for each in (name, "unused.ipp")] == [CURRENT, LEGACY]


def test_an_included_file_is_passed_over_like_any_other(tmp_path):
    includes = '#include "made.inc"\n#include "theirs.inc"\n#include <random>\n'
    files = {
        "a.cu": includes,
        ".gitignore": "made.inc",
        **dict.fromkeys(["made.inc", "theirs.inc", "random"], LEGACY),
    }
    result = plan(repository(tmp_path, files), exclude=["theirs.inc"])
    assert result.patch == b"" and [skip.path.name for skip in result.skipped] == ["made.inc", "theirs.inc"]


def test_a_fragment_inside_braces_gains_no_include(tmp_path):
    host = '#include <THC/THC.h>\nnamespace ours {\n#include "impl.ipp"\n}\n'
    result = migrate(write(tmp_path, {"a.cu": host, "impl.ipp": CHECK}))
    assert (tmp_path / "impl.ipp").read_text() == CHECK.replace("THCudaCheck", "C10_CUDA_CHECK")
    assert left(result) == [("impl.ipp", 1, "missing-include")]


def test_a_header_that_is_left_alone_is_served_by_its_includer(tmp_path):
    files = {"a.cpp": '#include <THC/THC.h>\n#include "theirs.h"\n', "theirs.h": "void f(cudaStream_t s);\n"}
    migrate(write(tmp_path, files), exclude=["theirs.h"])
    assert (tmp_path / "a.cpp").read_text() == '#include <cuda_runtime.h>\n#include "theirs.h"\n'


def test_a_header_shared_with_a_cpu_build_gains_nothing_for_another_includers_loss(tmp_path):
    shared = {"check.h": "#define CHECK_LAUNCH() cudaGetLastError()\n", "cpu.cpp": '#include "check.h"\n'}
    kernel = ATOMICS + '#include "check.h"\nfloat f() { CHECK_LAUNCH(); return FLT_MAX; }\n'
    migrate(write(tmp_path, {**shared, "k.cu": kernel}))
    moved = kernel.replace("THC/THCAtomics.cuh", "ATen/cuda/Atomic.cuh")
    assert read(tmp_path) == {name: text.encode() for name, text in {**shared, "k.cu": moved}.items()}


@pytest.mark.parametrize(
    ("header", "after"),
    [
        ("<THC\\THC.h>", ""),
        ('"THC\\\\THC.h"', ""),
        ("<thc/thc.h>", ""),
        ("<ATen\\cuda\\CUDAGuard.h>", "#include <c10/cuda/CUDAGuard.h>\n"),
        ("<th/vector.h>", "#include <th/vector.h>\n"),
    ],
)
def test_the_spellings_that_windows_takes(header, after, tmp_path):
    migrate(write(tmp_path, {"a.cu": f"#include {header}\nint x;\n"}))
    assert (tmp_path / "a.cu").read_text() == after + "int x;\n"


@pytest.mark.parametrize(
    ("user", "is_kept"),
    [
        ("__global__ void k(float* p) { atomicAdd(p, 1.f); }", True),
        ("__device__ void gpuAtomicAdd(float* p, float v) { atomicAdd(p, v); }", False),
        ("__global__ void k(at::Half* p) { gpuAtomicAdd(p, p[1]); }", True),
        ("#define APPLY(op, p) atomic##op(p, p[1])", True),
        ("#define APPLY(op, p) gpuAtomic##op(p, p[1])", True),
        ("__global__ void k(at::Half* p) { APPLY(atomicAdd, p); }", True),
        ("__global__ void k(float* p) { *p = safe_max(p[1], p[2]); }", True),
        ('#include "generated.h"', True),
    ],
)
def test_a_forwarder_becomes_its_target_unless_that_clashes(user, is_kept, tmp_path):
    kernel = f'#include "common.cuh"\n{user}\n'
    migrate(write(tmp_path, {"common.cuh": ATOMICS, "k.cu": kernel}))
    kept = "#include <ATen/cuda/Atomic.cuh>\n" * is_kept
    assert read(tmp_path) == {
        "common.cuh": f"#include <ATen/ATen.h>\n{kept}".encode(),
        "k.cu": kernel.encode(),
    }


@pytest.mark.parametrize(
    ("name", "text", "header"),
    [
        ("k.cu", "#include <THCDeviceUtils.cuh>\n__global__ void k() { WARP_SYNC(); }\n", "DeviceUtils"),
        ("public.cuh", "#include <THC/THCAtomics.cuh>\n", "Atomic"),
    ],
)
def test_other_forwarders_that_stay(name, text, header, tmp_path):
    migrate(write(tmp_path, {name: text}))
    assert (tmp_path / name).read_text().startswith(f"#include <ATen/cuda/{header}.cuh>\n")


@pytest.mark.parametrize("target", ["TORCH_CHECK", "AT_ASSERT"])
@pytest.mark.parametrize(("first", "expected"), [("", CURRENT), ('#include "compat.h"\n', LEGACY)])
def test_a_header_may_count_on_an_alias_only_if_all_its_includers_have_it(target, first, expected, tmp_path):
    files = {
        "compat.h": f"#include <ATen/ATen.h>\n#define AT_CHECK {target}\n",
        "op.h": LEGACY,
        "binding.cpp": '#include "compat.h"\n#include "op.h"\n',
        "cpu.cpp": f'{first}#include "op.h"\n',
    }
    migrate(write(tmp_path, files))
    assert (tmp_path / "op.h").read_text() == expected


NAMED = "#include <ATen/NamedTensorUtils.h>\n"


@pytest.mark.parametrize("ahead", ["#include <ATen/ATen.h>\n", ""])
def test_an_unused_header_that_is_gone_leaves_what_it_brought(ahead, tmp_path):
    code = "at::Tensor f(at::Tensor x) { return at::zeros_like(x); }\n"
    assert left(migrate(write(tmp_path, {"a.cpp": ahead + NAMED + code}))) == []
    assert read(tmp_path) == {"a.cpp": f"#include <ATen/ATen.h>\n{code}".encode()}


def test_an_unused_header_that_is_gone_may_have_brought_what_no_table_lists(tmp_path):
    code = "C10_HOST_DEVICE float f(float x) { return std::erf(x); }\n"
    migrate(write(tmp_path, {"a.cpp": NAMED + code}))
    assert read(tmp_path) == {"a.cpp": f"#include <ATen/ATen.h>\n{code}".encode()}


@pytest.mark.parametrize(
    ("header", "use"),
    [
        (NAMED, "void f(at::Tensor x) { at::namedinference::propagate_names(x, x); }"),
        (NAMED, "int f() { return at::maybe_wrap_dim(-1, 2); }"),
        (NAMED, "#ifdef BUILD_NAMEDTENSOR\n#endif"),
        ("#include <torch/csrc/jit/pybind.h>\n", ""),
    ],
)
def test_a_header_that_is_gone_stays_if_an_includer_may_use_it(header, use, tmp_path):
    result = plan(write(tmp_path, {"a.h": header, "a.cpp": f'#include "a.h"\n{use}\n'}))
    assert ("a.h", 1, "legacy-include") in left(result)
