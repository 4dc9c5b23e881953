"""The rules old-pybind11 and empty-submodule, for the code of other projects that a build needs."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.fixers.build.files.cmake_minimum import has_floor
from thc2aten.project import Project, Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.builds import foreign
from thc2aten.project.builds.foreign import Naming
from thc2aten.project.builds.jobs import Job, jobs
from thc2aten.project.known.targets import dotted

Release = tuple[int, ...]

# The first releases of pybind11 that work with each.
_FOR_PYTHON_3_11 = (2, 9, 2)
_FOR_CMAKE_4 = (2, 11)
_FOR_NUMPY_2 = (2, 12)
_TORCH_OF_THAT_TIME = (1, 11)  # it came in March 2022, as did the first pybind11 for Python 3.11

_VERSION_HEADERS = ("pybind11/detail/common.h", "pybind11/common.h")
_FETCH = ("fetchcontent_declare", "externalproject_add")
_TAG = re.compile(r"(?:^|/)v(\d+(?:\.\d+)+)(?:\.tar\.gz|\.zip)?$")


def sites(project: Project, scripts: Iterable[Source], with_build_files: bool) -> Iterator[Site]:
    for folder, naming in foreign.missing_submodules(project).items():
        yield _empty_submodule(project, folder, naming)._replace(path=naming.file, offset=naming.offset)
    builds = [job for job in jobs(project) if job.is_torch] if with_build_files else []
    namings = [naming for job in builds for naming in foreign.by_job(job)]
    namings += (each for script in scripts for each in foreign.by_script(script))
    yield from _copies(project, namings)
    for job in builds:
        yield from _downloads(job)


def _empty_submodule(project: Project, folder: Path, naming: Naming) -> Site:
    start = f"the submodule {_shown(project, folder)} is empty"
    user = project.source(naming.file)
    if folder.name == "pybind11" and naming.is_sure and user and is_older(user, _TORCH_OF_THAT_TIME):
        message = f"{start}, and the project is older than any pybind11 that compiles with Python 3.11"
        return Site(0, message=message, rule="old-pybind11")
    return Site(0, message=f"{start}, so its version and its code are unknown", rule="empty-submodule")


def _copies(project: Project, namings: Iterable[Naming]) -> Iterator[Site]:
    """Each copy is reported once, where the project's own files first name it."""
    seen: set[Path] = set()
    for naming in sorted(namings, key=lambda naming: not naming.is_sure):
        is_added = naming.program == "add_subdirectory"
        headers = naming.target / "include" if is_added else naming.target
        if headers in seen or project.finder.reason_to_leave(naming.file):
            continue
        seen.add(headers)
        release = _release_in(project, headers)
        if release:
            for site in _judged(project, f"{_shown(project, naming.target)} is", release, naming.is_sure):
                yield site._replace(path=naming.file, offset=naming.offset)


def _downloads(job: Job) -> Iterator[Site]:
    """Only the first download is judged, since each of several branches may name the same release."""
    for command in job.commands:
        if command.program in _FETCH and any("pybind/pybind11" in text for text in command.texts):
            if tag := next(filter(None, map(_TAG.search, command.texts)), None):
                release, statement = tuple(map(int, tag[1].split("."))), command.statement
                is_added = command.program == _FETCH[0] and not has_floor(job, statement.file)
                stops_cmake = is_added and _is_before(release, _FOR_CMAKE_4)
                is_sure = foreign.is_sure(job, statement)
                for site in _judged(job.project, "the build fetches", release, is_sure, stops_cmake):
                    yield site._replace(path=statement.file.path, offset=statement.start)
                return


def _judged(
    project: Project, subject: str, release: Release, is_sure: bool, stops_cmake: bool = False
) -> Iterator[Site]:
    """Only a download can stop CMake, since cmake-minimum gets it past a copy."""
    start = f"{subject} pybind11 {dotted(release)}, which"
    faults = ["does not compile with Python 3.11 or later"] if _is_before(release, _FOR_PYTHON_3_11) else []
    if stops_cmake:
        faults.append("has a cmake_minimum_required that CMake 4 refuses")
    if faults:
        site = Site(0, message=f"{start} {', and '.join(faults)}", rule="old-pybind11")
        yield site if is_sure else site._replace(severity="warning")
    elif _is_before(release, _FOR_NUMPY_2) and any(map(_includes_arrays, project.mentioning("pybind11"))):
        message = f"{start} gives the arrays that it makes wrong strides under NumPy 2"
        yield Site(0, message=message, severity="warning", rule="old-pybind11")


def _is_before(release: Release, first: Release) -> bool:
    """A branch such as `v2.9` is its last release."""
    return release < first[: len(release)]


def _includes_arrays(source: Source) -> bool:
    if source.project.finder.reason_to_leave(source.path):
        return False
    return any(each.header in ("pybind11/numpy.h", "pybind11/eigen.h") for each in source.code.includes)


def _release_in(project: Project, headers: Path) -> Release:
    """The release of the pybind11 that a folder on the include path brings. Empty if there is none."""
    for header in project.sources(filter(project.holds, (headers / name for name in _VERSION_HEADERS))):
        release: list[int] = []
        for part in ("MAJOR", "MINOR", "PATCH"):
            macros = header.macros(f"PYBIND11_VERSION_{part}")
            bodies = [owner.text[slice(*macro.body)].strip() for owner, macro in macros]
            if not bodies or not bodies[0].isdecimal():
                break
            release.append(int(bodies[0]))
        if len(release) > 1:
            return tuple(release)
    return ()


def _shown(project: Project, folder: Path) -> str:
    return folder.relative_to(project.root).as_posix()
