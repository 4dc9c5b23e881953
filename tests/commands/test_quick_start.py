"""A call of `migrate` means the same whether or not typer reads it."""

import shlex
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from thc2aten.commands import migrate_steps
from thc2aten.commands.app import app
from thc2aten.commands.quick_start import read_call

PLAIN = [
    "a.cu",
    "./a/ b.py --diff",
    "--check a.cu --hints b.cu --unsafe-fixes",
    ". --select at-check,data-ptr --select=type-call --ignore 'a, b' --exclude old/",
    ". -o fix.patch",
    ". -ofix.patch -j2",
    ". --output=fix.patch --jobs 3 --jobs 4",
    ". --rules team --rules more --from-torch 1.4 --cuda 12 --format sarif",
]


@pytest.mark.parametrize("call", PLAIN)
def test_typer_reads_the_same(call, monkeypatch):
    asked = []
    monkeypatch.setattr(migrate_steps, "run_migration", lambda *call: asked.append(call) or 0)
    assert CliRunner().invoke(app, ["migrate", *shlex.split(call)]).exit_code == 0
    assert [read_call(shlex.split(call))] == asked


@pytest.mark.parametrize(
    "call",
    [
        "",
        "--help",
        ". --dif",
        ". --verify",
        ". -j 0",
        ". --format yaml",
        ". -o=x",
        "-- -a.cu",
        "-1",
        ". --cuda",
    ],
)
def test_other_calls_are_left_to_typer(call):
    assert read_call(shlex.split(call)) is None


def test_a_hook_on_native_code_loads_neither_typer_nor_the_python_rules(tmp_path):
    (tmp_path / "a.cu").write_text("int f();\n")
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    program = f"{listing}; from thc2aten.cli import main; main()"
    command = [sys.executable, "-c", program, "migrate", "a.cu", "--unsafe-fixes", "--cuda", "12"]
    loaded = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()
    assert "thc2aten.fixers.native" in loaded
    assert not {"typer", "thc2aten.fixers.functions", "thc2aten.syntax.build.make"} & set(loaded)
