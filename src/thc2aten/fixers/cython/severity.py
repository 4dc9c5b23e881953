"""How much a fault in a Cython file weighs."""

from collections.abc import Iterable, Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings
from thc2aten.project import Source
from thc2aten.project.builds import builders
from thc2aten.project.builds.flow import Value
from thc2aten.project.operator.operator_path import imported_names, modules
from thc2aten.project.wording import has_text, scripts_with
from thc2aten.syntax import cython
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import enclosing


def weighed(source: Source, settings: Settings, sites: Iterable[Site]) -> Iterator[Site]:
    """What stays is an error if the operator needs the module. A file that was read in part gets no edit."""
    for site in sites:
        if site.has_fix and cython.read(source.text).fault is not None:
            site = site.without_fix(site.message)
        yield site if settings.allows(site) or _is_needed(source) else site._replace(severity="warning")


def _is_needed(source: Source) -> bool:
    """Whether the operator's path imports the module, or has a script whose build the file would stop."""
    project = source.project
    if source.path.suffix != ".pyx":
        users = (each for each in project.sources(project.files("cython")) if each.path.suffix == ".pyx")
        return any(
            _is_needed(user)
            for user in users
            if user.path.stem == source.path.stem or has_text(user, source.path.stem)
        )
    scripts = scripts_with(project, source.path.name)
    scripts = [script for script in scripts if source.path.is_relative_to(script.path.parent)]
    if any(script.path in modules(project) for script in scripts):
        return True
    names = {source.path.stem, *(name for script in scripts for name in _module_names(script, source))}
    return not names.isdisjoint(imported_names(project))


def _module_names(script: Source, source: Source) -> Iterator[str]:
    """`cython_bbox`, for `Extension("utils.cython_bbox", ["bbox.pyx"])`."""
    module = script.module
    for string, text in edits.literal_strings(module, module.root):
        if text.rpartition("/")[2] == source.path.name and (call := enclosing(string, "call")):
            if name := builders.argument(Value(script, call), "name", 0):
                yield (module.string_value(name.node) or "").rpartition(".")[2]
