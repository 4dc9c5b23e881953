"""The files that hold instructions, and the patterns that name files."""

from pathlib import Path

from trees import write

from thc2aten.project import Project, instructions
from thc2aten.project.file_patterns import fits, may_fit
from thc2aten.project.files.discovery import Finder


def test_guides_are_found_in_any_case(tmp_path):
    names = ["ReadMe.md", "INSTALL", "install.sh", "notes.md", "readme_images/a.png"]
    project = Project(Finder(write(tmp_path, dict.fromkeys(names, ""))))
    found = instructions.in_folders(project, [tmp_path, tmp_path / "absent"], instructions.GUIDES)
    assert [path.name for path in found] == ["INSTALL", "ReadMe.md"]


def test_a_star_crosses_folders_only_where_it_may():
    assert fits(Path("/a/b.cu"), Path("/a/*.cu"))
    assert not fits(Path("/a/b/c.cu"), Path("/a/*.cu"))
    assert may_fit(Path("/a/b/c.cu"), "/a/*.cu")


def test_a_bracket_may_be_part_of_a_name():
    assert fits(Path("/[old]/b.cu"), Path("/[old]/[ab].cu"))
    assert may_fit(Path("/[old]/b.cu"), "/[old]/*.cu")
