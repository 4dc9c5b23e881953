"""Where a helper header is written: once for a build, in the nearest folder above all that need it."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from thc2aten.core.model import Edit
from thc2aten.engine.draft import Draft
from thc2aten.fixers.native import helper_packaging
from thc2aten.fixers.native.missing_helper import copies_in_use
from thc2aten.project import Project
from thc2aten.project.builds import builders, inventory
from thc2aten.project.files.text import MAKEFILES
from thc2aten.project.known.legacy import helper_text
from thc2aten.syntax.layout import newline

HelpersOf = Callable[[Path], Sequence[str]]  # those that a file's fixes ask for, named or not


def write(draft: Draft, project: Project, path: Path, helpers_of: HelpersOf) -> None:
    """`project` is as the fixes of single files saw it, so every run picks the same place."""
    line_break = newline(draft.files[path].revision.original)
    for helper in helpers_of(path):
        include = next((i for i in draft.alone(path).code.includes if i.header.endswith(helper)), None)
        if include and include.header != helper:
            continue
        header = path.with_name(helper)
        if include and include.header not in project.includes.direct(path) and not os.path.lexists(header):
            header = _shared(project, path, helper, helpers_of)
            way = helper_packaging.written(Path(os.path.relpath(header, path.parent)))
            draft.adopt(path, [Edit(include.name_start + 1, include.end - 1, way)])
        # A compiler looks beside the name that it was given, which may be a link.
        linked = {link: link.with_name(helper) for link, target in project.links.items() if target == path}
        for user, copy in {path: header, **linked}.items():
            if not os.path.lexists(copy):
                if copy not in draft.files:
                    draft.create(copy, helper_text(helper, line_break))
                draft.settle(partial(helper_packaging.sites, draft.project, user, copy))


def _shared(project: Project, path: Path, helper: str, helpers_of: HelpersOf) -> Path:
    if not (build := _build(project, path)):
        return path.with_name(helper)
    had = (copy for user, copy in copies_in_use(project, helper) if _build(project, user) == build)
    if copies := sorted(copy for copy in had if copy.is_relative_to(build)):
        return max(copies, key=lambda copy: len(os.path.commonpath([copy, path])))
    folder = path.parent
    for other in project.files("c++"):
        if other.is_relative_to(build) and not other.is_relative_to(folder):
            if _build(project, other) == build and helper in helpers_of(other):
                folder = Path(os.path.commonpath([folder, other]))
    return folder / helper


def _build(project: Project, path: Path) -> Path | None:
    """The folder of the build that a source belongs to. None if the header has to stand beside it."""
    if any(map(path.is_relative_to, project.links.values())):
        return None
    return project.remember(("build", path.parent), lambda: _build_of_folder(project, path))


def _build_of_folder(project: Project, path: Path) -> Path | None:
    top = helper_packaging.distribution(project, path)
    declared = inventory.declared(project)
    # An installed package that compiles itself holds only some of the folders.
    if top and any(each.is_jit and each.declarer.path.is_relative_to(top) for each in declared):
        return None
    scripts = [*builders.cpp_extension_users(project), *(each.declarer for each in declared)]
    with_script = {script.path.parent for script in scripts}
    for folder in helper_packaging.folders_above(project, path):
        if folder == top or (folder in with_script and project.holds(folder / "setup.py")):
            return top
        if folder in with_script or any(project.holds(folder / n) for n in ("CMakeLists.txt", *MAKEFILES)):
            return folder
    return None
