"""A script builds a module that cimports NumPy without its headers, which some systems used to link in."""

import glob
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import editable
from thc2aten.project import Source
from thc2aten.project.builds import builders, flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.python import spelling
from thc2aten.syntax import cython
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module, arguments_of, enclosing, items

_KEYWORD = "include_dirs"


@on_file("pyx", language="python")
def cython_include(source: Source, settings: Settings) -> Iterator[Site]:
    return editable(source, _sites(source))


def _sites(script: Source) -> Iterator[Site]:
    module, setups = script.module, builders.setup_calls(script)
    if len(setups) != 1 or _may_give_headers(module, setup := setups[0].node):
        return
    if any(edits.attribute_of(name.prev_named_sibling or name) for name in module.identifiers(_KEYWORD)):
        return  # a build_ext class or a loop adds folders
    for string, text in edits.literal_strings(module, module.root):
        call = enclosing(string, "call")
        if text.endswith(".pyx") and call and _lacks_headers(Value(script, call), text):
            spelled = spelling.spell(script, "numpy:get_include", setup)
            fix = [_added(module, setup, f"{_KEYWORD}=[{spelled[0]}()]"), *spelled[1]] if spelled else []
            yield Site(string.start_byte, fix, f"{text} cimports NumPy, and is not given NumPy's headers")
            return


def _may_give_headers(module: Module, call: Node) -> bool:
    positional, keywords = module.arguments(call)
    return _KEYWORD in keywords or any(each.type == "dictionary_splat" for each in positional)


def _lacks_headers(call: Value, pattern: str) -> bool:
    script = call.source
    if not call.child("function").text.endswith(("Extension", "cythonize")):
        return False
    positional, keywords = script.module.arguments(call.node)
    if len(positional) > 2 or any(each.type == "dictionary_splat" for each in positional):
        return False
    given = (call.at(keywords[name]) for name in (_KEYWORD, "extra_compile_args") if name in keywords)
    for leaf in (leaf for value in given for leaf in flow.leaves(value)):
        if leaf.node.type != "string" or "numpy" in leaf.text:
            return False
    folder, project = script.path.parent, script.project
    paths = (folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))
    return any(map(_needs_headers, project.sources(filter(project.holds, paths))))


def _needs_headers(source: Source) -> bool:
    code = cython.read(source.text)
    if any(_KEYWORD in comment.text for comment in code.header):
        return False
    return any(verb == "cimport" and path.partition(".")[0] == "numpy" for _, verb, path, _ in code.imports())


def _added(module: Module, call: Node, argument: str) -> Edit:
    """On a line of its own, if the last argument has one."""
    edit, given = edits.add_argument(call, argument), items(arguments_of(call))
    if given and (gap := edits.line_break(module, given[-1])) != "; ":
        return edit._replace(text=f",{gap}{argument}")
    return edit
