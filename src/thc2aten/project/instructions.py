"""The files that say how a project is installed, built and run. The patterns are of names in lower case."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from thc2aten.project.project import Project, Source

Kind = tuple[str, ...]

GUIDES: Kind = ("readme*", "install", "install*.md", "install*.markdown", "install*.rst", "install*.txt")
PROSE: Kind = (*GUIDES, "*.md", "*.rst")
NOTEBOOKS: Kind = ("*.ipynb",)
INSTALLERS: Kind = ("install*",)
IMAGES: Kind = ("*dockerfile*",)
SHELL: Kind = ("*.sh",)
BATCH: Kind = ("*.bat",)
MAKE: Kind = ("*makefile*", "*.mk")
CMAKE: Kind = ("cmakelists.txt",)
YAML: Kind = ("*.yml", "*.yaml")
REQUIREMENTS: Kind = ("setup.py", "setup.cfg", "pyproject.toml", "*requirements*.txt", "*env*.y*ml")
SETTINGS: Kind = (*YAML, "*.toml", "*.cfg")
EVERY_KIND: Kind = (*PROSE, *NOTEBOOKS, *IMAGES, *SHELL, *BATCH, *MAKE, *CMAKE, *REQUIREMENTS, *SETTINGS)


def is_of(kind: Kind, name: str) -> bool:
    return _pattern(kind).match(name.lower()) is not None


def in_folders(project: Project, folders: Iterable[Path], kind: Kind) -> list[Path]:
    """The files of a kind that stand right in these folders, sorted."""
    found = {folder / name for folder in folders for name in _names_in(project, folder) if is_of(kind, name)}
    return sorted(filter(project.holds, found))


def above(source: Source, kind: Kind) -> Iterator[Source]:
    """The files of a kind that stand beside a source, or in a folder above it."""
    project = source.project
    return project.sources(in_folders(project, project.folders_above(source.path), kind))


def subfolders(project: Project, folder: Path, pattern: str = "*") -> list[Path]:
    found = (folder / name for name in _names_in(project, folder) if is_of((pattern,), name))
    return list(filter(os.path.isdir, found))


def everywhere(project: Project) -> list[Path]:
    """The build files, the setup scripts and all other instructions of the project."""
    setups = [path for path in project.files("python") if path.name == "setup.py"]
    others = [Path(path) for path in project.finder.whole.others if is_of(EVERY_KIND, os.path.basename(path))]
    return [*project.files("build"), *setups, *others]


@cache
def _pattern(kind: Kind) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, kind)))


def _names_in(project: Project, folder: Path) -> list[str]:
    def find() -> list[str]:
        try:
            return sorted(os.listdir(folder))
        except OSError:
            return []

    return project.original.remember(("names in", folder), find)
