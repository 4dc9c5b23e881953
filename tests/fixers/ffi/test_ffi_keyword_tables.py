"""`create_extension(**options)`, and a script that makes its extension twice."""

import runpy
from unittest import mock

import pytest
from test_ffi_port import KERNEL, extension, ported
from trees import inside, plan, write

SCRIPT = """\
import torch
from torch.utils.ffi import create_extension

{}

ffi = create_extension('_ext.op', **options)

if __name__ == '__main__':
    {}ffi.build()
"""
LITERAL = "options = {'headers': ['op.h'], 'sources': ['op.c'], 'relative_to': __file__}"
ON_GPU = "\nif torch.cuda.is_available():\n    "
HOST = ["op.cpp", "op_binding.cpp"]


def script(options, main=""):
    return extension(build=SCRIPT.format(options, main), k_cu=KERNEL)


def built(folder, has_gpu):
    """The builder that the ported script calls, and its sources."""
    torch = mock.Mock(**{"cuda.is_available.return_value": has_gpu})
    builders = torch.utils.cpp_extension
    modules = {"torch": torch, "torch.utils.cpp_extension": builders, "setuptools": mock.Mock()}
    with inside(folder), mock.patch.dict("sys.modules", modules):
        runpy.run_path("build.py", run_name="__main__")
    ((name, _, keywords),) = builders.mock_calls
    return name, keywords["sources"]


@pytest.mark.parametrize(
    "options",
    [
        LITERAL,
        "options = dict(headers=['op.h'], sources=['op.c'])",
        "options = dict({'headers': ['op.h']}, sources=['op.c'])",
        "options = {}\noptions['headers'] = ['op.h']\noptions['sources'] = ['op.c']",
        "options = dict(headers=['op.h'], sources=[])\noptions['sources'].append('op.c')",
        "sources = ['op.c']\noptions = dict(headers=['op.h'], sources=sources)\nsources = None",
        "options = dict(headers=['op.h'], sources=[] +\n    ['op.c'])\noptions['verbose'] = False",
    ],
)
def test_a_table_is_read(options, tmp_path):
    assert "**" not in ported(tmp_path, script(options))["build.py"]
    assert built(tmp_path, has_gpu=False) == ("CppExtension", HOST)


@pytest.mark.parametrize(
    "change",
    [
        "options['with_cuda'] = True\n    options['extra_objects'] = ['k.cu.o']",
        "options.update(with_cuda=True, extra_objects=['k.cu.o'])",
        "options.update({'with_cuda': True, 'extra_objects': ['k.cu.o']})",
    ],
)
def test_entries_for_a_gpu_stay_in_their_branch(change, tmp_path):
    ported(tmp_path, script(LITERAL + ON_GPU + change))
    assert built(tmp_path, has_gpu=False) == ("CppExtension", HOST)
    assert built(tmp_path, has_gpu=True) == ("CUDAExtension", [*HOST, "k.cu"])


@pytest.mark.parametrize("change", ["", "options['verbose'] = False"])
def test_the_comments_of_a_table_stay(change, tmp_path):
    table = "options = dict(\n    headers=['op.h'],  # public\n    sources=['op.c',  # host\n    ],\n)\n"
    after = ported(tmp_path, script(table + change))["build.py"]
    assert (after.count("# public"), after.count("# host")) == (1, 1)
    assert built(tmp_path, has_gpu=False) == ("CppExtension", HOST)


def test_a_repeated_call_goes(tmp_path):
    ported(tmp_path, script(LITERAL, "ffi = create_extension('_ext.op', package=False, **options)\n    "))
    assert built(tmp_path, has_gpu=False) == ("CppExtension", HOST)


@pytest.mark.parametrize(
    "change",
    [
        "configure(options)",
        "options.update(read())",
        "options[key] = []",
        "del options['relative_to']",
        "options = read()",
        "def more():\n    options['sources'] = ['other.c']",
    ],
)
def test_a_table_that_cannot_be_read_blocks_at_its_call(change, tmp_path):
    files = script(f"{LITERAL}\n{change}")
    result = plan(write(tmp_path, files))
    line = files["build.py"].splitlines().index("ffi = create_extension('_ext.op', **options)") + 1
    assert result.patch == b""
    assert [f.line for f in result.findings if "only by running" in f.message] == [line]


def test_a_blocked_script_keeps_its_table_and_its_lines(tmp_path):
    files = script(LITERAL.replace(", ", ",\n    ")) | {"op.h": "int missing(void);\n"}
    result = plan(write(tmp_path, files))
    assert result.patch == b""
    assert [f.line for f in result.findings if f.path.name == "build.py"] == [8]
