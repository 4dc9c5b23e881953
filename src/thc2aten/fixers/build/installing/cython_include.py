"""A script builds a module that cimports NumPy without its headers, which some systems used to link in."""

import glob
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.cython.includes import together
from thc2aten.fixers.python.severity import editable
from thc2aten.project import Source
from thc2aten.project.builds import builders, flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.python import spelling
from thc2aten.syntax import cython
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module, arguments_of, contains, enclosing, items

_KEYWORD = "include_dirs"


@on_file("pyx", language="python")
def cython_include(source: Source, settings: Settings) -> Iterator[Site]:
    return editable(source, _sites(source))


def _sites(script: Source) -> Iterator[Site]:
    module, setups = script.module, builders.setup_calls(script)
    if len(setups) != 1 or _may_give_headers(setup := setups[0]):
        return
    if any(edits.attribute_of(name.prev_named_sibling or name) for name in module.identifiers(_KEYWORD)):
        return  # a build_ext class or a loop adds folders
    calls = (Value(script, node) for node in module.nodes("call"))
    for string, text in (each for call in calls for each in _sources_without_headers(call)):
        if text.endswith(".pyx") and _names_one_in_need(script, text):
            fix = _fix(script, setup.node)
            site = Site(string.start_byte, fix, f"{text} cimports NumPy, and is not given NumPy's headers")
            is_sure = _always_has_numpy(module, setup.node, string)
            yield site if is_sure else site._replace(safe=False, severity="warning")
            return


def _always_has_numpy(module: Module, setup: Node, source: Node) -> bool:
    """A script may run without NumPy if the Cython module is optional, or if setuptools fetches it."""
    if any(path == "numpy" and statement.parent == module.root for _, path, statement in module.imports()):
        return True
    choice = enclosing(source, "if_statement", "try_statement", "conditional_expression")
    return (not choice or contains(choice, setup)) and "setup_requires" not in module.arguments(setup)[1]


def _fix(script: Source, setup: Node) -> list[Edit]:
    spelled = spelling.spell(script, "numpy:get_include", setup)
    given = script.module.arguments(setup)[1].get(_KEYWORD)
    if not spelled or (given and (given.type != "list" or not items(given))):
        return []
    if given:
        end = items(given)[-1].end_byte
        return [Edit(end, end, f", {spelled[0]}()"), *spelled[1]]
    return [_added(script.module, setup, f"{_KEYWORD}=[{spelled[0]}()]"), *spelled[1]]


def _may_give_headers(call: Value) -> bool:
    positional, keywords = call.source.module.arguments(call.node)
    if len(positional) > 2 or any(each.type == "dictionary_splat" for each in positional):
        return True
    given = (call.at(keywords[name]) for name in (_KEYWORD, "extra_compile_args") if name in keywords)
    leaves = (leaf for value in given for leaf in flow.leaves(value))
    return any(leaf.node.type != "string" or "numpy" in leaf.text for leaf in leaves)


def _sources_without_headers(call: Value) -> Iterator[tuple[Node, str]]:
    function = call.child("function").text
    if not function.endswith(("Extension", "cythonize")) or _may_give_headers(call):
        return

    def is_extension(part: Value) -> bool:
        return part.node.type == "call" and part.child("function").text.endswith("Extension")

    positional, keywords = call.source.module.arguments(call.node)
    for argument in (
        *positional,
        *(keywords[name] for name in ("sources", "module_list") if name in keywords),
    ):
        for part in flow.trace(call.at(argument), flow.parts, stop=is_extension):
            if part.source is call.source and part.node.type in ("string", "call"):
                yield from ((part.node, text) for text in flow.strings(part) if flow.UNKNOWN not in text)


def _names_one_in_need(script: Source, pattern: str) -> bool:
    folder, project = script.path.parent, script.project
    paths = (folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))
    return any(map(_needs_headers, project.sources(filter(project.holds, paths))))


def _needs_headers(source: Source) -> bool:
    files = [cython.read(each.text) for each in together(source)]
    if any(_KEYWORD in comment.text for code in files for comment in code.header):
        return False
    cimported = (path for code in files for _, verb, path, _ in code.imports() if verb == "cimport")
    return any(path.partition(".")[0] == "numpy" for path in cimported)


def _added(module: Module, call: Node, argument: str) -> Edit:
    """On a line of its own, if the last argument has one."""
    edit, given = edits.add_argument(call, argument), items(arguments_of(call))
    if given and (gap := edits.line_break(module, given[-1])) != "; ":
        return edit._replace(text=f",{gap}{argument}")
    return edit
