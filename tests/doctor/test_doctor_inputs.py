import os
import random
import sys

import pytest

from thc2aten.doctor.elf import Library, NotALibrary
from thc2aten.doctor.leftovers import rebuild_note

SETUP = "from torch.utils import cpp_extension\nsetup(ext_modules=[])"


@pytest.fixture
def bare_python(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    python.chmod(0o755)
    return python


def test_unreadable_files_are_named_with_the_reason(tmp_path, thc2aten, small_library, bare_python):
    (tmp_path / "cut.so").write_bytes(small_library[:3000])
    (tmp_path / "text\x1b[31m.so").write_text("not a binary")
    (tmp_path / "op.pyd").write_bytes(b"MZ\x90\x00")
    os.mkfifo(tmp_path / "pipe.so")
    result = thc2aten("doctor", ".", "op.pyd", "pipe.so", "--python", bare_python)
    assert result.returncode == 2
    assert "cut.so: cannot be read: it is truncated or damaged" in result.stdout
    assert "text\\x1b[31m.so: cannot be read: it is not an ELF file" in result.stdout
    assert "op.pyd: cannot be read: it is a Windows or macOS binary" in result.stdout
    assert "pipe.so: cannot be read: it is not a regular file" in result.stdout


def test_without_torch_it_says_so_and_still_reads_a_log(thc2aten, bare_python):
    log = "ModuleNotFoundError: No module named 'torch'"
    result = thc2aten("doctor", "--log", "-", "--python", bare_python, input=log)
    assert result.returncode == 1
    assert "cannot import it" in result.stdout
    assert "--no-build-isolation" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.so"], "absent.so: no such file"),
        (["--log", "absent.log"], "absent.log: No such file"),
        (["--gpu", "H100"], "such as 8.6"),
        (["--python", "absent-python"], "no such executable"),
        (["--python", "true"], "not a working Python"),
    ],
)
def test_wrong_calls(thc2aten, bare_python, arguments, words):
    result = thc2aten("doctor", "--python", bare_python, *arguments)
    assert result.returncode == 2
    assert words in result.stderr


def test_a_damaged_library_is_read_or_refused(tmp_path, small_library):
    generator, outcomes = random.Random(1), set()
    for _ in range(150):
        content = bytearray(small_library)
        for _ in range(generator.randint(1, 12)):
            # The headers and symbol tables are at the start, the section table at the end.
            content[generator.randrange(-2000, 1500)] = generator.choice([0, 1, 127, 255])
        (tmp_path / "damaged.so").write_bytes(content)
        try:
            library = Library(tmp_path / "damaged.so")
            outcomes.add(isinstance([*library.exports, *library.imports, *library.gpu_code()], list))
        except NotALibrary:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_rebuild_note_names_only_this_projects_torch_products(tmp_path, small_library, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("op/src", "op/build/cmake", "op/nested", "other/build/temp.linux"):
        (tmp_path / folder).mkdir(parents=True)
    for folder in ("op", "op/nested", "other"):
        (tmp_path / folder / "setup.py").write_text(SETUP)
    (tmp_path / "op/cython.so").write_bytes(b"\x7fELF PyInit_cython")
    (tmp_path / "op/nested/small.so").write_bytes(small_library)
    changed = [tmp_path / "op/src/kernel.cu"]
    assert rebuild_note(changed, tmp_path) is None

    (tmp_path / "op/build/temp.linux").mkdir()
    (tmp_path / "op/small.so").write_bytes(small_library)
    note = rebuild_note(changed, tmp_path)
    assert "op/build/temp.linux, op/small.so." in note
    assert note.endswith("op && rm -rf build/temp.linux small.so && python setup.py build_ext --inplace")
