"""What thrust-functor-base fixes, and where it holds back."""

import pytest
from native_cases import fixes


@pytest.mark.parametrize(
    ("returned", "use", "fix"),
    [
        ("int", "make_transform_iterator(p, Positive())", "safe"),
        ("bool", "make_transform_iterator(p, Positive())", "unsafe"),
        ("bool", "count_if(p, p + 3, Positive())", "safe"),
    ],
)
def test_a_functors_base_stays_if_it_converts_results(returned, use, fix, tmp_path):
    text = (
        f"struct Positive : thrust::unary_function<float, int> {{ {returned} operator()(float x) const; }};\n"
        f"auto run(float* p) {{ return thrust::{use}; }}"
    )
    assert fixes(tmp_path, "thrust-functor-base", text) == [fix]


@pytest.mark.parametrize(
    ("use", "fix"),
    [
        ("total(p, Whole());", "unsafe"),
        ("Whole op; total(p, op);", "unsafe"),
        ("auto op = Whole(); total(p, op);", "unsafe"),
        ("using Op = Whole; total(p, Op());", "unsafe"),
        ("mine::transform(p, p + 3, p, Whole());", "unsafe"),
        ("Whole op; thrust::transform(p, p + 3, p, op);", "safe"),
        ("auto const op = Whole(); thrust::transform(p, p + 3, p, op);", "safe"),
    ],
)
def test_a_converting_base_goes_only_if_thrust_merely_calls_the_functor(use, fix, tmp_path):
    functor = "struct Whole : thrust::unary_function<float, int> { float operator()(float x) const; };"
    assert fixes(tmp_path, "thrust-functor-base", f"{functor}\nvoid run(float* p) {{ {use} }}") == [fix]


@pytest.mark.parametrize(("result", "fix"), [("const int&", "unsafe"), ("int", "safe")])
def test_a_functors_base_made_a_value_of_a_reference(result, fix, tmp_path):
    functor = f"struct F : thrust::unary_function<int, int> {{ {result} operator()(const int& i); }};"
    text = f"{functor}\nauto it = thrust::make_transform_iterator(first, F());"
    assert fixes(tmp_path, "thrust-functor-base", text) == [fix]


@pytest.mark.parametrize(("predicate", "fix"), [("thrust::not1(Odd())", "unsafe"), ("Odd()", "safe")])
def test_an_adapter_reads_what_a_functors_base_declared(predicate, fix, tmp_path):
    functor = "struct Odd : thrust::unary_function<int, bool> { bool operator()(int i) const; };"
    text = f"{functor}\nauto end = thrust::remove_if(first, last, {predicate});"
    assert fixes(tmp_path, "thrust-functor-base", text) == [fix]
