"""Bounds the memory that parsed files take: what has not been asked for in a while is freed."""

import gc
import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakSet, ref

from tree_sitter import Tree

from thc2aten.syntax.python.tree import Module

ROUND_BYTES = 3 * 2**20  # of source; its trees take some thirty times that

_COUNTED_PARSES = 2
_OWN_REFERENCES = 2  # an attribute, and the argument of getrefcount
_T = TypeVar("_T")


class Slot(Generic[_T]):
    """Holds one parse of one file. `value` is None until it is filled, and again after each round."""

    def __init__(self) -> None:
        self.value: _T | None = None
        self._set_aside: _T | None = None
        # Nodes of two parses are never equal, so a parse that anything still holds is taken up again.
        self._last: ref[_T] | None = None
        self._parses = 0

    def fill(self, parse: Callable[[], _T], size: int) -> _T:
        value = self._last() if self._last else None
        if value is None:
            self._parses += 1
            # A file that is needed again and again must not push out the others that are.
            if self._parses <= _COUNTED_PARSES:
                _ROUNDS.count(size)
            value = parse()
        _ROUNDS.used.add(self)
        self.value, self._last = value, ref(value)
        return value

    def set_aside(self) -> None:
        self.value, self._set_aside = None, self.value

    def release(self) -> None:
        self._set_aside = None

    def after_collection(self) -> None:
        pass


class ModuleSlot(Slot[Module]):
    """Python's nodes hold their tree and not their Module, and a tree takes no weak reference."""

    tree: Tree | None = None

    def parse(self, text: str) -> Module:
        module = Module(text, self.tree)
        self.tree = module.tree
        return module

    def after_collection(self) -> None:
        if sys.getrefcount(self.tree) <= _OWN_REFERENCES:
            self.tree = None


class _Rounds:
    """A round ends once enough has been parsed. A slot that goes unused for a whole round is released."""

    def __init__(self) -> None:
        self.used: WeakSet[Slot[Any]] = WeakSet()
        self._used_before: WeakSet[Slot[Any]] = WeakSet()
        self._parsed_bytes = 0

    def count(self, size: int) -> None:
        if self._parsed_bytes > ROUND_BYTES:
            self._end_round()
        self._parsed_bytes += size

    def _end_round(self) -> None:
        unused = list(self._used_before - self.used)
        for slot in unused:
            slot.release()
        gc.collect()  # trees are circles of references, and the command turns the collector off
        for slot in unused:
            slot.after_collection()
        for slot in self.used:
            slot.set_aside()
        self._used_before, self.used, self._parsed_bytes = self.used, WeakSet(), 0


_ROUNDS = _Rounds()  # one for the process, as its memory is
