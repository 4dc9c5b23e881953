"""What cudnn-check-status fixes, and where it holds back."""

from native_cases import migrated


def test_a_designator_is_no_use_of_a_renamed_status(tmp_path):
    text = "void f() { auto status = g(); AT_CUDNN_CHECK(status); Result r{.status = status}; }"
    assert "{.status = cudnn_status}" in migrated(tmp_path, text)
