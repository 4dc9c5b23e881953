"""Include folders in build scripts. Relative ones stop working because ninja compiles elsewhere."""

import posixpath
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.compiling import include_moves
from thc2aten.fixers.build.compiling.imports import import_of_os
from thc2aten.fixers.build.compiling.include_flags import absolute, folder_of, prefix_of
from thc2aten.fixers.build.compiling.include_folders import (
    hides_a_supplied_header,
    may_be_from_build_folder,
    may_be_several,
    share_a_header,
)
from thc2aten.project import Project, Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.builds import Build, builds, scripts
from thc2aten.project.builds.destinations import reached_by
from thc2aten.project.builds.flow import Value
from thc2aten.project.python import meanings
from thc2aten.syntax.python.edits import replace

_COMPILER_OPTIONS = {"include_dirs", "extra_compile_args"}
_STAYS_A_FLAG = 'Under a folder with "arch" in its name, this flag keeps torch from choosing architectures'


@on_project("python")
def build_include_path(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    for script in scripts(project, selected):
        # load() has always compiled in its build folder, and makes extra_include_paths absolute itself.
        declared = [build for build in builds(script) if build.is_torch and not build.is_jit]
        if not _turns_ninja_off(script):
            yield from _relative_folders(script, declared)
            yield from _relative_flags(script, declared)


def _turns_ninja_off(script: Source) -> bool:
    module = script.module
    for name in module.identifiers("use_ninja"):
        if name.parent and module.field(name.parent, "value") == "False":
            return True
    return False


def _relative_folders(script: Source, declared: list[Build]) -> Iterator[Site]:
    for folder in dict.fromkeys(value for build in declared for value in build.argument("include_dirs")):
        if _is_relative(folder, ""):
            yield _site(script, folder, [replace(folder.node, absolute(folder.text))])


def _relative_flags(script: Source, declared: list[Build]) -> Iterator[Site]:
    users = _users_of_relative_flags(declared)
    if not users:
        return
    for_nvcc = {flag for build in declared for flag in build.nvcc_flags()}
    moving = _movable(script, declared, users, for_nvcc)
    moved = include_moves.edits_for(script, moving) if moving else []
    if moved:
        yield _site(script, next(iter(moving)), moved)
    for flag in users:
        if moved and flag in moving:
            continue
        quote = next((character for character in flag.text if character in "\"'"), '"')
        option = f"{quote}-I{quote} + " if prefix_of(flag) else ""
        site = _site(script, flag, [replace(flag.node, option + absolute(folder_of(flag)))])
        yield site._replace(notice=_STAYS_A_FLAG if site.edits and flag in for_nvcc else "")


def _users_of_relative_flags(declared: list[Build]) -> dict[Value, list[Build]]:
    users: dict[Value, list[Build]] = {}
    is_relative = cache(lambda flag: _is_relative(flag, prefix_of(flag)))
    for build in declared:
        relative = list(filter(is_relative, build.flags()))
        computed = _computed_folders(build) if relative else set()
        for flag in relative:
            # A flag does no harm if `include_dirs` has the same folder.
            if not all(
                posixpath.normpath(text.removeprefix("-I")) in computed for text in flow.strings(flag)
            ):
                users.setdefault(flag, []).append(build)
    return users


def _computed_folders(build: Build) -> set[str]:
    """The known ends of those `include_dirs` that start with a computed folder."""
    found = set()
    for value in build.argument("include_dirs"):
        for text in flow.strings(value):
            _, start, end = posixpath.normpath(text).rpartition(f"{flow.UNKNOWN}/")
            if start:
                found.add(end)
    return found


def _movable(
    script: Source, declared: list[Build], users: dict[Value, list[Build]], for_nvcc: set[Value]
) -> dict[Value, list[Build]]:
    """The flags whose folders go to `include_dirs`. A folder that nvcc needs leaves every list of flags."""
    if share_a_header(script, list(users)) or _reads_folders_back(script):
        return {}
    if include_moves.would_overtake_a_folder(script, declared, users):
        return {}
    wanted = {folder_of(flag) for flag in users if flag in for_nvcc}
    shared = {flag for build in set(builds(script)) - set(declared) for flag in build.flags()}
    found = {}
    for flag, own in users.items():
        if folder_of(flag) not in wanted or flag in shared or not reached_by(flag) <= _COMPILER_OPTIONS:
            continue
        if may_be_from_build_folder(script, flag) or hides_a_supplied_header(script, flag):
            continue
        if not may_be_several(flag) and all(include_moves.can_move(flag, build) for build in own):
            found[flag] = own
    return found


def _site(script: Source, value: Value, edits: list[Edit]) -> Site:
    site = Site(value.node.start_byte, path=value.source.path)
    reached = reached_by(value)
    if reached.isdisjoint(_COMPILER_OPTIONS):  # the code on the way may well make it absolute
        return site._replace(severity="warning")
    if value.source is not script or _changes_folder(script) or may_be_several(value):
        return site
    first = min(edit.start for edit in edits)
    ahead = script.module.root.descendant_for_byte_range(first, first) or value.node
    imports = import_of_os(script.module, ahead)
    if imports is None:
        return site
    site = site._replace(edits=[*imports, *edits])
    if may_be_from_build_folder(script, value) or hides_a_supplied_header(script, value):
        return site._replace(safe=False, severity="warning")
    # Other readers may need it relative, as setuptools does its sources.
    is_read_back = "include_dirs" in reached and _reads_folders_back(script)
    return site._replace(safe=reached <= _COMPILER_OPTIONS and not is_read_back)


def _changes_folder(script: Source) -> bool:
    return script.module.remember("changes folder", lambda: meanings.names_any(script, "chdir"))


def _reads_folders_back(script: Source) -> bool:
    """Whether a script reads an extension's `include_dirs`, perhaps to put another folder ahead of each."""

    def find() -> bool:
        members = flow.attributes_named(script, "include_dirs")
        return any(not reached_by(member) <= _COMPILER_OPTIONS for member in members)

    return script.module.remember(("reads folders back", script), find)


def _is_relative(value: Value, prefix: str) -> bool:
    return all(flags.is_relative(text, prefix) and " -" not in text for text in flow.strings(value))
