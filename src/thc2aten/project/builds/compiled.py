"""The native files that a whole script, or the project's build files, are seen to compile."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from thc2aten.project.builds import inventory, source_lists
from thc2aten.project.builds.builds import Build, builds
from thc2aten.project.project import Project, Source


def by_script(script: Source) -> list[Path]:
    """The sources of the torch extensions that a Python file declares, less those of torch.utils.ffi."""
    return script.project.remember(("compiled by", script), lambda: by_builds(script, builds(script)))


def by_builds(script: Source, chosen: Iterable[Build]) -> list[Path]:
    """The sources of some of the torch extensions that a Python file declares."""
    found: dict[Path, None] = {}
    for build in chosen:
        if build.is_torch and (extension := inventory.declared_by(build.call)):
            found.update(dict.fromkeys(extension.sources))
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
    units = source_lists.units_under(script.project, script.path.parent)
    return [path for path in units if path not in traced]


def extensions_of(native: Source) -> list[inventory.Extension]:
    """The extensions that Python is seen to compile a native file into, by itself or as a header."""
    project = native.project

    def index() -> dict[Path, list[inventory.Extension]]:
        found: dict[Path, list[inventory.Extension]] = {}
        for extension in inventory.declared(project):
            included = (path for unit in extension.sources for path in project.includes.below(unit))
            for path in dict.fromkeys([*extension.sources, *included]):
                found.setdefault(path, []).append(extension)
        return found

    return project.remember("extensions by file", index).get(native.path, [])
