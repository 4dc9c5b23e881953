"""The one index of imports: what each module imports, which file that is, and who imports a module."""

import os
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from thc2aten.project.files.text import module_name
from thc2aten.project.project import Project, Source
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.outline import Import, Outline, imports_in, join

_NEVER_OWN = frozenset({"torch", "os", "sys", "setuptools", "numpy", "distutils", "glob"})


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
    def find() -> set[Path]:
        return {module.path for path in paths(importer) for module in modules_along(importer, path)}

    return importer.project.remember(("imported files", importer.path), find)


def modules_along(importer: Source, dotted: str) -> list[Source]:
    """The project's modules that an import of this path runs."""

    def find() -> list[Source]:
        found = (find_module(importer, prefix) for prefix, _ in prefixes(dotted))
        return [module for module in found if module]

    if dotted.partition(".")[0] in _NEVER_OWN:
        return []
    return importer.project.remember(("modules along", _folder(importer), dotted), find)


def packages_around(source: Source) -> list[Source]:
    """The `__init__.py` of each folder above a file that has one."""
    project = source.project
    found = (_module_in(project, folder, []) for folder, _ in _search_path(project, _folder(source)))
    return [package for package in found if package]


def prefixes(dotted: str) -> Iterator[tuple[str, str]]:
    """Each module on a path with the name after it: `.a.b` gives (".", "a"), (".a", "b") and (".a.b", "")."""
    relative = dotted.lstrip(".")
    prefix = dotted.removesuffix(relative)
    for name in filter(None, relative.split(".")):
        if prefix:
            yield prefix, name
        prefix = join(prefix, name)
    yield prefix, ""


def find_module(importer: Source, dotted: str) -> Source | None:
    """The project file that an import names: the nearest above the importer, else the only one."""
    project, folder = importer.project, _folder(importer)
    return project.remember(("module", folder, dotted), lambda: _find_module(project, folder, dotted))


def _folder(source: Source) -> str:
    return str(source.path).rpartition(os.sep)[0]


def _find_module(project: Project, folder: str, dotted: str) -> Source | None:
    parts = [part for part in dotted.split(".") if part]
    if parts and parts[0] in _NEVER_OWN:
        return None
    if level := len(dotted) - len(dotted.lstrip(".")):
        for _ in range(level - 1):
            folder = os.path.dirname(folder)
        return _module_in(project, folder, parts)
    if not parts:
        return None
    for above, entries in _search_path(project, folder):
        if parts[0] not in entries and f"{parts[0]}.py" not in entries:
            continue
        if parts[0] == os.path.basename(above) and "__init__.py" in entries:
            continue  # inside the package `a`, `import a.b` does not mean a file a.py
        if found := _module_in(project, above, parts):
            return found
    return project.remember(("only module", dotted), lambda: _only_module(project, parts))


def _search_path(project: Project, folder: str) -> list[tuple[str, set[str]]]:
    """The folders from this one up to the root, each with what is in it."""

    def find() -> list[tuple[str, set[str]]]:
        above = os.path.dirname(folder)
        is_last = folder in (str(project.root), above)
        return [(folder, _entries(project, folder)), *([] if is_last else _search_path(project, above))]

    return project.remember(("search path", folder), find)


def _entries(project: Project, folder: str) -> set[str]:
    """All that may be in a folder. It saves asking the disk about each module that might be there."""

    def listed() -> set[str]:
        try:
            return set(os.listdir(folder))
        except (OSError, ValueError):
            return set()

    on_disk = project.original.remember(("entries", folder), listed)
    created = _created(project).get(folder)
    return on_disk | created if created else on_disk


def _created(project: Project) -> dict[str, set[str]]:
    """By folder, the names that fixes may have added to those on disk."""

    def find() -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for path in project.overlay:
            if path.suffix == ".py":
                for entry in (path, *path.parents):
                    found.setdefault(str(entry.parent), set()).add(entry.name)
        return found

    return project.remember("created modules", find)


def _module_in(project: Project, folder: str, parts: list[str]) -> Source | None:
    *packages, last = parts or [""]
    folder = os.sep.join([folder, *packages])
    entries = _entries(project, folder)
    if last and f"{last}.py" in entries and (found := _file(project, f"{folder}{os.sep}{last}.py")):
        return found
    if last and last not in entries:
        return None
    return _file(project, os.path.join(folder, last, "__init__.py"))


def _file(project: Project, name: str) -> Source | None:
    def find() -> Source | None:
        path = Path(name)
        return project.source(path) if project.holds(path) else None

    return project.remember(("module file", name), find)


def _only_module(project: Project, parts: list[str]) -> Source | None:
    named = _by_name(project).get(parts[-1])
    if not named:
        return None
    stem = os.path.join(os.sep, *parts)
    tails = (stem + ".py", os.path.join(stem, "__init__.py"))
    fitting = [path for path in named if str(path).endswith(tails)]
    return project.source(fitting[0]) if len(fitting) == 1 else None


def _by_name(project: Project) -> dict[str, list[Path]]:
    def find() -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in project.files("python"):
            found.setdefault(module_name(path), []).append(path)
        return found

    return project.remember("modules by name", find)
