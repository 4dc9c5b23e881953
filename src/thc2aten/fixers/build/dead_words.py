"""Whether one word, seen with nothing around it, names an architecture that the toolkit has dropped."""

import re

from thc2aten.project.known.toolkit import Toolkit

PREFIXES = ("sm_", "compute_", "lto_")
_NUMBER = re.compile(rf"(?<![A-Za-z0-9_])(?:{'|'.join(PREFIXES)})(\d{{2,3}})[af]?(?![A-Za-z0-9_])")


def refused_in(word: str, cuda: Toolkit) -> list[int]:
    """The dead architectures that a word such as `-arch=sm_35` or `compute_61` names."""
    return [number for number in map(int, _NUMBER.findall(word)) if cuda.refuses(number)]
