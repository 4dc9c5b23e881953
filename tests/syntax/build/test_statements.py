"""Each reader turns a text into statements that know their place, their blocks and their words."""

from pathlib import Path

import pytest

from thc2aten.syntax.build import reading, uses
from thc2aten.syntax.build.limits import MAX_NESTING, NotUnderstood, PastLimit


def read(language, text):
    return reading.read(Path("/project/file"), text, language)


def outline(language, text):
    statements = read(language, text).statements
    return [(s.kind, s.variable, [word.written for word in s.words]) for s in statements]


def test_make_has_assignments_includes_rules_and_recipes():
    assert outline("make", "A := a \\\n  $(B) # c\n-include x.mk\nout: in\n\t@cc $(A) -o $@\n") == [
        ("assignment", "A", ["a", "$(B)"]),
        ("include", "", ["x.mk"]),
        ("rule", "", ["out"]),
        ("command", "", ["cc", "$(A)", "-o", "$@"]),
    ]


@pytest.mark.parametrize(
    ("line", "appends", "is_lazy"),
    [("A = a", False, True), ("A := a", False, False), ("A += a", True, True), ("t: A = a", True, True)],
)
def test_make_operators(line, appends, is_lazy):
    [statement] = read("make", line).statements
    assert (statement.appends, statement.is_lazy) == (appends, is_lazy)


def test_shell_has_assignments_loops_and_commands():
    assert outline("shell", 'A="a b"\nfor x in 1 2; do B=1 cc $A "$x"; done\n') == [
        ("assignment", "A", ["a", "b"]),
        ("loop", "x", ["1", "2"]),
        ("assignment", "B", ["1"]),
        ("command", "", ["cc", "$A", "$x"]),
    ]


@pytest.mark.parametrize(
    ("line", "text", "is_exported", "is_shared"),
    [
        ("A=1", "A=1", False, False),
        ("export A=1", "export A=1", True, False),
        ("local A=1", "local A=1", False, False),
        ("export A=1 B=2", "A=1", True, True),
        ("A=1 make", "A=1", True, True),
        ("make > log", "make > log", False, False),
    ],
)
def test_what_belongs_to_a_shell_statement(line, text, is_exported, is_shared):
    first = read("shell", line).statements[0]
    assert (first.text, first.is_exported, first.shares_its_command) == (text, is_exported, is_shared)


def test_cmake_has_assignments_loops_and_commands():
    text = 'set(A "a;b" CACHE STRING "")\nforeach(x IN LISTS A)\nadd_library(k ${x})\nendforeach()\n'
    assert outline("cmake", text) == [
        ("assignment", "A", ["a", "b"]),
        ("loop", "x", ["A"]),
        ("command", "", ["add_library", "k", "${x}"]),
    ]


@pytest.mark.parametrize(
    ("language", "text", "tests"),
    [
        ("make", "ifdef P\nelse ifdef Q\nA = 1\nendif\n", [("ifdef P", False), ("ifdef Q", True)]),
        ("shell", "if p; then :; elif q; then A=1; fi", [("p;", False), ("q;", True)]),
        ("shell", "[ p ] || A=1", [("[ p ]", False)]),
        ("cmake", "if(P)\nelseif(Q)\nset(A 1)\nendif()\n", [("P", False), ("Q", True)]),
    ],
)
def test_a_branch_knows_the_tests_that_lead_to_it(language, text, tests):
    [assignment] = read(language, text).setters["A"]
    assert [test for block in assignment.blocks for test in block.tests] == tests


@pytest.mark.parametrize(
    ("language", "text", "offset"),
    [("make", "A = 1\nB = $(C\n", 11), ("cmake", "set(A 1)\nendif()\n", 9), ("cmake", "if(A)\n", 0)],
)
def test_a_fault_has_its_place(language, text, offset):
    problem = read(language, text)
    assert isinstance(problem, NotUnderstood) and problem.offset == offset


DEEP = 2 * MAX_NESTING


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("make", "ifdef A\n" * DEEP + "endif\n" * DEEP),
        ("make", "A = " + "$(strip " * DEEP + ")" * DEEP),
        ("shell", "if a; then\n" * DEEP + "b\n" + "fi\n" * DEEP),
        ("cmake", "if(A)\n" * DEEP + "endif()\n" * DEEP),
        ("cmake", "if(A)\n" + "elseif(B)\n" * DEEP + "endif()\n"),
    ],
    ids=["make", "make's brackets", "shell", "cmake", "branches"],
)
def test_deep_nesting_is_past_the_limit(language, text):
    assert isinstance(read(language, text), PastLimit)


def test_nested_loops_of_make_are_read_once():
    assert read("make", "A = " + "$(foreach x,a," * 40 + "b" + ")" * 40).statements


@pytest.mark.parametrize(
    ("language", "text", "code"),
    [
        ("shell", "#!/bin/sh\na 'b # c' $# # d\n", "#!/bin/sh\na 'b # c' $#    \n"),
        ("make", "# it's\nA = 1 # b\r\n", "      \nA = 1    \r\n"),
        ("cmake", 'a("#")#[[\nb]] c()', 'a("#")   \n    c()'),
    ],
)
def test_code_has_no_comments(language, text, code):
    assert read(language, text).code == code


@pytest.mark.parametrize(
    ("language", "text", "count"),
    [
        ("make", "A = 1\nA += $(A)\nB = $(AB) $(A-B:x=y)x\n# $(A)\n", 1),
        ("make", "ifdef A\nB = $(call A) ${A}\nendif\nexport C A\n", 4),
        ("shell", "echo $A ${#A} $((1 + A)) A\n", 3),
        ("cmake", "if(B AND A)\nendif()\nforeach(x IN LISTS B A)\nendforeach()\n", 2),
    ],
)
def test_where_a_variable_is_read(language, text, count):
    assert len(uses.of([read(language, text)], "A")) == count
