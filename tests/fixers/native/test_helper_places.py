"""Where a helper header goes, and one that has gone or that a commit would lack."""

import pytest
from trees import FIXTURES, copy, git, link, migrate, plan, read, repository, write

INCLUDE = '#include "thc2aten_cuda.h"\n'
HEADER = "thc2aten_atomics.cuh"
KERNEL = "#include <ATen/ATen.h>\n__global__ void k(at::Half* p, at::Half v) { atomicAdd(p, v); }\n"
SETUP = "from torch.utils import cpp_extension\nsetup(ext_modules=[])\n"
LOADER = "from torch.utils.cpp_extension import load\nload('m', ['a/k.cu', 'b/src/k.cu'])\n"
KERNELS = {
    "ops/a/k.cu": KERNEL,
    "ops/b/src/k.cu": KERNEL,
    "other/plain.cu": KERNEL.replace("at::Half", "int"),
}
BESIDE = ["ops/a/", "ops/b/src/"]
OWN_SCRIPTS = {"ops/a/setup.py": SETUP, "ops/b/setup.py": SETUP}
PACKAGES = {"ops/a/__init__.py": "", "ops/b/__init__.py": ""}
BUILDS = {
    "one script": ({"setup.py": SETUP}, ["ops/"]),
    "scripts inside one package": ({"setup.py": "", **OWN_SCRIPTS, **PACKAGES}, ["ops/"]),
    "scripts that are packaged apart": ({"setup.py": SETUP, **OWN_SCRIPTS}, BESIDE),
    "packages with none around them": ({**OWN_SCRIPTS, **PACKAGES}, BESIDE),
    "a loader": ({"ops/load.py": LOADER}, ["ops/"]),
    "a loader that is installed": ({"ops/load.py": LOADER, "setup.py": ""}, BESIDE),
    "a submodule": ({"setup.py": SETUP, "ops/b/.git/HEAD": ""}, BESIDE),
    "no known build": ({}, BESIDE),
    "a copy from an earlier run": (
        {"setup.py": SETUP, "old/k.cu": f'#include "{HEADER}"\n', f"old/{HEADER}": "// mine\n"},
        ["old/"],
    ),
}


def copies(tree):
    """The folders of the copies, which every include must reach."""
    for source in tree.rglob("k.cu"):
        assert (source.parent / source.read_text().split('"')[1]).is_file()
    return [name.removesuffix(HEADER) for name in read(tree) if name.endswith(HEADER)]


@pytest.mark.parametrize("case", BUILDS)
def test_one_build_gets_one_copy_whichever_file_comes_first(case, tmp_path):
    files, folders = BUILDS[case]
    whole, parts = (repository(tmp_path / name, {**KERNELS, **files}) for name in ("whole", "parts"))
    migrate(whole)
    assert copies(whole) == folders
    assert plan(whole).patch == b""
    for name in ("ops/b/src/k.cu", "ops/a/k.cu"):
        migrate(parts, name)
    assert [read(parts)[name] for name in KERNELS] == [read(whole)[name] for name in KERNELS]
    assert copies(parts) == folders


def test_a_source_that_is_reached_by_a_link_keeps_its_own_copy(tmp_path):
    migrate(link(write(tmp_path, {**KERNELS, "setup.py": SETUP}), {"linked/k.cu": "../ops/a/k.cu"}))
    assert copies(tmp_path) == ["linked/", *BESIDE]


def test_a_shared_copy_serves_later_fixes_and_is_written_again(tmp_path):
    migrate(write(tmp_path, {**KERNELS, "setup.py": SETUP}))
    whole = read(tmp_path)
    (tmp_path / "ops" / HEADER).unlink()
    write(tmp_path, {"ops/a/k.cu": whole["ops/a/k.cu"].replace(b"thc2aten::atomic_add", b"atomicAdd")})
    migrate(tmp_path)
    assert read(tmp_path) == whole


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("MANIFEST.in", "include ops/**/*.cu", f"include ops/**/*.cu\ninclude ops/a/{HEADER}\n"),
        ("MANIFEST.in", "include ops/*.cuh\r\n", f"include ops/*.cuh\r\ninclude ops/a/{HEADER}\r\n"),
        ("MANIFEST.in", "include a \\\n", f"include a \\\n\ninclude ops/a/{HEADER}\n"),
        ("MANIFEST.in", "graft ops/\n", None),
        ("MANIFEST.in", "recursive-include ops *.cu *.cuh\n", None),
        ("MANIFEST.in", "global-include *.cuh\n", None),
        (
            "setup.py",
            "setup(package_data={'ops': ['a/*.cu']}, sources=['ops/a/k.cu'])\n",
            f"setup(package_data={{'ops': ['a/*.cu', 'a/{HEADER}']}}, sources=['ops/a/k.cu'])\n",
        ),
        ("setup.py", "setup(package_data={'ops': ['a/*']})\n", None),
        (
            "setup.cfg",
            "[options.package_data]\n* = *.cu\n    *.h\n",
            f"[options.package_data]\n* = *.cu\n    {HEADER}\n    *.h\n",
        ),
        (
            "setup.cfg",
            "[options.package_data]\n* = *.cu\n\n    *.h\n",
            f"[options.package_data]\n* = *.cu\n    {HEADER}\n\n    *.h\n",
        ),
        (
            "setup.cfg",
            "[options.package_data]\n* = *.cu\n\n[flake8]\n",
            f"[options.package_data]\n* = *.cu, {HEADER}\n\n[flake8]\n",
        ),
        (
            "setup.cfg",
            "[options.package_data]\n* = *.cu\n#   *.so\n    *.h\n",
            f"[options.package_data]\n* = *.cu\n    {HEADER}\n#   *.so\n    *.h\n",
        ),
        (
            "setup.cfg",
            "[options.package_data]\n* = *.cu\n# style\n[flake8]\n",
            f"[options.package_data]\n* = *.cu, {HEADER}\n# style\n[flake8]\n",
        ),
        ("setup.py", "setup(package_data={'ops': ['*/*.so']})\n", None),
        ("setup.cfg", "[options.package_data]\n; no *.cu here\n* = *.txt\n", None),
        (
            "setup.cfg",
            "[options.package_data]\n* =\n    *.cu\n    *.h\n",
            f"[options.package_data]\n* =\n    *.cu\n    {HEADER}\n    *.h\n",
        ),
        (
            "pyproject.toml",
            '[tool.setuptools.package-data]\n"*" = [\n  "a/k.cu",\n]\n',
            f'[tool.setuptools.package-data]\n"*" = [\n  "a/k.cu",\n  "a/{HEADER}",\n]\n',
        ),
    ],
)
def test_what_packages_the_source_takes_the_header(name, before, after, tmp_path):
    migrate(write(tmp_path, {"ops/a/k.cu": KERNEL, "setup.py": "", name: before}))
    assert read(tmp_path)[name].decode() == (after or before)


@pytest.mark.parametrize(
    ("own", "manifest"), [("", f"include {HEADER}\n".encode()), ('#include "k.h"', None)]
)
def test_an_archive_that_was_whole_without_a_manifest_gets_one(own, manifest, tmp_path):
    migrate(write(tmp_path, {"k.cu": KERNEL + own, "k.h": "", "setup.py": SETUP}))
    assert read(tmp_path).get("MANIFEST.in") == manifest


def test_a_header_that_has_gone_is_written_again(thc2aten, tmp_path):
    tree = copy(FIXTURES / "half-atomic-add/before", tmp_path / "tree")
    migrate(tree)
    whole = read(tree)
    (tree / "thc2aten_atomics.cuh").unlink()
    assert thc2aten("migrate", "histogram.cu", "--check", cwd=tree).returncode == 1
    migrate(tree, "histogram.cu")
    assert read(tree) == whole


def test_the_copy_beside_another_source_does_not_stand_in(tmp_path):
    write(tmp_path, {"a/k.cu": INCLUDE, "a/thc2aten_cuda.h": "", "b/k.cu": INCLUDE})
    assert [change.new_path for change in plan(tmp_path).changes] == [tmp_path / "b/thc2aten_cuda.h"]


def test_the_hook_refuses_a_commit_that_lacks_the_header(tmp_path, monkeypatch):
    git(repository(tmp_path, {"src/k.cu": INCLUDE, "src/thc2aten_cuda.h": ""}), "add", "src/k.cu")
    monkeypatch.delenv("PRE_COMMIT", raising=False)
    assert not plan(tmp_path).findings
    monkeypatch.setenv("PRE_COMMIT", "1")
    assert [(f.rule, f.fixed) for f in plan(tmp_path, "src/k.cu").findings] == [("missing-helper", False)]
    git(tmp_path, "add", ".")
    assert not plan(tmp_path).findings


def test_an_empty_overload_keeps_its_comments(tmp_path):
    head = "__device__ at::Half atomicAdd(at::Half* p, at::Half v) {\n  // Never used.\n"
    migrate(write(tmp_path, {"k.cu": head + "}\n"}))
    assert (tmp_path / "k.cu").read_text().endswith(head + "  return thc2aten::atomic_add(p, v);\n}\n")


CLOCK = "int clock() { cudaDeviceProp p; cudaGetDeviceProperties(&p, 0); return p.clockRate; }\n"
WISH = "auto wish = CUDNN_CONVOLUTION_FWD_PREFER_FASTEST;\n"
GPU_DOT = "float gpu(float* a) { return THCudaBlas_Sdot(state, 3, a, 1, a, 1); }\n"
CPU_DOT = "float cpu(float* a) { return THFloatBlas_dot(3, a, 1, a, 1); }\n"


@pytest.mark.parametrize(
    ("name", "ahead", "use", "helper", "is_guarded"),
    [
        ("a.cpp", "#include <vector>\n", CLOCK, "cuda", True),
        ("a.cpp", "#include <cuda_runtime.h>\n", CLOCK, "cuda", False),
        ("a.cu", "#include <vector>\n", CLOCK, "cuda", False),
        ("a.cu", "#include <vector>\n", WISH, "cudnn", True),
        ("a.cu", "#include <cudnn.h>\n", WISH, "cudnn", False),
        ("a.cpp", "#include <ATen/ATen.h>\n" + CPU_DOT, GPU_DOT, "cublas", True),
        ("a.cpp", "#include <ATen/ATen.h>\n" + CPU_DOT, GPU_DOT, "blas", False),
    ],
)
def test_a_helper_stays_out_of_a_build_without_its_toolkit(name, ahead, use, helper, is_guarded, tmp_path):
    migrate(write(tmp_path, {name: f"{ahead}#ifdef FAST\n{use}#endif\n"}))
    text, include = (tmp_path / name).read_text(), f'#include "thc2aten_{helper}.h"\n'
    assert include in text
    assert ("#ifdef FAST" in text.partition(include)[0].rpartition("#endif")[2]) == is_guarded


def test_a_helpers_guard_follows_the_header_that_may_define_its_macro(tmp_path):
    source = f'#include <THC/THC.h>\n#include "config.h"\n#ifdef FAST\n{WISH}#endif\n'
    migrate(write(tmp_path, {"a.cu": source, "config.h": "#if FLAG\n#define FAST\n#endif\n"}))
    assert '"config.h"\n#ifdef FAST\n#include "thc2aten_cudnn.h"\n' in (tmp_path / "a.cu").read_text()
