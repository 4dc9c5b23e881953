"""A requirement that pip can no longer install."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build.installing import requirements
from thc2aten.fixers.build.installing.requirements import Requirement
from thc2aten.project import Project, Source, instructions
from thc2aten.project.builds.builders import cpp_extension_users
from thc2aten.project.builds.builds import scripts
from thc2aten.project.routes.planning import routes
from thc2aten.project.wording import has_match
from thc2aten.syntax.python.edits import literal_strings
from thc2aten.syntax.python.tree import Module, enclosing, quotes_of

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
_OF_CONDA = ("opencv", "pytorch", "yaml")
_STILL_INSTALLS = "sklearn==0.0"
# The first releases with wheels for Python 3.10, the oldest that today's torch takes, and for 3.12.
_FIRST_WHEELS = {
    "h5py": ("3.6.0", "3.10.0"),
    "matplotlib": ("3.5.0", "3.7.3"),
    "numba": ("0.55.0", "0.59.0"),
    "numpy": ("1.21.2", "1.26.0"),
    "opencv-python": ("4.5.4.58", "4.5.5.62"),
    "pandas": ("1.3.3", "2.1.1"),
    "scikit-image": ("0.19.0", "0.22.0"),
    "scikit-learn": ("1.0.2", "1.3.1"),
    "scipy": ("1.7.2", "1.11.2"),
}
_FIRST_WHEELS_OF_OPENCV_3 = ("3.4.16.57", "3.4.17.63")


@on_project("python")
def dead_requirement(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    found: dict[tuple[Path, int], Site] = {}
    for script, own, told in _requirements(project, selected):
        for site in _sites(script, own, told):
            if site and site.path:
                earlier = found.get((site.path, site.offset), site)
                kept = site if earlier.severity else earlier  # a warning gives way to an error
                found[site.path, site.offset] = kept._replace(related=[*earlier.related, script.path])
    return iter(found.values())


def _sites(script: Source, own: list[Requirement], told: list[Requirement]) -> Iterator[Site | None]:
    own = [each for each in own if each.is_entry]
    for required in own + told:
        site = _misnamed(required)
        if site and (_is_for_conda(required) or (required in own and _is_handled(script, required, own))):
            site = site._replace(safe=False, severity="warning")
        yield site
    if any(map(_without_wheel, own)) and _is_only_built_in_place(script):
        own, told = [], own + told
    yield from map(_without_wheel, own)
    yield from _old_pins(told)


def _is_handled(script: Source, required: Requirement, own: list[Requirement]) -> bool:
    """Whether the script has another use for the name: to filter it out, translate it or import it."""
    module, starts = script.module, {each.start for each in own if each.source is script}
    for string, text in literal_strings(module, module.root):
        if text != required.name:
            continue
        keyword = enclosing(string, "keyword_argument")
        if not keyword or module.field(keyword, "name") == "install_requires":
            if quotes_of(string)[0].end_byte not in starts or _is_looped_over(
                module, string.parent or string
            ):
                return True
    return False


def _is_looped_over(module: Module, listed: Node) -> bool:
    holder, uses = listed.parent, [listed]
    if holder and holder.type == "assignment":
        uses = list(module.identifiers(module.field(holder, "left")))
    return any(use.parent and use.parent.type in ("for_statement", "for_in_clause") for use in uses)


def _is_for_conda(required: Requirement) -> bool:
    """Whether the name is right where it stands, in a file that is handed to `conda install --file`."""
    project = required.source.project
    command = re.compile(rf"(?:conda|mamba) .*--file[ =]\S*{re.escape(required.source.path.name)}")
    guides = project.sources(instructions.everywhere(project) if required.name in _OF_CONDA else ())
    return any(has_match(guide, command) for guide in guides)


def _is_only_built_in_place(script: Source) -> bool:
    steps = (step for route in routes(script.project, script.path.parent) for step in route.steps)
    return {step.kind for step in steps if script.path in step.scripts} == {"in place"}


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
    name = required.name.lower().replace("_", "-").replace("-contrib", "").removesuffix("-headless")
    firsts = _FIRST_WHEELS.get(name)
    if not firsts or required.has_marker:
        return None
    clauses = "".join(required.clauses.split())
    if name == "opencv-python" and not clauses.lstrip("=~").startswith("4"):
        firsts = _FIRST_WHEELS_OF_OPENCV_3
    pythons = zip(("3.10", "3.12"), firsts, strict=True)
    lacking = [python for python, first in pythons if _ends_before(clauses, first)]
    if not lacking:
        return None
    at = required.clause_span.start + required.clauses.find("==")
    is_exact = clauses.startswith("==") and {"*", ","}.isdisjoint(clauses)
    message = f"{required.name}{clauses} has no wheel for Python {lacking[0]} or later"
    fix = [Edit(at, at + 1, ">")] if is_exact else []
    site = Site(required.start, fix, message, safe=False, path=required.source.path)
    return site if len(lacking) > 1 else site._replace(severity="warning")


def _ends_before(clauses: str, release: str) -> bool:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        caps = (each for each in SpecifierSet(clauses) if each.operator in ("==", "~=", "<", "<="))
        bounds = (each.version.removesuffix(".*") for each in caps if not each.contains(release))
        return any(SpecifierSet(f">={bound}").contains(release) for bound in bounds)
    except InvalidSpecifier:
        return False


def _old_pins(told: list[Requirement]) -> Iterator[Site]:
    """One warning for each file, since the build does not need it."""
    by_file: dict[Path | None, list[Site]] = {}
    for site in filter(None, map(_without_wheel, told)):
        by_file.setdefault(site.path, []).append(site)
    for first, *others in by_file.values():
        more = f"; {len(others)} more in this file lack one for Python 3.12" if others else ""
        fix = [edit for site in (first, *others) for edit in site.edits]
        yield first._replace(edits=fix, message=first.message + more, severity="warning")
