"""Work on the default stream is not ordered with a side stream, and no CUDA graph captures it.

Entry points that share such work move together, or not at all.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.native.streams import algorithms, hazards, header, work
from thc2aten.fixers.native.streams.model import CURRENT, Work
from thc2aten.project import Project, Source, wording
from thc2aten.project.known import legacy
from thc2aten.project.native import entry_points, functions
from thc2aten.project.native.entry_points import EntryPoint
from thc2aten.project.native.facts import kept
from thc2aten.project.native.functions import Function
from thc2aten.project.operator import callers

_HEADERS = {CURRENT: header.STREAM, algorithms.POLICY: header.POLICY}  # by what an edit writes


@dataclass
class _Group:
    entries: list[EntryPoint]
    work: dict[Function, list[Work]]  # of each function that they reach

    @property
    def on_default_stream(self) -> list[Function]:
        return [function for function, found in self.work.items() if any(each.is_default for each in found)]


@on_project("c++")
def default_stream(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    if not any(each.is_default for source in project.sources(selected) for each in work.in_file(source)):
        return
    reaches = [_Group([entry], _work_reached(entry)) for entry in entry_points.of_project(project)]
    bound = {function for each in reaches for function in each.work}
    for group in _joined(each for each in reaches if each.on_default_stream):
        if not all(map(_is_called_on_default_stream, group.entries)):
            yield _site(group, bound)


def _work_reached(entry: EntryPoint) -> dict[Function, list[Work]]:
    """The helper headers do as the legacy calls did that they stand for."""
    reached = functions.reached([entry.function])
    own = (each for each in reached if not each.source.path.name.startswith(legacy.HELPER_PREFIX))
    return {each: work.within(each.source, each.span) if each.is_host else [] for each in own}


def _joined(singles: Iterable[_Group]) -> list[_Group]:
    groups: list[_Group] = []
    for group in singles:
        shared = group.on_default_stream
        for other in [each for each in groups if not each.work.keys().isdisjoint(shared)]:
            groups.remove(other)
            group = _Group(other.entries + group.entries, other.work | group.work)
        groups.append(group)
    return groups


def _is_called_on_default_stream(entry: EntryPoint) -> bool:
    """Whether each Python caller sees to it, which it cannot do without naming that stream."""
    aware = wording.scripts_with(entry.binder.project, "default_stream")
    found = callers.of(entry) if aware else []
    return bool(found) and all(each.source in aware and _names_default_stream(each) for each in found)


def _names_default_stream(caller: callers.Caller) -> bool:
    module, node = caller.source.module, caller.mention
    while node.parent and node.type != "function_definition":
        node = node.parent
    return any(module[each] == "default_stream" for each in module.nodes("identifier", within=node))


def _site(group: _Group, bound: set[Function]) -> Site:
    first = group.on_default_stream[0]
    offset = next(each.offset for each in group.work[first] if each.is_default)
    names = list(dict.fromkeys(each.exported for each in group.entries))
    subject = f"{names[0]} works" if len(names) == 1 else f"{names[0]} and {len(names) - 1} more work"
    site = Site(offset, message=f"{subject} on the default stream", operators=names, path=first.source.path)
    moves: dict[Source, list[Edit]] = {}
    for function, found in group.work.items():
        moves.setdefault(function.source, []).extend(edit for each in found for edit in each.edits)
    asking = [source for source, edits in moves.items() if _writes(edits, CURRENT)]
    reached = list(group.work)
    obstacles = chain(_stuck(group), hazards.obstacles(reached), *map(header.obstacles, asking))
    if obstacle := next(obstacles, ""):
        return site._replace(message=f"{site.message}, and nothing was moved: {obstacle}")
    doubts = chain(
        *(header.doubts(source, _uses(source, CURRENT)) for source in asking),
        hazards.doubts(group.entries, reached),
        hazards.strays(group.entries, reached, bound),
    )
    if doubt := next(doubts, ""):
        site = site._replace(message=f"{site.message}, but {doubt}", safe=False)
    return site._replace(edits=[edit for source in moves for edit in _with_includes(source, moves[source])])


def _stuck(group: _Group) -> Iterator[str]:
    for function, found in group.work.items():
        yield from (f"{hazards.place(function)} has {each.obstacle}" for each in found if each.obstacle)


def _writes(edits: Iterable[Edit], text: str) -> bool:
    return any(text in edit.text for edit in edits)


@kept
def _uses(source: Source, text: str) -> list[int]:
    """Those of the whole file, so that every group asks for the same `#include`."""
    return [each.offset for each in work.in_file(source) if _writes(each.edits, text)]


def _with_includes(source: Source, edits: Sequence[Edit]) -> list[Edit]:
    needed = [(name, _uses(source, text)) for text, name in _HEADERS.items() if _writes(edits, text)]
    includes = (edit for name, uses in needed for edit in header.includes(source, name, uses))
    return [edit._replace(path=source.path) for edit in dict.fromkeys([*includes, *edits])]
