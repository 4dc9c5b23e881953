"""Tells the folders that a build wrote from those that are only named like one."""

import os
import re
from collections.abc import Container
from pathlib import Path

from thc2aten.project.files import ignoring
from thc2aten.project.files.text import language_of

_OF_TOOLS = {".eggs", ".tox", "node_modules", "site-packages", ".ipynb_checkpoints"}
_OUTPUT_OR_SOURCES = {"build", "dist"}
# What setuptools, CMake and Sphinx write into a build folder.
_WRITTEN_INTO = re.compile(r"lib|(?:lib|temp|bdist|src|exe)\..+|scripts-\d.*|_deps|html|doctrees")
_SCRIPTS = ("setup.py", "build.py", "CMakeLists.txt")
# What CMake, `load()` and PyInstaller leave beside their output.
_TRACES = ("CMakeFiles", "cmake_install.cmake", "build.ninja", "base_library.zip")


def is_output(folder: Path, names: Container[str], tops: Container[Path]) -> bool:
    """`tops` are the project and the folders that were named. They hold sources, whatever they are called."""
    if folder.suffix in (".egg", ".egg-info") or folder.name == "CMakeFiles":
        return True
    if folder.name == "_deps" and os.path.exists(folder.with_name("CMakeCache.txt")):
        return True
    if "CMakeCache.txt" in names:
        return "CMakeLists.txt" not in names  # `cmake .` builds among the sources
    if folder.parent.name in _OUTPUT_OR_SOURCES and folder.parent not in tops:
        if _WRITTEN_INTO.fullmatch(folder.name):
            return not any(os.path.exists(folder.with_name(name)) for name in ("__init__.py", *_SCRIPTS))
        if "PKG-INFO" in names or _has_traces(names):
            return True
    if "__init__.py" in names:
        return False
    if folder.name in _OUTPUT_OR_SOURCES:
        return _has_traces(names) or not (_holds_scripts(folder) or _holds_tracked_sources(folder))
    return folder.name in _OF_TOOLS


def _has_traces(names: Container[str]) -> bool:
    return any(name in names for name in _TRACES) and not any(name in names for name in _SCRIPTS)


def _holds_scripts(folder: Path) -> bool:
    """No build leaves Python at the top of its output, nor a build script right below that."""
    scripts = (*folder.glob("*.py"), *(path for name in _SCRIPTS for path in folder.glob(f"*/{name}")))
    return any(not _WRITTEN_INTO.fullmatch(path.parent.name) for path in scripts)


def _holds_tracked_sources(folder: Path) -> bool:
    """People commit output too, so that does not count."""
    sources = filter(language_of, ignoring.tracked(folder))
    return any(not _WRITTEN_INTO.fullmatch(name.partition("/")[0]) for name in sources)
