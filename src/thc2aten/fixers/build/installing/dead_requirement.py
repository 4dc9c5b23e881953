"""A requirement that pip can no longer install."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build.installing import requirements
from thc2aten.fixers.build.installing.requirements import Requirement
from thc2aten.fixers.build.installing.wheels import old_pins, without_wheel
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
    if any(map(without_wheel, own)) and _is_only_built_in_place(script):
        own, told = [], own + told
    yield from map(without_wheel, own)
    yield from old_pins(told)


def _is_handled(script: Source, required: Requirement, own: list[Requirement]) -> bool:
    """Whether the script has another use for the name: to filter it out, translate it or import it."""
    module, starts = script.module, {each.start for each in own if each.source is script}
    for string, text in literal_strings(module, module.root):
        if text != required.name:
            continue
        keyword = enclosing(string, "keyword_argument")
        if keyword and module.field(keyword, "name") != "install_requires":
            continue
        is_entry = quotes_of(string)[0].end_byte in starts
        if not is_entry or _is_looped_over(module, string.parent or string):
            return True
    return False


def _is_looped_over(module: Module, listed: Node) -> bool:
    holder, uses = listed.parent, [listed]
    if holder and holder.type == "assignment":
        uses = list(module.identifiers(module.field(holder, "left")))
    return any(use.parent and use.parent.type in ("for_statement", "for_in_clause") for use in uses)


def _is_for_conda(required: Requirement) -> bool:
    """Whether the name is right where it stands, in a file that is handed to `conda install --file`."""
    if required.name not in _OF_CONDA:
        return False
    project = required.source.project
    command = re.compile(rf"(?:conda|mamba) .*--file[ =]\S*{re.escape(required.source.path.name)}")
    return any(has_match(guide, command) for guide in project.sources(instructions.everywhere(project)))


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
        if any(_misnamed(each) or without_wheel(each) for each in around):
            if any(each.path.is_relative_to(script.path.parent) for each in cpp_extension_users(project)):
                yield script, [], around


def _misnamed(required: Requirement) -> Site | None:
    successor = _SUCCESSORS.get(required.name.lower())
    if not successor or required.has_marker:
        return None
    if required.name + "".join(required.clauses.split()) == _STILL_INSTALLS:
        return None
    # A cap is a release of the wrong package, or shuts out today's.
    is_capped = any(sign in required.clauses for sign in ("<", "~", "=="))
    clauses = required.clause_span
    fix = [Edit(required.start, clauses.end if is_capped else clauses.start, successor)]
    message = f"pip cannot install {required.name}; the package is {successor}"
    return Site(required.start, fix, message, path=required.source.path)
