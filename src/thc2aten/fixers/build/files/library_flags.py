"""The entry of these rules. Every hook run passes here, so it reads little."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.project import Project
from thc2aten.project.files.text import language_of, may_build


@on_project(also=["cmake-minimum", "dropped-library", "stale-path", "build-isolation", "build-unread"])
def library_flags(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    scripts = project.sources(path for path in selected if language_of(path) == "python")
    links = ("cpp_extension" in s.text and ("libraries" in s.text or "extra_" in s.text) for s in scripts)
    files = (project.text(path) for path in selected if language_of(path) == "build")
    if any(map(may_build, files)) or any(links):
        from thc2aten.fixers.build.files.sites import sites

        yield from sites(project, settings.cuda)
