"""Runs the checks over each job that is torch's, and names the files that cannot be read."""

import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.fixers.build.files import architectures, closing_scan, standard
from thc2aten.fixers.build.files.cmake_versions import cmake_versions
from thc2aten.fixers.build.files.installs import isolated_installs
from thc2aten.fixers.build.files.libraries import dropped_libraries
from thc2aten.fixers.build.files.product_paths import product_paths
from thc2aten.fixers.build.files.toolkit_paths import toolkit_paths
from thc2aten.project import Project
from thc2aten.project.jobs import Job, compiled, is_for_lua, jobs, linked_names
from thc2aten.project.toolkit import Toolkit

_CHECKS = [
    ("library-flags", standard.abi),
    ("cmake-minimum", cmake_versions),
    ("stale-path", product_paths),
    ("build-isolation", isolated_installs),
]
_MAY_BE_DEAD = re.compile(r"(?:sm|compute)_(?:[2-6]\d|7[02])\b|(?:\+\+|STANDARD +)1[147]\b|ABI=0|nvToolsExt")


def sites(project: Project, cuda: Toolkit) -> Iterator[Site]:
    found: dict[tuple[str, Path | None, int], Site] = {}
    for job in jobs(project):
        checked = [s._replace(rule=rule) for rule, check in _CHECKS * job.is_torch for s in check(job)]
        if job.is_torch:
            checked += (site._replace(rule="dropped-library") for site in dropped_libraries(job, cuda))
            checked += (site._replace(rule="stale-path") for site in toolkit_paths(job, cuda))
            for_toolkit = [*architectures.sites(job, cuda), *standard.standards(job, cuda)]
            checked += (site._replace(rule="library-flags") for site in for_toolkit)
        related = [*job.users, *(_sources_of_a_named_build(job) if checked else ())]
        for site in (*checked, *_unread(job)):
            found.setdefault((site.rule, site.path, site.offset), site._replace(related=related))
    for site in closing_scan.sites(project, filter(_may_be_torch, jobs(project)), cuda):
        found.setdefault((site.rule, site.path, site.offset), site)
    return iter(found.values())


def _may_be_torch(job: Job) -> bool:
    """What ties a build to torch may itself stand where it is not followed."""
    if job.is_torch or job.scripts or job.against_torch or job.users:
        return job.is_torch
    return any(_names_a_torch_build(job, file.text) for file in job.files.values())


def _sources_of_a_named_build(job: Job) -> list[Path]:
    """A binding's folder is often named without the library above it, which has to compile too."""
    project = job.project
    folders = [path for path in project.finder.named if path != project.root and path.is_dir()]
    if not any(path.is_relative_to(folder) for path in (job.path, *job.users) for folder in folders):
        return []
    units = [path for command in job.commands for path in compiled(project, command)]
    needed = dict.fromkeys([*units, *(header for path in units for header in project.includes.below(path))])
    return [path for path in needed if not project.finder.reason_to_leave(path)]


def _unread(job: Job) -> Iterator[Site]:
    for source in job.project.sources(job.unread):
        if job.is_torch or _names_a_torch_build(job, source.text):
            problem = job.unread[source.path]
            yield Site(
                problem.offset,
                message=f"this build file is left whole, because {problem}",
                severity="error" if _MAY_BE_DEAD.search(source.text) else "warning",
                path=source.path,
                rule="build-unread",
            )


def _names_a_torch_build(job: Job, text: str) -> bool:
    """All that can be told of a file without reading it."""
    if job.language != "shell" and "torch" in text.lower() and not is_for_lua(text):
        return True
    for script in job.project.containing("cpp_extension"):
        if script.path.is_relative_to(job.folder):
            if script.path.name in text or any(_names_product(text, name) for name in linked_names(script)):
                return True
    return False


def _names_product(text: str, name: str) -> bool:
    """A library's name may be short, so it counts only as a word, or after `lib`."""
    stem = Path(name).stem
    if not stem.startswith("lib"):
        return bool(stem) and stem in text
    return stem in text or stem.removeprefix("lib") in re.findall(r"[\w./-]+", text)
