"""What thc-handle fixes, and where it holds back."""

import pytest
from native_cases import THC, fixes, migrated


@pytest.mark.parametrize(
    ("setting", "fix"),
    [
        ("cublasSetStream(HANDLE, side);", "unsafe"),
        ("auto handle = HANDLE; cublasSetStream(handle, side);", "unsafe"),
        ("cublasSetStream(HANDLE, THCState_getCurrentStream(state));", "safe"),
        ("cublasHandle_t handle; handle = HANDLE; cublasSetStream(handle, side);", "unsafe"),
        ("cublasSetStream_v2(HANDLE, side);", "unsafe"),
        ("cublasSetStream(HANDLE, side); cublasSetStream(HANDLE, THCState_getCurrentStream(state));", "safe"),
        ("cublasCreate(&own); cublasSetStream(own, side);", "safe"),
    ],
)
def test_a_handle_that_is_fetched_again_stays_on_its_stream(setting, fix, tmp_path):
    text = f"{THC}void f(cudaStream_t side) {{ {setting} cublasSscal(HANDLE, n, a, x, 1); }}"
    text = text.replace("HANDLE", "THCState_getCurrentBlasHandle(state)")
    assert ("unsafe" in fixes(tmp_path, "thc-handle", text)) == (fix == "unsafe")
    assert ("cublasSscal(at::cuda::" in migrated(tmp_path, text)) == (fix == "safe")


@pytest.mark.parametrize(
    ("text", "is_safe"),
    [
        ("void use() { cublasSetStream(HANDLE, side); }\nvoid f() { use(); scale(HANDLE); }", False),
        ("void use() { cublasSetStream(HANDLE, side); }\nvoid f() { scale(HANDLE); use(); }", True),
        ("auto get() { return HANDLE; }\nvoid f() { cublasSetStream(get(), side); scale(get()); }", False),
        ("auto get() { return HANDLE; }\nvoid f() { scale(get()); }", True),
        ("void f() { auto handle = HANDLE; cublasSetStream(handle, side); scale(handle); }", True),
    ],
)
def test_a_handle_stays_on_the_stream_that_another_function_gave_it(text, is_safe, tmp_path):
    text = THC + text.replace("HANDLE", "THCState_getCurrentBlasHandle(state)")
    assert (set(fixes(tmp_path, "thc-handle", text)) == {"safe"}) == is_safe
