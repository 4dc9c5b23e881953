"""What pip installs along with a package: each requirement, and where it is written."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.model import Span
from thc2aten.project import Project, Source, instructions
from thc2aten.project.builds import builders, flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.guards.python import is_guarded
from thc2aten.project.python import meanings
from thc2aten.syntax.python.edits import literal_strings
from thc2aten.syntax.python.tree import quotes_of

_CLAUSE = r"[ \t]*(?:[=!~<>]=|[<>])[ \t]*\d[\w.*+]*"
_REQUIREMENT = re.compile(
    rf"([A-Za-z][\w.-]*)((?:{_CLAUSE}(?:[ \t]*,{_CLAUSE})*)?)[ \t]*(?:(;)|(?=[\"'#\\\r\n]|--|\Z))"
)
_LINE = re.compile(r"(?m)^[ \t]*(?:-r[ \t]*(\S+)|(?=\w))")
_INSTALLED_FILE = re.compile(r"pip3? install\b.*? (?:-r|--requirement)[ =]*([\w./-]*\w)")
_INSTALLING = (*instructions.GUIDES, *instructions.SHELL)
_HOLDERS = ("list", "tuple", "set", "conditional_expression", "assignment", "keyword_argument")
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
    is_entry: bool = True  # surely of the list, and not a string that only helps to make it

    @property
    def clause_span(self) -> Span:
        start = self.start + len(self.name)
        return Span(start, start + len(self.clauses))


def of_package(script: Source) -> list[Requirement]:
    """The requirements in `install_requires`, the files that it reads, `setup.cfg` and `pyproject.toml`."""
    places = [*_beside(script)] if script.path.name == "setup.py" else []
    helping: list[tuple[Source, int]] = []
    for given in _install_requires(script):
        strings = _strings(given)
        places += (*map(_place, strings), *_lines(script.project, _files(given, strings)))
        helping += (_place(string) for string in strings if not _is_entry(string))
    return [each._replace(is_entry=(each.source, each.start) not in helping) for each in _read(places)]


def of_guides(script: Source) -> list[Requirement]:
    """The requirements that a README or an installer at or above a script hands to `pip install -r`."""
    project = script.project
    guides = instructions.above(script, _INSTALLING)
    files = [guide.path.parent / name for guide in guides for name in _INSTALLED_FILE.findall(guide.text)]
    return _read(list(_lines(project, files)))


def _install_requires(script: Source) -> Iterator[Value]:
    if script.may_name("install_requires"):
        for call in builders.setup_calls(script):
            if given := script.module.arguments(call.node)[1].get("install_requires"):
                yield call.at(given)


def _read(places: list[tuple[Source, int]]) -> list[Requirement]:
    found = ((source, _REQUIREMENT.match(source.text, offset)) for source, offset in dict.fromkeys(places))
    return [Requirement(source, m.start(), m[1], m[2], bool(m[3])) for source, m in found if m]


def _strings(given: Value) -> list[Value]:
    """The strings that a list is made of, without the other entries of a table that it is taken from."""
    parts = list(flow.trace(given, flow.pieces))
    keys = {
        key
        for part in parts
        if part.node.type == "subscript"
        for key in flow.strings(part.child("subscript"))
    }

    def is_passed_over(part: Value) -> bool:
        if part.node.type != "pair" or not keys or flow.UNKNOWN in "".join(keys):
            return False
        return keys.isdisjoint(flow.strings(part.child("key")))

    taken = flow.trace(given, flow.pieces, stop=is_passed_over)
    return [part for part in taken if part.node.type == "string" and not is_guarded(part.source, part.node)]


def _place(string: Value) -> tuple[Source, int]:
    return string.source, quotes_of(string.node)[0].end_byte


def _is_entry(string: Value) -> bool:
    holder = string.node.parent
    if holder and holder.type == "argument_list" and holder.parent:
        return string.at(holder.parent).child("function").text.endswith((".append", ".insert"))
    return holder is not None and holder.type in _HOLDERS


def _files(given: Value, strings: list[Value]) -> list[Path]:
    """The requirements files that a script reads for a list."""
    script, leaves = given.source, list(flow.leaves(given))
    files = [text for leaf in strings for text in flow.strings(leaf) if text.endswith(".txt")]
    if not files:
        files = [text for leaf in leaves for text in _texts_in_function(leaf) if text.endswith(".txt")]
    if not files and any("read" in leaf.text for leaf in leaves):
        written = literal_strings(script.module, script.module.root)
        files = [text for _, text in written if text.endswith("requirements.txt")]
    return [script.path.parent / name for name in files if flow.UNKNOWN not in name]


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
