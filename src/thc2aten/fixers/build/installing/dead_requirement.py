"""A requirement that pip can no longer install."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build.installing import requirements
from thc2aten.fixers.build.installing.requirements import Requirement
from thc2aten.project import Project, Source
from thc2aten.project.builds.builders import cpp_extension_users
from thc2aten.project.builds.builds import scripts

# PyPI has nothing under these names, or only a package that refuses to install.
_SUCCESSORS = {
    "cv2": "opencv-python",
    "opencv": "opencv-python",
    "pil": "Pillow",
    "pytorch": "torch",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "PyYAML",
}
_STILL_INSTALLS = "sklearn==0.0"
# The first releases with wheels for Python 3.10, the oldest that today's torch takes, and for 3.12.
_FIRST_WHEELS = {
    "h5py": ("3.6.0", "3.10.0"),
    "matplotlib": ("3.5.0", "3.7.3"),
    "numba": ("0.55.0", "0.59.0"),
    "numpy": ("1.21.2", "1.26.0"),
    "opencv-python": ("3.4.16.57", "3.4.17.63"),
    "pandas": ("1.3.3", "2.1.1"),
    "scikit-image": ("0.19.0", "0.22.0"),
    "scikit-learn": ("1.0.2", "1.3.1"),
    "scipy": ("1.7.2", "1.11.2"),
}


@on_project("python")
def dead_requirement(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    found: dict[tuple[Path, int], Site] = {}
    for script, own, told in _requirements(project, selected):
        for site in (*map(_misnamed, own + told), *map(_without_wheel, own), *_old_pins(told)):
            if site and site.path:
                earlier = found.get((site.path, site.offset), site)
                kept = site if earlier.severity else earlier  # a warning gives way to an error
                found[site.path, site.offset] = kept._replace(related=[*earlier.related, script.path])
    return iter(found.values())


def _requirements(
    project: Project, selected: Sequence[Path]
) -> Iterator[tuple[Source, list[Requirement], list[Requirement]]]:
    """Each script, with what its build installs and what the user may be told to install besides."""
    building = scripts(project, selected)
    for script in building:
        own = requirements.of_package(script)
        yield script, own, [each for each in requirements.of_guides(script) if each not in own]
    for script in project.sources(path for path in selected if path.name == "setup.py"):
        around = [] if script in building else requirements.of_package(script)
        if any(_misnamed(each) or _without_wheel(each) for each in around):
            if any(each.path.is_relative_to(script.path.parent) for each in cpp_extension_users(project)):
                yield script, [], around


def _misnamed(required: Requirement) -> Site | None:
    successor = _SUCCESSORS.get(required.name.lower())
    if not successor or required.has_marker:
        return None
    if required.name + "".join(required.clauses.split()) == _STILL_INSTALLS:
        return None
    # Any other bound is a release of the wrong package, or shuts out today's.
    end = required.clause_span.end if {"<", "~"} & set(required.clauses) or "==" in required.clauses else None
    fix = [Edit(required.start, end or required.clause_span.start, successor)]
    message = f"pip cannot install {required.name}; the package is {successor}"
    return Site(required.start, fix, message, path=required.source.path)


def _without_wheel(required: Requirement) -> Site | None:
    """pip would compile the old release, which takes long and mostly fails."""
    from packaging.version import InvalidVersion, Version

    firsts = _FIRST_WHEELS.get(required.name.lower().replace("_", "-"))
    pin = re.fullmatch(r"\s*(==)\s*([\w.]+)", required.clauses)
    if not firsts or not pin or required.has_marker:
        return None
    try:
        lacking = [
            python
            for python, first in zip(("3.10", "3.12"), firsts, strict=True)
            if Version(pin[2]) < Version(first)
        ]
    except InvalidVersion:
        return None
    if not lacking:
        return None
    at = required.clause_span.start + pin.start(1)
    message = f"{required.name} {pin[2]} has no wheel for Python {lacking[0]} or later"
    site = Site(required.start, [Edit(at, at + 1, ">")], message, safe=False, path=required.source.path)
    return site if len(lacking) > 1 else site._replace(severity="warning")


def _old_pins(told: list[Requirement]) -> Iterator[Site]:
    """One warning for each file, since the build does not need it."""
    by_file: dict[Path | None, list[Site]] = {}
    for site in filter(None, map(_without_wheel, told)):
        by_file.setdefault(site.path, []).append(site)
    for first, *others in by_file.values():
        more = f"; {len(others)} more in this file lack one for Python 3.12" if others else ""
        fix = [edit for site in (first, *others) for edit in site.edits]
        yield first._replace(edits=fix, message=first.message + more, severity="warning")
