"""The values that a Python script gives TORCH_CUDA_ARCH_LIST."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python.edits import literal_strings
from thc2aten.syntax.python.tree import ancestors, items, left_of

NAME = "TORCH_CUDA_ARCH_LIST"
_BRANCHES = ("if_statement", "elif_clause", "else_clause")


def given_values(script: Source) -> Iterator[Value]:
    """The values of `environ[NAME] = value`, `setdefault`, `putenv` or `update`. A test's patch is none."""
    if not script.may_contain(NAME):
        return
    module = script.module
    for node, text in literal_strings(module, module.root):
        if text == NAME and (value := _given(Value(script, node))):
            yield Value(script, value)


def added_values(script: Source) -> Iterator[Value]:
    """The values of `environ[NAME] += value`."""
    if not script.may_contain(NAME):
        return
    for node in script.module.nodes("augmented_assignment"):
        left = Value(script, node).child("left")
        if left.node.type == "subscript" and NAME in left.text and _is_environment(left.child("value")):
            yield Value(script, node).child("right")


def has_default(script: Source) -> bool:
    """Whether a script names its architectures in every run that finds the variable unset and no GPU."""
    module = script.module
    for value in given_values(script):
        branches = [outer for outer in ancestors(value.node) if outer.type in _BRANCHES]
        tests = [module.field(branch, "condition") for branch in branches]
        if all(NAME in test or test == "not torch.cuda.is_available()" for test in tests):
            if all(text and flow.UNKNOWN not in text for text in flow.strings(value)):
                return True
    return False


def _given(name: Value) -> Node | None:
    holder = name.node.parent
    outer = holder.parent if holder else None
    if not holder or not outer:
        return None
    if holder.type == "subscript" and outer.type == "assignment" and left_of(outer) == holder:
        return outer.child_by_field_name("right") if _is_environment(name.at(holder).child("value")) else None
    if holder.type == "pair" and _calls(name, outer.parent, "update"):
        return holder.child_by_field_name("value")
    if _calls(name, holder, "setdefault") or name.source.module.field(outer, "function").endswith("putenv"):
        return items(holder)[-1]
    return None


def _calls(name: Value, arguments: Node | None, method: str) -> bool:
    """Whether these are the arguments of a method of the environment."""
    if not arguments or arguments.type != "argument_list" or not arguments.parent:
        return False
    function = name.at(arguments.parent).child("function")
    return function.text.endswith(f".{method}") and _is_environment(function.child("object"))


def _is_environment(value: Value) -> bool:
    """Whether it is the process's environment, or a copy of that for a child."""
    return any(meanings.of(leaf.source, leaf.node) == "os.environ" for leaf in flow.leaves(value))
