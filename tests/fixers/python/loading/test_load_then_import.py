"""Which imports after `load()` are of the module that it built."""

import pytest
from trees import plan, write

LOAD = "import importlib, sys\nfrom torch.utils.cpp_extension import load\n"


def found(folder, files):
    findings = plan(write(folder, files), select=["load-then-import"]).findings
    return [(finding.severity, finding.fix) for finding in findings]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("load('fused', [])\nimport fused", [("error", "safe")]),
        ("load(name(), [])\nimportlib.import_module(name())", [("error", None)]),
        ("ours = load('fused', [])\nimport fused", [("warning", "unsafe")]),
        ("ours: object = load('fused', [])\nimport fused", [("warning", None)]),
        ("ours = load('fused', [])\nsys.modules['fused'] = ours\nimport fused", []),
        ("sys.modules['fused'] = load('fused', [])\nimport fused", []),
        ("load('fused', [], is_python_module=flag)\nimport fused", [("warning", "unsafe")]),
        ("load('select', [])\nimport select", []),
    ],
)
def test_an_import_by_name(code, expected, tmp_path):
    assert found(tmp_path, {"ops.py": f"{LOAD}{code}\n"}) == expected


@pytest.mark.parametrize("statement", ["_C = load(name='fused', sources=[])", "load('fused', [])"])
@pytest.mark.parametrize("loader", ["fused/__init__.py", "build.py"])
def test_a_package_of_the_same_name_is_not_replaced(statement, loader, tmp_path):
    files = {loader: f"{LOAD}{statement}\nfrom fused.padding import pad\n", "fused/padding.py": ""}
    assert found(tmp_path, files) == []


@pytest.mark.parametrize(
    ("option", "expected"),
    [("verbose=True", ("error", "safe")), ("is_python_module=False", ("warning", "unsafe"))],
)
def test_options_that_are_handed_on(option, expected, tmp_path):
    loader = "def get(name, **options):\n    load(name, [], **options)\n    importlib.import_module(name)\n"
    caller = f"import ops\nops.get('fused', {option})\n"
    assert found(tmp_path, {"ops.py": LOAD + loader, "use.py": caller}) == [expected]
