"""Keeps what was worked out about native code with its trees, so that the two are freed together."""

from collections.abc import Callable, Hashable, Iterator
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from thc2aten.project.files.text import Text
from thc2aten.project.project import Source
from thc2aten.syntax.bounds import MAX_STEPS, Walk

_T = TypeVar("_T")
_P = ParamSpec("_P")


def kept(compute: Callable[Concatenate[Source, _P], _T]) -> Callable[Concatenate[Source, _P], _T]:
    """Works a fact out once for each source and arguments, which must be hashable."""

    @wraps(compute)
    def recall(source: Source, /, *arguments: _P.args, **named: _P.kwargs) -> _T:
        key = (compute, source, *arguments, *named.items())
        return source.code.remember(key, lambda: compute(source, *arguments, **named))

    return recall


def walk_of(source: Source, subject: Hashable, steps: int = MAX_STEPS) -> Walk:
    """The walk for one kind of question that starts in a source. It may lead into other files."""
    return source.code.remember((Walk, source, subject), lambda: Walk(steps))


def visible_passing(
    source: Source, test: Callable[Concatenate[Source, _P], bool], *arguments: _P.args, **named: _P.kwargs
) -> Iterator[Source]:
    """The files in sight that pass a test, which each file takes once however many see it."""

    def passes(text: Text) -> bool:
        other = source if text is source.content else source.project.source(text.path)
        return other is not None and test(other, *arguments, **named)

    return source.visible_where((test, *arguments, *named.items()), passes)
