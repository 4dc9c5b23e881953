"""Runs the checks over each job that is torch's, and names the files that cannot be read."""

import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.fixers.build.dead_words import refused_in
from thc2aten.fixers.build.dropped import is_dropped
from thc2aten.fixers.build.files import architectures, closing_scan, other_uses, standard
from thc2aten.fixers.build.files.abi import abi
from thc2aten.fixers.build.files.cmake_versions import cmake_versions
from thc2aten.fixers.build.files.installs import isolated_installs
from thc2aten.fixers.build.files.libraries import dropped_libraries
from thc2aten.fixers.build.files.product_paths import product_paths
from thc2aten.fixers.build.files.toolkit_paths import toolkit_paths
from thc2aten.project import Project
from thc2aten.project.builds.jobs import Job, compiled, is_for_lua, jobs, linked_names
from thc2aten.project.known.toolkit import Toolkit

_OTHER_DEAD_FLAGS = re.compile(r"(?:\+\+|STANDARD +)1[147]\b|ABI=0")


def sites(project: Project, cuda: Toolkit) -> Iterator[Site]:
    found: dict[tuple[str, Path | None, int], Site] = {}
    for job in jobs(project):
        checked = list(_checked(job, cuda)) if job.is_torch else []
        related = [*job.users, *(_sources_of_a_named_build(job) if checked else ())]
        for site in (*checked, *_unread(job, cuda)):
            found.setdefault((site.rule, site.path, site.offset), site._replace(related=related))
    for site in closing_scan.sites(project, filter(_may_be_torch, jobs(project)), cuda):
        found.setdefault((site.rule, site.path, site.offset), site)
    return iter(found.values())


def _checked(job: Job, cuda: Toolkit) -> Iterator[Site]:
    checks = [
        ("library-flags", abi(job)),
        ("cmake-minimum", cmake_versions(job)),
        ("stale-path", product_paths(job)),
        ("build-isolation", isolated_installs(job)),
        ("dropped-library", dropped_libraries(job, cuda)),
        ("stale-path", toolkit_paths(job, cuda)),
        ("library-flags", architectures.sites(job, cuda)),
        ("library-flags", standard.standards(job, cuda)),
    ]
    for rule, found in checks:
        for site in found:
            if rule == "library-flags" and other_uses.changes_what_is_sought(job.files.values(), site.edits):
                site = site._replace(safe=False, message=f"{site.message}; the build looks for this flag")
            yield site._replace(rule=rule)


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


def _unread(job: Job, cuda: Toolkit) -> Iterator[Site]:
    for source in job.project.sources(job.unread):
        if job.is_torch or _names_a_torch_build(job, source.text):
            problem = job.unread[source.path]
            yield Site(
                problem.offset,
                message=f"this build file is left whole, because {problem}",
                severity="error" if _holds_a_dead_flag(source.text, cuda) else "warning",
                path=source.path,
                rule="build-unread",
            )


def _holds_a_dead_flag(text: str, cuda: Toolkit) -> bool:
    if "nvToolsExt" in text and is_dropped("nvToolsExt", cuda):
        return True
    return bool(refused_in(text, cuda) or _OTHER_DEAD_FLAGS.search(text))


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
