"""The CUDA toolkit that a migration aims at, and the GPU architectures that it has dropped."""

import re
from typing import NamedTuple

from thc2aten.core.errors import Thc2atenError
from thc2aten.project.known.targets import NEWEST_CUDA, OLDEST_CUDA, dotted

# The first entry of `nvcc --list-gpu-code`, by major release.
_OLDEST_TARGETS = {11: 35, 12: 50, 13: 75}
_RENAMED_IN_13 = {101: 110}
RELEASES = f"{dotted(OLDEST_CUDA)} to {NEWEST_CUDA[0]}"


class Toolkit(NamedTuple):
    major: int = NEWEST_CUDA[0]
    minor: int = 0

    def __str__(self) -> str:
        return f"CUDA {self.major}.{self.minor}" if self.minor else f"CUDA {self.major}"

    @property
    def oldest_target(self) -> int:
        """The number of the oldest architecture that it builds for. Its PTX runs on every later GPU."""
        return _OLDEST_TARGETS[self.major]

    def refuses(self, number: int) -> bool:
        """Whether it has dropped `sm_NUMBER`."""
        return number < self.oldest_target or self.renames(number)

    def renames(self, number: int) -> bool:
        """Whether it knows the same GPU by another number."""
        return number in _RENAMED_IN_13 and self.major >= 13

    def nearest(self, number: int) -> int:
        """The architecture itself, or the one that takes its place."""
        return _RENAMED_IN_13[number] if self.renames(number) else max(number, self.oldest_target)


def parse_toolkit(release: object, option: str) -> Toolkit:
    """The toolkit that a user names as X, X.Y or X.Y.Z. An error starts with `option`."""
    if parts := re.fullmatch(r"([0-9]{2})(?:\.([0-9]{1,2})(?:\.[0-9]+)?)?", str(release)):
        toolkit = Toolkit(int(parts[1]), int(parts[2] or 0))
        if toolkit >= OLDEST_CUDA and toolkit.major in _OLDEST_TARGETS:
            return toolkit
    raise Thc2atenError(f"{option} takes a release from {RELEASES}, such as 12.6, not {release!r}")


def toolkit_for(number: int) -> str:
    """What `--cuda` must be given to keep an architecture. Empty if no toolkit that it takes has it."""
    if not Toolkit(12).refuses(number):
        return "12"
    return "" if Toolkit(*OLDEST_CUDA).refuses(number) else dotted(OLDEST_CUDA)
