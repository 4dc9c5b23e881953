"""Whether something leads, by any number of steps, to what is looked for."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

_T = TypeVar("_T", bound=Hashable)


class Leads(Generic[_T]):
    """A search that keeps what it has learnt. It needs no bound: a circle brings nothing new."""

    def __init__(self, is_goal: Callable[[_T], bool], following: Callable[[_T], Iterable[_T]]) -> None:
        self._is_goal = is_goal
        self._following = following
        self._known: dict[_T, bool] = {}

    def to_goal(self, start: _T) -> bool:
        came_from: dict[_T, _T | None] = {start: None}
        pending = [start]
        for place in pending:
            known = self._known.get(place)
            if known is False:
                continue
            if known or self._is_goal(place):
                step: _T | None = place
                while step is not None:
                    self._known[step] = True
                    step = came_from[step]
                return True
            for further in self._following(place):
                if further not in came_from:
                    came_from[further] = place
                    pending.append(further)
        self._known.update(dict.fromkeys(pending, False))
        return False
