"""Nothing that `verify` starts is left running."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from extensions import module, quick_setup_py, snapshot

from thc2aten.verify import render_text, verify
from thc2aten.verify.workplace.processes import Processes


def eventually(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def has_ended(pid_file):
    return not Path("/proc", pid_file.read_text().strip()).exists()


def test_a_build_script_ends_with_thc2aten(project, torch_python, tmp_path):
    pid = tmp_path / "pid"
    script = f"""
        import os, time, torch
        from setuptools import setup
        open("{pid}", "w").write(str(os.getpid()))
        time.sleep(900)
        setup(ext_modules=[])
    """
    root = project({"setup.py": script})
    with subprocess.Popen(
        [sys.executable, "-m", "thc2aten", "verify", root, "--python", torch_python]
    ) as tool:
        started = eventually(lambda: pid.exists() and pid.read_text())
        tool.terminate()
    assert started
    assert eventually(lambda: has_ended(pid), 20)


@pytest.mark.parametrize(
    ("ending", "seconds", "said"),
    [("exit 0", 200, ""), ("kill -SEGV $$", 200, "Segmentation fault"), ("sleep 900", 3, "no end after 3")],
)
def test_a_daemon_ends_with_the_script_that_started_it(tmp_path, ending, seconds, said):
    command = ["sh", "-c", f"(setsid sleep 900 & echo $! > pid); {ending}"]
    ok, output = Processes(Path(sys.executable)).run(command, tmp_path, os.environ, seconds)
    assert (ok, said in output) == (not said, True)
    assert has_ended(tmp_path / "pid")


def test_a_prompt_that_never_gets_its_answer_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("thc2aten.verify.workplace.processes._MOST_OUTPUT", 1 << 17)
    command = ["sh", "-c", "until read answer; do echo Please answer yes or no; done"]
    ok, output = Processes(Path(sys.executable)).run(command, tmp_path, os.environ, 200)
    assert (ok, "prints without end" in output) == (False, True)


@pytest.mark.skipif(ctypes.CDLL(None).syscall(444, 0, 0, 1) < 2, reason="the kernel has no Landlock")
def test_a_step_writes_only_where_it_may(tmp_path):
    (copy := tmp_path / "copy").mkdir()
    (tmp_path / "bashrc").write_text("mine")
    command = [
        "sh",
        "-c",
        "mkdir a; touch a/op.so; ln a/op.so .; cp op.so ..; echo >> ../bashrc; rm ../bashrc",
    ]
    Processes(Path(sys.executable)).run(command, copy, os.environ, writable=[copy, Path("/dev")])
    assert (copy / "op.so").exists()
    assert ((tmp_path / "op.so").exists(), (tmp_path / "bashrc").read_text()) == (False, "mine")


@pytest.mark.build
def test_a_command_that_hangs_crashes_or_is_interrupted_leaves_nothing(project, torch_python, tmp_path):
    root = project(
        {
            "setup.py": quick_setup_py("op"),
            "op.cpp": module("op"),
            "model.pth": "weights",
        }
    )
    before = snapshot(root)
    pid = tmp_path / "pid"
    start = f"grep -q weights model.pth || exit; echo lost > model.pth; (setsid sleep 900 & echo $! > {pid})"

    [hung] = verify([root], python=torch_python, run=f"{start}; sleep 900", timeout=3)
    assert (hung.ok, hung.passed, hung.run.exit_status, has_ended(pid)) == (True, False, None, True)
    assert "stopped at the time limit" in render_text([hung])

    [crashed] = verify([root], python=torch_python, run=f"{start}; python -c 'import os; os.abort()'")
    assert (crashed.passed, has_ended(pid)) == (False, True)
    assert "was killed: Aborted" in render_text([crashed])

    pid.unlink()
    command = [sys.executable, "-m", "thc2aten", "verify", root, "--python", torch_python]
    with subprocess.Popen([*command, "--run", f"{start}; sleep 900"]) as tool:
        assert eventually(lambda: pid.exists() and pid.read_text())
        tool.send_signal(signal.SIGINT)
    assert (tool.returncode, has_ended(pid)) == (130, True)
    assert snapshot(root) == before
