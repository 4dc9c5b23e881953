"""The entry of all the rules for Makefiles, CMake files and shell scripts, which `sites` then runs.

Every hook call passes here, so the readers are imported only once there is something to read.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.project import Project, Source
from thc2aten.project.builds.programs import may_build
from thc2aten.project.files.text import language_of

_OF_BUILD_FILES = ("cmake-minimum", "dropped-library", "stale-path", "build-isolation", "build-unread")


@on_project(also=[*_OF_BUILD_FILES, "old-pybind11", "empty-submodule"])
def library_flags(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    has_build_files = may_build(project, selected) or _may_link_a_product(project, selected)
    if has_build_files:
        from thc2aten.fixers.build.files.sites import sites

        yield from sites(project, settings.cuda)
    python = project.sources(path for path in selected if language_of(path) == "python")
    scripts = [source for source in python if source.may_contain("cpp_extension")]
    if has_build_files or _may_name_foreign_code(project, scripts):
        from thc2aten.fixers.build import vendored

        yield from vendored.sites(project, scripts, has_build_files)


def _may_name_foreign_code(project: Project, scripts: list[Source]) -> bool:
    if scripts and project.holds(project.root / ".gitmodules"):
        return True
    return any(script.may_contain("include_dirs", "include_paths", "-I") for script in scripts)


def _may_link_a_product(project: Project, selected: Sequence[Path]) -> bool:
    """Naming a build script also mends the build of the libraries that it links."""
    python = [path for path in selected if language_of(path) == "python"]
    if not python:
        return False
    from thc2aten.project.builds import builders, linking

    sources = (source for source in project.sources(python) if source.may_contain(builders.SHARED_PART))
    links = any(builders.uses_cpp_extension(source) and linking.linked_names(source) for source in sources)
    return links and may_build(project, project.files("build"))
