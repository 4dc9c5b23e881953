"""`--cuda` and its configuration key: the toolkit whose GPUs are kept."""

import os
import re
import shutil
import subprocess

import pytest
from trees import LEGACY, migrate, write

import thc2aten as api
from thc2aten.project.known.toolkit import Toolkit

SETUP = """\
import os
from torch.utils.cpp_extension import CUDAExtension
{}
setup(ext_modules=[CUDAExtension("op", ["op.cpp", "k.cu"], libraries=["k"])])
"""
DEFAULT = 'os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "{}")'
ALL = "3.0;3.7;6.1;7.0;8.0+PTX"


def project(folder, line, **files):
    return write(folder, {"setup.py": SETUP.format(line), "op.cpp": LEGACY, "k.cu": "", **files})


@pytest.mark.parametrize(
    ("cuda", "kept", "oldest"),
    [
        ("11.8", "3.5;3.7;6.1;7.0;8.0+PTX", 35),
        ("12", "6.1;7.0;8.0+PTX", 50),
        ("13.1", "7.5;8.0+PTX", 75),
        (None, "7.5;8.0+PTX", 75),
    ],
)
def test_each_toolkit_keeps_what_it_accepts(cuda, kept, oldest, tmp_path):
    makefile = "libk.so:\n\tnvcc -arch=sm_{} k.cu -o $@\n"
    migrate(project(tmp_path, DEFAULT.format(ALL), Makefile=makefile.format(30)), cuda=cuda)
    assert DEFAULT.format(kept) in (tmp_path / "setup.py").read_text()
    assert (tmp_path / "Makefile").read_text() == makefile.format(oldest)


def test_a_version_test_is_evaluated_for_the_chosen_toolkit(tmp_path):
    project(tmp_path, "if cuda_major < 13:\n    " + DEFAULT.format("3.7;7.0+PTX"))
    assert b"ARCH_LIST" not in api.migrate(tmp_path, select=["build-arch"]).patch
    assert b'"7.0+PTX"' in api.migrate(tmp_path, cuda="12.6").patch


@pytest.mark.parametrize("value", ['"12.6"', "12.6", "12"])
def test_the_key_applies_and_the_option_outweighs_it(value, tmp_path):
    project(tmp_path, DEFAULT.format("7.0+PTX"), **{"thc2aten.toml": f"cuda = {value}\n"})
    assert api.migrate(tmp_path, select=["build-arch"]).findings == []
    assert b"7.5+PTX" in api.migrate(tmp_path, cuda="13").patch


@pytest.mark.parametrize("value", ["", "10.2", "11", "11.7", "14", "126", "cu126", "12.x", "-12"])
def test_a_bad_release_is_refused(value, tmp_path):
    with pytest.raises(api.Thc2atenError, match=r"--cuda takes a release from 11\.8 to 13"):
        api.migrate(tmp_path, cuda=value)


@pytest.mark.parametrize("value", ['"9.0"', "true", '["12"]'])
def test_a_bad_key_is_refused_with_its_file(value, tmp_path):
    with pytest.raises(api.Thc2atenError, match=r"thc2aten\.toml: 'cuda' takes a release"):
        api.migrate(write(tmp_path, {"thc2aten.toml": f"cuda = {value}\n"}))


def summary(thc2aten, *options):
    environment = {name: value for name, value in os.environ.items() if "CUDA" not in name}
    return thc2aten("migrate", ".", *options, env={**environment, "PATH": ""}).stderr


def test_the_summary_names_the_dropped_gpus_and_leaves_the_scripts_list_in_force(thc2aten, tmp_path):
    project(tmp_path, DEFAULT.format("6.1;7.0;8.0+PTX"))
    text = summary(thc2aten)
    assert "GPUs dropped: Pascal (GTX 10, P100), Volta (V100, Titan V). To keep" in text
    assert "To keep Pascal and Volta, undo this and migrate with --cuda 12." in text
    assert "TORCH_CUDA_ARCH_LIST" not in text.partition("Build:")[2]


def test_the_next_command_and_the_build_line_keep_the_toolkit(thc2aten, tmp_path):
    project(tmp_path, "")
    assert "Next: thc2aten migrate . --cuda 12.6" in summary(thc2aten, "--cuda", "12.6", "--check")
    assert "Build: TORCH_CUDA_ARCH_LIST='6.0;7.0+PTX' " in summary(thc2aten, "--cuda", "12.6")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_installed_nvcc_agrees():
    def ask(option):
        return subprocess.run(["nvcc", option], capture_output=True, text=True, check=True).stdout

    toolkit = Toolkit(*map(int, re.findall(r"release (\d+)\.(\d+)", ask("--version"))[0]))
    accepted = [int(number) for number in re.findall(r"sm_(\d+)", ask("--list-gpu-code"))]
    assert min(accepted) == toolkit.oldest_target
    assert not any(map(toolkit.refuses, accepted))
