"""The native files that a build is seen to compile."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from thc2aten.project.builds import builds, flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.project import Project, Source
from thc2aten.syntax.python import guards
from thc2aten.syntax.python.tree import items

_ENDINGS = (*TRANSLATION_UNITS, ".c*", ".cu*")
_CHOICES = ("identifier", "conditional_expression", "parenthesized_expression")
_TAKING_AWAY = ("remove", "pop", "filter", "difference")


def by_script(script: Source) -> list[Path]:
    """The sources of its torch extensions. One that cannot be traced, or may be filtered out, is left out."""
    return by_builds(script, builds.builds(script))


def by_builds(script: Source, chosen: Iterable[builds.Build]) -> list[Path]:
    """The same for some of its extensions."""
    found: dict[Path, None] = {}
    seen: set[flow.Key] = set()
    for build in chosen:
        positional, keywords = script.module.arguments(build.call.node)
        given = [keywords["sources"]] if "sources" in keywords else positional[1:2]
        if build.is_torch and given and not guards.guard(script.module, build.call.node):
            for pattern in _patterns(Value(script, given[0]), seen):
                found.update(dict.fromkeys(_matching(script, pattern)))
    return list(found)


def by_build_files(project: Project) -> list[Path]:
    """What Makefiles, CMake and shell scripts compile against torch."""

    def find() -> Iterator[Path]:
        from thc2aten.project.builds import jobs

        for job in jobs.jobs(project):
            for command in job.against_torch:
                yield from jobs.compiled(project, command)

    return project.remember("compiled by build files", lambda: list(dict.fromkeys(find())))


def untraced(script: Source) -> list[Path]:
    """The sources below a script that none of its extensions is seen to compile, and so any of them may."""
    traced = set(by_script(script))
    return [path for path in _units_under(script.project, script.path.parent) if path not in traced]


def _patterns(value: Value, seen: set[flow.Key]) -> Iterator[str]:
    """The known end of each path or wildcard that a list of sources is made of."""
    module, node = value.source.module, value.node
    if value.key in seen or guards.guard(module, node):
        return
    seen.add(value.key)
    if module.field(node, "operator") == "-" or any(part.type == "if_clause" for part in items(node)):
        return
    # A choice is followed step by step, since a guard may stand around any one of its values.
    texts = [] if node.type in _CHOICES else flow.strings(value)
    if paths := [text for text in texts if text.endswith(_ENDINGS)]:
        yield from (path.rpartition(flow.UNKNOWN)[2] for path in paths)
        return
    for part in flow.parts(value):
        yield from _patterns(part, seen)


def _matching(script: Source, pattern: str) -> list[Path]:
    project, folder = script.project, script.path.parent
    is_anchored = "*" in pattern and not pattern.startswith("/")
    pattern = pattern.lstrip("/")
    if "*" in pattern and any(f"{method}(" in script.text for method in _TAKING_AWAY):
        return []
    for start in (folder, project.root):
        named = glob.glob(pattern, root_dir=start, recursive=True)
        paths = [Path(os.path.normpath(start / name)) for name in sorted(named)]
        if held := [project.finder.real(path) for path in paths if project.holds(path)]:
            return held
    if is_anchored:
        return []
    # The folder in front is not known, so there must be only one that fits.
    fitting = [path for path in _units_under(project, folder) if path.match(pattern)]
    return fitting if len({path.parent for path in fitting}) == 1 else []


def _units_under(project: Project, folder: Path) -> list[Path]:
    def find() -> list[Path]:
        return [p for p in project.files("c++") if p.suffix in TRANSLATION_UNITS and p.is_relative_to(folder)]

    return project.remember(("units under", folder), find)
