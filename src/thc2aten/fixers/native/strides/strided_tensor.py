"""A tensor may have any strides, and an entry point hands it to a kernel that indexes raw memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.engine.settings import applies
from thc2aten.fixers.native.strides import copies
from thc2aten.project import Project
from thc2aten.project.native import entry_points, functions
from thc2aten.project.native.entry_points import EntryPoint
from thc2aten.project.native.functions import Function
from thc2aten.project.strides import exposures


@on_project("c++")
def strided_tensor(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    return filter(None, map(_site, entry_points.defined_in(project, selected).values()))


def mends(entry: EntryPoint, settings: Settings) -> bool:
    """Whether a run on all files makes the fix. One on a Python file alone has to count on it too."""
    exposure, shown = exposures.of(entry), _as_written(entry.function)
    if not exposure.arguments or exposure.doubt or exposure.is_of_gradients:
        return False
    source = shown.source
    is_left = source.project.finder.reason_to_leave(source.path)
    return not is_left and applies("strided-tensor", source, shown.offset, settings)


def _site(entries: list[EntryPoint]) -> Site | None:
    """For one function, under all of its names."""
    exposure = exposures.of(entries[0])
    if not exposure.arguments or (exposure.is_of_gradients and not exposure.doubt):
        return None
    listed = ", ".join(each.declared.name for each in exposure.arguments)
    message = f"{entries[0].exported} takes {listed} for contiguous"
    shown = _as_written(entries[0].function)
    return copies.fix(entries[0].function, exposure.arguments)._replace(
        offset=shown.offset,
        path=shown.source.path,
        message="; ".join(filter(None, (message, exposure.doubt))),
        safe=not exposure.doubt,
        operators=list(dict.fromkeys(entry.exported for entry in entries)),
    )


def _as_written(function: Function) -> Function:
    """The function or, for a binding that the ffi port has just written, the user's function behind it."""
    if function.name or function.source.project.original.holds(function.source.path):
        return function
    return next((each for each in functions.mentioned(function) if each.source != function.source), function)
