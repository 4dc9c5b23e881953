"""The one answer to whether a run gets past some tests, in Python and in build files."""

import operator
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


class Passage(IntEnum):
    """Tests in a row give the `min` of their passages, and several ways to one place the `max`."""

    BARRED = 0  # the releases that we aim at never get here, or have another way
    UNSURE = 1  # a test may be about releases, and cannot be evaluated
    TAKEN = 2  # the releases are no obstacle, whatever else may be


def of_answer(actual: bool, wanted: bool) -> Passage:
    return Passage.TAKEN if actual == wanted else Passage.BARRED


def joined(
    parts: Sequence[Callable[[bool], Passage]], wanted: bool, is_and: bool, mixed: Passage = Passage.UNSURE
) -> Passage:
    """Whether an `and` or an `or` gives the wanted answer, from how each part gives either answer.

    `mixed` is the result where one part is enough, the releases bar some, and other things decide the rest.
    """
    found = [part(wanted) for part in parts]
    if is_and == wanted or len(set(found)) == 1:
        return min(found)
    if any(part(wanted) is Passage.TAKEN and part(not wanted) is Passage.BARRED for part in parts):
        return Passage.TAKEN
    return Passage.UNSURE if Passage.UNSURE in found else mixed
