"""The tensors that Python hands to an extension, and what its kernels do with each."""

import re
from collections.abc import Callable
from functools import cache
from itertools import takewhile

from tree_sitter import Node

from thc2aten.project import Source
from thc2aten.project.native.kernel_arguments import Handling, exported_names, handling
from thc2aten.project.operator.binaries import calls_extension
from thc2aten.project.python import meanings
from thc2aten.project.values import glance
from thc2aten.project.values.facts import kept
from thc2aten.project.values.operations import calls_named
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module, callee_of, enclosing, items, part


def arguments(source: Source, is_wanted: Callable[[Node], bool] = bool) -> list[Node]:
    """What is given to an extension by position. `is_wanted` is asked first, since it costs less."""
    found: list[Node] = []
    if not may_call(source):
        return found
    for call in _calls(source):
        wanted = list(filter(is_wanted, by_position(source.module, call)))
        if wanted and _is_of_extension(source, call):
            found += wanted
    return found


def may_call(source: Source) -> bool:
    """A gate: whether a file may hand something to a function that an extension exports."""
    return bool(_exports_named_in(source))


def _exports_named_in(source: Source) -> list[str]:
    def find() -> list[str]:
        shared = source.words & exported_names(source.project)
        return sorted(name for name in shared if glance.code_of(source).may_match(_as_callee(name)))

    return source.project.remember(("exports named in", source.text), find)


@cache
def _as_callee(name: str) -> re.Pattern[str]:
    """The name, but for where it is defined, or is called with nothing."""
    return re.compile(rf"{name}(?<![A-Za-z_]{name})(?<!\bdef {name})(?!\w|\(\))", re.ASCII)


@kept
def _calls(source: Source) -> list[Node]:
    """The calls that may be of an exported function, by its name and then in source order."""
    calls = calls_named(source, *_exports_named_in(source))
    return sorted(calls, key=lambda call: source.module[callee_of(call)].rpartition(".")[2])


@kept
def _is_of_extension(source: Source, call: Node) -> bool:
    return calls_extension(source, call)


def by_position(module: Module, call: Node) -> list[Node]:
    """The arguments of a call whose place is known."""
    positional, _ = module.arguments(call)
    return list(takewhile(lambda node: not node.type.endswith("splat"), positional))


def call_taking(argument: Node) -> Node:
    return enclosing(argument, "call") or argument


def function_name(source: Source, call: Node) -> str:
    """The name under which the called function is exported."""
    return (meanings.callee(source, call) or source.module[callee_of(call)]).rpartition(".")[2]


def handling_of(source: Source, argument: Node) -> Handling:
    call = call_taking(argument)
    return handling(source, function_name(source, call), items(part(call, "arguments")).index(argument))


def is_checked(module: Module, use: Node) -> bool:
    """Whether a use of a tensor asks if it is contiguous."""
    return module.field(edits.attribute_of(use) or use, "attribute") == "is_contiguous"
