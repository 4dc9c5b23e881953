"""A gradient may have any strides, and `backward` hands it to a kernel that needs it contiguous."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import handed_over
from thc2aten.fixers.python.severity import editable
from thc2aten.project import Source
from thc2aten.project.operator import callers
from thc2aten.project.python import meanings
from thc2aten.project.strides import exposures, layouts
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, enclosing, is_docstring, items, part

_BACKWARD = re.compile(r"def[\s\\]+backward\b")


@on_file("backward", language="python")
def strided_gradient(source: Source, settings: Settings) -> Iterator[Site]:
    if source.may_match(_BACKWARD) and meanings.may_refer_to(source, "Function"):
        yield from editable(source, _sites(source))


def _sites(source: Source) -> Iterator[Site]:
    module = source.module
    in_backward: dict[Node, list[Node]] = {}
    for argument in handed_over.arguments(source, lambda node: bool(_gradients(source, node))):
        in_backward.setdefault(names.scope_of(argument), []).append(argument)
    for backward, arguments in in_backward.items():
        needy = [each for each in arguments if _needs_copy(source, each)]
        if not needy or any(module.identifiers("is_sparse", backward)):
            continue
        gradients = sorted({name for each in needy for name in _gradients(source, each)})
        calls = [handed_over.call_taking(each) for each in arguments]
        # The variable itself gets the copy, so that the buffers which are made like it follow.
        first = next(s for s in items(part(backward, "body")) if not is_docstring(s))
        fix = edits.insert_before(module, first, *(_copy(module, backward, name) for name in gradients))
        message = f"the kernel needs {', '.join(gradients)} contiguous, and the gradient of a sum is not"
        is_whole = not any(_is_left_exposed(source, call) for call in calls)
        if not is_whole:
            message += "; the strides of another tensor may have to match"
        operators = sorted(
            {handed_over.function_name(source, handed_over.call_taking(each)) for each in needy}
        )
        yield Site(needy[0].start_byte, [fix], message, is_whole, operators=operators)


def _gradients(source: Source, argument: Node) -> set[str]:
    if source.module.field(names.scope_of(argument), "name") != "backward":
        return set()
    return layouts.gradients_needed(source, argument) or set()


def _needs_copy(source: Source, argument: Node) -> bool:
    """Whether a kernel refuses it, or takes it for contiguous and is not mended in the native code."""
    if handed_over.handling_of(source, argument).is_refused:
        return True
    entries = callers.entries_called(source, handed_over.call_taking(argument))
    return any(
        exposure.is_of_gradients and not exposure.doubt and exposure.has(handed_over.place_of(argument))
        for exposure in map(exposures.of, entries)
    )


def _is_left_exposed(source: Source, call: Node) -> bool:
    """Whether a call has tensors that cannot be seen to, or is written for a layout of its own."""
    found = [exposures.of(entry) for entry in callers.entries_called(source, call)]
    return not found or any(each.doubt for each in found)


def _copy(module: Module, backward: Node, name: str) -> str:
    owner = enclosing(backward, "class_definition")
    tests = (use.parent for use in edits.references(module, name, backward))
    is_tested = any(each and each.type == "comparison_operator" and "None" in module[each] for each in tests)
    if is_tested or any(module.identifiers("set_materialize_grads", owner)):
        return f"{name} = None if {name} is None else {name}.contiguous()"
    return f"{name} = {name}.contiguous()"
