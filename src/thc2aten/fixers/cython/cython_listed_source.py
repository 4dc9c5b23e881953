"""`# distutils: sources` names a file that is not there. The old build_ext of Cython never read the line."""

import os
from collections.abc import Iterator
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.cython.severity import weighed
from thc2aten.project import Source
from thc2aten.project.wording import has_text, scripts_with
from thc2aten.syntax import cython, layout


@on_file("distutils", language="cython")
def cython_listed_source(source: Source, settings: Settings) -> Iterator[Site]:
    return weighed(source, settings, _sites(source))


def _sites(source: Source) -> Iterator[Site]:
    for comment in cython.read(source.text).header:
        key, _, value = comment.text.partition("=")
        if "".join(key.split()) != "#distutils:sources":
            continue
        listed = value.strip(" \t\r[]").replace(",", " ").split()
        lost = [name for name in listed if not _exists(source, name) and _is_listed_by_script(source, name)]
        if lost:
            kept = " ".join(name for name in listed if name not in lost)
            fix = layout.remove_lines(source.text, comment.start, comment.end)
            if kept:
                fix = Edit(comment.start, comment.start + len(comment.text.rstrip()), f"{key}= {kept}")
            yield Site(comment.start, [fix], f"there is no {lost[0]}, and the script lists its own copy")


def _exists(source: Source, name: str) -> bool:
    """The path starts from where the script runs, which is some folder around the file."""
    return any(os.path.exists(folder / name) for folder in source.project.folders_above(source.path))


def _is_listed_by_script(source: Source, name: str) -> bool:
    """A file that no script lists may be one that the build makes or fetches."""
    project, file = source.project, Path(name).name
    scripts = scripts_with(project, source.path.name)
    around = [script for script in scripts if source.path.is_relative_to(script.path.parent)]
    return any(
        has_text(script, file) and any(path.name == file for path in project.files("c++"))
        for script in around
    )
