"""The methods of a class that is proven to be an autograd Function."""

from tree_sitter import Node

from thc2aten.project.project import Source
from thc2aten.project.python import meanings
from thc2aten.project.values import variables
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module, items

_FUNCTIONS = (
    "torch.autograd.Function",
    "torch.autograd.function.Function",
    "torch.autograd.function.InplaceFunction",
)


def is_method(source: Source, function: Node, name: str) -> bool:
    """Whether this is the `forward` or `backward` of a class that derives from Function directly."""
    if function.type != "function_definition" or source.module.field(function, "name") != name:
        return False
    owner = names.scope_of(function)
    bases = items(owner.child_by_field_name("superclasses"))
    return any(meanings.of(source, base) in _FUNCTIONS for base in bases)


def parameters(module: Module, function: Node) -> list[Node]:
    """The parameters of a Function's method, from the context on."""
    listed = items(function.child_by_field_name("parameters"))
    if any(module[decorator] == "@classmethod" for decorator in variables.decorators(function)):
        return listed[1:]
    return listed


def is_context(source: Source, node: Node, method: str) -> bool:
    """Whether an expression is the `ctx` of that method."""
    module, function = source.module, names.scope_of(node)
    if not is_method(source, function, method):
        return False
    listed = parameters(module, function)
    if not listed or module[listed[0]] != module[node]:
        return False
    return variables.sure_binders(module, node) == [function.child_by_field_name("parameters")]
