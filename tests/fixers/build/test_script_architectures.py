"""GPU architectures in Python scripts: each changes where it is written, and nothing else does."""

import pytest
from trees import migrate, plan, write

HEAD = "import os, subprocess, torch\nfrom torch.utils.cpp_extension import CUDAExtension\nnvcc = []\n"
CALL = 'extension = CUDAExtension("op", ["k.cu"], extra_compile_args={"nvcc": nvcc})\n'
VARIABLE = 'os.environ["TORCH_CUDA_ARCH_LIST"]'
MAJOR = 'major = int(torch.version.cuda.split(".")[0])\n'
EACH = 'f"-gencode=arch=compute_{n},code=sm_{n}"'
EACH_WITH_PTX = 'f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]"'


def sm(number):
    return f'"-gencode", "arch=compute_{number},code=sm_{number}"'


def ptx(number):
    return f'"-gencode", "arch=compute_{number},code=[sm_{number},compute_{number}]"'


def script(body):
    return f"{HEAD}{body}\n{CALL}"


def both(template, before, after):
    return template.replace("@", before), template.replace("@", after)


MENDED = {
    "all dead": (f"nvcc = [{sm(35)}, {sm(61)}]", f"nvcc = [{ptx(75)}]"),
    "live entries stay": (f"nvcc = [{sm(61)}, {sm(80)}, {ptx(90)}]", f"nvcc = [{sm(80)}, {ptx(90)}]"),
    "the newest survivor gains PTX": (
        f"nvcc = [{sm(90)}, {sm(61)}, {sm(80)}]",
        f"nvcc = [{ptx(90)}, {sm(80)}]",
    ),
    "a live list that stops short of Hopper": (
        f"nvcc = [{sm(75)}, {sm(86)}]",
        f"nvcc = [{sm(75)}, {ptx(86)}]",
    ),
    "a list in several statements": (
        f"nvcc = [{sm(61)}]\nnvcc += [{ptx(80)}]",
        f"nvcc = []\nnvcc += [{ptx(80)}]",
    ),
    "a newer entry in a branch gains PTX too": (
        f"nvcc = [{sm(70)}, {sm(75)}]\nif more:\n    nvcc += [{sm(80)}]",
        f"nvcc = [{ptx(75)}]\nif more:\n    nvcc += [{ptx(80)}]",
    ),
    "a newer entry of another variable gains PTX too": (
        f"old = [{sm(61)}]\nnew = [{sm(80)}]\nnvcc = old + new",
        f"old = [{ptx(75)}]\nnew = [{ptx(80)}]\nnvcc = old + new",
    ),
    "a newer entry that is added to the environment gains PTX too": (
        f'{VARIABLE} = "6.0;7.5"\nif more:\n    {VARIABLE} += ";8.0;8.6"',
        f'{VARIABLE} = "7.5+PTX"\nif more:\n    {VARIABLE} += ";8.0;8.6+PTX"',
    ),
    "the other branch stays": both(
        f"if small:\n    nvcc = [@]\nelse:\n    nvcc = [{sm(80)}]", sm(70), ptx(75)
    ),
    "a branch that replaces a live list": both(
        f"nvcc = [{ptx(80)}]\nif small:\n    nvcc = [@]", sm(70), ptx(75)
    ),
    "one of two values": both('nvcc = ["-arch=sm_@" if small else "-arch=sm_80"]', "60", "75"),
    "a long loop over glued text": (
        'for n in ["35", "37", "50", "52", "60", "61", "70", "80"]:\n    nvcc += ["-arch=compute_" + n]',
        'for n in ["75", "80"]:\n    nvcc += ["-arch=compute_" + n]',
    ),
    "a tuple keeps its comma": ('nvcc = list(("-std=c++11", "-g"))', 'nvcc = list(("-g",))'),
    "a branch that the toolkit takes": both(
        MAJOR + "if cuda and major >= 11:\n    nvcc = [@]", sm(70), ptx(75)
    ),
    "a test for CUDA's presence": both(
        'if torch.version.cuda and os.getenv("FORCE_CUDA", "0") == "1":\n    nvcc = [@]', sm(70), ptx(75)
    ),
    "a user's override": both('nvcc = ["-arch=sm_" + os.getenv("SM", "@")]', "52", "75"),
    "a number in a variable": (f"n = 70\nnvcc = [{EACH}]", f"n = 75\nnvcc = [{EACH_WITH_PTX}]"),
    "a loop": (
        f"for n in (60, 61, 80):\n    nvcc += [{EACH}]",
        f"for n in (80,):\n    nvcc += [{EACH_WITH_PTX}]",
    ),
    "a loop with a specific target": both(f"for n in [@]:\n    nvcc += [{EACH}]", '"61", "90a"', '"90a"'),
    "a loop over words": both('nvcc = [f"-arch=sm_{n}" for n in "@".split(";")]', "52;75;61", "75"),
    "a template with no room for both": (
        'for n in [35, 52]:\n    nvcc += ["-gencode=arch=compute_%d,code=sm_%d" % (n, n)]',
        'for n in [75]:\n    nvcc += ["-gencode=arch=compute_%d,code=compute_%d" % (n, n)]',
    ),
    "a virtual and a real architecture": (
        'nvcc = ["-arch=compute_50", "-code=sm_50,sm_52"]',
        'nvcc = ["-arch=compute_75", "-code=sm_75,compute_75"]',
    ),
    "half an entry": both('nvcc = ["-gencode=arch=compute_@,code=[sm_80,compute_@]"]', "70", "75"),
    "torch's list": both(f'{VARIABLE} = "@"', "3.7+PTX;6.1", "7.5+PTX"),
    "PTX that the script adds": both(f'gpus = "@"\ngpus += "+PTX"\n{VARIABLE} = gpus', "6.0;7.0", "7.5"),
    "torch's list, in pieces": both(f'{VARIABLE} = "@;" + "8.0+PTX"', "6.0;7.0", "7.5+PTX"),
    "numbers with a dot": both(
        'nvcc = ["-arch=sm_" + n.replace(".", "") for n in [@]]', '"6.0", "7.0"', '"7.5"'
    ),
    "torch's names": both(f'{VARIABLE} = "@"', "Pascal;Turing", "Turing"),
    "torch's list, as a default": both(f'{VARIABLE} = os.environ.get("GPUS", "@")', "6.0 8.0", "8.0+PTX"),
    "torch's list, joined": both(f'{VARIABLE} = ";".join([@])', '"6.0", "8.0"', '"8.0+PTX"'),
}
# These hold a dead entry that may be meant for another toolkit.
DOUBTFUL = {
    "an unknown version": f"if get_version() < 13:\n    nvcc = [{sm(70)}]",
    "a probe": f'def has(n):\n    return probe(n) == 0\nif has("70"):\n    nvcc = [{sm(70)}]',
    "a prefix": f'if torch.version.cuda.startswith("12"):\n    nvcc = [{sm(70)}]',
    "one of two reasons": MAJOR + f"if major < 13 or wanted:\n    nvcc = [{sm(70)}]",
    "overridden for new toolkits": MAJOR + f"nvcc = [{sm(35)}]\nif major >= 12:\n    nvcc = [{ptx(80)}]",
    "trimmed for CUDA 13": MAJOR + f"gpus = [70, 80]\nif major > 12:\n    gpus = trim(gpus)\n"
    f"nvcc = [{EACH} for n in gpus]",
    "filtered": 'nvcc = [f"-arch=sm_{n}" for n in (60, 80) if n in supported]',
    "filtered on the way": f"ALL = [60, 80]\nsome = [n for n in ALL if f(n)]\nnvcc = [{EACH} for n in some]",
    "skipped in a loop": f"for n in (60, 80):\n    if not works(n):\n        continue\n    nvcc += [{EACH}]",
    "a table by toolkit": f"nvcc = {{12: [{sm(70)}], 13: [{ptx(80)}]}}[found]",
    "a test's input": f'def test_flags():\n    {VARIABLE} = "6.1"',
    "a live list that reaches Hopper": f"nvcc = [{sm(80)}, {sm(90)}]",
}
LEFT = {
    "a list for each toolkit": MAJOR
    + f'if major < 13:\n    {VARIABLE} = "7.0;9.0+PTX"\nelse:\n    {VARIABLE} = "8.0;9.0+PTX"',
    "the last of a chain": MAJOR
    + f'if major == 13:\n    {VARIABLE} = "8.0+PTX"\nelse:\n    {VARIABLE} = "6.0"',
    "a function that asks": f'def is_early():\n    return torch.version.cuda[:2] == "12"\n'
    f"if is_early():\n    nvcc = [{sm(70)}]",
    "a named test": MAJOR + f"before = 13 > major\nif before:\n    nvcc = [{sm(70)}]",
    "a list that only an old toolkit reads": MAJOR
    + f"EARLY = [{sm(70)}]\nif major <= 11:\n    nvcc += EARLY",
    "a function that only an old toolkit calls": MAJOR
    + f"def early():\n    return [{sm(70)}]\nif not major >= 12:\n    nvcc += early()",
    "a version as text": f'if torch.version.cuda >= "9.0":\n    nvcc = [{sm(70)}]',
    "a patched environment": 'with patch.dict(os.environ, {"TORCH_CUDA_ARCH_LIST": "6.1"}):\n    pass',
    "another dictionary": 'expected_env = {}\nexpected_env["TORCH_CUDA_ARCH_LIST"] = "6.1"',
    "a command that edits a flag": 'os.system("sed -i s/x/y/ -e -arch=sm_35 k.cu")',
    "a command that prints one": 'os.system("echo nvcc -arch=sm_35")',
}


@pytest.mark.parametrize("case", MENDED)
def test_mended(case, tmp_path):
    before, after = MENDED[case]
    result = migrate(write(tmp_path, {"setup.py": script(before)}))
    assert (tmp_path / "setup.py").read_text() == script(after)
    assert all(finding.fixed for finding in result.findings)
    assert plan(tmp_path).findings == []


@pytest.mark.parametrize("case", DOUBTFUL)
def test_doubtful(case, tmp_path):
    result = plan(write(tmp_path, {"setup.py": script(DOUBTFUL[case])}))
    assert [(finding.severity, finding.fix) for finding in result.findings] == [("warning", "unsafe")]


@pytest.mark.parametrize("case", LEFT)
def test_left(case, tmp_path):
    assert plan(write(tmp_path, {"setup.py": script(LEFT[case])}), unsafe_fixes=True).findings == []


@pytest.mark.parametrize(
    "use", ['os.environ["CXXFLAGS"] = " ".join(nvcc)', 'compiler.compile(["tool.cpp"], extra_postargs=nvcc)']
)
def test_a_standard_that_may_serve_another_build_stays(use, tmp_path):
    result = plan(write(tmp_path, {"setup.py": script(f'nvcc = ["-std=c++14"]\n{use}')}))
    assert [(finding.severity, finding.fix) for finding in result.findings] == [("error", "unsafe")]


def test_printing_the_flags_is_no_other_build(tmp_path):
    result = plan(write(tmp_path, {"setup.py": script('nvcc = ["-std=c++14"]\nprint(" ".join(nvcc))')}))
    assert [finding.fix for finding in result.findings] == ["safe"]
