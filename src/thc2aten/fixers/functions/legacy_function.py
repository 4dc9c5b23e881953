"""The entry of the Function port. It rules most files out from their text, with no parser loaded."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.project import Project, Source
from thc2aten.project.age.dating import bound_forwards, function_heads

_CALL_OF_CALL = re.compile(r"\)[ \t]*\(")
_STORED = re.compile(r"= ?([\w.]+)\(")
_IMPORTED = re.compile(
    r"^[ \t]*(?:from[ \t]+(?!torch\b)\S+[ \t]+|(?!import[ \t]+torch\b))import\b(\s*\([^)]*|(?:.*\\\r?\n)*.*)",
    re.MULTILINE,
)


@on_project("python")
def legacy_function(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    sources = list(project.sources(selected))
    known = {head[1] for source in sources for head in function_heads(source)}
    is_whole = project.is_all(selected, "python")  # or else callers lead to definitions that were not named
    pairs = {(file, source): None for source in sources for file in _called_from(source, known, is_whole)}
    legacy = {
        file.path: file for file in (*sources, *(file for file, _ in pairs)) if any(bound_forwards(file))
    }
    if legacy or pairs:
        from thc2aten.fixers.functions import sites

        yield from (site for path in sorted(legacy) for site in sites.sites(legacy[path]))
        yield from (site for definer, caller in pairs for site in sites.old_calls(definer, caller))


def _called_from(source: Source, known: set[str], is_whole: bool) -> Iterator[Source]:
    """The files that define an `F` which this one uses as `F(...)(...)` or, if `known`, as `x = F(...)`."""
    callees = {_callee(source.text, match.start()) for match in _CALL_OF_CALL.finditer(source.text)} - {""}
    imported = set(re.findall(r"\w+|\*", " ".join(_IMPORTED.findall(source.text)))) if callees else set()
    wanted = {name for name in (*callees, *_STORED.findall(source.text)) if name.rpartition(".")[2] in known}
    if not is_whole or not imported.isdisjoint(known):
        wanted |= {c for c in callees if c.split(".")[0] in imported or ("*" in imported and "." not in c)}
    for callee in sorted(wanted):
        from thc2aten.fixers.functions.classes import definers

        yield from (file for file, _ in definers(source, callee) if file and any(function_heads(file)))


def _callee(text: str, closer: int) -> str:
    depth = 0
    for position in range(closer, max(0, closer - 2000), -1):
        depth += (text[position] == ")") - (text[position] == "(")
        if not depth:
            name = re.search(r"[\w.]*\Z", text[max(0, position - 200) : position].rstrip(" \t"))
            return name[0] if name else ""
    return ""
