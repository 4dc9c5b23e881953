"""Links and nested repositories: each file is edited once, and none outside the project."""

import pytest
from trees import (
    CALLER,
    CURRENT,
    FFI,
    FUNCTION,
    LEGACY,
    apply_patch,
    copy,
    git,
    link,
    migrate,
    plan,
    read,
    repository,
    write,
)

from thc2aten.core.model import Edit, Site
from thc2aten.engine.draft import Draft
from thc2aten.engine.settings import Settings
from thc2aten.project.files.discovery import Finder
from thc2aten.project.project import Project


def moved(files, old, new):
    return {name.replace(old, new): text for name, text in files.items()}


def migrated_and_patched(tree):
    """Migrates in place, and checks that git makes the same of the patch."""
    patched = copy(tree, tree.with_name("patched"))
    apply_patch("git", patched, plan(patched).patch)
    result = migrate(tree)
    assert read(patched) == read(tree)
    return result


@pytest.mark.parametrize(
    ("files", "links"),
    [
        ({"../out/fn.py": FUNCTION, "model.py": CALLER.format("ops.fn")}, {"ops": "../out"}),
        ({"../out/fn.py": FUNCTION, "model.py": CALLER.format("fn")}, {"fn.py": "../out/fn.py"}),
        (moved(FFI, "src", "../out"), {"src": "../out"}),
        (moved(FFI, "src/m.h", "../out/m.h"), {"src/m.h": "../../out/m.h"}),
        ({**FFI, "../out/x": ""}, {"src/m.cpp": "../../out/new.cpp"}),
    ],
)
def test_a_fix_that_leads_out_of_the_project_is_reported_instead(files, links, tmp_path):
    (tmp_path / "tree").mkdir()
    tree = link(repository(tmp_path / "tree", files), links)
    before = read(tmp_path)
    result = migrate(tree)
    assert read(tmp_path) == before
    assert any(finding.severity == "error" and not finding.fixed for finding in result.findings)


@pytest.mark.parametrize("way", ["edits", "creates", "renames"])
@pytest.mark.parametrize("name", ["away/a.h", "../out/a.h", "linked.h"])
def test_no_fixer_can_get_past_the_guard(name, way, tmp_path):
    write(tmp_path, {"tree/own.h": "int own;\n", "out/a.h": "int a;\n"})
    tree = link(tmp_path / "tree", {"away": "../out", "linked.h": "../out/a.h"})
    own, other = tree / "own.h", tree / name
    fix = {"edits": [Edit(4, 5, "b", other)], "creates": [(other, "")], "renames": [(own, other)]}[way]
    draft = Draft(Project(Finder(tree)), Settings(frozenset({"renamed"})))
    (left,) = draft.settle(lambda: [Site(0, path=own, rule="renamed", **{way: fix})])
    assert not draft.changes() and "a.h, which is outside the project" in left.message


def test_a_linked_module_is_converted_once_and_stays_a_link(tmp_path):
    callers = dict.fromkeys(["one/model.py", "two/model.py"], CALLER.format("fn"))
    tree = repository(tmp_path / "tree", {"one/fn.py": FUNCTION, **callers})
    result = migrated_and_patched(link(tree, {"two/fn.py": "../one/fn.py"}))
    assert (tree / "two/fn.py").is_symlink()
    assert [change.new_path for change in result.changes] == [tree / name for name in ("one/fn.py", *callers)]
    assert all("Scale.apply(x, 2)" in (tree / name).read_text() for name in callers)


def test_callers_through_a_linked_folder_and_its_target_agree(tmp_path):
    stored = "from lib.fn import Scale\n\nops = [Scale(3)]\n\ndef triple(x):\n    return ops[0](x)\n"
    files = {"lib/fn.py": FUNCTION, "exp/model.py": CALLER.format("ops.fn"), "main.py": stored}
    tree = link(repository(tmp_path / "tree", files), {"exp/ops": "../lib"})
    assert [change.new_path for change in migrated_and_patched(tree).changes] == [tree / "lib/fn.py"]
    assert "def __call__" in (tree / "lib/fn.py").read_text()


def test_an_extension_in_a_linked_folder_is_ported_at_its_target(tmp_path):
    tree = link(repository(tmp_path / "tree", moved(FFI, "src", "real")), {"src": "real"})
    assert all(finding.fixed for finding in migrated_and_patched(tree).findings)
    assert sorted(read(tree / "real")) == ["m.cpp", "m.h", "m_binding.cpp"]
    assert "'src/m.cpp'" in (tree / "build.py").read_text() and plan(tree).patch == b""


def test_a_file_that_a_link_points_to_is_not_renamed(tmp_path):
    result = plan(link(repository(tmp_path, FFI), {"other/alias.c": "../src/m.c"}))
    assert result.patch == b"" and any("alias.c is a link" in finding.message for finding in result.findings)


def test_a_link_does_not_lead_into_what_is_passed_over(tmp_path):
    repository(tmp_path, {"build/gen/a.cu": LEGACY, ".git/b.cu": LEGACY})
    result = plan(link(tmp_path, {"src/gen": "../build/gen", "src/b.cu": "../.git/b.cu"}), "src")
    assert result.patch == b"" and len(result.skipped) == 2


def test_another_checkout_is_passed_over_unless_it_is_named(tmp_path):
    git(repository(tmp_path, {"a.cu": LEGACY}), "add", ".")
    git(tmp_path, "commit", "-m", "first")
    git(tmp_path, "worktree", "add", ".worktrees/old")
    assert [skip.reason for skip in migrate(tmp_path).skipped] == ["is another checkout of a repository"]
    assert [(tmp_path / name).read_text() for name in ("a.cu", ".worktrees/old/a.cu")] == [CURRENT, LEGACY]
    assert plan(tmp_path, ".worktrees/old").patch


def test_a_submodule_is_migrated_but_for_what_it_ignores(tmp_path):
    write(tmp_path, {"sub/a.cu": LEGACY, "sub/gen.cu": LEGACY, "sub/.gitignore": "gen.cu\n"})
    git(tmp_path, "init")
    (tmp_path / ".git/modules/worktrees").mkdir(parents=True)
    git(tmp_path / "sub", "init", "--separate-git-dir", tmp_path / ".git/modules/worktrees/sub")
    assert [change.new_path.name for change in plan(tmp_path).changes] == ["a.cu"]


def test_a_submodule_named_beside_its_parent_is_edited_once(tmp_path):
    repository(tmp_path / "ops", {"fn.py": FUNCTION})
    repository(tmp_path, {"model.py": CALLER.format("ops.fn")})
    result = plan(tmp_path, "model.py", "ops/fn.py")
    assert [change.new_path.name for change in result.changes] == ["model.py", "fn.py"]


def test_callers_are_seen_in_a_build_folder_that_is_named(tmp_path):
    repository(tmp_path, {"build/fn.py": FUNCTION, "build/model.py": CALLER.format("fn")})
    migrate(tmp_path, "build")
    assert "Scale.apply(x, 2)" in (tmp_path / "build/model.py").read_text()


def test_a_header_of_a_blocked_port_gets_the_same_edit_from_a_subset(tmp_path):
    files = {
        **FFI,
        "build.py": FFI["build.py"].replace("'src/m.c'", "'src/m.c', 'src/gone.c'"),
        "src/m.c": '#include "k.h"\n' + FFI["src/m.c"],
        "src/k.h": "void launch(cudaStream_t stream);\n",
        "src/new.cpp": '#include <THC/THC.h>\n#include "k.h"\nvoid f() { launch(0); }\n',
    }
    patch = plan(repository(tmp_path, files)).patch
    assert b"+#include <cuda_runtime_api.h>" in patch and patch == plan(tmp_path, "src/new.cpp").patch


def test_a_caller_outside_a_submodule_is_mended_by_the_run_that_sees_it(tmp_path):
    repository(tmp_path / "ops", {"fn.py": FUNCTION + "\ndef triple(x):\n    return Scale(3)(x)\n"})
    repository(tmp_path, {"model.py": CALLER.format("ops.fn")})
    migrate(tmp_path, "ops")
    migrate(tmp_path)
    assert "Scale.apply(x, 2)" in (tmp_path / "model.py").read_text()
