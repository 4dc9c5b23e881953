"""Whether something leads, by any number of steps, to what is looked for."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

_T = TypeVar("_T", bound=Hashable)


def leads_to(
    start: _T, is_goal: Callable[[_T], bool], following: Callable[[_T], Iterable[_T]], known: dict[_T, bool]
) -> bool:
    """`known` keeps what searches for one goal have learnt. A circle brings nothing new."""
    came_from: dict[_T, _T | None] = {start: None}
    pending = [start]
    for place in pending:
        if known.get(place) is False:
            continue
        if place in known or is_goal(place):
            step: _T | None = place
            while step is not None:
                known[step] = True
                step = came_from[step]
            return True
        for further in following(place):
            if further not in came_from:
                came_from[further] = place
                pending.append(further)
    known.update(dict.fromkeys(pending, False))
    return False
