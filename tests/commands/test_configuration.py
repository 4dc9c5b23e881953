"""Configuration files, suppression comments and a team's own rules."""

import pytest
from trees import CALLER, CURRENT, FUNCTION, LEGACY, migrate, plan, read, repository, write

from thc2aten import Thc2atenError

RULE = '[[rule]]\nid = "ours"\nseverity = "warning"\nsummary = "Old helper"\n'


@pytest.mark.parametrize(
    "files",
    [
        {"thc2aten.toml": 'exclude = ["old/"]'},
        {"pyproject.toml": '[tool.thc2aten]\nexclude = ["/old"]'},
        {"thc2aten.toml": '\ufeffexclude = ["old/*.cpp"]\r\n'},
        {"thc2aten.toml": 'exclude = ["old"]'.encode("utf-16")},
    ],
)
def test_an_exclusion_holds_for_a_file_that_a_hook_names(files, tmp_path):
    write(tmp_path, {**files, "old/a.cpp": LEGACY, "b.cpp": LEGACY, ".git/x": ""})
    result = migrate(tmp_path, "old/a.cpp", "b.cpp")
    assert [(tmp_path / name).read_text() for name in ("old/a.cpp", "b.cpp")] == [LEGACY, CURRENT]
    assert [skip.reason for skip in result.skipped] == ["is excluded"]


def test_the_command_line_can_select_what_the_file_ignores(tmp_path):
    write(tmp_path, {"thc2aten.toml": 'ignore = ["at-check"]', "a.cpp": LEGACY})
    assert not plan(tmp_path).findings
    assert plan(tmp_path, select=["at-check"]).findings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('exlude = ["x"]', "unknown key 'exlude'. Did you mean 'exclude'?"),
        ('ignore = ["at-chek"]', "unknown rule 'at-chek'. Did you mean 'at-check'?"),
        ('ignore = "at-check"', "'ignore' must be a list of strings"),
        ("ignore = [", "is not valid TOML"),
        (b"# \xe9\n", "is not UTF-8 text"),
    ],
)
def test_a_bad_configuration_is_named(text, message, tmp_path):
    with pytest.raises(Thc2atenError) as error:
        plan(write(tmp_path, {"thc2aten.toml": text}))
    assert str(error.value).startswith(str(tmp_path / "thc2aten.toml")) and message in str(error.value)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("int a;\nAT_CHECK(1);  // thc2aten: ignore[at-check]\nAT_CHECK(2);", [3]),
        ("int a;\n/* thc2aten: ignore[data-ptr, at-check] */\nAT_CHECK(1);\nAT_CHECK(2);", [4]),
        ("int a;\nAT_CHECK(1);  // thc2aten: ignore[data-ptr]", [2]),
        ("// A title.\n// thc2aten: ignore[at-check]\n\nint a;\nAT_CHECK(1);", []),
        ("AT_CHECK(1);\nTHCudaTensor* t;\n// thc2aten: ignore-file", []),
        ('int a;\nAT_CHECK(1, "// thc2aten: ignore");', [2]),
        ("int a;\n#include <THC/THC.h>  // thc2aten: ignore[legacy-include]\n", []),
    ],
)
def test_suppression_comments(text, lines, tmp_path):
    findings = plan(write(tmp_path, {"a.h": text}), ignore=["missing-include"]).findings
    assert [finding.line for finding in findings] == lines


def test_suppression_in_python(tmp_path):
    text = "from torch.utils.cpp_extension import load\n"
    text += "load(extra_cflags=['-std=c++14'])  # thc2aten: ignore[build-std]\n"
    assert not plan(write(tmp_path, {"jit.py": text})).findings


def test_own_rules(tmp_path):
    rule = (
        RULE
        + 'includes = ["util/new.h"]\nrename = { OLD = "NEW" }\n'
        + 'rewrite = { "swapped($a, $b)" = "$b.with($a)" }\n'
    )
    write(
        tmp_path,
        {
            "thc2aten.toml": 'rules = ["team"]',
            "team/ours.toml": rule,
            "a.cu": "int x = swapped(f(1, 2), a + OLD);\n",
        },
    )
    migrate(tmp_path)
    assert read(tmp_path)["a.cu"] == b"#include <util/new.h>\n\nint x = (a + NEW).with(f(1, 2));\n"


@pytest.mark.parametrize("replacement", ["new($a", "now($a +)"])
def test_a_fix_that_breaks_the_syntax_is_dropped_and_reported(replacement, tmp_path):
    write(
        tmp_path,
        {
            "team/ours.toml": RULE + f'rewrite = {{ "old($a)" = "{replacement}" }}',
            "a.cu": "void f() { old(1); }",
        },
    )
    result = plan(tmp_path, rules=["team"])
    assert result.patch == b"" and "would break the syntax" in result.findings[0].message


def test_a_rule_that_never_settles_changes_nothing(tmp_path):
    write(tmp_path, {"team/ours.toml": RULE + 'rewrite = { "f($a)" = "f(g($a))" }', "a.cu": "int x = f(1);"})
    result = plan(tmp_path, rules=["team"])
    assert result.patch == b"" and result.skipped[0].failed and "keeps changing" in result.skipped[0].reason


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RULE + 'fixer = "os.system"', "cannot run code"),
        (RULE + 'renmae = { a = "b" }', "Did you mean 'rename'?"),
        (RULE + 'rewrite = { "f($a)" = "g($b)" }', "uses $b, which its pattern lacks"),
        (RULE + 'rewrite = { "($a)" = "$a" }', "must start with a name"),
        (RULE, "needs `rename`, `rewrite` or `names`"),
        (RULE.replace("warning", "fatal") + 'names = ["x"]', "'severity' must be"),
        (RULE.replace("ours", "at-check") + 'names = ["x"]', "already taken"),
        ("", "one or more [[rule]] tables"),
    ],
)
def test_a_bad_rule_is_named(text, message, tmp_path):
    with pytest.raises(Thc2atenError) as error:
        plan(write(tmp_path, {"team/ours.toml": text}), rules=["team"])
    assert "ours.toml" in str(error.value) and message in str(error.value)


@pytest.mark.parametrize("line", ['exclude = ["keep.cu"]', 'ignore = ["at-check"]', 'select = ["data-ptr"]'])
@pytest.mark.parametrize("paths", [["ops/keep.cu"], ["ops/keep.cu", "top.cu"], ["ops"], ["."]])
def test_a_folders_own_configuration_holds_whatever_is_named(line, paths, tmp_path):
    repository(tmp_path, {"ops/thc2aten.toml": line, "ops/keep.cu": LEGACY, "top.cu": LEGACY})
    changed = [change.new_path.name for change in plan(tmp_path, *paths).changes]
    assert changed == ["top.cu"] * (paths[-1] in ("top.cu", "."))


@pytest.mark.parametrize("path", ["ops/a.cu", "ops", "."])
def test_the_nearest_configuration_chooses_rules_and_every_one_excludes(path, tmp_path):
    configurations = {"thc2aten.toml": 'ignore = ["at-check"]\nexclude = ["b.cu"]', "ops/thc2aten.toml": ""}
    repository(tmp_path, {**configurations, **dict.fromkeys(["ops/a.cu", "ops/b.cu", "top.cu"], LEGACY)})
    assert [change.new_path.name for change in plan(tmp_path, path).changes] == ["a.cu"]


@pytest.mark.parametrize(
    ("folder", "path", "changed"), [("ops", "model.py", 0), ("ops", ".", 0), (".", "ops", 2), (".", ".", 2)]
)
def test_a_fix_across_files_goes_by_the_configuration_where_it_is_reported(folder, changed, path, tmp_path):
    repository(
        tmp_path, {"ops/fn.py": FUNCTION, "model.py": CALLER.format("ops.fn"), "ops/thc2aten.toml": ""}
    )
    write(tmp_path / folder, {"thc2aten.toml": 'ignore = ["legacy-function"]'})
    assert len(plan(tmp_path, path).changes) == changed
