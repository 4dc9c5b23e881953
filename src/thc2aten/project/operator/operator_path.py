"""The operator's path: build scripts, the modules that use an extension, and all that those import."""

from collections.abc import Iterator
from pathlib import Path

from thc2aten.project.builds import builders, companions, inventory
from thc2aten.project.files.text import module_name
from thc2aten.project.operator import binaries
from thc2aten.project.project import Project, Source
from thc2aten.project.python import imports, meanings, top_level
from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.cpp import words_of
from thc2aten.syntax.python.outline import Import

_PATH = "operator's path"
_LIBRARY_LOADER = "load_library"


def is_on_path(source: Source) -> bool:
    return source.path in modules(source.project)


def may_be_on_path(source: Source) -> bool:
    """A gate that does not work the path out, which a run on a few files may never need."""
    return not source.project.remembers(_PATH) or is_on_path(source)


def modules(project: Project) -> set[Path]:
    return project.remember(_PATH, lambda: _path(project))


def imported_names(project: Project) -> set[str]:
    """Each part of each dotted name that a module of the path imports outside functions."""

    def find() -> set[str]:
        users = project.sources(modules(project))
        return {name for user in users for each in imports.at_once(user) for name in each.path.split(".")}

    return project.remember("names imported on the path", find)


def is_build_script(source: Source) -> bool:
    """Whether a file is a setup.py, or declares or builds an extension ahead of time."""
    if source.path.name == "setup.py" or any(not each.is_jit for each in inventory.declared_in(source)):
        return True
    script = inventory.script_at(source)
    return script is not None and script.kind != "jit"


def _path(project: Project) -> set[Path]:
    files = project.containing("import")
    users = {source for source in files if _is_user(source)}
    stems = {module_name(user.path) for user in users}
    pending = [source for source in files if source in users or _reads_from_user(source, users, stems)]
    pending += filter(_is_cython_step, project.containing("Cython"))
    found: set[Path] = set()
    while pending:
        if (source := pending.pop()).path not in found:
            found.add(source.path)
            pending += _run_with(source)
    return found


def _is_cython_step(source: Source) -> bool:
    """Whether it is a Cython script that the build of an extension runs too."""
    is_script = any(path.startswith("Cython.") for path in imports.paths(source))
    return is_script and companions.is_run_with_torchs_build(source)


def _is_user(source: Source) -> bool:
    """Whether a file builds, loads or imports an extension itself."""
    extensions = inventory.importable(source.project).keys()
    for path in imports.paths(source):
        if not extensions.isdisjoint(path.split(".")) and binaries.builders_of(source, path):
            return True
    if inventory.declared_in(source) or inventory.script_at(source):
        return True
    if source.may_contain(_LIBRARY_LOADER) and meanings.names_any(source, _LIBRARY_LOADER):
        return True
    return source.path.name == "setup.py" and (
        builders.uses_cpp_extension(source) or _names_extension(source)
    )


def _names_extension(setup: Source) -> bool:
    extensions = inventory.importable(setup.project).keys()
    if setup.words.isdisjoint(extensions):
        return False
    written = (setup.module[node] for node in setup.module.nodes("identifier", "string"))
    return not extensions.isdisjoint(words_of(" ".join(written)))


def _reads_from_user(source: Source, users: set[Source], stems: set[str]) -> bool:
    """Whether a file reads an extension, or a function that gives one, that it has from one of the users."""
    try:
        taken = {name for each in imports.of(source) for name in _taken(source, each, users, stems)}
        mentions = meanings.mentions(source, *sorted(taken)) if taken else []
        return any(binaries.leads_to_extension(source, node) for node in mentions)
    except TooLarge:
        return True


def _taken(source: Source, imported: Import, users: set[Source], stems: set[str]) -> Iterator[str]:
    """The names for an extension that an import may bring from a user."""
    if stems.isdisjoint(imported.path.split(".")):
        return
    for user in users.intersection(imports.modules_along(source, imported.path)):
        offered = top_level.bound_names(user)
        if imported.member in offered and user is imports.find_module(source, imported.module):
            offered = [imported.member]
        for name in offered:
            if name in source.words and binaries.offers_extension(user, name):
                yield name


def _run_with(source: Source) -> Iterator[Source]:
    """A module's packages, and the project's modules that it imports."""
    if not is_build_script(source):
        yield from imports.packages_around(source)
    yield from source.project.sources(imports.files_run(source, imports.at_once(source)))
