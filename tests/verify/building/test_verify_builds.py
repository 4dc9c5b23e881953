"""Real builds."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from extensions import IMPORTS, module, setup_py, snapshot

from thc2aten.verify import render_text, to_json, verify

pytestmark = pytest.mark.build


@pytest.fixture(scope="module")
def cuda_torch(torch_python, nvcc):
    if subprocess.run([torch_python, "-c", "import torch; assert torch.version.cuda"]).returncode:
        pytest.skip("needs a CUDA build of torch")
    return torch_python


def test_passes_leaves_the_tree_alone_and_rebuilds_only_what_changed(project, torch_python):
    root = project(
        {
            "setup.py": setup_py(
                "CppExtension('pkg._C', ['src/main.cpp', 'src/part.cpp'])",
                before="open('pkg/version.py', 'w').write('')",
            ),
            "pkg/__init__.py": "from . import _C\nimport a_package_that_is_not_installed",
            "src/main.cpp": module(
                "_C",
                '[[deprecated("use another")]] int part();\nint answer() { return part(); }',
            ),
            "src/part.h": "#define PART 1\n",
            "src/part.cpp": '#include "part.h"\n#include <c10/core/DeviceType.h>\n'
            "int part() { return c10::isValidDeviceType(c10::kCPU) + PART; }\n",
        }
    )
    before = snapshot(root)
    [first] = verify([root], python=torch_python)
    assert (first.name, first.status, first.cuda, first.compiled) == ("pkg._C", "ok", "none", 2)
    assert [(warning.path, warning.line) for warning in first.deprecations] == [(root / "src/main.cpp", 2)]
    assert "a_package_that_is_not_installed" in first.notes[0]
    assert "builds and imports" in render_text([first])
    assert "1 deprecation warning" in render_text([first])

    [second] = verify([root / "src"], overlay={root / "src/part.h": b"#define PART 2\n"}, python=torch_python)
    assert (second.status, second.compiled) == ("ok", 1)
    assert second.deprecations == first.deprecations
    assert snapshot(root) == before


def test_every_failure_gets_its_first_error_and_cause(project, torch_python, thc2aten):
    root = project(
        {
            "setup.py": setup_py(
                "CppExtension('old', ['old.cpp', 'again.cpp', 'macro.cpp', 'boost.cpp', 'own.cpp'], "
                "extra_compile_args=['-Iinclude']), "
                "CppExtension('unresolved', ['unresolved.cpp']), CppExtension('lost', ['lost.cpp']), "
                "CppExtension('unlinked', ['good.cpp'], libraries=['not_a_library']), "
                "CppExtension('good', ['good.cpp'])"
            ),
            "common.h": "#pragma once\n#include <THC/THC.h>\n",
            "old.cpp": '#include "common.h"\n',
            "again.cpp": '#include "common.h"\n',
            "macro.cpp": "#include <c10/macros/Macros.h>\nint f() {\n  C10_LIKELY(nothing);\n  more; }",
            "boost.cpp": "#include <not_boost/geometry.hpp>\n",
            "own.cpp": '#include "utils.h"\n',
            "include/utils.h": "",
            "unresolved.cpp": module("unresolved", "int launch(float*);\nint answer() { return launch(0); }"),
            "good.cpp": module("good"),
        }
    )
    result = thc2aten("verify", ".", "--python", torch_python, "--format", "json", cwd=root)
    assert result.returncode == 1, result.stderr
    verdicts = {verdict["name"]: verdict for verdict in json.loads(result.stdout)["extensions"]}
    assert {name: verdict["status"] for name, verdict in verdicts.items()} == {
        "old": "build-failed",
        "unresolved": "import-failed",
        "lost": "build-failed",
        "unlinked": "build-failed",
        "good": "ok",
    }
    problems = sorted(verdicts["old"]["problems"], key=lambda problem: problem["path"])
    assert [(each["path"], each["line"], each["fault"]) for each in problems] == [
        ("boost.cpp", 1, "environment"),
        ("common.h", 2, "code"),
        ("macro.cpp", 3, "code"),
        ("own.cpp", 1, "code"),
    ]
    assert "thc2aten migrate" in problems[1]["advice"]
    assert problems[3]["rule"] == "build-include-path"
    assert "'more'" in Path(verdicts["old"]["log"]).read_text().replace("\u2018", "'").replace("\u2019", "'")
    assert verdicts["unresolved"]["problems"][0]["message"] == "undefined symbol: launch(float*)"
    assert verdicts["lost"]["problems"][0]["path"] == "lost.cpp"
    assert verdicts["unlinked"]["problems"][0]["fault"] == "environment"

    result = thc2aten("verify", ".", "--python", torch_python, "--extension", "good", cwd=root)
    assert (result.returncode, result.stdout.split(":")[0]) == (0, "ok   good")


GATED = setup_py(
    "CUDAExtension('gated', ['main.cpp', 'kernel.cu'], define_macros=[('WITH_CUDA', None)]) if gpu "
    "else CppExtension('gated', ['main.cpp'])",
    before="gpu = torch.cuda.is_available() and torch.cuda.get_device_capability()[0] >= 7\n"
    "assert not gpu or torch.ones(2).cuda().sum() == 2",
)
GATED_MAIN = module(
    "gated",
    "#ifdef WITH_CUDA\n#include <cublas_v2.h>\nint answer();\n#else\nint answer() { return 0; }\n#endif",
)
KERNEL = "__global__ void fill(int* x) { *x = 1; }\nint answer() { fill<<<1, 1>>>(nullptr); return 1; }\n"


def test_builds_the_half_that_is_gated_on_a_gpu(project, cuda_torch, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    root = project({"setup.py": GATED, "main.cpp": GATED_MAIN, "kernel.cu": KERNEL})
    [verdict] = verify([root], python=cuda_torch)
    assert (verdict.status, verdict.cuda, verdict.compiled) == ("ok", "built", 2)

    # Only the assembler refuses this, so a syntax check would pass it.
    broken = KERNEL.replace("*x = 1", "*x = __any(*x)").encode()
    [verdict] = verify([root], overlay={root / "kernel.cu": broken}, python=cuda_torch)
    assert (verdict.status, verdict.cuda, verdict.compiled) == ("build-failed", "failed", 1)
    assert verdict.problems[0].path == root / "kernel.cu"


def test_says_so_when_the_cuda_half_cannot_be_built(project, torch_python, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    root = project(
        {
            "setup.py": GATED,
            "main.cpp": GATED_MAIN,
            "kernel.cu": KERNEL,
            "only/setup.py": setup_py("CUDAExtension('only', ['../kernel.cu'])"),
        }
    )
    only, gated = verify([root], python=torch_python)
    assert (gated.status, gated.cuda) == ("ok", "not-built")
    assert "WITHOUT its CUDA half" in render_text([gated])
    assert (only.ok, only.problems[0].fault) == (False, "environment")


def test_load_calls(project, torch_python):
    root = project(
        {
            "pkg/__init__.py": "import another_package_that_is_not_installed",
            "pkg/flags.py": "FLAGS = ['-DANSWER=1']",
            "pkg/ops/lazy.py": """
                import os
                import a_package_that_is_not_installed
                from ..flags import FLAGS

                def backend():
                    from torch.utils.cpp_extension import load as load_extension
                    source = os.path.join(os.path.dirname(__file__), 'linked.cpp')
                    return load_extension('lazy', [source], extra_cflags=FLAGS)
            """,
            "pkg/ops/__init__.py": "",
            "pkg/ops/needs_arguments.py": """
                from torch.utils import cpp_extension
                def build(name, sources):
                    return cpp_extension.load(name, sources)
            """,
            "shared/lazy.cpp": module("lazy", "int answer() { return ANSWER; }"),
            "train.py": """
                import os
                from torch.utils.cpp_extension import load
                eager = load(name='eager', sources=['eager.cpp'])
                os._exit(1)  # stands for the training that follows
            """,
            "eager.cpp": module("eager"),
        }
    )
    (root / "pkg/ops/linked.cpp").symlink_to(root / "shared/lazy.cpp")
    command = "python -c 'from torch.utils.cpp_extension import load; exit(load(\"eager\", []).answer())'"
    verdicts = verify([root], python=torch_python, run=command)
    assert verdicts[-1].run.exit_status == 42
    assert [(verdict.name, verdict.status) for verdict in verdicts] == [
        ("lazy", "ok"),
        ("needs_arguments.py", "not-reached"),
        ("eager", "ok"),
    ]


def test_a_port_from_ffi_is_imported_through_its_wrapper(project, torch_python):
    extension = "CppExtension('_ext.{0}._{0}', ['{0}.cpp'])"
    call = f"    setup(ext_modules=[{extension}], script_args=['build_ext', '--inplace'])\n"
    root = project(
        {
            "build.py": IMPORTS
            + "import torch\nif torch.__version__ < '1.0':\n"
            + "    from torch.utils.ffi import create_extension\n    create_extension('_ext.dead')\n"
            + "if __name__ == '__main__':\n"
            + "".join(map(call.format, ["new", "stale"])),
            "new.cpp": module("_new"),
            "stale.cpp": module("_stale"),
            "_ext/new/__init__.py": "import torch\nfrom ._new import *",
            "_ext/stale/__init__.py": "import torch\nfrom torch.utils.ffi import _wrap_function",
            "also/build.py": IMPORTS + "if __name__ == '__main__':\n" + call.format("also"),
            "also/also.cpp": module("_also"),
            "also/_ext/__init__.py": "",
            "also/_ext/also/__init__.py": "import torch\nfrom ._also import *",
            "old/build.py": "from torch.utils.ffi import create_extension\ncreate_extension('_ext.old')",
        }
    )
    also, new, stale, old = verify([root], python=torch_python)
    assert also.status == "ok"
    assert (new.status, stale.status, old.status) == ("ok", "import-failed", "script-failed")
    assert (stale.problems[0].path, stale.problems[0].line) == (root / "_ext/stale/__init__.py", 2)
    assert (old.name, old.problems[0].line, old.problems[0].rule) == ("_ext.old", 2, "ffi-port")
    assert "thc2aten migrate" in render_text([old])


def test_honours_pythonpath_and_cxx_and_installs_nothing(project, torch_python, monkeypatch, tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    for name, body in {"pip": "", "wrapped-c++": 'exec c++ "$@"'}.items():
        (tools / name).write_text(f'#!/bin/sh\necho "$@" >> {tools / name}.calls\n{body}\n')
        (tools / name).chmod(0o755)
    installs = (
        "from flags import FLAGS\n"
        "from setuptools import dist\n"
        f"dist.Distribution().fetch_build_eggs(['absent @ file://{tmp_path}/absent.whl'])\n"
        f"subprocess.check_call(['{tools}/pip', 'uninstall', '-y', 'p'])\n"
        f"os.system('{tools}/pip install absent')"
    )
    root = project(
        {
            "common/flags.py": "FLAGS = ['-std=c++1']",
            "op/setup.py": setup_py("CppExtension('op', ['op.cpp'], extra_compile_args=FLAGS)", installs),
            "op/op.cpp": module("op"),
        }
    )
    subprocess.run([shutil.which("git"), "init", "-q", root], check=True)
    [verdict] = verify([root / "op"], python=torch_python)
    assert (verdict.status, verdict.problems[0].fault) == ("script-failed", "environment")
    assert f"PYTHONPATH={root / 'common'}" in verdict.problems[0].advice

    monkeypatch.setenv("PYTHONPATH", str(root / "common"))
    monkeypatch.setenv("CXX", str(tools / "wrapped-c++"))
    [verdict] = verify([root / "op"], overlay={root / "common/flags.py": b"FLAGS = []"}, python=torch_python)
    assert verdict.ok
    assert "op.cpp" in (tools / "wrapped-c++.calls").read_text()
    assert not (tools / "pip.calls").exists()
    assert not list(root.rglob("__pycache__"))

    monkeypatch.setenv("CXX", str(tools / "absent-c++"))
    [verdict] = to_json(verify([root / "op"], python=torch_python))
    assert (verdict["ok"], verdict["problems"][0]["fault"]) == (False, "environment")


def test_wrappers_are_imported_and_only_a_fault_in_their_code_fails(project, torch_python, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    uses = "from . import fine\ndef f(): pass\n"
    extensions = "CppExtension('pkg.fine', ['fine.cpp']), CppExtension('broken', ['broken.cpp'])"
    root = project(
        {
            "setup.py": setup_py(extensions),
            "fine.cpp": module("fine"),
            "broken.cpp": module("broken"),
            "pkg/__init__.py": "",
            "pkg/sound.py": f"{uses}assert fine.answer() == 42",
            "pkg/needs_package.py": f"{uses}import a_package_that_is_not_installed",
            "pkg/needs_gpu.py": f"{uses}import torch\nONE = torch.ones(1).cuda()",
            "pkg/needs_cython.py": f"{uses}from . import soft_nms",
            "pkg/soft_nms.pyx": "",
            "pkg/script.py": f"{uses}for epoch in range(9):\n    raise SystemExit(1)",
            "plain/wrapper.py": "import broken\nfrom torch.utils.ffi import _wrap_function\ndef f(): pass",
            "unused.py": "from torch.utils.cpp_extension import load\nload('unused', ['fine.cpp'])",
            "late.cpp": module("late"),
            "layer.py": """
                import torch
                from torch.utils.cpp_extension import load
                late = load('late', ['late.cpp'], extra_cflags=[f'-DN={torch.ones(1, device="cuda").item()}'])
            """,
        }
    )
    late, fine, broken = verify([root], python=torch_python)
    assert (late.status, late.passed) == ("not-checked", True)
    assert (fine.status, fine.wrappers) == ("ok", (root / "pkg/sound.py",))
    causes = (
        "unused.py was not built",
        "soft_nms, which was not built",
        "uses the GPU",
        "installed is missing",
    )
    assert all(cause in note for cause, note in zip(causes, fine.notes, strict=True))
    [problem] = broken.problems
    assert (broken.status, problem.path, problem.line) == ("import-failed", root / "plain/wrapper.py", 2)
    assert problem.rule == "ffi-port"


def test_cheaper_flags_give_the_verdict_of_the_real_ones(project, torch_python):
    template = "template <class T> T twice(T x)"
    sources = {
        "inlined": (f"{template};\nint answer() {{ return twice(1); }}"),
        "optimised_away": "int absent();\nint answer() { int never = 0; return never ? absent() : 1; }",
        "constant": 'int answer() { int n = 1; asm("" :: "i"(n)); return n; }',
    }
    extensions = (
        f"CppExtension('{name}', ['{name}.cpp', 'lender.cpp'], extra_compile_args=['-O2'])"
        for name in sources
    )
    files = {f"{name}.cpp": module(name, code) for name, code in sources.items()}
    files["lender.cpp"] = f"{template} {{ return 2 * x; }}\nint four() {{ return twice(2); }}"
    root = project({"setup.py": setup_py(", ".join(extensions)), **files})
    cheap = verify([root], python=torch_python)
    assert "-O2" not in cheap[2].log.read_text().split("lender.cpp")[1].partition("\n")[0]
    for verdicts in (cheap, verify([root], python=torch_python, real_flags=True)):
        assert [verdict.status for verdict in verdicts] == ["import-failed", "ok", "ok"]


def test_a_precompiled_header_hides_no_missing_include(project, torch_python):
    # A stand-in for torch's header, which takes a minute to precompile.
    headers = (
        project({"../headers/torch/extension.h": "#pragma once\ninline int one() { return 1; }\n"}).parent
        / "headers"
    )
    files = {f"{name}.cpp": f'#include "common.h"\nint {name}() {{ return one(); }}\n' for name in "abcd"}
    files["late.cpp"] = "int late() { return one(); }\n#include <torch/extension.h>\n"
    extension = f"CppExtension('op', {list(files)}, include_dirs=['{headers}'])"
    root = project(
        {
            "setup.py": setup_py(extension),
            "common.h": "// x\n#include <vector>\n#include <torch/extension.h>\n",
            **files,
        }
    )
    [verdict] = verify([root], python=torch_python)
    assert [(problem.path.name, problem.line) for problem in verdict.problems] == [("late.cpp", 1)]
    assert verdict.log.read_text().count(" -include ") == 4
    assert not list(verdict.log.parent.parent.rglob("*.gch"))
