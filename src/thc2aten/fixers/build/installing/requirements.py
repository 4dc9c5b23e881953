"""What pip installs along with a package: each requirement, and where it is written."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.model import Span
from thc2aten.project import Project, Source, instructions
from thc2aten.project.builds import builders, flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.python import meanings
from thc2aten.syntax.python.edits import literal_strings
from thc2aten.syntax.python.tree import quotes_of

_CLAUSE = r"[ \t]*(?:[=!~<>]=|[<>])[ \t]*\d[\w.*+]*"
_REQUIREMENT = re.compile(
    rf"([A-Za-z][\w.-]*)((?:{_CLAUSE}(?:[ \t]*,{_CLAUSE})*)?)[ \t]*(?:(;)|(?=[\"'#\\\r\n]|--|\Z))"
)
_LINE = re.compile(r"(?m)^[ \t]*(?:-r[ \t]*(\S+)|(?=\w))")
_INSTALLED_FILE = re.compile(r"pip3? install\b.*? (?:-r|--requirement)[ =]*([\w./-]+)")
# Where the two files that setuptools reads beside a script list the requirements, and where each one starts.
_DECLARED = {
    "setup.cfg": (
        r"(?m)^install_requires *=.*(?:\r?\n[ \t].*)*",
        r"(?m)(?:\Ainstall_requires *=|^[ \t])[ \t]*",
    ),
    "pyproject.toml": (
        r"""(?m)^dependencies *= *\[(?:"[^"]*"|'[^']*'|[^]"'])*""",
        r"""(?m)(?:^|[\[,])\s*["']""",
    ),
}


class Requirement(NamedTuple):
    source: Source
    start: int
    name: str
    clauses: str
    has_marker: bool  # which may keep it to old systems

    @property
    def clause_span(self) -> Span:
        start = self.start + len(self.name)
        return Span(start, start + len(self.clauses))


def of_package(script: Source) -> list[Requirement]:
    """Those of `install_requires`, with the files that it reads, and of `setup.cfg` and `pyproject.toml`."""
    places = [*_beside(script)] if script.path.name == "setup.py" else []
    for call in builders.setup_calls(script) if script.may_name("install_requires") else ():
        if given := script.module.arguments(call.node)[1].get("install_requires"):
            places += _listed(call.at(given))
    return _read(places)


def of_guides(script: Source) -> list[Requirement]:
    """Those of the files that a README at or above a script hands to `pip install -r`."""
    project = script.project
    folders = [folder for folder in script.path.parents if folder.is_relative_to(project.root)]
    guides = project.sources(instructions.in_folders(project, folders, instructions.GUIDES))
    files = [guide.path.parent / name for guide in guides for name in _INSTALLED_FILE.findall(guide.text)]
    return _read(list(_lines(project, files)))


def _read(places: list[tuple[Source, int]]) -> list[Requirement]:
    found = ((source, _REQUIREMENT.match(source.text, offset)) for source, offset in dict.fromkeys(places))
    return [Requirement(source, m.start(), m[1], m[2], bool(m[3])) for source, m in found if m]


def _listed(given: Value) -> Iterator[tuple[Source, int]]:
    """Where each requirement starts, in the script or in a file that it reads."""
    script, leaves = given.source, list(flow.leaves(given))
    strings = [leaf for leaf in leaves if leaf.node.type == "string"]
    for leaf in strings:
        opener, _ = quotes_of(leaf.node)
        yield leaf.source, opener.end_byte
    files = [text for leaf in strings for text in flow.strings(leaf) if text.endswith(".txt")]
    if not files:
        files = [text for leaf in leaves for text in _texts_in_function(leaf) if text.endswith(".txt")]
    if not files and any("read" in leaf.text for leaf in leaves):
        written = literal_strings(script.module, script.module.root)
        files = [text for _, text in written if text.endswith("requirements.txt")]
    yield from _lines(
        script.project, [script.path.parent / name for name in files if flow.UNKNOWN not in name]
    )


def _texts_in_function(name: Value) -> list[str]:
    """A function that parses a file may name it itself, or as the default of a parameter."""
    found = meanings.definition(name.source, name.node)
    if not found or found.node.type != "function_definition":
        return []
    return [text for _, text in literal_strings(found.source.module, found.node)]


def _lines(project: Project, files: list[Path]) -> Iterator[tuple[Source, int]]:
    """Where each package is named in some requirements files, and in those that they name."""
    seen = set(files)
    for path in files:
        source = project.source(path) if ".." not in path.parts and project.holds(path) else None
        if not source:
            continue
        for line in _LINE.finditer(source.text):
            if not line[1]:
                yield source, line.end()
            elif (named := path.parent / line[1]) not in seen:
                seen.add(named)
                files.append(named)


def _beside(script: Source) -> Iterator[tuple[Source, int]]:
    for source in script.project.sources(filter(script.project.holds, map(script.path.with_name, _DECLARED))):
        section, entry = _DECLARED[source.path.name]
        if listed := re.search(section, source.text):
            yield from ((source, listed.start() + found.end()) for found in re.finditer(entry, listed[0]))
