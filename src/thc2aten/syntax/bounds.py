"""The one way to bound a walk that follows names, values or calls from place to place."""

from collections.abc import Callable, Hashable
from typing import TypeVar, cast

from thc2aten.core.errors import Unreadable

MAX_STEPS = 16

_T = TypeVar("_T")


class TooLarge(Unreadable):
    """A file is past a stated limit, and is left as it is. `text` is its content, by which it is found."""

    def __init__(self, reason: str, text: str = "") -> None:
        super().__init__(reason)
        self.text = text


class Walk:
    """Answers each question once, so that a walk is linear however its paths cross.

    A question that leads back to itself, or lies more than `steps` deep, gets the answer `unknown`.
    Keep one walk for as long as its answers hold, as with `module.remember("aliases", Walk)`.
    """

    def __init__(self, steps: int = MAX_STEPS) -> None:
        self._steps = steps
        self._open: set[Hashable] = set()
        self._settled: dict[Hashable, tuple[object, int]] = {}  # with the steps that each took
        self._provisional: dict[Hashable, object] = {}
        self._cuts = 0
        self._deepest = 0

    def ask(self, question: Hashable, work_out: Callable[[], _T], unknown: _T) -> _T:
        depth = len(self._open)
        if question in self._settled:
            answer, steps = self._settled[question]
            # Counting its steps keeps an answer from depending on what was asked before.
            if depth + steps <= self._steps:
                self._deepest = max(self._deepest, depth + steps)
                return cast(_T, answer)
        if question in self._provisional or question in self._open or depth >= self._steps:
            self._cuts += 1
            return cast(_T, self._provisional.get(question, unknown))
        return self._work_out(question, work_out)

    def _work_out(self, question: Hashable, work_out: Callable[[], _T]) -> _T:
        depth, cuts_before, deepest_before = len(self._open), self._cuts, self._deepest
        self._open.add(question)
        self._deepest = depth + 1
        try:
            answer = work_out()
        finally:
            self._open.remove(question)
            if not self._open:
                self._provisional.clear()
        if self._cuts == cuts_before:
            self._settled[question] = answer, self._deepest - depth
        elif self._open:  # it met the bound, so it holds only for the walk that began where this one did
            self._provisional[question] = answer
        self._deepest = max(self._deepest, deepest_before)
        return answer
