"""Bounds the memory that parsed files take: what has not been asked about for a while is freed."""

import gc
from typing import Protocol
from weakref import WeakSet

ROUND_BYTES = 3 * 2**20  # of source; its trees take some thirty times that


class Parsed(Protocol):
    def set_aside(self) -> None: ...

    def release(self) -> None: ...

    def drop_unused_tree(self) -> None: ...


class Rounds:
    """A round ends once enough has been parsed. A file that goes unused for a whole round is released."""

    def __init__(self) -> None:
        self._used: WeakSet[Parsed] = WeakSet()
        self._set_aside: WeakSet[Parsed] = WeakSet()
        self._parsed_bytes = 0

    def note_use(self, file: Parsed, newly_parsed_bytes: int) -> None:
        if self._parsed_bytes > ROUND_BYTES:
            self._end_round()
        self._parsed_bytes += newly_parsed_bytes
        self._used.add(file)

    def _end_round(self) -> None:
        unused = list(self._set_aside - self._used)
        for file in unused:
            file.release()
        gc.collect()  # trees are circles of references, and the command turns the collector off
        for file in unused:
            file.drop_unused_tree()
        for file in self._used:
            file.set_aside()
        self._set_aside, self._used, self._parsed_bytes = self._used, WeakSet(), 0


ROUNDS = Rounds()  # one for the process, as its memory is
