"""The function with which SWIG 2 and 3 loaded the binary beside a wrapper, through `imp`."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.guards import python as guards
from thc2aten.project.python import meanings
from thc2aten.syntax import layout
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import items, left_of, part

_FIND, _LOAD, _FOLDER = "imp.find_module", "imp.load_module", "os.path.dirname"
_OTHER_WORK = (
    "global_statement",
    "nonlocal_statement",
    "raise_statement",
    "for_statement",
    "while_statement",
)


@on_file("find_module", language="python")
def swig_loader(source: Source, settings: Settings) -> Iterator[Site]:
    return throwing(source, settings, _sites(source))


def _sites(source: Source) -> Iterator[Site]:
    module = source.module
    for function in module.nodes("function_definition"):
        name = _loaded_by(source, function)
        if not name or guards.is_guarded(source, function):
            continue
        statements = items(part(function, "body"))
        gap = edits.line_break(module, statements[0])
        if gap == "; ":
            continue
        outer = layout.indentation(source.text, function.start_byte)
        step = layout.indentation(source.text, statements[0].start_byte).removeprefix(outer)
        # The second import serves a wrapper outside any package, and a binary that was installed apart.
        lines = ("try:", f"{step}from . import {name}", "except ImportError:", f"{step}import {name}")
        fix = Edit(statements[0].start_byte, function.end_byte, gap.join((*lines, f"return {name}")))
        yield Site(function.start_byte, [fix], f"{name} is loaded through imp, which is gone")


def _loaded_by(source: Source, function: Node) -> str | None:
    """The binary that a function finds beside its file, loads and returns, if it does nothing else."""
    module = source.module
    if items(part(function, "parameters")) or not any(module.identifiers("find_module", function)):
        return None
    texts = {module.string_value(string) for string in module.nodes("string", within=function)}
    name = texts.pop() if len(texts) == 1 else None
    if not name or not name.isidentifier() or not name.startswith("_"):
        return None
    calls = [call for call in module.nodes("call", within=function) if not module[call].endswith(".close()")]
    if sorted(meanings.callee(source, call) for call in calls) != [_FIND, _LOAD, _FOLDER]:
        return None
    by_callee = {meanings.callee(source, call): call for call in calls}
    folders = module.arguments(by_callee[_FIND])[0][1:]
    if [items(each) for each in folders] != [[by_callee[_FOLDER]]]:
        return None
    if [module[each] for each in module.arguments(by_callee[_FOLDER])[0]] != ["__file__"]:
        return None
    assignments = list(module.nodes("assignment", within=function))
    if any(left_of(each).type in ("attribute", "subscript") for each in assignments):
        return None
    load = by_callee[_LOAD]
    loaded = {name, module[load], *(module[left_of(each)] for each in assignments if each == load.parent)}
    results = [
        " ".join(map(module.__getitem__, items(each)))
        for each in module.nodes("return_statement", within=function)
    ]
    is_plain = results and loaded.issuperset(results) and not any(module.nodes(*_OTHER_WORK, within=function))
    return name if is_plain else None
