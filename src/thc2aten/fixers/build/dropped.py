"""Which libraries the toolkit that a migration aims at no longer has."""

import re

from thc2aten.fixers.build.flags import DROPPED_LIBRARIES
from thc2aten.project.project import Project
from thc2aten.project.toolkit import Toolkit

NVTX_2 = "nvToolsExt"
_OLD_HEADER = re.compile(r'[<"]nvToolsExt\.h')
_WITHOUT_NVTX_2 = Toolkit(12, 9)


def is_dropped(library: str, cuda: Toolkit) -> bool:
    if library == NVTX_2:
        return cuda >= _WITHOUT_NVTX_2
    return library in DROPPED_LIBRARIES


def serves_older_toolkits(project: Project, library: str) -> bool:
    """Whether a source chooses between the two headers of NVTX. The older one needs its library."""
    if library != NVTX_2:
        return False
    # By the text, since `includes` leaves out a branch that only older toolkits take.
    return any(_OLD_HEADER.search(source.text) for source in project.mentioning("nvtx3"))
