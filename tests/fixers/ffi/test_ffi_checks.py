"""Names and checks that an extension took from THNN and THCUNN, and what its binding exports."""

import shutil
import subprocess

import pytest
from test_ffi_port import extension, ported
from trees import plan, write

from thc2aten.project.known import legacy

SAME_GPU = '#define SAME_GPU(...) THAssertMsg(THCudaTensor_checkGPU(__VA_ARGS__), "apart")'
CHECK_SHAPE = """\
#define CHECK_SHAPE(STATE, A, B) \\
  if (A != NULL && B != NULL && !THCTensor_(isSameSizeAs)(STATE, A, B)) { \\
    THCDescBuff s1 = THCTensor_(sizeDesc)(STATE, A); \\
    THCDescBuff s2 = THCIndexTensor_(sizeDesc)(state, B); \\
    THError(#A " is %s, but " #B " is %s", s1.str, s2.str); \\
  }"""
ARG_CHECK = """\
#define ARG_CHECK(STATE, COND, T, FORMAT) \\
  if (!(COND)) { THCDescBuff s = THCudaTensor_sizeDesc(STATE, T); THArgCheck(COND, 1, FORMAT, s.str); }"""
RESIZE_AS = """\
#define RESIZE_AS(STATE, A, B) \\
  THLongStorage *size = THCTensor_(newSizeOf)(STATE, B); \\
  if (!THCudaTensor_isSize(STATE, A, size)) { THCudaTensor_resize(STATE, A, size, NULL); } \\
  THLongStorage_free(size);"""
DESCRIBED = "THDescBuff d = THFloatTensor_sizeDesc(t);"


def on_gpu(body, above=""):
    files = extension(body, f"#include <THC/THC.h>\nextern THCState *state;\n{above}")
    return {name: text.replace("THFloatTensor", "THCudaTensor") for name, text in files.items()}


def blockers(folder, files):
    return " ".join(f.message for f in plan(write(folder, files)).findings if "blocks" in f.message)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (extension(DESCRIBED + ' THError("is %s", d.str);'), ['TORCH_CHECK(false, "is ", t.sizes());']),
        (
            extension(DESCRIBED + ' THFloatTensor_resize1d(t, 1); THError("was %s", d.str);'),
            ["std::string d = c10::str(t.sizes());", '"was ", d.c_str()'],
        ),
        (extension("puts(THFloatTensor_sizeDesc(t).str);"), ["puts(c10::str(t.sizes()).c_str());"]),
        (
            extension('FAIL("%d", 1);', "#define FAIL(...) THError(__VA_ARGS__)"),
            ["TORCH_CHECK(false, thc2aten::format(__VA_ARGS__))"],
        ),
        (
            on_gpu("SAME_GPU(state, 2, t, t, unread);", SAME_GPU),
            ["for (const at::Tensor& t : {__VA_ARGS__})", 'current_device(), "apart")', "SAME_GPU(t, t);"],
        ),
        (
            on_gpu("THCAssertSameGPU(THCudaTensor_checkGPU(state, 1, t));"),
            ["#include <c10/cuda/CUDAStream.h>", "for (const at::Tensor& t_ : {t})", "!t_.defined()"],
        ),
        (
            extension('FAIL("%d", 1);', '#define FAIL(text, n) THError("op: " text, n)'),
            ['TORCH_CHECK(false, thc2aten::format("op: " text, n))'],
        ),
        (
            extension('THError("got " SIZE " of %d", 1L, 2);', '#define SIZE "%ld"'),
            ['thc2aten::format("got " SIZE " of %d", 1L, 2)'],
        ),
        (extension('THError(t ? "%d" : "no %d", 1);'), ['format(t.defined() ? "%d" : "no %d", 1)']),
        (extension('THError("got %" PRId64, 1L, 2);'), ['TORCH_CHECK(false, "got ", 1L);']),
        (
            extension("DROP(t);", "#define DROP(x) if (x) { THFloatTensor_free(x); x = NULL; }"),
            ["if (x.defined()) { x = at::Tensor(); }"],
        ),
        (
            extension("FIT(t, t);", "#define FIT(A, B) THTensor_(resize)(A, THTensor_(newSizeOf)(B), NULL)"),
            ["A.resize_(B.sizes())"],
        ),
        (
            on_gpu("CHECK_SHAPE(state, t, NULL);", CHECK_SHAPE),
            [
                "#define CHECK_SHAPE(A, B)",
                "A.defined() && B.defined() && !A.is_same_size(B)",
                '#A " is ", A.sizes(), ", but " #B " is ", B.sizes()',
                "CHECK_SHAPE(t, at::Tensor());",
            ],
        ),
        (
            on_gpu(
                "MATRIX(state, t);", ARG_CHECK + '\n#define MATRIX(STATE, T) ARG_CHECK(STATE, 0, T, "%s")'
            ),
            ["thc2aten::format(FORMAT, c10::str(T.sizes()).c_str())", 'MATRIX(T) ARG_CHECK(0, T, "%s")'],
        ),
        (on_gpu("RESIZE_AS(state, t, t);", RESIZE_AS), ["at::tensor(B.sizes())", "RESIZE_AS(t, t);"]),
        (
            extension("DATA(t);", "#define DATA(x) (x ? THFloatTensor_data(x) : NULL)"),
            ["(x.defined() ? x.data_ptr<float>() : NULL)"],
        ),
        (extension("STEP(1, 2);", "#define STEP(state, n) (state + n)"), ["STEP(state, n)", "STEP(1, 2);"]),
    ],
)
def test_a_check_is_kept(files, expected, tmp_path):
    after = ported(tmp_path, files)
    assert [text for text in expected if text not in after["op.cpp"]] == []
    assert "THC" not in after["op.cpp"]
    assert ("thc2aten_format.h" in after) == ("thc2aten::format" in after["op.cpp"])


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_a_format_without_values_passes_the_flags_of_debians_python(tmp_path):
    program = legacy.helper_text("thc2aten_format.h", "\n") + 'auto text = thc2aten::format("empty");\n'
    write(tmp_path, {"use.cpp": program})
    flags = ["-std=c++14", "-fsyntax-only", "-Wformat", "-Werror=format-security"]
    done = subprocess.run(["g++", *flags, "use.cpp"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_empty_list_of_nonzeros_is_no_matrix(tmp_path):
    body = """THLongTensor *found = THLongTensor_new(); THFloatTensor_nonzero(found, t);
    if (THLongTensor_nDimension(found) == 2 && THFloatTensor_nDimension(t) == 2) return 2;"""
    assert (
        "(found.numel() ? found.dim() : 0) == 2 && t.dim() == 2"
        in ported(tmp_path, extension(body))["op.cpp"]
    )


def test_a_tensor_that_a_macro_tests_may_be_none(tmp_path):
    after = ported(tmp_path, on_gpu("CHECK_SHAPE(state, t, t);", CHECK_SHAPE))
    assert "c10::optional<at::Tensor> t" in after["op_binding.cpp"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (on_gpu("int n = 1; SAME_GPU(state, n, t);", SAME_GPU), "SAME_GPU has no automatic port"),
        (on_gpu("if (!THCudaTensor_checkGPU(state, 1, t)) return 0;"), "checkGPU has no automatic port"),
        (extension("THDescBuff d = THFloatTensor_desc(t);"), "only as a tensor's sizeDesc"),
        (extension(DESCRIBED + " keep(&d);"), "only as a tensor's sizeDesc"),
        (on_gpu("DATA(t);", "#define DATA(T) THCTensor_(data)(state, T)"), "pastes TH names"),
        (extension("THNN_FloatAbs_updateOutput(0, t, t);"), "has no automatic port"),
        (extension("THNN_Abs(t);", "void THNN_Abs(THFloatTensor *t);"), "has no automatic port"),
    ],
)
def test_what_is_not_understood_blocks(files, reason, tmp_path):
    assert reason in blockers(tmp_path, files)


@pytest.mark.parametrize("name", ["THNN_MyFill", "THFloatTensor_myFill"])
def test_a_name_that_the_project_defines_is_its_own(name, tmp_path):
    after = ported(tmp_path, {path: text.replace("op(", f"{name}(") for path, text in extension().items()})
    assert f'm.def("{name}"' in after["op_binding.cpp"]


@pytest.mark.parametrize(("maker", "expected"), [("newSame", "v.set_("), ("newClone", "v = at::atleast_1d(")])
def test_only_ths_own_constructors_give_an_unshared_tensor(maker, expected, tmp_path):
    own = "static THFloatTensor *THFloatTensor_newSame(THFloatTensor *a) { return a; }"
    body = f"THFloatTensor *v = THFloatTensor_{maker}(t); THFloatTensor_squeeze(v, NULL);"
    assert expected in ported(tmp_path, extension(body, own))["op.cpp"]


def overloaded(second):
    kernel = f"#include <TH/TH.h>\nvoid check(THFloatTensor *a, THFloatTensor *b) {{}}\n{second}\n"
    files = extension()
    files["build.py"] = files["build.py"].replace("'op.c'", "'op.c', 'k.cpp'")
    return {**files, "k.cpp": kernel + "void run(THFloatTensor *t) { check(t, t); }\n"}


def test_overloads_are_told_apart_by_their_counts(tmp_path):
    assert "check(at::Tensor a)" in ported(tmp_path, overloaded("void check(THFloatTensor *a) {}"))["k.cpp"]


def test_overloads_by_tensor_type_block(tmp_path):
    files = overloaded("void check(THIntTensor *a, THIntTensor *b) {}")
    assert "overloaded by the type" in blockers(tmp_path, files)


def stale(**others):
    header = "int op(THFloatTensor *t);\nint inner(THFloatTensor *t);\n"
    return extension(above="int inner(THFloatTensor *t, int n) { return n; }", op_h=header, **others)


def test_a_prototype_that_could_never_be_called_is_not_bound(tmp_path):
    assert "inner" not in ported(tmp_path, stale())["op_binding.cpp"]


def test_it_blocks_if_python_calls_it(tmp_path):
    assert "other types" in blockers(tmp_path, stale(use_py="from _ext import op\nop.inner(1)\n"))


def test_the_constants_of_a_header_are_exported(tmp_path):
    header = """\
#define ROWS 0x10
#define LOWEST -1
#define ELEMENT dec
#define TWICE(n) 2
enum mode { NEAREST, LINEAR = 4 };
static const int DEPTH = 1 << 3;
static const float GAIN = 1.5;
static const int STEPS[] = {1, 2};
int op(THFloatTensor *t);
"""
    module = ported(tmp_path, extension(op_h=header))["op_binding.cpp"]
    exported = [line.split('"')[1] for line in module.splitlines() if "m.attr" in line]
    assert exported == ["ROWS", "LOWEST", "NEAREST", "LINEAR", "DEPTH", "GAIN"]
