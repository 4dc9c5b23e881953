"""Every fixer is found by its name, and has a stated place in the order."""

import re

import pytest
from trees import FIXTURES, ROOT, copy, plan

from thc2aten.engine import order, registry
from thc2aten.engine.catalog import load_catalog

FIXING = [rule.id for rule in load_catalog().rules.values() if rule.fixable]


def test_each_fixer_lies_alone_in_a_module_of_its_name_and_runs():
    declared = []
    for path in (ROOT / "src/thc2aten/fixers").rglob("*.py"):
        if names := re.findall(r"^@on_.*?^def (\w+)", path.read_text(), re.MULTILINE | re.DOTALL):
            assert names == [path.stem]
            declared.append(path.stem.replace("_", "-"))
    assert sorted(declared) == sorted(fixer.rules[0] for fixer in registry.every_fixer())


@pytest.mark.parametrize("rule", FIXING)
def test_an_order_that_is_not_stated_changes_nothing(rule, tmp_path, monkeypatch):
    tree = copy(FIXTURES / rule / "before", tmp_path / "tree")
    usual = plan(tree, unsafe_fixes=True).patch
    in_order = registry.for_file

    def reordered(language):
        first = [fixer for fixer in in_order(language) if fixer.rules[0] in order.FILE_STAGE_FIRST]
        return [*first, *reversed(in_order(language)[len(first) :])]

    monkeypatch.setattr(registry, "for_file", reordered)
    assert plan(tree, unsafe_fixes=True).patch == usual
