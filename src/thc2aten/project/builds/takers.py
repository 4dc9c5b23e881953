"""The modules that may take a global from another, and the names by which they know it."""

import os
import re
from collections.abc import Iterator

from thc2aten.project.files.text import module_name
from thc2aten.project.project import Source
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

    def find() -> list[Source]:
        near = _may_import(holder)
        return [other for other in near if other.may_contain(name) or other.may_match(_STAR_IMPORT)]

    return holder.project.remember(("may take", holder, name), find)


def _may_import(holder: Source) -> list[Source]:
    project = holder.project
    paths = [holder.path, *(link for link, target in project.links.items() if target == holder.path)]
    found = [other for path in paths for other in project.containing(module_name(path))]
    for path in paths:
        if path.name == "__init__.py":  # `from . import name` does not name the package
            inside = f"{path.parent}{os.sep}"
            found += project.sources(p for p in project.files("python") if str(p).startswith(inside))
    return [other for other in dict.fromkeys(found) if other is not holder]


def _names_given(importer: Source, holder: Source, name: str) -> Iterator[str]:
    for each in imports.of(importer):
        if each.member in (name, "*") and imports.find_module(importer, each.module) is holder:
            yield name if each.is_star else each.bound
