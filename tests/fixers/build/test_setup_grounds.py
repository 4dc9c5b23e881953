"""A setup script is edited only where the result is known, and clean-up removes only what does nothing."""

import runpy
import sys

import pytest
from trees import migrate, plan, write

HEAD = "from setuptools import setup\nfrom torch.utils.cpp_extension import *\n"
IMPORTS = HEAD.replace("*", "BuildExtension, CppExtension, CUDAExtension, include_paths, load")
IMPORTS += "cmdclass = {'build_ext': BuildExtension}\n"
EXTENSION = "CppExtension('m', ['m.cpp'], {})\n"
FLAGS = EXTENSION.format("extra_compile_args=flags")
FOLDERS = EXTENSION.format("include_dirs=folders")
ERROR, UNSAFE = ("error", None), ("error", "unsafe")
WARNING, DOUBT = ("warning", "unsafe"), ("warning", None)


def migrated(folder, body, **others):
    migrate(write(folder, {"setup.py": IMPORTS + body, **{f"{name}.py": t for name, t in others.items()}}))
    assert plan(folder).patch == b""
    text = (folder / "setup.py").read_text()
    compile(text, "setup.py", "exec")
    return text


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"folders = ['csrc']\nfiles = [f for d in folders for f in find(d)]\n{FOLDERS}", [UNSAFE]),
        (f"folders = under_root(['csrc'])\n{FOLDERS}", [DOUBT]),
        (f"folders = 'csrc'.split()\n{FOLDERS}", [DOUBT]),
        (f"folders = ['../../include']\n{FOLDERS}", [WARNING]),
        (f"os = 'linux'\nfolders = ['csrc']\n{FOLDERS}", [ERROR]),
        ("names = ['caffe2']\nprobe(names)\n" + EXTENSION.format("libraries=names"), [UNSAFE]),
        (EXTENSION.format("libraries=['ATen'], library_dirs=['ATen/build']"), [UNSAFE]),
        (EXTENSION.format("extra_link_args=['-L', 'caffe2']"), []),
        (EXTENSION.format("extra_link_args=['-Xlinker', '-lnvToolsExt']"), [ERROR]),
        ("def f(kind=True):\n    return include_paths(kind)\n", [WARNING]),
        ("include_paths(backend.is_available())\n", [WARNING]),
        ("load('m', [], [], [], old_flags)\n", [WARNING]),
        ("load('m', [], [], [], more, extra_ldflags=['-lm'])\n", []),
        ("V = '1.0-cuda'\nsetup(version=V, url='v{version}.zip'.format(version=V))\n", [UNSAFE]),
        (EXTENSION.format("extra_compile_args={'nvcc': ['-Ia,b']}"), [ERROR]),
        ("if find('nvToolsExt'):\n    " + EXTENSION.format("libraries=['nvToolsExt']"), []),
        (
            "def f():\n    exec(text)\n    return locals()['a'] if 'a' in locals() else 0\nsetup(name=f())\n",
            [UNSAFE],
        ),
        ("tracker.setup(version='first run')\n", []),
        ("setup(version='@VERSION@')\n", [WARNING]),
        ("A = 'dev'\nB = A\nprint(A + '!')\nopen(A)\nsetup(version=B)\n", [UNSAFE]),
        (
            "def f():\n    for x in y:\n        exec('v = x')\n    return locals()['v']\nsetup(name=f())\n",
            [UNSAFE],
        ),
    ],
)
def test_a_script_that_stays(body, expected, tmp_path):
    result = plan(write(tmp_path, {"setup.py": IMPORTS + body}))
    assert (result.patch, [(finding.severity, finding.fix) for finding in result.findings]) == (b"", expected)


@pytest.mark.parametrize(
    ("body", "line"),
    [
        (f"folders = []\nfolders.append('a')\nprint(folders)\n{FOLDERS}", "append(os.path.abspath('a'))"),
        (f"def make(name, folders=[]):\n    return {FOLDERS}make('m', ['a'])\n", "[os.path.abspath('a')]"),
        (f"def listed():\n    return ['a']\nfolders = listed()\n{FOLDERS}", "[os.path.abspath('a')]"),
        (f"flags = ['-Ia' if x else '-Ib']\n{FLAGS}", "os.path.abspath(('-Ia' if x else '-Ib')[2:])"),
        ("setup(version='')\n", "version='0'"),
        ("load('m', [], [], [], [], [], 'out')\n", "build_directory='out'"),
    ],
)
def test_a_script_that_is_mended(body, line, tmp_path):
    assert line in migrated(tmp_path, body)


def test_versions_are_parsed_as_before_where_pkg_resources_is_installed(tmp_path, monkeypatch):
    module = "import torch\nfrom pkg_resources import parse_version as parse\n"
    migrate(write(tmp_path, {"versions.py": module}))
    text = (tmp_path / "versions.py").read_text()
    assert "packaging.version" in text
    write(tmp_path, {"versions.py": text.replace("import torch\n", "")})
    old = type(sys)("pkg_resources")
    old.parse_version = str.split
    monkeypatch.setitem(sys.modules, "pkg_resources", old)
    assert runpy.run_path(tmp_path / "versions.py")["parse"] is str.split
    monkeypatch.setitem(sys.modules, "pkg_resources", None)
    assert runpy.run_path(tmp_path / "versions.py")["parse"].__module__ == "packaging.version"


def test_a_source_that_does_without_cudas_headers_gets_none(tmp_path):
    source = "#if __has_include(<cuda_runtime.h>)\n#include <cuda_runtime.h>\n#endif\n"
    script = HEAD.replace("*", "CppExtension") + EXTENSION.format("")
    assert plan(write(tmp_path, {"setup.py": script, "m.cpp": source})).findings == []


def test_a_helper_header_joins_no_list_of_sources(tmp_path):
    body = "files = ['k.cu']\nsetup(ext_modules=[CUDAExtension('m', files)], package_data={'': files})\n"
    call = "THCudaBlas_Sgemm(state, 'n', 'n', 1, 1, 1, 1, a, 1, a, 1, 0, a, 1);"
    kernel = f"#include <THC/THC.h>\nvoid f(float* a) {{ {call} }}\n"
    write(tmp_path, {"k.cu": kernel})
    assert migrated(tmp_path, body) == IMPORTS + body
    assert any(tmp_path.glob("thc2aten_*.h"))


@pytest.mark.parametrize(
    "head",
    [
        "if subprocess.call(['make', '-C', 'third_party']) == 0:",
        "if os.system('make') == 0:",
        "if tools.prepare():",
        "if options.prepared:",
        "if f'{prepare()}':",
        "if run('make').lower():",
        "for line in process.stdout:",
        "for step in steps:",
    ],
)
def test_a_head_that_may_act_stays(head, tmp_path):
    before = f"import os, subprocess\nsteps = (run(s) for s in 'ab')\nflags = ['-O3']\n{head}\n"
    text = migrated(tmp_path, f"{before}    flags.append('-std=c++14')\n{FLAGS}")
    assert f"{before}    pass\n" in text


@pytest.mark.parametrize(
    "head",
    ["if sys.platform.startswith('linux'):", "if os.getenv('A', '0') == '1':", "if sys.version_info[0] > 2:"],
)
def test_a_head_that_only_asks_goes(head, tmp_path):
    text = migrated(
        tmp_path, f"import os, sys\nflags = ['-O3']\n{head}\n    flags.append('-std=c++14')\n{FLAGS}"
    )
    assert text.endswith(f"flags = ['-O3']\n{FLAGS}")


@pytest.mark.parametrize(
    ("more", "others"),
    [
        ("", {"jit": "from setup import standard\n"}),
        ("", {"jit": "import setup\n"}),
        ("", {"jit": "from runpy import run_path\nrun_path('setup.py')['standard']\n"}),
        ("print(globals()['standard'])\n", {}),
        ("from options import *\n", {}),
    ],
)
def test_an_emptied_list_that_is_read_by_name_stays(more, others, tmp_path):
    body = f"standard = ['-std=c++14']\nflags = ['-O3'] + standard\n{FLAGS}{more}"
    assert "standard = []\n" in migrated(tmp_path, body, **others)


def test_emptied_flags_that_another_file_reads_stay(tmp_path):
    body = EXTENSION.format("extra_compile_args={'cxx': ['-std=c++14']}")
    reader = "def tune(extension):\n    return extension.extra_compile_args['cxx']\n"
    assert "extra_compile_args={'cxx': []}" in migrated(tmp_path, body, tuning=reader)


def test_a_block_that_loses_every_statement_keeps_a_pass(tmp_path):
    body = "old = ['-std=c++14']\nflags, more = ['-O3'], []\n"
    body += f"if ask():\n    flags += old\n    more += old\n{FLAGS}"
    assert "if ask():\n    pass\n" in migrated(tmp_path, body)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("    if torch._six.PY2:\n        yield 1\n", "    if False:\n        yield 1\n"),
        ("    if torch._six.PY2:\n        a()\n    if torch._six.PY2:\n        b()\n", "    pass\n"),
    ],
)
def test_dead_arms_in_a_function(before, after, tmp_path):
    migrate(write(tmp_path, {"m.py": f"import torch\ndef f():\n{before}"}))
    assert (tmp_path / "m.py").read_text() == f"import torch\ndef f():\n{after}"


@pytest.mark.parametrize("header", ["version", "math.h", "cuda.h", "cub/cub.cuh", "pybind11/pybind11.h"])
def test_a_folder_that_would_hide_a_supplied_header_stays(header, tmp_path):
    files = {"setup.py": f"{IMPORTS}folders = ['vendor']\n{FOLDERS}", f"vendor/{header}": ""}
    result = plan(write(tmp_path, files))
    assert (result.patch, [(finding.severity, finding.fix) for finding in result.findings]) == (
        b"",
        [WARNING],
    )


@pytest.mark.parametrize(
    "call",
    [
        "extra_compile_args={'nvcc': ['-Xcompiler', '-Igpu', '-DA']})",
        "extra_compile_args={'cxx': ['-Icpu'], 'nvcc': ['-Igpu']})",
        "include_dirs=folders, extra_compile_args={'nvcc': ['-Igpu']})\nfolders.append('/b')",
        "extra_compile_args={'nvcc': ['-Igpu']})\nmodule.include_dirs = include_paths()",
    ],
)
def test_a_folder_that_stays_a_flag(call, tmp_path):
    write(tmp_path, {"cpu/config.h": "", "gpu/config.h": ""})
    text = migrated(tmp_path, f"folders = ['/a']\nmodule = CUDAExtension('m', ['m.cu'], {call}\n")
    assert "'-I' + os.path.abspath('gpu')" in text


@pytest.mark.parametrize(
    ("body", "expected"),
    [(f"folders = []\n{FOLDERS}folders += more\n", ERROR), (f"flags = ['-I/stand-ins']\n{FLAGS}", UNSAFE)],
)
def test_the_toolkit_does_not_displace_other_folders(body, expected, tmp_path):
    head = HEAD.replace("*", "CppExtension")
    result = plan(write(tmp_path, {"setup.py": head + body, "m.cpp": "#include <cuda_runtime.h>\n"}))
    assert (result.patch, [(finding.severity, finding.fix) for finding in result.findings]) == (
        b"",
        [expected],
    )


@pytest.mark.parametrize(
    "body",
    [
        "import pkg_resources as p\ntry:\n    p.get_distribution('a')\nexcept p.ResolutionError:\n    pass\n",
        "import pkg_resources as p\ntry:\n    p.get_distribution('a')\n    p.require('b')\n"
        "except p.DistributionNotFound:\n    pass\n",
        "import pkg_resources as p\ntry:\n    p.get_distribution('a')\n"
        "except p.DistributionNotFound:\n    print(p.working_set)\n",
        "import pkg_resources as p\ntry:\n    p.get_distribution('a')\n"
        "except p.DistributionNotFound:\n    p.get_distribution(other).location\n",
        "from pkg_resources import packaging\nprint(packaging.__version__)\n",
    ],
)
def test_pkg_resources_is_not_replaced_by_half(body, tmp_path):
    assert migrated(tmp_path, body) == IMPORTS + body


def test_empty_flags_stay_for_a_compiler_that_looks_them_up(tmp_path):
    own = "def compile(extra_postargs):\n    return extra_postargs['cxx']\n"
    text = migrated(tmp_path, own + EXTENSION.format("extra_compile_args={'cxx': ['-std=c++11']}"))
    assert "extra_compile_args={'cxx': []}" in text


def test_emptied_flags_that_are_read_by_name_stay(tmp_path):
    body = "module = " + EXTENSION.format("extra_compile_args={'cxx': ['-std=c++14']}")
    text = migrated(tmp_path, body + "getattr(module, 'extra_compile_args')['cxx']\n")
    assert "extra_compile_args={'cxx': []}" in text


@pytest.mark.parametrize(
    "body",
    [
        "def make(flags):\n    return {}make(['-Ia'])\nmake(['-Ib'])\n",
        "flags = ['-Ia']\nif other:\n    flags = ['-O2']\n{}",
    ],
)
def test_a_folder_that_not_every_build_gets_stays_a_flag(body, tmp_path):
    call = "CUDAExtension('m', ['m.cu'], extra_compile_args={'nvcc': flags})\n"
    text = migrated(tmp_path, body.format(call))
    assert "'-I' + os.path.abspath('a')" in text
    assert "include_dirs" not in text


def test_a_stand_in_for_cudas_header_needs_no_toolkit(tmp_path):
    script = HEAD.replace("*", "CppExtension") + EXTENSION.format("")
    files = {"setup.py": script, "m.cpp": "#include <cuda_runtime.h>\n", "stubs/cuda_runtime.h": ""}
    assert plan(write(tmp_path, files)).patch == b""


def test_nvtx_stays_for_a_source_that_chooses_its_header(tmp_path):
    source = (
        "#if CUDA_VERSION >= 12000\n#include <nvtx3/nvToolsExt.h>\n#else\n#include <nvToolsExt.h>\n#endif\n"
    )
    write(tmp_path, {"m.cpp": source})
    assert "'nvToolsExt'" in migrated(tmp_path, EXTENSION.format("libraries=['nvToolsExt']"))


def test_a_pattern_of_package_data_is_read_whole(tmp_path):
    call = "THCudaBlas_Sgemm(state, 'n', 'n', 1, 1, 1, 1, a, 1, a, 1, 0, a, 1);"
    kernel = f"#include <THC/THC.h>\nvoid f(float* a) {{ {call} }}\n"
    settings = '[tool.setuptools.package-data]\n"*" = ["c++/*.cu"]\n'
    migrate(write(tmp_path, {"m/c++/k.cu": kernel, "pyproject.toml": settings}))
    assert '["c++/*.cu", "c++/thc2aten_cublas.h"]' in (tmp_path / "pyproject.toml").read_text()


def test_an_emptied_list_that_an_import_may_replace_stays(tmp_path):
    body = "more = ['-std=c++14']\ntry:\n    from local import more\nexcept ImportError:\n    pass\n"
    text = migrated(tmp_path, f"{body}flags = ['-O3'] + more\n{FLAGS}")
    assert "more = []" in text and "['-O3'] + more" in text


def test_the_end_of_a_continued_string_is_not_realigned(tmp_path):
    string = '"abc\\\n             "'
    source = f"#include <THC/THC.h>\nvoid f(int n) {{\n  THArgCheck(n, 1, {string});\n}}\n"
    migrate(write(tmp_path, {"k.cu": source}))
    assert f"TORCH_CHECK(n, {string});" in (tmp_path / "k.cu").read_text()


@pytest.mark.parametrize(
    ("folder", "fix"),
    [("vendor/pybind11/include", "unsafe"), ("cub-1.8.0", "unsafe"), ("vendor/cubes", "safe")],
)
def test_a_supplied_library_that_is_not_fetched_yet(folder, fix, tmp_path):
    write(tmp_path, {"setup.py": f"{IMPORTS}folders = ['{folder}']\n{FOLDERS}"})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


@pytest.mark.parametrize(("parameter", "is_moved"), [("folder", False), ("name", True)])
def test_a_folder_moves_only_where_its_variable_means_the_same(parameter, is_moved, tmp_path):
    body = f"folder = 'gpu'\nflags = ['-I' + folder]\ndef make({parameter}):\n"
    body += f"    return CUDAExtension({parameter}, ['m.cu'], extra_compile_args={{'nvcc': flags}})\n"
    assert ("include_dirs" in migrated(tmp_path, body)) == is_moved


@pytest.mark.parametrize("first", ["'/O2'", "'/std:c++14'"])
@pytest.mark.parametrize("comment", ["    # flags += ['-fopenmp']\n", ""])
def test_an_emptied_arm_stays_for_its_comment(first, comment, tmp_path):
    body = f"flags = ['-g']\nif windows:\n    flags += [{first}]\n"
    text = migrated(tmp_path, f"{body}else:\n{comment}    flags += ['-std=c++14']\n{FLAGS}")
    assert (f"else:\n{comment}" in text) == bool(comment)


@pytest.mark.parametrize("later", ["module.extra_compile_args['cxx'].append('-DA')\n", ""])
def test_an_emptied_list_stays_shared_if_it_is_added_to(later, tmp_path):
    call = "module = CUDAExtension('m', ['m.cu'], extra_compile_args={'cxx': flags, 'nvcc': flags})\n"
    assert (call in migrated(tmp_path, f"flags = ['-std=c++14']\n{call}{later}")) == bool(later)
