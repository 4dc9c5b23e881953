"""The methods of a class that is proven to be an autograd Function."""

from tree_sitter import Node

from thc2aten.fixers.python import variables
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module, items

_FUNCTIONS = (
    "torch.autograd.Function",
    "torch.autograd.function.Function",
    "torch.autograd.function.InplaceFunction",
)


def is_method(module: Module, function: Node, name: str) -> bool:
    """Whether this is the `forward` or `backward` of a class that derives from Function directly."""
    owner = names.scope_of(function)
    if function.type != "function_definition" or owner.type != "class_definition":
        return False
    bases = items(owner.child_by_field_name("superclasses"))
    is_function = any(names.resolve(module, base) in _FUNCTIONS for base in bases)
    return is_function and module.field(function, "name") == name


def parameters(module: Module, function: Node) -> list[Node]:
    """The parameters of a Function's method, from the context on."""
    listed = items(function.child_by_field_name("parameters"))
    if any(module[decorator] == "@classmethod" for decorator in variables.decorators(function)):
        return listed[1:]
    return listed


def is_context(module: Module, node: Node, method: str) -> bool:
    """Whether an expression is the `ctx` of that method."""
    function = names.scope_of(node)
    if not is_method(module, function, method):
        return False
    is_first = [module[first] for first in parameters(module, function)[:1]] == [module[node]]
    return is_first and variables.sure_binders(module, node) == [function.child_by_field_name("parameters")]
