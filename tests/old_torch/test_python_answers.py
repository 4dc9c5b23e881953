"""Each folder of fixtures/ with a `cases.py` is a small project written for torch 1.0.1.

It is migrated, under its own `thc2aten.toml` if it has one, and must then give the answers that
tools/record_old_torch.py recorded from the original. ask.py says how to write a case.
"""

import json

import pytest
from recorded import HERE, ask, differences
from trees import copy, migrate, plan

PROJECTS = sorted(path.parent for path in HERE.glob("fixtures/*/cases.py"))


@pytest.mark.parametrize("project", PROJECTS, ids=lambda project: project.name)
def test_migrated_python_answers_as_old_torch_did(project, torch_python, tmp_path):
    tree = copy(project, tmp_path / "tree")
    # Python stands in for the kernels here, so a fix in their C++ would have no effect.
    options = {"from_torch": "1.0", "ignore": ["environment-pins", "strided-tensor"]}
    findings = migrate(tree, **options).findings
    assert findings and [finding for finding in findings if not finding.fixed] == []
    assert plan(tree, **options).patch == b""
    new, errors = ask(torch_python, tree)
    wrong = differences(json.loads((project / "answers.json").read_text()), new)
    assert not wrong, "\n".join([*wrong, errors])
