"""Which torch the code was written for."""

import pytest
from trees import CURRENT, FIXTURES, LEGACY, copy, migrate, plan, read, write

from thc2aten.engine.catalog import load_catalog
from thc2aten.project.age import newer_names
from thc2aten.project.age.written_for import is_older
from thc2aten.project.files.discovery import Finder
from thc2aten.project.files.text import Text
from thc2aten.project.project import Project

SETUP = "from torch.utils.cpp_extension import CUDAExtension\n"
SETUPTOOLS = "from setuptools import setup\n"
ATEN = "#include <ATen/ATen.h>\n"
OUTDATED = ATEN + "float *f(at::Tensor x) { return x.data<float>(); }\n"
NEW = ATEN + "const float *f(at::Tensor x) { return x.const_data_ptr<float>(); }\n"
INSTANCES = """\
import op
from torch.autograd import Function
class F(Function):
  def __init__(self, k): pass
  def forward(self, x): return op.run(x)
def run(x): return F(2)(x)
"""
UNUSED_MACRO = ATEN + "#define CHECK(x) AT_CHECK(x.dim())\n#define BOTH(x) CHECK(x)\n"


def build(sources="['a.cpp']", more="", name="op"):
    return f"import glob, os, torch\n{SETUP}CUDAExtension('{name}', {sources}{more})\n"


def older(folder, files, release=(1, 5), name="asked.py"):
    project = Project(Finder(write(folder, {name: "", **files})))
    return is_older(project.source(folder / name), release)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, None),
        ({"a.cpp": LEGACY}, True),
        ({"a.cpp": CURRENT + "// AT_CHECK\n#if 0\nAT_CHECK(1);\n#endif\n"}, None),
        ({"a.cpp": "#define AT_CHECK TORCH_CHECK\n" + LEGACY}, None),
        ({"a.cpp": f"#ifndef VERSION_GE_1_5\n{LEGACY}#endif\n"}, None),
        ({"a.cu": "#include <THC/THC.h>\n"}, None),
        ({"a.cpp": NEW}, False),
        ({"a.cpp": NEW, "stale.cpp": LEGACY}, False),
        ({"asked.py": "from torch.utils import ffi\n"}, True),
        ({"asked.py": "import torch.legacy.nn as old\n"}, True),
        ({"convert.py": "import torch.legacy.nn as old\n"}, None),
        ({"asked.py": "try:\n    import torch.legacy\nexcept ImportError:\n    pass\n"}, None),
        ({"a.cpp": OUTDATED, "requirements.txt": "numpy\ntorch==1.4.0\n"}, True),
        ({"a.cu": "#include <THC/THC.h>\n", "environment.yml": "  - pytorch=1.2.0=py3.7\n"}, True),
        ({"a.cpp": OUTDATED, "setup.py": SETUPTOOLS + "setup(install_requires=['torch == 1.3'])\n"}, True),
        (
            {"a.cpp": ATEN + "auto f(at::Tensor x) { return x.device().type(); }\n", "env.yml": "torch==1.4"},
            None,
        ),
        (
            {
                "a.cpp": ATEN + "bool f(at::Tensor x) { return x.type().is_cuda(); }\n",
                "env.yml": "torch==1.4",
            },
            True,
        ),
        ({"a.cpp": CURRENT, "requirements.txt": "torch==1.4.0\n"}, None),
        ({"a.cpp": OUTDATED, "requirements.txt": "# torch==1.4\nefficientnet-pytorch==0.7\n"}, None),
        ({"a.cpp": OUTDATED, "requirements.txt": "torch>=1.1\n"}, None),
        ({"a.cpp": OUTDATED, "requirements.txt": "torch==1.4\n", "env.yaml": "- pytorch=1.9\n"}, None),
        ({"a.cpp": OUTDATED, "requirements/build.txt": "torch>=1.5\n"}, False),
        ({"a.cpp": OUTDATED, "requirements.txt": "torch\n", "old-requirements.txt": "torch==1.4\n"}, None),
        ({"a.cpp": OUTDATED, "requirements.txt": "torch==1.4; python_version < '3'\n"}, None),
        (
            {"a.cpp": OUTDATED, "setup.py": SETUPTOOLS + "setup(extras_require={'old': ['torch==1.3']})\n"},
            None,
        ),
        ({"a.cpp": "#define AT_CHECK TORCH_CHECK\n" + OUTDATED, "requirements.txt": "torch==1.4\n"}, None),
        ({"a.cpp": OUTDATED, "env.yml": "channels:\n  - pytorch\ndependencies:\n  - pytorch=1.0\n"}, True),
        ({"a.cpp": OUTDATED, "setup.cfg": "[options.extras_require]\nold =\n    torch==1.3\n"}, None),
        ({"a.cpp": OUTDATED, "pyproject.toml": "[dependency-groups]\nold = ['torch==1.3']\n"}, None),
        (
            {"a.cpp": OUTDATED, "pyproject.toml": "dependencies = ['torch==1.3']", "env.yml": "torch==1.3"},
            True,
        ),
        ({"a.cpp": OUTDATED, "requirements/docs.txt": "torch==1.4\n"}, None),
        ({"a.cpp": OUTDATED, "requirements.txt": "numpy\n", "requirements-old.txt": "torch==1.4\n"}, None),
        ({"a.cpp": OUTDATED, "requirements.txt": "torch==1.4", "env.yml": "dependencies:\n- pytorch"}, None),
        ({"a.cpp": OUTDATED, "env.yml": "dependencies:\n- pytorch=1.0\nchannels:\n- pytorch\n"}, True),
        ({"a.cpp": OUTDATED, "env.yml": "torch==1.4", "pyproject.toml": "dependencies = ['torch']"}, None),
        (
            {
                "a.cpp": OUTDATED,
                "env.yml": "torch==1.4",
                "setup.py": SETUPTOOLS + "setup(install_requires=['torch'])",
            },
            None,
        ),
        ({"a.cpp": LEGACY, "requirements.txt": "torch==2.2.0\n"}, None),
    ],
)
def test_evidence(files, expected, tmp_path):
    assert older(tmp_path, files) is expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Dockerfile", "FROM pytorch/pytorch:1.7.1-cuda11.0-cudnn8-devel\n", None),
        ("docker/requirements.txt", "torch==1.7.1\n", None),
        ("INSTALL.md", "conda install pytorch==1.7.1 -c pytorch\n", None),
        ("install.sh", "pip install 'torch>=1.7'\n", None),
        ("conda.yml", "dependencies:\n  - pytorch=1.7.1\n", None),
        ("Dockerfile", "FROM pytorch/pytorch:1.3-cuda10.1-cudnn7-devel\n", True),
        ("README.md", "Needs pytorch >= 1.0\n", True),
        ("README.md", "## Requirements\n* PyTorch >= 1.4\n", None),
        ("README.md", "Trained with **PyTorch** v1.7.1\n", None),
        ("README.md", "Trained with PyTorch 1.2, EfficientNet-PyTorch 1.7 and pytorch-lightning 1.7\n", True),
        ("install.sh", "pip install wheels/torch-1.7.1-cp36-cp36m-linux_x86_64.whl\n", None),
        ("conda.yml", "dependencies:\n  - pytorch-nightly=1.7.0\n", None),
        ("Dockerfile", "FROM nvcr.io/nvidia/pytorch:20.03-py3\n", None),
        ("README.md", "- [PyTorch](https://pytorch.org/) >= 1.7\n", None),
        ("README.md", "- [PyTorch](https://pytorch.org/) 1.2 and CUDA 10.0\n", True),
        ("README.md", "Tested with PyTorch version: 1.7.1\n", None),
        ("README.md", "| PyTorch | 1.7.1 |\n", None),
        ("README.md", "Tested with PyTorch 1.1, 1.2.0, and 1.7\n", None),
        ("README.md", "- PyTorch 1.2~1.10\n", None),
        ("README.md", "- PyTorch 1.1/1.2, Python 2.7\n", True),
        ("README.md", "| PyTorch | 75.3 |\n", True),
        ("README.md", "Needs PyTorch \u2265 1.7\n", None),
        ("README.md", "Needs PyTorch \u2265 1.1\n", True),
        ("README.md", "Needs PyTorch &gt;= 1.7\n", None),
        ("README.md", "PyTorch\u7248\u672c\uff1a1.7.1\n", None),
        ("GETTING_STARTED.md", "conda install pytorch==1.7.1\n", None),
        ("docs/setup.md", "conda install pytorch==1.7.1\n", None),
        ("docs/setup.md", "conda install pytorch==1.2.0\n", True),
        ("demo.ipynb", '{"cells": [{"source": ["!pip install torch==1.7.1"]}]}', None),
        ("Makefile", "env:\n\tpip install torch==1.7.1\n", None),
        ("readme.md", "Needs PyTorch 1.7\n", None),
        ("scripts/setup.sh", "pip install torch==1.7.1\n", None),
        (".github/workflows/test.yml", "steps:\n  - run: pip install torch==1.7.1\n", None),
    ],
)
def test_a_pin_gives_way_to_a_later_torch_that_is_installed(name, text, expected, tmp_path):
    assert older(tmp_path, {"a.cpp": OUTDATED, "requirements.txt": "torch==1.2.0\n", name: text}) is expected


@pytest.mark.parametrize(
    ("vision", "expected"),
    [
        ("torchvision==0.8.2", None),
        ("torchvision>=0.15", None),
        ("torchvision==0.4.0", True),
        ("# torchvision==0.8", True),
    ],
)
def test_a_pin_is_stale_beside_a_later_torchvision(vision, expected, tmp_path):
    assert older(tmp_path, {"a.cpp": OUTDATED, "requirements.txt": f"pytorch==1.0.2\n{vision}\n"}) is expected


def test_instructions_alone_date_nothing(tmp_path):
    assert older(tmp_path, {"a.cpp": OUTDATED, "README.md": "pip install torch==1.2.0\n"}) is None


def test_a_bound_says_nothing_of_earlier_releases(tmp_path):
    assert [older(tmp_path, {"a.cpp": LEGACY}, release) for release in ((1, 3), (2, 0))] == [None, True]


@pytest.mark.parametrize(
    ("name", "expected"), [("old/x/y.cu", True), ("old/new/y.py", False), ("y.py", None)]
)
def test_each_extension_has_its_own_age(name, expected, tmp_path):
    files = {"old/setup.py": SETUP, "old/a.cpp": LEGACY, "old/new/setup.py": SETUP, "old/new/a.cpp": NEW}
    assert older(tmp_path, files, name=name) is expected


def test_a_file_outside_is_as_old_as_the_newest_extension(tmp_path):
    files = {
        "a/build.py": "from torch.utils.ffi import create_extension\ncreate_extension('first')\n",
        "b/setup.py": build("['a.cu']"),
        "b/a.cu": LEGACY,
        "asked.py": "import first, op\n",
    }
    assert [older(tmp_path, files, release) for release in ((1, 3), (1, 5))] == [None, True]


@pytest.mark.parametrize(
    ("native", "flags", "expected"),
    [
        (UNUSED_MACRO, "", None),
        (UNUSED_MACRO + "void f(at::Tensor x) { BOTH(x); }\n", "", True),
        (UNUSED_MACRO + "#ifdef DEBUG\nvoid f(at::Tensor x) { BOTH(x); }\n#endif\n", "", None),
        (LEGACY, ", extra_compile_args=['-DAT_CHECK=TORCH_CHECK']", None),
        (LEGACY, ", define_macros=[('AT_CHECK', 'TORCH_CHECK')]", None),
        (f"#ifdef WITH_CUDA\n{LEGACY}#endif\n", ", define_macros=[('WITH_CUDA', None)]", True),
        (f"#ifdef WITH_CUDA\n{LEGACY}#endif\n", "", None),
        ('#include "old.h"\n', "", True),
        ('#ifdef OLD\n#include "old.h"\n#endif\n', "", None),
        (CURRENT, "", None),
    ],
)
def test_a_mark_counts_only_where_the_compiler_meets_it(native, flags, expected, tmp_path):
    files = {"setup.py": build(more=flags), "a.cpp": native, "old.h": LEGACY, "old.cpp": LEGACY}
    assert older(tmp_path, files) is expected


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ("['src/old.cpp']", True),
        ("sources=glob.glob('src/*.cpp')", True),
        ("glob.glob(os.path.join(here(), 'src', '*.cpp'))", True),
        ("[os.path.join(here(), name) for name in ('new.cpp', 'old.cpp')]", True),
        ("['src/new.cpp']", None),
        ("glob.glob('*.cpp')", None),
        ("[name for name in glob.glob('src/*.cpp') if 'old' not in name]", None),
        ("['src/old.cpp'] if torch.__version__ < '1.5' else ['src/new.cpp']", None),
        ("['src/old.cpp' if torch.__version__ < '1.5' else 'src/new.cpp']", None),
        ("listed()", None),
    ],
)
def test_a_mark_counts_only_in_a_file_that_is_built(sources, expected, tmp_path):
    files = {"setup.py": build(sources), "src/old.cpp": LEGACY, "src/new.cpp": CURRENT}
    assert older(tmp_path, files) is expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"setup_old.py": build("['old.cpp']")}, None),
        ({"build.py": "from torch.utils.ffi import create_extension\n"}, None),
        ({"setup.py": "", "Makefile": "op.so:\n\tg++ -shared old.cpp -o op.so\n"}, True),
        ({"setup.py": "", "Makefile": "op.so:\n\tg++ -shared a.cpp -o op.so\n"}, None),
    ],
)
def test_every_way_of_building_must_be_stopped(files, expected, tmp_path):
    assert older(tmp_path, {"setup.py": build(), "a.cpp": CURRENT, "old.cpp": LEGACY, **files}) is expected


@pytest.mark.parametrize(
    ("wrapper", "importer", "expected"),
    [
        (INSTANCES, "import wrapper\n", True),
        (INSTANCES, "", None),
        (INSTANCES.replace("  def forward", "  @staticmethod\n  def forward"), "import wrapper\n", None),
        (INSTANCES.replace("F(2)(x)", "F.apply(x)"), "import wrapper\n", None),
        (INSTANCES.replace("op.run(x)", "-x"), "import wrapper\n", None),
        (INSTANCES.replace("F(Function)", "F(ImplicitFunction)"), "import wrapper\n", None),
    ],
)
def test_an_instance_style_function_counts_if_it_is_the_operator(wrapper, importer, expected, tmp_path):
    files = {"setup.py": build(), "a.cpp": CURRENT, "wrapper.py": wrapper, "asked.py": importer}
    assert older(tmp_path, files) is expected


@pytest.mark.parametrize(
    ("folder", "more", "expected"),
    [
        ("lib/ops", {}, True),
        ("csrc", {"README.md": "", "LICENSE": ""}, True),
        ("third_party/op", {}, None),
        ("lib/3rd-party/op", {}, None),
        ("op_src", {"op_src/LICENSE.txt": ""}, None),
        ("copied/cuda", {"copied/README.md": ""}, None),
        ("op_src", {"op_src/.git": "gitdir: ../.git/modules/op_src\n"}, None),
        ("op_src", {"op_src/setup.py": build() + SETUPTOOLS + "setup(author='Another')\n"}, None),
        ("lib/ops", {"asked.py": ""}, None),
        ("lib/ops", {"asked.py": "from lib.ops import pool\n", "lib/ops/pool.py": "import op\n"}, True),
        ("lib/ops", {"asked.py": "from lib.ops import log\n", "lib/ops/log.py": ""}, None),
        ("lib/ops", {"asked.py": "try:\n    import op\nexcept ImportError:\n    op = None\n"}, None),
        ("lib/ops", {"asked.py": "try:\n    import op\nexcept ImportError:\n    raise Unbuilt\n"}, True),
    ],
)
def test_only_an_extension_of_its_own_that_it_needs_dates_a_host(folder, more, expected, tmp_path):
    files = {f"{folder}/setup.py": build(), f"{folder}/a.cpp": LEGACY, "asked.py": "import op\n", **more}
    assert older(tmp_path, files) is expected


def test_vendored_sources_do_not_date_the_script_that_builds_them(tmp_path):
    assert older(tmp_path, {"setup.py": build("['extern/k/a.cpp']"), "extern/k/a.cpp": LEGACY}) is None


def test_a_vendored_extension_still_dates_itself(tmp_path):
    files = {
        "vendor/setup.py": build(),
        "vendor/a.cpp": LEGACY,
        "host.py": "import torch\ntorch.compile(f)\n",
    }
    assert older(tmp_path, files, name="vendor/wrapper.py") is True


def test_a_wrapper_that_has_gone_over_to_another_extension_is_not_dated_by_the_old_one(tmp_path):
    files = {
        "setup.py": build(),
        "a.cpp": CURRENT,
        "nms/build.py": "from torch.utils.ffi import create_extension\n",
        "nms/nms.c": "",
        "nms/wrapper.py": "import op\n",
    }
    assert older(tmp_path, files, name="nms/wrapper.py") is None


@pytest.mark.parametrize(
    ("code", "beside_a_mark", "alone"),
    [
        ("torch.maximum(a, b)", None, False),
        ("from torch.nn import SiLU", None, False),
        ("torch.load(path, weights_only=True)", None, False),
        ("torch.div(a, b, rounding_mode='floor')", None, None),
        ("lambda a: a.div(b, rounding_mode='floor')", None, None),
        ("torch.linalg.norm(a)", None, None),
        ("torch.nn.Flatten()", True, None),
        ("import numpy as np\nnp.maximum(a, b), np.meshgrid(a, indexing='ij'), a.amax()", True, None),
        ("if torch.__version__ >= '1.7':\n    torch.maximum(a, b)", True, None),
        ("if hasattr(torch, 'maximum'):\n    torch.maximum(a, b)", True, None),
        ("try:\n    from torch.nn import SiLU\nexcept ImportError:\n    pass", True, None),
    ],
)
def test_a_newer_python_name_is_a_lower_bound(code, beside_a_mark, alone, tmp_path):
    files = {"setup.py": build(), "train.py": f"import torch\n{code}\n"}
    assert older(tmp_path / "old", {**files, "a.cpp": LEGACY}) is beside_a_mark
    assert older(tmp_path / "plain", {**files, "a.cpp": CURRENT}) is alone


def test_no_fix_makes_code_look_new():
    """Else a second run would be silent about what the first left to a person."""

    def firm(folder):
        project = Project(Finder(folder))
        marks = (m for s in project.sources(project.files("python")) for m in newer_names.marks(s, (1, 1)))
        return {mark.text for mark in marks if not newer_names.may_be_ours(mark.text)}

    gained = {
        after.parent.name: firm(after) - firm(after.with_name("before")) for after in FIXTURES.glob("*/after")
    }
    assert {rule: texts for rule, texts in gained.items() if texts} == {}


def test_requirements_that_cannot_be_read_are_named(tmp_path):
    files = {"setup.py": build(), "a.cpp": OUTDATED, "requirements.txt": "torch==1.1.0\n".encode("utf-16")}
    [skip] = plan(write(tmp_path, files)).skipped
    assert skip.path.name == "requirements.txt" and "UTF-16" in skip.reason and not skip.failed


def test_earlier_fixes_of_the_run_do_not_change_the_age(tmp_path):
    path = write(tmp_path, {"a.cpp": LEGACY}) / "a.cpp"
    fixed = Project(Finder(tmp_path)).changed({path: Text(path, CURRENT, "c++")})
    assert is_older(fixed.source(path), (1, 5))


def test_the_user_outranks_the_evidence(tmp_path):
    project = Project(Finder(write(tmp_path, {"a.cpp": LEGACY})), from_torch=(1, 5)).changed({})
    assert [is_older(project.source(tmp_path / "a.cpp"), r) for r in ((1, 5), (1, 6))] == [False, True]


def test_a_run_that_removes_the_evidence_restores_defaults_in_the_whole_extension(tmp_path):
    buffer = ATEN + "at::Tensor g(at::Tensor x) { AT_WARN(1); return at::zeros_like(x.t()).view({-1}); }\n"
    files = {"old/a.cpp": LEGACY, "old/b.cpp": buffer, "other/b.cpp": buffer}
    migrate(
        write(tmp_path, {".git/HEAD": "", "old/setup.py": build(), "other/setup.py": SETUP, **files}),
        "old/a.cpp",
    )
    after = read(tmp_path)
    assert after["old/b.cpp"].decode() == buffer.replace("t())", "t(), at::MemoryFormat::Contiguous)")
    assert after["other/b.cpp"].decode() == buffer


@pytest.mark.parametrize("rule", [r.id for r in load_catalog().rules.values() if r.fixable and not r.dated])
def test_a_rule_whose_fix_depends_on_the_age_says_so(rule, tmp_path):
    tree = copy(FIXTURES / rule / "before", tmp_path / "tree")
    old, new = (plan(tree, select=[rule], from_torch=torch) for torch in ("0.1", "2.14"))
    assert old.patch == new.patch, "give the rule `dated = true`"


def test_the_summary_names_the_line(thc2aten, tmp_path):
    write(tmp_path, {"a.cpp": LEGACY})
    assert (
        "Written for a torch before 1.5, going by AT_CHECK at a.cpp:2.\n"
        in thc2aten("migrate", "--diff", ".").stderr
    )
    write(tmp_path, {"requirements.txt": "numpy\ntorch==1.2.0\n"})
    assert (
        "for torch 1.2, going by torch==1.2.0 at requirements.txt:2.\n"
        in thc2aten("migrate", "--diff", ".").stderr
    )
    told = thc2aten("migrate", "--diff", ".", "--from-torch", "1.4").stderr
    assert "Written for" not in told and "Next: thc2aten migrate . --from-torch 1.4" in told


def test_a_malformed_release_is_refused(thc2aten):
    done = thc2aten("migrate", ".", "--from-torch", "old")
    assert (done.returncode, done.stderr) == (
        2,
        "error: --from-torch takes a release such as 1.4, not 'old'\n",
    )
