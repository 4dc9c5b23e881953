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
    "text",
    [
        "void f() { theirs<-1>(); }",
        TEMPLATE + "void f() { other::k<-1>(); }",
        TEMPLATE + "#ifdef WIDE\n#define ALL 1\n#else\n#define ALL -1\n#endif\nvoid f() { k<ALL>(); }",
    ],
)
def test_what_is_not_known_is_left(text, tmp_path):
    assert plan(write(tmp_path, {"a.cu": text + "\n"})).findings == []
