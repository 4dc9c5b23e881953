"""The index of imports."""

import pytest
from trees import write

from thc2aten.project import Project, Text
from thc2aten.project.files.discovery import Finder
from thc2aten.project.python import imports


def source_in(folder, name, files):
    return Project(Finder(write(folder, files))).source(folder / name)


@pytest.mark.parametrize(
    ("text", "at_once", "later"),
    [
        ("import a.b as c, d\nfrom . import e\nfrom ..f import *\n", ["a.b", "d", ".e", "..f"], []),
        ("from a import (b,  # (not) important\n    c)\nx = 1\n", ["a.b", "a.c"], []),
        ("from a \\\r\n  import b, \\\r\n  c\r\n", ["a.b", "a.c"], []),
        ("\ufeffimport a\rimport b", ["a", "b"], []),
        ("x = 1; import a; import b\nif x: import c\n", ["a", "b", "c"], []),
        ("# import a\n'''\nimport b\n'''\nx = 'import c'\nreimport = important\n", [], []),
        ("x = '#' ; import a\ny = '\\'' ; import b\n", ["a", "b"], []),
        ("try:\n    import a\nexcept E:\n    def f():\n        import b\n    import c\n", ["a", "c"], ["b"]),
        ("class A:\n    x = '''\ntext\n'''\n\n# note\n    import a\nimport b\n", ["b"], ["a"]),
        ("def f(\n    x,\n):\n    import a\ndef g(): import b\n", [], ["a", "b"]),
        ("from __future__ import division\nprint 'two'\nimport a\n", ["a"], []),
    ],
)
def test_imports_are_read_as_the_whole_tree_has_them(tmp_path, text, at_once, later):
    source = source_in(tmp_path, "m.py", {"m.py": text})
    assert [each.path for each in imports.at_once(source)] == at_once
    assert sorted(imports.paths(source)) == sorted(at_once + later)
    assert imports.of(source) == [each for _, each in imports.with_statements(source)]


@pytest.mark.parametrize(
    ("dotted", "found"),
    [
        ("near", "a/b/near.py"),
        ("a.top", "a/top.py"),
        (".", "a/b/__init__.py"),
        ("..top", "a/top.py"),
        (".top", None),
        ("only", "far/only.py"),
        ("twice", None),
        ("b", "a/b/__init__.py"),
        ("torch", None),
    ],
)
def test_the_file_that_an_import_names(tmp_path, dotted, found):
    names = "a/b/m a/b/__init__ a/b/b a/b/near near a/top far/only far/twice other/twice torch"
    source = source_in(tmp_path, "a/b/m.py", {f"{name}.py": "x = 1\n" for name in names.split()})
    module = imports.find_module(source, dotted)
    assert (module and module.path) == (found and tmp_path / found)


def test_a_module_that_a_fix_created_is_found(tmp_path):
    source = source_in(tmp_path, "m.py", {"m.py": "import new.made\n"})
    made = tmp_path / "new/made.py"
    project = source.project.changed({made: Text(made, "x = 1\n", "python")})
    assert imports.find_module(project.source(source.path), "new.made").path == made


def test_a_module_that_a_fix_took_away_is_not_found(tmp_path):
    source = source_in(
        tmp_path, "p/m.py", {"p/m.py": "import a\n", "p/a.py": "", "a.py": "", "p/__init__.py": ""}
    )
    assert imports.find_module(source, "a").path == tmp_path / "p/a.py"
    project = source.project.changed({tmp_path / "p/a.py": None, tmp_path / "p/__init__.py": None})
    assert imports.find_module(project.source(source.path), "a").path == tmp_path / "a.py"
    assert imports.find_module(project.source(source.path), ".") is None


def test_who_imports_a_module(tmp_path):
    files = {
        "p/ops.py": "",
        "p/near.py": "def f():\n    from . import ops\n",
        "far.py": "from p.ops import run\n",
        "talk.py": "# import p.ops\n",
    }
    assert {other.path.stem for other in imports.importers(source_in(tmp_path, "p/ops.py", files))} == {
        "near",
        "far",
    }
