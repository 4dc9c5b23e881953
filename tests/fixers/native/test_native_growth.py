"""Sizes at which recursion would overflow, or work that grows with the square would hang."""

from trees import migrate, read, write

HEAD = "#include <ATen/ATen.h>\n"


def migrated(folder, text):
    assert not migrate(write(folder, {"a.cu": HEAD + text})).skipped
    return read(folder)["a.cu"].decode()


def test_a_generated_header(tmp_path):
    declarations = "".join(f"Tensor op{n}(IntList size, IntList stride);\n" for n in range(3000))
    assert "IntList" not in migrated(tmp_path, f"namespace at {{\n{declarations}}}\n")


def test_a_pointer_is_followed_through_any_number_of_functions(tmp_path):
    chain = "".join(f"void f{n + 1}(long* p) {{ f{n}(p); }}\n" for n in range(1000))
    text = f"void f0(long* p) {{ p[0] = 1; }}\n{chain}void g(at::Tensor x) {{ f1000(x.data_ptr<long>()); }}\n"
    assert "long" not in migrated(tmp_path, text)


def test_a_check_behind_too_many_macros_becomes_one_statement(tmp_path):
    chain = "".join(f"#define M{n + 1}(x) M{n}(x)\n" for n in range(40))
    text = f"#define M0(x) AT_CHECK(x)\n{chain}void f(int n) {{ if (n) M40(n); else return; }}\n"
    assert "do { TORCH_CHECK(x); } while (0)" in migrated(tmp_path, text)


def test_an_else_may_come_from_a_headers_macro(tmp_path):
    write(tmp_path, {"b.h": "#define OTHERWISE else\n"})
    text = '#include "b.h"\n#define M(x) AT_CHECK(x)\nvoid f(int n) { if (n) M(n); OTHERWISE return; }\n'
    assert "do { TORCH_CHECK(x); } while (0)" in migrated(tmp_path, text)


def test_a_long_table_of_negative_numbers(tmp_path):
    text = "const int table[] = {" + "-1, " * 50_000 + "};\n"
    assert migrated(tmp_path, text) == HEAD + text
