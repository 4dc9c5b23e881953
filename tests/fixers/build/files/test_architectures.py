"""GPU architectures in Makefiles, CMake files and shell scripts."""

import shutil
import subprocess

import pytest
from trees import migrate, plan, write

SOURCES = {
    "setup.py": "from torch.utils.cpp_extension import CUDAExtension\n"
    "setup(ext_modules=[CUDAExtension('op', ['op.cpp'], libraries=['k'])])\n",
    "k.cu": "__global__ void k() {}\n",
}
ENDINGS = {
    "Makefile": "\nlibk.so: k.cu\n\tnvcc $(F) -o $@ $<\n",
    "make.sh": "\nnvcc $F -o libk.so k.cu\npython setup.py build\n",
    "CMakeLists.txt": "\nadd_library(k k.cu)\n",
}
EACH = "-gencode arch=compute_${a},code=sm_${a}"
EACH_WITH_PTX = "-gencode arch=compute_${a},code=[sm_${a},compute_${a}]"


def sm(number):
    return f"-gencode arch=compute_{number},code=sm_{number}"


def ptx(number):
    return f"-gencode arch=compute_{number},code=[sm_{number},compute_{number}]"


def both(name, template, before, after):
    return name, template.replace("@", before), template.replace("@", after)


MENDED = {
    "live entries stay": both("Makefile", f"F = @{sm(80)} \\\n  {ptx(90)}", f"{sm(61)} \\\n  ", ""),
    "the survivor gains PTX": ("Makefile", f"F = {sm(61)} {sm(80)} # GPUs", f"F = {ptx(80)} # GPUs"),
    "a newer entry of another variable gains PTX too": (
        "Makefile",
        f"OLD = {sm(61)}\nNEW = {sm(80)}\nF = $(OLD) $(NEW)",
        f"OLD = {ptx(75)}\nNEW = {ptx(80)}\nF = $(OLD) $(NEW)",
    ),
    "the other branch stays": both(
        "Makefile", f"ifeq ($(GPU),v100)\nF = @\nelse\nF = {sm(80)}\nendif", sm(70), ptx(75)
    ),
    "a branch that replaces a live list": both(
        "Makefile", f"F = {ptx(80)}\nifdef A\nF = @\nendif", sm(70), ptx(75)
    ),
    "a default after a live list": both("Makefile", f"F = {ptx(80)}\nG ?= @\nF += $(G)", sm(70), ptx(75)),
    "either of two comparisons": both(
        "CMakeLists.txt",
        'if((CUDA_VERSION VERSION_GREATER "9.0") OR (CUDA_VERSION VERSION_EQUAL "9.0"))\n'
        'set(CMAKE_CUDA_FLAGS "@")\nendif()',
        sm(70),
        ptx(75),
    ),
    "a branch that only adds": (
        "Makefile",
        f"F = {sm(80)}\nifdef MORE\nF += -g {sm(35)}\nendif",
        f"F = {ptx(80)}\nifdef MORE\nF += -g\nendif",
    ),
    "two lists": (
        "Makefile",
        f"A = {sm(35)}\nB = {sm(61)} {sm(80)}\nF = $(A) $(B)",
        f"A = {ptx(75)}\nB = {ptx(80)}\nF = $(A) $(B)",
    ),
    "either of two values": both("Makefile", "F = $(if $(BIG),-arch=sm_80,-arch=sm_@)", "60", "75"),
    "a user's number": ("Makefile", f"a ?= 70\nF = {EACH}", f"a ?= 75\nF = {EACH_WITH_PTX}"),
    "a user's number, in a script": (
        "make.sh",
        f'a=${{SM:-70}}\nF="{EACH}"',
        f'a=${{SM:-75}}\nF="{EACH_WITH_PTX}"',
    ),
    "a user's flags": both("make.sh", 'F=${GPUS:-"@"}', f"{sm(35)} {sm(50)}", ptx(75)),
    "a list of numbers": both(
        "Makefile", "ALL = @\nF = $(foreach a,$(ALL),-arch=sm_$a)", "35 80 52", "75 80"
    ),
    "numbers inside a function": both("Makefile", "F = $(foreach a,@,-arch=sm_$a)", "35 52", "75"),
    "a loop, and what prints it": (
        "make.sh",
        f'ALL="35 52"\nfor a in $ALL; do\n  F="$F {EACH}"\ndone\necho "For $ALL"',
        f'ALL="75"\nfor a in $ALL; do\n  F="$F {EACH_WITH_PTX}"\ndone\necho "For $ALL"',
    ),
    "an option apart from its value": both("Makefile", "A = @\nF = -gencode $(A)", sm(35)[9:], ptx(75)[9:]),
    "a branch that the toolkit takes": both(
        "Makefile", "ifeq ($(shell expr $(CUDA_MAJOR) \\>= 9),1)\nF = @\nendif", sm(70), ptx(75)
    ),
    "torch's list, as a default": both(
        "make.sh", 'export TORCH_CUDA_ARCH_LIST=${TORCH_CUDA_ARCH_LIST:-"@"}', "3.5;5.0;8.0", "8.0+PTX"
    ),
    "torch's list, in a variable": both(
        "make.sh", 'G="@"\nexport TORCH_CUDA_ARCH_LIST="$G"', "6.0 7.0", "7.5+PTX"
    ),
    "torch's list, as the shell's default": both(
        "make.sh", ': ${TORCH_CUDA_ARCH_LIST:="@"}', "6.0;8.0", "8.0+PTX"
    ),
    "torch's list, extended": (
        "make.sh",
        'export TORCH_CUDA_ARCH_LIST=7.0\nexport TORCH_CUDA_ARCH_LIST="$TORCH_CUDA_ARCH_LIST;8.0"',
        'export TORCH_CUDA_ARCH_LIST=7.5+PTX\nexport TORCH_CUDA_ARCH_LIST="$TORCH_CUDA_ARCH_LIST;8.0+PTX"',
    ),
    "torch's list, set anew": both(
        "make.sh", "export TORCH_CUDA_ARCH_LIST=@\nexport TORCH_CUDA_ARCH_LIST=12.0", "7.0", "7.5+PTX"
    ),
    "PTX that the script adds": both(
        "make.sh", 'TORCH_CUDA_ARCH_LIST=@\nTORCH_CUDA_ARCH_LIST="$TORCH_CUDA_ARCH_LIST+PTX"', "6.0", "7.5"
    ),
    "a list given to CMake": both(
        "make.sh", 'cmake -DCMAKE_CUDA_ARCHITECTURES="@" .', "60;70;80;61", "75;80"
    ),
    "a flag for the assembler": both("Makefile", "F = -arch=sm_@ -Xptxas -arch=sm_@", "70", "75"),
    "two variables in one flag": both(
        "Makefile", "V = @\nR = sm_@\nF = -gencode arch=compute_$(V),code=[$(R),compute_$(V)]", "70", "75"
    ),
    "CMake's list": both("CMakeLists.txt", "set(CMAKE_CUDA_ARCHITECTURES @)", "60-real 70-real", "75"),
    "numbers that go into CMake's list": both(
        "CMakeLists.txt",
        "set(ALL @)\nforeach(a ${ALL})\n"
        "list(APPEND CMAKE_CUDA_ARCHITECTURES ${a}-real ${a}-virtual)\nendforeach()",
        "60 70 80",
        "75 80",
    ),
    "CMake's branches": both(
        "CMakeLists.txt",
        "if(SMALL)\nset(CMAKE_CUDA_ARCHITECTURES @)\nelse()\nset(CMAKE_CUDA_ARCHITECTURES 80)\nendif()",
        "70",
        "75",
    ),
}
LEFT = {
    "an old toolkit": ("make.sh", f'if [ "$CUDA_MAJOR" -lt 13 ]; then F="{sm(70)}"; fi'),
    "a version under another name": (
        "make.sh",
        f'V=$(nvcc --version | cut -c9-10)\nif [ $V -ge 12 ]; then F=-g; elif true; then F="{sm(35)}"; fi',
    ),
    "a case": ("make.sh", f'case $CUDA_VERSION in\n11.*) F="{sm(35)}";;\nesac'),
    "a list that only an old toolkit reads": (
        "Makefile",
        f"EARLY = {sm(35)}\nifeq ($(CUDA_MAJOR),11)\nF = $(EARLY)\nendif",
    ),
    "an elseif": (
        "CMakeLists.txt",
        "if(SMALL)\nelseif(UNIX AND NOT CUDA_VERSION VERSION_GREATER 12.9)\n"
        "set(CMAKE_CUDA_ARCHITECTURES 70)\nendif()",
    ),
    "another variable": ("make.sh", 'OLD_TORCH_CUDA_ARCH_LIST="6.0"'),
}
DOUBTFUL = {
    "an unknown version": ("make.sh", f'if [ "$V" -lt 13 ]; then F="{sm(70)}"; fi'),
    "an old toolkit or a switch": (
        "CMakeLists.txt",
        "if((CUDA_VERSION VERSION_LESS 11) OR (EVERY_GPU))\nset(CMAKE_CUDA_ARCHITECTURES 70)\nendif()",
    ),
    "a switch": ("Makefile", f"ifdef CUDA11\nF = {sm(35)}\nendif"),
    "a GPU by its number": ("Makefile", f"ifeq ($(SM),70)\nF = {sm(70)}\nendif"),
    "asked of the compiler": (
        "Makefile",
        f"HAS := $(shell nvcc --help | grep -c Volta)\nifneq ($(HAS),0)\nF = {sm(70)}\nendif",
    ),
    "overridden": ("Makefile", f"F = {sm(35)}\nifneq ($(CUDA_MAJOR),11)\nF = {ptx(80)}\nendif"),
    "trimmed for CUDA 13": (
        "CMakeLists.txt",
        "set(CMAKE_CUDA_ARCHITECTURES 70 80)\nif(CUDA_VERSION VERSION_GREATER_EQUAL 13)\n"
        "list(REMOVE_ITEM CMAKE_CUDA_ARCHITECTURES 70)\nendif()",
    ),
}


def project(folder, name, text):
    return write(folder, {**SOURCES, name: text + ENDINGS[name]})


@pytest.mark.parametrize("case", MENDED)
def test_mended(case, tmp_path):
    name, before, after = MENDED[case]
    result = migrate(project(tmp_path, name, before))
    assert (tmp_path / name).read_text() == after + ENDINGS[name]
    assert all(finding.fixed for finding in result.findings)
    assert plan(tmp_path).findings == []


@pytest.mark.parametrize("case", LEFT)
def test_left(case, tmp_path):
    assert plan(project(tmp_path, *LEFT[case]), unsafe_fixes=True).findings == []


@pytest.mark.parametrize("case", DOUBTFUL)
def test_doubtful(case, tmp_path):
    findings = plan(project(tmp_path, *DOUBTFUL[case])).findings
    assert [(finding.severity, finding.fix) for finding in findings] == [("warning", "unsafe")]


def test_a_number_that_is_glued_together_is_reported(tmp_path):
    findings = plan(project(tmp_path, "Makefile", "MAJOR = 7\nF = -arch=sm_$(MAJOR)0")).findings
    assert [(finding.severity, finding.fix) for finding in findings] == [("error", None)]


def test_two_goals_that_put_one_number_into_their_own_flags(tmp_path):
    makefile = f"a = 70\nall:\n\tnvcc {EACH} -o libk.so k.cu\ndebug:\n\tnvcc -G {EACH} -o libk.so k.cu\n"
    migrate(write(tmp_path, {**SOURCES, "Makefile": makefile}))
    assert (tmp_path / "Makefile").read_text() == makefile.replace("70", "75").replace(EACH, EACH_WITH_PTX)


@pytest.mark.build
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(("override", "number"), [([], 75), (["a=90"], 90)])
def test_nvcc_keeps_ptx_for_the_default_and_for_an_override(override, number, tmp_path):
    migrate(project(tmp_path, "Makefile", f"a ?= 70\nF = --dryrun -c {EACH}"))
    steps = subprocess.run(
        ["make", *override], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr
    assert f"kind=ptx,sm={number}" in steps or f"profile=compute_{number}" in steps
