"""Cython is not migrated, so a `.pyx` file that the operator's path imports is named where it is built."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Project, Source
from thc2aten.project.operator.operator_path import modules
from thc2aten.project.python import imports

_FILE = re.compile(r"\b(?:\w+\.)?pyx\b")


@on_file("pyx", "pyximport", language="python")
def cython_source(source: Source, settings: Settings) -> Iterator[Site]:
    mentions = _mentions(source)
    if not mentions:
        return
    folder, importers = source.path.parent, _importers(source.project)
    for path in sorted(folder.rglob("*.pyx")):
        if user := importers.get(path.stem):
            name = path.relative_to(folder).as_posix()
            message = f"{name}, which {user.path.name} imports, is Cython and was not checked"
            yield Site(mentions.get(path.name, min(mentions.values())), message=message)


def _mentions(source: Source) -> dict[str, int]:
    """Where the code first names each `.pyx` file, such files at large, or pyximport."""
    module = source.module
    found: dict[str, int] = {}
    for name in module.identifiers("pyximport"):
        found.setdefault("pyximport", name.start_byte)
    for text in module.nodes("string_content"):
        for file in _FILE.finditer(module[text]):
            found.setdefault(file[0], text.start_byte + file.start())
    return found


def _importers(project: Project) -> dict[str, Source]:
    """For each part of a path that is imported on the operator's path, the first module that imports it."""

    def find() -> dict[str, Source]:
        found: dict[str, Source] = {}
        for user in project.sources(sorted(modules(project))):
            for imported in imports.at_once(user):
                for name in imported.path.split("."):
                    found.setdefault(name, user)
        return found

    return project.remember("importers on the path", find)
