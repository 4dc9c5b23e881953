"""Flags in Python build scripts: what is mended, what is only reported, and what is left."""

import subprocess

import pytest
from trees import migrate, plan, write

HEAD = "import os, subprocess, sys\nfrom torch.utils.cpp_extension import CppExtension, CUDAExtension, load\n"
CALL = 'extension = CUDAExtension("op", ["k.cu"], extra_compile_args={"cxx": cxx, "nvcc": nvcc})\n'
VARIABLE = 'os.environ["TORCH_CUDA_ARCH_LIST"]'


def sm(number):
    return f'"-gencode", "arch=compute_{number},code=sm_{number}"'


def with_ptx(number):
    return f'"-gencode", "arch=compute_{number},code=[sm_{number},compute_{number}]"'


def script(body):
    return f"{HEAD}cxx, nvcc = [], []\n{body}\n{CALL}"


MENDED = {
    "only dead entries leave a specific list": (f"nvcc = [{sm(61)}, {sm('90a')}]", f"nvcc = [{sm('90a')}]"),
    "or where torch would not choose": (
        f'nvcc = [{sm(61)}, {sm(80)}, "-DSEARCH_search"]',
        f'nvcc = [{with_ptx(80)}, "-DSEARCH_search"]',
    ),
    "clang's -arch stays": (
        f'cxx = ["-arch", "arm64"] if sys.platform == "darwin" else []\nnvcc = [{sm(60)}]',
        f'cxx = ["-arch", "arm64"] if sys.platform == "darwin" else []\nnvcc = [{with_ptx(75)}]',
    ),
    "flags in one string": (
        'nvcc = "-O2 -arch=sm_52 -g -std=c++11".split()',
        'nvcc = "-O2 -arch=sm_75 -g".split()',
    ),
    "an option that takes several flags": (
        'nvcc = ["-Xcompiler", "-std=c++14 -fPIC"]',
        'nvcc = ["-Xcompiler", "-fPIC"]',
    ),
    "a test that does something stays": (
        'if sys.argv.pop() == "old":\n    cxx.append("-std=c++11")',
        'if sys.argv.pop() == "old":\n    pass',
    ),
    "added by a build_ext": (
        'def prepare(each):\n    each.extra_compile_args += ["-g", "-std=c++14"]',
        'def prepare(each):\n    each.extra_compile_args += ["-g"]',
    ),
    "a list for no GPU stays a list": (
        f'if not found:\n    {VARIABLE} = "6.0 7.5 8.0"',
        f'if not found:\n    {VARIABLE} = "7.5 8.0+PTX"',
    ),
    "so does one that is read back": (
        f'GPUS = "5.2;6.1"\n{VARIABLE} = GPUS\nprint({VARIABLE})',
        f'GPUS = "7.5+PTX"\n{VARIABLE} = GPUS\nprint({VARIABLE})',
    ),
    "and one with a specific target": (f'{VARIABLE} = "6.1;9.0a"', f'{VARIABLE} = "9.0a"'),
    "a command line": (
        'os.system("nvcc -c %s -gencode arch=compute_35,code=sm_35 -arch=sm_52 -O2" % name)',
        'os.system("nvcc -c %s -gencode arch=compute_75,code=[sm_75,compute_75] -O2" % name)',
    ),
    "two commands": (
        'os.system("nvcc -arch=sm_35 a.cu && nvcc -arch=sm_35 b.cu")',
        'os.system("nvcc -arch=sm_75 a.cu && nvcc -arch=sm_75 b.cu")',
    ),
    "a command in pieces": (
        f'gpus = [{sm(35)}, {sm(50)}]\nline = f"nvcc {{\' \'.join(gpus)}}"\nsubprocess.run(line + " k.cu")',
        f'gpus = [{with_ptx(75)}]\nline = f"nvcc {{\' \'.join(gpus)}}"\nsubprocess.run(line + " k.cu")',
    ),
    "a compiler class of the script's own": (
        'Extension("nms", ["nms.cu"], extra_compile_args={"nvcc": ["-arch=sm_35", "-std=c++11"]})',
        'Extension("nms", ["nms.cu"], extra_compile_args={"nvcc": ["-arch=sm_75", "-std=c++11"]})',
    ),
}
# With the severity and the fix of the one finding.
REPORTED = {
    "a list that is cut": ('nvcc = ["-arch=sm_60", "-arch=sm_90"][:count]', ("error", "unsafe")),
    "a command through a helper": (
        'def sh(*words):\n    subprocess.call(words)\nsh("nvcc", "k.cu", "-arch=sm_35")',
        ("error", "unsafe"),
    ),
    "a loop without PTX": (
        'for n in (80, 86):\n    nvcc += ["-gencode", f"arch=compute_{n},code=sm_{n}"]',
        ("warning", "unsafe"),
    ),
    "a list that another command shares": (
        'cxx = ["-std=c++14"]\nsubprocess.run(["g++", *cxx, "tool.cpp"])',
        ("error", "unsafe"),
    ),
    "a list that is searched": (
        'cxx = ["-std=c++14"]\nif new:\n    cxx.remove("-std=c++14")',
        ("error", "unsafe"),
    ),
    "a list that is indexed": ('cxx = ["-std=c++14", "-O2"]\ncxx[1] = "-O0"', ("error", "unsafe")),
    "candidates to try": (
        'def first():\n    return next(filter(works, ["-std=c++14", "-std=c++11"]))',
        ("error", "unsafe"),
    ),
    "a list that nothing reads": (f"unused = [{sm(52)}]", ("warning", "unsafe")),
    "one of two values": ('cxx = ["-std=c++14" if unix else "/O2"]', ("error", None)),
    "a flag that holds arch": ('nvcc = ["-Xcompiler", "-march=native"]', ("warning", None)),
    "a pair of numbers": (
        'nvcc = ["-arch=sm_%d%d" % pair for pair in [(6, 1), (8, 0)]]',
        ("error", None),
    ),
    "a command with torch's headers": (
        'subprocess.run(["nvcc", "-std=c++14", *("-I" + p for p in include_paths())])',
        ("error", "unsafe"),
    ),
}
LEFT = {
    "for an old toolkit": f"nvcc = [{with_ptx(80)}]\nif cuda_version < (13, 0):\n    nvcc += [{sm(70)}]",
    "for an old toolkit, by else": f'if cuda_version >= 12:\n    pass\nelse:\n    {VARIABLE} = "6.0"',
    "asked for by the user": f'if "70" in wanted:\n    nvcc += [{sm(70)}]',
    "a standard chosen by version": 'cxx = ["-std=c++20"] if torch_version >= (2, 14) else ["-std=c++17"]',
    "an ABI that follows torch's": 'if not torch_abi:\n    cxx += ["-D_GLIBCXX_USE_CXX11_ABI=0"]',
    "HIP's targets": 'nvcc = [f"--offload-arch={name}" for name in wanted]',
    "arch for the host alone": 'cxx = ["-march=native"]',
    "a command with no torch header": 'os.system("nvcc -std=c++14 -c k.cu")',
    "a quoted text": """cxx = ["-DHINT='use -std=c++14 here'"]""",
    "a table of help": 'HELP = {"TORCH_CUDA_ARCH_LIST": "such as 6.0"}',
    "a message": 'print("try nvcc -arch=sm_35")',
    "a folder of load()": 'load("m", ["m.cu"], extra_cuda_cflags=["-Igenerated"], build_directory="out")',
}


@pytest.mark.parametrize("case", MENDED)
def test_mended(case, tmp_path):
    before, after = MENDED[case]
    result = migrate(write(tmp_path, {"setup.py": script(before)}))
    assert (tmp_path / "setup.py").read_text() == script(after)
    assert all(finding.fixed for finding in result.findings)
    assert plan(tmp_path).findings == []


@pytest.mark.parametrize("case", REPORTED)
def test_reported(case, tmp_path):
    body, expected = REPORTED[case]
    result = plan(write(tmp_path, {"setup.py": script(body)}))
    assert ([(finding.severity, finding.fix) for finding in result.findings], result.patch) == (
        [expected],
        b"",
    )


@pytest.mark.parametrize("case", LEFT)
def test_left(case, tmp_path):
    assert plan(write(tmp_path, {"setup.py": script(LEFT[case])}), unsafe_fixes=True).findings == []


@pytest.mark.parametrize(
    "builder",
    [
        "(CUDAExtension if gpu else CppExtension)",
        "(gpu and CUDAExtension or CppExtension)",
        "KINDS[target][0]",
        "choose()",
        "getattr(cpp_extension, 'CUDAExtension')",
        "functools.partial(CppExtension, language='c++')",
    ],
)
def test_a_builder_that_an_expression_chooses(builder, tmp_path):
    text = (
        f"import functools\n{HEAD}from torch.utils import cpp_extension\n"
        "KINDS = {'cpu': [CppExtension, ['a.cpp']]}\ndef choose():\n    return CppExtension\n"
        f"kind = {builder}\nkind('op', [], extra_compile_args=['-g', '-std=c++14'])\n"
    )
    migrate(write(tmp_path, {"setup.py": text}))
    assert (tmp_path / "setup.py").read_text() == text.replace(", '-std=c++14'", "")


def test_a_module_of_flags_that_a_plain_build_shares(tmp_path):
    files = {
        "flags.py": "CXX = ['-std=c++14']\n",
        "setup.py": script("from flags import CXX\ncxx = CXX"),
        "plain.py": "import setuptools, flags\nsetuptools.Extension('p', [], extra_compile_args=flags.CXX)\n",
    }
    assert [finding.fix for finding in plan(write(tmp_path, files)).findings] == ["unsafe"]


def test_nvcc_for_another_framework_stays(tmp_path):
    assert (
        plan(write(tmp_path, {"make.py": "import os\nos.system('nvcc -arch=sm_35 k.cu')\n"})).findings == []
    )


def test_an_absolute_flag_under_a_folder_that_holds_arch(tmp_path):
    body = 'here = os.path.dirname(os.path.abspath(__file__))\nnvcc = ["-I" + here]'
    folders = [write(tmp_path / name, {"setup.py": script(body)}) for name in ("work", "research")]
    # The name of this test's own folder is cut short of the word.
    assert [[finding.severity for finding in plan(folder).findings] for folder in folders] == [
        [],
        ["warning"],
    ]


def test_torch_obeys_the_list_under_a_folder_named_research(tmp_path, torch_python):
    setup = f'{HEAD}cxx = []\nnvcc = ["-Iinclude"]\n{CALL}'
    folder = write(tmp_path / "research", {"setup.py": setup, "include/a.h": ""})
    migrate(folder)
    ask = (
        f"import os; {VARIABLE} = '9.0'; import torch.utils.cpp_extension as c; c.CUDA_HOME = '.'; "
        "from setup import extension as e; "
        "print(e.include_dirs[0], *c._get_cuda_arch_flags(e.extra_compile_args['nvcc']))"
    )
    printed = subprocess.run(
        [torch_python, "-c", ask], cwd=folder, capture_output=True, text=True, check=True
    )
    assert printed.stdout.split() == [str(folder / "include"), "-gencode=arch=compute_90,code=sm_90"]


@pytest.mark.parametrize(
    ("lender", "stays"), [("torch.utils.cpp_extension import CppExtension", False), ("mine import Own", True)]
)
def test_flags_for_a_builder_that_another_module_hands_on(tmp_path, lender, stays):
    call = 'tools.Made("op", ["op.cpp"], extra_compile_args=["-g", "-std=c++11"])'
    setup = f'setup(ext_modules=[{call}], cmdclass={{"build_ext": tools.BuildExtension}})'
    files = {
        "tools.py": f"from torch.utils.cpp_extension import BuildExtension\nfrom {lender} as Made\n",
        "setup.py": f"import tools\nfrom setuptools import setup\n{setup}\n",
        "op.cpp": "#include <torch/extension.h>\n",
    }
    migrate(write(tmp_path, files))
    assert ("c++11" in (tmp_path / "setup.py").read_text()) == stays
