"""Installs, toolkit paths, products, libraries and CMake versions in shell scripts, Makefiles and CMake."""

import os
import subprocess
import sys

import pytest
from trees import migrate, plan, write

SETUP = """\
from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
setup(ext_modules=[CUDAExtension('op', ['op.cpp'], libraries=['k'])])
"""
SOURCES = {"setup.py": SETUP, "k.cu": "", "op.cpp": ""}
ENV = "PIP_NO_BUILD_ISOLATION=0 PIP_CONFIG_SETTINGS=editable_mode=compat"
BUILD = "python setup.py install\n"
OLD, NEW = "/usr/local/cuda-10.1", "/usr/local/cuda"
LIBRARY = "libk.so: k.cu\n\t$(NVCC) k.cu -o libk.so $(LIBS)\n"
PRODUCT = "build/lib.linux-x86_64-3.6"
FLOOR = "set(CMAKE_POLICY_VERSION_MINIMUM 3.5)\n"
ERROR, UNSAFE, WARNING = ("error", None), ("error", "unsafe"), ("warning", "unsafe")


def left_in(folder, files):
    """What is reported of a tree that gets no edit."""
    result = plan(write(folder, {**SOURCES, **files}), ignore=["environment-pins"])
    assert result.patch == b""
    return [(finding.severity, finding.fix) for finding in result.findings]


def marked(text, old, new):
    return text.replace("<>", old), text.replace("<>", new)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("make.sh", *marked("<>python setup.py build develop --user\n", "", f"{ENV} ")),
        ("make.sh", *marked('P=python3\nA=1 <>"$P" setup.py develop > log\n', "", f"{ENV} ")),
        ("make.sh", *marked("sudo <>python setup.py develop\n", "", f"env {ENV} ")),
        ("make.sh", *marked("#!/bin/tcsh\n<>python setup.py develop\n", "", f"env {ENV} ")),
        ("make.sh", *marked("cd . && <>pip3 install -v -e '.[dev]'\n", "", f"{ENV} ")),
        ("make.sh", *marked("python -m pip install <>.\n", "", "--no-build-isolation ")),
        ("make.sh", *marked('D=$(dirname "$0")\ncd "$D/."\n<>pip install -e .\n', "", f"{ENV} ")),
        ("make.sh", *marked('S=$(realpath "$0")\ncd "$(dirname "$S")"\n<>pip install -e .\n', "", f"{ENV} ")),
        ("make.sh", *marked('cd "$(cd "$(dirname "$0")" && pwd)"\n<>pip install -e .\n', "", f"{ENV} ")),
        ("make.sh", *marked("D=$(pwd)\ncd tools\n<>pip install -e $D/\n", "", f"{ENV} ")),
        ("make.sh", *marked(f"pip install 'torch>=1.4'\nCUDA_HOME=<> {BUILD}", OLD, NEW)),
        ("make.sh", *marked(f"C=<>\nexport PATH=$C/bin:$PATH\n$C/bin/nvcc k.cu\n{BUILD}", OLD, NEW)),
        ("make.sh", *marked("(cd $TMP && make)\n<>pip install -e .\ncd $HOME\n", "", f"{ENV} ")),
        ("make.sh", *marked("put() {\n  <>pip install -e .\n}\nput\n", "", f"{ENV} ")),
        ("Makefile", *marked("all:\n\tcd $(TMP) && ls\n\t<>pip install -e $(CURDIR)/\n", "", f"{ENV} ")),
        ("make.sh", *marked(f"echo cuda10.1\npip install a==10.1\nCUDA_HOME=<> {BUILD}", OLD, NEW)),
        ("make.sh", *marked('<>"$VENV/bin/python" setup.py develop\n', "", f"{ENV} ")),
        ("Makefile", *marked("all:\n\t<>$(VENV)/bin/python setup.py develop\n", "", f"{ENV} ")),
        ("CMakeLists.txt", *marked("\ufeff<>cmake_policy(VERSION 2.6)\nadd_library(k k.cu)\n", "", FLOOR)),
        ("Makefile", *marked("all:\n\t@<>python setup.py develop\n", "", f"{ENV} ")),
        ("Makefile", *marked("SHELL = /bin/tcsh\nall:\n\t<>pip install -e .\n", "", f"env {ENV} ")),
        ("Makefile", *marked("PIP ?= pip\nall:\n\t<>$(PIP) install -e .\n", "", f"{ENV} ")),
        ("make.sh", *marked(f"export CUDA_HOME=${{CUDA_HOME:-<>}}\necho $CUDA_HOME\n{BUILD}", OLD, NEW)),
        ("make.sh", *marked('C="<>"\nN=$C/bin/nvcc\n$N k.cu -I<>/include -o libk.so\n', OLD, NEW)),
        ("make.sh", *marked(f"cmake -DCUDA_TOOLKIT_ROOT_DIR=<> .\nsudo CUDA_HOME=<> {BUILD}", OLD, NEW)),
        ("Makefile", *marked(f"NVCC = <>/bin/nvcc\nLIBS = -L<>/lib64\n{LIBRARY}", OLD, NEW)),
        ("CMakeLists.txt", *marked("include_directories(<>/include)\nadd_library(k k.cu)\n", OLD, NEW)),
        ("make.sh", *marked(f"rm -rf build\n{BUILD}cp <>/op.so .\n", PRODUCT, "build/lib.*")),
        ("Makefile", *marked(f"LIBS = /opt/caffe2/lib/lib<>.so\n{LIBRARY}", "caffe2", "torch_cpu")),
        ("CMakeLists.txt", *marked("<>cmake_policy(VERSION 2.6)\nadd_library(k k.cu)\n", "", FLOOR)),
        (
            "CMakeLists.txt",
            *marked(
                "<>if(APPLE)\n  cmake_minimum_required(VERSION 3.4)\nelse()\n"
                "  cmake_minimum_required(VERSION 2.8)\nendif()\nadd_library(k k.cu)\n",
                "",
                FLOOR,
            ),
        ),
    ],
)
def test_what_is_mended(name, before, after, newline, tmp_path):
    migrate(write(tmp_path, {**SOURCES, name: before.replace("\n", newline)}))
    assert (tmp_path / name).read_bytes().decode() == after.replace("\n", newline)
    assert plan(tmp_path).findings == []


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("uv pip install -e .\n", [WARNING]),
        ("echo pip install .\n", []),
        ("export PIP_NO_BUILD_ISOLATION=0\npip install .\n", []),
        ("pip install . other\n", [UNSAFE]),
        ("cd $APEX_DIR\npip install .\n", [WARNING]),
        ('cd "$(mktemp -d)"\ngit clone "$URL" .\npython setup.py develop\n', [WARNING]),
        ("for f in tools/*/setup.py; do (cd $(dirname $f); pip install .); done\n", [WARNING]),
        ("D=$(cd ../mmcv && pwd)\ncd $D\npip install -e .\n", [WARNING]),
        ('cd "$(cd "$(dirname "$0")/../mmcv" && pwd)"\npip install -e .\n', [WARNING]),
        ("cd apex\nD=$(pwd)\ncd ..\npip install $D/\n", [WARNING]),
        (f"pip install torch==1.7.1\nexport CUDA_HOME={OLD}\n{BUILD}", [UNSAFE]),
        (f"C={OLD}\necho $C\nexport PATH=$C/bin:$PATH\n{BUILD}", [WARNING]),
        (f"export CFLAGS=-I{OLD}/include\n{BUILD}", [WARNING]),
        ("nvcc k.cu --linker-options -lcublas_device -o libk.so\n", [ERROR]),
        ("pip install $APEX_DIR/\n", [WARNING]),
        ("put() {\n  pip install .\n}\n(cd tools; put)\nput\n", [WARNING]),
        ("for each in tools .; do\n  (cd $each && pip install -e .)\ndone\n", [UNSAFE]),
        (f"pip install torch==1.8.1+cu101\nexport CUDA_HOME={OLD}\n{BUILD}", [UNSAFE]),
        (f"apt-get install cuda-toolkit-10-1\nexport CUDA_HOME={OLD}\n{BUILD}", [UNSAFE]),
        (f"module load CUDA/10.1.243\nexport CUDA_HOME={OLD}\n{BUILD}", [UNSAFE]),
        ("unzip libtorch-shared-with-deps-1.0.0.zip\nnvcc k.cu -o libk.so -lcaffe2\n", [WARNING]),
        ("python setup.py develop --cuda_ext\n", [ERROR]),
        ('RUN="python setup.py develop"\n$RUN\n', [ERROR]),
        (f"sudo rm -rf {OLD}\nsudo ln -sfn /usr/local/cuda-11.3 {NEW}\n{BUILD}", []),
        (f"mv {OLD} /tmp\necho {OLD} > used\nsh cuda.run --toolkitpath={OLD}\n{BUILD}", []),
        (f'STALE={OLD}\nrm -rf "$STALE"\n{BUILD}', []),
        (f'export CUDA_HOME="$PREFIX"/cuda-10.1\n{BUILD}', []),
        (f"for each in {OLD} {NEW}; do\n  ls $each\ndone\n{BUILD}", []),
        (f"export CUDA_HOME={OLD}\n{BUILD}rm -rf $CUDA_HOME\n", [ERROR]),
        (f"export CUDA_HOME={OLD}\nX=$(rm -r $CUDA_HOME)\n{BUILD}", [ERROR]),
        (f"sh cuda.run --toolkitpath={OLD}\nexport CUDA_HOME={OLD}\n{BUILD}", [UNSAFE]),
        (f"[ -d {OLD} ] || exit\nexport CUDA_HOME={OLD}\n{BUILD}", [UNSAFE]),
        (f'export CUDA_HOME={OLD}\n[ -d "$CUDA_HOME" ] || exit\n{BUILD}', [ERROR]),
        (f"CUDA_HOME={OLD} {BUILD}CUDA_HOME=/usr/local/cuda-10.2 {BUILD}", [UNSAFE, UNSAFE]),
        ("g++ k.cu -I/opt/cudnn/cuda-10.1/include -o libk.so\n", [UNSAFE]),
        (f'if [ "$1" = old ]; then\n  export CUDA_HOME={OLD}\nfi\n{BUILD}', [WARNING]),
        (f"cmake -DCMAKE_INSTALL_PREFIX={OLD} .\npython setup.py install --prefix {OLD}\n", []),
        (f"g++ a.o -o {OLD}/lib64/liba.so\nmake -C {OLD}/samples\n{BUILD}", []),
        (f"rm -rf {PRODUCT}\n{BUILD}", []),
        (f"python setup.py build --build-lib {PRODUCT}\ncp {PRODUCT}/op.so .\n", []),
        (f"{BUILD}cp /opt/x.cpython-36m-x86_64-linux-gnu.so .\n", []),
        (f"{BUILD}cp -t {PRODUCT} a.so\n", [ERROR]),
        (f"D={PRODUCT}\nrm -r $D\n{BUILD}cp $D/op.so .\n", [ERROR]),
        (f"{BUILD}cp {PRODUCT}/op.so op.cpython-36m-x86_64-linux-gnu.so\n", [ERROR, ERROR]),
        (f"{BUILD}ln -s ../{PRODUCT}/op.so pkg/op.so\n", [ERROR]),
        (f"{BUILD}[ -d {PRODUCT} ] && cp {PRODUCT}/op.so .\n", [ERROR]),
        (f"{ENV} python setup.py develop\ncp {PRODUCT}/op.so .\n", [ERROR]),
        (f"C={OLD}\nnvcc k.cu -I$C/samples/common/inc -o libk.so\n", [UNSAFE]),
        (f"nvcc k.cu {OLD}/lib64/libcudart.so.10.1 -o libk.so\n", [UNSAFE]),
        (f"export CUDA_HOME={OLD}\nLD_LIBRARY_PATH=$CUDA_HOME/lib64 python tf.py\n{BUILD}", [UNSAFE]),
        (f"{BUILD}cp {PRODUCT}/*.so a\ncp {PRODUCT[:-1]}7/*.so b\n", [UNSAFE, UNSAFE]),
        (f"{BUILD}python2 setup.py build\ncp {PRODUCT}/*.so .\n", [UNSAFE]),
        (f"{BUILD}cp out/lib.linux-x86_64-3.6/op.cpython-36m-x86_64-linux-gnu.so .\n", [UNSAFE]),
        (f"{BUILD}cp more.so {PRODUCT} -f\n", [ERROR]),
        (f"{BUILD}cp -rt {PRODUCT} one.py two.py\n", [ERROR]),
        (f"{BUILD}cp {PRODUCT[:-1]}8/op.cpython-38-x86_64-linux-gnu.so .\n", [UNSAFE]),
        (f"{BUILD}cp {PRODUCT[:-3]}2.7/op.so .\n", [UNSAFE]),
        (f"{BUILD}cp {PRODUCT}/*36m*.so .\n", [UNSAFE]),
        (f"{BUILD}cp -r {PRODUCT} out\nls out/lib.linux-x86_64-3.6\n", [UNSAFE]),
        (f"C={OLD}\n$CONDA_PREFIX/bin/nvcc k.cu -I$C/include -o libk.so\n", [WARNING]),
        ('pip "install" .\n', [ERROR]),
        ("PIP_CONFIG_SETTINGS=editable_mode=strict pip install -e .\n", [ERROR]),
        ('if [ "$MAJOR" -lt 12 ]; then N=-lnvToolsExt; fi\nnvcc k.cu -o libk.so $N\n', [WARNING]),
        ('N=-lnvToolsExt\nif [ "$NEW" ]; then N=; fi\nnvcc k.cu -o libk.so $N\n', [WARNING]),
        ('N=-lnvToolsExt\nnvcc k.cu -o libk.so "$N"\n', [ERROR]),
        ("nvcc k.cu -o libk.so $TORCH/libATen.so.1\n", [ERROR]),
        ("nvcc k.cu -o libk.so -Xlinker -lnvToolsExt\n", [ERROR]),
        ("N=nvToolsExt\nnvcc k.cu -o libk.so -l$N\n", [ERROR]),
        ("N=caffe2\nnvcc k.cu -o libk.so -I/opt/$N -l$N\n", [UNSAFE]),
    ],
)
def test_a_script_that_stays(script, expected, tmp_path):
    assert left_in(tmp_path, {"make.sh": script}) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": '[build-system]\nrequires = ["setuptools_scm[toml]", "torch>=2"]\n'}, []),
        ({"pyproject.toml": '[build-system]\nrequires = ["torchmetrics"]\n'}, [WARNING]),
        ({"pyproject.toml": "build-system = {requires = ['torch']}\n"}, []),
        ({"pyproject.toml": '[build-system]\nbuild-backend = "scikit_build_core.build"\n'}, []),
        (
            {"setup.py": "try:\n    from torch.utils import cpp_extension\nexcept ImportError:\n    pass\n"},
            [WARNING],
        ),
    ],
)
def test_an_install_that_may_work_isolated(files, expected, tmp_path):
    assert left_in(tmp_path, {"make.sh": "pip install -e .\n", **files}) == expected


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ("setup_requires=['pytest-runner', 'numpy>=1.16', 'Cython']", "safe"),
        ("setup_requires=['setuptools_scm'], use_scm_version=True", "unsafe"),
        ("setup_requires=['setuptools-git-versioning']", "unsafe"),
        ("setup_requires=read('build.txt'), pbr=True", "unsafe"),
    ],
)
def test_a_plug_in_that_only_isolation_fetches(arguments, fix, tmp_path):
    script = SETUP.replace("setup(", f"setup({arguments}, ")
    write(tmp_path, {**SOURCES, "setup.py": script, "make.sh": "pip install .\n"})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


@pytest.mark.parametrize(
    ("name", "text", "fix"),
    [
        ("pyproject.toml", '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\n', "unsafe"),
        ("pyproject.toml", '[build-system]\nrequires = ["setuptools", "psutil"]\n', "safe"),
        ("setup.cfg", "[options]\nsetup_requires =\n    numpy\n    setuptools_scm\n", "unsafe"),
        ("setup.cfg", "[options]\nsetup_requires = numpy>=1.16\ninstall_requires = tqdm\n", "safe"),
    ],
)
def test_a_plug_in_that_is_named_beside_the_script(name, text, fix, tmp_path):
    write(tmp_path, {**SOURCES, name: text, "make.sh": "pip install .\n"})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


def test_a_script_that_may_develop_with_what_pip_fetches(tmp_path):
    script = (
        "from setuptools import setup\ntry:\n    from torch.utils import cpp_extension\n"
        "except ImportError:\n    pass\nsetup(setup_requires=['cython'])\n"
    )
    assert left_in(tmp_path, {"setup.py": script, "make.sh": "python setup.py develop\n"}) == [WARNING]


@pytest.mark.parametrize(
    ("command", "name", "text", "fix"),
    [
        ("pip install -r", "requirements.txt", "torch==1.8.1+cu101\n", "unsafe"),
        ("conda env create -f", "environment.yml", "dependencies:\n- pytorch=1.8.1\n", "unsafe"),
        ("pip install -r", "requirements.txt", "# torch==1.8.1\nwarp-torch==1.0\n", "safe"),
    ],
)
def test_the_toolkit_of_a_torch_that_the_script_installs(command, name, text, fix, tmp_path):
    write(tmp_path, {**SOURCES, name: text, "make.sh": f"{command} {name}\nCUDA_HOME={OLD} {BUILD}"})
    assert [finding.fix for finding in plan(tmp_path, ignore=["environment-pins"]).findings] == [fix]


def test_a_requirement_of_another_table_is_not_one_of_the_build(tmp_path):
    declared = '[build-system]\nrequires = ["cython"]\n[tool.tox]\nrequires = ["torch"]\n'
    migrate(write(tmp_path, {**SOURCES, "make.sh": "pip install .\n", "pyproject.toml": declared}))
    assert (tmp_path / "make.sh").read_text() == "pip install --no-build-isolation .\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Makefile": f"D = {OLD}/lib64\nLIBS = $(foreach d,$(D),-L$(d))\n{LIBRARY}"}, [("warning", None)]),
        ({"make.sh": f"{BUILD}cp {PRODUCT}/*.so .\n", "build/lib.linux-x86_64-3.7/op.so": ""}, [UNSAFE]),
        (
            {
                "CMakeLists.txt": "add_library(CUDA::nvToolsExt INTERFACE IMPORTED)\nadd_library(k k.cu)\n"
                "target_link_libraries(k CUDA::nvToolsExt)\n"
            },
            [],
        ),
        ({"Makefile": "all:\n\t$(Q).venv/bin/pip install -e .\n"}, [ERROR]),
        (
            {
                "CMakeLists.txt": "set(L -lnvToolsExt)\nadd_library(k k.cu)\n"
                "set_target_properties(k PROPERTIES LINK_FLAGS ${L})\n"
            },
            [ERROR],
        ),
        (
            {"CMakeLists.txt": "add_subdirectory(ATen)\nadd_library(k k.cu)\ntarget_link_libraries(k ATen)"},
            [],
        ),
        (
            {"CMakeLists.txt": "add_subdirectory(aten)\nadd_library(k k.cu)\ntarget_link_libraries(k ATen)"},
            [WARNING],
        ),
        (
            {
                "CMakeLists.txt": f"set(CUDA_TOOLKIT_ROOT_DIR {OLD})\nfind_package(CUDA 10.1 EXACT)\n"
                "add_library(k k.cu)\n"
            },
            [UNSAFE],
        ),
        ({"Makefile": "Q = @\nall:\n\t$(Q)python setup.py develop\n"}, [ERROR]),
        (
            {"Makefile": f"CUDA = {OLD}\nNVCC = $(CUDA)/bin/nvcc\n{LIBRARY}purge:\n\trm -r $(CUDA)\n"},
            [ERROR],
        ),
        ({"Makefile": f"LIBS = -lnvToolsExt\n{LIBRARY}tool:\n\tg++ tool.cpp $(LIBS)\n"}, [UNSAFE]),
        ({"make.sh": f"{BUILD}cd {PRODUCT}\n", f"{PRODUCT}/op.so": ""}, [UNSAFE]),
        (
            {
                "CMakeLists.txt": f"{FLOOR}add_subdirectory(a)\nadd_library(k k.cu)\n",
                "a/CMakeLists.txt": "cmake_minimum_required(VERSION 2.8)\n",
            },
            [],
        ),
    ],
)
def test_another_build_file_that_stays(files, expected, tmp_path):
    assert left_in(tmp_path, files) == expected


@pytest.mark.parametrize(
    ("minimum", "lines", "fix"),
    [
        ("2.8", "set(PROJECT_VERSION 1.2)\nproject(k)", "unsafe"),
        ("2.8", "set(k_VERSION_MAJOR 1)\nproject(k CXX)", "unsafe"),
        ("2.8", "project(k)\nset(PROJECT_VERSION 1.2)", "safe"),
        ("2.8", "set(CUDA_VERSION 9)\nproject(k)", "safe"),
        ("3.1", "set(PROJECT_VERSION 1.2)\nproject(k)", "safe"),
    ],
)
def test_a_version_that_project_would_clear(minimum, lines, fix, tmp_path):
    text = f"cmake_minimum_required(VERSION {minimum})\n{lines}\nadd_library(k k.cu)\n"
    write(tmp_path, {**SOURCES, "CMakeLists.txt": text})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("SHELL = cmd.exe\nall:\n\tpython setup.py develop\n", None),
        ("all:\n\tpython.exe setup.py develop\n", None),
        ("all:\nifeq ($(OS),Windows_NT)\n\tpython setup.py develop\nendif\n", None),
        ("all:\nifneq ($(OS),Windows_NT)\n\tpython setup.py develop\nendif\n", "safe"),
        ("all:\nifeq ($(OS),Windows_NT)\n\tdir\nelse\n\tpython setup.py develop\nendif\n", "safe"),
    ],
)
def test_a_recipe_for_windows_gets_no_variables(text, fix, tmp_path):
    write(tmp_path, {**SOURCES, "Makefile": text})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


@pytest.mark.parametrize(("more", "fix"), [("include_dirs=[CONDA]", "unsafe"), ("name='op'", "safe")])
def test_the_toolkits_headers_overtake_no_folder_of_setup(more, fix, tmp_path):
    script = SETUP.replace("CUDAExtension", "CppExtension").replace("setup(", f"setup({more}, ")
    write(tmp_path, {"setup.py": script, "op.cpp": "#include <cuda_runtime.h>\n"})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


@pytest.mark.parametrize(
    ("minimum", "name", "fix"),
    [
        ("2.8", "COMPILE_DEFINITIONS_RELEASE", "unsafe"),
        ("2.8", "COMPILE_DEFINITIONS", "safe"),
        ("3.0", "COMPILE_DEFINITIONS_RELEASE", "safe"),
    ],
)
def test_macros_that_cmake_4_would_ignore(minimum, name, fix, tmp_path):
    text = f"cmake_minimum_required(VERSION {minimum})\nproject(k)\nadd_library(k k.cu)\n"
    write(tmp_path, {**SOURCES, "CMakeLists.txt": f"{text}set_property(TARGET k PROPERTY {name} DOUBLE)\n"})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


@pytest.mark.parametrize(
    ("more", "other", "moves"),
    [
        ("include_dirs=[MINE]", "", False),
        ("name='op'", "cpu/k.inc", False),
        ("name='op'", "cpu/op.inc", True),
    ],
)
def test_a_folder_of_nvcc_overtakes_no_other(more, other, moves, tmp_path):
    flags = "extra_compile_args={'cxx': ['-Icpu'], 'nvcc': ['-Igpu']}"
    script = SETUP.replace("libraries=['k']", flags).replace("setup(", f"setup({more}, ")
    write(tmp_path, {**SOURCES, "setup.py": script, "gpu/k.inc": "", other or "notes": ""})
    patch = plan(tmp_path).patch
    assert b"os.path.abspath('gpu')" in patch
    assert (b"include_dirs=[os.path.abspath('gpu')]" in patch) == moves


@pytest.mark.parametrize(("move", "fix"), [("cd", "unsafe"), ("(cd)", "safe"), ("cd .", "safe")])
def test_an_install_from_the_home_folder(move, fix, tmp_path):
    write(tmp_path, {**SOURCES, "make.sh": f"{move}\npip install .\n"})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


@pytest.mark.parametrize(("folder", "fix"), [("lib", "unsafe"), ("old", "safe")])
@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": SETUP.replace("['k']", "['ATen'], library_dirs=['lib']")},
        {"setup.py": SETUP.replace("['k']", "['ATen'], library_dirs=[HERE + '/lib']")},
        {"setup.py": SETUP.replace("['k']", "['ATen'], extra_link_args=['-Llib']")},
        {"make.sh": "nvcc k.cu -o libk.so -Llib -lATen\n"},
    ],
)
def test_a_library_that_the_project_brings(files, folder, fix, tmp_path):
    write(tmp_path, {**SOURCES, **files, f"{folder}/libATen.so": ""})
    assert [finding.fix for finding in plan(tmp_path).findings if finding.rule == "dropped-library"] == [fix]


@pytest.mark.parametrize(("option", "fix"), [("-Xcompiler", None), ("-lm", "safe")])
def test_a_dropped_library_as_the_value_of_an_option(option, fix, tmp_path):
    script = SETUP.replace("libraries=['k']", f"extra_link_args=['{option}', '-lnvToolsExt', '-lz']")
    write(tmp_path, {**SOURCES, "setup.py": script})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


@pytest.mark.parametrize(("name", "fix"), [("random", "unsafe"), ("random/a.txt", "safe")])
def test_a_program_that_would_hide_a_standard_header(name, fix, tmp_path):
    write(tmp_path, {**SOURCES, "setup.py": SETUP.replace("libraries=['k']", "include_dirs=['.']"), name: ""})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


def test_what_the_users_toolkit_has_stays(tmp_path):
    files = {
        **SOURCES,
        "setup.py": SETUP.replace("'k'", "'k', 'nvToolsExt'"),
        "make.sh": "/usr/local/cuda-12.4/bin/nvcc k.cu -o libk.so -lnvToolsExt\n",
    }
    assert len(plan(write(tmp_path, files)).findings) == 3
    assert plan(tmp_path, cuda="12.4").findings == []


@pytest.mark.build
def test_develop_sees_torch_and_puts_the_folder_on_the_path(tmp_path):
    """With the pip of a new virtual environment, and the setuptools of the tests."""
    setuptools = pytest.importorskip("setuptools")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    python = tmp_path / "env/bin/python"
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    write(packages, {"torch/utils/cpp_extension.py": ""})
    script = (
        "from setuptools import setup\nfrom torch.utils import cpp_extension\nsetup(name='op', packages=[])\n"
    )
    files = {"setup.py": script, "wrapper.py": "", "make.sh": "python setup.py build develop\n"}
    project = write(tmp_path / "project", files)
    migrate(project)
    borrowed = tmp_path / "borrowed"
    borrowed.mkdir()
    installed = os.path.dirname(setuptools.__path__[0])
    for name in os.listdir(installed):
        if name.startswith(("setuptools", "_distutils_hack", "pkg_resources")):
            (borrowed / name).symlink_to(os.path.join(installed, name))
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "PYTHONPATH": str(borrowed), "PIP_NO_INDEX": "1"}
    done = subprocess.run(["sh", "make.sh"], cwd=project, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    subprocess.run([python, "-c", "import wrapper"], cwd=tmp_path, check=True)


def test_a_library_inside_a_function_of_make_is_reported(tmp_path):
    recipe = "libk.so:\n\tnvcc k.cu -o libk.so $(if $(N),-lnvToolsExt,-lm)\n"
    assert ERROR in left_in(tmp_path, {"Makefile": recipe})


@pytest.mark.parametrize(
    ("removed", "fix"),
    [(PRODUCT, "unsafe"), ("build", "safe"), ("op.cpython-36m-x86_64-linux-gnu.so", "safe")],
)
def test_a_clean_that_would_miss_the_copied_product(removed, fix, tmp_path):
    write(tmp_path, {**SOURCES, "make.sh": f"rm -rf {removed}\n{BUILD}cp {PRODUCT}/*.so .\n"})
    assert [finding.fix for finding in plan(tmp_path).findings] == [fix]


@pytest.mark.parametrize(("call", "is_kept"), [("execfile", True), ("print", False)])
def test_an_import_that_an_executed_file_may_use(call, is_kept, tmp_path):
    choice = "import sys\nflags = ['-O2']\nif sys.platform == 'linux':\n    flags.append('-std=c++11')\n"
    script = SETUP.replace("libraries=['k']", "extra_compile_args=flags")
    script = script.replace("setup(", f"{choice}{call}('version.py')\nsetup(")
    script = script.replace("import CUDA", "import BuildExtension, CUDA")
    script = script.replace("setup(", "setup(cmdclass={'build_ext': BuildExtension}, ")
    write(tmp_path, {**SOURCES, "setup.py": script, "op.cpp": "#include <torch/extension.h>\n"})
    migrate(tmp_path)
    after = (tmp_path / "setup.py").read_text()
    assert "sys.platform" not in after
    assert ("import sys" in after) == is_kept
