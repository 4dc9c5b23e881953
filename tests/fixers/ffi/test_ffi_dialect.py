"""C that C++ refuses, or computes otherwise, is respelled or blocks the port."""

import pytest
from test_ffi_port import extension
from trees import migrate, plan, read, write

ENUM = "typedef enum { SUM, MEAN } how_t;"
JOB = "struct job { void *any; float *out; const float *in; };"
PAIR = "struct pair { int a, b; };"


@pytest.mark.parametrize(
    ("body", "above", "reason"),
    [
        ("how_t h = SUM; h++;", ENUM, "changes an enum"),
        ("struct pair p = {.b = 1, .a = 2};", PAIR, "out of order"),
        ("", "static int n; static int n = 3;", "second definition"),
        ("", "static const int table[3];", "no value"),
        ("float *rows[1] = {malloc(8)};", "", "void *"),
        ("void *b = 0; float *rows[1] = {b};", "", "void *"),
        ("void *b = 0; view v = {b, 2};", "typedef struct { float *d; int n; } view;", "void *"),
        ("void *b = 0; struct view v = {b};", "struct view { float *d; };", "void *"),
        ("int sizes[1] = {1.5};", "", "does not fit"),
        ('char tag[3] = "abc";', "", "final zero"),
        ("g(&(struct pair){1, 2});", PAIR, "compound literal"),
        ("", "static int g(); static int g(int a) { return a; }", "leaves out"),
        ("struct in i;", "struct out { struct in { int a; } x; };", "outside the struct"),
    ],
)
def test_what_cpp_refuses_blocks_the_port(body, above, reason, tmp_path):
    result = plan(write(tmp_path, extension(body, above)))
    assert not result.patch
    assert any(reason in finding.message for finding in result.findings)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("int k = 1; how_t h = k;", "how_t h = (how_t)k;"),
        ("how_t h = SUM, g = h;", "how_t h = SUM, g = h;"),
        ("struct pair p = {.a = 1, .b = 2};", "{.a = 1, .b = 2}"),
        ("float *p = 1 ? malloc(8) : NULL;", "1 ? (float *)malloc(8) : NULL"),
        ("const char *s = 0; char *d = strchr(s, 46);", "(char *)strchr(s, 46)"),
        ("void *b = 0; void *all[1] = {b}; struct job j = {b};", "{b}; struct job j = {b};"),
        ("struct job j; const float *c = 0; j.out = c;", "j.out = (decltype(+j.out))c;"),
        ("struct job j; float *c = 0; j.out = c; j.in = c; j.any = c;", "j.out = c; j.in = c; j.any = c;"),
        ("float x = 1; x = asinh(x);", "asinh((double)x)"),
        ("float x = 1; x = (x > 0 ? fabs(x) : x) * x;", "fabs((double)x)"),
    ],
)
def test_what_has_a_spelling_is_ported(body, expected, tmp_path):
    migrate(write(tmp_path, extension(body, ENUM + PAIR + JOB)))
    assert expected in read(tmp_path)["op.cpp"].decode()


MAX = "#define max(a, b) ((a) > (b) ? (a) : (b))\n"
SMALL = "const float SMALL = 0.5f;\n"


@pytest.mark.parametrize(
    ("above", "other", "expected"),
    [
        ("extern const float SMALL;", SMALL, "extern " + SMALL),
        ("", SMALL, SMALL),
        ("", MAX + "#include <math.h>\n", "#include <math.h>\n" + MAX),
        ("", "#define N 4\n#include <math.h>\n", "#define N 4\n#include <math.h>\n"),
        ("", "#define N 4\n#include <TH/TH.h>\n", "#include <ATen/ATen.h>\n#define N 4\n"),
    ],
)
def test_a_second_file_keeps_its_constants_and_macros(above, other, expected, tmp_path):
    parameter = "THFloatTensor *t" if "TH.h" in other else "int n"
    files = extension("", above, util_c=f"{other}int one({parameter}) {{ return 1; }}\n")
    files["build.py"] = (
        files["build.py"].replace("op.c'", "op.c', 'util.c'").replace('op.c"', 'op.c", "util.c"')
    )
    migrate(write(tmp_path, files))
    assert read(tmp_path)["util.cpp"].decode().startswith(expected)
