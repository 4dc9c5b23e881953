"""Where the ffi port must not guess: lifetimes, names that C++ finds, flags, and what other builds use."""

import textwrap

import pytest
from test_ffi_port import BUILD, KERNEL, WITH_KERNEL, extension, ported
from trees import migrate, plan, read, write

COPY = "THFloatTensor *c = THFloatTensor_newClone(t);"
NVCC = "nvcc -c -o {0}.cu.o {0}.cu {1}\n"
TWO_KERNELS = BUILD.format(", with_cuda=True, extra_objects=['k.cu.o', 'j.cu.o']")
OPENMP = BUILD.format(", extra_compile_args=['-fopenmp']")
ROWS = (
    "\n#pragma omp parallel for\nfor (int i = 0; i < 9; i++) {{"
    " THFloatTensor *r = THFloatTensor_newSelect(t, 0, i); {} THFloatTensor_free(r); }}"
)
NAMED_OBJECT = "import os\nobj = 'k.cu.o'\n{}\n" + BUILD.format(", with_cuda=True, extra_objects=[obj]")
PATTERN = "import glob\n" + BUILD.format("").replace("['op.c']", "glob.glob('*.c')")
OBJECTS = "import glob\n" + BUILD.format(", with_cuda=True, extra_objects=glob.glob('*.o')")
ABS = "float x = 0.5; x = abs(x);"


def with_kernel(build=WITH_KERNEL, **others):
    return extension(build=build, k_cu=KERNEL + "int n = N;\n", **others)


def from_above():
    files = extension(build=BUILD.format("").replace(", relative_to=__file__", ""))
    return {f"lib/{name}": text.replace("['op.", "['lib/op.") for name, text in files.items()}


def two_headers(choice):
    build = choice + BUILD.format("").replace("['op.h']", "headers")
    return extension(build=build, gpu_h="int op(THCudaTensor *t);\n")


def two_kernels(first, second, other="int j;\n"):
    script = NVCC.format("k", first) + NVCC.format("j", second) + "python build.py\n"
    return extension(build=TWO_KERNELS, k_cu=KERNEL + "int n = N;\n", j_cu=other, make_sh=script)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (
            extension(
                COPY + " if (kept) { THFloatTensor_free(c); return 0; } kept = THFloatTensor_data(c);",
                "static float *kept;",
            ),
            "may outlive",
        ),
        (
            extension(
                COPY + " float *p = THFloatTensor_data(c); c = THFloatTensor_new(); p[0] = 1;"
                " THFloatTensor_free(c);"
            ),
            "may outlive",
        ),
        (
            extension(
                COPY + " keep(THFloatTensor_data(c));",
                "static float *kept; void keep(float *p) { kept = p; }",
            ),
            "may outlive",
        ),
        (
            extension(
                "float *p = raw(THFloatTensor_newClone(t)); p[0] = 1;",
                "static float *raw(THFloatTensor *t) { return THFloatTensor_data(t); }",
            ),
            "may outlive",
        ),
        (extension("if (HAS(t)) return 0;", "#define HAS(x) ((x) != NULL)"), "raw pointer"),
        (extension("THFloatTensor_maxall(t);", "#define max(a, b) (a > b ? a : b)"), "macro max hides"),
        (extension("THFloatTensor_stride(t, 0);", "#define stride 2"), "macro stride hides"),
        (extension(above="static float at(float *p) { return *p; }"), "ATen's namespace"),
        (extension(above="static void g(int n, float m[n][n]) {}"), "C++ does not have"),
        (two_kernels("-DN=1", "-DN=2", "int j = N;\n"), "make them agree"),
        (two_kernels("-DN=1 --use_fast_math", ""), "make them agree"),
        (with_kernel(make_sh=NVCC.format("k", "-include config.h")), "as a plain -D"),
        (with_kernel(make_sh=NVCC.format("k", "--define-macro N=8")), "as a plain -D"),
        (with_kernel(make_sh=NVCC.format("k", "-Xcompiler -fPIC,-DN=8")), "as a plain -D"),
        (with_kernel(README_md=NVCC.format("k", "\\\n  -D N=8")), "-D N=8 would be lost"),
        (
            with_kernel(f"import os\nos.system('nvcc -c k.cu -o k.cu.o --use_fast_math')\n{WITH_KERNEL}"),
            "--use_fast_math would be lost",
        ),
        (with_kernel(make_sh="find . -name '*.cu' -exec nvcc -c {} -DN=8 \\;\n"), "-DN=8 would be lost"),
        (with_kernel(compile_py="run(['nvcc', '-c', 'k.cu',\n    '-DN=8'])\n"), "-DN=8 would be lost"),
        (with_kernel(compile_py="run('nvcc -c %s.cu -DN=8' % name)\n"), "-DN=8 would be lost"),
        (with_kernel(CMakeLists_txt="set(CUDA_NVCC_FLAGS -DN=8)\ncuda_compile(O k.cu)\n"), "would be lost"),
        (two_headers("headers = ['op.h']\nif GPU:\n    headers = ['gpu.h']\n"), "in another header"),
        (extension(build=PATTERN, demo_cpp="int main() {}\n"), "would find demo.cpp"),
        (with_kernel(OBJECTS, old_cu=KERNEL, make_sh=NVCC.format("k", "")), "would find old.cu"),
        (
            extension(build="F = '-O3 -std=c99'.split()\n" + BUILD.format(", extra_compile_args=F")),
            "remove the -std flag",
        ),
        (from_above(), "from a folder above"),
        (extension(make_sh="gcc -c op.c -o tool.o\npython build.py\n"), "compiles op.c too"),
        (
            extension(setup_py="from setuptools import Extension\nExtension('c', ['op.c'])\n"),
            "names op.c too",
        ),
        (extension(build="import os\nFAST = os.path.exists('op.c')\n" + BUILD.format("")), "names op.c too"),
        (with_kernel(NAMED_OBJECT.format("os.system('nvcc -c k.cu -o ' + obj)")), "kernel's source"),
        (with_kernel(NAMED_OBJECT.format("c = 'rm {}'.format(obj)\nos.system(c)")), "kernel's source"),
        (with_kernel(NAMED_OBJECT.format("for o in [obj]:\n    os.remove(o)")), "kernel's source"),
        (extension(Makefile="S = op.c\nall: $(S)\n\tpython build.py\n"), "would wait for op.c"),
        (extension(Makefile="all:\n\tpython build.py\nclean:\n\trm -f *.cpp\n"), "would remove"),
        (extension(make_sh="find . -name '*.cpp' -delete\npython build.py\n"), "would remove"),
        (extension(ROWS.format("THFloatTensor_mul(r, r, 2);"), build=OPENMP), "OpenMP's threads"),
        (
            extension(
                ROWS.format("f(r);"), "void f(THFloatTensor *r) { THFloatTensor_zero(r); }", build=OPENMP
            ),
            "OpenMP's threads",
        ),
    ],
)
def test_what_would_change_blocks_the_port(files, reason, tmp_path):
    result = plan(write(tmp_path, files))
    assert any(reason in finding.message for finding in result.findings)
    assert b"op.cpp" not in result.patch


@pytest.mark.parametrize(
    "files",
    [
        with_kernel(NAMED_OBJECT.format("assert os.path.exists(obj), 'no ' + obj\nprint(obj)")),
        extension(Makefile="all: op.h\n\tpython build.py\nclean:\n\trm -f nms/*.cpp */*.cpp\n"),
        extension(build=PATTERN) | {"tools/demo.cpp": "int main() {}\n"},
        with_kernel(OBJECTS, make_sh=NVCC.format("k", "")),
        with_kernel(OBJECTS, j_cu="int j;\n", make_sh="for f in *.cu; do nvcc -c $f -o $f.o; done\n"),
        extension(make_sh="find nms -name '*.cpp' -delete\npython build.py\n"),
        extension(ROWS.format("THFloatTensor_data(r)[0] = 1;") + " THFloatTensor_zero(t);", build=OPENMP),
        extension(ROWS.format("THFloatTensor_mul(r, r, 2);")),
    ],
)
def test_what_only_looks_like_a_blocker_is_ported(files, tmp_path):
    assert "op.cpp" in ported(tmp_path, files)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (extension(ABS, build="import os\nos.environ['CC'] = 'g++'\n" + BUILD.format("")), "abs(x)"),
        (extension(ABS, build=BUILD.format(", extra_compile_args=['-x', 'c++']")), "abs(x)"),
        (extension(ABS, make_sh="CC=g++ python build.py\n"), "abs(x)"),
        (extension(ABS, make_sh="export CC=g++\npython build.py\n"), "abs(x)"),
        (extension(ABS, make_sh="CC=g++ python other.py\npython build.py\n"), "abs((int)x)"),
        (extension(ABS, make_sh="CC=gcc-5 python build.py\n"), "abs((int)x)"),
    ],
)
def test_maths_keeps_the_overloads_of_the_compiler_that_built_it(files, expected, tmp_path):
    assert expected in ported(tmp_path, files)["op.cpp"]


def test_a_documented_command_whose_flags_change_nothing_is_ported(tmp_path):
    readme = NVCC.format("k", "-x cu -D GOOGLE_CUDA=1 -Xcompiler -fPIC -arch=sm_52")
    assert "op.cpp" in ported(tmp_path, with_kernel(README_md=readme))


@pytest.mark.parametrize(
    ("body", "above", "expected"),
    [
        (
            COPY + " clear(THFloatTensor_data(c));",
            "void clear(float *p) { float *q = p + 1; q[0] = p[0]; if (*q) clear(q); }",
            "clear(c.data_ptr<float>());",
        ),
        (
            "raw(t)[0] = 1;",
            "float *raw(THFloatTensor *t) { return THFloatTensor_data(t); }",
            "raw(t)[0] = 1;",
        ),
        ("size(t);", "#define size(x) THFloatTensor_size(x, 0)", "#define size(x) x.size(0)"),
        ("float s = 1; ROOT(9 / 2 + s);", "#define ROOT(x) sqrt(x)", "sqrt((double)(x))"),
        ("float s = 1; EXP(s);", "#define EXP exp", "EXP((double)s)"),
        ("float s = 1; ABS(s);", "#if WHOLE\n#define ABS abs\n#else\n#define ABS fabs\n#endif", "ABS(s)"),
        ("relu(t);", "static void relu(THFloatTensor *t) {}", "  ::relu(t);"),
        ("step_t relu = other; relu(t);", "static void relu(THFloatTensor *t) {}", "other; relu(t);"),
        ("fill(t, 0);", "static void fill(THFloatTensor *t, float *from) {}", "  fill(t, 0);"),
    ],
)
def test_helpers_of_the_projects_own(body, above, expected, tmp_path):
    assert expected in ported(tmp_path, extension(body, above))["op.cpp"]


def test_a_qualified_helper_still_loses_its_state(tmp_path):
    above = "#include <THC/THC.h>\nextern THCState *state;\n"
    above += "static void relu(THCState *state, THFloatTensor *t) {}"
    text = ported(tmp_path, extension("relu(state, t);", above))["op.cpp"]
    assert "::relu(t);" in text and "relu(at::Tensor t)" in text


def test_a_header_that_only_c_read_keeps_cs_maths(tmp_path):
    header = "static int size_of(float x) { return abs(x); }\n"
    assert "abs((int)x)" in ported(tmp_path, extension(above='#include "u.h"', u_h=header))["u.h"]


def test_a_macro_that_one_kernel_never_reads_may_be_missing_from_its_command(tmp_path):
    assert "'nvcc': ['-DN=1']" in ported(tmp_path, two_kernels("-DN=1", ""))["build.py"]


def test_what_another_program_needs_stays_in_the_script(tmp_path):
    script = (
        "CXXFLAGS=-std=c++11\n" + NVCC.format("k", "") + "g++ $CXXFLAGS t.cc k.cu.o -o t\npython build.py\n"
    )
    files = extension(build=WITH_KERNEL, k_cu=KERNEL, t_cc="int main() {}\n", make_sh=script)
    assert ported(tmp_path, files)["make.sh"] == script


@pytest.mark.parametrize(
    ("step", "is_kept"), [("make -C tools", True), ("./configure", True), ("echo done", False)]
)
def test_an_exported_standard_stays_for_another_build(step, is_kept, tmp_path):
    script = "export CFLAGS=-std=c99\n" + NVCC.format("k", "") + f"python build.py\n{step}\n"
    files = extension(build=WITH_KERNEL, k_cu=KERNEL, make_sh=script)
    files["tools/Makefile"] = "all: tool.o\n"
    assert ("-std=c99" in ported(tmp_path, files)["make.sh"]) == is_kept


@pytest.mark.parametrize(
    ("step", "is_kept"),
    [
        ("cp k.cu.o lib/", True),
        ("[ -f k.cu.o ] || exit 1", True),
        ("rm *.o", True),
        ("strip -g k.cu.o", True),
        ("echo made k.cu.o", False),
        ("rm -f *.o", False),
        ("cp op.h lib/", False),
    ],
)
def test_an_object_that_a_later_step_needs_is_still_made(step, is_kept, tmp_path):
    files = with_kernel(make_sh=NVCC.format("k", "") + f"{step}\npython build.py\n")
    assert ("nvcc" in ported(tmp_path, files)["make.sh"]) == is_kept


@pytest.mark.parametrize(("step", "left"), [("[ $? = 0 ] || exit 1\n", "true\n"), ("date\necho $?\n", "")])
def test_the_status_of_a_compilation_is_not_taken_from_the_command_before(step, left, tmp_path):
    files = with_kernel(make_sh="mkdir out\n" + NVCC.format("k", "-O2") + step)
    assert ported(tmp_path, files)["make.sh"] == f"mkdir out\n{left}{step}"


@pytest.mark.parametrize(
    ("values", "sources", "depends"),
    [
        ("S = ('op.c',)\nH = 'op.h',\n", "list(S) + [", "list(H)"),
        ("S = ['op.c']\nH = ['op.h']\n", "S + [", "H"),
    ],
)
def test_files_may_be_named_in_tuples(values, sources, depends, tmp_path):
    build = values + BUILD.format("").replace("['op.c']", "S").replace("['op.h']", "H")
    script = ported(tmp_path, extension(build=build))["build.py"]
    assert f"sources={sources}" in script and f"depends={depends}" in script


def test_an_object_that_the_build_script_looks_for_is_still_made(tmp_path):
    build = "import os\nassert os.path.exists('k.cu.o')\n" + WITH_KERNEL
    files = with_kernel(build, make_sh=NVCC.format("k", "") + "python build.py\n")
    assert "nvcc" in ported(tmp_path, files)["make.sh"]


def test_the_object_of_a_second_extension_is_not_looked_for(tmp_path):
    call = "create_extension('_ext.{0}', ['op.h'], ['op.c'], with_cuda=True, extra_objects=['{0}.cu.o'])"
    build = f"from torch.utils.ffi import create_extension\nk = {call.format('k')}\nj = {call.format('j')}\n"
    files = two_kernels("", "") | {"build.py": build}
    assert "nvcc" not in ported(tmp_path, files)["make.sh"]


@pytest.mark.parametrize("located", ["$(which nvcc)", "`command -v nvcc`"])
def test_a_compiler_that_is_looked_up_keeps_its_flags(located, tmp_path):
    files = with_kernel(make_sh=f"CC={located}\n$CC -c -o k.cu.o k.cu -DN=8\npython build.py\n")
    assert "'nvcc': ['-DN=8']" in ported(tmp_path, files)["build.py"]


def test_the_flags_of_another_kernel_block_nothing(tmp_path):
    assert "op.cpp" in ported(tmp_path, with_kernel(compile_py="run('nvcc -c other.cu -DN=8')\n"))


@pytest.mark.parametrize(("given", "kept"), [("", "-UN"), ("-DN=2", "-DN=2")])
def test_the_macros_of_the_c_files_do_not_reach_a_kernel(given, kept, tmp_path):
    macros = "define_macros=[('N', '1'), ('WITH_CUDA', None)]"
    build = BUILD.format(f", with_cuda=True, extra_objects=['k.cu.o'], {macros}")
    files = with_kernel(build, make_sh=NVCC.format("k", given))
    assert f"'nvcc': ['{kept}']" in ported(tmp_path, files)["build.py"]


def test_a_function_of_two_alternative_headers_is_bound_for_each(tmp_path):
    files = two_headers("if GPU:\n    headers = ['gpu.h']\nelse:\n    headers = ['op.h']\n")
    binding = ported(tmp_path, files)["op_binding.cpp"]
    assert binding.count('m.def("op"') == 2 and "kCUDA" in binding and "kCPU" in binding


def test_a_folder_may_have_brackets_in_its_name(tmp_path):
    makefile = "all: k.cu.o\n\tpython build.py\n%.cu.o: %.cu\n\tnvcc -c -o $@ $<\n"
    files = extension(build=WITH_KERNEL, k_cu=KERNEL, Makefile=makefile)
    assert ported(tmp_path / "ops[v2]", files) == ported(tmp_path / "ops", files)


def test_a_script_may_open_with_a_byte_order_mark(tmp_path):
    script = BUILD.removeprefix("import os\n")
    plain = ported(tmp_path / "plain", extension(build=script))["build.py"]
    migrate(write(tmp_path / "marked", extension(build="\ufeff" + script)))
    assert read(tmp_path / "marked")["build.py"].decode() == "\ufeff" + plain


@pytest.mark.parametrize("named", ["functions/op.py", "Makefile"])
def test_a_file_that_depends_on_the_port_is_edited_alike_alone(named, tmp_path):
    wrapper = (
        "from torch.autograd import Function\nfrom _ext import op\n\nclass Op(Function):\n"
        "    def forward(self, x):\n        y = x.clone()\n        op.op(y)\n        return y\n\nOp()(x)\n"
    )
    files = {
        **extension("THFloatTensor_data(t)[0] = 1;"),
        ".git/HEAD": "",
        "_ext/op/__init__.py": "from torch.utils.ffi import _wrap_function\n",
        "functions/op.py": wrapper,
        "Makefile": "export PATH := /usr/local/cuda-9.1/bin:$(PATH)\nall:\n\tpython build.py\n",
    }
    migrate(write(tmp_path / "all", files))
    migrate(write(tmp_path / "one", files), named)
    assert read(tmp_path / "one")[named] == read(tmp_path / "all")[named]
    assert "op.cpp" in read(tmp_path / "one")


def test_a_script_behind_a_version_test_that_cannot_be_read_is_a_warning(tmp_path):
    script = "import torch\nif is_old(torch.__version__):\n" + textwrap.indent(BUILD, "    ")
    findings = plan(write(tmp_path, extension(build=script)), select=["ffi-port"]).findings
    assert [(finding.line, finding.severity, finding.fix) for finding in findings] == [(4, "warning", None)]


@pytest.mark.parametrize(
    ("body", "above", "expected"),
    [
        ("if (n) return;", "int n;", "if (n) return 0;"),
        ("", "void f(void) { return 0; }", "{ return; }"),
        ("", "void f(int n) { return n + 1; }", "{ return (void)(n + 1); }"),
        ("", "void g(void) {} void f(void) { return g(); }", "{ return g(); }"),
        ("size_t a = 1; abs(a - 2);", "", "abs((int)(a - 2));"),
        ("float a = 1; a = (fmax(a, 0)) * a;", "", "(fmax((double)a, 0)) * a"),
        ("float (*rows)[4] = malloc(64);", "", "= (decltype(rows))malloc(64);"),
        ("qsort(0, 0, 4, f);", "int f(float *a, float *b);", "(int (*)(const void *, const void *))f);"),
        ("qsort(0, 0, 4, f);", "int f(const void *a, const void *b);", "4, f);"),
    ],
)
def test_what_only_c_allowed(body, above, expected, tmp_path):
    assert expected in ported(tmp_path, extension(body, above))["op.cpp"]


def detour(tmp_path, between, after="cd ..\npython build.py\n"):
    script = f"cd src\n{between}\nnvcc -c -o ../k.cu.o ../k.cu\n{after}"
    return ported(tmp_path, extension(build=WITH_KERNEL, k_cu=KERNEL, make_sh=script))["make.sh"]


@pytest.mark.parametrize(
    "between",
    [
        "export HERE=$(pwd)",
        "export VERSION=`cat VERSION`",
        "export CPATH=$PWD:$CPATH",
        "if [ -f local ]; then export CC=gcc; fi",
        "for name in *.h; do export LAST=$name; done",
        "> stamp",
    ],
)
@pytest.mark.parametrize("after", ["cd ..\npython build.py\n", ""])
def test_a_cd_stays_for_what_reads_its_folder(tmp_path, between, after):
    assert detour(tmp_path, between, after) == f"cd src\n{between}\n{after}"


@pytest.mark.parametrize("between", ["export CC=gcc", "# see $(pwd)\nexport CC=gcc"])
def test_a_cd_goes_if_nothing_reads_its_folder(tmp_path, between):
    assert "cd " not in detour(tmp_path, between)


def test_a_cd_stays_for_a_later_way_back(tmp_path):
    assert detour(tmp_path, "", "cd ..\npython build.py\ncd $OLDPWD\n").startswith("cd src\n")


@pytest.mark.parametrize(("recipe", "stays"), [("python generate.py > $@", True), ("mkdir -p $@", False)])
def test_a_kernels_rule_stays_if_it_has_something_generated(tmp_path, recipe, stays):
    makefile = (
        f"all: k.cu.o\n\tpython build.py\nk.cu.o: k.cu made\n\tnvcc -c -o k.cu.o k.cu\nmade:\n\t{recipe}\n"
    )
    result = ported(tmp_path, extension(build=WITH_KERNEL, k_cu=KERNEL, Makefile=makefile))["Makefile"]
    assert "nvcc" not in result
    assert ("all: k.cu.o" in result and "k.cu.o: k.cu made" in result) == stays


def migrated_script(tmp_path, script, kernel=KERNEL + "int n = N;\n"):
    files = extension(build=WITH_KERNEL, k_cu=kernel, make_sh=script + "python build.py\n")
    write(tmp_path, files)
    migrate(tmp_path)
    return (tmp_path / "make.sh").read_text()


@pytest.mark.parametrize(
    ("there", "back", "stays"),
    [
        ("$ROOT/src", "$ROOT", True),
        ('"$(dirname "$0")/src"', "..", True),
        ("src", "..\nls\ncd -", True),
        ("$ROOT/src", "-", False),
        ("src", "..", False),
    ],
)
def test_a_cd_goes_only_if_it_is_undone_from_any_folder(tmp_path, there, back, stays):
    script = f'ROOT=$(cd "$(dirname "$0")" && pwd)\ncd {there}\nnvcc -c -o ../k.cu.o ../k.cu\ncd {back}\n'
    result = migrated_script(tmp_path, script)
    assert "nvcc" not in result
    assert (f"cd {there}\n" in result) == stays


@pytest.mark.parametrize(
    ("line", "stays"),
    [
        ('which nvcc || echo "no nvcc"\n', True),
        ('[ -z "$NVCC" ] && echo "no nvcc"\n', True),
        ('date && echo "running nvcc" && ', False),
    ],
)
def test_a_complaint_is_no_announcement(tmp_path, line, stays):
    result = migrated_script(tmp_path, line + NVCC.format("k", ""))
    assert "k.cu" not in result
    assert ("echo" in result) == stays


@pytest.mark.parametrize(
    ("flag", "blocks"),
    [
        ('-DN="unsigned char"', True),
        ('"-DN=unsigned char"', True),
        ("-D 'N=2 * 4'", True),
        ('-DN=\\"text\\"', True),
        ("-DN='\"text\"'", True),
        ('-DN="4"', False),
        ('"-DN=4"', False),
        ('-DUNUSED="a b"', False),
    ],
)
def test_a_macro_that_needs_its_quotes_blocks(tmp_path, flag, blocks):
    assert ("nvcc" in migrated_script(tmp_path, NVCC.format("k", flag))) == blocks


@pytest.mark.parametrize(
    ("header", "flag", "blocks"),
    [
        ("Eigen/Dense", "-I$EIGEN_DIR", True),
        ("Eigen/Dense", "-I $HOME/eigen3", True),
        ("Eigen/Dense", "-I$TORCH/include", False),
        ("cub/cub.cuh", "-I$HOME/cub", False),
    ],
)
def test_a_computed_folder_of_an_included_library_blocks(tmp_path, header, flag, blocks):
    result = migrated_script(tmp_path, NVCC.format("k", flag), f"#include <{header}>\n" + KERNEL)
    assert ("nvcc" in result) == blocks
