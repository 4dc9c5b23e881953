"""Traces the list of sources that a builder is given to the project's files."""

import glob
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from thc2aten.project.builds import builders, flow
from thc2aten.project.builds.flow import Value, joins
from thc2aten.project.builds.flow.variables import READS
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.guards import python as guards
from thc2aten.project.project import Project, Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python.tree import items

_ENDINGS = (*TRANSLATION_UNITS, ".c*", ".cu*")
_CHOICES = ("identifier", "attribute", "conditional_expression", "parenthesized_expression")
_TAKING_AWAY = ("remove", "pop", "filter", "difference")
_KNOWN_ENDING = re.compile(r"\.\w+\Z")
_SAME_FILES = ("builtins.sorted", "builtins.list", "builtins.set")
_OF_LISTS = (
    *("list", "tuple", "set", "list_splat", "list_comprehension", "call"),
    *("binary_operator", "conditional_expression", "parenthesized_expression"),
)


def trace(sources: Value, folder: Path) -> list[Path]:
    """The files that a script run in `folder` lists. One that is guarded or may be taken out is left out."""
    found: dict[Path, None] = {}
    for pattern in _patterns(sources):
        found.update(dict.fromkeys(_matching(sources.source, folder, pattern)))
    return list(found)


def has_known_endings(sources: Value) -> bool:
    """Whether every file of a list is written out, as a path or a wildcard, from its last dot on."""

    def is_leaf(value: Value) -> bool:
        return value.role == "element" or (value.node.type == "call" and _callee(value) not in _SAME_FILES)

    def step(value: Value) -> list[Value]:
        if listed := _put_in_a_folder(value):
            return [listed]
        found = flow.parts(value)
        return found[1:] if value.node.type == "call" else found

    def is_known(value: Value) -> bool:
        if not is_leaf(value):
            return flow.is_traced(value) if value.node.type in READS else value.node.type in _OF_LISTS
        if value.role != "element":
            pattern = builders.argument(value, "pathname", 0) if _callee(value) == "glob.glob" else None
            return pattern is not None and all(map(_KNOWN_ENDING.search, flow.strings(pattern)))
        return all(map(_KNOWN_ENDING.search, flow.strings(value)))

    return all(map(is_known, flow.trace(sources, step, stop=is_leaf)))


def _put_in_a_folder(value: Value) -> Value | None:
    """The `names` of `[join(folder, name) for name in names]`, which is often assigned to `names` again."""
    if value.node.type != "list_comprehension" or value.child("body").node.type != "call":
        return None
    parts = joins.parts(value.child("body"))
    loops = (value.at(each) for each in items(value.node) if each.type == "for_in_clause")
    return next(
        (each.child("right") for each in loops if parts and each.child("left").text == parts[-1].text), None
    )


def _callee(call: Value) -> str | None:
    return meanings.callee(call.source, call.node)


def units_under(project: Project, folder: Path) -> list[Path]:
    def index() -> dict[Path, list[Path]]:
        found: dict[Path, list[Path]] = {}
        for path in project.files("c++"):
            if path.suffix in TRANSLATION_UNITS:
                for above in path.parents:
                    found.setdefault(above, []).append(path)
        return found

    return project.remember("units by folder", index).get(folder, [])


def _patterns(sources: Value) -> Iterator[str]:
    """The known end of each path or wildcard that a list of sources is made of."""
    paths_of = cache(_paths)

    def step(value: Value) -> list[Value]:
        return [] if paths_of(value) else flow.parts(value)

    for value in flow.trace(sources, step, stop=_may_be_left_out):
        if not _may_be_left_out(value):
            yield from (path.rpartition(flow.UNKNOWN)[2] for path in paths_of(value))


def _paths(value: Value) -> list[str]:
    # A choice is followed step by step, since a guard may stand around any one of its values.
    if value.node.type in _CHOICES:
        return []
    # Most sums are of lists, and spelling one out costs as much as all the sums before it.
    if value.source.module.field(value.node, "operator") == "+":
        if not any(map(_may_end_a_path, flow.strings(value.child("right")))):
            return []
    return [text for text in flow.strings(value) if text.endswith(_ENDINGS)]


def _may_end_a_path(text: str) -> bool:
    return text.endswith(_ENDINGS) or any(ending.endswith(text) for ending in _ENDINGS)


def _may_be_left_out(value: Value) -> bool:
    module, node = value.source.module, value.node
    is_filtered = module.field(node, "operator") == "-" or any(p.type == "if_clause" for p in items(node))
    return is_filtered or guards.may_be_guarded(value.source, node)


def _matching(script: Source, folder: Path, pattern: str) -> list[Path]:
    project = script.project
    is_anchored = "*" in pattern and not pattern.startswith("/")
    pattern = pattern.lstrip("/")
    if "*" in pattern and _takes_away(script):
        return []
    for start in (folder, project.root):
        named = glob.glob(pattern, root_dir=start, recursive=True)
        paths = [Path(os.path.normpath(start / name)) for name in sorted(named)]
        if held := [project.finder.real(path) for path in paths if project.holds(path)]:
            return held
    if is_anchored:
        return []
    # The folder in front is not known, so there must be only one that fits.
    fitting = [path for path in units_under(project, folder) if path.match(pattern)]
    return fitting if len({path.parent for path in fitting}) == 1 else []


def _takes_away(script: Source) -> bool:
    """Whether it calls anything that may drop some of the files that a wildcard finds."""
    module = script.module
    callees = (module.field(call, "function") for call in module.nodes("call"))
    return module.remember("takes away", lambda: any(callee.endswith(_TAKING_AWAY) for callee in callees))
