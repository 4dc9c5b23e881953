"""A gradient may have any strides, and `backward` hands it to a kernel that reads raw memory."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import handed_over
from thc2aten.fixers.python.severity import editable
from thc2aten.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, is_docstring, items, owner_of, part

_BACKWARD = re.compile(r"def[\s\\]+backward\b")


@on_file("backward", language="python")
def strided_gradient(source: Source, settings: Settings) -> Iterator[Site]:
    if source.may_match(_BACKWARD) and meanings.may_refer_to(source, "Function"):
        one_for_each_fix = {site.edits[0]: site for site in _gradients(source)}
        if one_for_each_fix and meanings.mentions(source, "Function"):
            yield from editable(source, one_for_each_fix.values())


def _gradients(source: Source) -> Iterator[Site]:
    for argument in handed_over.arguments(source, lambda node: _gradient(source.module, node) is not None):
        module, function = source.module, names.scope_of(argument)
        name = module[_gradient(module, argument)]
        if handed_over.handling_of(source, argument).is_raw:
            # The kernel may write to it as well, so the variable itself gets the copy.
            first = next(s for s in items(part(function, "body")) if not is_docstring(s))
            fix = edits.insert_before(module, first, f"{name} = {name}.contiguous()")
            message = f"the kernel takes {name} for contiguous, and the gradient of a sum is not"
            yield Site(argument.start_byte, [fix], message, safe=False)


def _gradient(module: Module, argument: Node) -> Node | None:
    """The parameter of `backward` that an argument is, unless its layout is checked."""
    gradient = owner_of(argument) if module.field(argument, "attribute") == "data" else argument
    if gradient.type != "identifier" or module.field(names.scope_of(argument), "name") != "backward":
        return None
    given = [b for b in names.bindings(module, gradient) if b.type.endswith(("parameters", "parameter"))]
    if not given:
        return None

    def is_checked() -> bool:
        return any(
            handed_over.is_checked(module, use) for use in names.uses(module, given[0], module[gradient])
        )

    return None if module.remember(("layout checked", given[0], module[gradient]), is_checked) else gradient
