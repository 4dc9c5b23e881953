"""What a comparison with a number says of the chosen toolkit, in Python and in build files."""

import re

from thc2aten.project.guards.passage import COMPARISONS
from thc2aten.project.known.toolkit import Toolkit

# A build that asks for these fits its list to whichever toolkit it finds.
ASKS_THE_COMPILER = ("list-gpu-arch", "list-gpu-code", "get_arch_list", "get_gencode_flags")
_FIRST_RELEASE, _LAST_RELEASE = 7, 19
_OLD_ARCHITECTURES = (20, 30, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 89, 90)


def release_in(literal: str) -> tuple[int, ...]:
    """What `11`, `(11, 1)`, `"11.1"`, `111` or `11010` says of a toolkit. Empty for any other number."""
    numbers = tuple(map(int, re.findall(r"\d+", literal)))
    if len(numbers) == 1 and numbers[0] >= 1000:
        numbers = (numbers[0] // 1000, numbers[0] % 1000 // 10)
    elif len(numbers) == 1 and numbers[0] >= 100:
        numbers = divmod(numbers[0], 10)
    return numbers if numbers and _FIRST_RELEASE <= numbers[0] <= _LAST_RELEASE else ()


def may_choose(literal: str) -> bool:
    """Whether a number that a test compares with may be that of a toolkit or of a GPU."""
    digits = "".join(re.findall(r"\d", literal))
    return bool(release_in(literal)) or (len(digits) == 2 and int(digits) in _OLD_ARCHITECTURES)


def compare(cuda: Toolkit, sign: str, release: tuple[int, ...], as_text: bool = False) -> bool:
    """The toolkit's version against a release, in as many parts as that has."""
    own = (*cuda, 0)[: len(release)]
    if as_text:
        return COMPARISONS[sign](tuple(map(str, own)), tuple(map(str, release)))
    return COMPARISONS[sign](own, release)


def provides_for(cuda: Toolkit, sign: str, release: tuple[int, ...]) -> bool:
    """Whether a comparison was written with this toolkit in mind, to tell it from the ones before."""
    if sign in ("==", "!="):
        return release[0] == cuda.major
    earlier = Toolkit(cuda.major - 1, 9)
    return compare(Toolkit(cuda.major), sign, release) != compare(earlier, sign, release)
