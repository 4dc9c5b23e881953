"""The entry of the ffi port. Every hook run on native code passes here, so it reads little."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.ffi.users import imports_ffi
from thc2aten.project import Project
from thc2aten.project.files.text import language_of

_SCRIPT_NAME = re.compile(r".*(?:build|setup|make|compile|install|ffi).*\.py", re.IGNORECASE)


@on_project(also=["ffi-outdated"])
def ffi_port(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    # A module may import, and a build file compile, what a script anywhere builds.
    if any(language_of(path) == "python" for path in selected) or _may_build(project, selected):
        python = project.files("python")
    else:
        python = list(_scripts_above(project, selected))
    if any(imports_ffi(source) or source.may_contain("cffi_modules") for source in project.sources(python)):
        from thc2aten.fixers.ffi.plain_calls import with_plain_calls
        from thc2aten.fixers.ffi.sites import sites

        yield from with_plain_calls(project, settings, lambda plain: sites(plain, set(selected), settings))


def _scripts_above(project: Project, selected: Sequence[Path]) -> Iterator[Path]:
    one_per_folder = {os.path.dirname(path): path for path in selected}
    folders = {folder for path in one_per_folder.values() for folder in path.parents}
    for folder in (folder for folder in folders if folder.is_relative_to(project.root)):
        names = os.listdir(folder) if os.access(folder, os.R_OK) else []
        yield from (folder / name for name in names if _SCRIPT_NAME.fullmatch(name))


def _may_build(project: Project, selected: Sequence[Path]) -> bool:
    if not any(language_of(path) == "build" for path in selected):
        return False
    from thc2aten.project.builds.programs import may_build

    return may_build(project, selected)
