"""Bounds the memory that parsed files take, by freeing them in rounds."""

import gc
import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakSet, ref

from tree_sitter import Tree

from thc2aten.syntax.python.tree import Module

ROUND_BYTES = 4 * 2**20  # of source; its trees take some thirty times that

_OFTEN = 3  # parses of one file
_OWN_REFERENCES = 2  # an attribute, and the argument of getrefcount
_T = TypeVar("_T")


class Slot(Generic[_T]):
    """Holds one parse of one file. `value` is None until it is filled, and again after each round."""

    def __init__(self, is_cheap: bool = False) -> None:
        self._is_cheap = is_cheap  # to parse again, however often it is needed
        self.value: _T | None = None
        # Nodes of two parses are never equal, so a parse that anything still holds is taken up again.
        self._last: ref[_T] | None = None
        self._parses = 0

    def fill(self, parse: Callable[[], _T], size: int) -> _T:
        value = self._last() if self._last else None
        if value is None:
            self._parses += 1
        if self._is_cheap or self._parses < _OFTEN:
            _ROUND.take(self, size, is_new=value is None)
        else:
            _ROUND.keep(self, size)
        if value is None:
            value = parse()
        self.value, self._last = value, ref(value)
        return value

    def finish_freeing(self) -> bool:
        """Whether nothing is left that a later round could free."""
        return True


class ModuleSlot(Slot[Module]):
    """Python's nodes hold their tree and not their Module, and a tree takes no weak reference."""

    tree: Tree | None = None

    def parse(self, text: str) -> Module:
        module = Module(text, self.tree)
        self.tree = module.tree
        return module

    def finish_freeing(self) -> bool:
        if sys.getrefcount(self.tree) <= _OWN_REFERENCES:
            self.tree = None
        return self.tree is None


class _Round:
    """A round ends once enough has been parsed, and empties the slots that were filled in it.

    Files that are needed again and again outlast it, until they too have become too many.
    """

    def __init__(self) -> None:
        self._taken: WeakSet[Slot[Any]] = WeakSet()
        self._kept: WeakSet[Slot[Any]] = WeakSet()
        self._unfinished: WeakSet[Slot[Any]] = WeakSet()
        self._taken_bytes = self._kept_bytes = 0

    def take(self, slot: Slot[Any], size: int, is_new: bool) -> None:
        if is_new:
            if self._taken_bytes > ROUND_BYTES:
                self._end()
            self._taken_bytes += size
        self._taken.add(slot)

    def keep(self, slot: Slot[Any], size: int) -> None:
        self._kept.add(slot)
        self._kept_bytes += size

    def _end(self) -> None:
        emptied, self._taken, self._taken_bytes = self._taken, WeakSet(), 0
        keeps_too_much = self._kept_bytes > ROUND_BYTES
        if keeps_too_much:
            emptied |= self._kept
            self._kept, self._kept_bytes = WeakSet(), 0
        for slot in emptied:
            slot.value = None
        # Trees are circles of references. The command turns the collector off, so a round's own are young.
        gc.collect(2 if keeps_too_much else 0)
        self._unfinished = WeakSet(slot for slot in emptied | self._unfinished if not slot.finish_freeing())


_ROUND = _Round()  # one for the process, as its memory is
