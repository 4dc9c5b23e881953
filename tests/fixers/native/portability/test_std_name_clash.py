"""A leading `::` names the global scope, whatever keyword stands ahead of it."""

import pytest
from trees import migrate, plan, read, write

BYTE = "#include <torch/extension.h>\nusing namespace std;\ntypedef unsigned char {};\n"


@pytest.mark.parametrize("keyword", ["const", "static", "typedef", "extern", "__constant__"])
def test_a_global_name_behind_a_keyword_is_renamed_with_its_declaration(keyword, tmp_path):
    text = BYTE + keyword + " ::{} ours;\n" + keyword + " std::byte theirs;\n"
    migrate(write(tmp_path, {"a.cu": text.format("byte", "byte")}))
    assert read(tmp_path) == {"a.cu": text.format("byte_", "byte_").encode()}


@pytest.mark.parametrize("use", ["namespace image { using ::byte; }\nimage::byte b;", "EXPORT ::byte f();"])
def test_a_global_name_that_cannot_be_followed_is_not_renamed(use, tmp_path):
    result = plan(write(tmp_path, {"a.cpp": BYTE.format("byte") + use + "\n"}))
    assert (result.patch, [finding.rule for finding in result.findings]) == (b"", ["std-name-clash"])


def test_overloads_of_lerp_with_different_results_are_renamed_together(tmp_path):
    text = (
        "__device__ float lerp(float a, float b, float t) { return a + t * (b - a); }\n"
        "__device__ float2 lerp(float2 a, float2 b, float t) { return {lerp(a.x, b.x, t), a.y}; }\n"
    )
    migrate(write(tmp_path, {"a.cu": text}))
    assert read(tmp_path) == {"a.cu": text.replace("lerp", "own_lerp").encode()}
