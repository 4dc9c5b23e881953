"""The verdict is that of the project's own steps, and of an import from where its README stands."""

import subprocess
from pathlib import Path

import pytest
from extensions import module, quick_setup_py, snapshot

from thc2aten.verify import verify

pytestmark = pytest.mark.build


def site_packages(python):
    code = "import sysconfig; print(sysconfig.get_path('purelib'))"
    return sorted(Path(subprocess.check_output([python, "-c", code], text=True).strip()).iterdir())


def test_wrappers_see_only_what_the_steps_have_put_in_place(project, torch_python, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    names = ("installed", "astray", "beside", "added", "needy")
    steps = dict.fromkeys(names, "python setup.py build_ext --inplace")
    steps["installed"] = "pip install --user --no-build-isolation ."
    files = {f"{name}/{name}_op.cpp": module(f"{name}_op") for name in names}
    files |= {f"{name}/setup.py": quick_setup_py(f"{name}_op") for name in names}
    files["added/setup.py"] = quick_setup_py(
        "added_op", before="import os; os.system('pip install absent-package')"
    )
    files["installed/setup.py"] = quick_setup_py("installed_op", "install_requires=['absent-too'], ")
    root = project(
        {
            **files,
            "README.md": "```\nbash build.sh\n```\n",
            "build.sh": "".join(f"(cd {name} && {step})\n" for name, step in steps.items()),
            "use_installed.py": "import installed_op",
            "old/installed_op/__init__.py": "raise ValueError('a namesake')",
            "use_old.py": "import old.installed_op",
            "use_astray.py": "import astray_op",
            "beside/layer.py": "import beside_op",
            "beside/test.py": "import layer",
            "use_added.py": "import added_op",
            "paths.py": "import sys\nsys.path.append('added')",
            "needy/__init__.py": "from . import needy_op\nfrom .version import number",
        }
    )
    before = snapshot(root), site_packages(torch_python)
    verdicts = {verdict.name: verdict for verdict in verify([root], python=torch_python)}
    assert {name for name, verdict in verdicts.items() if verdict.ok} == {
        "installed_op",
        "beside_op",
        "added_op",
    }
    assert verdicts["installed_op"].wrappers == (root / "use_installed.py",)
    assert all(name in " ".join(verdicts["installed_op"].notes) for name in ("absent-package", "absent-too"))
    assert verdicts["beside_op"].notes[-1] == "beside/layer.py imports only with beside on the path."
    [astray], [needy] = verdicts["astray_op"].problems, verdicts["needy_op"].problems
    assert (astray.path, f"leaves it in {root / 'astray'}," in astray.advice) == (
        root / "use_astray.py",
        True,
    )
    assert "No module named 'needy.version'" in needy.message
    assert (snapshot(root), site_packages(torch_python)) == before
    assert not (tmp_path / "user").exists()


def test_a_failure_counts_though_the_shell_goes_on(project, torch_python):
    plain = "from setuptools import Extension, setup\nsetup(ext_modules=[Extension('plain', ['plain.c'])])"
    root = project(
        {
            "README.md": "```\nbash build.sh\n```\n",
            "build.sh": "python setup_plain.py build_ext -i\n"
            "(cd isolated; env -u PIP_NO_BUILD_ISOLATION pip install --use-pep517 .)\n"
            "python setup.py install\n",
            "setup_plain.py": plain,
            "plain.c": "int fine;\nint broken = ;",
            "isolated/setup.py": quick_setup_py("isolated", before="import torch"),
            "setup.py": quick_setup_py("op", "install_requires=['sklearn'], "),
            "op.cpp": module("op"),
        }
    )
    verdicts = verify([root], python=torch_python)
    problems = {verdict.script: verdict.problems[0] for verdict in verdicts if not verdict.ok}
    assert (problems[root / "setup_plain.py"].path, problems[root / "setup_plain.py"].line) == (
        root / "plain.c",
        2,
    )
    assert "No module named 'torch'" in problems[root / "isolated/setup.py"].message
    assert problems[root / "setup.py"].rule == "dead-requirement"


def test_each_verdict_comes_before_the_next_route_starts(project, torch_python, tmp_path):
    def after(name):
        return f"assert '{name}' in open('{tmp_path}/told').read()"

    files = {"a/a.cpp": "broken", "b/b.cpp": module("b"), "c/c.cpp": "broken"}
    files |= {"a/setup.py": quick_setup_py("a"), "b/setup.py": quick_setup_py("b", before=after("a"))}
    files |= {"c/setup.py": quick_setup_py("c", before=after("b"))}
    files |= {f"{name}/README.md": "```\npython setup.py build_ext --inplace\n```\n" for name in "abc"}
    told = tmp_path / "told"
    verdicts = verify(
        [project(files)], python=torch_python, on_verdict=lambda each: told.write_text(each.name)
    )
    assert [(each.name, each.status) for each in verdicts] == [
        ("a", "build-failed"),
        ("b", "ok"),
        ("c", "build-failed"),
    ]


def test_a_step_finds_what_it_installs_and_the_data_that_it_names(project, torch_python):
    install = "install:\n\tmkdir -p $(DESTDIR)$(CURDIR)/out\n\tcp answer.h $(DESTDIR)$(CURDIR)/out\n"
    root = project(
        {
            "README.md": "```\nbash build.sh\n```\n",
            "build.sh": "set -e\nmake install\ncp table.npy out\npython setup.py build_ext -i\n",
            "Makefile": install,
            "answer.h": "int answer() { return 1; }",
            "table.npy": "",
            "setup.py": quick_setup_py("op"),
            "op.cpp": module("op", '#include "out/answer.h"'),
            "own/README.md": "```\nmake\n```\n",
            "own/Makefile": "DESTDIR ?= .\nall:\n\tpython setup.py build_ext -b out\n"
            "\tcp out/*.so $(DESTDIR)\n",
            "own/setup.py": quick_setup_py("own"),
            "own/own.cpp": module("own"),
            "own/layer.py": "import own",
        }
    )
    verdicts = verify([root], python=torch_python)
    assert {each.name: (each.status, len(each.wrappers)) for each in verdicts} == {
        "op": ("ok", 0),
        "own": ("ok", 1),
    }


def test_every_script_gets_its_verdict_and_only_those_asked_for_count(project, torch_python):
    steps = "".join(f"cd $ROOT/{name}\npython setup.py build_ext --inplace\n" for name in ("a", "b", "side"))
    root = project(
        {
            "README.md": f"```\n{steps}```\n",
            "a/setup.py": quick_setup_py("a", before="raise ValueError"),
            "a/a.cpp": module("a"),
            "b/setup.py": quick_setup_py("b"),
            "b/b.cpp": module("b"),
            "b/layer.py": "from torch.utils.cpp_extension import load\ntry:\n    import b\n"
            "except ImportError:\n    b = load('b', sources())\ndef f(): return b.answer()",
            "side/setup.py": "from setuptools import Extension, setup\n"
            "setup(ext_modules=[Extension('box', ['box.c'])])",
            "side/box.c": "broken",
            "side/score.py": "import box",
        }
    )
    statuses = {each.script.parent.name: each.status for each in verify([root], python=torch_python)}
    assert statuses == {"a": "script-failed", "b": "ok", "side": "script-failed"}
    assert [(each.name, each.ok) for each in verify([root], python=torch_python, extensions=["b"])] == [
        ("b", True)
    ]


def test_a_script_that_two_steps_run_has_one_verdict_and_its_pins_count(project, torch_python):
    script = quick_setup_py(
        "op", "install_requires=['torch==0.4.1', 'setuptools>=1'], ", "CUDA = 'CUDAExtension'"
    )
    readme = "```\npython setup_op.py develop\n```\n"
    root = project({"README.md": readme, "setup_op.py": script, "op.cpp": module("op")})
    pin, built = verify([root], python=torch_python)
    assert (pin.problems[0].rule, built.status) == ("setup-torch-pin", "ok")
    assert "not fetched: torch==0.4.1." in " ".join(built.notes)
