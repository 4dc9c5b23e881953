"""The forms that ffi extensions come in, and what blocks their port."""

import os
import runpy
import subprocess
import sys
from unittest import mock

import pytest
from trees import inside, migrate, plan, read, write

BUILD = """\
import os
from torch.utils.ffi import create_extension
ffi = create_extension('_ext.op', headers=['op.h'], sources=['op.c'], relative_to=__file__{})
ffi.build()
"""
WITH_KERNEL = BUILD.format(", with_cuda=True, extra_objects=['k.cu.o']")
KERNEL = 'extern "C" void launch(float *x) {}\n'


def extension(body="", above="", build=None, **others):
    return {
        "build.py": build or BUILD.format(""),
        "op.h": "int op(THFloatTensor *t);\n",
        "op.c": f"#include <TH/TH.h>\n{above}\nint op(THFloatTensor *t) {{\n  {body}\n  return 1;\n}}\n",
        **{name.replace("_", "."): text for name, text in others.items()},
    }


def ported(folder, files):
    result = migrate(write(folder, files))
    assert [f.message for f in result.findings if f.severity == "error" and not f.fixed] == []
    assert plan(folder).patch == b""
    after = {name: content.decode() for name, content in read(folder).items()}
    for name in (name for name in after if name.endswith(".py")):
        compile(after[name], name, "exec")
    return after


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("THFloatTensor_resize4d(t, 2, t->stride[0], -1, -1);", "t.resize_({2, t.stride(0)});"),
        ("float n = 2; THFloatTensor_resize1d(t, n);", "t.resize_({static_cast<int64_t>(n)});"),
        ("int *p = THIntTensor_data(t);", "int *p = static_cast<int *>(t.data_ptr());"),
        ("THFloatTensor *a = NULL, *b = t;", "at::Tensor a, b = t;"),
        ("const THFloatTensor *a = (THFloatTensor *)t;", "at::Tensor a = t;"),
        ("if (!t || t == NULL) t = NULL;", "if (!t.defined() || !t.defined()) t = at::Tensor();"),
        ("if (t) THFloatTensor_free(t); else return 0;", "if (t.defined()) {} else return 0;"),
        ("THFloatTensor_transpose(t, NULL, 0, 1);", "t.set_(t.transpose(0, 1));"),
        ("return THFloatTensor_nDimension(t) != 1;", "return (t.numel() ? t.dim() : 0) != 1;"),
        ('THError("no room", 1, 2);', 'TORCH_CHECK(false, "no room");'),
        (
            "float x = 1; x = sqrt(x + 1) * floor(x); int n = ceil(x);",
            "sqrt((double)(x + 1)) * floor((double)x); int n = ceil(x);",
        ),
        ("struct { int *size; } *s = 0; return s->size[0];", "return s->size[0];"),
        ("THFloatTensor_resize3d(t, 2, 0, 0);", "t.resize_({2});"),
        ("return THFloatTensor_size(t, t->nDimension - 1);", "return t.size(t.dim() - 1);"),
        ('int n = t->nDimension; THArgCheck(n == 3, 1, "%d", n);', "int n = t.dim();"),
        ("return abs(t ? SCALE : 1);", "abs((int)("),
        ("return exp(THFloatTensor_get1d(t, 0));", "exp((double)thc2aten::element<float>(t, 0))"),
        ("double x = 1; int n = 2; return sqrt(x * n) + abs(n);", "sqrt(x * n) + abs(n)"),
    ],
)
def test_statements(old, new, tmp_path):
    assert new in ported(tmp_path, extension(old))["op.cpp"]


@pytest.mark.parametrize(
    ("files", "place", "reason"),
    [
        (extension("THFloatTensor_histc(t, t, 1, 0, 1);"), "op.c:4", "THFloatTensor_histc has no"),
        (extension("THTensor_(zero)(t);"), "op.c:4", "pastes TH names"),
        (extension(above="#define CALL(T) TH##T##Tensor_new()"), "op.c:2", "pasted"),
        (extension("void *p = t;"), "op.c:4", "raw pointer"),
        (extension("t->size[0] = 3;"), "op.c:4", "the field size"),
        (extension("THFloatTensor *all[2];"), "op.c:4", "in an array"),
        (extension(above="struct pair { THFloatTensor *a; };"), "op.c:2", "a struct"),
        (extension("float *p = THFloatTensor_data(THFloatTensor_newClone(t)); use(p);"), "op.c:4", "outlive"),
        (
            extension(
                "float *p; { THFloatTensor *c = THFloatTensor_new(); p = THFloatTensor_data(c); } use(p);"
            ),
            "op.c:4",
            "outlive",
        ),
        (extension("goto end; int n = 1; end:"), "op.c:4", "jump past"),
        (extension('THError("%d %d", 1);'), "op.c:4", "format"),
        (extension(op_h="int op(THFloatTensor *t, int *device);"), "op.h:1", "other types"),
        (extension(op_h="int op(THFloatStorage *t);"), "op.h:1", "exchanges THFloatStorage *"),
        (
            extension(
                "launch(0);",
                "void launch(float *);",
                BUILD.format(", extra_objects=os.sys.argv"),
                k_cu=KERNEL,
            ),
            "build.py:3",
            "k.cu is needed",
        ),
        (extension(op_h="int op(THFloatTensor *t);\nint absent(void);"), "op.h:2", "defined in none"),
        (extension(build=WITH_KERNEL), "build.py:3", "source of k.cu.o"),
        (
            extension(build=BUILD.format("") + "ffi.distutils_extension()\n"),
            "build.py:5",
            "more than build()",
        ),
        (
            extension(build=WITH_KERNEL, k_cu=KERNEL, make_sh="nvcc -c -dc -o k.cu.o k.cu"),
            "make.sh:1",
            "device linking",
        ),
    ],
)
def test_a_blocker_is_reported_by_line_and_nothing_changes(files, place, reason, tmp_path):
    result = plan(write(tmp_path, files))
    assert result.patch == b""
    assert {(f.rule, f.severity) for f in result.findings} == {("ffi-port", "error")}
    assert any(f"{f.path.name}:{f.line}" == place and reason in f.message for f in result.findings)


COPY = "THFloatTensor *c = THFloatTensor_newClone(t);"
DATA = "THFloatTensor_data(c)"


@pytest.mark.parametrize(
    "body",
    [
        f"float *rows[2]; for (int i = 0; i < 2; i++) {{ {COPY} rows[i] = {DATA}; }} use(rows);",
        f"struct {{ float *p; }} s; {{ {COPY} s.p = {DATA}; }} use(s.p);",
        f"float *p; {{ {COPY} float *q = {DATA} + 1; p = &q[1]; }} use(p);",
        f"float *p; {{ {COPY} p = t ? (float *){DATA} : 0; }} use(p);",
        f"float *p; {{ {COPY} p = c->storage->data; }} use(p);",
        f"float *p; {{ {COPY} THFloatTensor *d = c; p = THFloatTensor_data(d); }} use(p);",
        f"{COPY} static float *kept; kept = {DATA};",
        f"{COPY} *somewhere() = {DATA};",
        f"{COPY} float *p = {DATA}; c = THFloatTensor_newClone(t); use(p);",
        f"THFloatTensor *c; float *p = 0; while (1) {{ c = THFloatTensor_newClone(t); use(p); p = {DATA}; }}",
        "t = THFloatTensor_newContiguous(t); kept = THFloatTensor_data(t);",
    ],
)
def test_a_pointer_that_may_outlive_a_leaked_tensor_blocks_the_port(body, tmp_path):
    result = plan(write(tmp_path, extension(body)))
    assert result.patch == b"" and any("outlive" in finding.message for finding in result.findings)


@pytest.mark.parametrize(
    "body",
    [
        f"{COPY} float *p = {DATA}, *rows[2] = {{p, p + 1}}; use(rows); return p[0];",
        f"float *p; for (int i = 0; i < 2; i++) {{ {COPY} p = {DATA}; use(p + i); }}",
        f"struct {{ float *p; }} s; {COPY} s.p = {DATA}; use(s.p); THFloatTensor_free(c);",
        f"float *p; {{ THFloatTensor *c = THFloatTensor_newSelect(t, 0, 0); p = {DATA}; }} use(p);",
        "kept = THFloatTensor_data(t);",
        "use(THFloatTensor_data(THFloatTensor_newContiguous(t)));",
    ],
)
def test_a_pointer_that_cannot_dangle_is_ported(body, tmp_path):
    assert "data_ptr<float>()" in ported(tmp_path, extension(body))["op.cpp"]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("int f(int x) {\n  use(x); // last\n}", "  use(x); // last\n  return 0;\n}"),
        ("float f(int x) {\n  if (x) return 1;\n}", "return 1;\n  return 0;\n}"),
        ("int f(int x) {\n  use(x); /* a\n  b */\n}", "b */\n  return 0;\n}"),
        ("int f(int x) {\n#ifdef DEBUG\n  use(x);\n#endif\n}", "use(x);\n#endif\n  return 0;\n}"),
        ("int f(int x) {\n#ifdef A\n  use(x);\n#else\n  return 1;\n#endif\n}", "#endif\n  return 0;\n}"),
        ("#ifdef A\nint f(int x) {\n  return x;\n}\n#endif", "{\n  return x;\n}"),
        ("THFloatTensor *f(void) {}", "{ return at::Tensor(); }"),
        ("int f(int x) { if (x) return 1; else { return 2; } }", "{ return 2; } }"),
        ("void f(int x) { use(x); }", "{ use(x); }"),
    ],
)
def test_no_function_ends_without_its_value(function, expected, tmp_path):
    assert expected in ported(tmp_path, extension(above=function))["op.cpp"]


def test_a_suppressed_extension_is_left_in_silence(tmp_path):
    files = extension(build=BUILD.format("").replace("__file__)", "__file__)  # thc2aten: ignore"))
    result = plan(write(tmp_path, files))
    assert (result.findings, result.patch) == ([], b"")


def test_a_shared_shell_script_keeps_what_a_blocked_extension_needs(tmp_path):
    files = {
        f"{folder}/{name}": text
        for folder, body in (("good", ""), ("bad", "THTensor_(zero)(t);"))
        for name, text in extension(body, build=WITH_KERNEL, k_cu=KERNEL).items()
    }
    step = "cd {}\n{}python build.py\ncd ..\n"
    nvcc = "nvcc -c -o k.cu.o k.cu $ARCH\n"
    script = "ARCH=-arch=sm_52\n" + step.format("good", "{}") + step.format("bad", nvcc)
    migrate(write(tmp_path, {**files, "make.sh": script.format(nvcc)}))
    after = {name: content.decode() for name, content in read(tmp_path).items()}
    assert after["make.sh"] == script.format("")
    assert "good/op.cpp" in after
    assert all(after[name] == text for name, text in files.items() if name.startswith("bad/"))


@pytest.mark.parametrize(
    "script",
    [
        'T=$(echo "f(g(x))" | cat)\nA=(1 2)\necho Compiling\nnvcc -c -o k.cu.o k.cu -I ${T} $A\necho built\n',
        "nvcc -c k.cu -o k.cu.o \\\n  -arch=sm_30 \\\n\necho built\n",
        "cd . && nvcc -c k.cu -o k.cu.o && echo built",
        "if true; then\n  ${CUDA}/bin/nvcc -c -o k.cu.o k.cu\nfi\necho built\n",
        'cd "$(dirname "$0")"\nrm k.cu.o\n"$NVCC" -c \\\n  -o k.cu.o k.cu # compile\necho built\n',
    ],
)
def test_shell_scripts_still_run(script, tmp_path):
    ported(tmp_path, extension(build=WITH_KERNEL, k_cu=KERNEL, make_sh=script))
    without_a_build = "python() { :; }; . ./make.sh"
    done = subprocess.run(["sh", "-ec", without_a_build], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("built\n", "")


def test_launchers_keep_c_linkage_and_aten_stays_outside_it(tmp_path):
    kernel = 'extern "C" {\n#include <THC/THC.h>\nvoid launch(THCState *state, THFloatTensor *t) {}\n}\n'
    header = "void launch(THCState *state, THFloatTensor *t);\n"
    above = '#include "k.h"\nextern THCState *state;'
    after = ported(tmp_path, extension("launch(state, t);", above, WITH_KERNEL, k_cu=kernel, k_h=header))
    assert after["k.cu"] == '#include <ATen/ATen.h>\nextern "C" {\nvoid launch(at::Tensor t) {}\n}\n'
    assert 'extern "C" void launch(at::Tensor t);' in after["k.h"]


def test_a_source_does_not_share_its_object_with_a_kernel(tmp_path):
    after = ported(tmp_path, extension(build=WITH_KERNEL.replace("k.cu.o", "op.cu.o"), op_cu=KERNEL))
    assert "op_host.cpp" in after
    assert "sources=['op_host.cpp', 'op_binding.cpp', 'op.cu']" in after["build.py"]


def test_libraries_stay_and_globs_are_followed(tmp_path):
    build = "import glob\n" + WITH_KERNEL.replace("['op.c']", "glob.glob('*.c')").replace(
        ".o']", ".o', 'libm.a']"
    )
    script = ported(tmp_path, extension(build=build, k_cu=KERNEL))["build.py"]
    assert "glob.glob('*.cpp')" in script and "op_binding" not in script
    assert "sources=glob.glob('*.cpp') + ['k.cu']," in script and "extra_objects=['libm.a']\n" in script


@pytest.mark.parametrize("cuda", [True, False])
@pytest.mark.parametrize(
    ("branch", "is_filtered"),
    [
        ("if GPU:\n    cuda = True\n    linked += [os.path.join('.', 'k.cu.o')]\n", False),
        ("if GPU:\n    cuda = True\n    linked.append('k.cu.o')\n", True),
        ("cuda = True\nif GPU:\n    linked += ['k.cu.o']\n", True),
    ],
)
def test_a_kernel_leaves_the_libraries_on_its_own_condition(branch, is_filtered, cuda, tmp_path):
    call = BUILD.format(", with_cuda=cuda, extra_objects=linked").removeprefix("import os\n")
    build = f"import os\ncuda = False\nlinked = ['libm.a']\n{branch}{call}"
    assert ("endswith" in ported(tmp_path, extension(build=build, k_cu=KERNEL))["build.py"]) == is_filtered
    tools = mock.Mock()
    tools.CppExtension = tools.CUDAExtension
    with (
        mock.patch.dict(sys.modules, dict.fromkeys(["setuptools", "torch.utils.cpp_extension"], tools)),
        inside(tmp_path),
    ):
        runpy.run_path(str(tmp_path / "build.py"), {"GPU": cuda})
    given = tools.CUDAExtension.call_args.kwargs
    assert (given["sources"][2:], given["extra_objects"]) == (["k.cu"] * cuda, ["libm.a"])


@pytest.mark.parametrize("use", ["", "print(cuda, options)\n"])
def test_a_variable_goes_with_the_only_argument_that_it_served(use, tmp_path):
    call = WITH_KERNEL.replace("True", "cuda, extra_compile_args=options")
    build = f"cuda = True\noptions = ['-std=c99']\n{use}{call}"
    script = ported(tmp_path, extension(build=build, k_cu=KERNEL))["build.py"]
    assert [word in script for word in ("cuda = True", "options = []", "CppExtension")] == [bool(use)] * 3


@pytest.mark.parametrize(("later", "is_reused"), [("", True), ("here = here + '/src'\n", False)])
def test_the_script_keeps_its_own_name_for_its_folder(later, is_reused, tmp_path):
    here = f"import os\nhere = os.path.dirname(os.path.realpath(__file__))\n{later}"
    script = ported(tmp_path, extension(build=BUILD.format("").replace("import os\n", here)))["build.py"]
    assert ("os.chdir(here)" in script) == is_reused


@pytest.mark.parametrize(("include", "is_kept"), [('"k.h"', False), ("<k.h>", True)])
def test_the_kernels_own_folder_is_searched_only_if_an_include_needs_it(include, is_kept, tmp_path):
    kernel, script = f"#include {include}\n{KERNEL}", "nvcc -I. -c k.cu -o k.cu.o\n"
    after = ported(tmp_path, extension(build=WITH_KERNEL, k_cu=kernel, k_h="", make_sh=script))
    assert ("'-I'" in after["build.py"]) == is_kept


NVCC = "nvcc -c {0}k.cu -o {0}k.cu.o\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"cd a\n{NVCC.format('../')}cd b\n{NVCC.format('../../')}cd ../..\nls\n", "ls\n"),
        (f"cd a\nls\ncd b\n{NVCC.format('../../')}cd ../..\nls\n", "cd a\nls\ncd ..\nls\n"),
        (f"ls\ncd a\n{NVCC.format('../')}", "ls\n"),
        (f"set -e\n\n# The kernel\n{NVCC.format('')}# -G\n\nls\n", "set -e\n\nls\n"),
        (f"set -e\n\n# The extension\n{NVCC.format('')}ls\n", "set -e\n\n# The extension\nls\n"),
        (f"set -e\n\n#### Build\n{NVCC.format('')}\nls\n", "set -e\n\n#### Build\n\nls\n"),
        (f"#!/bin/sh\n# Licence\n{NVCC.format('')}\nls\n", "#!/bin/sh\n# Licence\n\nls\n"),
    ],
)
def test_a_shell_script_loses_only_what_served_the_kernel(before, after, tmp_path):
    assert ported(tmp_path, extension(build=WITH_KERNEL, k_cu=KERNEL, make_sh=before))["make.sh"] == after


def test_a_conditional_header_with_no_macro_gets_one(tmp_path):
    build = "headers = []\nif len('x'):\n    headers += ['op.h']\n" + BUILD.format("").replace(
        "['op.h']", "headers"
    )
    after = ported(tmp_path, extension(build=build))
    assert "#ifdef BIND_OP\n" in after["op_binding.cpp"]
    macros = after["build.py"].partition("define_macros=")[2].splitlines()[0]
    assert eval(macros, {"os": os, "headers": ["src/op.h"]}) == [("BIND_OP", None)]


def test_the_script_writes_a_stub_that_is_not_committed(tmp_path):
    stale = "from torch.utils.ffi import _wrap_function\n"
    after = ported(tmp_path, {**extension(), "_ext/op/__init__.py": stale, ".gitignore": "_ext\n"})
    assert after["_ext/op/__init__.py"] == stale
    with (
        mock.patch.dict(sys.modules, dict.fromkeys(["setuptools", "torch.utils.cpp_extension"], mock.Mock())),
        inside(tmp_path),
    ):
        runpy.run_path(str(tmp_path / "build.py"))
    assert (tmp_path / "_ext/op/__init__.py").read_text() == "import torch\nfrom ._op import *\n"


def test_a_buffer_for_an_extension_with_no_committed_stub_is_made_contiguous(tmp_path):
    wrapper = "import torch\nfrom _ext import op\ndef f(x):\n    op.op(torch.zeros_like(x))\n"
    after = ported(tmp_path, extension("fill(THFloatTensor_data(t));", f_py=wrapper))
    assert "zeros_like(x, memory_format=torch.contiguous_format)" in after["f.py"]


def test_cffi_modules_becomes_ext_modules(tmp_path):
    setup = "from setuptools import setup\nsetup(setup_requires=['cffi>=1'], cffi_modules=['build.py:ffi'])\n"
    assert ported(tmp_path, extension(setup_py=setup))["setup.py"].splitlines()[-1] == (
        "setup(ext_modules=[runpy.run_path('build.py')['ffi']], cmdclass={'build_ext': BuildExtension})"
    )


def test_line_ends_are_kept_in_old_and_new_files(tmp_path):
    files = extension(
        "THFloatTensor_set1d(t, 0, 1);",
        build=WITH_KERNEL,
        k_cu=KERNEL,
        make_sh="nvcc -c -o k.cu.o \\\n k.cu\nls\n",
    )
    after = ported(tmp_path, {name: text.replace("\n", "\r\n") for name, text in files.items()})
    assert after["make.sh"] == "ls\r\n"
    assert [name for name, text in after.items() if "\n" in text.replace("\r\n", "")] == []


def test_th_tensors_outside_an_ffi_extension_are_only_reported(tmp_path):
    result = plan(
        write(tmp_path, {"op.cpp": "long n(THFloatTensor *t) { return THFloatTensor_size(t, 0); }\n"})
    )
    assert result.patch == b""
    assert [finding.rule for finding in result.findings] == ["th-api"] * 2


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "F = -DUNUSED\nall: k.cu.o\n\tpython build.py\n\n"
            "%.cu.o: %.cu\n\t@echo $<\n\tnvcc $(F) -c $< -o $@\n",
            "all:\n\tpython build.py\n\n",
        ),
        ("all:\n\tcd . && nvcc -c k.cu -o k.cu.o\n\tpython build.py\n", "all:\n\tpython build.py\n"),
        ("all:\n\t@nvcc -c k.cu -o k.cu.o; python build.py\n", "all:\n\t@python build.py\n"),
        ("k.cu.o: k.cu\n\tnvcc -c k.cu -o $@\n", "k.cu.o: k.cu\n\ttrue\n"),
        (
            "all: k.cu.o other.cu.o\n\tpython build.py\n%.cu.o: %.cu\n\tnvcc -arch=sm_30 -c $< -o $@\n",
            "all: k.cu.o other.cu.o\n\tpython build.py\n%.cu.o: %.cu\n\tnvcc -arch=sm_75 -c $< -o $@\n",
        ),
    ],
)
def test_a_makefile_stops_compiling_the_kernel(before, after, tmp_path):
    files = extension(build=WITH_KERNEL, k_cu=KERNEL, other_cu="", Makefile=before)
    assert ported(tmp_path, files)["Makefile"] == after


def test_a_kernel_keeps_the_flags_of_a_plain_make(tmp_path):
    makefile = (
        "ifeq ($(DEBUG), 1)\nF = -DCHECKED\nelse\nF = -DNDEBUG\nendif\nall:\n\tnvcc -c k.cu -o k.cu.o $(F)\n"
    )
    files = extension(build=WITH_KERNEL, k_cu=KERNEL + "// CHECKED\n", Makefile=makefile)
    assert "'nvcc': ['-DNDEBUG']" in ported(tmp_path, files)["build.py"]


def test_a_kernel_stays_in_the_library_that_cmake_makes_of_it(tmp_path):
    build = BUILD.format(", with_cuda=True, extra_objects=['build/libk.a']")
    lists = "set(CUDA_NVCC_FLAGS -arch=sm_30)\ncuda_add_library(k STATIC k.cu)\n"
    files = extension("launch(0);", "void launch(float *);", build, k_cu=KERNEL, CMakeLists_txt=lists)
    after = ported(tmp_path, files)
    assert after["CMakeLists.txt"] == lists.replace("sm_30", "sm_75")
    assert "extra_objects=['build/libk.a']" in after["build.py"]
    assert 'extern "C" void launch(float *);' in after["op.cpp"]


@pytest.mark.parametrize(
    "objects",
    [
        "import glob\nlinked = ['k.cu.o'] + glob.glob('/usr/local/cuda/lib64/*.a')\n",
        "from glob import glob\nlinked = ['k.cu.o']\n"
        "linked.extend(glob(os.path.join(CUDA, 'lib64', '*.a')))\n",
        "linked = ['k.cu.o', CUDA + '/lib64/libcudart_static.a']\n",
    ],
)
def test_the_toolkits_static_libraries_go(objects, tmp_path):
    build = objects + WITH_KERNEL.replace("['k.cu.o']", "linked")
    script = ported(tmp_path, extension(build=build, k_cu=KERNEL))["build.py"]
    assert "linked = ['k.cu']\n" in script
    assert not any(word in script for word in ("glob", ".a'", "extra_objects"))


def test_a_script_may_make_several_extensions_with_the_same_variables(tmp_path):
    part = "files = ['{0}.c']\nffi = create_extension('_ext.{0}', ['{0}.h'], files)\nffi.build()\n"
    build = "from torch.utils.ffi import create_extension\n" + part.format("op") + part.format("two")
    two = {"two_h": "int two(void);\n", "two_c": "int two(void) { return THMax(2, 1); }\n"}
    ported(tmp_path, extension(build=build, **two))
    tools = mock.Mock()
    with (
        mock.patch.dict(sys.modules, dict.fromkeys(["setuptools", "torch.utils.cpp_extension"], tools)),
        inside(tmp_path),
    ):
        runpy.run_path(str(tmp_path / "build.py"))
    assert [(call.args[0], call.kwargs["sources"]) for call in tools.CppExtension.call_args_list] == [
        ("_ext.op._op", ["op.cpp", "op_binding.cpp"]),
        ("_ext.two._two", ["two.cpp", "two_binding.cpp"]),
    ]
    assert tools.setup.call_count == 2


def test_a_blocked_port_reports_its_blockers_alone(tmp_path):
    build = BUILD.format("").replace("['op.c']", "find_sources()").replace("['op.h']", "find_headers()")
    files = extension("THFloatTensor_zero(t);", build=build, k_cu="#include <THC/THC.h>\nTHCState *state;\n")
    result = plan(write(tmp_path, files))
    assert result.patch == b""
    assert {(finding.path.name, finding.rule) for finding in result.findings} == {("build.py", "ffi-port")}


def test_cmake_may_hand_the_objects_to_the_script(tmp_path):
    archives = "[path for path in glob.glob('/usr/local/cuda/lib64/*.a')]"
    build = "import glob\n" + BUILD.format(f", with_cuda=True, extra_objects=os.sys.argv[1:] + {archives}")
    lists = "cuda_compile(objects SHARED k.cu OPTIONS -arch=sm_30)\n"
    lists += "add_custom_target(op ALL COMMAND python build.py ${objects} DEPENDS ${objects})\n"
    files = extension("launch(0);", "void launch(float *);", build, k_cu=KERNEL, CMakeLists_txt=lists)
    after = ported(tmp_path, files)
    assert after["CMakeLists.txt"] == lists.replace("sm_30", "sm_75")
    assert "extra_objects=os.sys.argv[1:]\n" in after["build.py"]


@pytest.mark.parametrize(
    ("rule", "still_waits"),
    [
        ("_ext:", True),
        ("build:", True),
        ("out/.done:", True),
        ("all:", False),
        (".PHONY: build\nbuild:", False),
    ],
)
def test_a_target_on_disk_is_still_remade(rule, still_waits, tmp_path):
    makefile = f"{rule} k.cu.o\n\tpython build.py\nk.cu.o: k.cu\n\t{NVCC.format('')}"
    after = ported(tmp_path, extension(build=WITH_KERNEL, k_cu=KERNEL, Makefile=makefile))["Makefile"]
    assert "nvcc" not in after
    assert after == f"{rule}{' k.cu' * still_waits}\n\tpython build.py\n"


def test_a_message_of_another_branch_announces_no_compilation(tmp_path):
    script = f"if [ -z $CUDA ]; then\n  echo no nvcc\nfi\necho Compiling\n{NVCC.format('')}ls\n"
    after = ported(tmp_path, extension(build=WITH_KERNEL, k_cu=KERNEL, make_sh=script))
    assert after["make.sh"] == "if [ -z $CUDA ]; then\n  echo no nvcc\nfi\nls\n"


def test_a_keyword_is_renamed_in_openmp_clauses(tmp_path):
    body = "int new, private;\n#pragma omp parallel private(new, private)\n{ new = private = 0; }"
    assert "parallel private(new_, private_)" in ported(tmp_path, extension(body))["op.cpp"]
