"""Decides how much of the disk a build needs."""

import os
import re
from pathlib import Path

from thc2aten.verify.scripts import find_scripts


def project_root(path: Path) -> Path:
    """The enclosing git repository; else the nearest build script's folder, with what it reaches by `..`."""
    folder = path if path.is_dir() else path.parent
    upward = [folder, *(parent for parent in folder.parents if _could_be_a_project(parent))]
    if repository := next((parent for parent in upward if (parent / ".git").exists()), None):
        return repository
    for parent in upward:
        if scripts := find_scripts(sorted(parent.glob("*.py"))):
            reached = [target for script in scripts for target in _reached_upward(script.path)]
            widened = Path(os.path.commonpath([parent, *reached]))
            return widened if _could_be_a_project(widened) else parent
    return folder


def _could_be_a_project(folder: Path) -> bool:
    # Anyone can leave a setup.py in /tmp, and it would be run.
    shared = folder.stat().st_mode & 0o002
    return not shared and not Path.home().is_relative_to(folder)


def _reached_upward(script: Path) -> list[Path]:
    literals = re.findall(r"['\"](?:-I)?/?(\.\.(?:/[\w./-]*)?)['\"*]", script.read_text(errors="replace"))
    targets = (Path(os.path.normpath(script.parent / literal)) for literal in literals)
    return [target for target in targets if os.path.exists(target)]
