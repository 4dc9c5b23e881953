"""The modules that may take a global from another, and the names by which they know it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.project.files.text import module_name
from thc2aten.project.project import Project, Source
from thc2aten.project.python import imports

_STAR_IMPORT = re.compile(r"import[\s\\]*\*")


def holders(source: Source, name: str) -> list[tuple[Source, str]]:
    """A module with its global, then each that imports it, also by way of others, with its name for it."""
    found, seen = [(source, name)], {(source, name)}
    for holder, known_as in found:
        for importer in candidates(holder, known_as):
            for bound in _names_given(importer, holder, known_as):
                if (importer, bound) not in seen:
                    seen.add((importer, bound))
                    found.append((importer, bound))
    return found


def candidates(holder: Source, name: str) -> list[Source]:
    """A gate: the other files that may import a module's global, or read it as an attribute."""
    project = holder.project
    found: list[Source] = []
    for path in [holder.path, *(link for link, target in project.links.items() if target == holder.path)]:
        found += _naming(project, module_name(path), name)
        if path.name == "__init__.py":  # `from . import name` does not name the package
            found += (source for source in _inside(project, path.parent) if _may_take(source, name))
    return [other for other in dict.fromkeys(found) if other is not holder]


def _naming(project: Project, module: str, name: str) -> list[Source]:
    def find() -> list[Source]:
        return [source for source in project.containing(module) if _may_take(source, name)]

    return project.remember(("may take", module, name), find)


def _inside(project: Project, package: Path) -> list[Source]:
    def find() -> list[Source]:
        start = f"{package}{os.sep}"
        return list(project.sources(path for path in project.files("python") if str(path).startswith(start)))

    return project.remember(("modules inside", package), find)


def _may_take(source: Source, name: str) -> bool:
    if source.may_contain(name):
        return True
    return source.project.original.remember(
        ("may import a star", source.content), lambda: source.may_match(_STAR_IMPORT)
    )


def _names_given(importer: Source, holder: Source, name: str) -> Iterator[str]:
    for each in imports.of(importer):
        if each.member in (name, "*") and imports.find_module(importer, each.module) is holder:
            yield name if each.is_star else each.bound
