"""Bounds the memory that parsed files take, by freeing them in rounds."""

import gc
import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakSet, ref

from tree_sitter import Tree

from thc2aten.syntax.python.tree import Module

ROUND_BYTES = 6 * 2**20  # of source; its trees take some thirty times that

_MOST_PARSES = 3  # a file that is needed this often is kept
_OWN_REFERENCES = 2  # an attribute, and the argument of getrefcount
_T = TypeVar("_T")


class Slot(Generic[_T]):
    """Holds one parse of one file. `value` is None until it is filled, and again after each round."""

    def __init__(self) -> None:
        self.value: _T | None = None
        # Nodes of two parses are never equal, so a parse that anything still holds is taken up again.
        self._last: ref[_T] | None = None
        self._parses = 0

    def fill(self, parse: Callable[[], _T], size: int) -> _T:
        value = self._last() if self._last else None
        if value is None:
            self._parses += 1
            _ROUND.make_room(size)
            value = parse()
        if self._parses < _MOST_PARSES:
            _ROUND.slots.add(self)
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
    """A round ends once enough has been parsed, and empties the slots that were filled in it."""

    def __init__(self) -> None:
        self.slots: WeakSet[Slot[Any]] = WeakSet()
        self._unfinished: WeakSet[Slot[Any]] = WeakSet()
        self._parsed_bytes = 0

    def make_room(self, size: int) -> None:
        if self._parsed_bytes > ROUND_BYTES:
            self._end()
        self._parsed_bytes += size

    def _end(self) -> None:
        for slot in self.slots:
            slot.value = None
        # Trees are circles of references. The command turns the collector off, so all of this round is young.
        gc.collect(0)
        emptied = self.slots | self._unfinished
        self._unfinished = WeakSet(slot for slot in emptied if not slot.finish_freeing())
        self.slots, self._parsed_bytes = WeakSet(), 0


_ROUND = _Round()  # one for the process, as its memory is
