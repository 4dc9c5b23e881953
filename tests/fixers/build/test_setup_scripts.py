"""Setup scripts on today's setuptools and Python, beyond what the fixtures show."""

import subprocess
import sys

import pytest
from trees import FIXTURES, copy, migrate, plan, read, write

from thc2aten.fixers.build.cpp_extension.build_helper_call import REQUIRED

HEAD = "from setuptools import setup\nfrom torch.utils import cpp_extension\n"


def findings(folder):
    return [(finding.rule, finding.severity, finding.fix) for finding in plan(folder).findings]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("cpp_extension.include_paths(wanted())", ("build-cuda-paths", "warning", "unsafe")),
        (
            "if torch.version.cuda:\n    cpp_extension.include_paths(True)",
            ("build-cuda-paths", "error", "safe"),
        ),
        ("cpp_extension.load('m', [], [], [], more)", ("build-helper-call", "warning", "unsafe")),
        ("cpp_extension._prepare_ldflags([], True, False)", ("build-helper-call", "error", None)),
        ("cpp_extension._write_ninja_file_and_build('m')", ("removed-import", "error", None)),
        ("V = 'dev'\nsetup(version=V, url='releases/' + V)", ("setup-version", "error", "unsafe")),
        ("V = ''\nif not V:\n    exit(1)\nsetup(version=V)", ("setup-version", "warning", "unsafe")),
        ("V = 'dev'\nexec(open('v.py').read())\nsetup(version=V)", ("setup-version", "warning", "unsafe")),
        ("V = 'dev'\nfrom about import *\nsetup(version=V)", ("setup-version", "warning", "unsafe")),
        ("V = 'dev'\nsetup(version=V)", ("setup-version", "error", "safe")),
        ("V = '1.0-cuda'\nfrom about import *\nsetup(version=V)", ("setup-version", "error", "safe")),
        ("exec(open('v.py').read())\nsetup(version='')", ("setup-version", "error", "safe")),
        (
            "setup(install_requires=['torch<1.5; os_name == \"nt\"'])",
            ("setup-torch-pin", "warning", "unsafe"),
        ),
        (
            "from distutils.msvccompiler import MSVCCompiler\nMSVCCompiler()",
            ("removed-import", "error", None),
        ),
        (
            "import numpy.distutils.system_info as s\ns.get_info('blas_opt')",
            ("removed-import", "error", None),
        ),
        (
            "import numpy.distutils.system_info as s\nhas_fftw = 'libraries' in s.get_info('fftw')",
            ("removed-import", "error", None),
        ),
        (
            "import numpy.distutils.system_info as s\n"
            "for blas in ['mkl', 'openblas']:\n    found = 'libraries' in s.get_info(blas)",
            ("packaging-api", "error", "safe"),
        ),
        (
            "def version(key):\n    exec(text)\n    return locals()[key]\nsetup(version=version('v'))",
            ("setup-exec-locals", "error", "unsafe"),
        ),
    ],
)
def test_what_is_found(body, expected, tmp_path):
    assert findings(write(tmp_path, {"setup.py": f"{HEAD}{body}\n"})) == [expected]


@pytest.mark.parametrize(
    ("use", "fix"),
    [
        ("op.include_dirs = [os.path.join(ROOT, 'csrc', each) for each in op.include_dirs]", "unsafe"),
        ("op.include_dirs.append(ROOT)", "safe"),
    ],
)
def test_an_include_folder_that_is_read_back(use, fix, tmp_path):
    script = f"{HEAD}op = cpp_extension.CppExtension('op', ['op.cpp'], include_dirs=['include'])\n{use}\n"
    assert findings(write(tmp_path, {"setup.py": script})) == [("build-include-path", "error", fix)]


@pytest.mark.parametrize(
    ("lines", "flags", "moves"),
    [
        ("own = ['-Ivendor']\nboth = {'cxx': [], 'nvcc': own + ['-O2']}", "both", True),
        ("own = ['-I/usr/local/cuda/include', '-Ivendor']", "own", True),
        ("own = ['-Ivendor']\nboth = ['-O2']\nif bundled:\n    both += own", "both", False),
        ("own = ['-Ivendor']", "own if bundled else []", False),
        ("modes = {'bundled': ['-Ivendor'], 'system': []}", "modes['system']", False),
        ("both = {'nvcc': ['-Ivendor']}\nif system:\n    both['nvcc'] = []", "both", False),
        ("own = ['-I/opt/eigen', '-Ivendor']", "own", False),
        ("own = ['-I', '/opt/eigen', '-Ivendor']", "own", False),
    ],
)
def test_a_flag_moves_only_if_the_same_headers_are_found(lines, flags, moves, tmp_path):
    call = f"cpp_extension.CUDAExtension('m', ['k.cu'], extra_compile_args={flags})"
    migrate(write(tmp_path, {"setup.py": f"{HEAD}{lines}\n{call}\n"}))
    script = (tmp_path / "setup.py").read_text()
    assert "os.path.abspath('vendor')" in script
    assert ("include_dirs" in script) == moves


@pytest.mark.parametrize(
    ("call", "moves"),
    [
        (
            "CUDAExtension('m', ['k.cu'], extra_compile_args={k: ['-I./' + k] for k in ('cxx', 'nvcc')})",
            False,
        ),
        ("k = 'a'\nCUDAExtension(k, ['k.cu'], extra_compile_args={'nvcc': ['-I./' + k]})", True),
    ],
)
def test_a_flag_moves_only_within_the_scope_of_its_variables(call, moves, tmp_path):
    head = "from torch.utils.cpp_extension import CUDAExtension\n"
    migrate(write(tmp_path, {"setup.py": f"{head}{call}\n"}))
    script = (tmp_path / "setup.py").read_text()
    assert "os.path.abspath('./' + k)" in script
    assert ("include_dirs" in script) == moves


def test_a_script_without_torch_stays(tmp_path):
    assert (
        findings(write(tmp_path, {"setup.py": "from setuptools import setup\nsetup(version='dev')\n"})) == []
    )


@pytest.mark.parametrize(
    ("argument", "files"),
    [
        (
            "install_requires=parse('needs/all.txt')",
            {"needs/all.txt": "-r run.txt\n", "needs/run.txt": "{}\n"},
        ),
        ("install_requires=file.read().splitlines()", {"requirements.txt": "# torch==1.0\n{}  # old\n"}),
        ("", {"setup.cfg": "[options]\ninstall_requires =\n    numpy\n    {}\n[other]\nx = torch==1.0\n"}),
        ("", {"pyproject.toml": '[project]\ndependencies = ["a[b]", "{}"]\nother = ["torch==1.0"]\n'}),
    ],
)
@pytest.mark.parametrize(
    ("pin", "loose"),
    [
        ("torch==1.7.*", "torch>=1.7"),
        ("torch >= 1.4, < 2", "torch>=1.4"),
        ("torchvision==0.5.0+cu92", "torchvision>=0.5.0"),
    ],
)
def test_a_pin_in_a_file_that_the_build_reads(argument, files, pin, loose, tmp_path):
    script = {"setup.py": f"{HEAD}file = open('requirements.txt')\nsetup({argument})\n"}
    write(tmp_path, script | {name: text.format(pin) for name, text in files.items()})
    assert findings(tmp_path) == [("setup-torch-pin", "error", "unsafe")]
    migrate(tmp_path, unsafe_fixes=True)
    assert all(read(tmp_path)[name] == text.format(loose).encode() for name, text in files.items())


def test_the_version_is_read_on_this_python(tmp_path):
    script = (FIXTURES / "setup-exec-locals/after/setup.py").read_text().partition("\n")[2]
    write(
        tmp_path,
        {"version.py": "__version__ = '1.2'", "run.py": "setup = lambda **k: print(k['version'])" + script},
    )
    assert subprocess.check_output([sys.executable, "run.py"], cwd=tmp_path, text=True) == "1.2\n"


@pytest.mark.build
def test_migrated_scripts_run_and_the_table_is_todays(torch_python, tmp_path):
    code = (
        "import inspect, runpy, sys; sys.modules['numpy.distutils'] = None  # as from Python 3.12\n"
        "import probes; from torch.utils import cpp_extension as c\n"
        "for name in sys.argv[1:]:\n"
        "    parameters = inspect.signature(getattr(c, name)).parameters.values()\n"
        "    print(sum(p.default is p.empty for p in parameters))\n"
        "print(probes.is_new, probes.libraries[-1])\n"
        "sys.argv = ['setup.py', '--name']; runpy.run_path('setup.py')\n"
    )
    folder = copy(FIXTURES / "packaging-api/after", tmp_path / "tree")
    printed = subprocess.check_output([torch_python, "-c", code, *REQUIRED], cwd=folder, text=True)
    assert printed.split() == [*map(str, REQUIRED.values()), "True", "m", "demo"]


@pytest.mark.build
@pytest.mark.parametrize(("side", "builds"), [("before", False), ("after", True)])
def test_a_numpy_module_compiles(side, builds, torch_python):
    code = "import numpy, sysconfig; print(numpy.get_include(), sysconfig.get_path('include'), sep='\\n')"
    folders = subprocess.check_output([torch_python, "-c", code], text=True).splitlines()
    for source in (FIXTURES / "numpy-c-api" / side / "cloud").iterdir():
        command = ["g++", "-fsyntax-only", *(f"-I{folder}" for folder in folders), source]
        assert (subprocess.run(command, capture_output=True).returncode == 0) == builds
