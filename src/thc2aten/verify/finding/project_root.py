"""Decides how much of the disk a build needs."""

import os
import re
from pathlib import Path

from thc2aten.project import Project, Source
from thc2aten.project.builds import inventory
from thc2aten.project.files.discovery import Finder
from thc2aten.verify.finding.scripts import find_scripts, strings_of

_UPWARD = re.compile(r"(?:-I)?/?(\.\.(?:/[\w./-]*)?)(?:\*|$)")


def project_root(path: Path) -> Path:
    """The enclosing git repository; else the nearest build script's folder, with what it reaches by `..`."""
    folder = path if path.is_dir() else path.parent
    upward = [folder, *(parent for parent in folder.parents if _could_be_a_project(parent))]
    if repository := next((parent for parent in upward if (parent / ".git").exists()), None):
        return repository
    for parent in upward:
        project = Project(Finder(parent))
        candidates = (path for path in parent.glob("*.py") if _speaks_of_a_build(project, path))
        if scripts := find_scripts(project, candidates):
            sources = project.sources(script.path for script in scripts)
            reached = [target for source in sources for target in _reached_upward(source, parent)]
            widened = Path(os.path.commonpath([parent, *reached]))
            return widened if _could_be_a_project(widened) else parent
    return folder


def _speaks_of_a_build(project: Project, path: Path) -> bool:
    source = project.source(path)
    return source is not None and inventory.speaks_of_a_build(source)


def _could_be_a_project(folder: Path) -> bool:
    # Anyone can leave a setup.py in /tmp, and it would be run.
    shared = folder.stat().st_mode & 0o002
    return not shared and not Path.home().is_relative_to(folder)


def _reached_upward(script: Source, folder: Path) -> list[Path]:
    literals = (found[1] for text in strings_of(script) if (found := _UPWARD.match(text)))
    targets = (Path(os.path.normpath(folder / literal)) for literal in literals)
    return [target for target in targets if os.path.exists(target)]
