"""The one index of imports: what each module imports, which file that is, and who imports a module."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tree_sitter import Node

from thc2aten.project.files.text import module_name
from thc2aten.project.project import Project, Source
from thc2aten.project.python.locator import Locator
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.outline import Import, Outline, imports_in


def outline(source: Source) -> Outline:
    """It is kept by the text, and so outlasts the file's tree and changes to other files."""
    text = source.text
    return source.project.original.remember(("outline", text), lambda: Outline(text))


def of(source: Source) -> list[Import]:
    """Every import of a file, in source order. The file is not parsed."""
    return outline(source).imports


def at_once(source: Source) -> list[Import]:
    """The imports outside any function or class. The file is not parsed."""
    return outline(source).imports_at_once


def paths(source: Source) -> list[str]:
    """The dotted paths that a file imports anywhere."""
    return [each.path for each in of(source)]


def with_statements(source: Source) -> Iterator[tuple[Node, Import]]:
    """Every import with its statement, for which the file is parsed."""
    module = source.module
    for statement in module.nodes(*edits.IMPORTS):
        for each in imports_in(module, statement):
            yield statement, each


def importers(source: Source) -> Iterator[Source]:
    """The other files with an import that names this module, or something in it."""
    for other in source.project.containing(module_name(source.path)):
        if other.path != source.path and source.path in _imported_files(other):
            yield other


def _imported_files(importer: Source) -> set[Path]:
    return importer.project.remember(
        ("imported files", importer.path), lambda: files_run(importer, of(importer))
    )


def files_run(importer: Source, imported: Iterable[Import]) -> set[Path]:
    """The project's files that some imports run."""
    locator, folder = Locator.of(importer.project), _folder(importer)
    return {path for each in imported for path in locator.along(folder, each.path)}


def modules_along(importer: Source, dotted: str) -> list[Source]:
    """The project's modules that an import of this path runs."""
    found = Locator.of(importer.project).along(_folder(importer), dotted)
    return list(importer.project.sources(found))


def packages_around(source: Source) -> list[Source]:
    """The `__init__.py` of each folder above a file that has one."""
    return list(source.project.sources(Locator.of(source.project).packages(_folder(source))))


def names_inside(package: Source) -> set[str]:
    """The names that the modules of a package may have. Any other file has none."""
    if package.path.name != "__init__.py":
        return set()
    return {entry.removesuffix(".py") for entry in Locator.of(package.project).entries(_folder(package))}


def find_module(importer: Source, dotted: str) -> Source | None:
    """The project file that an import names: the nearest above the importer, else the only one."""
    path = Locator.of(importer.project).find(_folder(importer), dotted)
    return importer.project.source(path) if path else None


def rivals(importer: Source, dotted: str) -> list[Source]:
    """The files that an import may name instead of the one that `find_module` gives."""
    paths = Locator.of(importer.project).rivals(_folder(importer), dotted)
    return list(importer.project.sources(paths)) if paths else []


def starred(source: Source) -> dict[Path, Source]:
    """The project's modules whose names reach this one by star imports. In a cycle, it is one of them."""

    def find() -> dict[Path, Source]:
        reached: dict[Path, Source] = {}
        pending = [source]
        for importer in pending:
            for package in star_packages(importer):
                other = find_module(importer, package)
                if other and other.path not in reached:
                    reached[other.path] = other
                    pending.append(other)
        return reached

    return source.project.remember(("starred", source.path, source.text), find)


def star_importers(source: Source) -> list[Source]:
    """The other modules that this one's names reach by star imports."""

    def find() -> list[Source]:
        reached = {source.path: source}
        pending = [source]
        for holder in pending:
            for file in importers(holder):
                if file.path not in reached and holder.path in starred(file):
                    reached[file.path] = file
                    pending.append(file)
        return pending[1:]

    return source.project.remember(("star importers", source.path), find)


def star_packages(source: Source) -> list[str]:
    """What the star imports of a file name."""
    return [each.module for each in outline(source).imports_by_name.get("*", [])]


def spellings(project: Project, name: str) -> list[str]:
    """A name, and those that imports give it, under which further files may take it."""
    found = [name]
    for spelling in found:
        for file in project.containing(spelling):
            renamed = (each.alias for each in of(file) if each.member == spelling and each.alias)
            found += [alias for alias in dict.fromkeys(renamed) if alias not in found]
    return found


def _folder(source: Source) -> str:
    return str(source.path).rpartition(os.sep)[0]
