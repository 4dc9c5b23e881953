"""Runs each rule's checks over the jobs that are torch's, and keeps one site for each place."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.fixers.build.files import architectures, closing_scan, find_cuda, sought_flags
from thc2aten.fixers.build.files.abi import abi
from thc2aten.fixers.build.files.build_isolation import build_isolation
from thc2aten.fixers.build.files.build_unread import build_unread
from thc2aten.fixers.build.files.cmake_minimum import cmake_minimum
from thc2aten.fixers.build.files.common import remembered
from thc2aten.fixers.build.files.dropped_library import dropped_library
from thc2aten.fixers.build.files.stale_path.product_paths import product_paths
from thc2aten.fixers.build.files.stale_path.toolkit_paths import toolkit_paths
from thc2aten.fixers.build.files.standard import standards
from thc2aten.fixers.build.files.ties import may_be_torch
from thc2aten.project import Project
from thc2aten.project.builds.jobs import Job, compiled, jobs, partly_followed
from thc2aten.project.known.toolkit import Toolkit

_Place = tuple[str, Path | None, int]


def sites(project: Project, cuda: Toolkit) -> Iterator[Site]:
    for site in _one_for_each_place(_all_sites(project, cuda)):
        if site.safe and any(edit.path in partly_followed(project) for edit in site.edits):
            site = site._replace(
                safe=False, message=f"{site.message}; a build that is past a limit uses this"
            )
        yield site


def _all_sites(project: Project, cuda: Toolkit) -> Iterator[Site]:
    for job in jobs(project):
        checked = list(_checked(job, cuda)) if job.is_torch else []
        unread = [site._replace(rule="build-unread") for site in build_unread(job, cuda)]
        if checked or unread:
            related = [*job.users, *_sources_of_a_named_build(job)] if checked else job.users
            yield from (site._replace(related=related) for site in (*checked, *unread))
    yield from closing_scan.sites(project, filter(may_be_torch, jobs(project)), cuda)


def _one_for_each_place(found: Iterable[Site]) -> Iterator[Site]:
    """The first stands, unless it and a later one only insert.

    Commands that share an old flag may each gain a setting of their own. They are then reported once,
    with all the insertions, which are safe only if each is.
    """
    kept: dict[_Place, Site] = {}
    insertions: dict[_Place, dict[Edit, None]] = {}
    for site in found:
        place = (site.rule, site.path, site.offset)
        if place not in kept:
            kept[place] = site
            if _only_inserts(site):
                insertions[place] = dict.fromkeys(site.edits)
        elif place in insertions and _only_inserts(site):
            insertions[place].update(dict.fromkeys(site.edits))
            if kept[place].safe and not site.safe:
                kept[place] = site._replace(related=kept[place].related)
    for place, site in kept.items():
        yield site._replace(edits=list(insertions[place])) if place in insertions else site


def _only_inserts(site: Site) -> bool:
    return bool(site.edits) and all(edit.start == edit.end for edit in site.edits)


def _checked(job: Job, cuda: Toolkit) -> Iterator[Site]:
    checks = [
        ("library-flags", abi(job)),
        ("cmake-minimum", cmake_minimum(job)),
        ("stale-path", product_paths(job)),
        ("build-isolation", build_isolation(job)),
        ("dropped-library", dropped_library(job, cuda)),
        ("stale-path", toolkit_paths(job, cuda)),
        ("library-flags", architectures.sites(job, cuda)),
        ("library-flags", find_cuda.own_lists(job, cuda)),
        ("library-flags", standards(job, cuda)),
    ]
    for rule, found in checks:
        for site in found:
            if rule == "library-flags" and sought_flags.changes_what_is_sought(job, site.edits):
                site = site._replace(safe=False, message=f"{site.message}; the build looks for this flag")
            yield site._replace(rule=rule)


def _sources_of_a_named_build(job: Job) -> list[Path]:
    """A binding's folder is often named without the library above it, which has to compile too."""
    project = job.project
    folders = _named_folders(project)
    if not folders or all(folders.isdisjoint(path.parents) for path in (job.path, *job.users)):
        return []
    units = dict.fromkeys(path for command in job.compilers for path in compiled(project, command))
    needed = dict.fromkeys([*units, *(header for path in units for header in project.includes.below(path))])
    return [path for path in needed if not project.finder.reason_to_leave(path)]


@remembered
def _named_folders(project: Project) -> set[Path]:
    return {path for path in project.finder.named if path != project.root and path.is_dir()}
