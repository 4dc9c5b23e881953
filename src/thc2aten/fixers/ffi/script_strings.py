"""Respells the file names and flags of a `create_extension` script, wherever it writes them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.fixers.ffi.script import FfiScript
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python.edits import replace, with_content
from thc2aten.syntax.python.tree import Module, items


def relative(path: Path, folder: Path) -> str:
    return os.fsencode(os.path.relpath(path, folder)).decode("latin-1").replace(os.sep, "/")


def _element(module: Module, string: Node) -> Node:
    """A file's name, with the `join` that puts its folder in front."""
    call = string.parent.parent if string.parent and string.parent.type == "argument_list" else None
    return call if call and module.field(call, "function").endswith("join") else string


def _removals(module: Module, elements: Sequence[Node]) -> Iterator[Edit]:
    """Removes elements of lists, with any `names += [...]` that adds nothing else."""
    lists = {node.parent for node in elements if node.parent and set(items(node.parent)) <= set(elements)}
    additions = [node for node in lists if node.parent and node.parent.type == "augmented_assignment"]
    yield from module.remove_statements([python_edits.statement_of(node) for node in additions])
    yield from python_edits.remove_from_lists(module, [n for n in elements if n.parent not in additions])


def listed_apart(extension: FfiExtension) -> list[Node]:
    """Kernels that share a list with libraries, and can leave it for `sources`."""
    named = [kernel.object for kernel in extension.kernels]
    original = extension.script
    switch = f"{original.module[original.arguments.get('with_cuda')]} = True"
    elements = [_element(original.module, each.node) for each in named]
    can_move = all(
        element.parent
        and element.parent.type == "list"
        and "*" not in each.text
        and each.branch == named[0].branch
        and (not each.branch or switch in map(original.module.__getitem__, items(each.branch)))
        for each, element in zip(named, elements, strict=True)
    )
    return elements if extension.libraries and original.is_alone and can_move else []


def edits(extension: FfiExtension, script: FfiScript) -> Iterator[Edit]:
    """`script` is the extension's, as the steps before have left it."""
    for named in script.sources:
        if named.text.endswith(".c"):
            suffix = extension.renames[named.paths[0]].name.removeprefix(named.paths[0].stem)
            yield with_content(named.node, named.text[:-2] + suffix)
    moved = {node.byte_range for node in listed_apart(extension)}
    leaving = (_element(script.module, node) for node, _ in script.strings("extra_objects"))
    yield from _removals(script.module, [node for node in leaving if node.byte_range in moved])
    if not moved:
        yield from _objects_to_kernels(extension, script)
    yield from _without_standards(script)
    if name := _objects_variable(extension, script):
        yield from (replace(node, "kernels") for node in python_edits.references(script.module, name))


def _objects_to_kernels(extension: FfiExtension, script: FfiScript) -> Iterator[Edit]:
    for named, _ in extension.kernels:
        written = script.place(named.node, named.text)
        paths = [written.with_name("*.cu")] if "*" in named.text else named.paths
        folder = named.text[: named.text.rfind("/") + 1]
        names = [
            os.path.normpath(folder + relative(path, written.parent)).replace(os.sep, "/") for path in paths
        ]
        if len(names) == 1:
            yield with_content(named.node, names[0])
        elif named.node.parent and named.node.parent.type == "list":
            yield replace(named.node, ", ".join(map(script.quoted, names)))
        else:
            raise script.blocked(named.node, "this object is made from several kernels; list one for each")


def _without_standards(script: FfiScript) -> Iterator[Edit]:
    flags = dict(script.strings("extra_compile_args"))
    standards = [node for node, text in flags.items() if re.search(r"(?<!\S)--?std=", text)]
    for node in standards:
        if len(flags[node].split()) > 1:
            raise script.blocked(node, "remove the -std flag here: torch sets the language standard")
        if not node.parent or node.parent.type not in ("list", "tuple"):
            statement = python_edits.statement_of(node)
            if ".append(" not in script.module[statement]:
                raise script.blocked(node, "remove this flag: torch sets the language standard")
            yield script.module.remove_statement(statement)
    yield from python_edits.remove_from_lists(
        script.module, [n for n in standards if n.parent and n.parent.type != "argument_list"]
    )


def _objects_variable(extension: FfiExtension, script: FfiScript) -> str:
    """The variable that now holds sources, if its name would mislead and can change."""
    name = script.module[script.arguments.get("extra_objects")]
    holds_kernels = extension.kernels and not extension.libraries
    is_free = script.is_alone and not any(python_edits.references(script.module, "kernels"))
    return name if holds_kernels and is_free and name.isidentifier() and "obj" in name.lower() else ""
