"""The steps besides torch's own that the wrappers need: other compiled modules, and the package's install."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from thc2aten.project.builds import builders, inventory, programs
from thc2aten.project.builds.companions import modules_made
from thc2aten.project.guards import python as guards
from thc2aten.project.operator import operator_path
from thc2aten.project.project import Project, Source
from thc2aten.project.python import imports, meanings
from thc2aten.project.routes import script_steps
from thc2aten.project.routes.steps import PIP_INSTALL, Step
from thc2aten.project.wording import strings_in
from thc2aten.syntax.python.outline import Import, prefixes

_SWIG_OUTPUT = re.compile(r"(?P<stem>[\w./-]+)_wrap\.(?P<ending>c|cc|cpp|cxx)")


def compiled_modules(project: Project, asked: Collection[Path], on_path: bool = True) -> list[Source]:
    """The Cython, SWIG, cffi and plain scripts whose modules the operator's path, or else any file, needs.

    Of several that make one module, it is one that is `asked` for, or else the nearest to the importer.
    """
    makers: dict[str, list[Source]] = {}
    for script in (*project.containing("ext_modules"), *project.containing("set_source")):
        if not inventory.script_at(script) and (builders.setup_calls(script) or _is_for_cffi(script)):
            for name in _modules_of(script):
                makers.setdefault(name, []).append(script)
    found = []
    for importer, name in _missing_imports(project, makers, on_path):
        scripts = makers[name]
        if name in inventory.importable(project):  # its importer may be on the path only for that namesake
            scripts = [each for each in scripts if not on_path and each.path.parent == importer.path.parent]
        shared = {each: len(os.path.commonpath([each.path, importer.path])) for each in scripts}
        found += sorted(shared, key=lambda each: (each.path not in asked, -shared[each]))[:1]
    return list(dict.fromkeys(found))


def module_steps(script: Source) -> list[Step]:
    if _is_for_cffi(script):
        return [Step("script", script.path, script.path.parent, (("python", script.path.name),))]
    return [*_swig_steps(script), *script_steps.steps_of(script, "in place")]


def packages(project: Project, extensions: Collection[Path], asked: Collection[Path]) -> list[Source]:
    """Those that ship some extensions and that a README installs, and those that write a missing module."""
    folders = {folder for path in extensions for folder in project.folders_above(path)}
    found = []
    for folder in sorted(folders, reverse=True):
        paths = filter(project.holds, (folder / programs.SETUP_SCRIPT, folder / "pyproject.toml"))
        package = next(project.sources(paths), None)
        if package and not inventory.script_at(package):
            is_asked = package.path in asked and ships(project, folder, extensions)
            if is_asked or any(_missing_imports(project, _modules_written_by(package))):
                found.append(package)
    return found


def ships(project: Project, folder: Path, files: Collection[Path]) -> bool:
    """Whether one of the files lies in a Python package of a folder, or of its `src`."""
    above = (each for file in files for each in file.parents if each.parent in (folder, folder / "src"))
    return any(project.holds(each / "__init__.py") for each in above)


def package_steps(package: Source) -> list[Step]:
    if package.language == "python":
        return script_steps.steps_of(package)
    # pip has to fetch its backend. The extensions were built in the tree.
    return [Step("develop", package.path, package.path.parent, ((*PIP_INSTALL, "-e", "."),))]


def _is_for_cffi(script: Source) -> bool:
    """It compiles when it is run, with no setup()."""
    return not builders.setup_calls(script) and meanings.names_any(script, "compile")


def _modules_of(script: Source) -> set[str]:
    """The last parts of their names. `cythonize` names a module after its file."""
    names = set(modules_made(script))
    for text in strings_in(script) if script.may_contain("cythonize") else ():
        if text.endswith(".pyx") and not os.path.isabs(text):
            names.update(
                Path(file).stem for file in glob.glob(text, root_dir=script.path.parent, recursive=True)
            )
    return names


def _modules_written_by(package: Source) -> set[str]:
    if package.language != "python" or not package.may_contain("write"):
        return set()
    names = (text.rpartition("/")[2] for text in strings_in(package) if text.endswith(".py"))
    return {name.removesuffix(".py") for name in names} - {"__init__", "setup"}


def _missing_imports(
    project: Project, names: Collection[str], on_path: bool = True
) -> Iterator[tuple[Source, str]]:
    """Where a module is imported by one of these names, and the project has no such file."""
    for name in sorted(names):
        for importer in project.containing(name):
            # SWIG's module imports its binary in a function.
            is_swig = name == f"_{importer.path.stem}"
            for imported in imports.of(importer) if is_swig else imports.at_once(importer):
                modules = [p for p, _ in prefixes(imported.path) if p.rpartition(".")[2] == name]
                if modules and _is_missing(importer, modules[-1], imported.member):
                    if operator_path.is_on_path(importer) if on_path else _insists_on(importer, imported):
                        yield importer, name


def _insists_on(importer: Source, imported: Import) -> bool:
    if imported.path.endswith(f"_{importer.path.stem}"):  # SWIG's module tries several ways
        return True
    statements = (statement for statement, each in imports.with_statements(importer) if each == imported)
    return not all(guards.is_optional(importer, statement) for statement in statements)


def _is_missing(importer: Source, dotted: str, member: str) -> bool:
    if imports.find_module(importer, dotted):
        return False
    parent, _, name = dotted.rpartition(".")
    if name != member or not parent.strip("."):
        return True
    # In `from a import b`, b is a module only if a is a package of the project's.
    if owner := imports.find_module(importer, parent):
        return owner.path.stem == "__init__"
    return os.path.isdir(importer.project.root.joinpath(*parent.split(".")))


def _swig_steps(script: Source) -> Iterator[Step]:
    """For each source that SWIG has yet to write."""
    folder = script.path.parent
    for text in strings_in(script):
        if (output := _SWIG_OUTPUT.fullmatch(text)) and not script.project.holds(folder / text):
            if script.project.holds(interface := folder / f"{output['stem']}.i"):
                language = () if output["ending"] == "c" else ("-c++",)
                named = () if output["ending"] in ("c", "cxx") else ("-o", text)
                words = ("swig", *language, "-python", *named, f"{output['stem']}.i")
                yield Step("tool", interface, folder, (words,))
