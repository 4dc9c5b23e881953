"""What the fixes orphan is tidied, and what the author left untidy stays."""

import pytest
from trees import FFI, migrate, plan, write

SETUP = """from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
{}
setup(ext_modules=[CUDAExtension("m", ["m.cu"], extra_compile_args={{"nvcc": flags}})])
"""
CHECKS = "#include <ATen/ATen.h>\nvoid f(at::Tensor x, int groups) {{\n{}\n}}\n"

PYTHON = {
    "the dead arm of a constant": (
        "if torch._six.PY3:\n    # new\n    if a:\n        b()\nelse:\n    c()\nd()\n",
        "# new\nif a:\n    b()\nd()\n",
    ),
    "the live arm of a constant": ("if not torch._six.PY3:\n    a()\nelse:\n    b()\n", "b()\n"),
    "the first arm of a chain": ("if torch._six.PY2:\n    a()\nelif b:\n    c()\n", "if b:\n    c()\n"),
    "an only arm": ("def f():\n    if torch._six.PY2:\n        a()\n", "def f():\n    pass\n"),
    "not an arm whose string would move": (
        'if torch._six.PY3:\n    a = """\n    b"""\n',
        'if True:\n    a = """\n    b"""\n',
    ),
    "not the author's constant": (
        "if True:\n    a = torch._six.PY3\nelse:\n    pass\n",
        "if True:\n    a = True\nelse:\n    pass\n",
    ),
    "not the author's switch in an arm that moved": (
        "if torch._six.PY3:\n    if False:\n        a()\n    if b:\n        c\n    else:\n        pass\n",
        "if False:\n    a()\nif b:\n    c\nelse:\n    pass\n",
    ),
    "a new constant in an arm that moved": (
        "if torch._six.PY3:\n    a()\n    if torch._six.PY2:\n        b()\n",
        "a()\n",
    ),
    "arguments under a bracket": (
        "a = torch._six.PY3 and f(b,\n                         c)\n",
        "a = True and f(b,\n               c)\n",
    ),
    "a deeper line that moves into the old column": (
        f"a = torch._six.PY3 and f(b,\n{' ' * 25}c +\n{' ' * 35}d)\n",
        f"a = True and f(b,\n{' ' * 15}c +\n{' ' * 25}d)\n",
    ),
    "not a string under a bracket": (
        'a = torch._six.PY3 and f("""\n                         c""")\n',
        'a = True and f("""\n                         c""")\n',
    ),
}
SCRIPTS = {
    "pass in both arms": (
        'import platform\nflags = ["-O3"]\nif platform.system():\n    flags += ["-std=c++11"]\nelse:\n'
        '    flags += ["-std=c++14"]',
        'flags = ["-O3"]',
    ),
    "equal arms": (
        'if old:\n    flags = ["-O2", "-std=c++11"]\nelse:\n    flags = ["-O2", "-std=c++14"]',
        'flags = ["-O2"]',
    ),
    "an empty else": (
        'flags = []\nif fast:\n    flags += ["-O3"]\nelse:\n    flags += ["-std=c++14"]',
        'flags = []\nif fast:\n    flags += ["-O3"]',
    ),
    "not a test that acts": (
        'import sys\nflags = []\nif sys.argv.pop():\n    flags += ["-std=c++14"]',
        "import sys\nflags = []\nif sys.argv.pop():\n    pass",
    ),
    "an emptied list": ('gencode = ["-std=c++11"]\nflags = ["-O3"] + gencode', 'flags = ["-O3"]'),
    "not one that makes a copy": (
        'base = ["-O3"]\ngencode = ["-std=c++11"]\nflags = base + gencode',
        'base = ["-O3"]\ngencode = []\nflags = base + gencode',
    ),
    "not the author's own": (
        'import os\nmore = []\nflags = ["-O3", "-std=c++11"] + more',
        'import os\nmore = []\nflags = ["-O3"] + more',
    ),
}
NATIVE = {
    "arguments under a bracket": (
        '  AT_CHECK(x.dim(),\n           "flat: ", g(1,\n                       2));',
        '  TORCH_CHECK(x.dim(),\n              "flat: ", g(1,\n                          2));',
    ),
    "not a hanging indent": ('  AT_CHECK(x.dim(),\n      "flat");', '  TORCH_CHECK(x.dim(),\n      "flat");'),
    "not a continued string": (
        '  AT_CHECK(x.dim(), "too \\\n           flat");',
        '  TORCH_CHECK(x.dim(), "too \\\n           flat");',
    ),
    "arguments whose first goes on": (
        '  AT_CHECK((x.dim() &&\n            groups),\n           "flat");',
        '  TORCH_CHECK((x.dim() &&\n               groups),\n              "flat");',
    ),
    "arguments after one that went": (
        "  p = THCudaMalloc(state, rows *\n                   4);",
        "  p = c10::cuda::CUDACachingAllocator::raw_alloc(rows *\n" + " " * 49 + "4);",
    ),
    "a message that the shift makes too long": (
        '  AT_CHECK(groups,\n           "the planes of the input are too few: wanted %d, but got: %d",\n'
        "           x.size(1) * groups, x.size(2));",
        "  TORCH_CHECK(groups,\n"
        '              "the planes of the input are too few: wanted ",\n'
        '              x.size(1) * groups, ", but got: ", x.size(2));',
    ),
    "a line that a name makes the longest": (
        f"  auto* {'p' * 40} = THCudaMalloc(state, {'n' * 30});",
        f"  auto* {'p' * 40} = c10::cuda::CUDACachingAllocator::raw_alloc(\n      {'n' * 30});",
    ),
    "backslashes after a shorter line": (
        "#define F(t)             \\\n  g(x.type().is_cuda()); \\\n  h()\n  F(0);",
        "#define F(t)             \\\n  g(x.is_cuda());        \\\n  h()\n  F(0);",
    ),
    "backslashes after a longer line": (
        "#define F(t)   \\\n  AT_CHECK(t); \\\n  h()",
        "#define F(t)      \\\n  TORCH_CHECK(t); \\\n  h()",
    ),
    "not backslashes that had no column": (
        "#define F(t) \\\n  AT_CHECK(t); \\\n  h()",
        "#define F(t) \\\n  TORCH_CHECK(t); \\\n  h()",
    ),
    "not the backslash of a string": (
        '#define F(t)        \\\n  AT_CHECK(t, "a    \\\nb")',
        '#define F(t)        \\\n  TORCH_CHECK(t, "a    \\\nb")',
    ),
    "a wrapped message": (
        '  AT_ERROR("the number of channels (%d) does not divide into the groups (%d) that were asked for",\n'
        "           x.size(1), groups);",
        '  TORCH_CHECK(false, "the number of channels (", x.size(1),\n'
        '              ") does not divide into the groups (", groups,\n'
        '              ") that were asked for");',
    ),
    "a wrapped message in a macro": (
        '#define FAIL AT_ERROR("the number of channels (%d) does not divide into as many groups as %d", \\\n'
        "    x.size(1), groups)",
        '#define FAIL TORCH_CHECK(false, "the number of channels (", x.size(1), \\\n'
        '    ") does not divide into as many groups as ", groups)',
    ),
}


def check(folder, name, before, after, newline="\n"):
    write(folder, {name: before.replace("\n", newline)})
    migrate(folder)
    assert (folder / name).read_bytes().decode() == after.replace("\n", newline)
    assert plan(folder).patch == b""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("case", PYTHON)
def test_a_module(case, newline, tmp_path):
    check(tmp_path, "m.py", *("import torch\n" + text for text in PYTHON[case]), newline)


@pytest.mark.parametrize("case", SCRIPTS)
def test_a_build_script(case, tmp_path):
    check(tmp_path, "setup.py", *map(SETUP.format, SCRIPTS[case]))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("case", NATIVE)
def test_a_native_file(case, newline, tmp_path):
    before, after = map(CHECKS.format, NATIVE[case])
    if "Allocator" in after:
        after = after.replace("\n", "\n#include <c10/cuda/CUDACachingAllocator.h>\n", 1)
    check(tmp_path, "m.cpp", before, after, newline)


@pytest.mark.parametrize(
    ("device", "more", "left"),
    [
        ('["-std=c++11"]', "", ""),
        ('["-O3"]', "", ', extra_compile_args={"cxx": [], "nvcc": ["-O3"]}'),
        ("[]", 'print(m.extra_compile_args["cxx"])\n', ', extra_compile_args={"cxx": [], "nvcc": []}'),
    ],
)
def test_flags_that_were_emptied(device, more, left, tmp_path):
    head = "from torch.utils.cpp_extension import CUDAExtension\n"
    extension = 'm = CUDAExtension("m", ["m.cu"]{})\n'
    flags = f', extra_compile_args={{"cxx": host, "nvcc": {device}}}'
    before = head + 'host = ["-std=c++11"]\n' + extension.format(flags) + more
    check(tmp_path, "setup.py", before, head + extension.format(left) + more)


def test_a_detour_to_compile_a_kernel(tmp_path):
    script = FFI["build.py"].replace("relative_to", "extra_objects=['src/k.o'], with_cuda=True, relative_to")
    write(tmp_path / "op", {**FFI, "build.py": script, "src/k.cu": "__global__ void k() {}\n"})
    rest = "python build.py\ncd docs\ncd ..\n"
    check(tmp_path, "make.sh", "cd op/src\nnvcc -c -o k.o k.cu\ncd ../\n" + rest, "cd op\n" + rest)
