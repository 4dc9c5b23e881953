"""The `Build:` line is the project's own route, whole."""

import os
import subprocess
import sys

import pytest
from trees import FFI, LEGACY, inside, write

from thc2aten.migration.run import Request, build_lines, run
from thc2aten.output import route, text

IN_PLACE = "python setup.py build_ext --inplace"
INSTALL = "python -m pip install --no-build-isolation ."
DEVELOP = "PIP_NO_BUILD_ISOLATION=0 PIP_CONFIG_SETTINGS=editable_mode=compat python setup.py develop"
PACKAGE = "from setuptools import setup\nsetup(name='pkg')\n"
CYTHON = (
    "from setuptools import setup\nfrom Cython.Build import cythonize\n"
    "setup(ext_modules=cythonize('*.pyx'))\n"
)
SWIG = (
    "from distutils.core import Extension, setup\n"
    "setup(ext_modules=[Extension('_area', sources=['area_wrap.cxx', 'area.cpp'])])\n"
)


def extension(folder, name="op", script="setup.py", source="op.cpp", head=""):
    return {
        f"{folder}/{script}": (
            f"from setuptools import setup\nfrom torch.utils.cpp_extension import CUDAExtension\n{head}\n"
            f"setup(name='my-op', ext_modules=[CUDAExtension('{name}', ['{source}'])])\n"
        ),
        f"{folder}/{source}": "#include <torch/extension.h>\n",
    }


def readme(*commands):
    return {"README.md": "# Thing\n\n```sh\n" + "\n".join(commands) + "\n```\n"}


@pytest.fixture
def lines(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "9.0")

    def lines(files, path="."):
        with inside(write(tmp_path, files)):
            return build_lines(run(Request([path], jobs=1)), tmp_path)

    return lines


OP = extension("ops")
TWO = extension("a", "a") | extension("b", "b")
IN_PACKAGE = extension("pkg/ops") | {"pkg/__init__.py": "", "pkg/ops/__init__.py": "from . import op\n"}
WITH_BOXES = OP | {"boxes/setup.py": CYTHON, "boxes/overlap.pyx": ""}
WITH_AREA = OP | {
    "wrap.py": "import op\nfrom geo import area\n",
    "geo/__init__.py": "",
    "geo/area.py": "def load():\n    import _area\n",
    "geo/area.i": "",
    "geo/setup.py": SWIG,
}
WHEEL = """all: tf wheel
tf:
\tpython other.py
wheel:
\t@$(eval TMP := $(shell mktemp -d))
\t@cat ops/common.py ops/part.py > $(TMP)/setup.py
\t@(cd $(TMP); python setup.py -q bdist_wheel)
\t@cp $(TMP)/dist/*.whl .
"""
CMAKE = {
    "op.cpp": "#include <torch/extension.h>\nPYBIND11_MODULE(op, m) {}\n",
    "CMakeLists.txt": "find_package(Torch REQUIRED)\nadd_library(op MODULE op.cpp)\n",
}
HANDED_ON = {
    "ops/op.cpp": "",
    "ops/inner.py": (
        "from setuptools import setup\nfrom torch.utils.cpp_extension import CppExtension\n"
        "op = CppExtension('op', ['op.cpp'])\n"
        "if __name__ == '__main__':\n    setup(ext_modules=[op], script_args=['build_ext', '-i'])\n"
    ),
    "ops/setup.py": "from setuptools import setup\nfrom inner import op\nsetup(ext_modules=[op])\n",
}
CASES = {
    "a script hands another's extension on": (HANDED_ON, [f"(cd ops && {DEVELOP})"]),
    "the README asks for the inner script": (
        HANDED_ON | readme("cd ops", "python inner.py"),
        ["(cd ops && python inner.py)"],
    ),
    "a shell script may run either": (
        HANDED_ON | {"make.sh": "cd ops\npython inner.py || python setup.py install\n"},
        ["bash make.sh"],
    ),
    "a script that also fetches tells the way": (
        extension("ops", script="build_op.py")
        | {"init.sh": "pip install pyyaml\ncd ops\npython build_op.py build_ext --inplace\n"},
        ["(cd ops && python build_op.py build_ext --inplace)"],
    ),
    "a relative import tells the way": (
        extension("ops", script="build_op.py") | {"ops/wrap.py": "from ._ext import op\n"},
        ["(cd ops && python build_op.py build_ext --inplace)"],
    ),
    "an import from the top needs an install": (
        extension("ops", script="build_op.py") | {"ops/wrap.py": "import op\n"},
        ["(cd ops && python build_op.py install)"],
    ),
    "the sources would hide the installed package": (
        extension(".", "pkg._C")
        | readme("pip install .")
        | {"pkg/__init__.py": "", "train.py": "import pkg\n"},
        [DEVELOP],
    ),
    "the sources beside the README would hide an installed package": (
        extension(".", "pkg._C") | readme("pip install .") | {"pkg/__init__.py": ""},
        [DEVELOP],
    ),
    "no program or README stands beside the sources": (
        extension("lib", "pkg._C")
        | readme("cd lib", "pip install .")
        | {"lib/pkg/__init__.py": "", "a/b.py": "import pkg\n"},
        [f"(cd lib && {INSTALL})"],
    ),
    "each script in its own way, in the README's order": (
        extension("a", "a")
        | extension("b", "b")
        | readme("cd $ROOT/b", IN_PLACE, "cd ../a && pip install ."),
        [f"(cd b && {IN_PLACE}) && (cd a && {INSTALL})"],
    ),
    "what no README asks for stands apart": (
        extension("a", "a") | extension("b", "b") | readme("cd b", IN_PLACE),
        [f"(cd b && {IN_PLACE})", f"(cd a && {DEVELOP})"],
    ),
    "what is optional stands apart": (
        extension("a", "a")
        | extension("b", "b")
        | {"README.md": "`pip install ./b`\n## Viewer (optional)\n`pip install ./a`\n"},
        [f"(cd b && {INSTALL})", f"(cd a && {INSTALL})"],
    ),
    "the commands for another project's clone": (
        extension(".")
        | readme(
            *("git clone https://example.org/coco.git", "cd coco/api", IN_PLACE),
            *("git clone https://example.org/thing.git", "cd thing", "python setup.py install"),
        ),
        [INSTALL],
    ),
    "a second script for the same module": (
        extension(".") | extension(".", script="setup_cpu.py") | readme(IN_PLACE),
        [IN_PLACE],
    ),
    "a switch that the script reads": (
        extension(".", head="import os\nos.getenv('WITH_OPS'), os.getenv('NO_CUDA')")
        | readme("NO_CUDA=1 pip install .", "WITH_OPS=1 UNREAD_EXT=1 pip install ."),
        [f"WITH_OPS=1 {INSTALL}"],
    ),
    "an option that the script reads": (
        extension(".", head="import sys\n'--cuda_ext' in sys.argv")
        | readme("python setup.py install --user --cuda_ext"),
        ["python setup.py install --cuda_ext"],
    ),
    "the package is installed last": (
        IN_PACKAGE
        | {"setup.py": PACKAGE, "compile.sh": f"cd pkg/ops\n{IN_PLACE}\n"}
        | readme("bash compile.sh", "pip install ."),
        [f"bash compile.sh && {INSTALL}"],
    ),
    "a setup script writes a module": (
        IN_PACKAGE
        | {"setup.py": "open('pkg/version.py', 'w').write('')\n" + PACKAGE}
        | {"pkg/__init__.py": "from .version import number\n"},
        [f"(cd pkg/ops && {DEVELOP}) && {DEVELOP}"],
    ),
    "a package that nothing asks for": (IN_PACKAGE | {"setup.py": PACKAGE}, [f"(cd pkg/ops && {DEVELOP})"]),
    "a Cython module that a wrapper imports": (
        WITH_BOXES | {"wrap.py": "import op\nfrom boxes.overlap import iou\n"},
        [f"(cd ops && {DEVELOP}) && (cd boxes && {IN_PLACE})"],
    ),
    "a Cython module that no wrapper imports": (
        WITH_BOXES
        | {"wrap.py": "import op\nfrom other import overlap\n", "score.py": "import boxes.overlap\n"},
        [f"(cd ops && {DEVELOP})"],
    ),
    "SWIG has yet to write a source": (
        WITH_AREA,
        [f"(cd ops && {DEVELOP}) && (cd geo && swig -c++ -python area.i && {IN_PLACE})"],
    ),
    "SWIG's output is there": (
        WITH_AREA | {"geo/area_wrap.cxx": ""},
        [f"(cd ops && {DEVELOP}) && (cd geo && {IN_PLACE})"],
    ),
    "a cffi module that a wrapper imports": (
        OP
        | {"wrap.py": "import op\nfrom near._search import lib\n", "near/__init__.py": ""}
        | {"near/gen.py": "import cffi\nffi = cffi.FFI()\nffi.set_source('_search', '')\nffi.compile()\n"},
        [f"(cd ops && {DEVELOP}) && (cd near && python gen.py)"],
    ),
    "an empty submodule that the build needs": (
        extension(".", head="folder = 'extern/cub'")
        | {".gitmodules": '[submodule "a"]\npath = extern/cub\n'},
        [f"git submodule update --init --recursive && {DEVELOP}"],
    ),
    "an empty submodule of the documentation": (
        extension(".") | {".gitmodules": '[submodule "a"]\npath = docs/theme\n'},
        [DEVELOP],
    ),
    "the package of the extension has no folder": (extension("ops", "ops._C"), [f"(cd ops && {INSTALL})"]),
    "pip's backend runs CMake": (
        CMAKE | {"pyproject.toml": '[build-system]\nbuild-backend = "scikit_build_core.build"\n'},
        [INSTALL],
    ),
    "a folder whose name is not ASCII": (
        extension("voilà", "a") | extension("b", "b") | readme("cd voilà", IN_PLACE),
        [f"(cd 'voilà' && {IN_PLACE})", f"(cd b && {DEVELOP})"],
    ),
    "a README of nonsense": (
        OP
        | readme(
            "cd " + "x" * 5000, "cd ../../..", "cd /", "pip install ../", "make a/b", "sh \\", "/.sh .py"
        ),
        [f"(cd ops && {DEVELOP})"],
    ),
    "pip cannot develop a script of another name": (
        extension(".", script="setup_cuda.py") | {"Makefile": "all:\n\tpython setup_cuda.py build develop\n"},
        ["python setup_cuda.py build_ext --inplace && python setup_cuda.py install"],
    ),
    "an isolated build that has no safe fix": (
        OP | {"make.sh": "pip install ./ops ./extern/six\n"},
        [DEVELOP.replace("python setup.py develop", "bash make.sh")],
    ),
    "a goal packs a wheel": (
        extension("ops", script="part.py")
        | {"ops/common.py": "", "Makefile": WHEEL}
        | readme("make  # everything", "make wheel"),
        ["make wheel && python -m pip install my_op-*.whl"],
    ),
    "a goal that tests is no build": (
        extension(".")
        | {"Makefile": f"all:\n\t{IN_PLACE}\ntest:\n\t{IN_PLACE}\n\tpytest\n"}
        | readme("make test"),
        ["make"],
    ),
    "a shell script takes an argument": (
        OP | {"make.sh": f"cd ops\n$1 -V\n{IN_PLACE}\n"} | readme("./make.sh python3"),
        ["bash make.sh python3"],
    ),
    "a ported ffi extension": (FFI, ["python build.py"]),
    "load()": (
        {"jit.py": "from torch.utils.cpp_extension import load\nload('a', ['op.cpp'])\n"},
        ["none needed, as load() compiles on first use"],
    ),
    "prose calls a step optional": (
        TWO
        | {"README.md": "If you want to deploy:\n\n    pip install ./a\n\nThen:\n\n    pip install ./b\n"},
        [f"(cd b && {INSTALL})", f"(cd a && {INSTALL})"],
    ),
    "a comment calls a step optional": (
        TWO | readme("# optional", "pip install ./a", "# the operator", "pip install ./b"),
        [f"(cd b && {INSTALL})", f"(cd a && {INSTALL})"],
    ),
    "a step for one release of torch": (
        TWO | readme("pip install ./b", "# For PyTorch 0.4", "pip install ./a"),
        [f"(cd b && {INSTALL})", f"(cd a && {INSTALL})"],
    ),
    "something else is optional": (
        TWO
        | {"README.md": "- OpenCV (optional)\n\nWith torch 1.1:\n\n    pip install ./b; pip install ./a\n"},
        [f"(cd b && {INSTALL}) && (cd a && {INSTALL})"],
    ),
    "the README's own command goes before a script that it does not name": (
        OP | {"ops/make.sh": IN_PLACE} | readme("pip install ./ops"),
        [f"(cd ops && {INSTALL})"],
    ),
    "a script that the README names too": (
        OP | {"make.sh": f"cd ops\n{IN_PLACE}\n"} | readme("pip install ./ops", "sh make.sh"),
        ["bash make.sh"],
    ),
    "a goal that builds nothing": (
        extension(".") | {"Makefile": "clean:\n\tpython setup.py clean\n"},
        [DEVELOP],
    ),
    "a goal that leaves the binary in the build folder": (
        extension(".") | {"Makefile": "a:\n\tpython setup.py build\ninstall:\n\tpython setup.py install\n"},
        ["make install"],
    ),
    "no folder to build in place into": (
        extension(".", "a._C") | readme("python setup.py build_ext"),
        ["python setup.py build_ext"],
    ),
    "a folder to build in place into": (
        extension(".", "a._C") | {"a/__init__.py": ""} | readme("python setup.py build_ext"),
        [IN_PLACE],
    ),
    "no folder to develop into": (
        extension(".", "a._C") | readme("python setup.py install", "python setup.py develop"),
        [INSTALL],
    ),
    "the README puts the binary elsewhere": (
        OP | readme("cd ops", "python setup.py build_ext -b ../lib"),
        ["(cd ops && python setup.py build_ext --build-lib=../lib)"],
    ),
    "the sources are named from the top": (
        {"ops/setup.py": extension(".", source="ops/op.cpp")["./setup.py"], "ops/op.cpp": ""}
        | readme("python ops/setup.py build_ext --inplace"),
        ["python ops/setup.py build_ext --inplace"],
    ),
    "the sources are named from the top by way of a prefix": (
        extension("ops", head="extra = '../' + 'src/a.cpp'")
        | {"src/a.cpp": ""}
        | readme("pip install ./ops"),
        [f"(cd ops && {INSTALL})"],
    ),
    "an exported switch": (
        extension(".", head="import os\nos.getenv('WITH_OPS')")
        | readme("export WITH_OPS=1", "pip install ."),
        [f"WITH_OPS=1 {INSTALL}"],
    ),
    "a switch for Make": (
        extension(".")
        | {"Makefile": f"all:\n\techo $(WITH_CUDA) $(DEBUG)\n\t{IN_PLACE}\n"}
        | readme("make WITH_CUDA=1 DEBUG=1 UNREAD_GPU=1"),
        ["make WITH_CUDA=1"],
    ),
    "a switch for CMake": (
        CMAKE
        | {"CMakeLists.txt": "option(WITH_GPU a)\noption(GPU_TESTS a)\nadd_library(op MODULE op.cpp)\n"}
        | readme("cmake -DWITH_GPU=ON -DGPU_TESTS=ON .."),
        ["cmake -S . -B build -DWITH_GPU=ON && cmake --build build"],
    ),
    "a Cython module that the README asks for and a program imports": (
        WITH_BOXES | {"score.py": "import boxes.overlap\n"} | readme("cd boxes", IN_PLACE),
        [f"(cd ops && {DEVELOP})", f"(cd boxes && {IN_PLACE})"],
    ),
    "a Cython module that the README asks for and nothing imports": (
        WITH_BOXES | readme("cd boxes", IN_PLACE),
        [f"(cd ops && {DEVELOP})"],
    ),
    "a Cython module that a program can do without": (
        WITH_BOXES
        | {"score.py": "try:\n    import boxes.overlap\nexcept ImportError:\n    pass\n"}
        | readme("cd boxes", IN_PLACE),
        [f"(cd ops && {DEVELOP})"],
    ),
    "a SWIG module that the README asks for": (
        WITH_AREA
        | {"wrap.py": "", "geo/area.py": "try:\n    import _area\nexcept ImportError:\n    pass\n"}
        | readme("cd geo", IN_PLACE),
        [f"(cd ops && {DEVELOP})", f"(cd geo && swig -c++ -python area.i && {IN_PLACE})"],
    ),
    "the extension of a test": (extension(".") | extension("tests/cpp", "probe"), [DEVELOP]),
    "a CMake project for the sources of load()": (
        {"pkg/jit.py": "from torch.utils.cpp_extension import load\nload('a', ['csrc/op.cpp'])\n"}
        | {f"pkg/csrc/{name}": text for name, text in CMAKE.items()},
        ["none needed, as load() compiles on first use"],
    ),
    "no extension": ({"setup.py": PACKAGE} | readme("pip install ."), []),
}


@pytest.mark.parametrize("case", CASES)
def test_the_lines(case, lines):
    files, expected = CASES[case]
    assert lines(files) == expected


UNFIT = [
    "sudo {}",
    "python -m pip install torch==1.4.0\n{}",
    "pip install -r requirements.txt ./extra\n{}",
    "gdown 1abc\n{}",
    "python download.py\n{}",
    "rm -rf weights\n{}",
    "module load cuda/9.0 && {}",
    "export CC=gcc-5\n{}",
    "/home/me/conda/bin/{}",
    "{}\npython demo.py",
    "cd .\r\n{}\r",
]
FIT = [
    "set -e\necho sudo\nrm -rf build *.egg-info\n{}",
    "python generate.py\n{}",
    "pip uninstall -y op\npython generate.py\n{}\npython -m pip install dist/op.whl",
    "export WITH_HALF=1\n{}\npython demo.py",
    "{}\ncp *.so weights\npython demo.py",
]


@pytest.mark.parametrize("script", UNFIT + FIT)
def test_a_script_is_run_only_if_it_is_fit(script, lines):
    others = dict.fromkeys(["weights/a.txt", "build/a.txt", "download.py", "generate.py", "demo.py"], "")
    files = extension(".") | others | {"make.sh": script.format(IN_PLACE) + "\n"}
    assert lines(files) == ["bash make.sh" if script in FIT else IN_PLACE]


def test_a_named_folder_of_sources_gets_the_script_above_it(lines):
    assert lines(extension(".", source="csrc/op.cpp") | {".git/HEAD": ""}, "csrc") == [DEVELOP]


def test_a_hook_gets_no_line(lines):
    assert lines(OP, "ops/setup.py") == []


@pytest.mark.parametrize("options", [[], ["--diff"], ["--check"], ["--format", "json"]])
@pytest.mark.parametrize("code", ["", LEGACY, "#include <THC/THC.h>\nvoid f() { THCudaTensor_sort(s); }\n"])
def test_the_line_is_always_printed(code, options, thc2aten, tmp_path):
    write(tmp_path, OP | {"ops/op.cpp": code})
    assert thc2aten("migrate", ".", *options).stderr.endswith(f"(cd ops && {DEVELOP})\n")


def test_a_variable_reaches_every_command(lines, tmp_path, monkeypatch):
    files = extension("a", "a", source="k.cu") | extension("b", "b", source="k.cu")
    write(tmp_path, {"bin/python": '#!/bin/sh\necho "$TORCH_CUDA_ARCH_LIST"\n'})
    (tmp_path / "bin/python").chmod(0o755)
    monkeypatch.delenv("TORCH_CUDA_ARCH_LIST")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    [line] = lines(files | readme("cd a", IN_PLACE, "cd ../b", IN_PLACE))
    printed = subprocess.check_output(["/bin/sh", "-c", line], cwd=tmp_path, text=True)
    assert printed.split() == ["7.5+PTX", "7.5+PTX"]


@pytest.mark.parametrize("is_on_path", [False, True])
def test_a_script_that_looks_for_the_toolkit_is_told_of_it(is_on_path, lines, tmp_path, monkeypatch):
    home = write(tmp_path / "cuda", {"bin/nvcc": "", "include/a": "", "lib64/a": ""})
    (home / "bin/nvcc").chmod(0o755)
    monkeypatch.delenv("CUDAHOME", raising=False)
    monkeypatch.setenv("CUDA_HOME", str(home))
    monkeypatch.setenv("PATH", str(home / "bin") if is_on_path else "")
    files = {"make.sh": f"python nms.py\ncd ops\n{IN_PLACE}\n", "nms.py": "os.environ['CUDAHOME']\n"}
    assert lines(OP | files) == ["bash make.sh" if is_on_path else f"CUDAHOME={home} bash make.sh"]


def test_a_cffi_module_with_the_name_of_the_extension_has_its_own_line(lines, tmp_path, monkeypatch):
    home = write(tmp_path / "cuda", {"bin/nvcc": "", "include/a": "", "lib64/a": ""})
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.setenv("CUDA_PATH", str(home))
    monkeypatch.setenv("PATH", "")
    script = "import cffi\nffi = cffi.FFI()\nffi.set_source('op', os.environ['CUDA_HOME'])\nffi.compile()\n"
    files = (
        OP | {"near/setup.py": script, "near/use.py": "from .op import lib\n"} | readme("cd near", IN_PLACE)
    )
    assert lines(files) == [f"(cd ops && {DEVELOP})", f"(cd near && CUDA_HOME={home} python setup.py)"]


@pytest.mark.parametrize("sees_user_site", ["true", "false"])
def test_an_install_for_the_user_lands_in_the_virtual_environment(
    sees_user_site, lines, tmp_path, monkeypatch
):
    home = write(tmp_path / "env", {"pyvenv.cfg": f"include-system-site-packages = {sees_user_site}\n"})
    monkeypatch.setenv("VIRTUAL_ENV", str(home))
    [line] = lines(OP | {"make.sh": "cd ops\npython setup.py install --user\n"})
    assert line == ("bash make.sh" if sees_user_site == "true" else f"PYTHONUSERBASE={home} bash make.sh")


@pytest.fixture
def windows(monkeypatch):
    for module in (route, text):
        monkeypatch.setattr(module, "is_windows", lambda: True)


FOR_CMD = {
    "variables": (
        extension("my ops"),
        'pushd "my ops" && set "PIP_NO_BUILD_ISOLATION=0" && set "PIP_CONFIG_SETTINGS=editable_mode=compat"'
        " && python setup.py develop && popd",
    ),
    "a shell script is done without": (
        OP | {"make.sh": f"cd ops\n{IN_PLACE}\n"},
        f"pushd ops && {IN_PLACE} && popd",
    ),
    "a computed value": (
        CMAKE,
        """for /f "delims=" %a in ('python -c "import torch; print(torch.utils.cmake_prefix_path)"') do """
        'cmake -S . -B build -DCMAKE_PREFIX_PATH="%a" && cmake --build build',
    ),
    "only make can": (
        {"op.cpp": CMAKE["op.cpp"], "Makefile": "op.so:\n\tg++ -shared op.cpp -o op.so\n"},
        "none for Windows, as Makefile needs a Unix shell",
    ),
}


@pytest.mark.parametrize("case", FOR_CMD)
def test_on_windows_the_line_is_for_cmd(case, windows, lines):
    files, expected = FOR_CMD[case]
    assert lines(files) == [expected]


def test_another_drive_is_named_in_full(windows, tmp_path, monkeypatch):
    def refuse(path, start):
        raise ValueError("path is on mount 'Z:', start on mount 'C:'")

    migration = run(Request([write(tmp_path, OP | readme("cd ops", IN_PLACE))], jobs=1))
    monkeypatch.setattr(os.path, "relpath", refuse)
    assert build_lines(migration, tmp_path.parent) == [f"pushd {tmp_path / 'ops'} && {IN_PLACE} && popd"]


def test_verify_is_offered_on_linux_alone(tmp_path, monkeypatch, capsys):
    from thc2aten.commands.migrate_options import Mode
    from thc2aten.commands.migrate_steps import run_migration

    monkeypatch.setattr(sys, "platform", "darwin")
    with inside(write(tmp_path, OP | {"ops/op.cpp": LEGACY})):
        assert run_migration(Request(["."], jobs=1), Mode()) == 0
    assert "verify" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("build.sh", "pip install -e ops\n"),
        ("Makefile", ".ONESHELL:\nall:\n\tcd ops\n\tpython setup.py develop\n"),
    ],
)
def test_a_build_is_followed_to_its_script(name, script, tmp_path):
    findings = run(Request([write(tmp_path, OP | {name: script})], jobs=1)).findings
    assert [(each.path.name, each.rule, each.fixed) for each in findings] == [(name, "build-isolation", True)]


def test_a_script_with_no_ending_is_named_as_passed_over(tmp_path):
    scripts = {"build_ops": "#!/bin/sh\npython setup.py develop\n", "INSTALL": "python setup.py develop\n"}
    skipped = run(Request([write(tmp_path, OP | scripts)], jobs=1)).skipped
    assert [skip.path.name for skip in skipped] == ["build_ops"]
