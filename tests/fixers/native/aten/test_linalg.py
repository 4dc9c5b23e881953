"""Operators that are gone stay under the id that first reported them, whether or not they have a fix."""

import pytest
from trees import plan, write

FIXED = {
    "vanished-name": ["at::eig(a)", "a.eig(true)", "at::matrix_rank(a)", "a.qr(true)"],
    "removed-operator": [
        *("at::symeig(a)", "a.symeig()", "at::potrf(a)", "a.potrf()"),
        *(f"at::{name}(a, a)" for name in ("gesv", "solve", "potrs", "trtrs", "gels", "lstsq")),
    ],
}
REPORTED = {
    "vanished-name": [
        *("at::rfft(a, 2)", "a.has_names()", "a.max_values(0)", "at::symeig_out(a, a, a)", "use(&at::eig)"),
        "at::matrix_rank(a, 0.5, true)",
    ],
    "removed-operator": ["at::btrisolve(a, a, a)", "a.pstrf()"],
}
CASES = [
    (rule, call, table is FIXED) for table in (FIXED, REPORTED) for rule in table for call in table[rule]
]


def planned(folder, statement, **options):
    text = f"#include <ATen/ATen.h>\nvoid f(at::Tensor a) {{\n  {statement}\n}}\n"
    return plan(write(folder, {"a.cpp": text}), **options)


@pytest.mark.parametrize(("rule", "call", "is_fixed"), CASES)
def test_the_released_id_finds_and_silences_it(rule, call, is_fixed, tmp_path):
    found = planned(tmp_path, f"{call};", select=[rule]).findings
    assert [(each.rule, each.severity, each.fixed) for each in found] == [(rule, "error", is_fixed)]
    for result in (
        planned(tmp_path, f"{call};  // thc2aten: ignore[{rule}]"),
        planned(tmp_path, f"{call};", ignore=[rule]),
    ):
        assert (result.findings, result.patch) == ([], b"")


def test_a_comment_stands_on_the_line_of_the_name(tmp_path):
    result = planned(tmp_path, "a.t()\n    .symeig();  // thc2aten: ignore[removed-operator]")
    assert (result.findings, result.patch) == ([], b"")


def test_a_name_that_lives_on_with_other_arguments(tmp_path):
    found = planned(tmp_path, "at::native_layer_norm(a, a, a, 4, 4, 1e-5);").findings
    assert [(each.rule, each.fix) for each in found] == [("removed-operator", None)]
