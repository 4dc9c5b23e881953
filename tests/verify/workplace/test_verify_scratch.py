"""The copy that a project is built in."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from trees import link, read, write

from thc2aten.core.errors import Thc2atenError
from thc2aten.verify.workplace.scratch import Scratch


def test_the_overlay_changes_the_copy_only(project, tmp_path):
    root = project({"a.cu": "old", "gone.c": "", "photo.jpg": "", "env/pyvenv.cfg": ""})
    (tmp_path / "outside.h").write_text("outside")
    (root / "link.cu").symlink_to(root / "a.cu")
    (root / "outside.h").symlink_to(tmp_path / "outside.h")
    (root / "data").symlink_to(tmp_path)
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "pipe")
    scratch = Scratch(root, Path(sys.executable))
    patch = {"link.cu": b"new", "gone.c": None, "new/b.h": b"", "outside.h": b"patched"}
    files = scratch.fill({root / name: content for name, content in patch.items()})
    assert [path.name for path in files] == ["a.cu", "link.cu", "loop", "b.h", "outside.h"]
    assert (scratch.tree / "a.cu").read_text() == "new"
    assert ((root / "a.cu").read_text(), (tmp_path / "outside.h").read_text()) == ("old", "outside")
    with pytest.raises(Thc2atenError, match="lies outside"):
        scratch.fill({tmp_path / "outside.h": b"patched"})


def test_nothing_written_in_the_copy_leaves_it_through_a_link(project, tmp_path):
    root = project({"a.cu": "old"})
    store = write(tmp_path / "store", {"best.pth": "trained", "include/k.h": "k", "logs/1.txt": "1"})
    other = write(tmp_path / "other", {"last.pth": "trained"})
    link(store, {"more": other, "again": store, "back": root, "above": tmp_path})
    link(root, {"checkpoints": store, "latest.pth": store / "best.pth", "next.pth": store / "absent.pth"})
    before = read(store), read(other), read(root)
    scratch = Scratch(root, Path(sys.executable))
    scratch.fill({})
    assert (scratch.tree / "checkpoints/include/k.h").read_text() == "k"
    assert scratch.add_data() == 0
    assert (scratch.tree / "checkpoints/again/more/last.pth").read_text() == "trained"
    inside = ["best.pth", "new.pth", "logs/1.txt", "more/last.pth", "back/a.cu", "above/store/best.pth"]
    for name in ["latest.pth", "next.pth", *(f"checkpoints/{name}" for name in inside)]:
        (scratch.tree / name).write_text("smoke test")
    assert (read(store), read(other), read(root)) == before
    assert not scratch.linked_out[root / "checkpoints"].is_used_up


def test_only_the_start_of_a_linked_data_set_is_read(project, tmp_path, monkeypatch):
    monkeypatch.setattr("thc2aten.verify.workplace.scratch._MOST_LINKED_FILES", 2)
    root = link(project({"a.cu": ""}), {"data": write(tmp_path / "set", {f"{n}.jpg": "" for n in range(5)})})
    scratch = Scratch(root, Path(sys.executable))
    scratch.fill({})
    scratch.add_data()
    assert list(read(scratch.tree / "data")) == ["0.jpg", "1.jpg"]
    assert scratch.linked_out[root / "data"].is_used_up


def test_what_git_ignores_is_copied_only_if_it_is_code(project):
    ignored = [
        "data/labels.json",
        "run.log",
        "vendor/Eigen/Core",
        "vendor/a.h",
        "out/libx.so.1",
        "version.py",
    ]
    root = project({".gitignore": "data\n*.log\nvendor\nout\nversion.py", **dict.fromkeys(ignored, "")})
    subprocess.run(["git", "init", "-q", root], check=True)
    scratch = Scratch(root, Path(sys.executable))
    copied = {str(path.relative_to(scratch.tree)) for path in scratch.fill({})}
    assert copied == {".gitignore", *ignored[2:]}
    assert (scratch.add_data(), (scratch.tree / "data/labels.json").exists()) == (0, True)


def test_git_knows_in_the_copy_which_files_it_tracks(project):
    root = project({".gitignore": "third_party", "third_party/setup.py": "", "third_party/made.py": ""})
    commit = ["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "a"]
    for words in (["init", "-q"], ["add", "-f", "third_party/setup.py"], commit):
        subprocess.run(["git", *words], cwd=root, check=True)
    scratch = Scratch(root, Path(sys.executable))
    scratch.fill({})
    assert subprocess.check_output(["git", "ls-files"], cwd=scratch.tree) == b"third_party/setup.py\n"
