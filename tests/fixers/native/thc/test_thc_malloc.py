"""What thc-malloc fixes, and where it holds back."""

import pytest
from native_cases import THC, fixes, migrated


@pytest.mark.parametrize(
    ("check", "fix"),
    [
        ("#define CHECK(e) if ((e) != cudaSuccess) failed = true", "unsafe"),
        ("void CHECK(int e) { failed = e; }", "unsafe"),
        ("void stop(int e) { if (e) exit(1); }\n#define CHECK(e) stop(e)", "safe"),
        ("#define CHECK(e) THCudaCheck(e)", "safe"),
    ],
)
def test_an_allocation_throws_only_where_its_check_stopped(check, fix, tmp_path):
    text = f"{THC}{check}\nvoid f(void* p) {{ CHECK(THCudaMalloc(state, &p, 4)); }}"
    assert fixes(tmp_path, "thc-malloc", text) == [fix]


def test_a_projects_own_check_keeps_its_other_work(tmp_path):
    check = "#define TIMED(e) do { start(); THCudaCheck(e); stop(); } while (0)"
    assert "{ TIMED((c10::" in migrated(tmp_path, f"{check}\nvoid f() {{ TIMED(THCudaFree(state, p)); }}")
