"""Which libraries the toolkit that a migration aims at no longer has."""

from thc2aten.fixers.build.flags import DROPPED_LIBRARIES
from thc2aten.project.toolkit import Toolkit

_WITHOUT_NVTX_2 = Toolkit(12, 9)


def is_dropped(library: str, cuda: Toolkit) -> bool:
    if library == "nvToolsExt":
        return cuda >= _WITHOUT_NVTX_2
    return library in DROPPED_LIBRARIES
