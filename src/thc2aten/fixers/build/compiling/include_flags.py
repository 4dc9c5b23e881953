"""The spellings of an `-I` flag in a Python script, and the folder that one names."""

import re

from tree_sitter import Node

from thc2aten.project.builds.flow import Value
from thc2aten.syntax.python.tree import inner_of, left_of, previous_item


def absolute(folder: str) -> str:
    """A path from the working folder, as the compiler once took it and setuptools takes sources."""
    return "os.path.abspath({})".format(re.sub(r"""^(["'])\./(?=\w)""", r"\1", folder))


def option_before(flag: Value) -> Node | None:
    previous = previous_item(flag.node)
    return previous if previous and flag.source.module.string_value(previous) in ("-I", "-isystem") else None


def prefix_of(flag: Value) -> str:
    return "" if option_before(flag) else "-I"


def folder_of(flag: Value) -> str:
    """An expression for the folder that a flag names."""
    module, node = flag.source.module, flag.node
    if not prefix_of(flag):
        return flag.text
    if node.type == "binary_operator" and module.string_value(left_of(node)) in ("-I", "-I%s"):
        rest = flag.child("right")
        return module[inner_of(rest.node)] if rest.node.type == "tuple" else rest.text
    if node.type == "call" and module.field(node, "function")[1:] in ("-I{}'.format", '-I{}".format'):
        return module[module.arguments(node)[0][0]]
    if node.type != "conditional_expression" and re.match(r"""\w{0,2}["']-I""", flag.text):
        return flag.text.replace("-I", "", 1)
    whole = flag.text if node.type == "identifier" else f"({flag.text})"
    return f"{whole}[2:]"
