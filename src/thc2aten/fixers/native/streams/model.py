"""A piece of device work that is not known to be on torch's current stream."""

from collections.abc import Sequence
from typing import NamedTuple

from thc2aten.core.model import Edit

CURRENT = "at::cuda::getCurrentCUDAStream()"


class Work(NamedTuple):
    offset: int
    edits: Sequence[Edit] = ()  # what moves it from the default stream
    obstacle: str = ""  # or else what it is, for the message
    is_default: bool = True  # whether it is known to be on the default stream


def unknown(offset: int, what: str) -> Work:
    """No fault in itself, but nothing may move beside it."""
    return Work(offset, obstacle=what, is_default=False)
