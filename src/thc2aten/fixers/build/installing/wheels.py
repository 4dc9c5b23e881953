"""The pins that admit no release with a wheel for today's Python."""

from collections.abc import Iterator
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.fixers.build.installing.requirements import Requirement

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


def without_wheel(required: Requirement) -> Site | None:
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
    from packaging.specifiers import InvalidSpecifier, SpecifierSet  # slow to load, and seldom needed

    try:
        caps = (each for each in SpecifierSet(clauses) if each.operator in ("==", "~=", "<", "<="))
        bounds = (each.version.removesuffix(".*") for each in caps if not each.contains(release))
        return any(SpecifierSet(f">={bound}").contains(release) for bound in bounds)
    except InvalidSpecifier:
        return False


def old_pins(told: list[Requirement]) -> Iterator[Site]:
    """One warning for each file, since the build does not need it."""
    by_file: dict[Path | None, list[Site]] = {}
    for site in filter(None, map(without_wheel, told)):
        by_file.setdefault(site.path, []).append(site)
    for first, *others in by_file.values():
        more = f"; {len(others)} more in this file lack one for Python 3.12" if others else ""
        fix = [edit for site in (first, *others) for edit in site.edits]
        yield first._replace(edits=fix, message=first.message + more, severity="warning")
