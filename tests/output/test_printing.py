"""What is printed arrives whole or is an error, and a printed command works."""

import os
import resource
import shlex
import subprocess
import sys

import pytest
from trees import CURRENT, LEGACY, git, read, repository, write

NEEDS_HELPER = "#include <cub/cub.cuh>\nauto largest = cub::Max();\n"
HELPER = "thc2aten_cuda.h"


def printed(done, label):
    return next(line for line in done.stderr.splitlines() if line.startswith(label)).removeprefix(label)


def in_shell(command, folder, **options):
    program = f'thc2aten() {{ {shlex.quote(sys.executable)} -m thc2aten "$@"; }}; {command}'
    return subprocess.run(["bash", "-c", program], cwd=folder, capture_output=True, text=True, **options)


def staged(folder):
    return sorted(os.fsdecode(git(folder, "ls-files", "-z").stdout).split("\0")[:-1])


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("options", ["--diff", "--check --format json"])
def test_output_that_is_cut_off_is_an_error(options, unbuffered, tmp_path):
    write(tmp_path, {f"{number}.cu": LEGACY for number in range(20)})
    done = in_shell(
        f"PYTHONUNBUFFERED={unbuffered} thc2aten migrate . {options} > out",
        tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024)),
    )
    assert done.returncode == 2 and done.stderr.endswith("error: standard output: File too large\n")


@pytest.mark.parametrize(
    ("ending", "status", "text"),
    [(">&-", 0, CURRENT), ("2>&-", 0, CURRENT), ("--diff >&-", 2, LEGACY), ("--diff 2>/dev/full", 2, LEGACY)],
)
def test_a_stream_that_is_closed_or_full(ending, status, text, tmp_path):
    done = in_shell(f"thc2aten migrate . {ending}", write(tmp_path, {"a.cu": LEGACY}))
    assert (done.returncode, (tmp_path / "a.cu").read_text()) == (status, text)
    assert "Traceback" not in done.stderr


def test_the_git_add_works_for_odd_and_ignored_names_and_takes_nothing_else(thc2aten, tmp_path):
    folders = sorted(["-x", ":top", "[a]", "a b", "esc\x1b\n::x", os.fsdecode(b"caf\xe9")])
    files = {f"{folder}/k.cu": NEEDS_HELPER for folder in folders}
    repository(tmp_path, {**files, f"a/{HELPER}": "", ".gitignore": "thc2aten_*\n"})
    assert in_shell(printed(thc2aten("migrate", "."), "New files: "), tmp_path).returncode == 0
    assert staged(tmp_path) == [f"{folder}/{HELPER}" for folder in folders]


@pytest.mark.parametrize("start", ["outer", "."])
def test_the_git_add_reaches_each_repository(start, thc2aten, tmp_path):
    roots = [repository(tmp_path / name, {"k.cu": NEEDS_HELPER}) for name in ("outer", "outer/inner")]
    command = printed(thc2aten("migrate", roots[0], cwd=tmp_path / start), "New files: ")
    assert in_shell(command, tmp_path / start).returncode == 0
    assert list(map(staged, roots)) == [[HELPER], [HELPER]]


def test_with_no_repository_new_files_are_only_named(thc2aten, tmp_path):
    write(tmp_path, {"k.cu": NEEDS_HELPER})
    assert printed(thc2aten("migrate", "."), "New files: ") == HELPER


@pytest.mark.parametrize("options", [[], ["--hints"]])
def test_the_next_command_keeps_to_the_files_named(options, thc2aten, tmp_path):
    named = ["./-1.cu", "2 b.cu", "3.cu", "4.cu"]
    write(tmp_path, dict.fromkeys([*named, "other.cu"], LEGACY))
    command = printed(thc2aten("migrate", *named, "--check", *options), "Next: ")
    assert in_shell(command, tmp_path).returncode == 0 and ("--hints" in command) == bool(options)
    assert [name for name, text in read(tmp_path).items() if text == LEGACY.encode()] == ["other.cu"]


def test_the_next_command_can_explain_a_rule_of_ones_own(thc2aten, tmp_path):
    rule = '[[rule]]\nid = "ours"\nseverity = "error"\nsummary = "Old helper"\nnames = ["OLD"]\n'
    write(tmp_path, {"team/ours.toml": rule, "a.cu": "int x = OLD;\n"})
    command = printed(thc2aten("migrate", ".", "--rules", "team"), "Next: ")
    assert "Old helper" in in_shell(command, tmp_path).stdout


def test_the_names_of_old_builds_are_inert(thc2aten, tmp_path):
    stale = "build/lib.\x1b[31mRED\n::error::hello"
    script = """from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
setup(ext_modules=[CUDAExtension("a", ["a.cu"])])
"""
    repository(tmp_path, {"a.cu": LEGACY, "setup.py": script, f"{stale}/x": ""})
    done = thc2aten("migrate", ".")
    assert "\x1b" not in done.stderr and "\n::" not in done.stderr
    in_shell(printed(done, "Rebuild from clean: ").partition(" && ")[0], tmp_path)
    assert not (tmp_path / stale).exists()
