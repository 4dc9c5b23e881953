"""A requirement of the package that makes pip put an old torch in the place of the user's."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build.installing import requirements
from thc2aten.project import Project
from thc2aten.project.builds.builds import scripts
from thc2aten.project.known import targets

# Each release of torchvision and torchaudio pins its torch.
_PINNING = ("torch", "torchvision", "torchaudio")


@on_project("python")
def setup_torch_pin(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    for script in scripts(project, selected):
        for pin in requirements.of_package(script):
            if pin.name in _PINNING and (loose := _loosened(pin.name, pin.clauses)) is not None:
                message = f"pip would replace today's torch to satisfy {pin.name}{pin.clauses}"
                fix = [Edit(*pin.clause_span, loose)]
                site = Site(pin.start, fix, message, safe=False, path=pin.source.path)
                yield site._replace(severity="warning" if pin.has_marker else None, related=[script.path])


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
