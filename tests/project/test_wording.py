"""What counts as a comment in a file of each kind."""

import pytest
from trees import write

from thc2aten.project import Project, wording
from thc2aten.project.files.discovery import Finder


@pytest.mark.parametrize(
    ("name", "text", "is_said"),
    [
        ("a.cu", "// lerp\n", False),
        ("a.cu", 'f("lerp");\n', True),
        ("a.hip", "#define MIX(a, b) lerp(a, b)\n", True),
        ("a.hip", "/* lerp */\n", False),
        ("a.py", "x = 1  # lerp\n", False),
        ("a.py", 'x = "# lerp"\n', True),
        ("a.pyx", "# lerp\n", False),
        ("Makefile", "# lerp\n", False),
        ("a.template", "#define MIX lerp\n", True),
    ],
)
def test_a_word_counts_outside_comments(name, text, is_said, tmp_path):
    source = Project(Finder(write(tmp_path, {name: text}))).source(tmp_path / name)
    assert wording.has_word(source, "lerp") is is_said
