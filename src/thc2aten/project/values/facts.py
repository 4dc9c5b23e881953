"""Keeps what was worked out about Python values with the tree, so that the two are freed together."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from thc2aten.project.project import Source

_T = TypeVar("_T")
_P = ParamSpec("_P")


def kept(compute: Callable[Concatenate[Source, _P], _T]) -> Callable[Concatenate[Source, _P], _T]:
    """Works a fact out once for each file and arguments, which must be hashable.

    A tree outlasts changes to other files and the meaning of a name does not, so the project is in the key.
    """

    @wraps(compute)
    def recall(source: Source, /, *arguments: _P.args, **named: _P.kwargs) -> _T:
        key = (compute, source.project, *arguments, *named.items())
        return source.module.remember(key, lambda: compute(source, *arguments, **named))

    return recall
