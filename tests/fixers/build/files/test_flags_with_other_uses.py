"""A flag, or the number in one, that the build also counts on in another way."""

import pytest
from trees import migrate, plan, write

IMPORTS = "import os\nfrom torch.utils.cpp_extension import CppExtension, CUDAExtension\n"
SETUP = """
setup(ext_modules=[CUDAExtension("op", ["op.cpp", "k.cu"], extra_compile_args={"cxx": [], "nvcc": flags})])
"""
SOURCES = {"setup.py": f"{IMPORTS}flags = []{SETUP}", "k.cu": "", "op.cpp": "#include <ATen/ATen.h>\n"}
SM_86 = "-gencode=arch=compute_86,code=sm_86"
EACH = 'flags = [f"-gencode=arch=compute_{a},code=sm_{a}" for a in archs]'
LIST = 'os.environ["TORCH_CUDA_ARCH_LIST"]'
FIND = "find_package(Torch REQUIRED)\n"
TARGET = "add_library(op op.cpp)\n"
ASK = """\
get_target_property(TORCH_CXX_STANDARD torch CXX_STANDARD)
if(NOT CMAKE_CXX_STANDARD GREATER TORCH_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD ${TORCH_CXX_STANDARD})
endif()
"""


def script(text):
    return {"setup.py": IMPORTS + text + SETUP}


def host(text, after=""):
    return {
        "setup.py": f'{IMPORTS}{text}\ne = CppExtension("op", ["op.cpp"], extra_compile_args=F)\n{after}\n'
    }


def shell(text):
    return {"make.sh": f"{text}\npython setup.py build\n"}


def make(text):
    return {"Makefile": f"all:\n\tnvcc $(F) -c k.cu\n\tpython setup.py build\n{text}\n"}


def cmake(text):
    return {"CMakeLists.txt": text}


WORKING = {
    "PTX added in place": script(f'{LIST} = "8.6"\n{LIST} += "+PTX"\nflags = []'),
    "PTX added to each": script(f'{LIST} = ";".join(a + "+PTX" for a in ["7.5", "8.6"])\nflags = []'),
    "PTX added by a shell": shell("export TORCH_CUDA_ARCH_LIST=8.6\nTORCH_CUDA_ARCH_LIST+=+PTX"),
    "list parsed in a message": script(f'{LIST} = "8.6"\nflags = []\nprint(float({LIST}))'),
    "standard of a preset": {
        **cmake(FIND + TARGET),
        "CMakePresets.json": '{"configurePresets": [{"cacheVariables": {"CMAKE_CXX_STANDARD": "23"}}]}',
    },
    "standard in a file": shell("g++ @flags.txt -I$TORCH -shared op.cpp -o op.so -ltorch"),
    "cubin": shell(f"nvcc -cubin {SM_86} k.cu"),
    "cubin of another goal": make(f"F = {SM_86}\nsass:\n\tnvcc $(F) -cubin k.cu"),
    "cubin of a script": script(f'flags = []\nos.system("nvcc -cubin {SM_86} k.cu")'),
    "nullglob": shell(f"shopt -s nullglob\nnvcc {SM_86} -c k.cu"),
    "zsh for recipes": make(f"SHELL := /bin/zsh\nF = {SM_86}"),
    "filtered flag": make(f"F = {SM_86}\nG = $(filter-out %sm_86,$(F))"),
    "removed from a copy": script(f'every = ["{SM_86}"]\nflags = list(every)\nflags.remove("{SM_86}")'),
    "parsed list": script(f'{LIST} = "8.6"\nflags = []\nlowest = float({LIST})'),
    "list in a macro": script(f'arch = "8.6"\n{LIST} = arch\nflags = ["-DSM=" + arch.replace(".", "")]'),
    "list in a flag": shell("export TORCH_CUDA_ARCH_LIST=8.6\nnvcc -arch=sm_${TORCH_CUDA_ARCH_LIST/./} k.cu"),
    "list for CMake": cmake(
        "set(TORCH_CUDA_ARCH_LIST 8.6)\n"
        'string(REPLACE "." "" CMAKE_CUDA_ARCHITECTURES ${TORCH_CUDA_ARCH_LIST})\n'
        f"{FIND}{ASK}{TARGET}"
    ),
    "kernels without torch": script('flags = ["-std=c++17"]'),
    "CMake's kernels without torch": cmake(
        f"set(CMAKE_CXX_STANDARD 23)\nset(CMAKE_CUDA_STANDARD 17)\n{FIND}add_library(op op.cpp k.cu)\n"
    ),
    "parsed flag": script(f'flags = ["{SM_86}"]\ntop = max(int(f.split("sm_")[-1]) for f in flags)'),
    "tested flag": script(f'flags = ["{SM_86}"]\nbf16 = any("code=sm_86" in f for f in flags)'),
    "cut flag": shell(f'F="{SM_86}"\nnvcc $F -DSM=${{F##*_}} k.cu'),
    "flag in a function": make(f"G = {SM_86}\nF = $(G) -DSM=$(lastword $(subst _, ,$(G)))"),
    "cubin of a pattern": make(f"F = {SM_86}\n%.cubin: %.cu\n\tnvcc $(F) -cubin $<"),
    "cubin of another script": {
        **script("from gpus import flags"),
        "gpus.py": f'flags = ["{SM_86}"]\n',
        "sass.py": 'from gpus import flags\nsubprocess.run(["nvcc", "-cubin", *flags])\n',
    },
    "list for flags too": script(f'a = "8.6"\n{LIST} = a\nflags = ["-arch=sm_" + a.replace(".", "")]'),
    "list in a header": shell(
        'export TORCH_CUDA_ARCH_LIST=8.6\necho "#define SM $TORCH_CUDA_ARCH_LIST" > a.h'
    ),
    "list that a script parses": {
        **shell("export TORCH_CUDA_ARCH_LIST=8.6"),
        **script(f"flags = []\nlowest = float({LIST})"),
    },
    "list that a shell parses": {
        **script(f'{LIST} = "8.6"\nflags = []'),
        "kernels.sh": "nvcc -arch=sm_${TORCH_CUDA_ARCH_LIST/./} -c k.cu\n",
    },
    "list that Make parses": {
        **script(f'{LIST} = "8.6"\nflags = []'),
        "Makefile": "k.o:\n\tnvcc -arch=sm_$(subst .,,$(TORCH_CUDA_ARCH_LIST)) -c k.cu\n",
    },
    "list that CMake parses": {
        **shell("export TORCH_CUDA_ARCH_LIST=8.6"),
        **cmake('string(REPLACE "." "" CMAKE_CUDA_ARCHITECTURES $ENV{TORCH_CUDA_ARCH_LIST})\n'),
    },
    "csh": shell(f"#!/bin/csh\nnvcc {SM_86} -c k.cu"),
    "globbed sources without torch": {
        "plain/setup.py": f'{IMPORTS}CppExtension("p", glob("*.cpp"), extra_compile_args=["-std=c++11"])\n',
        "plain/plain.cpp": "void f() throw(int);\n",
    },
    "sources without torch in a variable": {
        "setup.py": f'{IMPORTS}S = ["plain.cpp"]\ne = CppExtension("op", ["op.cpp"])\n'
        'p = CppExtension("plain", S, extra_compile_args=["-std=c++11"])\n',
        "plain.cpp": "void f() throw(int);\n",
    },
    "sources without torch": {
        "setup.py": f'{IMPORTS}e = CppExtension("plain", ["plain.cpp"], extra_compile_args=["-std=c++11"])\n',
        "plain.cpp": "void f() throw(int);\n",
    },
}
BROKEN = {
    "warps in step": script('flags = ["-gencode", "arch=compute_60,code=sm_70"]'),
    "warps in step for Make": make("F = -gencode arch=compute_60,code=sm_75"),
    "list indexed in a message": script(f"archs = [60, 70, 80]\n{EACH}\nprint(archs[2])"),
    "flag in two strings": script('flags = ["-gencode", "arch=compute_70," "code=sm_70"]'),
    "command for C too": shell("gcc -Werror -I$TORCH -shared util.c op.cpp -o op.so -ltorch"),
    "unpacked": host('F = ["-O3", "-std=c++14"]\nlevel, standard = F'),
    "index in a table": host('F = {"cxx": ["-std=c++14", "-O3"]}\nF["cxx"][1] = "-O0"'),
    "index in the extension": host('F = ["-std=c++14", "-O3"]', 'e.extra_compile_args[1] = "-O0"'),
    "helper": host('F = ["-std=c++11"]\ndef tool(more):\n    cc.compile(more)\ntool(F)'),
    "environment": host('F = {}\nF["cxx"] = ["-std=c++11"]\nos.environ["CXXFLAGS"] = " ".join(F["cxx"])'),
    "printed to a file": host('F = ["-std=c++11"]\nprint(*F, file=config)'),
    "candidates": host('F = [f for f in ["-std=c++17", "-std=c++14"]]\nassert F'),
    "comprehension over untraced flags": host(
        'A = ["-std=c++17"]\ndef openmp(to):\n    to.append("-fopenmp")\nopenmp(A)\n'
        'F = {"cxx": A, "nvcc": ["-Xcompiler=" + a for a in A]}'
    ),
    "loop over untraced flags": host(
        'import tools\nA = ["-std=c++17"]\nA.extend(tools.flags())\n'
        'F = []\nfor a in A:\n    F += ["-Xcompiler", a]'
    ),
    "open option": host('A = ["-D_GLIBCXX_USE_CXX11_ABI=0"]\nF = {"cxx": A, "nvcc": ["-Xcompiler", *A]}'),
    "joined argument": host('A = ["-std=c++14"]\nF = {"cxx": A, "nvcc": ["-Xcompiler", ",".join(A)]}'),
    "another build_ext": host(
        "from setuptools import setup\nfrom torch.utils.cpp_extension import BuildExtension\n"
        'F = ["-std=c++14"]',
        'setup(ext_modules=[e], cmdclass={"build_ext": cythons})',
    ),
    "emptied property": cmake(
        f"{FIND}{ASK}{TARGET}set(A -D_GLIBCXX_USE_CXX11_ABI=0)\n"
        "set_target_properties(op PROPERTIES COMPILE_FLAGS ${A})\n"
    ),
    "names of outputs": shell("for a in 60 80; do nvcc -arch=sm_$a -c k.cu -o k_$a.o; done\nar r k.a k_60.o"),
    "names of targets": cmake(
        f"{FIND}{ASK}{TARGET}foreach(a 60 80)\nadd_library(k${{a}} k.cu)\n"
        "set_target_properties(k${a} PROPERTIES CUDA_ARCHITECTURES ${a})\nendforeach()\n"
    ),
    "names of modules": script(f'archs = [60, 80]\n{EACH}\nnames = [f"op_{{a}}" for a in archs]'),
    "case": shell("SM=61\ncase $SM in 61) T=1;; esac\nnvcc -arch=sm_$SM -DT=$T -c k.cu"),
    "comma in a choice": make("F = -arch=compute_75 $(if $(OLD),-code=sm_61,-code=sm_80)"),
    "computed name": make("SM = 61\nOPT_61 = -DFAST\nF = -arch=sm_$(SM) $(OPT_$(SM))"),
    "key": script('a = "60"\nflags = [f"-arch=sm_{a}", TILES[a]]'),
    "zip": script(f"archs = [60, 80]\n{EACH}\ntiles = dict(zip(archs, [16, 32]))"),
    "index": shell('A=(60 80)\nfor a in "${A[@]}"; do nvcc -arch=sm_$a -DTOP=${A[1]} k.cu; done'),
    "plain extension": {
        "setup.py": f'{IMPORTS}setup(ext_modules=[CppExtension("", extra_compile_args=["-std=c++14"])])\n'
    },
    "typeof": {
        **script('flags = ["-std=gnu++14"]'),
        "k.cu": "#include <ATen/ATen.h>\nint a;\ntypeof(a) b;\n",
    },
    "newer standard for the host": {
        **cmake(f"set(CMAKE_CXX_STANDARD 23)\nset(CMAKE_CUDA_STANDARD 17)\n{FIND}add_library(op k.cu)\n"),
        "k.cu": "#include <ATen/ATen.h>\n",
    },
}
MENDED = {
    "a flag that is written in a loop": (
        host('F = []\nfor a in "AB":\n    F += ["-D" + a, "-std=c++14"]'),
        'F += ["-D" + a]',
    ),
    "Pascal's own code": (make("F = -gencode arch=compute_60,code=sm_61"), "arch=compute_75"),
    "list that a shell shows": (
        {**script(f'{LIST} = "8.6"\nflags = []'), "show.sh": "echo $TORCH_CUDA_ARCH_LIST\n"},
        '"8.6+PTX"',
    ),
    "list that CMake hands to torch": (
        {
            **shell("export TORCH_CUDA_ARCH_LIST=8.6\ncmake ."),
            **cmake("set(TORCH_CUDA_ARCH_LIST $ENV{TORCH_CUDA_ARCH_LIST})\n"),
        },
        "8.6+PTX",
    ),
    "an untraced source with torch": (
        {
            "setup.py": f'{IMPORTS}e = CppExtension("op", ["a.cpp"] + more(), '
            'extra_compile_args=["-g", "-std=c++11"])\n',
            "a.cpp": "",
        },
        '["-g"]',
    ),
    "renamed GPU": (script('flags = ["-arch=sm_101"]'), '["-arch=sm_110"]'),
    "renamed GPU in a list": (shell('export TORCH_CUDA_ARCH_LIST="7.2;8.7;10.1"'), '"8.7;11.0+PTX"'),
    "renamed specific GPU": (shell('export TORCH_CUDA_ARCH_LIST="9.0a;10.1a"'), '"9.0a;11.0a"'),
    "GPU under both names": (shell('export TORCH_CUDA_ARCH_LIST="10.1;11.0+PTX"'), '"11.0+PTX"'),
    "the only PTX": (shell('export TORCH_CUDA_ARCH_LIST="6.0;7.0+PTX;9.0a"'), '"7.5+PTX;9.0a"'),
    "PTX that a T4 ran on": (shell('export TORCH_CUDA_ARCH_LIST="7.0+PTX;8.0"'), '"7.5+PTX;8.0"'),
    "a binary that a T4 ran": (shell('export TORCH_CUDA_ARCH_LIST="6.0;7.0;8.0"'), '"7.5;8.0+PTX"'),
    "a binary that no T4 needs": (shell('export TORCH_CUDA_ARCH_LIST="7.0;7.5;8.0"'), '"7.5;8.0+PTX"'),
    "PTX that an A100 ran on": (script(f'{LIST} = "5.2+PTX;7.5;9.0"\nflags = []'), '"7.5+PTX;7.5;9.0"'),
    "PTX that -arch implies": (make(f"F = -arch=sm_60 {SM_86}"), f"F = -arch=sm_75 {SM_86}\n"),
    "PTX that no GPU needs": (
        shell('export TORCH_CUDA_ARCH_LIST="3.7+PTX;7.5;8.0;8.6"'),
        '"7.5;8.0;8.6+PTX"',
    ),
    "code in quotes": (make('F = -gencode arch=compute_86,code="sm_86"'), "code=[sm_86,compute_86]\n"),
    "flag in quotes": (make('F = -gencode="arch=compute_86,code=sm_86"'), 'code=[sm_86,compute_86]"\n'),
    "standard handed to clang": (host('F = ["-Xclang", "-std=c++14", "-g"]'), '["-g"]'),
    "appended option": (host('F = ["-std=c++14"]\nF.append("-Xcompiler")\nF.append("-g")'), "F = []"),
    "shown flags": (host('F = ["-g", "-std=c++14"]\nprint(" ".join(F))'), '["-g"]'),
    "returned list": (
        host('def usual():\n    return ["-g", "-std=c++14"]\nF = usual()'),
        '["-g"]',
    ),
    "case": (shell("case $1 in\na) ;;\n*) g++ -std=c++14 -c op.cpp ;;\nesac"), "|| echo 20)\ncase"),
    "comment in a list": (shell("cd . &&\n# op\ng++ -std=c++14 -c op.cpp"), "|| echo 20)\ncd"),
    "cached standard": (
        cmake(
            'set(CMAKE_CXX_STANDARD 14 CACHE STRING "")\n'
            f"set_property(CACHE CMAKE_CXX_STANDARD PROPERTY STRINGS 14)\n{FIND}{TARGET}"
        ),
        "14 CACHE",
    ),
    "kernels with torch": (
        {**cmake(f"{FIND}add_library(op k.cu)\n"), "k.cu": "#include <ATen/ATen.h>\n"},
        "set(CMAKE_CUDA_STANDARD ${TORCH_CXX_STANDARD})",
    ),
    "shown number": (shell("SM=61\necho $SM\nnvcc -arch=sm_$SM k.cu"), "SM=75\n"),
    "option apart": (make("F = -arch sm_61"), "F = -arch sm_75\n"),
    "joined list": (shell('L=7.0\nexport TORCH_CUDA_ARCH_LIST="$L;8.0"'), "L=7.5"),
    "extended list": (shell('L=7.0\nL="$L;8.0"\nexport TORCH_CUDA_ARCH_LIST=$L'), "L=7.5"),
    "passed-on standard": (
        cmake(f'set(CMAKE_CUDA_FLAGS "-g -Xcompiler -std=c++14 -O2")\n{FIND}{TARGET}'),
        '"-g -O2"',
    ),
    "standard in two words": (
        cmake(f'set(CMAKE_CUDA_FLAGS "-g --std c++14 -O2")\n{FIND}{TARGET}'),
        '"-g -O2"',
    ),
    "standard passed on with others": (
        cmake(f'set(CUDA_NVCC_FLAGS -Xcompiler "-std=c++14 -fPIC")\n{FIND}{TARGET}'),
        '-Xcompiler "-std=c++${TORCH_CXX_STANDARD} -fPIC"',
    ),
    "standard passed on by a variable": (
        cmake(f'set(STD -std=c++14)\nset(CMAKE_CUDA_FLAGS "-Xcompiler ${{STD}} -O2")\n{FIND}{TARGET}'),
        "set(STD -std=c++${TORCH_CXX_STANDARD})",
    ),
    "ABI passed on with others": (
        cmake(f'{FIND}set(CMAKE_CUDA_FLAGS "-Xcompiler \\"-D_GLIBCXX_USE_CXX11_ABI=0 -g\\"")\n{TARGET}'),
        '-Xcompiler \\"-D_GLIBCXX_USE_CXX11_ABI=${TORCH_CXX11_ABI} -g',
    ),
    "variable for a property": (
        cmake(f"set(STD 17)\n{FIND}{TARGET}set_target_properties(op PROPERTIES CXX_STANDARD ${{STD}})\n"),
        "set(STD ${TORCH_CXX_STANDARD})",
    ),
    "standard read early": (
        cmake(f"set(CMAKE_CXX_STANDARD 17)\nset(FEATURE cxx_std_${{CMAKE_CXX_STANDARD}})\n{FIND}{TARGET}"),
        "set(CMAKE_CXX_STANDARD 17)",
    ),
    "own find module": (
        {**cmake(f"set(CMAKE_CXX_STANDARD 14)\n{FIND}{TARGET}"), "cmake/FindTorch.cmake": ""},
        "set(CMAKE_CXX_STANDARD ${TORCH_CXX_STANDARD})",
    ),
    "package in a function": (
        cmake(f"set(CMAKE_CXX_STANDARD 14)\nfunction(need)\n{FIND}endfunction()\nneed()\n{TARGET}"),
        "set(CMAKE_CXX_STANDARD ${TORCH_CXX_STANDARD})",
    ),
}


def errors(result):
    return [finding for finding in result.findings if finding.severity == "error" and not finding.fixed]


@pytest.mark.parametrize("case", WORKING)
def test_working_build_stays(tmp_path, case):
    result = plan(write(tmp_path, {**SOURCES, **WORKING[case]}))
    assert (result.patch, errors(result)) == (b"", [])


@pytest.mark.parametrize("case", BROKEN)
def test_broken_build_is_reported(tmp_path, case):
    result = plan(write(tmp_path, {**SOURCES, **BROKEN[case]}))
    assert result.patch == b""
    assert errors(result)


@pytest.mark.parametrize("case", MENDED)
def test_mended(tmp_path, case):
    files, expected = MENDED[case]
    assert not errors(migrate(write(tmp_path, {**SOURCES, **files})))
    assert expected in (tmp_path / next(iter(files))).read_text()
    assert plan(tmp_path).patch == b""


def test_list_with_escaped_separators_is_not_half_mended(tmp_path):
    files = shell(r"cmake -DCMAKE_CUDA_ARCHITECTURES=60\;70\;80 .")
    result = plan(write(tmp_path, {**SOURCES, **files}))
    assert result.patch == b""
    assert result.findings


@pytest.mark.parametrize("flag", ["-std=c++11", "-D_GLIBCXX_USE_CXX11_ABI=0"])
@pytest.mark.parametrize("path", ['"NAME"', 'os.path.join(os.path.dirname(__file__), "NAME")'])
def test_an_extension_without_torchs_headers_keeps_its_flag(tmp_path, flag, path):
    call = f'CppExtension("op", [{path}], extra_compile_args=["-g", "{flag}"])\n'
    with_torch, plain = call.replace("NAME", "op.cpp"), call.replace("NAME", "plain.cpp")
    write(tmp_path, {**SOURCES, "plain.cpp": "", "setup.py": f"{IMPORTS}a = {with_torch}b = {plain}"})
    assert not errors(migrate(tmp_path))
    after = (tmp_path / "setup.py").read_text()
    assert after.endswith(plain)
    assert after.count(flag) == 1


@pytest.mark.parametrize(("fallback", "stays"), [('["/EHsc"]', True), ("[]", False)])
def test_a_list_whose_truth_chooses_other_flags_is_not_emptied(tmp_path, fallback, stays):
    write(
        tmp_path,
        {
            **SOURCES,
            **script(f'flags = os.name == "posix" and ["-std=c++14"] or {fallback}'),
            "k.cu": SOURCES["op.cpp"],
        },
    )
    migrate(tmp_path)
    assert ("-std=c++14" in (tmp_path / "setup.py").read_text()) == stays


@pytest.mark.parametrize(("more", "stays"), [(SM_86, True), ("", False)])
def test_a_device_link_is_not_raised_to_a_target_that_its_objects_lack(tmp_path, more, stays):
    steps = f"nvcc -dc -gencode=arch=compute_60,code=sm_60 {more} k.cu\nnvcc -dlink -arch=sm_60 k.o -o l.o"
    write(tmp_path, {**SOURCES, **shell(steps)})
    migrate(tmp_path)
    assert ("-dlink -arch=sm_60" in (tmp_path / "make.sh").read_text()) == stays
