"""Which torch the code was written for, judged on the project as it was read.

The files of an extension, Python too, are dated together by what would stop a newer torch from building or
running it. A file outside every extension is dated by those of the project's own that it cannot do without.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from thc2aten.core.model import Skip
from thc2aten.project.age import native_marks, newer_names, pins, python_marks
from thc2aten.project.age.dating import EARLIEST, NEVER, Mark, Release
from thc2aten.project.builds import compiled, inventory
from thc2aten.project.builds.extensions import is_vendored, may_be_vendored, members
from thc2aten.project.builds.inventory import folder_of, folders
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.operator import needs, operator_path
from thc2aten.project.project import Project, Source
from thc2aten.project.python import meanings
from thc2aten.syntax.cpp import words_of


def is_older(source: Source, release: Release) -> bool | None:
    """Whether the file was written for a torch before this release. None if that is not known."""
    project = source.project.original
    if project.from_torch:
        return project.from_torch < release
    return project.remember(
        ("older", source.path, release), partial(_is_older, project, source.path, release)
    )


def work_out(project: Project) -> None:
    """Dates every extension, so that workers which are forked afterwards need not each do it."""
    project = project.original
    if project.from_torch:
        return
    for extension in (*folders(project), None):
        if upper := _shared_bound(project, extension):
            _is_contradicted(project, extension, upper)


def _is_older(project: Project, path: Path, release: Release) -> bool | None:
    extension = folder_of(project, path)
    if upper := _upper_bound(project, path):
        if _is_contradicted(project, extension, upper):
            return None
        if upper.before <= release:
            return True
    return False if _needs(project, extension, release) else None


def inferred(project: Project, paths: Iterable[Path]) -> list[tuple[Path, Mark]]:
    """The upper bound of each extension that one of these files helps to date."""
    return [(folder or project.root, mark) for folder, mark in _dated_by(project, paths).items()]


def dated_with(project: Project, paths: Iterable[Path]) -> list[Path]:
    """The files whose age may no longer be known once these are migrated."""
    extensions = list(_dated_by(project, paths))
    if extensions and None not in extensions:
        extensions.append(None)
    return sorted(path for extension in extensions for path in members(project, extension))


def passed_over(project: Project, paths: Iterable[Path]) -> list[Skip]:
    """The requirements that might have dated these files, and could not be read."""
    if project.from_torch:
        return []
    places = {folder_of(project, path) or project.root for path in paths}
    unread = {path for folder in places for path in pins.unread(project, folder)}
    return [Skip(path, project.unreadable[path]) for path in sorted(unread) if path.suffix != ".py"]


def _dated_by(project: Project, paths: Iterable[Path]) -> dict[Path | None, Mark]:
    if project.from_torch:
        return {}
    found: dict[Path | None, Mark | None] = {}
    for source in project.sources(paths):
        extension = folder_of(project, source.path)
        if extension not in found and (_own_bound(source) or _is_outdated(source)):
            found[extension] = _shared_bound(project, extension)
    return {e: mark for e, mark in found.items() if mark and not _is_contradicted(project, e, mark)}


def _upper_bound(project: Project, path: Path) -> Mark | None:
    """The mark that the earliest release refuses, of the file itself or of its extension."""
    extension, source = folder_of(project, path), project.source(path)
    own = _own_bound(source) if source else None
    earliest = _earliest([own, _shared_bound(project, extension)])
    if earliest is not own and extension and source and source.language == "python":
        return earliest if _stands_or_falls_with(source, extension) else own
    return earliest


def _stands_or_falls_with(module: Source, extension: Path) -> bool:
    """Whether a module shares the age of the extension around it. It may have gone over to another."""
    project = module.project
    used = {folder_of(project, need.provider) for need in needs.of(module) if need.is_binary}
    return (extension in used or not used) and not _is_optional(project, extension)


def _own_bound(source: Source) -> Mark | None:
    def find() -> Mark | None:
        if source.language == "c++":
            return _earliest(native_marks.refusals(source))
        if source.language == "python":
            return _earliest(
                [*python_marks.failing_imports(source), *python_marks.instance_operators(source)]
            )
        return None

    return source.project.remember(("own bound", source.path), find)


def _shared_bound(project: Project, extension: Path | None) -> Mark | None:
    def find() -> Mark | None:
        sources = list(project.sources(members(project, extension)))
        found = [_build_bound(project, extension), *_operator_bounds(sources)]
        if not extension:
            found.append(_bound_from_extensions(project))
        pin = _pin_bound(project, extension or project.root)
        # A pin outlives the migration, and must not date what is written afterwards.
        if pin and (any(found) or any(map(_is_outdated, sources))):
            found.append(pin)
        return _earliest(found)

    return project.remember(("shared bound", extension), find)


def _build_bound(project: Project, extension: Path | None) -> Mark | None:
    """What stops every way of building an extension."""
    if not extension:
        return _bound_of_unlisted(project, extension)
    ways = []
    for script in folders(project)[extension]:
        if failure := _earliest(python_marks.failing_imports(script)):
            ways.append(failure)
        elif units := compiled.by_script(script):
            if not (refusal := _refusal(project, extension, units)):
                return None
            ways.append(refusal)
        elif meanings.names_any(script, "setup") or any(
            each.is_jit for each in inventory.declared_in(script)
        ):
            return _bound_of_unlisted(project, extension)
    return _latest(ways) if ways else _bound_of_unlisted(project, extension)


def _bound_of_unlisted(project: Project, extension: Path | None) -> Mark | None:
    """Where no script is seen to list the sources, a build file may. Otherwise any one might be all."""
    units = [path for path in members(project, extension) if path.suffix in TRANSLATION_UNITS]
    if not extension and folders(project):
        return None
    if built := units and sorted(set(units).intersection(compiled.by_build_files(project))):
        return _refusal(project, extension, built)
    return _latest(
        _refusal(project, extension, [unit.path]) for unit in project.sources(units) if unit.uses_torch
    )


def _refusal(project: Project, extension: Path | None, units: Iterable[Path]) -> Mark | None:
    """What stops a build of these sources, apart from those that it has taken from another project."""
    files = {file.path: file for unit in project.sources(units) for file in native_marks.included(unit)}
    is_own = not extension or not is_vendored(project, extension)
    telling = (file for file in files.values() if not (is_own and is_vendored(project, file.path.parent)))
    return _earliest(mark for file in telling for mark in native_marks.refusals(file, among=files))


def _operator_bounds(sources: Iterable[Source]) -> Iterator[Mark]:
    for source in sources:
        mark = _earliest(python_marks.instance_operators(source)) if source.language == "python" else None
        if mark and needs.is_imported(source):
            yield mark


def _bound_from_extensions(project: Project) -> Mark | None:
    """For the files outside them: the newest of the project's own extensions that they need."""
    bounds: dict[Path, Mark] = {}
    for folder in _needed_extensions(project):
        if not _is_optional(project, folder):
            mark = _shared_bound(project, folder)
            if not mark or _is_contradicted(project, folder, mark):
                return None
            bounds[folder] = mark
    return _latest(bounds[folder] for folder in sorted(bounds) if not may_be_vendored(project, folder))


def _needed_extensions(project: Project) -> Iterator[Path]:
    """The folder of each extension that a module outside them all cannot do without."""
    folder_names = {folder.name for folder in folders(project)}
    if not folder_names:
        return
    seen: set[Path] = set()
    for source in project.sources(path for path in members(project, None) if path.suffix == ".py"):
        is_on_path = operator_path.is_on_path(source)
        if not is_on_path and not any(map(source.may_name, folder_names)):
            continue
        for need in needs.of(source):
            folder = folder_of(project, need.provider)
            if not folder or folder in seen or need.is_optional:
                continue
            if is_on_path or _names_one(source, folder_names):
                seen.add(folder)
                yield folder


def _names_one(source: Source, folder_names: set[str]) -> bool:
    """Whether a module has the name of one of these folders in an import, a path or other code."""
    module = source.module
    return any(
        not folder_names.isdisjoint(words_of(module[node])) for node in module.nodes("identifier", "string")
    )


def _is_optional(project: Project, extension: Path) -> bool:
    """Whether Python gets along without an extension, so that its sources may have been left behind."""

    def group() -> dict[Path | None, list[needs.Need]]:
        found: dict[Path | None, list[needs.Need]] = {}
        for source in project.sources(sorted(operator_path.modules(project))):
            for need in needs.of(source):
                if need.is_binary:
                    found.setdefault(folder_of(project, need.provider), []).append(need)
        return found

    def look() -> bool:
        uses = project.remember("needs of extensions", group).get(extension, [])
        return bool(uses) and all(need.is_optional for need in uses)

    return project.remember(("optional extension", extension), look)


def _pin_bound(project: Project, folder: Path) -> Mark | None:
    latest = _latest(pins.pins(project, folder))
    return latest if latest and latest.before < NEVER and not pins.unread(project, folder) else None


def _is_outdated(source: Source) -> bool:
    return source.language == "c++" and native_marks.is_outdated(source)


def _is_contradicted(project: Project, extension: Path | None, upper: Mark) -> bool:
    def look() -> bool:
        natives = (s for s in project.sources(members(project, extension)) if s.language == "c++")
        if any(mark.since >= upper.before for source in natives for mark in native_marks.stand_ins(source)):
            return True
        return any(_lower_bounds(project, extension, upper.before))

    return project.remember(("contradicted", extension, upper.before), look)


def _needs(project: Project, extension: Path | None, release: Release) -> bool:
    """Whether the authors used something of this release or a later one."""

    def look() -> bool:
        return any(_lower_bounds(project, extension, release, with_ours=False))

    return project.remember(("needs", extension, release), look)


def _lower_bounds(
    project: Project, extension: Path | None, since: Release, with_ours: bool = True
) -> Iterator[Mark]:
    """What needs this release or a later one. `with_ours` counts what a migration may have written."""
    pin = min(pins.pins(project, extension or project.root), key=lambda pin: pin.since, default=None)
    if pin and pin.since >= since > EARLIEST:
        yield pin
    for source in project.sources(members(project, extension)):
        if source.language == "c++":
            yield from (mark for mark in native_marks.requirements(source) if mark.since >= since)
        else:
            yield from newer_names.marks(source, since, with_ours)


def _earliest(marks: Iterable[Mark | None]) -> Mark | None:
    return min(filter(None, marks), key=lambda mark: mark.before, default=None)


def _latest(marks: Iterable[Mark | None]) -> Mark | None:
    """The bound that holds whichever mark applies: none, if one of them is None."""
    found = []
    for mark in marks:
        if not mark:
            return None
        found.append(mark)
    return max(found, key=lambda mark: mark.before, default=None)
