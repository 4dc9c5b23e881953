"""What cuda-property fixes, and where it holds back."""

import pytest
from native_cases import fixes
from trees import plan, write

ON_DEVICE = "bool f(cudaPointerAttributes a) { return a.memoryType == cudaMemoryTypeDevice; }\n"


@pytest.mark.parametrize(
    ("query", "fix"),
    [
        ("cudaGetDeviceProperties(&p, n);", "safe"),
        ("for (int i = 0; i < n; i++) cudaGetDeviceProperties(&p, i);", "unsafe"),
        ("int i; for (i = 0; i < n; i++) cudaGetDeviceProperties(&p, i);", "unsafe"),
        ("if (int i = pick()) cudaGetDeviceProperties(&p, i);", "unsafe"),
        ("\n#ifdef MANY\nint i = 1; cudaGetDeviceProperties(&p, i);\n#endif\n", "unsafe"),
        ("cudaGetDeviceProperties(&p, pool.device); pool.next();", "unsafe"),
    ],
)
def test_a_device_is_named_again_only_if_it_is_the_same(query, fix, tmp_path):
    text = f"int rate(int n) {{ cudaDeviceProp p; {query} return p.clockRate; }}"
    assert fixes(tmp_path, "cuda-property", text) == [fix]


@pytest.mark.parametrize(
    ("query", "fix"),
    [
        ("p; if (d >= 0) cudaGetDeviceProperties(&p, d);", "unsafe"),
        ("p = {}; if (cudaGetDeviceProperties(&p, d)) warn();", "unsafe"),
        ("p = {}; CHECK(cudaGetDeviceProperties(&p, d));", "safe"),
        ("p; if (cudaGetDeviceProperties(&p, d)) return 0;", "safe"),
    ],
)
def test_properties_that_may_stay_unfilled_are_not_asked_for_again(query, fix, tmp_path):
    text = f"int rate(int d) {{ cudaDeviceProp {query} return p.clockRate; }}"
    assert fixes(tmp_path, "cuda-property", text) == [fix]


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ("if (status) return kPageable; return IS ? kDevice : kPinned;", "unsafe"),
        ("if (status) return upload(); if (IS) return 1; return mapped(a);", "unsafe"),
        ("if (status) return -1; return IS;", "unsafe"),
        ("if (status) return false; return IS;", "safe"),
        ("return (status == cudaSuccess) && (IS);", "safe"),
    ],
)
def test_pageable_memory_is_not_taken_for_pinned(body, fix, tmp_path):
    body = body.replace("IS", "a.memoryType == cudaMemoryTypeDevice")
    text = f"int f(cudaPointerAttributes a, cudaError_t status) {{ {body} }}"
    assert fixes(tmp_path, "cuda-property", text) == [fix]


@pytest.mark.parametrize(
    ("before", "after", "fix"),
    [
        ("", "std::cin >> d;", "unsafe"),
        ("", "choose(d);", "unsafe"),
        ("int& best = d;", "best = 1;", "unsafe"),
        ("int best = d;", "best = 1; show(d); std::cout << d;", "safe"),
    ],
)
def test_a_device_number_may_change_without_an_assignment(before, after, fix, tmp_path):
    text = "void choose(int&);\nvoid show(const int& d);\n"
    text += f"int rate(int d) {{ {before} cudaDeviceProp p; cudaGetDeviceProperties(&p, d);"
    assert fixes(tmp_path, "cuda-property", f"{text} {after} return p.clockRate; }}") == [fix]


@pytest.mark.parametrize(("other", "fix"), [("", "safe"), ("__managed__ int shared;\n", "unsafe")])
def test_the_memory_type_differs_only_for_managed_memory(other, fix, tmp_path):
    findings = plan(write(tmp_path, {"a.cu": ON_DEVICE, "b.cu": other})).findings
    assert [(finding.rule, finding.fix) for finding in findings] == [("cuda-property", fix)]
