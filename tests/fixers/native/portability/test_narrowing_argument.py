"""The constant and the template may each stand in another file."""

import pytest
from trees import migrate, plan, read, write

TEMPLATE = "template <unsigned mask> __global__ void k();\n"


@pytest.mark.parametrize("constant", ["#define ALL (-1)", "constexpr int ALL = ~0;"])
def test_a_named_constant_for_a_wide_parameter(constant, tmp_path):
    text = '#include "k.h"\nvoid f() {{ k<{}><<<1, 1>>>(); }}\n'
    migrate(write(tmp_path, {"k.h": f"{constant}\n{TEMPLATE}", "a.cu": text.format("ALL")}))
    assert read(tmp_path)["a.cu"].decode() == text.format("static_cast<unsigned>(ALL)")


@pytest.mark.parametrize(
    ("given", "fits"), [("0b10000000", False), ("SIGN", False), ("0b1111111", True), ("LOW", True)]
)
def test_bits_and_enumerators(given, fits, tmp_path):
    head = "enum { LOW = 1, SIGN = 0x80 };\ntemplate <char bits> void k();\n"
    patch = plan(write(tmp_path, {"a.cu": f"{head}void f() {{ k<{given}>(); }}\n"})).patch
    assert (f"k<static_cast<char>({given})>" in patch.decode()) != fits


@pytest.mark.parametrize(
    "text",
    [
        "void f() { theirs<-1>(); }",
        TEMPLATE + "void f() { other::k<-1>(); }",
        TEMPLATE + "#ifdef WIDE\n#define ALL 1\n#else\n#define ALL -1\n#endif\nvoid f() { k<ALL>(); }",
    ],
)
def test_what_is_not_known_is_left(text, tmp_path):
    assert plan(write(tmp_path, {"a.cu": text + "\n"})).findings == []
