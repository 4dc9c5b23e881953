"""Every rule against its folder in tests/fixtures: before/, after/ and keep/.

A rule that only reports has no after/; the lines that it must find are marked `finding`.
"""

import pytest
from trees import FIXTURES, apply_patch, copy, migrate, plan, read

from thc2aten.engine.catalog import load_catalog

RULES = load_catalog().rules
FIXING = [rule for rule in RULES if RULES[rule].fixable]
NOT_FOR_THE_HOOK = (".md",)
REPORTING = [rule for rule in RULES if rule not in FIXING]


def everything(rule):
    return {"unsafe_fixes": True, "hints": RULES[rule].severity == "hint"}


@pytest.mark.parametrize("rule", FIXING)
def test_before_becomes_after_and_stays(rule, tmp_path):
    tree = copy(FIXTURES / rule / "before", tmp_path / "tree")
    result = migrate(tree, **everything(rule))
    assert read(tree, helpers=False) == read(FIXTURES / rule / "after")
    assert rule in {finding.rule for finding in result.findings if finding.fixed}
    assert plan(tree, **everything(rule)).patch == b""


@pytest.mark.parametrize("tool", ["git", "patch"])
@pytest.mark.parametrize("rule", FIXING)
def test_patch_gives_the_same_bytes(rule, tool, tmp_path):
    in_place, patched = (copy(FIXTURES / rule / "before", tmp_path / name) for name in ("a", "b"))
    apply_patch(tool, patched, plan(patched, **everything(rule)).patch)
    migrate(in_place, **everything(rule))
    assert read(patched) == read(in_place)


@pytest.mark.parametrize("rule", FIXING)
def test_a_run_on_one_file_edits_it_as_a_run_on_all(rule, tmp_path):
    before, after = FIXTURES / rule / "before", read(FIXTURES / rule / "after")
    for index, name in enumerate(name for name in read(before) if not name.endswith(NOT_FOR_THE_HOOK)):
        tree = copy(before, tmp_path / str(index))
        # With no repository, the project would be only the folder of the one file.
        (tree / ".git").mkdir()
        migrate(tree, name, **everything(rule))
        assert read(tree).get(name) == after.get(name), name


@pytest.mark.parametrize("rule", REPORTING)
def test_marked_lines_are_reported(rule, tmp_path):
    tree = copy(FIXTURES / rule / "before", tmp_path / "tree")
    marked = {
        (name, number)
        for name, content in read(tree).items()
        for number, line in enumerate(content.splitlines(), 1)
        if line.endswith((b"// finding", b"# finding"))
    }
    found = {(f.path.relative_to(tree).as_posix(), f.line) for f in plan(tree, select=[rule]).findings}
    assert found == marked != set()


@pytest.mark.parametrize("rule", RULES)
def test_look_alikes_are_left_alone(rule, tmp_path):
    tree = copy(FIXTURES / rule / "keep", tmp_path / "tree")
    result = plan(tree, **everything(rule))
    assert (result.findings, result.skipped, result.patch) == ([], [], b"")


@pytest.mark.parametrize("rule", RULES)
def test_the_explanation_quotes_the_fixture(rule):
    assert RULES[rule].before and RULES[rule].reason
    for side in ("before", "after") if RULES[rule].after else ("before",):
        text = b"".join(read(FIXTURES / rule / side).values()).decode()
        assert getattr(RULES[rule], side).strip() in text
