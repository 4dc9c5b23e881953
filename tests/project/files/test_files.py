"""Which files are read, and that none is ever lost or half written."""

import itertools
import os
import resource
import subprocess
import sys

import pytest
from trees import CALLER, CURRENT, FFI, FIXTURES, FUNCTION, LEGACY, copy, git, migrate, plan, read, write

from thc2aten import Thc2atenError
from thc2aten.output.writer import write_changes
from thc2aten.project.files.reading import MAX_BYTES


def reasons(result, root):
    return {skip.path.relative_to(root).as_posix(): skip.reason for skip in result.skipped}


def test_every_ending_is_read(tmp_path):
    endings = ["cu", "cuh", "cpp", "cc", "cxx", "c", "h", "hpp", "inl", "cu.h", "cu.cc", "CPP"]
    migrate(write(tmp_path, {f"a.{ending}": LEGACY for ending in [*endings, "txt"]}))
    assert [name for name, content in read(tmp_path).items() if content == LEGACY.encode()] == ["a.txt"]


@pytest.mark.parametrize("in_git", [False, True])
def test_what_is_passed_over_is_named(in_git, tmp_path):
    left = ["build/a.cu", "out/a.cu", "gen.cu", "third/ATen/ATen.h", "third/Eigen/src/a.h", "env/lib/a.h"]
    write(
        tmp_path,
        {**dict.fromkeys([*left, "src/a.cu"], LEGACY), ".gitignore": "out/\ngen.*\n", "env/pyvenv.cfg": ""},
    )
    if in_git:
        git(tmp_path, "init")
    assert reasons(migrate(tmp_path), tmp_path) == {
        "build": "is a build folder",
        "env": "is a virtual environment",
        "gen.cu": "is ignored by .gitignore",
        "out": "is ignored by .gitignore",
        "third/ATen": "is a vendored copy of torch",
        "third/Eigen": "is a vendored copy of Eigen",
    }
    assert [name for name, content in read(tmp_path).items() if content == CURRENT.encode()] == ["src/a.cu"]


def test_a_tracked_file_is_not_ignored(tmp_path):
    git(write(tmp_path, {"lib/a.cu": LEGACY, ".gitignore": "lib/\n"}), "init")
    git(tmp_path, "add", "-f", "lib")
    assert plan(tmp_path).patch


def test_a_linked_source_is_edited_once_and_finds_its_helper(tmp_path):
    copy(FIXTURES / "half-atomic-add/before", tmp_path / "src")
    (tmp_path / "binding").mkdir()
    (tmp_path / "binding/kernel.cu").symlink_to("../src/histogram.cu")
    (tmp_path / "src/histogram.cu").chmod(0o751)
    git(tmp_path, "init")
    migrate(tmp_path, "binding")
    assert (tmp_path / "binding/kernel.cu").is_symlink()
    assert (tmp_path / "src/histogram.cu").read_bytes() == read(FIXTURES / "half-atomic-add/after")[
        "histogram.cu"
    ]
    assert (tmp_path / "src/histogram.cu").stat().st_mode & 0o777 == 0o751
    assert len(list(tmp_path.glob("*/thc2aten_atomics.cuh"))) == 2


def test_bad_files_are_named_and_the_rest_goes_on_under_a_memory_cap(thc2aten, tmp_path):
    tree = write(
        tmp_path / "tree",
        {
            "good.cu": LEGACY,
            "binary.cu": b"\x7fELF\0\0AT_CHECK",
            "wide.cu": LEGACY.encode("utf-16"),
            "wide_bare.cu": LEGACY.encode("utf-16-le"),
            "deep.cu": LEGACY + "(" * 5000 + ")" * 5000,
            "huge.cu": "",
            "../outside.cu": LEGACY,
        },
    )
    os.truncate(tree / "huge.cu", 1000 * MAX_BYTES)
    os.mkfifo(tree / "pipe.cu")
    for name, target in (("loop.cu", "loop.cu"), ("away.cu", "../outside.cu"), ("again", ".")):
        (tree / name).symlink_to(target)
    done = thc2aten(
        "migrate", ".", cwd=tree, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
    )
    assert done.returncode == 2
    for message in (
        "binary.cu is a binary file",
        "wide.cu is UTF-16",
        "wide_bare.cu is UTF-16",
        "deep.cu nests brackets deeper than the limit",
        "huge.cu is larger than the limit",
        "pipe.cu is not a regular file",
        "loop.cu is a broken link",
        "away.cu is a link out of the project",
    ):
        assert message in done.stderr
    assert [(tree / name).read_text() for name in ("good.cu", "away.cu")] == [CURRENT, LEGACY]


def test_an_unreadable_file_is_named(tmp_path, monkeypatch):
    def refuse(path, *arguments):  # permissions do not stop root
        raise PermissionError(13, "Permission denied")

    write(tmp_path, {"a.cu": LEGACY})
    monkeypatch.setattr(os, "open", refuse)
    assert reasons(plan(tmp_path), tmp_path) == {"a.cu": "cannot be read: Permission denied"}


def test_a_file_that_changed_after_it_was_read_is_kept(tmp_path):
    result = plan(write(tmp_path, {"a.cu": LEGACY, "b.cu": LEGACY}))
    write(tmp_path, {"b.cu": "// newer\n"})
    with pytest.raises(Thc2atenError, match=r"b\.cu.*changed while.*No file was changed"):
        write_changes(result.changes)
    assert read(tmp_path) == {"a.cu": LEGACY.encode(), "b.cu": b"// newer\n"}


def test_a_full_disk_changes_nothing(thc2aten, tmp_path):
    before = read(write(tmp_path, {"a.cu": LEGACY, "b.cu": LEGACY + "\n" * 9000}))
    done = thc2aten(
        "migrate", ".", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    )
    assert (
        done.returncode == 2
        and "b.cu: cannot be written" in done.stderr
        and "No file was changed" in done.stderr
    )
    assert read(tmp_path) == before


@pytest.mark.parametrize("signal", ["SIGKILL", "SIGINT", "SIGTERM"])
@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_run_stopped_while_writing_leaves_whole_files(step, signal, thc2aten, tmp_path):
    write(tmp_path, {f"{n}.cu": LEGACY for n in range(3)})
    program = f"""
import os, signal, thc2aten.cli
signal.signal(signal.SIGINT, signal.default_int_handler)
real, calls = os.{step}, []
def second_call_stops(*arguments):
    calls.append(1)
    if len(calls) == 2:
        signal.raise_signal(signal.{signal})
    real(*arguments)
os.{step} = second_call_stops
thc2aten.cli.main()
"""
    done = subprocess.run(
        [sys.executable, "-c", program, "migrate", "."], cwd=tmp_path, capture_output=True, text=True
    )
    changed = 0 if step == "fsync" else 1 if signal == "SIGKILL" else 3
    texts = [path.read_text() for path in sorted(tmp_path.glob("*.cu"))]
    assert done.returncode and texts == [CURRENT] * changed + [LEGACY] * (3 - changed)
    if (step, signal) == ("fsync", "SIGINT"):
        assert "No file was changed" in done.stderr
    thc2aten("migrate", ".")
    assert set(read(tmp_path).values()) == {CURRENT.encode()}


@pytest.mark.parametrize("failing", range(4))
def test_a_rename_that_fails_undoes_the_others(failing, tmp_path, monkeypatch):
    before, changes = read(write(tmp_path, FFI)), plan(tmp_path).changes
    replace, calls = os.replace, itertools.count()

    def locked(source, target):
        if next(calls) == failing:
            raise PermissionError(13, "in use by another process")
        replace(source, target)

    monkeypatch.setattr(os, "replace", locked)
    with pytest.raises(Thc2atenError, match=r"in use by another process\. No file was changed"):
        write_changes(changes)
    assert read(tmp_path) == before


@pytest.mark.parametrize("written", [slice(1), slice(2)])
def test_a_second_run_finishes_a_function_that_a_killed_one_began(written, tmp_path):
    files = {"fn.py": FUNCTION, "model.py": CALLER.format("fn"), "train.py": CALLER.format("fn")}
    whole, killed = (write(tmp_path / name, files) for name in ("whole", "killed"))
    write_changes(plan(killed).changes[written])
    assert migrate(whole).changes and migrate(killed).changes
    assert read(killed) == read(whole)


def test_what_macos_leaves_beside_a_file_is_no_error(thc2aten, tmp_path):
    write(tmp_path, {"op.cu": LEGACY, "._op.cu": b"\0\5\26\7\0\2\0\0Mac OS X"})
    done = thc2aten("migrate", ".")
    assert (done.returncode, (tmp_path / "op.cu").read_text()) == (0, CURRENT)
    assert "._op.cu is macOS's" in done.stderr
