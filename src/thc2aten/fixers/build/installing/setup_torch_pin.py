"""A requirement of the package that makes pip put an old torch in the place of the user's."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.project import Project, Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.builds import scripts, setup_arguments
from thc2aten.project.builds.flow import Value
from thc2aten.project.known import targets
from thc2aten.syntax.python.edits import literal_strings
from thc2aten.syntax.python.tree import quotes_of

_CLAUSE = r"[ \t]*(?:[=!~<>]=|[<>])[ \t]*\d[\w.*+]*"
# Each release of torchvision and torchaudio pins its torch.
_PIN = re.compile(rf"(torch(?:vision|audio)?)({_CLAUSE}(?:[ \t]*,{_CLAUSE})*)([ \t]*;)?")
_LINE = re.compile(r"(?m)^[ \t]*(?:-r[ \t]*(\S+)|(?=torch))")
# Where the two files that setuptools reads beside a script list the requirements, and where each one starts.
_DECLARED = {
    "setup.cfg": (r"(?m)^install_requires *=.*(?:\r?\n[ \t].*)*", r"(?<=[\s=])torch"),
    "pyproject.toml": (r"""(?m)^dependencies *= *\[(?:"[^"]*"|'[^']*'|[^]"'])*""", r"""(?<=["'])torch"""),
}


@on_project("python")
def setup_torch_pin(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    for script in scripts(project, selected):
        places = [*_beside(script)] if script.path.name == "setup.py" else []
        places += (place for given in setup_arguments(script, "install_requires") for place in _listed(given))
        for source, offset in dict.fromkeys(places):
            if (pin := _PIN.match(source.text, offset)) and (loose := _loosened(pin[1], pin[2])) is not None:
                message = f"pip would replace today's torch to satisfy {pin[1]}{pin[2]}"
                site = Site(offset, [Edit(*pin.span(2), loose)], message, safe=False, path=source.path)
                # A marker may keep it to old systems.
                yield site._replace(severity="warning" if pin[3] else None, related=[script.path])


def _listed(given: Value) -> Iterator[tuple[Source, int]]:
    """Where each requirement starts, in the script or in a file that it reads."""
    script, leaves = given.source, list(flow.leaves(given))
    strings = [leaf for leaf in leaves if leaf.node.type == "string"]
    for leaf in strings:
        opener, _ = quotes_of(leaf.node)
        yield leaf.source, opener.end_byte
    files = [text for leaf in strings for text in flow.strings(leaf) if text.endswith(".txt")]
    if not files and any("read" in leaf.text for leaf in leaves):
        written = literal_strings(script.module, script.module.root)
        files = [text for _, text in written if text.endswith("requirements.txt")]
    yield from _lines(
        script.project, [script.path.parent / name for name in files if flow.UNKNOWN not in name]
    )


def _lines(project: Project, files: list[Path]) -> Iterator[tuple[Source, int]]:
    """Where each of torch's packages is named in some requirements files, and in those that they name."""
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
            yield from ((source, listed.start() + found.start()) for found in re.finditer(entry, listed[0]))


def _loosened(name: str, clauses: str) -> str | None:
    """The clauses without their upper bounds, if those shut out today's release."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    today = targets.NEWEST_PACKAGES[name]
    try:
        given = sorted(SpecifierSet(clauses), key=str)
        bounds = {clause: re.sub(r"\.\*|\+.*", "", clause.version) for clause in given}
        older = [c for c in given if SpecifierSet(f">={bounds[c]}").contains(today)]
    except InvalidSpecifier:
        return None
    caps = [clause for clause in older if clause.operator != "!=" and not clause.contains(today)]
    if not caps:
        return None
    kept = []
    for clause in given:
        if clause not in caps:
            kept.append(str(clause))
        elif not clause.operator.startswith("<"):
            kept.append(f">={bounds[clause]}")
    return ",".join(kept)
