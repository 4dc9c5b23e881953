"""Which libraries the toolkit that a migration aims at no longer has."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from thc2aten.fixers.build.flags import DROPPED_LIBRARIES
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.project.project import Project
from thc2aten.project.wording import has_match, has_text

NVTX_2 = "nvToolsExt"
_OLD_HEADER = re.compile(r'[<"]nvToolsExt\.h')
_FUNCTION = re.compile(r"\bnvtx(?:Range|Mark|Name|Domain)")
_WITHOUT_NVTX_2 = Toolkit(12, 9)


def is_dropped(library: str, cuda: Toolkit) -> bool:
    if library == NVTX_2:
        return cuda >= _WITHOUT_NVTX_2
    return library in DROPPED_LIBRARIES


def has_own_copy(project: Project, library: str, searched: Iterable[Path]) -> bool:
    """Whether the linker finds it in one of the project's folders."""
    folders = (Path(os.path.normpath(folder)) for folder in searched)
    own = (folder for folder in folders if folder.is_relative_to(project.root))
    return any(os.path.isfile(folder / f"lib{library}{suffix}") for folder in own for suffix in (".so", ".a"))


def may_be_needed(project: Project, library: str) -> bool:
    """Whether a source may reach NVTX through anything but the toolkit's header, which needs no library."""
    if library != NVTX_2:
        return False
    if any(path.name == f"{NVTX_2}.h" and path.parent.name != "nvtx3" for path in project.files("c++")):
        return True
    # By the text, since `includes` leaves out a branch that only older toolkits take.
    users = [source for source in project.sources(project.files("c++")) if has_text(source, "nvtx")]
    if any(has_text(source, "nvtx3") and has_match(source, _OLD_HEADER) for source in users):
        return True
    if any(has_text(source, NVTX_2) or has_text(source, "nvtx3") for source in users):
        return False
    return any(has_match(source, _FUNCTION) for source in users)
