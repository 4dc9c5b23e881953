"""The tensors that Python hands to an extension, and what its kernels do with each."""

import re
from collections.abc import Callable
from functools import cache

from tree_sitter import Node

from thc2aten.engine import Settings
from thc2aten.fixers.native.strides import strided_tensor
from thc2aten.project import Source
from thc2aten.project.native import entry_points, kernel_arguments
from thc2aten.project.native.handling import Handling
from thc2aten.project.operator import callers
from thc2aten.project.operator.binaries import calls_extension
from thc2aten.project.strides import exposures
from thc2aten.project.values import glance
from thc2aten.project.values.facts import kept
from thc2aten.project.values.operations import by_position, calls_named
from thc2aten.syntax.python.tree import callee_of, enclosing, items, part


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
        shared = source.words & entry_points.all_exported_names(source.project)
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


def call_taking(argument: Node) -> Node:
    return enclosing(argument, "call") or argument


def place_of(argument: Node) -> int:
    return items(part(call_taking(argument), "arguments")).index(argument)


def function_name(source: Source, call: Node) -> str:
    """The name under which the called function is exported."""
    return callers.exported_name(source, callee_of(call))


@kept
def handling_of(source: Source, argument: Node) -> Handling:
    entries = callers.entries_called(source, call_taking(argument))
    return kernel_arguments.handling((entry.function for entry in entries), place_of(argument))


@kept
def handling_after_run(source: Source, argument: Node, settings: Settings) -> Handling:
    """With the fix of `strided-tensor`, which may not have reached the native code yet."""
    entries, place = callers.entries_called(source, call_taking(argument)), place_of(argument)
    handling = handling_of(source, argument)
    is_mended = all(
        strided_tensor.mends(each, settings) and exposures.of(each).has(place) for each in entries
    )
    return exposures.once_mended(handling) if entries and is_mended else handling
