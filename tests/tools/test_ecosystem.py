"""The maintainers' ecosystem check, on small projects and with stand-ins for a faulty thc2aten."""

import socket
import sys
from pathlib import Path

import pytest
from trees import CURRENT, LEGACY, ROOT, copy, git, read, repository, write

from tools.ecosystem import report, versions
from tools.ecosystem.__main__ import main
from tools.ecosystem.check import Check
from tools.ecosystem.importing import Importer
from tools.ecosystem.versions import Version

# Takes the place of thc2aten. `edit(text, is_alone)` is what it does to a.py.
FAKE = """
import json, pathlib, sys, time
path = pathlib.Path("a.py")
text, is_alone = path.read_text(), sys.argv[-1] != "."
path.write_text({edit})
finding = dict(path="a.py", line=1, rule="fake-rule", fixed=True, severity="error")
print(json.dumps(dict(findings=[finding], skipped=[])))
"""
SETUP = """from setuptools import setup
from torch.utils.cpp_extension import CppExtension
setup(ext_modules=[CppExtension("pkg._C", ["op.cpp"])])
"""
DEFINES = "\ndef f():\n    pass\n"


def fake(folder, edit):
    return Version(
        write(folder, {"src/thc2aten/__init__.py": "", "src/thc2aten/__main__.py": FAKE.format(edit=edit)}),
        sys.executable,
    )


def checked(tmp_path, files, current, baseline=None, importer=None, timeout=300):
    checkout = repository(tmp_path / "project", files)
    before = read(checkout)
    check = Check(current, baseline, importer, tmp_path / "copies", tmp_path / "cache", 3, timeout)
    outcome = check.run(checkout)
    assert read(checkout) == before
    return outcome


@pytest.fixture(scope="module")
def importer(torch_python, network_namespaces):
    with Importer(torch_python) as importer:
        yield importer


@pytest.mark.parametrize(
    ("edit", "laws"),
    [
        ("'x = 2'", []),
        ("1 / 0", ["crash: ZeroDivisionError: division by zero"]),
        ("'x = ('", ["no longer parses: a.py"]),
        ("text + '#'", ["a second run edits: a.py"]),
        ("'x = 2' if is_alone else 'x = 3'", ["a one-file run differs: a.py"]),
    ],
)
def test_each_broken_law_is_named(edit, laws, tmp_path):
    assert checked(tmp_path, {"a.py": "x = 1"}, fake(tmp_path / "tool", edit)).broken_laws == laws


def test_a_run_that_hangs_is_stopped(tmp_path):
    outcome = checked(tmp_path, {"a.py": ""}, fake(tmp_path / "tool", "time.sleep(600)"), timeout=0.5)
    assert outcome.broken_laws == ["time-out: no result after 0.5 s"]


def test_only_the_edits_that_differ_are_shown(tmp_path):
    same = "text.replace('same = 1', 'same = 2')"
    old, new = (fake(tmp_path / name, f"{same}.replace('x = 1', 'x = {name}')") for name in ("old", "new"))
    outcome = checked(tmp_path, {"a.py": "x = 1\n\n\n\n\nsame = 1\n"}, new, old)
    shown = "\n".join(report.lines([outcome])).partition("# Edits that differ, by rule\n")[2]
    assert shown == "\n## fake-rule: 1\n\nproject/a.py:1\n  code | x = 1\n  was  | x = old\n  now  | x = new"


def test_the_command_compares_with_a_commit(tmp_path, monkeypatch, capsys):
    tool = tmp_path / "tool"
    for part in ("src", "rules"):
        copy(ROOT / part, tool / part)
    git(repository(tool, {}), "add", ".")
    git(tool, "commit", "-m", "baseline")
    rule = '[[rule]]\nid = "ours"\nseverity = "error"\nsummary = "Old"\nrename = { OLD = "NEW" }\n'
    write(tool, {"rules/ours.toml": rule})
    repository(tmp_path / "checkouts/one", {"a.cpp": LEGACY + "\nint a = OLD;\n"})
    repository(tmp_path / "checkouts/two", {"a.cpp": CURRENT})
    monkeypatch.setattr(versions, "ROOT", tool)
    arguments = ["ecosystem", str(tmp_path / "checkouts"), "--no-imports", "--baseline"]
    monkeypatch.setattr(sys, "argv", [*arguments, "HEAD"])
    assert main() == 0
    text = capsys.readouterr().out
    assert text.startswith("2 projects: 1 are edited, and 1 differ from the baseline.")
    assert "## ours: 1\n\none/a.cpp:4\n  code | int a = OLD;\n  was  (no edit)\n  now  | int a = NEW;" in text
    assert "TORCH_CHECK" not in text
    monkeypatch.setattr(sys, "argv", [*arguments, "absent"])
    assert main() == 2 and "error: --baseline absent" in capsys.readouterr().err


def test_imports_before_and_after(importer, tmp_path):
    files = {
        "setup.py": SETUP,
        "op.cpp": LEGACY,
        "pkg/__init__.py": "",
        "pkg/fine.py": "import absent.b\nfrom . import _C\n@absent.wraps\nclass A(absent.b.Base): pass\n",
        "pkg/mended.py": "from collections import Iterable\nfrom . import _C" + DEFINES,
        "pkg/named.py": "from . import _C\nfrom torch.utils.serialization import load_lua\nx = load_lua"
        + DEFINES,
        "pkg/silent.py": "from . import typo" + DEFINES,
    }
    outcome = checked(tmp_path, files, Version.of_working_tree(tmp_path / "tool"), importer=importer)
    failing = [
        {path for path, failure in each.items() if failure}
        for each in (outcome.imports_before, outcome.imports_after)
    ]
    assert failing == [{"pkg/mended.py", "pkg/named.py", "pkg/silent.py"}, {"pkg/named.py", "pkg/silent.py"}]
    text = "\n".join(report.lines([outcome]))
    assert "Before: 2 of 5 modules import.\nAfter: 3 of 5 modules import." in text
    assert "1 named as an error\n    project/pkg/named.py:2" in text
    assert "1 not named\n    project/pkg/silent.py:1" in text


def test_a_module_that_an_edit_breaks_is_a_regression(importer, tmp_path):
    files = {"a.py": "def f():\n    pass\n", "b.py": "from a import f" + DEFINES}
    outcome = checked(tmp_path, files, fake(tmp_path / "tool", "text.replace('f(', 'g(')"), importer=importer)
    assert {path: failure.cause for path, failure in outcome.regressions.items()} == {
        "b.py": "ImportError: cannot import name 'f' from 'a'"
    }


def test_importing_starts_no_work(importer, tmp_path):
    witness = tmp_path / "witness"
    with socket.create_server(("127.0.0.1", 0)) as server:
        files = {
            "script.py": f"for _ in [1]:\n    open({str(witness)!r}, 'w')" + DEFINES,
            "uses_script.py": "from script import f as g" + DEFINES,
            "writes.py": f"log = open({str(witness)!r}, 'w')" + DEFINES,
            "runs.py": f"import os\nstatus = os.system('touch {witness}')" + DEFINES,
            "connects.py": f"import socket\nc = socket.create_connection({server.getsockname()})" + DEFINES,
        }
        answers = importer.imports(Path(write(tmp_path / "project", files)))
    assert answers.keys() == {"uses_script.py", "connects.py"} and answers["uses_script.py"] is None
    assert "unreachable" in answers["connects.py"].cause
    assert not witness.exists()
