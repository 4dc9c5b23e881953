"""A gradient may have any strides, and `backward` hands it to a kernel that needs it contiguous."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.native.strides import strided_tensor
from thc2aten.fixers.python import handed_over
from thc2aten.fixers.python.severity import editable
from thc2aten.project import Source
from thc2aten.project.known import library
from thc2aten.project.native import types
from thc2aten.project.operator import callers
from thc2aten.project.python import meanings
from thc2aten.project.strides import exposures, layouts
from thc2aten.project.values import autograd
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import enclosing, is_docstring, items, part

_BACKWARD = re.compile(r"def[\s\\]+backward\b")


@on_file("backward", language="python")
def strided_gradient(source: Source, settings: Settings) -> Iterator[Site]:
    if source.may_match(_BACKWARD) and meanings.may_refer_to(source, "Function"):
        yield from editable(source, _sites(source, settings))


def _sites(source: Source, settings: Settings) -> Iterator[Site]:
    module = source.module
    in_backward: dict[Node, list[Node]] = {}
    for argument in handed_over.arguments(source, lambda node: bool(_gradients(source, node))):
        in_backward.setdefault(names.scope_of(argument), []).append(argument)
    for backward, arguments in in_backward.items():
        needy = [each for each in arguments if _needs_copy(source, each, settings)]
        if not needy or any(module.identifiers("is_sparse", backward)):
            continue
        gradients = sorted({name for each in needy for name in _gradients(source, each)})
        calls = [handed_over.call_taking(each) for each in arguments]
        # The variable itself gets the copy, so that the buffers which are made like it follow.
        first = next(s for s in items(part(backward, "body")) if not is_docstring(s))
        absent = {name for name in gradients if _may_be_none(source, name, needy)}
        fix = edits.insert_before(module, first, *(_copy(name, name in absent) for name in gradients))
        message = f"the kernel needs {', '.join(gradients)} contiguous, and the gradient of a sum is not"
        is_whole = not any(_is_left_exposed(source, call, settings) for call in calls)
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


def _needs_copy(source: Source, argument: Node, settings: Settings) -> bool:
    """Whether a kernel refuses it, or takes it for contiguous and is not mended in the native code."""
    if handed_over.handling_after_run(source, argument, settings).is_refused:
        return True
    entries = callers.entries_called(source, handed_over.call_taking(argument))
    return any(
        exposure.is_of_gradients and not exposure.doubt and exposure.has(handed_over.place_of(argument))
        for exposure in map(exposures.of, entries)
    )


def _is_left_exposed(source: Source, call: Node, settings: Settings) -> bool:
    """Whether a call has tensors that will not be seen to, or is written for a layout of its own."""
    entries = callers.entries_called(source, call)
    for entry in entries:
        exposure = exposures.of(entry)
        needs_native_fix = exposure.arguments and not exposure.is_of_gradients
        if exposure.doubt or (needs_native_fix and not strided_tensor.mends(entry, settings)):
            return True
    return not entries


def _may_be_none(source: Source, name: str, arguments: list[Node]) -> bool:
    module, backward = source.module, names.scope_of(arguments[0])
    tests = (use.parent for use in edits.references(module, name, backward))
    is_tested = any(each and each.type == "comparison_operator" and "None" in module[each] for each in tests)
    if is_tested or any(module.identifiers("set_materialize_grads", enclosing(backward, "class_definition"))):
        return True
    # Of several results, a later one may be None, and so is its gradient then.
    is_first = name == module[autograd.parameters(module, backward)[1]]
    uses = (each for each in arguments if name in _gradients(source, each))
    return not is_first and not any(_must_be_a_tensor(source, each) for each in uses)


def _must_be_a_tensor(source: Source, argument: Node) -> bool:
    """Whether `backward` always hands it to a parameter that refuses None."""
    if any(source.module.nodes("if_statement", "conditional_expression", within=names.scope_of(argument))):
        return False
    place = handed_over.place_of(argument)
    return all(
        types.declared_type(entry.function.source, declared) == library.TENSOR
        for entry in callers.entries_called(source, handed_over.call_taking(argument))
        for declared in entry.function.parameters[place : place + 1]
    )


def _copy(name: str, may_be_none: bool) -> str:
    guard = f"None if {name} is None else " if may_be_none else ""
    return f"{name} = {guard}{name}.contiguous()"
