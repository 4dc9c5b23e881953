"""Code from before torch 0.4, which made every tensor a Variable, and the lengths of sequences a tensor."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.python import meanings
from thc2aten.project.values import variables
from thc2aten.project.values.operations import calls_named
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, callee_of, is_docstring, items, left_of, part

_UNPACK = "torch.nn.utils.rnn.pad_packed_sequence"
_CASTS = {"torch.IntTensor": "int", "torch.FloatTensor": "float"}


@on_file("Variable", "pad_packed_sequence", language="python")
def tensor_variable(source: Source, settings: Settings) -> Iterator[Site]:
    if (
        source.may_name("isinstance")
        and source.may_contain(".data")
        and meanings.names_any(source, "Variable")
    ):
        yield from throwing(source, settings, _endless_unwrapping(source))
    if meanings.names_any(source, "pad_packed_sequence"):
        yield from throwing(source, settings, _converted_lengths(source))


def _endless_unwrapping(source: Source) -> Iterator[Site]:
    """`if isinstance(x, Variable): f(x.data)`, inside `f`."""
    module = source.module
    for test in calls_named(source, "isinstance"):
        branch, arguments = test.parent, module.arguments(test)[0]
        if not branch or branch.type != "if_statement" or len(arguments) != 2:
            continue
        if meanings.of(source, arguments[1]) != "torch.autograd.Variable":
            continue
        tensor, function = module[arguments[0]], names.scope_of(branch)
        calls = [
            call
            for call in module.nodes("call", within=branch.child_by_field_name("consequence"))
            if names.bindings(module, callee_of(call)) == [function]
            and any(module[argument] == f"{tensor}.data" for argument in module.arguments(call)[0])
        ]
        fix = [Edit(test.end_byte, test.end_byte, f" and {tensor}.requires_grad")]
        if calls and _is_unavoidable(module, calls[0], branch, tensor):
            # Another tensor that is unwrapped with it may take a gradient where this one takes none.
            is_alone = len(list(module.identifiers("data", calls[0]))) == 1
            message = "every tensor is a Variable now, so this recursion never ends"
            yield Site(test.start_byte, fix, message, is_alone)
        elif calls:
            message = "every tensor is a Variable now, so this recursion may never end"
            yield Site(test.start_byte, fix, message, False, "warning")


def _is_unavoidable(module: Module, call: Node, branch: Node, tensor: str) -> bool:
    """Whether the function begins with the branch, and the branch with a call that leads back to it."""
    function = names.scope_of(branch)
    body = [s for s in items(part(function, "body")) if not is_docstring(s)]
    if variables.decorators(function) or body[0] != branch:
        return False
    if call.parent != items(branch.child_by_field_name("consequence"))[0]:
        return False
    parameters = items(function.child_by_field_name("parameters"))
    pairs = zip(parameters, module.arguments(call)[0], strict=False)
    return any((module[name], module[given]) == (tensor, f"{tensor}.data") for name, given in pairs)


def _converted_lengths(source: Source) -> Iterator[Site]:
    module = source.module
    for call in calls_named(source, "pad_packed_sequence"):
        binder = call.parent
        if not binder or binder.type != "assignment" or meanings.callee(source, call) != _UNPACK:
            continue
        targets = items(left_of(binder))
        lengths = module[targets[-1]] if targets else ""
        if variables.unpacked_from(module, binder, lengths) != (call, 1):
            continue
        for use in names.uses(module, binder, lengths):
            outer = use.parent.parent if use.parent and len(items(use.parent)) == 1 else None
            cast = _CASTS.get(meanings.callee(source, outer)) if outer else None
            if outer and cast and variables.sure_binders(module, use) == [binder]:
                fix = edits.replace(outer, f"{lengths}.{cast}()")
                yield Site(outer.start_byte, [fix], "these lengths are a tensor now, and no longer a list")
