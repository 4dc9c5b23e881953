"""Running again finishes what SIGKILL left half done, and a file that a port renames can be named."""

import json
import subprocess
import sys

import pytest
from trees import FFI, migrate, read, repository

from thc2aten.output import JOURNAL

KILLS = """
import itertools, os, thc2aten.cli
count, real = itertools.count(), os.{step}
os.{step} = lambda *a, **k: os.kill(os.getpid(), 9) if next(count) == {after} else real(*a, **k)
thc2aten.cli.main()
"""


def killed(folder, step, after, path="."):
    program = KILLS.format(step=step, after=after)
    assert subprocess.run([sys.executable, "-c", program, "migrate", path], cwd=folder).returncode == -9
    return folder


@pytest.mark.parametrize("path", [".", "src/m.c"])
@pytest.mark.parametrize(("step", "after"), [("replace", 0), ("replace", 2), ("replace", 3), ("unlink", 0)])
def test_running_again_finishes_a_port(step, after, path, thc2aten, tmp_path):
    whole, half = (repository(tmp_path / name, FFI) for name in ("whole", "half"))
    migrate(whole)
    assert read(killed(half, step, after, path)) != read(whole)
    assert thc2aten("migrate", path, cwd=half).returncode == 0
    assert read(half) == read(whole)


def test_a_run_that_writes_nothing_names_the_unfinished_one(thc2aten, tmp_path):
    before = read(killed(repository(tmp_path, FFI), "replace", 2))
    done = thc2aten("migrate", ".", "--diff")
    assert (done.returncode, read(tmp_path)) == (2, before)
    assert f"{JOURNAL}: a run was killed" in done.stderr


def test_an_edit_made_since_is_not_overwritten(thc2aten, tmp_path):
    killed(repository(tmp_path, FFI), "replace", 0)
    (tmp_path / "build.py").write_text(FFI["build.py"] + "# mine\n")
    assert thc2aten("migrate", ".").returncode == 0
    script = (tmp_path / "build.py").read_text()
    assert "# mine" in script and "cpp_extension" in script
    assert not list(tmp_path.rglob(".thc2aten*"))


@pytest.mark.parametrize("target", ["../outside.txt", ".git/hooks/pre-commit"])
def test_a_journal_reaches_only_the_projects_files(target, thc2aten, tmp_path):
    project = killed(repository(tmp_path / "project", FFI), "replace", 0)
    entries = json.loads((project / JOURNAL).read_text())
    entries[0]["new"] = target
    (project / JOURNAL).write_text(json.dumps(entries))
    before = read(tmp_path)
    done = thc2aten("migrate", ".", cwd=project)
    assert (done.returncode, read(tmp_path)) == (2, before)
    assert f"{target} is not one of the project's files" in done.stderr


@pytest.mark.parametrize("form", ["text", "json", "markdown"])
def test_a_named_file_may_be_renamed(form, thc2aten, tmp_path):
    repository(tmp_path, FFI)
    done = thc2aten("migrate", "build.py", "src/m.c", "src/m.h", "--format", form)
    assert done.returncode == 0 and (tmp_path / "src/m.cpp").exists()
    assert "Next: thc2aten verify build.py src/m.cpp src/m.h" in done.stderr
    assert form == "text" or "ffi-port" in done.stdout
