"""Calls into torch.utils.cpp_extension whose arguments changed."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import Value
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.guards import Guard, guard
from thc2aten.syntax.python.tree import Module, items

_HELPERS = "torch.utils.cpp_extension"
# How many arguments each private function requires today.
REQUIRED = {
    "_jit_compile": 13,
    "_prepare_ldflags": 5,
    "_write_ninja_file": 15,
    "_write_ninja_file_and_build_library": 11,
    "_write_ninja_file_and_compile_objects": 14,
    "_write_ninja_file_to_build_library": 11,
}
# The parameters of load() and _jit_compile() from the fifth on, before those for SYCL came among them.
_UNMOVED = 4
_MOVED = (
    "extra_ldflags",
    "extra_include_paths",
    "build_directory",
    "verbose",
    "with_cuda",
    "is_python_module",
    "is_standalone",
    "keep_intermediates",
)
_TRUTH_VALUES = ("true", "false", "comparison_operator", "not_operator")
_TRUTH_FUNCTIONS = ("builtins.bool", "torch.cuda.is_available")


def _calls(source: Source, *functions: str) -> Iterator[tuple[Node, str]]:
    """Those that today's torch gets, and whose arguments can be counted."""
    if "cpp_extension" not in source.text:
        return
    module = source.module
    calls = {call: names.callee(module, call) for call in names.calls(module, *functions)}
    for call, callee in calls.items():
        owner, _, function = callee.rpartition(".")
        has_other_way = list(calls.values()).count(callee) > 1 and guard(module, call) is not Guard.NONE
        is_plain = not any(argument.type.endswith("splat") for argument in module.arguments(call)[0])
        if owner == _HELPERS and is_plain and not has_other_way:
            yield call, function


@on_file("include_paths", "library_paths", language="python")
def build_cuda_paths(source: Source, settings: Settings) -> Iterator[Site]:
    """The first parameter was `cuda: bool` and is now a device type. "cuda" and "" satisfy both."""
    module = source.module
    for call, _ in _calls(source, "include_paths", "library_paths"):
        positional, keywords = module.arguments(call)
        switch = keywords.get("cuda") or next(iter(positional), None)
        if not switch or len(positional) + len(keywords) > 1:  # a second parameter came with the new first
            continue
        if positional and switch.type in ("false", "none"):
            continue
        argument = switch if positional else switch.parent or switch
        chosen = f'"cuda" if {edits.operand(module, switch)} else ""'
        fix = [edits.replace(argument, {"true": '"cuda"', "false": ""}.get(switch.type, chosen))]
        if not positional or _is_truth_value(module, switch):
            yield Site(argument.start_byte, fix)
        elif flow.strings(Value(source, switch)) == [flow.UNKNOWN] and not re.search(
            "device|type", module[switch]
        ):
            message = "if this is a bool, CUDA's folders are now left out"
            yield Site(argument.start_byte, fix, message, safe=False, severity="warning")


def _is_truth_value(module: Module, node: Node, depth: int = 0) -> bool:
    if depth > 4:
        return False
    if node.type in ("boolean_operator", "parenthesized_expression"):
        return all(_is_truth_value(module, part, depth + 1) for part in items(node))
    if node.type == "identifier":
        given = [names.assigned(module, binder, module[node]) for binder in names.bindings(module, node)]
        return bool(given) and all(value and _is_truth_value(module, value, depth + 1) for value in given)
    if node.type == "call":
        return names.callee(module, node) in _TRUTH_FUNCTIONS
    return node.type in _TRUTH_VALUES


@on_file("cpp_extension", language="python")
def build_helper_call(source: Source, settings: Settings) -> Iterator[Site]:
    module = source.module
    for call, function in _calls(source, "load", *REQUIRED):
        positional, keywords = module.arguments(call)
        moved = dict(zip(_MOVED, positional[_UNMOVED:], strict=False))
        named = [Edit(node.start_byte, node.start_byte, f"{name}=") for name, node in moved.items()]
        # Under the old order, a keyword for one of these would have been given twice.
        knows_sycl = "sycl" in module[call].lower() or not keywords.keys().isdisjoint(moved)
        if function == "load" and moved and not knows_sycl:
            if any(node.type != "none" for node in moved.values()):
                yield _load_by_position(source, moved, named)
        elif len(positional) + len(keywords.keys() - {"keep_intermediates"}) < REQUIRED.get(function, 0):
            message = f"{function}() is private, and now requires {REQUIRED[function]} arguments"
            public = function == "_jit_compile" and not knows_sycl and _as_load(module, call)
            yield Site(call.start_byte, [*public, *named] if public else (), message)


def _load_by_position(source: Source, moved: dict[str, Node], named: list[Edit]) -> Site:
    """New code may pass them by position too, so the old order has to show in an argument."""
    is_old = any(_fits_only_old_place(name, Value(source, node)) for name, node in moved.items())
    message = "load() has a new fifth parameter, which shifts these arguments"
    return Site(named[0].start, named, message, is_old, None if is_old else "warning")


def _fits_only_old_place(name: str, value: Value) -> bool:
    module = value.source.module
    if name == "extra_ldflags":  # where SYCL's compiler flags now go
        flags = (text for element in flow.elements(value) for text in flow.strings(element))
        return any(flag.startswith(("-l", "-L", "-Wl,")) for flag in flags)
    if name == "build_directory":  # where a list now goes
        given = names.values(module, value.node)
        return bool(given) and all(node.type == "string" for node in given)
    if name == "verbose":  # where a folder now goes
        return _is_truth_value(module, value.node)
    return False


def _as_load(module: Module, call: Node) -> list[Edit] | None:
    spelled = names.spell(module, f"{_HELPERS}:load", call)
    return [edits.replace(call.children[0], spelled[0]), *spelled[1]] if spelled else None
