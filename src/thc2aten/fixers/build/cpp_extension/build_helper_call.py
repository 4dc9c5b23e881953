"""Calls of `load` and of torch's private build functions, whose parameters changed."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.build.cpp_extension.calls import countable_calls, is_truth_value
from thc2aten.project import Source
from thc2aten.project.builds import builders, flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.python import spelling
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import callee_of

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


@on_file(*builders.WORDS, language="python")
def build_helper_call(source: Source, settings: Settings) -> Iterator[Site]:
    for call, function in countable_calls(source, "load", *REQUIRED):
        module = source.module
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
            public = function == "_jit_compile" and not knows_sycl and _as_load(source, call)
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
        return is_truth_value(value.source, value.node)
    return False


def _as_load(source: Source, call: Node) -> list[Edit] | None:
    spelled = spelling.spell(source, f"{builders.CPP_EXTENSION}:load", call)
    return [edits.replace(callee_of(call), spelled[0]), *spelled[1]] if spelled else None
