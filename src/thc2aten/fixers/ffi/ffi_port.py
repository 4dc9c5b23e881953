"""The entry of the ffi port. Every hook run on native code passes here, so it reads little."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.ffi.users import imports_ffi
from thc2aten.project import Project
from thc2aten.project.files.text import language_of, may_build

_SCRIPT_NAME = re.compile(r".*(?:build|setup|make|compile|install|ffi).*\.py", re.IGNORECASE)


@on_project(also=["ffi-outdated"])
def ffi_port(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    python = [path for path in selected if language_of(path) == "python"]
    has_wrapper = any(source.may_name("_ext") for source in project.sources(python))
    one_per_folder = {os.path.dirname(path): path for path in selected}
    folders = {folder for path in one_per_folder.values() for folder in path.parents}
    for folder in (folder for folder in folders if folder.is_relative_to(project.root)):
        names = os.listdir(folder) if os.access(folder, os.R_OK) else []
        python += [folder / name for name in names if _SCRIPT_NAME.fullmatch(name)]
    if has_wrapper or any(may_build(project.text(path)) for path in selected if language_of(path) == "build"):
        python = project.files("python")  # it may import or compile what a script anywhere builds
    if any(imports_ffi(source) or source.may_contain("cffi_modules") for source in project.sources(python)):
        from thc2aten.fixers.ffi.sites import sites

        yield from sites(project, set(selected), settings)
