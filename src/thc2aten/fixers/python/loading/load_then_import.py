"""`load()` used to leave its module in `sys.modules`, where a later import by name found it."""

import sys
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import code_search
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Project, Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.builders import BUILDERS, LOADERS
from thc2aten.project.guards import python as guards
from thc2aten.project.python import imports, meanings, spelling
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items, owner_of

_KINDS = ("is_python_module", "is_standalone")  # the options that make the result no module


@on_file(*(builder.word for builder in BUILDERS if builder.is_jit), language="python")
def load_then_import(source: Source, settings: Settings) -> Iterator[Site]:
    if meanings.may_refer_to(source, *(loader.rpartition(".")[2] for loader in LOADERS)):
        sites = [site for call in meanings.calls(source, *LOADERS) if (site := _site(source, call))]
        yield from throwing(source, settings, sites)


def _site(source: Source, call: Node) -> Site | None:
    module, statement = source.module, edits.statement_of(call)
    positional, keywords = module.arguments(call)
    name = keywords.get("name") or next(iter(positional), None)
    is_module = module[keywords.get("is_python_module")] != "False" and "is_standalone" not in keywords
    if not name or not is_module or guards.is_guarded(source, call) or _is_registered(source, name):
        return None
    is_dropped = call.parent == statement and statement.type == "expression_statement"
    if not (_is_imported_after(source, call, name) or (is_dropped and _is_imported_elsewhere(source, name))):
        return None
    if not _other_modules(source.project).isdisjoint(flow.strings(flow.Value(source, name))):
        return None
    fix = []
    spelled = spelling.spell(source, "sys:modules", call)
    if spelled and name.type in ("string", "identifier", "attribute") and (is_dropped or _is_assigned(call)):
        fix = [Edit(call.start_byte, call.start_byte, f"{spelled[0]}[{module[name]}] = "), *spelled[1]]
    is_unpacked = any(argument.type == "dictionary_splat" for argument in positional)
    has_unseen_kind = is_unpacked and any(code_search.has_word(source.project, word) for word in _KINDS)
    if is_dropped and not has_unseen_kind and module[keywords.get("is_python_module")] in ("", "True"):
        return Site(call.start_byte, fix)
    # The import may be of an installed namesake, if the result is kept or unseen options make it no module.
    message = "the import of this name fails, unless a module of that name is installed"
    return Site(call.start_byte, fix, message, safe=False, severity="warning")


def _is_assigned(call: Node) -> bool:
    outer = call.parent
    return outer is not None and outer.type == "assignment" and not outer.child_by_field_name("type")


def _is_registered(source: Source, name: Node) -> bool:
    """Whether the code itself puts something into `sys.modules` under this name."""
    module = source.module
    for assignment in module.nodes("assignment"):
        target = items(assignment)[0]
        if target.type == "subscript" and meanings.of(source, owner_of(target)) == "sys.modules":
            if _may_be_same(module, items(target)[1], name):
                return True
    return False


def _other_modules(project: Project) -> set[str]:
    """The names under which an import may find something else, which the fix would hide."""

    def find() -> set[str]:
        paths = (path.relative_to(project.root).with_suffix("") for path in project.files("python"))
        return {*sys.stdlib_module_names, *(part for path in paths for part in path.parts)}

    return project.remember("importable names", find)


def _may_be_same(module: Module, one: Node, other: Node) -> bool:
    return module[one] == module[other] or bool(_literals(module, one) & _literals(module, other))


def _literals(module: Module, name: Node) -> set[str]:
    return {text for value in names.values(module, name) if (text := module.string_value(value))}


def _is_imported_after(source: Source, call: Node, name: Node) -> bool:
    module = source.module
    for other in code_search.calls_named(source, "import_module", "__import__"):
        asked = module.arguments(other)[0][:1]
        if asked and _may_follow(call, other) and _may_be_same(module, asked[0], name):
            return True
    later = (path for _, path, statement in module.imports() if _may_follow(call, statement))
    return any(path.partition(".")[0] in _literals(module, name) for path in later)


def _may_follow(call: Node, other: Node) -> bool:
    return other.start_byte > call.start_byte and not flow.are_exclusive(call, other)


def _is_imported_elsewhere(source: Source, name: Node) -> bool:
    for literal in _literals(source.module, name):
        importers = source.project.containing(literal)
        if any(path.partition(".")[0] == literal for s in importers for path in imports.paths(s)):
            return True
    return False
